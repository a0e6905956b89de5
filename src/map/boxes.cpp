#include "map/boxes.h"

#include <algorithm>

#include "core/layout.h"
#include "map/cut.h"

namespace restride::map {
namespace {

/// A loop that is no longer than this becomes a box for each iteration, and splits no axis.
constexpr std::int64_t kShortLoop = 2;

void split_at_step(Dims& shape, std::int64_t step) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (step >= stride * shape[axis]) continue;
    const std::int64_t inner = step / stride;
    if (inner > 1 && step % stride == 0 && shape[axis] % inner == 0) {
      shape[axis] /= inner;
      shape.insert(shape.begin() + axis + 1, inner);
    }
    return;
  }
}

/// The piece is aligned at every axis. A loop that is no step along one axis is unrolled.
bool add_boxes(const Walk& piece, std::size_t index, const Dims& steps, std::size_t budget,
               Boxes& boxes) {
  Box box = {{}, Dims(steps.size(), 1), Dims(steps.size()), piece.src, index};
  for (std::size_t i = 0; i < piece.loops.size(); ++i) {
    const Loop& loop = piece.loops[i];
    const std::size_t axis = std::find(steps.begin(), steps.end(), loop.dst_step) - steps.begin();
    if (axis < steps.size()) {
      box.extents[axis] = loop.count;
      box.strides[axis] = loop.count > 1 ? loop.src_step : 0;
      continue;
    }
    for (std::int64_t k = 0; k < loop.count; ++k) {
      Walk iteration = piece;
      narrow(iteration, i, k, k + 1);
      if (!add_boxes(iteration, index, steps, budget, boxes)) return false;
    }
    return true;
  }
  std::int64_t flat = piece.dst;
  for (const std::int64_t step : steps) {
    box.start.push_back(flat / step);
    flat %= step;
  }
  boxes.push_back(std::move(box));
  return boxes.size() <= budget;
}

}  // namespace

Dims refined(const Dims& shape, Span<Piece> pieces) {
  Dims result;
  for (const std::int64_t extent : shape) {
    if (extent > 1) result.push_back(extent);
  }
  for (const Piece& piece : pieces) {
    for (const Loop& loop : piece.loops) {
      if (loop.count > kShortLoop) split_at_step(result, loop.dst_step);
    }
  }
  return result;
}

std::optional<Boxes> boxes_of(std::vector<Piece> pieces, const Dims& shape) {
  const std::size_t budget = 64 + 4 * pieces.size();
  const Dims steps = dense_strides(shape, 1);
  Boxes boxes;
  std::vector<Piece> parts;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    parts.clear();
    parts.push_back(std::move(pieces[index]));
    for (const std::int64_t step : steps) {
      if (!align(parts, step, budget)) return std::nullopt;
    }
    for (const Piece& part : parts) {
      if (!add_boxes(part, index, steps, budget, boxes)) return std::nullopt;
    }
  }
  return boxes;
}

bool have_few_regions(Span<Boxes> lists) {
  // Each region lists all operands, and takes a microsecond or so to schedule for each.
  const std::int64_t most = (1 << 14) / std::ssize(lists);
  std::int64_t combinations = 1;
  std::size_t rank = 0;
  for (const Boxes& boxes : lists) {
    combinations = size_product(combinations, std::ssize(boxes));
    rank = boxes[0].start.size();
  }
  if (combinations <= most) return true;

  std::int64_t grid = 1;
  std::vector<std::int64_t> cuts;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    cuts.clear();
    for (const Boxes& boxes : lists) {
      for (const Box& box : boxes) {
        cuts.push_back(box.start[axis]);
        cuts.push_back(box.start[axis] + box.extents[axis]);
      }
    }
    std::sort(cuts.begin(), cuts.end());
    grid = size_product(grid, std::unique(cuts.begin(), cuts.end()) - cuts.begin() - 1);
  }
  return grid <= most;
}

}  // namespace restride::map
