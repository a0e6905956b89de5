#include "cuda/backend.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "core/fail.h"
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
    const std::uint32_t ways = job.joins_previous && !entries_.empty() ? ways_ + 1 : 1;
    if (ways == 1) end_turns();
    ways_ = ways;
    blocks_ += job.blocks;
    entries_.push_back({0, {}, static_cast<std::uint32_t>(bytes_)});
    append(job.words.data(), 8 * job.words.size());
    for (const Binding& binding : job.bindings) {
      const Address address =
          address_of(bindings_, binding.buffer) * binding.scale + binding.offset;
      append(&address, sizeof address);
    }
  }

  /// What is added from now on runs after what was added before.
  void flush() {
    if (entries_.empty()) return;
    end_turns();
    const auto* header = new (buffer_)
        Header{static_cast<std::uint32_t>(entries_.size()), static_cast<std::uint32_t>(bytes_)};
    append(entries_.data(), entries_.size() * sizeof(Entry));
    const char* error = options_.launch(
        {header, bytes_, static_cast<std::uint32_t>(blocks_), options_.device, bindings_.stream});
    if (error != nullptr) {
      fail(ErrorKind::kDevice, op_, "cannot launch on cuda:", options_.device, ": ", error);
    }
    entries_.clear();
    bytes_ = sizeof(Header);
    blocks_ = 0;
  }

 private:
  void append(const void* data, std::size_t bytes) {
    std::memcpy(buffer_ + bytes_, data, bytes);
    bytes_ += bytes;
  }

  /// Completes the entries of the last jobs, which take their blocks in turn.
  void end_turns() {
    for (Entry& entry : std::span(entries_.end() - ways_, ways_)) {
      entry.block_end = blocks_;
      entry.ways = Divisor<std::uint32_t>::of(ways_);
    }
    ways_ = 0;
  }

  std::string_view op_;
  const Options& options_;
  const plan::Bindings& bindings_;
  std::size_t bytes_ = sizeof(Header);
  std::int64_t blocks_ = 0;
  std::uint32_t ways_ = 0;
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
        schedule_(schedule(op, program, options_.block_bytes)) {}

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
      if (job.sums) launcher.add({job.words, job.bindings, job.blocks});
    }
    for (const bool high_nibbles : {false, true}) {
      for (const plan::Target& target : program_.passes.back().targets) {
        if (target.sums() || target.footprint.empty()) continue;
        if (high_nibbles && target.dtype != DType::kFloat4Packed) continue;
        for (const plan::Piece& piece : target.pieces) {
          if (lies_in_place(target, piece, bindings)) continue;
          Panel panel = {Transfer(program_, target, piece)};
          if (high_nibbles) panel.whole.operation.code = Operation::kHighNibbles;
          launcher.add(
              JobWriter(program_, target, panel, Box(panel, options_.block_bytes)).finish());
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
