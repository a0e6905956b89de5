"""NumPy's promotion and casts. What the kernels cannot convert is left to NumPy itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._dtypes import Constant, Dtypes, number_constant
from ._placeholder import Placeholder


def _copy(source: Any, target: Any) -> None:
    np.copyto(target, source, casting="unsafe")


def _native(dtype: Any) -> Any:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _in_native_order(x: Placeholder) -> Placeholder:
    return x if x.dtype.isnative else _core.convert(x, _native(x.dtype), _copy)


def _by_ufunc(op: str, x: Placeholder, ufunc: np.ufunc) -> Placeholder:
    try:
        _, dtype = ufunc.resolve_dtypes((x.dtype, None))
    except TypeError:
        raise TypeError(f"{op}: x has dtype {x.dtype}, but must hold numbers") from None
    return _core.convert(x, dtype, ufunc)


class NumPyDtypes(Dtypes):
    def as_dtype(self, op: str, given: Any, source: Any) -> Any:
        try:
            dtype = np.dtype(given)
        except (TypeError, ValueError):
            raise TypeError(f"{op}: dtype is {given!r}, but must be a NumPy dtype") from None
        if dtype.hasobject or dtype.shape:
            raise TypeError(f"{op}: dtype is {dtype}, but must describe one cell of plain bytes")
        if dtype.kind in "Mm" and source.kind in "SU" and np.datetime_data(dtype)[0] == "generic":
            raise TypeError(f"{op}: dtype is {dtype}, but must have a unit to be read from text")
        # A string or a time may leave its length or unit to the source.
        return np.empty(0, source).astype(dtype).dtype if dtype.kind in "SUVMm" else dtype

    def promote(self, op: str, dtypes: Sequence[Any]) -> Any:
        if len(dtypes) == 1 and dtypes[0].type is None:
            return dtypes[0]  # np.result_type crashes on one dtype that has no class of scalars.
        if len(dtypes) == 1 or not any(d.name.startswith("float8") for d in dtypes):
            try:
                return np.result_type(*dtypes)
            except TypeError:
                pass
        raise self.no_common_dtype(op, dtypes)

    def can_cast(self, source: Any, target: Any, casting: Any) -> bool:
        return np.can_cast(source, target, casting)

    def cast(self, op: str, x: Placeholder, dtype: Any) -> Placeholder:
        if x.dtype == dtype:
            return x
        if not _core.has_cast(_native(x.dtype), _native(dtype)):
            if not np.can_cast(x.dtype, dtype, "unsafe"):
                raise TypeError(f"{op}: there is no cast from {x.dtype} to {dtype}")
            return _core.convert(x, dtype, _copy)
        if x.dtype.kind not in "biu" and dtype.kind in "iu":
            _core.mark_departure(x)  # restride saturates.
        if x.dtype.kind in "fc" and not np.can_cast(x.dtype, dtype):
            _core.mark_may_fault(x)
        if x.dtype.kind == "c" and dtype.kind not in "cb":
            message = f"{op}: casting {x.dtype} to {dtype} discards the imaginary part"
            _core.warn(x, np.exceptions.ComplexWarning, message)
        x = _core.astype(_in_native_order(x), _native(dtype))
        return x if dtype.isnative else _core.convert(x, dtype, _copy)

    def neg(self, x: Placeholder) -> Placeholder:
        x = _in_native_order(x)
        return _by_ufunc("neg", x, np.negative) if _core.is_opaque(x.dtype) else _core.neg(x)

    def abs(self, x: Placeholder) -> Placeholder:
        x = _in_native_order(x)
        if _core.is_opaque(x.dtype):
            return _by_ufunc("abs", x, np.absolute)
        if x.dtype.kind == "c":
            _core.mark_departure(x)
        return _core.abs(x, np.finfo(x.dtype).dtype if x.dtype.kind == "c" else x.dtype)

    def constant(self, op: str, value: Any, dtype: Any) -> Constant:
        if isinstance(value, (np.generic, np.ndarray)):
            if value.dtype == dtype:
                return np.asarray(value).tobytes()
            if value.dtype.kind in "biufc" or not _core.is_opaque(value.dtype):
                value = value.item()
        if not _core.is_opaque(dtype):
            if isinstance(value, (np.longdouble, np.clongdouble)):
                value = complex(value)
            kind = dtype.kind
            return number_constant(
                op, value, dtype, is_integer=kind in "iu", is_complex=kind == "c"
            )
        cell = np.zeros((), dtype)
        try:
            cell[()] = value
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{op}: the constant is {value!r}, but must fit {dtype}") from error
        return cell.tobytes()

    def default_constants(self, dtype: Any) -> list[tuple[Constant, Constant]]:
        if dtype.kind not in "SU" and dtype.names is None:
            return []
        zero = self.constant("pad", 0, dtype)  # For text, that is the character 0.
        return [(zero, zero)]


class ArrayPlaceholder(Placeholder):
    __slots__ = ()

    dtypes = NumPyDtypes()
    own_order = _core.Order.SHARED
