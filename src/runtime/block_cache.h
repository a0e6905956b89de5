#pragma once

#include <cstddef>

// Memory for outputs and temporaries. On a large result the page faults of fresh memory cost
// several times the copy, so freed blocks are kept for the next call.

namespace restride::runtime {

/// Smaller blocks come from malloc, which reuses them well by itself.
inline constexpr std::size_t kMinCachedBytes = std::size_t{128} << 10;

/// Aligned to a cache line. Null if there is no memory, even after the cache is emptied.
void* allocate_block(std::size_t bytes) noexcept;
void free_block(void* data, std::size_t bytes) noexcept;

/// With RESTRIDE_POISON set, fills a block with junk. A stale right answer in a reused block would
/// hide from a test a gap that no piece wrote.
void poison_for_tests(void* data, std::size_t bytes);

/// What the limit and the address space leave for more blocks.
std::size_t block_cache_room();
void set_block_cache_limit(std::size_t bytes);
void empty_block_cache();

}  // namespace restride::runtime
