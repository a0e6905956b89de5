#pragma once

#include <cstdint>
#include <type_traits>

#include "ascend_model/api/target.h"

namespace ascend_model::types {

/// A template, so that the two chips' forms are two types and can meet in one program.
template <class Gap>
struct ExtParams {
  ExtParams() = default;
  constexpr ExtParams(std::uint16_t count, std::uint32_t length, Gap src_gap, Gap dst_gap,
                      std::uint32_t rsv)
      : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap), rsv(rsv) {}

  std::uint16_t blockCount = 1;
  std::uint32_t blockLen = 0;
  Gap srcStride = 0;
  Gap dstStride = 0;
  std::uint32_t rsv = 0;
};

}  // namespace ascend_model::types

namespace AscendC {

struct DataCopyParams {
  constexpr DataCopyParams() {}  // Not defaulted: the unions would delete it on some compilers.
  constexpr DataCopyParams(std::uint16_t count, std::uint16_t length, std::uint16_t src_gap,
                           std::uint16_t dst_gap)
      : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap) {}

  std::uint16_t blockCount = 1;
  std::uint16_t blockLen = 0;
  union {
    std::uint16_t srcStride = 0;
    std::uint16_t srcGap;
  };
  union {
    std::uint16_t dstStride = 0;
    std::uint16_t dstGap;
  };
};

using DataCopyExtParams = ascend_model::types::ExtParams<std::conditional_t<
    ascend_model::kTargetChip == ascend_model::Chip::k950, std::int64_t, std::uint32_t>>;

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  constexpr DataCopyPadExtParams(bool is_pad, std::uint8_t left, std::uint8_t right, T value)
      : isPad(is_pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  std::uint8_t leftPadding = 0;
  std::uint8_t rightPadding = 0;
  T paddingValue{};
};

struct DataCopyPadParams {
  DataCopyPadParams() = default;
  constexpr DataCopyPadParams(bool is_pad, std::uint8_t left, std::uint8_t right,
                              std::uint64_t bits)
      : isPad(is_pad), leftPadding(left), rightPadding(right), paddingValue(bits) {}

  bool isPad = false;
  std::uint8_t leftPadding = 0;
  std::uint8_t rightPadding = 0;
  std::uint64_t paddingValue = 0;
};

}  // namespace AscendC
