#include "graph/resolve.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "core/layout.h"
#include "core/overloaded.h"
#include "graph/inlining.h"
#include "graph/rewrites.h"
#include "map/formula.h"

namespace restride::graph {
namespace {

using map::Map;

/// A node's map or formula, and what its users have taken from it.
class SharedMap {
 public:
  void add_user() { ++users_; }
  void set(Map map) { map_ = std::move(map); }
  void set(map::Formula formula) { formula_ = std::make_unique<map::Formula>(std::move(formula)); }

  bool has_formula() const { return formula_ != nullptr; }

  /// The lines that take_formula() would give.
  std::size_t instruction_count() const { return formula_ ? formula_->instructions.size() : 1; }

  /// The node's own formula, or else one that reads its map.
  map::Formula take_formula() {
    if (!formula_) return map::reading(take());
    map::Formula formula = users_ == 1 ? std::move(*formula_) : *formula_;
    done();
    return formula;
  }

  /// From now on, the users' formulas read this node's cells instead of computing them.
  void end_formula() {
    make_map();
    formula_ = nullptr;
  }

  /// For a user that reads all pieces, and calls done() afterwards.
  const Map& read() {
    make_map();
    charge(map_.pieces.size());
    return map_;
  }

  void done() {
    if (--users_ > 0) return;
    map_.pieces = {};
    placers_.clear();
    formula_ = nullptr;
  }

  /// read() and done(), without a copy for the last user.
  Map take() {
    read();
    Map map = users_ == 1 ? std::move(map_) : map_;
    done();
    return map;
  }

  Map take_rearranged(const Move& move) {
    make_map();
    if (users_ == 1 && placers_.empty()) return moved(take(), move);
    const auto& rearrange = std::get<Rearrange>(move);
    if (placers_.empty()) placers_.resize(map_.shape.size());
    std::unique_ptr<map::AxisPlacer>& placer = placers_[rearrange.axis];
    if (!placer) {
      const std::size_t budget = std::max(map::piece_budget(map_), rearrange.least_budget);
      placer = std::make_unique<map::AxisPlacer>(map_, rearrange.axis, budget);
      placer->expect_many_segments();
    }
    Map result = rearranged(map_, *placer, rearrange);
    charge(result.pieces.size());
    done();
    return result;
  }

 private:
  void make_map() {
    if (formula_ && map_.pieces.empty()) map_ = map::computed(*formula_);
  }

  /// Each column of a matrix whose rows were all rolled has a piece for each row. Once the users of
  /// a map have multiplied its pieces like that, the rest of them read it from the workspace.
  void charge(std::size_t pieces) {
    constexpr std::size_t kFreePieces = 1 << 14;
    constexpr std::size_t kFreeCopies = 16;
    constexpr std::size_t kFewPieces = 32;
    if (pieces <= kFewPieces) return;
    pieces_taken_ += pieces;
    if (pieces_taken_ <= kFreePieces + kFreeCopies * map_.pieces.size()) return;
    map_ = map::through_temporary(map_);
    placers_.clear();
    pieces_taken_ = 0;
  }

  Map map_;
  std::unique_ptr<map::Formula> formula_;
  std::size_t users_ = 0;
  std::size_t pieces_taken_ = 0;
  /// By axis.
  std::vector<std::unique_ptr<map::AxisPlacer>> placers_;
};

class Resolver {
 public:
  explicit Resolver(const Order& order) : order_(order), inlining_(plan_inlining(order)), maps_(order_.size()) {
    for (const Order::Id id : order_.results()) maps_[id].add_user();
    for (Order::Id id = 0; id < order_.size(); ++id) {
      for (const Order::Id operand : order_.operands(id)) maps_[operand].add_user();
    }
  }

