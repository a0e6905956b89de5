"""PyTorch's elementwise arithmetic, as its CPU kernels round it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ... import _core
from ..._core import Op, Order
from ..._placeholder import Placeholder, written_to
from ..spellings import Meaning, spread_mask
from .fills import STANDARD_DTYPES, as_cell

Rule = Callable[..., Placeholder]

_REAL_DTYPES = {dtype for dtype in STANDARD_DTYPES if not dtype.is_complex}
_HALVES = (torch.float16, torch.bfloat16)


def _sample(x: Any) -> Any:
    """A stand-in on which PyTorch can show its result's dtype, or its refusal."""
    if not isinstance(x, Placeholder):
        kind = x.kind if isinstance(x, _core.Number) else type(x)
        if kind not in (bool, int) and not issubclass(kind, float):
            raise NotImplementedError(f"an operand has type {kind.__name__}")
        if type(x) is int and not -(2**63) <= x < 2**63:
            raise NotImplementedError("an integer has more than 64 bits")
        return kind(1)
    if x.needs_gradient or x.gpu is not None:
        raise NotImplementedError("PyTorch does the arithmetic on a GPU, and for a gradient")
    if x.dtype not in _REAL_DTYPES:
        raise NotImplementedError(f"restride does no arithmetic on {x.dtype}")
    return torch.ones((1,) if x.ndim else (), dtype=x.dtype, device="cpu")


