#include "core/fail.h"

#include <charconv>

namespace restride {

void append(std::string& text, std::string_view part) { text += part; }

void append(std::string& text, double number) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, number).ptr);
}

void append(std::string& text, DType dtype) { text += dtype.name(); }

void append(std::string& text, const Layout& layout) {
  text += to_text(layout.dtype, " ", layout.shape, " with strides ", layout.strides,
                  layout.odd_start ? " and an odd start" : "");
}

void append(std::string& text, Span<std::int64_t> dims) {
  text += '(';
  for (std::size_t i = 0; i < dims.size(); ++i) text += to_text(i == 0 ? "" : ", ", dims[i]);
  text += dims.size() == 1 ? ",)" : ")";
}

}  // namespace restride
