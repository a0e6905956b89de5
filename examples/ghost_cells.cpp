// A solver on a periodic grid keeps a border of ghost cells around its field, which copy the cells
// of the opposite side. This refreshes them in place before each step.
#include <restride/restride.h>

#include <cstddef>
#include <cstdio>
#include <span>
#include <vector>

namespace rs = restride;

constexpr std::size_t kRows = 48;
constexpr std::size_t kColumns = 64;
constexpr std::size_t kGhosts = 2;
constexpr std::size_t kGridRows = kRows + 2 * kGhosts;
constexpr std::size_t kGridColumns = kColumns + 2 * kGhosts;

/// What the field holds at some step. A real solver would compute it from the step before.
double field_at(int step, std::size_t row, std::size_t column) {
  return 10'000.0 * step + static_cast<double>(100 * row + column);
}

bool is_periodic(const std::vector<double>& grid, int step) {
  for (std::size_t row = 0; row < kGridRows; ++row) {
    for (std::size_t column = 0; column < kGridColumns; ++column) {
      const double expected =
          field_at(step, (row + kRows - kGhosts) % kRows, (column + kColumns - kGhosts) % kColumns);
      if (grid[row * kGridColumns + column] != expected) return false;
    }
  }
  return true;
}

int main() try {
  std::vector<double> grid(kGridRows * kGridColumns);
  const rs::MutableView whole = rs::view(grid, {kGridRows, kGridColumns});

  // The field starts after the first ghost cells, and its rows are as far apart as the grid's.
  const std::span<double> field = std::span(grid).subspan(kGhosts * kGridColumns + kGhosts);
  const rs::MutableView interior = rs::view(field, {kRows, kColumns}, {kGridColumns, 1});

  const rs::Value x(interior.layout);
  const rs::Plan refresh({x}, {rs::pad(x, kGhosts, rs::PadMode::kWrap)});

  for (int step = 0; step < 3; ++step) {
    for (std::size_t row = 0; row < kRows; ++row) {
      for (std::size_t column = 0; column < kColumns; ++column) {
        field[row * kGridColumns + column] = field_at(step, row, column);
      }
    }
    // The interior already lies where it belongs, so only the ghost cells are written.
    refresh.run({interior}, {whole});
    if (!is_periodic(grid, step)) {
      std::printf("The ghost cells of step %d are wrong.\n", step);
      return 1;
    }
  }
  std::puts("The ghost cells are right at every step.");
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
