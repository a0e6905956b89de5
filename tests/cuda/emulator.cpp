#include "cuda/emulator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "api/plan_state.h"
#include "cuda/kernel/block.h"

namespace restride::test {
namespace {

using cuda::Address;
using cuda::kLanes;

/// The memory that a kernel may touch, apart from its scratch.
class Extents {
 public:
  void add(const void* first, std::int64_t bytes) {
    Address& end = ends_[cuda::address_of(first)];
    end = std::max(end, cuda::address_of(first) + bytes);
  }

  void add(const View& view) {
    const Extent extent = extent_of(view.layout);
    add(static_cast<const char*>(view.data) - extent.origin, extent.bytes);
  }

  /// An input may lie inside the output, so the nearest extent is not always the right one.
  bool hold(Address first, std::size_t bytes) const {
    return std::any_of(std::reverse_iterator(ends_.upper_bound(first)), ends_.rend(),
                       [&](const auto& extent) { return first + bytes <= extent.second; });
  }

 private:
  std::map<Address, Address> ends_;
};

/// The threads and the memory of one block at a time, as cuda::run_block() wants them.
class Block {
 public:
  Block(Emulator& emulator, const Extents& extents) : emulator_(emulator), extents_(extents) {}

  void run(const cuda::Header& header, std::uint32_t block) {
    // Shared memory starts with whatever the last block left there.
    std::memset(scratch_.data(), emulator_.backwards ? 0x01 : 0xff, cuda::kScratchBytes);
    first_phase_ = ++phase_;
    has_loaded_ = false;
    cuda::run_block(*this, header, block, cuda::address_of(scratch_.data()));
    emulator_.barriers = std::max(emulator_.barriers, barriers());
  }

  bool can(cuda::Abilities ability) const { return (emulator_.kernel.abilities & ability) != 0; }

  template <class Function>
  void each_warp(Function function) {
    for (std::uint32_t turn = 0; turn < cuda::kWarps; ++turn) {
      warp_ = emulator_.backwards ? cuda::kWarps - 1 - turn : turn;
      function(warp_);
    }
  }

  template <class Function>
  void each_lane(Function function) {
    for (std::uint32_t turn = 0; turn < kLanes; ++turn) {
      lane_ = emulator_.backwards ? kLanes - 1 - turn : turn;
      function(*this, lane_);
      end_batch();
      for (auto& [kind, instructions] : instructions_) instructions.next = 0;
    }
    count_warp();
  }

  void barrier() { ++phase_; }
  void warp_barrier() { ++warp_phases_[warp_]; }

  template <class Predicate>
  std::uint32_t vote(Predicate predicate) const {
    std::uint32_t votes = 0;
    for (int lane = 0; lane < kLanes; ++lane) votes |= std::uint32_t{predicate(lane)} << lane;
    return votes;
  }

  template <class T>
  struct Lanes {
    T own(std::uint32_t lane) const { return values.at(lane); }
    T of(int lane) const { return values.at(lane); }

    std::array<T, kLanes> values;
  };

  template <class Function>
  auto per_lane(Function function) const {
    Lanes<decltype(function(0))> lanes = {};
    for (int lane = 0; lane < kLanes; ++lane) lanes.values[lane] = function(lane);
    return lanes;
  }

  template <class T>
  static const T* for_lanes(const T* pointer) {
    return pointer;
  }

  template <class T>
  T load(std::uint32_t bytes, Address address) {
    watch({address, sizeof(T)}, bytes, false);
    return bytes != 0 ? load_unaligned<T>(cuda::pointer_to<T>(address)) : T{};
  }

  template <class T>
  void store(bool active, Address address, T value) {
    end_batch();
    watch({address, sizeof(T)}, active ? (1U << sizeof(T)) - 1 : 0, true);
    if (active) store_unaligned(cuda::pointer_to<T>(address), value);
  }

  template <class T>
  void store_in_scratch(bool active, Address address, T value) {
    if (active && !is_in_scratch({address, sizeof(T)})) throw std::logic_error("not the scratch");
    store(active, address, value);
  }

 private:
  struct Access {
    Address address;
    std::size_t bytes;
  };

  /// The n-th load or store of one size by each lane of a warp counts as one instruction.
  struct Instructions {
    std::vector<std::vector<Access>> list;
    std::size_t next = 0;
  };

  /// The last use of a byte of the scratch.
  struct Use {
    std::int64_t phase = 0;
    std::int64_t warp_phase = 0;
    std::uint32_t warp = 0;
    std::uint32_t lane = 0;
  };

  int barriers() const { return static_cast<int>(phase_ - first_phase_); }

  bool is_in_scratch(Access access) const {
    return access.address - cuda::address_of(scratch_.data()) < cuda::kScratchBytes;
  }

