#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "restride/error.h"
#include "restride/span.h"
#include "restride/tensor.h"

namespace restride {

void append(std::string& text, std::string_view part);
void append(std::string& text, double number);
void append(std::string& text, DType dtype);
void append(std::string& text, const Layout& layout);

/// As a Python tuple: "(2, 5)".
void append(std::string& text, Span<std::int64_t> dims);

template <std::integral T>
void append(std::string& text, T number) {
  text += std::to_string(number);
}

template <class... Parts>
std::string to_text(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// Throws "op: parts...".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, std::string_view op,
                                                 const Parts&... parts) {
  throw Error(kind, to_text(op, ": ", parts...));
}

}  // namespace restride
