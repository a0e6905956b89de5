#pragma once

#include <cstdint>
#include <vector>

#include "cuda/transfer.h"

namespace restride::cuda {

/// Pieces that differ only in their sources, and together make up one loop of a transfer: many
/// inputs of a concat. Each costs the launch 12 bytes.
struct Panel {
  /// The first piece, with `joined_loop` as long as all of them together.
  Transfer whole;
  std::size_t joined_loop = 0;
  /// Where each piece begins in that loop, and where the last one ends.
  std::vector<std::uint32_t> borders = {};
  /// Loop 1 of each piece steps over just its own run. In `whole` it has the longest such step.
  bool dense_sources = false;

  std::size_t sources() const { return borders.empty() ? 1 : borders.size() - 1; }
};

/// The panel that begins with `pieces[0]`, and takes as many of them as it can up to `max_sources`.
Panel panel_of(const plan::Program& program, const plan::Target& target, Span<plan::Piece> pieces,
               std::size_t max_sources);

/// The iterations of a panel that one block moves.
struct Box {
  Box(const Panel& panel, Limits limits);

  bool uses_scratch() const { return !scratch_steps.empty(); }

  PerLoop<std::int64_t> extents;
  /// The loops from the inside out, as the source is read.
  PerLoop<std::uint32_t> load_order;
  /// Empty if the cells go straight to the output.
  PerLoop<std::int64_t> scratch_steps;
};

}  // namespace restride::cuda
