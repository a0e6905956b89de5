#include "cpu/blocking/divide.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "cpu/blocking/groups.h"
#include "cpu/blocking/streaming.h"
#include "cpu/blocking/tiles.h"
#include "runtime/scratch.h"

// Parts that write the same cache lines, or read them, go in one group, so that each line is
// fetched once. That is only a matter of speed: any division gives the same bytes.

namespace restride::cpu {
namespace {

/// A staged block is built and then written. The next is built meanwhile only if this one's stores
/// fit the core's queue: measured, blocks of 3 KiB are up to a quarter slower.
constexpr std::int64_t kStagedBlockBytes = 1 << 10;
/// A conversion takes more calls.
constexpr std::int64_t kConvertedStagedBlockBytes = 3 << 10;
/// Long rows are streamed as they are, and each cut leaves two partial lines.
constexpr std::int64_t kStreamedBlockBytes = 128 << 10;
/// Parts whose sources begin this near to each other are read together.
constexpr std::int64_t kPeerDistance = 4096;
/// Reading the source in order is worth less than staging the blocks of each part.
constexpr std::int64_t kStreamedPeerDistance = 256;
/// What each move of a staged block should write, to pay for its call.
constexpr std::int64_t kStagedMoveBytes = 512;
/// A period of more parts than this is split into panels: fewer parts, by more rows.
constexpr std::int64_t kMaxPanelParts = 32;
/// A narrower panel would share most of its lines with the next.
constexpr std::int64_t kMinPanelBytes = 256;

/// Each repeat is a stream of stores, and should get a page or so of a block.
constexpr std::int64_t kMaxRepeatsInBlock = 8;

bool is_scheduled(const plan::Target& target) {
  return target.dtype != DType::kFloat4Packed && !target.sums();
}

/// Whether a few moves write the same lines in turn. The block should then fit the L1 cache beside
/// its source. Many moves would lose more to their calls.
bool revisits_lines(Parts parts) {
  constexpr std::size_t kFewParts = 9;
  const auto is_thin = [](const Part& part) { return dense_dst_bytes(part) < kCacheLineBytes; };
  return parts.size() > 1 && parts.size() <= kFewParts &&
         std::any_of(parts.begin(), parts.end(), is_thin);
}

/// Makes a shared loop that repeats whole blocks the parts' own, so that they are read just once.
/// Returns whether there was one. The loops then no longer nest, until a block's are tidied.
bool take_in_far_repeat(Parts parts, std::size_t depth) {
  for (std::size_t i = 0; i + 1 < depth; ++i) {
    const map::Loop loop = parts[0].loops[i];
    const auto repeats = [i](const Part& part) { return is_repeat(part.loops[i]); };
    if (loop.dst_step <= kBlockBytes || loop.count == 1 || loop.count > kMaxRepeatsInBlock ||
        loop.count * weight_of(parts, depth) > kBlockBytes ||
        !std::all_of(parts.begin(), parts.end(), repeats) ||
        std::all_of(parts.begin(), parts.end(), std::mem_fn(&Part::is_constant))) {
      continue;
    }
    for (Part& part : parts) {
      std::rotate(part.loops.begin() + i, part.loops.begin() + i + 1, part.loops.begin() + depth);
    }
    return true;
  }
  return false;
}

class Divider {
 public:
  explicit Divider(const plan::Program& program) : program_(program) {}

  Schedule divide_pass(const plan::Pass& pass, Streaming streaming) && {
    std::size_t pieces = 0;
    for (const plan::Target& target : pass.targets) pieces += target.pieces.size();
    schedule_.streams = streaming == Streaming::kIfLarge && is_worth_streaming(program_, pass);
    schedule_.families.resize(pieces);
    schedule_.moves.reserve(pieces);

    std::uint32_t number = 0;
    std::vector<Part> parts;
    parts.reserve(pieces);
    for (const plan::Target& target : pass.targets) {
      parts.clear();
      for (const plan::Piece& piece : target.pieces) {
        if (is_scheduled(target)) {
          Part part = make_part(target, piece, number);
          if (has_short_periods(part) ||
              !add_tiled(schedule_, program_, {&part, 1}, part.loops.size())) {
            parts.push_back(std::move(part));
          }
        }
        ++number;
      }
      divide(parts, 0);
    }
    add_loners();
    if (schedule_.scratch_bytes + schedule_.staging_bytes > runtime::kScratchBytes - 1024) {
      throw std::logic_error("restride: a block of this plan outgrew its scratch memory");
    }
    return std::move(schedule_);
  }

 private:
  Part make_part(const plan::Target& target, const plan::Piece& piece, std::uint32_t number) {
    return {piece,
            {target.buffer},
            {piece.source, piece.shift_list},
            target.dtype.size(),
            piece.source_dtype.size(),
            conversion_of(piece),
            number};
  }

  const Conversion* conversion_of(const plan::Piece& piece) {
    if (piece.cell_ops.empty()) return nullptr;
    for (const Conversion& known : schedule_.conversions) {
      if (known.cell_ops == piece.cell_ops && known.dtype == piece.source_dtype) return &known;
    }
    return &schedule_.conversions.emplace_front(piece.cell_ops, piece.source_dtype);
  }

