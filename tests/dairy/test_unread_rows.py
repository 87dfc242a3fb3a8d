"""A milking that could not be read, or that a cut took away, withholds the sums that may lack it."""

import pytest
from support.exports import load, texts

pytestmark = pytest.mark.long

REPORT = "Animal Number,Begin Time,Yield\n"
BY_TIME = [(cow, day, hour) for day in (20, 21, 22) for hour in (5, 17) for cow in (1, 2, 3, 4)]
BY_COW = sorted(BY_TIME)
SHUFFLED = [BY_TIME[n * 7 % 24] for n in range(24)]
ALL = {(cow, day) for cow, day, _ in BY_TIME}


def lines(milkings):
    return [f"{cow},2025-05-{day} {hour:02}:{cow:02},12.50\n" for cow, day, hour in milkings]


def report(place, name, rows, **options):
    return load(place, "delpro_report", (name, REPORT + "".join(rows)), milk_unit="kg", **options)


def withheld(place):
    """Every day that has a yield must have the right one."""
    query = "select animal, extract(day from day)::int, number from dairy.derivations where type = 'daily_yield'"
    rows = place.rows(query)
    assert {number for _, _, number in rows} <= {25}
    return ALL - {(int(animal.partition(":")[2]), day) for animal, day, _ in rows}


def herd(*days):
    return {(cow, day) for cow, day in ALL if day in days}


DAMAGED = {
    "a decimal comma": (BY_TIME, "2,2025-05-21 17:02,12,50\n", {(2, 21)}),
    "no cow": (BY_TIME, "2025-05-21 17:02,12.50\n", herd(21)),
    "no time, by cow": (BY_COW, "2,12.50\n", {(2, 21), (2, 22)}),
    "no time, in no order": (SHUFFLED, "2,12.50\n", ALL),
    "an open quote": (BY_TIME, '2,"2025-05-21 17:02,12.50\n', herd(21)),
    "a blank cow": (BY_TIME, ",2025-05-21 17:02,12.50\n", {(2, 21)}),
    "a time that is none": (BY_TIME, "2,soon,12.50\n", {(2, 21)}),
}


