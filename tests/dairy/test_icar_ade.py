import json

import pytest
from support import ade
from support.ade import deletion, kg, lines, load, resource, visit
from support.needs import public_data

from intakt.packs.dairy import model
from intakt.packs.dairy.adapters.icar_kinds import KINDS, by_type

MORNING = "2025-05-04T03:10:00Z"
OBSERVED = """select type, context, body_site, coalesce(number::text, comparator || bound, flag::text), origin
              from dairy.observations"""
RECORDS = ("observations", "skips", "sessions", "samples", "stated_events", "states")


def milk(**values):
    return [{"characteristic": code, "value": value} for code, value in values.items()]


def full_visit(id_="v1"):
    quarter = {
        "icarQuarterId": "LF",
        "quarterMilkingWeight": kg(2.54),
        "icarQuarterCharacteristics": milk(AVGCOND="4.1"),
    }
    return visit(
        id_,
        MORNING,
        11.105,
        milkingDeviceId="box 1",
        quarterMilkings=[quarter, {"icarQuarterId": "RR", "quarterMilkingWeight": kg(0)}],
        animalMilkingSample=[{"bottleIdentifier": "007", "rackNumber": "2", "bottlePosition": "14"}],
        milkCharacteristics=milk(SCC="<10", FAT="99", PROTEIN="", BLOOD="false", WEIGHT="640", ODOUR="3"),
    )


def stored(place):
    return {name: count for name in RECORDS if (count := place.rows(f"select count(*) from dairy.{name}")[0][0])}


def reasons(place):
    return sorted((skip.field, skip.reason) for skip in place.api.skips("dairy.observations"))


def test_a_milking_visit(place):
    assert load(place, full_visit()).status == "written"
    assert lines(place, OBSERVED) == [
        "body_weight spot whole 640 sensor",
        "milk_blood_present milking whole false sensor",
        "milk_cell_count sample whole <10 unknown",
        "milk_conductivity milking_mean quarter_lf 4.1 sensor",
        "milk_yield milking_total quarter_lf 2.54 sensor",
        "milk_yield milking_total quarter_rr 0 sensor",
        "milk_yield milking_total whole 11.105 sensor",
        "milking_duration milking whole 360 sensor",
    ]
    assert lines(place, "select subject, type, day, reason from dairy.skips") == [
        "official:FI1 milk_fat 2025-05-04 impossible",
        "official:FI1 unknown 2025-05-04 unknown_type",
    ]
    assert lines(place, "select type, device, ended_at - started_at from dairy.sessions") == ["milking box 1 0:06:00"]
    assert lines(place, "select vial, rack, rack_position from dairy.samples") == ["007 2 14"]


def test_a_milking_marked_manual_is_the_operators(place):
    visits = [
        visit(kind, f"2025-05-04T0{n}:00:00Z", n, milkingType=kind) for n, kind in enumerate(["Manual", "Automated"])
    ]
    load(place, *visits, visit("none", MORNING, 2, milkingType=None))
    query = "select number, origin from dairy.observations where type = 'milk_yield'"
    assert lines(place, query) == ["0 operator", "1 sensor", "2 unknown"]


@pytest.mark.long
def test_a_resource_replaces_all_that_it_gave_and_a_deletion_removes_it(place):
    first = load(place, full_visit(), resource("ReproAbortion", "a1", MORNING))
    whole = stored(place)
    load(place, visit("v1", "2025-06-01T03:00:00Z", 12))
    assert stored(place) == {"observations": 2, "sessions": 1, "stated_events": 1}

    load(place, deletion("v1", source="another"))
    assert stored(place) == {"observations": 2, "sessions": 1, "stated_events": 1}
    load(place, deletion("v1"), deletion("a1"), deletion("never seen"), name="deletions.json")
    assert stored(place) == {}
    assert place.rows("select count(*) from dairy.observations", at=first.write) == [(whole["observations"],)]
    place.cli("verify", "--deep")

    place.api.withdraw("deletions.json")
    assert stored(place) == {"observations": 2, "sessions": 1, "stated_events": 1}
    place.cli("verify", "--deep")


