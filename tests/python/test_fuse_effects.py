"""A fused function has the effects of the plain one: its draws, its writes and what it stores."""

import collections
import dataclasses
import gc
import random
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import restride as rs
from support.arrays import assert_same
from support.fusing import counts, recorded
from support.process import run_python

X = np.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize("fuse", [rs.fuse, recorded])
def test_each_call_makes_its_own_draws(fuse):
    def augment(x):
        x = np.roll(x, np.random.randint(6), 1)
        return x[::-1] if random.random() < 0.5 else x

    def epoch(function):
        np.random.seed(0)
        random.seed(0)
        return np.stack([function(X) for _ in range(50)])

    assert_same(epoch(fuse(augment)), epoch(augment))


def test_a_position_on_self_advances_in_every_epoch():
    class Reader:
        @rs.fuse
        def read(self, x):
            y = x[self.position : self.position + 2]
            self.position += 2
            return y

    reader = Reader()
    for _ in range(2):
        reader.position = 0
        assert [reader.read(np.arange(8))[0] for _ in range(4)] == [0, 2, 4, 6]


def test_a_flag_and_a_helper_method_are_read_on_each_call():
    class Shifter:
        def _roll(self, x):
            return np.roll(x, self.shift)

        @recorded
        def apply(self, x):
            return self._roll(x if self.append else -x)

    shifter = Shifter()
    for shifter.shift, shifter.append in (1, True), (2, True), (2, False), (1, True):
        assert_same(shifter.apply(X), np.roll(X if shifter.append else -X, shifter.shift))


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.UserDict])
def test_a_mapping_among_the_arguments_changes(kind):
    @recorded
    def append(cache, k):
        cache["k"] = np.concatenate([cache["k"], k])
        cache["last"] = k[-1]

    cache = kind(k=X[:0])
    for start in range(4):
        assert append(cache, X[start : start + 1]) is None
    assert_same(cache["k"], X)
    assert_same(cache["last"], X[-1])
    assert np.shares_memory(cache["last"], X)


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_a_sequence_among_the_arguments_changes_even_if_the_call_fails(kind):
    @recorded
    def join(skips, x):
        skips.append(np.concatenate([skips.pop(), x]))
        return np.concatenate([skips.pop(0) if kind is list else skips.popleft(), x.T])

    skips = kind([X, -X])
    with pytest.raises(ValueError, match="must match exactly"):
        join(skips, X)
    assert len(skips) == 1
    assert_same(skips[0], np.concatenate([-X, X]))


def test_any_result():
    @recorded
    def partition(x, state):
        state.kept = np.roll(x, 1)
        return {"windows": (x.T.reshape(3, 8), x.shape), "box": types.SimpleNamespace(x=-x)}

    state = types.SimpleNamespace()
    result = partition(X, state)
    assert_same(result["windows"][0], X.T.reshape(3, 8))
    assert result["windows"][1] == (4, 6)
    assert_same(result["box"].x, -X)
    assert_same(state.kept, np.roll(X, 1))


def test_an_argument_of_another_library_goes_as_it_is():
    class Foreign:
        def __array__(self, dtype=None, copy=None):
            return X

    def function(image, x):
        assert type(image) is Foreign
        return np.concatenate([image, x[::-1]]), image

    image = Foreign()
    joined, same = recorded(function)(image, X)
    assert_same(joined, function(image, X)[0])
    assert same is image
    assert recorded(lambda image: image)(image) is image


