#include "cpu/sum_term.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/kernel_set.h"

namespace restride::cpu {
namespace {

/// A shorter row runs across the rows instead: starting a row costs as much as this many cells.
constexpr std::int64_t kMinRowCells = 6;

using Strides = detail::SmallVector<Stride, 8>;

/// The kernel takes the last three loops.
void run_loops(const Stride* loops, std::size_t count, char* dst, const char* src, Kernel kernel,
               const void* parameters) {
  if (count == 3) return kernel(dst, src, {loops[0], loops[1], loops[2]}, parameters);
  for (std::int64_t i = 0; i < loops->count; ++i) {
    run_loops(loops + 1, count - 1, dst + i * loops->dst_step, src + i * loops->src_step, kernel,
              parameters);
  }
}

/// Moves a longer loop inside a short innermost one. Repeats keep their order among themselves.
void lengthen_row(Strides& loops) {
  if (loops.back().count >= kMinRowCells) return;
  for (Stride* loop = loops.end() - 1; loop != loops.begin();) {
    --loop;
    if (loop->dst_step != 0 && loop->count >= kMinRowCells) {
      std::rotate(loop, loop + 1, loops.end());
      return;
    }
  }
}

}  // namespace

struct SumTerm::Clipping {
  char* totals;
  Interval block;
  const char* source;
  const Parameters& parameters;
};

SumTerm::SumTerm(const plan::Target& target, const plan::Piece& piece, const map::Loops& repeats,
                 SumMode mode)
    : walk_(piece), parameters_{{}, piece.cell_ops, piece.source_dtype, target.sum_dtype, mode} {
  const auto in_totals = [&](std::int64_t bytes) {
    return bytes / target.dtype.size() * target.sum_dtype.size();
  };
  walk_.dst = in_totals(walk_.dst - target.footprint.lo);
  for (map::Loop& loop : walk_.loops) loop.dst_step = in_totals(loop.dst_step);
  kernel_ = vector_kernel();
  if (kernel_ == nullptr) {
    const bool wide = real_kind(target.sum_dtype.kind()) == DType::kFloat64;
    kernel_ = wide ? scalar_kernel<double> : scalar_kernel<float>;
  }

  const std::size_t depth = walk_.loops.size();
  reaches_.resize(depth + 1);
  for (std::size_t i = depth; i-- > 0;) {
    reaches_[i] = reaches_[i + 1] + (walk_.loops[i].count - 1) * walk_.loops[i].dst_step;
  }

  // The totals are in the cache, so the source decides the order. Only the order of the repeats
  // among themselves changes a sum.
  for (const map::Loop& loop : repeats) order_.push_back({{loop.count, 0, loop.src_step}, depth});
  for (std::size_t i = 0; i < depth; ++i) {
    const map::Loop& loop = walk_.loops[i];
    const auto* place = std::find_if(order_.begin(), order_.end(), [&](const OrderedLoop& other) {
      return std::abs(other.stride.src_step) < std::abs(loop.src_step);
    });
    order_.insert(place, {{loop.count, loop.dst_step, loop.src_step}, i});
  }
}

Kernel SumTerm::vector_kernel() {
  const DType::Kind from = parameters_.source_dtype.kind();
  const DType::Kind total = parameters_.sum_dtype.kind();
  const auto is_neg = [](CellOp cell_op) { return cell_op.action == CellOp::kNeg; };
  if (!std::all_of(parameters_.cell_ops.begin(), parameters_.cell_ops.end(), is_neg) ||
      from > DType::kComplex128 || is_complex(from) != is_complex(total) ||
      (is_complex(total) && parameters_.mode == SumMode::kAddSigned)) {
    return nullptr;
  }
  parameters_.negated = parameters_.cell_ops.size() % 2 == 1;
  const Kernel kernel = kernels().sum(static_cast<Cell>(real_kind(from)),
                                      static_cast<Cell>(real_kind(total)), parameters_.mode);
  if (kernel != nullptr && is_complex(total)) {
    walk_.loops.push_back({2, DType(total).size() / 2, DType(from).size() / 2});
    map::tidy(walk_);
  }
  return kernel;
}

void SumTerm::apply(char* totals, Interval block, const char* source, const char* signs) const {
  if (walk_.dst >= block.hi || walk_.dst + reaches_[0] < block.lo) return;
  Parameters parameters = parameters_;
  parameters.totals = totals;
  parameters.signs = signs;
  clip({totals, block, source, parameters}, 0, walk_.dst, walk_.src);
}

/// The iterations of the loop at `depth` that lie wholly in the block, and one at each end that may
/// lie partly in it.
void SumTerm::clip(const Clipping& clipping, std::size_t depth, std::int64_t dst,
                   std::int64_t src) const {
  if (depth == walk_.loops.size()) return run(clipping, depth, 1, dst, src);
  const map::Loop& loop = walk_.loops[depth];
  const Interval block = clipping.block.shifted(-dst);
  const std::int64_t inner_reach = reaches_[depth + 1];
  const std::int64_t lo = block.lo <= 0 ? 0 : ceil_div(block.lo, loop.dst_step);
  const std::int64_t hi =
      reaches_[depth] < block.hi
          ? loop.count
          : std::max(lo, floor_div(block.hi - 1 - inner_reach, loop.dst_step) + 1);
  if (lo < hi) run(clipping, depth, hi - lo, dst + lo * loop.dst_step, src + lo * loop.src_step);
  for (const std::int64_t edge : {lo - 1, hi}) {
    const std::int64_t first = edge * loop.dst_step;
    if (edge >= 0 && edge < loop.count && block.meets({first, first + inner_reach + 1})) {
      clip(clipping, depth + 1, dst + first, src + edge * loop.src_step);
    }
  }
}

/// Runs `count` iterations of the loop at `depth`, with all loops inside it and all repeats.
void SumTerm::run(const Clipping& clipping, std::size_t depth, std::int64_t count, std::int64_t dst,
                  std::int64_t src) const {
  constexpr Stride kOnce = {1, 0, 0};
  Strides loops = {kOnce, kOnce, kOnce};
  for (const OrderedLoop& loop : order_) {
    Stride stride = loop.stride;
    if (loop.depth == depth && stride.dst_step != 0) stride.count = count;
    if (loop.depth >= depth && stride.count > 1) loops.push_back(stride);
  }
  lengthen_row(loops);
  const std::size_t used = std::max<std::size_t>(loops.size() - 3, 3);
  run_loops(loops.end() - used, used, clipping.totals + (dst - clipping.block.lo),
            clipping.source + src, kernel_, &clipping.parameters);
}

template <class Total>
void SumTerm::scalar_kernel(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto& given = *static_cast<const Parameters*>(parameters);
  const auto apply_cell = [&](char* to, const char* from) {
    unsigned char cell[kMaxNumberBytes];
    DType dtype = given.source_dtype;
    std::memcpy(cell, from, dtype.size());
    for (const CellOp cell_op : given.cell_ops) {
      apply_cell_op(cell_op, dtype.kind(), dtype.size(), cell);
      dtype = cell_op.result;
    }
    const Number number = load_number(dtype.kind(), cell);
    if (given.mode == SumMode::kSign) {
      const auto value = part_as<double>(number.form, number.real);
      return store_unaligned(to, static_cast<Total>((value > 0) - (value < 0)));
    }
    const Total sign = given.mode == SumMode::kAddSigned
                           ? load_unaligned<Total>(given.signs + (to - given.totals))
                           : 1;
    for (std::int64_t part = 0; part < given.sum_dtype.size(); part += sizeof(Total)) {
      const Total term = sign * part_as<Total>(number.form, part == 0 ? number.real : number.imag);
      store_unaligned(to + part, given.mode == SumMode::kStart
                                     ? term
                                     : load_unaligned<Total>(to + part) + term);
    }
  };
  const Stride& planes = box.planes;
  const Stride& rows = box.rows;
  const Stride& row = box.row;
  for (std::int64_t i = 0; i < planes.count; ++i) {
    for (std::int64_t j = 0; j < rows.count; ++j) {
      for (std::int64_t k = 0; k < row.count; ++k) {
        apply_cell(dst + i * planes.dst_step + j * rows.dst_step + k * row.dst_step,
                   src + i * planes.src_step + j * rows.src_step + k * row.src_step);
      }
    }
  }
}

}  // namespace restride::cpu
