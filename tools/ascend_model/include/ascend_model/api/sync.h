#pragma once

#include <cstdint>

#include "ascend_model/api/tensors.h"
#include "ascend_model/machine/core.h"

enum event_t : std::uint8_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7,
};

namespace AscendC {

using TEventID = std::int8_t;

/// Numbered as source * 4 + target, in the order of pipe_t.
enum class HardEvent : std::uint8_t {
  S_V = 1,
  S_MTE2,
  S_MTE3,
  V_S,
  V_V,
  V_MTE2,
  V_MTE3,
  MTE2_S,
  MTE2_V,
  MTE2_MTE3 = 11,
  MTE3_S,
  MTE3_V,
  MTE3_MTE2,
};

enum class CacheLine : std::uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : std::uint8_t { CACHELINE_ALL, CACHELINE_OUT };

}  // namespace AscendC

namespace ascend_model {

constexpr Event event_of(AscendC::HardEvent event) {
  const int number = static_cast<int>(event);
  return {static_cast<pipe_t>(number / kPipes), static_cast<pipe_t>(number % kPipes)};
}

/// Drains this core, then waits for blocks 0 to `party` - 1.
inline void meet_other_cores(int party, Site site) {
  Core& core = Core::current();
  core.reporter.stop_if_failed();
  core.sync.drain(PIPE_ALL);
  if (!core.launch.scheduler.meet(core.index, party, core.launch.last_serial())) {
    core.reporter.note(Rule::kDeadlock, site,
                       text("SyncAll waits for ", party, " blocks, and not all of them arrive"));
  }
  core.reporter.stop_if_failed();
}

}  // namespace ascend_model

namespace AscendC {

template <HardEvent kEvent>
void SetFlag(std::int32_t id, ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::Core::current().sync.set(ascend_model::event_of(kEvent), id, site);
}

template <HardEvent kEvent>
void WaitFlag(std::int32_t id, ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::Core::current().sync.wait(ascend_model::event_of(kEvent), id, site);
}

template <pipe_t kPipe>
void PipeBarrier(ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::Core& core = ascend_model::Core::current();
  if (kPipe == PIPE_S) {
    core.reporter.note(ascend_model::Rule::kEvent, site, "PipeBarrier does not take PIPE_S");
  }
  core.sync.barrier(kPipe, site);
}

template <bool kIsAivOnly = true>
void SyncAll(ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::meet_other_cores(ascend_model::Core::current().launch.blocks, site);
}

/// The polling form. Its two areas are checked for size and otherwise left alone.
template <bool kIsAivOnly = true>
void SyncAll(const GlobalTensor<std::int32_t>& gm, const LocalTensor<std::int32_t>& ub,
             std::int32_t used_cores = 0, ascend_model::Site site = ascend_model::Site::here()) {
  using ascend_model::Access;
  ascend_model::Core& core = ascend_model::Core::current();
  core.sync.drain(PIPE_ALL);
  ascend_model::Instruction instruction(PIPE_S, "SyncAll", site);
  if (!instruction.check_range("usedCores", used_cores, 0, core.launch.blocks)) return;
  const int party = used_cores == 0 ? core.launch.blocks : used_cores;
  instruction.touch(gm.address(), {party * ascend_model::kBlockBytes}, Access::kRead);
  instruction.touch(ub.address(), {party * ascend_model::kBlockBytes}, Access::kWrite);
  core.sync.drain(PIPE_ALL);
  if (core.index < party) ascend_model::meet_other_cores(party, site);
}

/// The model has no scalar cache.
template <class T, CacheLine kLines, DcciDst kTarget = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& /*tensor*/) {}

}  // namespace AscendC
