#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/conversion.h"
#include "cpu/run/addresses.h"
#include "cpu/sum_term.h"

namespace restride::cpu {

/// Writes a target that sums, block by block, so that its totals never leave the cache. A cell's
/// terms come in the same order whatever the blocks and threads are. The target outlives it.
class Sum {
 public:
  explicit Sum(const plan::Target& target);

  /// Shares the work among threads by itself. Allocates nothing.
  void run(const Addresses& addresses) const;

 private:
  struct Addend {
    SumTerm term;
    /// Writes the signs that the term reads, unless an earlier addend left them there.
    std::optional<SumTerm> signs;
  };

  void run_block(const Addresses& addresses, Interval cells, char* memory) const;

  const plan::Target& target_;
  std::vector<SumTerm> pieces_;
  std::vector<Addend> addends_;
  /// From the totals to the target. Without any, the target's own cells hold the totals.
  std::vector<Stage> rounding_;
  std::int64_t cost_per_cell_;
  std::int64_t block_cells_;
};

}  // namespace restride::cpu
