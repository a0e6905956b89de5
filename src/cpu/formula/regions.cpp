#include "cpu/formula/regions.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/layout.h"

namespace restride::cpu {
namespace {

/// The order in which the largest patch of the first result lies in memory.
Dims axis_order(const plan::Formula& formula) {
  const std::vector<plan::Patch>& patches = formula.results[0].patches;
  const plan::Patch& largest =
      *std::max_element(patches.begin(), patches.end(), [](const auto& a, const auto& b) {
        return cell_count(a.extents) < cell_count(b.extents);
      });
  const auto reach = [&](std::int64_t axis) {
    return largest.extents[axis] == 1 ? INT64_MAX : std::abs(largest.strides[axis]);
  };
  Dims order(formula.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return reach(a) != reach(b) ? reach(a) > reach(b) : a < b;
  });
  return order;
}

Dims reordered(const Dims& dims, const Dims& order) {
  Dims result;
  for (const std::int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

Region whole_region(const plan::Formula& formula, const Stages& stages) {
  const Dims order = axis_order(formula);
  Region region = {reordered(formula.shape, order), {}};
  const auto add = [&](const std::vector<plan::Patch>& patches, std::size_t line, bool is_written) {
    for (const plan::Patch& patch : patches) {
      region.accesses.push_back({&patch, stages.array_of[line], is_written,
                                 reordered(patch.start, order), reordered(patch.extents, order),
                                 reordered(patch.strides, order), patch.offset});
    }
  };
  for (std::size_t line = 0; line < formula.instructions.size(); ++line) {
    const Instruction& instruction = formula.instructions[line];
    if (instruction.computation.op == Op::kRead) {
      add(formula.operands[instruction.operand], line, false);
    }
  }
  for (const plan::Formula::Result& result : formula.results) add(result.patches, result.line, true);
  return region;
}

bool is_covered(const Region& region, std::size_t axis) {
  return std::all_of(region.accesses.begin(), region.accesses.end(), [&](const Access& access) {
    return access.extents[axis] == region.extents[axis];
  });
}

void drop_axis(Region& region, std::size_t axis) {
  region.extents.erase(region.extents.begin() + axis);
  for (Access& access : region.accesses) {
    for (Dims* dims : {&access.start, &access.extents, &access.strides}) {
      dims->erase(dims->begin() + axis);
    }
  }
}

/// Drops the axes of one cell, and joins neighbours that all accesses walk as one.
void simplify(Region& region) {
  for (std::size_t axis = region.extents.size(); axis-- > 0;) {
    if (region.extents[axis] == 1) drop_axis(region, axis);
  }
  for (std::size_t inner = region.extents.size(); inner-- > 1;) {
    const auto continues = [&](const Access& access) {
      return access.strides[inner - 1] == access.strides[inner] * region.extents[inner];
    };
    if (!is_covered(region, inner - 1) || !is_covered(region, inner) ||
        !std::all_of(region.accesses.begin(), region.accesses.end(), continues)) {
      continue;
    }
    region.extents[inner] *= region.extents[inner - 1];
    for (Access& access : region.accesses) access.extents[inner] = region.extents[inner];
    drop_axis(region, inner - 1);
  }
  while (region.first_shared_axis < region.extents.size() &&
         is_covered(region, region.first_shared_axis)) {
    ++region.first_shared_axis;
  }
}

/// Halves the region at the edge of some access, on the axes from `axis` to `end`, and so on.
void cut(Region region, std::size_t axis, std::size_t end, std::vector<Region>& regions) {
  if (!region.accesses.back().is_written) return;
  while (axis < end && is_covered(region, axis)) ++axis;
  if (axis == end) return simplify(regions.emplace_back(std::move(region)));

  const std::int64_t extent = region.extents[axis];
  std::vector<std::int64_t> edges;
  for (const Access& access : region.accesses) {
    for (const std::int64_t edge : {access.start[axis], access.start[axis] + access.extents[axis]}) {
      if (edge > 0 && edge < extent) edges.push_back(edge);
    }
  }
  const auto middle = edges.begin() + std::ssize(edges) / 2;
  std::nth_element(edges.begin(), middle, edges.end());
  cut(narrowed(region, axis, {0, *middle}), axis, end, regions);
  cut(narrowed(region, axis, {*middle, extent}), axis, end, regions);
}

}  // namespace

Region narrowed(const Region& region, std::size_t axis, Interval range) {
  Region part = {region.extents, {}, region.first_shared_axis};
  part.extents[axis] = range.size();
  part.accesses.reserve(region.accesses.size());
  for (const Access& access : region.accesses) {
    const Interval own = Interval{0, access.extents[axis]}.shifted(access.start[axis]);
    const Interval kept = own.intersection(range);
    if (kept.empty()) continue;
    Access& rest = part.accesses.emplace_back(access);
    rest.offset += (kept.lo - own.lo) * access.strides[axis];
    rest.start[axis] = kept.lo - range.lo;
    rest.extents[axis] = kept.size();
  }
  return part;
}

std::vector<Region> regions_of(const plan::Formula& formula, const Stages& stages,
                               std::int64_t whole_cells) {
  Region whole = whole_region(formula, stages);
  std::size_t end = whole.extents.size();
  for (std::int64_t cells = 1; end > 0 && whole.extents[end - 1] <= whole_cells / cells; --end) {
    cells *= whole.extents[end - 1];
  }
  std::vector<Region> regions;
  cut(std::move(whole), 0, end, regions);
  return regions;
}

}  // namespace restride::cpu
