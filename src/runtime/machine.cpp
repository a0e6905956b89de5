#include "runtime/machine.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string>

#include "core/arithmetic.h"

namespace restride::runtime {
namespace {

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

/// The positive number that a file starts with. Control groups write "max" or -1 for no limit.
std::int64_t read_limit(const std::string& path) {
  std::int64_t number = 0;
  return std::ifstream(path) >> number && number > 0 ? number : kUnlimited;
}

/// The least of `limit(folder)` over the process's version 2 control group and its ancestors.
template <class Limit>
std::int64_t least_in_hierarchy(Limit limit) {
  std::ifstream groups("/proc/self/cgroup");
  std::string path;
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) path = line.substr(3);
  }
  std::int64_t least = limit("/sys/fs/cgroup");
  for (; path.size() > 1; path.erase(path.rfind('/'))) {
    least = std::min(least, limit("/sys/fs/cgroup" + path));
  }
  return least;
}

Isa best_isa() {
#if defined(__x86_64__)
  // Every CPU with AVX2 has F16C too.
  return __builtin_cpu_supports("avx2") ? Isa::kAvx2 : Isa::kPortable;
#elif defined(__aarch64__)
  return Isa::kNeon;
#else
  return Isa::kPortable;
#endif
}

}  // namespace

std::string_view isa_name(Isa isa) {
  return isa == Isa::kAvx2 ? "avx2" : isa == Isa::kNeon ? "neon" : "portable";
}

Isa chosen_isa() {
  static const Isa isa = [] {
    const char* wanted = std::getenv("RESTRIDE_ISA");
    return wanted != nullptr && wanted == isa_name(Isa::kPortable) ? Isa::kPortable : best_isa();
  }();
  return isa;
}

std::int64_t quota_cores() {
  const std::int64_t version_1 = read_limit("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  if (version_1 != kUnlimited) {
    return ceil_div(version_1, read_limit("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  }
  return least_in_hierarchy([](const std::string& folder) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(folder + "/cpu.max") >> quota >> period;
    return quota > 0 && period > 0 ? ceil_div(quota, period) : kUnlimited;
  });
}

std::int64_t usable_memory_bytes() {
  static const std::int64_t bytes = std::min({
      std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE),
      read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
      least_in_hierarchy(
          [](const std::string& folder) { return read_limit(folder + "/memory.max"); }),
  });
  return bytes;
}

std::int64_t last_level_cache_bytes() {
  static const std::int64_t bytes = [] {
    std::int64_t largest_kib = 0;
    for (const char* index : {"2", "3"}) {
      const std::int64_t kib =
          read_limit(std::string("/sys/devices/system/cpu/cpu0/cache/index") + index + "/size");
      if (kib != kUnlimited) largest_kib = std::max(largest_kib, kib);
    }
    constexpr std::int64_t kTypicalKib = std::int64_t{32} << 10;
    return (largest_kib > 0 ? largest_kib : kTypicalKib) << 10;
  }();
  return bytes;
}

std::int64_t integer_setting(const char* name, std::int64_t least, std::int64_t fallback) {
  const char* text = std::getenv(name);
  if (text == nullptr) return fallback;
  char* end = nullptr;
  const std::int64_t value = std::strtoll(text, &end, 10);
  return end != text && *end == '\0' && value >= least ? value : fallback;
}

}  // namespace restride::runtime
