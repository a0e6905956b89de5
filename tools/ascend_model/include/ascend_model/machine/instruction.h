#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "ascend_model/machine/core.h"
#include "ascend_model/machine/global_memory.h"

namespace ascend_model {

enum class Access : std::uint8_t {
  kRead,
  kWrite,
  /// Through a reference, which the model cannot follow: it races as a read, and leaves the bytes
  /// written.
  kUnknown,
};

/// The bytes of one operand: `count` runs of `bytes`, whose starts are `pitch` >= 0 apart.
struct Bursts {
  std::int64_t span() const { return (count - 1) * pitch + bytes; }

  std::int64_t bytes = 0;
  std::int64_t count = 1;
  std::int64_t pitch = 0;
};

/// A place in global memory: what a GlobalTensor is, less its type.
struct GmAddress {
  /// The pointer given to SetGlobalBuffer, which says what allocation the kernel meant.
  const void* origin = nullptr;
  std::int64_t offset = 0;
};

/// One instruction as it is issued, with the checks on its fields and operands. A check that fails
/// throws; if it returns false or null instead, its rule is being ignored.
class Instruction {
 public:
  Instruction(pipe_t pipe, const char* name, Site site)
      : core_(Core::current()),
        self_{name, site, core_.index, pipe, pipe == PIPE_MTE3 && core_.accumulate != nullptr} {
    core_.reporter.stop_if_failed();
    core_.launch.issued.push_back(self_);
    serial_ = core_.launch.last_serial();
    core_.sync.clocks().issue(pipe, serial_);
    if (pipe == PIPE_V) ++core_.launch.counts.vector_instructions;
  }

  Core& core() const { return core_; }
  Chip chip() const { return core_.launch.chip; }

  void raise(Rule rule, const std::string& detail) const {
    core_.reporter.raise(rule, self_.site, text(self_.name, " ", detail));
  }

  bool check_range(const char* field, std::int64_t value, std::int64_t least,
                   std::int64_t most) const {
    if (value >= least && value <= most) return true;
    raise(Rule::kFieldRange, text("has ", field, " = ", value, ", outside ", least, "..", most,
                                  " on ", name_of(chip())));
    return false;
  }

  void check_multiple(const char* what, std::int64_t value, std::int64_t unit) const {
    if (value % unit == 0) return;
    raise(Rule::kAlignment, text("has ", what, " = ", value, ", not a multiple of ", unit));
  }

  /// Checks and records an access to the Unified Buffer, and returns its first byte.
  std::uint8_t* touch(UbAddress address, Bursts bursts, Access access) {
    if (!check_usable(address.buffer)) return nullptr;
    const std::int64_t first = address.buffer->offset + address.offset;
    if (self_.pipe != PIPE_S) check_multiple("a UB byte offset", address.offset, kBlockBytes);
    if (address.offset + bursts.span() > address.buffer->bytes) {
      raise(Rule::kUbBounds, text(describe(access, address.offset, bursts.span()),
                                  " of a buffer of ", address.buffer->bytes, " bytes"));
    }
    if (first + bursts.span() > UnifiedBuffer::kModelledBytes) return nullptr;
    record(core_.ub.history(), {"its UB buffer", address.buffer->offset, true}, first, bursts,
           access);
    return core_.ub.data() + first;
  }

  /// Checks, records and counts an access to global memory, and returns its first byte.
  std::uint8_t* touch(GmAddress address, Bursts bursts, Access access) {
    const std::int64_t first = address_of(address.origin) + address.offset;
    std::optional<Allocation> allocation =
        GlobalMemory::instance().find(address_of(address.origin));
    if (!allocation) allocation = GlobalMemory::instance().find(first);
    if (!allocation) {
      raise(Rule::kGmBounds, text("touches ", bursts.span(), " bytes at address ", first,
                                  ", which is in no allocation"));
      return nullptr;
    }
    const std::int64_t offset = first - allocation->address;
    const std::int64_t excess = offset + bursts.span() - allocation->bytes;
    if (offset < 0 || excess > (core_.launch.options.gm_slack ? allocation->slack_bytes : 0)) {
      raise(Rule::kGmBounds, text(describe(access, offset, bursts.span()), " of an allocation of ",
                                  allocation->bytes, " bytes"));
      if (offset < 0 || excess > allocation->slack_bytes) return nullptr;
    }
    record(core_.launch.gm_history, {"its GM allocation", allocation->address, false}, first,
           bursts, access);
    count(first, bursts, access);
    return static_cast<std::uint8_t*>(const_cast<void*>(address.origin)) + address.offset;
  }

 private:
  /// The buffer or allocation that an operand lies in.
  struct Region {
    const char* name;
    std::int64_t start;
    /// The host fills global memory unseen, so only the Unified Buffer has unwritten bytes.
    bool starts_unwritten;
  };

