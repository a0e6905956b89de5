#pragma once

#include <cstdint>
#include <optional>

#include "restride/scalar.h"

namespace restride {

/// Python's `start:stop:step`: negative ends count from the back, and both are clamped.
struct Range {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;
};

/// How many cells to add at the two ends of an axis. A negative width crops.
struct PadWidth {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// The constants at the two ends of an axis.
struct PadValue {
  Scalar before;
  Scalar after = before;
};

/// Each is shown padding `1 2 3` by two cells in front.
enum class PadMode {
  kConstant,   ///< 0 0 | 1 2 3
  kEdge,       ///< 1 1 | 1 2 3
  kReflect,    ///< 3 2 | 1 2 3
  kSymmetric,  ///< 2 1 | 1 2 3
  kWrap,       ///< 2 3 | 1 2 3
};

}  // namespace restride
