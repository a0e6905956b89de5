// For each of the model's checks, a small kernel with one fault, and its corrected twin.

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>

#include "ascend_model/rig.h"

namespace restride::test {
namespace {

using namespace AscendC;
using ascend_model::Chip;
using ascend_model::Finding;
using ascend_model::Rule;

int blamed_line = 0;

/// Marks the line that the finding must name.
#define BLAME(...) (blamed_line = __LINE__, __VA_ARGS__)

/// What each kernel starts with: two allocations of 256 floats, and no buffers.
struct Rig {
  GlobalTensor<float> x;
  GlobalTensor<float> y;
  TPipe pipe = {};
};

using Twins = std::function<void(Rig& rig, bool faulty)>;

struct Launch {
  std::vector<Chip> chips = {Chip::kA2, Chip::k950};
  /// The finding must be on the last.
  int blocks = 1;
  ascend_model::Options options = {};
};

const Launch kOnA2 = {.chips = {Chip::kA2}};
const Launch kOn950 = {.chips = {Chip::k950}};
const Launch kTwoBlocks = {.blocks = 2};
const Launch kNoAutoSync = {.options = {.auto_sync = false}};

std::optional<Finding> finding_of(const Twins& twins, bool faulty, Chip chip, const Launch& how) {
  const DeviceArray<float> x(256), y(256);
  const auto kernel = [&] {
    Rig rig{x.tensor(), y.tensor()};
    twins(rig, faulty);
  };
  try {
    ascend_model::launch(chip, how.blocks, kernel, how.options);
    return std::nullopt;
  } catch (const Finding& finding) {
    return finding;
  }
}

std::string message_of(const Twins& twins, bool faulty, Chip chip, const Launch& how) {
  const std::optional<Finding> finding = finding_of(twins, faulty, chip, how);
  return finding ? finding->what() : "";
}

void expect_passes(const Twins& twins, bool faulty, const Launch& how) {
  for (const Chip chip : how.chips) EXPECT_EQ(message_of(twins, faulty, chip, how), "");
}

/// The faulty twin must give `rule`, with `detail` in its message, and the other must pass.
void expect_caught(Rule rule, const std::string& detail, const Twins& twins,
                   const Launch& how = {}) {
  expect_passes(twins, false, how);
  for (const Chip chip : how.chips) {
    const std::string message = message_of(twins, true, chip, how);
    const std::string head = ascend_model::text(__FILE__, ":", blamed_line, ": ", name_of(rule),
                                                " on core ", how.blocks - 1, ": ");
    EXPECT_EQ(message.substr(0, head.size()), head) << message;
    EXPECT_NE(message.find(detail), std::string::npos) << message << "\nlacks: " << detail;
  }
}

template <class T = float>
LocalTensor<T> zeros(std::uint32_t size) {
  const LocalTensor<T> tensor = scratch<T>(size);
  Duplicate(tensor.template ReinterpretCast<std::int16_t>(), 0, size * sizeof(T) / 2);
  PipeBarrier<PIPE_ALL>();
  return tensor;
}

const DataCopyPadExtParams<float> kNoPadding;

TEST(ModelBounds, CopyIntoTheNextBuffer) {
  expect_caught(Rule::kUbBounds, "writes bytes [0, 288) of a buffer of 256", [](Rig& rig, bool f) {
    const auto first = scratch<float>(64);
    scratch<float>(64);
    BLAME(DataCopy(first, rig.x, f ? 72 : 64));
  });
}

TEST(ModelBounds, EachPaddedBurstTakesWholeBlocks) {
  expect_caught(Rule::kUbBounds, "[0, 128) of a buffer of 64", [](Rig& rig, bool f) {
    BLAME(DataCopyPad(scratch<float>(f ? 12 : 32), rig.x, {4, 12, 0, 0, 0}, kNoPadding));
  });
}

TEST(ModelBounds, VectorCount) {
  expect_caught(Rule::kUbBounds, "[32, 68) of a buffer of 64",
                [](Rig&, bool f) { BLAME(Duplicate(scratch<float>(16)[8], 1.0F, f ? 9 : 8)); });
}

TEST(ModelBounds, ScalarIndex) {
  expect_caught(Rule::kUbBounds, "[32, 36)",
                [](Rig&, bool f) { BLAME(scratch<float>(8).SetValue(f ? 8 : 7, 1)); });
  expect_caught(Rule::kGmBounds, "[1024, 1028)",
                [](Rig& rig, bool f) { BLAME(rig.x.GetValue(f ? 256 : 255)); });
}

TEST(ModelBounds, ViewOfATBuf) {
  expect_caught(Rule::kUbBounds, "[32, 96) of a buffer of 64", [](Rig& rig, bool f) {
    TBuf<> buffer;
    rig.pipe.InitBuffer(buffer, 64);
    BLAME(buffer.GetWithOffset<float>(f ? 16 : 8, 32));
  });
}

TEST(ModelBounds, TailRoundedUpToABlockNeedsTheSlackOption) {
  const Twins twins = [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    if (f) return BLAME(DataCopy(tile, rig.x[251], 8));
    DataCopyPad(tile, rig.x[251], {1, 20, 0, 0, 0}, kNoPadding);
  };
  expect_caught(Rule::kGmBounds, "reads bytes [1004, 1036) of an allocation of 1024", twins);
  expect_passes(twins, true, {.options = {.gm_slack = true}});
}

TEST(ModelBounds, StoreWhoseGapIsTakenForAPitch) {
  expect_caught(Rule::kGmBounds, "writes bytes [0, 1152)", [](Rig& rig, bool f) {
    BLAME(DataCopyPad(rig.y, zeros(128), {4, 96, 0, f ? 256U : 160U, 0}));
  });
}

TEST(ModelBounds, BeforeTheAllocation) {
  expect_caught(Rule::kGmBounds, "[-4, 28)",
                [](Rig& rig, bool f) { BLAME(DataCopy(scratch<float>(8), rig.x[f ? -1 : 0], 8)); });
}

TEST(ModelBounds, PointerThatOvershoots) {
  expect_caught(Rule::kGmBounds, "in no allocation", [](Rig& rig, bool f) {
    rig.x.SetGlobalBuffer(rig.x.GetPhyAddr(f ? 300 : 200), 8);
    BLAME(DataCopy(scratch<float>(8), rig.x, 8));
  });
}

TEST(ModelAlignment, UbAddress) {
  expect_caught(Rule::kAlignment, "offset = 16, not a multiple of 32",
                [](Rig& rig, bool f) { BLAME(DataCopy(scratch<float>(16)[f ? 4 : 8], rig.x, 8)); });
  expect_caught(Rule::kAlignment, "offset = 4", [](Rig&, bool f) {
    BLAME(Muls(scratch<float>(8), zeros(16)[f ? 1 : 8], 2.0F, 8));
  });
}

TEST(ModelAlignment, GmAddressOfAPlainCopy) {
  expect_caught(Rule::kAlignment, "not a multiple of 4", [](Rig& rig, bool f) {
    rig.x.SetGlobalBuffer(
        reinterpret_cast<float*>(reinterpret_cast<char*>(rig.x.GetPhyAddr()) + 2));
    if (f) return BLAME(DataCopy(scratch<float>(8), rig.x, 8));
    DataCopyPad(scratch<float>(8), rig.x, {1, 32, 0, 0, 0}, kNoPadding);
  });
}

TEST(ModelAlignment, Lengths) {
  expect_caught(Rule::kAlignment, "= 36, not a multiple of 32",
                [](Rig& rig, bool f) { BLAME(DataCopy(scratch<float>(16), rig.x, f ? 9 : 16)); });
  expect_caught(Rule::kAlignment, "blockLen = 7, not a multiple of 4", [](Rig& rig, bool f) {
    BLAME(DataCopyPad(rig.y, zeros(8), {1, f ? 7U : 28U, 0, 0, 0}));
  });
  expect_caught(Rule::kAlignment, "not a multiple of 256", [](Rig&, bool f) {
    BLAME(Compares(scratch<std::uint8_t>(32), zeros(64), 0.0F, CMPMODE::EQ, f ? 32 : 64));
  });
}

TEST(ModelFields, BurstCount) {
  const DeviceArray<std::uint8_t> bytes(4096);
  expect_caught(Rule::kFieldRange, "blockCount = 4096, outside 0..4095", [&](Rig&, bool f) {
    const DataCopyExtParams params(f ? 4096 : 4095, 1, 0, 0, 0);
    BLAME(DataCopyPad(scratch<std::uint8_t>(32 * 4096), bytes.tensor(), params, {}));
  });
  expect_caught(Rule::kFieldRange, "blockCount = 4096", [](Rig& rig, bool f) {
    BLAME(DataCopy(scratch<float>(8), rig.x, DataCopyParams(f ? 4096 : 1, 1, 0, 0)));
  });
}

TEST(ModelFields, BurstLength) {
  expect_caught(Rule::kFieldRange, "blockLen = 2097152, outside 0..2097151", [](Rig& rig, bool f) {
    BLAME(DataCopyPad(rig.y, zeros(8), {1, f ? 1U << 21 : 32U, 0, 0, 0}));
  });
}

TEST(ModelFields, UbGapIsNarrowerOn950) {
  const Twins twins = [](Rig& rig, bool f) {
    BLAME(DataCopyPad(rig.y, zeros(8), {1, 32, f ? 65536U : 65535U, 0, 0}));
  };
  expect_caught(Rule::kFieldRange, "srcStride = 65536, outside 0..65535 on 950", twins, kOn950);
  expect_passes(twins, true, kOnA2);
}

TEST(ModelFields, Padding) {
  expect_caught(Rule::kFieldRange, "leftPadding = 9, outside 0..8", [](Rig& rig, bool f) {
    const DataCopyPadExtParams<float> padding(true, f ? 9 : 8, 0, 0);
    BLAME(DataCopyPad(scratch<float>(32), rig.x, {1, 32, 0, 0, 0}, padding));
  });
  const DeviceArray<std::int64_t> words(4);
  expect_caught(Rule::kFieldRange, "paddingValue = 1", [&](Rig&, bool f) {
    BLAME(DataCopyPad(scratch<std::int64_t>(4), words.tensor(), {1, 8, 0, 0, 0}, {true, 0, 3, f}));
  });
}

TEST(ModelFields, EventId) {
  expect_caught(Rule::kFieldRange, "id is 8", [](Rig&, bool f) {
    BLAME(SetFlag<HardEvent::V_S>(f ? 8 : 5));
    WaitFlag<HardEvent::V_S>(f ? 8 : 5);
  });
}

TEST(ModelFields, WhatOnlyOneChipAllows) {
  const Twins empty = [](Rig&, bool f) { BLAME(Duplicate(scratch<float>(8), 1.0F, f ? 0 : 1)); };
  expect_caught(Rule::kFieldRange, "count = 0", empty, kOn950);
  expect_passes(empty, true, kOnA2);

  const Twins far_shift = [](Rig&, bool f) {
    const auto lanes = zeros<std::uint16_t>(16);
    BLAME(ShiftLeft(lanes, lanes, f ? 17 : 16, 16));
  };
  expect_caught(Rule::kFieldRange, "shift = 17", far_shift, kOnA2);
  expect_passes(far_shift, true, kOn950);
}

TEST(ModelFields, BufferCounts) {
  expect_caught(Rule::kFieldRange, "len = 0", [](Rig& rig, bool f) {
    TBuf<> buffer;
    BLAME(rig.pipe.InitBuffer(buffer, f ? 0 : 1));
  });
  expect_caught(Rule::kFieldRange, "in all = 65", [](Rig& rig, bool f) {
    TBuf<> buffer;
    for (int i = 0; i < (f ? 65 : 64); ++i) BLAME(rig.pipe.InitBuffer(buffer, 32));
  });
}

TEST(ModelFields, BlockCount) {
  EXPECT_NO_THROW(ascend_model::launch(Chip::kA2, 48, [] {}));
  EXPECT_THROW(ascend_model::launch(Chip::kA2, 49, [] {}), Finding);
  EXPECT_NO_THROW(ascend_model::launch(Chip::k950, 64, [] {}));
  EXPECT_THROW(ascend_model::launch(Chip::k950, 65, [] {}), Finding);
  EXPECT_THROW(ascend_model::launch(Chip::k950, 0, [] {}), Finding);
}

TEST(ModelDtypes, A2HasNoBFloat16Arithmetic) {
  const Twins twins = [](Rig&, bool f) {
    const auto narrow = zeros<bfloat16_t>(16);
    if (f) return BLAME(Muls(narrow, narrow, -1, 16));
    const auto wide = scratch<float>(16);
    Cast(wide, narrow, RoundMode::CAST_NONE, 16);
    Muls(wide, wide, -1, 16);
  };
  expect_caught(Rule::kDtype, "Muls does not take bfloat16 on A2", twins, kOnA2);
  expect_passes(twins, true, kOn950);
}

TEST(ModelDtypes, NoChipMultipliesBytes) {
  expect_caught(Rule::kDtype, "Muls does not take int8", [](Rig&, bool f) {
    const auto bytes = zeros<std::int8_t>(32);
    if (f) return BLAME(Muls(bytes, bytes, -1, 32));
    const auto wide = scratch<half>(32);
    Cast(wide, bytes, RoundMode::CAST_NONE, 32);
    Muls(wide, wide, -1, 32);
  });
}

TEST(ModelDtypes, CastPairsAndModes) {
  expect_caught(Rule::kDtype, "float to bfloat16 with CAST_NONE", [](Rig&, bool f) {
    const RoundMode mode = f ? RoundMode::CAST_NONE : RoundMode::CAST_RINT;
    BLAME(Cast(scratch<bfloat16_t>(16), zeros(16), mode, 16));
  });
  const Twins direct = [](Rig&, bool f) {
    const auto from = zeros<half>(16);
    if (f) return BLAME(Cast(scratch<bfloat16_t>(16), from, RoundMode::CAST_RINT, 16));
    Cast(scratch<float>(16), from, RoundMode::CAST_NONE, 16);
  };
  expect_caught(Rule::kDtype, "half to bfloat16 with CAST_RINT on A2", direct, kOnA2);
  expect_passes(direct, true, kOn950);
}

TEST(ModelCapacity, OneByteTooMany) {
  for (const auto& [how, capacity] : {std::pair(kOnA2, 196608), std::pair(kOn950, 253952)}) {
    const auto twins = [half_of_it = capacity / 2](Rig& rig, bool f) {
      TQue<TPosition::VECIN, 1> queue;
      BLAME(rig.pipe.InitBuffer(queue, 2, half_of_it + f));
    };
    expect_caught(Rule::kUbCapacity, std::to_string(capacity + 64), twins, how);
  }
}

TEST(ModelCapacity, SelectNeedsScratchOnA2) {
  const Twins twins = [](Rig&, bool f) {
    const auto cells = zeros(64);
    const auto mask = zeros<std::uint8_t>(32);
    scratch<std::uint8_t>((184 << 10) - 288 + f);
    BLAME(Select(cells, mask, cells, 1.0F, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64));
  };
  expect_caught(Rule::kUbCapacity, "top 8192 bytes", twins, kOnA2);
}

TEST(ModelOverlap, OperandsThatOverlapInPart) {
  expect_caught(Rule::kOverlap, "writes 64 bytes at 32 and reads 64 at 0", [](Rig&, bool f) {
    const auto cells = zeros(32);
    BLAME(Adds(cells[f ? 8 : 0], cells, 1.0F, 16));
  });
  expect_caught(Rule::kOverlap, "writes 64 bytes at 0 and reads 32 at 0", [](Rig&, bool f) {
    const auto cells = zeros(32);
    BLAME(Cast(cells[f ? 0 : 8], cells.ReinterpretCast<half>(), RoundMode::CAST_NONE, 16));
  });
}

/// Of depth 1.
template <TPosition kPosition = TPosition::VECIN>
TQue<kPosition, 1> queue_of(int buffers) {
  TQue<kPosition, 1> queue;
  GetTPipePtr()->InitBuffer(queue, buffers, 256);
  return queue;
}

TEST(ModelQueues, MoreEnqueuedThanTheDepth) {
  expect_caught(Rule::kQueue, "tensor 2 on a queue of depth 1", [](Rig&, bool f) {
    auto queue = queue_of(2);
    queue.EnQue(queue.AllocTensor<float>());
    if (!f) queue.FreeTensor(queue.DeQue<float>());
    BLAME(queue.EnQue(queue.AllocTensor<float>()));
    queue.FreeTensor(queue.DeQue<float>());
  });
}

TEST(ModelQueues, DeQueWithNoEnQue) {
  expect_caught(Rule::kQueue, "empty queue", [](Rig&, bool f) {
    auto queue = queue_of(1);
    const auto tensor = queue.AllocTensor<float>();
    if (!f) queue.EnQue(tensor);
    BLAME(queue.FreeTensor(queue.DeQue<float>()));
  });
}

TEST(ModelQueues, FreedTwice) {
  expect_caught(Rule::kQueue, "already freed", [](Rig&, bool f) {
    auto queue = queue_of(1);
    const auto tensor = queue.AllocTensor<float>();
    if (f) queue.FreeTensor(tensor);
    BLAME(queue.FreeTensor(tensor));
  });
}

TEST(ModelQueues, UsedAfterItIsFreed) {
  expect_caught(Rule::kQueue, "was freed at", [](Rig& rig, bool f) {
    auto queue = queue_of(1);
    const auto tensor = queue.AllocTensor<float>();
    if (f) queue.FreeTensor(tensor);
    BLAME(DataCopy(tensor, rig.x, 8));
    if (!f) queue.FreeTensor(tensor);
  });
}

TEST(ModelQueues, TensorOfAnotherQueue) {
  expect_caught(Rule::kQueue, "FreeTensor of a tensor that is not from", [](Rig&, bool f) {
    auto own = queue_of(1), other = queue_of(1);
    BLAME((f ? other : own).FreeTensor(own.AllocTensor<float>()));
  });
  expect_caught(Rule::kQueue, "EnQue of a tensor that is not from", [](Rig&, bool f) {
    auto own = queue_of(1), other = queue_of(1);
    BLAME((f ? other : own).EnQue(own.AllocTensor<float>()));
    own.FreeTensor(own.DeQue<float>());
  });
}

TEST(ModelQueues, NoInitBuffer) {
  expect_caught(Rule::kQueue, "no InitBuffer", [](Rig& rig, bool f) {
    TQue<TPosition::VECIN, 1> queue;
    if (!f) rig.pipe.InitBuffer(queue, 1, 32);
    BLAME(queue.FreeTensor(queue.AllocTensor<float>()));
  });
}

TEST(ModelQueues, BufferOfAPipeThatWasReset) {
  expect_caught(Rule::kQueue, "was reset", [](Rig& rig, bool f) {
    const auto before = scratch<float>(8);
    rig.pipe.Reset();
    BLAME(DataCopy(f ? before : scratch<float>(8), rig.x, 8));
  });
}

TEST(ModelQueues, TwoPipes) {
  expect_caught(Rule::kQueue, "a second TPipe", [](Rig& rig, bool f) {
    if (!f) rig.pipe.Destroy();
    BLAME(TPipe().Reset());
  });
}

TEST(ModelLeaks, TensorNeverFreed) {
  expect_caught(Rule::kLeak, "256 bytes", [](Rig&, bool f) {
    auto queue = queue_of(1);
    const auto tensor = BLAME(queue.AllocTensor<float>());
    if (!f) queue.FreeTensor(tensor);
  });
}

TEST(ModelEvents, SetTwice) {
  expect_caught(Rule::kEvent, "flag MTE2_V 0 is set again", [](Rig&, bool f) {
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    BLAME(SetFlag<HardEvent::MTE2_V>(f ? EVENT_ID0 : EVENT_ID1));
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(f ? EVENT_ID0 : EVENT_ID1);
  });
}

TEST(ModelEvents, LeftUpAtExit) {
  expect_caught(Rule::kEvent, "never waited for", [](Rig&, bool f) {
    BLAME(SetFlag<HardEvent::MTE3_V>(EVENT_ID0));
    if (!f) WaitFlag<HardEvent::MTE3_V>(EVENT_ID0);
  });
}

TEST(ModelEvents, IdThatAQueueHolds) {
  expect_caught(Rule::kEvent, "flag V_MTE2 0 is set again", [](Rig& rig, bool f) {
    auto queue = queue_of(1);
    queue.FreeTensor(queue.AllocTensor<float>());
    const int id = f ? 0 : rig.pipe.FetchEventID<HardEvent::V_MTE2>();
    BLAME(SetFlag<HardEvent::V_MTE2>(id));
    WaitFlag<HardEvent::V_MTE2>(id);
  });
}

TEST(ModelEvents, NineFreedBuffers) {
  expect_caught(Rule::kEvent, "all 8 V_MTE2 ids", [](Rig&, bool f) {
    auto queue = queue_of(f ? 9 : 8);
    for (int i = 0; i < 20; ++i) BLAME(queue.FreeTensor(queue.AllocTensor<float>()));
  });
}

TEST(ModelEvents, BarrierOnTheScalarUnit) {
  expect_caught(Rule::kEvent, "PIPE_S",
                [](Rig&, bool f) { BLAME(f ? PipeBarrier<PIPE_S>() : PipeBarrier<PIPE_ALL>()); });
}

TEST(ModelUnwritten, ComputeOnMoreThanWasLoaded) {
  expect_caught(Rule::kUnwritten, "reads bytes [32, 64)", [](Rig& rig, bool f) {
    const auto tile = scratch<float>(16);
    DataCopy(tile, rig.x, 8);
    set_and_wait<HardEvent::MTE2_V>();
    BLAME(Muls(tile, tile, 2.0F, f ? 16 : 8));
  });
}

TEST(ModelUnwritten, StoreOfOneCellTooMany) {
  expect_caught(Rule::kUnwritten, "reads bytes [20, 24)", [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    Duplicate(tile, 1.0F, 5);
    set_and_wait<HardEvent::V_MTE3>();
    BLAME(DataCopyPad(rig.y, tile, {1, f ? 24U : 20U, 0, 0, 0}));
  });
}

TEST(ModelPipeRaces, ComputeBeforeTheLoadEnds) {
  expect_caught(Rule::kPipeRace, "the write by DataCopy on MTE2", [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    DataCopy(tile, rig.x, 8);
    f ? set_and_wait<HardEvent::V_MTE2>() : set_and_wait<HardEvent::MTE2_V>();
    BLAME(Abs(tile, tile, 8));
  });
}

TEST(ModelPipeRaces, FlagSetBeforeTheWork) {
  expect_caught(Rule::kPipeRace, "the write by Duplicate on V", [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    if (f) SetFlag<HardEvent::V_MTE3>(0);
    Duplicate(tile, 1.0F, 8);
    if (!f) SetFlag<HardEvent::V_MTE3>(0);
    WaitFlag<HardEvent::V_MTE3>(0);
    BLAME(DataCopy(rig.y, tile, 8));
  });
}

TEST(ModelPipeRaces, LoadOverATileThatIsBeingStored) {
  expect_caught(Rule::kPipeRace, "the read by DataCopy on MTE3", [](Rig& rig, bool f) {
    const auto tile = zeros(8);
    DataCopy(rig.y, tile, 8);
    if (!f) set_and_wait<HardEvent::MTE3_MTE2>();
    BLAME(DataCopy(tile, rig.x, 8));
  });
}

TEST(ModelPipeRaces, AQueueOrdersOnlyItsTwoPipes) {
  const auto pass_through = [](Rig& rig, auto queue, bool computes) {
    rig.pipe.InitBuffer(queue, 2, 32);
    for (int i = 0; i < 40; i += 8) {
      auto tile = queue.template AllocTensor<float>();
      DataCopy(tile, rig.x[i], 8);
      queue.EnQue(tile);
      tile = queue.template DeQue<float>();
      BLAME(computes ? Abs(tile, tile, 8) : DataCopy(rig.y[i], tile, 8));
      queue.FreeTensor(tile);
    }
  };
  using In = TQue<TPosition::VECIN, 1>;
  using Bound = TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>;
  expect_caught(Rule::kPipeRace, "DataCopy on MTE3", [&](Rig& rig, bool f) {
    f ? pass_through(rig, In(), false) : pass_through(rig, Bound(), false);
  });
  expect_caught(Rule::kPipeRace, "Abs on V", [&](Rig& rig, bool f) {
    f ? pass_through(rig, Bound(), true) : pass_through(rig, In(), true);
  });
}

TEST(ModelPipeRaces, TwoStoresToTheSameBytes) {
  expect_caught(Rule::kPipeRace, "[16, 32) of its GM allocation", [](Rig& rig, bool f) {
    const auto tile = zeros(8);
    DataCopy(rig.y, tile, 8);
    if (!f) PipeBarrier<PIPE_MTE3>();
    BLAME(DataCopy(rig.y[4], tile, 8));
  });
}

TEST(ModelPipeRaces, LoadOfWhatWasJustStored) {
  expect_caught(Rule::kPipeRace, "the write by DataCopy on MTE3", [](Rig& rig, bool f) {
    DataCopy(rig.y, zeros(8), 8);
    if (!f) set_and_wait<HardEvent::MTE3_MTE2>();
    BLAME(DataCopy(scratch<float>(8), rig.y, 8));
  });
}

TEST(ModelPipeRaces, EventsChain) {
  expect_caught(Rule::kPipeRace, "DataCopy on MTE3", [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    DataCopy(tile, rig.x, 8);
    if (!f) set_and_wait<HardEvent::MTE2_V>();
    set_and_wait<HardEvent::V_MTE3>();
    BLAME(DataCopy(rig.y, tile, 8));
  });
}

TEST(ModelPipeRaces, AutoSyncOrdersVectorInstructions) {
  const Twins twins = [](Rig&, bool f) {
    const auto tile = scratch<float>(8);
    Duplicate(tile, 1.0F, 8);
    if (!f) PipeBarrier<PIPE_V>();
    BLAME(Abs(tile, tile, 8));
  };
  expect_caught(Rule::kPipeRace, "the write by Duplicate on V", twins, kNoAutoSync);
  expect_passes(twins, true, {});
}

TEST(ModelPipeRaces, AutoSyncOrdersTheScalarUnit) {
  const Twins reads = [](Rig& rig, bool f) {
    const auto tile = scratch<float>(8);
    DataCopy(tile, rig.x, 8);
    if (!f) set_and_wait<HardEvent::MTE2_S>();
    BLAME(tile.GetValue(3));
  };
  const Twins writes = [](Rig& rig, bool f) {
    const auto tile = zeros(8);
    tile.SetValue(3, 1);
    if (!f) set_and_wait<HardEvent::S_MTE3>();
    BLAME(DataCopy(rig.y, tile, 8));
  };
  for (const Twins& twins : {reads, writes}) {
    expect_caught(Rule::kPipeRace, "[12, 16) of its UB buffer", twins, kNoAutoSync);
    expect_passes(twins, true, {});
  }
}

TEST(ModelCoreRaces, TailRoundedUpIntoTheNeighboursShare) {
  const Twins twins = [](Rig& rig, bool f) {
    BLAME(DataCopyPad(rig.y[5 * GetBlockIdx()], zeros(8), {1, f ? 32U : 20U, 0, 0, 0}));
  };
  expect_caught(Rule::kCoreRace, "writes bytes [20, 32)", twins, kTwoBlocks);
}

TEST(ModelCoreRaces, ReadAndWriteInEitherOrder) {
  for (const int writer : {0, 1}) {
    const Twins twins = [writer](Rig& rig, bool f) {
      const auto tile = zeros(8);
      const bool writes = GetBlockIdx() == writer;
      if (!f && !writes) SyncAll();
      BLAME(writes ? DataCopy(rig.y, tile, 8) : DataCopy(tile, rig.y, 8));
      if (!f && writes) SyncAll();
    };
    expect_caught(Rule::kCoreRace, "of core 0", twins, kTwoBlocks);
  }
}

TEST(ModelCoreRaces, AtomicStoresMayOverlap) {
  const Twins twins = [](Rig& rig, bool f) {
    if (!f || GetBlockIdx() == 0) SetAtomicAdd<float>();
    BLAME(DataCopy(rig.y, zeros(8), 8));
    SetAtomicNone();
  };
  expect_caught(Rule::kCoreRace, "writes bytes [0, 32)", twins, kTwoBlocks);
}

TEST(ModelDeadlocks, WaitWithNoSet) {
  expect_caught(Rule::kDeadlock, "flag MTE2_V 1, which is not set", [](Rig&, bool f) {
    SetFlag<HardEvent::MTE2_V>(0);
    BLAME(WaitFlag<HardEvent::MTE2_V>(f ? 1 : 0));
  });
}

TEST(ModelDeadlocks, NoFreeBuffer) {
  expect_caught(Rule::kDeadlock, "none of the queue's 2 buffers", [](Rig&, bool f) {
    auto queue = queue_of<TPosition::VECOUT>(2);
    for (int i = 0; i < 3; ++i) {
      const auto tile = BLAME(queue.AllocTensor<float>());
      if (!f) queue.FreeTensor(tile);
    }
  });
}

TEST(ModelDeadlocks, BlockThatReturnsBeforeSyncAll) {
  const Twins twins = [](Rig&, bool f) {
    if (!f || GetBlockIdx() == 1) BLAME(SyncAll());
  };
  expect_caught(Rule::kDeadlock, "waits for 2 blocks", twins, kTwoBlocks);
}

TEST(ModelAssertions, BothForms) {
  expect_caught(Rule::kAssertion, "!f is false", [](Rig&, bool f) { BLAME(ASSERT(!f)); });
  expect_caught(Rule::kAssertion, ": 100% wrong",
                [](Rig&, bool f) { BLAME(ascendc_assert(!f, "%d%% wrong", 100)); });
  expect_caught(Rule::kAssertion, ": no tiles",
                [](Rig&, bool f) { BLAME(ascendc_assert(!f, "no tiles")); });
}

TEST(ModelFindings, IgnoringOneRuleShowsTheNext) {
  const Twins twins = [](Rig& rig, bool f) {
    BLAME(DataCopy(rig.y[f ? 250 : 0], scratch<float>(8), 8));
  };
  expect_caught(Rule::kGmBounds, "[1000, 1032)", twins,
                {.options = {.ignored_rules = {Rule::kUnwritten}}});
  expect_passes(twins, true, {.options = {.ignored_rules = {Rule::kUnwritten, Rule::kGmBounds}}});
}

TEST(ModelFindings, TheFirstLeavesThroughDestructorsThatFindMore) {
  struct FreesTwice {
    ~FreesTwice() {  // NOLINT(bugprone-exception-escape)
      queue.FreeTensor(tile);
      if (faulty) queue.FreeTensor(tile);
    }
    bool faulty;
    TQue<TPosition::VECIN, 1> queue = queue_of(1);
    LocalTensor<float> tile = queue.AllocTensor<float>();
  };
  expect_caught(Rule::kUbBounds, "[0, 512)", [](Rig& rig, bool f) {
    const FreesTwice holder{f};
    BLAME(DataCopy(holder.tile, rig.x, f ? 128 : 64));
  });
}

}  // namespace
}  // namespace restride::test
