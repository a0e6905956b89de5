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
/// So are those that have already been cut into more than this many, at the loops further out. The
/// parts of a pad of many axes would otherwise double with each axis. One of four axes takes 9.
inline constexpr std::int64_t kMaxCutsOverAllLoops = 16;

/// Parts whose sources begin this near to each other share their blocks, to read each line once.
inline constexpr std::int64_t kNearSourceBytes = 4096;
/// In a streamed pass, giving each part staged blocks of its own is worth more than that.
inline constexpr std::int64_t kStreamedNearSourceBytes = 256;

/// Smaller areas of scratch memory are not padded, since many of them would take much more room.
inline constexpr std::int64_t kMinPaddedScratchBytes = 512;

/// The cost of a kernel's call: a copy moves this many bytes in the same time.
inline constexpr std::int64_t kCallCost = 128;

/// In place, a piece that stays where it is gets blocks of its own from this size, which are
/// skipped.
inline constexpr std::int64_t kMinStayingBytes = 4 << 10;
/// It must also be such a large share of its target that there are at most so many.
inline constexpr std::int64_t kMaxStayingPieces = 4;

// Tiles. Their width is in the destination. The figures are means over 50 to 130 random transposes.

/// Parts of up to this size get no tiles, since they fit in the L1 cache with their source.
inline constexpr std::int64_t kMinTiledBytes = 16 << 10;
/// Half this size is up to 3% slower, and twice this size up to 10%.
inline constexpr std::int64_t kTileBytes = 32 << 10;
/// How many times wider than long a tile is, in cells. From 0.25 to 2 makes 3% of difference.
inline constexpr double kTileAspect = 0.5;
/// If the rows of the destination lie a multiple of this apart, few of them fit in the cache at
/// once. Tiles of few rows that follow the source then take such transposes from 42% of a copy to
/// 50%.
inline constexpr std::int64_t kFlatTileStepBytes = 1024;
inline constexpr double kFlatTileAspect = 16;
/// Rows of the destination up to this long are not cut, so that a tile writes one stretch of
/// memory.
inline constexpr std::int64_t kMaxUncutWidthBytes = 512;

/// The width of a streamed tile. From 256 bytes to 1 KiB makes 1% of difference. Rows that are not
/// whole lines lose two to each cut, and are wider; twice that again is 5% slower.
inline constexpr std::int64_t kStreamedTileWidthBytes = 512;
inline constexpr std::int64_t kUnalignedStreamedTileWidthBytes = 768;
inline constexpr std::int64_t kMaxUncutStreamedWidthBytes = 1536;
/// The width of a tile whose kernel streams its own squares, and of each strip of it. Strips of one
/// line, or tiles of one strip, are 3 to 5% slower.
inline constexpr std::int64_t kStreamedSquaresTileWidthBytes = 256;
inline constexpr std::int64_t kStreamedStripBytes = 128;

/// Repeats and wide periods may make a tile larger, up to this size, which fits in scratch memory.
inline constexpr std::int64_t kMaxTileBytes = 64 << 10;
/// Rows of this length get no tiles. They waste little of the cache lines at their ends, in
/// whatever order they are read.
inline constexpr std::int64_t kMaxTiledRowBytes = 512;

/// If the rows of a transpose's source lie less than this apart, a strip takes whole rows, about so
/// many bytes of them. Matrices of 3 to 28 columns then move up to twice as fast.
inline constexpr std::int64_t kNarrowSourceBytes = 256;
inline constexpr std::int64_t kNarrowStripBytes = 4096;

/// Rows that lie a multiple of this apart fall in so few sets of the L1 cache that they evict each
/// other.
inline constexpr std::int64_t kAliasingStepBytes = 512;

/// At a multiple of this they all fall in one or two sets, each of which holds so many lines.
inline constexpr std::int64_t kCollectedStepBytes = 2048;
inline constexpr std::int64_t kCacheWays = 8;

