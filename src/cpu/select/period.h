#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/select/part.h"

namespace restride::cpu {

/// Where each byte of a narrow, dense period comes from. One period is a *row* of a shuffle or zip.
class Period {
 public:
  /// Longer periods have few bytes to gain, and their tables take long to make.
  static constexpr std::int64_t kMaxBytes = 160;

  /// Parts whose sources move together, so that one load may serve several.
  struct Stream {
    const Part* first;
    std::int64_t row_step;
    /// What it reads of the first row.
    Interval offsets;

    /// Loads stay between bytes that the rows read, and so inside the source.
    Interval reach(std::int64_t rows) const {
      return offsets.hull(offsets.shifted((rows - 1) * row_step));
    }
  };

  struct Byte {
    static constexpr int kConstant = -1;

    std::int64_t offset;
    int stream;
    unsigned char keep;
    unsigned char flip;
  };

  /// The parts share `depth` loops and need at most masks; or there is one, whose conversion widens
  /// to float. `constants` is the program's.
  Period(Parts parts, std::size_t depth, std::span<const unsigned char> constants);

  /// Empty if the period has gaps, is too long, or has too many sources or none.
  std::span<const Byte> bytes() const { return {bytes_, stream_count_ == 0 ? 0 : size_}; }
  std::span<const Stream> streams() const { return {streams_, stream_count_}; }
  Finish finish() const { return finish_; }

  /// The loop that steps from one period to the next.
  const map::Loop& rows() const { return first_.loops[depth_ - 1]; }
  /// How often the other shared loops repeat it.
  std::int64_t planes() const { return map::cell_count(first_) / own_cells(first_, depth_ - 1); }

  Shuffle::Slot slot(int stream, std::int64_t offset) const;

 private:
  int stream_of(const Part& part);
  void trace(const Part& part, int stream, std::size_t level, std::int64_t dst, std::int64_t src);

  const Part& first_;
  std::size_t depth_;
  std::span<const unsigned char> constants_;
  std::size_t size_ = 0;
  std::size_t stream_count_ = 0;
  Finish finish_ = Finish::kNone;
  Stream streams_[ShuffleTable::kMaxSlots];
  Byte bytes_[kMaxBytes];
};

}  // namespace restride::cpu
