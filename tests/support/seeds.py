"""The seeds of the random histories. HISTORY_SEEDS is their number, or a range such as 100-199."""

import os

import pytest

QUICK = 2


def seeds(one_in=1):
    first, _, last = os.environ.get("HISTORY_SEEDS", "24").rpartition("-")
    chosen = range(int(first), int(last) + 1) if first else range(int(last))
    return [
        pytest.param(seed // one_in, marks=[pytest.mark.long] * (seed >= QUICK or one_in > 1))
        for seed in chosen
        if seed % one_in == 0
    ]
