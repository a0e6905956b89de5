#include "support/random_formula.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "restride/arithmetic.h"
#include "support/cell.h"
#include "support/random_tensor.h"
#include "support/reference.h"

namespace restride::test {
namespace {

using enum DType::Kind;

/// A value in the graph, and the cells that it should have.
struct Both {
  Value value;
  Tensor tensor;
};

bool is_float(DType dtype) { return dtype != kBool && !is_integer(dtype); }

template <class T>
T cell_as(const Tensor& x, std::int64_t index, DType wide) {
  T value = {};
  cast_cell(x.dtype, x.cell(index), wide, reinterpret_cast<std::byte*>(&value));
  return value;
}

template <class T>
T of_floats(char op, T a, T b) {
  switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case 'r': return std::sqrt(a);
    // The graph adds 0 to these, since either zero is right.
    case 'm': return std::isnan(a) || std::isnan(b) ? NAN : std::min(a, b) + 0;
    case 'M': return std::isnan(a) || std::isnan(b) ? NAN : std::max(a, b) + 0;
    case '=': return a == b;
    case '!': return a != b;
    case '<': return a < b;
    default: return a >= b;
  }
}

std::uint64_t of_integers(char op, std::uint64_t a, std::uint64_t b, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  const bool is_less = is_signed ? std::int64_t(a) < std::int64_t(b) : a < b;
  const bool shifts_all = b >= std::uint64_t(8 * dtype.size());
  switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case '~': return dtype == kBool ? a ^ 1 : ~a;
    case 'L': return shifts_all ? 0 : a << b;
    case 'R': return is_signed ? std::int64_t(a) >> (shifts_all ? 63 : b) : shifts_all ? 0 : a >> b;
    case 'm': return is_less ? a : b;
    case 'M': return is_less ? b : a;
    case '=': return a == b;
    case '!': return a != b;
    case '<': return is_less;
    default: return !is_less;
  }
}

Tensor computed(char op, const Tensor& a, const Tensor& b, DType dtype) {
  Tensor result(dtype, a.shape);
  const auto put = [&](std::int64_t i, auto value, DType wide) {
    cast_cell(wide, reinterpret_cast<const std::byte*>(&value), dtype, result.cell(i));
    result.slack[i] = is_float(dtype) ? Slack::kAnyNan : Slack::kNone;
  };
  const DType integer = is_signed_integer(a.dtype) ? kInt64 : kUInt64;
  for (std::int64_t i = 0; i < a.cells(); ++i) {
    if (a.dtype == kFloat64) {
      put(i, of_floats(op, cell_as<double>(a, i, kFloat64), cell_as<double>(b, i, kFloat64)), kFloat64);
    } else if (is_float(a.dtype)) {
      put(i, of_floats(op, cell_as<float>(a, i, kFloat32), cell_as<float>(b, i, kFloat32)), kFloat32);
    } else {
      put(i, of_integers(op, cell_as<std::uint64_t>(a, i, integer), cell_as<std::uint64_t>(b, i, integer), a.dtype), kUInt64);
    }
  }
  return result;
}

Value computed(char op, const Value& a, const Value& b) {
  switch (op) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case 'r': return sqrt(a);
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case '~': return ~a;
    case 'L': return a << b;
    case 'R': return a >> b;
    case 'm': return minimum(a, b) + 0;
    case 'M': return maximum(a, b) + 0;
    case '=': return a == b;
    case '!': return a != b;
    case '<': return a < b;
    default: return a >= b;
  }
}

