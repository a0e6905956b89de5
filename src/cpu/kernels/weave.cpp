#include "cpu/kernels/finish.h"

// Periods whose table does not fit in registers. Reading an entry of the table takes longer than
// the loads that it describes, so each entry serves the same vector of several rounds.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

/// Adds what one window gives to each of the rounds of a batch.
template <bool kIsFirst, int kRounds>
[[gnu::always_inline]] inline void add_window(Vector (&values)[kRounds], const char* const* from,
                                              const WeaveTable::Window& window) {
  constexpr int kLast = kLanes - 1;
  const std::int64_t first_step = window.round_steps[0];
  const std::int64_t second_step = window.round_steps[kLast];
  const char* const first_source = from[window.slots[0]];
  const char* const second_source = from[window.slots[kLast]];
#pragma GCC unroll 2
  for (int half = 0; half < 2; ++half) {
    const Vector indexes = load(window.indexes[half]);
    const char* first = first_source;
    const char* second = second_source;
    advance(first, window.offsets[half][0]);
    advance(second, window.offsets[half][kLast]);
#pragma GCC unroll 4
    for (int i = 0; i < kRounds / 2; ++i) {
      const Vector bytes =
          look_up(load_lanes(first + i * first_step, second + i * second_step), indexes);
      Vector& value = values[half * kRounds / 2 + i];
      value = kIsFirst ? bytes : value | bytes;
    }
  }
}

/// The last batch of a plane moves back to fit.
template <int kRounds, Finish kFinish>
void weave(char* dst, std::int64_t planes, std::int64_t dst_plane_step, std::int64_t periods,
           const ShuffleSource* sources, const void* parameters) {
  const WeaveTable table = *static_cast<const WeaveTable*>(parameters);
  const std::int64_t per_batch = kRounds * table.periods;
  const std::int64_t round_step = table.periods * table.period_step;
  for (std::int64_t plane = 0; plane < planes; ++plane, dst += dst_plane_step) {
    for (std::int64_t next = 0; next < periods; next += per_batch) {
      const std::int64_t period = least(next, periods - per_batch);
      const char* from[kMaxShuffleSources];
      for (int slot = 0; slot < table.slots; ++slot) {
        from[slot] = sources[slot].data;
        advance(from[slot], plane * sources[slot].plane_step + period * sources[slot].period_step);
      }
      const WeaveTable::Window* window = table.windows;
      for (int vector = 0; vector < table.vector_count; ++vector) {
        const WeaveTable::Entry entry = table.vectors[vector];
        Vector values[kRounds] = {};
        if (entry.is_one_load) {
          const std::int64_t step = window->round_steps[0];
          const char* first = from[window->slots[0]] + window->offsets[0][0];
#pragma GCC unroll 8
          for (int i = 0; i < kRounds; ++i) {
            values[i] = load(first);
            if (i + 1 < kRounds) advance(first, step);
          }
          ++window;
        } else if (entry.windows > 0) {
          add_window<true>(values, from, *window++);
          for (int left = entry.windows; left > 1; --left)
            add_window<false>(values, from, *window++);
        }
        const Store<kFinish> store(is_masks(kFinish) ? table.masks + vector : nullptr);
        char* to = dst + period * table.period_step + entry.dst_offset;
#pragma GCC unroll 8
        for (int i = 0; i < kRounds; ++i) {
          store(to, values[i]);
          if (i + 1 < kRounds) advance(to, round_step);
        }
      }
    }
  }
}

}  // namespace

ShuffleKernel weave_kernel(int rounds, Finish finish) {
  return for_finish<ShuffleKernel>(finish, [rounds]<Finish kFinish>() -> ShuffleKernel {
    if constexpr (!kHasLookup) {
      return nullptr;
    } else if constexpr (src_bytes_of(kFinish) > 0) {
      return rounds == 4 ? weave<4, kFinish> : nullptr;
    } else {
      return rounds == 2 ? weave<2, kFinish> : rounds == 4 ? weave<4, kFinish> : weave<8, kFinish>;
    }
  });
}

}  // namespace restride::cpu::RESTRIDE_ISA
