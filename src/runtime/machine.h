#pragma once

#include <cstdint>
#include <string_view>

// What the library needs to know of the machine.

namespace restride::runtime {

enum class Isa { kPortable, kAvx2, kNeon };

std::string_view isa_name(Isa isa);

/// The best that the CPU runs, or the one that RESTRIDE_ISA names if the CPU runs that.
Isa chosen_isa();

/// Whether formulas may also use AVX-512: the CPU runs it, and RESTRIDE_ISA names no lower set.
bool uses_avx512();

/// Whether shuffles may use the byte permutation of AVX-512 VBMI: uses_avx512(), and the CPU has
/// it.
bool uses_vbmi();

/// Physical memory, capped by the control group's limit.
std::int64_t usable_memory_bytes();

/// What `ulimit -v` and `ulimit -d` allow the process to map at this moment, or kUnlimited.
std::int64_t address_space_limit();

/// How much address space the process takes now.
std::int64_t mapped_bytes();

/// The size of the first core's outermost cache.
std::int64_t last_level_cache_bytes();

/// The value of an environment variable that holds an integer of `least` or more; else `fallback`.
std::int64_t integer_setting(const char* name, std::int64_t least, std::int64_t fallback);

}  // namespace restride::runtime
