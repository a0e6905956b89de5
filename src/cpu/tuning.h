#pragma once

#include <cstdint>

// The numbers that decide how fast the CPU back end is. Any other values give the same results.
// The measurements were made on two cores of an AMD EPYC (Zen 3) with AVX2: 32 KiB of L1 cache and
// 512 KiB of L2 for each core, and 32 MiB of L3.
//
// The kernels include this file, so it must hold constants alone.

namespace restride::cpu {

// Blocks.

/// What a block writes at most: about an L1 cache. Half as much loses 5 to 10% to the calls, and
/// more gains nothing.
inline constexpr std::int64_t kBlockBytes = 32 << 10;

/// With more parts than twice this, a block takes only this many of them, and more periods of each.
/// Every part is a call, which should have more than a few bytes to move.
inline constexpr std::int64_t kMaxPartsPerBlock = 32;
/// Such a block still takes this much of each period, or it would share most of its cache lines
/// with the next one.
inline constexpr std::int64_t kMinBlockWidthBytes = 256;

/// Up to this many parts that write the same cache lines get blocks of half the size, so that the
/// lines stay in the L1 cache between their moves. More parts would lose that to their calls.
inline constexpr std::int64_t kMaxPartsInHalfBlock = 9;

/// A block writes this many far copies of its source at most, so that each gets a page or so.
inline constexpr std::int64_t kMaxRepeatsInBlock = 8;

/// Parts that begin and end in many different periods are not worth keeping together. If that would
/// cut each more often than this on average, they are scheduled one by one.
inline constexpr std::int64_t kMaxCutsPerPart = 8;

/// Parts whose sources begin this near to each other share their blocks, to read each line once.
inline constexpr std::int64_t kNearSourceBytes = 4096;
/// In a streamed pass, giving each part staged blocks of its own is worth more than that.
inline constexpr std::int64_t kStreamedNearSourceBytes = 256;

/// The cost of a kernel's call: a copy moves this many bytes in the same time.
inline constexpr std::int64_t kCallCost = 128;

// Tiles.

/// A tile of this size and its source fill the L1 cache.
inline constexpr std::int64_t kTileBytes = 16 << 10;
/// A streamed tile is larger, and this many times wider than tall, so that its rows are longer. On
/// 16 MiB of float32 that gives 70% of a copy's speed, against 40% with the smaller tile.
inline constexpr std::int64_t kStreamedTileBytes = 32 << 10;
inline constexpr std::int64_t kStreamedTileAspect = 4;
/// Repeats and wide periods may make a tile larger, up to this size, which fits in scratch memory.
inline constexpr std::int64_t kMaxTileBytes = 64 << 10;
/// Rows of this length get no tiles. They waste little of the cache lines at their ends, in
/// whatever order they are read.
inline constexpr std::int64_t kMaxTiledRowBytes = 512;
/// So many tiles and their sources fill the L2 cache.
inline constexpr std::int64_t kTilesInL2Cache = 16;

/// Rows that lie a multiple of this apart fall in so few sets of the L1 cache that they evict each
/// other.
inline constexpr std::int64_t kAliasingStepBytes = 512;

// Streaming.

/// A pass streams if it reads and writes this share of the last-level cache, or more.
inline constexpr std::int64_t kStreamedCachePercent = 70;
/// Shorter rows are not streamed: the partial lines at both ends cost more than streaming saves.
inline constexpr std::int64_t kMinStreamedRowBytes = 256;
/// Rows of this length are streamed straight from registers. Shorter ones are staged if they can
/// be.
inline constexpr std::int64_t kMinUnstagedRowBytes = 1 << 10;
/// The blocks of such rows are large, because each cut leaves two partial lines.
inline constexpr std::int64_t kStreamedBlockBytes = 128 << 10;

/// The core builds a staged block while the stores of the one before it drain, but only if those
/// fit its queue. Blocks of 3 KiB are up to a quarter slower than these.
inline constexpr std::int64_t kStagedBlockBytes = 1 << 10;
/// A block that converts its cells makes more calls, so it is larger.
inline constexpr std::int64_t kConvertedStagedBlockBytes = 3 << 10;
/// What each move of a staged block should write, to pay for its call.
inline constexpr std::int64_t kStagedMoveBytes = 512;

/// How far ahead of a staged block its source is prefetched, and in how many ranges at most.
inline constexpr std::int64_t kStagedPrefetchBytes = 3 << 10;
inline constexpr std::int64_t kMaxPrefetchedRanges = 64;
/// How far ahead of its loads the kernel for streamed rows prefetches.
inline constexpr std::int64_t kStreamedPrefetchBytes = 1024;

// The choice of kernels. Estimates are in cycles, for data in the L1 cache.

/// To call a kernel, and for it to load its counts and tables.
inline constexpr double kCallCycles = 16;

/// A kernel runs the innermost loops of a part. One that is shorter than this gives its place to
/// the longest.
inline constexpr std::int64_t kMinKernelLoopCount = 8;

/// Plain rows are kept if they take fewer cycles than this, since planning another kernel takes
/// longer than running them does.
inline constexpr std::int64_t kMinCyclesWorthPlanning = 96;
/// They are also kept if their stores are this full, in eighths of a vector. They then keep up with
/// the L2 cache.
inline constexpr std::int64_t kFastEighthsOfVector = 5;

/// A cell that fits no register is repeated by doubling, if there are at least this many copies.
inline constexpr std::int64_t kMinDoubledRepeats = 64;

/// A cell kernel's vectorised loop pays for rows of this many cells.
inline constexpr std::int64_t kMinConvertedRowCells = 64;

/// For each vector: to transpose it, and to pass it through scratch memory.
inline constexpr double kTransposeCyclesPerVector = 1.5;
inline constexpr double kScratchCyclesPerVector = 1.5;
/// For each vector of a panel, to collect it in scratch memory and transpose it.
inline constexpr std::int64_t kPanelCyclesPerVector = 4;
/// For each instruction of a zip or an unzip.
inline constexpr double kCyclesPerInstruction = 0.22;

/// Longer periods are not shuffled. They have little to gain, and their tables take long to make.
inline constexpr std::int64_t kMaxShuffledPeriodBytes = 160;
/// How many lengths of a shuffle's table are compared.
inline constexpr int kMaxShuffleTableLengths = 3;
/// A shuffle whose windows lie in different cache lines takes this much longer than its estimate.
inline constexpr double kScatteredShuffleFactor = 1.5;

// Sums.

/// A block of totals costs this much at most, so that a long sum has some blocks for each thread.
inline constexpr std::int64_t kMaxSumBlockCost = 512 << 10;
inline constexpr std::int64_t kMinSumBlockCells = 64;
/// Starting a row of terms costs as much as this many cells, so shorter rows are summed across.
inline constexpr std::int64_t kMinSummedRowCells = 6;

// Packed fp4.

/// The cost of moving one half-byte.
inline constexpr std::int64_t kCostPerNibble = 8;

}  // namespace restride::cpu
