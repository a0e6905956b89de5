"""What one node of Dynamo's graph does, read from its target and from its example value."""

import operator
from typing import Any

import torch
from torch.fx import Node

from ..._lazy.torch import FUNCTIONS, METHODS, arithmetic
from ..._torch import private

_ARITHMETIC = {
    getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "getitem")
}

# These change each cell, and move none.
_ELEMENTWISE = {
    *arithmetic.NAMES,
    *("to", "type", "type_as", "neg", "abs"),
    *("bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double"),
}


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


def is_elementwise(node: Node) -> bool:
    return name_of(node) in _ELEMENTWISE


def picks_from_tuple(node: Node) -> bool:
    return node.target is operator.getitem and isinstance(
        example(node.all_input_nodes[0]), (tuple, list)
    )


def operand_tensors(node: Node) -> list[torch.Tensor]:
    return [tensor for operand in node.all_input_nodes for tensor in tensors_of(operand)]


def is_spelled(node: Node) -> bool:
    """Whether a lazy tensor has a rule for the call. Trying any other might have side effects."""
    if not is_call(node) or not tensors_of(node) or not operand_tensors(node):
        return False
    if node.op == "call_method":
        return name_of(node) in METHODS
    return (
        node.target in FUNCTIONS
        or node.target is getattr
        or node.target is getattr(operator, name_of(node), None)
    )


def copies(node: Node) -> bool:
    """For a node that restride can run: whether its result is a new tensor, and no view."""
    result = example(node)
    return isinstance(result, torch.Tensor) and private.storage_identity(result) not in map(
        private.storage_identity, operand_tensors(node)
    )


def is_harmless(node: Node) -> bool:
    """Whether the node is known to write no tensor and to switch no mode, such as `no_grad`."""
    if not is_call(node):
        return node.op in ("placeholder", "get_attr")
    if node.target in _ARITHMETIC or name_of(node) in ("size", "sym_size.int"):
        return True
    makes_value = isinstance(example(node), (torch.Tensor, torch.SymInt))
    return makes_value and not any(map(tensors_of, node.all_input_nodes))
