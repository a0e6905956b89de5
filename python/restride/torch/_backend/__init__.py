"""`torch.compile(model, backend="restride")`.

It rewrites the graph that Dynamo captured, in which each chain becomes one call. The graph then
runs as Python, so every other operator, and autograd, behaves exactly as it does in eager mode.
"""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .chains import Chain, find_chains
from .fusion import Fusions
from .nodes import example, name_of

_log = logging.getLogger("restride.torch")


def compile_graph(module: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    if obstacle := _obstacle(module, inputs):
        _log.info("a graph is left to PyTorch, since it %s", obstacle)
    else:
        _rewrite(module, Fusions())
    return module.forward


def _obstacle(module: GraphModule, inputs: Sequence[Any]) -> str | None:
    """What would make restride refuse a call, though the call's own operands do not show it."""
    for value in inputs:
        if isinstance(value, torch.Tensor) and type(value) not in (
            torch.Tensor,
            torch.nn.Parameter,
        ):
            return f"takes a {type(value).__name__}"
    for node in module.graph.nodes:
        owner = getattr(node.target, "__module__", None) or ""
        if "_functorch" in owner or name_of(node) == "_enter_dual_level":
            return "uses torch.func or forward-mode differentiation"
    return None


def _rewrite(module: GraphModule, fusions: Fusions) -> None:
    graph = module.graph
    for node in graph.nodes:
        if name_of(node) == "tag_activation_checkpoint":
            _rewrite(getattr(module, node.args[0].target), fusions)
    for chain in find_chains(graph):
        _log.info("%s", _summary(chain))
        root, inputs = chain.root, chain.inputs()
        with graph.inserting_before(root):
            call = graph.call_function(fusions.of(chain.nodes, inputs), tuple(inputs))
        call.meta = root.meta
        root.replace_all_uses_with(call)
        for node in reversed(chain.nodes):
            graph.erase_node(node)
    module.recompile()


def _summary(chain: Chain) -> str:
    result = example(chain.root)
    steps = ", ".join(str(n.args[1]) if n.target is getattr else name_of(n) for n in chain.nodes)
    dtype = str(result.dtype).removeprefix("torch.")
    return f"{_place(chain.root)}: {steps} -> {dtype} {tuple(result.shape)}"


def _place(node: Node) -> str:
    frames = re.findall(r'File "(.*)", line (\d+), in (.*)', node.stack_trace or "")
    for path, line, function in reversed(frames):
        if path != torch.nn.functional.__file__:  # The caller of F.pad says more.
            return f"{Path(path).name}:{line} in {function}"
    return node.name
