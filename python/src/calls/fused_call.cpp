#include "calls/fused_call.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <vector>

#include "record/evaluate.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

constexpr std::string_view kEnd = "for the result";

bool are_alike(const Node& a, const Node& b) {
  return a.type->traits.library == b.type->traits.library &&
         a.type->traits.device == b.type->traits.device;
}

nb::object python_helper(const char* name) {
  return nb::module_::import_("restride._fuse").attr(name);
}

}  // namespace

/// What a function returned, seen as one array or as a list or tuple of them.
class FusedCall::Results {
 public:
  Results(const Recording& recording, nb::handle returned) : returned_(returned) {
    PyObject* const alone = returned.ptr();
    is_single = !PyList_Check(alone) && !PyTuple_Check(alone);
    const Span<PyObject*> items =
        is_single ? Span<PyObject*>(&alone, 1)
                  : Span<PyObject*>(PySequence_Fast_ITEMS(alone), PySequence_Fast_GET_SIZE(alone));
    are_all_lazy = !items.empty();
    for (PyObject* item : items) {
      Lazy* lazy = lazy_of(item);
      if (lazy != nullptr && !lazy->is_settled() && lazy->storage->recording == &recording) {
        nodes.push_back(lazy->node.get());
        are_all_lazy &= are_alike(*nodes[0], *lazy->node);
      } else {
        are_all_lazy = false;
      }
    }
  }

  /// Whether a new array among them can also be reached in some other way, such as through `self`.
  bool are_shared() const {
    if (!is_single && Py_REFCNT(returned_.ptr()) > 1) return true;
    const std::int64_t counting = new_id();
    for (Node* node : nodes)
      node->note[0] =
          std::exchange(node->visited_by[0], counting) == counting ? node->note[0] + 1 : 1;
    for (Node* node : nodes) {
      Node& root = *node->root;
      if ((!root.is_pending() && root.owner == nullptr) ||
          std::exchange(root.visited_by[1], counting) == counting)
        continue;
      for (const Lazy& lazy : root.storage->lazies) {
        if (lazy.node->visited_by[0] != counting || Py_REFCNT(lazy.object) != lazy.node->note[0])
          return true;
      }
    }
    return false;
  }

  nb::object packed(const References& arrays) const {
    if (is_single) return nb::borrow(arrays[0]);
    return PyList_Check(returned_.ptr()) ? nb::list(to_tuple(arrays))
                                         : tuple_like(returned_, arrays);
  }

  detail::SmallVector<Node*, 8> nodes;
  bool is_single;
  /// All items are lazy arrays of this call, of one library and on one device.
  bool are_all_lazy;

 private:
  nb::handle returned_;
};

FusedCall::FusedCall(FunctionMemory& function, Recording::Purpose purpose, nb::handle places)
    : recording_(new Recording(function, purpose)),
      arguments_(*recording_),
      search_(*recording_),
      places_(places) {}

FusedCall::~FusedCall() {
  // Lazy arrays are left only if their evaluation failed, or if the call was only planned.
  for (List<Storage>* storages : {&recording_->pending, &recording_->in_memory}) {
    while (!storages->empty()) {
      Lazy& lazy = storages->front().lazies.front();
      lazy.real = lazy.node->array.is_valid() ? lazy.node->array : lost_array();
      Recording::remove(lazy);
    }
  }
  while (!recording_->settled.empty()) recording_->settled.front().leave_list();
  recording_->function = nullptr;
}

nb::object FusedCall::run(nb::handle function, const Arguments& given, nb::handle out) {
  OwnedArguments lazy;
  if (!arguments_.make(given, lazy)) {
    lazy.items.truncate(0);
    replace_leaves(given, lazy, [](nb::handle leaf, std::size_t) { return nb::borrow(leaf); });
    nb::object result = lazy.call(function);
    return out ? python_helper("write_to_out")(recording_->function->name, result, out,
                                               given.keyword("out").is_valid())
               : result;
  }
  was_recorded_ = true;
  nb::object result;
  try {
    result = finish(call_lazily(function, lazy), out);
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    set_python_error();
    const nb::python_error error;
    python_helper("add_advice")(error.value());
    end(given, Py_None);
    throw nb::python_error(error);
  }
  end(given, result);
  return result;
}

nb::object FusedCall::call_lazily(nb::handle function, OwnedArguments& lazy) {
  arguments_.name_containers(search_);
  std::optional<CompilerPause> pause;
  if (arguments_.has_tensors()) pause.emplace();
  nb::object result = lazy.call(function);
  lazy.items.truncate(0);
  return result;
}

