"""Gives the class of lazy tensors all that a tensor has."""

import inspect
import operator
from collections.abc import Iterator
from typing import Any

import torch

from ... import _core
from ..._core import Effect
from ..spellings import NO_MEANING, Meaning, SpellingTable
from . import arithmetic, fills, moves, support
from .effects import effect_of, is_pytorchs
from .support import LazyTensor

__all__ = ["support"]

_SYNONYMS = {"axis": "dim", "indices": "indices_or_sections", "sections": "indices_or_sections"}


def _with_synonyms(meaning: Meaning) -> Meaning:
    """PyTorch also takes NumPy's names for some parameters."""
    rule = meaning.rule
    assert rule is not None

    def renamed(*args: Any, **kwargs: Any) -> Any:
        return rule(*args, **{_SYNONYMS.get(name, name): value for name, value in kwargs.items()})

    return meaning._replace(rule=renamed)


_SHARED = moves.SHARED | arithmetic.SHARED
METHODS = {
    name: _with_synonyms(meaning)
    for name, meaning in (_SHARED | moves.METHODS | fills.METHODS | arithmetic.METHODS).items()
}
FUNCTIONS = {
    function: _with_synonyms(meaning)
    for function, meaning in (
        {getattr(torch, name): meaning for name, meaning in _SHARED.items()}
        | moves.FUNCTIONS
        | fills.FUNCTIONS
        | arithmetic.FUNCTIONS
    ).items()
}
_GET_ITEM = Meaning(moves.get_item, (0, 1), basic_move=True)

_REFLECTED = {
    f"__r{name}__"
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
}

# These are about the Python object, or are the class's own.
_KEPT = set(
    """dtype ndim shape __annotations__ __class__ __delattr__ __dict__ __dir__ __doc__
    __getattribute__ __getitem__ __getstate__ __hash__ __init__ __init_subclass__ __len__ __module__
    __new__ __reduce__ __setitem__ __sizeof__ __str__ __subclasshook__ __torch_dispatch__
    __torch_function__ __weakref__""".split()
)


def _spell_function(function: Any) -> tuple[_core.Spelling, bool]:
    name = getattr(function, "__name__", type(function).__name__)
    if function not in FUNCTIONS and not is_pytorchs(function):
        return NO_MEANING.spelled(name, function, Effect.ESCAPES), False
    is_method = getattr(torch.Tensor, name, None) is function
    meaning = METHODS.get(name, NO_MEANING) if is_method else FUNCTIONS.get(function, NO_MEANING)
    if is_method and name == "__getitem__":
        meaning = _GET_ITEM
    prefix = (
        "Tensor"
        if is_method
        else "F"
        if getattr(torch.nn.functional, name, None) is function
        else "torch"
    )
    return meaning.spelled(f"{prefix}.{name}", function, effect_of(name)), True


def _member(name: str) -> Any:
    if name in _REFLECTED:
        # Python asks a subclass first, so this is also called for `tensor - lazy`.
        function = getattr(operator, f"__{name[3:]}")
        return METHODS.get(name, NO_MEANING).spelled(
            f"Tensor.{name}", function, Effect.READS, reflected=True
        )
    if callable(getattr(torch.Tensor, name)):
        return METHODS.get(name, NO_MEANING).spelled(f"Tensor.{name}", name, effect_of(name))
    meaning = moves.PROPERTIES.get(name, NO_MEANING)
    effect = Effect.ESCAPES if name == "__cuda_array_interface__" else Effect.READS
    return property(meaning.spelled(f"Tensor.{name}", operator.attrgetter(name), effect))


_real_requires_grad = _member("requires_grad").fget


def _requires_grad(x: Any) -> Any:
    known = _core.requires_grad(x)
    return _real_requires_grad(x) if known is None else known


def _own_attribute(x: Any, name: str) -> Any:
    """What the user has set on a tensor. One that is still pending has none."""
    if not hasattr(_core.peek(x), name) or _core.peek(x) is None:
        raise AttributeError(f"'Tensor' object has no attribute {name!r}")
    return getattr(_core.peek(x), name)


def _rows(x: Any) -> Iterator[Any]:
    if x.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    rows: tuple[Any, ...] = x.unbind(0)
    return iter(rows)


def _equip() -> None:
    for name in set(dir(torch.Tensor)) - _KEPT:
        member = inspect.getattr_static(torch.Tensor, name)
        if (
            hasattr(type(member), "__get__")
            and not isinstance(member, (staticmethod, classmethod))
            and not inspect.isbuiltin(getattr(torch.Tensor, name))
        ):
            setattr(LazyTensor, name, _member(name))
    members = {
        "requires_grad": property(_requires_grad),
        "__getattr__": _own_attribute,
        "__iter__": _rows,
    }
    for name, member in members.items():
        setattr(LazyTensor, name, member)
    _core.add_native_methods(LazyTensor)
    _core.set_lazy_tensor_class(LazyTensor)
    _core.set_tables(
        True,
        SpellingTable(_spell_function),
        torch.Size,
        support.call_without_asking,
        _GET_ITEM.spelled("x[...]", operator.getitem, Effect.READS),
        arithmetic.SET_ITEM.spelled("x[...] = y", operator.setitem, Effect.WRITES),
        fills.ASSIGN.spelled("x[...] = y", None, Effect.WRITES),
        NO_MEANING.spelled("", None, Effect.READS),
    )


_equip()
