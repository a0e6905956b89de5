#include "cpu/run/indices.h"

#include <algorithm>
#include <atomic>

#include "core/fail.h"
#include "core/layout.h"
#include "core/number.h"
#include "cpu/kernel_set.h"
#include "cpu/tuning.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

template <class Integer>
void widen(const char* indices, std::int64_t step, std::int64_t count, std::int64_t* widened) {
  const auto widen_at = [&](auto known_step) {
    for (std::int64_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
      widened[i] = static_cast<std::int64_t>(load_unaligned<Integer>(indices + i * known_step));
    }
  };
  // With a constant step, the compiler uses vectors.
  if (step == sizeof(Integer)) return widen_at(std::integral_constant<int, sizeof(Integer)>());
  widen_at(step);
}

/// The indices as runs of evenly spaced ones, in C order.
class Runs {
 public:
  Runs(const char* indices, const Layout& layout)
      : indices_(indices), layout_(layout), outer_axes_(layout.shape.size()) {
    for (; outer_axes_ > 0; --outer_axes_) {
      const std::int64_t extent = layout.shape[outer_axes_ - 1];
      const std::int64_t stride = layout.strides[outer_axes_ - 1];
      if (extent == 1) continue;
      if (length_ == 1) step_ = stride;
      if (stride != length_ * step_) break;
      length_ *= extent;
    }
  }

  /// Where the index lies that has this number in C order.
  const char* address(std::int64_t number) const {
    if (number < length_) return indices_ + number * step_;
    std::int64_t offset = number % length_ * step_;
    number /= length_;
    for (std::size_t axis = outer_axes_; axis-- > 0; number /= layout_.shape[axis]) {
      offset += number % layout_.shape[axis] * layout_.strides[axis];
    }
    return indices_ + offset;
  }

  bool any_outside(Interval numbers, Interval allowed) const {
    std::int64_t chunk[kIndicesPerChunk];
    const bool is_dense = are_dense_words(layout_.dtype, step_);
    while (!numbers.empty()) {
      std::int64_t count = std::min(numbers.size(), length_ - numbers.lo % length_);
      const char* words = address(numbers.lo);
      if (!is_dense) {
        count = std::min(count, kIndicesPerChunk);
        widen_indices(words, layout_.dtype, step_, count, chunk);
        words = reinterpret_cast<const char*>(chunk);
      }
      if (kernels().any_outside(words, count, allowed.lo, allowed.hi - 1)) return true;
      numbers.lo += count;
    }
    return false;
  }

 private:
  const char* indices_;
  const Layout& layout_;
  std::size_t outer_axes_;
  std::int64_t length_ = 1;
  std::int64_t step_ = 0;
};

/// As "indices[3, 1]".
std::string name_of_index(const Dims& shape, std::int64_t number) {
  std::string place;
  for (std::size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) {
    place.insert(0, to_text(axis > 0 ? ", " : "", number % shape[axis]));
  }
  return shape.empty() ? "the index" : to_text("indices[", place, "]");
}

}  // namespace

void widen_indices(const char* indices, DType dtype, std::int64_t step, std::int64_t count,
                   std::int64_t* widened) {
  switch (dtype.kind()) {
    case DType::kInt8: return widen<std::int8_t>(indices, step, count, widened);
    case DType::kInt16: return widen<std::int16_t>(indices, step, count, widened);
    case DType::kInt32: return widen<std::int32_t>(indices, step, count, widened);
    case DType::kUInt8: return widen<std::uint8_t>(indices, step, count, widened);
    case DType::kUInt16: return widen<std::uint16_t>(indices, step, count, widened);
    case DType::kUInt32: return widen<std::uint32_t>(indices, step, count, widened);
    default: return widen<std::int64_t>(indices, step, count, widened);
  }
}

std::optional<std::string> find_bad_index(const char* indices, const Layout& layout,
                                          Interval allowed) {
  // A uint64 of 2^63 or more reads as a negative number, which must not count from the back.
  const bool is_signed = is_signed_integer(layout.dtype.kind());
  if (!is_signed) allowed.lo = 0;
  const Runs runs(indices, layout);
  const std::int64_t count = cell_count(layout.shape);
  std::atomic<bool> has_bad_one = false;
  runtime::share_out(count * kCostPerCheckedIndex,
                     runtime::threads_for(count * kCostPerCheckedIndex), [&](Interval costs) {
                       const Interval numbers = {costs.lo / kCostPerCheckedIndex,
                                                 costs.hi / kCostPerCheckedIndex};
                       if (runs.any_outside(numbers, allowed)) has_bad_one = true;
                     });

  for (std::int64_t number = 0; has_bad_one && number < count; ++number) {
    std::int64_t index = 0;
    widen_indices(runs.address(number), layout.dtype, 0, 1, &index);
    if (index >= allowed.lo && index < allowed.hi) continue;
    const std::string found =
        to_text(name_of_index(layout.shape, number), " is ",
                is_signed ? to_text(index) : to_text(static_cast<std::uint64_t>(index)));
    if (allowed.hi == 0) return found + ", but the axis has no cells";
    return to_text(found, ", but must be from ", allowed.lo, " to ", allowed.hi - 1,
                   " for an axis of ", allowed.hi, allowed.hi == 1 ? " cell" : " cells");
  }
  return std::nullopt;
}

}  // namespace restride::cpu
