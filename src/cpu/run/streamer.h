#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu/kernel_set.h"

namespace restride::cpu {

/// Streams staged blocks from a buffer to their destination. Only whole lines can bypass the
/// caches, so the partial line at the end of a block stays in the buffer until the next block
/// completes it. Each block takes open(), any number of drain() and close().
class Streamer {
 public:
  /// What the buffer needs beyond the largest block.
  static constexpr std::int64_t kExtraBytes = 2 * kCacheLineBytes;

  /// The buffer starts at a cache line.
  explicit Streamer(char* buffer) : kernels_(kernels()), buffer_(buffer) {}

  /// Where to build the block that belongs at `dst`.
  char* open(char* dst, std::int64_t bytes) {
    if (dst != end_) {
      flush();
      begin_ = dst;
    }
    end_ = dst + bytes;
    drained_ = 0;
    return buffer_ + phase(dst);
  }

  /// Streams some of the block's whole lines, and prefetches as many from `upcoming`.
  void drain(std::int64_t lines, const char* upcoming) {
    if (phase(begin_) != 0 && end_ - begin_ >= kCacheLineBytes - phase(begin_)) {
      write_cached(begin_ + kCacheLineBytes - phase(begin_));
      drained_ = kCacheLineBytes;
    }
    const std::int64_t streamed = std::min(lines, lines_left());
    kernels_.stream_lines(begin_, buffer_ + drained_, streamed, upcoming, lines);
    begin_ += streamed * kCacheLineBytes;
    drained_ += streamed * kCacheLineBytes;
  }

  /// Streams the block's other whole lines.
  void close() {
    if (end_ - begin_ >= kCacheLineBytes - phase(begin_)) drain(lines_left(), nullptr);
    if (drained_ > 0) std::memcpy(buffer_, buffer_ + drained_, kCacheLineBytes);
  }

  /// Writes the partial line that is still in the buffer, with ordinary stores.
  void flush() {
    if (begin_ != end_) write_cached(end_);
  }

 private:
  static std::int64_t phase(const char* address) {
    return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(address) % kCacheLineBytes);
  }

  std::int64_t lines_left() const { return (end_ - begin_) / kCacheLineBytes; }

  void write_cached(char* until) {
    std::memcpy(begin_, buffer_ + phase(begin_), until - begin_);
    begin_ = until;
  }

  const KernelTable& kernels_;
  char* buffer_;
  /// Where the bytes in the buffer that have not been written yet belong.
  char* begin_ = nullptr;
  char* end_ = nullptr;
  /// The offset in the buffer of the line that holds the first of them.
  std::int64_t drained_ = 0;
};

}  // namespace restride::cpu
