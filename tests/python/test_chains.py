import pytest
from fuzz_chains import check_chain


@pytest.mark.parametrize("first_seed", range(0, 3000, 500))
def test_random_chains_equal_numpy(first_seed):
    for seed in range(first_seed, first_seed + 500):
        check_chain(seed)
