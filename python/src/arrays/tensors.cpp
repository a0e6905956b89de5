#include "arrays/tensors.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <iterator>
#include <memory>
#include <utility>

#include "arrays/call.h"
#include "arrays/dlpack.h"
#include "arrays/storage_pool.h"

namespace restride::python {
namespace {

/// For smaller results, PyTorch's own allocator is quicker.
constexpr std::size_t kMinPooledBytes = std::size_t{1} << 20;

/// Null if there is no memory.
nb::object allocate_storage(std::size_t bytes);

struct TensorType {
  const char* name;
  DType::Kind kind;
  dlpack::Type type;
};

constexpr TensorType kTypes[] = {
    {"float32", DType::kFloat32, {dlpack::Type::kFloat, 32, 1}},
    {"float16", DType::kFloat16, {dlpack::Type::kFloat, 16, 1}},
    {"float64", DType::kFloat64, {dlpack::Type::kFloat, 64, 1}},
    {"bfloat16", DType::kBFloat16, {dlpack::Type::kBFloat, 16, 1}},
    {"bool", DType::kBool, {dlpack::Type::kBool, 8, 1}},
    {"int8", DType::kInt8, {dlpack::Type::kInt, 8, 1}},
    {"int16", DType::kInt16, {dlpack::Type::kInt, 16, 1}},
    {"int32", DType::kInt32, {dlpack::Type::kInt, 32, 1}},
    {"int64", DType::kInt64, {dlpack::Type::kInt, 64, 1}},
    {"uint8", DType::kUInt8, {dlpack::Type::kUInt, 8, 1}},
    {"uint16", DType::kUInt16, {dlpack::Type::kUInt, 16, 1}},
    {"uint32", DType::kUInt32, {dlpack::Type::kUInt, 32, 1}},
    {"uint64", DType::kUInt64, {dlpack::Type::kUInt, 64, 1}},
    {"complex32", DType::kOpaque, {dlpack::Type::kComplex, 32, 1}},
    {"complex64", DType::kComplex64, {dlpack::Type::kComplex, 64, 1}},
    {"complex128", DType::kComplex128, {dlpack::Type::kComplex, 128, 1}},
    // Each of these has a code of its own.
    {"float8_e4m3fn", DType::kFloat8E4M3Fn, {10, 8, 1}},
    {"float8_e4m3fnuz", DType::kFloat8E4M3Fnuz, {11, 8, 1}},
    {"float8_e5m2", DType::kFloat8E5M2, {12, 8, 1}},
    {"float8_e5m2fnuz", DType::kFloat8E5M2Fnuz, {13, 8, 1}},
    {"float8_e8m0fnu", DType::kFloat8E8M0Fnu, {14, 8, 1}},
    {"float4_e2m1fn_x2", DType::kFloat4Pair, {17, 4, 2}},
};

/// What is looked up once. It lives as long as the process.
struct Torch {
  explicit Torch(const nb::module_& torch)
      : support(nb::module_::import_("restride._torch.support")),
        tensor(torch.attr("Tensor")),
        parameter(torch.attr("nn").attr("Parameter")),
        dtype(torch.attr("dtype")),
        empty_strided(torch.attr("empty_strided")),
        empty_strided_cpu(support.attr("empty_strided_cpu")),
        is_grad_enabled(torch.attr("is_grad_enabled")),
        get_dtype(tensor.attr("dtype")),
        get_requires_grad(tensor.attr("requires_grad")),
        is_neg(tensor.attr("is_neg")),
        is_conj(tensor.attr("is_conj")),
        device(torch.attr("device")),
        memory_format(torch.attr("memory_format")),
        placeholder(support.attr("TensorPlaceholder")),
        tensor_on(support.attr("tensor_on")),
        mark_written(support.attr("mark_written")),
        is_inference_mode(torch.attr("is_inference_mode_enabled")),
        is_forward_grad_enabled(support.attr("is_forward_grad_enabled")),
        has_function_mode(support.attr("has_function_mode")),
        are_transforms_active(support.attr("are_transforms_active")),
        saved_tensor_hooks(support.attr("saved_tensor_hooks")),
        tracer_probes(support.attr("TRACER_PROBES")),
        forward_ad(support.attr("forward_ad").attr("__dict__")),
        current_level(checked(PyUnicode_InternFromString("_current_level"))),
        table(static_cast<const dlpack::ExchangeTable*>(PyCapsule_GetPointer(
            nb::getattr(support, "EXCHANGE_TABLE").ptr(), "dlpack_exchange_api"))) {
    if (table == nullptr) throw nb::python_error();
    if (table->version.major != dlpack::kMajorVersion) {
      throw nb::import_error("restride: this PyTorch has a version of DLPack other than 1");
    }
    for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = torch.attr(kTypes[i].name);
    if (const nb::object use_count = support.attr("storage_use_count"); !use_count.is_none()) {
      pool = std::make_unique<StoragePool>(use_count, allocate_storage);
    }
  }

