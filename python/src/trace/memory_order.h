#pragma once

#include "common.h"

// How the axes of a new array lie in memory. This is the one place that decides it, for restride's
// own operators and for the calls of NumPy and PyTorch that a fused function makes.

namespace restride::python {

/// Each rule looks at the layouts of some *models*, which are usually the operands.
enum class MemoryOrder {
  kC,
  kFortran,

  /// restride's for arrays: the order that all models share, else C. Axes of one cell and broadcast
  /// axes have no say.
  kShared,
  /// restride's for tensors: channels-last if all models are and have the result's rank, else C.
  kChannelsLast,

  kNumpyLike,    ///< np.empty_like
  kNumpyPad,     ///< Fortran if the model is that and not C too, else C.
  kNumpyConcat,  ///< np.concatenate
  kNumpyUfunc,
  /// `model[index]`. The index's axes are outermost, and the model's others keep their order.
  kNumpyIndex,

  kTorchLike,          ///< torch.empty_like
  kTorchFormat,        ///< The memory format that all models suggest, else C.
  kTorchChannelsLast,  ///< That memory format, for a result of rank 4 or 5.
  kTorchElementwise,
  kTorchIndex,  ///< As that, but with no shortcut for dense models.
};

/// A dense layout for a result. A model of lower rank is broadcast to it.
Layout ordered_layout(DType dtype, const Dims& shape, MemoryOrder order, Span<Layout> models);

void bind_memory_order(nb::module_& module);

}  // namespace restride::python
