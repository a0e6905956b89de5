#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace restride::detail {

/// A vector of plain values that holds its first `kInline` without allocating. Planning a shape
/// takes microseconds only because shapes and loop lists stay off the heap.
template <class T, std::size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() {}  // Not defaulted: `SmallVector v{}` would zero the inline items.
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  explicit SmallVector(std::size_t size, T value = T{}) { resize(size, value); }

  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) {
    reserve(static_cast<std::size_t>(std::distance(first, last)));
    for (T* items = data(); first != last; ++first) items[size_++] = *first;
  }

  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { take_from(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) copy_from(other);
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take_from(other);
    }
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return on_heap() ? storage_.heap : storage_.items; }
  const T* data() const { return on_heap() ? storage_.heap : storage_.items; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T& front() { return data()[0]; }
  T& back() { return data()[size_ - 1]; }
  const T& front() const { return data()[0]; }
  const T& back() const { return data()[size_ - 1]; }

  void reserve(std::size_t capacity) {
    if (capacity > capacity_) grow(capacity);
  }

  void resize(std::size_t size, T value = T{}) {
    reserve(size);
    for (std::size_t i = size_; i < size; ++i) data()[i] = value;
    size_ = static_cast<std::uint32_t>(size);
  }

  void push_back(T value) {
    if (size_ == capacity_) grow(std::size_t{2} * capacity_);
    data()[size_++] = value;
  }

  void pop_back() { --size_; }
  void clear() { size_ = 0; }

  void insert(const T* position, T value) {
    const std::ptrdiff_t index = position - begin();
    push_back(value);
    T* items = data();
    for (std::ptrdiff_t i = size_ - 1; i > index; --i) items[i] = items[i - 1];
    items[index] = value;
  }

  void erase(const T* position) {
    T* items = data();
    for (std::ptrdiff_t i = position - items + 1; i < size_; ++i) items[i - 1] = items[i];
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    const T* other = b.data();
    return std::all_of(a.begin(), a.end(), [&](const T& item) { return item == *other++; });
  }

 private:
  bool on_heap() const { return capacity_ > kInline; }

  void release() {
    if (on_heap()) delete[] storage_.heap;
  }

  [[gnu::noinline]] void grow(std::size_t capacity) {
    T* items = new T[capacity];
    std::copy(begin(), end(), items);
    release();
    storage_.heap = items;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  void copy_from(const SmallVector& other) {
    if (on_heap() || other.on_heap()) {
      reserve(other.size_);
      std::copy(other.begin(), other.end(), data());
    } else {
      std::memcpy(static_cast<void*>(&storage_), &other.storage_, sizeof storage_);
    }
    size_ = other.size_;
  }

  void take_from(SmallVector& other) {
    std::memcpy(static_cast<void*>(&storage_), &other.storage_, sizeof storage_);
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.size_ = 0;
    other.capacity_ = kInline;
  }

  union Storage {
    Storage() {}

    T items[kInline];
    T* heap;
  } storage_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = kInline;
};

}  // namespace restride::detail
