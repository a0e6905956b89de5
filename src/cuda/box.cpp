#include "cuda/box.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "cuda/arguments.h"

// None of the sizes here has been tuned on a GPU. They follow from counts of sectors and banks.

namespace restride::cuda {
namespace {

/// A transpose reads stretches of up to 64 items, and of no more bytes than this.
constexpr std::int64_t kMaxStretchBytes = 256;

/// Whether `next` could be a part of `first` that begins after `length` iterations of one loop.
bool continues(const Transfer& first, std::size_t loop, std::int64_t length, const Transfer& next) {
  if (next.operation != first.operation || next.loops.size() != first.loops.size() ||
      next.dst != first.dst + length * first.loops[loop].dst_step) {
    return false;
  }
  for (std::size_t i = 0; i < first.loops.size(); ++i) {
    const map::Loop a = first.loops[i];
    const map::Loop b = next.loops[i];
    if (a.dst_step != b.dst_step || (i != loop && a.count != b.count)) return false;
  }
  return true;
}

bool has_same_src_steps(const Transfer& a, const Transfer& b) {
  return std::equal(a.loops.begin(), a.loops.end(), b.loops.begin(),
                    [](map::Loop x, map::Loop y) { return x.src_step == y.src_step; });
}

bool has_dense_rows(const Transfer& transfer) {
  const PerLoop<map::Loop>& loops = transfer.loops;
  return loops.size() == 2 && loops[1].src_step == loops[0].count * loops[0].src_step;
}

bool is_fixed_read(const plan::Piece& piece) {
  return piece.source.space != plan::Buffer::kConstants &&
         piece.shift_list == plan::Piece::kNoShifts;
}

/// Lengthens the extents of a box, one loop at a time.
class Growth {
 public:
  Growth(const PerLoop<map::Loop>& loops, PerLoop<std::int64_t>& extents, std::int64_t max_reach)
      : loops_(loops), extents_(extents), spare_reach_(max_reach - kVectorBytes) {}

  /// The cells of the box if it had all of loop `i`.
  std::int64_t cells_with_all(std::size_t i) const {
    return cells_ / extents_[i] * loops_[i].count;
  }

  /// Gives loop `i` what it can have in a box of `max_cells`. True if that is all of it.
  bool grow(std::size_t i, std::int64_t max_cells) {
    const map::Loop loop = loops_[i];
    const std::int64_t others = cells_ / extents_[i];
    const std::int64_t room =
        std::min(max_cells / others, extents_[i] + spare_reach_ / longer_step(loop));
    if (room <= extents_[i]) return extents_[i] == loop.count;
    // Even parts, whose borders are round enough to keep the items wide.
    const bool always_aligned = (loop.dst_step | loop.src_step) % kSectorBytes == 0;
    const auto round = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(room)) / 4;
    const std::int64_t unit = always_aligned ? 1 : std::clamp<std::int64_t>(round, 1, 128);
    const std::int64_t parts = ceil_div(loop.count, room - room % unit);
    const std::int64_t extent =
        room >= loop.count ? loop.count : round_up(ceil_div(loop.count, parts), unit);
    spare_reach_ -= (extent - extents_[i]) * longer_step(loop);
    extents_[i] = extent;
    cells_ = others * extents_[i];
    return extents_[i] == loop.count;
  }

  /// In the destination's order, from loop `first` outwards.
  void grow_from(std::size_t first, std::int64_t max_cells) {
    while (first < loops_.size() && grow(first, max_cells)) ++first;
  }

 private:
  const PerLoop<map::Loop>& loops_;
  PerLoop<std::int64_t>& extents_;
  std::int64_t cells_ = 1;
  /// How much further the sides may lead from the first cell.
  std::int64_t spare_reach_;
};

/// The run first, and then by rising source steps. Loops that read the same cells again go last.
void sort_by_source(const PerLoop<map::Loop>& loops, PerLoop<std::uint32_t>& order) {
  const auto key = [&](std::uint32_t i) {
    return std::pair(static_cast<std::uint64_t>(std::abs(loops[i].src_step)) - 1, i);
  };
  std::sort(order.begin() + 1, order.end(), [&](auto a, auto b) { return key(a) < key(b); });
}

/// Dense in the destination's order, but for the step of `lane_loop`, along which the lanes of a
/// warp store. An odd number of words there spreads them over the banks. Items of 4 bytes and more
/// can afford the conflicts of an odd number of vectors, which the flush then moves whole.
PerLoop<std::int64_t> padded_steps(const PerLoop<std::int64_t>& extents, std::int64_t cell_bytes,
                                   std::size_t lane_loop, std::int64_t item_bytes) {
  PerLoop<std::int64_t> steps;
  std::int64_t step = cell_bytes;
  for (std::size_t i = 0; i < extents.size(); step *= extents[i++]) {
    const std::int64_t unit = item_bytes < 4 ? 4 : step >= 8 * 16 ? 16 : item_bytes;
    if (i == lane_loop && step >= 8 * unit) step = (ceil_div(step, unit) | 1) * unit;
    steps.push_back(step);
  }
  return steps;
}

}  // namespace

