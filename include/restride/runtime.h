#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "restride/export.h"

namespace restride {

/// The most threads that one CPU run uses, from 1 to 1024. The default is RESTRIDE_NUM_THREADS, or
/// else OpenMP's maximum, capped by the process's affinity and CPU quota. OpenMP's own count, which
/// other libraries share, is never changed.
RESTRIDE_API void set_num_threads(std::int64_t count);
RESTRIDE_API int get_num_threads();

/// Caps the cache of freed outputs and temporaries. The default is 1 GiB or an eighth of memory,
/// whichever is less.
RESTRIDE_API void set_cache_limit(std::int64_t bytes);
RESTRIDE_API void empty_cache();

struct Info {
  std::string version;
  /// "portable", "avx2" or "neon": the best that the CPU has, unless RESTRIDE_ISA names a lower
  /// one. With "avx2", some kernels also use AVX-512 if the CPU has it, unless RESTRIDE_ISA says
  /// "avx2".
  std::string isa;
  int threads = 0;
  std::vector<std::string> backends;
};

RESTRIDE_API Info info();

}  // namespace restride
