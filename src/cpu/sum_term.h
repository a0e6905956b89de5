#pragma once

#include <cstdint>

#include "cpu/kernels/kernels.h"
#include "plan/program.h"

namespace restride::cpu {

/// A piece or an addend of a target that sums, ready to be applied to blocks of totals. Totals are
/// dense cells of the target's sum_dtype, and offsets here are bytes from the first of them.
class SumTerm {
 public:
  SumTerm(const plan::Target& target, const plan::Piece& piece, const map::Loops& repeats,
          SumMode mode);

  /// Applies the cells that land in `block`, whose totals are at `totals`. Their signs, if the mode
  /// reads any, lie likewise at `signs`.
  void apply(char* totals, Interval block, const char* source, const char* signs = nullptr) const;

  /// Its destination steps, largest first.
  const map::Loops& loops() const { return walk_.loops; }

 private:
  /// For the steps and types that have no vector kernel.
  struct Parameters : SumParameters {
    CellOps cell_ops;
    DType source_dtype;
    DType sum_dtype;
    SumMode mode;
  };
  struct Clipping;

  template <class Total>
  static void scalar_kernel(char* dst, const char* src, const Box& box, const void* parameters);

  Kernel vector_kernel();
  void clip(const Clipping& clipping, std::size_t depth, std::int64_t dst, std::int64_t src) const;
  void run(const Clipping& clipping, std::size_t depth, std::int64_t count, std::int64_t dst,
           std::int64_t src) const;

  /// A loop of the walk at `depth`, or a repeat if that is past the walk's.
  struct OrderedLoop {
    Stride stride;
    std::size_t depth;
  };

  map::Walk walk_;
  /// How far the loops from each depth on reach in the destination.
  detail::SmallVector<std::int64_t, 6> reaches_;
  /// All loops in the order that they run, outermost first.
  detail::SmallVector<OrderedLoop, 6> order_;
  Parameters parameters_;
  Kernel kernel_;
};

}  // namespace restride::cpu
