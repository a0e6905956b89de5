#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>

#include "ascend_model/machine/launch_state.h"
#include "ascend_model/machine/queue.h"
#include "ascend_model/machine/reporter.h"
#include "ascend_model/machine/synchronizer.h"
#include "ascend_model/machine/unified_buffer.h"

namespace AscendC {
class TPipe;
}

namespace ascend_model {

/// One vector core. While it lives, it is the core that this thread's Ascend C calls go to.
class Core {
 public:
  /// Adds the elements in `bytes` bytes of `source` to those of `target`.
  using Accumulate = void (*)(std::uint8_t* target, const std::uint8_t* source, std::int64_t bytes);

  Core(LaunchState& launch, int index) : launch(launch), index(index) { running() = this; }
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() { running() = nullptr; }

  static Core& current() {
    if (running() == nullptr) throw std::logic_error("Ascend C was called outside a launch");
    return *running();
  }

  /// Ends the life of every buffer, as TPipe's Reset and destructor do.
  void release_buffers() {
    for (Queue& queue : queues) {
      queue.check_all_freed();
      queue.await_free_events(std::nullopt);
    }
    ub.forget_buffers();
  }

  LaunchState& launch;
  const int index;
  Reporter reporter{launch, index};
  Synchronizer sync{launch, reporter};
  UnifiedBuffer ub;
  std::deque<Queue> queues;
  AscendC::TPipe* pipe = nullptr;
  /// Set while copies to global memory add instead of overwriting.
  Accumulate accumulate = nullptr;
  float dequantize_scale = 1;

 private:
  static Core*& running() {
    thread_local Core* core = nullptr;
    return core;
  }
};

}  // namespace ascend_model
