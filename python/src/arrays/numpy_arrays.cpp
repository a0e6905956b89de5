#include "arrays/numpy_arrays.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "arrays/call.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

namespace restride::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>);

/// Enough for a pair of widths or values on every axis.
constexpr npy_intp kMaxConstantBytes = 2 * kMaxRank * 16;

constexpr std::pair<std::string_view, DType::Kind> kMlDtypes[] = {
    {"ml_dtypes.bfloat16", DType::kBFloat16},
    {"ml_dtypes.float8_e4m3fn", DType::kFloat8E4M3Fn},
    {"ml_dtypes.float8_e4m3fnuz", DType::kFloat8E4M3Fnuz},
    {"ml_dtypes.float8_e5m2", DType::kFloat8E5M2},
    {"ml_dtypes.float8_e5m2fnuz", DType::kFloat8E5M2Fnuz},
    {"ml_dtypes.float8_e8m0fnu", DType::kFloat8E8M0Fnu},
    {"ml_dtypes.float8_e4m3", DType::kFloat8E4M3},
    {"ml_dtypes.float8_e3m4", DType::kFloat8E3M4},
    {"ml_dtypes.float8_e4m3b11fnuz", DType::kFloat8E4M3B11Fnuz},
    {"ml_dtypes.float6_e2m3fn", DType::kFloat6E2M3Fn},
    {"ml_dtypes.float6_e3m2fn", DType::kFloat6E3M2Fn},
    {"ml_dtypes.float4_e2m1fn", DType::kFloat4E2M1Fn},
};

// These live as long as the process: results may outlive the module.
nb::handle array_placeholder;
nb::handle cache_handler;
nb::handle memmap_class;
nb::handle canonical_dtypes;

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
PyArray_Descr* as_descr(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }

void refuse_masked(std::string_view op, nb::handle array) {
  if (PyArray_CheckExact(array.ptr())) return;
  const nb::handle masked = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy.ma");
  if (masked && nb::isinstance(array, masked.attr("MaskedArray"))) {
    fail(ErrorKind::kType, op, "a masked array would lose its mask; pass .filled() or .data");
  }
}

/// Whether the type number says all about the dtype but its byte order. A dtype of NumPy 2's new
/// kind has the number -1, which the macros of some versions take for a number's.
bool is_told_by_number(PyArray_Descr* descr) {
  return descr->type_num >= 0 && descr->type_num < NPY_VSTRING &&
         (PyDataType_ISNUMBER(descr) || PyDataType_ISUSERDEF(descr)) &&
         !PyDataType_HASFIELDS(descr);
}

/// The names of fields can be assigned, so a dtype that has some is never shared with a cache.
nb::object unshared(nb::handle dtype) {
  if (!has_fields(dtype)) return nb::borrow(dtype);
  return nb::module_::import_("copy").attr("deepcopy")(dtype);
}

bool same_layout(PyArrayObject* a, PyArrayObject* b) {
  if (PyArray_DESCR(a) != PyArray_DESCR(b) || PyArray_NDIM(a) != PyArray_NDIM(b)) return false;
  for (int axis = 0; axis < PyArray_NDIM(a); ++axis) {
    if (PyArray_DIM(a, axis) != PyArray_DIM(b, axis)) return false;
    if (PyArray_STRIDE(a, axis) != PyArray_STRIDE(b, axis)) return false;
  }
  return true;
}

// NumPy's allocator interface over the cache of outputs. Arrays that come through it own their
// memory like any other. NumPy does not pass the old size to realloc, so sizes are kept here, under
// the GIL.
std::unordered_map<void*, std::size_t>& block_sizes() {
  static auto& sizes = *new std::unordered_map<void*, std::size_t>;
  return sizes;
}

void* allocate_block(void* /*context*/, std::size_t bytes) noexcept {
  void* data = nullptr;
  try {
    data = front_end::allocate("restride", bytes);
    block_sizes()[data] = bytes;
    return data;
  } catch (const std::exception&) {
    if (data != nullptr) front_end::deallocate(data, bytes);
    return nullptr;
  }
}

void free_block(void* /*context*/, void* data, std::size_t /*bytes*/) noexcept {
  if (auto block = block_sizes().extract(data)) front_end::deallocate(data, block.mapped());
}

void* allocate_zeroed_block(void* context, std::size_t count, std::size_t size) noexcept {
  void* data = allocate_block(context, count * size);
  return data == nullptr ? nullptr : std::memset(data, 0, count * size);
}