def _dtype_of(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    tensors = [x for x in operands if isinstance(x, Placeholder)]
    if all(x.ndim == 0 for x in tensors):
        raise NotImplementedError("all operands are scalars")
    _core.ask(tensors[0], torch.get_default_dtype)
    result = function(*map(_sample, operands))
    return result if isinstance(result, torch.dtype) else result.dtype


def _cast(operands: Sequence[Any], dtype: Any, *, computes: bool = True) -> list[Placeholder]:
    """With `computes`, a number for 16-bit floats is rounded and then held as a float32."""
    like = next(x for x in operands if isinstance(x, Placeholder))

    def cast(x: Any) -> Placeholder:
        if isinstance(x, _core.Number) and computes and dtype in _HALVES:
            return _core.number(like, x, [torch.float32, dtype, torch.float32])
        if not isinstance(x, Placeholder):
            return as_cell(like, x, dtype)
        if x.dtype == dtype:
            return x
        # PyTorch makes a real copy, whose strides then count for those of the result.
        return _core.fresh(x.dtypes.cast("to", x, dtype), Order.TORCH_LIKE, [x])

    return [cast(x) for x in operands]


def _new_tensor(cells: Placeholder, models: Sequence[Placeholder]) -> Placeholder:
    return _core.fresh(cells, Order.TORCH_ELEMENTWISE, models)


def _binary(function: Callable[..., Any], op: Op) -> Rule:
    def rule(input: Any, other: Any) -> Placeholder:
        dtype = _dtype_of(function, [input, other])
        cast = _cast([input, other], dtype)
        return _new_tensor(_core.compute(op, cast, dtype), cast)

    return rule


def _scaling(function: Callable[..., Any], op: Op) -> Rule:
    """A product or a quotient of 16-bit floats does not round a single cell on its right."""

    def rule(input: Placeholder, other: Any) -> Placeholder:
        dtype = _dtype_of(function, [input, other])
        cast = _cast([input], dtype)
        if dtype not in _HALVES:
            cast += _cast([other, input], dtype)[:1]
        elif not isinstance(other, Placeholder):
            cast.append(as_cell(input, other, torch.float32))
        elif other.dtype == dtype or other.dtype.itemsize == 1:
            cast += _cast([other], dtype)
        else:
            raise NotImplementedError("PyTorch may not round the second operand")
        return _new_tensor(_core.compute(op, cast, dtype), cast)

    return rule


def _comparison(op: Op, *, mirrored: bool = False) -> Rule:
    def rule(input: Placeholder, other: Any) -> Placeholder:
        cast = _cast([input, other], _dtype_of(torch.result_type, [input, other]))
        return _new_tensor(_core.compute(op, cast[::-1] if mirrored else cast, torch.bool), cast)

    return rule


def _logical(function: Callable[..., Any], op: Op) -> Rule:
    def rule(*operands: Placeholder) -> Placeholder:
        _dtype_of(function, operands)
        common = _dtype_of(torch.result_type, [operands[0], operands[-1]])
        cast = _cast(operands, common)
        return _new_tensor(_core.compute(op, _cast(cast, torch.bool), torch.bool), cast)

    return rule


def _unary(function: Callable[..., Any], compute: Rule) -> Rule:
    def rule(input: Placeholder) -> Placeholder:
        cast = _cast([input], _dtype_of(function, [input]))
        return _new_tensor(compute(*cast), cast)

    return rule


def _constant_beside(x: Placeholder, value: int) -> Placeholder:
    return _core.full(x, [], torch.float32 if x.dtype in _HALVES else x.dtype, value)


def _reciprocals(x: Placeholder) -> Placeholder:
    return _core.compute(Op.DIVIDE, [_constant_beside(x, 1), x], x.dtype)


def _rectified(x: Placeholder) -> Placeholder:
    """A maximum would not keep -0.0, as PyTorch does."""
    is_negative = _core.compute(Op.LESS, [x, _constant_beside(x, 0)], torch.bool)
    return _core.compute(Op.WHERE, [is_negative, _core.full(x, [], x.dtype, 0), x], x.dtype)


def _square_roots(x: Placeholder) -> Placeholder:
    if torch.backends.mkl.is_available():  # type: ignore[no-untyped-call]
        raise NotImplementedError("MKL's square roots are not always the nearest")
    return _core.compute(Op.SQRT, [x], x.dtype)


_add = _binary(operator.add, Op.ADD)
_sub = _binary(operator.sub, Op.SUBTRACT)
_mul = _scaling(torch.mul, Op.MULTIPLY)
_div = _scaling(torch.div, Op.DIVIDE)
_reciprocal = _unary(torch.reciprocal, _reciprocals)
_relu = _unary(torch.relu, _rectified)
_square = _unary(torch.square, lambda x: _core.compute(Op.MULTIPLY, [x, x], x.dtype))


def _pow(input: Placeholder, exponent: Any) -> Placeholder:
    is_square = type(exponent) in (int, float) and exponent == 2
    if not is_square or _dtype_of(torch.pow, [input, exponent]) != input.dtype:
        raise NotImplementedError("the power is no plain square")
    return _square(input)


def _clamp(input: Placeholder, min: Any = None, max: Any = None) -> Placeholder:
    limits = {name: x for name, x in (("min", min), ("max", max)) if x is not None}
    if len({isinstance(x, Placeholder) for x in limits.values()}) > 1:
        raise NotImplementedError("one limit is a tensor, and the other a number")
    operands = [input, *limits.values()]
    dtype = _dtype_of(lambda x, *own: x.clamp(**dict(zip(limits, own, strict=True))), operands)
    cast = _cast(operands, dtype)
    cells = cast[0]
    for name, limit in zip(limits, cast[1:], strict=True):
        cells = _core.compute(Op.MAXIMUM if name == "min" else Op.MINIMUM, [cells, limit], dtype)
    models = [x for x, given in zip(cast, operands, strict=True) if isinstance(given, Placeholder)]
    return _new_tensor(cells, models)


def _where(condition: Placeholder, input: Any, other: Any) -> Placeholder:
    if condition.dtype != torch.bool:
        raise NotImplementedError("the condition holds no bools")
    dtype = _dtype_of(torch.where, [condition, input, other])
    cast = [condition, *_cast([input, other, condition], dtype, computes=False)[:2]]
    return _new_tensor(_core.compute(Op.WHERE, cast, dtype), cast)


def _masked_fill(input: Placeholder, mask: Placeholder, value: Any) -> Placeholder:
    if isinstance(value, Placeholder):
        raise NotImplementedError("the value is a tensor")
    dtype = _dtype_of(torch.masked_fill, [input, mask, value])
    return _core.fresh(_core.compute(Op.WHERE, [mask, as_cell(input, value, dtype), input], dtype))


def _masked_fill_in_place(input: Placeholder, mask: Placeholder, value: Any) -> Placeholder:
    _core.mark_masked_write(input)
    return written_to(input, _masked_fill(input, mask, value))


def _set_by_mask(x: Placeholder, mask: Placeholder, value: Any) -> Placeholder:
    if mask.dtype != torch.bool or not isinstance(value, _core.Number):
        raise NotImplementedError("only a number that is assigned through a mask fuses")
    return _masked_fill_in_place(x, spread_mask(mask, x), value)


def _diff(input: Placeholder, n: Any = 1, dim: Any = -1) -> Placeholder:
    if type(n) is not int or n != 1 or input.dtype == torch.bool:
        raise NotImplementedError("it is no first difference of numbers")
    axes = [range(input.ndim)[dim]]
    return _sub(*(_core.slice(input, [part], axes) for part in (slice(1, None), slice(-1))))


def _functional_relu(input: Placeholder, inplace: bool = False) -> Placeholder:
    return written_to(input if inplace else None, _relu(input))


def _reflected(name: str, rule: Rule) -> Rule:
    """Python also asks a lazy tensor first when a real one stands on its left."""

    def reflected(x: Placeholder, other: Any) -> Placeholder:
        if isinstance(other, Placeholder) or name == "sub":
            return rule(other, x)
        if name in ("lshift", "rshift", "pow"):
            raise NotImplementedError("the left operand is a number")
        return _mul(_reciprocal(x), other) if name == "truediv" else rule(x, other)

    return reflected


def _in_place(rule: Rule) -> Rule:
    return lambda x, *args, **kwargs: written_to(x, rule(x, *args, **kwargs))


def _with_out(rule: Rule) -> Rule:
    def with_out(*args: Any, out: Any = None, **kwargs: Any) -> Placeholder:
        if args and not isinstance(args[0], Placeholder):
            raise NotImplementedError("the first operand is a number")
        return written_to(out, rule(*args, **kwargs))

    return with_out


def _meaning(rule: Rule, *, power: bool = False) -> Meaning:
    return Meaning(rule, (0, 1, 2), (1, 2), elementwise=True, computes=True, power=power)


# By the name of the operator, with those of the functions and methods that mean the same.
_OPERATORS: dict[str, tuple[Rule, str]] = {
    "add": (_add, "add"),
    "sub": (_sub, "sub subtract"),
    "mul": (_mul, "mul multiply"),
    "truediv": (_div, "div divide true_divide"),
    "pow": (_pow, "pow"),
    "and": (_binary(torch.bitwise_and, Op.BITWISE_AND), "bitwise_and"),
    "or": (_binary(torch.bitwise_or, Op.BITWISE_OR), "bitwise_or"),
    "xor": (_binary(torch.bitwise_xor, Op.BITWISE_XOR), "bitwise_xor"),
    "lshift": (_binary(torch.bitwise_left_shift, Op.LEFT_SHIFT), "bitwise_left_shift"),
    "rshift": (_binary(torch.bitwise_right_shift, Op.RIGHT_SHIFT), "bitwise_right_shift"),
    "eq": (_comparison(Op.EQUAL), "eq"),
    "ne": (_comparison(Op.NOT_EQUAL), "ne not_equal"),
    "lt": (_comparison(Op.LESS), "lt less"),
    "le": (_comparison(Op.LESS_EQUAL), "le less_equal"),
    "gt": (_comparison(Op.LESS, mirrored=True), "gt greater"),
    "ge": (_comparison(Op.LESS_EQUAL, mirrored=True), "ge greater_equal"),
    "invert": (
        _unary(torch.bitwise_not, lambda x: _core.compute(Op.BITWISE_NOT, [x], x.dtype)),
        "bitwise_not",
    ),
}

_RULES: dict[str, Rule] = {
    **{name: rule for rule, names in _OPERATORS.values() for name in names.split()},
    "clamp": _clamp,
    "clamp_max": lambda input, max: _clamp(input, max=max),
    "clamp_min": lambda input, min: _clamp(input, min),
    "clip": _clamp,
    "logical_and": _logical(torch.logical_and, Op.BITWISE_AND),
    "logical_not": _logical(torch.logical_not, Op.BITWISE_NOT),
    "logical_or": _logical(torch.logical_or, Op.BITWISE_OR),
    "logical_xor": _logical(torch.logical_xor, Op.BITWISE_XOR),
    "masked_fill": _masked_fill,
    "maximum": _binary(torch.maximum, Op.MAXIMUM),
    "minimum": _binary(torch.minimum, Op.MINIMUM),
    "reciprocal": _reciprocal,
    "relu": _relu,
    "sqrt": _unary(torch.sqrt, _square_roots),
    "square": _square,
}


def _methods() -> dict[str, Meaning]:
    forms = dict(_RULES)
    forms |= {f"{name}_": _in_place(rule) for name, rule in _RULES.items()}
    for name, (rule, _) in _OPERATORS.items():
        forms[f"__{name}__"] = rule
        forms[f"__r{name}__"] = _reflected(name, rule)
        forms[f"__i{name}__"] = _in_place(rule)
    forms["masked_fill_"] = _masked_fill_in_place
    forms["where"] = lambda x, condition, other: _where(condition, x, other)
    return {
        name: _meaning(rule, power="pow" in name)
        for name, rule in forms.items()
        if hasattr(torch.Tensor, name)
    }


SHARED: dict[str, Meaning] = {"diff": Meaning(_diff, computes=True)}
SET_ITEM = Meaning(_set_by_mask, (0, 1, 2), (2,), computes=True)
METHODS = _methods()
FUNCTIONS: dict[Any, Meaning] = {
    **{
        getattr(torch, name): _meaning(
            rule if name in ("masked_fill", "relu") else _with_out(rule), power=name == "pow"
        )
        for name, rule in _RULES.items()
    },
    torch.where: _meaning(_with_out(_where)),
    torch.nn.functional.relu: Meaning(_functional_relu, elementwise=True, computes=True),
}

# What Dynamo's graphs call these operations.
NAMES = {*_RULES, *_OPERATORS, "and_", "or_", "where"}
