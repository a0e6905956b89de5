#include "arrays/storage_pool.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace restride::python {
namespace {

/// Time is counted in requests. These say how long a storage may wait for its next use.
constexpr std::uint64_t kRequestsUntilFirstReuse = 16;
constexpr std::uint64_t kRequestsBetweenUses = 512;

/// A model with a few fixed shapes gets storages of exactly their sizes.
constexpr std::ptrdiff_t kMinVaryingSizes = 4;

std::size_t rounded_up(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

char* data_of(nb::handle storage) {
  return static_cast<char*>(PyLong_AsVoidPtr(storage.attr("data_ptr")().ptr()));
}

/// A storage gets other memory when it is resized, or is shared with another process.
bool has_memory(nb::handle storage, const void* data, std::size_t bytes) {
  return data_of(storage) == data && nb::cast<std::size_t>(storage.attr("nbytes")()) == bytes &&
         storage.attr("resizable")().is(Py_True);
}

}  // namespace

bool StoragePool::is_free(const Entry& entry) const {
  return Py_REFCNT(entry.storage.ptr()) == 1 &&
         nb::cast<int>(use_count_(entry.storage.attr("_cdata"))) == 1;
}

nb::object StoragePool::storage_for(std::size_t bytes) {
  ++requests_;
  if (nb::object storage = take(bytes, bytes); storage.is_valid()) return storage;
  shrink_to(front_end::cache_room());
  const bool is_usual = note_miss(bytes);
  if (const std::size_t roomy = rounded_up(bytes); sizes_vary_below(roomy)) {
    nb::object storage = take(roomy, bytes);
    return storage.is_valid() ? storage : add(roomy, bytes);
  }
  return is_usual ? add(bytes, bytes) : nb::object();
}

nb::object StoragePool::take(std::size_t storage_bytes, std::size_t bytes) {
  // The one that was used last is likeliest to be in the CPU's cache.
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return entry.bytes == storage_bytes && is_free(entry);
  });
  if (found == entries_.rend()) return {};
  Entry entry = std::move(*found);
  entries_.erase(std::next(found).base());
  if (!has_memory(entry.storage, entry.data, entry.bytes)) return {};
  // torch.save() writes a whole storage, which must show nothing of an earlier result.
  std::memset(entry.data + bytes, 0, entry.bytes - bytes);
  entry.used_at = requests_;
  entry.was_reused = true;
  nb::object storage = entries_.emplace_back(std::move(entry)).storage;
  if (requests_ - entries_[0].used_at > kRequestsBetweenUses) shrink_to(SIZE_MAX);
  return storage;
}

nb::object StoragePool::add(std::size_t storage_bytes, std::size_t bytes) {
  const std::size_t room = front_end::cache_room();
  if (storage_bytes > room) return {};
  shrink_to(room - storage_bytes);
  nb::object storage = allocate_(storage_bytes);
  if (!storage.is_valid()) return {};
  char* const data = data_of(storage);
  std::memset(data + bytes, 0, storage_bytes - bytes);
  entries_.push_back({storage, data, storage_bytes, requests_, false});
  return storage;
}

bool StoragePool::note_miss(std::size_t bytes) {
  const auto known = std::find_if(misses_.begin(), misses_.end(),
                                  [&](const Miss& miss) { return miss.bytes == bytes; });
  const bool is_known = known != misses_.end();
  (is_known ? *known : misses_[miss_count_++ % misses_.size()]) = {bytes, requests_};
  return is_known;
}

bool StoragePool::sizes_vary_below(std::size_t storage_bytes) const {
  return std::count_if(misses_.begin(), misses_.end(), [&](const Miss& miss) {
           return miss.bytes > 0 && rounded_up(miss.bytes) == storage_bytes &&
                  requests_ - miss.missed_at <= kRequestsBetweenUses;
         }) >= kMinVaryingSizes;
}

void StoragePool::shrink_to(std::size_t bytes) {
  // Freeing a storage lets other threads run, so the list is put in order first.
  std::vector<Entry> all = std::exchange(entries_, {});
  std::vector<Entry> kept;
  for (auto entry = all.rbegin(); entry != all.rend(); ++entry) {
    const std::uint64_t age = requests_ - entry->used_at;
    if (entry->bytes > bytes || age > kRequestsBetweenUses ||
        (!entry->was_reused && ((age > kRequestsUntilFirstReuse && is_free(*entry)) ||
                                !has_memory(entry->storage, entry->data, entry->bytes)))) {
      continue;
    }
    bytes -= entry->bytes;
    kept.push_back(std::move(*entry));
  }
  entries_.insert(entries_.begin(), std::make_move_iterator(kept.rbegin()),
                  std::make_move_iterator(kept.rend()));
}

}  // namespace restride::python
