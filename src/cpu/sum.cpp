#include "cpu/sum.h"

#include <algorithm>

#include "restride/span.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

constexpr std::int64_t kBlockCells = 1024;

/// Calls `visit(dst, src)` for each index of `loops` whose destination is in `range`.
template <class Visit>
void for_each_cell(Span<map::Loop> loops, std::int64_t dst, std::int64_t src, Interval range,
                   const Visit& visit) {
  if (loops.empty()) {
    if (dst >= range.lo && dst < range.hi) visit(dst, src);
    return;
  }
  const map::Loop& loop = loops[0];
  const std::int64_t first =
      loop.dst_step == 0 ? 0 : std::max<std::int64_t>(range.lo - dst, 0) / loop.dst_step;
  for (std::int64_t i = first; i < loop.count && dst + i * loop.dst_step < range.hi; ++i) {
    for_each_cell({loops.data() + 1, loops.size() - 1}, dst + i * loop.dst_step,
                  src + i * loop.src_step, range, visit);
  }
}

Number load_term(const plan::Piece& piece, const char* source) {
  unsigned char cell[kMaxNumberBytes];
  DType dtype = piece.source_dtype;
  std::memcpy(cell, source, dtype.size());
  for (const Step step : piece.steps) {
    apply_step(step, dtype.kind(), dtype.size(), cell);
    dtype = step.result;
  }
  return load_number(dtype.kind(), cell);
}

template <class Float>
void sum_block(const plan::Target& target, const Addresses& addresses, Interval block) {
  const std::int64_t size = target.dtype.size();
  Float totals[kBlockCells][2];
  for (const plan::Piece& piece : target.pieces) {
    for_each_cell(piece.loops, piece.dst, piece.src, block, [&](auto dst, auto src) {
      const Number term = load_term(piece, addresses.source(piece.source) + src);
      totals[(dst - block.lo) / size][0] = part_as<Float>(term.form, term.real);
      totals[(dst - block.lo) / size][1] = part_as<Float>(term.form, term.imag);
    });
  }
  for (const plan::Addend& addend : target.addends) {
    const auto add = [&](std::int64_t dst, std::int64_t src) {
      Float sign = 1;
      if (const auto& signs = addend.signs) {
        const Number number = load_number(
            signs->dtype.kind(), addresses.source(signs->buffer) + signs->offset +
                                     (dst - target.footprint.lo) / size * signs->dtype.size());
        const auto value = part_as<double>(number.form, number.real);
        sign = static_cast<Float>((value > 0) - (value < 0));
      }
      const Number term = load_term(addend, addresses.source(addend.source) + src);
      totals[(dst - block.lo) / size][0] += sign * part_as<Float>(term.form, term.real);
      totals[(dst - block.lo) / size][1] += sign * part_as<Float>(term.form, term.imag);
    };
    for_each_cell(addend.loops, addend.dst + addresses.shift(addend.dst_window), addend.src, block,
                  [&](auto dst, auto src) { for_each_cell(addend.repeats, dst, src, block, add); });
  }
  for (std::int64_t i = 0; i < block.size() / size; ++i) {
    store_number(target.dtype.kind(), load_number(target.sum_dtype.kind(), totals[i]),
                 addresses.target(target.buffer) + block.lo + i * size);
  }
}

}  // namespace

void Sum::run(const Addresses& addresses) const {
  const std::int64_t block_bytes = kBlockCells * target_.dtype.size();
  const std::int64_t blocks = ceil_div(target_.cells, kBlockCells);
  const auto sum =
      real_kind(target_.sum_dtype.kind()) == DType::kFloat64 ? sum_block<double> : sum_block<float>;
  runtime::parallel_for(blocks > 1 ? runtime::thread_limit() : 1, [&](int index, int count) {
    for (std::int64_t block = index; block < blocks; block += count) {
      const std::int64_t first = target_.footprint.lo + block * block_bytes;
      sum(target_, addresses, target_.footprint.intersection({first, first + block_bytes}));
    }
  });
}

}  // namespace restride::cpu
