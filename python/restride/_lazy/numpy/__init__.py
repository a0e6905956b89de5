"""Gives the classes of lazy NumPy arrays all that an ndarray has."""

import inspect
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import _core
from ..._core import Effect
from ..spellings import NO_MEANING, Meaning, SpellingTable
from . import arithmetic, fills, moves
from .effects import effect_of
from .temporaries import reuse_for

_FUNCTIONS = moves.FUNCTIONS | fills.FUNCTIONS | arithmetic.FUNCTIONS
_METHODS = moves.METHODS | fills.METHODS | arithmetic.METHODS

_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}

# The special methods, other than operators, that are passed on as they are.
_PASSED_ON = """__array__ __array_wrap__ __bool__ __complex__ __contains__ __copy__ __deepcopy__
    __dlpack__ __dlpack_device__ __float__ __format__ __index__ __int__ __reduce__ __reduce_ex__
    __repr__ __setattr__ __setstate__ __sizeof__ __str__""".split()


def _spell_function(function: Any) -> tuple[_core.Spelling, bool]:
    if isinstance(function, np.ufunc):
        spelling = arithmetic.meaning_of(function).spelled(
            f"np.{function.__name__}",
            function,
            Effect.READS,
            function.nin,
            reuse=reuse_for(function),
        )
        return spelling, function.ntypes > 1
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        name = f"np.{owner.__name__}.{function.__name__}"
        return NO_MEANING.spelled(name, function, *effect_of(function.__name__)), owner.ntypes > 1
    module = getattr(function, "__module__", None) or ""
    if module.partition(".")[0] != "numpy":
        return NO_MEANING.spelled(f"{module}.{function.__name__}", function, Effect.ESCAPES), False
    name = f"{module}.{function.__name__}".removeprefix("numpy.")
    meaning = _FUNCTIONS.get(name, NO_MEANING)
    effect = (Effect.READS, 1) if name in moves.FUNCTIONS or name == "sort" else effect_of(name)
    return meaning.spelled(f"np.{name}", function, *effect), True


def _method(name: str) -> _core.Spelling:
    effect = (Effect.READS, 1) if name in moves.METHODS else effect_of(name)
    return _METHODS.get(name, NO_MEANING).spelled(f"ndarray.{name}", name, *effect)


def _property(name: str) -> property:
    effect = Effect.ESCAPES if effect_of(name)[0] is Effect.ESCAPES else Effect.READS
    meaning = moves.PROPERTIES.get(name, NO_MEANING)
    return property(meaning.spelled(f"ndarray.{name}", operator.attrgetter(name), effect))


def _operators() -> dict[str, _core.Spelling]:
    def spelled(name: str, ufunc: np.ufunc, form: str = "") -> _core.Spelling:
        function = getattr(operator, f"__{'i' if form == 'i' else ''}{name}__")
        effect = Effect.WRITES if form == "i" else Effect.READS
        meaning = arithmetic.meaning_of_operator(ufunc, form)
        reuse = None if form == "i" else reuse_for(ufunc)
        return meaning.spelled(
            f"np.{ufunc.__name__}", function, effect, reflected=form == "r", reuse=reuse
        )

    found = {f"__{name}__": spelled(name, ufunc) for name, ufunc in (_UNARY | _COMPARISONS).items()}
    for form in ("", "r", "i"):
        found |= {
            f"__{form}{name}__": spelled(name, ufunc, form) for name, ufunc in _BINARY.items()
        }
    found["__divmod__"] = NO_MEANING.spelled("divmod", divmod, Effect.READS)
    found["__rdivmod__"] = NO_MEANING.spelled("divmod", divmod, Effect.READS, reflected=True)
    return found


_expose = NO_MEANING.spelled("np.asarray", id, Effect.ESCAPES)
_attribute = NO_MEANING.spelled("getattr", getattr, Effect.EXPOSES)
_real_flags = NO_MEANING.spelled("ndarray.flags", operator.attrgetter("flags"), Effect.READS)
_lies_in = Meaning(lambda a, order: _core.lies_in(a, _core.Order[order])).spelled(
    "ndarray.flags", lambda a, order: a.flags[order[0]], Effect.READS
)


def _has_plain_cells(x: Any) -> bool:
    """Whether a buffer or an array interface tells all about its dtype."""
    return (
        type(x) is not _core.LazyScalar
        and x.dtype.kind in "biufc"
        and x.dtype.isbuiltin != 2
        and x.dtype.metadata is None
    )


