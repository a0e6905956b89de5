// The one Ascend C kernel that runs every restride plan, on A2 and 950. It was verified on a model
// of the vector core, and was never built by the vendor's compiler or run on an NPU.
//
// This file stands alone and keeps to C++11, so that it can be handed to that compiler as it is.
// It therefore also defines the format of the tiling, which the host takes through format.h.

#ifndef RESTRIDE_ASCEND_FORMAT_ONLY
#include "kernel_operator.h"
#endif

namespace restride {
namespace ascend {

constexpr int32_t kMaxCores = 64;
/// A tensor has at most 2^56 cells, so 56 loops that count two or more. The host adds a few.
constexpr int32_t kMaxLoops = 60;
constexpr int32_t kMaxVectorOps = 64;
/// Each burst starts at a multiple of this in the Unified Buffer.
constexpr int64_t kUbBlockBytes = 32;

/// The start of the tiling. Constants follow it, and then the tasks.
struct TilingHeader {
  /// Of each of the two buffers.
  int64_t buffer_bytes;
  /// Core i runs the tasks that lie between these offsets i and i + 1 of the tiling.
  int64_t task_offsets[kMaxCores + 1];
};

/// Tensors are named by their slot in the launch's table of addresses, or by one of these.
constexpr uint32_t kTilingSlot = 0xffffffff;
constexpr uint32_t kNoSlot = 0xfffffffe;
constexpr uint8_t kNoLoop = 0xff;

/// Along which loops of a tile one copy instruction makes its bursts. It can take both if the outer
/// one continues the inner one in global memory.
enum Along : uint8_t { kAlongNeither, kAlongInner, kAlongOuter, kAlongBoth };

/// A strided copy, made tile by tile. A tile is a grid of rows: `outer` by `inner` of them, packed
/// into a buffer. In the tiling, a task is followed by its loops, vector ops and start terms.
struct Task {
  int64_t src_offset;
  int64_t dst_offset;
  /// kNoSlot if the vector ops make the cells from nothing.
  uint32_t source_slot;
  uint32_t target_slot;
  uint16_t src_cell_bytes;
  uint16_t dst_cell_bytes;
  /// Rows are padded to a multiple of this many cells, which aligns them in every dtype on the way.
  uint8_t row_alignment;
  uint8_t loop_count;
  uint8_t op_count;
  uint8_t start_count;
  /// The loops that span a tile. All but `row_loop` may be kNoLoop.
  uint8_t row_loop;
  uint8_t inner_loop;
  uint8_t outer_loop;
  Along load;
  Along store;
  /// The half of the buffer in which the vector ops leave the result.
  uint8_t result_half;
  /// Whether the task has nothing to do if its source and target addresses are equal.
  uint8_t is_idle_in_place;
  /// Whether the start terms count half-bytes. If their sum is odd, half 1 of the buffer is loaded
  /// from one byte further on, and the vector ops join the halves. If it is even, they are skipped.
  uint8_t starts_count_nibbles;
};

/// The first loop of a task advances fastest.
struct TaskLoop {
  int64_t count;
  /// How many of its iterations a tile holds.
  int64_t tile;
  int64_t src_step;
  int64_t dst_step;
};

/// A number is the width of the lanes in bits.
enum class Opcode : uint8_t {
  kFill32,
  kFlipSign16,
  kFlipSign32,
  kFlipSign64,  ///< 950 only.
  kNegate16,
  kNegate32,
  kNegate64,  ///< 950 only.
  kShiftLeft16,
  kShiftLeft32,
  kShiftRight16,
  kShiftRight32,
  kOr16,  ///< This and the next two combine the source with the target.
  kMax16,
  kMax32,
  kInt8ToHalf,
  kUInt8ToHalf,
  kHalfToFloat,
  kBFloat16ToFloat,
  kFloatToHalf,
  kFloatToBFloat16,
};

/// One vector instruction on a whole tile, from one half of its buffer to the same or the other.
struct VectorOp {
  Opcode code;
  uint8_t source_half;
  uint8_t target_half;
  /// Of the source.
  uint8_t cell_bytes;
  /// The bits to fill with, or the distance of a shift.
  uint32_t operand;
};

/// A start that is read at run time, clamped, and added to the source offset `stride` times.
struct StartTerm {
  int64_t offset;
  int64_t extent;
  int64_t max_start;
  int64_t stride;
  uint32_t slot;
  uint16_t bytes;
  uint16_t is_signed;
};

#ifndef RESTRIDE_ASCEND_FORMAT_ONLY
namespace {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;
using AscendC::RoundMode;
using AscendC::TPosition;

using Bytes = LocalTensor<uint8_t>;
using Gap = decltype(AscendC::DataCopyExtParams::srcStride);

__aicore__ inline int64_t round_up(int64_t value, int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

__aicore__ inline GlobalTensor<uint8_t> bytes_at(GM_ADDR address) {
  GlobalTensor<uint8_t> tensor;
  tensor.SetGlobalBuffer(address);
  return tensor;
}

/// Reads the record of type T, a whole number of words, that lies `offset` bytes after `base`.
template <class T>
__aicore__ inline T read(GM_ADDR base, int64_t offset) {
  static_assert(sizeof(T) % sizeof(uint64_t) == 0, "records are made of words");
  GlobalTensor<uint64_t> memory;
  memory.SetGlobalBuffer(reinterpret_cast<__gm__ uint64_t*>(base));
  uint64_t words[sizeof(T) / 8];
  for (uint64_t i = 0; i < sizeof(T) / 8; ++i) words[i] = memory.GetValue(offset / 8 + i);
  T record;
  __builtin_memcpy(&record, words, sizeof(T));
  return record;
}

/// A vector op's operands as lanes of type T.
template <class T>
struct Lanes {
  __aicore__ inline Lanes(const Bytes& to, const Bytes& from, int64_t bytes)
      : target(to.ReinterpretCast<T>()),
        source(from.ReinterpretCast<T>()),
        count(static_cast<int32_t>(bytes / sizeof(T))) {}

  // A2 has no XOR, but adding the top bit flips it and nothing else.
  __aicore__ inline void flip_sign() const {
    AscendC::Adds(target, source, static_cast<T>(uint64_t{1} << (8 * sizeof(T) - 1)), count);
  }
  __aicore__ inline void negate() const { AscendC::Muls(target, source, T(-1), count); }
  __aicore__ inline void fill(T bits) const { AscendC::Duplicate(target, bits, count); }
  __aicore__ inline void shift_left(T by) const { AscendC::ShiftLeft(target, source, by, count); }
  __aicore__ inline void shift_right(T by) const { AscendC::ShiftRight(target, source, by, count); }
  __aicore__ inline void unite() const { AscendC::Or(target, target, source, count); }
  __aicore__ inline void keep_larger() const { AscendC::Max(target, target, source, count); }

  template <class Result>
  __aicore__ inline void cast_to() const {
    const RoundMode mode = sizeof(Result) > sizeof(T) ? RoundMode::CAST_NONE : RoundMode::CAST_RINT;
    AscendC::Cast(target.template ReinterpretCast<Result>(), source, mode, count);
  }

  LocalTensor<T> target;
  LocalTensor<T> source;
  int32_t count;
};

__aicore__ inline void execute(const VectorOp& op, const Bytes& to, const Bytes& from, int64_t n) {
  switch (op.code) {
    case Opcode::kFill32: return Lanes<uint32_t>(to, from, n).fill(op.operand);
    case Opcode::kFlipSign16: return Lanes<int16_t>(to, from, n).flip_sign();
    case Opcode::kFlipSign32: return Lanes<int32_t>(to, from, n).flip_sign();
    case Opcode::kNegate16: return Lanes<int16_t>(to, from, n).negate();
    case Opcode::kNegate32: return Lanes<int32_t>(to, from, n).negate();
#if __NPU_ARCH__ == 3510
    case Opcode::kFlipSign64: return Lanes<int64_t>(to, from, n).flip_sign();
    case Opcode::kNegate64: return Lanes<int64_t>(to, from, n).negate();
#endif
    case Opcode::kShiftLeft16: return Lanes<uint16_t>(to, from, n).shift_left(op.operand);
    case Opcode::kShiftLeft32: return Lanes<uint32_t>(to, from, n).shift_left(op.operand);
    case Opcode::kShiftRight16: return Lanes<uint16_t>(to, from, n).shift_right(op.operand);
    case Opcode::kShiftRight32: return Lanes<uint32_t>(to, from, n).shift_right(op.operand);
    case Opcode::kOr16: return Lanes<uint16_t>(to, from, n).unite();
    case Opcode::kMax16: return Lanes<int16_t>(to, from, n).keep_larger();
    case Opcode::kMax32: return Lanes<int32_t>(to, from, n).keep_larger();
    case Opcode::kInt8ToHalf: return Lanes<int8_t>(to, from, n).cast_to<half>();
    case Opcode::kUInt8ToHalf: return Lanes<uint8_t>(to, from, n).cast_to<half>();
    case Opcode::kHalfToFloat: return Lanes<half>(to, from, n).cast_to<float>();
    case Opcode::kBFloat16ToFloat: return Lanes<bfloat16_t>(to, from, n).cast_to<float>();
    case Opcode::kFloatToHalf: return Lanes<float>(to, from, n).cast_to<half>();
    case Opcode::kFloatToBFloat16: return Lanes<float>(to, from, n).cast_to<bfloat16_t>();
    default: ascendc_assert(false, "the tiling was made for another chip");
  }
}

struct Tile {
  /// Whether a buffer that holds this tile holds `other` too, with each row in the same place.
  __aicore__ inline bool contains(const Tile& other) const {
    return src_offset == other.src_offset && other.outer <= outer &&
           (outer == 1 ? other.inner <= inner : other.inner == inner) &&
           (outer * inner == 1 ? other.row_cells <= row_cells : other.row_cells == row_cells);
  }

  int64_t src_offset;
  int64_t dst_offset;
  int64_t row_cells;
  int64_t inner;
  int64_t outer;
};

/// The copy instructions that move a tile between a buffer and one side of its task.
struct Transfer {
  /// They form a grid of `outer` by `inner`, with these distances between them.
  int64_t outer;
  int64_t inner;
  int64_t gm_outer_step;
  int64_t gm_inner_step;
  int64_t ub_outer_step;
  int64_t ub_inner_step;
  /// What each of them moves.
  uint16_t bursts;
  uint32_t burst_bytes;
  Gap gm_gap_bytes;
  Gap ub_gap_blocks;
};

class Kernel {
 public:
  __aicore__ inline Kernel(GM_ADDR addresses, GM_ADDR tiling)
      : addresses_(addresses), tiling_(tiling) {}

  __aicore__ inline void run(AscendC::TPipe& pipe) {
    const int64_t buffer_bytes = next<int64_t>();
    half_bytes_ = static_cast<uint32_t>(buffer_bytes / 2);
    pipe.InitBuffer(queue_, 2, static_cast<uint32_t>(buffer_bytes));
    position_ += AscendC::GetBlockIdx() * static_cast<int64_t>(sizeof(int64_t));
    const int64_t first = next<int64_t>();
    const int64_t end = next<int64_t>();
    for (position_ = first; position_ < end;) {
      read_task();
      run_task();
    }
  }

 private:
  template <class T>
  __aicore__ inline T next() {
    const T record = read<T>(tiling_, position_);
    position_ += sizeof(T);
    return record;
  }

  __aicore__ inline GM_ADDR address_of(uint32_t slot) const {
    if (slot == kTilingSlot || slot == kNoSlot) return tiling_;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<GM_ADDR>(read<uint64_t>(addresses_, slot * int64_t{8}));
  }

  __aicore__ inline void read_task() {
    task_ = next<Task>();
    for (int32_t i = 0; i < task_.loop_count; ++i) {
      loops_[i] = next<TaskLoop>();
      indices_[i] = 0;
    }
    for (int32_t i = 0; i < task_.op_count; ++i) ops_[i] = next<VectorOp>();
    int64_t shift = 0;
    for (int32_t i = 0; i < task_.start_count; ++i) shift += evaluate(next<StartTerm>());
    task_.src_offset += task_.starts_count_nibbles ? shift >> 1 : shift;
    starts_within_byte_ = task_.starts_count_nibbles && shift % 2 != 0;
    if (task_.starts_count_nibbles && !starts_within_byte_) task_.op_count = 0;
    source_ = address_of(task_.source_slot);
    target_ = address_of(task_.target_slot);
  }

  __aicore__ inline int64_t evaluate(const StartTerm& term) const {
    // Byte by byte, which serves every integer type at any alignment.
    const GlobalTensor<uint8_t> bytes = bytes_at(address_of(term.slot))[term.offset];
    const bool is_negative = term.is_signed && bytes.GetValue(term.bytes - 1) >= 0x80;
    uint64_t start = is_negative ? ~uint64_t{0} : 0;
    for (int32_t i = term.bytes; i-- > 0;) start = start << 8 | bytes.GetValue(i);
    if (is_negative) start += term.extent;
    if (is_negative && static_cast<int64_t>(start) < 0) return 0;
    const uint64_t max_start = term.max_start;
    return static_cast<int64_t>(start < max_start ? start : max_start) * term.stride;
  }

  __aicore__ inline void run_task() {
    if (task_.is_idle_in_place && source_ + task_.src_offset == target_ + task_.dst_offset) return;
    Tile tile = current_tile();
    for (bool more = true; more;) {
      const Tile held = tile;
      Bytes buffer = queue_.AllocTensor<uint8_t>();
      if (task_.source_slot != kNoSlot) copy_in(buffer, bytes_at(source_), tile);
      if (starts_within_byte_) copy_in(buffer[half_bytes_], bytes_at(source_)[1], tile);
      buffer = compute(buffer, tile);
      // A tile that repeats is stored as often as it is needed, and loaded once.
      do {
        copy_out(buffer[task_.result_half * half_bytes_], tile);
        more = advance();
        tile = current_tile();
      } while (more && held.contains(tile));
      queue_.FreeTensor(buffer);
    }
  }

  __aicore__ inline bool advance() {
    for (int32_t i = 0; i < task_.loop_count; ++i) {
      const int64_t index = indices_[i];
      const bool wraps = index + loops_[i].tile >= loops_[i].count;
      indices_[i] = wraps ? 0 : index + loops_[i].tile;
      task_.src_offset += (indices_[i] - index) * loops_[i].src_step;
      task_.dst_offset += (indices_[i] - index) * loops_[i].dst_step;
      if (!wraps) return true;
    }
    return false;
  }

  __aicore__ inline int64_t extent(uint8_t loop) const {
    if (loop == kNoLoop) return 1;
    const int64_t left = loops_[loop].count - indices_[loop];
    return left < loops_[loop].tile ? left : loops_[loop].tile;
  }

  __aicore__ inline Tile current_tile() const {
    return {task_.src_offset, task_.dst_offset, extent(task_.row_loop), extent(task_.inner_loop),
            extent(task_.outer_loop)};
  }

  __aicore__ inline int64_t gm_step(uint8_t loop, bool is_load) const {
    if (loop == kNoLoop) return 0;
    return is_load ? loops_[loop].src_step : loops_[loop].dst_step;
  }

  __aicore__ inline Transfer transfer(const Tile& tile, bool is_load) const {
    const int64_t cell_bytes = is_load ? task_.src_cell_bytes : task_.dst_cell_bytes;
    const Along along = is_load ? task_.load : task_.store;
    const int64_t outer_bursts = (along & kAlongOuter) != 0 ? tile.outer : 1;
    const int64_t inner_bursts = (along & kAlongInner) != 0 ? tile.inner : 1;
    const uint8_t burst_loop = along == kAlongOuter ? task_.outer_loop : task_.inner_loop;
    const int64_t row_bytes = tile.row_cells * cell_bytes;
    const int64_t pitch =
        round_up(round_up(tile.row_cells, task_.row_alignment) * cell_bytes, kUbBlockBytes);
    const int64_t bursts = outer_bursts * inner_bursts;
    const int64_t ub_step = along == kAlongOuter ? tile.inner * pitch : pitch;
    return {tile.outer / outer_bursts,
            tile.inner / inner_bursts,
            gm_step(task_.outer_loop, is_load),
            gm_step(task_.inner_loop, is_load),
            tile.inner * pitch,
            pitch,
            static_cast<uint16_t>(bursts),
            static_cast<uint32_t>(row_bytes),
            static_cast<Gap>(bursts == 1 ? 0 : gm_step(burst_loop, is_load) - row_bytes),
            static_cast<Gap>(((bursts == 1 ? pitch : ub_step) - row_bytes) / kUbBlockBytes)};
  }

  __aicore__ inline void copy_in(const Bytes& buffer, const GlobalTensor<uint8_t>& source,
                                 const Tile& tile) const {
    const Transfer load = transfer(tile, true);
    // The vector ops run over the gap between rows too, so it is loaded as padding. It is at most
    // one block, as no cast narrows a cell to less than half.
    const AscendC::DataCopyExtParams params{load.bursts, load.burst_bytes, load.gm_gap_bytes, 0, 0};
    const AscendC::DataCopyPadExtParams<uint8_t> padding{
        load.ub_gap_blocks != 0, 0, static_cast<uint8_t>(load.ub_gap_blocks * kUbBlockBytes), 0};
    for (int64_t i = 0; i < load.outer; ++i) {
      for (int64_t j = 0; j < load.inner; ++j) {
        const int64_t from = tile.src_offset + i * load.gm_outer_step + j * load.gm_inner_step;
        AscendC::DataCopyPad(buffer[i * load.ub_outer_step + j * load.ub_inner_step], source[from],
                             params, padding);
      }
    }
  }

  /// Takes the buffer from the load's pipe to the store's, through the vector unit if it has work.
  __aicore__ inline Bytes compute(Bytes buffer, const Tile& tile) {
    if (task_.op_count == 0) {
      queue_.EnQue(buffer);
      return queue_.DeQue<uint8_t>();
    }
    queue_.EnQue<TPosition::GM, TPosition::VECIN>(buffer);
    buffer = queue_.DeQue<TPosition::GM, TPosition::VECIN, uint8_t>();
    const int64_t cells = tile.outer * tile.inner * round_up(tile.row_cells, task_.row_alignment);
    for (int32_t i = 0; i < task_.op_count; ++i) {
      if (i > 0) AscendC::PipeBarrier<PIPE_V>();
      const VectorOp& op = ops_[i];
      execute(op, buffer[op.target_half * half_bytes_], buffer[op.source_half * half_bytes_],
              cells * op.cell_bytes);
    }
    queue_.EnQue<TPosition::VECOUT, TPosition::GM>(buffer);
    return queue_.DeQue<TPosition::VECOUT, TPosition::GM, uint8_t>();
  }

  __aicore__ inline void copy_out(const Bytes& buffer, const Tile& tile) const {
    const Transfer store = transfer(tile, false);
    const AscendC::DataCopyExtParams params{store.bursts, store.burst_bytes, store.ub_gap_blocks,
                                            store.gm_gap_bytes, 0};
    for (int64_t i = 0; i < store.outer; ++i) {
      for (int64_t j = 0; j < store.inner; ++j) {
        const int64_t to = tile.dst_offset + i * store.gm_outer_step + j * store.gm_inner_step;
        AscendC::DataCopyPad(bytes_at(target_)[to],
                             buffer[i * store.ub_outer_step + j * store.ub_inner_step], params);
      }
    }
  }

  GM_ADDR addresses_;
  GM_ADDR tiling_;
  /// Of the next record in the tiling.
  int64_t position_ = 0;
  uint32_t half_bytes_ = 0;
  AscendC::TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue_;

  /// Its offsets follow the current tile.
  Task task_;
  TaskLoop loops_[kMaxLoops];
  int64_t indices_[kMaxLoops];
  VectorOp ops_[kMaxVectorOps];
  GM_ADDR source_;
  GM_ADDR target_;
  bool starts_within_byte_;
};

}  // namespace
#endif

}  // namespace ascend
}  // namespace restride

#ifndef RESTRIDE_ASCEND_FORMAT_ONLY
/// `addresses` and `tiling` are the two tables of a restride::ascend::Launch, in global memory.
extern "C" __global__ __aicore__ void restride_kernel(GM_ADDR addresses, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  AscendC::TPipe pipe;
  restride::ascend::Kernel kernel(addresses, tiling);
  kernel.run(pipe);
}
#endif
