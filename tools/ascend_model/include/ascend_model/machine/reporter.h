#pragma once

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "ascend_model/machine/finding.h"
#include "ascend_model/machine/launch_state.h"

namespace ascend_model {

/// Takes one core's findings to its launch. The first is the one that the launch throws.
class Reporter {
 public:
  Reporter(LaunchState& launch, int core) : launch_(launch), core_(core) {}

  /// Records a finding and returns; the kernel stops at its next instruction. This is for the
  /// calls that destructors make, where a throw would end the process.
  void note(Rule rule, Site site, const std::string& detail) {
    const std::vector<Rule>& ignored = launch_.options.ignored_rules;
    if (launch_.failure || std::find(ignored.begin(), ignored.end(), rule) != ignored.end()) return;
    launch_.failure = std::make_exception_ptr(Finding(rule, core_, site, detail));
  }

  /// Stops the kernel. It returns only if the rule is ignored or the kernel is already unwinding.
  void raise(Rule rule, Site site, const std::string& detail) {
    note(rule, site, detail);
    stop_if_failed();
  }

  void stop_if_failed() const {
    if (launch_.failure && std::uncaught_exceptions() == exceptions_at_start_) {
      std::rethrow_exception(launch_.failure);
    }
  }

 private:
  LaunchState& launch_;
  int core_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace ascend_model