  nb::object support, tensor, parameter, dtype, empty_strided, empty_strided_cpu, is_grad_enabled;
  nb::object get_dtype, get_requires_grad, is_neg, is_conj, device, memory_format;
  nb::object placeholder, tensor_on, mark_written, is_inference_mode, is_forward_grad_enabled;
  nb::object has_function_mode, are_transforms_active, saved_tensor_hooks, tracer_probes;
  nb::object forward_ad, current_level;
  const dlpack::ExchangeTable* table;
  std::array<nb::object, std::size(kTypes)> dtypes;
  /// Null in a PyTorch that cannot say whether a storage is in use.
  std::unique_ptr<StoragePool> pool;
};

const Torch* torch = nullptr;

nb::object get(nb::handle property, nb::handle tensor) {
  return checked(Py_TYPE(property.ptr())->tp_descr_get(property.ptr(), tensor.ptr(), nullptr));
}

bool asks(nb::handle method, nb::handle tensor) {
  return checked(PyObject_CallOneArg(method.ptr(), tensor.ptr())).is(Py_True);
}

bool requires_grad(nb::handle tensor) { return get(torch->get_requires_grad, tensor).is(Py_True); }

const TensorType* find_type(nb::handle dtype) {
  const auto found = std::find_if(torch->dtypes.begin(), torch->dtypes.end(),
                                  [&](const nb::object& known) { return known.is(dtype); });
  return found == torch->dtypes.end() ? nullptr : &kTypes[found - torch->dtypes.begin()];
}

bool is_plain(nb::handle tensor) {
  return tensor.type().is(torch->tensor) || tensor.type().is(torch->parameter);
}

/// Raises the error that says what is wrong with it.
[[noreturn]] void refuse(std::string_view op, nb::handle tensor) {
  PyErr_Clear();
  torch->support.attr("refuse_tensor")(nb::str(op.data(), op.size()), tensor);
  throw nb::type_error("restride cannot read this tensor");
}

/// With its offset added to its address.
bool try_to_borrow(nb::handle tensor, dlpack::Tensor& view) {
  if (torch->table->borrow(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return false;
  }
  if (view.device_type == dlpack::kPinnedCpu) view.device_type = dlpack::kCpu;
  if (view.device_type != dlpack::kCpu && view.device_type != dlpack::kCuda) return false;
  if (view.data == nullptr) {
    return std::find(view.shape, view.shape + view.rank, 0) != view.shape + view.rank;
  }
  view.data = static_cast<char*>(view.data) + view.byte_offset;
  return true;
}

dlpack::Tensor borrow(std::string_view op, nb::handle tensor) {
  dlpack::Tensor view;
  if (!is_plain(tensor) || !try_to_borrow(tensor, view)) refuse(op, tensor);
  return view;
}

Device device_of(const dlpack::Tensor& view) {
  return view.device_type == dlpack::kCpu ? Device{} : Device{Device::kCuda, view.device_index};
}

/// Whether a tracer, a transform or forward-mode AD may be watching, which would miss the call.
bool may_be_watched() {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(torch->tracer_probes.ptr()); ++i) {
    if (holds(item_of(torch->tracer_probes, i))) return true;
  }
  return is_dual_level_open();
}

/// Fresh memory costs a third as much on huge pages.
void ask_for_huge_pages(void* data, std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(data) % kHugePageBytes;
  if (bytes < head + kHugePageBytes) return;
  madvise(static_cast<char*>(data) + head, (bytes - head) / kHugePageBytes * kHugePageBytes,
          MADV_HUGEPAGE);
}

nb::object allocate_storage(std::size_t bytes) {
  const nb::tuple args =
      nb::make_tuple(nb::make_tuple(bytes), nb::make_tuple(1), torch_support("BYTE"));
  const nb::object tensor =
      nb::steal(PyObject_Call(torch->empty_strided_cpu.ptr(), args.ptr(), nullptr));
  if (!tensor.is_valid()) {
    PyErr_Clear();
    return {};
  }
  ask_for_huge_pages(borrow("allocate", tensor).data, bytes);
  return tensor.attr("untyped_storage")();
}

void leave(const nb::object& context) {
  if (!context.is_valid()) return;
  const nb::error_scope pending;
  Py_XDECREF(PyObject_CallMethod(context.ptr(), "__exit__", "OOO", Py_None, Py_None, Py_None));
}

/// Fills in all facts but the dtype and `requires_grad`.
bool read_memory(nb::handle tensor, ArrayFacts& facts) {
  dlpack::Tensor view;
  if (!try_to_borrow(tensor, view) || std::cmp_greater(view.rank, kMaxRank)) return false;
  facts = {facts.dtype,
           view.rank,
           view.shape,
           view.strides,
           view.type.bits * view.type.lanes / 8,
           static_cast<char*>(view.data),
           device_of(view),
           facts.requires_grad};
  return true;
}

class TensorLibrary final : public Library {
 public:
  const char* noun() const override { return "a torch tensor"; }
  nb::handle placeholder_type() const override { return torch->placeholder; }

