#include "support/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

namespace restride::test {
namespace {

bool is_packed(const Layout& layout) { return layout.dtype == DType::kFloat4Packed; }

std::int64_t round_up_to_page(std::int64_t bytes) {
  return (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
}

void require(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), call);
}

/// Each byte equals the next, and the first is poison.
bool is_poison(const std::byte* data, std::int64_t bytes) {
  return bytes == 0 || (*data == kPoison && std::memcmp(data, data + 1, bytes - 1) == 0);
}

/// Copies a cell. The fixed sizes save a call per cell, which is most of a test's time.
void copy_cell(const std::byte* from, std::int64_t bytes, std::byte* to) {
  switch (bytes) {
    case 0: break;
    case 1: *to = *from; break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, bytes);
  }
}

/// The offsets count from the view's pointer, in the unit of strides.
template <class Visit>
void for_each_cell(const Layout& layout, Visit visit) {
  const int start = layout.odd_start ? 1 : 0;
  test::for_each_cell(
      to_ints(layout.shape), to_ints(layout.strides),
      [&](std::int64_t index, std::int64_t offset) { visit(index, start + offset); });
}

int nibble_shift(std::int64_t offset) { return (offset & 1) != 0 ? 4 : 0; }

void write_nibble(std::byte* data, std::int64_t offset, std::byte nibble) {
  const std::byte mask = std::byte{15} << nibble_shift(offset);
  data[offset >> 1] = (data[offset >> 1] & ~mask) | (nibble << nibble_shift(offset) & mask);
}

}  // namespace

std::int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

Extent extent_of(const Layout& layout) {
  if (product(to_ints(layout.shape)) == 0) return {};
  std::int64_t low = layout.odd_start ? 1 : 0;
  std::int64_t high = low;
  for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const std::int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  if (is_packed(layout)) return {-(low >> 1), (high >> 1) - (low >> 1) + 1};
  return {-low, high - low + layout.dtype.size()};
}

Tensor read(const View& view) {
  Tensor tensor(view.layout.dtype, to_ints(view.layout.shape));
  const auto* data = static_cast<const std::byte*>(view.data);
  const bool packed = is_packed(view.layout);
  for_each_cell(view.layout, [&](std::int64_t index, std::int64_t offset) {
    if (packed) {
      *tensor.cell(index) = data[offset >> 1] >> nibble_shift(offset) & std::byte{15};
    } else {
      copy_cell(data + offset, tensor.dtype.size(), tensor.cell(index));
    }
  });
  return tensor;
}

void write(const Tensor& tensor, const MutableView& view) {
  auto* data = static_cast<std::byte*>(view.data);
  const bool packed = is_packed(view.layout);
  for_each_cell(view.layout, [&](std::int64_t index, std::int64_t offset) {
    if (packed) {
      write_nibble(data, offset, *tensor.cell(index));
    } else {
      copy_cell(tensor.cell(index), tensor.dtype.size(), data + offset);
    }
  });
}

GuardedBuffer::GuardedBuffer(std::int64_t bytes, Placement placement)
    : open_bytes_(round_up_to_page(bytes + placement.margin_bytes)),
      mapping_(nullptr, Unmap{open_bytes_ + 2 * page_bytes()}) {
  void* mapping =
      mmap(nullptr, mapping_.get_deleter().bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "mmap");
  mapping_.reset(static_cast<std::byte*>(mapping));
  open_ = mapping_.get() + page_bytes();
  // qemu refuses an empty range.
  if (open_bytes_ > 0) {
    require(mprotect(open_, open_bytes_, PROT_READ | PROT_WRITE) == 0, "mprotect");
  }
  std::fill_n(open_, open_bytes_, kPoison);
  data_ = open_ + (placement.at_end ? open_bytes_ - bytes - placement.margin_bytes
                                    : placement.margin_bytes);
}

void GuardedBuffer::Unmap::operator()(std::byte* mapping) const { munmap(mapping, bytes); }

void GuardedBuffer::protect(std::int64_t first_byte, std::int64_t bytes) {
  const std::int64_t offset = data_ - open_ + first_byte;
  const std::int64_t begin = round_up_to_page(offset);
  const std::int64_t end = (offset + bytes) / page_bytes() * page_bytes();
  if (begin < end) require(mprotect(open_ + begin, end - begin, PROT_READ) == 0, "mprotect");
}

void GuardedBuffer::protect() { protect(open_ - data_, open_bytes_); }

bool GuardedBuffer::is_untouched() const { return is_poison(open_, open_bytes_); }

bool GuardedBuffer::is_untouched_around(const View& view) const {
  std::vector<std::byte> copy(open_, open_ + open_bytes_);
  std::byte* data = copy.data() + (static_cast<const std::byte*>(view.data) - open_);
  const std::vector<std::byte> poison(view.layout.dtype.size(), kPoison);
  const bool packed = is_packed(view.layout);
  for_each_cell(view.layout, [&](std::int64_t, std::int64_t offset) {
    if (packed) {
      write_nibble(data, offset, kPoison >> nibble_shift(offset));
    } else {
      copy_cell(poison.data(), std::ssize(poison), data + offset);
    }
  });
  return is_poison(copy.data(), open_bytes_);
}

GuardedTensor::GuardedTensor(const Layout& layout, Placement placement)
    : buffer(extent_of(layout).bytes, placement),
      view(buffer.data() + extent_of(layout).origin, layout) {}

GuardedTensor::GuardedTensor(const Tensor& tensor)
    : GuardedTensor(Layout(tensor.dtype, to_dims(tensor.shape))) {
  write(tensor, view);
}

}  // namespace restride::test
