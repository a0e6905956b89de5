#pragma once

#include "cpu/schedule.h"

// The entry to this folder, which cuts a pass into groups and blocks.

namespace restride::cpu {

/// Schedules the targets of a pass, apart from those that sum. Pieces are numbered through all
/// targets.
Schedule divide(const plan::Program& program, const plan::Pass& pass, Stores stores);

/// Whether a run in place could leave much of the output as it is, though that lies among cells
/// that must be written. The middle of a grid does, when its ghost cells are filled.
bool has_large_piece_that_may_stay(const plan::Pass& pass);

/// The same pass for runs in place. It does not stream, since such runs find their output in the
/// cache. Large pieces that may stay where they are have groups of their own, which can be skipped.
Schedule divide_for_runs_in_place(const plan::Program& program, const plan::Pass& pass);

}  // namespace restride::cpu
