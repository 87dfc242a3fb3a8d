"""Every ready pipeline from end to end, on made-up data."""

import json
import re
from pathlib import Path

import pytest
from support.little_map import as_xml, at, line, way
from support.needs import ROOT

from intakt import IntaktError
from intakt.packs.roads import pipelines

POINT, LINE = "POINT (145.1 -37.8)", "LINESTRING (145.1 -37.8, 145.2 -37.9)"
HOURS = {"days": ("text", "Mon-Fri"), "starts": ("time", "07:00:00"), "ends": ("time", "24:00:00")}
LANE, ENABLED = ("smallint", "2"), ("boolean", "true")
# For each pipeline its registry, a geometry, and each of its own columns with its type and a value.
FEATURES = {
    "scats_sites": ("devices", POINT, {"site_type": ("text", "INT"), "map_reference": ("text", "095")}),
    "streams_detectors": ("devices", POINT, {"link": ("text", "007"), "lane": LANE}),
    "streams_links": ("features", LINE, {"enabled": ENABLED, "order_on_path": ("integer", "3")}),
    "pump_stations": ("devices", POINT, {"pumps": ("smallint", "3"), "litres_per_second": ("numeric", "12.5")}),
    "weather_stations": ("devices", POINT, {"elevation_m": ("numeric", "-1.5"), "sensors": ("text", "wind")}),
    "addinsight_sites": ("devices", POINT, {"enabled": ENABLED}),
    "addinsight_links": ("features", LINE, {"from_site": ("text", "1"), "length_m": ("numeric", "850")}),
    "variable_message_signs": ("devices", POINT, {"lines": ("smallint", "3"), "sign_type": ("text", "RC3")}),
    "cctv_cameras": ("devices", POINT, {"bearing": ("numeric", "270"), "camera_type": ("text", "PTZ")}),
    "lane_use_signs": ("devices", POINT, {"link": ("text", "Streams:1"), "lane": LANE}),
    "speed_signs": ("devices", POINT, {"default_kmh": ("smallint", "80"), "lane": LANE}),
    "ramps": ("devices", LINE, {"metered": ENABLED, "lanes": LANE}),
    "ice_stations": ("devices", POINT, {"surface": ("text", "bridge deck")}),
    "clearways": ("features", LINE, {**HOURS, "tow_away": ENABLED}),
    "declared_roads": ("features", LINE, {"road_number": ("text", "2510"), "classification": ("text", "FW")}),
    "height_clearances": ("features", POINT, {"clearance_m": ("numeric", "4.30")}),
    "turn_restrictions": ("features", POINT, {**HOURS, "restriction": ("text", "no_right_turn")}),
}
OTHERS = {"scats_groups", "parking_restrictions", "parking_zone_segments", "osm", "lums_mapping"}


def test_every_pipeline_is_tested_and_documented():
    ready = {path.stem for path in Path(pipelines.__file__).parent.glob("[a-z]*.yaml")}
    assert ready == FEATURES.keys() | OTHERS
    assert ready == set(re.findall(r"^\| `roads\.(\w+)`", (ROOT / "docs/reference/roads.md").read_text(), re.M))


@pytest.mark.long
def test_each_feature_has_a_typed_target_and_an_id_of_its_own(roads, place):
    for name, (registry, wkt, columns) in FEATURES.items():
        values = [value for _, value in columns.values()]
        text = f'id,name,road,wkt,unused,{",".join(columns)}\n01,One,M1,"{wkt}",x,{",".join(values)}\n'
        counts = roads.load(name, text)
        assert counts[name] == (1, 0, 0) and roads.rerun_writes_nothing(name), name
        assert place.rows(f"select kind from roads.{registry} join roads.{name} using (id)") == [(name[:-1],)]
        stored = place.texts("source_id", "name", "road", "wkt", *columns, dataset=f"roads.{name}")
        assert stored == [("01", "One", "M1", wkt, *values)], name
        types = place.types(f"roads.{name}")
        assert [types[column] for column in columns] == [type_ for type_, _ in columns.values()], name
        assert "unused" not in types
    devices = " union ".join(f"select id from roads.{name}" for name in FEATURES if FEATURES[name][0] == "devices")
    assert place.rows(devices) == place.rows("select id from roads.devices")
    assert len(place.rows(devices)) == 11