  void add_input(nb::handle tensor, Call& call) const override {
    if (call.inputs.empty()) {
      call.is_watched = may_be_watched();
      call.function_mode_pause.emplace();
    }
    refuse_tracers(tensor, call);
    // DLPack knows nothing of these two bits.
    nb::object values = nb::borrow(tensor);
    if (has_lazy_sign(call.op, tensor)) {
      values = tensor.attr("resolve_conj")().attr("resolve_neg")();
    }
    if (requires_grad(values) && is_grad_enabled()) call.wanted.push_back(call.inputs.size());
    call.inputs.push_back(values);
  }

  void add_output(nb::handle tensor, Call& call) const override {
    refuse_tracers(tensor, call);
    if (has_lazy_sign(call.op, tensor)) {
      fail(ErrorKind::kValue, call.op,
           "out is a lazily conjugated or negated view, but must not be");
    }
    if (!call.wanted.empty() || (requires_grad(tensor) && is_grad_enabled())) {
      fail(ErrorKind::kValue, call.op,
           "out is given, but a tensor requires a gradient; drop out, or use torch.no_grad()");
    }
    call.outputs.push_back(tensor);
  }

  void read(const References& tensors, Call& call, Pointers& pointers) const override {
    pointers.reserve(pointers.size() + tensors.size());
    call.key.append(-static_cast<std::int64_t>(tensors.size()));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const dlpack::Tensor view = borrow(call.op, tensors[i]);
      if (&tensors == &call.inputs && i == 0) {
        call.device = device_of(view);
        call.key.append(std::int64_t{call.device.index} * 2 + call.device.kind);
      } else if (device_of(view) != call.device) {
        fail(ErrorKind::kValue, call.op,
             (&tensors == &call.inputs ? "input " + std::to_string(i) : "out") + " is on " +
                 text_of(tensors[i].attr("device")) + ", but must be on " +
                 (call.device.kind == Device::kCpu ? "cpu"
                                                   : "cuda:" + std::to_string(call.device.index)) +
                 " to match input 0");
      }
      pointers.push_back(view.data);
      call.key.append(std::int64_t{view.rank} << 32 | std::bit_cast<std::uint32_t>(view.type));
      for (int axis = 0; axis < view.rank; ++axis) {
        call.key.append(view.shape[axis]);
        call.key.append(view.strides[axis]);
      }
      // Narrower integers are passed off as these.
      if (view.type.bits == 8 && view.type.code <= dlpack::Type::kUInt) {
        append_dtype(dtype_of(tensors[i]), call.key);
      }
    }
  }

