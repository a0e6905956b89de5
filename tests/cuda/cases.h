#pragma once

#include <cstdint>
#include <vector>

#include "support/case.h"

// Cases for the emulator and for a real GPU. They need no test framework.

namespace restride::test {

/// An input of random cells, on a page boundary.
Operand random_input(const Layout& layout, std::uint64_t seed = 0);

/// The case whose right answer is the CPU's, which other tests hold against the reference.
Case case_of(const Plan& cpu_plan, std::vector<Operand> inputs, Slack slack = Slack::kNone);

/// The backward pass of a chain, which must give the CPU's bits.
struct GradientCase {
  /// Whether some of its terms land on the same cell.
  bool sums() const;

  Case test_case;
  Plan plan;
};

inline const std::vector<DType> kCommonFloats = {DType::kFloat16, DType::kBFloat16,
                                                 DType::kFloat32};
inline const std::vector<DType> kOtherFloats = {DType::kFloat32, DType::kFloat64, DType::kComplex64,
                                                DType::kComplex128, DType::kFloat8E5M2};

/// The same seed and dtypes always give the same case. Its plan is for `device`.
GradientCase random_gradient_case(std::uint64_t seed, std::vector<DType> dtypes,
                                  Device device = {});

}  // namespace restride::test
