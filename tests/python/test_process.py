"""Threads, forks, memory and exit. What could crash runs in an interpreter of its own."""

import numpy as np
import pytest
import restride as rs
from support.process import run_python


def test_another_thread_may_drop_the_inputs_or_change_their_list():
    run_python("""
        import threading, numpy as np, restride as rs

        # Blocks of this size are unmapped when freed, so a late read would crash.
        size, inputs = 5 << 20, []

        def replace_inputs():
            go.wait()
            inputs[:] = [np.full(1, 7.0)]

        fused = rs.fuse(lambda parts: np.concatenate(parts))
        for join in [rs.concat, fused] * 4:
            inputs[:] = [np.full(size, 7.0), np.full(size, 7.0)]
            go = threading.Event()
            thread = threading.Thread(target=replace_inputs)
            thread.start()
            go.set()
            try:
                assert (join(inputs) == 7).all()
            except ValueError as error:
                assert "changed while the call was reading it" in str(error)
            thread.join()
    """)


def test_an_input_may_change_the_list_while_it_is_read():
    class Clearing:
        def __array__(self, dtype=None, copy=None):
            inputs.clear()
            return np.array([2])

    inputs = [np.array([1]), Clearing(), np.array([3])]
    assert rs.concat(inputs).tolist() == [1, 2]


def test_a_forked_child_finishes_after_a_threaded_call():
    run_python("""
        import os, signal, numpy as np, restride as rs

        rs.set_num_threads(2)
        x = np.arange(1 << 21)
        kept = rs.flip(x)
        rs.flip(x)
        if os.fork() == 0:
            signal.alarm(60)
            right = np.array_equal(rs.flip(x), x[::-1]) and np.array_equal(kept, x[::-1])
            del kept
            os._exit(0 if right else 1)
        assert os.wait()[1] == 0
        assert np.array_equal(rs.flip(x), kept)
    """)


def test_under_a_memory_cap_the_cache_is_emptied_before_a_memory_error():
    run_python("""
        import os, resource, numpy as np, restride as rs

        def zeros(mebibytes):
            return rs.broadcast_to(np.uint8(0), mebibytes << 20)

        rs.set_num_threads(1)
        rs.set_cache_limit(1 << 30)
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + (96 << 20),) * 2)
        zeros(50)
        x = zeros(70)
        x[0] = 1
        for call in lambda: zeros(50), lambda: rs.flip(x, out=x):
            try:
                call()
            except MemoryError as error:
                assert "cannot allocate" in str(error)
            else:
                raise AssertionError("it fitted")
        assert (x[0], x[-1]) == (1, 0)
        assert not zeros(1).any()
    """)


def test_results_outlive_the_cache_and_the_interpreter():
    printed = run_python("""
        import atexit, numpy as np, restride as rs

        class Holder:
            def __del__(self):
                print(self.result[0])

        x = np.arange(1 << 20)
        holder = Holder()
        holder.result = rs.fuse(lambda x: x[::-1])(x)
        rs.empty_cache()
        rs.set_cache_limit(0)
        atexit.register(lambda: print(rs.neg(x)[1]))

    """)
    assert printed.split() == ["-1", "1048575"]


def test_daemon_threads_may_be_in_a_call_at_exit():
    run_python("""
        import threading, time, numpy as np, restride as rs

        def slow_to_trace(x):
            while True:
                time.sleep(0.001)

        def busy(x):
            while True:
                rs.neg(x)

        for work in rs.fuse(slow_to_trace), busy:
            threading.Thread(target=work, args=[np.arange(1 << 20)], daemon=True).start()
        time.sleep(0.1)
    """)


def test_a_large_result_owns_its_memory_like_any_array():
    x = np.arange(1 << 18)
    result = rs.copy(x)
    assert result.flags.owndata
    result.resize(1 << 19, refcheck=False)
    assert np.array_equal(result, np.pad(x, (0, 1 << 18)))


def test_a_freed_result_is_reused():
    x = np.ones(1 << 20)
    rs.empty_cache()
    first = rs.neg(x).ctypes.data
    second = rs.neg(x).ctypes.data
    assert first == second


@pytest.mark.parametrize(
    ("library", "calls"),
    [
        ("numpy", 20_000),
        pytest.param("numpy", 1_000_000, marks=pytest.mark.slow),
        pytest.param("torch", 200_000, marks=pytest.mark.slow),
    ],
)
def test_memory_and_reference_counts_stay_flat_on_changing_shapes(library, calls):
    run_python(f"""
        import gc, os, sys, restride as rs, {library} as xp

        base, fill = xp.ones((600, 600)), 2.5
        if "{library}" == "torch":
            base.requires_grad_()
        fused = rs.fuse(lambda x: xp.concatenate([-x[1:], x[:1]]))

        def run(first, count):
            for i in range(first, first + count // 4):
                x = base[: 2 + i % 7, : 2 + i // 7 % 597]
                total = rs.concat([x, x]).sum() + rs.pad(x, i % 3, constant_values=fill).sum()
                total = total + fused(x).sum()
                if "{library}" == "torch" and i % 16 == 0:
                    total.backward()
                try:
                    rs.concat([x, base])
                except ValueError:
                    pass

        def state():
            gc.collect()
            with open("/proc/self/statm") as statm:
                resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
            counts = [sys.getrefcount(x) for x in (base, base.dtype, fill, fused, type(base))]
            return resident, sys.getallocatedblocks(), counts

        period = 4 * 7 * 597
        run(0, period)  # Fills the caches.
        before = state()
        for _ in range({calls} // period):
            run(0, period)
        after = state()
        assert after[0] - before[0] < 4 << 20, (before, after)
        assert after[1] - before[1] < 200, (before, after)
        assert after[2] == before[2], (before, after)
    """)


def test_binding_openmps_threads_keeps_their_number(monkeypatch):
    code = "import restride as rs; print(rs.get_num_threads())"
    unbound = run_python(code)
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    assert run_python(code) == unbound