  nb::object dtype_of(nb::handle tensor) const override { return get(torch->get_dtype, tensor); }

  Layout layout_of(std::string_view op, nb::handle tensor) const override {
    const nb::object dtype = dtype_of(tensor);
    if (find_type(dtype) == nullptr) refuse(op, tensor);
    const dlpack::Tensor view = borrow(op, tensor);
    check_rank(op, view.rank);
    Layout layout(cell_type(dtype), Dims(view.shape, view.shape + view.rank),
                  Dims(view.strides, view.strides + view.rank));
    for (std::int64_t& stride : layout.strides) {
      // Only a stride that is never stepped along can be this large.
      if (__builtin_mul_overflow(stride, layout.dtype.size(), &stride)) stride = 0;
    }
    return layout;
  }

  void append_dtype(nb::handle dtype, Key& key) const override { key.append_address(dtype.ptr()); }

  DType cell_type(nb::handle dtype) const override {
    const TensorType* type = find_type(dtype);
    if (type == nullptr) return DType::opaque(0);
    return type->kind == DType::kOpaque ? DType::opaque(type->type.bits / 8) : type->kind;
  }

  bool inspect(nb::handle tensor, ArrayFacts& facts) const override {
    if (!is_plain(tensor)) return false;
    // Dtypes live as long as the process.
    facts.dtype = dtype_of(tensor).ptr();
    const TensorType* type = find_type(facts.dtype);
    if (type == nullptr || asks(torch->is_neg, tensor) ||
        (type->type.code == dlpack::Type::kComplex && asks(torch->is_conj, tensor))) {
      return false;
    }
    facts.requires_grad = requires_grad(tensor);
    return read_memory(tensor, facts);
  }

  bool locate(nb::handle tensor, ArrayFacts& facts) const override {
    facts.dtype = dtype_of(tensor).ptr();
    facts.requires_grad = false;
    return read_memory(tensor, facts);
  }

  char* data_of(nb::handle tensor) const override {
    dlpack::Tensor view;
    return try_to_borrow(tensor, view) ? static_cast<char*>(view.data) : nullptr;
  }

  bool is_writable(nb::handle tensor) const override {
    return !tensor.attr("is_inference")().is(Py_True) || is_inference_mode();
  }

  std::uint64_t size_class_of(nb::handle tensor) const override {
    dlpack::Tensor view;
    if (!is_plain(tensor) || !try_to_borrow(tensor, view)) return 0;
    const std::int64_t cells = cell_count({view.shape, static_cast<std::size_t>(view.rank)});
    return size_class(cells, std::uint64_t{std::bit_cast<std::uint32_t>(view.type)} << 8 |
                                 view.device_type << 1 |
                                 (requires_grad(tensor) && is_grad_enabled()));
  }

  bool is_unshared(nb::handle tensor) const override { return Py_REFCNT(tensor.ptr()) == 1; }

  nb::object copy_of(nb::handle tensor) const override { return tensor.attr("clone")(); }

