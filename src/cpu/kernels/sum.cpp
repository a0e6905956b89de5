#include "cpu/kernels/families.h"

// Terms of a sum, into totals of float32 or float64. Unlike in the other families, any loop of the
// box may have any steps, and one that does not move in the destination is a sum of its own.

namespace restride::cpu::RESTRIDE_ISA {
namespace {

struct Half {
  std::uint16_t code;
};

struct BFloat {
  std::uint16_t code;
};

/// `kCount` values in one register; one is a plain number.
template <class T, int kCount>
struct BatchOf : VectorOf<T, kCount * sizeof(T)> {};
template <class T>
struct BatchOf<T, 1> {
  using Type = T;
};
template <class T, int kCount>
using Batch = typename BatchOf<T, kCount>::Type;

template <class To, int kCount, class Values>
[[gnu::always_inline]] inline Batch<To, kCount> converted(Values values) {
  if constexpr (kCount == 1) {
    return static_cast<To>(values);
  } else {
    return __builtin_convertvector(values, Batch<To, kCount>);
  }
}

/// Dense cells, as floats or doubles.
template <int kCount, class From>
[[gnu::always_inline]] inline auto read(const char* src, From /*type*/) {
  return load<Batch<From, kCount>>(src);
}

template <int kCount>
[[gnu::always_inline]] inline auto read(const char* src, BFloat /*type*/) {
  const auto bits = converted<std::uint32_t, kCount>(load<Batch<std::uint16_t, kCount>>(src)) << 16;
  return load<Batch<float, kCount>>(&bits);
}

template <int kCount>
[[gnu::always_inline]] inline auto read(const char* src, Half /*type*/) {
  using Bits = Batch<std::uint32_t, kCount>;
  const Bits code = converted<std::uint32_t, kCount>(load<Batch<std::uint16_t, kCount>>(src));
  const auto magnitude = converted<std::int32_t, kCount>(code & 0x7fff);
  const auto subnormal = converted<float, kCount>(magnitude) * 0x1p-24F;
  const Bits normal = ((code & 0x7fff) << 13) + (112U << 23);
  const Bits finite = magnitude < 0x400 ? load<Bits>(&subnormal) : normal;
  const Bits bits = (magnitude < 0x7c00 ? finite : normal + (112U << 23)) | code >> 15 << 31;
  return load<Batch<float, kCount>>(&bits);
}

template <class From, class Total, SumMode kMode>
struct Accumulator {
  static constexpr int kBatch = kVectorBytes / sizeof(Total);
  static constexpr bool kAdds = kMode == SumMode::kAdd || kMode == SumMode::kAddSigned;
  using Totals = Batch<Total, kBatch>;

  template <int kCount>
  [[gnu::always_inline]] Batch<Total, kCount> values_at(const char* src) const {
    return converted<Total, kCount>(read<kCount>(src, From{})) * scale;
  }

  /// What the totals at `dst` become, if they are `before` now.
  template <class Values>
  [[gnu::always_inline]] Values updated(Values before, const char* dst, Values values) const {
    const Values zero = {};
    if constexpr (kMode == SumMode::kSign) {
      return values > 0 ? zero + 1 : values < 0 ? zero - 1 : zero;
    } else if constexpr (kMode == SumMode::kAddSigned) {
      return before + values * load<Values>(signs + (dst - totals));
    } else {
      return kAdds ? before + values : values;
    }
  }

  template <class Values>
  [[gnu::always_inline]] void update(char* dst, Values values) const {
    store(dst, updated(load<Values>(dst), dst, values));
  }

  [[gnu::always_inline]] void strided_row(char* dst, const char* src, BoxLoop row) const {
    for (std::int64_t i = 0; i < row.count; ++i, dst += row.dst_step, src += row.src_step) {
      update(dst, values_at<1>(src));
    }
  }

  /// At least a batch of dense totals, from dense cells or else from one.
  template <bool kDense>
  [[gnu::always_inline]] void dense_row(char* dst, const char* src, std::int64_t count) const {
    constexpr std::int64_t kSrcStep = kDense ? sizeof(From) : 0;
    const Totals first = values_at<1>(src) - Totals{};  // Unlike adding 0, this keeps -0.0.
    const auto update_batch = [&](std::int64_t i) {
      update(dst + i * sizeof(Total), kDense ? values_at<kBatch>(src + i * kSrcStep) : first);
    };
    std::int64_t done = 0;
#pragma GCC unroll 2
    for (; done + kBatch <= count; done += kBatch) update_batch(done);
    if constexpr (kAdds) {
      strided_row(dst + done * sizeof(Total), src + done * kSrcStep,
                  {count - done, sizeof(Total), kSrcStep});
    } else if (done < count) {
      update_batch(count - kBatch);
    }
  }

