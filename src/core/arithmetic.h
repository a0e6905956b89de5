#pragma once

#include <cstdint>

namespace restride {

/// No tensor, real or symbolic, may span more bytes. That is far more than any machine can
/// address, and leaves the planner room to add and double offsets without checks.
inline constexpr std::int64_t kMaxBytes = std::int64_t{1} << 56;

/// Sizes saturate just past kMaxBytes, so one comparison at the end checks a whole computation.
/// The operands must not be negative.
constexpr std::int64_t size_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kMaxBytes ? kMaxBytes + 1 : product;
}

constexpr std::int64_t size_sum(std::int64_t a, std::int64_t b) {
  return a > kMaxBytes - b ? kMaxBytes + 1 : a + b;
}

// The divisor is positive in these.
constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0); }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return a / b + (a % b > 0); }
constexpr std::int64_t floor_mod(std::int64_t a, std::int64_t b) {
  return a % b + (a % b < 0 ? b : 0);
}
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// A start of dynamic_slice: counted from the back if negative, and then kept in [0, max_start].
constexpr std::int64_t clamped_start(std::int64_t start, std::int64_t extent,
                                     std::int64_t max_start) {
  if (start < 0) start += extent;
  return start < 0 ? 0 : start > max_start ? max_start : start;
}

/// The half-open range [lo, hi).
struct Interval {
  friend bool operator==(const Interval&, const Interval&) = default;

  std::int64_t lo = 0;
  std::int64_t hi = 0;

  constexpr bool empty() const { return lo >= hi; }
  constexpr std::int64_t size() const { return hi - lo; }
  constexpr Interval shifted(std::int64_t by) const { return {lo + by, hi + by}; }

  constexpr Interval intersection(Interval other) const {
    return {lo > other.lo ? lo : other.lo, hi < other.hi ? hi : other.hi};
  }

  constexpr bool meets(Interval other) const { return !intersection(other).empty(); }

  /// The smallest interval that holds both.
  constexpr Interval hull(Interval other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {lo < other.lo ? lo : other.lo, hi > other.hi ? hi : other.hi};
  }
};

}  // namespace restride
