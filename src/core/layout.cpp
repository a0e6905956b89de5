#include "core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "core/fail.h"

namespace restride {
namespace {

/// Interleaved strides are checked cell by cell, up to this many.
constexpr std::int64_t kMaxEnumeratedCells = std::int64_t{1} << 22;

struct Axis {
  std::int64_t extent;
  std::int64_t stride;
};
using Axes = detail::SmallVector<Axis, 8>;

/// The axes by rising stride, up to the last one that does not step over those before it.
Axes interleaved_axes(const Layout& layout) {
  Axes axes;
  if (footprint(layout).empty()) return axes;
  for (std::size_t i = 0; i < layout.shape.size(); ++i) {
    if (layout.shape[i] > 1) axes.push_back({layout.shape[i], std::abs(layout.strides[i])});
  }
  std::sort(axes.begin(), axes.end(), [](Axis a, Axis b) { return a.stride < b.stride; });
  std::size_t interleaved = 0;
  std::int64_t reach = layout.dtype.size();
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].stride < reach) interleaved = i + 1;
    reach += (axes[i].extent - 1) * axes[i].stride;
  }
  axes.resize(interleaved);
  return axes;
}

std::int64_t cells_of(const Axes& axes) {
  std::int64_t cells = 1;
  for (const Axis axis : axes) cells = size_product(cells, axis.extent);
  return cells;
}

bool cells_collide(const Axes& axes, std::int64_t cell_size) {
  std::vector<std::int64_t> offsets = {0};
  for (const Axis axis : axes) {
    const auto known = static_cast<std::int64_t>(offsets.size());
    for (std::int64_t i = known; i < known * axis.extent; ++i) {
      offsets.push_back(offsets[i - known] + axis.stride);
    }
  }
  std::sort(offsets.begin(), offsets.end());
  const auto too_close = [&](std::int64_t a, std::int64_t b) { return b - a < cell_size; };
  return std::adjacent_find(offsets.begin(), offsets.end(), too_close) != offsets.end();
}

}  // namespace

Layout::Layout(DType dtype, const IntegerList& shape)
    : dtype(dtype), shape(shape.checked("Layout", "shape")) {
  check_shape("Layout", "the tensor", this->shape, dtype);
  strides = dense_strides(this->shape, dtype.size());
}

Dims dense_strides(Span<std::int64_t> shape, std::int64_t cell_size) {
  Dims strides(shape.size());
  for (std::size_t i = shape.size(); i-- > 0;) {
    strides[i] = cell_size;
    cell_size *= std::max<std::int64_t>(shape[i], 1);
  }
  return strides;
}

void check_shape(std::string_view op, std::string_view what, Span<std::int64_t> shape,
                 DType dtype) {
  if (dtype.kind() > DType::kOpaque) {
    fail(ErrorKind::kType, op, what, " has the dtype code ", int{dtype.kind()},
         ", but that is no DType::Kind");
  }
  if (shape.size() > kMaxRank) {
    fail(ErrorKind::kValue, op, what, " has rank ", shape.size(), ", but the limit is ", kMaxRank);
  }
  std::int64_t bytes = std::max<std::int64_t>(dtype.size(), 1);
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail(ErrorKind::kValue, op, what, " has shape ", shape, ", but no extent may be negative");
    }
    bytes = size_product(bytes, std::max<std::int64_t>(extent, 1));
  }
  if (bytes > kMaxBytes) {
    fail(ErrorKind::kValue, op, what, " is too large: its shape is ", shape, " of ", dtype,
         ", but the limit is 2^56 bytes");
  }
}

void check_layout(std::string_view op, std::string_view what, const Layout& layout) {
  check_shape(op, what, layout.shape, layout.dtype);
  if (layout.strides.size() != layout.shape.size()) {
    fail(ErrorKind::kValue, op, what, " is ", layout, ", but needs one stride per axis");
  }
  if (layout.odd_start && layout.dtype != DType::kFloat4Packed) {
    fail(ErrorKind::kValue, op, what, " is ", layout, ", but only packed fp4 can start mid-byte");
  }
  if (cell_count(layout.shape) == 0) return;
  std::int64_t reach = 0;
  for (std::size_t i = 0; i < layout.shape.size(); ++i) {
    const std::int64_t stride = std::abs(std::max(layout.strides[i], -kMaxBytes - 1));
    reach = size_sum(reach, size_product(layout.shape[i] - 1, stride));
  }
  if (reach > kMaxBytes) {
    fail(ErrorKind::kValue, op, what, " is ", layout, ", but may span at most 2^56 bytes");
  }
}

void check_distinct_cells(std::string_view op, const Layout& layout) {
  const Axes axes = interleaved_axes(layout);
  if (cells_of(axes) > kMaxEnumeratedCells) {
    fail(ErrorKind::kValue, op, "out is ", layout,
         ", but axes that overlap or interleave in memory may hold at most 2^22 cells");
  }
  if (!axes.empty() && cells_collide(axes, layout.dtype.size())) {
    fail(ErrorKind::kValue, op, "out is ", layout, ", but its cells must not overlap each other");
  }
}

bool is_c_order(const Layout& layout) {
  std::int64_t expected = layout.dtype.size();
  for (std::size_t i = layout.shape.size(); i-- > 0;) {
    if (layout.shape[i] > 1 && layout.strides[i] != expected) return false;
    expected *= layout.shape[i];
  }
  return true;
}

bool strides_nest(const Layout& layout) { return interleaved_axes(layout).empty(); }

bool is_dense(const Layout& layout) {
  const Interval bytes = footprint(layout);
  const std::int64_t cells = cell_count(layout.shape);
  return cells == 0 ||
         (bytes.lo == 0 && bytes.hi == cells * layout.dtype.size() && strides_nest(layout));
}

Layout dense_like(const Layout& layout) {
  if (is_dense(layout)) return layout;
  // Axes whose strides say nothing keep their place among the others.
  Dims order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  Dims places;
  for (const std::int64_t axis : order) {
    if (layout.shape[axis] > 1 && layout.strides[axis] != 0) places.push_back(axis);
  }
  Dims sorted = places;
  std::stable_sort(sorted.begin(), sorted.end(), [&](std::int64_t a, std::int64_t b) {
    return std::abs(layout.strides[a]) > std::abs(layout.strides[b]);
  });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];

  Layout dense(layout.dtype, layout.shape);
  std::int64_t stride = layout.dtype.size();
  for (std::size_t i = order.size(); i-- > 0;) {
    dense.strides[order[i]] = stride;
    stride *= layout.shape[order[i]];
  }
  return dense;
}

Interval footprint(const Layout& layout) {
  if (cell_count(layout.shape) == 0 || layout.dtype.size() == 0) return {};
  Interval offsets = {0, layout.dtype.size()};
  for (std::size_t i = 0; i < layout.shape.size(); ++i) {
    const std::int64_t reach = (layout.shape[i] - 1) * layout.strides[i];
    (reach < 0 ? offsets.lo : offsets.hi) += reach;
  }
  return offsets.shifted(layout.odd_start);
}

}  // namespace restride
