#include "tensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <iterator>
#include <memory>
#include <utility>

#include "call.h"
#include "dlpack.h"

namespace restride::python {
namespace {

/// Smaller results come from PyTorch's own allocator, and so can be resized.
constexpr std::size_t kMinCachedTensorBytes = std::size_t{1} << 20;
static_assert(kMinCachedTensorBytes >= front_end::kMinCachedBytes);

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
        placeholder(support.attr("TensorPlaceholder")),
        record(support.attr("record")),
        increment_version(support.attr("increment_version")),
        mode_probes(support.attr("MODE_PROBES")),
        forward_ad(support.attr("forward_ad").attr("__dict__")),
        current_level(checked(PyUnicode_InternFromString("_current_level"))),
        table(static_cast<const dlpack::ExchangeTable*>(PyCapsule_GetPointer(
            nb::getattr(support, "EXCHANGE_TABLE").ptr(), "dlpack_exchange_api"))) {
    if (table == nullptr) throw nb::python_error();
    if (table->version.major != dlpack::kMajorVersion) {
      throw nb::import_error("restride: this PyTorch has a version of DLPack other than 1");
    }
    for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = torch.attr(kTypes[i].name);
  }

  nb::object support, tensor, parameter, dtype, empty_strided, empty_strided_cpu, is_grad_enabled;
  nb::object get_dtype, get_requires_grad, is_neg, is_conj;
  nb::object placeholder, record, increment_version, mode_probes, forward_ad, current_level;
  const dlpack::ExchangeTable* table;
  std::array<nb::object, std::size(kTypes)> dtypes;
};

const Torch* torch = nullptr;

PyTypeObject* as_type(nb::handle type) { return reinterpret_cast<PyTypeObject*>(type.ptr()); }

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
dlpack::Tensor borrow(std::string_view op, nb::handle tensor) {
  dlpack::Tensor view;
  if (!is_plain(tensor) || torch->table->borrow(tensor.ptr(), &view) != 0) refuse(op, tensor);
  if (view.device_type == dlpack::kPinnedCpu) view.device_type = dlpack::kCpu;
  if (view.device_type != dlpack::kCpu && view.device_type != dlpack::kCuda) refuse(op, tensor);
  if (view.data != nullptr) {
    view.data = static_cast<char*>(view.data) + view.byte_offset;
  } else if (std::find(view.shape, view.shape + view.rank, 0) == view.shape + view.rank) {
    refuse(op, tensor);
  }
  return view;
}

Device device_of(const dlpack::Tensor& view) {
  return view.device_type == dlpack::kCpu ? Device{} : Device{Device::kCuda, view.device_index};
}

/// Whether a tracer, a transform or forward-mode AD may be watching, which would miss the call.
bool may_be_watched() {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(torch->mode_probes.ptr()); ++i) {
    const nb::object answer =
        checked(PyObject_CallNoArgs(PyTuple_GET_ITEM(torch->mode_probes.ptr(), i)));
    if (PyObject_IsTrue(answer.ptr()) != 0) return true;
  }
  PyObject* level = PyDict_GetItem(torch->forward_ad.ptr(), torch->current_level.ptr());
  return level == nullptr || PyLong_AsLong(level) >= 0;
}

/// A result that lives in the cache of outputs. PyTorch may free it on any thread, without the GIL.
struct CachedBlock : dlpack::ManagedTensor {
  Dims shape;
  Dims strides;
  std::size_t bytes;
};

Dims strides_in_cells(const Layout& layout) {
  Dims strides = layout.strides;
  for (std::int64_t& stride : strides) stride /= layout.dtype.size();
  return strides;
}

Library::NewArray from_cache(std::string_view op, dlpack::Type type, const Layout& layout) {
  auto block = std::make_unique<CachedBlock>();
  block->shape = layout.shape;
  block->strides = strides_in_cells(layout);
  block->bytes = dense_bytes(layout);
  block->version = {dlpack::kMajorVersion, 0};
  block->deleter = [](dlpack::ManagedTensor* managed) {
    const std::unique_ptr<CachedBlock> dead(static_cast<CachedBlock*>(managed));
    front_end::deallocate(dead->tensor.data, dead->bytes);
  };
  void* data = front_end::allocate(op, block->bytes);
  const auto rank = static_cast<std::int32_t>(layout.shape.size());
  block->tensor = {data, dlpack::kCpu, 0, rank, type, block->shape.data(), block->strides.data(),
                   0};
  void* object = nullptr;
  if (torch->table->import_managed(block.release(), &object) != 0) throw nb::python_error();
  return {nb::steal(static_cast<PyObject*>(object)), data};
}

