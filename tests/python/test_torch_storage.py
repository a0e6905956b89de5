"""Large tensor results reuse PyTorch's own storages, and behave as any other tensor."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import restride as rs
import torch
from support.process import run_python
from support.tensors import assert_same

X = torch.arange(2.0**18)


@pytest.fixture(autouse=True)
def _empty_pool():
    rs.empty_cache()


def pooled(x=X):
    """A result whose storage is in the pool. A size joins that when it is missed a second time."""
    rs.neg(x)
    return rs.neg(x)


def watch(tensor):
    return weakref.ref(tensor.untyped_storage())


def test_a_freed_storage_serves_again_for_any_dtype_and_shape():
    storage = watch(pooled())
    y = rs.transpose(X.view(torch.int16).view(512, -1))
    assert y.untyped_storage() is storage()
    assert_same(y, X.view(torch.int16).view(512, -1).T)


def saved_for_backward(y):
    return (torch.ones(1, requires_grad=True) * y).grad_fn


@pytest.mark.parametrize(
    "keep",
    [
        lambda y: y,
        lambda y: y[1:],
        torch.Tensor.detach,
        torch.Tensor.numpy,
        torch.Tensor.untyped_storage,
        torch.Tensor.__dlpack__,
        saved_for_backward,
    ],
)
def test_a_storage_is_not_reused_while_anything_refers_to_it(keep):
    y = pooled()
    address, kept = y.data_ptr(), keep(y)
    del y
    other = rs.neg(X)
    assert other.data_ptr() != address
    del kept
    assert keep is torch.Tensor.numpy or rs.neg(X).data_ptr() == address


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y.resize_(2**19),
        lambda y: y.untyped_storage().resize_(0),
        torch.Tensor.share_memory_,
        torch.Tensor.numpy,  # PyTorch never resizes a storage after this.
    ],
)
def test_a_storage_that_was_changed_does_not_serve_again(change):
    change(pooled())
    y = rs.neg(X)
    assert torch.equal(y, -X)
    assert y.untyped_storage().nbytes() == X.nbytes
    assert not y.is_shared()
    assert y.resize_(2**20)[: len(X)].sum() == (-X).sum()


def test_a_reused_storage_brings_no_mode_with_it():
    with torch.inference_mode():
        assert pooled().is_inference()
    assert not rs.neg(X).is_inference()


def test_a_size_that_comes_once_is_not_kept():
    storage = watch(rs.neg(torch.ones(2**18 + 77)))
    assert storage() is None


def test_sizes_that_vary_share_a_few_storages_whose_spare_bytes_are_zero():
    source, storages = torch.ones(2**19), []
    for i, length in enumerate([*range(300_000, 340_000, 1000), 330_500, 328_500]):
        y = rs.neg(source[:length])
        cells = torch.empty(0).set_(y.untyped_storage())
        assert len(cells) <= (length if i < 3 else length * 9 // 8)
        assert cells[:length].sum() == -length
        assert not cells[length:].any()
        storages.append(watch(y))
        y.resize_(len(cells)).fill_(7)
        del y, cells
    kept = [storage() for storage in storages if storage() is not None]
    assert len(kept) > 30
    assert len(set(map(id, kept))) <= 2


def test_a_size_that_is_not_asked_for_again_is_dropped():
    storage = watch(pooled(torch.ones(2**18 + 99)))
    assert storage() is not None
    for extra in range(1, 20):
        rs.tile(X[:1], 2**18 + 1000 + extra)
    assert storage() is None


def test_emptying_the_cache_frees_the_storages_and_spares_live_results():
    live = pooled()
    storage = watch(pooled())
    rs.empty_cache()
    assert storage() is None
    assert_same(live, -X)


def test_the_caches_limit_holds():
    run_python("""
        import weakref, restride as rs, torch

        def storages_kept():
            results = [rs.neg(x) for _ in range(8)]
            references = [weakref.ref(y.untyped_storage()) for y in results]
            del results
            return sum(reference() is not None for reference in references)

        x = torch.ones(1 << 18)
        assert storages_kept() == 7
        for mebibytes in 3, 0:
            rs.set_cache_limit(mebibytes << 20)
            assert storages_kept() == mebibytes
    """)


def test_threads_never_get_the_same_storage():
    def work(number):
        x = torch.full_like(X, number)
        return all(rs.neg(x).eq(-number).all() for _ in range(30))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