  /// The arguments of a function that makes the tensor. Only a GPU's have keywords.
  nb::object blueprint(nb::handle dtype, const Layout& layout, Device device) const override {
    const nb::tuple shape = to_tuple(layout.shape);
    const nb::tuple strides = to_tuple(strides_in_cells(layout));
    if (device.kind == Device::kCpu) return nb::make_tuple(nb::make_tuple(shape, strides, dtype));
    nb::dict options;
    options["dtype"] = dtype;
    options["device"] = torch->support.attr("device")(device.index);
    return nb::make_tuple(nb::make_tuple(shape, strides), options);
  }

  NewArray new_array(std::string_view op, nb::handle blueprint,
                     const Layout& layout) const override {
    const nb::handle args = item_of(blueprint, 0);
    const auto with_data = [op](nb::object tensor) {
      void* data = borrow(op, tensor).data;
      return NewArray{std::move(tensor), data};
    };
    if (PyTuple_GET_SIZE(blueprint.ptr()) > 1) {
      return with_data(call_python(torch->empty_strided, args, item_of(blueprint, 1)));
    }
    const std::size_t bytes = dense_bytes(layout);
    const bool is_pooled = bytes >= kMinPooledBytes && torch->pool;
    if (const nb::object storage = is_pooled ? torch->pool->storage_for(bytes) : nb::object();
        storage.is_valid()) {
      NewArray reused = with_data(torch->tensor_on(storage, *args));
      front_end::poison_for_tests(reused.data, bytes);
      return reused;
    }
    PyObject* tensor = PyObject_Call(torch->empty_strided_cpu.ptr(), args.ptr(), nullptr);
    if (tensor == nullptr) {
      PyErr_Clear();
      empty_tensor_cache();
      tensor = PyObject_Call(torch->empty_strided_cpu.ptr(), args.ptr(), nullptr);
    }
    if (tensor == nullptr) {
      PyErr_Clear();
      fail_to_allocate(op, layout);
    }
    NewArray fresh = with_data(nb::steal(tensor));
    ask_for_huge_pages(fresh.data, bytes);
    return fresh;
  }

  void will_write(std::string_view op, const References& outputs) const override {
    torch->mark_written(nb::str(op.data(), op.size()), to_tuple(outputs));
  }

 private:
  static void refuse_tracers(nb::handle tensor, const Call& call) {
    if (!call.is_watched) return;
    const CompilerPause pause;
    torch->support.attr("refuse_tracers")(nb::str(call.op.data(), call.op.size()), tensor);
  }

  static bool has_lazy_sign(std::string_view op, nb::handle tensor) {
    if (!is_plain(tensor)) refuse(op, tensor);
    if (asks(torch->is_neg, tensor)) return true;
    // Reading the dtype takes a third of the time of is_conj().
    const TensorType* type = find_type(get(torch->get_dtype, tensor));
    return type != nullptr && type->type.code == dlpack::Type::kComplex &&
           asks(torch->is_conj, tensor);
  }
};

/// torch._C._dynamo.eval_frame.set_eval_frame, once torch.compile is loaded.
nb::handle set_eval_frame;

}  // namespace

const Library& tensor_library() {
  static constexpr TensorLibrary kLibrary;
  return kLibrary;
}

bool is_tensor(nb::handle object) {
  if (torch != nullptr) return PyObject_TypeCheck(object.ptr(), as_type(torch->tensor));
  if (!PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE)) return false;
  for (PyTypeObject* type = Py_TYPE(object.ptr()); type != nullptr; type = type->tp_base) {
    if (std::strcmp(type->tp_name, "torch._C.TensorBase") != 0) continue;
    const CompilerPause pause;
    auto loaded = std::make_unique<Torch>(nb::module_::import_("torch"));
    if (torch == nullptr) torch = loaded.release();  // Importing lets other threads run.
    return is_tensor(object);
  }
  return false;
}

