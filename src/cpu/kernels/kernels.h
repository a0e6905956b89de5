#pragma once

#include <cstdint>

// What the kernels take, and the table through which one ISA's kernels are found. Kernels know only
// bytes, steps and counts. None reads outside its source's extent or writes another byte than it
// is told to.
//
// The files of this folder are compiled once per ISA. They must call no inline function from
// outside their ISA's namespace, or the linker may hand their copy of it to baseline code. So
// there are only plain structs here.

namespace restride::cpu {

inline constexpr std::int64_t kCacheLineBytes = 64;

/// A byte lookup stays within a lane of this size.
inline constexpr int kLaneBytes = 16;

/// The index for which it gives zero.
inline constexpr unsigned char kNoByte = 0x80;

struct Stride {
  std::int64_t count;
  std::int64_t dst_step;
  std::int64_t src_step;
};

/// Three nested loops. The innermost, a row, is dense in the destination.
struct Box {
  Stride planes;
  Stride rows;
  Stride row;
  /// If not 0, a kernel may prefetch the same box this much further on in the source.
  std::int64_t next_src = 0;
};

using Kernel = void (*)(char* dst, const char* src, const Box& box, const void* parameters);

/// Each byte becomes `(byte & keep) ^ flip`. Both repeat every 16 bytes from the start of a row.
struct Masks {
  unsigned char keep[64];
  unsigned char flip[64];
};

enum class RowsVariant {
  kCopy,
  kMasked,  ///< Takes Masks. The source may be the destination.
};

/// A shuffle builds each vector of its output from 16-byte windows of its sources. The table holds
/// one period: `rows` rows, which take `vectors` vectors, of which the last ends where the period
/// does. Each vector has one window per slot, and a slot always reads the same source.
struct ShuffleTable {
  static constexpr int kMaxVectors = 16;
  static constexpr int kMaxSlots = 16;
  /// Up to these counts a table fits in registers, or nearly.
  static constexpr int kMaxVectorsInRegisters = 3;
  static constexpr int kMaxSlotsInRegisters = 4;

  struct Window {
    /// For each byte of the vector, its place in its lane's window, or kNoByte if another has it.
    unsigned char indexes[32];
    std::int64_t lane_offsets[2];
  };

  struct VectorMasks {
    unsigned char keep[32];
    unsigned char flip[32];
  };

  std::int64_t rows;
  std::int64_t bytes;
  /// From one row of the destination to the next. Only a period of one row may leave a gap.
  std::int64_t row_step;
  int vectors;
  int slots;
  const Window* windows;     ///< [vectors][slots]
  const VectorMasks* masks;  ///< [vectors], or null. They also supply the constant bytes.
};

struct ShuffleSource {
  const char* data;
  std::int64_t plane_step;
  std::int64_t row_step;
};

/// What a shuffle does to each vector before it stores it.
enum class Finish {
  kNone,
  kMasks,    ///< The source may be the destination.
  kToFloat,  ///< Its 32-bit integers become floats.
};

/// `rows` is at least the table's. `sources` has an entry per slot.
using ShuffleKernel = void (*)(char* dst, std::int64_t planes, std::int64_t dst_plane_step,
                               std::int64_t rows, const ShuffleSource* sources,
                               const ShuffleTable& table);

/// A shuffle does as well with fewer columns.
inline constexpr int kMinZipSide = 4;

/// An unzip reads its records through 16-byte windows, and a lookup sorts each window by column.
/// The windows of a square's two halves face each other, so that none reads past the records.
struct UnzipTable {
  unsigned char indexes[2][kLaneBytes];
  std::int64_t offsets[2];
  std::int64_t window_step;
  std::int64_t records_per_vector;
};

/// The types that conversion kernels tell apart.
enum class Cell {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kFloat8,      ///< Any with a sign; its kernels take a SmallFloat.
  kComplex128,  ///< Only to and from kFloat64.
  /// A float32 on its way between float16 and float64: NaNs stay signalling, and it rounds to odd.
  kFloat32InTransit,
};

/// The codes of a float format of 16 bits or fewer.
struct SmallFloat {
  std::uint32_t mantissa_bits;
  std::uint32_t bias;
  std::uint32_t sign_shift;
  std::uint32_t max_finite;  ///< The next code is what overflow gives.
  std::uint32_t nan;
  bool has_infinity;
  bool has_negative_zero;
};

/// What a cell of the source does to its total.
enum class SumMode {
  kStart,
  kAdd,
  kAddSigned,  ///< It is multiplied by the total's sign first.
  kSign,       ///< The total becomes its sign: 1, -1, or 0 for zero and NaN.
};

struct SumParameters {
  bool negated;
  /// The sign of the total at `totals + i` is at `signs + i`, and of the same type.
  const char* totals;
  const char* signs;
};

/// Whose cache lines a transpose finishes first. It comes back to the other side's.
enum class TileOrder {
  kSourceRows,
  kDestinationRows,
  kNarrowDestinationRows,  ///< For those that are shorter than a vector.
};

struct KernelTable {
  int vector_bytes;

  /// For rows of exactly `row_bytes`. The one for kAnyRowBytes takes rows of any length.
  Kernel (*rows)(RowsVariant variant, std::int64_t row_bytes);
  /// Rows of any length, whose whole cache lines bypass the caches.
  Kernel (*streamed_rows)(RowsVariant variant);
  /// Each row repeats the `row.dst_step` bytes that its source starts with.
  Kernel fill;

  /// Null where the ISA has no byte lookup. `broadcast`: both lanes of each window are the same.
  /// kToFloat gives null unless the table is small.
  ShuffleKernel (*shuffle)(int vectors, int slots, bool broadcast, Finish finish);

  /// Null with `shuffle`. Its `side` slots, a power of two, are dense columns, and a period takes
  /// a vector of each. Window 0 and the masks turn each transposed lane into whole rows. Windows 1
  /// and 2 make the period's last 16 bytes from the last two lanes. Where rows do not fill a lane,
  /// some bytes of the period briefly hold junk.
  ShuffleKernel (*zip)(int side, bool masked);
  /// Null with `shuffle`. Takes an UnzipTable, and a box whose `planes` are 2 to `side` columns and
  /// whose `rows` are the records, which cover a vector or more of each column.
  Kernel (*unzip)(int side);

  /// For a box whose `planes` step through the source row by row, and whose `rows` step so through
  /// the destination. Each covers 16 bytes or more, and one of them a vector. `row_bytes` is 1, 2,
  /// 4, 8 or 16.
  Kernel (*transpose)(std::int64_t row_bytes, TileOrder order);

  /// These take rows that are dense on both sides, and may work in place. Null if there is none.
  Kernel (*cast)(Cell from, Cell to);
  Kernel (*negate)(Cell cell);
  Kernel (*absolute)(Cell cell);

  /// Takes SumParameters, and a box with any steps. Null if there is none.
  Kernel (*sum)(Cell from, Cell total, SumMode mode);

  /// Streams whole lines from a buffer to `dst`, and meanwhile prefetches `upcoming_lines`, which
  /// are as many or more, from `upcoming`, if that is not null.
  void (*stream_lines)(char* dst, const char* buffer, std::int64_t lines, const char* upcoming,
                       std::int64_t upcoming_lines);
  /// Must follow streaming stores before another thread may read them.
  void (*end_streaming)();
};

inline constexpr std::int64_t kAnyRowBytes = INT64_MAX;

namespace portable {
const KernelTable& kernel_table();
}
namespace avx2 {
const KernelTable& kernel_table();
}
namespace neon {
const KernelTable& kernel_table();
}

}  // namespace restride::cpu
