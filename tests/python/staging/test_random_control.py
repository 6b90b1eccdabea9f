import control_programs
import pytest

SEEDS = 25  # in each test


@pytest.mark.parametrize("first", range(0, 4 * SEEDS, SEEDS))
def test_programs_are_right_and_most_need_no_guard(first):
    whole = [control_programs.check(seed, with_file=True) for seed in range(first, first + SEEDS)]
    assert sum(whole) >= 0.6 * SEEDS
