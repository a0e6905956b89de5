#include "restride/operators.h"

#include <pthread.h>

#include <mutex>
#include <optional>
#include <vector>

#include "api/front_end.h"
#include "api/plan_state.h"
#include "core/fail.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride {
namespace {

using front_end::DirectJoin;

/// Writes arguments as words, in such a way that different arguments give different words.
class KeyWriter {
 public:
  void add(std::int64_t word) { key.push_back(word); }
  void add(PadMode mode) { add(static_cast<std::int64_t>(mode)); }
  void add(const PadWidth& width) { add_all(width.before, width.after); }
  void add(const PadValue& value) { add_all(value.before, value.after); }

  void add(const Range& range) {
    add_all(range.start.has_value(), range.start.value_or(0), range.stop.has_value(),
            range.stop.value_or(0), range.step);
  }

  void add(const Scalar& scalar) {
    add(static_cast<std::int64_t>(scalar.value().index()));
    std::visit([&](const auto& value) { add_bits(value); }, scalar.value());
  }

  template <class Void>
  void add(const BasicView<Void>& view) {
    const Layout& layout = view.layout;
    add_all(layout.dtype.size() << 9 | layout.dtype.kind() << 1 | layout.odd_start,
            Span<std::int64_t>(layout.shape), Span<std::int64_t>(layout.strides));
  }

  template <class T>
  void add(Span<T> items) {
    add(static_cast<std::int64_t>(items.size()));
    for (const T& item : items) add(item);
  }

  template <class... Arguments>
  void add_all(const Arguments&... arguments) {
    (add(arguments), ...);
  }

  front_end::CacheKey key;

 private:
  void add_bits(std::complex<double> value) {
    add_bits(value.real());
    add_bits(value.imag());
  }

  void add_bits(const Scalar::Bytes& bytes) {
    add(std::ssize(bytes));
    for (const std::byte byte : bytes) add(static_cast<std::int64_t>(byte));
  }

  template <class Word>
  void add_bits(Word value) {
    add(bits_as<std::int64_t>(value));
  }
};

/// The plans of all one-shot calls, for all threads.
class OneShotPlans {
 public:
  /// Never destroyed, so that calls during exit find it.
  static OneShotPlans& instance() {
    static OneShotPlans& plans = *new OneShotPlans;
    return plans;
  }

  std::optional<Plan> find(const front_end::CacheKey& key) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<void>* entry = cache_.find(key);
    return entry != nullptr ? std::optional(*static_cast<Plan*>(entry->get())) : std::nullopt;
  }

  void insert(const front_end::CacheKey& key, const Plan& plan) {
    const std::lock_guard lock(mutex_);
    cache_.insert(key, std::make_shared<Plan>(plan), front_end::held_bytes(plan));
  }

 private:
  OneShotPlans() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  front_end::Cache cache_;
};

template <class SomeView>
std::vector<Value> placeholders(std::string_view op, Span<SomeView> inputs) {
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const SomeView& input : inputs) values.push_back(front_end::placeholder(op, input.layout));
  return values;
}

Plan plan_into(std::string_view op, Span<Value> inputs, Span<Value> results,
               Span<MutableView> outputs) {
  PlanOptions options;
  std::vector<Value> casts;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = outputs[i].layout.dtype;
    casts.push_back(ops::cast(op, results[i], dtype));
    options.output_layouts.push_back(outputs[i].layout);
  }
  return front_end::make_plan(op, inputs, casts, options);
}

template <class Void>
detail::SmallVector<Void*, 16> checked_pointers(const Plan& plan, std::string_view role,
                                                Span<BasicView<Void>> views) {
  detail::SmallVector<Void*, 16> pointers(views.size());
  for (std::size_t i = 0; i < views.size(); ++i) {
    detail::PlanState::of(plan).check_view(role, i, views[i].data, views[i].layout,
                                           views[i].device);
    pointers[i] = views[i].data;
  }
  return pointers;
}

/// Runs `describe(placeholders)`, which gives a Value or a vector of them and may depend on nothing
/// but the layouts and `arguments`.
template <class SomeView, class Describe, class... Arguments>
void call(const char* op, Span<SomeView> inputs, Span<MutableView> outputs, Describe describe,
          const Arguments&... arguments) {
  // Each operator has its own instance of this function, and so its own address here.
  static char identity;
  KeyWriter writer;
  writer.add_all(reinterpret_cast<std::intptr_t>(&identity), inputs, outputs, arguments...);
  std::optional<Plan> plan = OneShotPlans::instance().find(writer.key);
  if (!plan) {
    for (const MutableView& output : outputs) check_layout(op, "out", output.layout);
    const std::vector<Value> values = placeholders(op, inputs);
    const std::vector<Value> results = {describe(values)};
    plan = plan_into(op, values, results, outputs);
    OneShotPlans::instance().insert(writer.key, *plan);
  }
  front_end::run(*plan, checked_pointers(*plan, "input", inputs).data(),
                 checked_pointers(*plan, "output", outputs).data(), front_end::Outputs::kGiven);
}

