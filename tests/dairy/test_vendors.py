"""What the vendors' real files do not show."""

import io
import zipfile

import pytest
from support.exports import load, stored, texts, utc

EVENTS = '"ID","BDAT","Event","Date","Remark",\n'
ANIMALS = ("BasicAnimal.csv", "OID;Number;OfficialRegNo;BirthDate;Sex;GCRecord\n9;51;FI 1;2020-02-13;2;NULL\n")
MILKINGS = (
    "SessionMilkYield.csv",
    "OID;BasicAnimal;BeginTime;TotalYield;ExpectedYield\n1;9;2025-05-20 06:00:00.000;10.47;11\n",
)
QUARTERS = ("Voluntary.csv", "OID;QuarterLFYield;Mdi;ExpectedRateLF\n1;2.54;1.1;3\n2;3.1;NULL;3\n")
YIELDS = "source_record_key, subject, body_site, number, origin, session"


def test_delpro_report_reads_quarter_lists_durations_and_an_end_after_midnight(place):
    header = "Animal Number,Begin Time,End Time,Milk duration (mm:ss),Yield,Incomplete,Days In Milk,Lactation Number\n"
    rows = '7,4/13/2021 11:55 PM,12:07 AM,12:16,20,"RF, LR",9,2\n8,4/13/2021 1:00 AM,1:05 AM,05:00:00,0,,400,0\n'
    load(place, "delpro_report", ("r.csv", header + rows), milk_unit="kg")
    assert texts(place, f"subject, {utc('ended_at')}", "dairy.sessions")[0] == "number:7|2021-04-13 22:07:00"
    assert texts(place, "body_site", "dairy.observations where not flag") == ["quarter_lr", "quarter_rf"]
    assert texts(place, "number", "dairy.observations where type = 'milking_duration'") == ["736"]
    assert texts(place, "subject, type, reason", "dairy.skips") == ["number:8|milking_duration|not_a_number"]
    assert texts(place, "calved_on, calving_basis", "dairy.states") == ["2021-04-04|days_in_milk", "|"]


@pytest.mark.long
def test_delpros_own_tables_load_in_any_order_and_quarters_never_alone(place):
    assert "Load them in one command" in load(place, "delpro_database", QUARTERS, milk_unit="kg").error
    load(place, "delpro_database", MILKINGS, milk_unit="kg")
    load(place, "delpro_database", ANIMALS)
    report = load(place, "delpro_database", QUARTERS, MILKINGS, milk_unit="kg")
    assert texts(place, YIELDS, "dairy.observations") == [
        "milking/1|delpro:9|whole|10.47|sensor|milking/1",
        "quarters/1|delpro:9|quarter_lf|2.54|sensor|milking/1",
    ]
    assert {skip.reason for skip in report.skips} == {"proprietary_index", "missing_companion"}
    assert texts(place, "value", "dairy.profiles") == ["2020-02-13", "delpro:9", "number:51", "official:FI1"]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in (QUARTERS, ANIMALS, MILKINGS):
            archive.writestr(name, content)
    load(place, "delpro_database", ("all.zip", packed.getvalue()), milk_unit="kg", tenant="dale")
    assert stored(place, "dale") == stored(place, "hill")
    assert place.api.verify(deep=True).sound


def test_ids_that_a_spreadsheet_took_for_numbers_name_the_same_records(place):
    milkings = "OID;BasicAnimal;BeginTime;TotalYield\n{};{};2025-05-20 06:00;10.0\n"
    quarters = 'OID;QuarterLFYield;Incomplete;\n{};2.5;{};""\n'
    clean = ("m.csv", milkings.format(8112, 9)), ("q.csv", quarters.format(8112, 0))
    resaved = ("m2.csv", milkings.format("8,112", "9.0")), ("q2.csv", quarters.format("8112.0", "0.0"))
    assert load(place, "delpro_database", *clean, milk_unit="kg").status == "written"
    assert load(place, "delpro_database", *resaved, milk_unit="kg").status == "unchanged"


def test_a_milking_that_delpro_marks_manual_is_the_operators(place):
    history = "OID;BasicAnimal;DateAndTime;EndTime;Device\n1;9;2025-05-20 06:00;;4\n2;9;2025-05-20 18:00;;4\n"
    milkings = "OID;TotalYield;IsManual\n1;10.47;True\n2;9.5;False\n"
    load(place, "delpro_database", QUARTERS, ("m.csv", milkings), ("h.csv", history), milk_unit="kg")
    assert texts(place, YIELDS, "dairy.observations") == [
        "milking/1|delpro:9|whole|10.47|operator|milking/1",
        "milking/2|delpro:9|whole|9.5|sensor|milking/2",
        "quarters/1|delpro:9|quarter_lf|2.54|operator|milking/1",
        "quarters/2|delpro:9|quarter_lf|3.1|sensor|milking/2",
    ]


