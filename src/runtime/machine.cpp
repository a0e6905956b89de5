#include "runtime/machine.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "runtime/control_groups.h"

namespace restride::runtime {
namespace {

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

bool is_requested(Isa isa) {
  const char* name = std::getenv("RESTRIDE_ISA");
  return name != nullptr && name == isa_name(isa);
}

}  // namespace

std::string_view isa_name(Isa isa) {
  return isa == Isa::kAvx2 ? "avx2" : isa == Isa::kNeon ? "neon" : "portable";
}

Isa chosen_isa() {
  static const Isa isa = is_requested(Isa::kPortable) ? Isa::kPortable : best_isa();
  return isa;
}

bool uses_avx512() {
#if defined(__x86_64__)
  // Every CPU with these two has the foundation and the instructions for shorter vectors too.
  return chosen_isa() == Isa::kAvx2 && !is_requested(Isa::kAvx2) &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
#else
  return false;
#endif
}

bool uses_vbmi() {
#if defined(__x86_64__)
  static const bool uses = uses_avx512() && __builtin_cpu_supports("avx512vbmi");
  return uses;
#else
  return false;
#endif
}

std::int64_t usable_memory_bytes() {
  static const std::int64_t bytes =
      std::min(std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE), memory_limit_bytes());
  return bytes;
}

std::int64_t address_space_limit() {
  rlim_t least = kUnlimited;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0)
      least = std::min(least, limit.rlim_cur);
  }
  return static_cast<std::int64_t>(least);
}

std::int64_t mapped_bytes() {
  // A stream would allocate, and this is asked when memory is short.
  char pages[32] = {};
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const bool was_read = read(file, pages, sizeof pages - 1) > 0;
  close(file);
  return was_read ? std::strtoll(pages, nullptr, 10) * sysconf(_SC_PAGESIZE) : 0;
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
