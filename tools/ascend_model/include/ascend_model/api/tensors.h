#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ascend_model/machine/instruction.h"

namespace ascend_model {

template <class T>
inline constexpr std::int64_t kSizeOf = sizeof(T);

/// Reads bytes on the scalar unit. Like every access here, it needs no alignment on the host.
template <class Address>
void read_scalar(const char* name, Address address, void* value, std::int64_t bytes, Site site) {
  const std::uint8_t* data = Instruction(PIPE_S, name, site).touch(address, {bytes}, Access::kRead);
  if (data != nullptr) std::memcpy(value, data, bytes);
}

template <class T, class Address>
T get_value(Address address, Site site) {
  T value{};
  read_scalar("GetValue", address, &value, kSizeOf<T>, site);
  return value;
}

template <class T, class Address>
void set_value(Address address, const T& value, Site site) {
  Instruction instruction(PIPE_S, "SetValue", site);
  std::uint8_t* data = instruction.touch(address, {kSizeOf<T>}, Access::kWrite);
  if (data != nullptr) std::memcpy(data, &value, sizeof(T));
}

template <class T, class Address>
T& refer_to(Address address, Site site) {
  thread_local T nowhere{};
  Instruction instruction(PIPE_S, "operator()", site);
  std::uint8_t* data = instruction.touch(address, {kSizeOf<T>}, Access::kUnknown);
  return data != nullptr ? *reinterpret_cast<T*>(data) : nowhere;
}

/// Reads tiling data or a tensor list, which a test may also keep in plain host memory.
inline void read_argument(const char* name, GmAddress address, void* value, std::int64_t bytes,
                          Site site) {
  if (address.origin == nullptr || GlobalMemory::instance().find(address_of(address.origin))) {
    read_scalar(name, address, value, bytes, site);
  } else {
    std::memcpy(value, static_cast<const std::uint8_t*>(address.origin) + address.offset, bytes);
  }
}

}  // namespace ascend_model

namespace AscendC {

enum class CacheMode : std::uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

/// A view of part of a buffer. Accesses are checked against the buffer, not the view's size.
template <class T>
class LocalTensor {
  using Site = ascend_model::Site;

 public:
  LocalTensor() = default;
  LocalTensor(ascend_model::UbAddress address, std::int64_t bytes)
      : address_(address), bytes_(bytes) {}

  LocalTensor operator[](std::uint32_t index) const {
    return {address(index), std::max<std::int64_t>(bytes_ - index * kSize, 0)};
  }

  T GetValue(std::uint32_t index, Site site = Site::here()) const {
    return ascend_model::get_value<T>(address(index), site);
  }

  template <class Value = T>
  void SetValue(std::uint32_t index, Value value, Site site = Site::here()) const {
    ascend_model::set_value(address(index), static_cast<T>(value), site);
  }

  T& operator()(std::uint32_t index, Site site = Site::here()) const {
    return ascend_model::refer_to<T>(address(index), site);
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return {address_, bytes_};
  }

  std::uint32_t GetSize() const { return static_cast<std::uint32_t>(bytes_ / kSize); }
  void SetSize(std::uint32_t size) { bytes_ = size * kSize; }

  /// A host address. The model cannot see writes through it, so the view counts as written.
  std::uint64_t GetPhyAddr(std::uint32_t index = 0) const {
    if (address_.buffer == nullptr) return 0;
    ascend_model::UnifiedBuffer& ub = ascend_model::Core::current().ub;
    const std::int64_t first = address_.buffer->offset + address_.offset;
    ub.history().update(first, first + bytes_, [](auto& last, auto, auto) { last.written = true; });
    return ascend_model::address_of(ub.data()) + first + index * kSize;
  }

  /// Not Ascend C.
  ascend_model::UbAddress address(std::uint32_t index = 0) const {
    return {address_.buffer, address_.offset + index * kSize};
  }

 private:
  static constexpr std::int64_t kSize = sizeof(T);

  ascend_model::UbAddress address_;
  std::int64_t bytes_ = 0;
};

/// A view of global memory. Accesses are checked against the allocation, not the declared size.
template <class T>
class GlobalTensor {
  using Site = ascend_model::Site;

 public:
  void SetGlobalBuffer(T* data, std::uint64_t size = 0) {
    address_ = {data, 0};
    size_ = size;
  }

  GlobalTensor operator[](std::uint64_t index) const {
    GlobalTensor view = *this;
    view.address_ = address(index);
    return view;
  }

  T GetValue(std::uint64_t index, Site site = Site::here()) const {
    return ascend_model::get_value<T>(address(index), site);
  }

  template <class Value = T>
  void SetValue(std::uint64_t index, Value value, Site site = Site::here()) const {
    ascend_model::set_value(address(index), static_cast<T>(value), site);
  }

  T& operator()(std::uint64_t index, Site site = Site::here()) const {
    return ascend_model::refer_to<T>(address(index), site);
  }

  std::uint64_t GetSize() const { return size_; }
  void SetL2CacheHint(CacheMode /*mode*/) {}

  T* GetPhyAddr(std::uint64_t index = 0) const {
    auto* origin = static_cast<std::uint8_t*>(const_cast<void*>(address_.origin));
    return reinterpret_cast<T*>(origin + address(index).offset);
  }

  /// Not Ascend C. An index that was negative wraps back, as it does on the device.
  ascend_model::GmAddress address(std::uint64_t index = 0) const {
    return {address_.origin, static_cast<std::int64_t>(address_.offset + index * sizeof(T))};
  }

 private:
  ascend_model::GmAddress address_;
  std::uint64_t size_ = 0;
};

}  // namespace AscendC
