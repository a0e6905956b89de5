#include "support/random_case.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "restride/operators.h"
#include "support/random_arguments.h"
#include "support/reference.h"

namespace restride::test {
namespace {

constexpr std::int64_t kTinyCells = 64;
constexpr std::int64_t kMediumBytes = std::int64_t{64} << 10;

/// How many times larger than the first input a chain's tensors may grow.
constexpr std::int64_t kMaxGrowth = 16;

/// Draws of an operator and its arguments before a chain ends early.
constexpr int kAttempts = 20;

/// A tensor of the chain, as the library and as the reference see it.
struct Node {
  Value value;
  Tensor tensor;
  std::string name;
};

using Inputs = Span<View>;
using Outputs = Span<MutableView>;

template <class T>
bool contains(const std::vector<T>& items, const T& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

/// Grows one case. Each try_*() draws arguments for an operator on the chain's newest node, and
/// applies it unless the options forbid the result.
class Generator {
 public:
  Generator(std::uint64_t seed, const CaseOptions& options) : random_(seed), options_(options) {
    case_.description = "seed " + std::to_string(seed) + "\n";
  }

  Case generate() && {
    chain_.push_back(first_input());
    const std::int64_t length = single() ? 1 : random_.between(2, options_.max_operators);
    case_.one_shot = [](Inputs in, Outputs out) { restride::copy(in[0], out[0]); };
    for (std::int64_t step = 0; step < length; ++step) {
      for (int attempt = 0; attempt < kAttempts; ++attempt) {
        if (try_operator(random_.pick(options_.operators))) break;
      }
    }
    if (!single()) case_.one_shot = nullptr;
    if (!single() && options_.several_outputs && random_.percent(10)) {
      add_output(random_.pick(chain_));
    }
    if (single() && may_cast_result_ && random_.percent(20)) cast_result();
    add_output(chain_.back());
    return std::move(case_);
  }

 private:
  bool single() const { return options_.max_operators == 1; }
  const Value& value() const { return chain_.back().value; }
  const Tensor& tensor() const { return chain_.back().tensor; }
  const Ints& shape() const { return tensor().shape; }
  std::int64_t rank() const { return tensor().rank(); }

  bool fits(const Ints& shape, DType dtype) const {
    double cells = 1;
    for (const std::int64_t extent : shape) cells *= std::max(static_cast<double>(extent), 1.0);
    return std::ssize(shape) <= options_.max_rank && cells <= static_cast<double>(max_cells_) &&
           cells * static_cast<double>(dtype.size()) <= static_cast<double>(options_.max_bytes) &&
           (options_.empty_axes || product(shape) > 0);
  }

  bool fits(const Ints& shape) const { return fits(shape, tensor().dtype); }

  /// Empty results are worth having, but they make the rest of a chain dull.
  bool keeps(const Tensor& result) {
    return result.cells() > 0 ||
           (options_.empty_axes && (tensor().cells() == 0 || random_.percent(25)));
  }

  /// A cast could magnify the last bit of a complex number's abs.
  bool may_cast(const Tensor& x) const {
    return contains(options_.operators, Operator::kAstype) && is_castable(x.dtype) &&
           !contains(x.slack, Slack::kOneUlp);
  }

  /// Half are of the common types, which have kernels of their own.
  DType random_dtype() {
    const DType common =
        random_.pick({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kBFloat16,
                      DType::kUInt8, DType::kFloat64, DType::kInt32, DType::kFloat4Packed});
    const bool use_common = random_.percent(50) && contains(options_.dtypes, common);
    return use_common ? common : random_.pick(options_.dtypes);
  }

  /// Some dtype to cast `from` to or from.
  DType random_cast(DType from) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const DType dtype = random_dtype();
      if (is_castable(dtype)) return dtype;
    }
    return from;
  }

  Ints respell(Ints axes) {
    for (std::int64_t& axis : axes) axis = respell_axis(random_, axis, rank());
    return axes;
  }

