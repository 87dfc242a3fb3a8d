"""Rows that share a source id."""

import re

import pytest
from support.needs import ROOT

from intakt import IntaktError

WEST, EAST = "LINESTRING (145 -37.8, 145.1 -37.8)", "LINESTRING (145.1 -37.8, 145.2 -37.8)"
HEAD = "id,road,days,starts,ends,tow_away,wkt\n"
HOURS = [f'C1,,Mon-Fri,4pm,7 PM,no,"{WEST}"\n', f'C1,Punt Rd,Mon-Fri,7am,9.30am,yes,"{WEST}"\n']
OTHER = f'C2,High St,Sat,10:00,24:00,,"{EAST}"\n'


def test_a_clearway_keeps_all_its_hours(roads, place):
    assert roads.load("clearways", "".join([HEAD, *HOURS, HOURS[0], OTHER]))["clearways"] == (2, 0, 0)
    assert place.texts("source_id", "road", "weekdays", "starts", "wkt", dataset="roads.clearways") == [
        ("C1", "Punt Rd", "[1, 2, 3, 4, 5]", None, WEST),
        ("C2", "High St", "[6]", "10:00:00", EAST),
    ]
    (query,) = re.findall(r"```sql\n(.+?)```", (ROOT / "docs/reference/roads.md").read_text(), re.S)
    assert place.rows(f"select source_id, starts::text, ends::text, weekdays, tow_away from ({query}) hours") == [
        ("C1", "07:00:00", "09:30:00", [1, 2, 3, 4, 5], True),
        ("C1", "16:00:00", "19:00:00", [1, 2, 3, 4, 5], False),
        ("C2", "10:00:00", "24:00:00", [6], None),
    ]
    assert roads.load("clearways", "".join([HEAD, OTHER, *HOURS[::-1]]))["clearways"] == (0, 0, 0)
    assert roads.load("clearways", HEAD + HOURS[1] + OTHER)["clearways"] == (0, 1, 0)
    roads.check_sound()


def test_a_road_keeps_all_its_segments_and_each_bad_one_is_a_skip(roads, place):
    rows = [("A", EAST, "1.50"), ("B", WEST, "1.5"), ("A", "here", "1.5"), ("A", "there", "1.5")]
    text = "id,classification,wkt,km\n" + "".join(f'R,{kind},"{wkt}",{km}\n' for kind, wkt, km in rows)
    roads.load("declared_roads", text, raw={"columns": {"km": "numeric"}})
    ((wkt, kind, km, parts),) = place.rows("select wkt, classification, km, parts from roads.declared_roads")
    assert (wkt, kind, km) == (f"MULTILINESTRING ({WEST[11:]}, {EAST[11:]})", None, 1.5)
    assert [(part["classification"], part.get("wkt")) for part in parts] == [("A", EAST), ("A", None), ("B", WEST)]
    assert roads.skips("declared_roads") == [("not_a_geometry", "R: here"), ("not_a_geometry", "R: there")]


def test_a_device_has_a_position_only_if_its_parts_have_the_same(roads, place):
    roads.load("speed_signs", "id,lane,lon,lat\nA,1,145,-37\nA,2,,\nB,1,145,-37\nB,2,145.1,-37\n")
    assert place.texts("wkt", "longitude", dataset="roads.speed_signs") == [
        ("POINT (145 -37)", "145"),
        ("MULTIPOINT ((145 -37), (145.1 -37))", None),
    ]


def test_shapes_of_several_kinds_are_a_collection(roads, place):
    roads.load("ramps", f'id,wkt\nA,"{WEST}"\nA,POINT (145 -37)\n')
    assert place.texts("wkt", dataset="roads.ramps") == [f"GEOMETRYCOLLECTION ({WEST}, POINT (145 -37))"]


def test_a_key_of_ones_own_says_what_a_part_is(roads, place):
    own = {"datasets": {"roads.clearways": {"key": ["source_id", "starts"]}}}
    roads.configure("clearways", place.file("hours.csv", "".join([HEAD, *HOURS])))
    settings = (place.folder / "intakt.yaml").read_text() + f"datasets: {own['datasets']}\n"
    place.file("intakt.yaml", settings)
    with pytest.raises(IntaktError, match="have no key"):
        place.api.run_pipeline("clearways")
    records = "      records: {parameters: {parts_of: 'source_id, starts'}}\n"
    place.file("intakt.yaml", settings.replace("    steps:\n", "    steps:\n" + records))
    place.api.run_pipeline("clearways")
    assert place.texts("starts", dataset="roads.clearways") == ["16:00:00", "07:00:00"]
