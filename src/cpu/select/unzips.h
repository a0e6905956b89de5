#pragma once

#include <cstddef>
#include <optional>

#include "cpu/select/block_builder.h"

namespace restride::cpu {

/// An unzip reads short records and writes each of their cells to a long column, as when pixels
/// become planes of red, green and blue. The part's innermost loop steps from record to record.
struct Unzip {
  Kernel kernel;
  UnzipTable table;
  /// The index of the loop that picks a column.
  std::size_t column_loop;
  double cycles;
};

/// For a part whose rows have been merged into cells, or whose conversion is a Finish.
std::optional<Unzip> propose_unzip(const Part& part);
void add_unzip(BlockBuilder& block, Part part, const Unzip& unzip);

}  // namespace restride::cpu
