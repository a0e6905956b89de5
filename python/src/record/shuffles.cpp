#include "record/shuffles.h"

#include "record/evaluate.h"
#include "record/temporaries.h"

namespace restride::python {
namespace {

/// Compiled code has no frame, so this goes by the Python code that called it.
bool is_inside_shuffle() {
  PyFrameObject* frame = PyEval_GetFrame();
  if (frame == nullptr || is_running_operator()) return false;
  const nb::object code = nb::steal(as_object(PyFrame_GetCode(frame)));
  return PySequence_Contains(code.attr("co_names").ptr(), nb::str("shuffle").ptr()) == 1;
}

}  // namespace

bool keep_row_for_shuffle(Storage& storage, const Node& target) {
  // The shuffle has read that row last, and holds the only reference to it.
  Lazy* row = nullptr;
  for (Lazy& lazy : storage.lazies) row = &lazy;
  if (row == nullptr || row->node->type.get() != target.type.get() ||
      row->node->offset != target.offset || Py_REFCNT(row->object) != 1 || !is_inside_shuffle()) {
    return false;
  }
  Recording& recording = *storage.recording;
  row->real = target.type->traits.library->copy_of(real_array(recording, *row->node, "to shuffle"));
  Recording::remove(*row);
  recording.settled.push_back(*row);
  return true;
}

}  // namespace restride::python
