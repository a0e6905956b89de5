#include "runtime/control_groups.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/arithmetic.h"

namespace restride::runtime {
namespace {

bool lists(const std::string& comma_separated, const std::string& name) {
  return ("," + comma_separated + ",").find("," + name + ",") != std::string::npos;
}

/// The path of the process's group for a version 1 controller, or for version 2 if that is "".
std::string own_group(const std::string& root, const std::string& controller) {
  // A line reads "4:cpu,cpuacct:/slurm/job_7". Version 2 lists no controllers.
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (lists(controllers, controller)) return path;
  }
  return "";
}

/// The least of `limit(folder)` over the folders of the process's group and those above it.
template <class Limit>
std::int64_t least_limit(const std::string& root, const std::string& controller, Limit limit) {
  const std::string group = own_group(root, controller);
  std::int64_t least = kUnlimited;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped, mounted_group, folder, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mounted_group >> folder;
    std::istringstream(line.substr(line.find(" - ") + 1)) >> skipped >> type >> skipped >> options;
    if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists(options, controller)) {
      continue;
    }
    // A container may mount just its own part of the hierarchy.
    if (mounted_group == "/") mounted_group.clear();
    const bool is_inside = (group + "/").starts_with(mounted_group + "/");
    std::string below = is_inside ? group.substr(mounted_group.size()) : "";
    folder.insert(0, root);
    for (; below.starts_with('/'); below.erase(below.rfind('/'))) {
      least = std::min(least, limit(folder + below));
    }
    least = std::min(least, limit(folder));
  }
  return least;
}

std::int64_t cores_of(std::int64_t quota, std::int64_t period) {
  return quota > 0 && quota != kUnlimited && period > 0 ? ceil_div(quota, period) : kUnlimited;
}

}  // namespace

std::int64_t read_limit(const std::string& path) {
  std::int64_t number = 0;
  return std::ifstream(path) >> number && number > 0 ? number : kUnlimited;
}

std::int64_t quota_cores(const std::string& root) {
  const auto version_1 = [](const std::string& folder) {
    return cores_of(read_limit(folder + "/cpu.cfs_quota_us"),
                    read_limit(folder + "/cpu.cfs_period_us"));
  };
  const auto version_2 = [](const std::string& folder) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(folder + "/cpu.max") >> quota >> period;
    return cores_of(quota, period);
  };
  return std::min(least_limit(root, "cpu", version_1), least_limit(root, "", version_2));
}

std::int64_t memory_limit_bytes(const std::string& root) {
  const auto in_file = [](const char* name) {
    return [name](const std::string& folder) { return read_limit(folder + name); };
  };
  return std::min(least_limit(root, "memory", in_file("/memory.limit_in_bytes")),
                  least_limit(root, "", in_file("/memory.max")));
}

}  // namespace restride::runtime
