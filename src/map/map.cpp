#include "map/map.h"

#include <algorithm>
#include <unordered_set>

#include "core/layout.h"
#include "core/release.h"

namespace restride::map {

Source::Source(DType dtype, Content content) : dtype(dtype), content(std::move(content)) {
  for_each_read(this->content,
                [&](const SourcePtr& read) { depth = std::max(depth, read->depth); });
  depth += std::holds_alternative<Temporary>(this->content) ||
           std::holds_alternative<Formula>(this->content);
}

Source::~Source() {
  if (auto* formula = std::get_if<Formula>(&content)) {
    for (std::shared_ptr<const Map>& operand : formula->operands) release(std::move(operand));
    return;
  }
  // In a destructor, the members are no longer const.
  for_each_read(content,
                [](const SourcePtr& read) { release(std::move(const_cast<SourcePtr&>(read))); });
}

std::vector<SourcePtr> derived_sources(Span<SourcePtr> roots) {
  struct Visit {
    const SourcePtr* source;
    bool reads_are_done;
  };
  std::vector<Visit> pending;
  const auto push = [&](const SourcePtr& source) {
    if (is_derived(*source)) pending.push_back({&source, false});
  };
  for (std::size_t i = roots.size(); i-- > 0;) push(roots[i]);

  std::vector<SourcePtr> sources;
  std::unordered_set<const Source*> seen;
  while (!pending.empty()) {
    const auto [source, reads_are_done] = pending.back();
    pending.pop_back();
    if (reads_are_done) {
      sources.push_back(*source);
    } else if (seen.insert(source->get()).second) {
      pending.push_back({source, true});
      for_each_read((*source)->content, push);
    }
  }
  return sources;
}

Map view_map(const SourcePtr& source, const Layout& layout) {
  Map map = {layout.dtype, layout.shape, {}};
  std::int64_t dst_step = restride::cell_count(layout.shape);
  if (dst_step == 0 || layout.dtype.size() == 0) return map;
  Piece& piece = map.pieces.emplace_back();
  piece.source = source;
  piece.src = layout.odd_start;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    dst_step /= layout.shape[axis];
    piece.loops.push_back({layout.shape[axis], dst_step, layout.strides[axis]});
  }
  tidy(piece);
  return map;
}

Map input_map(const SourcePtr& input) {
  return view_map(input, std::get<Input>(input->content).layout);
}

SourcePtr temporary_source(Temporary temporary) {
  const DType dtype = temporary.map.dtype;
  return make_source(dtype, std::move(temporary));
}

Map through_temporary(const Map& map) {
  return view_map(temporary_source({map}), Layout(map.dtype, map.shape));
}

std::size_t piece_budget(const Map& map) {
  constexpr std::size_t kLeastPieces = 512;
  constexpr std::size_t kPiecesPerOperand = 32;
  return std::max<std::size_t>(kLeastPieces, kPiecesPerOperand * map.operands);
}

void rejoin(std::vector<Piece>& pieces) {
  rejoin(pieces, [](const Piece& a, const Piece& b) {
    return a.source == b.source && a.cell_ops == b.cell_ops;
  });
}

}  // namespace restride::map
