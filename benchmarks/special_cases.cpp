// Cases that only the C++ API can spell. The benchmark calls these through ctypes, and passes
// memory that is large enough.

#include <restride/restride.h>

#include <cstdint>
#include <cstring>

namespace {

namespace rs = restride;

constexpr std::int64_t kSide = 32;
constexpr std::int64_t kPadded = kSide + 2;
constexpr std::int64_t kPlane = kPadded * kPadded;

/// One layer of periodic ghost cells, axis by axis, as a solver's own code would fill it.
template <class Cell>
void fill_ghosts_by_hand(Cell* grid) {
  for (std::int64_t z = 1; z <= kSide; ++z) {
    Cell* const plane = grid + z * kPlane;
    for (std::int64_t y = 1; y <= kSide; ++y) {
      Cell* const row = plane + y * kPadded;
      row[0] = row[kSide];
      row[kSide + 1] = row[1];
    }
    std::memcpy(plane, plane + kSide * kPadded, kPadded * sizeof(Cell));
    std::memcpy(plane + (kSide + 1) * kPadded, plane + kPadded, kPadded * sizeof(Cell));
  }
  std::memcpy(grid, grid + kSide * kPlane, kPlane * sizeof(Cell));
  std::memcpy(grid + (kSide + 1) * kPlane, grid + kPlane, kPlane * sizeof(Cell));
}

void run_plan(const rs::Plan& plan, const rs::View& input, void* output, std::int64_t repeats) {
  const rs::MutableView out(output, plan.output_layout());
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) plan.run({&input, 1}, {&out, 1});
}

template <class Cell, rs::DType::Kind kKind>
void fill_ghosts_by_plan(Cell* grid, std::int64_t repeats) {
  static const rs::Layout middle(kKind, {kSide, kSide, kSide},
                                 rs::Layout(kKind, {kPadded, kPadded, kPadded}).strides);
  static const rs::Value x(middle);
  static const rs::Plan plan({x}, {rs::pad(x, {{1, 1}}, rs::PadMode::kWrap)});
  run_plan(plan, {grid + kPlane + kPadded + 1, middle}, grid, repeats);
}

template <class Cell, rs::DType::Kind kKind>
void fill_ghosts(void* grid, bool by_hand, std::int64_t repeats) {
  if (!by_hand) return fill_ghosts_by_plan<Cell, kKind>(static_cast<Cell*>(grid), repeats);
  for (std::int64_t repeat = 0; repeat < repeats; ++repeat) {
    fill_ghosts_by_hand(static_cast<Cell*>(grid));
    asm volatile("" ::: "memory");  // or the compiler may drop the repeats
  }
}

}  // namespace

/// Fills the ghost cells of a grid of 34³ floats or doubles.
extern "C" void fill_ghost_cells(void* grid, int cell_bytes, bool by_hand, std::int64_t repeats) {
  if (cell_bytes == sizeof(float))
    return fill_ghosts<float, rs::DType::kFloat32>(grid, by_hand, repeats);
  fill_ghosts<double, rs::DType::kFloat64>(grid, by_hand, repeats);
}

/// Transposes a matrix of packed fp4, or reverses its rows.
extern "C" void move_packed_fp4(void* dst, const void* src, std::int64_t rows, std::int64_t columns,
                                bool transposes, std::int64_t repeats) {
  const rs::Layout layout(rs::DType::kFloat4Packed, {rows, columns});
  const rs::Value x(layout);
  const rs::Plan plan({x}, {transposes ? rs::transpose(x, {1, 0}) : rs::flip(x, {1})});
  run_plan(plan, {src, layout}, dst, repeats);
}
