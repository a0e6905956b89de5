"""The public names and signatures are a promise. A change here breaks users."""

import inspect
import re

import numpy as np
import pytest
import restride as rs
import restride.torch
from support.errors import refuses
from support.process import run_python

OPERATORS = """
    abs(x, *, out=None)
    astype(x, dtype, *, out=None)
    broadcast_to(x, shape, *, out=None)
    concat(arrays, axis=0, *, dtype=None, casting='same_kind', out=None)
    copy(x, order='C', *, out=None)
    dynamic_slice(x, starts, sizes, *, out=None)
    flip(x, axis=None, *, out=None)
    neg(x, *, out=None)
    pad(x, pad_width, mode='constant', *, constant_values=None, out=None)
    repeat(x, repeats, axis=None, *, out=None)
    roll(x, shift, axis=None, *, out=None)
    slice(x, starts, stops, axes=None, steps=None, *, out=None)
    split(x, indices_or_sections, axis=0)
    stack(arrays, axis=0, *, dtype=None, casting='same_kind', out=None)
    tile(x, reps, *, out=None)
    transpose(x, axes=None, *, out=None)
"""
OTHERS = """
    empty_cache()
    fuse(fn)
    get_num_threads()
    info()
    set_cache_limit(nbytes)
    set_num_threads(n)
"""
TORCH = """
    cat(tensors, dim=0, *, out=None, axis=None)
    halo(x, pad_width, mode='wrap', *, constant_values=None, out=None)
    pad(input, pad, mode='constant', value=None)
"""


def lines(text):
    return set(re.findall(r"\S.*", text))


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    return name + str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


@pytest.mark.parametrize(
    ("module", "promised"), [(rs, OPERATORS + OTHERS), (restride.torch, TORCH)]
)
def test_names_and_signatures(module, promised):
    assert public(module) - {"torch"} == set(module.__all__)
    functions = {name: getattr(module, name) for name in module.__all__}
    assert {signature(*item) for item in functions.items()} == lines(promised)
    assert all(function.__doc__ for function in functions.values())


def test_attributes_of_fused_functions_plans_and_info():
    fused = rs.fuse(np.flip)
    assert public(fused) == {"plan", "explain", "cache_clear"}
    assert public(fused.plan(np.ones(1))) == {
        *("shape", "dtype", "passes", "workspace_bytes", "bytes_read", "bytes_written")
    }
    assert rs.info()._fields == ("version", "isa", "threads", "backends")


def test_settings_are_checked():
    with refuses(ValueError, "set_num_threads", "0"):
        rs.set_num_threads(0)
    with refuses(TypeError, "set_num_threads", "2.0"):
        rs.set_num_threads(2.0)
    with refuses(ValueError, "set_cache_limit", "-1"):
        rs.set_cache_limit(-1)


def test_the_module_prints_its_info_and_imports_nothing_optional():
    printed = run_python("""
        import os, runpy, sys

        os.environ.update(RESTRIDE_NUM_THREADS="1", RESTRIDE_ISA="portable")
        runpy.run_module("restride")
        assert not {"torch", "ml_dtypes"} & sys.modules.keys()
    """)
    assert printed.startswith(f"restride {rs.info().version} (portable, 1 thread; back ends: cpu")
