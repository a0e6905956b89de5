#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace restride::test {

/// SplitMix64. The distributions of <random> differ between standard libraries, and a seed must
/// mean the same case everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  /// From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }

  /// Like between(), for `low` >= 1, but each power of two is as likely as the next.
  std::int64_t log_between(std::int64_t low, std::int64_t high) {
    const double fraction = static_cast<double>(bits() >> 11) * 0x1p-53;
    const double ratio = static_cast<double>(high + 1) / static_cast<double>(low);
    return static_cast<std::int64_t>(static_cast<double>(low) * std::pow(ratio, fraction));
  }

  bool percent(int chance) { return between(0, 99) < chance; }

  template <class T>
  const T& pick(const std::vector<T>& items) {
    return items[bits() % items.size()];
  }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[bits() % items.size()];
  }

  /// 0 to `count` - 1 in a random order.
  std::vector<std::int64_t> permutation(std::int64_t count) {
    std::vector<std::int64_t> order;
    for (std::int64_t i = 0; i < count; ++i) {
      order.push_back(i);
      std::swap(order[i], order[between(0, i)]);
    }
    return order;
  }

 private:
  std::uint64_t state_;
};

}  // namespace restride::test
