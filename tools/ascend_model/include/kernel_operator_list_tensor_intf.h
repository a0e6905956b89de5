#pragma once

// A list of n tensors of rank r in global memory, in 64-bit words: the byte offset of the pointer
// table, then for each tensor a header (index << 32 | r) and r extents, then the n pointers.

#include <cstdint>

#include "ascend_model/api/target.h"
#include "ascend_model/api/tensors.h"

namespace AscendC {

template <class T>
class TensorDesc {
 public:
  void SetShapeAddr(std::uint64_t* extents) { extents_ = extents; }
  std::uint64_t GetDim() const { return rank_; }
  std::uint64_t GetIndex() const { return index_; }
  std::uint64_t GetShape(std::uint32_t axis) const { return extents_[axis]; }
  T* GetDataPtr() const { return data_; }

  GlobalTensor<T> GetDataObj() const {
    std::uint64_t size = 1;
    for (std::uint32_t axis = 0; axis < rank_; ++axis) size *= extents_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, size);
    return tensor;
  }

 private:
  friend class ListTensorDesc;

  std::uint64_t* extents_ = nullptr;
  std::uint64_t rank_ = 0;
  std::uint64_t index_ = 0;
  T* data_ = nullptr;
};

class ListTensorDesc {
  using Site = ascend_model::Site;
  static constexpr std::uint32_t kNotGiven = 0xffffffff;

 public:
  ListTensorDesc() = default;
  ListTensorDesc(void* list, std::uint32_t bytes = kNotGiven, std::uint32_t size = kNotGiven,
                 Site site = Site::here()) {
    Init(list, bytes, size, site);
  }

  void Init(void* list, std::uint32_t bytes = kNotGiven, std::uint32_t size = kNotGiven,
            Site site = Site::here()) {
    list_ = list;
    table_ = static_cast<std::int64_t>(read<std::uint64_t>(0, site) / 8);
    const auto first_header = read<std::uint64_t>(1, site);
    rank_ = static_cast<std::uint32_t>(first_header);
    size_ = static_cast<std::uint32_t>(first_header >> 32);
    if (size_ == 0) {
      // With no extents, a marker word follows the header.
      const std::int64_t last_header = table_ - (rank_ == 0 ? 2 : 1 + std::int64_t{rank_});
      size_ = static_cast<std::uint32_t>(read<std::uint64_t>(last_header, site) >> 32) + 1;
    }
    if (bytes == kNotGiven || size == kNotGiven) return;
    const ascend_model::Instruction call(PIPE_S, "ListTensorDesc", site);
    call.check_range("length", bytes, 8 * (table_ + size_), 8 * (table_ + size_));
    call.check_range("shapeSize", size, size_, size_);
  }

  std::uint32_t GetSize() const { return size_; }

  template <class T>
  T* GetDataPtr(std::uint32_t index, Site site = Site::here()) const {
    const ascend_model::Instruction call(PIPE_S, "GetDataPtr", site);
    if (!call.check_range("index", index, 0, std::int64_t{size_} - 1)) return nullptr;
    return static_cast<T*>(read<void*>(table_ + index, site));
  }

  template <class T>
  void GetDesc(TensorDesc<T>& desc, std::uint32_t index, Site site = Site::here()) const {
    const ascend_model::Instruction call(PIPE_S, "GetDesc", site);
    if (!call.check_range("the list's rank", rank_, 1, UINT32_MAX)) return;
    if (desc.extents_ == nullptr) {
      call.raise(ascend_model::Rule::kAssertion, "needs SetShapeAddr to be called first");
      return;
    }
    desc.data_ = GetDataPtr<T>(index, site);
    desc.rank_ = rank_;
    desc.index_ = index;
    const std::int64_t header = 1 + index * (1 + std::int64_t{rank_});
    for (std::uint32_t axis = 0; axis < rank_; ++axis) {
      desc.extents_[axis] = read<std::uint64_t>(header + 1 + axis, site);
    }
  }

 private:
  template <class Word>
  Word read(std::int64_t index, Site site) const {
    Word word{};
    ascend_model::read_argument("ListTensorDesc", {list_, 8 * index}, static_cast<void*>(&word), 8,
                                site);
    return word;
  }

  void* list_ = nullptr;
  /// The word at which the pointers start.
  std::int64_t table_ = 0;
  std::uint32_t rank_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace AscendC
