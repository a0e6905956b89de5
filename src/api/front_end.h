#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "restride/restride.h"

// What a front end needs beyond the public API. The one-shot calls and the Python extension are
// both built on it. It is not installed, and may change with any commit.

namespace restride::front_end {

/// Whether astype() can convert between the two.
bool has_cast(DType from, DType to);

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
         DeviceContext* context = nullptr);

/// All that a plan depends on, as words: the operator, its arguments and the layouts.
using PlanKey = detail::SmallVector<std::int64_t, 64>;

/// A map from keys to entries, bounded in count and in bytes and safe under threads. The least
/// recently used entries leave first.
class PlanCache {
 public:
  /// Front ends derive from this to keep more beside the plan. An entry is destroyed by a call of
  /// insert() or clear(), or by its last user, and never under the cache's lock.
  struct Entry {
    Plan plan;
  };

  PlanCache();
  ~PlanCache();

  /// Null if there is none.
  std::shared_ptr<const Entry> find(const PlanKey& key);
  void insert(const PlanKey& key, std::shared_ptr<const Entry> entry);
  void clear();
  std::size_t size() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Blocks of this size and more are worth taking from allocate() instead of malloc().
inline constexpr std::size_t kMinCachedBytes = std::size_t{128} << 10;

/// Memory for an output, aligned to 64 bytes. Large blocks come from the cache of freed outputs,
/// and with RESTRIDE_POISON set are filled with 0xa5 first. Throws an Error of kind kMemory.
void* allocate(std::string_view op, std::size_t bytes);

/// `bytes` is what allocate() was given. Safe at any time, also during exit.
void deallocate(void* data, std::size_t bytes) noexcept;

/// Where one cell of an output comes from.
struct Origin {
  enum Kind { kInput, kConstant, kWorkspace };

  Kind kind;
  std::size_t input;  ///< For kInput.
  std::size_t piece;  ///< Its number in the last pass of Plan::describe().
  bool changed;       ///< Whether it is negated, cast or the like on its way.
};

/// The origins of some cells of one output, which are given by their flat indexes in C order.
std::vector<Origin> origins(const Plan& plan, std::size_t output, Span<std::int64_t> cells);

}  // namespace restride::front_end
