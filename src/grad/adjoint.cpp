#include "grad/adjoint.h"

#include <iterator>
#include <map>

#include "grad/sum.h"
#include "map/strides.h"

namespace restride::grad {
namespace {

/// The term that carries `gradient` back along a link. `scale` turns the link's destinations into
/// offsets in the gradient.
Addend swapped(Link link, const SourcePtr& gradient, std::int64_t scale) {
  Addend term = {{{link.walk.src, link.walk.dst * scale, link.walk.loops}, gradient, {}},
                 {},
                 std::move(link.shifts),
                 std::move(link.signs)};
  for (Loop& loop : term.loops) loop = {loop.count, loop.src_step, loop.dst_step * scale};
  if (link.negated) term.cell_ops.push({CellOp::kNeg, gradient->dtype.kind()});
  // The last cast is left to the sum, which rounds once.
  for (std::size_t i = link.types.size() - 1; i-- > 1;) {
    term.cell_ops.push({CellOp::kCast, link.types[i]});
  }
  return term;
}

class Backward {
 public:
  void add_terms(const std::vector<Piece>& pieces, bool magnitude, const SourcePtr& gradient,
                 std::int64_t scale) {
    for (const Piece& piece : pieces) {
      std::optional<Link> link = find_link_(piece, magnitude);
      if (!link) continue;
      const auto [entry, is_new] = terms_.try_emplace(link->variable);
      const int depth = link->variable.source->depth;
      if (is_new && depth > 0) temporaries_[depth].push_back(link->variable);
      entry->second.push_back(swapped(*std::move(link), gradient, scale));
    }
  }

  /// A temporary is read only by deeper ones, so the deepest that are left have all their terms.
  void pass_through_temporaries() {
    while (!temporaries_.empty()) {
      const auto deepest = temporaries_.extract(std::prev(temporaries_.end()));
      for (const Variable& temporary : deepest.mapped()) {
        const SourcePtr gradient = gradient_of(temporary, Rounding::kNone);
        add_terms(std::get<Temporary>(temporary.source->content).map.pieces, temporary.magnitude,
                  gradient, gradient->dtype.size());
      }
    }
  }

  SourcePtr gradient_of(const Variable& variable, Rounding rounding) {
    return sum_of(std::move(terms_[variable]), variable.dtype(), variable.cells(), rounding);
  }

 private:
  LinkFinder find_link_;
  std::map<Variable, std::vector<Addend>> terms_;
  /// By depth, and then in the order found, not by address: the order of a sum must not vary.
  std::map<int, std::vector<Variable>> temporaries_;
};

}  // namespace

std::vector<SourcePtr> adjoint(Span<Seed> seeds, Span<Variable> variables) {
  Backward backward;
  for (const Seed& seed : seeds) {
    const Dims& strides = std::get<Input>(seed.gradient->content).layout.strides;
    backward.add_terms(with_dst_strides(*seed.map, strides), false, seed.gradient, 1);
  }
  backward.pass_through_temporaries();
  std::vector<SourcePtr> gradients;
  for (const Variable& variable : variables) {
    gradients.push_back(backward.gradient_of(variable, Rounding::kToDType));
  }
  return gradients;
}

}  // namespace restride::grad
