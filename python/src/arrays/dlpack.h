#pragma once

#include <cstdint>

// The parts of the DLPack 1.3 specification that PyTorch's tensors are read and made through.

namespace restride::python::dlpack {

inline constexpr std::uint32_t kMajorVersion = 1;

enum DeviceType : std::int32_t { kCpu = 1, kCuda = 2, kPinnedCpu = 3 };

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Type {
  enum Code : std::uint8_t {
    kInt = 0,
    kUInt = 1,
    kFloat = 2,
    kBFloat = 4,
    kComplex = 5,
    kBool = 6
  };

  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
};

struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_index;
  std::int32_t rank;
  Type type;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In cells.
  std::uint64_t byte_offset;
};

/// Each function returns 0, or else sets a Python error.
struct ExchangeTable {
  Version version;
  const void* older_table;
  const void* allocate;
  const void* export_managed;
  const void* import_managed;
  /// The shape and strides are valid only until other code runs.
  int (*borrow)(void* object, Tensor* tensor);
  int (*current_stream)(std::int32_t device_type, std::int32_t device_index, void** stream);
};

}  // namespace restride::python::dlpack