/// All its values have one shape, but for those that a move makes on its way.
class Writer {
 public:
  explicit Writer(std::uint64_t seed) : random_(seed) {
    const std::int64_t cells = random_.log_between(1, random_.percent(15) ? 30'000 : 1500);
    shape_ = random_shape(random_, random_.between(1, 4), cells);
    usual_ = any_dtype();
    case_.description = "seed " + std::to_string(seed) + " on " + to_string(shape_) + ":";
  }

  Case write() && {
    values_.push_back(input(shape_));
    for (std::int64_t left = random_.log_between(1, 24); left > 0; --left) {
      values_.push_back(random_.percent(30) ? moved(recent()) : arithmetic());
    }
    for (std::int64_t left = random_.log_between(1, 3); left > 0; --left) {
      const Both result = rearranged(case_.outputs.empty() ? values_.back() : recent());
      Tensor expected = result.tensor;
      if (is_float(expected.dtype)) expected.slack.assign(expected.slack.size(), Slack::kAnyNan);
      const Layout layout = random_layout(random_, expected.dtype, expected.shape, {.overlapping = false});
      case_.outputs.push_back({result.value, layout, {random_.percent(50)}, std::move(expected)});
      note("to " + to_string(layout));
    }
    return std::move(case_);
  }

 private:
  void note(const std::string& text) { case_.description += " " + text + ";"; }

  DType any_dtype() {
    return random_.percent(40) ? random_.pick({kFloat32, kFloat64})
                               : static_cast<DType::Kind>(random_.between(kBool, kFloat64));
  }

  Both input(const Ints& shape) {
    const DType dtype = random_.percent(80) ? usual_ : any_dtype();
    const Layout layout = random_layout(random_, dtype, shape, {.overlapping = false});
    Tensor tensor = random_tensor(random_, dtype, shape);
    // Random bits would be huge or tiny, and most counts would shift everything out.
    if (random_.percent(70) || dtype == kBool) {
      for (std::int64_t i = 0; i < tensor.cells(); ++i) {
        const double value = double(random_.between(0, 900)) / 100 - (has_neg(dtype) && is_float(dtype) ? 3 : 0);
        const double cell = dtype == kBool ? value > 4 : value;
        cast_cell(kFloat64, reinterpret_cast<const std::byte*>(&cell), dtype, tensor.cell(i));
      }
    }
    case_.inputs.push_back({Value(layout), layout, {random_.percent(50)}, tensor});
    note("from " + to_string(layout));
    return {case_.inputs.back().value, std::move(tensor)};
  }

  const Both& recent() {
    return values_[values_.size() - random_.log_between(1, std::ssize(values_))];
  }

  /// It may be one that the operation has to broadcast.
  Both operand(DType dtype) {
    if (random_.percent(55)) return cast(recent(), dtype);
    Ints shape = shape_;
    if (random_.percent(50)) {
      for (std::int64_t& extent : shape) extent = random_.percent(60) ? 1 : extent;
      shape.erase(shape.begin(), shape.begin() + random_.between(0, std::ssize(shape)));
    }
    const Both x = cast(input(shape), dtype);
    return {x.value, reference::broadcast_to(x.tensor, shape_)};
  }

  static Both cast(const Both& x, DType dtype) {
    return {astype(x.value, dtype), x.tensor.dtype == dtype ? x.tensor : reference::astype(x.tensor, dtype)};
  }

  Both arithmetic() {
    const Both first = random_.percent(10) ? cast(recent(), any_dtype()) : recent();
    const DType dtype = first.tensor.dtype;
    if (dtype == kBool && random_.percent(60)) return chosen(first);
    if (has_neg(dtype) && random_.percent(6)) return {-first.value, reference::neg(first.tensor)};
    if (has_abs(dtype) && random_.percent(4)) return {abs(first.value), reference::abs(first.tensor)};
    const std::string ops = dtype == kBool    ? "+*&|^~mM=!<G"
                            : is_float(dtype) ? "+++---****/rmM=!<G"
                                              : "++--**&|^~LRmM=!<G";
    const char op = ops[random_.between(0, std::ssize(ops) - 1)];
    const bool is_unary = op == 'r' || op == '~';
    const Both second = is_unary ? first : operand(dtype);
    note(std::string(1, op) + " " + dtype.name());
    const bool swaps = random_.percent(40);
    const Both& a = swaps ? second : first;
    const Both& b = swaps ? first : second;
    const Value value = computed(op, a.value, b.value);
    return {value, computed(op, a.tensor, b.tensor, value.dtype())};
  }

  Both chosen(const Both& condition) {
    const Both a = operand(usual_);
    Both b = operand(usual_);
    for (std::int64_t i = 0; i < a.tensor.cells(); ++i) {
      if (*condition.tensor.cell(i) == std::byte{0}) continue;
      std::memcpy(b.tensor.cell(i), a.tensor.cell(i), usual_.size());
    }
    note("where");
    return {where(condition.value, a.value, b.value), b.tensor};
  }

  std::int64_t any_axis() { return random_.between(0, std::ssize(shape_) - 1); }

  Both padded(const Both& x, std::int64_t axis) {
    std::vector<PadWidth> widths(shape_.size());
    widths[axis] = {random_.between(1, 2), random_.between(0, 2)};
    const PadMode mode = random_.pick({PadMode::kConstant, PadMode::kEdge, PadMode::kSymmetric, PadMode::kWrap});
    return {pad(x.value, widths, mode), reference::pad(x.tensor, widths, mode)};
  }

  static Both sliced(const Both& x, std::int64_t axis, const Range& range) {
    return {slice(x.value, {range}, {axis}), reference::slice(x.tensor, {range}, {axis})};
  }

  static Both reshaped(const Both& x, const Ints& shape) {
    return {reshape(x.value, shape), reference::reshape(x.tensor, shape)};
  }

  static Both joined(const Both& a, const Both& b, std::int64_t axis) {
    const Both other = cast(b, a.tensor.dtype);
    return {concat({a.value, other.value}, axis), reference::concat({a.tensor, other.tensor}, axis, a.tensor.dtype)};
  }

  Both transposed(const Both& x) {
    const Ints order = random_.permutation(std::ssize(shape_));
    return {transpose(x.value, order), reference::transpose(x.tensor, order)};
  }

  /// A move that keeps the shape.
  Both moved(const Both& x) {
    const std::int64_t axis = any_axis();
    const std::int64_t extent = shape_[axis];
    const std::int64_t kind = random_.between(0, 6);
    note("move " + std::to_string(kind) + " on " + std::to_string(axis));
    const std::int64_t shift = random_.percent(70) ? random_.pick({-1, 1}) : random_.between(0, extent);
    const std::int64_t start = random_.between(0, 1);
    const std::int64_t cut = random_.between(0, extent);
    switch (kind) {
      case 0: return {flip(x.value, {axis}), reference::flip(x.tensor, {axis})};
      case 1: return sliced(padded(x, axis), axis, {start, start + extent});
      case 2: return reshaped(transposed(x), shape_);
      case 3: return joined(sliced(x, axis, {0, cut}), sliced(recent(), axis, {cut}), axis);
      case 4: return sliced(joined(x, recent(), axis), axis, {start, std::nullopt, 2});
      default: return {roll(x.value, {shift}, {axis}), reference::roll(x.tensor, {shift}, {axis})};
    }
  }

  /// What a result may go through on its way out.
  Both rearranged(const Both& x) {
    const std::int64_t kind = random_.between(0, 11);
    note("out " + std::to_string(kind));
    const std::int64_t axis = any_axis();
    switch (kind) {
      case 0: return transposed(x);
      case 1: return padded(x, axis);
      case 2: return cast(x, any_dtype());
      case 3: return sliced(transposed(x), axis, {random_.between(0, 1), std::nullopt, random_.between(1, 2)});
      case 4: {
        const Both other = cast(recent(), x.tensor.dtype);
        const std::int64_t at = random_.between(0, std::ssize(shape_));
        return {stack({x.value, other.value}, at), reference::stack({x.tensor, other.tensor}, at, x.tensor.dtype)};
      }
      default: return x;
    }
  }

  Random random_;
  Ints shape_;
  DType usual_;
  std::vector<Both> values_;
  Case case_;
};

}  // namespace

Case random_formula(std::uint64_t seed) { return Writer(seed).write(); }

}  // namespace restride::test
