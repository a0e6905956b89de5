#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ascend_model {

/// A line of a kernel. As a default argument, `Site::here()` is the line of the call.
struct Site {
  // Builtins, because clang 14 cannot use libstdc++'s std::source_location.
  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  friend bool operator==(Site a, Site b) {
    return a.line == b.line && std::string_view(a.file) == b.file;
  }

  const char* file = "";
  int line = 0;
};

enum class Rule : std::uint8_t {
  kUbBounds,    ///< An access leaves its buffer.
  kGmBounds,    ///< An access leaves its allocation.
  kAlignment,   ///< An address or a length is no multiple of its unit.
  kFieldRange,  ///< A count, length, gap or id is outside what the instruction encodes.
  kDtype,       ///< The chip has no such instruction for this type.
  kUbCapacity,  ///< The buffers do not fit the Unified Buffer.
  kOverlap,     ///< The operands of a vector instruction overlap in part.
  kQueue,       ///< A queue, buffer or TPipe is used in the wrong state.
  kEvent,       ///< A flag is set twice or left up, or the event ids run out.
  kLeak,        ///< A tensor is never freed.
  kUnwritten,   ///< A read of Unified Buffer bytes that nothing wrote.
  kPipeRace,    ///< Two instructions of one core conflict and nothing orders them.
  kCoreRace,    ///< The same, on two cores.
  kDeadlock,    ///< A wait that nothing will end.
  kAssertion,   ///< The kernel's own assertion is false.
};

constexpr const char* name_of(Rule rule) {
  constexpr const char* kNames[] = {"UB out of bounds",   "GM out of bounds",
                                    "alignment",          "field range",
                                    "unsupported dtype",  "UB capacity",
                                    "operand overlap",    "queue misuse",
                                    "event misuse",       "leak",
                                    "unwritten read",     "race between pipes",
                                    "race between cores", "deadlock",
                                    "assertion"};
  return kNames[static_cast<int>(rule)];
}

inline void append(std::string& out, std::string_view part) { out += part; }
inline void append(std::string& out, std::integral auto part) { out += std::to_string(part); }
inline void append(std::string& out, Site site) {
  out.append(site.file).append(":").append(std::to_string(site.line));
}

/// Joins words, integers and sites.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

/// What a launch throws when its kernel breaks a rule.
class Finding : public std::runtime_error {
 public:
  Finding(Rule rule, int core, Site site, const std::string& detail)
      : std::runtime_error(text(site, ": ", name_of(rule), " on core ", core, ": ", detail)),
        rule_(rule),
        core_(core),
        site_(site) {}

  Rule rule() const { return rule_; }
  int core() const { return core_; }
  Site site() const { return site_; }

 private:
  Rule rule_;
  int core_;
  Site site_;
};

}  // namespace ascend_model
