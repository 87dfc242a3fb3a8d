"""Each random table is read back exactly, or refused with an option named. Nearly all need no option."""

import os
import random

from support.delimited import columns_of
from support.random_tables import random_table

from intakt.errors import InputError

TABLES = int(os.environ.get("RANDOM_TABLES", 200))


def test_random_tables_read_back_exactly():
    refused, wrong = {}, {}
    for seed in range(TABLES):
        content, expected = random_table(random.Random(seed))
        try:
            found = columns_of(content)
        except InputError as error:
            assert " --" in str(error), seed
            refused[seed] = str(error)
            continue
        if list(found) != list(expected):
            wrong[seed] = list(found)
        for name, (type_, values) in expected.items():
            # A column of codes may happen to hold only plain numbers, which keep their spelling.
            if name in found and (
                [value or None for value in found[name].values] != values or type_ not in ("text", found[name].type)
            ):
                wrong[seed] = name, found[name].type, found[name].values[-4:], values[-4:]
    assert wrong == {}
    assert len(refused) <= TABLES * 0.05, refused
