#include "arrays/storage_pool.h"

#include <algorithm>

namespace restride::python {
namespace {

/// Time is counted in requests. These say how long a storage may wait for its next use.
constexpr std::uint64_t kRequestsUntilFirstReuse = 16;
constexpr std::uint64_t kRequestsBetweenUses = 512;

/// A storage gets other memory when it is resized, or is shared with another process.
bool has_memory(nb::handle storage, const void* data, std::size_t bytes) {
  return PyLong_AsVoidPtr(storage.attr("data_ptr")().ptr()) == data &&
         nb::cast<std::size_t>(storage.attr("nbytes")()) == bytes &&
         storage.attr("resizable")().is(Py_True);
}

}  // namespace

bool StoragePool::is_free(const Entry& entry) const {
  return Py_REFCNT(entry.storage.ptr()) == 1 &&
         nb::cast<int>(use_count_(entry.storage.attr("_cdata"))) == 1;
}

nb::object StoragePool::take(std::size_t bytes) {
  ++requests_;
  // The one that was used last is likeliest to be in the CPU's cache.
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return entry.bytes == bytes && is_free(entry);
  });
  if (found == entries_.rend()) return {};
  Entry entry = std::move(*found);
  entries_.erase(std::next(found).base());
  if (!has_memory(entry.storage, entry.data, bytes)) return {};
  entry.used_at = requests_;
  entry.was_reused = true;
  nb::object storage = entries_.emplace_back(std::move(entry)).storage;
  if (requests_ - entries_[0].used_at > kRequestsBetweenUses) shrink_to(SIZE_MAX);
  return storage;
}

void StoragePool::offer(nb::handle tensor, const void* data, std::size_t bytes) {
  const bool is_usual =
      std::find(missed_sizes_.begin(), missed_sizes_.end(), bytes) != missed_sizes_.end();
  if (!is_usual) missed_sizes_[misses_++ % missed_sizes_.size()] = bytes;
  const std::size_t room = front_end::cache_room();
  const bool is_kept = is_usual && bytes <= room;
  shrink_to(is_kept ? room - bytes : room);
  if (!is_kept) return;
  nb::object storage = tensor.attr("untyped_storage")();
  entries_.push_back({std::move(storage), data, bytes, requests_, false});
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
