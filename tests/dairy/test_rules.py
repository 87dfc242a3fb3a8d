"""The rules that hold for every adapter, met through a mapping."""

from decimal import Decimal
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st
from support.exports import load, stored, texts, utc

from intakt.packs.dairy.catalogue import catalogue
from intakt.packs.dairy.units import converted, convertible_to

MAPPING = """
source: parlour
layouts:
  - versions: [1]
    id: Id
    subject: {number: Cow}
    time: Start
    origin: sensor
    row_origin: {column: Typed, values: {Y: operator, N: ""}}
    session: {type: milking}
    state: {lactation_number: Lact, calved_on: Calved, group_name: Group}
    observations:
      - {value: Kg, type: milk_yield, context: milking_total, unit: kg}
      - {value: Cells, type: milk_cell_count, context: sample, unit: 1000/mL, origin: lab}
      - {value: Score, type: udder_index, skip: proprietary_index}
      - {value: Chewing, type: rumination_time, context: two_hour_total, unit: s}
      - value: Other
        type: {column: What, values: {W: body_weight, H: hoof_lesion}}
        unit: {column: Unit}
        body_site: {column: Leg, values: {LH: leg_lh}, blank: whole}
        origin: unknown
    unused:
      the vendor's prediction: [Expected]
      raw accelerometer samples: [Accel ?]
"""
AT = "2025-05-20 06:00"


def send(place, content, name="export.csv", **options):
    report = load(place, "mapped", (name, content), mapping=MAPPING, **options)
    assert report.error is None
    return report


def test_a_blank_a_bound_or_an_impossible_reading_never_becomes_zero(place):
    values = ["0", "", "--", "<10", ">= 50", "-1", "71", "12 kg", "<0", "<", "inf", "12.50"]
    send(place, "Id,Cow,Start,Kg\n" + "".join(f"{n:02},7,{AT},{value}\n" for n, value in enumerate(values)))
    assert texts(place, "source_record_key, number, comparator, bound", "dairy.observations") == [
        "00|0||",
        "03||<|10",
        "04||>=|50",
        "11|12.50||",
    ]
    assert texts(place, "source_record_key, reason", "dairy.skips") == [
        "05|impossible",
        "06|impossible",
        "07|not_a_number",
        "08|impossible",
        "09|not_a_number",
        "10|impossible",
    ]
    assert (8, "Kg", "71", "impossible") in place.skips("dairy.observations")


def test_a_number_needs_a_known_type_unit_subject_and_time(place):
    rows = [
        f"ok,7,{AT},1400,W,lb,",
        f"lesion,7,{AT},sole_ulcer,H,,LH",
        f"odd lesion,7,{AT},sore,H,,LH",
        f"type,7,{AT},600,X,kg,",
        f"unit,7,{AT},95,W,stone,",
        f"no unit,7,{AT},600,W,,",
        f"site,7,{AT},none,H,,tail",
        f"subject,,{AT},600,W,kg,",
        "time,7,soon,600,W,kg,",
        "twice,7,2025-10-26 02:30,600,W,kg,",
        f",7,{AT},600,W,kg,",
    ]
    report = send(place, "Id,Cow,Start,Other,What,Unit,Leg\n" + "\n".join(rows))
    assert texts(place, "type, body_site, number, category", "dairy.observations") == [
        "body_weight|whole|635.029318|",
        "hoof_lesion|leg_lh||sole_ulcer",
    ]
    assert texts(place, "source_record_key, subject, type, day, reason", "dairy.skips") == [
        "no unit|number:7|body_weight|2025-05-20|unknown_unit",
        "odd lesion|number:7|hoof_lesion|2025-05-20|unknown_category",
        "site|number:7|hoof_lesion|2025-05-20|unknown_body_site",
        "subject||body_weight|2025-05-20|unknown_subject",
        "time|number:7|body_weight||not_a_date",
        "twice|number:7|body_weight|2025-10-26|dst_overlap",
        "type|number:7|unknown|2025-05-20|unknown_type",
        "unit|number:7|body_weight|2025-05-20|unknown_unit",
        "unread/2025-05-20/number:7/2025-05-20 04:00:00+00|number:7|milk_yield|2025-05-20|missing_key",
    ]
    assert [(skip.scope, skip.position) for skip in report.skips if skip.reason == "missing_key"] == [("row", 12)]


