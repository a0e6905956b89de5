#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "arrays/tensors.h"
#include "record/ledger.h"
#include "record/node.h"

// One call of a fused function. The function runs on *lazy arrays*, which note what is done to them
// and compute nothing until a result is needed. docs/internals/recording.md tells the whole story.

namespace restride::python {

/// What one lazy array stands for. The Python object is in lazy_objects.h.
struct Lazy : Listed {
  /// Once it is settled, it has left its recording, and passes all that is asked of it to `real`.
  bool is_settled() const { return storage == nullptr; }

  /// Borrowed.
  PyObject* object = nullptr;
  Storage* storage = nullptr;
  Ref<Node> node;
  nb::object real;
  /// A custom autograd function may have given the lazy tensor a history that `real` lacks.
  bool may_gain_history = false;
  /// The lazy tensor is a view of `real`, and so follows its history.
  bool mirrors_real = false;
};

/// The memory of one array of the user's function, real or still imagined, and the lazy arrays that
/// are that array or views of it. It lives as long as any of those.
struct Storage : Listed {
  Recording* recording;
  Ref<Node> content;
  List<Lazy> lazies;
  std::size_t lazy_count = 0;
};

/// What a fused function keeps from call to call.
struct FunctionMemory {
  std::string name;
  front_end::Cache programs;
  /// Its code is a chain of the torch.compile back end. It must give PyTorch's very values, and it
  /// calls no custom autograd function, so its lazy tensors need no edges in autograd's graph.
  bool is_compiled_chain = false;
};

class Recording : public Counted {
 public:
  enum class Purpose {
    kRun,
    kPlan,  ///< Nothing may be evaluated or written.
  };

  /// Keeps other threads away from the recording, since evaluating may give up the GIL.
  class Turn {
   public:
    explicit Turn(Recording& recording);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Ref<Recording> recording_;
    bool is_outermost_;
  };

  Recording(FunctionMemory& function, Purpose purpose)
      : function(&function), purpose(purpose), is_pure_chain(!function.is_compiled_chain) {}

  /// Makes `lazy` the one array of a new storage.
  void add(Lazy& lazy, Ref<Node> content);
  /// Makes `lazy` a view in a storage.
  static void add(Lazy& lazy, Storage& storage, Ref<Node> view);
  /// For a lazy array that is destroyed or settled.
  static void remove(Lazy& lazy);

  static void set_node(Lazy& lazy, Ref<Node> node);
  /// A write to a pending storage only gives it another pending content.
  static void set_content(Storage& storage, Ref<Node> content);

  /// Turns a pending node into one in memory.
  void set_array(Node& node, nb::handle array, void* data);

  /// Counts memory that is kept alive by the recording, and not by the function's caller.
  void own(Node& node);

  bool has_lazies() const { return !pending.empty() || !in_memory.empty(); }

  /// Whether a custom autograd function has begun since the call did. What that returns gets a
  /// history, which only a real tensor passes on, so nothing inside it may be lazy.
  bool is_in_custom_function(AutogradState now) const {
    return now == AutogradState::kInsideCustomFunction && !began_in_custom_function;
  }

  /// Throws, if the recording is for a plan, that `what` cannot be part of one.
  void refuse_if_planning(std::string_view what) const;

  /// Null once the call has ended.
  FunctionMemory* function;
  Purpose purpose;
  /// For explain(): it is called for each event. Else null.
  nb::object listener;
  Ledger ledger;

  /// So far the call has applied only basic moves to its arguments. If it ends so, it acts as one
  /// of restride's operators, and returns new arrays where the library may return views.
  bool is_pure_chain;
  /// It used something that the library would do otherwise or not at all.
  bool departs = false;
  bool asks_for_c_order = false;
  bool began_in_custom_function = false;
  /// PyTorch's hooks on saved tensors when the call began, if an argument is tracked.
  nb::object saved_tensor_hooks = nb::none();

  /// The storages, by the kind of their content.
  List<Storage> pending;
  List<Storage> in_memory;
  /// The lazy arrays that were settled during the call.
  List<Lazy> settled;
  /// What the pending storages would take. Unfused, the function would hold this much now.
  std::int64_t pending_bytes = 0;
  /// Memory that is alive only because pending nodes read it. Unfused, it would be free now.
  std::int64_t orphan_bytes = 0;

 private:
  /// The thread whose turn it is, or null.
  PyThreadState* thread_ = nullptr;
};

}  // namespace restride::python
