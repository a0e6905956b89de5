#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "tikicpulib.h"

namespace restride::test {

/// An allocation of the model's global memory.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& cells)
      : size_(cells.size()), data_(AscendC::GmAlloc(size_ * sizeof(T))) {
    std::copy(cells.begin(), cells.end(), static_cast<T*>(data_));
  }
  explicit DeviceArray(std::size_t size) : DeviceArray(std::vector<T>(size)) {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { AscendC::GmFree(data_); }  // NOLINT(bugprone-exception-escape)

  GM_ADDR address() const { return static_cast<GM_ADDR>(data_); }
  std::vector<T> cells() const { return {static_cast<T*>(data_), static_cast<T*>(data_) + size_}; }

  template <class U = T>
  AscendC::GlobalTensor<U> tensor() const {
    AscendC::GlobalTensor<U> tensor;
    tensor.SetGlobalBuffer(static_cast<U*>(data_));
    return tensor;
  }

 private:
  std::size_t size_;
  void* data_;
};

/// A new scratch buffer of the running kernel's TPipe.
template <class T>
AscendC::LocalTensor<T> scratch(std::uint32_t size) {
  AscendC::TBuf<> buffer;
  GetTPipePtr()->InitBuffer(buffer, size * sizeof(T));
  return buffer.Get<T>();
}

template <AscendC::HardEvent kEvent>
void set_and_wait() {
  const auto id = static_cast<event_t>(GetTPipePtr()->FetchEventID(kEvent));
  AscendC::SetFlag<kEvent>(id);
  AscendC::WaitFlag<kEvent>(id);
}

}  // namespace restride::test
