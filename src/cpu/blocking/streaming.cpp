#include "cpu/blocking/streaming.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>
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
    const Interval footprint = piece.reads();
    const std::int64_t touched = size_product(map::cell_count(piece), std::max(cell_bytes, step));
    transposes_ |=
        piece.gather == nullptr && step == kCacheLineBytes && touched > 2 * footprint.size();
    bytes_ = size_sum(bytes_, std::min(footprint.size(), touched));
    hull_ = hull_.hull(footprint);
  }

  std::int64_t bytes() const { return std::min(bytes_, hull_.size()); }
  /// Whether a piece takes neighbouring cells from different lines, and comes back for the rest.
  bool transposes() const { return transposes_; }

 private:
  std::int64_t bytes_ = 0;
  Interval hull_;
  bool transposes_ = false;
};

struct Traffic {
  std::int64_t bytes = 0;
  std::int64_t pieces = 0;
  bool transposes = false;
};

Traffic traffic_of(const plan::Program& program, const plan::Pass& pass) {
  // One for each input, and a last one for the workspace.
  std::vector<Reads> reads(program.inputs.size() + 1);
  Traffic traffic;
  for (const plan::Target& target : pass.targets) {
    traffic.bytes = size_sum(traffic.bytes, size_product(target.cells, target.dtype.size()));
    traffic.pieces += std::ssize(target.pieces);
    for (const plan::Piece& piece : target.pieces) {
      if (piece.source.space == plan::Buffer::kInput) reads[piece.source.index].add(piece);
      if (piece.source.space == plan::Buffer::kWorkspace) reads.back().add(piece);
    }
  }
  for (const Reads& buffer : reads) {
    traffic.bytes = size_sum(traffic.bytes, buffer.bytes());
    traffic.transposes |= buffer.transposes();
  }
  return traffic;
}

/// Negative if the user has set none.
std::int64_t given_threshold() {
  static const std::int64_t bytes = runtime::integer_setting("RESTRIDE_STREAM_BYTES", 0, -1);
  return bytes;
}

std::int64_t own_threshold() {
  return std::min(runtime::last_level_cache_bytes(), kMaxOwnCacheBytes) * kStreamedCachePercent /
         100;
}

std::int64_t min_tried_bytes() { return std::min(kMinTriedBytes, own_threshold() / 2); }

std::int64_t max_tried_bytes() {
  return runtime::last_level_cache_bytes() * kMaxTriedCachePercent / 100;
}

StoreOptions options_for(const Traffic& traffic) {
  const auto [bytes, pieces, transposes] = traffic;
  const bool is_given = given_threshold() >= 0;
  const bool streams = is_worth_streaming(bytes);
  StoreOptions options = {{streams ? Stores::kStreamedRows : Stores::kCached}, bytes};
  if (bytes < pieces * kMinTriedBytesPerPiece) return options;

  const bool may_stream = streams || (!is_given && bytes >= min_tried_bytes());
  if (may_stream && !streams) options.ways.push_back(Stores::kStreamedRows);
  if (may_stream && transposes) {
    options.ways.push_back(Stores::kStreamedSquares);
  }
  if (streams && !is_given && bytes < max_tried_bytes()) options.ways.push_back(Stores::kCached);
  return options;
}

}  // namespace

bool is_worth_streaming(std::int64_t bytes) {
  return bytes >= (given_threshold() >= 0 ? given_threshold() : own_threshold());
}

StoreOptions formula_store_options(const plan::Pass& pass) {
  std::map<std::pair<plan::Buffer::Space, std::uint32_t>, Reads> buffers;
  for (const plan::Formula& formula : pass.formulas) {
    const auto add = [&](const std::vector<plan::Patch>& patches) {
      for (const plan::Patch& patch : patches) {
        buffers[{patch.buffer.space, patch.buffer.index}].add(patch.as_piece());
      }
    };
    for (const std::vector<plan::Patch>& operand : formula.operands) add(operand);
    for (const plan::Formula::Result& result : formula.results) add(result.patches);
  }
  Traffic traffic;
  for (const auto& [buffer, reads] : buffers)
    traffic.bytes = size_sum(traffic.bytes, reads.bytes());
  return options_for(traffic);
}

StoreOptions store_options(const plan::Program& program, const plan::Pass& pass) {
  const bool is_given = given_threshold() >= 0;
  // Most passes would be too small even if each cell came from a line of its own.
  std::int64_t cells = 0;
  std::int64_t widest_bytes = kCacheLineBytes;
  for (const plan::Target& target : pass.targets) {
    cells = size_sum(cells, target.cells);
    widest_bytes = std::max(widest_bytes, target.dtype.size());
  }
  if (!is_given && size_product(cells, 2 * widest_bytes) < min_tried_bytes())
    return {{Stores::kCached}, 0};

  const Traffic traffic = traffic_of(program, pass);
  StoreOptions options = options_for(traffic);
  // Prefetching helps ordinary stores on some CPUs and slows them on others. So a pass that tries
  // both ordinary and streaming stores tries it too. A transpose has a prefetch of its own.
  auto& ways = options.ways;
  if (ways.size() > 1 && !traffic.transposes) {
    // The trial after streaming finds the caches cold. That handicap goes to prefetching, so that
    // it does not beat ordinary stores by the order of the trials alone.
    ways.insert(std::find(ways.begin(), ways.end(), Stores::kStreamedRows) + 1,
                Stores::kPrefetched);
  }
  return options;
}

}  // namespace restride::cpu
