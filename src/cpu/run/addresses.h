#pragma once

#include <cstdint>

#include "plan/executable.h"

namespace restride::cpu {

/// Turns a program's buffers into the addresses of one run.
class Addresses {
 public:
  Addresses(const plan::Program& program, const plan::Bindings& bindings)
      : program_(program), bindings_(bindings) {}

  const char* source(plan::Buffer buffer) const {
    if (buffer.space == plan::Buffer::kInput) return bindings_.inputs[buffer.index];
    if (buffer.space == plan::Buffer::kWorkspace) return bindings_.workspace;
    return reinterpret_cast<const char*>(program_.constants.data());
  }

  char* target(plan::Buffer buffer) const {
    return buffer.space == plan::Buffer::kOutput ? bindings_.outputs[buffer.index]
                                                 : bindings_.workspace;
  }

  /// What the run-time starts add to a piece's source offset.
  std::int64_t shift(std::int32_t shift_list) const {
    if (shift_list == plan::Piece::kNoShifts) return 0;
    std::int64_t offset = 0;
    for (const plan::Shift& shift : program_.shift_lists[shift_list]) {
      offset += shift.evaluate(source(shift.starts));
    }
    return offset;
  }

 private:
  const plan::Program& program_;
  const plan::Bindings& bindings_;
};

}  // namespace restride::cpu
