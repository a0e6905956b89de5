#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "ascend_model/api/arithmetic.h"
#include "ascend_model/api/copy_engine.h"
#include "ascend_model/api/copy_params.h"
#include "ascend_model/api/dtype_sets.h"
#include "ascend_model/api/tensors.h"

namespace AscendC {

// Both forms of DataCopy, for one direction.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ASCEND_MODEL_DATA_COPY(Target, Source)                                                 \
  template <class T>                                                                           \
  void DataCopy(const Target<T>& dst, const Source<T>& src, std::uint32_t count,               \
                ascend_model::Site site = ascend_model::Site::here()) {                        \
    ascend_model::copy_elements(dst.address(), src.address(), ascend_model::kSizeOf<T>, count, \
                                site);                                                         \
  }                                                                                            \
  template <class T>                                                                           \
  void DataCopy(const Target<T>& dst, const Source<T>& src, const DataCopyParams& params,      \
                ascend_model::Site site = ascend_model::Site::here()) {                        \
    ascend_model::copy_blocks(dst.address(), src.address(), ascend_model::kSizeOf<T>,          \
                              ascend_model::CopyFields::of(params), site);                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

ASCEND_MODEL_DATA_COPY(LocalTensor, GlobalTensor)
ASCEND_MODEL_DATA_COPY(GlobalTensor, LocalTensor)
ASCEND_MODEL_DATA_COPY(LocalTensor, LocalTensor)
#undef ASCEND_MODEL_DATA_COPY

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyExtParams& params, const DataCopyPadExtParams<T>& padding,
                 ascend_model::Site site = ascend_model::Site::here()) {
  DataCopyPadParams as_bits{padding.isPad, padding.leftPadding, padding.rightPadding, 0};
  std::memcpy(&as_bits.paddingValue, &padding.paddingValue, std::min<std::size_t>(sizeof(T), 8));
  ascend_model::load_padded(dst.address(), src.address(), ascend_model::kSizeOf<T>,
                            ascend_model::CopyFields::of(params), as_bits, site);
}

template <class T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                 const DataCopyParams& params, const DataCopyPadParams& padding,
                 ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::load_padded(dst.address(), src.address(), ascend_model::kSizeOf<T>,
                            ascend_model::CopyFields::of(params), padding, site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyExtParams& params,
                 ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::store_padded(dst.address(), src.address(), ascend_model::kSizeOf<T>,
                             ascend_model::CopyFields::of(params), site);
}

template <class T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                 const DataCopyParams& params,
                 ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::store_padded(dst.address(), src.address(), ascend_model::kSizeOf<T>,
                             ascend_model::CopyFields::of(params), site);
}

template <class T>
void SetAtomicAdd(ascend_model::Site site = ascend_model::Site::here()) {
  using namespace ascend_model;
  const Instruction call(PIPE_S, "SetAtomicAdd", site);
  check_dtype(call, dtype_of<T>(), {kI8 | kI16 | kI32 | kFloats});
  if constexpr (kIsNumber<T>) {
    call.core().accumulate = [](std::uint8_t* sums, const std::uint8_t* terms, std::int64_t bytes) {
      for (std::int64_t i = 0; i < bytes / kSizeOf<T>; ++i) {
        store_element(sums, i, add(load_element<T>(sums, i), load_element<T>(terms, i)));
      }
    };
  }
}

inline void SetAtomicNone() { ascend_model::Core::current().accumulate = nullptr; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
