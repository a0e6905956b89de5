#include "record/hand_over.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "arrays/call.h"
#include "arrays/numpy_arrays.h"
#include "record/evaluate.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

using Effect = Spelling::Effect;

/// A tracked result below this size stays real, since a lazy one costs more than fusing gains.
constexpr std::int64_t kMinLazyTrackedBytes = 256 << 10;

/// Whether the object is known to refer to no array's memory.
bool is_plain_value(nb::handle object) {
  PyObject* value = object.ptr();
  return value == Py_None || value == Py_NotImplemented || PyLong_Check(value) ||
         PyFloat_Check(value) || PyComplex_Check(value) || PyUnicode_Check(value) ||
         PyBytes_Check(value) || is_numpy_dtype(object) || is_tensor_dtype(object) ||
         is_tensor_option(object) ||
         (is_numpy_scalar(object) && !object.type().is(numpy_record_class()));
}

/// The part of a hand-over that concerns one recording.
class HandOver {
 public:
  HandOver(Recording& recording, const Spelling& spelling, const References& lazies,
           const References& real_arrays, Effect effect)
      : recording_(&recording),
        lazies_(lazies),
        real_arrays_(real_arrays),
        effect_(effect),
        purpose_(recording.listener.is_valid() ? "for " + spelling.name : "") {}

  /// Makes the library's call safe.
  void prepare() {
    const Recording::Turn turn(*recording_);
    recording_->is_pure_chain = false;
    bound_memory(*recording_);
    detail::SmallVector<Node*, 8> nodes;
    for_each_own([&](Lazy& lazy) { nodes.push_back(lazy.node.get()); });
    if (nodes.empty()) return;
    of_tensors_ = nodes[0]->type->is_tensor();
    recording_->ledger.note_hand_over(of_tensors_);
    evaluate(*recording_, nodes, purpose_);

    is_inside_custom_function_ = of_tensors_ && recording_->is_in_custom_function(autograd_state());
    if (effect_ == Effect::kEscapes) evaluate_all(*recording_, purpose_);
    if (effect_ == Effect::kReads) return;
    detail::SmallVector<Interval, 8> written;
    bool any_tracked = false;
    for_each_own([&](Lazy& lazy) {
      // The library may reach all of the array that it is given a view of.
      written.push_back(lazy.node->root->addresses());
      any_tracked |= lazy.node->root->is_tracked();
      lazy.node->root->may_be_written = true;
    });
    for (const Ref<Node>& node : real_nodes()) {
      // An array that restride cannot read may lie anywhere.
      written.push_back(node ? node->addresses() : Interval{0, INT64_MAX});
      any_tracked |= !node || node->is_tracked();
    }
    evaluate_readers(*recording_, written, purpose_);
    expose_if_it_may_change(any_tracked);
  }

  /// The library's result, with lazy arrays in it.
  nb::object finish(nb::object result) {
    const Recording::Turn turn(*recording_);
    if (recording_->function == nullptr) return result;
    result = made_lazy(std::move(result), 0);
    if (has_leaked_) expose_own();
    return result;
  }

 private:
  template <class Visit>
  void for_each_own(Visit visit) const {
    for (std::size_t i = 0; i < lazies_.size(); ++i) {
      Lazy* lazy = lazy_of(lazies_[i]);
      if (lazy != nullptr && !lazy->is_settled() && lazy->storage->recording == recording_.get())
        visit(*lazy);
    }
  }

  /// Null for an array that restride cannot read.
  const std::vector<Ref<Node>>& real_nodes() {
    for (std::size_t i = real_nodes_.size(); i < real_arrays_.size(); ++i) {
      real_nodes_.push_back(node_in_memory(real_arrays_[i]));
    }
    return real_nodes_;
  }

  void expose_own() {
    for_each_own([&](Lazy& lazy) { expose(*lazy.storage, purpose_); });
  }

  /// A write that autograd follows changes the history of every view of its target.
  void expose_if_it_may_change(bool any_tracked) {
    if (is_inside_custom_function_) {
      for_each_own([](Lazy& lazy) { lazy.may_gain_history = true; });
    }
    if (effect_ >= Effect::kExposes || is_inside_custom_function_ ||
        (of_tensors_ && any_tracked && is_grad_enabled())) {
      expose_own();
    }
  }

