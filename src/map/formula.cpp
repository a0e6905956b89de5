#include "map/formula.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/layout.h"
#include "map/strides.h"

namespace restride::map {
namespace {

bool have_same_cells(const Map& a, const Map& b) {
  const auto is_same = [](const Piece& x, const Piece& y) {
    return x.source == y.source && x.cell_ops == y.cell_ops &&
           static_cast<const Walk&>(x) == static_cast<const Walk&>(y);
  };
  return &a == &b ||
         std::equal(a.pieces.begin(), a.pieces.end(), b.pieces.begin(), b.pieces.end(), is_same);
}

std::uint16_t add_operand(Formula& formula, const std::shared_ptr<const Map>& operand) {
  std::uint16_t index = 0;
  while (index < formula.operands.size() && !have_same_cells(*formula.operands[index], *operand)) {
    ++index;
  }
  if (index == formula.operands.size()) formula.operands.push_back(operand);
  return index;
}

/// Boxes count bytes, and packed fp4 does not fall on them.
bool can_be_operand(const Map& map) {
  return std::none_of(map.pieces.begin(), map.pieces.end(), [](const Piece& piece) {
    return piece.source->dtype == DType::kFloat4Packed;
  });
}

/// The axes, from the one with the longest strides in the operands to the one with the shortest. C
/// order unless all the operands that are not broadcast agree on another.
Dims order_in_memory(const Formula& formula) {
  Dims c_order(formula.shape.size());
  std::iota(c_order.begin(), c_order.end(), 0);
  std::optional<Dims> agreed;
  for (const std::shared_ptr<const Map>& operand : formula.operands) {
    if (operand->pieces.size() != 1) continue;
    const Loops& loops = operand->pieces[0].loops;
    const auto is_longer = [](const Loop& a, const Loop& b) {
      return std::abs(a.src_step) > std::abs(b.src_step);
    };
    if (std::any_of(loops.begin(), loops.end(), [](const Loop& l) { return l.src_step == 0; })) {
      continue;
    }
    const std::optional<Dims> strides = view_strides(*operand);
    if (!strides || std::is_sorted(loops.begin(), loops.end(), is_longer)) return c_order;
    Dims order = c_order;
    std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
      return std::abs((*strides)[a]) > std::abs((*strides)[b]);
    });
    if (agreed && *agreed != order) return c_order;
    agreed = std::move(order);
  }
  return agreed.value_or(c_order);
}

/// Sends operands through the workspace, the most intricate first, until all are a few boxes.
void simplify_operands(Formula& formula) {
  std::vector<bool> is_simple(formula.operands.size());
  const auto simplify = [&](std::size_t i) {
    formula.operands[i] = std::make_shared<const Map>(through_temporary(*formula.operands[i]));
    is_simple[i] = true;
  };
  const auto intricacy = [&](std::size_t i) -> std::size_t {
    const std::vector<Piece>& pieces = formula.operands[i]->pieces;
    if (is_simple[i]) return 0;
    if (!boxes_of(pieces, refined(formula.shape, pieces))) return SIZE_MAX;
    return pieces.size() * kMaxRank + refined(formula.shape, pieces).size();
  };
  for (std::size_t i = 0; i < formula.operands.size(); ++i) {
    if (!can_be_operand(*formula.operands[i])) simplify(i);
  }
  std::vector<std::pair<std::size_t, std::size_t>> by_intricacy;
  for (Dims shape = formula.shape; !boxes_of_operands(formula, shape); shape = formula.shape) {
    if (by_intricacy.empty()) {
      for (std::size_t i = 0; i < is_simple.size(); ++i) by_intricacy.emplace_back(intricacy(i), i);
      std::sort(by_intricacy.begin(), by_intricacy.end());
    }
    simplify(by_intricacy.back().second);
    by_intricacy.pop_back();
  }
}

}  // namespace

Formula reading(Map map) {
  Formula formula = {map.shape, {}, {{{Op::kRead}, map.dtype.kind()}}};
  formula.operands.push_back(std::make_shared<const Map>(std::move(map)));
  return formula;
}

std::uint16_t append(Formula& formula, const Instruction& instruction) {
  // A line comes after its arguments, so the search is short where those are recent.
  std::size_t line = 0;
  for (const std::size_t argument : instruction.arguments()) line = std::max(line, argument + 1);
  std::vector<Instruction>& lines = formula.instructions;
  while (line < lines.size() && lines[line] != instruction) ++line;
  if (line == lines.size()) lines.push_back(instruction);
  return static_cast<std::uint16_t>(line);
}

std::uint16_t append(Formula& formula, const Formula& other) {
  detail::SmallVector<std::uint16_t, 64> new_lines;
  for (Instruction instruction : other.instructions) {
    if (instruction.computation.op == Op::kRead) {
      instruction.operand = add_operand(formula, other.operands[instruction.operand]);
    }
    for (std::size_t i = 0; i < instruction.argument_count; ++i) {
      instruction.argument_lines[i] = new_lines[instruction.argument_lines[i]];
    }
    new_lines.push_back(append(formula, instruction));
  }
  return new_lines.back();
}

std::optional<std::vector<Boxes>> boxes_of_operands(const Formula& formula, Dims& shape) {
  for (const auto& operand : formula.operands) shape = refined(shape, operand->pieces);
  std::vector<Boxes> lists;
  lists.reserve(formula.operands.size());
  for (const auto& operand : formula.operands) {
    std::optional<Boxes> boxes = boxes_of(operand->pieces, shape);
    if (!boxes) return std::nullopt;
    lists.push_back(*std::move(boxes));
  }
  if (!have_few_regions(lists)) return std::nullopt;
  return lists;
}

Map computed(Formula formula) {
  const DType dtype = formula.instructions.back().result;
  Layout layout(dtype, formula.shape);
  // If the cells go to the workspace, they should lie there as those of the operands do.
  const Dims order = order_in_memory(formula);
  if (!std::is_sorted(order.begin(), order.end())) {
    for (auto& operand : formula.operands) {
      operand = std::make_shared<const Map>(permuted(*operand, order));
    }
    formula.shape = formula.operands[0]->shape;
    const Dims strides = dense_strides(formula.shape, dtype.size());
    for (std::size_t i = 0; i < order.size(); ++i) layout.strides[order[i]] = strides[i];
  }
  simplify_operands(formula);
  return view_map(make_source(dtype, std::move(formula)), layout);
}

}  // namespace restride::map
