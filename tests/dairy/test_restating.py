"""An export restates its span, and one that is filtered, cut short or older wipes nothing."""

import io
import os
import zipfile

import pytest
from support import ade
from support.exports import load, texts, utc

pytestmark = pytest.mark.long

REPORT = "Animal Number,Begin Time,Yield\n"
TABLE = "OID,BasicAnimal,BeginTime,TotalYield\n"
HERD = [(cow, day, hour) for day in (20, 21, 22) for hour in (5, 13, 21) for cow in range(1, 7)]
YIELDS = "dairy.observations where type = 'milk_yield'"


def report(place, name, milkings, tail="", **options):
    rows = "".join(f"{cow},2025-05-{day} {hour:02}:{cow:02},{10 + cow}\n" for cow, day, hour in milkings)
    return load(place, "delpro_report", (name, REPORT + rows + tail), milk_unit="kg", **options)


def stored(place):
    counts = place.rows(f"select (select count(*) from dairy.sessions), (select count(*) from {YIELDS})")[0]
    assert counts[0] == counts[1]
    return counts[0]


def without(*gone):
    return [each for each in HERD if each not in gone]


def test_a_deleted_milking_goes_with_all_that_rests_on_it_and_a_withdrawal_brings_it_back(place):
    report(place, "a.csv", HERD)
    second = report(place, "b.csv", without((3, 21, 13)))
    assert stored(place) == 53 and "no longer has 1 stored" in " ".join(second.notices)
    daily = "dairy.derivations where type = 'daily_yield' and animal = 'number:3'"
    assert texts(place, "day, number", daily) == ["2025-05-20|39", "2025-05-21|26", "2025-05-22|39"]
    assert place.api.verify(deep=True).problems == []
    assert place.api.reparse(feed="dairy.delpro_report", tenant="hill")[0].status == "unchanged"
    place.api.withdraw("b.csv", tenant="hill")
    assert stored(place) == 54


@pytest.mark.parametrize("others", [[], ["8,2025-05-20 06:00,9\n", "9,2025-05-20 07:00,9\n"]], ids=["alone", "first"])
def test_a_corrected_time_is_one_milking_at_the_edge_of_the_span_too(place, others):
    for minute in (0, 2):
        load(
            place,
            "delpro_report",
            (f"{minute}.csv", f"{REPORT}7,2025-05-20 05:0{minute},12\n" + "".join(others)),
            milk_unit="kg",
        )
    assert texts(place, "source_record_key", f"{YIELDS} and subject = 'number:7'") == ["2025-05-20 05:02/7"]


PARTIAL = {
    "some cows": [each for each in HERD if each[0] in (1, 6)],
    "cut short in time": HERD[:25],
    "cut short in a cow": sorted(HERD)[:31],
    "newest first and cut short": HERD[::-1][:20],
    "one row": HERD[20:21],
}


@pytest.mark.parametrize("milkings", PARTIAL.values(), ids=PARTIAL)
def test_a_partial_export_narrows_its_span(place, milkings):
    report(place, "a.csv", HERD)
    assert (report(place, "b.csv", milkings).status, stored(place)) == ("unchanged", 54)


DOUBTFUL = {
    "no noon milkings": ([each for each in HERD if each[2] != 13], "", "more than corrections explain"),
    "older": (without((2, 20, 13))[:30], "", "ends before the export"),
    "one group": ([each for each in without((3, 22, 21)) if each[0] > 2], "", "filtered by group"),
    "damaged": (without((2, 21, 13)), "2,2025-05-2x,12\n", "cannot be read"),
}


