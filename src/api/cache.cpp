#include "api/cache.h"

#include <algorithm>

namespace restride::front_end {

std::size_t Cache::Hash::operator()(Span<std::int64_t> key) const {
  // The products are independent of each other, so long keys hash at a word per cycle.
  std::uint64_t hash = 0;
  std::uint64_t multiplier = 0x9e3779b97f4a7c15;
  for (const std::int64_t word : key) {
    hash = (hash << 7 | hash >> 57) + static_cast<std::uint64_t>(word) * multiplier;
    multiplier += 0x632be59bd9b4e01a;
  }
  return hash ^ hash >> 32;
}

bool Cache::Equal::operator()(Span<std::int64_t> a, Span<std::int64_t> b) const {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}

const std::shared_ptr<void>* Cache::find(Span<std::int64_t> key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  Slot& slot = *found->second;
  proven_.splice(proven_.begin(), slot.is_proven ? proven_ : on_probation_, found->second);
  if (!slot.is_proven) {
    bytes_on_probation_ -= slot.bytes;
    wasted_ = 0;
  }
  slot.is_proven = true;
  return &slot.entry;
}

void Cache::insert(Span<std::int64_t> key, std::shared_ptr<void> entry, std::size_t bytes) {
  Slots evicted;
  if (const auto old = index_.find(key); old != index_.end()) evict(old->second, evicted);
  // The newest entry stays whatever its size, since a huge plan is the dearest to make again.
  while (size() >= limits_.entries || bytes_ > limits_.bytes) {
    // Newcomers keep a quarter of the room, or a program that moves on to new shapes could never
    // have them proven.
    const bool newcomers_have_room =
        on_probation_.size() > limits_.entries / 4 || bytes_on_probation_ > limits_.bytes / 4;
    evict(newcomers_have_room || proven_.empty() ? newcomer_to_evict() : std::prev(proven_.end()),
          evicted);
  }
  Slots fresh;
  bytes += sizeof(Slot) + key.size() * sizeof(std::int64_t);
  fresh.push_back({{key.begin(), key.end()}, std::move(entry), bytes});
  index_.emplace(fresh.front().key, fresh.begin());
  on_probation_.splice(on_probation_.begin(), fresh);
  bytes_ += bytes;
  bytes_on_probation_ += bytes;
}

Cache::Slots::iterator Cache::newcomer_to_evict() {
  constexpr std::size_t kShortStay = 16;
  constexpr std::size_t kShortStaysPerLongOne = 7;
  const bool stay_is_short = ++wasted_ > size() && on_probation_.size() > kShortStay &&
                             wasted_ % (kShortStaysPerLongOne + 1) != 0;
  return stay_is_short ? std::next(on_probation_.begin(), kShortStay)
                       : std::prev(on_probation_.end());
}

void Cache::evict(Slots::iterator slot, Slots& evicted) {
  index_.erase(slot->key);
  bytes_ -= slot->bytes;
  if (!slot->is_proven) bytes_on_probation_ -= slot->bytes;
  evicted.splice(evicted.end(), slot->is_proven ? proven_ : on_probation_, slot);
}

void Cache::clear() {
  Slots evicted;
  while (!proven_.empty()) evict(proven_.begin(), evicted);
  while (!on_probation_.empty()) evict(on_probation_.begin(), evicted);
}

}  // namespace restride::front_end
