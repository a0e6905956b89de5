#include "record/array_type.h"

#include <array>
#include <unordered_map>

#include "arrays/numpy_arrays.h"

namespace restride::python {
namespace {

using Words = detail::SmallVector<std::int64_t, 16>;

/// The types that exist. Each takes itself out when its last user drops it.
auto& living_types() {
  using Cache = front_end::Cache;
  static auto& types =
      *new std::unordered_map<Span<std::int64_t>, ArrayType*, Cache::Hash, Cache::Equal>;
  return types;
}

/// The type of an argument may have no user between two calls, so the latest are kept for a while.
void keep_for_a_while(const Ref<ArrayType>& type) {
  static auto& latest = *new std::array<Ref<ArrayType>, 256>;
  latest[type->id % latest.size()] = type;
}

Words words_of(const ArrayType::Traits& traits, Span<std::int64_t> shape,
               const std::int64_t* strides, std::int64_t stride_unit) {
  Words words = {reinterpret_cast<std::intptr_t>(traits.dtype.ptr()),
                 std::int64_t{traits.device.index} << 8 | traits.device.kind << 2 |
                     traits.requires_grad << 1 | traits.is_scalar};
  if (traits.library == &numpy_library() && has_fields(traits.dtype)) {
    words[1] ^= PyObject_Hash(traits.dtype.ptr());  // Its fields may have been renamed.
    PyErr_Clear();
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t stride = 0;
    // Only a stride that is never stepped along can be this large.
    if (__builtin_mul_overflow(strides[axis], stride_unit, &stride)) stride = 0;
    words.push_back(shape[axis]);
    words.push_back(stride);
  }
  return words;
}

Ref<ArrayType> make_type(const ArrayType::Traits& traits, DType cells, const Words& words) {
  Layout layout;
  layout.dtype = cells;
  for (std::size_t i = 2; i < words.size(); i += 2) {
    layout.shape.push_back(words[i]);
    layout.strides.push_back(words[i + 1]);
  }
  check_layout("fuse", "an array", layout);
  Ref<ArrayType> type = new ArrayType;
  type->id = new_id();
  type->traits = traits;
  type->dtype = nb::borrow(traits.dtype);
  type->bytes = static_cast<std::int64_t>(dense_bytes(layout));
  type->footprint = footprint(layout);
  type->is_in_c_order = layout.strides == dense_strides(layout.shape, cells.size());
  type->layout = std::move(layout);
  type->key.assign(words.begin(), words.end());
  living_types().emplace(type->key, type.get());
  keep_for_a_while(type);
  return type;
}

}  // namespace

std::int64_t new_id() {
  static std::int64_t last = 0;
  return ++last;
}

Ref<ArrayType> ArrayType::of(const Traits& traits, const Layout& layout) {
  const Words words = words_of(traits, layout.shape, layout.strides.data(), 1);
  const auto known = living_types().find(words);
  return known != living_types().end() ? known->second : make_type(traits, layout.dtype, words);
}

Ref<ArrayType> ArrayType::of(const Library& library, const ArrayFacts& facts) {
  const nb::handle dtype =
      &library == &numpy_library() ? canonical_dtype(facts.dtype) : facts.dtype;
  const Traits traits = {&library, facts.device, dtype, facts.requires_grad};
  const Words words = words_of(traits, {facts.shape, static_cast<std::size_t>(facts.rank)},
                               facts.strides, facts.stride_unit);
  if (const auto known = living_types().find(words); known != living_types().end()) {
    return known->second;
  }
  try {
    return make_type(traits, library.cell_type(dtype), words);
  } catch (const Error&) {
    return {};
  }
}

ArrayType::~ArrayType() { living_types().erase(key); }

bool ArrayType::is_tensor() const { return traits.library != &numpy_library(); }

}  // namespace restride::python
