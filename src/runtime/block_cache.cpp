#include "runtime/block_cache.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

#include "core/arithmetic.h"
#include "runtime/control_groups.h"
#include "runtime/machine.h"

namespace restride::runtime {
namespace {

constexpr std::size_t kCacheLineBytes = 64;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
constexpr std::size_t kMaxBlocks = 256;

/// Time is counted in requests. A block that sits unused for a whole epoch is dropped.
constexpr std::uint64_t kRequestsPerEpoch = 512;
/// The cache holds at most this many times the most that was in use at once, in this epoch or the
/// last. Sizes that take turns need more than once that.
constexpr std::size_t kPeaksKept = 2;
constexpr std::size_t kAlwaysAllowedBytes = std::size_t{32} << 20;
/// Under a limit on address space, it holds at most this part of what the program leaves free.
constexpr std::int64_t kRoomDivisor = 32;

/// Whether a block is large enough for a request, and wastes at most a third of itself on it.
bool serves(std::size_t block_bytes, std::size_t wanted_bytes) {
  return block_bytes >= wanted_bytes && block_bytes <= wanted_bytes + wanted_bytes / 2;
}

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

/// Keeps freed blocks for as long as the program's own use suggests that they will be asked for.
class BlockCache {
 public:
  /// Never destroyed: results may be freed during exit.
  static BlockCache& instance() {
    static BlockCache& cache = *new BlockCache;
    return cache;
  }

  /// Null if there is no memory.
  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (++requests_ % kRequestsPerEpoch == 0) start_epoch();
    Block block = take_kept(bytes);
    if (block.data == nullptr) block = take_new(bytes);
    if (block.data == nullptr) return nullptr;
    try {
      lent_.emplace(block.data, block.bytes);
    } catch (const std::bad_alloc&) {
      munmap(block.data, block.bytes);
      return nullptr;
    }
    lent_bytes_ += block.bytes;
    peak_lent_bytes_ = std::max(peak_lent_bytes_, lent_bytes_);
    return block.data;
  }

  void put(void* data) {
    const std::lock_guard lock(mutex_);
    const std::size_t bytes = lent_.extract(data).mapped();
    lent_bytes_ -= bytes;
    if (bytes >= kHugePageBytes && address_space_limit() != address_space_) measure_room();
    if (bytes > capacity()) {
      munmap(data, bytes);
      return;
    }
    if (count_ == kMaxBlocks) drop(0);
    shrink_to(capacity() - bytes);
    kept_[count_++] = {data, bytes, requests_};
    kept_bytes_ += bytes;
  }

  std::size_t room() {
    const std::lock_guard lock(mutex_);
    measure_room();
    return std::min(limit_, room_) - kept_bytes_;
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
    /// How many requests had been made when it was freed.
    std::uint64_t freed_at;
  };

  BlockCache() : limit_(std::min(std::int64_t{1} << 30, usable_memory_bytes() / 8)) {
    // A child would have to copy each page of a kept block before it could write it.
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().shrink_to(0);
                     instance().mutex_.unlock();
                   });
  }

  std::size_t capacity() const {
    const std::size_t peak = std::max(peak_lent_bytes_, earlier_peak_lent_bytes_);
    return std::min({limit_, room_, std::max(kPeaksKept * peak, kAlwaysAllowedBytes)});
  }

  /// The smallest block that serves. Of equal ones, the last freed is likeliest to be in the CPU's
  /// cache.
  Block take_kept(std::size_t bytes) {
    std::size_t best = count_;
    for (std::size_t i = 0; i < count_; ++i) {
      if (serves(kept_[i].bytes, bytes) &&
          (best == count_ || kept_[i].bytes <= kept_[best].bytes)) {
        best = i;
      }
    }
    return best == count_ ? Block{} : remove(best);
  }

  Block take_new(std::size_t bytes) {
    // Once it is freed, the new block will serve the requests that slightly smaller ones did. An
    // array that keeps growing would otherwise leave a block of each size behind.
    for (std::size_t i = count_; i-- > 0;) {
      if (serves(bytes, kept_[i].bytes)) drop(i);
    }
    measure_room();
    return {map_block(bytes), bytes, 0};
  }

  void start_epoch() {
    earlier_peak_lent_bytes_ = std::exchange(peak_lent_bytes_, lent_bytes_);
    while (count_ > 0 && requests_ - kept_[0].freed_at > kRequestsPerEpoch) drop(0);
    shrink_to(capacity());
  }

  /// Under a limit on address space, what the cache keeps is denied to the rest of the program,
  /// which cannot ask for it back.
  void measure_room() {
    address_space_ = address_space_limit();
    room_ = std::numeric_limits<std::size_t>::max();
    if (address_space_ == kUnlimited) return;
    const auto own = static_cast<std::int64_t>(kept_bytes_ + lent_bytes_);
    room_ = std::max<std::int64_t>(address_space_ - (mapped_bytes() - own), 0) / kRoomDivisor;
    shrink_to(room_);
  }

  Block remove(std::size_t index) {
    const Block block = kept_[index];
    std::copy(kept_.begin() + index + 1, kept_.begin() + count_, kept_.begin() + index);
    --count_;
    kept_bytes_ -= block.bytes;
    return block;
  }

  void drop(std::size_t index) {
    const Block block = remove(index);
    munmap(block.data, block.bytes);
  }

  void shrink_to(std::size_t bytes) {
    while (kept_bytes_ > bytes) drop(0);
  }

  std::mutex mutex_;
  std::array<Block, kMaxBlocks> kept_ = {};  ///< In the order in which they were freed.
  std::size_t count_ = 0;
  std::size_t kept_bytes_ = 0;

  /// The blocks that are in use, and their sizes.
  std::unordered_map<void*, std::size_t> lent_;
  std::size_t lent_bytes_ = 0;
  std::size_t peak_lent_bytes_ = 0;  ///< In this epoch.
  std::size_t earlier_peak_lent_bytes_ = 0;
  std::uint64_t requests_ = 0;

  std::size_t limit_;
  std::int64_t address_space_ = kUnlimited;
  std::size_t room_ = std::numeric_limits<std::size_t>::max();
};

void* try_allocate(std::size_t bytes) {
  if (bytes < kMinCachedBytes) {
    return std::aligned_alloc(kCacheLineBytes, (bytes / kCacheLineBytes + 1) * kCacheLineBytes);
  }
  return BlockCache::instance().take(size_class(bytes));
}

}  // namespace

void* allocate_block(std::size_t bytes) noexcept {
  if (bytes > 2 * static_cast<std::size_t>(kMaxBytes)) return nullptr;
  void* data = try_allocate(bytes);
  if (data == nullptr) {
    BlockCache::instance().clear();
    data = try_allocate(bytes);
  }
  if (data != nullptr) poison_for_tests(data, bytes);
  return data;
}

void poison_for_tests(void* data, std::size_t bytes) {
  static const bool is_asked_for = std::getenv("RESTRIDE_POISON") != nullptr;
  if (is_asked_for) std::memset(data, 0xa5, bytes);
}

void free_block(void* data, std::size_t bytes) noexcept {
  if (data == nullptr || bytes < kMinCachedBytes) return std::free(data);
  BlockCache::instance().put(data);
}

std::size_t block_cache_room() { return BlockCache::instance().room(); }

void set_block_cache_limit(std::size_t bytes) { BlockCache::instance().set_limit(bytes); }

void empty_block_cache() { BlockCache::instance().clear(); }

}  // namespace restride::runtime