  nb::object made_lazy(nb::object result, int depth) {
    if (is_plain_value(result)) return result;
    if (library_of(result) != nullptr) return array_made_lazy(std::move(result));
    PyObject* container = result.ptr();
    if ((!PyTuple_Check(container) && !PyList_CheckExact(container)) || depth == kMaxNesting) {
      has_leaked_ = true;
      return result;
    }
    PyObject** items = PySequence_Fast_ITEMS(container);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(container); ++i) {
      // The items of a long list, such as tolist() gives, are all of one kind.
      if (PyList_CheckExact(container) && i == 1 && !has_leaked_ && !has_arrays_) break;
      if (Py_REFCNT(container) > 1) {
        made_lazy(nb::borrow(items[i]), depth + 1);
      } else {
        items[i] =
            made_lazy(nb::steal(std::exchange(items[i], nb::none().release().ptr())), depth + 1)
                .release()
                .ptr();
        Py_DECREF(Py_None);
      }
    }
    return result;
  }

  nb::object array_made_lazy(nb::object array) {
    has_arrays_ = true;
    // A call that returns an argument must return the same lazy array, unless it is like
    // `__array__`.
    for (std::size_t i = 0; i < lazies_.size() && effect_ != Effect::kEscapes; ++i) {
      const Lazy* lazy = lazy_of(lazies_[i]);
      if (lazy == nullptr) continue;
      if (array.is(lazy->is_settled() ? lazy->real : lazy->node->array))
        return nb::borrow(lazies_[i]);
    }
    const bool is_unshared = library_of(array)->is_unshared(array);
    const bool is_held_elsewhere = Py_REFCNT(array.ptr()) > 1;
    const Ref<Node> node = node_in_memory(array);
    if (!node) {
      has_leaked_ = true;
      return array;
    }
    const auto overlaps = [&](const Ref<Node>& other) {
      return !other || other->root->addresses().meets(node->addresses());
    };
    bool views_lazy = false;
    for_each_own([&](Lazy& lazy) { views_lazy |= overlaps(lazy.node); });
    // A new NumPy array says that it owns its memory. A tensor does not.
    const bool views_real = (node->type->is_tensor() || !is_unshared) &&
                            std::any_of(real_nodes().begin(), real_nodes().end(), overlaps);
    const bool stays_real =
        views_real || is_held_elsewhere || !(is_unshared || views_lazy) ||
        effect_ >= Effect::kExposes || is_inside_custom_function_ ||
        (node->is_tracked() && !views_lazy && node->type->bytes < kMinLazyTrackedBytes);
    if (stays_real) {
      has_leaked_ |= views_lazy;
      return array;
    }
    node->owns_data = is_numpy_owner(array);
    nb::object lazy = new_lazy(*recording_, node);
    if (!views_lazy) recording_->own(*node);
    return lazy;
  }

  Ref<Recording> recording_;
  const References& lazies_;
  const References& real_arrays_;
  std::vector<Ref<Node>> real_nodes_;
  Effect effect_;
  std::string purpose_;
  bool of_tensors_ = false;
  bool is_inside_custom_function_ = false;
  bool has_arrays_ = false;
  /// Something that is not lazy may now refer to the memory of a lazy array.
  bool has_leaked_ = false;
};

/// A lazy tensor cannot become a mirror of its real one while PyTorch holds it, as `vmap` does. So
/// one that was settled at such a time catches up at its next use.
bool is_left_behind(const Lazy& lazy) {
  return !lazy.mirrors_real && !lazy.may_gain_history && is_tensor(lazy.real) &&
         autograd_state() == AutogradState::kUsual;
}

