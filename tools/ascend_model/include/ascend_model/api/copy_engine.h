#pragma once

// What the copy instructions do, in bytes. copy.h gives them their typed signatures.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "ascend_model/api/copy_params.h"
#include "ascend_model/machine/instruction.h"

namespace ascend_model {

inline constexpr std::int64_t kMostBursts = 4095;
inline constexpr std::int64_t kLongestPaddedBurst = (1 << 21) - 1;

/// The fields of a copy, wide enough to hold any value that a kernel can pass.
struct CopyFields {
  template <class Params>
  static CopyFields of(const Params& params) {
    return {params.blockCount, params.blockLen, params.srcStride, params.dstStride};
  }

  bool is_empty() const { return count == 0 || length == 0; }

  std::int64_t count;
  std::int64_t length;
  std::int64_t src_gap;
  std::int64_t dst_gap;
};

inline void check_copyable(const Instruction& instruction, std::int64_t element_bytes) {
  if (element_bytes <= 8 && 8 % element_bytes == 0) return;
  instruction.raise(Rule::kDtype, text("does not take elements of ", element_bytes, " bytes"));
}

/// Moves bursts of `from.bytes`, or adds them if this is a store in atomic mode.
template <class Target, class Source>
void move_bursts(Instruction& instruction, Target target, Bursts to, Source source, Bursts from) {
  const std::uint8_t* in = instruction.touch(source, from, Access::kRead);
  std::uint8_t* out = instruction.touch(target, to, Access::kWrite);
  if (in == nullptr || out == nullptr) return;
  const Core::Accumulate accumulate =
      std::is_same_v<Target, GmAddress> ? instruction.core().accumulate : nullptr;
  for (std::int64_t burst = 0; burst < from.count; ++burst) {
    if (accumulate != nullptr) {
      accumulate(out + burst * to.pitch, in + burst * from.pitch, from.bytes);
    } else {
      std::memmove(out + burst * to.pitch, in + burst * from.pitch, from.bytes);
    }
  }
}

/// Checks a copy's operand for what is particular to its side.
inline void check_address(const Instruction& /*instruction*/, UbAddress /*address*/,
                          std::int64_t /*element_bytes*/) {}
inline void check_address(const Instruction& instruction, GmAddress address,
                          std::int64_t element_bytes) {
  instruction.check_multiple("a GM address", address_of(address.origin) + address.offset,
                             element_bytes);
}

/// Within the Unified Buffer, a copy may land exactly on its source but not on part of it.
inline void check_disjoint(const Instruction& instruction, UbAddress target, Bursts to,
                           UbAddress source, Bursts from) {
  if (target.buffer != source.buffer) return;
  if (target.offset == source.offset && (to.count == 1 || to.pitch == from.pitch)) return;
  for (std::int64_t written = 0, read = 0; written < to.count && read < from.count;) {
    const std::int64_t out = target.offset + written * to.pitch;
    const std::int64_t in = source.offset + read * from.pitch;
    if (out < in + from.bytes && in < out + to.bytes) {
      instruction.raise(Rule::kOverlap, text("writes ", to.bytes, " bytes at ", out, " and reads ",
                                             from.bytes, " at ", in, " of the same buffer"));
      return;
    }
    ++(out < in ? written : read);
  }
}

template <class Target, class Source>
inline constexpr pipe_t kCopyPipe = std::is_same_v<Source, GmAddress>   ? PIPE_MTE2
                                    : std::is_same_v<Target, GmAddress> ? PIPE_MTE3
                                                                        : PIPE_V;

/// DataCopy, whose lengths and gaps count blocks.
template <class Target, class Source>
void copy_blocks(Instruction& instruction, Target target, Source source, std::int64_t element_bytes,
                 CopyFields fields) {
  check_copyable(instruction, element_bytes);
  instruction.check_range("blockCount", fields.count, 0, kMostBursts);
  if (fields.is_empty()) return;
  check_address(instruction, target, element_bytes);
  check_address(instruction, source, element_bytes);
  const std::int64_t bytes = fields.length * kBlockBytes;
  const Bursts to{bytes, fields.count, bytes + fields.dst_gap * kBlockBytes};
  const Bursts from{bytes, fields.count, bytes + fields.src_gap * kBlockBytes};
  if constexpr (kCopyPipe<Target, Source> == PIPE_V) {
    check_disjoint(instruction, target, to, source, from);
  }
  move_bursts(instruction, target, to, source, from);
}

template <class Target, class Source>
void copy_blocks(Target target, Source source, std::int64_t element_bytes, CopyFields fields,
                 Site site) {
  Instruction instruction(kCopyPipe<Target, Source>, "DataCopy", site);
  copy_blocks(instruction, target, source, element_bytes, fields);
}

template <class Target, class Source>
void copy_elements(Target target, Source source, std::int64_t element_bytes, std::int64_t count,
                   Site site) {
  Instruction instruction(kCopyPipe<Target, Source>, "DataCopy", site);
  // The device would round the length down and say nothing.
  instruction.check_multiple("a length in bytes", count * element_bytes, kBlockBytes);
  copy_blocks(instruction, target, source, element_bytes,
              {1, count * element_bytes / kBlockBytes, 0, 0});
}

/// Checks the fields of a DataCopyPad, and returns whether there is anything to copy.
inline bool check_padded_copy(const Instruction& instruction, std::int64_t element_bytes,
                              CopyFields fields, pipe_t pipe) {
  const bool is_a2 = instruction.chip() == Chip::kA2;
  const bool is_load = pipe == PIPE_MTE2;
  check_copyable(instruction, element_bytes);
  instruction.check_range("blockCount", fields.count, 0, kMostBursts);
  instruction.check_range("blockLen", fields.length, 0, kLongestPaddedBurst);
  instruction.check_multiple("blockLen", fields.length, element_bytes);
  return !fields.is_empty() &&
         instruction.check_range(
             is_load ? "srcStride" : "dstStride", is_load ? fields.src_gap : fields.dst_gap,
             is_load && !is_a2 ? -fields.length : 0, (std::int64_t{1} << (is_a2 ? 32 : 40)) - 1) &&
         instruction.check_range(is_load ? "dstStride" : "srcStride",
                                 is_load ? fields.dst_gap : fields.src_gap, 0,
                                 is_a2 ? UINT32_MAX : UINT16_MAX);
}

inline void load_padded(UbAddress target, GmAddress source, std::int64_t element_bytes,
                        CopyFields fields, const AscendC::DataCopyPadParams& padding, Site site) {
  Instruction instruction(PIPE_MTE2, "DataCopyPad", site);
  if (!check_padded_copy(instruction, element_bytes, fields, PIPE_MTE2)) return;
  instruction.check_range("leftPadding", padding.leftPadding, 0, kBlockBytes / element_bytes);
  instruction.check_range("rightPadding", padding.rightPadding, 0, kBlockBytes / element_bytes);
  if (element_bytes == 8) {
    instruction.check_range("the bits of an 8-byte paddingValue",
                            static_cast<std::int64_t>(padding.paddingValue), 0, 0);
  }
  const std::int64_t left = padding.leftPadding * element_bytes;
  const std::int64_t right = padding.rightPadding * element_bytes;
  const std::int64_t width = round_up_to_block(left + fields.length + right);
  const Bursts from{fields.length, fields.count, fields.length + fields.src_gap};
  const Bursts to{width, fields.count, width + fields.dst_gap * kBlockBytes};
  const std::uint8_t* in = instruction.touch(source, from, Access::kRead);
  std::uint8_t* out = instruction.touch(target, to, Access::kWrite);
  if (in == nullptr || out == nullptr) return;

  std::uint8_t filler[2 * kBlockBytes];
  std::memset(filler, kPoison, sizeof filler);
  if (padding.isPad && left + right > 0) {
    for (std::int64_t i = 0; i < 2 * kBlockBytes; ++i) {
      filler[i] = static_cast<std::uint8_t>(padding.paddingValue >> (i % element_bytes % 8 * 8));
    }
  }
  const auto fill = [&](std::uint8_t* first, std::int64_t bytes) {
    std::memcpy(first, filler, std::min<std::int64_t>(bytes, sizeof filler));
  };
  for (std::int64_t burst = 0; burst < fields.count; ++burst) {
    std::uint8_t* row = out + burst * to.pitch;
    fill(row, left);
    std::memcpy(row + left, in + burst * from.pitch, fields.length);
    fill(row + left + fields.length, width - left - fields.length);
  }
}

inline void store_padded(GmAddress target, UbAddress source, std::int64_t element_bytes,
                         CopyFields fields, Site site) {
  Instruction instruction(PIPE_MTE3, "DataCopyPad", site);
  if (!check_padded_copy(instruction, element_bytes, fields, PIPE_MTE3)) return;
  const std::int64_t ub_pitch = round_up_to_block(fields.length) + fields.src_gap * kBlockBytes;
  move_bursts(instruction, target, {fields.length, fields.count, fields.length + fields.dst_gap},
              source, {fields.length, fields.count, ub_pitch});
}

}  // namespace ascend_model
