#include "cpu/blocking/nibbles.h"

#include <algorithm>
#include <utility>

namespace restride::cpu {
namespace {

bool has_odd_step(const map::Loop& loop) { return (loop.dst_step | loop.src_step) % 2 != 0; }

bool is_worth_pairing(const plan::Piece& piece) {
  if (piece.loops.empty() || piece.shift_list != plan::Piece::kNoShifts) return false;
  const map::Loop& row = piece.loops.back();
  return row.dst_step == 1 && row.src_step != 0 && row.src_step != 1 &&
         row.count >= kMinPairedRowCells &&
         std::count_if(piece.loops.begin(), &row, has_odd_step) <= kMaxOddNibbleLoops;
}

class NibblePairer {
 public:
  NibblePairer(Schedule& schedule, const plan::Target& target)
      : schedule_(schedule), rest_{&target, {}, 0} {}

  void add(const plan::Piece& piece, std::uint32_t number) {
    number_ = number;
    if (is_worth_pairing(piece)) return split_odd_loops(piece, 0);
    leave(piece);
  }

  std::vector<Part> finish() && {
    if (!rest_.pieces.empty()) schedule_.nibbles.push_back(std::move(rest_));
    std::sort(parts_.begin(), parts_.end(),
              [](const Part& a, const Part& b) { return a.dst < b.dst; });
    return std::move(parts_);
  }

 private:
  void leave(plan::Piece piece) {
    map::tidy(piece);
    schedule_.families[number_] |= kNibbles;
    rest_.cells += map::cell_count(piece);
    rest_.pieces.push_back(std::move(piece));
  }

  /// Takes the even and the odd iterations of each outer loop apart if its steps are odd, so that
  /// all rows of a piece start in the same half of a byte.
  void split_odd_loops(const plan::Piece& piece, std::size_t first) {
    const map::Loop* odd =
        std::find_if(piece.loops.begin() + first, &piece.loops.back(), has_odd_step);
    if (odd == &piece.loops.back()) return add_pairs(piece);
    const std::size_t index = odd - piece.loops.begin();
    for (const std::int64_t start : {0, 1}) {
      plan::Piece half = piece;
      half.dst += start * odd->dst_step;
      half.src += start * odd->src_step;
      half.loops[index] = {(odd->count + 1 - start) / 2, 2 * odd->dst_step, 2 * odd->src_step};
      split_odd_loops(half, index + 1);
    }
  }

  /// Adds the whole bytes of the piece's rows, and leaves any half byte at either end.
  void add_pairs(const plan::Piece& piece) {
    const std::size_t inner = piece.loops.size() - 1;
    const map::Loop row = piece.loops[inner];
    const std::int64_t first = floor_mod(piece.dst, 2);
    const std::int64_t pairs = (row.count - first) / 2;
    for (const Interval end : {Interval{0, first}, Interval{first + 2 * pairs, row.count}}) {
      if (end.empty()) continue;
      plan::Piece column = piece;
      map::narrow(column, inner, end.lo, end.hi);
      leave(std::move(column));
    }

    const std::int64_t low = piece.src + first * row.src_step;
    const std::int64_t high = low + row.src_step;
    map::Walk bytes = {(piece.dst + first) / 2, floor_div(low, 2), {}};
    for (std::size_t i = 0; i < inner; ++i) {
      const map::Loop& loop = piece.loops[i];
      bytes.loops.push_back({loop.count, loop.dst_step / 2, loop.src_step / 2});
    }
    bytes.loops.push_back({pairs, 1, row.src_step});
    map::tidy(bytes);
    const NibblePair pair = {.high_distance = floor_div(high, 2) - bytes.src,
                             .low_shift = 4 * static_cast<int>(floor_mod(low, 2)),
                             .high_shift = 4 * static_cast<int>(floor_mod(high, 2)),
                             .signs = nibble_signs(piece.cell_ops)};
    // The cells of both halves pass through scratch memory.
    const Conversion& joining = schedule_.conversions.emplace_front(
        Conversion{.dtype = DType::kFloat4Packed, .all_cell_bytes = 4, .nibble_pair = pair});
    parts_.push_back({bytes, {rest_.target->buffer}, {piece.source}, 1, 1, &joining, number_});
  }

  Schedule& schedule_;
  NibblePieces rest_;
  std::vector<Part> parts_;
  std::uint32_t number_ = 0;
};

}  // namespace

std::vector<Part> pair_nibbles(Schedule& schedule, const plan::Target& target,
                               std::uint32_t first_piece) {
  NibblePairer pairer(schedule, target);
  for (const plan::Piece& piece : target.pieces) pairer.add(piece, first_piece++);
  return std::move(pairer).finish();
}

}  // namespace restride::cpu