Effect effect_of(const Spelling& spelling, const Arguments& arguments, bool may_have_positional_out,
                 bool has_callback) {
  Effect effect = spelling.effect;
  if (has_callback) return Effect::kEscapes;
  if (may_have_positional_out) effect = std::max(effect, Effect::kWrites);
  if (arguments.names.empty()) return effect;
  if (const nb::handle out = arguments.keyword("out"); out && !out.is_none()) {
    // PyTorch resizes an `out` that does not fit.
    const nb::handle first = PyTuple_Check(out.ptr()) && nb::len(out) > 0 ? item_of(out, 0) : out;
    effect = std::max(effect, is_tensor(first) ? Effect::kExposes : Effect::kWrites);
  }
  for (const char* name : {"inplace", "overwrite_input"}) {
    const nb::handle flag = arguments.keyword(name);
    if (flag && !flag.is(Py_False)) effect = std::max(effect, Effect::kWrites);
  }
  return effect;
}

[[noreturn]] void refuse_in_plan(const Recording& recording, const Spelling& spelling,
                                 nb::handle objection) {
  // A call that is wrong in itself gets the error that the operator gives.
  if (objection && !item_of(objection, 0).is(PyExc_NotImplementedError)) {
    PyErr_SetObject(item_of(objection, 0).ptr(), item_of(objection, 1).ptr());
    throw nb::python_error();
  }
  recording.refuse_if_planning(spelling.name);
  std::terminate();
}

}  // namespace

nb::object hand_over(const Spelling& spelling, const Arguments& arguments, nb::handle objection) {
  References lazies;
  References real_arrays;
  bool may_have_positional_out = false;
  bool has_callback = false;
  Ref<Recording> recording;
  OwnedArguments unchanged;
  replace_leaves(arguments, unchanged, [&](nb::handle leaf, std::size_t position) {
    Lazy* lazy = lazy_of(leaf);
    if (lazy == nullptr && library_of(leaf) == nullptr) {
      has_callback |= PyFunction_Check(leaf.ptr()) || PyMethod_Check(leaf.ptr());
      return nb::borrow(leaf);
    }
    may_have_positional_out |=
        position >= spelling.most_inputs && position < arguments.positional.size();
    if (lazy != nullptr && !lazy->is_settled()) {
      if (!recording) recording = lazy->storage->recording;
      if (lazy->storage->recording != recording.get()) settle_foreign(*lazy, spelling.name);
    }
    if (lazy != nullptr) lazies.push_back(leaf);
    if (lazy == nullptr || lazy->is_settled())
      real_arrays.push_back(lazy != nullptr ? lazy->real : leaf);
    return nb::borrow(leaf);
  });

  std::optional<HandOver> hand_over;
  if (recording) {
    if (recording->purpose == Recording::Purpose::kPlan)
      refuse_in_plan(*recording, spelling, objection);
    hand_over.emplace(*recording, spelling, lazies, real_arrays,
                      effect_of(spelling, arguments, may_have_positional_out, has_callback));
    hand_over->prepare();
    if (recording->listener.is_valid()) {
      recording->listener.attr("_note_hand_over")(spelling.name,
                                                  objection ? objection : nb::handle(Py_None));
    }
  }

  nb::object result;
  {
    OwnedArguments real;
    replace_leaves(arguments, real, [&](nb::handle leaf, std::size_t) {
      Lazy* lazy = lazy_of(leaf);
      if (lazy == nullptr) return nb::borrow(leaf);
      if (lazy->is_settled()) return settled_array(*lazy);
      const Recording::Turn turn(*recording);
      return lazy->is_settled() ? settled_array(*lazy)
                                : real_array(*recording, *lazy->node, spelling.name);
    });
    result = real.call(spelling);
  }
  for (std::size_t i = 0; i < lazies.size(); ++i) {
    Lazy* lazy = lazy_of(lazies[i]);
    if (lazy != nullptr && lazy->is_settled() &&
        (spelling.effect == Effect::kExposes || is_left_behind(*lazy))) {
      mirror_real_tensor(*lazy);
    }
  }
  if (hand_over) return hand_over->finish(std::move(result));
  for (std::size_t i = 0; i < lazies.size(); ++i) {
    const Lazy* lazy = lazy_of(lazies[i]);
    if (lazy != nullptr && result.is(lazy->real) && spelling.effect != Effect::kEscapes)
      return nb::borrow(lazies[i]);
  }
  return result;
}

}  // namespace restride::python
