"""How an array library promotes and converts. `_numpy` and `_torch.dtypes` say it for each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ._placeholder import Placeholder

# A number, or the very bytes of a cell.
Constant = int | float | complex | bytes

CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


class Dtypes(ABC):
    @abstractmethod
    def as_dtype(self, op: str, given: Any, source: Any) -> Any:
        """The dtype that `given` names, as the target of a cast from `source`."""

    @abstractmethod
    def promote(self, op: str, dtypes: Sequence[Any]) -> Any:
        """The dtype of a result that holds all of these, which are distinct."""

    @abstractmethod
    def can_cast(self, source: Any, target: Any, casting: str) -> bool: ...

    @abstractmethod
    def cast(self, op: str, x: Placeholder, dtype: Any) -> Placeholder: ...

    def astype(self, x: Placeholder, dtype: Any) -> Placeholder:
        """The cast of `rs.astype`, which alone may change the shape."""
        return self.cast("astype", x, dtype)

    @abstractmethod
    def neg(self, x: Placeholder) -> Placeholder: ...

    @abstractmethod
    def abs(self, x: Placeholder) -> Placeholder: ...

    @abstractmethod
    def constant(self, op: str, value: Any, dtype: Any) -> Constant:
        """A value to pad with."""

    def default_constants(self, dtype: Any) -> list[tuple[Constant, Constant]]:
        """Empty if the default is the library's own, which is zero."""
        return []

    def joinable(self, inputs: Sequence[Placeholder], axis: int) -> Sequence[Placeholder]:
        """The inputs of a concat, in the shapes that they count as."""
        return inputs

    def no_common_dtype(self, op: str, dtypes: Sequence[Any]) -> TypeError:
        listed = ", ".join(map(str, dtypes))
        return TypeError(f"{op}: the dtypes {listed} have no common one, so dtype must be given")

    def cast_for_out(self, op: str, x: Placeholder, dtype: Any) -> Placeholder:
        if not self.can_cast(x.dtype, dtype, "same_kind"):
            raise TypeError(
                f"{op}: out has dtype {dtype}, but the result's {x.dtype} cannot be cast to it "
                "under the rule 'same_kind'"
            )
        return self.cast(op, x, dtype)


def number_constant(
    op: str, value: Any, dtype: Any, *, is_integer: bool, is_complex: bool
) -> Constant:
    """Checks a Python number. The library itself converts it, and never through a double."""
    if not isinstance(value, (int, float, complex)):
        raise TypeError(f"{op}: the constant is {value!r}, but must be a number for {dtype}")
    if isinstance(value, complex) and not is_complex:
        if value.imag != 0:
            raise TypeError(f"{op}: the constant is {value!r}, but must be real for {dtype}")
        return value.real
    if isinstance(value, int):
        if -(2**63) <= value < 2**64:
            return int(value)
        if is_integer or value.bit_length() > 1023:
            raise ValueError(f"{op}: the constant is {value}, but must fit {dtype}")
        return float(value)
    return value
