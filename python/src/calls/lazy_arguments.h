#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "arrays/tensors.h"
#include "record/escapes.h"
#include "record/spelling.h"

namespace restride::python {

/// Makes the arguments that a fused function runs on. Arrays become lazy, also inside lists, tuples
/// and dicts. A list or a dict that holds any is passed as a copy.
class LazyArguments {
 public:
  explicit LazyArguments(Recording& recording) : recording_(recording) {}
  LazyArguments(const LazyArguments&) = delete;
  LazyArguments& operator=(const LazyArguments&) = delete;
  ~LazyArguments();

  /// Returns false if the function is to run on the given arguments instead: they hold no array
  /// that can be lazy, or some that are lazy already, or one of PyTorch's tracers is active.
  bool make(const Arguments& given, OwnedArguments& lazy);

  /// The nodes of the arrays.
  Span<Node*> nodes() const { return nodes_; }

  bool has_tensors() const { return has_tensors_; }
  bool changed_a_container() const;

  /// Tells the search which containers were copied.
  void name_containers(EscapeSearch& search) const;

  /// Gives the caller's containers the changes that the function made to their copies, and lets go
  /// of the copies.
  void write_back(EscapeSearch& search);

 private:
  struct Container {
    bool has_changed() const;

    nb::object original;
    nb::object copy;
    /// What the copy held at first. For a dict, its keys and values in turns.
    std::vector<nb::object> items;
  };

  nb::object made_lazy(nb::handle argument, int depth);
  nb::object lazy_array(nb::handle array);
  nb::object lazy_container(nb::handle container, int depth);
  nb::handle stand_in_for(nb::handle original) const;
  void note_stand_in(nb::handle original, nb::handle stand_in);

  Recording& recording_;
  detail::SmallVector<Node*, 8> nodes_;
  std::vector<Container> containers_;
  /// What stands for each array and container, so that one that comes twice stays one object. The
  /// first few are kept in turns in a list, which is quicker.
  detail::SmallVector<PyObject*, 16> first_stand_ins_;
  std::unordered_map<PyObject*, PyObject*> other_stand_ins_;
  std::optional<FunctionModePause> function_mode_pause_;
  bool has_tensors_ = false;
  bool must_run_as_given_ = false;
};

}  // namespace restride::python
