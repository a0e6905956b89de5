#include "cpu/select/sum_terms.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/kernel_set.h"
#include "cpu/select/conversions.h"
#include "cpu/select/scalar_kernels.h"

namespace restride::cpu {
namespace {

/// Null if the term's types or cell operations have no vector kernel.
Kernel vector_kernel(const SumTerm::Parameters& term) {
  const DType::Kind from = term.source_dtype.kind();
  const DType::Kind total = term.sum_dtype.kind();
  const auto is_neg = [](CellOp cell_op) { return cell_op.action == CellOp::kNeg; };
  if (!std::all_of(term.cell_ops.begin(), term.cell_ops.end(), is_neg) ||
      from > DType::kComplex128 || is_complex(from) != is_complex(total) ||
      (is_complex(total) && term.mode == SumMode::kAddSigned)) {
    return nullptr;
  }
  return kernels().sum(cell_type_of(real_kind(from)), cell_type_of(real_kind(total)), term.mode);
}

void choose_kernel(SumTerm& term) {
  SumTerm::Parameters& parameters = term.parameters;
  term.kernel = vector_kernel(parameters);
  if (term.kernel == nullptr) {
    term.kernel = scalar_sum_kernel(parameters.sum_dtype);
    return;
  }
  parameters.negated = parameters.cell_ops.size() % 2 == 1;
  if (is_complex(parameters.sum_dtype.kind())) {
    // The vector kernels add a complex number as two real ones.
    term.walk.loops.push_back(
        {2, parameters.sum_dtype.size() / 2, parameters.source_dtype.size() / 2});
    map::tidy(term.walk);
  }
}

/// The totals are in the cache, so the loops run in the order of the source. The repeats keep their
/// order among themselves, which is the only one that changes a sum.
void order_loops(SumTerm& term, const map::Loops& repeats) {
  const std::size_t depth = term.walk.loops.size();
  for (const map::Loop& loop : repeats)
    term.order.push_back({{loop.count, 0, loop.src_step}, depth});
  for (std::size_t i = 0; i < depth; ++i) {
    const map::Loop& loop = term.walk.loops[i];
    const auto reads_nearer = [&](const SumTerm::OrderedLoop& other) {
      return std::abs(other.loop.src_step) < std::abs(loop.src_step);
    };
    term.order.insert(std::find_if(term.order.begin(), term.order.end(), reads_nearer),
                      {{loop.count, loop.dst_step, loop.src_step}, i});
  }
}

}  // namespace

SumTerm make_sum_term(const plan::Target& target, const plan::Piece& piece,
                      const map::Loops& repeats, SumMode mode) {
  SumTerm term = {
      piece, {}, {}, {{}, piece.cell_ops, piece.source_dtype, target.sum_dtype, mode}, nullptr};
  const auto in_totals = [&](std::int64_t bytes) {
    return bytes / target.dtype.size() * target.sum_dtype.size();
  };
  term.walk.dst = in_totals(term.walk.dst - target.footprint.lo);
  for (map::Loop& loop : term.walk.loops) loop.dst_step = in_totals(loop.dst_step);
  choose_kernel(term);

  const map::Loops& loops = term.walk.loops;
  term.reaches.resize(loops.size() + 1);
  for (std::size_t i = loops.size(); i-- > 0;) {
    term.reaches[i] = term.reaches[i + 1] + (loops[i].count - 1) * loops[i].dst_step;
  }
  order_loops(term, repeats);
  return term;
}

}  // namespace restride::cpu