void* resize_block(void* context, void* old, std::size_t bytes) noexcept {
  void* data = allocate_block(context, bytes);
  if (data != nullptr && old != nullptr) {
    std::memcpy(data, old, std::min(bytes, block_sizes().find(old)->second));
    free_block(context, old, 0);
  }
  return data;
}

PyDataMem_Handler cache_allocator = {
    "restride", 1, {nullptr, allocate_block, allocate_zeroed_block, resize_block, free_block}};

PyObject* allocate_array(nb::handle dtype, const Layout& layout) {
  return PyArray_NewFromDescr(&PyArray_Type, as_descr(dtype.inc_ref()),
                              static_cast<int>(layout.shape.size()), layout.shape.data(),
                              layout.strides.data(), nullptr, 0, nullptr);
}

/// A view of its bytes, with one more axis for those of a cell.
nb::object bytes_of(const MutableView& view) {
  Dims shape = view.layout.shape;
  Dims strides = view.layout.strides;
  shape.push_back(view.layout.dtype.size());
  strides.push_back(1);
  return checked(PyArray_New(&PyArray_Type, static_cast<int>(shape.size()), shape.data(), NPY_UBYTE,
                             strides.data(), view.data, 0, 0, nullptr));
}

class NumPyLibrary final : public Library {
 public:
  const char* noun() const override { return "a NumPy array"; }
  nb::handle placeholder_type() const override { return array_placeholder; }

  void add_input(nb::handle array, Call& call) const override {
    call.inputs.push_back(array);
    refuse_masked(call.op, array);
  }

  void add_output(nb::handle array, Call& call) const override {
    refuse_masked(call.op, array);
    if (!PyArray_ISWRITEABLE(as_array(array))) {
      fail(ErrorKind::kValue, call.op, "out is read-only, but must be writable");
    }
    call.outputs.push_back(array);
  }