@pytest.mark.parametrize(("milkings", "tail", "cause"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_doubtful_export_is_held(place, milkings, tail, cause):
    report(place, "a.csv", HERD)
    held = report(place, "b.csv", milkings, tail)
    assert (held.status, stored(place)) == ("held", 54) and cause in held.error


@pytest.mark.parametrize(("answer", "count"), [("keep", 54), ("remove", 36)])
def test_a_person_says_what_becomes_of_many_missing_records(place, answer, count):
    report(place, "a.csv", HERD)
    held = report(place, "b.csv", DOUBTFUL["no noon milkings"][0])
    assert place.api.retry_job(held.job, options={"missing_records": answer}).state == "done"
    assert stored(place) == count


def test_another_robots_files_in_the_same_feed_are_left_alone(place):
    report(place, "left.csv", [each for each in HERD if each[2] != 13][:24])
    report(place, "right.csv", [each for each in HERD if each[2] == 13])
    report(place, "left-2.csv", [each for each in HERD if each[2] != 13])
    assert stored(place) == 54


def test_the_sync_clients_week_is_whole_and_a_milking_takes_its_quarters_along(place):
    def week(*ids):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("m.csv", TABLE + "".join(f"{n},{n},2025-05-2{n} 05:00:00,10\n" for n in ids))
            archive.writestr("q.csv", "OID,QuarterLFYield\n" + "".join(f"{n},2\n" for n in ids))
        return load(place, "delpro_database", ("milkings-2025-W21.zip", packed.getvalue()), milk_unit="kg")

    week(1, 2, 3, 4)
    week(2, 3)
    assert texts(place, "source_record_key", YIELDS) == ["milking/2", "milking/3", "quarters/2", "quarters/3"]


def test_an_export_of_one_kind_of_event_removes_no_other_kind(place):
    def events(name, *rows):
        lines = "".join(f"{cow},08/16/20,{event},11/{day}/24\n" for cow, event, day in rows)
        return load(place, "dairycomp_events", (name, "ID,BDAT,Event,Date\n" + lines))

    every = [(1, "BRED", 13), (1, "MAST", 14), (1, "BRED", 15), (2, "BRED", 16), (1, "BRED", 17)]
    events("a.csv", *every)
    events("b.csv", every[0], *every[3:])
    assert texts(place, "type, day", "dairy.stated_events where subject like 'number:1%'") == [
        "health|2024-11-14",
        "insemination|2024-11-13",
        "insemination|2024-11-17",
    ]


def test_an_export_of_one_robot_removes_no_milking_of_another(place):
    rows = [f"{cow},2025-05-{day} {hour:02}:00,9,{1 + ((cow, day, hour) == (3, 21, 13))}\n" for cow, day, hour in HERD]
    for name, lines in (("a.csv", rows), ("b.csv", [row for row in rows if row.endswith(",1\n")])):
        load(place, "delpro_report", (name, REPORT.replace("\n", ",Device Name\n") + "".join(lines)), milk_unit="kg")
    assert stored(place) == 54


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("11/23/24", "11/21/24"), ("SOLD", "DIED"), ("3,08/16/20", "3,08/18/20")],
    ids=["the last day", "the only one of its kind", "her birth"],
)
def test_a_correction_that_looks_like_a_filter_is_held_and_then_counts_once(place, wrong, right):
    rows = "1,08/16/20,BRED,11/13/24\n3,08/16/20,SOLD,11/15/24\n2,08/16/20,BRED,11/22/24\n4,08/16/20,BRED,11/23/24\n"
    load(place, "dairycomp_events", ("a.csv", "ID,BDAT,Event,Date\n" + rows))
    held = load(place, "dairycomp_events", ("b.csv", "ID,BDAT,Event,Date\n" + rows.replace(wrong, right)))
    assert held.status == "held" and "differ from them only" in held.error
    assert place.api.retry_job(held.job, options={"missing_records": "remove"}).state == "done"
    assert place.rows("select count(*) from dairy.stated_events") == [(4,)]


def test_another_zone_or_unit_is_held_until_the_earlier_files_are_reparsed(place):
    report(place, "a.csv", HERD[:6])
    held = report(place, "b.csv", HERD[6:12], timezone="Europe/London")
    assert held.status == "held" and "intakt reparse --feed dairy.delpro_report" in held.error
    place.api.reparse(feed="dairy.delpro_report", tenant="hill", options={"timezone": "Europe/London"})
    assert place.api.retry_job(held.job).state == "done"
    assert set(texts(place, "extract(hour from started_at at time zone 'UTC')", "dairy.sessions")) == {"4", "12"}


def version(milk, day, **meta):
    return ade.visit("v1", "2025-05-20T04:00:00Z", milk) | {
        "meta": ade.meta("v1", modified=f"2025-06-{day}T00:00:00Z", **meta)
    }


