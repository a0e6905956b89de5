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

/// No KernelTable has wider vectors.
inline constexpr int kMaxVectorBytes = 32;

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
  /// If not 0, a kernel may prefetch the destination this far ahead of its stores.
  std::int64_t dst_ahead = 0;
};

using Kernel = void (*)(char* dst, const char* src, const Box& box, const void* parameters);

/// A neg or an abs as bit operations. Each 64-bit word of cells becomes
///
///     (((word & keep) ^ flip) + add) ^ (~word & top)
///
/// A float needs only `keep` and `flip`. An integer's neg inverts its lower bits and adds 1, which
/// cannot carry into the next cell, and `top` then supplies the highest bit. In the masks of a row,
/// all four repeat every 16 bytes.
struct Masks {
  unsigned char keep[kMaxVectorBytes + kLaneBytes];
  unsigned char flip[kMaxVectorBytes + kLaneBytes];
  unsigned char add[kMaxVectorBytes + kLaneBytes];
  unsigned char top[kMaxVectorBytes + kLaneBytes];
  /// A word must start a multiple of this into a row. It is 1 unless `add` is used.
  std::int64_t granule_bytes;
};

/// What a kernel that rearranges cells does to each vector as it stores it. Other conversions take
/// a pass of their own, through scratch memory.
enum class Finish : std::uint8_t {
  kNone,
  kMasks,          ///< Masks whose `add` and `top` are 0.
  kCarryingMasks,  ///< Any Masks.
  kUInt8ToFloat,
  kInt8ToFloat,
  kUInt16ToFloat,
  kInt16ToFloat,
  kHalfToFloat,
  kBFloatToFloat,
  kInt32ToFloat,
  kFloatToHalf,
  kFloatToBFloat,
  kDoubleToFloat,
};

inline constexpr Finish kLastFinish = Finish::kDoubleToFloat;

/// With masks, a kernel for rows takes Masks, and its source may be its destination.
enum class RowsVariant {
  kCopy,
  kMasked,  ///< For masks whose `add` and `top` are 0.
  kCarrying,
};

/// What a gather's kernel copies: in each plane and for each index, some rows of the slice of the
/// table that the index picks.
struct IndexedRows {
  BoxLoop planes;
  /// From one index to the next in the destination.
  std::int64_t dst_step;
  BoxLoop rows;
  std::int64_t row_bytes;
  /// The table has so many slices, so many bytes apart.
  std::int64_t extent;
  std::int64_t stride;
  /// If not 0, the first bytes of each row are prefetched for the index that comes so many later.
  std::int64_t prefetched_indices_ahead;
  std::int64_t prefetched_bytes;
};

/// Takes `count` dense int64 indices, of which a negative one counts from the back. It may look
/// ahead at `readable` of them, which is no fewer. An index out of range picks slice 0: they have
/// been checked, but another thread may have changed them since.
using GatherKernel = void (*)(char* dst, const char* table, const char* indices, std::int64_t count,
                              std::int64_t readable, const IndexedRows& rows);

// Shuffles, weaves and zips build each vector of their output from several sources.

inline constexpr int kMaxShuffleSources = 128;

struct ShuffleSource {
  const char* data;
  std::int64_t plane_step;
  std::int64_t period_step;
};

/// Writes `periods` periods in each plane. `sources` has an entry for each slot of the table.
using ShuffleKernel = void (*)(char* dst, std::int64_t planes, std::int64_t dst_plane_step,
                               std::int64_t periods, const ShuffleSource* sources,
                               const void* table);

inline constexpr int kWideWindowBytes = 64;

/// How a shuffle loads the windows that one lookup takes its bytes from.
enum class Windows : std::uint8_t {
  kPerLane,    ///< 16 bytes for each lane of the vector.
  kBroadcast,  ///< The same 16 bytes for all lanes.
  kWide,       ///< The same kWideWindowBytes for all lanes. Only AVX-512 VBMI has such a lookup.
};

/// A shuffle builds each vector from *windows*: short loads from its sources, whose bytes a
/// lookup puts in their places. The table describes one *round*, which writes some whole periods as
/// a few vectors. The last of those moves back, to end where the round does. A plane must have the
/// periods of a round, or more.
///
/// Each vector is made of the same number of windows, one for each *slot*, and a slot always reads
/// the same source. For example, interleaving two arrays of bytes takes two slots. With vectors of
/// 32 bytes a round is one vector, which holds 16 periods of 2 bytes.
struct ShuffleTable {
  /// Up to these counts a table fits in registers, or nearly.
  static constexpr int kMaxVectors = 3;
  static constexpr int kMaxSlots = 4;