  std::vector<Map> results() && {
    for (Order::Id id = 0; id < order_.size(); ++id) {
      if (!has_formula(id)) {
        maps_[id].set(map_of(id));
        continue;
      }
      maps_[id].set(formula_of(id));
      if (inlining_[id] == Inlining::kLast) maps_[id].end_formula();
    }
    std::vector<Map> results;
    results.reserve(order_.results().size());
    for (const Order::Id id : order_.results()) results.push_back(maps_[id].take());
    return results;
  }

 private:
  bool has_formula(Order::Id id) {
    if (inlining_.empty() || inlining_[id] == Inlining::kNone) return false;
    make_room(order_.operands(id));
    return std::holds_alternative<Computation>(order_.node(id).action) ||
           maps_[order_.operands(id)[0]].has_formula();
  }

  /// Ends the longest formulas among some operands, until one more line fits after all of them.
  void make_room(Span<Order::Id> operands) {
    while (true) {
      std::size_t lines = 0;
      SharedMap* longest = &maps_[operands[0]];
      for (const Order::Id operand : operands) {
        lines += maps_[operand].instruction_count();
        if (maps_[operand].instruction_count() > longest->instruction_count()) {
          longest = &maps_[operand];
        }
      }
      if (lines < kMaxInstructions) return;
      longest->end_formula();
    }
  }

  map::Formula formula_of(Order::Id id) {
    const Node& node = order_.node(id);
    const Span<Order::Id> operands = order_.operands(id);
    map::Formula formula = maps_[operands[0]].take_formula();
    if (const auto* move = std::get_if<Move>(&node.action)) return moved(std::move(formula), *move);

    const auto* cell_op = std::get_if<CellOp>(&node.action);
    Instruction last = {
        cell_op != nullptr ? Computation{op_of(*cell_op)} : std::get<Computation>(node.action),
        node.dtype.kind()};
    last.argument_lines[last.argument_count++] =
        static_cast<std::uint16_t>(formula.instructions.size() - 1);
    for (std::size_t i = 1; i < operands.size(); ++i) {
      last.argument_lines[last.argument_count++] =
          append(formula, maps_[operands[i]].take_formula());
    }
    formula.instructions.push_back(last);
    return formula;
  }

  Map map_of(Order::Id id) {
    const Node& node = order_.node(id);
    if (!has_cells(node)) return {node.dtype, node.shape, {}};
    const Span<Order::Id> operands = order_.operands(id);
    return std::visit(
        Overloaded{
            [&](const Input& input) { return map::input_map(input.source); },
            [&](const Fill& fill) {
              return map::view_map(fill.constant,
                                   {node.dtype, node.shape, Dims(node.shape.size())});
            },
            [&](const Mapped& mapped) { return mapped.map; },
            [&](const Move& move) {
              SharedMap& operand = maps_[operands[0]];
              return std::holds_alternative<Rearrange>(move) ? operand.take_rearranged(move)
                                                             : moved(operand.take(), move);
            },
            [&](const Join& join) {
              std::vector<const Map*> parts;
              parts.reserve(operands.size());
              for (const Order::Id operand : operands) parts.push_back(&maps_[operand].read());
              Map result = joined(parts, join.axis, {node.dtype, node.shape, {}});
              for (const Order::Id operand : operands) maps_[operand].done();
              return result;
            },
            [&](CellOp cell_op) { return with_cell_op(maps_[operands[0]].take(), cell_op); },
            [&](DynamicSlice) {
              Map operand = maps_[operands[0]].take();
              return dynamically_sliced(std::move(operand), maps_[operands[1]].take(), node.shape);
            },
            [&](const Computation&) { return map::computed(formula_of(id)); },
            [&](Reinterpret) {
              map::Temporary written = {maps_[operands[0]].take()};
              return map::view_map(map::make_source(node.dtype, std::move(written)),
                                   Layout(node.dtype, node.shape));
            },
        },
        node.action);
  }

  const Order& order_;
  std::vector<Inlining> inlining_;
  std::vector<SharedMap> maps_;
};

}  // namespace

std::vector<Map> resolve(const Order& order) { return Resolver(order).results(); }

}  // namespace restride::graph
