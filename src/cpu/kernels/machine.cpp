#include <cstddef>

#include "cpu/kernels/lanes.h"

namespace restride::cpu::RESTRIDE_ISA {
namespace {

using enum MachineOp;

template <int>
using Register = Vector;

/// The kernels for an accumulator of so many vectors. With just one, each of its lanes holds the
/// same cell, so that no lane can have a fault that the cell does not have.
template <int... kVector>
struct Machine {
  static constexpr bool kIsWide = sizeof...(kVector) > 1;

  using Places = char* const*;
  using Step = const MachineStep*;
  /// `at` is the number of the strip's first cell in its row.
  using Kernel = void (*)(Step step, Places places, std::int64_t at, Register<kVector>... cells);

  [[gnu::always_inline]] static void go(Step step, Places places, std::int64_t at,
                                        Register<kVector>... cells) {
    return reinterpret_cast<Kernel>(step->kernel)(step, places, at, cells...);
  }

  template <int kCellBytes>
  [[gnu::always_inline]] static char* address(MachineOperand operand, Places places,
                                              std::int64_t at) {
    return places[operand.place] + (at & operand.advances) * kCellBytes;
  }

  template <class T, bool kIsSplat>
  class Reader {
   public:
    Reader(MachineOperand operand, Places places, std::int64_t at)
        : cells_(address<sizeof(T)>(operand, places, at)) {}

    [[gnu::always_inline]] Lanes<T> operator[](int vector) const {
      return kIsSplat || !kIsWide ? splat_of<T>(cells_)
                                  : load<Lanes<T>>(cells_ + std::ptrdiff_t{vector} * kVectorBytes);
    }

   private:
    const char* cells_;
  };

  static void end(Step, Places, std::int64_t, Register<kVector>...) {}

  static void check(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    char& found = places[step->a.place][step->b.place];
    found = static_cast<char>(found | take_faults());
    return go(step + 1, places, at, cells...);
  }

  template <class T, bool kIsSplat>
  static void load_cells(Step step, Places places, std::int64_t at, Register<kVector>...) {
    const Reader<T, kIsSplat> a(step->a, places, at);
    return go(step + 1, places, at, Vector(a[kVector])...);
  }

  template <class T>
  static void store_cells(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    char* const to = address<sizeof(T)>(step->a, places, at);
    if constexpr (kIsWide) {
      (store(to + std::ptrdiff_t{kVector} * kVectorBytes, cells), ...);
    } else {
      (store(to, Lanes<T>(cells)[0]), ...);
    }
    return go(step + 1, places, at, cells...);
  }

  template <class T>
  static void load_bools(Step step, Places places, std::int64_t at, Register<kVector>...) {
    constexpr std::ptrdiff_t kCells = kVectorBytes / sizeof(T);
    const char* const from = address<1>(step->a, places, at);
    return go(step + 1, places, at,
              (kIsWide ? load_masks<sizeof(T)>(from + kVector * kCells)
                       : Vector(splat_of<std::uint8_t>(from) != 0))...);
  }

  template <class T>
  static void store_bools(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    constexpr std::ptrdiff_t kCells = kVectorBytes / sizeof(T);
    char* const to = address<1>(step->a, places, at);
    if constexpr (kIsWide) {
      (store_masks<sizeof(T)>(to + kVector * kCells, cells, typename IndexesUpTo<kCells>::Type()), ...);
    } else {
      (store(to, std::uint8_t(cells[0] & 1)), ...);
    }
    return go(step + 1, places, at, cells...);
  }

  template <class Half>
  static void load_halves(Step step, Places places, std::int64_t at, Register<kVector>...) {
    const char* const from = address<2>(step->a, places, at);
    return go(step + 1, places, at,
              Half::widened(kIsWide ? load<Halves>(from + kVector * sizeof(Halves))
                                    : Halves{} + load<std::uint16_t>(from))...);
  }

  template <class Half>
  static void store_halves(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    char* const to = address<2>(step->a, places, at);
    if constexpr (kIsWide) {
      (store(to + kVector * sizeof(Halves), Half::narrowed(cells)), ...);
    } else {
      (store(to, Half::narrowed(cells)[0]), ...);
    }
    return go(step + 1, places, at, cells...);
  }

  template <class Half>
  static void round(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    return go(step + 1, places, at, Half::rounded(cells)...);
  }

  template <MachineOp kOp, class T>
  static void unary(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    return go(step + 1, places, at, changed<kOp, T>(Lanes<T>(cells))...);
  }

  template <MachineOp kOp, class T, bool kIsSplat>
  static void binary(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    const Reader<T, kIsSplat> a(step->a, places, at);
    if constexpr ((kOp == kShiftLeft || kOp == kShiftRight) && kIsSplat) {
      // Most ISAs shift narrow cells only by one count for all.
      const auto count = Chunk<sizeof(T)>(a[0][0]);
      return go(step + 1, places, at, shifted<kOp, T>(Lanes<T>(cells), count)...);
    } else {
      return go(step + 1, places, at, combined<kOp, T>(Lanes<T>(cells), a[kVector])...);
    }
  }

  template <MachineOp kOp, class T, bool kAIsSplat, bool kBIsSplat>
  static void ternary(Step step, Places places, std::int64_t at, Register<kVector>... cells) {
    const Reader<T, kAIsSplat> a(step->a, places, at);
    const Reader<T, kBIsSplat> b(step->b, places, at);
    if constexpr (kOp == kSelect) {
      return go(step + 1, places, at, selected(cells, Vector(a[kVector]), Vector(b[kVector]))...);
    } else if constexpr (kOp == kAddProduct) {
      return go(step + 1, places, at, Vector(Lanes<T>(cells) + a[kVector] * b[kVector])...);
    } else {
      return go(step + 1, places, at, Vector(Lanes<T>(cells) - a[kVector] * b[kVector])...);
    }
  }

