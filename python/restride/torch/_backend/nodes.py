"""What one node of Dynamo's graph does, read from its target and from its example value."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.fx import Node

from ..._torch import functions
from ..._torch.placeholder import TensorPlaceholder


def _reversed_axes(x: TensorPlaceholder) -> Any:
    return x.T


def _swapped_last_axes(x: TensorPlaceholder) -> Any:
    return x.mT


# For each target, what does its work on placeholders.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{function: function for function in functions.FUNCTIONS},
    **{function: function for function in (operator.getitem, operator.neg, operator.abs)},
    # What Dynamo turns F.pad, x.T and x.mT into.
    torch._C._nn.pad: functions.pad,
    getattr: getattr,
    torch.ops.aten.numpy_T: _reversed_axes,
    torch.ops.aten.mT: _swapped_last_axes,
}

# These change only the dtype or the strides, and the example value shows both.
_CONVERSIONS = {
    *("to", "type", "type_as", "contiguous", "clone"),
    *("bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double"),
}

# They read the shape of a second tensor, which as an input of a chain would get a gradient.
_SHAPED_BY_TENSOR = {"view_as", "reshape_as", "expand_as"}

_ARITHMETIC = {
    getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "getitem")
}

_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_INTEGERS = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}


def example(node: Node) -> Any:
    return node.meta.get("example_value")


def name_of(node: Node) -> str:
    return node.target if isinstance(node.target, str) else getattr(node.target, "__name__", "")


def tensors_of(node: Node) -> list[torch.Tensor]:
    value = example(node)
    values = value if isinstance(value, (tuple, list)) else [value]
    return [item for item in values if isinstance(item, torch.Tensor)]


def is_call(node: Node) -> bool:
    return node.op in ("call_function", "call_method")


def is_conversion(node: Node) -> bool:
    return name_of(node) in _CONVERSIONS


def is_elementwise(node: Node) -> bool:
    moves = name_of(node) in ("contiguous", "clone")
    return (is_conversion(node) and not moves) or name_of(node) in ("neg", "abs")


def picks_from_tuple(node: Node) -> bool:
    return node.target is operator.getitem and isinstance(example(_first(node)), (tuple, list))


def operands(node: Node) -> list[Node]:
    """The nodes whose values it reads."""
    return [_first(node)] if is_conversion(node) else node.all_input_nodes


def _first(node: Node) -> Node:
    return node.all_input_nodes[0]


def operand_tensors(node: Node) -> list[torch.Tensor]:
    return [tensor for operand in operands(node) for tensor in tensors_of(operand)]


def may_move(node: Node) -> bool:
    """Whether a placeholder knows the call, if only to refuse it."""
    if not is_call(node) or not node.all_input_nodes or "out" in node.kwargs:
        return False
    if node.op == "call_function":
        return node.target in FUNCTIONS
    return name_of(node) not in _SHAPED_BY_TENSOR and hasattr(TensorPlaceholder, name_of(node))


def has_same_values(node: Node) -> bool:
    """Whether restride takes the node's tensors, and converts them as PyTorch does."""
    results, sources = tensors_of(node), operand_tensors(node)
    if not results or not sources:
        return False
    result = results[0]
    return all(
        isinstance(tensor, FakeTensor)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.device == result.device
        and _casts_alike(tensor.dtype, result.dtype)
        for tensor in (*sources, *results)
    )


def _casts_alike(source: torch.dtype, target: torch.dtype) -> bool:
    if source in _FLOATS and source != target:
        return target in _FLOATS and (source, target) != (torch.float64, torch.float16)
    return source == target or (source in _INTEGERS and target in _INTEGERS | _FLOATS)


def saves_operand(node: Node) -> bool:
    """For its gradient. A chain would save its own input instead, which may be written later."""
    return name_of(node) in ("abs", "absolute") and example(node).requires_grad


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def copies(node: Node) -> bool:
    """For a node that moves data: whether its result is a new tensor, and no view."""
    result = example(node)
    return isinstance(result, torch.Tensor) and storage_of(result) not in map(
        storage_of, operand_tensors(node)
    )


def is_harmless(node: Node) -> bool:
    """Whether the node is known to write no tensor and to switch no mode, such as `no_grad`."""
    if not is_call(node):
        return node.op in ("placeholder", "get_attr")
    if node.target in _ARITHMETIC or name_of(node) in ("size", "sym_size.int"):
        return True
    makes_value = isinstance(example(node), (torch.Tensor, torch.SymInt))
    return makes_value and not any(map(tensors_of, node.all_input_nodes))


def changes_strides(node: Node) -> bool:
    """Such as `x.t_()`, which also changes the example value of x."""
    if not is_call(node) or not name_of(node).endswith("_"):
        return False
    overloads: Any = getattr(torch.ops.aten, name_of(node), ())
    return isinstance(overloads, Iterable) and any(
        torch.Tag.inplace_view in getattr(overloads, name).tags for name in overloads
    )
