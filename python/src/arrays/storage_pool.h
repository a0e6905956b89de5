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
class StoragePool {
 public:
  /// `use_count(storage)` says how many references PyTorch's C++ code counts.
  explicit StoragePool(nb::object use_count) : use_count_(std::move(use_count)) {}

  /// A storage of just this size that nothing else refers to. Null if there is none.
  nb::object take(std::size_t bytes);

  /// Called after take() has failed, with the new tensor that was made instead.
  void offer(nb::handle tensor, const void* data, std::size_t bytes);

  void clear() { const std::vector<Entry> dropped = std::exchange(entries_, {}); }

 private:
  struct Entry {
    nb::object storage;
    const void* data;
    std::size_t bytes;
    /// How many requests had been made when it was last given out.
    std::uint64_t used_at;
    bool was_reused;
  };

  bool is_free(const Entry& entry) const;
  /// Drops the entries that are unlikely to serve again, and then the oldest until `bytes` are
  /// left.
  void shrink_to(std::size_t bytes);

  nb::object use_count_;
  /// In the order in which they were last given out.
  std::vector<Entry> entries_;
  /// A size joins the pool when it is missed for the second time.
  std::array<std::size_t, 64> missed_sizes_ = {};
  std::uint64_t misses_ = 0;
  std::uint64_t requests_ = 0;
};

}  // namespace restride::python
