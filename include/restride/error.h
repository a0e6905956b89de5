#pragma once

#include <stdexcept>
#include <string>

#include "restride/export.h"

namespace restride {

enum class ErrorKind {
  kValue,   ///< A bad shape, width, pointer or other value.
  kType,    ///< A dtype that the operator does not take.
  kAxis,    ///< An axis out of range.
  kMemory,  ///< An allocation failed.
  kDevice,  ///< A device is missing, or refused a launch. Earlier launches may have written.
  kIndex,   ///< An index out of range, which is found when the plan runs.
};

/// What every function throws on bad input, before it writes a byte. The message gives the
/// operator, the value and the rule.
class RESTRIDE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace restride
