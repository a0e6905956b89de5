#include "restride/runtime.h"

#include "api/backends.h"
#include "core/fail.h"
#include "runtime/block_cache.h"
#include "runtime/machine.h"
#include "runtime/threads.h"

namespace restride {

void set_num_threads(std::int64_t count) {
  if (count < 1 || count > runtime::kMaxThreads) {
    fail(ErrorKind::kValue, "set_num_threads", "the count is ", count, ", but must be from 1 to ",
         runtime::kMaxThreads);
  }
  runtime::set_thread_limit(static_cast<int>(count));
}

int get_num_threads() { return runtime::thread_limit(); }

void set_cache_limit(std::int64_t bytes) {
  if (bytes < 0) {
    fail(ErrorKind::kValue, "set_cache_limit", "the limit is ", bytes,
         ", but must not be negative");
  }
  runtime::set_block_cache_limit(static_cast<std::size_t>(bytes));
}

void empty_cache() { runtime::empty_block_cache(); }

Info info() {
  return {RESTRIDE_VERSION, std::string(runtime::isa_name(runtime::chosen_isa())),
          get_num_threads(), backend_names()};
}

}  // namespace restride
