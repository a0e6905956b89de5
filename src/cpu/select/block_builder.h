#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/select/part.h"

namespace restride::cpu {

/// In shorter rows, the partial lines at both ends cost more than streaming saves.
inline constexpr std::int64_t kMinStreamedRowBytes = 256;

struct BlockOptions {
  /// The program's.
  std::span<const unsigned char> constants;
  /// The schedule's. Rows that are long enough bypass the caches, unless the whole block does.
  bool streams = false;
  bool is_staged = false;
  /// If not 0, how far on in the source the next block lies, which is worth fetching early.
  std::int64_t next_src = 0;
};

enum class Repeats {
  kExpanded,
  kKept,  ///< What the part reads many times goes through scratch memory once.
};

/// Adds the moves of one block to a schedule, and deals out the block's scratch memory.
class BlockBuilder {
 public:
  BlockBuilder(Schedule& schedule, const BlockOptions& options)
      : schedule_(schedule), options_(options) {}

  const BlockOptions& options() const { return options_; }

  /// Whether the part's own stores bypass the caches.
  bool streams(const Part& part) const;

  /// The first `outer_loops` loops of the part repeat `row`.
  Move& add_rows(const Part& part, std::size_t outer_loops, Stride row, Kernel kernel,
                 const void* parameters);

  /// The box is repeated by all of the part's loops.
  Move& add_box(const Part& part, const Box& box, Kernel kernel, const void* parameters);

  void add_shuffle(const Part& first, Shuffle shuffle);

  /// A copy that lasts as long as the schedule.
  const UnzipTable* keep(const UnzipTable& table) { return &schedule_.unzips.emplace_front(table); }

  void note(const Part& part, Family family) { schedule_.families[part.piece] |= family; }

  /// Whether a detour that only gains speed may take so many bytes. A conversion always has room,
  /// since it counts in the weight of its block.
  bool has_room(std::int64_t bytes) const { return scratch_bytes_ + bytes <= kMaxScratchBytes; }

  /// The scratch memory that is taken while one lives serves later moves again.
  class ScratchScope {
   public:
    explicit ScratchScope(BlockBuilder& block) : block_(block), bytes_(block.scratch_bytes_) {}
    ScratchScope(const ScratchScope&) = delete;
    ScratchScope& operator=(const ScratchScope&) = delete;
    ~ScratchScope() { block_.scratch_bytes_ = bytes_; }

   private:
    BlockBuilder& block_;
    std::int64_t bytes_;
  };

  /// Returns the offset of so many new bytes. A window that starts in them may read past their end.
  std::int64_t take_scratch(std::int64_t bytes);

  /// Routes the part through new scratch memory, where its cells are `cell_bytes` wide and dense in
  /// the order of its loops. Returns the way there, as a plain copy, and leaves the part as the way
  /// on.
  Part detour(Part& part, std::int64_t cell_bytes, Repeats repeats = Repeats::kExpanded);

 private:
  /// With the largest staged block and the padding, a task stays within runtime::kScratchBytes.
  static constexpr std::int64_t kMaxScratchBytes = 144 << 10;

  Schedule& schedule_;
  const BlockOptions& options_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace restride::cpu
