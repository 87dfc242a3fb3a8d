import pytest
from support.delimited import columns_of

from intakt.errors import InputError


@pytest.mark.parametrize(
    ("saved", "asked", "option", "value"),
    [
        ("x\n03/04/2025\n", "--date-order dmy or --date-order mdy", {"date_order": "mdy"}, "2025-03-04"),
        ("x\n25-04-03 00:00\n", "--date-order dmy or --date-order ymd", {"date_order": "ymd"}, "2025-04-03 00:00:00"),
        ("x\ty\n3,664\ta\n", "--decimal", {"decimal": ","}, "3.664"),
        ("x;y\n1.234;a\n", "--decimal", {"decimal": ","}, "1234"),
    ],
)
def test_an_ambiguity_names_the_field_the_value_and_the_option(saved, asked, option, value):
    with pytest.raises(InputError, match=rf"'x'.*at position 2.*{asked}"):
        columns_of(saved)
    assert columns_of(saved, **option)["x"].values == [value]
    assert columns_of(saved, remembered=option)["x"].values == [value]


@pytest.mark.parametrize(
    ("saved", "value"),
    [
        ("x\n03/04/2025\n04/13/2025\n", "2025-03-04"),
        ("x,y\n03/04/2025,13/04/2025\n", "2025-04-03"),
        ("x\n04/04/2025\n", "2025-04-04"),
        ("x;y\n3,664;0,5\n", "3.664"),
        ("x;y\n3,664;0.5\n", "3664"),
        ("x,y\n1.234,a\n", "1.234"),
    ],
)
def test_the_file_settles_what_it_can(saved, value):
    assert columns_of(saved)["x"].values[0] == value


def test_proof_in_the_file_outweighs_what_the_feed_remembers():
    assert columns_of("x\n03/04/2025\n04/13/2025\n", remembered={"date_order": "dmy"})["x"].values[0] == "2025-03-04"


def test_fields_that_disagree_settle_nothing_for_a_third():
    with pytest.raises(InputError, match="'z'"):
        columns_of("x,y,z\n13/04/2025,04/13/2025,03/04/2025\n", remembered={"date_order": "dmy"})


def test_a_feed_that_puts_years_first_does_so_with_slashes_too():
    assert columns_of("x\n25/04/03\n", remembered={"date_order": "ymd"})["x"].values == ["2025-04-03"]
    assert columns_of("x\n25/04/03\n")["x"].values == ["2003-04-25"]


def test_an_impossible_day_in_a_declared_column_is_only_a_skip():
    assert columns_of("x\n25/04/03\n45/04/03\n", declared="date")["x"] == ("date", ["2003-04-25", None], ["not_a_date"])


def test_a_feed_remembers_what_its_earlier_files_proved(place):
    unclear = "day;kg\n03/04/2025;3,664\n"
    assert place.load(unclear).status == "failed"
    place.load("day;kg\n04/25/2025;1,5\n", name="first.csv")
    place.load(unclear)
    assert place.texts("day", "kg") == [("2025-04-25", "1.5"), ("2025-03-04", "3.664")]


def test_a_point_that_is_taken_for_thousands_by_hearsay_is_reported(place):
    assert place.load("id;kg\n1;1,5\n2;2.500\n").notices == []
    assert "the point in '1.234'" in place.load("id,kg\n3,1.234\n", name="next.csv").notices[0]


@pytest.mark.parametrize(("points", "outcome"), [(1500, "1234"), (100, "--decimal")])
def test_many_proofs_outweigh_any_number_of_doubts(points, outcome):
    saved = "x\ty\n" + "1,234\t0.5\n" * points + "1,234\t7\n" * 30_000
    try:
        found = columns_of(saved)["x"].values[0]
    except InputError as error:
        found = str(error)
    assert outcome in found.split()