  struct Window {
    /// For each byte of the vector, its index in the window, or kNoByte if it comes from elsewhere.
    unsigned char indexes[kMaxVectorBytes];
    /// Where the window of each lane starts, from the slot's source.
    std::int64_t lane_offsets[2];
  };

  /// What a round writes.
  std::int64_t periods;
  std::int64_t bytes;
  /// From one period to the next in the destination. Only a round of one period may leave a gap.
  std::int64_t period_step;
  /// If not 0, round n prefetches the destination and the first source of round n plus this.
  std::int64_t prefetched_rounds_ahead;
  Window windows[kMaxVectors][kMaxSlots];
  /// They also supply the constant bytes.
  Masks masks[kMaxVectors];
  /// Entry i is for a plane that starts i bytes before a multiple of a vector. Rounds that start so
  /// many periods into it have aligned stores. It is 0 where that cannot be, or does not pay.
  unsigned char periods_to_alignment[kMaxVectorBytes];
};

/// A weave also builds rounds from windows, but a round may have any number of vectors, and each of
/// those its own number of windows. It writes a *batch* of 2, 4 or 8 rounds at a time, and a plane
/// must have the periods of a batch, or more.
///
/// A round may read fewer than 16 bytes of a source. To stay inside it, the windows of the first
/// half of a batch then reach forward into the second half, and those of the second reach back.
struct WeaveTable {
  struct Window {
    unsigned char indexes[2][kMaxVectorBytes];  ///< [half of the batch][byte]
    std::int64_t offsets[2][2];                 ///< [half][lane], for the half's first round
    std::int64_t round_steps[2];                ///< [lane]
    int slots[2];                               ///< [lane]
  };

  struct Entry {
    std::int64_t dst_offset;
    /// How many of the table's windows are this vector's.
    int windows;
    /// Whether the vector lies whole in a source, where the first lane of its one window starts.
    bool is_one_load;
  };

  /// As in a ShuffleTable.
  std::int64_t periods;
  std::int64_t period_step;
  int slots;
  int vector_count;
  const Entry* vectors;
  const Window* windows;
  /// One for each vector, if the finish has masks.
  const Masks* masks;
};

/// With fewer columns, a shuffle is as fast as a zip.
inline constexpr int kMinZipSide = 4;

/// The slots of a zip are dense columns. A round takes a vector of each and transposes them, and a
/// lookup turns each lane into whole periods. If those do not fill a lane, some bytes of the round
/// briefly hold junk.
struct ZipTable {
  /// What a round writes, and what one lane does.
  std::int64_t periods;
  std::int64_t period_bytes;
  std::int64_t used_of_lane;
  unsigned char indexes[kMaxVectorBytes];
  Masks masks;
  /// The two lookups that make a round's last 16 bytes from its last two lanes.
  unsigned char tail_indexes[2][kMaxVectorBytes];
};

/// An unzip reads its records through windows, and a lookup sorts each window by column. A window
/// may be wider than its records. So the first half of a square's windows start at their records
/// and the second half end at theirs, and none reads outside the records of the square.
struct UnzipTable {
  unsigned char indexes[2][kLaneBytes];
  std::int64_t offsets[2];
  std::int64_t window_step;
  std::int64_t records_per_vector;
  Masks masks;
};

enum class TransposeVariant {
  kDense,     ///< The cells of a source row are neighbours, and their size is a power of two.
  kSkipping,  ///< They lie further apart, and windows collect them.
  kOddCells,  ///< Windows widen them to a power of two, and the store narrows them again.
  kNarrow,    ///< As kDense, for rows of the destination that are shorter than a vector.
};

struct TransposeTable {
  static constexpr int kMaxWindows = 4;

  /// The kernel cuts the box into strips of so many squares, along the rows of the source or else
  /// across them. A strip should be whole cache lines, which it then finishes one after another.
  bool cuts_along;
  std::int64_t squares_per_strip;
  /// How many lines of Box::next_src to prefetch for each square.
  int lines_per_square;
  /// Whether the kernel prefetches the rows of a later square, on each side.
  bool prefetches_src;
  bool prefetches_dst;

  /// The windows that hold one row of a square. The first starts at the row's first cell, but no
  /// further than `last_column` into a row of the box.
  int windows;
  std::int64_t last_column;
  std::int64_t offsets[kMaxWindows];
  unsigned char indexes[kMaxWindows][kLaneBytes];

  /// For kOddCells: the bytes that a vector's cells really have, and the lookups that bring the
  /// first and the last half-vector of those together, from the same lane and from the other.
  std::int64_t packed_bytes;
  unsigned char pack_indexes[2][kMaxVectorBytes];

