#pragma once

#include <cstdint>
#include <vector>

#include "cuda/arguments.h"
#include "cuda/box.h"

namespace restride::cuda {

/// How a run makes one of a job's addresses: `scale * pointer + offset`.
struct Binding {
  plan::Buffer buffer;
  std::int32_t scale;
  std::int64_t offset;
};

/// A job as it goes into a launch, but for the addresses, which follow its words.
struct JobView {
  std::size_t bytes() const { return 8 * (words.size() + bindings.size()); }

  Span<std::uint64_t> words;
  Span<Binding> bindings;
  std::int64_t blocks;
  /// It has as many blocks as the job before it, which read the same memory.
  bool joins_previous = false;
};

/// Encodes one job. A box of one source stays off the heap, so a run can make one.
class JobWriter {
 public:
  /// A job of kind kBox. The pieces of a panel lie one after another.
  JobWriter(const plan::Program& program, const plan::Target& target, const Panel& panel,
            const Box& box);

  /// A job of kind kRange or kSum that will have `sources` transfers.
  JobWriter(const plan::Program& program, const plan::Target& target, Interval range,
            std::int64_t block_bytes, bool staged, std::size_t sources);

  /// Pieces come before addends.
  void add(const Transfer& transfer);

  /// If not, it is of no use.
  bool fits() const { return 8 * (words_.size() + bindings_.size()) <= kMaxJobBytes; }

  /// It is valid as long as the writer.
  JobView finish();

 private:
  Record reserve(std::size_t bytes);

  template <class T>
  Record put(Span<T> items);

  /// As put(), but if `previous` holds the same bytes then that.
  template <class T>
  Record share(Span<T> items, Record previous);

  Slot bind(plan::Buffer buffer, std::int64_t offset, std::int32_t scale = 1);
  Slot bind_cells(plan::Buffer buffer, std::int64_t offset);

  /// All but the loops.
  Piece describe(const Transfer& transfer);
  void add_starts(Piece& piece, std::int32_t shift_list, bool moves_dst);
  Record add_terms(const Transfer& transfer);

  const plan::Program& program_;
  const plan::Target& target_;
  Job job_ = {};
  std::int64_t blocks_ = 1;
  /// The last piece, whose records the next may share.
  Piece previous_ = {};
  /// The terms of addends with neither repeats nor signs, by their `plain_floats`.
  Record single_terms_[2] = {};
  detail::SmallVector<std::uint64_t, kMaxArgumentBytes / 8> words_;
  detail::SmallVector<Binding, 2 * kMaxRank> bindings_;
};

}  // namespace restride::cuda
