#pragma once

#include <cstddef>
#include <cstring>
#include <string>

#include "core/fault_log.h"
#include "plan/program.h"

namespace restride::plan {

/// Pointers that lie at equal distances in memory: an array of them, or the `data` of an array of
/// views. A run takes either without copying.
class Pointers {
 public:
  explicit Pointers(const void* first, std::size_t stride = sizeof(void*))
      : first_(static_cast<const char*>(first)), stride_(stride) {}

  char* operator[](std::size_t i) const { return load_unaligned<char*>(first_ + i * stride_); }

 private:
  const char* first_;
  std::size_t stride_;
};

/// All that differs between two runs of a plan.
struct Bindings {
  Pointers inputs;
  Pointers outputs;
  char* workspace = nullptr;
  void* stream = nullptr;
  /// Some pieces of the last pass write cells that they read. One that has no cell_ops, and the
  /// very same cells as source and destination, need not be run. No piece reads a cell that another
  /// one changes.
  /// A formula may then also read a cell of an operand from where it writes that cell of a result.
  bool in_place = false;
  /// Null if nobody wants to know of floating-point faults.
  FaultLog* faults = nullptr;
};

/// A program, prepared by a back end. The program outlives it.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Allocates nothing, and may be called from many threads at once.
  virtual void run(const Bindings& bindings) const = 0;

  /// How a piece of the program is moved, in a few words.
  virtual std::string kernel_name(const Piece& piece) const = 0;
};

}  // namespace restride::plan
