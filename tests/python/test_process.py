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


# An OpenMP region of another library, with no compiler needed to make one.
OPENMP = """
        import ctypes, os, signal, time, numpy as np, restride as rs

        gomp = ctypes.CDLL("libgomp.so.1")

        def region(threads):
            gomp.GOMP_parallel(ctypes.CDLL(None).sched_yield, None, threads, 0)
"""

IN_A_CHILD = """
        def finishes_in_a_child(work):
            if os.fork() == 0:
                signal.alarm(60)
                work()
                os._exit(0)
            return os.wait()[1] == 0
"""


def test_a_forked_child_can_use_another_librarys_openmp():
    run_python(f"""{OPENMP}{IN_A_CHILD}
        rs.set_num_threads(2)
        rs.concat([np.ones(1 << 20)] * 2)
        assert finishes_in_a_child(lambda: region(2))
    """)


def test_a_forked_child_can_use_pytorchs_threads_if_the_parent_did_not():
    run_python(f"""
        import os, signal, numpy as np, restride as rs, torch
        {IN_A_CHILD}
        torch.set_num_threads(2)
        x = torch.from_numpy(np.ones(1 << 20))
        rs.concat([x, x])
        assert finishes_in_a_child(x.neg)
    """)


def test_a_child_that_imports_restride_never_enters_its_parents_team():
    run_python(f"""
        import os, signal, torch
        {IN_A_CHILD}
        def work():
            import restride as rs

            rs.set_num_threads(2)
            assert rs.neg(x)[0] == -1

        torch.set_num_threads(2)
        x = torch.ones(1 << 20)
        assert finishes_in_a_child(work)
    """)


def test_taking_turns_with_a_larger_openmp_team_starts_no_threads():
    run_python(f"""{OPENMP}
        rs.set_num_threads(2)
        x, seen = np.ones(1 << 20), []
        for _ in range(50):
            region(4)
            rs.neg(x)
            seen.append(set(os.listdir("/proc/self/task")))
        assert set.union(*seen) == seen[0]
    """)


def test_pytorchs_team_is_shared_and_its_count_is_followed():
    run_python("""
        import os, numpy as np, restride as rs, torch

        def threads():
            return set(os.listdir("/proc/self/task"))

        x, default = np.ones(1 << 20), rs.get_num_threads()
        torch.set_num_threads(1)
        rs.neg(x)
        assert rs.get_num_threads() == 1
        torch.set_num_threads(default)
        assert rs.get_num_threads() == default

        torch.set_num_threads(4)
        rs.set_num_threads(2)
        torch.ones(1 << 20).neg()
        before = threads()
        rs.neg(x)
        assert threads() == before
    """)


def limit_address_space(spare_mebibytes):
    return f"""
        with open("/proc/self/statm") as statm:
            used = int(statm.read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + ({spare_mebibytes} << 20),) * 2)
    """


@pytest.mark.parametrize("host", ["pass", "import torch; torch.set_num_threads(64)"])
def test_a_thread_that_cannot_start_means_fewer_threads(host):
    run_python(f"""
        import os, resource, numpy as np, restride as rs

        {host}
        rs.set_num_threads(64)
        x = np.arange(9 << 17)
        {limit_address_space(24)}
        y = rs.concat([x, x])
        assert y[-1] == y[len(x) - 1] == x[-1]
    """)


def test_freed_results_do_not_use_up_a_limit_on_address_space():
    run_python(f"""
        import os, resource, numpy as np, restride as rs

        x = np.ones(1 << 20)
        early = [rs.neg(x) for _ in range(4)]
        {limit_address_space(200)}
        late = [rs.neg(x) for _ in range(16)]
        del early, late
        np.ones(210 << 17)
    """)


def test_a_growing_array_leaves_little_in_the_cache():
    run_python("""
        import resource, numpy as np, restride as rs

        def peak_mebibytes():
            with open("/proc/self/status") as status:
                return next(int(s.split()[1]) for s in status if s.startswith("VmHWM")) >> 10

        x = part = np.ones(1 << 17)
        before = peak_mebibytes()
        for _ in range(150):
            x = rs.concat([x, part])
        assert peak_mebibytes() - before < 2.5 * 151
    """)


def test_a_small_stack_is_enough():
    run_python("""
        import threading, numpy as np, restride as rs

        def work():
            right.append(np.array_equal(rs.astype(rs.transpose(x), "f8"), x.T))
            right.append(np.array_equal(rs.fuse(lambda x: x[:, ::2].T.astype("i2"))(x), x[:,
            ::2].T))

        x, right = np.arange(1 << 22, dtype="f4").reshape(2048, -1) % 999, []
        threading.stack_size(128 << 10)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert right == [True, True]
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
        import ctypes, gc, os, sys, restride as rs, {library} as xp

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
            rs.empty_cache()
            ctypes.CDLL(None).malloc_trim(0)  # The free memory that the heap keeps varies widely.
            with open("/proc/self/statm") as statm:
                resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
            counts = [sys.getrefcount(x) for x in (base, fill, fused, type(base))]
            return resident, sys.getallocatedblocks(), counts, sys.getrefcount(base.dtype)

        period = 4 * 7 * 597
        run(0, period)  # Fills the caches.
        before = state()
        for _ in range({calls} // period):
            run(0, period)
        after = state()
        assert after[0] - before[0] < 8 << 20, (before, after)
        assert after[2] == before[2], (before, after)
        # The caches hold objects and the dtype, and their contents vary. A leak would add one for
        # each call of a kind, and a quarter of the calls are of each kind.
        assert after[1] - before[1] < {calls} // 40, (before, after)
        assert after[3] - before[3] < max(period // 8, {calls} // 40), (before, after)
    """)


def test_binding_openmps_threads_keeps_their_number(monkeypatch):
    code = "import ctypes, restride as rs; ctypes.CDLL('libgomp.so.1'); print(rs.get_num_threads())"
    unbound = run_python(code)
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    assert run_python(code) == unbound


def test_the_environment_sets_the_default_number_of_threads(monkeypatch):
    code = "import restride as rs; print(rs.get_num_threads())"
    monkeypatch.setenv("OMP_NUM_THREADS", "1,4")
    assert run_python(code) == "1\n"
    monkeypatch.setenv("RESTRIDE_NUM_THREADS", "5")
    assert run_python(code) == "5\n"