bool FusedCall::wrote_to(nb::handle out) const {
  const auto is_out = [&](nb::handle array) {
    return out.is(array) ||
           (PyTuple_Check(out.ptr()) &&
            std::any_of(out.begin(), out.end(), [&](nb::handle item) { return item.is(array); }));
  };
  const Span<Node*> nodes = arguments_.nodes();
  return std::any_of(nodes.begin(), nodes.end(),
                     [&](const Node* node) { return node->may_be_written && is_out(node->array); });
}

/// A pure chain gives each result as a new array in C order, or as a channels-last tensor if all
/// its arguments are.
void FusedCall::run_copies(const Results& results, Run& run) {
  std::vector<Layout> models;
  const auto is_reordered_tensor = [](const Node* node) {
    return node->type->is_tensor() && !node->type->is_in_c_order;
  };
  if (std::any_of(arguments_.nodes().begin(), arguments_.nodes().end(), is_reordered_tensor)) {
    for (const Node* node : arguments_.nodes()) models.push_back(node->type->layout);
  }
  std::vector<Ref<ArrayType>> made;
  detail::SmallVector<ArrayType*, 8> types;
  for (const Node* node : results.nodes) {
    ArrayType& type = *node->type;
    if (models.empty() && type.is_in_c_order) {
      types.push_back(&type);
      continue;
    }
    const bool stays_contiguous = recording_->asks_for_c_order && is_c_order(type.layout);
    const Layout layout =
        ordered_layout(type.layout.dtype, type.layout.shape,
                       stays_contiguous ? MemoryOrder::kC : MemoryOrder::kChannelsLast, models);
    types.push_back(made.emplace_back(ArrayType::of(type.traits, layout)).get());
  }
  run.into_new_arrays(types);
}

nb::object FusedCall::finish(nb::object result, nb::handle out) {
  const Recording::Turn turn(*recording_);
  const Results results(*recording_, result);
  const bool writes_out = out && !wrote_to(out);
  if (results.are_all_lazy &&
      (writes_out || (recording_->is_pure_chain && !out && !arguments_.changed_a_container())) &&
      !results.are_shared()) {
    if (writes_out) evaluate_all_but(*recording_, results.nodes, kEnd);
    const Subgraph subgraph(results.nodes);
    Run run(*recording_, subgraph, kEnd);
    copied_results_ = true;
    if (writes_out) {
      run.into_out(out, results.is_single);
      return nb::borrow(out);
    }
    std::optional<AutogradModes> modes;
    if (subgraph.has_tracked()) modes.emplace(true, false);
    run_copies(results, run);
    return results.packed(run.call.outputs);
  }
  evaluate_all(*recording_, kEnd);
  result = search_.made_real(result);
  return writes_out ? python_helper("write_to_out")(recording_->function->name, result, out, false)
                    : result;
}

void FusedCall::end(const Arguments& given, nb::handle result) {
  const Recording::Turn turn(*recording_);
  evaluate_all(*recording_, kEnd);
  arguments_.write_back(search_);
  if (search_.is_done()) return;
  References objects;
  objects.push_back(result);
  for (PyObject* argument : given.positional) objects.push_back(argument);
  for (PyObject* argument : given.values) objects.push_back(argument);
  objects.push_back(places_);
  search_.search(objects);
  settle_all(*recording_, kEnd);
  References tensors;
  for (const Lazy& lazy : recording_->settled) {
    if (is_tensor(lazy.object)) tensors.push_back(lazy.object);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Lazy& lazy = *lazy_of(tensors[i]);
    settled_array(lazy);
    become_real_tensor(lazy);
  }
}

nb::tuple FusedCall::plan(nb::handle function, const Arguments& given, nb::handle out) {
  const std::string& name = recording_->function->name;
  OwnedArguments lazy;
  if (!arguments_.make(given, lazy)) {
    fail(
        ErrorKind::kType, name,
        "plan() needs arrays that restride can read, and cannot be called inside a fused function");
  }
  const nb::object result = call_lazily(function, lazy);
  const Results results(*recording_, result);
  if (!results.are_all_lazy) {
    fail(ErrorKind::kType, name,
         "the result has type " + name_of_type(result) +
             ", but a plan makes an array or a tuple of arrays that derive from the arguments");
  }
  const Subgraph subgraph(results.nodes);
  Run run(*recording_, subgraph, kEnd);
  run.list_first(arguments_.nodes());
  if (out && !out.is_none()) {
    run.into_out(out, results.is_single);
  } else if (recording_->is_pure_chain) {
    run_copies(results, run);
  } else {
    std::vector<Ref<ArrayType>> dense;
    detail::SmallVector<ArrayType*, 8> types;
    for (const Node* node : results.nodes) {
      types.push_back(
          dense.emplace_back(ArrayType::of(node->type->traits, dense_like(node->type->layout)))
              .get());
    }
    run.into_new_arrays(types);
  }
  return nb::make_tuple(Program(*run.program), to_tuple(run.call.inputs), results.is_single);
}

}  // namespace restride::python
