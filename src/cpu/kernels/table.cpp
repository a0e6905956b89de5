#include "cpu/kernels/families.h"

namespace restride::cpu::RESTRIDE_ISA {

const KernelTable& kernel_table() {
  static constexpr KernelTable kTable = {
      .vector_bytes = kVectorBytes,
      .rows = rows_kernel,
      .streamed_rows = streamed_rows_kernel,
      .fill = fill,
      .shuffle = kHasLookup ? shuffle_kernel : nullptr,
      .zip = kHasLookup ? zip_kernel : nullptr,
      .unzip = kHasLookup ? unzip_kernel : nullptr,
      .transpose = transpose_kernel,
      .cast = cast_kernel,
      .negate = negate_kernel,
      .absolute = absolute_kernel,
      .sum = sum_kernel,
      .stream_lines = stream_lines,
      .end_streaming = end_streaming,
  };
  return kTable;
}

}  // namespace restride::cpu::RESTRIDE_ISA
