#include "cpu/kernels/finish.h"
#include "cpu/kernels/squares.h"
#include "cpu/tuning.h"

// Between a few long columns and records of a lane or less. A square in registers moves the bytes
// to their vectors, and one lookup per vector orders them. A shuffle would take a lookup per
// column.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

template <int kSide, bool kMasked>
void zip(char* dst, std::int64_t planes, std::int64_t dst_plane_step, std::int64_t periods,
         const ShuffleSource* sources, const void* parameters) {
  const auto& table = *static_cast<const ZipTable*>(parameters);
  const Vector order = load(table.indexes);
  const ChunkMasks<kVectorBytes> masks(table.masks);
  const Vector tail_of_previous = load(table.tail_indexes[0]);
  const Vector all_of_last = load(table.tail_indexes[1]);
  const std::int64_t used_of_lane = table.used_of_lane;
  const std::int64_t per_round = table.periods;
  const std::int64_t period_step = table.period_bytes;
  const std::int64_t cell_bytes = sources[0].period_step;

  for (std::int64_t plane = 0; plane < planes; ++plane, dst += dst_plane_step) {
    const char* columns[kSide];
    for (int i = 0; i < kSide; ++i) columns[i] = sources[i].data + plane * sources[i].plane_step;
    for (std::int64_t next = 0; next < periods; next += per_round) {
      const std::int64_t period = least(next, periods - per_round);
      Vector vectors[kSide];
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) vectors[i] = load(columns[i] + period * cell_bytes);
      transpose_lanes(vectors);
#pragma GCC unroll 16
      for (Vector& vector : vectors) {
        vector = look_up(vector, order);
        if constexpr (kMasked) vector = masks(vector);
      }

      // Each lane is stored over the unused end of the one before it. The last moves back to fit.
      char* to = dst + period * period_step;
      if constexpr (kLanes > 1) {
#pragma GCC unroll 16
        for (int i = 0; i < kSide; ++i, to += used_of_lane) store_lane<0>(to, vectors[i]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide - 1; ++i, to += used_of_lane)
        store_lane<kLanes - 1>(to, vectors[i]);
      store_lane<kLanes - 1>(
          to + used_of_lane - kLaneBytes,
          look_up(vectors[kSide - 2], tail_of_previous) | look_up(vectors[kSide - 1], all_of_last));
    }
  }
}

template <int kSide, Finish kFinish>
void unzip(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto& table = *static_cast<const UnzipTable*>(parameters);
  const Store<kFinish> store(&table.masks);
  const Vector orders[2] = {load_broadcast(table.indexes[0]), load_broadcast(table.indexes[1])};
  const std::int64_t offsets[2] = {table.offsets[0], table.offsets[1]};
  const std::int64_t window_step = table.window_step;
  const BoxLoop columns = box.planes;
  const BoxLoop records = box.rows;
  const std::int64_t per_square = table.records_per_vector;
  const std::int64_t ahead = box.next_src;
  const std::int64_t dst_ahead = box.dst_ahead;

  // The second square may move back, so that its stores and all later ones are aligned. After a
  // narrowing cast a store is less than a vector, and the square moves back by under one store.
  const std::int64_t store_bytes = least(kVectorBytes, per_square * records.dst_step);
  const std::int64_t misaligned = -bytes_to_boundary(dst, store_bytes) & (store_bytes - 1);
  const bool aligns = records.count >= kMinAlignedRounds * per_square;
  std::int64_t advanced =
      per_square - (aligns ? misaligned >> __builtin_ctzll(records.dst_step) : 0);
  for (std::int64_t next = 0; next < records.count; next += advanced, advanced = per_square) {
    const std::int64_t record = least(next, records.count - per_square);
    const char* const from = src + record * records.src_step;
    Vector vectors[kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      const int half = 2 * i / kSide;
      const char* const window = from + (offsets[half] + i * window_step);
      if (i % 2 == 0 && ahead != 0) prefetch(from, ahead + i * kLanes * window_step);
      vectors[i] =
          look_up(load_lanes(window, window + (kLanes - 1) * kSide * window_step), orders[half]);
    }
    transpose_lanes(vectors);
    char* const to = dst + record * records.dst_step;
    for (std::int64_t i = 0; dst_ahead != 0 && i < columns.count; ++i) {
      // A vector of bytes that is cast to floats fills a second line.
      constexpr int kLines = src_bytes_of(kFinish) == 1 ? 2 : 1;
      prefetch_bytes(to, i * columns.dst_step + dst_ahead, kLines * kCacheLineBytes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) {
      if (i < 2 || i < columns.count) store(to + i * columns.dst_step, vectors[i]);
    }
  }
}

template <int kSide = kLaneBytes>
ShuffleKernel zip_for(int side, bool masked) {
  if constexpr (!kHasLookup || kSide < kMinZipSide) {
    return nullptr;
  } else {
    if (side < kSide) return zip_for<kSide / 2>(side, masked);
    return masked ? zip<kSide, true> : zip<kSide, false>;
  }
}

/// Casts are there only for up to four columns, which are the channels of an image.
template <Finish kFinish, int kSide = kLaneBytes>
Kernel unzip_for(int side) {
  if constexpr (!kHasLookup || kSide < 2) {
    return nullptr;
  } else {
    if (side < kSide) return unzip_for<kFinish, kSide / 2>(side);
    if constexpr (src_bytes_of(kFinish) == 0) {
      return unzip < kSide, is_masks(kFinish) ? Finish::kCarryingMasks : kFinish > ;
    } else if constexpr (kSide == 4 && kSide * src_bytes_of(kFinish) <= kLaneBytes) {
      return unzip<kSide, kFinish>;
    }
    return nullptr;
  }
}

}  // namespace

ShuffleKernel zip_kernel(int side, bool masked) { return zip_for(side, masked); }

Kernel unzip_kernel(int side, Finish finish) {
  return for_finish<Kernel>(finish, [side]<Finish kFinish>() { return unzip_for<kFinish>(side); });
}

}  // namespace restride::cpu::RESTRIDE_ISA
