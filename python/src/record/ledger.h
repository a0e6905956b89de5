#pragma once

#include <cstdint>

#include "record/array_type.h"

namespace restride::python {

/// Estimates whether recording a call gains anything, from counts and not from a clock, so that the
/// same calls always give the same verdict. The figures are rough guesses in nanoseconds, and only
/// their ratios matter. `make bench-recording` shows whether the verdicts are right.
class Ledger {
 public:
  /// The library is spared a call that makes a view.
  void note_view(const ArrayType& view) { gain_ += view.is_tensor() ? 1000 : 0; }

  /// The library is spared a call that writes so many bytes.
  void note_operation(const ArrayType& result) {
    gain_ += (result.is_tensor() ? 1300 : 450) + result.bytes / 12;
  }

  /// The same for arithmetic with so many numbers. On a tiny array, NumPy takes about as long as
  /// recording does. On a large one, a single operation gains only by threads, and a ufunc's loop
  /// gains by them much sooner than an addition.
  void note_arithmetic(const ArrayType& result, std::size_t numbers, bool calls_loop) {
    const std::int64_t min_threaded_bytes = calls_loop ? 64 << 10 : 2 << 20;
    const bool gains_threads =
        !result.is_tensor() && result.bytes >= min_threaded_bytes && get_num_threads() > 1;
    const auto count = static_cast<std::int64_t>(numbers);
    gain_ += (result.is_tensor() ? 600 + 1200 * count : -100 + 400 * count) +
             result.bytes / (gains_threads ? 12 : 28);
  }

  void note_pass(const ArrayType& result, std::int64_t bytes_written) {
    gain_ -= (result.is_tensor() ? 1300 : 500) + bytes_written / 24;
  }

  /// What a pass costs more if it writes to the user's array: it checks for overlaps, and holds
  /// each block's results back.
  void note_write(const ArrayType& target) {
    gain_ -= (target.is_tensor() ? 900 : 300) + target.bytes / 64;
  }

  void note_lazy_array(const ArrayType& type) { gain_ -= type.is_tensor() ? 200 : 250; }
  void note_real_view(const ArrayType& view) { gain_ -= view.is_tensor() ? 1600 : 100; }
  void note_hand_over(bool of_tensors) { gain_ -= of_tensors ? 2000 : 300; }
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