  /// Each instantiation above is a kernel, so this names only those that a formula can need.
  template <MachineOp kOp, class T>
  static Kernel kernel_of_type(MachineForm form) {
    using Unsigned = Chunk<sizeof(T)>;
    using Wrapping = std::conditional_t<kIsFloat<T>, T, Unsigned>;
    constexpr bool kIsOrdered = kOp == kMinimum || kOp == kMaximum || kOp == kShiftRight ||
                                (kOp >= kLess && kOp <= kGreaterEqual);
    constexpr bool kNeedsFloats = kOp == kSqrt || kOp == kDivide || kOp == kDivideInto;
    constexpr bool kNeedsIntegers = (kOp >= kAnd && kOp <= kShiftRight) || kOp == kIntegerToFloat;
    const bool a_is_splat = form.a_is_splat || !kIsWide;
    const bool b_is_splat = form.b_is_splat || !kIsWide;
    if constexpr (kIsFloat<T> ? kNeedsIntegers : kNeedsFloats) {
      return nullptr;
    } else if constexpr (kOp == kLoad) {
      return a_is_splat ? load_cells<Unsigned, true> : load_cells<Unsigned, !kIsWide>;
    } else if constexpr (kOp == kStore) {
      return store_cells<Unsigned>;
    } else if constexpr (kOp == kLoadBools) {
      return load_bools<Unsigned>;
    } else if constexpr (kOp == kStoreBools) {
      return store_bools<Unsigned>;
    } else if constexpr (kOp == kIntegerToFloat) {
      return unary<kOp, std::int32_t>;
    } else if constexpr (kOp < kAdd) {
      return unary<kOp, std::conditional_t<kOp == kAbs, T, Wrapping>>;
    } else if constexpr (kOp < kSelect) {
      using Cell = std::conditional_t<kIsOrdered, T, Wrapping>;
      return a_is_splat ? binary<kOp, Cell, true> : binary<kOp, Cell, !kIsWide>;
    } else {
      using Cell = std::conditional_t<kOp == kSelect, Unsigned, Wrapping>;
      constexpr bool kRow = !kIsWide;
      if (a_is_splat) return b_is_splat ? ternary<kOp, Cell, true, true> : ternary<kOp, Cell, true, kRow>;
      return b_is_splat ? ternary<kOp, Cell, kRow, true> : ternary<kOp, Cell, kRow, kRow>;
    }
  }

  template <MachineOp kOp, class Half>
  static Kernel kernel_of_halves() {
    return kOp == kLoad ? load_halves<Half> : kOp == kStore ? store_halves<Half> : round<Half>;
  }

  template <MachineOp kOp>
  static Kernel kernel_of_op(MachineForm form) {
    if constexpr (kOp == kEnd || kOp == kCheck) {
      return kOp == kEnd ? end : check;
    } else if constexpr (kOp == kRound) {
      return form.type == CellType::kFloat16 ? round<Float16> : round<BFloat16>;
    } else {
      switch (form.type) {
        case CellType::kInt8: return kernel_of_type<kOp, std::int8_t>(form);
        case CellType::kInt16: return kernel_of_type<kOp, std::int16_t>(form);
        case CellType::kInt32: return kernel_of_type<kOp, std::int32_t>(form);
        case CellType::kInt64: return kernel_of_type<kOp, std::int64_t>(form);
        case CellType::kUInt8: return kernel_of_type<kOp, std::uint8_t>(form);
        case CellType::kUInt16: return kernel_of_type<kOp, std::uint16_t>(form);
        case CellType::kUInt32: return kernel_of_type<kOp, std::uint32_t>(form);
        case CellType::kUInt64: return kernel_of_type<kOp, std::uint64_t>(form);
        case CellType::kFloat16: return kernel_of_halves<kOp, Float16>();
        case CellType::kBFloat16: return kernel_of_halves<kOp, BFloat16>();
        case CellType::kFloat32: return kernel_of_type<kOp, float>(form);
        case CellType::kFloat64: return kernel_of_type<kOp, double>(form);
        default: return nullptr;
      }
    }
  }

  template <int... kOp>
  static MachineKernel kernel(MachineForm form, Indexes<kOp...>) {
    using Finder = Kernel (*)(MachineForm);
    static constexpr Finder kFinders[] = {kernel_of_op<MachineOp{kOp}>...};
    return reinterpret_cast<MachineKernel>(kFinders[static_cast<int>(form.op)](form));
  }

  /// A last strip that would stick out starts earlier instead, and computes some cells again.
  static void run(Step steps, Places places, std::int64_t cells, std::int64_t strip_cells) {
    const std::int64_t last = cells - strip_cells;
    for (std::int64_t at = 0; at < last; at += strip_cells) {
      go(steps, places, at, Register<kVector>{}...);
    }
    go(steps, places, last, Register<kVector>{}...);
  }
};

using WideMachine = Machine<0, 1, 2, 3, 4, 5, 6, 7>;
using NarrowMachine = Machine<0>;

}  // namespace

MachineKernel machine_kernel(const MachineForm& form, bool is_wide) {
  constexpr IndexesUpTo<static_cast<int>(kSubtractProduct) + 1>::Type kEachOp;
  return is_wide ? WideMachine::kernel(form, kEachOp) : NarrowMachine::kernel(form, kEachOp);
}

void run_machine(const MachineStep* steps, char* const* places, std::int64_t cells,
                 std::int64_t strip_cells) {
  (strip_cells > 1 ? WideMachine::run : NarrowMachine::run)(steps, places, cells, strip_cells);
}

}  // namespace restride::cpu::RESTRIDE_ISA
