#pragma once

#include <cstdint>
#include <string_view>

#include "core/arithmetic.h"
#include "restride/span.h"
#include "restride/tensor.h"

namespace restride {

/// Of a checked shape.
inline std::int64_t cell_count(Span<std::int64_t> shape) {
  std::int64_t cells = 1;
  for (const std::int64_t extent : shape) cells *= extent;
  return cells;
}

/// The strides of a checked shape in C order, for cells that are `cell_size` apart.
Dims dense_strides(Span<std::int64_t> shape, std::int64_t cell_size);

/// Refuses too high a rank, negative extents and more than kMaxBytes. `what` names the tensor.
void check_shape(std::string_view op, std::string_view what, Span<std::int64_t> shape, DType dtype);

/// check_shape(), and the same for the strides.
void check_layout(std::string_view op, std::string_view what, const Layout& layout);

/// Refuses an output of which two cells share a byte.
void check_distinct_cells(std::string_view op, const Layout& layout);

/// Whether the strides are those of C order, on all axes where they matter.
bool is_c_order(const Layout& layout);

/// Whether each stride steps over everything that the smaller strides reach.
bool strides_nest(const Layout& layout);

/// Whether the layout has no gaps, overlaps or negative strides. Its axes may lie in any order.
bool is_dense(const Layout& layout);

/// `layout` itself if it is dense, and otherwise a dense one with the axes in the same order.
Layout dense_like(const Layout& layout);

/// The offsets that the cells occupy, in the unit of strides, from the view's pointer.
Interval footprint(const Layout& layout);

}  // namespace restride