  Masks masks;
};

/// A streamed transpose takes the box of a transpose, whose rows of the destination are whole cache
/// lines. It has that kernel write a few lines of a few rows to a buffer, and streams them from
/// there.
struct StreamedTransposeTable {
  static constexpr std::int64_t kMaxRows = 32;
  static constexpr std::int64_t kMaxStripBytes = 3 * kCacheLineBytes;

  Kernel kernel;
  TransposeTable squares;
  /// What one call of the kernel writes. A strip is whole lines, and a vector of cells or more.
  std::int64_t rows;
  std::int64_t strip_bytes;
  /// A loop around the box that continues the rows of the source, so that they are read in order.
  BoxLoop planes;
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
  kFloat8,      ///< Any signed float in one byte; its kernels take a SmallFloat.
  kComplex128,  ///< Only to and from kFloat64.
  /// A float32 on its way between float16 and float64: NaNs stay signalling, and it rounds to odd.
  kFloat32InTransit,
};

/// The codes of a float format of 16 bits or fewer.
struct SmallFloat {
  std::uint32_t mantissa_bits;
  std::uint32_t bias;
  std::uint32_t sign_shift;
  std::uint32_t max_finite;
  std::uint32_t overflow;  ///< The next code, or `max_finite` itself in a format that saturates.
  std::uint32_t nan;
  bool has_infinity;
  bool has_negative_zero;
};

/// The neg and abs of both fp4 cells in a byte, which becomes `(byte & keep) ^ flip`.
struct NibbleSigns {
  unsigned char keep;
  unsigned char flip;
};

/// Each byte of the destination takes its low half from a byte of the source, and its high half
/// from the byte that lies `high_distance` further on. Those are first shifted right by 0 or 4
/// bits.
struct NibblePair {
  std::int64_t high_distance;
  int low_shift;
  int high_shift;
  NibbleSigns signs;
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

struct KernelTable {
  int vector_bytes;
  bool has_lookup;

  /// For rows of exactly `row_bytes`. The one for kAnyRowBytes takes rows of any length.
  Kernel (*rows)(RowsVariant variant, std::int64_t row_bytes);
  /// Rows of any length, whose whole cache lines bypass the caches.
  Kernel (*streamed_rows)(RowsVariant variant);
  /// Each row repeats the `row.dst_step` bytes that its source starts with.
  Kernel fill;
  /// For rows of exactly `row_bytes`.
  GatherKernel (*gather)(std::int64_t row_bytes);
  /// For rows of any length, whose whole cache lines bypass the caches.
  GatherKernel streamed_gather;
  /// Whether any of some dense int64 lies outside [lowest, highest], which is within 2^62 of zero.
  bool (*any_outside)(const char* numbers, std::int64_t count, std::int64_t lowest,
                      std::int64_t highest);

  // The next five return null where there is no such kernel. The first four need a byte lookup,
  // which the portable set lacks.

  /// Takes a ShuffleTable, whose windows are not wide. With masks, the source may be the
  /// destination.
  ShuffleKernel (*shuffle)(int vectors, int slots, Windows windows, Finish finish);
  /// Takes a WeaveTable.
  ShuffleKernel (*weave)(int rounds_per_batch, Finish finish);
  /// Takes a ZipTable, and `side` slots, which is a power of two.
  ShuffleKernel (*zip)(int side, bool masked);
  /// Takes an UnzipTable, and a box whose `planes` are 2 to `side` columns and whose `rows` are the
  /// records, which cover a vector or more of each column.
  Kernel (*unzip)(int side, Finish finish);
  /// Takes a TransposeTable, and a box whose `planes` follow the rows of the source and whose
  /// `rows` are dense in the destination. Those cover a lane and a vector of cells, or for kNarrow
  /// a vector and a lane.
  Kernel (*transpose)(std::int64_t cell_bytes, TransposeVariant variant, Finish finish);

  /// Takes a StreamedTransposeTable. If the rows turn out not to start at lines, it stores as
  /// usual.
  Kernel streamed_transpose;

  /// These take rows that are dense on both sides, and may work in place. Null if there is none.
  Kernel (*cast)(CellType from, CellType to);
  Kernel (*negate)(CellType cell);
  Kernel (*absolute)(CellType cell);
  /// Takes a NibblePair.
  Kernel join_nibbles;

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
namespace vbmi {
/// KernelTable::shuffle for wide windows, with the vectors of AVX2.
ShuffleKernel wide_shuffle_kernel(int vectors, int slots, Finish finish);
}  // namespace vbmi
namespace neon {
const KernelTable& kernel_table();
}

}  // namespace restride::cpu
