#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "restride/export.h"
#include "restride/input_views.h"
#include "restride/span.h"
#include "restride/tensor.h"
#include "restride/value.h"

namespace restride {

namespace detail {
struct PlanState;
}

struct PlanOptions {
  Device device = {};
  /// How each output lies in memory. If empty, all are dense in C order.
  std::vector<Layout> output_layouts = {};
  /// For Ascend: how many vector cores the card has, if fewer than the most that its chip can have.
  int vector_cores = 0;
};

/// Memory on the plan's device, of any alignment, that one run may overwrite.
struct Workspace {
  void* data = nullptr;
  std::int64_t bytes = 0;
};

/// A chain of operators, compiled for fixed layouts. It holds no pointers to data. It is immutable,
/// cheap to copy, and safe to run from many threads at once.
class RESTRIDE_API Plan {
 public:
  /// `inputs` are the placeholders that `outputs` derive from, in the order that run() takes them.
  Plan(Span<Value> inputs, Span<Value> outputs, const PlanOptions& options = {});

  std::size_t output_count() const;
  const Layout& output_layout(std::size_t index = 0) const;

  /// 1, unless the chain is too intricate for one pass and goes through the workspace.
  int passes() const;
  std::int64_t workspace_bytes() const;

  /// The cells that a run reads and writes, in bytes, over all passes.
  std::int64_t bytes_read() const;
  std::int64_t bytes_written() const;

  /// The pieces of each pass and the kernels that move them, for people to read.
  std::string describe() const;

  /// Writes the outputs. The views must have the layouts that the plan was made for.
  ///
  /// An input may lie where it belongs in an output, and is then not copied. A run allocates
  /// nothing, so it refuses any other overlap of an output with an input. The outputs and the
  /// workspace must not overlap each other. The CPU ignores `stream`.
  void run(InputViews inputs, Span<MutableView> outputs, Workspace workspace = {},
           void* stream = nullptr) const;

 private:
  friend struct detail::PlanState;
  explicit Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::PlanState> state_;
};

}  // namespace restride
