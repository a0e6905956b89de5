#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "restride/dtype.h"
#include "restride/export.h"
#include "restride/small_vector.h"

namespace restride {

inline constexpr std::size_t kMaxRank = 32;

/// One number per axis: a shape, or strides.
using Dims = detail::SmallVector<std::int64_t, 5>;

/// How a tensor lies in memory. Strides are in bytes (half-bytes for kFloat4Packed) and may be
/// zero, negative or no multiple of the cell size.
struct RESTRIDE_API Layout {
  Layout() = default;

  /// A dense layout in C order.
  Layout(DType dtype, Dims shape);

  Layout(DType dtype, Dims shape, Dims strides)
      : dtype(dtype), shape(std::move(shape)), strides(std::move(strides)) {}

  friend bool operator==(const Layout&, const Layout&) = default;

  DType dtype;
  Dims shape;
  Dims strides;
  /// For kFloat4Packed alone: the first cell is the high half of the byte pointed at.
  bool odd_start = false;
};

struct Device {
  enum Kind : std::uint8_t { kCpu, kCuda, kAscendA2, kAscend950 };

  friend bool operator==(Device, Device) = default;

  Kind kind = kCpu;
  int index = 0;
};

/// A pointer to the cell at index (0, ..., 0), and the layout around it. It owns nothing.
template <class Void>
struct BasicView {
  BasicView() = default;
  BasicView(Void* data, Layout layout, Device device = {})
      : data(data), layout(std::move(layout)), device(device) {}
  BasicView(Void* data, DType dtype, Dims shape) : data(data), layout(dtype, std::move(shape)) {}

  template <class Other>
    requires(std::is_const_v<Void> && !std::is_const_v<Other>)
  BasicView(const BasicView<Other>& other) : BasicView(other.data, other.layout, other.device) {}

  Void* data = nullptr;
  Layout layout;
  Device device;
};

using View = BasicView<const void>;   ///< An input.
using MutableView = BasicView<void>;  ///< An output. No two of its cells may share a byte.

}  // namespace restride
