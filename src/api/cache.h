#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "restride/small_vector.h"
#include "restride/span.h"

namespace restride::front_end {

/// All that a cached thing depends on, as words: an operator, its arguments, the layouts.
using CacheKey = detail::SmallVector<std::int64_t, 64>;

/// A map from keys to entries, bounded in count and in bytes. It takes no lock.
///
/// A new entry is on probation until it is found for the first time. Entries on probation leave
/// first, so a stream of shapes that never come again does not push out those that do.
///
/// In such a stream, destroying an entry that has left the CPU's caches costs a third as much as
/// making it. So once a cacheful of newcomers in a row has left unused, most of the next ones leave
/// after a few insertions. The rest stay as long as before, and the first to be found ends that.
class Cache {
 public:
  struct Limits {
    std::size_t entries;
    std::size_t bytes;
  };

  struct Hash {
    std::size_t operator()(Span<std::int64_t> key) const;
  };
  struct Equal {
    bool operator()(Span<std::int64_t> a, Span<std::int64_t> b) const;
  };

  /// The stated limit is 128 MiB. The rest of that is left to the allocator, and to the tables of
  /// operations and recipes that fill up along with the plans.
  static constexpr Limits kPlans = {1024, std::size_t{80} << 20};

  explicit Cache(Limits limits = kPlans) : limits_(limits) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  /// Null if there is none. The pointer is valid until the cache next changes.
  const std::shared_ptr<void>* find(Span<std::int64_t> key);

  /// `bytes` is all the memory that the entry keeps alive. The entries that leave are destroyed
  /// last, so their destructors may use the cache.
  void insert(Span<std::int64_t> key, std::shared_ptr<void> entry, std::size_t bytes);

  void clear();
  std::size_t size() const { return index_.size(); }

 private:
  struct Slot {
    std::vector<std::int64_t> key;
    std::shared_ptr<void> entry;
    std::size_t bytes;
    bool is_proven = false;
  };
  /// The most recently used comes first.
  using Slots = std::list<Slot>;

  Slots::iterator newcomer_to_evict();
  void evict(Slots::iterator slot, Slots& evicted);

  Limits limits_;
  Slots on_probation_;
  Slots proven_;
  std::unordered_map<Span<std::int64_t>, Slots::iterator, Hash, Equal> index_;
  std::size_t bytes_ = 0;
  std::size_t bytes_on_probation_ = 0;
  /// How many newcomers have left since one was last found.
  std::size_t wasted_ = 0;
};

}  // namespace restride::front_end
