#include "cpu/kernels/squares.h"

// Between a few long columns and records of a lane or less. A square in registers moves the bytes
// to their vectors, and one lookup per vector orders them. A shuffle would take a lookup per
// column.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

template <int kSide, bool kMasked>
void zip(char* dst, std::int64_t planes, std::int64_t dst_plane_step, std::int64_t periods,
         const ShuffleSource* sources, const ShuffleTable& table) {
  const Vector order = load(table.windows[0].indexes);
  const Vector keep = kMasked ? load(table.masks->keep) : Vector{};
  const Vector flip = kMasked ? load(table.masks->flip) : Vector{};
  const Vector tail_of_previous = load(table.windows[1].indexes);
  const Vector all_of_last = load(table.windows[2].indexes);
  const std::int64_t used_of_lane = table.bytes / (kSide * kLanes);
  const std::int64_t per_round = table.periods;
  const std::int64_t period_step = table.period_step;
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
        if constexpr (kMasked) vector = (vector & keep) ^ flip;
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

template <int kSide>
void unzip(char* dst, const char* src, const Box& box, const void* parameters) {
  const auto& table = *static_cast<const UnzipTable*>(parameters);
  const Vector orders[2] = {load_broadcast(table.indexes[0]), load_broadcast(table.indexes[1])};
  const std::int64_t offsets[2] = {table.offsets[0], table.offsets[1]};
  const std::int64_t window_step = table.window_step;
  const BoxLoop columns = box.planes;
  const BoxLoop records = box.rows;
  const std::int64_t per_square = table.records_per_vector;
  const std::int64_t ahead = box.next_src;

  for (std::int64_t next = 0; next < records.count; next += per_square) {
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

template <int kSide = kLaneBytes>
Kernel unzip_for(int side) {
  if constexpr (!kHasLookup || kSide < 2) {
    return nullptr;
  } else {
    return side < kSide ? unzip_for<kSide / 2>(side) : unzip<kSide>;
  }
}

}  // namespace

ShuffleKernel zip_kernel(int side, bool masked) { return zip_for(side, masked); }

Kernel unzip_kernel(int side) { return unzip_for(side); }

}  // namespace restride::cpu::RESTRIDE_ISA