/// How far ahead a transpose prefetches. For the source, that makes transposes of RGB images of 1
/// to 9 MiB a fifth faster, and others 3%. For the destination it loses 4%, but on an Intel Xeon
/// (Sapphire Rapids) it makes matrices with odd sides two to six times faster.
inline constexpr int kPrefetchedSquaresAhead = 2;

// Prefetching for ordinary stores. On an Intel Xeon (Sapphire Rapids), a store that misses the L2
// cache holds up those behind it, and prefetching gains 5 to 10% in the mean. On an AMD EPYC
// (Zen 5) it loses 5%, and up to a third. So trials decide, and these figures are from the Xeon.

/// How far ahead of its stores a kernel prefetches. Half this gains less, and twice it no more.
inline constexpr std::int64_t kPrefetchedDstBytesAhead = 1024;
/// Each row prefetches a whole later row at once. That makes rows that lie further apart than this
/// up to a third slower.
inline constexpr std::int64_t kMaxPrefetchedRowStepBytes = 8 << 10;

// Streaming.

/// A pass streams if it reads and writes this share of the last-level cache, or more.
inline constexpr std::int64_t kStreamedCachePercent = 70;
/// A larger cache than this serves many cores, so a pass does not count on more of it.
inline constexpr std::int64_t kMaxOwnCacheBytes = 32 << 20;
/// From this size up to this share of the whole cache, a pass also tries other ways. A virtual
/// machine reports a cache that its neighbours may fill: on two cores of a Xeon with 105 MiB,
/// streaming can make a pass of 16 MiB twice as fast.
inline constexpr std::int64_t kMinTriedBytes = 4 << 20;
inline constexpr std::int64_t kMaxTriedCachePercent = 200;
/// Planning another schedule costs a microsecond for each piece, so it pays only for large pieces.
inline constexpr std::int64_t kMinTriedBytesPerPiece = 128 << 10;
/// A trial moves about so many bytes, but its number of runs is bounded on both sides. After
/// streaming, a transpose of 9 MiB takes about ten cached runs to reach its full speed.
inline constexpr std::int64_t kBytesPerTrial = 256 << 20;
inline constexpr std::int64_t kMinRunsPerTrial = 2;
inline constexpr std::int64_t kMaxRunsPerTrial = 12;
/// One run in so many belongs to a trial. A rival that is twice as slow then costs under 2%.
inline constexpr std::int64_t kRunsPerTimedRun = 32;
/// A rival takes over if it saves this much time. Less may be chance.
inline constexpr std::int64_t kClearGainPercent = 5;

/// Shorter rows are not streamed: the partial lines at both ends cost more than streaming saves.
inline constexpr std::int64_t kMinStreamedRowBytes = 256;
/// Rows of this length are streamed straight from registers. Shorter ones are staged if they can
/// be.
inline constexpr std::int64_t kMinUnstagedRowBytes = 1 << 10;
/// The blocks of such rows are large, because each cut leaves two partial lines.
inline constexpr std::int64_t kStreamedBlockBytes = 128 << 10;

/// The core builds a staged block while the stores of the one before it drain. On 50 random cases
/// of 16 to 64 MiB, this size gives 85% of a copy, as does twice it; half gives 82% and a quarter
/// 78%.
inline constexpr std::int64_t kStagedBlockBytes = 2 << 10;
/// A block that converts its cells makes more calls, so it is larger.
inline constexpr std::int64_t kConvertedStagedBlockBytes = 3 << 10;
/// What each move of a staged block should write, to pay for its call.
inline constexpr std::int64_t kStagedMoveBytes = 512;

/// How far ahead of a staged block its source is prefetched, and in how many ranges at most. From 3
/// to 8 KiB ahead makes 1% of difference, and 1 KiB loses 2%.
inline constexpr std::int64_t kStagedPrefetchBytes = 6 << 10;
inline constexpr std::int64_t kMaxPrefetchedRanges = 64;
/// How far ahead of its loads the kernel for streamed rows prefetches.
inline constexpr std::int64_t kStreamedPrefetchBytes = 1024;

