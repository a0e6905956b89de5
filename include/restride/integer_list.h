#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

#include "restride/error.h"
#include "restride/small_vector.h"
#include "restride/span.h"

namespace restride {
namespace detail {

/// The integer types that count things. Text and flags are never taken for axes or extents.
template <class T>
concept CountingType =
    std::integral<T> && sizeof(T) <= 8 && !std::same_as<T, bool> && !std::same_as<T, char>;

template <class T>
concept IntegerContainer = requires(const T& items) {
  std::end(items);
  requires CountingType<std::remove_cvref_t<decltype(*std::begin(items))>>;
};

/// An entry of a braced list. Braces refuse to narrow a size_t to an int64, but accept this class.
/// It remembers a value that is too large, so that the error can later name the operator.
class ListedInteger {
 public:
  constexpr ListedInteger() = default;

  template <std::integral T>
    requires(sizeof(T) <= 8)
  constexpr ListedInteger(T value)
      : value_(static_cast<std::int64_t>(value)), fits_(std::is_signed_v<T> || value_ >= 0) {}

  /// Enumerators, and classes such as std::integral_constant.
  template <class T>
    requires(!std::is_arithmetic_v<T> && std::is_convertible_v<const T&, std::int64_t>)
  constexpr ListedInteger(const T& value) : ListedInteger(promoted(value)) {}

  constexpr bool fits() const { return fits_; }
  constexpr std::int64_t unchecked() const { return value_; }

  std::int64_t checked(std::string_view op, std::string_view argument) const {
    if (!fits_) fail(op, argument);
    return value_;
  }

 private:
  /// The value in its own integer type, so that an unsigned one is checked too.
  template <class T>
  static constexpr auto promoted(const T& value) {
    if constexpr (requires { requires std::integral<decltype(+value)>; }) {
      return +value;
    } else {
      return static_cast<std::int64_t>(value);
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view op,
                                                   std::string_view argument) const {
    std::string message(op);
    message.append(": ").append(argument).append(" holds ");
    message.append(std::to_string(static_cast<std::uint64_t>(value_)));
    throw Error(ErrorKind::kValue, message.append(", but each entry must fit int64"));
  }

  std::int64_t value_ = 0;
  bool fits_ = true;
};

}  // namespace detail

/// A parameter that takes a shape, axes, shifts or the like, in any of these forms:
///
///     1    {0, -1}    {v.size(), 3}    std::vector<int>    std::array<size_t, 2>    x.shape()
///
/// Any container of any integer type will do. One integer stands for a list of one.
class IntegerList {
 public:
  IntegerList() = default;
  IntegerList(std::initializer_list<detail::ListedInteger> items) {
    append(items.begin(), items.end());
  }

  template <detail::CountingType T>
  IntegerList(T item) {
    append(&item, &item + 1);
  }

  template <class Container>
    requires detail::IntegerContainer<Container> ||
             std::convertible_to<const Container&, Span<std::int64_t>>
  IntegerList(const Container& items) {
    if constexpr (detail::IntegerContainer<Container>) {
      append(std::begin(items), std::end(items));
    } else {
      const Span<std::int64_t> span = items;
      append(span.begin(), span.end());
    }
  }

  template <std::forward_iterator Iterator>
  IntegerList(Iterator first, const Iterator& last) {
    // Floats are truncated, as they are by the same constructor of a std::vector.
    using Item = std::iter_value_t<Iterator>;
    using Integer = std::conditional_t<std::is_floating_point_v<Item>, std::int64_t, Item>;
    for (; first != last; ++first) push_back(static_cast<Integer>(*first));
  }

  template <detail::CountingType T>
  IntegerList(const T* data, std::size_t size) {
    append(data, data + size);
  }
  IntegerList(std::nullptr_t, std::size_t) {}

  /// For the library: the entries, or an Error in the name of `op` if one does not fit int64.
  Span<std::int64_t> checked(std::string_view op, std::string_view argument) const {
    too_large_.checked(op, argument);
    return items_;
  }

 private:
  void push_back(detail::ListedInteger item) {
    if (!item.fits()) too_large_ = item;
    items_.push_back(item.unchecked());
  }

  template <class Iterator, class End>
  void append(Iterator first, End last) {
    for (; first != last; ++first) push_back(*first);
  }

  detail::SmallVector<std::int64_t, 8> items_;
  /// An entry that does not fit, or else 0.
  detail::ListedInteger too_large_;
};

}  // namespace restride
