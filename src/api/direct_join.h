#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/constant.h"
#include "restride/restride.h"

namespace restride::front_end {

/// A concat, a stack or a padded stack that runs on the CPU without a plan. That works for inputs
/// of one dtype that are dense in C order, and an output that is so too.
///
/// It reports no errors. Where a function returns false, the caller makes a plan instead, which
/// either does the call or says what is wrong with it.
class DirectJoin {
 public:
  enum class Kind { kConcat, kStack, kPadStack };

  /// `axis` is unused for a padded stack.
  DirectJoin(Kind kind, DType dtype, std::size_t input_count, std::int64_t axis);

  /// Adds the next input, whose strides count `stride_unit` bytes.
  bool add(const void* data, Span<std::int64_t> shape, const std::int64_t* strides,
           std::int64_t stride_unit);

  /// For a padded stack, after the last input. The arguments are those of pad_stack().
  bool pad_to(Span<std::int64_t> shape, const Scalar& value);

  /// The layout of the result, after the last input and pad_to().
  std::optional<Layout> finish();

  /// Whether memory of the result's size at `out` shares a byte with an input.
  bool overlaps(const void* out) const;

  void run(void* out) const;

 private:
  bool start(Span<std::int64_t> shape);
  bool add_shape(Span<std::int64_t> shape, std::int64_t bytes);
  std::int64_t bytes_of_input(std::size_t number) const;

  Kind kind_;
  DType dtype_;
  std::int64_t axis_;
  /// For a concat that of the result so far, and otherwise that of one slot.
  Dims shape_;
  /// The product of the extents before the axis.
  std::int64_t rows_ = 1;
  std::int64_t result_bytes_ = 0;
  detail::SmallVector<const char*, 32> inputs_;
  /// DenseConcat::starts, or DensePadStack::shapes.
  detail::SmallVector<std::int64_t, 64> numbers_;
  Constant constant_;
};

}  // namespace restride::front_end
