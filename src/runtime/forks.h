#pragma once

#include <string>

namespace restride::runtime {

/// How the process began.
enum class Origin { kExec, kFork, kUnknown };

/// `stat` is the text of /proc/self/stat.
Origin origin_in(const std::string& stat);

/// Whether the process is known to have been forked, and has not called exec since.
bool is_forked_child();

/// Also true where the system cannot tell of a fork that came before this library was loaded.
bool may_be_forked_child();

}  // namespace restride::runtime
