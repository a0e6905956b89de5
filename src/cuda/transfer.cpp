#include "cuda/transfer.h"

#include <algorithm>
#include <cstdlib>

namespace restride::cuda {
namespace {

/// The unit in which the L2 cache reads from memory.
constexpr std::int64_t kBurstBytes = 64;

DType landing_dtype(const plan::Target& target) {
  return target.sums() ? target.sum_dtype : target.dtype;
}

}  // namespace

std::int64_t total_step(const plan::Target& target, std::int64_t step) {
  return target.sums() ? step / target.dtype.size() * target.sum_dtype.size() : step;
}

std::int64_t total_offset(const plan::Target& target, std::int64_t offset) {
  return target.sums() ? total_step(target, offset - target.footprint.lo) : offset;
}

Transfer::Transfer(const plan::Program& program, const plan::Target& target,
                   const plan::Piece& piece)
    : piece(&piece), dst(total_offset(target, piece.dst)) {
  const DType dtype = landing_dtype(target);
  if (piece.source.space == plan::Buffer::kConstants) {
    const unsigned char* cell =
        program.constants.data() + (dtype == DType::kFloat4Packed ? piece.src / 2 : piece.src);
    constant.resize(dtype.size());
    if (piece.source_dtype == dtype) {
      std::copy_n(cell, constant.size(), constant.data());
    } else {
      store_number(dtype.kind(), load_number(piece.source_dtype.kind(), cell), constant.data());
    }
    operation = operation_of(constant, dtype);
    if (operation.fills()) constant.clear();
  } else {
    operation = operation_of(piece.source_dtype, piece.cell_ops, dtype);
  }
  set_loops(target);
}

Transfer::Transfer(const plan::Target& target, const plan::Addend& addend)
    : piece(&addend),
      addend(&addend),
      operation(number_operation_of(addend.source_dtype, addend.cell_ops, target.sum_dtype)),
      dst(total_offset(target, addend.dst)) {
  set_loops(target);
}

void Transfer::set_loops(const plan::Target& target) {
  loops.push_back({landing_dtype(target).size() / operation.dst_size, operation.dst_size,
                   operation.fills() ? 0 : operation.src_size});
  for (std::size_t i = piece->loops.size(); i-- > 0;) {
    map::Loop loop = piece->loops[i];
    loop.dst_step = total_step(target, loop.dst_step);
    if (loops.size() == 1 && loop.dst_step == run_bytes() &&
        loop.src_step == loops[0].count * loops[0].src_step) {
      loops[0].count *= loop.count;
    } else {
      loops.push_back(loop);
    }
  }
}

std::int64_t Transfer::dst_bytes() const {
  std::int64_t bytes = operation.dst_size;
  for (const map::Loop& loop : loops) bytes *= loop.count;
  return bytes;
}

std::int64_t Transfer::item_bytes() const {
  if (!operation.takes_words()) return operation.dst_size;
  std::int64_t bits = 16 | dst | piece->src | run_bytes();
  for (std::size_t i = 1; i < loops.size(); ++i) bits |= loops[i].dst_step | loops[i].src_step;
  return bits & -bits;
}

std::size_t Transfer::first_gap() const {
  std::size_t i = 1;
  while (i < loops.size() && loops[i].dst_step == loops[i - 1].count * loops[i - 1].dst_step) ++i;
  return i;
}

bool Transfer::is_ragged() const {
  const std::size_t gap = first_gap();
  if (gap == loops.size()) return false;
  const std::int64_t stretch = loops[gap - 1].count * loops[gap - 1].dst_step;
  return stretch < 32 * kSectorBytes && (dst | stretch | loops[gap].dst_step) % kSectorBytes != 0;
}

bool Transfer::transposes() const {
  if (loops.size() < 3 || operation.takes_nibbles()) return false;
  const std::int64_t bound = std::min(std::abs(loops[1].src_step), kBurstBytes);
  return std::any_of(loops.begin() + 2, loops.end(), [&](const map::Loop& loop) {
    return loop.src_step != 0 && std::abs(loop.src_step) < bound;
  });
}

}  // namespace restride::cuda