def test_one_query_tells_not_measured_from_measured_but_skipped(place):
    send(place, f"Id,Cow,Start,Kg\n1,1,{AT},9\n2,2,{AT},\n3,3,{AT},900\n")
    outcomes = """dairy.sessions m
        left join dairy.observations o using (_tenant, source, source_record_key)
        left join dairy.skips s using (_tenant, source, source_record_key)"""
    assert texts(place, "m.subject, o.number, s.reason", outcomes) == [
        "number:1|9|",
        "number:2||",
        "number:3||impossible",
    ]


def test_scores_are_skips_and_predictions_and_raw_samples_stay_in_the_archive(place):
    rows = [f"1,7,{AT},1.4,11.2,0.98,0.01,2430", f"2,8,{AT},,,,,100", f"3,9,{AT},,,,,7260"]
    send(place, "Id,Cow,Start,Score,Expected,Accel X,Accel Y,Chewing\n" + "\n".join(rows))
    assert texts(place, "type, context, number", "dairy.observations") == [
        "rumination_duration|two_hour_total|100",
        "rumination_time|two_hour_total|40.5",
    ]
    assert texts(place, "subject, type, reason", "dairy.skips") == [
        "number:7|udder_index|proprietary_index",
        "number:9|rumination_time|impossible",
    ]


def test_origin_comes_from_the_field_unless_the_row_has_a_flag(place):
    send(place, f"Id,Cow,Start,Typed,Kg,Cells,Other,What,Unit\n1,7,{AT},N,9,80,600,W,kg\n2,7,{AT},Y,8,,,,\n")
    assert texts(place, "source_record_key, type, origin", "dairy.observations") == [
        "1|body_weight|unknown",
        "1|milk_cell_count|lab",
        "1|milk_yield|sensor",
        "2|milk_yield|operator",
    ]
    assert texts(place, "source_record_key, origin", "dairy.sessions") == ["1|sensor", "2|operator"]


def test_repeated_state_is_evidence_and_no_observation(place):
    send(place, "Id,Cow,Start,Lact,Calved,Group\n" + "".join(f"{n},7,2025-05-2{n},3,2025-05-04,2\n" for n in (1, 2)))
    assert place.rows("select count(*) from dairy.observations") == [(0,)]
    assert texts(place, "day, time_known, lactation_number, calved_on, group_name", "dairy.states") == [
        "2025-05-21|false|3|2025-05-04|2",
        "2025-05-22|false|3|2025-05-04|2",
    ]
    assert texts(place, "day", "dairy.events where type = 'calving'") == ["2025-05-04"]


def test_a_later_export_fills_blanks_and_mends_values(place):
    first = send(place, f"Id,Cow,Start,Kg,Cells\n1,7,{AT},9,\n2,8,{AT},900,50\n3,9,{AT},5,60\n", "a.csv")
    send(place, f"Id,Cow,Start,Kg,Cells\n1,7,{AT},9,40\n2,8,{AT},9.0,\n3,9,{AT},-5,60\n", "b.csv")
    assert texts(place, "source_record_key, number", "dairy.observations") == ["1|40", "1|9", "2|9.0", "3|60"]
    assert texts(place, "source_record_key, reason", "dairy.skips") == ["3|impossible"]
    assert texts(place, "number", "dairy.observations", at=first.write) == ["5", "50", "60", "9"]
    assert place.api.verify(deep=True).sound


