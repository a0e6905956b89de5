"""Random programs do the same fused and unfused. fuzz_programs.py runs many more."""

import pytest
from fuzz_programs import LIBRARIES, check_program


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("first_seed", range(0, 1500, 500))
def test_random_programs(library, first_seed):
    for seed in range(first_seed, first_seed + 500):
        check_program(library, seed)
