#include "cuda/backend.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "core/fail.h"
#include "cuda/encode.h"
#include "cuda/schedule.h"

namespace restride::cuda {
namespace {

Address address_of(const plan::Bindings& bindings, plan::Buffer buffer) {
  const char* pointer = buffer.space == plan::Buffer::kInput    ? bindings.inputs[buffer.index]
                        : buffer.space == plan::Buffer::kOutput ? bindings.outputs[buffer.index]
                                                                : bindings.workspace;
  return reinterpret_cast<Address>(pointer);
}

/// Gathers jobs into the arguments of a launch, and launches when they are full.
class Launcher {
 public:
  Launcher(std::string_view op, const Options& options, const plan::Bindings& bindings)
      : op_(op), options_(options), bindings_(bindings) {}

  void add(const JobView& job) {
    if (bytes_ + job.bytes() + (entries_.size() + 1) * sizeof(Entry) > kMaxArgumentBytes ||
        blocks_ + job.blocks > kMaxBlocks) {
      flush();
    }
    const std::uint32_t ways =
        job.joins_previous && !entries_.empty() ? entries_.back().ways.value + 1 : 1;
    const auto first_block =
        ways == 1 ? static_cast<std::uint32_t>(blocks_) : entries_.back().first_block;
    entries_.push_back({first_block, Divisor::of(ways), static_cast<std::uint32_t>(bytes_)});
    blocks_ += job.blocks;

    unsigned char* const start = buffer_ + bytes_;
    append(job.words.data(), 8 * job.words.size());
    bool misaligned = false;
    for (const Binding& binding : job.bindings) {
      const Address address =
          address_of(bindings_, binding.buffer) * binding.scale + binding.offset;
      misaligned |= (address & (binding.cell_bytes - 1)) != 0;
      append(&address, sizeof address);
    }
    store_unaligned(start + offsetof(Job, misaligned), misaligned);
    needs_ |= job.needs | (misaligned ? kCellByCell : 0);
    bytes_ = entries_.back().job + job.bytes();
  }

  /// What is added from now on runs after what was added before.
  void flush() {
    if (entries_.empty()) return;
    const auto* header = new (buffer_)
        Header{static_cast<std::uint32_t>(entries_.size()), static_cast<std::uint32_t>(bytes_)};
    append(entries_.data(), entries_.size() * sizeof(Entry));
    const char* error =
        options_.launch({header, bytes_, kernel_for(needs_), parameter_for(bytes_),
                         static_cast<std::uint32_t>(blocks_), options_.device, bindings_.stream});
    if (error != nullptr) {
      fail(ErrorKind::kDevice, op_, "cannot launch on cuda:", options_.device, ": ", error);
    }
    entries_.clear();
    bytes_ = sizeof(Header);
    blocks_ = 0;
    needs_ = 0;
  }

 private:
  void append(const void* data, std::size_t bytes) {
    std::memcpy(buffer_ + bytes_, data, bytes);
    bytes_ += bytes;
  }

  std::string_view op_;
  const Options& options_;
  const plan::Bindings& bindings_;
  std::size_t bytes_ = sizeof(Header);
  std::int64_t blocks_ = 0;
  Abilities needs_ = 0;
  detail::SmallVector<Entry, kMaxArgumentBytes / (sizeof(Job) + sizeof(Piece))> entries_;
  alignas(Header) unsigned char buffer_[kMaxArgumentBytes];
};

bool lies_in_place(const plan::Target& target, const plan::Piece& piece,
                   const plan::Bindings& bindings) {
  const int scale = units_per_byte(target.dtype);
  return piece.source.space == plan::Buffer::kInput && piece.cell_ops.empty() &&
         piece.shift_list == plan::Piece::kNoShifts &&
         address_of(bindings, piece.source) * scale + piece.src ==
             address_of(bindings, target.buffer) * scale + piece.dst &&
         map::has_equal_steps(piece);
}

class Backend final : public plan::Executable {
 public:
  Backend(std::string_view op, const plan::Program& program, Options options)
      : op_(op),
        program_(program),
        options_(std::move(options)),
        schedule_(schedule(op, program, options_.limits)) {}

  void run(const plan::Bindings& bindings) const override {
    Launcher launcher(op_, options_, bindings);
    for (const PassJobs& pass : schedule_.passes) {
      if (bindings.in_place && &pass == &schedule_.passes.back()) {
        return run_in_place(launcher, bindings);
      }
      for (const Wave* wave : {&pass.main, &pass.high_nibbles}) {
        for (const StoredJob& job : *wave) launcher.add(job.view());
        launcher.flush();
      }
    }
  }

  std::string kernel_name(const plan::Piece& piece) const override {
    for (const auto& [named, name] : schedule_.names) {
      if (named == &piece) return std::string(name);
    }
    return "none";
  }

 private:
  /// The schedule's blocks would cover the cells that need no moving, so each of the other pieces
  /// gets a job of its own. A target that sums overlaps nothing, and keeps its jobs.
  void run_in_place(Launcher& launcher, const plan::Bindings& bindings) const {
    for (const StoredJob& job : schedule_.passes.back().main) {
      if ((job.needs & kAddends) != 0)
        launcher.add({job.words, job.bindings, job.blocks, job.needs});
    }
    for (const bool high_nibbles : {false, true}) {
      for (const plan::Target& target : program_.passes.back().targets) {
        if (target.sums() || target.footprint.empty()) continue;
        if (high_nibbles && target.dtype != DType::kFloat4Packed) continue;
        for (const plan::Piece& piece : target.pieces) {
          if (lies_in_place(target, piece, bindings)) continue;
          Panel panel = {Transfer(program_, target, piece)};
          if (high_nibbles) panel.whole.operation.code = Operation::kHighNibbles;
          JobWriter writer(program_, target);
          launcher.add(write_panel(writer, panel, Box(panel, options_.limits), options_.limits));
        }
      }
      launcher.flush();
    }
  }

  std::string op_;
  const plan::Program& program_;
  Options options_;
  Schedule schedule_;
};

}  // namespace

std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                Options options) {
  return std::make_unique<Backend>(op, program, std::move(options));
}

}  // namespace restride::cuda