/// call() for `describe(x)`.
template <class Describe, class... Arguments>
void call_unary(const char* op, const View& x, const MutableView& out, Describe describe,
                const Arguments&... arguments) {
  call(
      op, Span<View>(x), out, [&](Span<Value> inputs) { return describe(inputs[0]); },
      arguments...);
}

std::vector<Value> split_like(const Value& x, std::int64_t axis, Span<MutableView> outputs) {
  const std::size_t index = ops::check_axis("split", axis, x.shape().size());
  Dims ends;
  for (const MutableView& output : outputs) {
    const Dims& shape = output.layout.shape;
    ends.push_back(
        size_sum(ends.empty() ? 0 : ends.back(), index < shape.size() ? shape[index] : 0));
  }
  if (ends.empty() || ends.back() != x.shape()[index]) {
    fail(ErrorKind::kValue, "split", "the outputs end at ", ends, " on axis ", index,
         ", but must cover its ", x.shape()[index], " cells");
  }
  ends.pop_back();
  return split_at(x, ends, axis);
}

/// The shape of one input's place in a padded stack.
Span<std::int64_t> slot_of(const MutableView& out) {
  const Dims& shape = out.layout.shape;
  return shape.empty() ? Span<std::int64_t>() : Span(shape.data() + 1, shape.size() - 1);
}

/// Does a join without a plan if it can, and returns whether it did.
template <class SomeView>
bool join_directly(DirectJoin::Kind kind, Span<SomeView> inputs, std::int64_t axis,
                   const MutableView& out, const Scalar& value = 0) {
  const Layout& wanted = out.layout;
  const auto is_plain = [&](const auto& view) {
    return view.layout.dtype == wanted.dtype && view.device == Device{} && !view.layout.odd_start &&
           view.layout.strides.size() == view.layout.shape.size();
  };
  if (!is_plain(out) || out.data == nullptr) return false;
  DirectJoin join(kind, wanted.dtype, inputs.size(), axis);
  for (const SomeView& input : inputs) {
    if (!is_plain(input) ||
        !join.add(input.data, input.layout.shape, input.layout.strides.data(), 1)) {
      return false;
    }
  }
  if (kind == DirectJoin::Kind::kPadStack && !join.pad_to(slot_of(out), value)) return false;
  const std::optional<Layout> result = join.finish();
  if (!result || result->shape != wanted.shape || !is_c_order(wanted) || join.overlaps(out.data)) {
    return false;
  }
  join.run(out.data);
  return true;
}

}  // namespace

void concat(InputViews inputs, std::int64_t axis, const MutableView& out) {
  const auto describe = [&](Span<Value> values) { return concat(values, axis, out.layout.dtype); };
  inputs.visit([&](auto views) {
    if (join_directly(DirectJoin::Kind::kConcat, views, axis, out)) return;
    call("concat", views, out, describe, axis);
  });
}

void stack(InputViews inputs, std::int64_t axis, const MutableView& out) {
  const auto describe = [&](Span<Value> values) { return stack(values, axis, out.layout.dtype); };
  inputs.visit([&](auto views) {
    if (join_directly(DirectJoin::Kind::kStack, views, axis, out)) return;
    call("stack", views, out, describe, axis);
  });
}

void pad_stack(InputViews inputs, const Scalar& value, const MutableView& out) {
  const auto describe = [&](std::vector<Value> values) {
    for (Value& input : values) input = ops::cast("pad_stack", input, out.layout.dtype);
    return pad_stack(values, slot_of(out), value);
  };
  inputs.visit([&](auto views) {
    if (join_directly(DirectJoin::Kind::kPadStack, views, 0, out, value)) return;
    call("pad_stack", views, out, describe, value);
  });
}