  void read(const References& arrays, Call& call, Pointers& pointers) const override {
    Key& key = call.key;
    pointers.reserve(pointers.size() + arrays.size());
    key.append(static_cast<std::int64_t>(arrays.size()));
    // Thousands of inputs mostly share one layout, so each run of equal ones is keyed once.
    for (std::size_t i = 0; i < arrays.size();) {
      PyArrayObject* first = as_array(arrays[i]);
      do {
        pointers.push_back(PyArray_DATA(as_array(arrays[i++])));
      } while (i < arrays.size() && same_layout(first, as_array(arrays[i])));
      key.append(static_cast<std::int64_t>(i << 8) | PyArray_NDIM(first));
      append_dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(first)), key);
      for (int axis = 0; axis < PyArray_NDIM(first); ++axis) {
        key.append(PyArray_DIM(first, axis));
        key.append(PyArray_STRIDE(first, axis));
      }
    }
  }

  nb::object dtype_of(nb::handle array) const override {
    return nb::borrow(reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array))));
  }

  Layout layout_of(std::string_view op, nb::handle array) const override {
    PyArrayObject* fields = as_array(array);
    if (PyDataType_REFCHK(PyArray_DESCR(fields))) {
      fail(
          ErrorKind::kType, op,
          "dtype " + text_of(dtype_of(array)) + " holds references, but cells must be plain bytes");
    }
    const std::size_t rank = PyArray_NDIM(fields);
    check_rank(op, rank);
    return {cell_type(dtype_of(array)), Dims(PyArray_DIMS(fields), PyArray_DIMS(fields) + rank),
            Dims(PyArray_STRIDES(fields), PyArray_STRIDES(fields) + rank)};
  }

  void append_dtype(nb::handle dtype, Key& key) const override {
    PyArray_Descr* descr = as_descr(dtype);
    key.append(std::int64_t{descr->type_num} * 2 + (PyDataType_ISNOTSWAPPED(descr) ? 0 : 1));
    if (!is_told_by_number(descr)) key.append_by_equality(dtype);
    // The result takes the metadata, and equality ignores it.
    if (PyDataType_METADATA(descr) != nullptr) key.append_by_identity(dtype);
  }

  /// Byte-swapped dtypes are opaque too.
  DType cell_type(nb::handle dtype) const override {
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a dtype");
    PyArray_Descr* descr = as_descr(dtype);
    if (PyDataType_ISNOTSWAPPED(descr)) {
      switch (descr->type_num) {
        case NPY_BOOL: return DType::kBool;
        case NPY_BYTE: return DType::kInt8;
        case NPY_SHORT: return DType::kInt16;
        case NPY_INT: return DType::kInt32;
        case NPY_LONG:
        case NPY_LONGLONG: return DType::kInt64;
        case NPY_UBYTE: return DType::kUInt8;
        case NPY_USHORT: return DType::kUInt16;
        case NPY_UINT: return DType::kUInt32;
        case NPY_ULONG:
        case NPY_ULONGLONG: return DType::kUInt64;
        case NPY_HALF: return DType::kFloat16;
        case NPY_FLOAT: return DType::kFloat32;
        case NPY_DOUBLE: return DType::kFloat64;
        case NPY_CFLOAT: return DType::kComplex64;
        case NPY_CDOUBLE: return DType::kComplex128;
        default:
          for (const auto& [name, kind] : kMlDtypes) {
            if (descr->typeobj != nullptr && PyType_Check(descr->typeobj) &&
                name == descr->typeobj->tp_name)
              return kind;
          }
      }
    }
    return DType::opaque(PyDataType_ELSIZE(descr));
  }

  bool inspect(nb::handle array, ArrayFacts& facts) const override {
    if (!PyArray_CheckExact(array.ptr()) && !array.type().is(memmap_class)) return false;
    PyArrayObject* fields = as_array(array);
    facts = {as_object(PyArray_DESCR(fields)).ptr(),
             PyArray_NDIM(fields),
             PyArray_DIMS(fields),
             PyArray_STRIDES(fields),
             1,
             PyArray_BYTES(fields),
             {},
             false};
    return !PyDataType_REFCHK(PyArray_DESCR(fields)) && std::cmp_less_equal(facts.rank, kMaxRank);
  }

  char* data_of(nb::handle array) const override { return PyArray_BYTES(as_array(array)); }

  std::uint64_t size_class_of(nb::handle array) const override {
    PyArrayObject* fields = as_array(array);
    return size_class(
        cell_count({PyArray_DIMS(fields), static_cast<std::size_t>(PyArray_NDIM(fields))}),
        PyArray_TYPE(fields));
  }

  bool is_writable(nb::handle array) const override { return PyArray_ISWRITEABLE(as_array(array)); }

  bool is_unshared(nb::handle array) const override {
    for (; array && Py_REFCNT(array.ptr()) == 1 && PyArray_CheckExact(array.ptr());
         array = PyArray_BASE(as_array(array))) {
      if (PyArray_CHKFLAGS(as_array(array), NPY_ARRAY_OWNDATA)) return true;
    }
    return false;
  }

  nb::object copy_of(nb::handle array) const override {
    return checked(PyArray_NewCopy(as_array(array), NPY_KEEPORDER));
  }

  nb::object blueprint(nb::handle dtype, const Layout& /*layout*/,
                       Device /*device*/) const override {
    return unshared(dtype);
  }

  NewArray new_array(std::string_view op, nb::handle blueprint,
                     const Layout& layout) const override {
    const nb::object dtype = unshared(blueprint);
    nb::object array;
    if (dense_bytes(layout) < front_end::kMinCachedBytes) {
      array = checked(allocate_array(dtype, layout));
    } else {
      const nb::object usual_handler = checked(PyDataMem_SetHandler(cache_handler.ptr()));
      array = nb::steal(allocate_array(dtype, layout));
      if (!array.is_valid()) PyErr_Clear();
      checked(PyDataMem_SetHandler(usual_handler.ptr()));
      if (!array.is_valid()) fail_to_allocate(op, layout);
    }
    void* data = PyArray_DATA(as_array(array));
    return {std::move(array), data};
  }
};

constexpr NumPyLibrary kLibrary;

}  // namespace

void bind_numpy(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  cache_handler = checked(PyCapsule_New(&cache_allocator, "mem_handler", nullptr)).release();
  memmap_class = nb::getattr(nb::module_::import_("numpy"), "memmap").release();
  canonical_dtypes = nb::dict().release();
  module.def("set_array_placeholder",
             [](nb::type_object type) { array_placeholder = type.release(); });
}

const Library& numpy_library() { return kLibrary; }

bool is_numpy_array(nb::handle object) { return PyArray_Check(object.ptr()); }

bool overrides_numpys_functions(nb::handle object) {
  // A failed lookup is slow, and lists and scalars come often.
  if (PyList_CheckExact(object.ptr()) || PyArray_IsAnyScalar(object.ptr())) return false;
  const nb::object usual = numpy_array_class().attr("__array_function__");
  return !nb::getattr(object.type(), "__array_function__", usual).is(usual);
}

bool is_numpy_owner(nb::handle object) {
  return PyArray_CheckExact(object.ptr()) &&
         PyArray_CHKFLAGS(as_array(object), NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE);
}

bool is_numpy_scalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

