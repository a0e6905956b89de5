"""Turns the nodes of a chain into one fused function."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate

from ... import _core
from . import nodes


class _Fusion(_core.Function):
    """It is traced and planned for each shape that it meets, so sizes may be symbolic."""

    def __init__(self, module: GraphModule, order: Sequence[int] | None) -> None:
        super().__init__("torch.compile", module.forward, lambda _: order, (), (), ())
        self.__name__ = "chain"


class Fusions:
    """Equal chains share one function, so a model's layers share their plans."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, tuple[int, ...]], _Fusion] = {}

    def of(self, members: list[Node], inputs: list[Node]) -> Callable[..., Any]:
        """Its result has the strides of the last member's."""
        module, order = _extract(members, inputs), _memory_order(nodes.example(members[-1]))
        if (module.code, order) not in self._known:
            self._known[module.code, order] = _Fusion(module, order)
        return self._known[module.code, order]


def can_trace(node: Node) -> bool:
    """Plans the node alone. A placeholder refuses whatever is no move, such as `x[indexes]`."""
    inputs = nodes.operands(node)
    try:
        arguments = map_aggregate(tuple(map(nodes.example, inputs)), _stand_in)
        _Fusion(_extract([node], inputs), None)._program(arguments, {})
        _stand_in(nodes.tensors_of(node)[0])
    except (TypeError, ValueError, IndexError, AttributeError):
        return False
    return True


def _extract(members: list[Node], inputs: list[Node]) -> GraphModule:
    """The members as a function of the inputs, with names that depend on nothing else."""
    graph = Graph()
    values = {node: graph.placeholder(f"input_{i}") for i, node in enumerate(inputs)}
    for node in members:
        if nodes.is_conversion(node):
            value = values[nodes.operands(node)[0]]
        else:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            target = node.target if node.op == "call_method" else nodes.FUNCTIONS[node.target]
            value = graph.create_node(node.op, target, args, kwargs)
        result = nodes.example(node)
        # Under autocast, even a pad may change the dtype.
        sources = nodes.operand_tensors(node)
        if isinstance(result, torch.Tensor) and any(x.dtype != result.dtype for x in sources):
            value = graph.call_method("to", (value, result.dtype))
        values[node] = value
    graph.output(values[members[-1]])
    return GraphModule({}, graph)


def _memory_order(tensor: torch.Tensor) -> tuple[int, ...]:
    """The axes from the outermost in. Dynamo's guards keep that order for all sizes."""
    shape, strides = _stand_in(tuple(tensor.shape)), _stand_in(tensor.stride())
    return tuple(sorted(range(tensor.ndim), key=lambda axis: (-strides[axis], shape[axis] == 1)))


def _stand_in(value: Any) -> Any:
    """A real value like an example value, which takes no memory and adds no guard."""
    if isinstance(value, torch.Tensor):
        cell = torch.empty((), dtype=value.dtype, device=value.device)
        return cell.expand(_stand_in(tuple(value.shape)))
    if isinstance(value, tuple):
        return tuple(map(_stand_in, value))
    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        if value.node.hint is None:
            raise ValueError("the value depends on a tensor's contents")
        return value.node.hint
    return value