void take(const View& x, const View& indices, std::int64_t axis, const MutableView& out) {
  call(
      "take", Span<View>{x, indices}, out,
      [&](Span<Value> values) { return take(values[0], values[1], axis); }, axis);
  if (cell_count(out.layout.shape) > 0) return;
  // A plan that needs no cell reads no index.
  const std::int64_t extent = x.layout.shape[ops::check_axis("take", axis, x.layout.shape.size())];
  if (const auto fault =
          front_end::find_bad_index(indices.data, indices.layout, {-extent, extent})) {
    fail(ErrorKind::kIndex, "take", *fault);
  }
}

void take(const View& x, const View& indices, const MutableView& out) {
  call("take", Span<View>{x, indices}, out,
       [](Span<Value> values) { return take(values[0], values[1]); });
}

void slice(const View& x, Span<Range> ranges, const IntegerList& axes, const MutableView& out) {
  call_unary(
      "slice", x, out, [&](const Value& value) { return slice(value, ranges, axes); }, ranges,
      axes.checked("slice", "axes"));
}

void dynamic_slice(const View& x, const View& starts, const MutableView& out) {
  call("dynamic_slice", Span<View>{x, starts}, out,
       [&](Span<Value> values) { return dynamic_slice(values[0], values[1], out.layout.shape); });
}

void split(const View& x, std::int64_t axis, Span<MutableView> outputs) {
  call(
      "split", Span<View>(x), outputs,
      [&](Span<Value> values) { return split_like(values[0], axis, outputs); }, axis);
}

void pad(const View& x, const PadWidths& widths, PadMode mode, const MutableView& out) {
  call_unary(
      "pad", x, out, [&](const Value& value) { return pad(value, widths, mode); }, widths.checked(),
      mode);
}

void pad(const View& x, const PadWidths& widths, Span<PadValue> values, const MutableView& out) {
  call_unary(
      "pad", x, out,
      [&](const Value& value) { return pad(value, widths, PadMode::kConstant, values); },
      widths.checked(), values);
}

void neg(const View& x, const MutableView& out) {
  call_unary("neg", x, out, [](const Value& value) { return neg(value); });
}

void abs(const View& x, const MutableView& out) {
  call_unary("abs", x, out, [](const Value& value) { return abs(value); });
}

void astype(const View& x, const MutableView& out) {
  call_unary("astype", x, out, [&](const Value& value) { return astype(value, out.layout.dtype); });
}

void copy(const View& x, const MutableView& out) {
  call_unary("copy", x, out, [](const Value& value) { return value; });
}

void flip(const View& x, const IntegerList& axes, const MutableView& out) {
  call_unary(
      "flip", x, out, [&](const Value& value) { return flip(value, axes); },
      axes.checked("flip", "axes"));
}

void flip(const View& x, const MutableView& out) {
  call_unary("flip", x, out, [](const Value& value) { return flip(value); });
}

void roll(const View& x, const IntegerList& shifts, const IntegerList& axes,
          const MutableView& out) {
  call_unary(
      "roll", x, out, [&](const Value& value) { return roll(value, shifts, axes); },
      shifts.checked("roll", "shifts"), axes.checked("roll", "axes"));
}

void roll(const View& x, const IntegerList& shifts, const MutableView& out) {
  call_unary(
      "roll", x, out, [&](const Value& value) { return roll(value, shifts); },
      shifts.checked("roll", "shifts"));
}

void tile(const View& x, const IntegerList& counts, const MutableView& out) {
  call_unary(
      "tile", x, out, [&](const Value& value) { return tile(value, counts); },
      counts.checked("tile", "counts"));
}

void repeat(const View& x, std::int64_t count, std::int64_t axis, const MutableView& out) {
  call_unary(
      "repeat", x, out, [&](const Value& value) { return repeat(value, count, axis); }, count,
      axis);
}

void repeat(const View& x, std::int64_t count, const MutableView& out) {
  call_unary("repeat", x, out, [&](const Value& value) { return repeat(value, count); }, count);
}

void transpose(const View& x, const IntegerList& axes, const MutableView& out) {
  call_unary(
      "transpose", x, out, [&](const Value& value) { return transpose(value, axes); },
      axes.checked("transpose", "axes"));
}

void transpose(const View& x, const MutableView& out) {
  call_unary("transpose", x, out, [](const Value& value) { return transpose(value); });
}

void broadcast_to(const View& x, const MutableView& out) {
  call_unary("broadcast_to", x, out,
             [&](const Value& value) { return broadcast_to(value, out.layout.shape); });
}

void reshape(const View& x, const MutableView& out) {
  call_unary("reshape", x, out,
             [&](const Value& value) { return reshape(value, out.layout.shape); });
}

}  // namespace restride