def test_an_older_icar_version_replaces_no_newer_one_and_revives_no_deleted_one(place):
    ade.load(place, version(13, 25), version(30, 20), name="a.json")
    older = ade.load(place, version(31, 21), name="b.json")
    assert texts(place, "number", YIELDS) == ["13"] and "a newer version" in " ".join(older.notices)
    ade.load(place, version(14, 26), name="c.json")
    assert texts(place, "number", YIELDS) == ["14"]
    ade.load(place, version(14, 28, isDeleted=True), name="d.json")
    ade.load(place, version(15, 27), name="e.json")
    assert texts(place, "number", YIELDS) == []
    assert place.api.verify(deep=True).problems == []


def test_withdrawing_a_newer_icar_version_brings_back_the_newest_of_those_that_it_refused(place):
    for name, milk, day in (("a", 13, 25), ("b", 21, 21), ("c", 23, 23), ("d", 22, 22)):
        ade.load(place, version(milk, day), name=f"{name}.json")
    place.api.withdraw("a.json", tenant="farm")
    assert texts(place, "number", YIELDS) == ["23"]
    place.api.withdraw("c.json", tenant="farm")
    assert texts(place, "number", YIELDS) == ["22"]
    assert place.api.verify(deep=True).problems == []


def with_yields(place, name, milkings, yields, **options):
    rows = "".join(f"{c},2025-05-{d} {h:02}:{c:02},{yields.get((c, d, h), 10 + c)}\n" for c, d, h in milkings)
    return load(place, "delpro_report", (name, REPORT + rows), milk_unit="kg", **options)


ONE, OTHER = (3, 21, 13), (4, 20, 21)
FILTERS = {
    "one low": ({ONE: 2}, "held", 54),
    "low and blank": ({ONE: 2, OTHER: ""}, "held", 54),
    "two high": ({ONE: 30, OTHER: 31}, "held", 54),
    "one far too high": ({ONE: 60}, "written", 53),
    "low and usual": ({ONE: 2, OTHER: 14}, "written", 52),
}


@pytest.mark.parametrize(("yields", "status", "count"), FILTERS.values(), ids=FILTERS)
def test_a_filter_on_yield_is_not_taken_for_deletions(place, yields, status, count):
    with_yields(place, "a.csv", HERD, yields)
    assert report(place, "b.csv", without(*yields)).status == status
    assert place.rows("select count(*) from dairy.sessions") == [(count,)]


def of_one(place):
    return texts(place, "number", f"{YIELDS} and source_record_key = '2025-05-21 13:03/3'")


@pytest.mark.parametrize("options", [{}, {"missing_records": "keep"}], ids=["default", "keep"])
def test_an_older_export_undoes_no_correction_and_can_add_its_earlier_days(place, options):
    with_yields(place, "newer.csv", HERD[18:], {ONE: 9})
    held = report(place, "older.csv", HERD[:36], **options)
    assert held.status == "held" and "newer.csv" in held.error and "--older-export add" in held.error
    assert place.api.retry_job(held.job, options={"older_export": "add"}).state == "done"
    assert (stored(place), of_one(place)) == (54, ["9"])
    assert place.api.reparse(feed="dairy.delpro_report", tenant="hill")[0].status == "unchanged"
    assert place.api.verify(deep=True).problems == []


@pytest.mark.parametrize(("milkings", "left"), [(HERD, ["9"]), (without(ONE), [])], ids=["corrected", "deleted"])
def test_an_export_of_the_same_span_from_before_a_correction_is_held(place, milkings, left):
    report(place, "a.csv", HERD)
    with_yields(place, "b.csv", milkings, {ONE: 9})
    held = report(place, "resaved.csv", HERD[::-1])
    assert (held.status, of_one(place)) == ("held", left) and "b.csv had corrected or removed" in held.error
    assert place.api.retry_job(held.job, force=True).state == "done"
    assert of_one(place) == ["13"]


def test_ordinary_corrections_and_overlapping_old_exports_need_no_answer(place):
    report(place, "a.csv", HERD[12:48])
    assert report(place, "earlier.csv", HERD[:24]).status == "written"
    assert with_yields(place, "one-day.csv", HERD[18:36], {ONE: 9}).status == "written"
    assert with_yields(place, "same-span.csv", HERD[:48], {ONE: 8}).status == "written"
    assert (report(place, "back-and-on.csv", HERD).status, of_one(place)) == ("written", ["13"])


