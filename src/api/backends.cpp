#include "api/backends.h"

#include <algorithm>

#include "ascend/backend.h"
#include "core/fail.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

namespace restride {

std::unique_ptr<const plan::Executable> prepare(std::string_view op, const plan::Program& program,
                                                const PlanOptions& options) {
  const Device device = options.device;
  if (program.has_formulas && device.kind != Device::kCpu) {
    const plan::Pass& pass = *std::find_if(program.passes.begin(), program.passes.end(),
                                           [](const plan::Pass& p) { return !p.formulas.empty(); });
    fail(ErrorKind::kValue, op, "the device is ", device_name(device), ", but ",
         name_of(pass.formulas[0].instructions.back().computation.op),
         " and all other arithmetic run on the CPU alone");
  }
  switch (device.kind) {
    case Device::kCpu: return cpu::prepare(program);
    case Device::kCuda:
#ifdef RESTRIDE_CUDA
      return cuda::prepare(op, program, {device.index, cuda::launch});
#else
      break;
#endif
    case Device::kAscendA2:
    case Device::kAscend950: return ascend::prepare(op, program, options);
  }
  fail(ErrorKind::kValue, op, "the device is ", device_name(device),
       ", but this build has no back end for it");
}

std::vector<std::string> backend_names() {
#ifdef RESTRIDE_CUDA
  return {"cpu", "cuda", "ascend"};
#else
  return {"cpu", "ascend"};
#endif
}

std::string device_name(Device device) {
  switch (device.kind) {
    case Device::kCpu: return device.index == 0 ? "cpu" : to_text("cpu:", device.index);
    case Device::kCuda: return to_text("cuda:", device.index);
    case Device::kAscendA2: return to_text("ascend-a2:", device.index);
    case Device::kAscend950: return to_text("ascend-950:", device.index);
  }
  return to_text("of kind ", int{device.kind});
}

}  // namespace restride
