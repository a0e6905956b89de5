"""Turns the nodes of a chain into one fused function."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate

from ... import _core
from ..._torch import private
from . import nodes


class _Fusion(_core.Function):
    """It is recorded on each call, so sizes may be symbolic, and strides are PyTorch's."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__(
            "torch.compile", module.forward, lambda forward: forward, _core.Out.FUSES, (), True
        )
        self.__name__ = "chain"


class Fusions:
    """Equal chains share one function, so a model's layers share their plans."""

    def __init__(self) -> None:
        self._known: dict[str, _Fusion] = {}

    def of(self, members: list[Node], inputs: list[Node]) -> Callable[..., Any]:
        module = _extract(members, inputs)
        if module.code not in self._known:
            self._known[module.code] = _Fusion(module)
        return self._known[module.code]


def can_fuse(node: Node) -> bool:
    """Plans the node alone, which fails if restride would hand it over to PyTorch."""
    inputs = node.all_input_nodes
    try:
        arguments = map_aggregate(tuple(map(nodes.example, inputs)), _stand_in)
        _hints(nodes.tensors_of(node)[0].shape)
        with torch.set_grad_enabled(nodes.tensors_of(node)[0].requires_grad):
            _Fusion(_extract([node], inputs))._program(arguments, {})
    except (TypeError, ValueError, IndexError, AttributeError):
        return False
    return True


def _extract(members: list[Node], inputs: list[Node]) -> GraphModule:
    """The members as a function of the inputs, with names that depend on nothing else."""
    graph = Graph()
    values = {node: graph.placeholder(f"input_{i}") for i, node in enumerate(inputs)}
    for node in members:
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        values[node] = graph.create_node(node.op, node.target, args, kwargs)
    graph.output(values[members[-1]])
    return GraphModule({}, graph)


def _hints(numbers: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(_stand_in, numbers))


def _stand_in(value: Any) -> Any:
    """A real value like an example value, which adds no guard. Its memory is never touched."""
    if isinstance(value, torch.Tensor):
        if not private.is_fake(value) or value.layout != torch.strided or value.is_nested:
            raise ValueError("restride cannot read such a tensor")
        return torch.empty_strided(
            _hints(value.shape),
            _hints(value.stride()),
            dtype=value.dtype,
            device=value.device,
            requires_grad=value.requires_grad,
        )
    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        if value.node.hint is None:
            raise ValueError("the value depends on a tensor's contents")
        return value.node.hint
    return value
