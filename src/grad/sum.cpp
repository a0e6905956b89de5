#include "grad/sum.h"

#include <algorithm>
#include <cstdlib>

#include "grad/gaps.h"

namespace restride::grad {
namespace {

/// Longer sums run in float64: adding one by one in float32 would lose over 1e-5 of the total.
constexpr std::int64_t kMaxFloat32Terms = 1024;

/// Threads share out the cells of a sum, never its terms. So a large addend with few cells is first
/// summed into enough partial sums to occupy a GPU, each of some length, but not into so many that
/// adding those up takes long.
constexpr std::int64_t kMinSharedTerms = std::int64_t{1} << 18;
constexpr std::int64_t kPartialCells = std::int64_t{1} << 16;
constexpr std::int64_t kMinPartialTerms = 128;
constexpr std::int64_t kMaxParts = 1024;

std::int64_t times_of(const Addend& addend) { return cell_count(Walk{0, 0, addend.repeats}); }

DType yielded_dtype(const Piece& piece) {
  return piece.cell_ops.empty() ? piece.source->dtype : DType(piece.cell_ops.end()[-1].result);
}

/// Cuts a term that lands on some cells twice into parts whose loops nest.
void add_nesting_parts(Addend term, std::vector<Addend>& parts) {
  tidy(term);
  std::int64_t reach = 0;
  for (std::size_t i = term.loops.size(); i-- > 0;) {
    if (term.loops[i].dst_step <= reach) {
      const std::size_t halved = term.loops[i].count <= term.loops[i + 1].count ? i : i + 1;
      const std::int64_t count = term.loops[halved].count;
      Addend second = term;
      narrow(term, halved, 0, count / 2);
      narrow(second, halved, count / 2, count);
      add_nesting_parts(std::move(term), parts);
      return add_nesting_parts(std::move(second), parts);
    }
    reach += (term.loops[i].count - 1) * term.loops[i].dst_step;
  }
  parts.push_back(std::move(term));
}

/// Makes a long sum into few cells read partial sums. A remainder of it goes to `others`.
void share_out(Addend& addend, std::vector<Addend>& others) {
  const std::int64_t cells = cell_count(addend);
  const std::int64_t times = times_of(addend);
  if (addend.repeats.empty() || cells * times < kMinSharedTerms) return;
  const auto is_shorter = [](const Loop& a, const Loop& b) { return a.count < b.count; };
  const std::size_t longest =
      std::max_element(addend.repeats.begin(), addend.repeats.end(), is_shorter) -
      addend.repeats.begin();
  const Loop whole = addend.repeats[longest];
  const std::int64_t parts =
      std::min({whole.count, kPartialCells / cells, times / kMinPartialTerms, kMaxParts});
  if (parts < 4) return;
  const std::int64_t length = whole.count / parts;
  if (length * parts < whole.count) {
    Addend& remainder = others.emplace_back(addend);
    remainder.src += length * parts * whole.src_step;
    remainder.repeats[longest].count = whole.count - length * parts;
  }

  const DType dtype =
      is_complex(yielded_dtype(addend).kind()) ? DType::kComplex128 : DType::kFloat64;
  Addend partial = addend;
  partial.dst = 0;
  partial.dst_shifts.clear();
  partial.signs = nullptr;
  partial.repeats[longest].count = length;
  // The partial sums lie in the order of their terms, so that their pass reads the source in order.
  const bool parts_are_innermost =
      !addend.loops.empty() && std::abs(whole.src_step) < std::abs(addend.loops.back().src_step);
  const std::int64_t part_step = parts_are_innermost ? 1 : cells;
  std::int64_t step = parts_are_innermost ? parts : 1;
  for (std::size_t i = addend.loops.size(); i-- > 0; step *= addend.loops[i].count) {
    partial.loops[i].dst_step = step;
    addend.loops[i].src_step = step * dtype.size();
  }
  partial.loops.push_back({parts, part_step, length * whole.src_step});
  tidy(partial);
  const Piece zeros = filled({0, 0, {{parts * cells, 1, 0}}}, zero_source(dtype));
  addend.source =
      temporary_source({{dtype, {parts * cells}, {zeros}}, {std::move(partial)}, dtype});
  addend.src = 0;
  addend.cell_ops = {};
  addend.repeats = {{parts, 0, part_step * dtype.size()}};
  tidy(addend);
}

/// The terms as addends, the largest first.
std::vector<Addend> to_addends(std::vector<Addend> terms) {
  std::vector<Addend> addends;
  for (Addend& term : terms) {
    tidy(term);
    while (!term.loops.empty() && term.loops.back().dst_step == 0) {
      term.repeats.push_back(term.loops.back());
      term.loops.pop_back();
    }
    std::stable_sort(term.repeats.begin(), term.repeats.end(), [](const Loop& a, const Loop& b) {
      return std::abs(a.src_step) > std::abs(b.src_step);
    });
    add_nesting_parts(std::move(term), addends);
  }
  std::vector<Addend> remainders;
  for (Addend& addend : addends) share_out(addend, remainders);
  addends.insert(addends.end(), remainders.begin(), remainders.end());
  std::stable_sort(addends.begin(), addends.end(), [](const Addend& a, const Addend& b) {
    return std::pair(-cell_count(a), a.dst) < std::pair(-cell_count(b), b.dst);
  });
  return addends;
}

DType choose_sum_dtype(const Temporary& temporary) {
  const auto is_double = [](DType dtype) { return real_kind(dtype.kind()) == DType::kFloat64; };
  const auto yields_double = [&](const Piece& piece) { return is_double(yielded_dtype(piece)); };
  std::int64_t most_terms = 1;
  for (const Addend& addend : temporary.addends) {
    most_terms = size_sum(most_terms, times_of(addend));
  }
  const bool wide =
      is_double(temporary.map.dtype) || most_terms > kMaxFloat32Terms ||
      std::any_of(temporary.map.pieces.begin(), temporary.map.pieces.end(), yields_double) ||
      std::any_of(temporary.addends.begin(), temporary.addends.end(), yields_double);
  if (is_complex(temporary.map.dtype.kind())) return wide ? DType::kComplex128 : DType::kComplex64;
  return wide ? DType::kFloat64 : DType::kFloat32;
}

/// Adding to -0.0 changes nothing, while adding to 0.0 turns -0.0 into 0.0.
SourcePtr negative_zero_source(DType dtype) {
  const DType sum_dtype = is_complex(dtype.kind()) ? DType::kComplex64 : DType::kFloat32;
  Constant cell(kMaxNumberBytes);
  apply_cell_op({CellOp::kNeg, sum_dtype.kind()}, sum_dtype.kind(), sum_dtype.size(), cell.data());
  cell.resize(sum_dtype.size());
  return make_source(sum_dtype, std::move(cell));
}

}  // namespace

SourcePtr sum_of(std::vector<Addend> terms, DType dtype, std::int64_t cells, Rounding rounding) {
  Temporary temporary = {{dtype, {cells}, {}}};
  std::vector<Piece>& pieces = temporary.map.pieces;
  Gaps gaps(cells);
  const SourcePtr negative_zero = negative_zero_source(dtype);
  for (Addend& addend : to_addends(std::move(terms))) {
    const bool is_first = addend.repeats.empty() && addend.dst_shifts.empty() && gaps.claim(addend);
    if (is_first && !addend.signs) {
      pieces.push_back(std::move(addend));
      continue;
    }
    if (is_first) pieces.push_back(filled(addend, negative_zero));
    temporary.addends.push_back(std::move(addend));
  }
  const SourcePtr zero = zero_source(dtype);
  for (const Piece& gap : gaps.pieces()) pieces.push_back(filled(gap, zero));

  if (temporary.addends.empty()) {
    for (Piece& piece : pieces) {
      if (yielded_dtype(piece) != dtype) piece.cell_ops.push({CellOp::kCast, dtype.kind()});
    }
  } else {
    temporary.sum_dtype = choose_sum_dtype(temporary);
    if (rounding == Rounding::kNone) temporary.map.dtype = temporary.sum_dtype;
  }
  rejoin(pieces);
  return temporary_source(std::move(temporary));
}

Piece filled(const Walk& walk, SourcePtr constant) {
  Piece piece = {{walk.dst, 0, walk.loops}, std::move(constant), {}};
  for (Loop& loop : piece.loops) loop.src_step = 0;
  tidy(piece);
  return piece;
}

SourcePtr zero_source(DType dtype) { return make_source(dtype, Constant(dtype.size())); }

}  // namespace restride::grad