def test_a_page_applies_in_its_order(place):
    back = visit("v2", "2025-05-04T12:00:00Z", 9)
    load(place, full_visit(), visit("v1", MORNING, 12), back, deletion("v2"), back, full_visit("v3"), deletion("v3"))
    assert stored(place) == {"observations": 4, "sessions": 2}
    again = load(place, back, visit("v1", MORNING, 12))
    assert again.status == "unchanged"


def test_rumination_steps_and_heat_alerts_are_published_and_vendors_scores_are_not(place):
    def statistic(metric, value, duration="PT1H", start=MORNING, **more):
        named = {"scheme": "org.icar.activities", "id": metric}
        return {"metric": named, "value": value, "duration": duration, "startDateTime": start, **more}

    def summary(*statistics):
        return {"resourceType": "icarObservationSummaryResource", "animal": ade.cow(), "statistics": statistics}

    rumination = statistic("RuminationTime", 31)
    heat = resource("ReproHeat", "h1", MORNING, heatDetectionMethod="Collar", heatReportScrSenseTime={"heatIndex": 88})
    load(place, summary(rumination, statistic("StepCount", 2400, "P1D")), summary(statistic("LyingTime", 61)), heat)
    load(
        place,
        summary(
            statistic("RuminationTime", 31, start="2025-05-04T06:10:00+03:00"),
            statistic("RuminationTime", 3500, "P1W"),
            statistic("EatingTime", 9, isIncomplete=True),
            statistic("StepCount", 90, aggregation="Index"),
        ),
    )
    assert lines(place, OBSERVED) == [
        "rumination_time hour_total whole 31 sensor",
        "rumination_time period_total whole 3500 sensor",
        "steps day_total whole 2400 sensor",
    ]
    assert lines(place, "select type, reason from dairy.skips") == [
        "eating_time incomplete_period",
        "lying_time impossible",
        "steps proprietary_index",
        "unknown proprietary_index",
    ]
    assert lines(place, "select type, method, origin from dairy.events") == ["heat collar sensor"]


def test_test_days_weights_scores_and_remarks(place):
    load(
        place,
        resource("TestDayResult", "t", MORNING, milkWeight24Hours=kg(31.5), milkCharacteristics=milk(UREA="240")),
        resource("Weight", "w", MORNING, weight={"measurement": 1000, "units": "LBR", "method": "Girth"}),
        resource("ConformationScore", "c1", MORNING, traitScored="BodyConditionScore", score=5, method="Automated"),
        resource("ConformationScore", "c2", MORNING, traitScored="BodyConditionScore", score=3.25),
        resource(
            "Diagnosis", "d", MORNING, remark="off feed, BHB 1,4 mmol/l", diagnoses=[{"name": "A"}, {"name": "B"}]
        ),
        resource("Weight", "w2", MORNING, remark="ketones 0.7 mmol"),
        ketone_material="blood",
    )
    assert lines(place, OBSERVED) == [
        "blood_bhb remark whole 0.7 operator",
        "blood_bhb remark whole 1.4 operator",
        "body_condition_9 imaging whole 5 sensor",
        "body_weight girth whole 453.59237 operator",
        "milk_urea sample whole 240 lab",
        "milk_yield day_total whole 31.5 unknown",
    ]
    assert reasons(place) == [("BodyConditionScore", "unknown_unit")]
    assert lines(place, "select type, reason from dairy.events") == ["health A", "health B"]


