#include "cpu/blocking/divide.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "cpu/blocking/group_loops.h"
#include "cpu/blocking/groups.h"
#include "cpu/blocking/nibbles.h"
#include "cpu/blocking/tiles.h"
#include "cpu/select/clusters.h"
#include "runtime/scratch.h"

// Parts that write the same cache lines, or read them, go in one group, so that each line is
// fetched once. That is only a matter of speed: any division gives the same bytes.

namespace restride::cpu {
namespace {

/// The faces of a padded grid step as its middle does, but they are small beside it.
bool is_large_and_may_stay(const plan::Target& target, const plan::Piece& piece) {
  const std::int64_t cells = map::cell_count(piece);
  return piece.loops.size() > 1 && piece.cell_ops.empty() && map::has_equal_steps(piece) &&
         cells * target.dtype.size() >= kMinStayingBytes && cells < target.cells &&
         cells >= target.cells / kMaxStayingPieces;
}

/// Whether a few parts write the same cache lines in turn.
bool revisits_lines(Parts parts) {
  const auto is_thin = [](const Part& part) { return dense_dst_bytes(part) < kCacheLineBytes; };
  return parts.size() > 1 && std::ssize(parts) <= kMaxPartsInHalfBlock &&
         std::any_of(parts.begin(), parts.end(), is_thin);
}

/// Looks for a shared loop that writes the same source to places far apart, as a tile of a large
/// array does. If there is one, it becomes the parts' first own loop, so that a block writes all
/// the copies and the source is read once. The loops then no longer nest, until a block is tidied.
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
  Divider(const plan::Program& program, Stores stores, bool is_for_runs_in_place)
      : program_(program), is_for_runs_in_place_(is_for_runs_in_place) {
    schedule_.stores = stores;
  }

  Schedule divide_pass(const plan::Pass& pass) && {
    std::size_t pieces = 0;
    for (const plan::Target& target : pass.targets) pieces += target.pieces.size();
    schedule_.families.resize(pieces);
    schedule_.moves.reserve(pieces);

    std::uint32_t number = 0;
    for (const plan::Target& target : pass.targets) {
      if (!target.sums()) add_target(target, number);
      number += next_index(target.pieces);
    }
    add_large_parts();
    if (schedule_.scratch_bytes + schedule_.staging_bytes > runtime::kScratchBytes - 1024) {
      throw std::logic_error("restride: a block of this plan outgrew its scratch memory");
    }
    return std::move(schedule_);
  }

 private:
  void add_target(const plan::Target& target, std::uint32_t number) {
    std::vector<Part> parts;
    // A part that needs tiles gets its own, unless it can share them with those around it.
    const auto add = [&](Part part) {
      if (has_short_periods(part) ||
          !add_tiled(schedule_, program_, {&part, 1}, part.loops.size())) {
        parts.push_back(std::move(part));
      }
    };
    if (target.dtype == DType::kFloat4Packed) {
      for (Part& part : pair_nibbles(schedule_, target, number)) add(std::move(part));
      return divide(parts, 0);
    }
    parts.reserve(target.pieces.size());
    for (const plan::Piece& piece : target.pieces) {
      Part part = make_part(schedule_, piece, {target.buffer}, target.dtype, number++);
      if (is_for_runs_in_place_ && is_large_and_may_stay(target, piece)) {
        add_together({&part, 1}, 0);
      } else {
        add(std::move(part));
      }
    }
    divide(parts, 0);
  }

  /// Packs neighbouring clusters into groups, as many as fit a block. A cluster whose period alone
  /// is too large is cut at its next loop. The parts are sorted by destination and share `depth`
  /// loops.
  void divide(Parts parts, std::size_t depth) {
    const bool has_many_parts = depth > 0 && std::ssize(parts) > 2 * kMaxPartsPerBlock;
    Parts packed;
    std::int64_t packed_weight = 0;
    const auto add_packed = [&] {
      if (!packed.empty()) add_together(packed, depth);
      packed = {};
      packed_weight = 0;
    };
    while (!parts.empty()) {
      const Parts cluster = take_cluster(parts, depth);
      const std::int64_t weight = weight_of(cluster, depth);
      const bool has_enough_parts = has_many_parts && std::ssize(packed) >= kMaxPartsPerBlock &&
                                    packed_weight >= kMinBlockWidthBytes;
      const std::int64_t room = kBlockBytes / periods_per_source_line(cluster, depth);
      if (packed_weight + weight > room || has_enough_parts) add_packed();
      if (weight <= room) {
        packed = {cluster.data() - packed.size(), packed.size() + cluster.size()};
        packed_weight += weight;
        continue;
      }
      add_packed();
      if (cluster.size() > 1) {
        for (std::vector<Part>& set : share_next_loop(cluster, depth)) divide(set, depth + 1);
      } else if (depth == 0) {
        large_parts_.push_back(std::move(cluster[0]));
      } else {
        add_together(cluster, depth);
      }
    }
    add_packed();
  }

