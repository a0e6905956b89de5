#include "ascend/backend.h"

#include <algorithm>
#include <cstring>

#include "ascend/deal.h"
#include "ascend/format.h"
#include "ascend/route.h"
#include "ascend/share_loads.h"
#include "ascend/tasks.h"
#include "core/fail.h"

namespace restride::ascend {

static_assert(kA2.cores <= kMaxCores && k950.cores <= kMaxCores);

std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                const PlanOptions& options) {
  const int cores = options.vector_cores;
  Chip chip = options.device.kind == Device::kAscendA2 ? kA2 : k950;
  if (cores < 0 || cores > chip.cores) {
    fail(ErrorKind::kValue, op, "vector_cores is ", cores, ", but must be from 0 to ", chip.cores,
         " on ", chip.name);
  }
  if (cores != 0) chip.cores = cores;
  return std::make_unique<Backend>(op, program, chip);
}

Backend::Backend(std::string_view op, const plan::Program& program, const Chip& chip)
    : op_(op), program_(program), chip_(chip) {
  passes_.reserve(program.passes.size());
  for (const plan::Pass& pass : program.passes) passes_.push_back(tile(pass));
}

Backend::TiledPass Backend::tile(const plan::Pass& pass) const {
  TiledPass tiled = {std::vector<unsigned char>(sizeof(TilingHeader))};
  std::vector<Route> routes = make_routes(op_, chip_, program_, pass, tiled.bytes);
  share_loads(routes);
  TilingHeader header = {chip_.buffer_bytes, {}};
  for (const std::vector<Part>& share : deal(chip_, routes)) {
    header.task_offsets[tiled.blocks++] = std::ssize(tiled.bytes);
    for (const Part& part : share) append_tasks(chip_, part, tiled.bytes);
  }
  std::fill(header.task_offsets + tiled.blocks, std::end(header.task_offsets),
            std::ssize(tiled.bytes));
  std::memcpy(tiled.bytes.data(), &header, sizeof header);
  return tiled;
}

Tiling Backend::tiling(std::size_t pass) const {
  return {passes_[pass].bytes.data(), std::ssize(passes_[pass].bytes), passes_[pass].blocks};
}

void Backend::launch(const plan::Bindings& bindings, const Launcher& launcher) const {
  const std::size_t outputs = program_.outputs.size();
  const std::size_t inputs = program_.inputs.size();
  // Two words of captures, which std::function holds without allocating.
  const auto write_addresses = [this, &bindings](std::uint64_t* table) {
    const auto word = [](const char* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    table[kWorkspaceSlot] = word(bindings.workspace);
    table += kFirstOutputSlot;
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) *table++ = word(bindings.outputs[i]);
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) *table++ = word(bindings.inputs[i]);
  };
  for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
    if (passes_[pass].blocks == 0) continue;
    launcher({static_cast<int>(pass), tiling(pass), kFirstOutputSlot + outputs + inputs,
              write_addresses});
  }
}

void Backend::run(const plan::Bindings& /*bindings*/) const {
  fail(ErrorKind::kValue, op_, "the plan is for ", chip_.name,
       ", so it must be run by ascend::run with a launch function");
}

std::string Backend::kernel_name(const plan::Piece& piece) const {
  if (piece.source.space == plan::Buffer::kConstants) return "fill";
  const std::size_t ops =
      compile_cell_ops(op_, chip_, piece.source_dtype, piece.cell_ops).ops.size();
  return ops == 0 ? "bursts" : to_text("bursts, ", ops, ops == 1 ? " vector op" : " vector ops");
}

}  // namespace restride::ascend
