"""A spelling changes only on evidence."""

from datetime import date

import pytest
from support.commands import run
from support.delimited import columns_of

from intakt.errors import InputError
from intakt.schema import inference, traits
from intakt.schema.memory import Memory
from intakt.schema.options import Options
from intakt.schema.profile import Profile

YEAR = date.today().year


def column(name, texts, beside="a", delimiter=",", **options):
    lines = [f'"{name}"{delimiter}other', *(f'"{text}"{delimiter}"{beside}"' for text in texts.split("|"))]
    return columns_of("\n".join(lines), **options)[name]


@pytest.mark.parametrize(
    ("name", "texts", "beside"),
    [
        ("q", "1,2|3|2,10", "0,5"),
        ("q", "1,2|3|4,5", "3.5"),
        ("q", "101,102|103,104|7", "3.5"),
        ("q", "101,102,103|7", "a"),
        ("q", "612 345 678|0", "a"),
        ("q", "10.100.200.101|0", "a"),
        ("q", "4821093|7137e52", "a"),
        ("q", "INF", "a"),
        ("lat", "52.520|48.137", "0,5"),
        ("q", "0.52|(0.11)|1.20|(0.45)", "a"),
        ("q", "130 692 044|130 692 544", "a"),
        ("q", "(1)|(2)|3", "a"),
        ("q", "2-|3|1", "a"),
        ("q", "-0.52|(0.05)|0.31", "a"),
        ("q", "20-11-45|30-12-80", "a"),
        ("q", "2025-07-01 08:00-09:00|2025-07-01 09:00-10:00|2025-07-01 22:00-06:00", "a"),
        ("shift", "2025-07-01 22:00-06:00", "a"),
        ("version", "1.10|1.9", "a"),
        ("python", "3.9|3.10|3.11|3.9", "a"),
        ("python", "3.7|3.10", "a"),
        ("release", "3.10", "a"),
        ("firmware", "3.1|3.2", "a"),
        ("version", "2024.1.5", "a"),
        ("dial code", "+44|+1", "a"),
        ("part no", "12/11/10", "a"),
    ],
)
def test_a_spelling_with_a_rival_reading_stays_text(name, texts, beside):
    assert column(name, texts, beside) == ("text", texts.split("|"), [])


@pytest.mark.parametrize(
    ("name", "texts", "beside", "values"),
    [
        ("q", "1,2|3|4,5", "0,5", "1.2|3|4.5"),
        ("price", "3,50|4,25", "a", "3.50|4.25"),
        ("q", "3.9|3.10|4.75", "a", "3.9|3.10|4.75"),
        ("price", "3.9|3.10", "a", "3.9|3.10"),
        ("q", "28.5|30.10", "a", "28.5|30.10"),
        ("q", "1,234,567|987", "a", "1234567|987"),
        ("q", "101,102|12,000", "3.5", "101102|12000"),
        ("q", "24,279|733,391|1,502,000", "a", "24279|733391|1502000"),
        ("q", "1e3|0.5", "a", "1000|0.5"),
        ("q", "1e3|2e-2", "a", "1000|0.02"),
        ("q", "120.50|(30.00)|(1,200.00)", "a", "120.50|-30.00|-1200.00"),
        ("q", "30,00-|1.200,50", "a", "-30.00|1200.50"),
        ("net profit", "(30)|(45)", "a", "-30|-45"),
        ("q", "12:00:00|30:00:00", "a", "12:00:00|30:00:00"),
        ("q", "2025-07-01 03:00-05:00|2025-07-01 08:00-05:00", "a", "2025-07-01 08:00:00+00|2025-07-01 13:00:00+00"),
        ("candidate_id", "20110101", "a", "20110101"),
        ("update", "20110101", "a", "20110101"),
        ("created_at", "20110101", "a", "2011-01-01"),
        ("dob", "25/04/55|13/07/62|01/02/05", "a", "1955-04-25|1962-07-13|2005-02-01"),
        ("expiry", "25/04/55|13/07/30", "a", "2055-04-25|2030-07-13"),
        ("q", f"25/04/99|13/07/{(YEAR + 2) % 100}", "a", f"1999-04-25|{YEAR + 2}-07-13"),
        ("day", "25.04.24", "a", "2024-04-25"),
    ],
)
def test_evidence_settles_a_spelling(name, texts, beside, values):
    found = column(name, texts, beside)
    assert (found.type != "text", found.values, found.reasons) == (True, values.split("|"), [])


def test_the_tables_name_only_facts_that_exist(monkeypatch):
    monkeypatch.setattr(inference, "_holding", lambda **facts: set(facts))
    known = inference.facts_of("q", Profile(), inference.Context.of({}, Options(), Memory()))
    known |= {"version_column", *traits.OF_NUMBERS, *traits.OF_DATES}
    known.update(*(each.takes for each in inference.CANDIDATES))
    used = [{each.spelling, *each.when, *each.unless} for rivals in inference.RIVALS.values() for each in rivals]
    assert set().union(*used, *(each.needs for each in inference.CANDIDATES)) - known == set()


def test_a_century_with_no_sign_is_asked_about():
    with pytest.raises(InputError, match=f"--two-digit-years-from {YEAR - 99}"):
        column("q", "25/04/55|13/07/85")
    assert column("q", "25/04/55", two_digit_years_from=1930).values == ["1955-04-25"]


def test_days_that_may_start_with_their_year_are_asked_about():
    with pytest.raises(InputError, match="--date-order ymd"):
        column("date", "24/01/15|24/01/16|24/01/17")


def test_what_an_author_typed_as_a_string_needs_more(place):
    place.load('{"q": 3, "r": 1, "s": "12/11/25"}\n{"q": "1,2", "r": "0,5", "s": "13/11/25"}\n', name="a.jsonl")
    assert place.texts("q", "r", "s") == [("3", "1", "12/11/25"), ("1,2", "0.5", "13/11/25")]


def test_a_version_column_with_fractions_stays_a_number(place):
    place.load("id,version\n1,2.5\n1,10.0\n1,3.5\n", key="id", version="version")
    assert (place.types()["version"], place.texts("version")) == ("numeric", ["10.0"])


def test_a_key_keeps_sections_apart(place):
    assert place.load("section,title\n1.1,a\n1.2,b\n1.10,c\n", key="section").new == 3


def test_an_inferred_type_makes_no_later_code_a_number(place):
    place.load("h,q\n4821093,1\n")
    assert place.load("h,q\n7137e52,2\n12,3\n13,4\n", name="b.csv").skips[0].reason == "looks_like_a_code"
    assert "--retype q text" in place.load('h,q\n1,"1,2"\n2,3\n', name="c.csv").error


def test_a_first_load_and_a_dry_run_say_how_the_file_was_read(place):
    first = place.file("a.csv", "Tank\n\nday;litres\n25.04.2025;1.234,50\n26.04.2025;30,00-\n")
    lines = [
        "  read as csv, split by ';', header on line 3",
        "  columns: day date, litres numeric",
        "  day: '25.04.2025' is 2025-04-25",
        "  litres: '1.234,50' is 1234.50, '30,00-' is -30.00",
    ]
    assert run(place, "load", first, "--into", "t").stderr.splitlines()[:4] == lines
    later = place.file("b.csv", "day;litres\n27.04.2025;1,00\n")
    assert lines[1] in run(place, "load", later, "--into", "t", "--dry-run").stderr
    assert run(place, "load", later, "--into", "t").stderr == ""
