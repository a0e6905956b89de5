#include <pthread.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "api/front_end.h"
#include "api/plan_state.h"

namespace restride::front_end {
namespace {

constexpr std::size_t kMaxEntries = 1024;
constexpr std::size_t kMaxHeldBytes = std::size_t{128} << 20;

/// What a piece or an input costs in all the forms that a plan keeps of it, roughly.
constexpr std::size_t kBytesPerPart = 512;

/// One lock for all caches, so that one pair of handlers keeps it usable in a forked child.
std::mutex& cache_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

std::size_t held_bytes(const PlanKey& key, const Plan& plan) {
  const plan::Program& program = detail::PlanState::of(plan).program;
  std::size_t parts = program.inputs.size() + program.outputs.size();
  for (const plan::Pass& pass : program.passes) {
    for (const plan::Target& target : pass.targets) {
      parts += target.pieces.size() + target.addends.size();
    }
  }
  return parts * kBytesPerPart + key.size() * sizeof(std::int64_t) + 2 * program.constants.size();
}

struct KeyHash {
  std::size_t operator()(const PlanKey* key) const {
    // The products are independent of each other, so long keys hash at a word per cycle.
    std::uint64_t hash = 0;
    std::uint64_t multiplier = 0x9e3779b97f4a7c15;
    for (const std::int64_t word : *key) {
      hash = (hash << 7 | hash >> 57) + static_cast<std::uint64_t>(word) * multiplier;
      multiplier += 0x632be59bd9b4e01a;
    }
    return hash ^ hash >> 32;
  }
};

struct KeyEqual {
  bool operator()(const PlanKey* a, const PlanKey* b) const {
    return std::equal(a->begin(), a->end(), b->begin(), b->end());
  }
};

}  // namespace

struct PlanCache::State {
  struct Slot {
    PlanKey key;
    std::shared_ptr<const Entry> entry;
    std::size_t bytes;
  };
  using Slots = std::list<Slot>;

  /// The slot goes to `evicted`, to be destroyed outside the lock.
  void evict(Slots::iterator slot, Slots& evicted) {
    index.erase(&slot->key);
    bytes -= slot->bytes;
    evicted.splice(evicted.end(), slots, slot);
  }

  Slots slots;  ///< Most recently used first.
  std::unordered_map<const PlanKey*, Slots::iterator, KeyHash, KeyEqual> index;
  std::size_t bytes = 0;
};

PlanCache::PlanCache() : state_(std::make_unique<State>()) {}

PlanCache::~PlanCache() = default;

std::shared_ptr<const PlanCache::Entry> PlanCache::find(const PlanKey& key) {
  const std::lock_guard lock(cache_mutex());
  const auto found = state_->index.find(&key);
  if (found == state_->index.end()) return nullptr;
  state_->slots.splice(state_->slots.begin(), state_->slots, found->second);
  return found->second->entry;
}

void PlanCache::insert(const PlanKey& key, std::shared_ptr<const Entry> entry) {
  State::Slots fresh;
  const std::size_t bytes = held_bytes(key, entry->plan);
  fresh.push_back({key, std::move(entry), bytes});
  State::Slots evicted;

  const std::lock_guard lock(cache_mutex());
  State& state = *state_;
  if (const auto old = state.index.find(&key); old != state.index.end()) {
    state.evict(old->second, evicted);
  }
  // The newest entry stays whatever its size, since a huge plan is the dearest to make again.
  while (state.slots.size() >= kMaxEntries || state.bytes > kMaxHeldBytes) {
    state.evict(std::prev(state.slots.end()), evicted);
  }
  state.index.emplace(&fresh.front().key, fresh.begin());
  state.slots.splice(state.slots.begin(), fresh);
  state.bytes += bytes;
}

void PlanCache::clear() {
  State::Slots evicted;
  const std::lock_guard lock(cache_mutex());
  while (!state_->slots.empty()) state_->evict(state_->slots.begin(), evicted);
}

std::size_t PlanCache::size() const {
  const std::lock_guard lock(cache_mutex());
  return state_->slots.size();
}

}  // namespace restride::front_end
