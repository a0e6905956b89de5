#include "restride/dtype.h"

#include <iterator>
#include <limits>

#include "core/fail.h"

namespace restride {
namespace {

constexpr const char* kNames[] = {
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float8_e4m3",
    "float8_e3m4",
    "float8_e4m3b11fnuz",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
    "float4_e2m1fn_x2",
    "float4_e2m1fn_packed",
};
static_assert(std::size(kNames) == DType::kOpaque);

}  // namespace

DType DType::opaque(std::int64_t bytes) {
  if (bytes < 0 || bytes > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorKind::kValue, "opaque", "bytes is ", bytes, ", but must be from 0 to 2^31 - 1");
  }
  DType dtype(kOpaque);
  dtype.size_ = static_cast<std::int32_t>(bytes);
  return dtype;
}

std::string DType::name() const {
  return kind_ < kOpaque ? kNames[kind_] : to_text("opaque(", size_, ")");
}

}  // namespace restride
