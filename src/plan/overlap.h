#pragma once

#include <cstdint>
#include <vector>

#include "plan/executable.h"

namespace restride::plan {

enum class Overlap {
  kNone,
  kInPlace,         ///< As Bindings::in_place describes.
  kNeedsTemporary,  ///< A cell might be overwritten before it is read.
};

/// Tells, for the pointers of one run, how the outputs of a program overlap its inputs. Only the
/// last pass writes outputs, so only its reads matter.
class OverlapCheck {
 public:
  explicit OverlapCheck(const Program& program);

  /// Allocates nothing. Where nothing overlaps it costs two comparisons per input, and two more per
  /// output for an input that lies between outputs.
  Overlap operator()(const Bindings& bindings) const;

 private:
  const Program& program_;
  /// The bytes of each input that the last pass may read, from its pointer.
  std::vector<Interval> reads_;
};

}  // namespace restride::plan
