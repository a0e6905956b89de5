#include "trace/selection.h"

#include <algorithm>
#include <vector>

#include "arrays/numpy_arrays.h"

namespace restride::python {
namespace {

/// Only these are known to give the same integer each time that they are asked.
bool is_plain_integer(PyObject* object) {
  return PyLong_CheckExact(object) || (is_numpy_scalar(object) && PyIndex_Check(object));
}

bool has_plain_fields(PyObject* item) {
  const auto* slice = reinterpret_cast<PySliceObject*>(item);
  const auto is_plain = [](PyObject* field) { return field == Py_None || is_plain_integer(field); };
  return is_plain(slice->start) && is_plain(slice->stop) && is_plain(slice->step);
}

}  // namespace

Selection::Verdict Selection::read(nb::handle index, const Dims& shape) {
  PyObject* const alone = index.ptr();
  const Span<PyObject*> items =
      PyTuple_CheckExact(alone)
          ? Span<PyObject*>(&PyTuple_GET_ITEM(alone, 0), PyTuple_GET_SIZE(alone))
          : Span<PyObject*>(&alone, 1);
  std::size_t indexed = 0;
  for (PyObject* item : items) {
    if (item == Py_None || item == Py_Ellipsis) continue;
    if (PySlice_Check(item) ? !has_plain_fields(item) : !is_plain_integer(item)) {
      return Verdict::kNotBasic;
    }
    ++indexed;
  }
  if (indexed > shape.size()) return Verdict::kInvalid;

  const auto keep_whole_until = [&](std::size_t end) {
    for (std::size_t axis = cuts_.size(); axis < end; ++axis) {
      cuts_.push_back({0, shape[axis], 1});
      axes_.push_back(static_cast<std::int64_t>(axis));
    }
  };
  for (PyObject* item : items) {
    const auto axis = static_cast<std::int64_t>(cuts_.size());
    if (item == Py_None) {
      axes_.push_back(kNewAxis);
      axes_after_new_ones_.push_back(axis);
    } else if (item == Py_Ellipsis) {
      if (std::exchange(has_ellipsis_, true)) return Verdict::kInvalid;
      keep_whole_until(axis + shape.size() - indexed);
    } else if (PySlice_Check(item)) {
      Py_ssize_t start = 0, stop = 0, step = 0;
      if (PySlice_Unpack(item, &start, &stop, &step) < 0) {
        PyErr_Clear();
        return Verdict::kInvalid;
      }
      const Py_ssize_t count = PySlice_AdjustIndices(shape[axis], &start, &stop, step);
      cuts_.push_back({start, count, step});
      axes_.push_back(axis);
    } else {
      const Py_ssize_t position = PyNumber_AsSsize_t(item, nullptr);
      if (position == -1 && PyErr_Occurred() != nullptr) {
        PyErr_Clear();
        return Verdict::kNotBasic;
      }
      if (position < -shape[axis] || position >= shape[axis]) return Verdict::kInvalid;
      cuts_.push_back({position < 0 ? position + shape[axis] : position, 1, 1});
    }
  }
  keep_whole_until(shape.size());
  return axes_.size() <= kMaxRank ? Verdict::kBasic : Verdict::kNotBasic;
}

bool Selection::has_negative_step() const {
  return std::any_of(cuts_.begin(), cuts_.end(), [](const Cut& cut) { return cut.step < 0; });
}

bool Selection::is_box() const {
  return std::all_of(cuts_.begin(), cuts_.end(), [](const Cut& cut) { return cut.step == 1; });
}

Placement Selection::of(Placement x) const {
  // PyTorch gives a new axis its stride before it cuts the axis after it.
  Dims new_strides;
  for (const std::size_t next : axes_after_new_ones_) {
    const Layout& whole = x.layout;
    new_strides.push_back(next < cuts_.size() ? whole.shape[next] * whole.strides[next]
                                              : whole.dtype.size());
  }
  for (std::size_t axis = 0; axis < cuts_.size(); ++axis) {
    const Cut& cut = cuts_[axis];
    if (cut.count == x.layout.shape[axis] && cut.step == 1) continue;
    x = sliced(std::move(x), axis, cut.start, cut.count, cut.step);
  }
  if (axes_.size() == cuts_.size() && new_strides.empty()) return x;
  x = with_axes(std::move(x), axes_);
  for (std::size_t i = 0, next = 0; i < axes_.size(); ++i) {
    if (axes_[i] == kNewAxis) x.layout.strides[i] = new_strides[next++];
  }
  return x;
}

Value Selection::of(const Value& x) const {
  Value part = x;
  for (std::size_t axis = 0; axis < cuts_.size(); ++axis) {
    const auto [start, count, step] = cuts_[axis];
    if (count == x.shape()[axis] && step == 1) continue;
    const std::int64_t last = count > 1 ? start + (count - 1) * step : start;
    // A stop of -1 would count from the back.
    const Range range = {start, step > 0 ? last + 1 : last > 0 ? last - 1 : INT64_MIN, step};
    part = slice(part, {count > 0 ? range : Range{0, 0}}, {static_cast<std::int64_t>(axis)});
  }
  Dims shape;
  for (const std::int64_t axis : axes_) shape.push_back(axis == kNewAxis ? 1 : cuts_[axis].count);
  return shape == part.shape() ? part : reshape(part, shape);
}

Value Selection::replaced(const Value& x, const Value& cells) const {
  if (cell_count(cells.shape()) == 0) return x;
  Dims shape;
  for (const Cut& cut : cuts_) shape.push_back(cut.count);
  return replaced_from(0, x, reshape(cells, shape));
}

Value Selection::replaced_from(std::size_t axis, const Value& x, const Value& cells) const {
  if (axis == cuts_.size()) return cells;
  const std::int64_t start = cuts_[axis].start;
  const std::int64_t stop = start + cuts_[axis].count;
  const std::int64_t extent = x.shape()[axis];
  if (stop - start == extent) return replaced_from(axis + 1, x, cells);
  const auto along = static_cast<std::int64_t>(axis);
  std::vector<Value> parts;
  if (start > 0) parts.push_back(slice(x, {{0, start}}, {along}));
  parts.push_back(replaced_from(axis + 1, slice(x, {{start, stop}}, {along}), cells));
  if (stop < extent) parts.push_back(slice(x, {{stop, extent}}, {along}));
  return concat(parts, along);
}

void Selection::append_to(Key& key) const {
  for (const Cut& cut : cuts_) {
    for (const std::int64_t word : {cut.start, cut.count, cut.step}) key.append(word);
  }
  for (const std::int64_t axis : axes_) key.append(axis);
}

}  // namespace restride::python