def test_a_device_keeps_its_id_through_padding_leaving_and_returning(roads, place):
    mapping = {"columns": {"source_id": {"source": "Asset No"}, "road": {"constant": "M1"}}}
    query = "select source_id, id, _retired from roads.pump_stations"
    roads.load("pump_stations", "Asset No,pumps\nA,1\nB,2\nC,3\n", raw=mapping)
    first = place.rows(query)
    assert roads.load("pump_stations", "Asset No,pumps\nB\u00a0,2\n C,3\n", raw=mapping)["pump_stations"] == (0, 0, 1)
    assert place.rows(query) == [("A", first[0][1], True), *first[1:]]
    roads.load("pump_stations", "Asset No,pumps\nC,3\nB,2\nA,many\n", raw=mapping)
    assert place.rows(query) == first
    assert roads.skips("pump_stations") == [("not_a_number", "many")]
    roads.check_sound()


def test_an_unmapped_id_names_the_files_fields(roads):
    with pytest.raises(IntaktError, match=r"source_id.*Asset No"):
        roads.load("pump_stations", "Asset No,pumps\nA,1\n")


@pytest.mark.parametrize(
    ("name", "column"), [("scats_sites", "site_type"), ("cctv_cameras", "camera_type"), ("ramps", "ramp_type")]
)
def test_a_field_named_type_is_the_devices_type_unless_a_closer_one_is_there(roads, place, name, column):
    roads.load(name, "ID,OBJECTID,TYPE\nA,1,INT\n")
    assert place.texts("source_id", column, dataset=f"roads.{name}") == [("A", "INT")]
    roads.load(name, f"ID,type,{column.replace('_', ' ').title()}\nA,asset,POS\n")
    assert place.texts(column, dataset=f"roads.{name}") == ["POS"]
    roads.load(name, "ID,TYPE\nA,asset\n", raw={"columns": {"type": "text"}})
    assert place.texts(column, "type", dataset=f"roads.{name}") == [(None, "asset")]


def test_days_become_weekdays(roads, place):
    days = {"Mon-Fri": [1, 2, 3, 4, 5], "SAT, Sun": [6, 7], "Friday to Monday": [1, 5, 6, 7], "Tues & Thurs.": [2, 4]}
    days |= {"School days": None, "Mon-Fri, PH": None, "T": None}
    text = "zone,days\n1,\n" + "".join(f'1,"{written}"\n' for written in days)
    roads.load("parking_restrictions", text)
    assert dict(place.rows("select days, weekdays from roads.parking_restrictions")) == days | {None: None}
    assert roads.skips("parking_restrictions") == [("not_days", text) for text in ("Mon-Fri, PH", "School days", "T")]


def test_parking_segments(roads, place):
    roads.load("parking_zone_segments", "zone,segment,road\n1,10,A St\n1,11,B St\n")
    assert place.rows("select zone, segment, road from roads.parking_zone_segments") == [
        ("1", "10", "A St"),
        ("1", "11", "B St"),
    ]


def test_intersection_groups_refer_to_sites(roads, place):
    groups = "group,name,site\nG1,Hoddle,1\nG1,,2\nG2,Punt,2\nG2,Punt,9\n"
    with pytest.raises(IntaktError, match=r"roads\.scats_sites"):
        roads.load("scats_groups", groups)
    roads.load("scats_sites", "site_no,site_name\n2,Two\n1,One\n")
    roads.load("scats_groups", groups)
    members = """select g.name as group, s.name from roads.scats_group_sites
                 join roads.scats_groups g on g.id = group_id join roads.scats_sites s on s.id = site_id"""
    assert place.rows(members) == [("Hoddle", "One"), ("Hoddle", "Two"), ("Punt", "Two")]
    assert roads.skips("scats_group_sites") == [("unknown_site", "site 9 of group G2")]


def test_a_map_with_faults(roads, place):
    heights = {1: "4.5", 2: "3 m", 3: "14'6\"", 4: "default", 5: "4,5"}
    more = """<node id="1" lon="0" lat="0"><tag k="highway" v="traffic_signals"/></node>
        <way id="8"><nd ref="1"/><nd ref="2"/><tag k="highway" v="road"/></way>
        <relation id="1"><tag k="type" v="restriction"/><tag k="restriction" v="no_u_turn"/>
        <member type="way" ref="1" role="from"/><member type="way" ref="2" role="via"/>
        <member type="way" ref="3" role="to"/></relation>"""
    ways = [way(n, 100 * n, 100 * n + 100, maxheight=height) for n, height in heights.items()]
    roads.load("osm", as_xml([*ways, way(9, 0, 0)], more), "osm")
    assert roads.skips("osm_ways") == [("invalid_geometry", "way 9"), ("missing_node", "way 8")]
    assert roads.skips("osm_signals") == [("zero_position", "node 1")]
    assert roads.skips("osm_height_clearances") == [("not_a_height", "4,5")]
    assert place.rows("select way_id from roads.osm_ways where wkt is null") == [(8,), (9,)]
    clearances = place.rows("select way_id, clearance_m::text from roads.osm_height_clearances")
    assert clearances == [(1, "4.5"), (2, "3"), (3, "4.4196"), (4, None), (5, None)]
    turns = "select restriction, from_ways, via_nodes, via_ways, to_ways from roads.osm_turn_restrictions"
    assert place.rows(turns) == [("no_u_turn", [1], [], [2], [3])]


