#include "restride/view.h"

#include "core/dtype_traits.h"
#include "core/fail.h"
#include "core/layout.h"

namespace restride {
namespace {

constexpr std::string_view kOp = "view";

Dims strides_in_bytes(Span<std::int64_t> strides, std::int64_t element_bytes) {
  const std::int64_t limit = kMaxBytes / element_bytes;
  Dims bytes;
  for (const std::int64_t stride : strides) {
    if (stride < -limit || stride > limit) {
      fail(ErrorKind::kValue, kOp, "strides is ", strides, ", but none may exceed 2^56 bytes");
    }
    bytes.push_back(stride * element_bytes);
  }
  return bytes;
}

}  // namespace

Layout detail::typed_layout(const Elements& elements, const IntegerList& given_shape,
                            const IntegerList* given_strides) {
  const DType dtype = elements.dtype;
  const auto element_bytes = static_cast<std::int64_t>(elements.element_bytes);
  if (dtype.size() != element_bytes * units_per_byte(dtype)) {
    fail(ErrorKind::kType, kOp, "kDTypeOf gives ", dtype, " for a type of size ", element_bytes,
         ", but its cells have another size");
  }
  const Span<std::int64_t> shape = given_shape.checked(kOp, "shape");
  check_shape(kOp, "the view", shape, dtype);
  const Dims strides = given_strides != nullptr ? Dims(given_strides->checked(kOp, "strides"))
                                                : dense_strides(shape, 1);
  if (strides.size() != shape.size()) {
    fail(ErrorKind::kValue, kOp, "strides is ", strides,
         ", but must have one entry for each axis of the shape ", shape);
  }
  Layout layout(dtype, shape, strides_in_bytes(strides, element_bytes));
  check_layout(kOp, "the view", layout);
  if (!elements.count) return layout;

  const Interval bytes = footprint(layout);
  if (bytes.lo < 0 || static_cast<std::size_t>(bytes.hi / element_bytes) > *elements.count) {
    fail(ErrorKind::kValue, kOp, "the shape ", shape,
         given_strides != nullptr ? to_text(" with strides ", strides) : "", " reaches elements ",
         bytes.lo / element_bytes, " to ", bytes.hi / element_bytes - 1, ", but the range has ",
         *elements.count, " elements");
  }
  return layout;
}

}  // namespace restride
