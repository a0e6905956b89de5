#pragma once

#include <cstdint>

#include "ascend_model/api/sync.h"
#include "ascend_model/api/tensors.h"
#include "ascend_model/machine/core.h"

namespace AscendC {

enum class TPosition : std::uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC
};
using QuePosition = TPosition;

}  // namespace AscendC

namespace ascend_model {

/// The event that carries a tensor from one position to the next. Freeing it takes the reverse.
template <AscendC::TPosition kFrom, AscendC::TPosition kTo>
constexpr Event forward_event() {
  using Position = AscendC::TPosition;
  if constexpr (kFrom == Position::GM && kTo == Position::VECIN) {
    return {PIPE_MTE2, PIPE_V};
  } else if constexpr (kFrom == Position::VECOUT && kTo == Position::GM) {
    return {PIPE_V, PIPE_MTE3};
  } else if constexpr (kFrom == Position::VECIN && kTo == Position::VECOUT) {
    return {PIPE_MTE2, PIPE_MTE3};
  } else {
    static_assert(kFrom == Position::VECCALC && kTo == Position::VECCALC,
                  "the model has no queue between these positions");
    return {PIPE_V, PIPE_V};
  }
}

template <class T>
AscendC::LocalTensor<T> view_of(Buffer* buffer) {
  return {{buffer, 0}, buffer == nullptr ? 0 : buffer->bytes};
}

}  // namespace ascend_model

namespace AscendC {

template <TPosition kSource, TPosition kTarget, std::int32_t kDepth, auto kMask = 0>
class TQueBind {
  static_assert(kDepth > 0, "the model has no in-place queues, which depth 0 selects");
  using Site = ascend_model::Site;

 public:
  template <class T>
  LocalTensor<T> AllocTensor(Site site = Site::here()) {
    return ascend_model::view_of<T>(is_ready("AllocTensor", site) ? queue_->allocate(site)
                                                                  : nullptr);
  }

  template <class T>
  bool EnQue(const LocalTensor<T>& tensor, Site site = Site::here()) {
    return EnQue<kSource, kTarget>(tensor, site);
  }

  template <TPosition kFrom, TPosition kTo, class T>
  bool EnQue(const LocalTensor<T>& tensor, Site site = Site::here()) {
    if (!is_ready("EnQue", site)) return false;
    queue_->enqueue(tensor.address().buffer, ascend_model::forward_event<kFrom, kTo>(), site);
    return true;
  }

  template <class T>
  LocalTensor<T> DeQue(Site site = Site::here()) {
    return DeQue<kSource, kTarget, T>(site);
  }

  template <TPosition kFrom, TPosition kTo, class T>
  LocalTensor<T> DeQue(Site site = Site::here()) {
    if (!is_ready("DeQue", site)) return {};
    return ascend_model::view_of<T>(
        queue_->dequeue(ascend_model::forward_event<kFrom, kTo>(), site));
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& tensor, Site site = Site::here()) {
    if (is_ready("FreeTensor", site)) queue_->free(tensor.address().buffer, site);
  }

  void FreeAllEvent(Site site = Site::here()) {
    if (queue_ != nullptr) queue_->await_free_events(site);
  }

 private:
  friend class TPipe;

  bool is_ready(const char* call, Site site) const {
    if (queue_ != nullptr && !queue_->is_gone()) return true;
    ascend_model::Core::current().reporter.note(
        ascend_model::Rule::kQueue, site,
        ascend_model::text(call, " on a queue with no InitBuffer"));
    return false;
  }

  ascend_model::Queue* queue_ = nullptr;
};

template <TPosition kPosition, std::int32_t kDepth, auto kMask = 0>
class TQue
    : public TQueBind<kPosition == TPosition::VECIN ? TPosition::GM : kPosition,
                      kPosition == TPosition::VECOUT ? TPosition::GM : kPosition, kDepth, kMask> {};

/// Scratch memory, with no synchronisation.
template <TPosition kPosition = TPosition::VECCALC>
class TBuf {
  static_assert(kPosition >= TPosition::VECIN, "the model has no matrix unit");
  using Site = ascend_model::Site;

 public:
  template <class T>
  LocalTensor<T> Get(Site site = Site::here()) const {
    return part<T>(0, buffer_ == nullptr ? 0 : buffer_->bytes, site);
  }

  template <class T>
  LocalTensor<T> Get(std::uint32_t size, Site site = Site::here()) const {
    return GetWithOffset<T>(size, 0, site);
  }

  template <class T>
  LocalTensor<T> GetWithOffset(std::uint32_t size, std::uint32_t byte_offset,
                               Site site = Site::here()) const {
    return part<T>(byte_offset, size * ascend_model::kSizeOf<T>, site);
  }

