#include "cpu/run/nibbles.h"

#include <algorithm>

#include "cpu/tuning.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

/// Moves cells of one piece. Offsets count half-bytes from `dst` and `src`.
class NibbleMover {
 public:
  NibbleMover(unsigned char* dst, const unsigned char* src, const CellOps& cell_ops)
      : dst_(dst), src_(src), signs_(nibble_signs(cell_ops)) {}

  void move(std::int64_t dst, std::int64_t src, map::Loop row) const {
    std::int64_t done = 0;
    if (row.dst_step == 1 && (row.src_step == 1 || row.src_step == 0)) {
      if (dst % 2 != 0) move_one(dst + done++, src);
      const std::int64_t bytes = (row.count - done) / 2;
      move_bytes(dst_ + ((dst + done) >> 1), src + done * row.src_step, row.src_step, bytes);
      done += 2 * bytes;
    }
    for (; done < row.count; ++done) move_one(dst + done * row.dst_step, src + done * row.src_step);
  }

 private:
  unsigned load(std::int64_t src) const { return src_[src >> 1] >> (src & 1) * 4 & 0xf; }

  void move_one(std::int64_t dst, std::int64_t src) const {
    const unsigned value = ((load(src) & signs_.keep) ^ signs_.flip) & 0xf;
    unsigned char& byte = dst_[dst >> 1];
    byte = dst % 2 == 0 ? (byte & 0xf0) | value : (byte & 0x0f) | value << 4;
  }

  void move_bytes(unsigned char* to, std::int64_t src, std::int64_t src_step,
                  std::int64_t bytes) const {
    // Locals, so that the compiler knows that the stores leave them alone, and vectorises.
    const unsigned char keep = signs_.keep;
    const unsigned char flip = signs_.flip;
    const unsigned char* from = src_ + (src >> 1);
    if (src_step == 0) {
      std::fill_n(to, bytes, (load(src) * 0x11 & keep) ^ flip);
    } else if (src % 2 == 0) {
      for (std::int64_t i = 0; i < bytes; ++i) to[i] = (from[i] & keep) ^ flip;
    } else {
      for (std::int64_t i = 0; i < bytes; ++i) {
        to[i] = ((from[i] >> 4 | from[i + 1] << 4) & keep) ^ flip;
      }
    }
  }

  unsigned char* dst_;
  const unsigned char* src_;
  NibbleSigns signs_;
};

/// Moves some of the piece's cells. A cell's rank is its number in the order of the loops.
void move_cells(const plan::Piece& piece, std::int64_t shift, Interval ranks,
                const NibbleMover& mover) {
  const map::Loop row = piece.loops.empty() ? map::Loop{1, 1, 1} : piece.loops.back();
  while (!ranks.empty()) {
    std::int64_t dst = piece.dst;
    std::int64_t src = piece.src + shift;
    std::int64_t rest = ranks.lo;
    for (std::size_t i = piece.loops.size(); i-- > 0; rest /= piece.loops[i].count) {
      dst += rest % piece.loops[i].count * piece.loops[i].dst_step;
      src += rest % piece.loops[i].count * piece.loops[i].src_step;
    }
    const std::int64_t count = std::min(row.count - ranks.lo % row.count, ranks.size());
    mover.move(dst, src, {count, row.dst_step, row.src_step});
    ranks.lo += count;
  }
}

/// Writes the cells whose offsets are in `range`; all cells if the target's loops do not nest.
void write_range(const NibblePieces& nibbles, const Addresses& addresses, Interval range) {
  const plan::Target& target = *nibbles.target;
  for (const plan::Piece& piece : nibbles.pieces) {
    const NibbleMover mover(reinterpret_cast<unsigned char*>(addresses.target(target.buffer)),
                            reinterpret_cast<const unsigned char*>(addresses.source(piece.source)),
                            piece.cell_ops);
    const Interval ranks = target.nests
                               ? Interval{map::rank(piece, range.lo), map::rank(piece, range.hi)}
                               : Interval{0, map::cell_count(piece)};
    move_cells(piece, addresses.shift(piece.shift_list), ranks, mover);
  }
}

}  // namespace

void run_nibbles(const NibblePieces& nibbles, const Addresses& addresses) {
  const plan::Target& target = *nibbles.target;
  const std::int64_t cost = size_product(nibbles.cells, kCostPerNibble);

  // Threads get ranges of whole bytes, so that no two write the same one.
  const std::int64_t first = floor_div(target.footprint.lo, 2) * 2;
  const auto offset_at = [&](std::int64_t spent) {
    const __int128 offset = __int128{target.footprint.hi - first} * spent / cost;
    return first + round_up(static_cast<std::int64_t>(offset), 2);
  };
  runtime::share_out(cost, target.nests ? runtime::threads_for(cost) : 1, [&](Interval costs) {
    write_range(nibbles, addresses, {offset_at(costs.lo), offset_at(costs.hi)});
  });
}

}  // namespace restride::cpu