  Node first_input() {
    const DType dtype = random_dtype();
    const std::int64_t cell_bytes = std::max<std::int64_t>(dtype.size(), 1);
    std::int64_t bytes = random_.between(1, kTinyCells) * cell_bytes;
    std::int64_t rank = random_.pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6});
    if (random_.percent(options_.large_percent)) {
      bytes = random_.log_between(options_.max_bytes / 16 + 1, options_.max_bytes / 2 + 1);
      rank = random_.between(1, 4);
    } else if (random_.percent(35)) {
      bytes = random_.log_between(256, kMediumBytes);
      rank = random_.pick({1, 2, 2, 2, 3, 3, 4});
    }
    if (random_.percent(4)) rank = random_.pick<std::int64_t>({random_.between(7, 31), 32});
    rank = std::min(rank, options_.max_rank);
    const std::int64_t cells =
        std::max<std::int64_t>(std::min(bytes, options_.max_bytes) / cell_bytes, 1);
    max_cells_ = std::max(cells, kTinyCells) * kMaxGrowth;
    Ints shape = random_shape(random_, rank, cells);
    if (rank > 0 && options_.empty_axes && random_.percent(3)) {
      shape[random_.between(0, rank - 1)] = 0;
    }
    return add_input(random_tensor(random_, dtype, shape), options_.input_strides);
  }

  Placement random_placement(DType dtype, const StrideOptions& strides) {
    const bool at_end = random_.percent(50);
    if (random_.percent(70)) return {at_end, 0};
    const bool misaligned = strides.misaligned && random_.percent(50);
    return {at_end, random_.between(1, 63) * (misaligned ? 1 : dtype.size())};
  }

  void describe(const std::string& name, const Operand& operand) {
    case_.description += name + ": " + to_string(operand.layout) + ", " +
                         std::to_string(operand.placement.margin_bytes) + " bytes from the " +
                         (operand.placement.at_end ? "end" : "start") + " of a page\n";
  }

  Node add_input(Tensor tensor, const StrideOptions& strides) {
    const Layout layout = random_layout(random_, tensor.dtype, tensor.shape, strides);
    if (layout != Layout(layout.dtype, layout.shape)) {
      // Cells that overlap cannot all keep their values.
      std::vector<std::byte> memory(extent_of(layout).bytes);
      const MutableView view(memory.data() + extent_of(layout).origin, layout);
      write(tensor, view);
      tensor = read(view);
    }
    Node node{Value(layout), std::move(tensor), "x" + std::to_string(case_.inputs.size())};
    case_.inputs.push_back(
        {node.value, layout, random_placement(layout.dtype, strides), node.tensor});
    describe(node.name, case_.inputs.back());
    return node;
  }

  void add_output(const Node& node) {
    StrideOptions strides = random_.percent(50) ? kDense : options_.output_strides;
    strides.overlapping = false;
    const Layout layout = random_layout(random_, node.tensor.dtype, node.tensor.shape, strides);
    case_.outputs.push_back(
        {node.value, layout, random_placement(layout.dtype, options_.output_strides), node.tensor});
    describe("output " + node.name, case_.outputs.back());
  }

  Node make_node(const Value& value, Tensor tensor, const std::string& call) {
    Node node{value, std::move(tensor), "v" + std::to_string(node_count_++)};
    case_.description += node.name + " = " + call + "\n";
    if (value.dtype() != node.tensor.dtype || to_ints(value.shape()) != node.tensor.shape) {
      throw std::logic_error(case_.description + "should be " + node.tensor.dtype.name() + " " +
                             to_string(node.tensor.shape) + ", but is inferred to be " +
                             value.dtype().name() + " " + to_string(to_ints(value.shape())));
    }
    return node;
  }

  /// The text of a call on the newest node.
  std::string call(const std::string& op, const std::vector<std::string>& arguments = {}) const {
    std::string text = op + "(" + chain_.back().name;
    for (const std::string& argument : arguments) text += ", " + argument;
    return text + ")";
  }

  bool push(const Value& value, Tensor tensor, const std::string& call, Runner one_shot) {
    chain_.push_back(make_node(value, std::move(tensor), call));
    case_.one_shot = std::move(one_shot);
    return true;
  }

  /// A one-shot call casts its result to the dtype of `out`.
  void cast_result() {
    Runner one_shot = case_.one_shot;
    try_astype();
    case_.one_shot = std::move(one_shot);
  }

  bool try_operator(Operator op) {
    switch (op) {
      case Operator::kConcat: return rank() > 0 && try_join(op);
      case Operator::kStack: return try_join(op);
      case Operator::kSlice: return rank() > 0 && try_slice();
      case Operator::kDynamicSlice: return try_dynamic_slice();
      case Operator::kSplit: return rank() > 0 && try_split();
      case Operator::kPad: return rank() > 0 && try_pad();
      case Operator::kNeg: return has_neg(tensor().dtype) && try_neg();
      case Operator::kAbs: return has_abs(tensor().dtype) && try_abs();
      case Operator::kAstype: return !single() ? try_astype() : try_copy();
      case Operator::kFlip: return rank() > 0 && try_flip();
      case Operator::kRoll: return rank() > 0 && try_roll();
      case Operator::kTile: return try_tile();
      case Operator::kRepeat: return rank() > 0 && try_repeat();
      case Operator::kTranspose: return try_transpose();
      case Operator::kBroadcastTo: return try_broadcast_to();
      case Operator::kReshape: return !single() && try_reshape();
      case Operator::kPadStack: return try_pad_stack();
      case Operator::kTake: return rank() > 0 && try_take();
    }
    return false;
  }

  /// An earlier node that can be joined to the newest, or else the newest.
  const Node& random_relative(Operator op, std::int64_t axis) {
    const Node& other = random_.pick(chain_);
    Ints other_shape = other.tensor.shape;
    if (op == Operator::kConcat && other.tensor.rank() == rank() &&
        other_shape[axis] <= shape()[axis]) {
      other_shape[axis] = shape()[axis];
    }
    return other_shape == shape() && other.tensor.dtype == tensor().dtype ? other : chain_.back();
  }

  bool try_join(Operator op) {
    const bool is_stack = op == Operator::kStack;
    const std::int64_t new_rank = rank() + (is_stack ? 1 : 0);
    const std::int64_t axis = random_.percent(30) ? new_rank - 1 : random_.between(0, new_rank - 1);
    const bool casts = may_cast(tensor()) && random_.percent(20);
    const DType dtype = casts ? random_cast(tensor().dtype) : tensor().dtype;
    const bool many = random_.percent(12);
    const std::int64_t count =
        std::min(options_.max_inputs, many ? random_.log_between(5, options_.max_inputs + 5)
                                           : random_.pick({1, 2, 2, 2, 2, 3, 3, 4}));
    const bool alike = is_stack || random_.percent(50);
    const StrideOptions strides = random_.percent(40) ? kDense : options_.input_strides;

    Ints part_shape = shape();
    if (!is_stack && many && part_shape[axis] > 5) part_shape[axis] = random_.between(1, 5);
    Ints largest = shape();
    if (is_stack) {
      largest.insert(largest.begin() + axis, count);
    } else {
      largest[axis] += (count - 1) * (alike ? part_shape[axis] : part_shape[axis] + 2);
    }
    // Many inputs may outgrow the chain's bound, or they would nearly all be single cells.
    const std::int64_t bound = max_cells_;
    if (many) max_cells_ = std::max(bound, kMediumBytes);
    const bool too_large = !fits(largest, dtype);
    max_cells_ = bound;
    if (too_large) return false;

    std::vector<Node> parts = {chain_.back()};
    while (std::ssize(parts) < count) {
      if (!single() && random_.percent(many ? 2 : 50)) {
        const Node& relative = random_relative(op, axis);
        parts.push_back(casts && !may_cast(relative.tensor) ? chain_.back() : relative);
        continue;
      }
      Ints input_shape = part_shape;
      if (!alike) {
        input_shape[axis] = random_.between(options_.empty_axes ? 0 : 1, part_shape[axis] + 2);
      }
      const DType from = casts && random_.percent(50) ? random_cast(dtype) : tensor().dtype;
      parts.push_back(add_input(random_tensor(random_, from, input_shape), strides));
    }
    if (!single()) std::swap(parts[0], parts[random_.between(0, count - 1)]);
    may_cast_result_ = false;
    return join(op, std::move(parts), respell_axis(random_, axis, new_rank), dtype);
  }

  bool join(Operator op, std::vector<Node> parts, std::int64_t axis, DType dtype) {
    std::vector<Value> values;
    std::vector<Tensor> tensors;
    std::string names;
    std::optional<DType> given;
    for (Node& part : parts) {
      if (part.tensor.dtype != dtype) given = dtype;
      names += (names.empty() ? "" : ", ") + part.name;
      values.push_back(part.value);
      tensors.push_back(std::move(part.tensor));
    }
    const std::string text =
        "({" + names + "}, " + std::to_string(axis) + ", " + dtype.name() + ")";
    if (op == Operator::kStack) {
      return push(stack(values, axis, given), reference::stack(tensors, axis, dtype),
                  "stack" + text, [=](Inputs in, Outputs out) { stack(in, axis, out[0]); });
    }
    return push(concat(values, axis, given), reference::concat(tensors, axis, dtype),
                "concat" + text, [=](Inputs in, Outputs out) { concat(in, axis, out[0]); });
  }

  bool try_pad_stack() {
    const DType dtype = tensor().dtype;
    const std::int64_t count = std::min(options_.max_inputs, random_.log_between(1, 40));
    const Ints ragged_axes = rank() > 0 ? random_axes(random_, rank()) : Ints{};
    Ints slot = shape();
    const bool has_shape = random_.percent(30);
    for (const std::int64_t axis : ragged_axes) slot[axis] += has_shape ? random_.between(0, 3) : 0;
    Ints result = slot;
    result.insert(result.begin(), count);
    if (!fits(result)) return false;

    const StrideOptions strides = random_.percent(70) ? kDense : options_.input_strides;
    std::vector<Value> values = {value()};
    std::vector<Tensor> tensors = {tensor()};
    std::vector<std::string> arguments;
    while (std::ssize(values) < count) {
      Ints own = shape();
      for (const std::int64_t axis : ragged_axes) {
        own[axis] = random_.between(options_.empty_axes ? 0 : 1, own[axis]);
      }
      const Node input = add_input(random_tensor(random_, dtype, own), strides);
      values.push_back(input.value);
      tensors.push_back(input.tensor);
      arguments.push_back(input.name);
    }
    arguments.push_back(to_string(slot));
    const Scalar constant = random_scalar(random_, dtype);
    may_cast_result_ = false;
    return push(pad_stack(values, has_shape ? slot : Ints{}, constant),
                reference::pad_stack(tensors, slot, constant), call("pad_stack", arguments),
                [=](Inputs in, Outputs out) { pad_stack(in, constant, out[0]); });
  }

  bool try_take() {
    const std::int64_t front_axis = random_.percent(40) ? 0 : random_.between(0, rank() - 1);
    const std::int64_t extent = shape()[front_axis];
    if (extent == 0 || tensor().dtype == DType::kFloat4Packed) return false;
    Ints index_shape =
        random_shape(random_, random_.pick({0, 1, 1, 1, 1, 2, 2, 3}),
                     random_.percent(50) ? extent : random_.log_between(1, 8 * extent));
    if (!index_shape.empty() && random_.percent(2)) index_shape[0] = 0;
    Ints result = shape();
    result.insert(result.erase(result.begin() + front_axis), index_shape.begin(),
                  index_shape.end());
    if (!fits(result)) return false;

    // Cells that overlap would make other indices of each other's bytes.
    StrideOptions strides = options_.input_strides;
    strides.overlapping = false;
    Node indices = add_input(random_indices(random_, index_shape, extent), strides);
    if (!single() && !index_shape.empty() && random_.percent(15)) {
      indices = make_node(roll(indices.value, {1}, {0}), reference::roll(indices.tensor, {1}, {0}),
                          "roll(" + indices.name + ", {1}, {0})");
    }
    const std::int64_t axis = respell_axis(random_, front_axis, rank());
    return push(take(value(), indices.value, axis), reference::take(tensor(), indices.tensor, axis),
                call("take", {indices.name, std::to_string(axis)}),
                [=](Inputs in, Outputs out) { take(in[0], in[1], axis, out[0]); });
  }

  bool try_slice() {
    Ints axes = random_axes(random_, rank());
    const bool leading = random_.percent(25);
    if (leading) std::iota(axes.begin(), axes.end(), 0);
    std::vector<Range> ranges;
    for (const std::int64_t axis : axes) ranges.push_back(random_range(random_, shape()[axis]));
    axes = leading ? Ints{} : respell(axes);
    Tensor result = reference::slice(tensor(), ranges, axes);
    return keeps(result) &&
           push(slice(value(), ranges, axes), std::move(result),
                call("slice", {to_string(ranges), to_string(axes)}),
                [=](Inputs in, Outputs out) { slice(in[0], ranges, axes, out[0]); });
  }

  bool try_dynamic_slice() {
    Ints sizes = shape();
    for (std::int64_t& size : sizes) {
      if (random_.percent(60))
        size = random_.between(random_.percent(5) ? 0 : (size + 2) / 3, size);
    }
    if (!fits(sizes)) return false;
    const Node starts = add_input(random_starts(random_, shape()), options_.input_strides);
    return push(dynamic_slice(value(), starts.value, sizes),
                reference::dynamic_slice(tensor(), starts.tensor, sizes),
                call("dynamic_slice", {starts.name, to_string(sizes)}),
                [](Inputs in, Outputs out) { dynamic_slice(in[0], in[1], out[0]); });
  }

  /// The last part goes on in the chain. The others become outputs, or are dropped.
  bool try_split() {
    if (single() && !options_.several_outputs) return false;
    const std::int64_t front_axis = random_axes(random_, rank())[0];
    const std::int64_t extent = shape()[front_axis];
    const std::int64_t axis = respell_axis(random_, front_axis, rank());
    const std::int64_t sections = random_.pick({1, 2, 2, 2, 3, 3, 4, 8});
    const bool equal = extent % sections == 0 && random_.percent(70);
    const bool ordered = equal || single() || random_.percent(70);
    Ints points;
    for (std::int64_t i = 1; i < sections; ++i) {
      points.push_back(equal     ? extent / sections * i
                       : ordered ? random_.between(0, extent)
                                 : random_.between(-extent - 1, extent + 1));
    }
    if (ordered) std::sort(points.begin(), points.end());
    std::vector<Tensor> parts = reference::split_at(tensor(), points, axis);
    const auto is_empty = [](const Tensor& part) { return part.cells() == 0; };
    if (!keeps(parts.back()) ||
        (!options_.empty_axes && std::any_of(parts.begin(), parts.end(), is_empty))) {
      return false;
    }
    const std::vector<Value> values =
        equal ? split(value(), sections, axis) : split_at(value(), points, axis);
    const auto text = [&](std::int64_t part) {
      return call("split_at", {to_string(points), std::to_string(axis)}) + "[" +
             std::to_string(part) + "]";
    };
    if (options_.several_outputs && (single() || random_.percent(50))) {
      for (std::int64_t i = 0; i + 1 < sections; ++i) {
        add_output(make_node(values.at(i), std::move(parts[i]), text(i)));
      }
    }
    return push(values.at(sections - 1), std::move(parts.back()), text(sections - 1),
                [=](Inputs in, Outputs out) { split(in[0], axis, out); });
  }

  bool try_pad() {
    const PadMode mode = random_.pick({PadMode::kConstant, PadMode::kConstant, PadMode::kEdge,
                                       PadMode::kReflect, PadMode::kSymmetric, PadMode::kWrap});
    std::vector<PadWidth> widths(rank());
    Ints padded = shape();
    for (const std::int64_t axis : random_axes(random_, rank())) {
      widths[axis] = random_pad_width(random_, shape()[axis], mode);
      padded[axis] += widths[axis].before + widths[axis].after;
    }
    if (!fits(padded) || (product(padded) == 0 && random_.percent(75))) return false;
    std::vector<PadValue> values;
    const DType dtype = tensor().dtype;
    if (mode == PadMode::kConstant && (random_.percent(60) || dtype == DType::kFloat8E8M0Fnu)) {
      for (std::int64_t i = random_.percent(50) ? 1 : rank(); i > 0; --i) {
        const Scalar before = random_scalar(random_, dtype);
        values.push_back({before, random_.percent(60) ? before : random_scalar(random_, dtype)});
      }
    }
    return push(pad(value(), widths, mode, values), reference::pad(tensor(), widths, mode, values),
                call("pad", {to_string(widths), to_string(mode),
                             std::to_string(values.size()) + " values"}),
                [=](Inputs in, Outputs out) {
                  if (values.empty()) return pad(in[0], widths, mode, out[0]);
                  pad(in[0], widths, values, out[0]);
                });
  }

  bool try_neg() {
    return push(neg(value()), reference::neg(tensor()), call("neg"),
                [](Inputs in, Outputs out) { neg(in[0], out[0]); });
  }

  bool try_abs() {
    return contains(options_.dtypes, real_part_of(tensor().dtype)) &&
           push(abs(value()), reference::abs(tensor()), call("abs"),
                [](Inputs in, Outputs out) { abs(in[0], out[0]); });
  }

  bool try_astype() {
    const DType dtype = random_cast(tensor().dtype);
    return may_cast(tensor()) && fits(shape(), dtype) &&
           push(astype(value(), dtype), reference::astype(tensor(), dtype),
                call("astype", {dtype.name()}), nullptr);
  }

  /// A case starts out as a copy, so only the cast is left to add.
  bool try_copy() {
    cast_result();
    may_cast_result_ = false;
    return true;
  }

  bool try_flip() {
    const Ints axes = respell(random_axes(random_, rank()));
    return push(flip(value(), axes), reference::flip(tensor(), axes),
                call("flip", {to_string(axes)}),
                [=](Inputs in, Outputs out) { flip(in[0], axes, out[0]); });
  }

  bool try_roll() {
    Ints axes = random_axes(random_, rank());
    if (random_.percent(10)) axes.push_back(axes[0]);
    Ints shifts;
    for (const std::int64_t axis : axes) {
      const std::int64_t extent = shape()[axis];
      shifts.push_back(random_.pick({random_.between(-3, 3), random_.between(-extent, extent),
                                     static_cast<std::int64_t>(random_.bits())}));
    }
    axes = respell(axes);
    return push(roll(value(), shifts, axes), reference::roll(tensor(), shifts, axes),
                call("roll", {to_string(shifts), to_string(axes)}),
                [=](Inputs in, Outputs out) { roll(in[0], shifts, axes, out[0]); });
  }

  std::int64_t random_count() {
    if (random_.percent(2)) return 0;
    return random_.percent(80) ? random_.between(2, 4) : random_.log_between(1, 300);
  }

  bool try_tile() {
    Ints counts(random_.between(1, rank() + 1), 1);
    for (const std::int64_t i : random_axes(random_, std::ssize(counts)))
      counts[i] = random_count();
    Ints tiled = shape();
    if (counts.size() > tiled.size()) tiled.insert(tiled.begin(), 1);
    for (std::size_t i = 1; i <= counts.size(); ++i) {
      tiled[tiled.size() - i] *= counts[counts.size() - i];
    }
    return fits(tiled) && push(tile(value(), counts), reference::tile(tensor(), counts),
                               call("tile", {to_string(counts)}),
                               [=](Inputs in, Outputs out) { tile(in[0], counts, out[0]); });
  }

  bool try_repeat() {
    const std::int64_t front_axis = random_axes(random_, rank())[0];
    const std::int64_t axis = respell_axis(random_, front_axis, rank());
    const std::int64_t count = random_count();
    Ints repeated = shape();
    repeated[front_axis] *= count;
    return fits(repeated) &&
           push(repeat(value(), count, axis), reference::repeat(tensor(), count, axis),
                call("repeat", {std::to_string(count), std::to_string(axis)}),
                [=](Inputs in, Outputs out) { repeat(in[0], count, axis, out[0]); });
  }

  bool try_transpose() {
    const Ints axes = respell(random_.permutation(rank()));
    return push(transpose(value(), axes), reference::transpose(tensor(), axes),
                call("transpose", {to_string(axes)}),
                [=](Inputs in, Outputs out) { transpose(in[0], axes, out[0]); });
  }

  bool try_broadcast_to() {
    Ints target = shape();
    if (random_.percent(50)) target.insert(target.begin(), 1);
    for (std::int64_t& extent : target) {
      if (extent == 1 && random_.percent(rank() > 6 ? 10 : 70)) extent = random_count();
    }
    return fits(target) &&
           push(broadcast_to(value(), target), reference::broadcast_to(tensor(), target),
                call("broadcast_to", {to_string(target)}),
                [](Inputs in, Outputs out) { broadcast_to(in[0], out[0]); });
  }

  bool try_reshape() {
    const Ints target = random_reshape(random_, shape(), options_.max_rank);
    Ints spelled = target;
    if (product(target) > 0 && random_.percent(30)) {
      spelled[random_.between(0, std::ssize(target) - 1)] = -1;
    }
    return push(reshape(value(), spelled), reference::reshape(tensor(), target),
                call("reshape", {to_string(spelled)}), nullptr);
  }

  Random random_;
  const CaseOptions& options_;
  Case case_;
  std::vector<Node> chain_;
  std::int64_t max_cells_ = 0;
  int node_count_ = 0;
  /// Not after a concat, whose one-shot casts each input straight to `out`, nor after a cast.
  bool may_cast_result_ = true;
};

}  // namespace

std::vector<Operator> all_operators(const std::vector<Operator>& excluded) {
  std::vector<Operator> operators;
  for (int i = 0; i <= static_cast<int>(Operator::kReshape); ++i) {
    if (!contains(excluded, Operator(i))) operators.push_back(Operator(i));
  }
  return operators;
}

Case random_case(std::uint64_t seed, const CaseOptions& options) {
  return Generator(seed, options).generate();
}

}  // namespace restride::test