class TensorLibrary final : public Library {
 public:
  const char* noun() const override { return "a torch tensor"; }
  nb::handle placeholder_type() const override { return torch->placeholder; }

  void add_input(nb::handle tensor, Call& call) const override {
    if (call.inputs.empty()) call.is_watched = may_be_watched();
    if (call.is_watched) {
      const CompilerPause pause;
      torch->support.attr("refuse_tracers")(nb::str(call.op.data(), call.op.size()), tensor);
    }
    // DLPack knows nothing of these two bits.
    nb::object values = nb::borrow(tensor);
    if (has_lazy_sign(call.op, tensor)) {
      values = tensor.attr("resolve_conj")().attr("resolve_neg")();
    }
    if (requires_grad(values) && is_grad_enabled()) call.wanted.push_back(call.inputs.size());
    call.inputs.push_back(values);
  }

  void add_output(nb::handle tensor, Call& call) const override {
    if (call.is_watched) {
      const CompilerPause pause;
      torch->support.attr("refuse_tracers")(nb::str(call.op.data(), call.op.size()), tensor);
    }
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
      if (call.input_data.empty()) {
        call.device = device_of(view);
        call.key.append(std::int64_t{call.device.index} * 2 + call.device.kind);
      } else if (device_of(view) != call.device) {
        fail(ErrorKind::kValue, call.op,
             (&tensors == &call.inputs ? "input " + std::to_string(i) : "out") + " is on " +
                 text_of(tensors[i].attr("device")) + ", but must be on " +
                 text_of(call.inputs[0].attr("device")) + " to match input 0");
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

  /// The arguments of a function that makes the tensor. Only a GPU's have keywords.
  nb::object recipe(nb::handle dtype, const Layout& layout, Device device) const override {
    const nb::tuple shape = to_tuple(layout.shape);
    const nb::tuple strides = to_tuple(strides_in_cells(layout));
    if (device.kind == Device::kCpu) return nb::make_tuple(nb::make_tuple(shape, strides, dtype));
    nb::dict options;
    options["dtype"] = dtype;
    options["device"] = torch->support.attr("device")(true, device.index);
    return nb::make_tuple(nb::make_tuple(shape, strides), options);
  }

  NewArray new_array(std::string_view op, nb::handle recipe, const Layout& layout) const override {
    const nb::handle args = item_of(recipe, 0);
    nb::object tensor;
    if (PyTuple_GET_SIZE(recipe.ptr()) > 1) {
      tensor = call_python(torch->empty_strided, args, item_of(recipe, 1));
    } else if (dense_bytes(layout) >= kMinCachedTensorBytes && front_end::cache_limit() > 0) {
      return from_cache(op, find_type(item_of(args, 2))->type, layout);
    } else {
      tensor = nb::steal(PyObject_Call(torch->empty_strided_cpu.ptr(), args.ptr(), nullptr));
      if (!tensor.is_valid()) {
        PyErr_Clear();
        fail_to_allocate(op, layout);
      }
    }
    void* data = borrow(op, tensor).data;
    return {std::move(tensor), data};
  }

  void will_write(const References& outputs) const override {
    torch->increment_version(to_tuple(outputs));
  }

 private:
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

bool is_grad_enabled() {
  return checked(PyObject_CallNoArgs(torch->is_grad_enabled.ptr())).is(Py_True);
}

nb::object record_for_autograd(nb::handle gradient, nb::handle outputs, const References& inputs) {
  const CompilerPause pause;
  return torch->record(gradient, outputs, *to_tuple(inputs));
}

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
  const auto [block, data] = library.new_array(op_, library.recipe(dtype, layout, device_), layout);
  blocks_.push_back(block);
  return data;
}

CompilerPause::CompilerPause() {
  if (!set_eval_frame) {
    PyObject* modules = PyImport_GetModuleDict();
    if (PyDict_GetItemString(modules, "torch._dynamo") == nullptr) return;
    const nb::object frames =
        nb::module_::import_("torch").attr("_C").attr("_dynamo").attr("eval_frame");
    set_eval_frame = nb::getattr(frames, "set_eval_frame").release();
  }
  previous_ = set_eval_frame(nb::none());
}

CompilerPause::~CompilerPause() {
  if (!previous_.is_valid() || previous_.is_none()) return;
  const nb::error_scope pending;
  Py_XDECREF(PyObject_CallOneArg(set_eval_frame.ptr(), previous_.ptr()));
}

}  // namespace restride::python