def test_a_ketone_reading_in_a_remark_is_an_observation_too(place):
    remarks = [
        "KETOSIS,1.4",
        "FRESH,BHB 0.8",
        "MAST,BHBA=2.1mmol",
        "BHB,<0.2",
        "KETOSIS,300 ML PG",
        "DRY,229",
        "RP,KET 5ML",
    ]
    rows = "".join(f"{n},01/02/20,{remark.replace(',', ',05/06/25,')},\n" for n, remark in enumerate(remarks, 1))
    readings = "left(subject,8), type, number, bound, origin"
    report = load(place, "dairycomp_events", ("e.csv", EVENTS + rows))
    assert texts(place, readings, "dairy.observations") == ["number:3|bhb|2.1||operator"]
    assert texts(place, "reason", "dairy.skips") == ["unknown_unit"] * 3
    assert "--option ketone_unit=" in report.notices[0]
    load(
        place,
        "dairycomp_events",
        ("e.csv", EVENTS + rows),
        tenant="dale",
        ketone_unit="mmol/L",
        ketone_material="blood",
    )
    assert texts(place, readings, "dairy.observations where _tenant = 'dale'") == [
        "number:1|blood_bhb|1.4||operator",
        "number:2|blood_bhb|0.8||operator",
        "number:3|blood_bhb|2.1||operator",
        "number:4|blood_bhb||0.2|operator",
    ]
    assert texts(place, "day", "dairy.stated_events where _tenant = 'dale'") == ["2025-05-06"] * 7


@pytest.mark.long
def test_dairycomp_keeps_two_events_of_a_day_apart_and_corrects_a_remark(place):
    rows = ["7,01/02/20,MAST,25/06/25,LF,\n", "7,01/02/20,MAST,25/06/25,RR,\n", "7,01/02/20,FOOTRIM,25/06/25,,\n"]
    report = load(place, "dairycomp_events", ("a.csv", EVENTS + "".join(rows)))
    assert [(skip.reason, skip.text) for skip in report.skips] == [("unknown_code", "FOOTRIM")]
    assert load(place, "dairycomp_events", ("b.csv", EVENTS + "".join(rows[::-1]))).status == "unchanged"
    load(place, "dairycomp_events", ("c.csv", EVENTS + "".join(rows).replace("RR", "RF")))
    assert texts(place, "subject, reason, remark", "dairy.stated_events") == [
        "number:7@2020-02-01|mastitis|LF",
        "number:7@2020-02-01|mastitis|RF",
    ]
    load(place, "dairycomp_events", ("d.csv", EVENTS + rows[1].replace("RR", "RF")))
    assert texts(place, "remark", "dairy.stated_events") == ["RF"]


def test_each_of_a_days_remarks_keeps_its_ketone_reading(place):
    rows = ["BHB,1.4", 'KET,"2,1"', "BHB,1.400 umol", 'FOOTRIM,"lame, BHB 900 µmol"', "BHB,0.6", "BHB,0.6"]
    export = EVENTS + "".join(f"7,01/02/20,{row.replace(',', ',25/06/25,', 1)},\n" for row in rows)
    load(place, "dairycomp_events", ("a.csv", export), ketone_unit="mmol/L")
    assert texts(place, "number", "dairy.observations") == ["0.6", "0.9", "1.4", "2.1"]
    assert texts(place, "reason", "dairy.skips") == ["ambiguous_number"]
    assert (
        "cannot be 'urine'" in load(place, "dairycomp_events", ("b.csv", export + "\n"), ketone_material="urine").error
    )


def test_afimilk_needs_no_notes_above_its_header_and_no_damaged_accents(place):
    report = "Vaca,Prod.,Prod.,Prod.,Lact.,Días\n,diaria,ses. 1,ses. 2,nº,preñ.\n5,29.2,14.7,--,4,139\n"
    assert "report_date" in load(place, "afimilk_report", ("r.csv", report), milk_unit="kg").error
    load(place, "afimilk_report", ("r.csv", report), milk_unit="kg", report_date="2022-04-06")
    assert texts(place, "day, context, number", "dairy.observations") == [
        "2022-04-06|day_total|29.2",
        "2022-04-06|milking_total|14.7",
    ]


def test_entries_are_readings_or_events_in_the_models_words(place):
    rows = [
        "Id,Animal,Group,Time,Type,Value,Unit,Origin,Event,Outcome",
        "a,7,,2025-05-20,body_condition_5,3.25,score,operator,,",
        "b,,2,2025-05-20,feed_intake,20000,g,,,",
        "c,7,,2025-05-21,,,,,pregnancy_check,pregnant",
        "d,7,,2025-05-21,body_weight,600,kg,guessed,,",
        "e,7,,2025-05-21,body_weight,,kg,,,",
    ]
    report = load(place, "entries", ("own.csv", "\n".join(rows)))
    assert texts(place, "subject, number, origin", "dairy.observations") == [
        "group:2|20|unknown",
        "number:7|3.25|operator",
        "number:7|600|unknown",
    ]
    assert texts(place, "type, outcome", "dairy.stated_events") == ["pregnancy_check|pregnant"]
    assert {skip.reason for skip in report.skips} == {"unknown_origin", "empty_entry"}
    load(place, "entries", ("cancel.jsonl", '{"id": "a", "_deleted": true}\n{"id": "c", "_deleted": true}\n'))
    assert texts(place, "source_record_key", "dairy.observations") == ["b", "d"]
    assert texts(place, "type", "dairy.stated_events") == []
    assert "no field 'cow'" in load(place, "entries", ("bad.csv", "id,cow\nz,7\n")).error
