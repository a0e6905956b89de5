#include "trace/placement.h"

// The stride of an axis of one cell is never stepped along, but PyTorch reads a memory format into
// it. So those strides are PyTorch's.

namespace restride::python {
namespace {

/// What a new axis of one cell gets in front of axis `next`.
std::int64_t stride_before(const Layout& layout, std::size_t next) {
  return next < layout.shape.size() ? layout.shape[next] * layout.strides[next]
                                    : layout.dtype.size();
}

}  // namespace

Placement sliced(Placement x, std::size_t axis, std::int64_t start, std::int64_t count,
                 std::int64_t step) {
  std::int64_t& stride = x.layout.strides[axis];
  if (count > 0) x.offset += start * stride;
  x.layout.shape[axis] = count;
  // Only a step that is never taken can be large enough to overflow.
  std::int64_t product = 0;
  if (!__builtin_mul_overflow(stride, step, &product) && product / kMaxBytes == 0) stride = product;
  return x;
}

Placement with_axes(Placement x, Span<std::int64_t> axes) {
  Layout layout = {x.layout.dtype, Dims(axes.size(), 1), Dims(axes.size())};
  for (std::size_t i = axes.size(); i-- > 0;) {
    if (axes[i] == kNewAxis) {
      layout.strides[i] = stride_before(layout, i + 1);
    } else {
      layout.shape[i] = x.layout.shape[axes[i]];
      layout.strides[i] = x.layout.strides[axes[i]];
    }
  }
  x.layout = std::move(layout);
  return x;
}

std::optional<Placement> reshaped(Placement x, const Dims& shape) {
  const Layout& old = x.layout;
  if (shape == old.shape && cell_count(shape) == 0) return x;
  if (old.shape.empty() || cell_count(shape) == 0) {
    x.layout = Layout(old.dtype, shape);
    return x;
  }
  // From the back, each run of old axes that is evenly strided is dealt out to new axes.
  Dims strides(shape.size());
  std::size_t left = shape.size();
  std::int64_t run_stride = old.strides.back();
  std::int64_t run_cells = 1;
  for (std::size_t axis = old.shape.size(); axis-- > 0;) {
    run_cells *= old.shape[axis];
    if (axis > 0 && (old.shape[axis - 1] == 1 || old.strides[axis - 1] == run_cells * run_stride)) {
      continue;
    }
    std::int64_t dealt = 1;
    for (; left > 0 && (dealt < run_cells || shape[left - 1] == 1); dealt *= shape[left]) {
      strides[--left] = dealt * run_stride;
    }
    if (dealt != run_cells) return std::nullopt;
    if (axis > 0) run_stride = old.strides[axis - 1];
    run_cells = 1;
  }
  x.layout = {old.dtype, shape, strides};
  return x;
}

Placement broadcast(Placement x, const Dims& shape) {
  Layout layout = {x.layout.dtype, shape, Dims(shape.size())};
  const std::size_t added = shape.size() - x.layout.shape.size();
  for (std::size_t axis = shape.size(); axis-- > 0 && !x.layout.shape.empty();) {
    if (axis < added) {
      layout.strides[axis] = shape[axis] == 1 ? stride_before(layout, axis + 1) : 0;
    } else if (shape[axis] == x.layout.shape[axis - added]) {
      layout.strides[axis] = x.layout.strides[axis - added];
    }
  }
  x.layout = std::move(layout);
  return x;
}

Placement unfolded(Placement x, std::size_t axis, std::int64_t size, std::int64_t step) {
  x.layout.shape.push_back(size);
  x.layout.strides.push_back(x.layout.strides[axis]);
  const std::int64_t windows = (x.layout.shape[axis] - size) / step + 1;
  return sliced(std::move(x), axis, 0, windows, step);
}

}  // namespace restride::python
