#pragma once

#include "cpu/addresses.h"

namespace restride::cpu {

/// Writes a target that sums. The target outlives it.
class Sum {
 public:
  explicit Sum(const plan::Target& target) : target_(target) {}

  /// Starts its own threads, so it is called outside any parallel region. Allocates nothing.
  void run(const Addresses& addresses) const;

 private:
  const plan::Target& target_;
};

}  // namespace restride::cpu
