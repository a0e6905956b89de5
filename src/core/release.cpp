#include "core/release.h"

#include <utility>
#include <vector>

namespace restride {
namespace {

constexpr int kMaxDepth = 32;

using Waiting = std::vector<std::shared_ptr<const void>>;

constinit thread_local int depth = 0;
/// It lives in the frame of the outermost call.
constinit thread_local Waiting* waiting = nullptr;

}  // namespace

void release(std::shared_ptr<const void> object) noexcept {
  if (object.use_count() != 1) return;
  if (depth == kMaxDepth) return waiting->push_back(std::move(object));
  if (depth++ > 0) {
    object.reset();
  } else {
    Waiting own;
    waiting = &own;
    for (object.reset(); !own.empty(); object.reset()) {
      object = std::move(own.back());
      own.pop_back();
    }
    waiting = nullptr;
  }
  --depth;
}

}  // namespace restride
