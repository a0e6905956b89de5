"""What `fused.explain(...)` returns."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from .. import _core

# A line in one of these says nothing to the user, who called it.
_LIBRARIES = ("restride", "numpy", "torch")

# A loop repeats its events. Past this many different ones, the rest are only counted.
_MAX_SHOWN = 60
_MAX_NAMES = 8


class _Event(NamedTuple):
    is_hand_over: bool
    place: str
    text: str


def _place() -> str:
    """The innermost line of the user's code that is running inside the explained call."""
    frame: FrameType | None = sys._getframe(1)
    innermost = ""
    while frame is not None and frame.f_globals.get("__name__") != "restride._fuse":
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        place = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        if package not in _LIBRARIES:
            return place
        if package != "restride":
            innermost = innermost or place
        frame = frame.f_back
    return innermost or "return"


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.3g} {unit}" if count < 1000 else f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


class Explanation:
    """What became of one call of a fused function. Print it.

    `passes` counts restride's passes over memory, and `hand_overs` the calls that NumPy or PyTorch
    did instead. Both are 0 unless the call `was_recorded`.
    """

    def __init__(self, name: str) -> None:
        self.passes = self.hand_overs = 0
        self.was_recorded = False
        self._name = name
        self._events: Counter[_Event] = Counter()
        self._remarks: list[str] = []

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        counts = _counted(self.passes, "pass"), _counted(self.hand_overs, "hand-over")
        yield f"{self._name}: {', '.join(counts)}"
        shown = list(self._events.items())[:_MAX_SHOWN]
        width = max((len(event.place) for event, _ in shown), default=0)
        for (is_hand_over, place, text), count in shown:
            times = f" ({count} times)" if count > 1 else ""
            kind = "hand-over" if is_hand_over else "pass"
            yield f"  {place:<{width}}  {kind:<9}  {text}{times}"
        if len(self._events) > len(shown):
            yield f"  ... and {len(self._events) - len(shown)} more"
        yield from self._remarks

    # The extension calls these while the function runs.

    def _note_run(self, program: _core.Program, names: list[str], purpose: str) -> None:
        plan = program.plan
        passes = plan.passes + len(program.numpy_passes)
        self.passes += passes
        counts = Counter(name.rpartition(".")[2] if "[" not in name else name for name in names)
        listed = [name if n == 1 else f"{n} {name}" for name, n in counts.most_common(_MAX_NAMES)]
        work = ", ".join(listed + ["..."] * (len(counts) > _MAX_NAMES)) or "a copy"
        dtype = str(program.dtypes[0]).removeprefix("torch.")
        more = f" and {len(program.dtypes) - 1} more" if len(program.dtypes) > 1 else ""
        text = f"{work} -> {dtype} {plan.shape(0)}{more}"
        text += f"; reads {_size(plan.bytes_read)}, writes {_size(plan.bytes_written)}"
        text += f" in {passes} passes" if passes > 1 else ""
        self._events[_Event(False, _place(), f"{text}; {purpose}")] += 1

    def _note_hand_over(self, name: str, objection: tuple[type, str] | None) -> None:
        self.hand_overs += 1
        has_reason = objection is not None and objection[0] is NotImplementedError and objection[1]
        text = f"{name}: {objection[1]}" if objection and has_reason else name
        self._events[_Event(True, _place(), text)] += 1

    def _add_remark(self, text: str) -> None:
        self._remarks.append(text)
