// How the machine gets from one step to the next.
//
// Each step has a kernel, which ends by jumping to the next one's. But a jump whose target varies
// takes as long as two additions of a strip, even when it is predicted, while a few branches on a
// number take next to nothing. So the most usual steps of each type share a kernel, which loops for
// as long as the next step is one of its own.

#include "cpu/kernels/steps.h"

namespace restride::cpu::RESTRIDE_ISA {
namespace {

using enum MachineOp;

template <int>
using Register = Vector;

template <MachineOp kOp, class T, bool kAIsSplat = false, bool kBIsSplat = false>
struct Step {
  template <class Steps>
  [[gnu::always_inline]] static void apply(const typename Steps::Context& context,
                                           typename Steps::Strip& x) {
    Steps::template apply<kOp, T, kAIsSplat, kBIsSplat>(context, x);
  }
};

/// Some steps that share a kernel, and know each other by their place in this list.
template <class... Members>
struct Family {
  static constexpr int kSize = sizeof...(Members);

  /// kSize if it is none of them.
  template <class Wanted>
  static constexpr int number_of() {
    int number = 0;
    (void)((std::is_same_v<Wanted, Members> || (++number, false)) || ...);
    return number;
  }

  /// Halves the range until one member is left. A switch would become a jump through a table.
  template <class Steps, int kFirst = 0, int kEnd = kSize>
  [[gnu::always_inline]] static void apply(const typename Steps::Context& context,
                                           typename Steps::Strip& x) {
    // The first members are the most usual, and get the fewest branches.
    constexpr int kMiddle = kFirst + (kEnd - kFirst + (kFirst == 0 ? 1 : 0)) / (kFirst == 0 ? 3 : 2);
    if constexpr (kEnd - kFirst == 1) {
      ((number_of<Members>() == kFirst ? Members::template apply<Steps>(context, x) : void()), ...);
    } else if (context.step->kernel.member < kMiddle) {
      apply<Steps, kFirst, kMiddle>(context, x);
    } else {
      apply<Steps, kMiddle, kEnd>(context, x);
    }
  }
};

template <class T, class... More>
using FloatFamily =
    Family<Step<kAdd, T>, Step<kLoad, T>, Step<kStore, T>, Step<kMultiply, T, true>,
           Step<kMultiply, T>, Step<kPrefetch, T>, Step<kAddProduct, T, false, true>,
           Step<kSubtract, T>, Step<kSubtractFrom, T>, Step<kSubtractProduct, T, false, true>,
           Step<kStream, T>, Step<kAdd, T, true>, Step<kSubtract, T, true>, Step<kSquare, T>,
           Step<kAddProduct, T>, Step<kSubtractProduct, T>, Step<kSubtractFrom, T, true>,
           Step<kDivide, T, true>, Step<kDivide, T>, Step<kSqrt, T>, More...>;

template <class T>
using IntegerFamily =
    Family<Step<kAdd, T>, Step<kLoad, T>, Step<kStore, T>, Step<kPrefetch, T>, Step<kAnd, T>,
           Step<kOr, T>, Step<kEqual, T, true>, Step<kSubtract, T>, Step<kStream, T>,
           Step<kAdd, T, true>, Step<kAnd, T, true>, Step<kXor, T>, Step<kStoreBools, T>>;

using SingleFamily =
    FloatFamily<float, Step<kLoad, BFloat16>, Step<kRound, BFloat16>, Step<kStore, BFloat16>,
                Step<kLoad, Float16>, Step<kRound, Float16>, Step<kStore, Float16>>;

template <class T>
using FamilyOf =
    std::conditional_t<std::is_same_v<T, double>, FloatFamily<double>,
                       std::conditional_t<std::is_integral_v<T>, IntegerFamily<T>, SingleFamily>>;

template <int... kVector>
struct Machine {
  using Own = Steps<kVector...>;
  using Context = typename Own::Context;
  using Strip = typename Own::Strip;
  using Function = void (*)(const MachineStep* step, char* const* places, std::int64_t at,
                            Register<kVector>... cells);

  [[gnu::always_inline]] static void go(const Context& context, const Strip& x) {
    const auto function = reinterpret_cast<Function>(context.step->kernel.function);
    if (function == nullptr) return;
    return function(context.step, context.places, context.at, x.vectors[kVector]...);
  }

  template <class StepOrFamily, bool kLoops>
  static void kernel(const MachineStep* step, char* const* places, std::int64_t at,
                     Register<kVector>... cells) {
    Strip x = {cells...};
    const auto own = step->kernel.function;
    do {
      StepOrFamily::template apply<Own>({step++, places, at}, x);
    } while (kLoops && step->kernel.function == own);
    return go({step, places, at}, x);
  }

