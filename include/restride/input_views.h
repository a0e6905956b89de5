#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>

#include "restride/span.h"
#include "restride/tensor.h"

namespace restride {

/// A parameter that takes a list of inputs: whatever makes a Span of View or of MutableView. It
/// copies nothing, so use it like a Span for parameters and never for variables.
class InputViews {
 public:
  InputViews() = default;
  InputViews(const std::initializer_list<View>& views) : views_(views) {}
  InputViews(const View* data, std::size_t size) : views_(data, size) {}

  template <std::same_as<MutableView> Mutable>
  InputViews(const Mutable* data, std::size_t size) : mutable_views_(data, size) {}

  template <class Container>
    requires std::convertible_to<const Container&, Span<View>>
  InputViews(const Container& views) : views_(views) {}

  template <class Container>
    requires std::convertible_to<const Container&, Span<MutableView>>
  InputViews(const Container& views) : mutable_views_(views) {}

  /// For the library: calls `function` with the Span<View> or the Span<MutableView>.
  template <class Function>
  auto visit(Function function) const {
    return mutable_views_.empty() ? function(views_) : function(mutable_views_);
  }

 private:
  Span<View> views_;
  Span<MutableView> mutable_views_;
};

}  // namespace restride