// The choice of kernels. Estimates are in cycles, for data in the L1 cache.

/// To call a kernel, and for it to load its counts and tables.
inline constexpr double kCallCycles = 16;

/// A kernel runs the innermost loops of a part. One that is shorter than this gives its place to
/// the longest.
inline constexpr std::int64_t kMinKernelLoopCount = 8;

/// Plain rows are kept if they take fewer stores than this, since planning another kernel takes
/// longer than running them does.
inline constexpr std::int64_t kMinStoresWorthPlanning = 96;
/// They are also kept if their stores are this full, in eighths of a vector. They then keep up with
/// the L2 cache.
inline constexpr std::int64_t kFastEighthsOfVector = 5;

/// Rows of up to so many vectors have a kernel without a loop.
inline constexpr int kMaxUnrolledChunks = 8;

/// A cell that fits no register is repeated by doubling, if there are at least this many copies.
inline constexpr std::int64_t kMinDoubledRepeats = 64;

/// A cell kernel's vectorised loop pays for rows of this many cells.
inline constexpr std::int64_t kMinConvertedRowCells = 64;

/// Collecting short rows by a shuffle and then casting them takes at most about this many times the
/// cast alone, which a weave that casts must beat.
inline constexpr double kCollectedCastFactor = 3;

/// For each vector: to transpose it, and to pass it through scratch memory.
inline constexpr double kTransposeCyclesPerVector = 1.5;
inline constexpr double kScratchCyclesPerVector = 1.5;
/// For each window that a vector of a transpose or a weave takes.
inline constexpr double kWindowCycles = 1.5;
/// For each vector of a panel, to collect it in scratch memory and transpose it.
inline constexpr std::int64_t kPanelCyclesPerVector = 4;
/// For each instruction of a zip or an unzip.
inline constexpr double kCyclesPerInstruction = 0.22;

/// What a slot adds to a shuffle's vector. It takes a lookup and a load, and another load if a
/// second lane has its own window.
inline constexpr double kOneLoadSlotCycles = 0.6;
inline constexpr double kTwoLoadSlotCycles = 1;
/// A wide window nearly always crosses a cache line. On an AMD EPYC (Zen 5), an estimate of 1.6
/// makes the cases that can take such windows 3% slower, and one of 0.8 makes them no faster.
inline constexpr double kWideSlotCycles = 1.2;

/// A store that crosses a multiple of 32 bytes takes 2 cycles if its address is a multiple of 4,
/// and 5 if not. Any other takes 1.
inline constexpr std::int64_t kStoreBoundaryBytes = 32;
inline constexpr double kCrossingStoreCycles = 2;
inline constexpr double kOddCrossingStoreCycles = 5;

/// From so many rounds, a shuffle or an unzip spends one more to align the stores of all the rest.
/// Swapping the channels of an image into an output that starts 16 bytes into a line gains a tenth.
inline constexpr std::int64_t kMinAlignedRounds = 6;

/// A weave takes periods of up to this size.
inline constexpr std::int64_t kMaxWovenPeriodBytes = 4096;
/// It joins shorter periods into rounds of up to this size.
inline constexpr std::int64_t kMaxWovenRoundBytes = 512;
/// For each vector of a weave, beyond its loads or its store. The rounds of a batch are several
/// short runs through memory, which the hardware does not prefetch. Without this term, weaves take
/// over concats that plain rows write a third faster.
inline constexpr double kWeaveCyclesPerVector = 3;
/// To read the entry of a vector or of a window, and to start a batch.
inline constexpr double kWeaveCyclesPerEntry = 2;
inline constexpr double kWeaveCyclesPerBatch = 8;
/// To plan a weave: for each byte of its period, and for the rest.
inline constexpr double kWeavePlanningCyclesPerByte = 30;
inline constexpr double kWeavePlanningCycles = 3000;
/// A shuffle whose windows lie in different cache lines takes this much longer than its estimate.
inline constexpr double kScatteredShuffleFactor = 1.5;

