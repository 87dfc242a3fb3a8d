import re
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import shapely
from support.little_map import as_xml, line, way
from support.motorways import SHORT, Journey, exact_matches, highways, journeys, matches, ways_frame
from support.needs import ROOT, public_data

from intakt.packs.roads.lums.matching import UnmatchedError, match, roads_for
from intakt.packs.roads.lums.network import Network


def legs(ways, *points):
    places = shapely.get_coordinates(shapely.from_wkt(line(*points)))
    return match(places, Network(roads_for([places], [ways_frame(ways)])))


def path(ways, *points):
    """The ids of the ways, negative where they are driven against the order of their nodes."""
    return [leg.way_id if leg.forward else -leg.way_id for leg in legs(ways, *points)]


@pytest.fixture(scope="module")
def sydney():
    return {year: highways(public_data(f"roads/osm/sydney_cbd_{year}.osm.pbf")) for year in (2020, 2023)}


def found_in(ways, least=0, **kind):
    made = journeys(ways, seed=0, **kind)
    return exact_matches(made, matches(ways_frame(ways), made), least)


@pytest.mark.parametrize("year", [2020, 2023])
def test_every_clean_motorway_path_is_found(sydney, year):
    assert found_in(sydney[year], noise=0) == 200


def test_nine_in_ten_noisy_motorway_paths_are_found(sydney):
    # A set of 200 varies by 2 points from seed to seed. benchmarks/matching.py tries more, and the older map.
    assert found_in(sydney[2023], noise=5) >= 180


@pytest.mark.long
@pytest.mark.parametrize(("year", "least"), [(2020, 880), (2023, 900)])
def test_noisy_paths_that_start_and_end_anywhere(sydney, year, least):
    # A set of 1,000 varies by 10 from seed to seed, and the older map's mean is 900.
    assert found_in(sydney[year], SHORT, noise=5, ends_anywhere=True, count=1000) >= least


def test_the_measure_forgives_only_short_ways():
    journey = Journey({1: 14, 2: 100, 3: 16}, None)
    found = [{2: 100, 3: 9}, {1: 20, 2: 100, 3: 20, 4: 14}, {1: 14, 2: 100}, {2: 100, 3: 16, 4: 15}, {}]
    assert [exact_matches([journey], [ways], SHORT) for ways in found] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("north", [0, 3], ids=["clean", "noisy"])
def test_each_way_has_the_metres_that_the_line_covers(north):
    ways = [way(1, 0, 200), way(2, 200, 300, 400), way(3, 400, 600), way(4, 300, (300, 90))]
    for easts, covered in [((130, 250, 440), [70, 200, 40]), ((4, 250, 595), [196, 200, 195]), ((220, 330), [110])]:
        found = legs(ways, *((east, north) for east in easts))
        assert [leg.covered for leg in found] == pytest.approx(covered, abs=0.3)


