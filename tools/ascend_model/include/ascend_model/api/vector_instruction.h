#pragma once

#include <cstdint>

#include "ascend_model/api/arithmetic.h"
#include "ascend_model/api/dtype_sets.h"
#include "ascend_model/api/tensors.h"

namespace ascend_model {

/// An instruction of the vector unit on the first `count` elements of its operands.
class VectorInstruction : public Instruction {
 public:
  VectorInstruction(const char* name, std::int64_t count, Site site)
      : Instruction(PIPE_V, name, site), count_(count) {
    // Only A2 promises that a count of zero does nothing.
    if (!check_range("count", count, chip() == Chip::kA2 ? 0 : 1, INT32_MAX)) count_ = 0;
  }

  /// Sets element i of `dst` to `function` of element i of each source.
  template <class D, class Function, class... S>
  void map(const AscendC::LocalTensor<D>& dst, const Function& function,
           const AscendC::LocalTensor<S>&... sources) {
    if (count_ == 0) return;
    (check_in_place(dst.address(), count_ * kSizeOf<D>, sources.address(), count_ * kSizeOf<S>),
     ...);
    const auto run = [&](const auto*... in) {
      std::uint8_t* out = touch(dst.address(), {count_ * kSizeOf<D>}, Access::kWrite);
      if (out == nullptr || (... || (in == nullptr))) return;
      for (std::int64_t i = 0, count = count_; i < count; ++i) {
        store_element<D>(out, i, function(load_element<S>(in, i)...));
      }
    };
    run(touch(sources.address(), {count_ * kSizeOf<S>}, Access::kRead)...);
  }

  /// A result may start where its source does, unless it is wider and would overtake it.
  void check_in_place(UbAddress dst, std::int64_t dst_bytes, UbAddress src,
                      std::int64_t src_bytes) const {
    if (dst.buffer != src.buffer || (dst.offset == src.offset && dst_bytes <= src_bytes)) return;
    if (dst.offset >= src.offset + src_bytes || src.offset >= dst.offset + dst_bytes) return;
    raise(Rule::kOverlap, text("writes ", dst_bytes, " bytes at ", dst.offset, " and reads ",
                               src_bytes, " at ", src.offset, " of the same buffer"));
  }

 private:
  std::int64_t count_;
};

}  // namespace ascend_model
