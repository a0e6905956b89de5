#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/steps.h"
#include "map/loops.h"
#include "restride/tensor.h"

// A plan as every back end receives it: passes of pieces between numbered buffers. Offsets and
// steps are in bytes, except in a target of dtype kFloat4Packed, where both sides count half-bytes.

namespace restride::plan {

struct Buffer {
  enum Space : std::uint8_t { kInput, kOutput, kWorkspace, kConstants };

  friend bool operator==(Buffer, Buffer) = default;

  Space space;
  std::uint32_t index;  ///< Which input or output; otherwise 0.
};

/// A term of a source offset that is known only when the plan runs.
struct Shift {
  Buffer starts;
  DType::Kind kind;     ///< The integer type of the start,
  std::int64_t offset;  ///< and where in `starts` it lies, in bytes.
  std::int64_t extent;
  std::int64_t max_start;
  std::int64_t stride;

  /// The term, given the address of the buffer `starts`.
  RESTRIDE_HOST_DEVICE std::int64_t evaluate(const void* starts_base) const {
    const Number number = load_number(kind, static_cast<const char*>(starts_base) + offset);
    auto start = static_cast<std::int64_t>(number.real);
    if (start < 0) start = number.form == Number::kUnsigned ? max_start : start + extent;
    return (start < 0 ? 0 : start > max_start ? max_start : start) * stride;
  }
};

/// A tidy walk, whose loops count cells. A constant's source steps are all 0, and it has no steps.
struct Piece : map::Walk {
  static constexpr std::int32_t kNoWindow = -1;

  Buffer source;
  DType source_dtype;
  Steps steps;
  /// The entry of Program::windows whose shifts add to `src`.
  std::int32_t window = kNoWindow;
};

/// One tensor that a pass writes. Its pieces are sorted by `dst` and write each cell once.
struct Target {
  Buffer buffer;
  /// Packed fp4 that falls on whole bytes on both sides has become kFloat4Pair.
  DType dtype;
  std::int64_t cells;
  /// From the lowest to the highest offset written.
  Interval footprint;
  /// Whether the loops of all pieces nest. They do unless the output's axes interleave in memory.
  bool nests;
  std::vector<Piece> pieces;

  /// Whether the whole footprint is written. If not, the gaps must be left alone.
  bool dense() const { return footprint.size() == cells * dtype.size(); }
};

/// Its targets are independent. It reads inputs, constants, and what earlier passes wrote.
struct Pass {
  std::vector<Target> targets;
};

/// Each target in the workspace starts at a multiple of this, as does the workspace itself.
inline constexpr std::int64_t kWorkspaceAlignment = 512;

struct Program {
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  /// Target i of the last pass is output i. The others write the workspace.
  std::vector<Pass> passes;
  std::vector<std::vector<Shift>> windows;
  /// The buffer kConstants: one cell after another, each at a multiple of 16 bytes.
  std::vector<unsigned char> constants;
  std::int64_t workspace_bytes = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

}  // namespace restride::plan
