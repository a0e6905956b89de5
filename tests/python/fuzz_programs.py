"""Random programs, fused against unfused. `make fuzz-programs` runs it."""

import argparse
import importlib
import os
import sys
import traceback

import restride as rs
from support.programs.outcome import Outcome, assert_same_outcome
from support.programs.writer import Writer, source_of

LIBRARIES = {"numpy": "on_arrays", "torch": "on_tensors"}
CALLS = 3


def _compare(dialect, setting, source, may_copy, records_always):
    # The function's globals stay one dict, which gets new arrays for each call.
    scope = {}
    exec(source, scope)
    plain = scope["program"]
    fused = rs.fuse(plain)
    if records_always:
        fused._record_always()
    for call in range(CALLS):
        outcomes = []
        for function in fused, plain:
            scope.update(setting.scope(call))
            outcomes.append(Outcome(dialect, function, scope))
        errors = [x for x in (outcomes[1].result, *scope["log"]) if isinstance(x, RuntimeError)]
        if any("autocast::prioritize" in str(error) for error in errors):
            return  # PyTorch's own failure, which the reference lists.
        saves = "checkpoint" in source or "Product.apply" in source
        assert_same_outcome(*outcomes, results_may_be_copies=may_copy, saves_lazy_tensors=saves)


def check_program(library, seed):
    dialect = importlib.import_module(f"support.programs.{LIBRARIES[library]}")
    writer = Writer(dialect, seed)
    statements, last_line, may_copy = writer.program()

    def failure_of(statements):
        source = source_of(statements, last_line)
        try:
            # Most of these programs are too small to gain anything, and would soon run unfused.
            _compare(dialect, writer.setting, source, may_copy, records_always=seed % 4 > 0)
        except Exception as error:
            error.add_note(f"{library} seed {seed}: {vars(writer.setting)}\n{source}")
            return error
        return None

    if (failure := failure_of(statements)) is None:
        return
    # Each statement is dropped without which the program still fails in the same way.
    for i in reversed(range(len(statements))):
        fewer = statements[:i] + statements[i + 1 :]
        smaller = str(other := failure_of(fewer)) if statements[i] != dialect.NO_MOVE else ""
        if smaller[:20] == str(failure)[:20] and "NameError" not in smaller:
            statements, failure = fewer, other
    raise failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", choices=LIBRARIES, help="both in turns by default")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=200_000)
    parser.add_argument("--most-failures", type=int, default=10)
    options = parser.parse_args()
    os.environ["RESTRIDE_POISON"] = "1"
    threads, failures = rs.get_num_threads(), 0
    for done, seed in enumerate(range(options.first_seed, options.first_seed + options.count), 1):
        rs.set_num_threads(1 + seed % (threads + 1))
        try:
            check_program(options.library or list(LIBRARIES)[seed // 100 % 2], seed)
        except Exception as error:
            failures += 1
            print("".join(traceback.format_exception_only(error)), flush=True)
        if done % 10_000 == 0 or done == options.count or failures == options.most_failures:
            print(f"{done} programs, {failures} failed", flush=True)
        if failures == options.most_failures:
            break
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
