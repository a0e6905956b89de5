#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>

#include "ascend_model/machine/access_history.h"
#include "ascend_model/machine/finding.h"

namespace ascend_model {

/// Fills fresh memory and the filler after a burst. As a float of any width it is a large number.
inline constexpr std::uint8_t kPoison = 0xdb;

/// One reservation of InitBuffer.
struct Buffer {
  enum State : std::uint8_t {
    kFree,      ///< In a queue's pool.
    kHeld,      ///< The kernel's, after AllocTensor or DeQue. A TBuf is always held.
    kEnqueued,  ///< Between EnQue and DeQue.
    kGone,      ///< Its TPipe was reset or destroyed.
  };

  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  State state = kHeld;
  /// The last AllocTensor or FreeTensor.
  Site changed_at = {};
};

/// A place in a buffer: what a LocalTensor is, less its type.
struct UbAddress {
  Buffer* buffer = nullptr;
  /// From the start of the buffer.
  std::int64_t offset = 0;
};

/// One core's Unified Buffer: its bytes, their history and the bump allocator.
class UnifiedBuffer {
 public:
  /// More than any chip has, so that a kernel can run on when its capacity finding is ignored.
  static constexpr std::int64_t kModelledBytes = 1 << 20;

  std::uint8_t* data() const { return storage_; }
  AccessHistory& history() { return history_; }
  std::int64_t reserved_bytes() const { return reserved_bytes_; }
  int buffer_count() const { return buffer_count_; }

  Buffer* reserve(std::int64_t bytes) {
    Buffer* buffer = &buffers_.emplace_back(Buffer{reserved_bytes_, bytes});
    reserved_bytes_ += bytes;
    ++buffer_count_;
    const std::int64_t end = std::min(reserved_bytes_, kModelledBytes);
    if (end > poisoned_bytes_) {
      std::memset(storage_ + poisoned_bytes_, kPoison, end - poisoned_bytes_);
      poisoned_bytes_ = end;
    }
    return buffer;
  }

  /// The bytes and their history stay, as on the device.
  void forget_buffers() {
    for (Buffer& buffer : buffers_) buffer.state = Buffer::kGone;
    reserved_bytes_ = 0;
    buffer_count_ = 0;
  }

 private:
  /// A thread runs one core at a time. Reusing its pages keeps small launches cheap.
  static std::uint8_t* thread_storage() {
    struct alignas(512) Storage {
      std::uint8_t bytes[kModelledBytes];
    };
    thread_local const std::unique_ptr<Storage> storage(new Storage);
    return storage->bytes;
  }

  std::uint8_t* storage_ = thread_storage();
  std::deque<Buffer> buffers_;
  AccessHistory history_;
  std::int64_t reserved_bytes_ = 0;
  std::int64_t poisoned_bytes_ = 0;
  int buffer_count_ = 0;
};

}  // namespace ascend_model