@pytest.mark.long
def test_a_mapping_lists_each_gantrys_signs_and_what_the_link_covers(roads, place):
    roads.load("osm", as_xml([way(n + 1, 200 * n, 200 * n + 200) for n in range(4)]), "osm")
    roads.load("streams_links", f'id,wkt\n1,"{line(50, 408)}"\n2,"{line(408, 600)}"\n2,"{line(600, 730)}"\n')
    # The second gantry has one id for all its lanes.
    signs = [("A2", 1, 60, 4), ("A1", 1, 60, 0), ("G", 2, 420, 0), ("G", 2, 420, 4), ("far", 2, 30_000, 0)]
    lines = ("{},{},{},{}\n".format(name, link, *at(east, north)) for name, link, east, north in signs)
    roads.load("lane_use_signs", "id,link,lon,lat\n" + "".join(lines))
    roads.run("lums_mapping")
    assert place.rows("select way_id, sign, signs, round(covered_m) as m, round(way_m) from roads.lums_ways") == [
        (1, "A1", ["A1", "A2"], 150, 200),
        (2, "A1", ["A1", "A2"], 200, 200),
        (3, "G", ["G"], 192, 200),
        (4, "G", ["G"], 130, 200),
    ]
    ids = dict(place.rows("select source_id, id from roads.lane_use_signs"))
    assert place.rows("select sign_id, sign_ids from roads.lums_ways where way_id = 1") == [
        (ids["A1"], [ids["A1"], ids["A2"]])
    ]
    ((reason, text),) = roads.skips("lums_ways")
    assert reason == "too_far_from_link" and re.match(r"sign far: it is 29,2\d\d m from link 2", text)
    roads.check_sound()
    with pytest.raises(IntaktError, match=r"site_m is 'wide'\. Make it a number"):
        roads.run("lums_mapping", parameters={"site_m": "wide"})


def test_lums_mapping_follows_its_inputs_and_can_be_drawn(roads, place):
    def signs(*rows):
        lines = (f"{name},{link},{at(east)[0]},{at(east)[1]}\n" for name, link, east in rows)
        roads.load("lane_use_signs", "id,link,lon,lat\n" + "".join(lines))

    roads.load(
        "osm", as_xml([way(1, 0, 200), way(2, 400, 200, oneway="-1"), way(3, 400, 600), way(4, 600, 800)]), "osm"
    )
    links = {"L1": line(0, 300, 600), "L2": line(400, 800), "back": line(800, 0)}
    roads.load("streams_links", "id,wkt\n" + "".join(f'{name},"{wkt}"\n' for name, wkt in links.items()))
    steady = [("A", "L1", 5), ("C", "L2", 610), ("D", "L2", 660), ("E", "", 0), ("F", "back", 0)]
    signs(*steady, ("B", "L1", 380))
    assert roads.run("lums_mapping")["lums_ways"] == (4, 0, 0)
    query = """select way_id, s.source_id as sign, l.source_id, sequence, forward, pass from roads.lums_ways
               join roads.lane_use_signs s on s.id = sign_id join roads.streams_links l on l.id = link_id"""
    assert place.rows(query) == [
        (1, "A", "L1", 1, True, 1),
        (2, "B", "L1", 2, False, 2),
        (3, "B", "L1", 3, True, 1),
        (4, "C", "L2", 1, True, 1),
    ]
    assert [(reason, text.split(":")[0]) for reason, text in roads.skips("lums_ways")] == [
        ("link_not_matched", "sign F"),
        ("more_signs_than_ways", "sign D"),
        ("no_link", "sign E"),
    ]
    assert roads.rerun_writes_nothing("lums_mapping")

    (drawing,) = re.findall(
        r'intakt sql --json "(.+?)" > lums.geojson', (ROOT / "docs/reference/lums.md").read_text(), re.S
    )
    drawn = json.loads(place.cli("sql", "--json", drawing).stdout)
    lines = {feature["properties"].get("way"): feature["geometry"] for feature in drawn["features"]}
    assert (drawn["type"], len(drawn["features"])) == ("FeatureCollection", 4 + 6)
    assert lines[2] == {"type": "LineString", "coordinates": [list(at(200)), list(at(400))]}
    ((sign,),) = place.rows("select sign_geojson::text from roads.lums_ways where way_id = 2")
    assert json.loads(sign) == {"type": "Point", "coordinates": list(at(380))}

    signs(*steady)
    assert roads.run("lums_mapping")["lums_ways"] == (0, 2, 0)
    roads.check_sound()