  /// Bit i of `needed` stands for byte i of the access.
  void watch(Access access, std::uint32_t needed, bool writes) {
    if (emulator_.traces) {
      Instructions& instructions = instructions_[{writes, access.bytes}];
      if (instructions.next == instructions.list.size()) instructions.list.emplace_back();
      if (needed != 0) instructions.list[instructions.next].push_back(access);
      ++instructions.next;
    }
    if (needed == 0) return;
    if (access.address % access.bytes != 0) throw std::logic_error("a misaligned access");
    if (!is_in_scratch(access)) return watch_global(access, std::popcount(needed), writes);
    if (!can(cuda::kScratchJobs)) throw std::logic_error("this kernel has no scratch");
    Use* uses = &uses_[access.address - cuda::address_of(scratch_.data())];
    for (; needed != 0; needed &= needed - 1) {
      Use& use = uses[std::countr_zero(needed)];
      const bool in_order =
          use.phase != phase_ ||
          (use.warp == warp_ && (use.lane == lane_ || use.warp_phase != warp_phases_[warp_]));
      if (!in_order) throw std::logic_error("threads race");
      if (use.phase < first_phase_ && !writes) throw std::logic_error("a stale read");
      use = {phase_, warp_phases_[warp_], warp_, lane_};
    }
  }

  void watch_global(Access access, int bytes, bool writes) {
    if (!extents_.hold(access.address, access.bytes)) throw std::logic_error("a stray access");
    Traffic& traffic = writes ? emulator_.stores : emulator_.loads;
    traffic.bytes += bytes;
    ++traffic.accesses;
    if (writes) return;
    batch_bytes_ += bytes;
    if (std::exchange(has_loaded_, true)) return;
    emulator_.barriers_before_a_load = std::max(emulator_.barriers_before_a_load, barriers());
  }

  void end_batch() {
    std::vector<std::int64_t>& bytes = emulator_.bytes_by_batch;
    bytes[std::min(batch_bytes_, bytes.size() - 1)] += static_cast<std::int64_t>(batch_bytes_);
    batch_bytes_ = 0;
  }

  /// The units of `unit_bytes` that the accesses touch, in the scratch or outside it.
  std::vector<Address> units(const std::vector<Access>& accesses, bool in_scratch,
                             Address unit_bytes) const {
    std::vector<Address> touched;
    for (const Access access : accesses) {
      for (Address byte = 0; byte < access.bytes && is_in_scratch(access) == in_scratch;
           byte += 4) {
        touched.push_back((access.address + byte) / unit_bytes);
      }
    }
    std::sort(touched.begin(), touched.end());
    touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
    return touched;
  }

  void count_warp() {
    for (const auto& [kind, instructions] : instructions_) {
      for (const std::vector<Access>& accesses : instructions.list) {
        (kind.first ? emulator_.stores : emulator_.loads).sectors +=
            std::ssize(units(accesses, false, 32));
        std::array<int, 32> banks = {};
        for (const Address word : units(accesses, true, 4)) ++banks[word % banks.size()];
        emulator_.bank_cycles += *std::max_element(banks.begin(), banks.end());
      }
    }
    instructions_.clear();
  }

  Emulator& emulator_;
  const Extents& extents_;
  std::vector<cuda::Vector> scratch_ =
      std::vector<cuda::Vector>(cuda::kScratchBytes / sizeof(cuda::Vector));
  std::vector<Use> uses_ = std::vector<Use>(cuda::kScratchBytes);
  /// A phase is the time between two barriers.
  std::int64_t phase_ = 0;
  std::int64_t first_phase_ = 0;
  /// The same for the barriers of each warp.
  std::array<std::int64_t, cuda::kWarps> warp_phases_ = {};
  std::uint32_t warp_ = 0;
  std::uint32_t lane_ = 0;
  bool has_loaded_ = false;
  std::size_t batch_bytes_ = 0;
  /// By whether they write, and by their size.
  std::map<std::pair<bool, std::size_t>, Instructions> instructions_;
};

void play(Emulator& emulator, const cuda::Launch& launch, Extents extents) {
  emulator.kernel = cuda::kKernels[launch.kernel];
  emulator.parameter_bytes = cuda::kParameterBytes[launch.parameter];
  if (launch.bytes > emulator.parameter_bytes || launch.blocks == 0) {
    throw std::logic_error("a bad launch");
  }
  ++emulator.launches;
  emulator.blocks += launch.blocks;
  // A copy that ends where the arguments do, so that a read past them is caught.
  const auto* first = reinterpret_cast<const char*>(launch.arguments);
  const std::vector<char> arguments(first, first + launch.bytes);
  extents.add(arguments.data(), std::ssize(arguments));

  Block block(emulator, extents);
  for (std::uint32_t turn = 0; turn < launch.blocks; ++turn) {
    const std::uint32_t index = emulator.backwards ? launch.blocks - 1 - turn : turn;
    if (emulator.sample && !emulator.sample(index, launch.blocks)) continue;
    block.run(*reinterpret_cast<const cuda::Header*>(arguments.data()), index);
  }
}

}  // namespace

Runner Emulator::runner_of(const Plan& plan) {
  return [this, plan](Span<View> inputs, Span<MutableView> outputs) {
    const GuardedBuffer workspace(plan.workspace_bytes());
    Extents extents;
    extents.add(workspace.data(), plan.workspace_bytes());
    for (const View& view : inputs) extents.add(view);
    for (const MutableView& view : outputs) extents.add(view);
    const auto launch = [&](const cuda::Launch& request) {
      play(*this, request, extents);
      return nullptr;
    };
    const detail::PlanState& state = detail::PlanState::of(plan);
    cuda::prepare("plan", state.program, {0, launch, limits})
        ->run(state.bind(inputs, outputs, {workspace.data(), plan.workspace_bytes()}));
  };
}

}  // namespace restride::test
