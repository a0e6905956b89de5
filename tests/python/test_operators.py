"""Every eager operator on random layouts, against NumPy."""

import random

import numpy as np
import pytest
import restride as rs
from support import dtypes, steps
from support.arrays import noise
from support.chain import Chain


def each_step(candidates):
    return pytest.mark.parametrize("step", candidates, ids=lambda step: step.__name__.rstrip("_"))


every_operator = each_step(steps.EAGER)
every_operator_with_out = each_step([step for step in steps.EAGER if step is not steps.split])


def calls(step, choices, count, **options):
    """Chains of that one step, `count` tries for each dtype."""
    first_seed = 100_000 * steps.EAGER.index(step)
    applied = 0
    for seed, dtype in enumerate(choices * count, first_seed):
        chain = Chain(seed, [dtype], **options)
        if chain.apply(step, eager=True):
            applied += 1
            yield chain
    assert applied > len(choices) * count / 3


def check_plain(chain):
    with chain.reported():
        result = chain.function([chain.last])(*chain.inputs.values())
        chain.check(result, chain.last)
        assert result.flags.writeable
        assert result.transpose(np.argsort(result.strides)).flags.f_contiguous, "it is not dense"
        for name, x in chain.inputs.items():
            assert not np.may_share_memory(result, x)
            chain.check(x, name)


def check_into(chain):
    ((_, text),) = chain.lines
    call = text.removesuffix(")") + ", out=out)"
    with chain.reported():
        chain.check_into(lambda out: eval(call, {"rs": rs, "out": out, **chain.inputs}))


@every_operator
def test_result_is_fresh_dense_and_equal_to_numpys(step):
    for chain in calls(step, dtypes.ALL, 5):
        check_plain(chain)


@every_operator_with_out
def test_writes_a_strided_out_and_nothing_else(step):
    for chain in calls(step, dtypes.ALL[::-1], 4):
        check_into(chain)


@each_step([step for step in steps.EAGER if step not in (steps.split, steps.astype)])
def test_out_may_overlap_the_inputs(step):
    memory = noise(random.Random(0), 1 << 19)
    for chain in calls(step, dtypes.INTEGERS + dtypes.FLOATS, 6, max_cells=60, memory=memory):
        check_into(chain)


@every_operator
@pytest.mark.parametrize("threads", [1, 3])
def test_large_arrays_on_any_number_of_threads(step, threads):
    usual = rs.get_num_threads()
    rs.set_num_threads(threads)
    try:
        for chain in calls(step, dtypes.INTEGERS[:4], 3, max_cells=300_000):
            check_plain(chain)
    finally:
        rs.set_num_threads(usual)