bool is_numpy_dtype(nb::handle object) { return PyArray_DescrCheck(object.ptr()); }

bool has_fields(nb::handle dtype) { return PyDataType_HASFIELDS(as_descr(dtype)); }

nb::handle canonical_dtype(nb::handle dtype) {
  constexpr Py_ssize_t kMaxCanonicalDtypes = 1024;
  PyArray_Descr* descr = as_descr(dtype);
  if (PyDataType_METADATA(descr) != nullptr || PyDataType_HASFIELDS(descr)) return dtype;
  if (is_told_by_number(descr)) {
    if (!PyDataType_ISNOTSWAPPED(descr)) return dtype;
    // NumPy keeps these for good.
    return checked(as_object(PyArray_DescrFromType(descr->type_num)).ptr()).ptr();
  }
  if (descr->type_num < 0 || PyDict_Size(canonical_dtypes.ptr()) > kMaxCanonicalDtypes)
    return dtype;
  PyObject* known = PyDict_SetDefault(canonical_dtypes.ptr(), dtype.ptr(), dtype.ptr());
  if (known == nullptr) throw nb::python_error();
  return known;
}

nb::object numpy_view(nb::handle base, nb::handle dtype, const Layout& layout, void* data,
                      bool is_writable) {
  nb::object view = checked(PyArray_NewFromDescr(
      base ? Py_TYPE(base.ptr()) : &PyArray_Type, as_descr(dtype.inc_ref()),
      static_cast<int>(layout.shape.size()), layout.shape.data(), layout.strides.data(), data,
      is_writable ? NPY_ARRAY_WRITEABLE : 0, base.ptr()));
  if (base && PyArray_SetBaseObject(as_array(view), base.inc_ref().ptr()) < 0) {
    throw nb::python_error();
  }
  return view;
}

nb::object numpy_scalar(nb::handle dtype, void* cell) {
  // NumPy reads the cell through an array, for the dtypes that it does not know itself.
  const nb::object array = numpy_view({}, dtype, Layout(), cell, false);
  return checked(PyArray_Scalar(cell, as_descr(dtype), has_fields(dtype) ? nullptr : array.ptr()));
}

nb::handle numpy_array_class() { return as_object(&PyArray_Type); }

nb::handle numpy_record_class() { return as_object(&PyVoidArrType_Type); }

nb::handle scalar_class_of(nb::handle dtype) { return as_object(as_descr(dtype)->typeobj); }

nb::object read_numpy_scalar(nb::handle scalar, void* cell) {
  nb::object dtype = checked(as_object(PyArray_DescrFromScalar(scalar.ptr())).ptr());
  if (is_told_by_number(as_descr(dtype)) && PyDataType_ELSIZE(as_descr(dtype)) <= 16 &&
      PyArray_Pack(as_descr(dtype), cell, scalar.ptr()) != 0) {
    throw nb::python_error();
  }
  return dtype;
}

nb::object to_numpy_array(nb::handle object) { return checked(PyArray_FROM_O(object.ptr())); }

bool may_share_bytes(const MutableView& a, const MutableView& b) {
  // The search is a knapsack problem. Slices of one array take a few steps of it.
  constexpr int kMaxSteps = 1 << 20;
  const nb::object search = nb::module_::import_("numpy").attr("may_share_memory");
  return call_python(search, nb::make_tuple(bytes_of(a), bytes_of(b), kMaxSteps)).is(Py_True);
}

bool append_numpy_constant(nb::handle object, Key& key) {
  if (PyArray_DescrCheck(object.ptr())) {
    key.append_address(&PyArrayDescr_Type);
    kLibrary.append_dtype(object, key);
    return true;
  }
  if (!PyArray_CheckExact(object.ptr()) && !PyArray_IsScalar(object.ptr(), Generic)) return false;
  const nb::object array = checked(PyArray_FROM_O(object.ptr()));
  PyArrayObject* fields = as_array(array);
  if (PyArray_NBYTES(fields) > kMaxConstantBytes || PyDataType_REFCHK(PyArray_DESCR(fields))) {
    return false;
  }
  key.append_by_identity(object.type());
  kLibrary.append_dtype(kLibrary.dtype_of(array), key);
  key.append_bytes(PyArray_DIMS(fields), PyArray_NDIM(fields) * sizeof(npy_intp));
  const nb::object dense = checked(reinterpret_cast<PyObject*>(PyArray_GETCONTIGUOUS(fields)));
  key.append_bytes(PyArray_DATA(as_array(dense)), PyArray_NBYTES(fields));
  return true;
}

}  // namespace restride::python
