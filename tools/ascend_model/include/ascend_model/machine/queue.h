#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "ascend_model/machine/reporter.h"
#include "ascend_model/machine/synchronizer.h"
#include "ascend_model/machine/unified_buffer.h"

namespace ascend_model {

/// The state behind a TQue: a pool of buffers and a FIFO, ordered by flags like any others. The
/// core owns it, because a TQue usually dies before the TPipe that waits for its events.
class Queue {
 public:
  Queue(Reporter& reporter, Synchronizer& sync, int depth, Event free_event)
      : reporter_(reporter), sync_(sync), depth_(depth), free_event_(free_event) {}

  void add(Buffer* buffer) {
    buffer->state = Buffer::kFree;
    pool_.push_back({buffer});
  }

  bool is_gone() const { return pool_.empty() || pool_.front().buffer->state == Buffer::kGone; }

  Buffer* allocate(Site site) {
    for (std::size_t tries = 0; tries < pool_.size(); ++tries) {
      Slot& slot = pool_[turn_++ % pool_.size()];
      if (slot.buffer->state != Buffer::kFree) continue;
      await_free_event(slot, site);
      slot.buffer->state = Buffer::kHeld;
      slot.buffer->changed_at = site;
      return slot.buffer;
    }
    reporter_.raise(
        Rule::kDeadlock, site,
        text("AllocTensor waits for ever: none of the queue's ", pool_.size(), " buffers is free"));
    return nullptr;
  }

  void enqueue(Buffer* buffer, Event event, Site site) {
    if (find(buffer, "EnQue", site) == nullptr) return;
    if (buffer->state != Buffer::kHeld) {
      reporter_.raise(Rule::kQueue, site,
                      text("EnQue of a tensor that is ",
                           buffer->state == Buffer::kFree ? "free" : "already enqueued"));
      return;
    }
    if (static_cast<int>(fifo_.size()) >= depth_) {
      reporter_.raise(Rule::kQueue, site,
                      text("EnQue of tensor ", fifo_.size() + 1, " on a queue of depth ", depth_));
    }
    buffer->state = Buffer::kEnqueued;
    fifo_.push_back({buffer, signal(event, site)});
  }

  Buffer* dequeue(Event event, Site site) {
    if (fifo_.empty()) {
      reporter_.raise(Rule::kQueue, site, "DeQue from an empty queue");
      return nullptr;
    }
    const Entry entry = fifo_.front();
    fifo_.erase(fifo_.begin());
    await(event, entry.event_id, site);
    if (entry.buffer->state == Buffer::kEnqueued) entry.buffer->state = Buffer::kHeld;
    return entry.buffer;
  }

  void free(Buffer* buffer, Site site) {
    Slot* slot = find(buffer, "FreeTensor", site);
    if (slot == nullptr) return;
    if (buffer->state == Buffer::kFree) {
      reporter_.note(Rule::kQueue, site,
                     text("FreeTensor of a tensor already freed at ", buffer->changed_at));
      return;
    }
    buffer->state = Buffer::kFree;
    buffer->changed_at = site;
    slot->free_event_id = signal(free_event_, site);
  }

  void await_free_events(std::optional<Site> site) {
    for (Slot& slot : pool_) await_free_event(slot, site);
  }

  void check_all_freed() {
    for (const Slot& slot : pool_) {
      const Buffer& buffer = *slot.buffer;
      if (buffer.state != Buffer::kHeld && buffer.state != Buffer::kEnqueued) continue;
      reporter_.note(Rule::kLeak, buffer.changed_at,
                     text("the tensor of ", buffer.bytes, " bytes allocated here is never freed"));
    }
  }

 private:
  struct Slot {
    Buffer* buffer = nullptr;
    /// Held from FreeTensor until the buffer is next allocated.
    std::optional<int> free_event_id = std::nullopt;
  };

  struct Entry {
    Buffer* buffer;
    int event_id;
  };

  Slot* find(const Buffer* buffer, const char* call, Site site) {
    const auto slot = std::find_if(pool_.begin(), pool_.end(),
                                   [&](const Slot& slot) { return slot.buffer == buffer; });
    if (slot != pool_.end()) return &*slot;
    reporter_.note(Rule::kQueue, site, text(call, " of a tensor that is not from this queue"));
    return nullptr;
  }

  int signal(Event event, Site site) {
    const int id = sync_.reserve_id(event, site);
    sync_.set(event, id, site);
    return id;
  }

  void await(Event event, int id, std::optional<Site> site) {
    sync_.wait(event, id, site);
    sync_.release_id(event, id, site.value_or(Site{}));
  }

  void await_free_event(Slot& slot, std::optional<Site> site) {
    if (slot.free_event_id) await(free_event_, *slot.free_event_id, site);
    slot.free_event_id.reset();
  }

  Reporter& reporter_;
  Synchronizer& sync_;
  int depth_;
  Event free_event_;
  std::vector<Slot> pool_;
  std::vector<Entry> fifo_;
  std::size_t turn_ = 0;
};

}  // namespace ascend_model