def test_streaming_in_place_runs_on_restrides_kernels():
    def stream(f):
        for i in range(9):
            f[i] = np.roll(f[i], (i // 3 - 1, i % 3 - 1), (0, 1))

    f = np.arange(9 * 20.0).reshape(9, 4, 5)
    expected = f.copy()
    stream(expected)
    assert counts(stream, f) == (9, 0)
    assert_same(f, expected)


WRITES = """
    x[1:] = x[:-1]; x.T[0] = 5; x[0] += x[1]; x *= 2; np.negative(x, out=x); np.add(x, 1, x)
    np.concatenate([x[2:], x[:2]], 0, x); np.copyto(x, x[::-1]); x.fill(1); x.sort(0); x.flat[3] = 9
    np.clip(x, 3, 9, x); x.clip(3, 9, x); np.dot(x, 2.0, x); np.take(x, [1, 1, 0, 0], 0, x)
    np.cumsum([1.0] * 6, 0, None, x[0]); np.outer([1.0] * 4, x[0], x); np.put(x, 2, 7)
    np.compress([True] * 4, x[::-1], 0, x); np.median(x, 0, None, True); x.byteswap(True)
    np.median(x, overwrite_input=True); np.add.at(x, 0, 1); np.fill_diagonal(x, -1)
    np.random.default_rng(0).random(out=x.__array__())
    memoryview(x)[0, 0] = 3.0; np.asarray(x)[0] = 1; x.view("i8")[0] = 1; x.real[0] = 1
    np.einsum("ij->ji", x)[0] = 1; np.lib.stride_tricks.as_strided(x, (2,), (8,))[1] = 0
"""


@pytest.mark.parametrize(
    "text", [text.strip() for line in WRITES.strip().splitlines() for text in line.split(";")]
)
def test_a_write_changes_the_argument_and_no_earlier_value(text):
    scope = {"np": np}
    exec(f"def write(x):\n before = np.roll(x, 1)\n {text}\n return before, np.roll(x, 2)", scope)
    original = np.random.default_rng(0).permuted(X)
    x, expected = original.copy(), original.copy()
    results = recorded(scope["write"])(x)
    assert_same(np.stack([*results, x]), np.stack([*scope["write"](expected), expected]))
    assert not np.array_equal(x, original)


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("shape", [(24,), (12, 2), (6, 2, 2)])
def test_numpys_shuffle_loses_no_row(generator, shape):
    def function(x):
        y, first = np.roll(x, 1), x[0]
        generator(0).shuffle(x)
        generator(1).shuffle(y)
        return np.concatenate([x, y, first[None]])

    x = X.reshape(shape)
    assert_same(recorded(function)(x.copy()), function(x.copy()))


@pytest.mark.parametrize("rows", [1, 1000])
def test_a_captured_array_is_read_when_the_function_reads_it(rows):
    border = np.empty((rows, 6))

    def function(x):
        border[...] = 1
        first = np.concatenate([border, x])
        border[...] = 2
        return first, np.concatenate([x, border])

    for result, expected in zip(recorded(function)(X), function(X), strict=True):
        assert_same(result, expected)


def test_out_goes_to_a_function_that_needs_it_or_writes_to_it():
    def needs(x, out):
        out[...] = x[::-1]
        return "done"

    def writes(x, out=None):
        return np.negative(x, out=out)

    def ignores(x, out=None):
        return x[::-1]

    out = np.empty_like(X)
    assert recorded(needs)(X, out=out) == "done"
    assert_same(out, X[::-1])
    assert recorded(writes)(X, out=out) is out
    assert_same(out, -X)
    assert recorded(ignores)(X, out=out) is out
    assert_same(out, X[::-1])


def test_a_plan_writes_to_no_array():
    def write(x):
        x[0] = 1
        return x

    x = X.copy()
    with pytest.raises(TypeError, match=r"the write by x\[...\] = y cannot be part of a plan"):
        rs.fuse(write).plan(x)
    assert_same(x, X)


def test_code_that_demands_a_true_array_is_told_what_to_write():
    def fill(x):
        np.ndarray.fill(x, 1)

    with pytest.raises(TypeError) as caught:
        rs.fuse(fill)(X.copy())
    assert "x.__array__()" in caught.value.__notes__[0]


def test_a_function_may_call_itself():
    @recorded
    def reverse(x):
        half = len(x) // 2
        return np.concatenate([reverse(x[half:]), reverse(x[:half])]) if half else x

    @recorded
    def on_new_arrays(x, depth):
        inner = on_new_arrays(np.arange(2.0) + depth, depth - 1) if depth else x[:0]
        return np.concatenate([x[::-1], inner])

    assert_same(reverse(np.arange(37)), np.arange(37)[::-1])
    assert counts(reverse, np.arange(37)) == (1, 0)
    assert on_new_arrays(np.arange(2.0), 2).tolist() == [1, 0, 3, 2, 2, 1]


def test_threads_may_be_inside_one_function_together():
    together = threading.Barrier(4, timeout=60)

    def step(x, shift, wait):
        y = np.roll(x, shift, 1)
        wait()
        x[1:] = y[:-1]
        total = y.sum()
        wait()
        return np.concatenate([x, y]), total

    def work(shift):
        x = np.arange(2.0**17).reshape(256, -1) + shift
        expected = x.copy()
        for _ in range(10):
            (y, total), wanted = fused(x, shift, together.wait), step(expected, shift, int)
            assert_same(y, wanted[0])
            assert total == wanted[1]

    fused = recorded(step)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_function_may_give_its_arrays_to_other_threads():
    def function(x):
        rows = np.roll(x, 1, 1)
        with ThreadPoolExecutor(4) as pool:
            return np.stack(list(pool.map(lambda row: np.sort(row)[::-1], rows)))

    x = np.random.default_rng(0).random((16, 1 << 13))
    assert_same(recorded(function)(x), function(x))


@dataclasses.dataclass(slots=True)
class Sample:
    cells: np.ndarray
    shift: int = 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x, sample: np.roll(x, sample.shift),
        lambda x, sample: np.concatenate([x, sample.cells]),
        lambda x, sample: np.roll(x, 1).sum(),
        lambda x, sample: np.concatenate([x, sample.cells.T]),
        lambda x, sample: np.pad(x, 1, lambda *_: sample),
        lambda x, sample: x.__setitem__(0, sample.cells[1]),
    ],
)
def test_nothing_keeps_an_argument_alive(function):
    fused = recorded(function)
    gc.disable()
    try:
        for call in fused, fused.explain:
            x, sample = X.copy(), Sample(X.copy())
            references = weakref.ref(x), weakref.ref(sample.cells)
            try:
                result = call(x, sample)
            except ValueError:
                result = None
            del x, sample
            assert [reference() for reference in references] == [None, None], result
    finally:
        gc.enable()