// Gathers.

/// The cost of checking one index.
inline constexpr std::int64_t kCostPerCheckedIndex = 4;

/// A table of up to this size stays in the L2 cache, where prefetching only adds instructions.
inline constexpr std::int64_t kMaxNearTableBytes = 256 << 10;
/// A gather prefetches about so many cache lines ahead of its loads.
inline constexpr std::int64_t kGatherPrefetchedLines = 32;
/// It prefetches only the start of a longer row than this. The hardware follows the rest.
inline constexpr std::int64_t kMaxGatherPrefetchedRowBytes = 1024;
/// Rows are collected in scratch memory, and rearranged from there, if that makes them so many
/// times longer.
inline constexpr std::int64_t kMinCollectedRowGain = 3;

// Joins without a plan.

/// One thread copies each input whole, so an input that is larger than this must be a small share
/// of a thread's work.
inline constexpr std::int64_t kMaxUnsharedInputBytes = 128 << 10;
inline constexpr std::int64_t kMinInputsPerThread = 4;
/// From this mean size of an input, a new plan adds only a few percent.
inline constexpr std::int64_t kMinPlannedInputBytes = 2 << 20;
/// A plan's shuffles and blocks beat more rows than this, if those are shorter than a cache line.
inline constexpr std::int64_t kMaxUnplannedShortRows = 256;
/// Inputs that interleave are written one after the other, so the result must stay in the L2 cache.
inline constexpr std::int64_t kMaxUnplannedInterleavedBytes = 192 << 10;

// Sums.

/// A block of totals costs this much at most, so that a long sum has some blocks for each thread.
inline constexpr std::int64_t kMaxSumBlockCost = 512 << 10;
inline constexpr std::int64_t kMinSumBlockCells = 64;
/// Starting a row of terms costs as much as this many cells, so shorter rows are summed across.
inline constexpr std::int64_t kMinSummedRowCells = 6;

/// Rows of up to this size stay in registers while they take all their repeats.
inline constexpr std::int64_t kMaxHeldTotalsBytes = 128;

// Packed fp4.

/// The cost of moving one half-byte.
inline constexpr std::int64_t kCostPerNibble = 8;
/// Rows of so many cells are moved as bytes. Each loop with an odd step doubles the number of
/// parts.
inline constexpr std::int64_t kMinPairedRowCells = 8;
inline constexpr std::int64_t kMaxOddNibbleLoops = 3;

// Formulas.

/// Estimates that choose the rows of a block: the cycles of a command on one strip and of a move's
/// call, and the speed of a copy within the L1 cache.
inline constexpr std::int64_t kCyclesPerCommand = 6;
inline constexpr std::int64_t kCyclesPerMove = 60;
inline constexpr std::int64_t kCopiedBytesPerCycle = 16;

/// A block has at most this much of its widest array.
inline constexpr std::int64_t kFormulaArrayBytes = 16 << 10;
/// Its arrays in scratch memory should take no more than this, to stay in the L1 cache. But it
/// keeps this many cells, since each block costs about 100 ns.
inline constexpr std::int64_t kFormulaScratchBytes = 24 << 10;
inline constexpr std::int64_t kMinFormulaBlockCells = 512;

/// Rows of up to this many cells are not cut at the borders of a roll or a pad, and the rolled
/// operands are copied instead. At 128 cells both ways take about as long.
inline constexpr std::int64_t kUncutFormulaCells = 128;

/// How far ahead the machine fetches. That gains 10 to 30% on grids in memory, at 512 to 2048.
inline constexpr std::uint16_t kFormulaPrefetchBytes = 1024;
/// Aligning a row costs one more strip, which a shorter row does not win back.
inline constexpr std::int64_t kMinAlignedFormulaRowBytes = 2 << 10;

/// The most rows that a block takes for the sake of a transposed operand.
inline constexpr std::int64_t kMaxFormulaTileRows = 32;

}  // namespace restride::cpu
