#include "cpu/backend.h"

#include "cpu/addresses.h"
#include "cpu/nibbles.h"
#include "cpu/sum.h"

namespace restride::cpu {
namespace {

void walk(const plan::Piece& piece, std::int64_t size, std::size_t depth, char* dst,
          const char* src) {
  if (depth < piece.loops.size()) {
    const map::Loop& loop = piece.loops[depth];
    if (piece.steps.empty() && depth + 1 == piece.loops.size() && loop.dst_step == size &&
        loop.src_step == size) {
      if (dst != src) std::memcpy(dst, src, loop.count * size);
      return;
    }
    for (std::int64_t i = 0; i < loop.count; ++i) {
      walk(piece, size, depth + 1, dst + i * loop.dst_step, src + i * loop.src_step);
    }
  } else if (piece.steps.empty()) {
    if (dst != src) std::memcpy(dst, src, size);
  } else {
    unsigned char cell[kMaxNumberBytes];
    DType dtype = piece.source_dtype;
    std::memcpy(cell, src, dtype.size());
    for (const Step step : piece.steps) {
      apply_step(step, dtype.kind(), dtype.size(), cell);
      dtype = step.result;
    }
    std::memcpy(dst, cell, size);
  }
}

class ScalarExecutable final : public plan::Executable {
 public:
  explicit ScalarExecutable(const plan::Program& program) : program_(program) {}

  void run(const plan::Bindings& bindings) const override {
    const Addresses addresses(program_, bindings);
    for (const plan::Pass& pass : program_.passes) {
      for (const plan::Target& target : pass.targets) {
        if (target.sums()) {
          Sum(target).run(addresses);
          continue;
        }
        if (target.dtype == DType::kFloat4Packed) {
          run_nibbles(target, addresses, 0, 1);
          continue;
        }
        for (const plan::Piece& piece : target.pieces) {
          walk(piece, target.dtype.size(), 0, addresses.target(target.buffer) + piece.dst,
               addresses.source(piece.source) + piece.src + addresses.shift(piece.window));
        }
      }
    }
  }

  std::string kernel_name(const plan::Piece& /*piece*/) const override { return "strided"; }

 private:
  const plan::Program& program_;
};

}  // namespace

std::unique_ptr<const plan::Executable> prepare(const plan::Program& program) {
  return std::make_unique<ScalarExecutable>(program);
}

}  // namespace restride::cpu
