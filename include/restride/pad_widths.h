#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>

#include "restride/arguments.h"
#include "restride/integer_list.h"
#include "restride/small_vector.h"
#include "restride/span.h"

namespace restride {
namespace detail {

/// A PadWidth in braces, whose numbers may have any integer type.
struct ListedWidth {
  ListedInteger before = {};
  ListedInteger after = {};
};

}  // namespace detail

/// A parameter that takes the widths of a pad, in NumPy's forms or as a container of PadWidth:
///
///     2                   two cells at both ends of every axis
///     {1, 2}              one cell before and two after, on every axis
///     {{0, 0}, {1, 2}}    one such pair for each axis
class PadWidths {
 public:
  PadWidths() = default;

  template <detail::CountingType T>
  PadWidths(T width) : PadWidths(width, width) {}

  template <detail::CountingType Before, detail::CountingType After>
  PadWidths(Before before, After after) {
    push_back({before, after});
  }

  PadWidths(std::initializer_list<detail::ListedWidth> widths) {
    for (const detail::ListedWidth& width : widths) push_back(width);
  }

  /// A template, so that the constructor above wins where both could take a list.
  template <class = void>
  PadWidths(std::initializer_list<PadWidth> widths) : widths_(widths) {}

  template <class Container>
    requires std::convertible_to<const Container&, Span<PadWidth>>
  PadWidths(const Container& widths) {
    const Span<PadWidth> span = widths;
    widths_ = {span.begin(), span.end()};
  }

  template <std::convertible_to<const PadWidth*> Pointer>
  PadWidths(const Pointer& data, std::size_t size) : PadWidths(Span<PadWidth>(data, size)) {}

  /// For the library: the widths, or an Error if one does not fit int64.
  Span<PadWidth> checked() const {
    too_large_.checked("pad", "widths");
    return widths_;
  }

 private:
  void push_back(detail::ListedWidth width) {
    if (!width.after.fits()) too_large_ = width.after;
    if (!width.before.fits()) too_large_ = width.before;
    widths_.push_back({width.before.unchecked(), width.after.unchecked()});
  }

  detail::SmallVector<PadWidth, 5> widths_;
  /// A width that does not fit, or else 0.
  detail::ListedInteger too_large_;
};

}  // namespace restride