  /// Large parts that share no line of the destination may still share those of the source, as the
  /// outputs of a split do. Such parts go in one group.
  void add_large_parts() {
    const auto reads_first = [](const Part& a, const Part& b) {
      return std::tuple(a.from.buffer.space, a.from.buffer.index, a.src) <
             std::tuple(b.from.buffer.space, b.from.buffer.index, b.src);
    };
    const auto lands_first = [](const Part& a, const Part& b) {
      return std::pair(a.to.buffer.index, a.dst) < std::pair(b.to.buffer.index, b.dst);
    };
    const std::int64_t near = schedule_.streams() ? kStreamedNearSourceBytes : kNearSourceBytes;
    const auto read_together = [&](const Part& a, const Part& b) {
      const auto read_alike = [](const map::Loop& x, const map::Loop& y) {
        return x.count == y.count && x.src_step == y.src_step;
      };
      return a.from == b.from && !a.is_constant() && b.src - a.src < near &&
             std::equal(a.loops.begin(), a.loops.end(), b.loops.begin(), b.loops.end(), read_alike);
    };
    if (!std::is_sorted(large_parts_.begin(), large_parts_.end(), reads_first)) {
      std::stable_sort(large_parts_.begin(), large_parts_.end(), reads_first);
    }
    for (Parts left = large_parts_; !left.empty();) {
      std::size_t count = 1;
      while (count < left.size() && std::cmp_less(count, kMaxPartsPerBlock) &&
             read_together(left[count - 1], left[count])) {
        ++count;
      }
      std::sort(left.begin(), left.begin() + count, lands_first);
      add_together(left.first(count), left[0].loops.size());
      left = left.subspan(count);
    }
  }

  /// Adds one group for parts that share `depth` loops. A block takes as many of those as fit in
  /// it.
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

  /// How large the blocks of these parts should be.
  std::int64_t block_bytes(Parts parts, std::size_t depth) const {
    if (!schedule_.streams()) return revisits_lines(parts) ? kBlockBytes / 2 : kBlockBytes;
    if (are_long_rows(parts)) return kStreamedBlockBytes;
    const bool is_staged =
        depth > 0 && dense_period(parts, depth).size() == parts[0].loops[depth - 1].dst_step;
    if (!is_staged) return kBlockBytes;
    const bool converts =
        std::any_of(parts.begin(), parts.end(), std::mem_fn(&Part::needs_cell_kernels));
    const std::int64_t least = converts ? kConvertedStagedBlockBytes : kStagedBlockBytes;
    const std::int64_t weight = weight_of(parts, depth);
    // Blocks that went backwards through a row would get no help from the hardware's prefetching.
    const map::Loop& loop = largest(parts, depth).loops[depth - 1];
    const std::int64_t reversed =
        loop.src_step < 0 && loop.count <= kBlockBytes / weight ? loop.count * weight : 0;
    const std::int64_t bytes = std::max({std::ssize(parts) * kStagedMoveBytes, least, reversed});
    return std::min(round_up(bytes, weight), kBlockBytes);
  }

  const plan::Program& program_;
  bool is_for_runs_in_place_;
  Schedule schedule_;
  /// The parts that are larger than a block and interleave with no other, from all targets.
  std::vector<Part> large_parts_;
};

}  // namespace

Schedule divide(const plan::Program& program, const plan::Pass& pass, Stores stores) {
  return Divider(program, stores, false).divide_pass(pass);
}

bool has_large_piece_that_may_stay(const plan::Pass& pass) {
  return std::any_of(pass.targets.begin(), pass.targets.end(), [](const plan::Target& target) {
    return std::any_of(target.pieces.begin(), target.pieces.end(), [&](const plan::Piece& piece) {
      return is_large_and_may_stay(target, piece);
    });
  });
}

Schedule divide_for_runs_in_place(const plan::Program& program, const plan::Pass& pass) {
  return Divider(program, Stores::kCached, true).divide_pass(pass);
}

}  // namespace restride::cpu
