#include "record/operands.h"

#include <algorithm>

#include "arrays/call.h"
#include "record/evaluate.h"
#include "record/lazy_objects.h"

namespace restride::python {
namespace {

/// Copying this much takes less than a pass of its own would.
constexpr std::int64_t kAlwaysCopiedBytes = 16 << 10;
/// So does copying this part of the result.
constexpr std::int64_t kCopiedPart = 4;

/// The first word of a number in a key. No type lives at this address.
constexpr std::int64_t kNumberMark = 3;

/// The libraries compute these powers by other means than the rest, or refuse them.
bool is_special_exponent(const Number& number) {
  const auto halves = 2 * part_as<double>(number.form, number.real);
  return number.form <= Number::kUnsigned ||
         (halves >= -4 && halves <= 6 && halves == static_cast<int>(halves));
}

/// Whether the keyword is one by which the spellings that take numbers may be given one.
bool names_a_number(nb::handle keyword) {
  constexpr const char* kNames[] = {"min", "max", "value", "a_min", "a_max", "fill_value", "other"};
  return std::any_of(std::begin(kNames), std::end(kNames), [&](const char* name) {
    return PyUnicode_CompareWithASCIIString(keyword.ptr(), name) == 0;
  });
}

/// An integer tensor that stands for a number, such as a shift.
bool append_tensor_as_number(nb::handle tensor, Key& key) {
  PyObject* number = PyNumber_Index(tensor.ptr());
  if (number == nullptr) PyErr_Clear();
  return number != nullptr && key.append_atom(nb::steal(number));
}

}  // namespace

Operands::Operands(const Spelling& spelling, const Arguments& arguments)
    : signature_{spelling, arguments} {
  Key& key = signature_.key;
  key.append_address(&spelling);
  for (std::size_t i = 0; i < arguments.positional.size(); ++i) {
    const bool takes_number = i < 32 && (spelling.number_positions >> i & 1) != 0;
    if (takes_number && add_number(arguments.positional[i], i)) continue;
    if (!read(arguments.positional[i], i < 32 && (spelling.array_positions >> i & 1) != 0, 0))
      return;
  }
  for (std::size_t i = 0; i < arguments.names.size(); ++i) {
    key.append(0);
    key.append_atom(arguments.names[i]);
    if (spelling.number_positions != 0 && names_a_number(arguments.names[i]) &&
        add_number(arguments.values[i], arguments.positional.size() + i)) {
      continue;
    }
    // The constructor cannot tell which keywords take arrays, so all do.
    if (!read(arguments.values[i], true, 0)) return;
  }
  key.append(0);
  can_be_recorded_ = recording_ != nullptr && modes_allow_recording();
}

Operands::~Operands() {
  for (Node* node : nodes_) {
    if (--node->references == 0) delete node;
  }
}

bool Operands::read(nb::handle argument, bool takes_arrays, int depth) {
  Key& key = signature_.key;
  Lazy* lazy = lazy_of(argument);
  if (lazy != nullptr) return add_array(argument, lazy);
  if (const Library* library = library_of(argument)) {
    if (takes_arrays) return add_array(argument, nullptr);
    return library == &numpy_library() ? key.append_atom(argument)
                                       : append_tensor_as_number(argument, key);
  }
  if (key.append_atom(argument)) return true;
  bool is_readable = depth < kMaxNesting;
  const auto read_item = [&](nb::handle item) {
    is_readable =
        is_readable && read(item, takes_arrays && !PySlice_Check(argument.ptr()), depth + 1);
  };
  return key.append_container(argument, read_item) && is_readable;
}

bool Operands::add_number(nb::handle argument, std::size_t position) {
  Number number = {};
  if (position >= 32 || !read_number(argument, number) ||
      (signature_.spelling.is_power && position == 1 && is_special_exponent(number))) {
    return false;
  }
  numbers_.push_back(number);
  signature_.number_positions |= 1U << position;
  signature_.key.append(kNumberMark);
  signature_.key.append_address(Py_TYPE(argument.ptr()));
  return true;
}

bool Operands::convert_numbers(const Operation& operation) {
  for (const auto& [number, dtypes] : operation.recipe->number_uses) {
    number_cells_.push_back({});
    if (!convert_number(numbers_[number], dtypes, number_cells_.back())) return false;
  }
  return true;
}

bool Operands::add_array(nb::handle object, Lazy* lazy) {
  objects_.push_back(object);
  if (lazy != nullptr && !lazy->is_settled() && recording_ == nullptr) {
    recording_ = lazy->storage->recording;
    turn_.emplace(*recording_);
  }
  if (lazy != nullptr && !lazy->is_settled() && lazy->storage->recording != recording_) {
    settle_foreign(*lazy, signature_.spelling.name);
  }
  const bool is_real = lazy == nullptr || lazy->is_settled();
  const Ref<Node> node =
      !is_real ? lazy->node : node_in_memory(lazy != nullptr ? settled_array(*lazy) : object);
  if (!node) return false;
  if (!nodes_.empty()) {
    const ArrayType::Traits& first = nodes_[0]->type->traits;
    if (node->type->traits.library != first.library || node->type->traits.device != first.device)
      return false;
  }
  nodes_.push_back(node.get());
  ++node->references;
  lazies_.push_back(is_real ? nullptr : lazy);
  signature_.operands.push_back(object.ptr());
  signature_.operand_types.push_back(node->type.get());
  signature_.key.append_address(&PyBaseObject_Type);  // Marks the place of an operand.
  return true;
}

bool Operands::modes_allow_recording() {
  if (recording_->function == nullptr) return false;
  if (!nodes_[0]->type->is_tensor()) {
    if (!signature_.spelling.computes) return true;
    signature_.key.append(fault_policy_.emplace(fault_policy()).warned);
    return true;
  }
  const AutogradState state = autograd_state();
  if (recording_->is_in_custom_function(state) || is_dual_level_open()) return false;
  is_inference_ = state == AutogradState::kInference;
  signature_.grad_is_enabled =
      std::any_of(nodes_.begin(), nodes_.end(), std::mem_fn(&Node::is_tracked)) &&
      is_grad_enabled();
  return true;
}

bool Operands::faults_are_strict() const {
  return recording_->purpose == Recording::Purpose::kRun &&
         (fault_policy_ ? *fault_policy_ : fault_policy()).is_strict;
}

bool Operands::secure(const Operation& operation) {
  if (recording_->purpose == Recording::Purpose::kPlan) return true;
  std::int64_t real_bytes = 0;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (lazies_[i] == nullptr && operation.reads[i]) real_bytes += nodes_[i]->type->bytes + 1;
  }
  if (real_bytes == 0) return true;
  recording_->is_pure_chain = false;
  if (real_bytes > std::max(kAlwaysCopiedBytes, operation.results[0].type->bytes / kCopiedPart)) {
    return false;
  }
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    if (lazies_[i] != nullptr || !operation.reads[i]) continue;
    const Ref<Node> original = nodes_[i];
    const Ref<Node> copy = node_in_memory(original->type->traits.library->copy_of(original->array));
    if (!copy) return false;
    recording_->ledger.note_hand_over(copy->type->is_tensor());
    recording_->own(*copy);
    --original->references;
    nodes_[i] = copy.get();
    ++copy->references;
  }
  return true;
}

Ref<Node> Operands::pending_node(const std::shared_ptr<Operation>& operation,
                                 std::uint32_t result) const {
  Ref<Node> node = new Node(operation->results[result].type);
  node->operation = operation;
  node->result = result;
  node->is_inference = is_inference_;
  node->owns_data = !operation->recipe->gives_view_of_copy;
  node->numbers = number_cells_;
  node->depth = 1;
  for (std::size_t i = 0; i < nodes_.size(); ++i)
    node->add_operand(operation->reads[i] ? nodes_[i] : nullptr);
  return node;
}

}  // namespace restride::python
