#include "cuda/operation.h"

#include <algorithm>
#include <cstring>

namespace restride::cuda {
namespace {

std::uint64_t repeated(std::uint64_t pattern, std::int64_t bytes) {
  for (; bytes < 8; bytes *= 2) pattern |= pattern << 8 * bytes;
  return pattern;
}

/// `bits` in the last byte of each cell.
std::uint64_t in_last_bytes(std::uint64_t bits, std::int64_t size) {
  return repeated(bits << 8 * (size - 1), size);
}

/// Folds neg or abs into the masks, which act on the result.
void add_sign_step(Operation& operation, Step step, unsigned sign) {
  const std::uint64_t signs = in_last_bytes(sign, operation.dst_size);
  if (step.op == Step::kAbs) operation.keep = ~signs;
  operation.flip = step.op == Step::kNeg ? operation.flip ^ signs : 0;
}

bool is_common_float(DType::Kind kind) {
  return kind == DType::kFloat16 || kind == DType::kBFloat16 || kind == DType::kFloat32;
}

/// At most one cast, to a common float, and otherwise only steps on the signs of such floats. Those
/// commute with the cast.
bool is_float_cast(DType from, const Steps& steps, DType to) {
  const bool small_integer = is_integer(from.kind()) && from.size() <= 4;
  if (!small_integer && !is_common_float(from.kind())) return false;
  DType::Kind kind = from.kind();
  int casts = 0;
  for (const Step step : steps) {
    if (!is_common_float(step.result)) return false;
    casts += step.op == Step::kCast;
    kind = step.result;
  }
  return is_common_float(to.kind()) && casts + (kind != to.kind()) <= 1;
}

Operation with_sign_steps(Operation operation, const Steps& steps, DType dtype) {
  for (const Step step : steps) {
    if (step.op != Step::kCast) add_sign_step(operation, step, sign_bits(dtype.kind()));
  }
  return operation;
}

}  // namespace

Operation number_operation_of(DType from, const Steps& steps, DType to) {
  Operation operation;
  operation.from = from.kind();
  operation.to = to.kind();
  operation.src_size = from.size();
  operation.dst_size = to.size();
  if (is_float_cast(from, steps, to)) {
    operation.code = Operation::kFloatCast;
    return with_sign_steps(operation, steps, to);
  }
  operation.code = Operation::kSteps;
  operation.steps = steps;
  return operation;
}

Operation operation_of(DType from, const Steps& steps, DType to) {
  if (from != to) return number_operation_of(from, steps, to);
  Operation operation;
  if (to == DType::kFloat4Packed) {
    operation.code = Operation::kLowNibbles;
    return with_sign_steps(operation, steps, to);
  }
  if (steps.empty()) return operation;

  operation.src_size = operation.dst_size = DType(real_kind(to.kind())).size();
  const auto on_signs = [&](Step step) { return is_sign_step(step, to.kind()); };
  if (std::all_of(steps.begin(), steps.end(), on_signs)) {
    return with_sign_steps(operation, steps, to);
  }
  const Step::Op first = steps.begin()->op;
  if (steps.size() > 1 || first == Step::kCast || !is_integer(to.kind())) {
    return number_operation_of(from, steps, to);
  }
  if (first == Step::kAbs && is_unsigned_integer(to.kind())) return {};
  operation.code = first == Step::kNeg ? Operation::kIntegerNeg : Operation::kIntegerAbs;
  operation.flip = in_last_bytes(0x80, to.size());
  return operation;
}

Operation operation_of(Span<unsigned char> constant, DType dtype) {
  Operation operation;
  for (std::size_t period = 1; period <= 8 && constant.size() % period == 0; period *= 2) {
    if (!std::equal(constant.begin() + period, constant.end(), constant.begin())) continue;
    std::uint64_t pattern = 0;
    std::memcpy(&pattern, constant.data(), period);
    operation.code = dtype == DType::kFloat4Packed ? Operation::kLowNibbles : Operation::kFill;
    operation.keep = 0;
    operation.flip = repeated(pattern, static_cast<std::int64_t>(period));
    operation.src_size = operation.dst_size = period;
    break;
  }
  return operation;
}

}  // namespace restride::cuda
