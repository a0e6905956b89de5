#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ascend/chip.h"
#include "plan/executable.h"
#include "restride/ascend.h"

namespace restride::ascend {

std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                const PlanOptions& options);

/// A program as one tiling per pass.
class Backend final : public plan::Executable {
 public:
  Backend(std::string_view op, const plan::Program& program, const Chip& chip);

  Tiling tiling(std::size_t pass) const;

  /// Calls `launcher` for each pass that has work.
  void launch(const plan::Bindings& bindings, const Launcher& launcher) const;

  /// Always refuses, since only the caller can launch a kernel.
  void run(const plan::Bindings& bindings) const override;

  std::string kernel_name(const plan::Piece& piece) const override;

 private:
  struct TiledPass {
    std::vector<unsigned char> bytes;
    int blocks = 0;
  };

  TiledPass tile(const plan::Pass& pass) const;

  std::string op_;
  const plan::Program& program_;
  Chip chip_;
  std::vector<TiledPass> passes_;
};

}  // namespace restride::ascend
