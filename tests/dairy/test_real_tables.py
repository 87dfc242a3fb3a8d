"""The vendors' real tables against totals that were counted without Intakt."""

import csv
import random
from collections import Counter
from decimal import Decimal

import pytest
from support.exports import load, texts
from support.needs import public_data

POUND = Decimal("0.45359237")
MILK = "dairy.observations where type = 'milk_yield'"
DAILY = "dairy.derivations where type = 'daily_yield'"


def shuffled(path):
    header, *rows = path.read_text("utf-8-sig").splitlines()
    random.Random(1).shuffle(rows)
    return f"again-{path.name}", "\n".join([header, *rows]) + "\n"


def one(place, query):
    (row,) = place.rows(query)
    return row


@pytest.mark.long
def test_delpro_report(place):
    path = public_data("dairy/delpro/ucdavis_us/daily-milking-example.csv")
    options = {"timezone": "America/Los_Angeles", "milk_unit": "lb", "date_order": "mdy", "blood_unit": "ppm"}
    report = load(place, "delpro_report", path, **options)
    sessions = "count(*), count(distinct subject), count(*) filter (where ended_at >= started_at)"
    assert one(place, f"select {sessions} from dairy.sessions") == (1936, 98, 1936)
    pounds = {"whole": "69931.17", "lf": "15207.81", "lr": "18873.96", "rf": "16025.99", "rr": "19823.49"}
    assert dict(place.rows(f"select replace(body_site, 'quarter_', ''), sum(number) from {MILK} group by 1")) == {
        site: Decimal(total) * POUND for site, total in pounds.items()
    }
    assert one(place, f"select count(*) from {MILK} and body_site = 'whole' and number = 0") == (8,)
    assert one(
        place, "select count(distinct session) from dairy.observations where type = 'milking_complete' and not flag"
    ) == (134,)
    assert Counter(texts(place, "reason", "dairy.skips")) == {"proprietary_index": 1936 - 23, "impossible": 139}
    assert sum(skip.count for skip in report.skips) == 1936 - 23 + 139
    with path.open(encoding="utf-8-sig") as file:  # each cell of the columns with a number is published or skipped
        measured = ("Yield", "Milk duration", "Conductivity", "Mean Flow", "Peak Flow", "Blood", "MDi")
        cells = sum(
            bool(cell) for row in csv.DictReader(file) for name, cell in row.items() if name.startswith(measured)
        )
    assert one(place, "select count(number) + (select count(*) from dairy.skips) from dairy.observations") == (cells,)
    assert one(place, f"select sum(number) from {DAILY}") == (Decimal(pounds["whole"]) * POUND,)
    assert load(place, "delpro_report", shuffled(path), **options).status == "unchanged"


@pytest.mark.long
def test_delpro_database(place):
    paths = sorted(public_data("dairy/delpro/digi4live_fi").glob("*.csv"))
    options = {
        "timezone": "Europe/Helsinki",
        "blood_unit": "ppm",
        "conductivity_unit": "uS/cm",
    }
    load(place, "delpro_database", *paths, **options)
    assert one(place, f"select count(*), sum(number) from {MILK} and body_site = 'whole'") == (
        4887,
        Decimal("58405.13"),
    )
    assert Counter(texts(place, "subject", "dairy.sessions")) == {
        f"delpro:{id_}": count for id_, count in {51: 1020, 56: 628, 58: 1086, 61: 1127, 65: 1026}.items()
    }
    assert one(place, f"select count(*) from {MILK} and body_site = 'quarter_lr' and number = 0") == (926,)
    assert one(place, "select count(*), max(number) from dairy.observations where type = 'milk_cell_count'") == (
        4887 - 1390 - 153,
        4654,
    )
    assert one(place, "select count(*), (select count(device) from dairy.sessions) from dairy.samples") == (194, 4885)
    assert one(place, "select count(official_id) from dairy.animals") == (5,)
    assert one(place, f"select count(*), sum(number) from {DAILY}") == (2132, Decimal("58405.13"))
    assert load(place, "delpro_database", *map(shuffled, paths[::-1]), **options).status == "unchanged"


@pytest.mark.long
def test_dairycomp_events(place):
    path = public_data("dairy/dairycomp/events_dry_cull_first6000.CSV")
    load(place, "dairycomp_events", path, timezone="America/Chicago")
    assert Counter(texts(place, "type, outcome", "dairy.stated_events")) == {
        "dry_off|": 4158 - 2,
        "exit|sold": 1534,
        "exit|died": 308,
    }
    assert texts(place, "min(day), max(day)", "dairy.stated_events") == ["2019-01-08|2023-12-27"]
    assert one(place, "select count(*), count(distinct farm_number) from dairy.animals") == (2183, 1997)
    assert one(place, "select (select count(*) from dairy.skips), count(*) from dairy.observations") == (0, 0)
    assert load(place, "dairycomp_events", shuffled(path), timezone="America/Chicago").status == "unchanged"
    assert place.api.verify(deep=True).sound


@pytest.mark.long
def test_scr_heatime(place):
    weeks = [public_data(f"dairy/scr_heatime/weekly/February {day} 2019.xlsx") for day in (4, 11)]
    raw = "select count(*) from dairy.skips where context = 'two_hour_total' and reason = 'proprietary_index'"
    load(place, "scr_heatime", weeks[0])
    assert one(place, f"select count(*), count(distinct subject), ({raw}) from dairy.states") == (7249, 91, 7249 - 663)
    report = load(place, "scr_heatime", weeks[1])
    assert {skip.reason for skip in report.skips} == {"proprietary_index"}
    assert one(place, "select count(*), (select count(*) from dairy.observations) from dairy.states") == (14305, 0)
    assert one(
        place,
        f"{raw} and day >= '2019-02-04' and subject in (select subject from dairy.states where day = '2019-02-11')",
    ) == (7140 - 578,)


def test_afimilk_report(place):
    path = public_data("dairy/afimilk/mx/lactancia_en_curso_2022-04-06.xlsx")
    load(place, "afimilk_report", path, milk_unit="kg", report_date="2022-04-06")
    assert texts(place, "context, part, count(*), sum(number)", f"{MILK} group by context, part") == [
        f"day_total|1|{4126 - 276}|146571.2",
        f"milking_total|1|{4126 - 318}|76006.4",
        f"milking_total|2|{4126 - 509}|70566.8",
    ]
    assert one(place, "select count(distinct subject), count(lactation_number) from dairy.states") == (4126, 4126)
