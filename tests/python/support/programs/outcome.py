"""All that a call did, and the comparison of two such outcomes."""

import itertools
import re
import types
import warnings

import numpy as np

from .writer import PARAMETERS


def _flattened(value, place, dialect):
    """Each array or other plain value inside, with the way to it."""
    if isinstance(value, types.SimpleNamespace):
        value = vars(value)
    if isinstance(value, (list, tuple, dict)) and not hasattr(value, "numel"):
        yield place, (type(value), len(value))
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(item, f"{place}[{key!r}]", dialect)
    elif isinstance(value, Exception):
        # Autograd's messages name the nodes of its graph, and say which tensors are views.
        is_autograds = re.search("grad_fn|[Oo]utput . of|leaf Variable", str(value))
        is_about_floats_as_indices = re.search("valid indices|used as indices", str(value))
        yield place, (type(value), "" if is_autograds or is_about_floats_as_indices else str(value))
    else:
        yield place, value if dialect.is_array(value) else repr(value)


def _bits(x):
    """The bits of a NaN may differ."""
    cells = x.flatten()
    if x.dtype.kind not in "biu":
        cells = cells.view(cells.real.dtype)
        cells[np.isnan(cells)] = np.nan
    return cells.view(f"u{min(cells.itemsize, 8)}")


class Outcome:
    def __init__(self, dialect, function, scope):
        arguments = [scope[name] for name in PARAMETERS.split(", ")]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = function(*arguments)
            except Exception as error:
                result = error
        self.result, self.dialect = result, dialect
        self.warnings = {str(w.message) for w in caught if w.category is RuntimeWarning}
        state = {name: scope[name] for name in ("G", "H", "I", "log")}
        state |= {"arguments": arguments, "hidden": scope["hidden"].values()}
        self.values = dict(_flattened(result, "result", dialect)) | dict(
            _flattened(state, "", dialect)
        )
        self.arrays = {
            place: dialect.as_numpy(value)
            for place, value in self.values.items()
            if dialect.is_array(value)
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.rest = dialect.finish(result, scope)

    def layouts(self, places):
        """The strides that matter, and which arrays share memory."""
        filled = [(place, self.arrays[place]) for place in places if self.arrays[place].size]
        found = {
            place: (
                [s for s, n in zip(x.strides, x.shape, strict=True) if n > 1],
                x.flags.writeable,
            )
            for place, x in filled
        }
        for (a, x), (b, y) in itertools.combinations(filled, 2):
            if np.may_share_memory(x, y):
                found[a, b] = x.ctypes.data - y.ctypes.data
        return found


def assert_same_outcome(actual, expected, *, results_may_be_copies, saves_lazy_tensors=False):
    """`results_may_be_copies`: the program may be one that only moves.

    `saves_lazy_tensors`: autograd may not notice that a tensor which it saved was overwritten.
    """
    facts = actual.dialect.facts
    assert list(actual.values) == list(expected.values), (
        f"{actual.result!r}, not {expected.result!r}"
    )
    for place, value in expected.values.items():
        own = actual.values[place]
        if place not in expected.arrays:
            assert place not in actual.arrays, f"{place} is an array, not {value}"
            assert own == value, f"{place} is {own}, not {value}"
            continue
        assert place in actual.arrays, f"{place} is {own}, not an array"
        is_copy = results_may_be_copies and place.startswith("result")
        # A copy is an array even where NumPy gives a scalar, and has PyTorch's usual flags.
        compared = slice(1, 3) if is_copy else slice(None)
        assert facts(own)[compared] == facts(value)[compared], (
            f"{place}: {facts(own)}, not {facts(value)}"
        )
        assert "hidden" in place or type(own).__module__ != "restride", f"{place} is still lazy"
        got, wanted = actual.arrays[place], expected.arrays[place]
        with np.errstate(all="ignore"):
            wrong = np.flatnonzero(_bits(got) != _bits(wanted))
        assert not wrong.size, (
            f"{place}: {wrong.size} cells from {wrong[0]} differ:\n{got}\n{wanted}"
        )
    places = [p for p in expected.arrays if not (results_may_be_copies and p.startswith("result"))]
    got, wanted = actual.layouts(places), expected.layouts(places)
    differences = {
        key: (got.get(key), wanted.get(key))
        for key in got | wanted
        if got.get(key) != wanted.get(key)
    }
    assert not differences, f"layouts: {differences}"
    # A value that nothing asks for is never computed, and so gives no warning.
    extra = actual.warnings - expected.warnings
    if any(x.dtype.kind == "c" for x in expected.arrays.values()):
        # NumPy multiplies an infinite complex scalar by the zeros that fill its last vector.
        extra -= {"invalid value encountered in multiply"}
    assert not extra, f"warnings: {extra}"
    if saves_lazy_tensors and expected.rest[1][-1:] == ["an error"]:
        return
    assert actual.rest == expected.rest, f"{actual.rest}, not {expected.rest}"
