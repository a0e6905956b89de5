#include "cpu/kernels/families.h"

namespace restride::cpu::RESTRIDE_ISA {

const KernelTable& kernel_table() {
  static constexpr KernelTable kTable = {
      .vector_bytes = kVectorBytes,
      .has_lookup = kHasLookup,
      .rows = rows_kernel,
      .streamed_rows = streamed_rows_kernel,
      .fill = fill,
      .gather = gather_kernel,
      .streamed_gather = streamed_gather,
      .any_outside = any_outside,
      .shuffle = shuffle_kernel,
      .weave = weave_kernel,
      .zip = zip_kernel,
      .unzip = unzip_kernel,
      .transpose = transpose_kernel,
      .streamed_transpose = streamed_transpose,
      .cast = cast_kernel,
      .negate = negate_kernel,
      .absolute = absolute_kernel,
      .join_nibbles = join_nibbles,
      .sum = sum_kernel,
      .stream_lines = stream_lines,
      .end_streaming = end_streaming,
  };
  return kTable;
}

}  // namespace restride::cpu::RESTRIDE_ISA