  template <MachineOp kOp, class T, bool kAIsSplat = false, bool kBIsSplat = false>
  static MachineKernel kernel_of() {
    // To the machine of single cells, all operands are alike.
    using Wanted = Step<kOp, T, kAIsSplat && Own::kIsWide, kBIsSplat && Own::kIsWide>;
    constexpr int kNumber = FamilyOf<T>::template number_of<Wanted>();
    constexpr bool kIsMember = Own::kIsWide && kNumber < FamilyOf<T>::kSize;
    const Function function = kernel<std::conditional_t<kIsMember, FamilyOf<T>, Wanted>, kIsMember>;
    return {reinterpret_cast<void (*)()>(function), kNumber};
  }

  /// Each instantiation is a kernel, so this names only those that a formula can need.
  template <MachineOp kOp, class T>
  static MachineKernel kernel_of_type(const MachineForm& form) {
    constexpr bool kIsOrdered = kOp == kMinimum || kOp == kMaximum || kOp == kShiftRight ||
                                kOp == kAbs || (kOp >= kLess && kOp <= kGreaterEqual);
    constexpr bool kNeedsFloats = kOp == kSqrt || kOp == kDivide || kOp == kDivideInto;
    constexpr bool kNeedsIntegers = (kOp >= kAnd && kOp <= kShiftRight) || kOp == kNot ||
                                    kOp == kLoadBools || kOp == kStoreBools;
    // Where the sign makes no difference, integers come as unsigned ones, which wrap.
    using Cell = std::conditional_t<kIsFloat<T> || kIsOrdered, T, Chunk<sizeof(T)>>;
    if constexpr (kOp == kCheck || kOp == kIntegerToFloat) {
      return kernel_of<kOp, std::int32_t>();
    } else if constexpr (kOp == kRound || (kIsFloat<T> ? kNeedsIntegers : kNeedsFloats)) {
      return {};
    } else if constexpr (kOp != kLoad && kOp < kAdd) {
      return kernel_of<kOp, Cell>();
    } else if constexpr (kOp < kSelect) {
      return form.a_is_splat ? kernel_of<kOp, Cell, true>() : kernel_of<kOp, Cell>();
    } else if (form.a_is_splat) {
      return form.b_is_splat ? kernel_of<kOp, Cell, true, true>() : kernel_of<kOp, Cell, true>();
    } else {
      return form.b_is_splat ? kernel_of<kOp, Cell, false, true>() : kernel_of<kOp, Cell>();
    }
  }

  template <MachineOp kOp>
  static MachineKernel kernel_of_op(const MachineForm& form) {
    if constexpr (kOp == kLoad || kOp == kStore || kOp == kRound) {
      if (form.type == CellType::kFloat16) return kernel_of<kOp, Float16>();
      if (form.type == CellType::kBFloat16) return kernel_of<kOp, BFloat16>();
    }
    switch (form.type) {
      case CellType::kInt8: return kernel_of_type<kOp, std::int8_t>(form);
      case CellType::kInt16: return kernel_of_type<kOp, std::int16_t>(form);
      case CellType::kInt32: return kernel_of_type<kOp, std::int32_t>(form);
      case CellType::kInt64: return kernel_of_type<kOp, std::int64_t>(form);
      case CellType::kUInt8: return kernel_of_type<kOp, std::uint8_t>(form);
      case CellType::kUInt16: return kernel_of_type<kOp, std::uint16_t>(form);
      case CellType::kUInt32: return kernel_of_type<kOp, std::uint32_t>(form);
      case CellType::kUInt64: return kernel_of_type<kOp, std::uint64_t>(form);
      case CellType::kFloat32: return kernel_of_type<kOp, float>(form);
      case CellType::kFloat64: return kernel_of_type<kOp, double>(form);
      default: return {};
    }
  }

  template <int... kOp>
  static MachineKernel find_kernel(const MachineForm& form, Indexes<kOp...>) {
    using Finder = MachineKernel (*)(const MachineForm&);
    static constexpr Finder kFinders[] = {kernel_of_op<MachineOp{kOp}>...};
    return kFinders[static_cast<int>(form.op)](form);
  }

  static void run(const MachineRow& row) {
    const std::int64_t strip = row.strip_cells;
    const std::int64_t last = row.cells - strip;
    for (std::int64_t at = 0, next = row.second_strip; at < last; at = next, next += strip) {
      go({row.steps, row.places, at}, {});
    }
    go({row.steps, row.places, last}, {});
    end_vectors();
  }
};

using WideMachine = Machine<0, 1, 2, 3, 4, 5, 6, 7>;
using NarrowMachine = Machine<0>;

}  // namespace

MachineKernel machine_kernel(const MachineForm& form, bool is_wide) {
  constexpr IndexesUpTo<static_cast<int>(kSubtractProduct) + 1>::Type kEachOp;
  return is_wide ? WideMachine::find_kernel(form, kEachOp) : NarrowMachine::find_kernel(form, kEachOp);
}

void run_machine(const MachineRow& row) {
  (row.strip_cells > 1 ? WideMachine::run : NarrowMachine::run)(row);
}

}  // namespace restride::cpu::RESTRIDE_ISA
