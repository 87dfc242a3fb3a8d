import random

import pytest

from intakt.intake import file_names

COPIES = [
    "a.csv.gz",
    "a.csv.1",
    "a.csv.2.gz",
    "a.csv-20250425",
    "a.csv.bak",
    "old/a.csv",
    "a (1).csv",
    "a - Copy (2).csv",
]
COPIES += ["Copy of a.csv", "a_old.csv", "a.1.csv", "a_20250425T1300.csv", "A.CSV"]
SERIES = [
    ["part-9.csv", "part-10.csv"],
    ["p_0101.csv", "p_0102.csv.gz"],
    ["2024-12-31/p.csv", "2025-01-01/p.csv"],
    ["p 30-12-2024.csv", "p 02-01-2025.csv", "p 01-02-2025.csv"],
    ["p 12-30-2024.csv", "p 01-02-2025.csv", "p 02-01-2025.csv"],
    ["p_nov_2024.csv", "p_December_2024.csv", "p_feb_2025.csv"],
    ["p 9 Dec 2024.csv", "p 1 Feb 2025.csv", "p 2 Feb 2025.csv"],
    ["p.csv.20250101", "p.csv.20250102"],
]
ROTATED = [
    ["app.csv.10.gz", "app.csv.2.gz", "app.csv.1", "app.csv"],
    ["app.2.csv", "app.1.csv", "app.csv"],
    ["app.log-20241231", "app.log-20250101", "app.log"],
    ["app_2024-12-31.csv", "app_2025-01-01.csv", "app.csv"],
]


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_known_by_its_name(name):
    assert file_names.is_copy(name, "a.csv") and not file_names.is_in_series(name, "a.csv")


@pytest.mark.parametrize("name", ["b.csv", "ab.csv", "a_final.csv", "a.json", "a2.csv"])
def test_any_other_name_is_no_copy(name):
    assert not file_names.is_copy(name, "a.csv")


@pytest.mark.parametrize("names", SERIES, ids=lambda names: names[0])
def test_a_series_follows_its_numbers_and_dates(names):
    assert file_names.comes_after(names[1], names[0]) and not file_names.comes_after(names[0], names[1])
    assert not file_names.is_copy(names[1], names[0])


@pytest.mark.parametrize("names", SERIES + ROTATED, ids=lambda names: names[0])
def test_files_are_delivered_oldest_first(names):
    shuffled = random.Random(1).sample(names, len(names))
    assert file_names.in_delivery_order(shuffled) == file_names.in_delivery_order(reversed(names)) == names


def test_days_without_a_year_turn_it_after_december():
    assert file_names.in_delivery_order(["p_0101.csv", "p_1231.csv"]) == ["p_1231.csv", "p_0101.csv"]
