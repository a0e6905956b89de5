// How the machine gets from one command to the next.
//
// Each command has a kernel, which ends by jumping to the next one's. But a jump whose target
// varies takes as long as two additions of a strip, even when it is predicted, while a few branches
// on a number take next to nothing. So the most usual commands of each type share a kernel, which
// loops for as long as the next command is one of its own.

#include "cpu/kernels/commands.h"

namespace restride::cpu::RESTRIDE_ISA {
namespace {

using enum MachineOp;

template <int>
using Register = Vector;

template <MachineOp kOp, class T, bool kAIsSplat = false, bool kBIsSplat = false>
struct Command {
  template <class Commands>
  [[gnu::always_inline]] static void apply(const typename Commands::Context& context,
                                           typename Commands::Strip& x) {
    Commands::template apply<kOp, T, kAIsSplat, kBIsSplat>(context, x);
  }
};

/// Some commands that share a kernel, and know each other by their place in this list.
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
  template <class Commands, int kFirst = 0, int kEnd = kSize>
  [[gnu::always_inline]] static void apply(const typename Commands::Context& context,
                                           typename Commands::Strip& x) {
    // The first members are the most usual, and get the fewest branches.
    constexpr int kMiddle =
        kFirst + (kEnd - kFirst + (kFirst == 0 ? 1 : 0)) / (kFirst == 0 ? 3 : 2);
    if constexpr (kEnd - kFirst == 1) {
      ((number_of<Members>() == kFirst ? Members::template apply<Commands>(context, x) : void()),
       ...);
    } else if (context.command->kernel.member < kMiddle) {
      apply<Commands, kFirst, kMiddle>(context, x);
    } else {
      apply<Commands, kMiddle, kEnd>(context, x);
    }
  }
};

template <class T, class... More>
using FloatFamily =
    Family<Command<kAdd, T>, Command<kLoad, T>, Command<kStore, T>, Command<kMultiply, T, true>,
           Command<kMultiply, T>, Command<kPrefetch, T>, Command<kAddProduct, T, false, true>,
           Command<kSubtract, T>, Command<kSubtractFrom, T>,
           Command<kSubtractProduct, T, false, true>, Command<kStream, T>, Command<kAdd, T, true>,
           Command<kSubtract, T, true>, Command<kSquare, T>, Command<kAddProduct, T>,
           Command<kSubtractProduct, T>, Command<kSubtractFrom, T, true>, Command<kDivide, T, true>,
           Command<kDivide, T>, Command<kSqrt, T>, More...>;

template <class T>
using IntegerFamily =
    Family<Command<kAdd, T>, Command<kLoad, T>, Command<kStore, T>, Command<kPrefetch, T>,
           Command<kAnd, T>, Command<kOr, T>, Command<kEqual, T, true>, Command<kSubtract, T>,
           Command<kStream, T>, Command<kAdd, T, true>, Command<kAnd, T, true>, Command<kXor, T>,
           Command<kStoreBools, T>>;

using SingleFamily = FloatFamily<float, Command<kLoad, BFloat16>, Command<kRoundResult, BFloat16>,
                                 Command<kStore, BFloat16>, Command<kLoad, Float16>,
                                 Command<kRound, Float16>, Command<kStore, Float16>>;

template <class T>
using FamilyOf =
    std::conditional_t<std::is_same_v<T, double>, FloatFamily<double>,
                       std::conditional_t<std::is_integral_v<T>, IntegerFamily<T>, SingleFamily>>;

template <int... kVector>
struct MachineOf {
  using Own = Commands<kVector...>;
  using Strip = typename Own::Strip;
  /// `at` is the number of the strip's first cell in its row.
  using Function = void (*)(const MachineCommand* command, const MachineRow& row, std::int64_t at,
                            Register<kVector>... cells);

  [[gnu::always_inline]] static void go(const MachineCommand* command, const MachineRow& row,
                                        std::int64_t at, const Strip& x) {
    const auto function = reinterpret_cast<Function>(command->kernel.function);
    if (function == nullptr) return;
    return function(command, row, at, x.vectors[kVector]...);
  }

  /// Returns false after the last strip.
  [[gnu::always_inline]] static bool next_strip(const MachineRow& row, std::int64_t& at) {
    const std::int64_t last = row.cells - row.strip_cells;
    if (at == last) return false;
    at = least(at == 0 ? row.second_strip : at + row.strip_cells, last);
    return true;
  }

  template <class CommandOrFamily, bool kLoops>
  static void kernel(const MachineCommand* command, const MachineRow& row, std::int64_t at,
                     Register<kVector>... cells) {
    Strip x = {cells...};
    char* const* const places = row.places;
    const auto own = command->kernel.function;
    while (true) {
      CommandOrFamily::template apply<Own>({command++, places, at}, x);
      if (kLoops && command->kernel.function == own) continue;
      if (!kLoops || !row.has_one_kernel || !next_strip(row, at)) break;
      command = row.commands;
    }
    return go(command, row, at, x);
  }

  template <MachineOp kOp, class T, bool kAIsSplat = false, bool kBIsSplat = false>
  static MachineKernel kernel_of() {
    // To the machine of single cells, all operands are alike.
    using Wanted = Command<kOp, T, kAIsSplat && Own::kIsWide, kBIsSplat && Own::kIsWide>;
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
    } else if constexpr (kOp == kRound || kOp == kRoundResult ||
                         (kIsFloat<T> ? kNeedsIntegers : kNeedsFloats)) {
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
    if constexpr (kOp == kRoundResult) return kernel_of<kOp, BFloat16>();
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

  static MachineKernel kernel_of_form(const MachineForm& form) {
    return find_kernel(form, typename IndexesUpTo<static_cast<int>(kSubtractProduct) + 1>::Type());
  }

  static void run(const MachineRow& row) {
    std::int64_t at = 0;
    do {
      go(row.commands, row, at, {});
    } while (!row.has_one_kernel && next_strip(row, at));
    end_vectors();
  }

  static constexpr Machine kMachine = {Own::kIsWide ? sizeof(Strip) : 0, kernel_of_form, run};
};

}  // namespace

constinit const Machine kStripMachine = MachineOf<0, 1, 2, 3, 4, 5, 6, 7>::kMachine;
#ifndef RESTRIDE_ISA_AVX512
constinit const Machine kCellMachine = MachineOf<0>::kMachine;
#endif

}  // namespace restride::cpu::RESTRIDE_ISA
