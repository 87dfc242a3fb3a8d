import random
from datetime import date, timedelta

import pytest
from support import ade
from support.ade import lines, load, resource

MAPPING = """
source: parlour
layouts:
  - versions: ["1"]
    subject: {number: cow}
    time: day
    state: {lactation_number: lactation, calved_on: calved, group_name: group, lactation_status: status}
"""
EVENTS = "select type, day, earliest_day, latest_day, is_inferred from dairy.events"
PERIODS = """select type, coalesce(group_name, lactation_number::text), start_day, end_day, earliest_start, is_inferred
             from dairy.periods"""


def export(place, *rows, tenant="farm"):
    options = {"mapping_file": str(place.file("mapping.yaml", MAPPING)), **ade.ZONE}
    content = "\n".join(["cow,day,lactation,calved,group,status", *rows])
    report = place.load(content, None, adapter="dairy.mapped", tenant=tenant, options=options)
    assert report.status != "failed" and not any("step" in notice for notice in report.notices), report
    return report


def latest_write(place):
    return place.api.log(limit=1)[0].write


MAY = [f"51,2024-05-{day},3,2024-05-04,2,lactating" for day in (10, 11, 12)]
JUNE = [f"51,2024-06-{day},3,2024-05-04,5,lactating" for day in (10, 11)]
MARCH = ["51,2025-03-20,3,2024-05-04,5,dry"]
NEXT_MAY = ["51,2025-05-20,4,,5,lactating"]


@pytest.mark.long
def test_state_on_every_row_gives_one_calving_and_her_periods_in_either_order(place):
    exports = [MAY, JUNE, MARCH, NEXT_MAY]
    for farm, order in {"forward": exports, "backward": exports[::-1]}.items():
        for rows in order:
            export(place, *rows, tenant=farm)
        assert lines(place, f"{EVENTS} where _tenant = '{farm}'") == [
            "calving 2024-05-04 2024-05-04 2024-05-04 False",
            "calving 2025-05-20 2025-03-20 2025-05-20 True",
            "dry_off 2025-03-20 2024-06-11 2025-03-20 True",
            "group_join 2024-06-10 2024-05-12 2024-06-10 True",
            "group_leave 2024-06-10 2024-05-12 2024-06-10 True",
        ]
        assert lines(place, f"{PERIODS} where _tenant = '{farm}'") == [
            "dry 3 2025-03-20 2025-05-20 2024-06-11 True",
            "group 2 2024-05-10 2024-06-10 - True",
            "group 5 2024-06-10 - 2024-05-12 True",
            "lactation 3 2024-05-04 2025-03-20 2024-05-04 True",
            "lactation 4 2025-05-20 - 2025-03-20 True",
        ]
    assert place.rows("select count(*) from dairy.observations") == [(0,)]
    place.cli("verify", "--deep")


def test_one_more_day_of_the_same_writes_only_that_day(place):
    export(place, *MAY)
    assert export(place, "51,2024-05-13,3,2024-05-04,2,lactating").write == latest_write(place)


def test_stated_events_date_what_was_only_noticed(place):
    export(place, *MAY, *MARCH, *NEXT_MAY)
    load(
        place,
        ade.animal("FI1", managementTag="51"),
        resource("ReproParturition", "c3", "2024-05-03T00:00:00Z"),
        resource("MilkingDryOff", "d", "2025-03-01T00:00:00Z"),
        resource("ReproParturition", "c4", "2025-05-01T00:00:00Z"),
        resource("MovementDeath", "x", "2025-09-01T00:00:00Z"),
    )
    assert lines(place, PERIODS + " where type <> 'group'") == [
        "dry 3 2025-03-01 2025-05-01 2025-03-01 False",
        "lactation 3 2024-05-03 2025-03-01 2024-05-03 False",
        "lactation 4 2025-05-01 2025-09-01 2025-05-01 False",
    ]
    disputed = (
        "select animal, day, latest_day, confirmed_by from dairy.events where type = 'calving' and day < '2025-01-01'"
    )
    assert lines(place, disputed) == ["official:FI1 2024-05-03 2024-05-04 ['parlour']"]
    assert place.rows("select count(*) from dairy.periods where end_day is null") == [(0,)]


def test_a_heifer_that_takes_over_a_number_is_another_animal(place):
    export(place, *MAY)
    export(place, "51,2024-11-02,1,2024-10-30,2,lactating")
    assert lines(place, "select animal, day, lactation_number from dairy.events") == [
        "number:51 2024-05-04 3",
        "number:51#2024-11-02 2024-10-30 1",
    ]


def test_an_animal_may_be_in_several_sets(place):
    def move(kind, day, group):
        return resource(f"AnimalSet{kind}", day, f"2025-{day}T08:00:00Z", animalSetId=group)

    def listed(group):
        return {"resourceType": "icarAnimalSetResource", "id": group, "meta": ade.meta(group), "member": [ade.cow()]}

    load(place, move("Join", "01-01", "a"), move("Join", "02-01", "b"), move("Leave", "03-01", "a"), *map(listed, "bc"))
    assert lines(place, PERIODS) == [
        "group a 2025-01-01 2025-03-01 2025-01-01 False",
        "group b 2025-02-01 - 2025-02-01 False",
        "group c 2025-06-30 - - True",
    ]


def test_a_pregnancy_outcome_learned_in_june_is_not_in_a_read_at_mays_write(place):
    def check(result):
        return resource("ReproPregnancyCheck", "p", "2025-05-20T08:00:00Z", result=result)

    load(place, check("Unknown"))
    may = latest_write(place)
    load(place, check("Pregnant"), resource("ReproAbortion", "a", "2025-05-28T08:00:00Z"))
    query = "select type, outcome from dairy.events"
    assert lines(place, query) == ["abortion -", "pregnancy_check pregnant"]
    assert lines(place, query, at=may) == ["pregnancy_check unknown"]
    manifest = place.api.export("dairy.events", place.folder / "model", format="csv", at=may)
    (exported,) = (place.folder / "model").rglob("*.csv*")
    assert manifest.write == may and "pregnant," not in exported.read_text() and "unknown" in exported.read_text()


@pytest.mark.long
def test_following_each_change_gives_what_computing_everything_gives(place):
    chance, days = random.Random(6), [date(2025, 1, 1) + timedelta(days=40 * n) for n in range(8)]
    for _ in range(12):
        cells = chance.sample([(cow, day) for cow in range(12) for day in days], 12)
        states = ["2,,1,lactating"] * 6 + ["2,,2,dry", "3,,1,", "1,,1,lactating", ",,,"]
        export(place, *(f"{cow},{day},{chance.choice(states)}" for cow, day in cells))
    assert place.rows("select count(*) > 12 from dairy.animals") == [(True,)]
    place.cli("verify", "--deep")
