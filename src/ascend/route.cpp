#include "ascend/route.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace restride::ascend {
namespace {

/// A constant that the vector unit cannot make is repeated in the tiling up to this length, so
/// that its rows go in long bursts too.
constexpr std::int64_t kPatternBytes = 16 << 10;

/// A task counts its start terms in a byte, and packed fp4 may need one more.
constexpr std::size_t kMaxShifts = UINT8_MAX - 1;

class Router {
 public:
  Router(std::string_view op, const Chip& chip, const plan::Program& program,
         std::vector<unsigned char>& tiling)
      : op_(op), chip_(chip), program_(program), tiling_(tiling) {}

  Route route(const plan::Target& target, const plan::Piece& piece) {
    const bool is_packed = target.dtype == DType::kFloat4Packed;
    Route route;
    route.walk = is_packed ? in_whole_bytes(piece) : map::Walk(piece);
    route.target_slot = slot_of(target.buffer);
    if (piece.source.space == plan::Buffer::kConstants) {
      route_constant(route, &program_.constants[route.walk.src], target.dtype.size());
      return route;
    }
    route.source_slot = slot_of(piece.source);
    if (piece.shift_list != plan::Piece::kNoShifts)
      add_starts(route, program_.shift_lists[piece.shift_list]);
    route.program = compile_cell_ops(op_, chip_, piece.source_dtype, piece.cell_ops);
    if (is_packed && (piece.src % 2 != 0 || !route.starts.empty())) {
      constexpr unsigned char kOne = 1;
      if (piece.src % 2 != 0) {
        route.starts.push_back({embed(&kOne, 1, 1), 1, 1, 1, kTilingSlot, 1, 0});
      }
      route.starts_count_nibbles = true;
      route.program = compile_nibble_shift();
    }
    if (route.program.ops.empty()) {
      route.is_idle_in_place = map::has_equal_steps(piece);
      add_row(route.walk, {target.dtype.size(), 1, 1});
    } else {
      route.src_cell_bytes = piece.source_dtype.size();
      route.dst_cell_bytes = target.dtype.size();
      add_row(route.walk, {1, route.dst_cell_bytes, route.src_cell_bytes});
    }
    return route;
  }

 private:
  /// The walk of a piece of packed fp4, from the byte that holds its first value.
  map::Walk in_whole_bytes(const plan::Piece& piece) const {
    map::Walk walk = piece;
    map::Loop row = {1, 1, 1};
    if (!walk.loops.empty()) {
      row = walk.loops.back();
      walk.loops.pop_back();
    }
    bool is_whole = walk.dst % 2 == 0 && row.count % 2 == 0 && row.dst_step == 1 &&
                    (row.src_step == 1 || piece.source.space == plan::Buffer::kConstants);
    for (map::Loop& loop : walk.loops) {
      is_whole &= loop.dst_step % 2 == 0 && loop.src_step % 2 == 0;
      loop = {loop.count, loop.dst_step / 2, loop.src_step / 2};
    }
    if (!is_whole) {
      fail(ErrorKind::kValue, op_, "this moves single values of ", piece.source_dtype, ", but ",
           chip_.name,
           " writes whole bytes: rows must be dense, and their lengths, strides and "
           "places in the result even");
    }
    walk.loops.push_back({row.count / 2, 1, row.src_step});
    walk.dst /= 2;
    walk.src >>= 1;
    return walk;
  }

  /// Appends the loop within one cell of the piece, and joins to it a loop that continues it.
  static void add_row(map::Walk& walk, map::Loop row) {
    if (!walk.loops.empty() && walk.loops.back().dst_step == row.count * row.dst_step &&
        walk.loops.back().src_step == row.count * row.src_step) {
      row.count *= walk.loops.back().count;
      walk.loops.pop_back();
    }
    walk.loops.push_back(row);
  }

  std::uint32_t slot_of(plan::Buffer buffer) const {
    if (buffer.space == plan::Buffer::kWorkspace) return kWorkspaceSlot;
    const std::size_t before = buffer.space == plan::Buffer::kInput ? program_.outputs.size() : 0;
    return static_cast<std::uint32_t>(kFirstOutputSlot + before + buffer.index);
  }

  void add_starts(Route& route, const std::vector<plan::Shift>& shifts) {
    if (shifts.size() > kMaxShifts) {
      fail(ErrorKind::kValue, op_, "a chain has ", shifts.size(), " run-time starts, but ",
           chip_.name, " takes at most ", kMaxShifts);
    }
    for (const plan::Shift& shift : shifts) {
      const auto bytes = static_cast<std::uint16_t>(DType(shift.kind).size());
      StartTerm& term = route.starts.emplace_back(
          StartTerm{shift.offset, shift.extent, shift.max_start, shift.stride, kTilingSlot, bytes,
                    is_signed_integer(shift.kind)});
      if (shift.starts.space == plan::Buffer::kConstants) {
        term.offset = embed(&program_.constants[shift.offset], bytes, 1);
      } else {
        term.slot = slot_of(shift.starts);
      }
    }
  }

  void route_constant(Route& route, const unsigned char* cell, std::int64_t bytes) {
    const std::int64_t period = std::gcd(bytes, 4);
    if (std::equal(cell + period, cell + bytes, cell)) {
      std::uint32_t word = 0;
      for (int i = 0; i < 4; ++i) word |= std::uint32_t{cell[i % period]} << 8 * i;
      route.program = compile_fill(period, word);
      route.src_cell_bytes = route.dst_cell_bytes = period;
      add_row(route.walk, {bytes / period, period, 0});
      return;
    }
    route.source_slot = kTilingSlot;
    const std::int64_t copies = std::min(kPatternBytes, chip_.buffer_bytes) / bytes;
    if (copies < 2) {
      add_row(route.walk, {bytes, 1, 1});
      route.walk.src = embed(cell, bytes, 1);
      return;
    }
    route.src_cell_bytes = route.dst_cell_bytes = bytes;
    add_row(route.walk, {1, bytes, 0});
    route.max_row_cells = std::min(copies, route.walk.loops.back().count);
    route.walk.src = embed(cell, bytes, route.max_row_cells);
  }

  /// Returns their offset in the tiling.
  std::int64_t embed(const unsigned char* cell, std::int64_t bytes, std::int64_t copies) {
    const std::int64_t offset = std::ssize(tiling_);
    for (std::int64_t i = 0; i < copies; ++i) tiling_.insert(tiling_.end(), cell, cell + bytes);
    tiling_.resize(round_up(std::ssize(tiling_), 8));
    return offset;
  }

  std::string_view op_;
  const Chip& chip_;
  const plan::Program& program_;
  std::vector<unsigned char>& tiling_;
};

}  // namespace

std::vector<Route> make_routes(std::string_view op, const Chip& chip, const plan::Program& program,
                               const plan::Pass& pass, std::vector<unsigned char>& tiling) {
  Router router(op, chip, program, tiling);
  std::vector<Route> routes;
  for (const plan::Target& target : pass.targets) {
    if (target.sums()) {
      fail(ErrorKind::kValue, op, "a gradient that sums is not supported on ", chip.name);
    }
    if (target.dtype.size() == 0) continue;
    for (const plan::Piece& piece : target.pieces) routes.push_back(router.route(target, piece));
  }
  return routes;
}

}  // namespace restride::ascend