def test_the_official_examples(place):
    for example in sorted(public_data("dairy/icar_ade/examples").iterdir()):
        place.api.load(example, adapter="dairy.icar_ade", tenant="farm", options=ade.ZONE)
    assert lines(place, "select subject, type, day, time_known, outcome, sire from dairy.stated_events") == [
        "official:FI000010065148-1 pregnancy_check 2018-04-03 False pregnant -",
        "official:FI000010065148-2 dry_off 2017-03-19 False - -",
        "official:FI000010065148-2 insemination 2017-03-19 False - FI000013718337-8",
        "official:FI000010065150-1 dry_off 2017-01-29 True - -",
        "official:FI000010773604-2 pregnancy_check 2018-03-19 False unknown -",
        "official:SE-801-2137-4 dry_off 2020-03-19 False - -",
        "official:SE-801-4259-5 dry_off 2020-01-03 False - -",
    ]
    assert reasons(place) == []


def filled(schemas, schema, depth=0):
    """An instance that states every field of a schema."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name in ("icarDateTimeType", "icarDateType"):
            return MORNING
        return filled(schemas, schemas[name], depth)
    if "enum" in schema:
        return schema["enum"][0]
    if "items" in schema:
        return [filled(schemas, schema["items"], depth)]
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return filled(schemas, choices[0], depth)
    parts = [filled(schemas, part, depth) for part in schema.get("allOf", ())]
    if parts and not isinstance(parts[0], dict):
        return parts[0]
    own = {name: filled(schemas, part, depth + 1) for name, part in schema.get("properties", {}).items() if depth < 6}
    if parts or own:
        return {name: value for part in (*parts, own) for name, value in part.items()}
    return {"boolean": False, "number": 2, "integer": 2}.get(
        str(schema.get("type")).strip("[]").split(",")[0].strip("'"), "x"
    )


def test_every_field_of_the_schema_is_accounted_for(place):
    schemas = json.loads(public_data("dairy/icar_ade/openapi-1.5.1.json").read_text())["components"]["schemas"]
    named = {kind.endpoint: name for name in schemas if name.endswith("Resource") and (kind := by_type(name))}
    assert named.keys() == KINDS.keys()
    resources = [filled(schemas, schemas[name]) | {"resourceType": name} for name in named.values()]
    assert load(place, *resources, visit("new", MORNING, 9, smell=3)).status == "written"
    assert [field for field, reason in reasons(place) if reason == "unknown_field"] == ["smell"]
    assert {type_ for (type_,) in place.rows("select type from dairy.stated_events")} == set(model.EVENT_TYPES)


def test_a_collection_as_real_servers_write_it(place):
    calving = {"Animal": {"Scheme": "eu.bovine", "Id": "NL 6802 5082 9"}, "EventDateTime": "2025-01-09T22:00:00Z"}
    page = json.dumps({"View": {"TotalItems": 7}, "Member": [calving | {"DamParity": 3}, 5]}, indent=1)
    arguments = {"adapter": "dairy.icar_ade", "tenant": "farm", "options": ade.ZONE}
    place.load("\ufeff" + page.replace("\n", "\r\n"), None, name="page.json", **arguments)
    query = "select subject, type, day, lactation_number from dairy.stated_events"
    assert lines(place, query) == ["official:NL680250829 calving 2025-01-10 3"]
    assert reasons(place) == [(None, "not_an_object")]


def test_another_farms_resources_are_kept_out(place):
    here, there = (visit(id_, MORNING, 9, location={"scheme": "fi.herd-id", "id": id_}) for id_ in "12")
    assert "--option location=" in load(place, here, there).error
    load(place, here, there, location="1")
    assert (stored(place)["sessions"], reasons(place)) == (1, [(None, "other_location")])


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ('{"errors": [{"title": "Forbidden"}]}', "Forbidden"),
        ('{"member": [{"animal": {"scheme": "a", "id": "1"}}]}', "--option resource=drying-offs"),
        ('{"member": [{"id": "1"', "Fetch it again"),
        ('{"rows": []}', "no `member` list"),
    ],
)
def test_what_is_no_page_stops_with_the_next_step(place, page, message):
    report = place.load(page, None, name="page.json", adapter="dairy.icar_ade", tenant="farm", options=ade.ZONE)
    assert report.status == "failed" and message in report.error
