#include "runtime/block_cache.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/arithmetic.h"
#include "runtime/machine.h"

namespace restride::runtime {
namespace {

constexpr std::size_t kCacheLineBytes = 64;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kMaxBlocks = 256;

/// Eight sizes per doubling, so that a tensor that grows a little with each call finds its block.
std::size_t size_class(std::size_t bytes) {
  constexpr std::size_t kLargestPageBytes = std::size_t{64} << 10;
  const std::size_t step = std::max(std::bit_floor(bytes) / 8, kLargestPageBytes);
  return (bytes + step - 1) / step * step;
}

void* map_block(std::size_t bytes) {
  const std::size_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePageBytes;
  char* block = static_cast<char*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(block + bytes, slack - head);
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

class BlockCache {
 public:
  /// Never destroyed: results may be freed during exit.
  static BlockCache& instance() {
    static BlockCache& cache = *new BlockCache;
    return cache;
  }

  /// The most recently freed block of that size, which is the likeliest to be in the CPU's cache.
  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = count_; i-- > 0;) {
      if (blocks_[i].bytes == bytes) return remove(i).data;
    }
    return nullptr;
  }

  void put(void* data, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (bytes > limit_) {
      munmap(data, bytes);
      return;
    }
    if (count_ == kMaxBlocks) drop_oldest();
    shrink_to(limit_ - bytes);
    blocks_[count_++] = {data, bytes};
    held_ += bytes;
  }

  std::size_t limit() {
    const std::lock_guard lock(mutex_);
    return limit_;
  }

  void set_limit(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    shrink_to(limit_);
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }

 private:
  struct Block {
    void* data;
    std::size_t bytes;
  };

  BlockCache() : limit_(std::min(std::int64_t{1} << 30, usable_memory_bytes() / 8)) {
    // A child would have to copy each page of a cached block before it could write it.
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().shrink_to(0);
                     instance().mutex_.unlock();
                   });
  }

  Block remove(std::size_t index) {
    const Block block = blocks_[index];
    std::copy(blocks_.begin() + index + 1, blocks_.begin() + count_, blocks_.begin() + index);
    --count_;
    held_ -= block.bytes;
    return block;
  }

  void drop_oldest() {
    const Block block = remove(0);
    munmap(block.data, block.bytes);
  }

  void shrink_to(std::size_t bytes) {
    while (held_ > bytes) drop_oldest();
  }

  std::mutex mutex_;
  std::array<Block, kMaxBlocks> blocks_ = {};  ///< Oldest first.
  std::size_t count_ = 0;
  std::size_t held_ = 0;
  std::size_t limit_;
};

void* try_allocate(std::size_t bytes) {
  if (bytes < kMinCachedBytes) {
    return std::aligned_alloc(kCacheLineBytes, (bytes / kCacheLineBytes + 1) * kCacheLineBytes);
  }
  void* cached = BlockCache::instance().take(size_class(bytes));
  return cached != nullptr ? cached : map_block(size_class(bytes));
}

}  // namespace

void* allocate_block(std::size_t bytes) noexcept {
  if (bytes > 2 * static_cast<std::size_t>(kMaxBytes)) return nullptr;
  void* data = try_allocate(bytes);
  if (data == nullptr) {
    BlockCache::instance().clear();
    data = try_allocate(bytes);
  }
  // For tests: a stale right answer in a reused block would hide a gap that no piece wrote.
  static const bool poison = std::getenv("RESTRIDE_POISON") != nullptr;
  if (poison && data != nullptr) std::memset(data, 0xa5, bytes);
  return data;
}

void free_block(void* data, std::size_t bytes) noexcept {
  if (data == nullptr || bytes < kMinCachedBytes) return std::free(data);
  BlockCache::instance().put(data, size_class(bytes));
}

std::size_t block_cache_limit() { return BlockCache::instance().limit(); }

void set_block_cache_limit(std::size_t bytes) { BlockCache::instance().set_limit(bytes); }

void empty_block_cache() { BlockCache::instance().clear(); }

}  // namespace restride::runtime
