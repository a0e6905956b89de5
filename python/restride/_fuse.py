"""`fuse`. The extension runs a call; this is the rest of what a function is expected to do."""

from __future__ import annotations

import copy
import functools
import inspect
import re
import sys
from collections.abc import Callable
from types import CodeType, MethodType
from typing import TYPE_CHECKING, Any, NoReturn, cast

from . import _core
from ._ops import elementwise
from ._plan import Plan

if TYPE_CHECKING:
    from ._lazy.explanation import Explanation


def _owner_of_out(function: Callable[..., Any]) -> _core.Out:
    try:
        parameter = inspect.signature(function).parameters.get("out")
    except (TypeError, ValueError):
        parameter = None
    if parameter is None or parameter.kind not in (
        parameter.POSITIONAL_OR_KEYWORD,
        parameter.KEYWORD_ONLY,
    ):
        return _core.Out.FUSES
    return _core.Out.REQUIRED if parameter.default is parameter.empty else _core.Out.OPTIONAL


def _places(function: Callable[..., Any]) -> tuple[Any, ...]:
    """Where else than in its arguments a function is likely to leave arrays."""
    if isinstance(function, MethodType):
        return function.__self__, *_places(function.__func__)
    if isinstance(function, functools.partial):
        return *function.args, function.keywords, *_places(function.func)
    if inspect.isfunction(function):
        return *(function.__closure__ or ()), function.__globals__
    return (function,)


def _runs_later(function: Callable[..., Any]) -> bool:
    tests = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return any(test(function) for test in tests)


def _is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


class Fused(_core.Function):
    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        # NumPy's spellings load with the first fused function, which keeps `import restride` quick.
        from ._lazy.stand_ins import with_stand_ins

        name = getattr(function, "__name__", type(function).__name__)
        owner = _owner_of_out(function)
        prepare = None if _runs_later(function) else with_stand_ins
        super().__init__(name, function, prepare, owner, _places(function), False)
        self.__name__ = self.__qualname__ = name
        functools.update_wrapper(self, function, updated=())
        self._for_tracers = _taking_out(name, function) if owner is _core.Out.FUSES else function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """torch.compile traces this. Python itself goes straight to the extension; see below."""
        if _is_compiling():
            return self._for_tracers(*args, **kwargs)
        return super().__call__(*args, **kwargs)

    @property
    def __code__(self) -> CodeType:
        """torch.export asks a module's `forward` for it."""
        return cast(CodeType, inspect.unwrap(self.__wrapped__).__code__)

    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        """The one plan that a call with these arguments would run. No array is read or written.

        It raises `TypeError` if the function writes to an array or needs NumPy or PyTorch for a
        call.
        """
        return Plan(*self._program(args, kwargs), self.__wrapped__, args, kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        """Runs a call, and tells what became of it: each pass, and each hand-over."""
        from ._lazy.explanation import Explanation

        explanation = Explanation(self.__qualname__)
        explanation.was_recorded, will_be_skipped = self._explain(args, kwargs, explanation)
        if not explanation.was_recorded:
            explanation._add_remark(
                "The function ran as it is. Only plain arrays and tensors among its arguments "
                "are lazy, so pass those that it reads from self or from globals."
            )
        elif will_be_skipped:
            explanation._add_remark(
                "Recording gained nothing here, so most later calls like this one run the "
                "function as it is."
            )
        return explanation

    def cache_clear(self) -> None:
        """Forgets all plans."""
        self._clear()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        if _is_compiling():
            return functools.partial(self._for_tracers, instance)
        return FusedMethod(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, so that is how pickle must find it.
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (fuse, (self.__wrapped__,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Fused:
        function = copy.deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else Fused(function)


# A Python frame would take as long as all the rest of a small call.
_core.call_natively(Fused)


class FusedMethod(functools.partial[Any]):
    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        return cast(Fused, self.func).plan(*self.args, *args, **kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> Explanation:
        return cast(Fused, self.func).explain(*self.args, *args, **kwargs)

    def cache_clear(self) -> None:
        cast(Fused, self.func).cache_clear()


def fuse(fn: Callable[..., Any]) -> Fused:
    """Makes a function of NumPy or PyTorch code faster, and leaves what it does unchanged.

    The function runs on every call, on lazy arrays. restride runs its moves and its elementwise
    arithmetic in as few passes over memory as it can, and hands all other calls to the library.

    The fused function also takes `out=`. `.explain(...)` tells what became of a call, and
    `.plan(...)` shows the plan of a function that needs just one.
    """
    if not callable(fn):
        raise TypeError(f"fuse: fn has type {type(fn).__name__}, but must be callable")
    return fn if isinstance(fn, Fused) else Fused(fn)


def _taking_out(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return result if out is None else write_to_out(name, result, out, False)

    return call


# The extension calls the rest.


def write_to_out(name: str, result: Any, out: Any, function_had_it: bool) -> Any:
    """For results that are real already."""
    if function_had_it and (result is None or result is out):
        return result
    is_single = not isinstance(result, (tuple, list))
    if is_single == isinstance(out, tuple) or (not is_single and len(result) != len(out)):
        wanted = "one array" if is_single else f"a tuple of {len(result)} arrays"
        raise TypeError(f"{name}: out must be {wanted}, as the result is")
    pairs = [(result, out)] if is_single else list(zip(result, out, strict=True))
    torch = sys.modules.get("torch")
    if torch is not None and all(isinstance(x, torch.Tensor) for x, _ in pairs):
        from ._torch.support import is_traced

        if is_traced():
            for x, target in pairs:
                target.copy_(x)
            return out
    if any(not hasattr(x, "shape") for x, _ in pairs):
        raise TypeError(f"{name}: out is given, but the result has type {type(result).__name__}")
    if is_single:
        return elementwise.copy(result, out=out)
    # One plan checks every `out` before it writes any, and reads all results first.
    identity = Fused(lambda *arrays: arrays)
    return identity(
        *[x if hasattr(x, "__dlpack__") else elementwise.copy(x) for x in result], out=out
    )


def add_advice(error: BaseException) -> None:
    if re.search(r"Lazy(Array|Memmap|Scalar)|not a numpy array", str(error)):
        error.add_note(
            "Inside a function under restride.fuse, arrays are lazy, and this code takes only "
            "true NumPy arrays. Pass x.__array__() to it in place of x."
        )


class _LostArray:
    def _refuse(self, *_: Any) -> NoReturn:
        raise RuntimeError(
            "fuse: this array was never computed, since its call failed or was only planned"
        )

    __getattr__ = __getitem__ = __len__ = __bool__ = __add__ = __radd__ = __eq__ = __repr__ = (
        _refuse
    )


_core.set_lost_array(_LostArray())