def test_the_benchmark_takes_a_map_as_it_comes(tmp_path):
    """It has a way of one node, one that the extract cut, and motorways with no `oneway` or a reversed one."""
    ways = [way(1, 0, 200), way(2, 400, 200, oneway="-1"), way(3, 400, 600, oneway="no"), way(4, 600), way(5, 0, 0)]
    cut = f'<way id="6"><nd ref="{ways[0].nodes[0]}"/><nd ref="7"/><tag k="highway" v="motorway"/></way>'
    (tmp_path / "map.osm").write_text(as_xml(ways, cut).replace("<osm>", '<osm version="0.6">'))
    command = [sys.executable, ROOT / "benchmarks/matching.py", tmp_path / "map.osm", "--seeds", "1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "whole ways, noise 0 m: 100.0% exact" in printed and "ends anywhere, noise 5 m" in printed
    with pytest.raises(ValueError, match="no two connected ways"):
        journeys(ways[:1], seed=0, noise=0)


def test_a_real_trace_gives_the_streets_that_graphhopper_expects():
    ways = highways(public_data("roads/matching/graphhopper_issue70.osm.gz"))
    trace = public_data("roads/matching/graphhopper_issue70.gpx").read_text()
    places = np.array(re.findall(r'lat="(.+?)" lon="(.+?)"', trace), float)[:, ::-1]
    names = {way.id: way.tags.get("name") for way in ways}
    legs = match(places, Network(roads_for([places], [ways_frame(ways)])))
    streets = [name for name, _ in groupby(names[leg.way_id] for leg in legs)]
    assert streets == ["Милана Видака", "Бранка Радичевића", "Здравка Челара"]


def test_the_farther_carriageway_wins_if_the_nearer_runs_the_other_way():
    ways = [way(1, (0, 20), (300, 20)), way(2, 300, 0)]
    assert path(ways, (0, 2), (150, 2), (300, 2)) == [1]
    assert path(ways, (300, 18), (150, 18), (0, 18)) == [2]


@pytest.mark.parametrize(
    ("tags", "along", "against"),
    [
        ({}, True, False),
        ({"oneway": "no"}, True, True),
        ({"oneway": "-1"}, False, True),
        ({"oneway": "reversible"}, True, True),
        ({"highway": "primary"}, True, True),
        ({"highway": "primary", "oneway": "yes"}, True, False),
        ({"highway": "primary", "junction": "roundabout"}, True, False),
        ({"highway": "footway"}, False, False),
    ],
)
def test_tags_say_which_way_a_road_is_driven(tags, along, against):
    for allowed, points, way_id in [(along, (0, 150, 300), 1), (against, (300, 150, 0), -1)]:
        if allowed:
            assert path([way(1, 0, 300, **tags)], *points) == [way_id]
        else:
            with pytest.raises(UnmatchedError):
                path([way(1, 0, 300, **tags)], *points)


def test_the_path_is_connected_though_a_point_lies_on_another_road():
    assert path([way(1, 0, 200), way(2, 200, 400), way(3, (150, 9), (250, 9))], 0, 100, (200, 9), 300, 400) == [1, 2]


def test_ways_between_distant_points_are_filled_in():
    assert path([way(n + 1, 100 * n, 100 * n + 100) for n in range(20)], 150, 1850) == list(range(2, 20))


def test_an_even_pace_shows_that_the_first_point_fell_behind():
    ways = [way(1, 0, 10), way(2, 10, 620)]
    assert path(ways, (3, 3), *((east, 3) for east in range(50, 620, 40)), 620) == [2]
    assert path(ways, (3, 3), *((east, 3) for east in (50, 200, 240, 500)), 620) == [1, 2]


def test_a_line_between_two_roads_stays_on_its_way_past_a_junction():
    ways = [way(1, 0, 200, 400, 600), way(2, 200, (230, 5), (600, 5)), way(3, 600, 700)]
    assert path(ways, 20, (120, 3), (300, 3), (380, 3)) == [1]
    assert path(ways, 20, (120, 3), *((east, 8) for east in (260, 300, 390, 430, 500))) == [1, 2]


def test_a_point_just_before_the_last_still_tells_the_branch():
    ways = [way(1, 0, 200), way(2, 200, (220, 4), (400, 4)), way(3, 200, (220, -4), (400, -4))]
    for north, branch in [(7, 2), (-7, 3)]:
        assert path(ways, 20, (130, 3), (260, north), (270, -north / 7)) == [1, branch]


def test_a_motorway_is_not_taken_to_end_where_the_roads_near_the_line_do():
    ways = [way(1, 0, 200), way(2, 200, 5000), way(3, 5000, 5200), way(4, 200, (300, 50))]
    places = shapely.get_coordinates(shapely.from_wkt(line(0, 100, 250)))
    roads = roads_for([places], [ways_frame(ways)])
    assert roads.select("way_id", "is_last").rows() == [(1, False), (2, False), (4, True)]


def test_a_ramp_ends_where_it_merges_into_the_middle_of_a_way():
    ways = [way(1, 0, 200, 400), way(2, 400, 600), way(3, (0, 40), 200)]
    places = shapely.get_coordinates(shapely.from_wkt(line(0, 250, 500)))
    assert roads_for([places], [ways_frame(ways)]).filter("is_last")["way_id"].to_list() == [2, 3]


def test_the_pace_tells_the_two_arms_of_a_hairpin_apart():
    ways = [way(1, 0, 10), way(2, 10, 320), way(3, 320, (320, 6), (0, 6))]
    # Its last two points lie on the way back, but nearer to the way out.
    points = [(east, 2) for east in (40, 90, 140, 190, 240, 290, 306, 276)]
    found = legs(ways, *points)
    assert {leg.way_id: leg.covered for leg in found} == pytest.approx({2: 280, 3: 50}, abs=10)


def test_a_dense_noisy_line_does_not_turn_back():
    chance = np.random.default_rng(0)
    points = [(east + chance.normal(0, 4), chance.normal(0, 4)) for east in range(0, 601, 3)]
    assert path([way(1, 0, 300, oneway="no"), way(2, 600, 300, oneway="no")], *points) == [1, -2]


@pytest.mark.parametrize(
    ("points", "why"),
    [
        ((0, (100, 80), 200), "no road is within 50 m of its point 2"),
        ((0, 100, 600), "no road leads on to its point 3"),
        ((0, 9000), "more than 5,000 m apart"),
    ],
)
def test_an_unmatched_line_says_why(points, why):
    with pytest.raises(UnmatchedError, match=why):
        path([way(1, 0, 200), way(2, 400, 600)], *points)
