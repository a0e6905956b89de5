#pragma once

#include <cstdint>
#include <limits>
#include <string>

// The limits that containers and batch systems such as Slurm put on a process. A limit counts if it
// is set on the process's own control group or on any group above it, in either version of cgroups.

namespace restride::runtime {

inline constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

/// The positive number that a file starts with, or kUnlimited.
std::int64_t read_limit(const std::string& path);

// `root` is where /proc and /sys are found. Only tests pass one.

/// How many cores' worth of time the process may use, rounded up.
std::int64_t quota_cores(const std::string& root = "");

std::int64_t memory_limit_bytes(const std::string& root = "");

}  // namespace restride::runtime
