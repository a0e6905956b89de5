#include "cuda/emulator.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

#include "api/plan_state.h"
#include "cuda/phases/block.h"

namespace restride::test {
namespace {

using cuda::Address;
using cuda::kLanes;

/// The threads and the memory of one block at a time, as cuda::run_block() wants them.
class Block {
 public:
  explicit Block(Emulator& emulator) : emulator_(emulator) {}

  void run(const cuda::Header& header, std::uint32_t block) {
    // Shared memory starts with whatever the last block left there.
    std::memset(static_cast<void*>(shared_.get()), emulator_.backwards ? 0x01 : 0xff,
                sizeof(cuda::Shared));
    first_phase_ = phase_ + 1;
    cuda::run_block(*this, header, block, *shared_);
  }

  template <class Phase>
  void phase(Phase function) {
    ++phase_;
    for (int turn = 0; turn < cuda::kThreads; ++turn) {
      thread_ = emulator_.backwards ? cuda::kThreads - 1 - turn : turn;
      loads_.next = stores_.next = 0;
      function(*this, thread_);
      if (turn % kLanes == kLanes - 1 && emulator_.traces) {
        count(loads_, emulator_.loads);
        count(stores_, emulator_.stores);
      }
    }
  }

  template <class Predicate>
  std::uint32_t vote(Predicate predicate) const {
    std::uint32_t votes = 0;
    for (int lane = 0; lane < kLanes; ++lane) votes |= std::uint32_t{predicate(lane)} << lane;
    return votes;
  }

  template <class T>
  T load(bool active, Address address) {
    watch(active, {address, sizeof(T)}, false);
    return active ? load_unaligned<T>(cuda::pointer_to<T>(address)) : T{};
  }

  template <class T>
  void store(bool active, Address address, T value) {
    watch(active, {address, sizeof(T)}, true);
    if (active) store_unaligned(cuda::pointer_to<T>(address), value);
  }

 private:
  struct Access {
    Address address;
    std::size_t bytes;
  };

  /// The n-th access of each lane of a warp counts as one instruction.
  struct Instructions {
    std::vector<std::vector<Access>> list;
    std::size_t next = 0;
  };

  /// The last use of a byte of the stage.
  struct Use {
    std::int64_t phase = 0;
    int thread = 0;
  };

  bool is_staged(Access access) const {
    return access.address - cuda::address_of(shared_.get()) < sizeof(cuda::Shared);
  }

  void watch(bool active, Access access, bool writes) {
    if (emulator_.traces) {
      Instructions& instructions = writes ? stores_ : loads_;
      if (instructions.next == instructions.list.size()) instructions.list.emplace_back();
      if (active) instructions.list[instructions.next].push_back(access);
      ++instructions.next;
    }
    if (!active) return;
    if (access.address % access.bytes != 0) throw std::logic_error("a misaligned access");
    if (!is_staged(access)) {
      Traffic& traffic = writes ? emulator_.stores : emulator_.loads;
      traffic.bytes += static_cast<std::int64_t>(access.bytes);
      ++traffic.accesses;
      return;
    }
    const Address offset = access.address - cuda::address_of(shared_->stage);
    if (offset + access.bytes > cuda::kStageBytes) throw std::logic_error("the stage overflows");
    for (Use *use = &uses_[offset], *end = use + access.bytes; use != end; ++use) {
      if (use->phase == phase_ && use->thread != thread_) throw std::logic_error("threads race");
      if (use->phase < first_phase_ && !writes) throw std::logic_error("a stale read");
      *use = {phase_, thread_};
    }
  }

  /// The units of `unit_bytes` that the accesses touch, in the stage or outside it.
  std::vector<Address> units(const std::vector<Access>& accesses, bool staged,
                             Address unit_bytes) const {
    std::vector<Address> touched;
    for (const Access access : accesses) {
      for (Address byte = 0; byte < access.bytes && is_staged(access) == staged; byte += 4) {
        touched.push_back((access.address + byte) / unit_bytes);
      }
    }
    std::sort(touched.begin(), touched.end());
    touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
    return touched;
  }

  void count(Instructions& instructions, Traffic& traffic) {
    for (const std::vector<Access>& accesses : instructions.list) {
      traffic.sectors += std::ssize(units(accesses, false, 32));
      std::array<int, 32> banks = {};
      for (const Address word : units(accesses, true, 4)) ++banks[word % banks.size()];
      emulator_.bank_cycles += *std::max_element(banks.begin(), banks.end());
    }
    instructions.list.clear();
  }

  Emulator& emulator_;
  std::unique_ptr<cuda::Shared> shared_ = std::make_unique<cuda::Shared>();
  std::vector<Use> uses_ = std::vector<Use>(cuda::kStageBytes);
  std::int64_t phase_ = 0;
  std::int64_t first_phase_ = 0;
  int thread_ = 0;
  Instructions loads_;
  Instructions stores_;
};

}  // namespace

void Emulator::run(const plan::Program& program, const plan::Bindings& bindings) {
  Block block(*this);
  const auto launch = [&](const cuda::Launch& request) -> const char* {
    if (request.bytes > cuda::kMaxArgumentBytes || request.blocks == 0) return "a bad launch";
    // A copy that ends where the arguments do, so that a read past them is caught.
    std::vector<std::uint64_t> arguments(request.bytes / 8);
    std::memcpy(arguments.data(), request.arguments, request.bytes);
    ++launches;
    blocks += request.blocks;
    for (std::uint32_t turn = 0; turn < request.blocks; ++turn) {
      const std::uint32_t index = backwards ? request.blocks - 1 - turn : turn;
      if (sample && !sample(index, request.blocks)) continue;
      block.run(*reinterpret_cast<const cuda::Header*>(arguments.data()), index);
    }
    return nullptr;
  };
  cuda::prepare("plan", program, {0, launch, block_bytes})->run(bindings);
}

Runner Emulator::runner_of(const Plan& plan) {
  return [this, plan](Span<View> inputs, Span<MutableView> outputs) {
    const detail::PlanState& state = detail::PlanState::of(plan);
    const GuardedBuffer workspace(plan.workspace_bytes());
    run(state.program, state.bind(inputs, outputs, {workspace.data(), plan.workspace_bytes()}));
  };
}

}  // namespace restride::test
