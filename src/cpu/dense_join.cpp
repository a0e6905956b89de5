#include "cpu/dense_join.h"

#include <algorithm>
#include <cstring>

#include "core/layout.h"
#include "cpu/blocking/streaming.h"
#include "cpu/kernel_set.h"
#include "cpu/schedule.h"
#include "cpu/tuning.h"
#include "runtime/threads.h"

namespace restride::cpu {
namespace {

/// Whether inputs of which each is copied by one thread keep all threads busy, and are too small
/// for a plan to pay.
bool suits_whole_inputs(std::int64_t total_bytes, std::int64_t largest_bytes, std::int64_t count) {
  return largest_bytes <= kMaxUnsharedInputBytes ||
         (total_bytes / count < kMinPlannedInputBytes &&
          total_bytes / largest_bytes >= kMinInputsPerThread * runtime::threads_for(total_bytes));
}

bool has_long_or_few_rows(std::int64_t total_bytes, std::int64_t rows) {
  return rows <= kMaxUnplannedShortRows || total_bytes / rows >= kCacheLineBytes;
}

/// Calls the kernels for one task.
class RowWriter {
 public:
  explicit RowWriter(bool streams)
      : kernels_(kernels()),
        streamed_rows_(streams ? kernels_.streamed_rows(RowsVariant::kCopy) : nullptr) {}
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;
  ~RowWriter() {
    if (streamed_rows_ != nullptr) kernels_.end_streaming();
  }

  /// Copies rows that follow each other in the source.
  void copy(char* dst, const char* src, std::int64_t bytes, std::int64_t rows,
            std::int64_t dst_step) const {
    if (bytes == 0 || rows == 0) return;
    const bool streams = streamed_rows_ != nullptr && bytes >= kMinUnstagedRowBytes;
    if (rows == 1 && !streams) {
      // For one row of a length that cannot be foreseen, the C library has the fewest branches.
      std::memcpy(dst, src, bytes);
      return;
    }
    const Kernel kernel = streams ? streamed_rows_ : kernels_.rows(RowsVariant::kCopy, bytes);
    kernel(dst, src, {{1, 0, 0}, {rows, dst_step, bytes}, {bytes, 1, 1}}, nullptr);
  }

  void fill(char* dst, Span<unsigned char> cell, std::int64_t cells, std::int64_t rows,
            std::int64_t dst_step) const {
    if (cells == 0 || rows == 0) return;
    kernels_.fill(dst, reinterpret_cast<const char*>(cell.data()),
                  {{1, 0, 0}, {rows, dst_step, 0}, {cells, std::ssize(cell), 0}}, nullptr);
  }

 private:
  const KernelTable& kernels_;
  Kernel streamed_rows_;
};

/// One input of a padded stack. Its *rows* are the axes from `row_axis` on, which are dense in the
/// slot too.
class PaddedInput {
 public:
  PaddedInput(const DensePadStack& stack, std::size_t number)
      : stack_(stack), shape_(stack.shapes.data() + number * stack.slot.size(), stack.slot.size()) {
    row_axis_ = shape_.size() - 1;
    for (; row_axis_ > 0 && shape_[row_axis_] == stack.slot[row_axis_]; --row_axis_) {
      inner_cells_ *= shape_[row_axis_];
    }
  }

  std::int64_t rows() const { return cell_count({shape_.data(), row_axis_}); }

  /// Writes `slot_cells` cells: all that have one position on the axes before `axis`. Returns where
  /// the source goes on.
  const char* write(const RowWriter& writer, char* dst, const char* src, std::size_t axis,
                    std::int64_t slot_cells) const {
    if (axis == row_axis_) return write_rows(writer, dst, src, 1);
    const std::int64_t step_cells = slot_cells / stack_.slot[axis];
    const std::int64_t step = step_cells * std::ssize(stack_.constant);
    if (axis + 1 == row_axis_) {
      src = write_rows(writer, dst, src, shape_[axis]);
    } else {
      for (std::int64_t i = 0; i < shape_[axis]; ++i) {
        src = write(writer, dst + i * step, src, axis + 1, step_cells);
      }
    }
    writer.fill(dst + shape_[axis] * step, stack_.constant, slot_cells - shape_[axis] * step_cells,
                1, 0);
    return src;
  }

