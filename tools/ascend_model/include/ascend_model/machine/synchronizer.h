#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ascend_model/machine/launch_state.h"
#include "ascend_model/machine/pipe_clocks.h"
#include "ascend_model/machine/reporter.h"

namespace ascend_model {

/// A kind of event: `source` raises the flag and `target` waits for it.
struct Event {
  std::string name() const { return text(name_of(source), "_", name_of(target)); }

  pipe_t source = PIPE_S;
  pipe_t target = PIPE_S;
};

/// The flags, event ids and barriers of one core.
class Synchronizer {
 public:
  Synchronizer(LaunchState& launch, Reporter& reporter) : launch_(launch), reporter_(reporter) {}

  PipeClocks& clocks() { return clocks_; }

  void set(Event event, int id, Site site) {
    Flag* flag = find(event, id, site);
    if (flag == nullptr) return;
    if (flag->raised) {
      reporter_.note(Rule::kEvent, site,
                     text(flag_name(event, id), " is set again with no wait since ", flag->set_at));
    }
    flag->raised = clocks_.after(event.source);
    flag->set_at = site;
  }

  /// `site` is absent for a wait that the kernel did not write, such as TPipe's destructor's.
  void wait(Event event, int id, std::optional<Site> site) {
    Flag* flag = find(event, id, site.value_or(Site{}));
    if (flag == nullptr) return;
    if (!flag->raised) {
      reporter_.note(Rule::kDeadlock, site.value_or(flag->set_at),
                     text("waits for ", flag_name(event, id), ", which is not set"));
      return;
    }
    if (!site || takes_effect(*site)) clocks_.wait(event.target, *flag->raised);
    flag->raised.reset();
  }

  void barrier(pipe_t pipe, Site site) {
    if (takes_effect(site)) drain(pipe);
  }

  void drain(pipe_t pipe) { clocks_.wait(pipe, clocks_.after(pipe)); }

  int lowest_free_id(Event event, Site site) {
    for (int id = 0; id < kEventIds; ++id) {
      if (!flags_[event.source][event.target][id].reserved) return id;
    }
    reporter_.note(Rule::kEvent, site,
                   text("all ", kEventIds, " ", event.name(), " ids are taken"));
    return 0;
  }

  int reserve_id(Event event, Site site) {
    const int id = lowest_free_id(event, site);
    flags_[event.source][event.target][id].reserved = true;
    return id;
  }

  void release_id(Event event, int id, Site site) {
    if (Flag* flag = find(event, id, site)) flag->reserved = false;
  }

  /// A flag that is up at exit would end a wait of the next kernel early.
  void check_all_lowered() {
    for (int kind = 0; kind < kPipes * kPipes; ++kind) {
      const Event event{static_cast<pipe_t>(kind / kPipes), static_cast<pipe_t>(kind % kPipes)};
      for (int id = 0; id < kEventIds; ++id) {
        const Flag& flag = flags_[event.source][event.target][id];
        if (!flag.raised) continue;
        reporter_.note(Rule::kEvent, flag.set_at,
                       text(flag_name(event, id), " is set and never waited for"));
      }
    }
  }

 private:
  struct Flag {
    /// While the flag is up: what its waiter will know to be finished.
    std::optional<Clock> raised;
    Site set_at;
    bool reserved = false;
  };

  static std::string flag_name(Event event, int id) { return text("flag ", event.name(), " ", id); }

  Flag* find(Event event, int id, Site site) {
    if (id >= 0 && id < kEventIds) return &flags_[event.source][event.target][id];
    reporter_.note(Rule::kFieldRange, site,
                   text("the event id is ", id, ", outside 0..", kEventIds - 1));
    return nullptr;
  }

  bool takes_effect(Site site) {
    std::vector<Site>& seen = launch_.counts.sync_sites;
    if (std::find(seen.begin(), seen.end(), site) == seen.end()) seen.push_back(site);
    return launch_.options.dropped_sync != site;
  }

  LaunchState& launch_;
  Reporter& reporter_;
  PipeClocks clocks_;
  std::array<Flag, kEventIds> flags_[kPipes][kPipes];
};

}  // namespace ascend_model
