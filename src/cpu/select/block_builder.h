#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "cpu/select/part.h"
#include "cpu/tuning.h"

namespace restride::cpu {

struct BlockOptions {
  /// How far ahead of its stores the kernel that writes this part should prefetch, or 0.
  std::int64_t dst_ahead(const Part& part) const {
    return prefetches_dst && !part.to.is_scratch ? kPrefetchedDstBytesAhead : 0;
  }

  /// Program::constants.
  std::span<const unsigned char> constants;
  /// Whether long rows are streamed to their destination. Whoever runs such moves must call
  /// KernelTable::end_streaming afterwards.
  bool streams = false;
  /// Whether a transpose may also stream its own squares.
  bool streams_squares = false;
  /// A staged block is streamed as a whole, so its moves store as usual.
  bool is_staged = false;
  /// If not 0, the source of the next block lies this much further on, and is worth prefetching.
  std::int64_t next_src = 0;
  /// The scratch memory below this offset is the caller's. Parts may read it or write it, and the
  /// moves keep what they make on the way above it.
  std::int64_t first_free_scratch = 0;
  /// Whether kernels should prefetch the lines of the result that they will store to next.
  bool prefetches_dst = false;
  /// How often one run of the plan runs this block. Long tables are made only if that is often.
  std::int64_t repetitions = 1;
};

/// How a part's repeats go through scratch memory.
enum class Repeats {
  kExpanded,  ///< Scratch memory holds every copy.
  kKept,      ///< It holds one, and the way out of it repeats that.
};

/// Appends the moves of one block to a schedule, and deals out the block's scratch memory.
class BlockBuilder {
 public:
  BlockBuilder(Schedule& schedule, const BlockOptions& options);

  const BlockOptions& options() const { return options_; }

  /// Whether the move that writes this part should stream.
  bool streams(const Part& part) const;

  /// Adds a move in which the first `outer_loops` loops of the part repeat `row`.
  Move& add_rows(const Part& part, std::size_t outer_loops, BoxLoop row, Kernel kernel,
                 const void* parameters);

  /// Adds a move in which all loops of the part repeat `box`.
  Move& add_box(const Part& part, const Box& box, Kernel kernel, const void* parameters);

  /// Adds one move that writes all of the parts.
  void add_shuffle(Parts parts, Shuffle shuffle);

  /// Returns a copy that lasts as long as the schedule.
  template <class Table>
  const void* keep(const Table& table) {
    return schedule_.tables.emplace_back(std::make_shared<Table>(table)).get();
  }

  /// Records that a kernel of this family moves the part.
  void note(const Part& part, KernelFamily family) { schedule_.families[part.piece] |= family; }

  /// Whether so many more bytes of scratch memory may be taken just to gain speed. A conversion
  /// need not ask, since its block was made smaller to leave room for it.
  bool has_room(std::int64_t bytes) const { return scratch_bytes_ + bytes <= kMaxScratchBytes; }

  /// When it ends, the scratch memory that was taken during its life is free for later moves.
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

  /// Returns the offset of so many free bytes of scratch memory.
  std::int64_t take_scratch(std::int64_t bytes);

  /// Splits a copy in two: from the source to new scratch memory, and from there to the
  /// destination. Returns the first half, as a plain copy, and turns `part` into the second. In
  /// between, the cells are `cell_bytes` wide, and dense in the order of the part's loops.
  Part split_at_scratch(Part& part, std::int64_t cell_bytes, Repeats repeats = Repeats::kExpanded);

 private:
  /// This much, the largest staged block and the padding fit in runtime::kScratchBytes.
  static constexpr std::int64_t kMaxScratchBytes = 144 << 10;

  void use_scratch_up_to(std::int64_t offset);

  Schedule& schedule_;
  const BlockOptions& options_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace restride::cpu
