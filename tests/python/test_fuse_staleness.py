"""A change to anything that a fused function reads must show in its next result."""

import collections
import functools
import gc
import types
import weakref

import numpy as np
import restride as rs

X = np.arange(8)
SHIFT = 1


def shift_of(function, *args):
    return int(np.argmin(function(*args, X)))


@rs.fuse
def roll_by_global(x):
    return np.roll(x, SHIFT)


def test_the_function_runs_on_every_call():
    shapes = []

    @rs.fuse
    def flip(x):
        shapes.append(x.shape)
        return x[::-1]

    for x in X, X + 1, X[::-1], np.arange(16)[::2]:
        assert np.array_equal(flip(x), x[::-1])
        assert np.array_equal(flip(x, out=np.empty(8)), x[::-1])
    assert shapes == [(8,)] * 8
    flip.cache_clear()
    assert flip._cache_size() == 0


def test_globals(monkeypatch):
    outer = rs.fuse(lambda x: roll_by_global(x))
    nested = rs.fuse(lambda x: next(np.roll(y, SHIFT) for y in [x]))
    for shift in 1, 3, 1:
        monkeypatch.setitem(globals(), "SHIFT", shift)
        assert [shift_of(f) for f in (roll_by_global, outer, nested)] == [shift] * 3


def test_closure_cells_and_what_they_hold():
    number, items, table, array = 1, [1], {"shift": 1}, np.array([1])
    config = types.SimpleNamespace(inner=types.SimpleNamespace(shift=1))
    functions = [
        rs.fuse(lambda x: np.roll(x, number)),
        rs.fuse(lambda x: np.roll(x, items[0])),
        rs.fuse(lambda x: np.roll(x, table.get("shift"))),
        rs.fuse(lambda x: np.roll(x, array)),
        rs.fuse(lambda x: np.roll(x, config.inner.shift)),
    ]
    for number in 1, 2:
        items[0] = table["shift"] = array[0] = config.inner.shift = number
        assert [shift_of(f) for f in functions] == [number] * 5


def passing_through(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


class Roller:
    shift = 1

    def __call__(self, x):
        return np.concatenate([np.roll(y, self.shift) for y in [x]])

    method = rs.fuse(__call__)
    decorated = rs.fuse(passing_through(__call__))

    @rs.fuse
    def indirect(self, x):
        return self.method(x)


def test_attributes_of_self():
    roller = Roller()
    functions = [
        *(roller.method, roller.decorated, roller.indirect),
        *(rs.fuse(roller), rs.fuse(roller.__call__)),
        rs.fuse(functools.partial(Roller.__call__, roller)),
    ]
    for roller.shift in 1, 5, 1:
        assert [shift_of(f) for f in functions] == [roller.shift] * 6


def test_the_globals_of_a_helper(monkeypatch):
    def helper(x):
        return np.roll(x, SHIFT)

    fused = rs.fuse(lambda x: helper(x))
    assert shift_of(fused) == 1
    monkeypatch.setitem(globals(), "SHIFT", 2)
    assert shift_of(fused) == 2


def test_the_cache_keeps_no_instance_or_array_alive():
    roller, x = Roller(), X.copy()
    roller.own = rs.fuse(roller.__call__)
    roller.own(x)
    roller.indirect(x)
    references = weakref.ref(roller), weakref.ref(x)
    del roller, x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_new_instance_at_a_dead_ones_address_is_not_taken_for_it():
    fused = rs.fuse(lambda owner, x: np.roll(x, vars(owner)["shift"]))
    for shift in range(8):
        roller = Roller()
        roller.shift = shift
        assert shift_of(fused, roller) == shift
        del roller


def test_sets_and_subclasses_of_dict():
    shifts, ordered, table = {1}, collections.OrderedDict(shift=1), collections.UserDict(shift=1)
    settings = type("Settings", (dict,), {})(shift=1)
    ordered["itself"] = ordered
    by_argument = rs.fuse(lambda table, x: np.roll(x, table["shift"]))
    functions = [
        rs.fuse(lambda x: np.roll(x, max(shifts))),
        rs.fuse(lambda x: np.roll(x, ordered["shift"])),
        rs.fuse(lambda x: np.roll(x, table.data["shift"])),
        functools.partial(by_argument, settings),
    ]
    for shift in 1, 2, 2:
        shifts.add(shift)
        ordered["shift"] = table["shift"] = settings["shift"] = shift
        assert [shift_of(f) for f in functions] == [shift] * 4
    assert [f._cache_size() for f in (*functions[:3], by_argument)] == [2] * 4


def test_state_that_is_reached_through_an_expression():
    config, owner = Roller(), Roller()
    owner.config, owner.other = config, Roller()
    configs, by_name = [config], {"first": config}

    def unpacking(owner, x):
        first, second = owner.config, owner.other
        return np.roll(x, first.shift * second.shift)

    def with_default(given, x):
        chosen = given or owner.other
        return np.roll(x, chosen.shift)

    def with_condition(given, x):
        chosen = given if given is not None else owner.other
        return np.roll(x, chosen.shift)

    def picking(given, x):
        chosen = given[0]
        return np.roll(x, chosen.shift)

    calls = [
        (rs.fuse(unpacking), owner),
        (rs.fuse(with_default), config),
        (rs.fuse(with_condition), config),
        (rs.fuse(picking), configs),
        (rs.fuse(lambda flag, x: np.roll(x, (config if flag else owner).shift)), True),
        (rs.fuse(lambda given, x: np.roll(x, getattr(given, "shift", 0))), owner.config),
        (rs.fuse(lambda x: np.roll(x, configs[-1].shift)),),
        (rs.fuse(lambda x: np.roll(x, by_name["first"].shift)),),
    ]
    for config.shift in 1, 2, 2:
        assert [shift_of(*call) for call in calls] == [config.shift] * len(calls)
    assert [call[0]._cache_size() for call in calls] == [2] * len(calls)


def test_the_attributes_of_an_array_in_a_list_make_no_new_plan():
    fused = rs.fuse(lambda xs: xs[0].T)
    for _ in range(3):
        fused([np.ones((40, 50))])
    assert fused._cache_size() == 1


def test_defaults_and_local_names_for_outside_state():
    config = Roller()
    config.inner = types.SimpleNamespace(shift=1)

    def renaming(owner, x):
        inner = owner.inner
        same = inner
        return np.roll(x, same.shift)

    functions = [
        functools.partial(rs.fuse(renaming), config),
        rs.fuse(lambda x, inner=config.inner: np.roll(x, inner.shift)),
        rs.fuse(lambda x, *, inner=config.inner: np.roll(x, inner.shift)),
    ]
    for config.inner.shift in 1, 2:
        assert [shift_of(f) for f in functions] == [config.inner.shift] * 3
