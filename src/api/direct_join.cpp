#include "api/direct_join.h"

#include <algorithm>

#include "core/layout.h"
#include "cpu/dense_join.h"

namespace restride::front_end {
namespace {

constexpr std::int64_t kNotDense = -1;

/// The bytes of a tensor that is dense in C order and within the limits, or else kNotDense.
std::int64_t dense_bytes(Span<std::int64_t> shape, const std::int64_t* strides,
                         std::int64_t stride_unit, std::int64_t cell_bytes) {
  std::int64_t bytes = cell_bytes;
  bool is_empty = false;
  bool is_broadcast = false;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t extent = shape[axis];
    is_empty |= extent == 0;
    if (extent == 0 || extent == 1) continue;
    std::int64_t stride = 0;
    if (extent < 0 || __builtin_mul_overflow(strides[axis], stride_unit, &stride) ||
        (stride != bytes && stride != 0)) {
      return kNotDense;
    }
    is_broadcast |= stride == 0;
    bytes = size_product(bytes, extent);
  }
  // NumPy gives an empty array strides of 0.
  if (bytes > kMaxBytes || (is_broadcast && !is_empty)) return kNotDense;
  return is_empty ? 0 : bytes;
}

}  // namespace

DirectJoin::DirectJoin(Kind kind, DType dtype, std::size_t input_count, std::int64_t axis)
    : kind_(kind), dtype_(dtype), axis_(kind == Kind::kPadStack ? 0 : axis) {
  inputs_.reserve(input_count);
  numbers_.reserve(input_count + 1);
}

bool DirectJoin::start(Span<std::int64_t> shape) {
  const std::int64_t rank = std::ssize(shape) + (kind_ == Kind::kConcat ? 0 : 1);
  if (dtype_.kind() >= DType::kOpaque || dtype_ == DType::kFloat4Packed ||
      rank > std::int64_t{kMaxRank} || axis_ < -rank || axis_ >= rank ||
      (kind_ == Kind::kPadStack && shape.empty())) {
    return false;
  }
  if (axis_ < 0) axis_ += rank;
  shape_ = Dims(shape.begin(), shape.end());
  rows_ = cell_count({shape.data(), static_cast<std::size_t>(axis_)});
  if (kind_ == Kind::kConcat) shape_[axis_] = 0;
  if (kind_ != Kind::kPadStack) numbers_.push_back(0);
  return rows_ > 0;
}

[[gnu::always_inline]] inline bool DirectJoin::add_shape(Span<std::int64_t> shape,
                                                         std::int64_t bytes) {
  if (shape.size() != shape_.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (kind_ == Kind::kPadStack) {
      numbers_.push_back(shape[axis]);
      shape_[axis] = std::max(shape_[axis], shape[axis]);
    } else if (kind_ == Kind::kConcat && axis == static_cast<std::size_t>(axis_)) {
      shape_[axis] = size_sum(shape_[axis], shape[axis]);
    } else if (shape[axis] != shape_[axis]) {
      return false;
    }
  }
  if (kind_ != Kind::kPadStack) {
    numbers_.push_back(size_sum(numbers_.back(), rows_ == 1 ? bytes : bytes / rows_));
  }
  return true;
}

bool DirectJoin::add(const void* data, Span<std::int64_t> shape, const std::int64_t* strides,
                     std::int64_t stride_unit) {
  const std::int64_t bytes = dense_bytes(shape, strides, stride_unit, dtype_.size());
  if (bytes == kNotDense || (data == nullptr && bytes > 0) || (inputs_.empty() && !start(shape))) {
    return false;
  }
  inputs_.push_back(static_cast<const char*>(data));
  return add_shape(shape, bytes);
}

bool DirectJoin::pad_to(Span<std::int64_t> shape, const Scalar& value) {
  if (!shape.empty()) {
    if (!std::equal(shape_.begin(), shape_.end(), shape.begin(), shape.end(), std::less_equal())) {
      return false;
    }
    shape_ = Dims(shape.begin(), shape.end());
  }
  try {
    constant_ = to_constant("pad_stack", value, dtype_);
  } catch (const Error&) {
    return false;
  }
  return true;
}

std::optional<Layout> DirectJoin::finish() {
  if (inputs_.empty()) return std::nullopt;
  Dims shape = shape_;
  if (kind_ != Kind::kConcat) shape.insert(shape.begin() + axis_, std::ssize(inputs_));
  result_bytes_ = dtype_.size();
  for (const std::int64_t extent : shape) result_bytes_ = size_product(result_bytes_, extent);
  if (result_bytes_ == 0 || result_bytes_ > kMaxBytes) return std::nullopt;
  const bool is_fast = kind_ == Kind::kPadStack
                           ? cpu::DensePadStack{inputs_, numbers_, shape_, constant_}.is_fast()
                           : cpu::DenseConcat{inputs_, numbers_, rows_}.is_fast();
  return is_fast ? std::optional(Layout(dtype_, shape)) : std::nullopt;
}

std::int64_t DirectJoin::bytes_of_input(std::size_t number) const {
  if (kind_ != Kind::kPadStack) return rows_ * (numbers_[number + 1] - numbers_[number]);
  return dtype_.size() * cell_count({&numbers_[number * shape_.size()], shape_.size()});
}

bool DirectJoin::overlaps(const void* out) const {
  const auto bytes_at = [](const void* data, std::int64_t bytes) {
    // Without its top byte, which may hold a tag, an address leaves room for the sum.
    const auto first =
        static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data) % kMaxBytes);
    return Interval{first, first + bytes};
  };
  const Interval written = bytes_at(out, result_bytes_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (written.meets(bytes_at(inputs_[i], bytes_of_input(i)))) return true;
  }
  return false;
}

void DirectJoin::run(void* out) const {
  if (kind_ == Kind::kPadStack) {
    cpu::DensePadStack{inputs_, numbers_, shape_, constant_}.run(static_cast<char*>(out));
  } else {
    cpu::DenseConcat{inputs_, numbers_, rows_}.run(static_cast<char*>(out));
  }
}

}  // namespace restride::front_end
