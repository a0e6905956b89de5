#pragma once

#include <cstdint>

#include "record/array_type.h"

namespace restride::python {

/// Estimates whether recording a call gains anything, from counts and not from a clock, so that the
/// same calls always give the same verdict. The figures are nanoseconds, measured on one machine;
/// only their ratios matter.
class Ledger {
 public:
  /// The library is spared a call that makes a view.
  void note_view(const ArrayType& view) { gain_ += view.is_tensor() ? 1000 : 0; }

  /// The library is spared a call that writes so many bytes.
  void note_operation(const ArrayType& result) {
    gain_ += (result.is_tensor() ? 1300 : 450) + result.bytes / 8;
  }

  /// The same for arithmetic with so many numbers. On a tiny array, NumPy takes about as long as
  /// recording does. On a large one, a single operation gains only by threads.
  void note_arithmetic(const ArrayType& result, std::size_t numbers) {
    constexpr std::int64_t kMinThreadedBytes = 256 << 10;
    const bool gains_threads =
        !result.is_tensor() && result.bytes >= kMinThreadedBytes && get_num_threads() > 1;
    gain_ += (result.is_tensor() ? 1000 : -100) + 400 * static_cast<std::int64_t>(numbers) +
             result.bytes / (gains_threads ? 8 : 14);
  }

  void note_pass(const ArrayType& result, std::int64_t bytes_written) {
    gain_ -= (result.is_tensor() ? 1300 : 500) + bytes_written / 12;
  }

  void note_lazy_array(const ArrayType& type) { gain_ -= type.is_tensor() ? 200 : 100; }
  void note_real_view(const ArrayType& view) { gain_ -= view.is_tensor() ? 1600 : 100; }
  void note_hand_over(bool of_tensors) { gain_ -= of_tensors ? 1500 : 300; }
  void note_edge() { gain_ -= 5000; }
  void note_new_operation() { preparation_ += 3000; }
  void note_new_plan(std::size_t nodes) {
    preparation_ += 5000 + 500 * static_cast<std::int64_t>(nodes);
  }

  /// `counts_preparation`: new operations and plans are not expected to pay off in later calls.
  bool shows_loss(bool counts_preparation) const {
    return gain_ <= (counts_preparation ? preparation_ : 0);
  }

 private:
  std::int64_t gain_ = 0;
  std::int64_t preparation_ = 0;
};

}  // namespace restride::python
