#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cuda/arguments.h"
#include "cuda/kernels.h"
#include "cuda/transfer.h"

namespace restride::cuda {

/// How a run makes one of a job's addresses: `scale * pointer + offset`.
struct Binding {
  plan::Buffer buffer;
  std::uint8_t scale;
  /// If the address is no multiple of this, the job is `misaligned`.
  std::uint8_t cell_bytes;
  std::int64_t offset;
};

/// A job as it goes into a launch, but for the addresses, which follow its words.
struct JobView {
  std::size_t bytes() const { return round_up(8 * (words.size() + bindings.size()), kVectorBytes); }

  Span<std::uint64_t> words;
  Span<Binding> bindings;
  std::int64_t blocks;
  Abilities needs;
  /// It has as many blocks as the job before it, which read the same memory.
  bool joins_previous = false;
};

/// Collects the records and addresses of one job. For a single piece it stays off the heap, so a
/// run can make one.
class JobWriter {
 public:
  JobWriter(const plan::Program& program, const plan::Target& target);

  const plan::Target& target() const { return target_; }

  /// Leaves room at the start for the job itself. Call it first.
  void begin(std::size_t bytes) { reserve(bytes, kVectorBytes); }

  template <class T>
  Record put(Span<T> items) {
    const Record record = reserve(items.size() * sizeof(T), alignof(T));
    const std::size_t bytes = items.size() * sizeof(T);
    if (bytes != 0) std::memcpy(words_.end() - ceil_div(bytes, 8), items.data(), bytes);
    return record;
  }

  /// A piece that does what `transfer` does to its cells, in those loops.
  Piece piece_of(const Transfer& transfer, Span<Loop> loops);

  /// A piece with no source of its own, such as the flush of a box.
  Piece piece_of(std::int64_t dst, const Operation& operation, Span<Loop> loops);

  /// Binds the sources of a panel that follow the first, whose piece must be the last one made.
  void bind_later_sources(const Transfer& first, std::size_t sources);

  /// Says that the job writes cells of that size, and whether it can only go cell by cell.
  void writes(std::uint8_t cell_bytes, bool cell_by_cell);

  /// If not, it is of no use.
  bool fits() const { return 8 * (words_.size() + bindings_.size()) <= kMaxJobBytes; }

  /// Fills the room at the start. The view is valid as long as the writer.
  template <class SomeJob>
  JobView finish(SomeJob job, std::int64_t blocks, Abilities needs, Span<Turn> turns = {}) {
    job.addresses = reserve(0, alignof(Address));
    store_unaligned(words_.data(), job);
    for (std::size_t i = 0; i < turns.size(); ++i) {
      store_unaligned(&words_[(sizeof job + i * sizeof(Turn)) / 8], turns[i]);
    }
    return {words_, bindings_, blocks, static_cast<Abilities>(needs_ | needs)};
  }

 private:
  using Records = detail::SmallVector<Record, 16>;

  Record reserve(std::size_t bytes, std::size_t alignment);

  /// As put(), unless one of the `known` records holds the same items.
  template <class T>
  Record share(Span<T> items, Records& known);

  Slot bind(plan::Buffer buffer, std::int64_t offset, std::uint8_t cell_bytes,
            std::uint8_t scale = 1);
  void add_starts(Piece& piece, const Transfer& transfer);
  void add_terms(Piece& piece, const Transfer& transfer);

  const plan::Program& program_;
  const plan::Target& target_;
  Abilities needs_ = 0;
  Records operations_;
  Records loops_;
  /// The terms of all addends with neither repeats nor signs.
  Record single_terms_ = 0;
  detail::SmallVector<std::uint64_t, kMaxArgumentBytes / 8> words_;
  detail::SmallVector<Binding, 2 * kMaxRank> bindings_;
};

}  // namespace restride::cuda
