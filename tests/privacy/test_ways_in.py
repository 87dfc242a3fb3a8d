"""Forgetting and masks for what is no plain file. Each of the subject's values has the word `zebra`."""

import json

import pytest
from support.exports import load
from support.little_map import as_xml, way
from support.remains import assert_sound, holding, reads

from intakt.formats.segment import file as segment_file
from intakt.formats.segment.file import Envelope, Message

pytestmark = pytest.mark.long
EVENTS = [
    {"op": "c", "after": {"id": 1, "mail": "ann@example.org"}},
    {"op": "c", "after": {"id": 7, "mail": "zebra@old.org"}},
    {"op": "u", "before": {"id": 7, "mail": "zebra@old.org"}, "after": {"id": 7, "mail": "zebra@example.org"}},
    {"op": "d", "before": {"id": 7, "mail": "zebra@example.org"}},
]


def take_events(place):
    for number, event in enumerate(EVENTS):
        key = json.dumps({"id": (event.get("after") or event["before"])["id"]}).encode()
        other = Message(json.dumps({"op": "c", "after": {"id": 10 + number, "mail": "x"}}).encode(), "t")
        content = segment_file.encode(Envelope(number), [Message(json.dumps(event).encode(), "t", key), other])
        assert place.load(content, name=f"{number}.segment", options={"change_events": "debezium"}).error is None


def assert_forgets(place, new_database, dataset, subject, **arguments):
    before = reads(place, query := f"select * from {dataset}")
    wanted = {write: [row for row in rows if "zebra" not in repr(row).lower()] for write, rows in before.items()}
    place.api.forget(dataset, subject, **arguments)
    assert wanted != before and reads(place, query).items() >= wanted.items()
    assert holding(place, "zebra", "ZEBRA") == []
    assert_sound(place, new_database())


def test_change_events_lose_the_subject_s_earlier_images_and_deletion(place, new_database):
    place.declare("{key: [id]}")
    take_events(place)
    assert_forgets(place, new_database, "t", {"mail": "zebra@example.org"})


def test_a_mask_covers_the_earlier_image_in_a_change_event(place, new_database):
    place.declare("{key: [id], columns: {mail: {mask: hash}}}")
    take_events(place)
    assert holding(place, "zebra") == [] and place.texts("id") == ["1", "10", "11", "12", "13"]
    assert_sound(place, new_database())


def test_an_adopted_table_s_first_rows_lose_them(place, new_database):
    place.execute("create table t (id integer primary key, mail text); insert into t values (1, 'a'), (7, 'zebra')")
    place.api.adopt("t")
    place.load("id,mail\n7,zebra@example.org\n1,b\n")
    assert_forgets(place, new_database, "t", {"id": 7})


def test_a_map_loses_one_way(place, new_database):
    place.load(as_xml([way(1, 0, 100, name="Elm"), way(7, 200, 300, name="zebra drive")]), name="a.osm", key="id")
    assert_forgets(place, new_database, "t", {"id": 7})


def test_an_adapter_s_datasets_and_all_that_follows_lose_an_animal(place, new_database):
    head = "id,animal,time,type,unit,value\n"
    for number in range(2):
        rows = (f"{cow}{number},{cow},2025-05-0{number + 1} 18:00,body_weight,kg,600\n" for cow in ("51", "zebra9"))
        assert load(place, "entries", (f"{number}.csv", head + "".join(rows))).error is None
    [(subject,)] = place.rows("select distinct subject from dairy.observations where subject ~* 'zebra'")
    assert_forgets(place, new_database, "dairy.observations", {"subject": subject}, tenant="hill")
