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

std::int64_t longer_step(map::Loop loop) {
  return std::max(std::abs(loop.src_step), loop.dst_step);
}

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
    src = piece.src;
    operation = operation_of(piece.source_dtype, piece.cell_ops, dtype);
  }
  set_loops(target);
}

Transfer::Transfer(const plan::Target& target, const plan::Addend& addend)
    : piece(&addend),
      addend(&addend),
      operation(number_operation_of(addend.source_dtype, addend.cell_ops, target.sum_dtype)),
      dst(total_offset(target, addend.dst)),
      src(addend.src) {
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

std::int64_t Transfer::dst_reach() const {
  std::int64_t bytes = operation.dst_size;
  for (const map::Loop& loop : loops) bytes += (loop.count - 1) * loop.dst_step;
  return bytes;
}

std::int64_t Transfer::reach() const {
  std::int64_t src_reach = operation.src_size;
  for (const map::Loop& loop : loops) src_reach += (loop.count - 1) * std::abs(loop.src_step);
  return std::max(src_reach, dst_reach());
}

std::array<Transfer, 2> Transfer::halves() const {
  const auto leads_less_far = [](map::Loop a, map::Loop b) {
    return (a.count - 1) * longer_step(a) < (b.count - 1) * longer_step(b);
  };
  const std::size_t i =
      std::max_element(loops.begin(), loops.end(), leads_less_far) - loops.begin();
  // A round number keeps the second half as aligned as the first.
  std::int64_t count = loops[i].count / 2;
  if (count > kSectorBytes) count -= count % kSectorBytes;

  std::array<Transfer, 2> halves = {*this, *this};
  halves[0].loops[i].count = count;
  halves[1].loops[i].count -= count;
  halves[1].dst += count * loops[i].dst_step;
  halves[1].src += count * loops[i].src_step;
  for (Transfer& half : halves) {
    if (i != 0 && half.loops[i].count == 1) half.loops.erase(&half.loops[i]);
  }
  return halves;
}

bool Transfer::keeps_alignment() const {
  const auto keeps = [&](map::Loop loop) {
    return loop.src_step % operation.src_size == 0 && loop.dst_step % operation.dst_size == 0;
  };
  return dst % operation.dst_size == 0 && std::all_of(loops.begin(), loops.end(), keeps);
}

std::int64_t Transfer::item_bytes() const {
  if (!operation.takes_words()) return operation.dst_size;
  std::int64_t bits = kVectorBytes | dst | src | run_bytes();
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

bool Transfer::has_short_narrow_runs() const {
  return operation.takes_words() && item_bytes() < 4 && run_bytes() < kMinRealignedBytes;
}

bool Transfer::transposes() const {
  if (loops.size() < 3 || operation.takes_nibbles()) return false;
  const std::int64_t bound = std::min(std::abs(loops[1].src_step), kBurstBytes);
  return std::any_of(loops.begin() + 2, loops.end(), [&](const map::Loop& loop) {
    return loop.src_step != 0 && std::abs(loop.src_step) < bound;
  });
}

}  // namespace restride::cuda
