import re
from importlib.resources import files

import pytest
from support.exports import load, texts
from support.needs import ROOT

from intakt import UsageError
from intakt.packs.dairy.mapping.parsing import parse_mapping

TWO_VERSIONS = """
source: scale
layouts:
  - versions: [1]
    subject: {official: Tag}
    time: [Day, Clock]
    observations: [{value: Weight, type: body_weight, unit: lb}]
  - versions: [2, 2.10]
    subject: {official: Tag}
    time: [Day, Clock]
    observations: [{value: Weight, type: body_weight, unit: kg}]
    unused: {bookkeeping: [Saved]}
"""
WEIGHTS = "Tag,Day,Clock,Weight\nit 0123,2025-05-20,6:30 PM,1000\n"
REPORT = ("r.csv", "Animal Number,Begin Time,Yield\n7,4/5/2021 9:27 AM,30\n")


def test_the_manuals_mapping_loads_and_replays_without_its_file(place):
    manual = (ROOT / "docs/reference/dairy-mappings.md").read_text()
    export, mapping = (re.search(f"```{kind}\n(.*?)```", manual, re.S)[1] for kind in ("csv", "yaml"))
    place.file("collars.csv", export)
    place.file("collars.yaml", mapping)
    place.cli(*re.search(r"intakt (load collars.csv.*?)\n\n", manual, re.S)[1].replace("\\", "").split())
    (place.folder / "collars.yaml").unlink()
    assert texts(place, "subject, type, number", "dairy.observations") == [
        "number:51|rumination_time|38",
        "number:51|steps|412",
        "number:56|steps|0",
    ]
    assert texts(place, "subject, type, origin", "dairy.stated_events") == ["number:51|heat|sensor"]
    place.cli("verify", "--deep")


def test_one_header_means_what_its_version_says(place):
    assert "export_version: 1 or 2" in load(place, "mapped", ("a.csv", WEIGHTS), mapping=TWO_VERSIONS).error
    assert "1, 2, 2.10" in load(place, "mapped", ("a.csv", WEIGHTS), mapping=TWO_VERSIONS, export_version="2.1").error
    load(place, "mapped", ("a.csv", WEIGHTS), mapping=TWO_VERSIONS, export_version="1")
    assert texts(place, "subject, number", "dairy.observations") == ["official:IT0123|453.59237"]
    load(place, "mapped", ("b.csv", WEIGHTS.replace("\n", ",Saved\n")), mapping=TWO_VERSIONS)
    assert texts(place, "subject, number", "dairy.observations") == ["official:IT0123|1000"]


def test_an_unknown_layout_stops_until_its_columns_are_accounted_for(place):
    export = ("a.csv", "Animal Number,Begin Time,Yield,Fat\n7,2025-05-20 06:00,30,4.1\n")
    assert "unknown column 'Fat'" in load(place, "delpro_report", export, milk_unit="kg").error
    assert "lacks column" in load(place, "delpro_report", ("b.csv", "Djurnr;Starttid\n"), milk_unit="kg").error
    assert load(place, "delpro_report", export, milk_unit="kg", unused="Fat").status == "written"


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"timezone": None}, "--option timezone="),
        ({"milk_unit": None}, "--option milk_unit=kg|lb"),
        ({"milk_unit": "L"}, "density"),
        ({"date_order": None}, "--date-order dmy or --date-order mdy"),
    ],
)
def test_what_the_file_does_not_state_is_asked_for(place, wrong, message):
    report = load(place, "delpro_report", REPORT, **{"milk_unit": "lb", "date_order": "mdy", **wrong})
    assert report.status == "failed" and message in report.error


def test_a_tank_is_a_lot_and_its_results_belong_to_a_sample(place):
    mapping = """
        source: lab
        layouts:
          - versions: [1]
            subject: {lot: Collection}
            time: Taken
            origin: lab
            sample: {vial: Vial}
            observations:
              - {value: Fat, type: milk_fat, context: sample_infrared, unit: g/kg}
              - {value: Kg, type: lot_mass, unit: kg, origin: sensor}
    """
    load(place, "mapped", ("t.csv", "Collection,Taken,Vial,Fat,Kg\nT9,2025-05-20,A1,41.5,5200\n"), mapping=mapping)
    joined = """dairy.observations o join dairy.lots using (_tenant, subject)
        left join dairy.samples s on s.source_record_key = o.sample"""
    assert texts(place, "o.subject_kind, number, vial", joined) == ["lot|4.15|A1", "lot|5200|"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("body_weight, unit: lb", "weight, unit: lb", "'weight' is no known type"),
        ("unit: lb", "unit: stone", "'stone' is no known unit of body_weight (kg, g, lb)"),
        (", unit: lb", "", "body_weight needs a unit"),
        ("unit: lb", "unit: '{scale_unit}'", "'scale_unit' is no known option"),
        ("unit: lb", "unit: lb, unit: kg", "'unit' is repeated"),
        ("unit: lb", "units: lb", "unknown field `units`"),
        ("unit: lb}", "unit: lb}, {value: B, type: body_weight, unit: kg}", "give each a `part`"),
        ("value: Weight", "value: {column: W, pattern: '('}", "no regular expression"),
        ("{official: Tag}", "{official: Tag, number: No}", "a subject is one of"),
        ("    time: [Day, Clock]\n", "", "needs a time"),
        ("[1]", "[1", "line"),
    ],
)
def test_a_wrong_mapping_is_refused_with_its_cause(old, new, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parse_mapping(TWO_VERSIONS.replace(old, new, 1))


def test_every_shipped_mapping_is_sound():
    shipped = list(files("intakt.packs.dairy").joinpath("mappings").iterdir())
    assert len({parse_mapping(file.read_text("utf-8")).source for file in shipped}) == len(shipped) == 6
