"""What is published of a reading: its limits, unit, method and time, and the readings in remarks."""

import pytest
from support.exports import ZONE, load, texts, utc

from intakt import LoadError

ENTRIES = "id,animal,group,time,type,value,unit,context\n"
TABLE = "OID,BasicAnimal,BeginTime,EndTime,TotalYield\n"
RESULTS = """(
    select source_record_key::int as id, type || ' ' || number as result from dairy.observations
    union all select source_record_key::int, reason from dairy.skips
) r"""


def results(place):
    return [result for _, result in sorted(place.rows(f"select id, result from {RESULTS}"))]


def test_limits_contexts_and_units(place):
    cases = {
        ",2,2025-05-20,feed_intake,2400,kg,day_total": "feed_intake 2400",
        ",2,2025-05-20,milk_fat,41,%,sample": "impossible",
        ",2,2025-05-20,milk_yield,-1,kg,day_total": "impossible",
        "1,,2025-05-20,milk_yield,1800,kg,day_total": "impossible",
        "1,,2135-05-20,body_weight,640,kg,scale": "future_time",
        "1,,2025-05-20,body_weight,640,kg,milking_total": "wrong_context",
        "1,,2025-05-20,milk_fat,4,%,day_total": "wrong_context",
        "1,,2025-05-20,rumination_time,40,min,sample": "wrong_context",
        "1,,2025-05-20,rumination_time,27431,s,day_total": "rumination_duration 27431",
        "1,,2025-05-20,rumination_time,27420,s,day_total": "rumination_time 457",
        "1,,2025-05-20,rumination_time,86401,s,day_total": "impossible",
        "1,,2025-05-20,body_temperature,39.4,°C,": "body_temperature 39.4",
        "1,,2025-05-20,body_temperature,103.1,F,": "body_temperature_fahrenheit 103.1",
        "1,,2025-05-20,milk_progesterone,4.2,ng/mL,sample": "milk_progesterone_mass 4.2",
        "1,,2025-05-20,milk_yield,10,L,milking_total": "unknown_density",
    }
    load(place, "entries", ("e.csv", ENTRIES + "".join(f"{n},{row}\n" for n, row in enumerate(cases))))
    assert results(place) == list(cases.values())


def test_litres_need_the_farms_density_and_a_robot_states_its_method(place):
    file = (
        "m.csv",
        TABLE.replace("\n", ",ManualMode\n") + "1,9,2025-05-20 05:00,,10.5,0\n2,9,2025-05-20 17:00,,10,1\n",
    )
    assert "milk_density" in load(place, "delpro_database", file, milk_unit="L").error
    assert "cannot be '1030'" in load(place, "delpro_database", file, milk_unit="L", milk_density="1030").error
    load(place, "delpro_database", file, milk_unit="L", milk_density="1.03")
    columns = "number, derivation ->> 'litres', derivation ->> 'kg_per_litre', type_version, method, method_version"
    assert texts(place, columns, "dairy.observations") == [
        "10.3|10|1.03|1|unstated|1",
        "10.815|10.5|1.03|1|milk_meter|1",
    ]


def test_the_readings_in_remarks(place):
    cases = {
        "health,BHB 14.4 mg/dL": ["bhb_mass 14.4"],
        "health,BHB 1.4 so drenched": ["bhb 1.4"],
        "health,BHB 3 mg/kg": ["unknown_unit"],
        "treatment,KETO 3": [],
        "treatment,KET 5ML": [],
        "treatment,BHB 2.9": ["bhb 2.9"],
        "health,KETO 3": ["ambiguous_remark"],
        "health,Temp 39.8; BCS 3.25": ["body_condition_5 3.25", "body_temperature 39.8"],
        "health,T103.5": ["body_temperature_fahrenheit 103.5"],
        "health,fever 40°C": ["body_temperature 40"],
        "health,TEMP 12": ["unknown_unit"],
        "health,milk temp 38.5": [],
        "health,moved at 10:40 to pen 39 lot T 40": [],
        "health,BCS 3 1/2": ["ambiguous_remark"],
        "health,BCS 2.75 to 3.25": ["ambiguous_remark"],
        "health,give if temp >39.5": ["ambiguous_remark"],
        "health,Temp 39.8 yesterday; BHB 1.1": ["ambiguous_remark", "bhb 1.1"],
        "health,TEMP 40.1/39.2": ["ambiguous_remark"],
        "health,BHB 1.2 to 1.6": ["ambiguous_remark"],
        "health,BCS 3": ["unknown_unit"],
        "health,BCS 6/9": ["body_condition_9 6"],
    }
    rows = "".join(f"{n},1,2025-05-20,{row}\n" for n, row in enumerate(cases))
    load(place, "entries", ("e.csv", "id,animal,time,event,remark\n" + rows), ketone_unit="mmol/L")
    found = place.rows(f"select id, result from {RESULTS}")
    assert {case: [result for id_, result in found if id_ == n] for n, case in enumerate(cases)} == cases


def night(*rows):
    return "".join(f"{id_},{id_},2025-10-26 {start},{end and f'2025-10-26 {end}'},9\n" for id_, start, end in rows)


NIGHTS = {
    "own end": (
        [(1, "01:57", "02:04"), (2, "02:57", "02:04"), (3, "02:56", "03:03")],
        ["23:57 7", "00:57 7", "01:56 7"],
    ),
    "ids": (
        [(4, "02:45", "02:50"), (1, "02:10", "02:17"), (2, "02:50", "02:56"), (3, "02:15", "02:20")],
        ["00:10 7", "00:50 6", "01:15 5", "01:45 5"],
    ),
    "an anchor": ([(1, "02:15", ""), (2, "02:57", "02:04"), (3, "02:30", "")], ["00:15 ", "00:57 7", "01:30 "]),
    "open": ([(1, "01:00", "01:07"), (2, "02:20", "02:27"), (3, "04:00", "04:07")], ["23:00 7", "03:00 7"]),
}
SESSIONS = f"select to_char({utc('started_at')}, 'HH24:MI ') || coalesce(to_char(ended_at - started_at, 'FMMI'), '')"