def test_of_two_rows_with_one_id_the_later_is_the_whole_record(place):
    send(place, f"Id,Cow,Start,Kg,Cells\n1,7,{AT},900,40\n1,7,{AT},9,\n")
    assert texts(place, "type, number", "dairy.observations") == ["milk_yield|9"]
    assert texts(place, "reason", "dairy.skips") == []


def test_a_time_corrected_into_another_month_stays_one_record_of_its_farm(place):
    send(place, "Id,Cow,Start,Kg\n1,7,2025-05-31 06:00,9\n", "a.csv")
    send(place, "Id,Cow,Start,Kg\n1,7,2025-05-31 06:00,4\n", "a.csv", tenant="dale")
    send(place, "Id,Cow,Start,Kg\n1,7,2025-07-01 00:30,9\n", "b.csv")
    assert texts(place, f"_tenant, {utc('observed_at')}, day, number", "dairy.observations") == [
        "dale|2025-05-31 04:00:00|2025-05-31|4",
        "hill|2025-06-30 22:30:00|2025-07-01|9",
    ]
    assert texts(place, "_tenant, day", "dairy.sessions") == ["dale|2025-05-31", "hill|2025-07-01"]
    layouts = "pg_class where relnamespace = 'dairy'::regnamespace and relkind in ('p', 'r')"
    assert {*texts(place, "pg_get_partkeydef(oid)", layouts)} == {
        "HASH (_tenant)",
        "RANGE (observed_at)",
        "RANGE (started_at)",
    }


def test_overlapping_exports_add_nothing_and_give_the_same_in_either_order(place):
    header = "Animal Number,Group Number,Begin Time,Yield,MDi\n"
    rows = [f"{cow},1,2025-05-2{day} 06:0{cow},1{day}.5,1.{cow}\n" for day in range(4) for cow in (1, 2)]
    early, late = ("a.csv", header + "".join(rows[:5])), ("b.csv", header + "".join(rows[3:]))
    load(place, "delpro_report", early, late, milk_unit="kg")
    load(place, "delpro_report", late, early, milk_unit="kg", tenant="dale")
    assert len(stored(place, "hill")["observations"]) == 8
    assert stored(place, "hill") == stored(place, "dale")
    resaved = "".join(f"00{row}".replace(",", ";").replace(".", ",") for row in rows[::-1])
    resaved = header.replace(",", ";") + resaved.replace("2025-05-2", "05/2").replace(" 06", "/2025 6")
    assert load(place, "delpro_report", ("c.csv", resaved), milk_unit="kg").status == "unchanged"


def test_a_day_keeps_its_date_where_the_clocks_skip_midnight(place):
    send(place, "Id,Cow,Start,Kg\n1,7,2025-09-07,9\n", timezone="America/Santiago")
    assert texts(place, "day, time_known", "dairy.observations") == ["2025-09-07|false"]


def test_the_catalogue_can_be_queried_and_names_only_what_it_has(place):
    send(place, f"Id,Cow,Start,Kg\n1,7,{AT},9\n")
    described = """dairy.observations join dairy.observation_types using (_tenant, type)
        join dairy.observation_methods using (_tenant, method) join dairy.observation_contexts using (_tenant, context)
        join dairy.body_sites using (_tenant, body_site)"""
    assert texts(place, "number, unit, icar_unit, aggregation", described) == ["9|kg|KGM|sum"]
    known = catalogue()
    assert {context.method for context in known.contexts.values()} <= known.methods.keys()
    assert all((entry.shape == "number") == bool(entry.unit) for entry in known.types.values())


@given(st.decimals(0, 10_000, places=4), st.sampled_from(["kg", "min", "kg/min", "%"]), st.data())
def test_a_conversion_is_exact_or_refused(number, unit, data):
    factor = data.draw(st.sampled_from(sorted(convertible_to(unit).values())))
    exact, result = Fraction(number) * factor, converted(str(number), factor)
    assert Fraction(Decimal(result)) == exact if result else 10**40 % exact.denominator
