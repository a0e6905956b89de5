#pragma once

// What a kernel's entry function uses: its block, its tiling, its workspace and assertions.

#include <cstdint>
#include <cstdio>
#include <string>

#include "ascend_model/api/target.h"
#include "ascend_model/api/tensors.h"

namespace ascend_model {

template <class... Arguments>
void fail_assertion(Site site, const char* condition, const char* format = "",
                    Arguments... arguments) {
  std::string message = format;
  if constexpr (sizeof...(arguments) > 0) {
    char formatted[512];
    std::snprintf(formatted, sizeof formatted, format, arguments...);
    message = formatted;
  }
  Core::current().reporter.raise(
      Rule::kAssertion, site, text(condition, " is false", message.empty() ? "" : ": ", message));
}

}  // namespace ascend_model

namespace AscendC {

inline std::int64_t GetBlockIdx() { return ascend_model::Core::current().index; }
inline std::int64_t GetBlockNum() { return ascend_model::Core::current().launch.blocks; }

/// As in the vendor's CPU debugger, there is no system workspace to skip.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace; }
inline void SetSysWorkspace(GM_ADDR /*workspace*/) {}

}  // namespace AscendC

#define ascendc_assert(condition, ...)                                        \
  ((condition) ? void()                                                       \
               : ::ascend_model::fail_assertion(::ascend_model::Site::here(), \
                                                #condition __VA_OPT__(, ) __VA_ARGS__))
#define ASSERT(...) ascendc_assert(__VA_ARGS__)

#define TILING_KEY_IS(key) \
  (::ascend_model::Core::current().launch.options.tiling_key == static_cast<std::uint64_t>(key))
#define KERNEL_TASK_TYPE_DEFAULT(type)

// Kernels write the following with and without a semicolon. A test may bring its own of the two
// that the vendor's build generates.
// NOLINTBEGIN(bugprone-macro-parentheses)
#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(Type, name, pointer)                          \
  Type name;                                                                      \
  ::ascend_model::read_argument("GET_TILING_DATA", {pointer}, &name, sizeof name, \
                                ::ascend_model::Site::here());
#endif
#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(DefaultTilingData, name, pointer)
#endif

/// A kernel that registers no type needs its driver to declare DefaultTilingData.
#define REGISTER_TILING_DEFAULT(...) using DefaultTilingData [[maybe_unused]] = __VA_ARGS__;
#define REGISTER_NONE_TILING
// NOLINTEND(bugprone-macro-parentheses)
