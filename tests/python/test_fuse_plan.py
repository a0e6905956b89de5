from xml.etree import ElementTree

import numpy as np
import restride as rs
from support.arrays import assert_same


@rs.fuse
def rotate_half(x):
    half = x.shape[-1] // 2
    return np.concatenate((-x[..., half:], x[..., :half]), axis=-1)


def labels(plan):
    picture = ElementTree.fromstring(plan._repr_svg_())
    return [element.text for element in picture.iter("{http://www.w3.org/2000/svg}text")]


def test_figures_and_text():
    x = np.zeros((4, 64), np.float32)
    plan = rotate_half.plan(x)
    assert (plan.shape, plan.dtype) == (x.shape, x.dtype)
    assert (plan.passes, plan.workspace_bytes) == (1, 0)
    assert (plan.bytes_read, plan.bytes_written) == (x.nbytes, x.nbytes)
    assert "2 pieces" in str(plan)
    assert "neg" in str(plan)


def test_several_results():
    plan = rs.fuse(lambda x: (x[:1], x.astype("i1"))).plan(np.zeros(3))
    assert plan.shape == ((1,), (3,))
    assert plan.dtype == (np.float64, np.int8)


def test_a_chain_past_the_piece_budget_says_so_and_is_still_right():
    def scramble(x):
        for _ in range(3):
            x = x.T.reshape(x.shape)
        return x

    x = np.arange(1009 * 1013, dtype=np.int32).reshape(1009, 1013)
    plan = rs.fuse(scramble).plan(x)
    assert plan.passes > 1
    assert plan.workspace_bytes >= x.nbytes
    assert "workspace" in labels(plan)
    assert_same(rs.fuse(scramble)(x), scramble(x))


def test_a_cast_that_numpy_makes_counts_as_a_pass():
    plan = rs.fuse(lambda x: x.astype("S4")[::-1]).plan(np.arange(10))
    assert (plan.passes, plan.workspace_bytes) == (2, 40)
    assert "NumPy" in str(plan)
    assert "a temporary" in labels(plan)


def test_the_picture_names_the_inputs_and_finds_thin_borders():
    frame = rs.fuse(
        lambda left, more: np.pad(np.hstack([left, -more[0]]), ((1, 1), (1, 1), (0, 0)))
    )
    shown = labels(frame.plan(np.zeros((500, 3001, 3)), [np.zeros((500, 2000, 3))]))
    assert shown[0] == "output: float64 (502, 5003, 3), at [:, :, 1]"
    assert {"left", "more[0]", "constant", "with neg, abs or a cast"} <= set(shown)
    assert {"501", "3002", "5003"} <= set(shown)


def test_the_picture_of_odd_outputs():
    odd = rs.fuse(lambda x: (x[0], x[:0], np.stack([x, -x], 1).ravel()))
    shown = labels(odd.plan(np.zeros(10_000)))
    assert "output 0 of 3: float64 ()" in shown
    assert "output 1 of 3: float64 (0,): empty" in shown
    assert "output 2 of 3: float64 (20000,), at [:32]" in shown
