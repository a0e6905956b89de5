#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "api/cache.h"
#include "restride/operators.h"
#include "restride/value.h"

// Makes the one-shot call of operators.h out of an operator on values. The call's plan is kept in a
// cache, under a key that holds the layouts and the other arguments.

namespace restride::ops {

/// Writes arguments as words, in such a way that different arguments give different words.
class KeyWriter {
 public:
  void add(std::int64_t word) { key.push_back(word); }
  void add(PadMode mode) { add(static_cast<std::int64_t>(mode)); }
  void add(const PadWidth& width) { add_all(width.before, width.after); }
  void add(const PadValue& value) { add_all(value.before, value.after); }
  void add(const Range& range);
  void add(const Scalar& scalar);
  void add(const Layout& layout);

  template <class Void>
  void add(const BasicView<Void>& view) {
    add(view.layout);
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
  void add_bits(std::complex<double> value);
  void add_bits(const Scalar::Bytes& bytes);
  template <class Word>
  void add_bits(Word value);
};

using Describe = std::function<std::vector<Value>(Span<Value> placeholders)>;

/// The work of one_shot(). `writer` already holds all of the key but the layouts.
void find_plan_and_run(std::string_view op, InputViews inputs, Span<MutableView> outputs,
                       const Describe& describe, KeyWriter& writer);

/// Writes `describe(placeholders)`, a Value or a vector of them, to the outputs. `describe` runs
/// only if the plan is not known yet, so it may depend on nothing but the layouts and `arguments`.
template <class Function, class... Arguments>
void one_shot(std::string_view op, InputViews inputs, Span<MutableView> outputs, Function describe,
              const Arguments&... arguments) {
  // Each lambda has its own instance of this function, and so its own address here.
  static char identity;
  KeyWriter writer;
  writer.add_all(reinterpret_cast<std::intptr_t>(&identity), arguments...);
  const auto results = [&](Span<Value> values) -> std::vector<Value> { return {describe(values)}; };
  find_plan_and_run(op, inputs, outputs, results, writer);
}

/// one_shot() for `describe(placeholder)`.
template <class Function, class... Arguments>
void unary_one_shot(std::string_view op, const View& x, const MutableView& out, Function describe,
                    const Arguments&... arguments) {
  one_shot(op, x, out, [&](Span<Value> inputs) { return describe(inputs[0]); }, arguments...);
}

}  // namespace restride::ops
