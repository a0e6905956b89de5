"""When a fused function runs unrecorded, and when it makes no new plan."""

import numpy as np
import restride as rs
from support.fusing import recorded


def watched(function):
    """The fused function, and a list that says for each call whether it was recorded."""
    calls = []

    def spy(x):
        calls.append(type(x) is not np.ndarray)
        return function(x)

    return rs.fuse(spy), calls


def test_a_function_that_gains_nothing_is_recorded_ever_more_rarely():
    fused, calls = watched(lambda x: sum(x[i] for i in range(len(x))))
    x = np.arange(20.0)
    assert [fused(x) for _ in range(200)] == [190] * 200
    assert np.flatnonzero(calls).tolist() == [0, 33, 162]
    assert "Recording gained nothing" in str(fused.explain(x))


def test_a_loss_on_small_arrays_does_not_stop_the_recording_of_large_ones():
    fused, calls = watched(lambda x: x * x + x)
    for length in [3, 100_000] * 10:
        fused(np.ones(length))
    assert calls[1::2] == [True] * 10
    assert sum(calls[::2]) == 1


def test_a_pure_chain_always_gives_a_copy():
    fused, x = rs.fuse(lambda x: x.T), np.ones((2, 2))
    assert not any(np.shares_memory(fused(x), x) for _ in range(2000))


def test_a_cast_that_saturates_always_does():
    fused = rs.fuse(lambda x: x.astype(np.uint8).sum())
    assert {int(fused(np.array([300.0]))) for _ in range(2000)} == {255}


def test_crops_at_new_offsets_and_new_numbers_make_no_new_plan():
    fused = recorded(lambda x, i: np.clip(x[i : i + 8, 2 * i : 2 * i + 8] * i, a_min=i, a_max=99))
    x = np.arange(10_000.0).reshape(100, 100)
    for i in range(40):
        np.testing.assert_array_equal(fused(x, i), fused.__wrapped__(x, i))
    assert fused._cache_size() == 1
