"""A random function of arrays, kept as source text beside the values that NumPy gives."""

import random
from contextlib import contextmanager

import numpy as np
import restride as rs

from .arrays import assert_same, cells, random_shape, random_view

_MAX_RANK = 7


class Chain:
    def __init__(self, seed, dtypes, *, max_cells=2000, memory=None):
        """With `memory`, the inputs all lie in it, on top of each other."""
        self.seed = seed
        self.rng = random.Random(seed)
        self.max_cells = 20 * max_cells
        self.memory = memory
        self.casts = memory is None  # Bytes that several inputs share cannot suit every dtype.
        self.has_cast = False
        self.inputs = {}
        self.values = {}
        self.lines = []
        self.last = self.new_input(random_shape(self.rng, max_cells), self.rng.choice(dtypes))

    def add_input(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        self.values[name] = array.copy()
        return name

    def new_input(self, shape, dtype):
        return self.add_input(random_view(self.rng, shape, dtype, memory=self.memory))

    def apply(self, step, *, eager=False):
        """Appends a step, unless it does not apply or its result is too large."""
        with np.errstate(all="ignore"):
            drawn = step(self, self.rng, self.last, self.values[self.last])
        if drawn is None or drawn[1].size > self.max_cells or drawn[1].ndim > _MAX_RANK:
            return False
        spellings, result = drawn
        self.last = f"v{len(self.lines)}"
        self.values[self.last] = np.asarray(result)
        self.lines.append((self.last, spellings[0] if eager else self.rng.choice(spellings)))
        return True

    def source(self, results):
        body = "".join(f"    {name} = {text}\n" for name, text in self.lines)
        return f"def chain({', '.join(self.inputs)}):\n{body}    return {', '.join(results)}\n"

    def function(self, results):
        namespace = {"np": np, "rs": rs}
        exec(self.source(results), namespace)
        return namespace["chain"]

    def check(self, actual, name):
        assert_same(actual, self.values[name], any_nan=self.has_cast)

    def check_into(self, call):
        """`call(out)` must write the last value to a strided `out`, and no byte around it."""
        expected = self.values[self.last]
        out = random_view(
            self.rng, expected.shape, expected.dtype, memory=self.memory, may_broadcast=False
        )
        memory, offset = out.base.copy(), out.ctypes.data - out.base.ctypes.data
        with self.reported(f"out: {_layout(out)}"):
            assert call(out) is out
            self.check(out, self.last)
            cells(np.ndarray(out.shape, out.dtype, memory, offset, out.strides))[...] = cells(out)
            assert np.array_equal(memory, out.base), "a byte outside out has changed"

    @contextmanager
    def reported(self, note=None):
        """Adds the case to any failure."""
        try:
            yield
        except Exception as error:
            inputs = "".join(f"{name}: {_layout(x)}\n" for name, x in self.inputs.items())
            error.add_note(note or f"seed {self.seed}\n{inputs}{self.source([self.last])}")
            raise


def _layout(x):
    return f"{x.dtype}{list(x.shape)}, strides {x.strides}, address % 64 = {x.ctypes.data % 64}"
