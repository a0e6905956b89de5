#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <utility>

#include "restride/dtype.h"
#include "restride/export.h"
#include "restride/integer_list.h"
#include "restride/small_vector.h"
#include "restride/span.h"

namespace restride {

inline constexpr std::size_t kMaxRank = 32;

/// One number per axis: a shape, or strides. It is used like a std::vector<std::int64_t>, and can
/// also be made from integers of any other type.
class Dims : public detail::SmallVector<std::int64_t, 5> {
 public:
  Dims() {}  // Not defaulted: `Dims{}` would zero the inline items.
  Dims(std::initializer_list<detail::ListedInteger> items) { append(items); }

  /// `size` copies of `value`. A template, so that `Dims({3})` is a list and not three zeros.
  template <std::convertible_to<std::size_t> Size>
  explicit Dims(Size size, std::int64_t value = 0) : SmallVector(size, value) {}

  template <std::forward_iterator Iterator>
  Dims(Iterator first, Iterator last) : SmallVector(first, last) {}

  /// A Dims converts to a Span. If the reverse were implicit too, `c ? dims : span` would be
  /// ambiguous.
  template <detail::IntegerContainer Container>
  explicit(std::is_same_v<Container, Span<std::int64_t>>) Dims(const Container& items) {
    append(items);
  }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  template <class Container>
  void append(const Container& items) {
    for (const detail::ListedInteger item : items) push_back(item.checked("Dims", "the list"));
  }
};

/// How a tensor lies in memory. Strides are in bytes (half-bytes for kFloat4Packed) and may be
/// zero, negative or no multiple of the cell size.
struct RESTRIDE_API Layout {
  Layout() = default;

  /// A dense layout in C order.
  Layout(DType dtype, const IntegerList& shape);

  Layout(DType dtype, const IntegerList& shape, const IntegerList& strides)
      : dtype(dtype),
        shape(shape.checked("Layout", "shape")),
        strides(strides.checked("Layout", "strides")) {}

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
/// These constructors trust the dtype that they are given. Prefer view(), which deduces it.
template <class Void>
struct BasicView {
  BasicView() = default;
  BasicView(Void* data, Layout layout, Device device = {})
      : data(data), layout(std::move(layout)), device(device) {}
  BasicView(Void* data, DType dtype, const IntegerList& shape) : data(data), layout(dtype, shape) {}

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
