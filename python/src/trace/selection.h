#pragma once

#include <cstdint>

#include "arrays/key.h"
#include "trace/placement.h"

namespace restride::python {

/// What a basic index picks from an array: slices, integers, None and `...`. Indexing is the most
/// frequent call of all, and its numbers often change from call to call, so it runs no Python code.
class Selection {
 public:
  enum class Verdict {
    kBasic,
    kNotBasic,  ///< It holds an array, a list, a bool or the like.
    kInvalid,   ///< The library would raise an error.
  };

  Verdict read(nb::handle index, const Dims& shape);

  /// Whether it is all integers, for which NumPy gives a scalar and no view.
  bool picks_one_cell() const { return axes_.empty() && !has_ellipsis_; }
  bool has_negative_step() const;
  bool reverses_last_axis() const { return !cuts_.empty() && cuts_.back().step < 0; }
  /// Whether it is a box of neighbouring cells, in their own order.
  bool is_box() const;

  Placement of(Placement x) const;
  Value of(const Value& x) const;

  /// `x` with the selected cells replaced by `cells`. The selection is a box.
  Value replaced(const Value& x, const Value& cells) const;

  void append_to(Key& key) const;

 private:
  struct Cut {
    std::int64_t start;
    std::int64_t count;
    std::int64_t step;
  };

  Value replaced_from(std::size_t axis, const Value& x, const Value& cells) const;

  /// One for each axis of the array.
  detail::SmallVector<Cut, 5> cuts_;
  /// As with_axes() takes them.
  Dims axes_;
  /// For each new axis, the axis of the array that the index came to next.
  Dims axes_after_new_ones_;
  bool has_ellipsis_ = false;
};

}  // namespace restride::python
