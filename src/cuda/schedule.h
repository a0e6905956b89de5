#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "cuda/job.h"

namespace restride::cuda {

/// A JobView that owns its parts.
struct StoredJob {
  JobView view() const { return {words, bindings, blocks, needs, joins_previous}; }

  std::vector<std::uint64_t> words;
  std::vector<Binding> bindings;
  std::int64_t blocks;
  Abilities needs;
  bool joins_previous;
};

/// Jobs that may run at once. They share a launch, as far as its arguments reach.
using Wave = std::vector<StoredJob>;

/// The jobs of one pass.
struct PassJobs {
  Wave main;
  /// The other halves of the bytes of packed fp4, after `main` has written the low ones.
  Wave high_nibbles;
};

struct Schedule {
  std::vector<PassJobs> passes;
  /// How each piece and addend is moved, in a few words.
  std::vector<std::pair<const plan::Piece*, std::string_view>> names;
};

/// Cuts a program into jobs. Refuses, in the name of `op`, what no launch can hold.
Schedule schedule(std::string_view op, const plan::Program& program, Limits limits);

}  // namespace restride::cuda
