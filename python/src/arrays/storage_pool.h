#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common.h"

namespace restride::python {

/// Spares large tensor results the page faults of fresh memory.
///
/// The cache of outputs cannot do that for tensors: PyTorch can only resize a storage that it has
/// allocated itself, and a refused `resize_` leaves a tensor that crashes the process. So the pool
/// keeps a reference to some of PyTorch's own storages, and uses one again when that reference has
/// become the only one. The GIL guards it.
///
/// A growing cache of tokens or a ragged batch asks for another size every time. Allocating those
/// one by one can leave the heap full of holes that are just too small, a gigabyte of them for
/// results of 10 MiB. So where sizes vary, the storages are up to an eighth larger than their
/// tensors, and serve them all.
class StoragePool {
 public:
  /// Makes a storage of so many bytes. Null if there is no memory.
  using Allocate = nb::object (*)(std::size_t bytes);

  /// `use_count(storage)` says how many references PyTorch's C++ code counts.
  StoragePool(nb::object use_count, Allocate allocate)
      : use_count_(std::move(use_count)), allocate_(allocate) {}

  /// A storage that nothing else refers to, for a result of so many bytes. Any further bytes are
  /// zero. Null if the result is not worth a place in the pool.
  nb::object storage_for(std::size_t bytes);

  void clear() {
    misses_ = {};
    const std::vector<Entry> dropped = std::exchange(entries_, {});
  }

 private:
  struct Entry {
    nb::object storage;
    char* data;
    std::size_t bytes;
    /// How many requests had been made when it was last given out.
    std::uint64_t used_at;
    bool was_reused;
  };

  struct Miss {
    std::size_t bytes = 0;
    std::uint64_t missed_at = 0;
  };

  bool is_free(const Entry& entry) const;
  /// A free storage of just `storage_bytes`, for a result of `bytes`. Null if there is none.
  nb::object take(std::size_t storage_bytes, std::size_t bytes);
  nb::object add(std::size_t storage_bytes, std::size_t bytes);
  /// Returns whether the size had been missed before.
  bool note_miss(std::size_t bytes);
  /// Whether several sizes that round up to `storage_bytes` have been missed lately.
  bool sizes_vary_below(std::size_t storage_bytes) const;
  /// Drops the entries that are unlikely to serve again, and then the oldest until `bytes` are
  /// left.
  void shrink_to(std::size_t bytes);

  nb::object use_count_;
  Allocate allocate_;
  /// In the order in which they were last given out.
  std::vector<Entry> entries_;
  /// A size joins the pool when it is missed for the second time.
  std::array<Miss, 64> misses_ = {};
  std::uint64_t miss_count_ = 0;
  std::uint64_t requests_ = 0;
};

}  // namespace restride::python
