from collections import Counter

import pytest
from support.ade import lines
from support.needs import public_data

TESTS = "select subject, day, number from dairy.observations where type = 'milk_yield'"


def sealed(text):
    body = text.ljust(70) + ","
    return f"{body}{sum(body.encode()):05}"


def cow(number):
    return [f"C1,10,11111,01,0,{number:04},01,UK{number:<10},2,2,0,0,", "C2,00,000000000000,200101,0,200101,000000,0,"]


def statement(number, *milk):
    opener = f"S1,0,{number:04},0,01,02,00,03,0,000000,01,1           ,1,0,000,00,0,"
    tests = [f"S3,25050{day},0,2,0,{kg:03}0,0400,0300,0450,0000000,0,0100," for day, kg in enumerate(milk, start=1)]
    return [opener, *tests, "SX,2150,"]


HERD = [sealed(line) for line in (*cow(1), *cow(2), "S0,10,11111,01,", *statement(1, 11, 12), *statement(2, 21, 22))]
OPENS_SECOND = 9
OF_FIRST = ["official:UK1 2025-05-01 11.0", "official:UK1 2025-05-02 12.0"]
OF_SECOND = ["official:UK2 2025-05-01 21.0", "official:UK2 2025-05-02 22.0"]


def load(place, content):
    content = content if isinstance(content, bytes) else "\r\n".join(content)
    options = {"timezone": "Europe/London"}
    return place.load(
        content, None, name="DSMEMBER.DAT", adapter="dairy.nmr_datastream", tenant="farm", options=options
    )


def reasons(place):
    return Counter(skip.reason for skip in place.api.skips("dairy.observations"))


@pytest.mark.long
def test_the_real_file(place):
    real = public_data("dairy/nmr_datastream/DSMEMBER.DAT").read_bytes()
    assert load(place, real).status == "written"
    totals = "select count(*), count(distinct subject), sum(number) from dairy.observations where type = 'milk_yield'"
    assert lines(place, totals) == ["1567 308 51068.6"]
    assert [skip.position for skip in place.api.skips("dairy.observations") if skip.reason == "bad_checksum"] == [2967]
    contents = """select subject_kind, type, context, origin, count(*) from dairy.observations
                  where type in ('milk_fat', 'milk_cell_count') group by 1, 2, 3, 4"""
    assert lines(place, contents) == [
        "animal milk_cell_count sample lab 1513",
        "animal milk_fat sample lab 1506",
        "animal milk_fat sample_estimate computed 61",
        "lot milk_cell_count sample lab 139",
        "lot milk_fat sample lab 161",
    ]
    assert lines(place, "select type, reason, count(*) from dairy.skips group by 1, 2") == [
        "lot_mass placeholder 22",
        "lot_mass unknown_unit 181",
        "milk_fat impossible 29",
        "milk_lactose impossible 15",
        "milk_protein impossible 15",
    ]
    services = "select outcome, count(*) from dairy.events where type = 'insemination' group by 1"
    assert lines(place, services) == ["- 192", "not_pregnant 88", "pregnant 49"]
    assert lines(place, "select count(*) from dairy.events where type = 'exit'") == ["128"]
    assert lines(place, "select count(*) from dairy.animals") == ["503"]
    hers = """select type, lactation_number, start_day, end_day from dairy.periods
              where animal = 'official:DEMO/5001' and start_day > '2005-03-01'"""
    assert lines(place, hers) == [
        "dry 8 2006-02-25 2006-04-22",
        "lactation 8 2005-04-08 2006-02-25",
        "lactation 9 2006-04-22 -",
    ]
    assert load(place, b"\xef\xbb\xbf" + real.replace(b"\r\n", b"\n") + b"\x1a").status == "unchanged"


@pytest.mark.parametrize(
    "damage",
    [
        lambda sx, s1: [sx, s1.replace("0002", "0001")],
        lambda sx, s1: [sx, "S3" + s1[2:]],
        lambda sx, s1: [sx],
        lambda sx, s1: ["S3" + s1[2:]],
        lambda sx, s1: [sx[:30] + s1[40:]],
    ],
    ids=["her number", "its type", "lost", "its type, after no totals", "run into the line before"],
)
def test_a_damaged_cow_line_does_not_give_her_tests_to_the_cow_before(place, damage):
    around = HERD[OPENS_SECOND - 1 : OPENS_SECOND + 1]
    load(place, [*HERD[: OPENS_SECOND - 1], *damage(*around), *HERD[OPENS_SECOND + 1 :]])
    assert lines(place, TESTS) == OF_FIRST
    assert reasons(place)["unknown_subject"] == 3


def test_a_damaged_test_costs_only_itself(place):
    load(place, "\n".join(HERD).encode().replace(b",0110,", b",0\xff10,"))
    assert lines(place, TESTS) == [OF_FIRST[1], *OF_SECOND]
    assert reasons(place) == {"bad_checksum": 1}


def test_a_mended_animal_line_moves_her_tests_and_doubles_none(place):
    load(place, [line.replace("UK2", "UK7") for line in HERD])
    assert lines(place, TESTS) == ["number:2 2025-05-01 21.0", "number:2 2025-05-02 22.0", *OF_FIRST]
    load(place, HERD)
    assert lines(place, TESTS) == OF_FIRST + OF_SECOND


def test_another_kind_of_file_is_refused(place):
    assert "no NMR Datastream file" in load(place, ["cow,kg", "1,12"]).error
