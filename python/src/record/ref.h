#pragma once

#include <cstdint>
#include <utility>

// Small tools for the objects of a recording, of which a call makes and drops several for each
// operation. The GIL guards them, so they need no atomics.

namespace restride::python {

/// The base of what a Ref can hold.
struct Counted {
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  std::uint32_t references = 0;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* object) : object_(object) {
    if (object_ != nullptr) ++object_->references;
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  ~Ref() {
    if (object_ != nullptr && --object_->references == 0) delete object_;
  }

  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

/// The base of what a List can hold. An object leaves its list when it is destroyed.
class Listed {
 public:
  Listed() = default;
  Listed(const Listed&) = delete;
  Listed& operator=(const Listed&) = delete;
  ~Listed() { leave_list(); }

  void leave_list() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class T>
  friend class List;

  Listed* previous_ = this;
  Listed* next_ = this;
};

/// A list of objects that it does not own, oldest first.
template <class T>
class List {
 public:
  struct Iterator {
    T& operator*() const { return static_cast<T&>(*at); }
    void operator++() { at = at->next_; }
    bool operator==(const Iterator&) const = default;

    Listed* at;
  };

  void push_back(T& item) {
    item.leave_list();
    item.previous_ = ends_.previous_;
    item.next_ = &ends_;
    ends_.previous_->next_ = &item;
    ends_.previous_ = &item;
  }

  bool empty() const { return ends_.next_ == &ends_; }
  T& front() { return *begin(); }
  Iterator begin() { return {ends_.next_}; }
  Iterator end() { return {&ends_}; }

 private:
  Listed ends_;
};

}  // namespace restride::python
