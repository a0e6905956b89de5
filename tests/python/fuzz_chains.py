"""Random chains of up to 8 operators through rs.fuse, against NumPy. `make fuzz-chains` runs it."""

import argparse
import os
import random
import sys
import traceback

import restride as rs
from support import dtypes, steps
from support.arrays import noise
from support.chain import Chain

MAX_STEPS = 8

_DTYPES = dtypes.ALL + 2 * dtypes.STANDARD
_PLAIN_BITS = dtypes.INTEGERS + dtypes.FLOATS + dtypes.COMPLEX
_STEPS = [*steps.ALL, steps.slice_, steps.concat, steps.pad, steps.transpose, steps.reshape]


def _draw(seed):
    """One chain in 100 is large enough for threads; one in 10 has inputs that overlap `out`."""
    if seed % 10 == 1:
        chain = Chain(seed, _PLAIN_BITS, max_cells=60, memory=noise(random.Random(seed), 1 << 21))
    else:
        chain = Chain(seed, _DTYPES, max_cells=100_000 if seed % 100 == 0 else 600)
    length = chain.rng.randint(1, MAX_STEPS)
    while len(chain.lines) < length:
        chain.apply(chain.rng.choice(_STEPS))
    return chain


def check_chain(seed):
    chain = _draw(seed)
    results = [chain.last]
    if chain.memory is None and chain.rng.random() < 0.2:
        results.append(chain.rng.choice(list(chain.values)))
    arguments = chain.inputs.values()
    with chain.reported():
        fused = rs.fuse(chain.function(results))
        if len(results) > 1:
            for actual, name in zip(fused(*arguments), results, strict=True):
                chain.check(actual, name)
        elif chain.memory is not None or chain.rng.random() < 0.4:
            chain.check_into(lambda out: fused(*arguments, out=out))
        else:
            actual = fused(*arguments)
            chain.check(actual, chain.last)
            assert actual.flags.c_contiguous


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=1_000_000)
    options = parser.parse_args()
    os.environ["RESTRIDE_POISON"] = "1"
    failures = 0
    for done, seed in enumerate(range(options.first_seed, options.first_seed + options.count), 1):
        try:
            check_chain(seed)
        except Exception as error:
            failures += 1
            print("".join(traceback.format_exception_only(error)), flush=True)
        if done % 20_000 == 0 or done == options.count or failures == 10:
            print(f"{done} chains, {failures} failed", flush=True)
        if failures == 10:
            break
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
