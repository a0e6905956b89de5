#pragma once

#include <unordered_map>
#include <utility>

#include "record/recording.h"

namespace restride::python {

/// Puts real arrays in place of the recording's lazy ones, when its call has ended.
class EscapeSearch {
 public:
  explicit EscapeSearch(Recording& recording) : recording_(recording) {}

  /// Notes that the function was given `copy` in place of the container `original`.
  void add_container(nb::handle copy, nb::handle original);

  void drop_container(nb::handle copy);

  /// Whether there is nothing left to find.
  bool is_done() const;

  /// The object with real arrays all through its lists, tuples and dicts. Lists and dicts are
  /// changed in place.
  nb::object made_real(nb::handle object);

  /// Looks in the containers and the attributes of some objects, nearest first, until no lazy array
  /// is left or the search has gone on for too long.
  void search(const References& objects);

 private:
  nb::object replacement(nb::handle object, int depth, References* deeper);
  void replace_items(nb::handle container, int depth, References* deeper);

  Recording& recording_;
  /// By the address of a copy: the copy and its original.
  std::unordered_map<PyObject*, std::pair<nb::object, nb::object>> containers_;
  /// The containers that made_real() is inside of, in case one holds itself.
  detail::SmallVector<PyObject*, 8> path_;
  std::int64_t visits_left_ = INT64_MAX;
};

}  // namespace restride::python