MEMORY = """
        import numpy as np, restride as rs

        def peak_mebibytes():
            with open("/proc/self/status") as status:
                return next(int(s.split()[1]) for s in status if s.startswith("VmHWM")) >> 10
"""


def test_a_long_loop_holds_only_a_few_of_its_arrays():
    run_python(f"""{MEMORY}
        @rs.fuse
        def function(x):
            for _ in range(300):
                x = np.concatenate([x[1:], np.sort(x, kind="stable")[:1]])
            return x

        x = np.ones(1 << 17)
        before = peak_mebibytes()
        function(x)
        assert peak_mebibytes() - before < 12
    """)


@pytest.mark.parametrize("sets", [100, pytest.param(500, marks=pytest.mark.slow)])
def test_plans_for_ragged_arrays_stay_within_the_caches_limit(sets):
    run_python(f"""{MEMORY}
        @rs.fuse
        def join(parts):
            joined = parts[0]
            for part in parts[1:]:
                joined = np.concatenate([joined, part])
            return joined

        rng, cells = np.random.default_rng(0), np.arange(50.0)
        before = peak_mebibytes()
        for _ in range({sets}):
            parts = [cells[:n] for n in rng.integers(1, 50, 200)]
            assert np.array_equal(join(parts), np.concatenate(parts))
        assert peak_mebibytes() - before < 128 + 16, peak_mebibytes() - before
    """)
