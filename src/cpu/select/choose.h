#pragma once

#include <cstddef>
#include <optional>
#include <variant>

#include "cpu/select/block_builder.h"
#include "cpu/select/rows.h"
#include "cpu/select/transposes.h"
#include "cpu/select/unzips.h"

// The one place where the ways to copy are compared. Each family of kernels proposes a candidate
// with an estimate of its cycles, and the cheapest wins. Nothing here changes a block or a part.

namespace restride::cpu {

/// Two copies: into scratch memory, and out of it in long rows. Each gets a method of its own.
struct ThroughScratch {
  Repeats repeats;
};

using PartMethod =
    std::variant<PlainRows, ThroughScratch, Transpose, StreamedTranspose, Unzip, Matrix, Shuffle>;

/// For a part that needs no cell kernels, and whose rows have been merged into cells.
PartMethod choose_for_part(const BlockBuilder& block, Part& part);

/// Each part is copied by a method of its own.
struct Separately {};

using PeriodMethod = std::variant<Separately, Panel, Shuffle>;

/// For several parts that need no cell kernels, and share `depth` loops.
PeriodMethod choose_for_period(const BlockBuilder& block, Parts parts, std::size_t depth);

/// For a cluster that needs no cell kernels, if one fill beats those of its constant parts.
std::optional<Background> choose_background(const BlockBuilder& block, Parts cluster);

/// For a tidy part that needs cell kernels: a method that casts the cells as it stores them, if
/// that beats collecting them in scratch memory first.
std::optional<PartMethod> choose_for_cast(const BlockBuilder& block, Part& part);

}  // namespace restride::cpu
