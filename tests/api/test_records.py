"""`load` takes any iterable of records, an address, and a cursor that commits with them."""

import sqlite3
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pandas
import psycopg
import pydantic
import pytest
from support.minio import running_minio
from support.web import reply, serving

from intakt import InputError, IntaktError, LoadError
from intakt.parse.producer import Parse

EXACT = {
    "id": 1,
    "price": Decimal("12345678901234567890.10"),
    "big": 10**40 + 1,
    "ratio": 0.1,
    "at": datetime(2025, 4, 3, 10, 30, 0, 123456, tzinfo=UTC),
    "local": datetime(2025, 4, 3, 10, 30),
    "day": date(2025, 4, 3),
    "clock": time(10, 30),
    "took": timedelta(days=1, microseconds=1),
    "raw": b"\x00\xff",
    "uuid": UUID(int=7),
    "code": '007\n"',
    "ok": True,
}


def test_every_value_stays_exact(place):
    rows = ({**EXACT, "id": number} if number % 2 else {"id": number} for number in range(1, 301))
    (report,) = place.api.load(rows, "t", key="id")
    assert (report.new, report.skipped_values) == (300, 0)
    assert place.execute(f"select {', '.join(EXACT)} from t where id = 1") == [tuple(EXACT.values())]
    assert "12345678901234567890.10" in place.api.why("t", {"id": 299})[0].original
    assert place.api.load([EXACT], "t")[0].unchanged == 1 and not place.api.verify(deep=True).problems


class Colour(Enum):
    RED = "red"


@dataclass
class Part:
    price: Decimal


@dataclass(slots=True)
class Order:
    id: int
    colour: Colour
    parts: list


class Model(pydantic.BaseModel):
    id: int
    colour: Colour
    parts: list[Part]


def test_records_may_be_of_any_kind_and_come_in_pages(place):
    def rows():
        parts, reused = [Part(Decimal("1.50"))], {"colour": "red"}
        yield Order(1, Colour.RED, parts)
        yield [Model(id=2, colour=Colour.RED, parts=parts), namedtuple("Row", "id colour parts")(3, "red", parts)]
        for id_ in (4, 5):
            reused |= {"id": id_, "parts": parts}
            yield reused
        parts.clear()

    place.api.load(rows(), "t", key="id", name="orders.csv")
    assert place.texts("id", "colour", "parts") == [(str(id_), "red", '[{"price": 1.50}]') for id_ in range(1, 6)]


def test_equal_records_undo_what_came_in_between(place):
    place.api.load([{"id": 1, "n": 1, "at": pandas.NaT}], "t", key="id")
    place.load("id,n\n1,2\n")
    place.api.load([{"id": 1, "n": 1, "at": pandas.NaT}], "t")
    assert place.texts("n", "at") == [("1", None)]


def test_a_databases_cursor_loads_as_it_is(place):
    other = sqlite3.connect(":memory:")
    place.api.load(other.execute("select 1 as id, 'a' as name"), "t", key="id")
    other.row_factory = sqlite3.Row
    place.api.load(other.execute("select 2 as id, 'b' as name"), "t")
    with psycopg.connect(place.url) as db:
        place.api.load(db.execute("select 3 as id, 'c' as name"), "t")
    assert place.texts("id", "name") == [("1", "a"), ("2", "b"), ("3", "c")]


def test_an_absent_field_is_not_a_null_in_a_partial_update(place):
    place.declare("{key: id, partial: true}")
    place.api.load([{"id": 1, "a": "x"}, {"id": 2, "a": "x"}], "t")
    place.api.load([{"id": 1}, {"id": 2, "a": None}], "t")
    assert place.texts("id", "a") == [("1", "x"), ("2", None)] and place.api.load([], "t")[0].error is None


@pytest.mark.parametrize(
    ("rows", "words"),
    [([(1, 2)], "no names"), ([{"a": 1}, {"a": object()}], "'a' of record 2"), ([{"a": "\ud800"}], "broken_unicode")],
)
def test_what_cannot_be_stored_is_named_and_nothing_is(place, rows, words):
    with pytest.raises(InputError, match=words):
        place.api.load(rows, "t")
    assert not place.api.log()


def sync(place, latest, fails=False, **arguments):
    cursor = place.api.cursor("t", initial=datetime(2025, 1, 1, tzinfo=UTC))

    def rows():
        for day in range(cursor.value.day + 1, latest + 1):
            cursor.value = cursor.value.replace(day=day)
            yield {"day": day}
        if fails:
            raise ConnectionResetError("the script's own")

    place.api.load(rows(), "t", cursor=cursor, **arguments)


def test_a_scripts_cursor_commits_with_its_records(place, monkeypatch):
    sync(place, 3)
    with pytest.raises(ConnectionResetError):
        sync(place, 5, fails=True)
    sync(place, 5, dry_run=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Parse, "entry", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        sync(place, 4)
    sync(place, 6)
    sync(place, 6)
    assert place.execute("select day::int from t order by 1") == [(day,) for day in range(2, 7)]
    place.api.drop_dataset("t")
    assert place.api.cursor("t").value is None


def test_of_two_scripts_that_read_from_one_place_only_the_first_commits(place):
    first, second = place.api.cursor("t"), place.api.cursor("t")
    first.value = second.value = {"page": 2}
    place.api.load([{"n": 1}], "t", cursor=first)
    with pytest.raises(IntaktError, match="another process has read further"):
        place.api.load([{"n": 1}], "t", cursor=second)
    assert place.texts("n") == ["1"] and place.api.cursor("t").value == {"page": 2}


def test_an_address_loads_like_a_file(place):
    pages = {"/a.csv": reply("id,name\n1,Zoë\n".encode("cp1252"), Content_Type="text/csv; charset=windows-1252")}
    pages |= {"/rows": [{"id": 2, "name": "b"}], "/page": {"data": [{"id": 3}], "has_more": True}}
    with serving(lambda asked: pages.get(asked.path) or reply(status=404)) as web:
        place.api.load([f"{web.url}/a.csv?sig=s3cret", f"{web.url}/rows?region=north"], "t", key="id")
        assert place.api.load(f"{web.url}/a.csv?sig=other", "t")[0].status == "duplicate"
        for path, words in (("/page", "has_more: true"), ("/absent", "answered 404")):
            with pytest.raises(InputError, match=words):
                place.api.load(web.url + path, "t")
    assert place.texts("id", "name") == [("1", "Zoë"), ("2", "b")] and "s3cret" not in place.stored_text()


@pytest.mark.long
def test_objects_of_a_bucket_load_by_name_or_by_glob(place, monkeypatch):
    with running_minio(place.folder / "minio") as minio:
        for name, value in minio.env.items():
            monkeypatch.setenv(name, value)
        bucket = minio.new_bucket()
        for id_, key in enumerate(["a.csv", "in/shop=north/b.csv", "in/shop=south/b.csv", "in/c.txt"]):
            minio.client().put_object(Bucket=bucket.removeprefix("s3://"), Key=key, Body=f"id,n\n{id_},1\n")
        place.api.load([f"{bucket}/a.csv", f"{bucket}/in/*/*.csv"], "t", key="id")
        with pytest.raises(LoadError, match="404"):
            place.api.load(f"{bucket}/absent.csv", "t")
    assert place.texts("id", "shop") == [("0", None), ("1", "north"), ("2", "south")]