  template <class T>
  void FreeTensor(const LocalTensor<T>& /*tensor*/) {}

 private:
  friend class TPipe;

  template <class T>
  LocalTensor<T> part(std::int64_t offset, std::int64_t bytes, Site site) const {
    using ascend_model::Rule;
    ascend_model::Reporter& reporter = ascend_model::Core::current().reporter;
    if (buffer_ == nullptr) {
      reporter.raise(Rule::kQueue, site, "Get on a TBuf with no InitBuffer");
    } else if (offset + bytes > buffer_->bytes) {
      reporter.raise(Rule::kUbBounds, site,
                     ascend_model::text("Get asks for bytes [", offset, ", ", offset + bytes,
                                        ") of a buffer of ", buffer_->bytes, " bytes"));
    }
    return {{buffer_, offset}, bytes};
  }

  ascend_model::Buffer* buffer_ = nullptr;
};

/// Hands out the core's Unified Buffer and event ids.
class TPipe {
  using Site = ascend_model::Site;
  using Rule = ascend_model::Rule;

 public:
  TPipe(Site site = Site::here()) {
    if (core_.pipe != nullptr) core_.reporter.note(Rule::kQueue, site, "a second TPipe is live");
    core_.pipe = this;
  }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;
  ~TPipe() { Destroy(); }

  template <TPosition kSource, TPosition kTarget, std::int32_t kDepth, auto kMask>
  bool InitBuffer(TQueBind<kSource, kTarget, kDepth, kMask>& queue, std::uint8_t count,
                  std::uint32_t bytes, Site site = Site::here()) {
    const ascend_model::Event forward = ascend_model::forward_event<kSource, kTarget>();
    check_request(count, bytes, site);
    queue.queue_ = &core_.queues.emplace_back(core_.reporter, core_.sync, kDepth,
                                              ascend_model::Event{forward.target, forward.source});
    for (int i = 0; i < count; ++i) queue.queue_->add(reserve(bytes));
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, std::uint32_t bytes, Site site = Site::here()) {
    check_request(1, bytes, site);
    buffer.buffer_ = reserve(bytes);
    return true;
  }

  void Reset() { core_.release_buffers(); }

  void Destroy() {
    if (core_.pipe != this) return;
    Reset();
    core_.sync.drain(PIPE_ALL);
    core_.pipe = nullptr;
  }

  TEventID FetchEventID(HardEvent event, Site site = Site::here()) {
    return static_cast<TEventID>(core_.sync.lowest_free_id(ascend_model::event_of(event), site));
  }

  template <HardEvent kEvent>
  TEventID FetchEventID(Site site = Site::here()) {
    return FetchEventID(kEvent, site);
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(Site site = Site::here()) {
    return static_cast<TEventID>(core_.sync.reserve_id(ascend_model::event_of(kEvent), site));
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, Site site = Site::here()) {
    core_.sync.release_id(ascend_model::event_of(kEvent), id, site);
  }

 private:
  static constexpr int kMostBuffers = 64;

  void check_request(int count, std::int64_t bytes, Site site) {
    const ascend_model::Instruction call(PIPE_S, "InitBuffer", site);
    call.check_range("num", count, 1, kMostBuffers);
    call.check_range("len", bytes, 1, UINT32_MAX);
    call.check_range("buffers in all", core_.ub.buffer_count() + count, 1, kMostBuffers);
    const std::int64_t total =
        core_.ub.reserved_bytes() + count * ascend_model::round_up_to_block(bytes);
    const std::int64_t capacity = ascend_model::ub_capacity(call.chip());
    if (total <= capacity) return;
    call.raise(Rule::kUbCapacity,
               ascend_model::text("brings the buffers to ", total, " bytes, but ",
                                  name_of(call.chip()), " has ", capacity));
  }

  ascend_model::Buffer* reserve(std::int64_t bytes) {
    return core_.ub.reserve(ascend_model::round_up_to_block(bytes));
  }

  ascend_model::Core& core_ = ascend_model::Core::current();
};

}  // namespace AscendC

/// Kernels call this both with and without `AscendC::`.
inline AscendC::TPipe* GetTPipePtr(ascend_model::Site site = ascend_model::Site::here()) {
  ascend_model::Core& core = ascend_model::Core::current();
  if (core.pipe == nullptr) {
    core.reporter.raise(ascend_model::Rule::kQueue, site, "GetTPipePtr with no live TPipe");
  }
  return core.pipe;
}

namespace AscendC {
using ::GetTPipePtr;  // NOLINT(misc-unused-using-decls)
}
