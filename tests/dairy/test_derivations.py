from decimal import Decimal

import pytest

from intakt import LoadError

OPTIONS = {"timezone": "Europe/Amsterdam"}
HEAD = "Animal Number,Begin Time,End Time,Yield\n"
FIRST = """51,2025-05-01 06:00,2025-05-01 06:08,10.5
51,2025-05-01 18:00,2025-05-01 18:08,9.5
51,2025-05-03 00:30,2025-05-03 00:38,25
51,2025-05-04 00:30,2025-05-04 00:38,24
51,2025-05-07 06:00,2025-05-07 06:08,31
51,2025-05-08 06:00,2025-05-08 06:08,0
"""
DERIVED = """
    select extract(day from day)::int as day, array_agg(number::text order by type) as numbers
    from dairy.derivations group by day
"""


def robot(place, rows, name, **options):
    options = OPTIONS | {"milk_unit": "kg"} | options
    report = place.load(HEAD + rows, None, name=name, adapter="dairy.delpro_report", tenant="elm", options=options)
    assert report.error is None and not [notice for notice in report.notices if "step" in notice]


def derived(place):
    """For each day of May: the yield, the deviation and the mean."""
    return dict(place.rows(DERIVED))


@pytest.mark.long
def test_a_revised_milking_recomputes_its_day_and_the_means_that_rest_on_it(place):
    robot(place, FIRST, "first.csv")
    before, write = derived(place), place.api.log()[0].write
    assert before == {
        1: ["20.0"],
        3: ["25"],
        4: ["24"],
        7: ["31", "6.000", "25.000"],
        8: ["0", "-20.000", "20.000"],
    }
    robot(place, "51,2025-05-01 18:00,2025-05-01 18:08,12.5\n", "corrected.csv")
    assert derived(place) == before | {1: ["23.0"], 7: ["31", "5.250", "25.750"]}
    assert dict(place.rows(DERIVED, at=write)) == before
    named = """
        select o.number from dairy.derivations d, jsonb_array_elements(d.inputs) i, dairy.observations o
        where d.day = '2025-05-01' and d.type = 'daily_yield' and o.type = 'milk_yield'
          and (o.source, o.source_record_key, o._write_id) = (i ->> 0, i ->> 1, (i ->> 4)::bigint)
    """
    assert place.rows(named) == [(Decimal("10.5"),), (Decimal("12.5"),)]
    assert place.rows(named, at=write) == [(Decimal("10.5"),), (Decimal("9.5"),)]
    assert place.rows("select unit from dairy.observation_types where type = 'milk_yield'") == [("kg",)]
    assert place.api.verify(deep=True).problems == []


def test_a_milking_at_a_time_that_came_twice_leaves_a_gap_in_its_day(place):
    rows = "51,2025-10-26 02:30,2025-10-26 02:38,9\n51,2025-10-26 14:00,2025-10-26 14:08,11\n"
    robot(place, rows, "autumn.csv")
    assert derived(place) == {}
    assert [skip.reason for skip in place.api.skips("dairy.derivations")] == ["missing_yield"]


@pytest.mark.long
def test_a_copy_counts_once_a_gap_is_a_skip_and_an_entry_counts_but_edits_no_robot(place):
    robot(place, FIRST, "first.csv")
    robot(place, "51,2025-05-07 06:00,2025-05-07 06:08,31\n", "copy.csv", source="herd_software")
    assert derived(place)[7][0] == "31"

    robot(place, "51,2025-05-01 12:00,2025-05-01 12:08,-4\n", "impossible.csv")
    assert 1 not in derived(place) and derived(place)[7] == ["31"]
    assert [(skip.reason, skip.text) for skip in place.api.skips("dairy.derivations")] == [
        ("missing_yield", "number:51")
    ]

    entry = {"id": "a", "animal": "51", "time": "2025-05-08 18:00", "type": "milk_yield", "context": "milking_total"}
    entry |= {"value": "8", "unit": "kg"}
    farmer = {"by": "farmer", "adapter": "dairy.entries", "tenant": "elm", "options": OPTIONS}
    place.api.enter(entry, **farmer)
    assert derived(place)[8][0] == "8"
    with pytest.raises(LoadError, match=r"the feed dairy\.delpro_report"):
        place.api.enter(entry | {"source": "delpro_report", "id": "2025-05-08 06:00/51"}, **farmer)
    place.api.cancel({"id": "a"}, **farmer)
    assert derived(place)[8][0] == "0"
    assert place.api.verify(deep=True).problems == []
