#pragma once

#include <cstdint>
#include <vector>

#include "support/case.h"
#include "support/cell.h"
#include "support/random_tensor.h"

namespace restride::test {

enum class Operator {
  kConcat,
  kStack,
  kSlice,
  kDynamicSlice,
  kSplit,
  kPad,
  kNeg,
  kAbs,
  kAstype,
  kFlip,
  kRoll,
  kTile,
  kRepeat,
  kTranspose,
  kBroadcastTo,
  kReshape,
  // A case has these only if its options name them.
  kPadStack,
  kTake,
};

/// The operators up to kReshape, but for those in `excluded`.
std::vector<Operator> all_operators(const std::vector<Operator>& excluded = {});

/// What random cases may contain. The defaults allow everything.
struct CaseOptions {
  /// For all tensors but the starts of a dynamic_slice and the indices of a take.
  std::vector<DType> dtypes = all_dtypes();
  /// Without kAstype, no other operator casts either.
  std::vector<Operator> operators = all_operators();
  /// The length of a chain. With 1, a case is one operator and perhaps a cast, and has a one-shot.
  int max_operators = 8;
  /// Of one concat or stack.
  std::int64_t max_inputs = 300;
  bool several_outputs = true;
  bool empty_axes = true;
  std::int64_t max_rank = kMaxRank;
  /// About the largest tensor. Most cases are tiny, a third have up to 64 KiB, and `large_percent`
  /// of them have up to this.
  std::int64_t max_bytes = std::int64_t{2} << 20;
  int large_percent = 3;
  StrideOptions input_strides = {};
  StrideOptions output_strides = {};
};

/// The same seed and options always give the same case.
Case random_case(std::uint64_t seed, const CaseOptions& options = {});

}  // namespace restride::test
