"""The exchange's planner, with all the ranks played by one process."""

import math

import numpy as np
import pytest
from restride.torch import _halo_chains as chains
from restride.torch._halo_plan import Axis, cell_count, plan_exchange
from support.arrays import assert_same
from support.sharding import Grid, random_grid

MESH_SHAPES = [(1,), (2,), (5,), (13,), (2, 3), (4, 3), (2, 2, 2), (3, 1, 4)]


def check_grid(grid):
    whole, origins = np.arange(math.prod(grid.shape)).reshape(grid.shape), grid.origins()
    plans = {place: plan_exchange(*grid, place) for place in np.ndindex(grid.mesh_shape)}
    mail = {}
    for place, plan in plans.items():
        sent = chains.pack(whole[grid.block(place)], plan)
        mail |= {(place, peer): sent[cells] for peer, cells in plan.sends}
    assert len(mail) == sum(len(plan.sends) for plan in plans.values()), "two messages for a pair"
    assert all(message.size for message in mail.values())

    for place, plan in plans.items():
        block, expected = whole[grid.block(place)], origins[grid.window(place)]
        received = np.full(cell_count(plan.receives), -2)
        for peer, cells in plan.receives:
            received[cells] = mail.pop((peer, place)).reshape(received[cells].shape)
        constants = ((-1, -1),) if grid.mode == "constant" else None
        assert_same(chains.assemble(block, received, plan, constants), expected)
        # An empty block at the end of an axis also gets the cell that it reflects about.
        if block.size or grid.mode != "reflect":
            assert_same(np.sort(received), np.setdiff1d(expected, np.append(block, -1)))
    assert not mail, "a message was not received"


def test_each_rank_receives_the_foreign_cells_of_its_window_once_and_no_others():
    for seed in range(300):
        grid = random_grid(seed, MESH_SHAPES)
        try:
            check_grid(grid)
        except Exception as error:
            error.add_note(str(grid))
            raise


@pytest.mark.parametrize(
    ("mesh_shape", "messages", "float32_bytes"),
    [
        ((2, 2, 2), 7, 6_316_064),
        ((8, 8, 8), 26, 399_392),
        ((16, 16, 16), 26, 101_408),
    ],
)
def test_the_traffic_that_the_docs_state(mesh_shape, messages, float32_bytes):
    grid = Grid((1024,) * 3, ((1, 1),) * 3, "wrap", mesh_shape, (0, 1, 2))
    plan = plan_exchange(*grid, (0, 1, 1))
    assert len(plan.sends) == len(plan.receives) == messages
    assert 4 * cell_count(plan.sends) == 4 * cell_count(plan.receives) == float32_bytes


def test_planning_looks_only_at_nearby_ranks(monkeypatch):
    seen, runs = set(), Axis.runs
    monkeypatch.setattr(Axis, "runs", lambda axis, part: seen.add(part) or runs(axis, part))
    plan = plan_exchange((4096 * 8,), ((2, 2),), "wrap", (4096,), (0,), (0,))
    assert [message.peer for message in plan.sends] == [(1,), (4095,)]
    assert seen == {4095, 0, 1}
