#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/cache.h"
#include "core/fault_log.h"
#include "core/instruction.h"
#include "core/layout.h"
#include "restride/restride.h"

// What a front end needs beyond the public API. The one-shot calls and the Python extension are
// both built on it. It is not installed, and may change with any commit.

namespace restride::front_end {

/// Whether astype() can convert between the two, and keep the shape.
bool has_cast(DType from, DType to);

/// Value's constructor, with errors in the name of the operator `op`.
Value placeholder(std::string_view op, const Layout& layout);

/// Whether one is a copy of the other.
bool same(const Value& a, const Value& b);

/// A strided view of the memory of a placeholder, which starts `offset` bytes from that one's first
/// cell and lies inside it. A plan knows that views of one placeholder share cache lines.
Value view_of(const Value& placeholder, std::int64_t offset, const Layout& layout);

/// A tensor whose cells all hold `value`.
Value filled(std::string_view op, DType dtype, const Dims& shape, const Scalar& value);

/// The windows of `size` cells that start at every `step`-th cell of an axis. That axis counts the
/// windows, and a new last axis runs along each.
Value unfolded(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t step);

/// dynamic_slice(), for starts that are known now.
Value fixed_slice(const Value& x, Span<std::int64_t> starts, Span<std::int64_t> sizes);

/// One operation of a formula, on operands that broadcast. `dtype` is that of the result. The
/// operands must have dtypes that suit the operation, as core/instruction.h describes them.
Value computed(const Computation& computation, Span<Value> operands, DType dtype);

/// Plan's constructor, with errors in the name of the operator `op`.
Plan make_plan(std::string_view op, Span<Value> inputs, Span<Value> outputs,
               const PlanOptions& options = {});

/// What the caller knows of the outputs of a run.
enum class Outputs {
  kFresh,  ///< Just allocated, so they overlap nothing.
  kGiven,  ///< They may overlap the inputs in any way.
};

/// What a run on a GPU borrows from the front end.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;

  virtual void* stream() = 0;

  /// Device memory that stays the run's until all that the run puts on the stream is done.
  virtual void* allocate(std::size_t bytes) = 0;
};

/// Runs `plan` on pointers to tensors of its layouts, unchecked. It allocates the workspace, and a
/// temporary where an overlap needs one. `context` is null just for a plan on the CPU.
void run(const Plan& plan, const void* const* inputs, void* const* outputs, Outputs kind,
         DeviceContext* context = nullptr, FaultLog* faults = nullptr);

/// Whether a run may call a Function, and whether it has anything to tell a FaultLog.
bool calls_functions(const Plan& plan);
bool watches_faults(const Plan& plan);

/// About how much memory the plan keeps alive.
std::size_t held_bytes(const Plan& plan);

/// Blocks of this size and more are worth taking from allocate() instead of malloc().
inline constexpr std::size_t kMinCachedBytes = std::size_t{128} << 10;

/// Memory for an output, aligned to 64 bytes. Large blocks come from the cache of freed outputs,
/// and with RESTRIDE_POISON set are filled with 0xa5 first. Throws an Error of kind kMemory.
void* allocate(std::string_view op, std::size_t bytes);

/// `bytes` is what allocate() was given. Safe at any time, also during exit.
void deallocate(void* data, std::size_t bytes) noexcept;

/// How many more bytes the cache of outputs could keep now. A front end may use that for its own.
std::size_t cache_room();

/// What allocate() does to a block if RESTRIDE_POISON is set.
void poison_for_tests(void* data, std::size_t bytes);

/// Where one cell of an output comes from.
struct Origin {
  enum Kind { kInput, kConstant, kWorkspace, kFormula };

  Kind kind;
  std::size_t input;  ///< For kInput.
  std::size_t piece;  ///< Its number in the last pass of Plan::describe().
  bool changed;       ///< Whether it is negated, cast or the like on its way.
};

/// The origins of some cells of one output, which are given by their flat indexes in C order.
std::vector<Origin> origins(const Plan& plan, std::size_t output, Span<std::int64_t> cells);

/// The derivative of a chain: a linear map from some variables to some results. forward() plans it
/// and backward() plans its transpose, so each is the gradient of the other, at every order.
///
/// A gradient is by logical cell, and a map knows only addresses. So each wanted input must be a
/// placeholder of a dense_like() layout; if a real one is not, trace the chain again on those.
class Derivative {
 public:
  struct Variable {
    std::size_t input;
    /// The variable is the abs of a complex input z, which is not linear in z. The caller adds this
    /// variable's gradient times sgn(z) to z's.
    bool magnitude;
    /// Of its gradient and its tangent: dense, with the axes in the input's order.
    Layout layout;
  };

  /// `wanted` are distinct indexes of `inputs`.
  Derivative(std::string_view op, Span<Value> inputs, Span<Value> outputs, Span<std::size_t> wanted,
             Device device = {});

  /// The wanted inputs in order, then any magnitudes.
  const std::vector<Variable>& variables() const { return variables_; }

  /// The indexes of the outputs of a floating or complex type.
  const std::vector<std::size_t>& results() const { return results_; }

  /// The indexes of the inputs whose values both plans read: the operands of a real abs and the
  /// starts of a dynamic_slice. They are the plans' last inputs, in their placeholders' layouts.
  const std::vector<std::size_t>& saved() const { return saved_; }

  /// Given each result's gradient in any layout, or nothing where it is zero: the plan from those
  /// that are present, then saved(), to the gradient of each variable. Its outputs must be fresh.
  Plan backward(Span<std::optional<Layout>> gradients) const;

  /// The plan from each variable's tangent, then saved(), to each result's tangent in C order.
  Plan forward() const;

 private:
  Plan plan_of(std::vector<Value> inputs, Span<Value> outputs, std::vector<Layout> layouts) const;

  std::string op_;
  Device device_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  std::vector<Variable> variables_;
  std::vector<std::size_t> results_;
  std::vector<std::size_t> saved_;
  std::vector<Value> variable_tangents_;
  std::vector<Value> result_tangents_;
};

}  // namespace restride::front_end