  static std::string describe(Access access, std::int64_t offset, std::int64_t bytes) {
    constexpr const char* kVerbs[] = {"reads", "writes", "refers to"};
    return text(kVerbs[static_cast<int>(access)], " bytes [", offset, ", ", offset + bytes, ")");
  }

  bool check_usable(const Buffer* buffer) const {
    if (buffer == nullptr) {
      raise(Rule::kQueue, "uses a tensor that has no buffer");
    } else if (buffer->state == Buffer::kFree) {
      raise(Rule::kQueue, text("uses a tensor that was freed at ", buffer->changed_at));
    } else if (buffer->state == Buffer::kGone) {
      raise(Rule::kQueue, "uses a tensor whose TPipe was reset or destroyed");
    }
    return buffer != nullptr;
  }

  void record(AccessHistory& history, const Region& region, std::int64_t first, Bursts bursts,
              Access access) {
    if (bursts.pitch <= bursts.bytes) bursts = {bursts.span()};
    const auto update = [&](LastAccesses& last, std::int64_t begin, std::int64_t end) {
      const auto where = [&] {
        return text(describe(access, begin - region.start, end - begin), " of ", region.name);
      };
      if (access == Access::kRead && region.starts_unwritten && !last.written) {
        raise(Rule::kUnwritten, where() + ", which nothing has written");
      }
      for (const Serial write : {last.write, last.displaced_write}) {
        if (!is_ordered_after(write)) raise_race(write, "write", where());
      }
      if (access == Access::kWrite) {
        for (const Serial read : last.reads) {
          if (!is_ordered_after(read)) raise_race(read, "read", where());
        }
        if (!is_ordered_after(last.displaced_read))
          raise_race(last.displaced_read, "read", where());
      }
      remember(last, access);
    };
    for (std::int64_t burst = 0; burst < bursts.count; ++burst, first += bursts.pitch) {
      history.update(first, first + bursts.bytes, update);
    }
  }

  void remember(LastAccesses& last, Access access) const {
    const auto is_foreign = [&](Serial serial) {
      return serial != 0 && core_.launch.issued[serial].core != self_.core;
    };
    if (access != Access::kWrite) {
      if (is_foreign(last.reads[self_.pipe])) last.displaced_read = last.reads[self_.pipe];
      last.reads[self_.pipe] = serial_;
    } else if (self_.atomic) {
      if (is_foreign(last.write)) last.displaced_write = last.write;
      last.write = serial_;
    } else {
      last = {.write = serial_};
    }
    if (access != Access::kRead) last.written = true;
  }

  /// With auto-sync, this also adds the wait that the compiler would.
  bool is_ordered_after(Serial serial) const {
    if (serial == 0 || serial == serial_) return true;
    const LaunchState& launch = core_.launch;
    const Issued& other = launch.issued[serial];
    if (other.atomic && self_.atomic) return true;
    if (other.core != self_.core) return launch.scheduler.met_since(other.core, self_.core, serial);
    PipeClocks& clocks = core_.sync.clocks();
    if (clocks.finished(self_.pipe, other.pipe, serial)) return true;
    const bool is_compilers = other.pipe == PIPE_S || self_.pipe == PIPE_S ||
                              (other.pipe == PIPE_V && self_.pipe == PIPE_V);
    if (!launch.options.auto_sync || !is_compilers) return false;
    Clock clock = clocks.after(other.pipe);
    clock[other.pipe] = std::min(clock[other.pipe], serial_ - 1);
    clocks.wait(self_.pipe, clock);
    return true;
  }

  void raise_race(Serial serial, const char* kind, const std::string& where) const {
    const Issued& other = core_.launch.issued[serial];
    raise(other.core == self_.core ? Rule::kPipeRace : Rule::kCoreRace,
          text("on ", name_of(self_.pipe), " ", where, ", but nothing orders it after the ", kind,
               " by ", other.name, " on ", name_of(other.pipe), " of core ", other.core, " at ",
               other.site));
  }

  void count(std::int64_t first, Bursts bursts, Access access) const {
    Counts& counts = core_.launch.counts;
    const std::int64_t bytes = bursts.count * bursts.bytes;
    if (self_.pipe == PIPE_S) {
      counts.scalar_gm_bytes += bytes;
      return;
    }
    (access == Access::kWrite ? counts.stored_bytes : counts.loaded_bytes) += bytes;
    counts.core_bytes[self_.core] += bytes;
    counts.bursts += bursts.count;
    ++counts.copy_instructions;
    for (std::int64_t burst = 0; burst < bursts.count; ++burst, first += bursts.pitch) {
      counts.touched_block_bytes += round_up_to_block(first % kBlockBytes + bursts.bytes);
    }
  }

  Core& core_;
  Issued self_;
  Serial serial_ = 0;
};

}  // namespace ascend_model
