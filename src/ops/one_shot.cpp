#include "ops/one_shot.h"

#include <pthread.h>

#include <mutex>
#include <optional>

#include "api/front_end.h"
#include "api/plan_state.h"
#include "core/layout.h"
#include "ops/operand.h"

namespace restride::ops {
namespace {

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
    casts.push_back(cast(op, results[i], dtype));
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

}  // namespace

template <class Word>
void KeyWriter::add_bits(Word value) {
  add(bits_as<std::int64_t>(value));
}

void KeyWriter::add_bits(std::complex<double> value) {
  add_bits(value.real());
  add_bits(value.imag());
}

void KeyWriter::add_bits(const Scalar::Bytes& bytes) {
  add(std::ssize(bytes));
  for (const std::byte byte : bytes) add(static_cast<std::int64_t>(byte));
}

void KeyWriter::add(const Range& range) {
  add_all(range.start.has_value(), range.start.value_or(0), range.stop.has_value(),
          range.stop.value_or(0), range.step);
}

void KeyWriter::add(const Scalar& scalar) {
  add(static_cast<std::int64_t>(scalar.value().index()));
  std::visit([&](const auto& value) { add_bits(value); }, scalar.value());
}

void KeyWriter::add(const Layout& layout) {
  add_all(layout.dtype.size() << 9 | layout.dtype.kind() << 1 | layout.odd_start,
          Span<std::int64_t>(layout.shape), Span<std::int64_t>(layout.strides));
}

void find_plan_and_run(std::string_view op, InputViews inputs, Span<MutableView> outputs,
                       const Describe& describe, KeyWriter& writer) {
  inputs.visit([&](auto views) { writer.add_all(views, outputs); });
  std::optional<Plan> plan = OneShotPlans::instance().find(writer.key);
  if (!plan) {
    for (const MutableView& output : outputs) check_layout(op, "out", output.layout);
    const std::vector<Value> values =
        inputs.visit([&](auto views) { return placeholders(op, views); });
    plan = plan_into(op, values, describe(values), outputs);
    OneShotPlans::instance().insert(writer.key, *plan);
  }
  inputs.visit([&](auto views) {
    front_end::run(*plan, checked_pointers(*plan, "input", views).data(),
                   checked_pointers(*plan, "output", outputs).data(), front_end::Outputs::kGiven);
  });
}

}  // namespace restride::ops