@pytest.mark.parametrize(("rows", "expected"), NIGHTS.values(), ids=NIGHTS)
def test_the_repeated_hour_is_settled_by_evidence(place, rows, expected):
    quarters = "OID,QuarterLFYield\n" + "".join(f"{row[0]},2\n" for row in rows)
    load(place, "delpro_database", ("m.csv", TABLE + night(*rows)), ("q.csv", quarters), milk_unit="kg")
    assert place.rows(f"{SESSIONS} from dairy.sessions") == sorted((each,) for each in expected)
    assert place.rows("select count(*), count(distinct observed_at) from dairy.observations") == [
        (2 * len(expected), len(expected))
    ]


def test_an_option_places_only_what_stays_open_and_no_session_ends_before_its_start(place):
    rows = night((5, "02:57", "02:04")) + "9,1,2025-10-27 05:00,2025-10-27 04:00,9\n"
    report = load(place, "delpro_database", ("m.csv", TABLE + rows), milk_unit="kg", dst_overlap="later")
    assert place.rows(f"{SESSIONS} from dairy.sessions") == [("00:57 7",), ("04:00 ",)]
    assert [skip.reason for skip in report.skips] == ["ends_before_start"]


@pytest.mark.parametrize(("times", "count"), [("01:30 02:50 02:10 03:30", 4), ("01:30 02:10 02:50 03:30", 2)])
def test_a_reports_order_settles_the_hour_only_if_it_is_not_the_clocks(place, times, count):
    rows = "".join(f"{cow},2025-10-26 {time},9\n" for cow, time in enumerate(times.split()))
    load(place, "delpro_report", ("r.csv", "Animal Number,Begin Time,Yield\n" + rows), milk_unit="kg")
    assert place.rows("select count(*) from dairy.sessions") == [(count,)]


def test_a_change_of_robot_in_a_sorted_report_is_no_change_of_the_clock(place):
    times = [("V1", "01:40"), ("V1", "02:10"), ("V1", "02:40"), ("V2", "02:15"), ("V2", "02:45"), ("V2", "03:15")]
    rows = "".join(f"{cow},2025-10-26 {time},{robot},9\n" for cow, (robot, time) in enumerate(times))
    load(place, "delpro_report", ("r.csv", "Animal Number,Begin Time,Device Name,Yield\n" + rows), milk_unit="kg")
    assert place.rows("select count(*) from dairy.sessions") == [(2,)]


VET = {"by": "vet", "adapter": "dairy.entries", "tenant": "hill", "options": ZONE}


@pytest.mark.parametrize("kg", ["12", ""])
def test_an_entry_for_a_robots_milking_is_refused_under_any_of_her_names(place, kg):
    files = ("a.csv", "OID,Number\n9,51\n"), ("m.csv", f"{TABLE}1,9,2025-05-20 05:00:31,,{kg}\n")
    load(place, "delpro_database", *files, milk_unit="kg")
    entry = {"id": "a", "animal": 51, "time": "2025-05-20 05:00", "type": "milk_yield", "value": 13, "unit": "kg"}
    with pytest.raises(LoadError, match=r"'milking/1'.*Correct that value at its source"):
        place.api.enter(entry | {"context": "milking_total"}, **VET)
    place.api.enter(entry | {"animal": 52}, **VET)
    place.api.enter(entry | {"id": "b", "type": "body_weight", "value": 600}, **VET)
    assert texts(place, "source_record_key", "dairy.observations where source = 'entry'") == ["a", "b"]


@pytest.mark.long
def test_a_second_upload_keeps_the_firsts_records_and_a_corrected_one_corrects(place):
    def upload(name, day, *kgs, **options):
        rows = "".join(f"{n},{n},,2025-05-{day},body_weight,{kg},kg,\n" for n, kg in enumerate(kgs, 1))
        place.api.enter(place.file(name, ENTRIES + rows), **VET | {"options": ZONE | options})
        return [int(kg) for kg in texts(place, "number", "dairy.observations")]

    upload("morning.csv", "09 07:00", 500)
    assert upload("evening.csv", "09 18:00", 501) == [500, 501]
    for name in ("morning.csv", "evening.csv"):
        place.api.withdraw(name, by="vet", tenant="hill")
    upload("w.csv", 10, 600, 610)
    assert upload("w.csv", 20, 605, 615) == [600, 605, 610, 615]
    assert upload("mended.csv", 20, 606, 615) == [600, 606, 610, 615]
    assert upload("w.csv", 10, 601, 610) == [601, 606, 610, 615]
    with pytest.raises(LoadError, match="same_ids=correct or same_ids=add"):
        upload("w.csv", 11, 601, 610)
    assert upload("w.csv", 11, 601, 610, same_ids="correct") == [601, 606, 610, 615]
    with pytest.raises(LoadError, match="same_ids"):
        upload("mended.csv", 19, 606, 615)
    with pytest.raises(LoadError, match="the id '8' is on rows"):
        rows = "8,1,,2025-05-01,body_weight,600,kg,\n8,2,,2025-05-01,body_weight,610,kg,\n"
        place.api.enter(place.file("twice.csv", ENTRIES + rows), **VET)
    assert place.api.verify(deep=True).problems == []
