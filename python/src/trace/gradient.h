#pragma once

#include "trace/program.h"
#include "trace/trace.h"

namespace restride::python {

/// The derivative of some outputs of a chain by some of its inputs, whose numbers rise. A gradient
/// is by cell and not by address, so `dense` is the chain on inputs of dense_like() layouts.
Program::AutogradNode make_autograd_node(std::string_view op, Device device, const Chain& dense,
                                         std::vector<std::size_t> outputs,
                                         std::vector<std::size_t> wanted_inputs);

/// That of one recipe, for the results and operands that need gradients.
Program::AutogradNode make_autograd_node(const Trace& trace);

void bind_gradient(nb::module_& module);

}  // namespace restride::python