def _exposed(x: Any) -> None:
    """The extension calls it before it hands out a buffer."""
    if not _has_plain_cells(x):
        _ = np.empty(0, x.dtype).data  # NumPy refuses most of these dtypes too.
        raise BufferError(f"a lazy array of {x.dtype} has no buffer; call np.asarray on it first")
    _expose(x)


def _array_interface(x: Any) -> Any:
    # NumPy asks for this before `__array__`, and must not be told that bfloat16 is two plain bytes.
    if not _has_plain_cells(x):
        raise AttributeError("__array_interface__")
    _expose(x)
    return _core.peek(x).__array_interface__


def _namespace(_: Any, *, api_version: Any = None) -> Any:
    return np.empty(0).__array_namespace__(api_version=api_version)


def _call_without_asking(function: Any, args: Any, kwargs: Any) -> Any:
    return inspect.unwrap(function)(*args, **kwargs)


def _rows(x: Any) -> Iterator[Any]:
    if x.ndim == 0:
        raise TypeError("iteration over a 0-d array")
    return map(x.__getitem__, range(len(x)))


class _Flags:
    """`x.flags`, which says whether the array is contiguous without evaluating it."""

    def __init__(self, x: Any) -> None:
        vars(self)["_x"] = x

    def __getattr__(self, name: str) -> Any:
        if name in ("c_contiguous", "contiguous", "f_contiguous"):
            return _lies_in(self._x, "FORTRAN" if name == "f_contiguous" else "C")
        return getattr(_real_flags(self._x), name)

    def __getitem__(self, name: str) -> Any:
        if name in ("C", "C_CONTIGUOUS", "CONTIGUOUS", "F", "F_CONTIGUOUS"):
            return _lies_in(self._x, "FORTRAN" if name[0] == "F" else "C")
        return _real_flags(self._x)[name]

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_real_flags(self._x), name, value)

    def __setitem__(self, name: str, value: Any) -> None:
        _real_flags(self._x)[name] = value

    def __repr__(self) -> str:
        return repr(_real_flags(self._x))


def _other_attribute(x: Any, name: str) -> Any:
    """Those that only a memmap or some scalar has."""
    if name.startswith("__") or (not hasattr(x.__class__, name) and x.__class__ is not np.memmap):
        raise AttributeError(f"{x.__class__.__name__!r} object has no attribute {name!r}")
    return _attribute(x, name)


def _equip() -> None:
    public = [name for name in dir(np.ndarray) if not name.startswith("_")]
    members: dict[str, Any] = {
        name: _method(name) if callable(getattr(np.ndarray, name)) else _property(name)
        for name in public + _PASSED_ON
        if name not in ("shape", "ndim", "dtype")
    }
    members |= _operators() | {
        "flags": property(_Flags),
        "_exposed": _exposed,
        "__array_interface__": property(_array_interface),
        "__array_namespace__": _namespace,
        "__array_priority__": 0.0,
        "__iter__": _rows,
        "__hash__": None,
    }
    of_scalars = {
        name: member
        for name, member in members.items()
        if name[3:-2] not in _BINARY or name[2] != "i"
    }
    # An assignment to a real array converts a scalar, and may then write to an argument's memory.
    conversions: list[Any] = [bool, complex, float, int, operator.index]
    for convert in conversions:
        name = f"__{convert.__name__}__"
        of_scalars[name] = NO_MEANING.spelled(name.strip("_"), convert, Effect.ESCAPES)
    of_scalars |= {name: _method(name) for name in ("__hash__", "__round__", "__trunc__")}
    of_scalars |= {"__iter__": None, "__getattr__": _other_attribute}

    for kind, own in (
        (_core.LazyArray, members),
        (_core.LazyMemmap, members | {"__getattr__": _other_attribute}),
        (_core.LazyScalar, of_scalars),
    ):
        _core.add_native_methods(kind)
        for name, member in own.items():
            setattr(kind, name, member)
    del _core.LazyScalar.__len__, _core.LazyScalar.__setitem__

    _core.set_tables(
        False,
        SpellingTable(_spell_function),
        tuple,
        _call_without_asking,
        Meaning(moves.get_item, (0, 1), basic_move=True).spelled(
            "x[...]", operator.getitem, Effect.READS
        ),
        arithmetic.SET_ITEM.spelled("x[...] = y", operator.setitem, Effect.WRITES),
        fills.ASSIGN.spelled("x[...] = y", None, Effect.WRITES),
        Meaning(moves.as_scalar, basic_move=True).spelled(
            "x[...]", operator.itemgetter(()), Effect.READS
        ),
    )


_equip()

CONVERSIONS = {
    function: meaning.spelled(f"np.{function.__name__}", function, Effect.READS)
    for function, meaning in moves.CONVERSIONS.items()
}