Panel panel_of(const plan::Program& program, const plan::Target& target, Span<plan::Piece> pieces,
               std::size_t max_sources) {
  Panel panel = {Transfer(program, target, pieces[0])};
  const Transfer& first = panel.whole;
  if (!is_fixed_read(pieces[0])) return panel;
  std::size_t& loop = panel.joined_loop;
  bool same_steps = true;
  bool dense = has_dense_rows(first);
  std::int64_t length = 0;
  std::int64_t longest_row = dense ? first.loops[1].src_step : 0;
  for (std::size_t i = 1; i < std::min(pieces.size(), max_sources); ++i) {
    if (!is_fixed_read(pieces[i])) break;
    const Transfer next(program, target, pieces[i]);
    if (i == 1) {
      const auto leads_to_next = [&](map::Loop candidate) {
        return first.dst + candidate.count * candidate.dst_step == next.dst;
      };
      const map::Loop* found = std::find_if(first.loops.begin(), first.loops.end(), leads_to_next);
      if (found == first.loops.end()) break;
      loop = found - first.loops.begin();
      length = found->count;
    }
    if (!continues(first, loop, length, next)) break;
    same_steps &= has_same_src_steps(first, next);
    dense &= loop == 0 && has_dense_rows(next);
    const std::int64_t end = length + next.loops[loop].count;
    if (!(same_steps || dense) || end > std::numeric_limits<std::uint32_t>::max()) break;
    if (i == 1) panel.borders = {0, static_cast<std::uint32_t>(length)};
    panel.borders.push_back(length = end);
    panel.dense_sources = !same_steps;
    if (dense) longest_row = std::max(longest_row, next.loops[1].src_step);
  }
  if (panel.dense_sources) panel.whole.loops[1].src_step = longest_row;
  if (!panel.borders.empty()) panel.whole.loops[loop].count = length;
  return panel;
}

Box::Box(const Panel& panel, Limits limits)
    : extents(panel.whole.loops.size(), 1), load_order(extents.size()) {
  const Transfer& whole = panel.whole;
  const PerLoop<map::Loop>& loops = whole.loops;
  const std::int64_t cell_bytes = whole.operation.dst_size;
  const std::int64_t max_cells = limits.block_bytes / cell_bytes;
  std::iota(load_order.begin(), load_order.end(), 0);
  Growth growth(loops, extents, limits.reach_bytes);

  if (panel.sources() > 1 && panel.joined_loop == 0 && loops.size() > 1) {
    // A source for each warp, and as many rows as fit.
    const std::int64_t source_bytes =
        whole.run_bytes() / static_cast<std::int64_t>(panel.sources());
    const std::int64_t row_bytes = round_up(kWarps * source_bytes, 2 * kSectorBytes);
    growth.grow(0, std::min(row_bytes, limits.block_bytes) / cell_bytes);
    growth.grow_from(1, max_cells);
    growth.grow(0, max_cells);
    std::int64_t bits = kSectorBytes;
    for (const std::uint32_t border : panel.borders) bits |= border * cell_bytes;
    if (bits % kSectorBytes != 0 && source_bytes < 32 * kSectorBytes &&
        !whole.operation.takes_nibbles()) {
      scratch_steps = padded_steps(extents, cell_bytes, 1, bits & -bits);
    }
    return;
  }

  if (whole.transposes()) {
    sort_by_source(loops, load_order);
    const std::int64_t stretch_cells =
        std::min({64 * loops[0].count, kMaxStretchBytes / whole.operation.src_size, max_cells / 4});
    for (const std::uint32_t i : load_order) {
      const bool takes_all = growth.cells_with_all(i) < 2 * stretch_cells;
      if (!growth.grow(i, takes_all ? 2 * stretch_cells : stretch_cells)) break;
    }
    growth.grow_from(0, max_cells);
    const std::int64_t item_bits =
        whole.operation.takes_words() ? whole.run_bytes() | 16 : cell_bytes;
    scratch_steps = padded_steps(extents, cell_bytes, load_order[1], item_bits & -item_bits);
    return;
  }
  growth.grow_from(0, max_cells);
}

}  // namespace restride::cuda