  /// The parts are sorted by destination and share `depth` loops.
  void divide(Parts parts, std::size_t depth) {
    const bool splits_in_panels = depth > 0 && std::ssize(parts) > 2 * kMaxPanelParts;
    Parts bunch;
    std::int64_t bunch_weight = 0;
    const auto add_bunch = [&] {
      if (!bunch.empty()) add_together(bunch, depth);
      bunch = {};
      bunch_weight = 0;
    };
    while (!parts.empty()) {
      const Parts cluster = take_cluster(parts, depth);
      const std::int64_t weight = weight_of(cluster, depth);
      const bool panel_is_full =
          splits_in_panels && std::ssize(bunch) >= kMaxPanelParts && bunch_weight >= kMinPanelBytes;
      const std::int64_t room = kBlockBytes / periods_per_source_line(cluster, depth);
      if (bunch_weight + weight > room || panel_is_full) add_bunch();
      if (weight <= room) {
        bunch = {cluster.data() - bunch.size(), bunch.size() + cluster.size()};
        bunch_weight += weight;
        continue;
      }
      add_bunch();
      if (cluster.size() > 1) {
        for (std::vector<Part>& set : share_next_loop(cluster, depth)) divide(set, depth + 1);
      } else if (depth == 0) {
        loners_.push_back(std::move(cluster[0]));
      } else {
        add_together(cluster, depth);
      }
    }
    add_bunch();
  }

  /// Large parts that share no line of the destination may still share those of the source, as the
  /// outputs of a split do.
  void add_loners() {
    const auto reads_first = [](const Part& a, const Part& b) {
      return std::tuple(a.from.buffer.space, a.from.buffer.index, a.src) <
             std::tuple(b.from.buffer.space, b.from.buffer.index, b.src);
    };
    const auto lands_first = [](const Part& a, const Part& b) {
      return std::pair(a.to.buffer.index, a.dst) < std::pair(b.to.buffer.index, b.dst);
    };
    const std::int64_t near = schedule_.streams ? kStreamedPeerDistance : kPeerDistance;
    const auto are_peers = [&](const Part& a, const Part& b) {
      const auto read_alike = [](const map::Loop& x, const map::Loop& y) {
        return x.count == y.count && x.src_step == y.src_step;
      };
      return a.from == b.from && !a.is_constant() && b.src - a.src < near &&
             std::equal(a.loops.begin(), a.loops.end(), b.loops.begin(), b.loops.end(), read_alike);
    };
    if (!std::is_sorted(loners_.begin(), loners_.end(), reads_first)) {
      std::stable_sort(loners_.begin(), loners_.end(), reads_first);
    }
    for (Parts left = loners_; !left.empty();) {
      std::size_t count = 1;
      while (count < left.size() && std::cmp_less(count, kMaxPanelParts) &&
             are_peers(left[count - 1], left[count])) {
        ++count;
      }
      std::sort(left.begin(), left.begin() + count, lands_first);
      add_together(left.first(count), left[0].loops.size());
      left = left.subspan(count);
    }
  }

  /// Takes as many of the shared loops into a block as fit.
  void add_together(Parts parts, std::size_t depth) {
    if (parts.size() == 1) depth = parts[0].loops.size();
    if (add_tiled(schedule_, program_, parts, depth)) return;
    std::int64_t wanted = block_bytes(parts, depth);
    if (take_in_far_repeat(parts, depth)) {
      --depth;
      wanted = std::max(wanted, kBlockBytes);
    }
    std::int64_t weight = weight_of(parts, depth);
    const map::Loops& loops = parts[0].loops;
    for (; depth > 0; --depth) {
      const map::Loop& loop = loops[depth - 1];
      const std::int64_t per_block = even_cut(loop.count, wanted / weight, loop.dst_step);
      if (per_block < loop.count) return add_group(schedule_, program_, parts, depth, per_block);
      weight *= loop.count;
    }
    for (Part& part : parts) map::tidy(part);
    add_group(schedule_, program_, parts, 0, 1);
  }

  std::int64_t block_bytes(Parts parts, std::size_t depth) const {
    if (!schedule_.streams) return revisits_lines(parts) ? kBlockBytes / 2 : kBlockBytes;
    if (are_long_rows(parts)) return kStreamedBlockBytes;
    const bool is_staged =
        depth > 0 && dense_period(parts, depth).size() == parts[0].loops[depth - 1].dst_step;
    if (!is_staged) return kBlockBytes;
    const bool converts = std::any_of(parts.begin(), parts.end(), std::mem_fn(&Part::needs_stages));
    const std::int64_t least = converts ? kConvertedStagedBlockBytes : kStagedBlockBytes;
    const std::int64_t bytes = std::max(std::ssize(parts) * kStagedMoveBytes, least);
    return std::min(round_up(bytes, weight_of(parts, depth)), kBlockBytes);
  }

  const plan::Program& program_;
  Schedule schedule_;
  std::vector<Part> loners_;
};

}  // namespace

Schedule divide(const plan::Program& program, const plan::Pass& pass, Streaming streaming) {
  return Divider(program).divide_pass(pass, streaming);
}

}  // namespace restride::cpu
