#include "cpu/blocking/streaming.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "cpu/kernels/kernels.h"
#include "cpu/tuning.h"
#include "runtime/machine.h"

namespace restride::cpu {
namespace {

/// About how much the pieces read of one buffer. Lines that several read, as a pad's do, count
/// once.
class Reads {
 public:
  void add(const plan::Piece& piece) {
    const std::int64_t cell_bytes = piece.source_dtype.size();
    const std::int64_t step =
        piece.loops.empty() ? 0 : std::min(std::abs(piece.loops.back().src_step), kCacheLineBytes);
    const Interval footprint = map::src_footprint(piece, cell_bytes);
    const std::int64_t touched = size_product(map::cell_count(piece), std::max(cell_bytes, step));
    transposes_ |= step == kCacheLineBytes && touched > 2 * footprint.size();
    bytes_ = size_sum(bytes_, std::min(footprint.size(), touched));
    hull_ = hull_.hull(footprint);
  }

  /// A transpose counts twice, as its misses are not prefetched. Measured, one that just fits the
  /// cache is up to twice as fast when streamed.
  std::int64_t bytes() const { return std::min(bytes_, hull_.size()) * (transposes_ ? 2 : 1); }

 private:
  std::int64_t bytes_ = 0;
  Interval hull_;
  bool transposes_ = false;
};

}  // namespace

bool is_worth_streaming(const plan::Program& program, const plan::Pass& pass) {
  static const std::int64_t threshold = runtime::integer_setting(
      "RESTRIDE_STREAM_BYTES", 0, runtime::last_level_cache_bytes() * kStreamedCachePercent / 100);
  // One for each input, and a last one for the workspace.
  std::vector<Reads> reads(program.inputs.size() + 1);
  std::int64_t bytes = 0;
  for (const plan::Target& target : pass.targets) {
    bytes = size_sum(bytes, size_product(target.cells, target.dtype.size()));
    for (const plan::Piece& piece : target.pieces) {
      if (piece.source.space == plan::Buffer::kInput) reads[piece.source.index].add(piece);
      if (piece.source.space == plan::Buffer::kWorkspace) reads.back().add(piece);
    }
  }
  for (const Reads& buffer : reads) bytes = size_sum(bytes, buffer.bytes());
  return bytes >= threshold;
}

}  // namespace restride::cpu
