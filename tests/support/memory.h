#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "restride/tensor.h"
#include "support/tensor.h"

namespace restride::test {

/// What memory holds before anything is written to it.
inline constexpr std::byte kPoison{0xa5};

/// The bytes from a tensor's lowest cell to its highest.
struct Extent {
  std::int64_t origin = 0;  ///< Where among them a view points.
  std::int64_t bytes = 0;
};

Extent extent_of(const Layout& layout);
Tensor read(const View& view);
void write(const Tensor& tensor, const MutableView& view);

/// Where a buffer lies between its guard pages. It can touch only one of them, so tests vary this.
struct Placement {
  bool at_end = true;
  std::int64_t margin_bytes = 0;  ///< Its distance from that guard, which misaligns it.
};

/// Poisoned memory between two pages that fault on any access.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(std::int64_t bytes, Placement placement = {});

  std::byte* data() const { return data_; }

  /// From now on a write faults too, in the pages that lie wholly in the range.
  void protect(std::int64_t first_byte, std::int64_t bytes);

  /// From now on any write faults.
  void protect();

  /// Whether all that lies between the guards is poison.
  bool is_untouched() const;

  /// Whether all but the cells of `view`, which lies in this buffer, is poison.
  bool is_untouched_around(const View& view) const;

 private:
  struct Unmap {
    void operator()(std::byte* mapping) const;
    std::int64_t bytes;
  };

  std::int64_t open_bytes_;
  std::unique_ptr<std::byte, Unmap> mapping_;
  std::byte* open_;
  std::byte* data_;
};

/// A tensor in a buffer that just holds it.
struct GuardedTensor {
  explicit GuardedTensor(const Layout& layout, Placement placement = {});

  /// Dense, in C order.
  explicit GuardedTensor(const Tensor& tensor);

  GuardedBuffer buffer;
  MutableView view;
};

std::int64_t page_bytes();

}  // namespace restride::test