@pytest.mark.parametrize("options", [{}, {"dst_overlap": "earlier"}], ids=["default", "earlier"])
def test_an_export_sorted_by_the_clock_leaves_the_repeated_hour_as_it_was_settled(place, options):
    times = [("01:30", "01:37"), ("02:10", "02:17"), ("02:50", "02:57"), ("02:20", "02:27"), ("03:10", "03:17")]
    rows = [f"{cow},2025-10-26 {start},{end},10\n" for cow, (start, end) in enumerate(times)]
    head, columns = "Animal Number,Begin Time,End Time,Yield\n", f"subject, {utc('started_at')}, ended_at - started_at"
    load(place, "delpro_report", ("a.csv", head + "".join(rows)), milk_unit="kg", **options)
    settled = texts(place, columns, "dairy.sessions")
    assert len(settled) == 5 and settled[3] == "number:3|2025-10-26 01:20:00|00:07:00"
    by_clock = "".join(sorted(rows, key=lambda row: row[2:]))
    assert load(place, "delpro_report", ("b.csv", head + by_clock), milk_unit="kg", **options).status == "unchanged"
    assert place.api.reparse(feed="dairy.delpro_report", tenant="hill")[0].status == "unchanged"
    assert texts(place, columns, "dairy.sessions") == settled
    assert place.api.verify(deep=True).problems == []


SHUFFLED = [HERD[n * 7 % 54] for n in range(54)]
LATE = (7, 21, 13)
ORDERS = {
    "no order": SHUFFLED,
    "by day and cow": sorted([*HERD, (7, 21, 5), (7, 22, 5)], key=lambda each: (each[1], each[0])),
    "by hour": sorted(HERD, key=lambda each: (each[2] == 13, each[2])),
}


@pytest.mark.parametrize("milkings", ORDERS.values(), ids=ORDERS)
def test_in_any_order_a_cut_between_lines_is_held_and_a_deletion_is_not(place, milkings):
    report(place, "a.csv", milkings)
    held = report(place, "cut.csv", milkings[:-1])
    assert (held.status, stored(place)) == ("held", len(milkings)) and "as if it were cut short" in held.error
    assert report(place, "b.csv", [each for each in milkings if each != ONE]).status == "written"
    assert (stored(place), of_one(place)) == (len(milkings) - 1, [])


def test_the_last_row_of_an_export_is_deleted_if_the_next_one_goes_on_in_its_place(place):
    report(place, "a.csv", SHUFFLED)
    later = [(cow, day + 3, hour) for cow, day, hour in SHUFFLED]
    assert (report(place, "b.csv", SHUFFLED[:-1] + later).status, stored(place)) == ("written", 107)


def test_a_cut_shows_by_the_sorted_column_whatever_the_order_of_the_earlier_file(place):
    def table(name, numbers):
        rows = [f"{n},{c},2025-05-{d} {h:02}:00,9\n" for n in numbers for c, d, h in [SHUFFLED[n]]]
        return load(place, "delpro_database", (name, TABLE + "".join(rows)), milk_unit="kg")

    table("a.csv", [n * 5 % 54 for n in range(54)])
    assert "cut short" in table("by-id.csv", range(53)).error
    assert "ids are higher" in table("older.csv", [n * 11 % 53 for n in range(53)]).error
    assert (table("b.csv", [n for n in range(54) if n != 30]).status, stored(place)) == ("written", 53)


def test_a_lost_line_end_shows_a_cut_where_no_order_does(place):
    report(place, "a.csv", HERD)
    *rows, last = (each for each in SHUFFLED if each != ONE)
    held = report(place, "b.csv", rows, "{0},2025-05-{1} {2:02}:{0:02},{3}".format(*last, 10 + last[0]))
    assert (held.status, stored(place)) == ("held", 54) and "its last line has no end" in held.error
    assert (report(place, "c.csv", [*rows, last]).status, stored(place)) == ("written", 53)


def with_column(place, name, milkings, column, usual, odd):
    rows = "".join(f"{c},2025-05-{d} {h:02}:{c:02},{10 + c},{odd.get((c, d, h), usual)}\n" for c, d, h in milkings)
    return load(place, "delpro_report", (name, REPORT.replace("\n", f",{column}\n") + rows), milk_unit="kg")


