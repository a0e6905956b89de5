#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "restride/dtype_of.h"
#include "restride/error.h"
#include "restride/export.h"
#include "restride/integer_list.h"
#include "restride/tensor.h"

// view() makes a view of typed memory. The C++ type gives the dtype, and strides count elements.
// Elements that are const give a View, and others give a MutableView.

namespace restride {
namespace detail {

template <class T>
concept HasDType = std::is_object_v<T> && !std::is_volatile_v<T> &&
                   std::convertible_to<decltype(kDTypeOf<std::remove_const_t<T>>), DType>;

template <class T>
using ViewOf = std::conditional_t<std::is_const_v<T>, View, MutableView>;

/// An array does not count, so that its length is not lost.
template <class Pointer>
concept TypedPointer = std::is_pointer_v<Pointer> && HasDType<std::remove_pointer_t<Pointer>>;

template <class Mdspan>
using ElementOfMdspan = std::remove_pointer_t<
    std::remove_cvref_t<decltype(std::declval<const Mdspan&>().data_handle())>>;

/// An accessor that computes its values, as std::linalg::scaled does, gives no real reference.
template <class Mdspan>
concept ReadsMemoryAsItIs = !requires { typename Mdspan::reference; } ||
                            std::same_as<typename Mdspan::reference, ElementOfMdspan<Mdspan>&>;

template <class Mdspan>
concept TypedMdspan = requires(const Mdspan& x) {
  requires TypedPointer<std::remove_cvref_t<decltype(x.data_handle())>>;
  { x.rank() } -> std::convertible_to<std::size_t>;
  { x.extent(0) } -> std::convertible_to<std::int64_t>;
  { x.stride(0) } -> std::convertible_to<std::int64_t>;
} && ReadsMemoryAsItIs<Mdspan>;

/// For `float[2][4]` these are `float[4]` and `float`.
template <class Range>
using RowOf = std::remove_reference_t<std::ranges::range_reference_t<Range>>;
template <class Range>
using ElementOf = std::remove_all_extents_t<RowOf<Range>>;

/// A temporary container is no borrowed range: it would be gone before its view is used.
template <class Range>
concept TypedRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     std::ranges::borrowed_range<Range> && HasDType<ElementOf<Range>> &&
                     !TypedMdspan<std::remove_cvref_t<Range>>;

/// What a C++ type says about some memory.
struct Elements {
  DType dtype;
  std::size_t element_bytes;
  /// The length of a range. A pointer has none.
  std::optional<std::size_t> count;
};

/// Checks the arguments of view(), and converts the strides to bytes. Null `strides` mean C order.
RESTRIDE_API Layout typed_layout(const Elements& elements, const IntegerList& shape,
                                 const IntegerList* strides);

template <class T>
ViewOf<T> pointer_view(T* data, const IntegerList& shape, const IntegerList* strides,
                       Device device) {
  const Elements elements = {kDTypeOf<std::remove_const_t<T>>, sizeof(T), std::nullopt};
  return {data, typed_layout(elements, shape, strides), device};
}

template <class Range>
ViewOf<ElementOf<Range>> range_view(Range& range, const IntegerList& shape,
                                    const IntegerList* strides) {
  using T = ElementOf<Range>;
  const std::size_t bytes = std::ranges::size(range) * sizeof(RowOf<Range>);
  const Elements elements = {kDTypeOf<std::remove_const_t<T>>, sizeof(T), bytes / sizeof(T)};
  return {std::ranges::data(range), typed_layout(elements, shape, strides)};
}

template <class Row, std::size_t... kAxes>
IntegerList shape_of_rows(std::size_t rows, std::index_sequence<kAxes...>) {
  return {rows, std::extent_v<Row, kAxes>...};
}

template <class Mdspan, std::size_t... kAxes>
auto first_offset(const Mdspan& x, std::index_sequence<kAxes...>) {
  return x.mapping()((kAxes * 0)...);
}

}  // namespace detail

/// The elements at a pointer, dense and in C order.
template <detail::TypedPointer Pointer>
auto view(const Pointer& data, const IntegerList& shape, Device device = {}) {
  return detail::pointer_view(data, shape, nullptr, device);
}

/// Element (i, j, ...) is `data[i * strides[0] + j * strides[1] + ...]`.
template <detail::TypedPointer Pointer>
auto view(const Pointer& data, const IntegerList& shape, const IntegerList& strides,
          Device device = {}) {
  return detail::pointer_view(data, shape, &strides, device);
}

/// All of a contiguous range, as one axis. A built-in array keeps all its axes.
template <detail::TypedRange Range>
auto view(Range&& range) {
  using Row = detail::RowOf<Range>;
  const IntegerList shape = detail::shape_of_rows<Row>(
      std::ranges::size(range), std::make_index_sequence<std::rank_v<Row>>());
  return detail::range_view(range, shape, nullptr);
}

/// The first elements of a contiguous range, in C order. A range that is too short is an error.
template <detail::TypedRange Range>
auto view(Range&& range, const IntegerList& shape) {
  return detail::range_view(range, shape, nullptr);
}

/// The same with strides. Every element must lie inside the range.
template <detail::TypedRange Range>
auto view(Range&& range, const IntegerList& shape, const IntegerList& strides) {
  return detail::range_view(range, shape, &strides);
}

/// A std::mdspan, or any object with its `data_handle()`, `rank()`, `extent(i)` and `stride(i)`.
template <detail::TypedMdspan Mdspan>
auto view(const Mdspan& x, Device device = {}) {
  if constexpr (requires { x.is_strided(); }) {
    if (!x.is_strided()) {
      throw Error(ErrorKind::kValue, "view: is_strided() of the mdspan is false, but must be true");
    }
  }
  Dims shape;
  Dims strides;
  // At rank 0, a call of std::mdspan's stride() does not compile.
  if constexpr (!requires { requires Mdspan::rank() == 0; }) {
    for (std::size_t axis = 0; axis < static_cast<std::size_t>(x.rank()); ++axis) {
      shape.push_back(detail::ListedInteger(x.extent(axis)).checked("view", "shape"));
      strides.push_back(detail::ListedInteger(x.stride(axis)).checked("view", "strides"));
    }
  }
  auto* first = x.data_handle();
  // The standard layouts start at the handle, but a layout of the caller's own need not.
  if constexpr (requires {
                  x.mapping();
                  x.empty();
                  std::make_index_sequence<Mdspan::rank()>();
                }) {
    if (!x.empty()) first += detail::first_offset(x, std::make_index_sequence<Mdspan::rank()>());
  }
  return view(first, shape, strides, device);
}

}  // namespace restride
