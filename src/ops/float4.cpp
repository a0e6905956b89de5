#include "ops/float4.h"

#include "core/layout.h"
#include "ops/operand.h"

// A kernel casts whole bytes only, with a value in the low half of each. So these casts have two
// steps: such a cast, and moves of half-bytes. The same workspace bytes are read now as kFloat4Pair
// and now as kFloat4Packed. In the examples, a byte is written as [low half, high half].

namespace restride::ops {
namespace {

/// The memory of `x`, once that is dense, as one axis of `cells` other cells.
Value reinterpreted(const Value& x, DType dtype, std::int64_t cells) {
  return graph::Node::make(dtype, {cells}, graph::Reinterpret{}, {x});
}

/// Casts each byte's low half, or to the low half of a byte.
Value cast_bytewise(const Value& x, DType dtype) {
  return graph::Node::make(dtype, x.shape(), CellOp{CellOp::kCast, dtype.kind()}, {x});
}

}  // namespace

// The values a b c d are rounded to [a 0] [b 0] [c 0] [d 0]. Every second half-byte of that gives
// [a b] [c d].
Value packed_to_float4(const Value& x, DType dtype, Dims shape) {
  const std::int64_t count = cell_count(x.shape());
  if (count == 0) return empty(dtype, std::move(shape));
  const Value bytes = cast_bytewise(x, DType::kFloat4E2M1Fn);
  const Value halves = reinterpreted(bytes, DType::kFloat4Packed, 2 * count);
  const Value values = slice(halves, Range{.step = 2});
  return reshaped(dtype == DType::kFloat4Pair ? reinterpreted(values, dtype, count / 2) : values,
                  std::move(shape));
}

// Without its first value, [a b] [c d] becomes [b c] [d ?]. Interleaving the bytes of those two
// gives [a b] [b c] [c d] [d ?], whose low halves are a b c d.
Value unpacked_from_float4(const Value& x, DType dtype, Dims shape) {
  const std::int64_t count = cell_count(shape);
  if (count == 0) return empty(dtype, std::move(shape));
  const std::int64_t byte_count = ceil_div(count, 2);
  const bool has_pairs = x.dtype() == DType::kFloat4Pair;
  const Value values = has_pairs ? reinterpreted(x, DType::kFloat4Packed, count) : flattened(x);
  const Value even = has_pairs ? flattened(x) : reinterpreted(x, DType::kFloat4Pair, byte_count);
  const Value without_first = pad(values, {-1, count % 2});
  const Value odd = reinterpreted(without_first, DType::kFloat4Pair, byte_count);
  const Value bytes = narrowed(flattened(stack({even, odd}, 1)), 0, {0, count});
  return reshaped(cast_bytewise(bytes, dtype), std::move(shape));
}

}  // namespace restride::ops
