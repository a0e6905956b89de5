#pragma once

#include <cstdint>

// What the kernels take, and the table through which one ISA's kernels are found. Kernels know only
// bytes, steps and counts. None reads outside its source's extent or writes another byte than it is
// told to.
//
// The files of this folder are compiled once per ISA. They must call no inline function from
// outside their ISA's namespace, or the linker may hand their copy of it to baseline code. So there
// are only plain structs here.

namespace restride::cpu {

inline constexpr std::int64_t kCacheLineBytes = 64;

/// A vector is made of *lanes* of this size. A byte lookup cannot move a byte to another lane.
inline constexpr int kLaneBytes = 16;

/// The index for which a lookup gives zero.
inline constexpr unsigned char kNoByte = 0x80;

/// One loop of a kernel. Its steps are in bytes.
struct BoxLoop {
  std::int64_t count;
  std::int64_t dst_step;
  std::int64_t src_step;
};

/// Three nested loops. The innermost, a row, is dense in the destination.
struct Box {
  BoxLoop planes;
  BoxLoop rows;
  BoxLoop row;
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

/// A shuffle builds each vector of its output from *windows*: loads of 16 bytes from its sources,
/// whose bytes a lookup puts in their places. The table describes one *round*, which writes some
/// whole periods as a few vectors. The last of those moves back, to end where the round does.
///
/// Each vector is made of the same number of windows, one for each *slot*, and a slot always reads
/// the same source. For example, interleaving two arrays of bytes takes two slots. With vectors of
/// 32 bytes a round is one vector, which holds 16 periods of 2 bytes.
struct ShuffleTable {
  static constexpr int kMaxVectors = 16;
  static constexpr int kMaxSlots = 16;
  /// Up to these counts a table fits in registers, or nearly.
  static constexpr int kMaxVectorsInRegisters = 3;
  static constexpr int kMaxSlotsInRegisters = 4;

  struct Window {
    /// For each byte of the vector, its index in the window, or kNoByte if another slot supplies
    /// it.
    unsigned char indexes[32];
    /// Where the window of each lane starts, from the slot's source.
    std::int64_t lane_offsets[2];
  };

  struct VectorMasks {
    unsigned char keep[32];
    unsigned char flip[32];
  };

  /// What a round writes.
  std::int64_t periods;
  std::int64_t bytes;
  /// From one period to the next in the destination. Only a round of one period may leave a gap.
  std::int64_t period_step;
  int vectors;
  int slots;
  const Window* windows;     ///< [vectors][slots]
  const VectorMasks* masks;  ///< [vectors], or null. They also supply the constant bytes.
};

struct ShuffleSource {
  const char* data;
  std::int64_t plane_step;
  std::int64_t period_step;
};

/// What a shuffle does to each vector before it stores it.
enum class Finish {
  kNone,
  kMasks,    ///< The source may be the destination.
  kToFloat,  ///< Its 32-bit integers become floats.
};

/// Writes `periods` periods in each plane, which must be a round or more. `sources` has an entry
/// for each slot.
using ShuffleKernel = void (*)(char* dst, std::int64_t planes, std::int64_t dst_plane_step,
                               std::int64_t periods, const ShuffleSource* sources,
                               const ShuffleTable& table);

/// With fewer columns, a shuffle is as fast as a zip.
inline constexpr int kMinZipSide = 4;

/// An unzip reads its records through windows, and a lookup sorts each window by column. A window
/// may be wider than its records. So the first half of a square's windows start at their records
/// and the second half end at theirs, and none reads outside the records of the square.
struct UnzipTable {
  unsigned char indexes[2][kLaneBytes];
  std::int64_t offsets[2];
  std::int64_t window_step;
  std::int64_t records_per_vector;
};

/// The types that conversion kernels tell apart.
enum class CellType {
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

/// The order in which a transpose takes its squares: along the rows of one side or the other.
enum class SquareOrder {
  kSourceRows,
  kDestinationRows,
  kNarrowDestinationRows,  ///< For rows of the destination that are shorter than a vector.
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

  /// Null if `shuffle` is. Its `side` slots, a power of two, are dense columns, and a round takes a
  /// vector of each and transposes them. Window 0 and the masks then turn each lane into whole
  /// periods. Windows 1 and 2 make the round's last 16 bytes from the last two lanes. If periods do
  /// not fill a lane, some bytes of the round briefly hold junk.
  ShuffleKernel (*zip)(int side, bool masked);
  /// Null if `shuffle` is. Takes an UnzipTable, and a box whose `planes` are 2 to `side` columns
  /// and whose `rows` are the records, which cover a vector or more of each column.
  Kernel (*unzip)(int side);

  /// For cells of 1, 2, 4, 8 or 16 bytes, and a box whose `planes` are dense in the source and
  /// whose `rows` are dense in the destination. Each of the two covers a lane or more, and one a
  /// vector.
  Kernel (*transpose)(std::int64_t cell_bytes, SquareOrder order);

  /// These take rows that are dense on both sides, and may work in place. Null if there is none.
  Kernel (*cast)(CellType from, CellType to);
  Kernel (*negate)(CellType cell);
  Kernel (*absolute)(CellType cell);

  /// Takes SumParameters, and a box with any steps. Null if there is none.
  Kernel (*sum)(CellType from, CellType total, SumMode mode);

  /// Streams whole lines from a buffer to `dst`. Unless `upcoming` is null, it meanwhile prefetches
  /// `upcoming_lines` from there, which must not be fewer.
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
