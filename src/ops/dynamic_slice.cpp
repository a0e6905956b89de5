#include <algorithm>

#include "core/fail.h"
#include "core/layout.h"
#include "map/place.h"
#include "map/strides.h"
#include "ops/operand.h"

namespace restride {
namespace {

void check_arguments(const Value& x, const Value& starts, Span<std::int64_t> sizes) {
  constexpr std::string_view kOp = "dynamic_slice";
  const Dims& shape = x.shape();
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (!is_integer(starts.dtype().kind())) {
    fail(ErrorKind::kType, kOp, "starts has dtype ", starts.dtype(), ", but must hold integers");
  }
  if (starts.shape() != Dims{rank}) {
    fail(ErrorKind::kValue, kOp, "starts has shape ", starts.shape(), ", but must have shape (",
         rank, ",), one start per axis");
  }
  const auto fits = [](std::int64_t size, std::int64_t extent) {
    return size >= 0 && size <= extent;
  };
  if (!std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(), fits)) {
    fail(ErrorKind::kValue, kOp, "sizes is ", sizes, ", but must fit inside x's shape ", shape);
  }
}

/// Whether the starts can be read where they are, without a pass to compute them.
bool lies_in_memory(const map::Map& starts) {
  if (!map::view_strides(starts) || !starts.pieces[0].cell_ops.empty()) return false;
  const auto& content = starts.pieces[0].source->content;
  return std::holds_alternative<map::Input>(content) ||
         std::holds_alternative<map::Temporary>(content);
}

}  // namespace

Value dynamic_slice(const Value& x, const Value& starts, Span<std::int64_t> sizes) {
  check_arguments(x, starts, sizes);
  const Dims shape(sizes.begin(), sizes.end());
  if (shape == x.shape()) return x;
  if (cell_count(shape) == 0 || x.dtype().size() == 0) return ops::to_value({x.dtype(), shape, {}});

  // A run-time start is only an added offset if the operand is one strided view.
  map::Map result =
      map::view_strides(ops::map_of(x)) ? ops::map_of(x) : map::through_temporary(ops::map_of(x));
  const Dims strides = map::view_strides(result).value_or(Dims{});
  const map::Map& given = ops::map_of(starts);
  const map::Piece reader =
      (lies_in_memory(given) ? given : map::through_temporary(given)).pieces[0];
  const std::int64_t starts_step = reader.loops.empty() ? 0 : reader.loops[0].src_step;

  const map::SourcePtr source = result.pieces[0].source;
  const auto* inner = std::get_if<map::Shifted>(&source->content);
  map::Shifted shifted = inner != nullptr ? *inner : map::Shifted{source, {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    if (shape[axis] == extent) continue;
    result = map::rearranged(result, axis, shape[axis], {{.from = {0, shape[axis]}}});
    if (strides[axis] == 0) continue;
    const std::int64_t offset = reader.src + static_cast<std::int64_t>(axis) * starts_step;
    shifted.shifts.push_back({reader.source, offset, extent, extent - shape[axis], strides[axis]});
  }
  if (!shifted.shifts.empty()) {
    const int depth = std::max(source->depth, reader.source->depth);
    const auto moved =
        std::make_shared<const map::Source>(map::Source{source->dtype, std::move(shifted), depth});
    for (map::Piece& piece : result.pieces) piece.source = moved;
  }
  return ops::to_value(std::move(result));
}

}  // namespace restride
