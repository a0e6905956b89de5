#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace restride {

/// A read-only list argument: a braced list, a contiguous container, or one object. A braced list
/// lives only until the end of the call, so use a Span for parameters and never for variables.
template <class T>
class Span {
 public:
  constexpr Span() = default;

  /// A template, so that the 0 in a mistaken `{0, 3}` is not taken for a null pointer.
  template <std::convertible_to<const T*> Pointer>
  constexpr Span(const Pointer& data, std::size_t size) : data_(data), size_(size) {}

  constexpr Span(const std::initializer_list<T>& items) : Span(items.begin(), items.size()) {}

  template <class Container>
    requires requires(const Container& items) {
      requires std::same_as<decltype(std::data(items)), const T*> ||
                   std::same_as<decltype(std::data(items)), T*>;
    }
  constexpr Span(const Container& items) : Span(std::data(items), std::size(items)) {}

  template <std::same_as<T> Object>
    requires std::is_class_v<Object>
  constexpr Span(const Object& item) : Span(&item, 1) {}

  constexpr const T* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](std::size_t i) const { return data_[i]; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

template <class T>
Span(const T*, std::size_t) -> Span<T>;

}  // namespace restride
