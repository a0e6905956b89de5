#include "cpu/kernels/squares.h"
#include "cpu/tuning.h"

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
  } else if constexpr (sizeof(To) == sizeof(double) && 2 * sizeof values == kVectorBytes &&
                       kCount * sizeof(To) == kVectorBytes) {
    return Batch<To, kCount>(widen_floats(&values));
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

  /// Each of `kRows` rows goes into `kCount` totals, which stay in a register. The rows take turns,
  /// since an addition waits for the one before it.
  template <int kRows, int kCount>
  [[gnu::always_inline]] void reduce(char* dst, const char* src, BoxLoop rows,
                                     BoxLoop terms) const {
    Batch<Total, kCount> sums[kRows];
    for (int k = 0; k < kRows; ++k) sums[k] = load<Batch<Total, kCount>>(dst + k * rows.dst_step);
    for (std::int64_t i = 0; i < terms.count; ++i, src += terms.src_step) {
      for (int k = 0; k < kRows; ++k) {
        sums[k] =
            updated(sums[k], dst + k * rows.dst_step, values_at<kCount>(src + k * rows.src_step));
      }
    }
    for (int k = 0; k < kRows; ++k) store(dst + k * rows.dst_step, sums[k]);
  }

  template <int kCount>
  [[gnu::noinline]] void reduce_rows(char* dst, const char* src, BoxLoop rows,
                                     BoxLoop terms) const {
    constexpr int kTogether = 4;
    const Accumulator self = *this;
    std::int64_t done = 0;
    for (; rows.dst_step != 0 && done + kTogether <= rows.count; done += kTogether) {
      self.template reduce<kTogether, kCount>(dst + done * rows.dst_step,
                                              src + done * rows.src_step, rows, terms);
    }
    for (; done < rows.count; ++done) {
      self.template reduce<1, kCount>(dst + done * rows.dst_step, src + done * rows.src_step, rows,
                                      terms);
    }
  }

  /// The rows that one square takes, and the terms of each.
  using Term = decltype(read<1>(nullptr, From{}));
  static constexpr int kSquareRows = kVectorBytes / sizeof(Term);
  static constexpr int kSquareTerms = kLaneBytes / sizeof(Term);
  /// An addition takes three cycles, so two squares at a time keep the adders busy.
  static constexpr int kSquaredRows = 2 * kSquareRows;

  /// kSquaredRows dense rows go into as many neighbouring totals. The terms of a total must be
  /// added in order, so each square is transposed, and each of its vectors then holds one term of
  /// each row.
  [[gnu::always_inline]] void reduce_squares(char* dst, const char* src, std::int64_t row_step,
                                             std::int64_t terms) const {
    constexpr int kParts = kSquareRows / kBatch;
    Totals sums[2 * kParts];
    for (int i = 0; i < 2 * kParts; ++i) sums[i] = load<Totals>(dst + i * kVectorBytes);
    for (std::int64_t done = 0; done < terms;
         done += kSquareTerms, src += kSquareTerms * sizeof(From)) {
      // The hardware does not follow so many short rows. Each step fetches a share of the next
      // ones.
      constexpr int kSteps = kCacheLineBytes / (kSquareTerms * sizeof(From));
      constexpr int kShare = (kSquaredRows + kSteps - 1) / kSteps;
      const std::int64_t first_row = kSquaredRows + done / kSquareTerms % kSteps * kShare;
      // In the same column, those lines might evict the ones in use.
      const std::int64_t aside =
          (done < terms / 2 ? terms / 2 : -terms / 2) * std::int64_t{sizeof(From)};
      for (int k = 0; k < kShare; ++k) prefetch(src, (first_row + k) * row_step + aside);
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const char* row = src + half * kSquareRows * row_step;
        Vector square[kSquareTerms];
        for (int k = 0; k < kSquareTerms; ++k, advance(row, row_step)) {
          const auto first = read<kSquareTerms>(row, From{});
          const auto last =
              read<kSquareTerms>(row + (kSquareRows - kSquareTerms) * row_step, From{});
          square[k] = load_lanes(&first, &last);
        }
        transpose_lanes(square);
        for (const Vector& vector : square) {
          const auto values = Batch<Term, kSquareRows>(vector) * static_cast<Term>(scale);
          for (int part = 0; part < kParts; ++part) {
            const int i = half * kParts + part;
            const auto some = load<Batch<Term, kBatch>>(reinterpret_cast<const char*>(&values) +
                                                        part * kBatch * sizeof(Term));
            sums[i] = updated(sums[i], dst + i * kVectorBytes, converted<Total, kBatch>(some));
          }
        }
      }
    }
    for (int i = 0; i < 2 * kParts; ++i) store(dst + i * kVectorBytes, sums[i]);
  }

  /// Each row goes into one total.
  void reduce_to_cells(char* dst, const char* src, BoxLoop rows, BoxLoop terms) const {
    const Accumulator self = *this;
    const bool is_dense = rows.dst_step == sizeof(Total) && terms.src_step == sizeof(From);
    const std::int64_t squared_rows = is_dense ? rows.count / kSquaredRows * kSquaredRows : 0;
    const std::int64_t taken = terms.count / kSquareTerms * kSquareTerms;
    for (std::int64_t row = 0; row < squared_rows; row += kSquaredRows) {
      self.reduce_squares(dst + row * rows.dst_step, src + row * rows.src_step, rows.src_step,
                          taken);
    }
    if (taken < terms.count) {
      reduce_rows<1>(dst, src + taken * terms.src_step,
                     {squared_rows, rows.dst_step, rows.src_step},
                     {terms.count - taken, 0, terms.src_step});
    }
    reduce_rows<1>(dst + squared_rows * rows.dst_step, src + squared_rows * rows.src_step,
                   {rows.count - squared_rows, rows.dst_step, rows.src_step}, terms);
  }

  /// Each plane of the box goes into one short, dense row of totals.
  void reduce_to_rows(char* dst, const char* src, const Box& box) const {
    constexpr int kPerLane = kLaneBytes / sizeof(Total);
    for (std::int64_t done = 0; done < box.row.count;) {
      const std::int64_t left = box.row.count - done;
      char* const to = dst + done * sizeof(Total);
      const char* const from = src + done * sizeof(From);
      if (left >= kBatch) {
        reduce_rows<kBatch>(to, from, box.planes, box.rows);
      } else if (left >= kPerLane) {
        reduce_rows<kPerLane>(to, from, box.planes, box.rows);
      } else {
        reduce_rows<1>(to, from, box.planes, box.rows);
      }
      done += left >= kBatch ? kBatch : left >= kPerLane ? kPerLane : 1;
    }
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
  if constexpr (Kind::kAdds) {
    if (row.dst_step == 0) {
      for (std::int64_t plane = 0; plane < box.planes.count; ++plane) {
        accumulator.reduce_to_cells(dst + plane * box.planes.dst_step,
                                    src + plane * box.planes.src_step, box.rows, row);
      }
      return;
    }
    if (box.rows.dst_step == 0 && box.rows.count >= kMinSummedRowCells &&
        box.rows.src_step == row.count * row.src_step && row.dst_step == sizeof(Total) &&
        row.src_step == sizeof(From) && row.count * row.dst_step <= kMaxHeldTotalsBytes) {
      return accumulator.reduce_to_rows(dst, src, box);
    }
  }
  const bool dense = row.dst_step == sizeof(Total) && row.count >= Kind::kBatch;
  if (dense && row.src_step == sizeof(From)) {
    for_each_row(dst, src, box, [=](char* to, const char* from) {
      accumulator.template dense_row<true>(to, from, row.count);
    });
  } else if (dense && row.src_step == 0) {
    for_each_row(dst, src, box, [=](char* to, const char* from) {
      accumulator.template dense_row<false>(to, from, row.count);
    });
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