  /// Each of `kRows` rows goes into one total. They take turns, since an addition waits for the one
  /// before it.
  template <int kRows>
  [[gnu::always_inline]] void reduce(char* dst, const char* src, BoxLoop rows, BoxLoop row) const {
    Total sums[kRows];
    for (int k = 0; k < kRows; ++k) sums[k] = load<Total>(dst + k * rows.dst_step);
    for (std::int64_t i = 0; i < row.count; ++i, src += row.src_step) {
      for (int k = 0; k < kRows; ++k) {
        sums[k] = updated(sums[k], dst + k * rows.dst_step, values_at<1>(src + k * rows.src_step));
      }
    }
    for (int k = 0; k < kRows; ++k) store(dst + k * rows.dst_step, sums[k]);
  }

  [[gnu::always_inline]] void reduce_rows(char* dst, const char* src, const Box& box) const {
    constexpr int kTogether = 4;
    const BoxLoop rows = box.rows;
    const BoxLoop row = box.row;
    const std::int64_t groups = rows.dst_step == 0 ? 0 : rows.count / kTogether;
    const std::int64_t done = groups * kTogether;
    const BoxLoop by_group = {groups, kTogether * rows.dst_step, kTogether * rows.src_step};
    const BoxLoop rest = {rows.count - done, rows.dst_step, rows.src_step};
    for_each_row(dst, src, {box.planes, by_group, row},
                 [&](char* to, const char* from) { reduce<kTogether>(to, from, rows, row); });
    for_each_row(dst + done * rows.dst_step, src + done * rows.src_step, {box.planes, rest, row},
                 [&](char* to, const char* from) { reduce<1>(to, from, rows, row); });
  }

  Total scale;
  const char* totals;
  const char* signs;
};

template <class From, class Total, SumMode kMode>
void sum(char* dst, const char* src, const Box& box, const void* parameters) {
  using Kind = Accumulator<From, Total, kMode>;
  const auto& given = *static_cast<const SumParameters*>(parameters);
  const Kind accumulator = {given.negated ? Total{-1} : Total{1}, given.totals, given.signs};
  const BoxLoop row = box.row;
  const bool dense = row.dst_step == sizeof(Total) && row.count >= Kind::kBatch;
  if (dense && row.src_step == sizeof(From)) {
    for_each_row(dst, src, box, [=](char* to, const char* from) {
      accumulator.template dense_row<true>(to, from, row.count);
    });
  } else if (dense && row.src_step == 0) {
    for_each_row(dst, src, box, [=](char* to, const char* from) {
      accumulator.template dense_row<false>(to, from, row.count);
    });
  } else if (Kind::kAdds && row.dst_step == 0) {
    accumulator.reduce_rows(dst, src, box);
  } else {
    for_each_row(dst, src, box,
                 [=](char* to, const char* from) { accumulator.strided_row(to, from, row); });
  }
}

template <class From, class Total>
Kernel kernel_for(SumMode mode) {
  switch (mode) {
    case SumMode::kStart: return sum<From, Total, SumMode::kStart>;
    case SumMode::kAdd: return sum<From, Total, SumMode::kAdd>;
    case SumMode::kAddSigned: return sum<From, Total, SumMode::kAddSigned>;
    case SumMode::kSign: return sum<From, Total, SumMode::kSign>;
  }
  return nullptr;
}

template <class From>
Kernel kernel_for(CellType total, SumMode mode) {
  if (total == CellType::kFloat64) return kernel_for<From, double>(mode);
  if constexpr (sizeof(From) < sizeof(double)) return kernel_for<From, float>(mode);
  return nullptr;
}

}  // namespace

Kernel sum_kernel(CellType from, CellType total, SumMode mode) {
  switch (from) {
    case CellType::kFloat16: return kernel_for<Half>(total, mode);
    case CellType::kBFloat16: return kernel_for<BFloat>(total, mode);
    case CellType::kFloat32: return kernel_for<float>(total, mode);
    case CellType::kFloat64: return kernel_for<double>(total, mode);
    default: return nullptr;
  }
}

}  // namespace restride::cpu::RESTRIDE_ISA
