#include "runtime/forks.h"

#include <pthread.h>

#include <atomic>
#include <fstream>
#include <sstream>
#include <string>

namespace restride::runtime {
namespace {

std::atomic<Origin>& origin() {
  static std::atomic<Origin> known = [] {
    pthread_atfork(nullptr, nullptr, [] { known = Origin::kFork; });
    std::string stat;
    std::getline(std::ifstream("/proc/self/stat"), stat);
    return origin_in(stat);
  }();
  return known;
}

// Asking as the library loads installs the handler before any fork that follows.
[[maybe_unused]] const Origin origin_at_load = origin();

}  // namespace

Origin origin_in(const std::string& stat) {
  constexpr unsigned kForkedWithoutExec = 0x40;
  // The flags are the seventh field after the name, which may itself hold spaces.
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  // Sandboxes such as gVisor report no flags at all.
  if (flags == 0) return Origin::kUnknown;
  return (flags & kForkedWithoutExec) != 0 ? Origin::kFork : Origin::kExec;
}

bool is_forked_child() { return origin() == Origin::kFork; }

bool may_be_forked_child() { return origin() != Origin::kExec; }

}  // namespace restride::runtime