bool is_tensor_dtype(nb::handle object) {
  return torch != nullptr && object.type().is(torch->dtype);
}

bool is_tensor_option(nb::handle object) {
  return torch != nullptr &&
         (object.type().is(torch->device) || object.type().is(torch->memory_format));
}

void empty_tensor_cache() {
  if (torch != nullptr && torch->pool) torch->pool->clear();
}

bool is_grad_enabled() { return holds(torch->is_grad_enabled); }

nb::object saved_tensor_hooks() { return torch ? torch->saved_tensor_hooks() : nb::none(); }

AutogradState autograd_state() {
  // Forward-mode differentiation is off in just the other two states, and is the quickest to ask.
  if (holds(torch->is_forward_grad_enabled)) return AutogradState::kUsual;
  return holds(torch->is_inference_mode) ? AutogradState::kInference
                                         : AutogradState::kInsideCustomFunction;
}

bool is_dual_level_open() {
  PyObject* level = PyDict_GetItem(torch->forward_ad.ptr(), torch->current_level.ptr());
  return level == nullptr || PyLong_AsLong(level) >= 0;
}

bool is_traced() {
  if (!may_be_watched()) return false;
  const CompilerPause pause;
  return holds(torch_support("is_traced"));
}

nb::object torch_support(const char* name) { return torch->support.attr(name); }

FunctionModePause::FunctionModePause() {
  if (torch == nullptr || !holds(torch->has_function_mode)) return;
  context_ = torch_support("without_function_modes")();
  context_.attr("__enter__")();
}

FunctionModePause::~FunctionModePause() { leave(context_); }

TransformPause::TransformPause() {
  if (!holds(torch->are_transforms_active)) return;
  context_ = torch_support("without_transforms")();
  context_.attr("__enter__")();
}

TransformPause::~TransformPause() { leave(context_); }

AutocastPause::AutocastPause(Device device) {
  const nb::object context = torch_support("without_autocast")(device.kind == Device::kCuda);
  if (context.is_none()) return;
  context.attr("__enter__")();
  context_ = context;
}

AutocastPause::~AutocastPause() { leave(context_); }

AutogradModes::AutogradModes(bool grad_is_enabled, bool is_inference) {
  if (is_inference == is_inference_mode() && grad_is_enabled == is_grad_enabled()) return;
  context_ = torch_support("autograd_modes")(grad_is_enabled, is_inference);
  context_.attr("__enter__")();
}

AutogradModes::~AutogradModes() { leave(context_); }

void* TensorDeviceContext::stream() {
  void* stream = nullptr;
  if (torch->table->current_stream(dlpack::kCuda, device_.index, &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

void* TensorDeviceContext::allocate(std::size_t bytes) {
  const Library& library = tensor_library();
  const Layout layout(DType::kUInt8, {static_cast<std::int64_t>(bytes)});
  const nb::object dtype = nb::module_::import_("torch").attr("uint8");
  const auto [block, data] =
      library.new_array(op_, library.blueprint(dtype, layout, device_), layout);
  blocks_.push_back(block);
  return data;
}

CompilerPause::CompilerPause() {
  if (!set_eval_frame) {
    PyObject* modules = PyImport_GetModuleDict();
    static PyObject* const name = PyUnicode_InternFromString("torch._dynamo");
    if (PyDict_GetItem(modules, name) == nullptr) return;
    const nb::object frames =
        nb::module_::import_("torch").attr("_C").attr("_dynamo").attr("eval_frame");
    set_eval_frame = nb::getattr(frames, "set_eval_frame").release();
  }
  previous_ = checked(PyObject_CallOneArg(set_eval_frame.ptr(), Py_None));
}

CompilerPause::~CompilerPause() {
  if (!previous_.is_valid() || previous_.is_none()) return;
  const nb::error_scope pending;
  Py_XDECREF(PyObject_CallOneArg(set_eval_frame.ptr(), previous_.ptr()));
}

}  // namespace restride::python
