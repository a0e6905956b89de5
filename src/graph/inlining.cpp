#include "graph/inlining.h"

#include <algorithm>
#include <bit>

#include "core/layout.h"

namespace restride::graph {
namespace {

/// Writing a cell to the workspace and reading it back takes as long as this many additions.
constexpr double kCostOfWorkspace = 12;
/// So few additions for each cell of a result are not worth a pass, however often they repeat.
constexpr double kFreeCost = 2.5;
/// Bounds the time that planning takes: the copies of a formula, times its cost.
constexpr std::int64_t kMaxCopiedCost = 1 << 14;

/// One copy of a node's formula, in a formula that is really run. Copies with the same id are in
/// formulas that run together, under the same moves, so they are computed once.
struct Copy {
  std::uint64_t id;
  /// Of the formula that is run.
  std::int64_t cells;
};

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  return (std::rotl(hash, 23) + word + 1) * 0x9e3779b97f4a7c15;
}

struct Facts {
  /// Of the formula that the node would have if all before it were inlined. 0 if it has none.
  std::int64_t cost = 0;
  std::vector<Copy> copies;
  /// It is a result, or some user wants its map.
  bool is_run = false;
  /// About how many passes come after the one that computes it.
  int level = 0;
};

/// A constant border is no function of the operands, so a move that has one cannot sink.
bool can_sink(const Action& action) {
  const auto* move = std::get_if<Move>(&action);
  if (move == nullptr) return std::holds_alternative<CellOp>(action);
  const auto* rearrange = std::get_if<Rearrange>(move);
  return rearrange == nullptr || rearrange->borders.empty();
}

/// A change of sign or a cast of bools, right after arithmetic, finds its cells in the registers.
bool is_cheaper_as_instruction(const Node& node, const Node& operand) {
  const auto* cell_op = std::get_if<CellOp>(&node.action);
  return cell_op != nullptr && std::holds_alternative<Computation>(operand.action) &&
         has_arithmetic(node.dtype.kind()) &&
         (node.dtype == operand.dtype || operand.dtype == DType::kBool);
}

class Planner {
 public:
  explicit Planner(const Order& order) : order_(order), facts_(order.size()) {}

  std::vector<Inlining> decisions() && {
    for (Order::Id id = 0; id < order_.size(); ++id) facts_[id].cost = cost_with_operands(id);
    for (const Order::Id id : order_.results()) facts_[id].is_run = true;
    std::vector<Inlining> decisions(order_.size());
    for (Order::Id id = order_.size(); id-- > 0;) {
      decisions[id] = decide(id);
      pass_on(id, decisions[id]);
    }
    return decisions;
  }

 private:
  std::int64_t cost_with_operands(Order::Id id) const {
    const Node& node = order_.node(id);
    if (!has_cells(node)) return 0;
    const Span<Order::Id> operands = order_.operands(id);
    const auto* computation = std::get_if<Computation>(&node.action);
    if (computation == nullptr) return can_sink(node.action) ? facts_[operands[0]].cost : 0;
    std::int64_t cost = cost_of(computation->op);
    for (const Order::Id* operand = operands.begin(); operand != operands.end(); ++operand) {
      if (std::find(operands.begin(), operand, *operand) == operand) cost += facts_[*operand].cost;
    }
    return std::min<std::int64_t>(cost, kMaxInstructions);
  }

  Copy own_run(Order::Id id) const {
    const Dims& shape = order_.node(id).shape;
    std::uint64_t hash = facts_[id].level;
    for (const std::int64_t extent : shape) hash = mixed(hash, extent);
    return {hash, cell_count(shape)};
  }

  Inlining decide(Order::Id id) {
    Facts& facts = facts_[id];
    if (facts.cost == 0) return Inlining::kNone;
    const Node& node = order_.node(id);
    const std::int64_t cells = cell_count(node.shape);
    const bool computes = std::holds_alternative<Computation>(node.action);
    // After the last arithmetic, a transpose, a roll or a cast is done as the result is stored.
    const Node& operand = order_.node(order_.operands(id)[0]);
    if (!computes && facts.copies.empty() && cells == cell_count(operand.shape) &&
        !is_cheaper_as_instruction(node, operand)) {
      return Inlining::kNone;
    }

    std::vector<Copy>& copies = facts.copies;
    if (facts.is_run) copies.push_back(own_run(id));
    std::sort(copies.begin(), copies.end(), [](Copy a, Copy b) { return a.id < b.id; });
    copies.erase(
        std::unique(copies.begin(), copies.end(), [](Copy a, Copy b) { return a.id == b.id; }),
        copies.end());
    double computed = 0;
    double largest = 0;
    for (const Copy& copy : copies) {
      computed += static_cast<double>(copy.cells);
      largest = std::max(largest, static_cast<double>(copy.cells));
    }
    const auto own = static_cast<double>(cells);
    const double wasted = (computed - own) * static_cast<double>(facts.cost);
    const bool is_wasteful =
        computes && wasted > std::max(kCostOfWorkspace * own, kFreeCost * largest);
    if (!is_wasteful && std::ssize(copies) * facts.cost <= kMaxCopiedCost)
      return Inlining::kInlined;
    ++facts.level;
    copies = {own_run(id)};
    return Inlining::kLast;
  }

  void pass_on(Order::Id id, Inlining decision) {
    Facts& facts = facts_[id];
    std::vector<Copy> copies = std::move(facts.copies);
    if (std::holds_alternative<Move>(order_.node(id).action)) {
      for (Copy& copy : copies) copy.id = mixed(copy.id, id);
    }
    for (const Order::Id operand : order_.operands(id)) {
      Facts& below = facts_[operand];
      const bool inlines = decision != Inlining::kNone;
      below.level = std::max(below.level, facts.level + (inlines && below.cost == 0));
      below.is_run |= !inlines;
      if (inlines && below.cost > 0) {
        below.copies.insert(below.copies.end(), copies.begin(), copies.end());
      }
    }
  }

  const Order& order_;
  std::vector<Facts> facts_;
};

}  // namespace

std::vector<Inlining> plan_inlining(const Order& order) {
  for (Order::Id id = 0; id < order.size(); ++id) {
    if (std::holds_alternative<Computation>(order.node(id).action)) {
      return Planner(order).decisions();
    }
  }
  return {};
}

}  // namespace restride::graph