SHARED = {
    "a flag": ("Kickoff LF", "Unchecked", {ONE: "Checked"}, "kickoff quarter lf"),
    "any quarter": ("Incomplete", "", {ONE: "LF", OTHER: "RR"}, "milking complete"),
    "a group": ("Group Number", 1, {ONE: 9, OTHER: 9}, "group name"),
    "a blank": ("Milk duration (mm:ss)", "06:00", {ONE: ""}, "milking duration"),
    "a threshold": ("Milk duration (mm:ss)", "06:00", {ONE: "00:40", OTHER: "01:10"}, "milking duration is lower"),
    "a quarter's threshold": ("Conductivity LF", 4.5, {ONE: 8.1, OTHER: 7.5}, "conductivity (milking) is higher"),
    "days in milk": ("Days In Milk", 50, {ONE: 2, OTHER: 3}, "days in milk is lower"),
}


@pytest.mark.parametrize(("column", "usual", "odd", "cause"), SHARED.values(), ids=SHARED)
def test_a_filter_that_drops_a_row_or_two_is_held_and_a_deletion_is_not(place, column, usual, odd, cause):
    with_column(place, "a.csv", HERD, column, usual, odd)
    held = with_column(place, "filtered.csv", without(*odd), column, usual, odd)
    assert (held.status, stored(place)) == ("held", 54) and cause in held.error
    assert with_column(place, "b.csv", without((2, 21, 5)), column, usual, odd).status == "written"
    assert stored(place) == 53


def test_a_value_that_a_new_row_has_too_is_no_sign_of_a_filter(place):
    odd = {ONE: "Checked", (1, 23, 5): "Checked"}
    with_column(place, "a.csv", HERD, "Kickoff LF", "Unchecked", odd)
    assert with_column(place, "b.csv", [*without(ONE), (1, 23, 5)], "Kickoff LF", "Unchecked", odd).status == "written"
    assert (stored(place), of_one(place)) == (54, [])


def test_a_column_that_the_earlier_export_lacked_is_no_sign_of_a_filter(place):
    report(place, "a.csv", HERD)
    assert (with_column(place, "b.csv", without(ONE), "Group Number", 1, {}).status, stored(place)) == ("written", 53)


def test_the_only_milking_of_a_cow_goes_only_where_most_cows_have_one(place):
    herd = [(cow, 25, 5) for cow in range(10, 40)]
    with_yields(place, "a.csv", [*HERD[:27], LATE, *HERD[27:]], {LATE: 13})
    assert "no other row of that animal" in report(place, "b.csv", HERD).error
    report(place, "c.csv", herd)
    assert (report(place, "d.csv", herd[:9] + herd[10:]).status, stored(place)) == ("written", 55 + 29)


def dated(place, name, hour, milkings, yields):
    rows = "".join(f"{c},2025-05-{d} {h:02}:{c:02},{yields.get((c, d, h), 10 + c)}\n" for c, d, h in milkings)
    os.utime(path := place.file(name, REPORT + rows), (1.748e9 + hour * 3600,) * 2)
    return load(place, "delpro_report", path, milk_unit="kg")


NEWER = {"corrected": (HERD, HERD, ["14"]), "deleted": (without(ONE), HERD, []), "added": (HERD, without(ONE), ["14"])}


@pytest.mark.parametrize(("newer", "older", "left"), NEWER.values(), ids=NEWER)
def test_an_older_export_that_was_never_loaded_is_known_by_its_time_or_name(place, newer, older, left):
    dated(place, "milk-2025-05-24.csv", 5, newer, {ONE: 14})
    for name, hour, cause in [("copy.csv", 2, "last modified before"), ("milk-2025-05-23.csv", 8, "by its name")]:
        held = dated(place, name, hour, older[:: 1 if hour == 2 else -1], {})
        assert (held.status, of_one(place)) == ("held", left) and cause in held.error
    assert place.api.retry_job(held.job, options={"older_export": "add"}).state == "done"
    assert of_one(place) == left


@pytest.mark.parametrize(
    ("name", "hour"), [("b.csv", 6), ("b.csv", 4.999), ("milk-2025-05-25.csv", 2)], ids=["later", "copied", "named"]
)
def test_a_correction_that_is_no_older_by_its_time_or_name_needs_no_answer(place, name, hour):
    dated(place, "milk-2025-05-24.csv", 5, HERD, {})
    assert (dated(place, name, hour, HERD, {ONE: 9}).status, of_one(place)) == ("written", ["9"])


def test_an_export_that_was_made_minutes_before_another_undoes_no_correction(place):
    with_yields(place, "newer.csv", HERD, {ONE: 9})
    assert (report(place, "older.csv", HERD[:-3]).status, of_one(place)) == ("held", ["9"])