@pytest.mark.parametrize(("order", "row", "days"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_row_withholds_the_days_that_it_may_belong_to_until_it_is_mended(place, order, row, days):
    rows = lines(order)
    rows[order.index((2, 21, 17))] = row
    assert report(place, "a.csv", rows).error is None
    assert withheld(place) == days
    assert report(place, "b.csv", lines(order)).error is None
    assert (withheld(place), texts(place, "reason", "dairy.skips")) == (set(), [])


def test_many_damaged_rows_withhold_their_days_for_the_whole_herd(place):
    rows = lines(BY_TIME)
    others = [f"{cow},2025-05-21 12:00,25\n" for cow in range(10, 260)]
    damaged = [f"{cow},2025-05-21 12:00,1,5\n" for cow in range(300, 501)]
    assert report(place, "a.csv", [*rows[:12], *others, *damaged, *rows[12:]]).error is None
    assert withheld(place) == herd(21)


def test_a_gap_outlasts_a_filtered_export_and_returns_with_a_withdrawal(place):
    rows = lines(BY_TIME)
    rows[13] = "2025-05-21 17:02,12.50\n"
    report(place, "a.csv", rows)
    report(place, "cow-1.csv", lines(each for each in BY_TIME if each[0] == 1))
    assert withheld(place) == herd(21)
    report(place, "b.csv", lines(BY_TIME))
    assert place.api.reparse(feed="dairy.delpro_report", tenant="hill")[0].status == "unchanged"
    assert place.api.verify(deep=True).problems == []
    place.api.withdraw("b.csv", tenant="hill")
    assert withheld(place) == herd(21)


def test_a_damaged_copy_of_a_stored_milking_or_a_note_withholds_nothing(place):
    rows = lines(BY_TIME)
    report(place, "a.csv", [*rows[:9], "Page 2\n", *rows[9:]])
    rows[13] = "2,2025-05-21 17:02,12,50\n"
    assert report(place, "b.csv", rows, missing_records="keep").error is None
    assert withheld(place) == set()
    place.api.withdraw("a.csv", tenant="hill")
    assert withheld(place) == {(2, 21)}


def test_a_milking_with_no_id_or_no_visit_withholds_its_day(place):
    rows = [f"{n if each != (2, 21, 17) else ''},{lines([each])[0]}" for n, each in enumerate(BY_TIME)]
    load(place, "delpro_database", ("m.csv", "OID,BasicAnimal,BeginTime,TotalYield\n" + "".join(rows)), milk_unit="kg")
    assert withheld(place) == {(2, 21)}
    place.api.withdraw("m.csv", tenant="hill")

    def lely(name, milkings, visits):
        rows = [f"{n},{lines([BY_TIME[n]])[0].rpartition(',')[0]}\n" for n in visits]
        files = [(f"{name}-visits.csv", "DviId,DviAniId,DviStartTime\n" + "".join(rows))]
        files += [(f"{name}.csv", "MviId,MviDviId,MviMilkYield\n" + "".join(f"{n},{n},12.5\n" for n in milkings))]
        assert load(place, "lely_database", *files, milk_unit="kg").error is None

    lely("a", range(24), [n for n in range(24) if n != 13])
    assert withheld(place) == herd(21)
    lely("b", [13], [13])
    assert withheld(place) == set()


CUT = {
    "in a row, by cow": ("".join(lines(BY_COW))[:-12], {(4, 22)}),
    "between rows, by cow": ("".join(lines(BY_COW[:-3])), {(4, 21), (4, 22)}),
    "between rows, by day and cow": ("".join(lines(sorted(BY_COW, key=lambda each: each[1])[:-1])), {(4, 22)}),
    "in a row, in no order": ("".join(lines(SHUFFLED[:20]))[:-12], ALL),
    "in a row, by time": ("".join(lines(BY_TIME))[:-12], herd(22)),
}


@pytest.mark.parametrize(("text", "days"), CUT.values(), ids=CUT)
def test_a_file_that_is_cut_short_gives_no_low_sum(place, text, days):
    assert report(place, "a.csv", [text]).error is None
    assert withheld(place) == days
    report(place, "b.csv", lines(BY_COW))
    assert withheld(place) == set()


def test_the_cows_that_a_cut_export_has_lost_do_not_get_half_a_day(place):
    report(place, "noon.csv", lines(each for each in BY_COW if each[1:] <= (21, 5)))
    report(place, "cut.csv", lines(BY_COW[:12]))
    assert withheld(place) == {(cow, day) for cow in (3, 4) for day in (21, 22)}
    report(place, "whole.csv", lines(BY_COW))
    assert withheld(place) == set()


@pytest.mark.parametrize("lost", [1, 2, 3, 4])
def test_a_file_that_ends_inside_its_last_number_is_held(place, lost):
    held = report(place, "a.csv", ["".join(lines(BY_TIME))[: -1 - lost]])
    assert held.status == "held" and "may be cut short" in held.error


ENDS = {
    "decimals that vary": ("Yield", ["12.5", "9.25", "11.75", "8.5"], "12.", "12", "11.5"),
    "a whole part": ("Yield", ["12.5", "9", "11", "14.25", "8"], "1", "1", "7"),
    "nothing left": ("Yield", ["12.5", "9", "11"], "", "", "12"),
    "a word": ("Yield,Device Name", ["9,VMS 1 Ann", "8,VMS 2 Bea", "9,VMS 2 Bea"], "9,VMS", "9,VMS 2", "9,VMS 1 Ann"),
    "a time": ("Yield,End Time", ["9,05:10", "8,05:11", "9,05:12"], "9,05", "9,05:1", "9,05:13"),
}


@pytest.mark.parametrize("case", ENDS.values(), ids=ENDS)
def test_a_first_file_is_held_if_its_last_value_is_the_start_of_those_above(place, case):
    columns, others, *lasts = case
    statuses = []
    for number, last in enumerate(lasts):
        rows = "\n".join(f"{cow},2025-05-20 05:0{cow},{text}" for cow, text in enumerate([*others, last], 1))
        text = f"Animal Number,Begin Time,{columns}\n{rows}"
        statuses.append(load(place, "delpro_report", (f"{number}.csv", text), milk_unit="kg").status)
    assert statuses == ["held", "held", "written"]


@pytest.mark.parametrize("unit", ["kg", "lb"])
def test_a_last_yield_that_is_the_start_of_the_stored_one_is_held(place, unit):
    def ending(name, last):
        rows = "\n".join(f"{cow},2025-05-20 05:0{cow},{kg}" for cow, kg in enumerate(["12", "9.5", "11", last], 1))
        return load(place, "delpro_report", (name, REPORT + rows), milk_unit=unit)

    ending("a.csv", "13.25")
    assert "the start of the one that is stored" in ending("b.csv", "13.2").error
    assert ending("c.csv", "13.4").status == "written"


def test_a_missing_line_end_is_doubted_only_where_the_feeds_last_file_had_one(place):
    def day(name, day, last):
        rows = [f"{cow},2025-05-{day} 05:0{cow},{kg}" for cow, kg in enumerate(["12.5\n", "9\n", last], 1)]
        return report(place, name, rows)

    assert [day("a.csv", 20, "11\n").status, day("b.csv", 21, "11.5").status] == ["written", "written"]
    assert [day("c.csv", 22, "11").status, day("d.csv", 23, "11\n").status] == ["written", "written"]
    held = day("e.csv", 24, "1")
    assert held.status == "held" and "the feed's last file had one" in held.error
    assert place.api.retry_job(held.job, force=True).state == "done"


def test_a_stated_count_of_milkings_doubts_a_sum_that_has_fewer(place):
    visits = "".join(f"{cow}{hour},{cow},2025-05-20 {hour}:00\n" for cow in (1, 2) for hour in (10, 22))
    milkings = "".join(f"{cow}{hour},{cow}{hour},14\n" for cow in (1, 2) for hour in (10, 22))
    days = "MdpAniId,MdpProductionDate,MdpDayProduction,MdpMilkings\n1,2025-05-20,28.4,2\n2,2025-05-20,33,3\n"
    files = ("v.csv", f"DviId,DviAniId,DviStartTime\n{visits}"), ("m.csv", f"MviId,MviDviId,MviMilkYield\n{milkings}")
    load(place, "lely_database", *files, milk_unit="kg")
    load(place, "lely_database", ("d.csv", days), milk_unit="kg")
    assert texts(place, "animal, milk_yield, milkings", "dairy.cow_days") == ["lely:1|28|2", "lely:2|33|3"]
    assert place.api.verify(deep=True).problems == []