 private:
  const char* write_rows(const RowWriter& writer, char* dst, const char* src,
                         std::int64_t rows) const {
    const std::int64_t cells = shape_[row_axis_] * inner_cells_;
    const std::int64_t padded_cells = stack_.slot[row_axis_] * inner_cells_;
    const std::int64_t bytes = cells * std::ssize(stack_.constant);
    const std::int64_t step = padded_cells * std::ssize(stack_.constant);
    // A few rows at a time, so that the lines which both kernels write are still in the cache.
    const std::int64_t rows_per_block = rows == 1 ? 1 : ceil_div(kBlockBytes / 2, step);
    for (std::int64_t row = 0; row < rows; row += rows_per_block) {
      const std::int64_t count = std::min(rows_per_block, rows - row);
      writer.copy(dst + row * step, src + row * bytes, bytes, count, step);
      writer.fill(dst + row * step + bytes, stack_.constant, padded_cells - cells, count, step);
    }
    return src + rows * bytes;
  }

  const DensePadStack& stack_;
  Span<std::int64_t> shape_;
  std::size_t row_axis_;
  /// The cells of the axes after `row_axis`.
  std::int64_t inner_cells_ = 1;
};

}  // namespace

bool DenseConcat::is_fast() const {
  const std::int64_t count = std::ssize(inputs);
  const std::int64_t total_bytes = rows * starts[count];
  if (rows > 1) {
    return total_bytes <= kMaxUnplannedInterleavedBytes &&
           has_long_or_few_rows(total_bytes, rows * count);
  }
  std::int64_t largest_bytes = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    largest_bytes = std::max(largest_bytes, starts[i + 1] - starts[i]);
  }
  return suits_whole_inputs(total_bytes, largest_bytes, count);
}

void DenseConcat::run(char* out) const {
  const std::int64_t row_bytes = starts[inputs.size()];
  const std::int64_t cost = rows * row_bytes;
  const bool streams = is_worth_streaming(2 * cost);
  runtime::share_out(cost, runtime::threads_for(cost), [&](Interval costs) {
    const RowWriter writer(streams);
    const auto first_from = [&](std::int64_t at) {
      const auto is_before = [&](std::int64_t start) { return start * rows < at; };
      return std::partition_point(starts.begin(), starts.end() - 1, is_before) - starts.begin();
    };
    for (std::int64_t i = first_from(costs.lo), end = first_from(costs.hi); i < end; ++i) {
      writer.copy(out + starts[i], inputs[i], starts[i + 1] - starts[i], rows, row_bytes);
    }
  });
}

bool DensePadStack::is_fast() const {
  const std::int64_t count = std::ssize(inputs);
  const std::int64_t slot_bytes = cell_count(slot) * std::ssize(constant);
  std::int64_t rows = 0;
  for (std::int64_t i = 0; i < count; ++i) rows += PaddedInput(*this, i).rows();
  return suits_whole_inputs(count * slot_bytes, slot_bytes, count) &&
         (rows <= count || has_long_or_few_rows(count * slot_bytes, rows));
}

void DensePadStack::run(char* out) const {
  const std::int64_t slot_cells = cell_count(slot);
  const std::int64_t slot_bytes = slot_cells * std::ssize(constant);
  const std::int64_t cost = std::ssize(inputs) * slot_bytes;
  const bool streams = is_worth_streaming(2 * cost);
  runtime::share_out(cost, runtime::threads_for(cost), [&](Interval costs) {
    const RowWriter writer(streams);
    const Interval numbers = blocks_in(costs, slot_bytes, std::ssize(inputs));
    for (std::int64_t i = numbers.lo; i < numbers.hi; ++i) {
      PaddedInput(*this, i).write(writer, out + i * slot_bytes, inputs[i], 0, slot_cells);
    }
  });
}

}  // namespace restride::cpu
