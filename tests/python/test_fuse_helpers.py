"""Type checks and conversions in the plain functions that a fused function calls."""

import functools
import types

import numpy as np
import pytest
import restride as rs
import torch
from support.arrays import assert_same

X = np.arange(6).reshape(2, 3)
SHIFT = None


def dense_transpose(x):
    return np.ascontiguousarray(x.T)


def negated(tree):
    return -tree if isinstance(tree, torch.Tensor) else [negated(item) for item in tree]


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Transposer:
    def __call__(self, x):
        return dense_transpose(x)


utilities = types.ModuleType("utilities")
utilities.transpose = dense_transpose


def test_conversions():
    def local(x):
        return dense_transpose(np.asarray(x, None, "C"))

    for function in (
        lambda x: dense_transpose(x),
        lambda x: local(x),
        lambda x: utilities.transpose(x),
        lambda x: np.transpose(x, np.array(object=[1, 0])),
        passing_through(dense_transpose),
        Transposer(),
    ):
        assert_same(rs.fuse(function)(X), X.T)


def test_type_checks_of_tensors():
    x = torch.arange(3)
    assert rs.fuse(lambda x: torch.cat(negated([x, x])))(x).tolist() == [0, -1, -2] * 2

    class Model(torch.nn.Module):
        def asks(self, x):
            return -x if torch.is_tensor(x) and not isinstance(x, list) else x

        def forward(self, x):
            return -x if isinstance(x, (int, torch.Tensor)) else x

    assert rs.fuse(lambda model, x: model.asks(x))(Model(), x).tolist() == [0, -1, -2]
    assert rs.fuse(Model().forward)(x).tolist() == [0, -1, -2]
    assert rs.fuse(Model())(x).tolist() == [0, -1, -2]


def test_functions_and_modules_keep_their_identity():
    @rs.fuse
    def choose(x, step, library):
        assert isinstance(x, np.ndarray)
        return x[::-1] if step is passing_through and library is np else passing_through(abs)(x)

    assert_same(choose(X, passing_through, np), X[::-1])


def test_globals_that_are_assigned_during_the_call(monkeypatch):
    monkeypatch.setitem(globals(), "SHIFT", None)

    def initialise():
        global SHIFT
        if not isinstance(SHIFT, int):
            SHIFT = 1

    def roll(x):
        initialise()
        return np.roll(np.asarray(x), SHIFT)

    assert_same(rs.fuse(lambda x: roll(x))(X), np.roll(X, 1))
    assert SHIFT == 1


def test_a_name_that_does_not_exist_is_an_error_as_usual():
    with pytest.raises(NameError, match="missing"):
        rs.fuse(eval("lambda x: missing(np.asarray(x))", {"np": np}))(X)
