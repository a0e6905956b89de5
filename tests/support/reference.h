#pragma once

#include <cstdint>
#include <vector>

#include "restride/arguments.h"
#include "support/tensor.h"

// What each operator of value.h means, computed eagerly and cell by cell, with no code from the
// library. The arguments must be valid, and are not checked.

namespace restride::test::reference {

Tensor concat(const std::vector<Tensor>& inputs, std::int64_t axis, DType dtype);
Tensor stack(std::vector<Tensor> inputs, std::int64_t axis, DType dtype);
Tensor pad_stack(std::vector<Tensor> inputs, const Ints& shape, const Scalar& value);
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis);
Tensor slice(Tensor x, const std::vector<Range>& ranges, const Ints& axes = {});
Tensor dynamic_slice(Tensor x, const Tensor& starts, const Ints& sizes);
std::vector<Tensor> split_at(const Tensor& x, const Ints& points, std::int64_t axis);
Tensor pad(Tensor x, const std::vector<PadWidth>& widths, PadMode mode,
           const std::vector<PadValue>& values = {});
Tensor neg(Tensor x);
Tensor abs(const Tensor& x);
Tensor astype(const Tensor& x, DType dtype);
Tensor flip(Tensor x, const Ints& axes);
Tensor roll(Tensor x, const Ints& shifts, const Ints& axes);
Tensor tile(Tensor x, Ints counts);
Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis);
Tensor transpose(const Tensor& x, const Ints& axes);
Tensor broadcast_to(Tensor x, const Ints& shape);

/// `shape` has no -1.
Tensor reshape(Tensor x, Ints shape);

}  // namespace restride::test::reference
