#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>

namespace restride {

/// A read-only list argument. Unlike C++20's std::span it also binds to a braced list, which lives
/// until the end of the call: use it for parameters, never for variables.
template <class T>
class Span {
 public:
  constexpr Span() = default;
  constexpr Span(const T* data, std::size_t size) : data_(data), size_(size) {}
  constexpr Span(const std::initializer_list<T>& items) : Span(items.begin(), items.size()) {}

  template <class Container>
    requires requires(const Container& items) {
      { items.data() } -> std::same_as<const T*>;
    }
  constexpr Span(const Container& items) : Span(items.data(), items.size()) {}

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

}  // namespace restride
