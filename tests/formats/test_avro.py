import io
import json
import random
import zlib
from datetime import date
from decimal import Decimal

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.binary_formats import public_file, public_files, read, refusal, refused_when_garbled
from support.protobuf import varint

from intakt import limits

MARKER = b"0123456789abcdef"
WORDS = st.sampled_from(["", "a", '"\\', "é🐄", "x" * 63, "x" * 64])


def record(**types):
    return {"type": "record", "name": "Row", "fields": [{"name": name, "type": t} for name, t in types.items()]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def avro(schema, rows, **settings):
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, sync_marker=MARKER, **settings)
    return file.getvalue()


def long(number):
    return varint(number << 1 ^ number >> 63)


def with_block(schema, count, block, codec="null"):
    return avro(schema, [], codec=codec) + long(count) + long(len(block)) + block + MARKER


def test_public_files_give_their_rows_and_values():
    for name, data, wanted in public_files("avro"):
        columns = read("avro", data)
        assert list(columns) == wanted["columns"], name
        assert {len(texts) for texts in columns.values()} == {wanted["rows"]}, name
        if "values" in wanted:
            rows = [json.loads(line) for line in public_file(wanted["values"]).splitlines()]
            assert columns == {field: [str(row[field]) for row in rows] for field in columns}, name
    assert read("avro", public_file("avro/alltypes_plain.avro")) == {
        field: [f"{text}+00" for text in texts] if field == "timestamp_col" else texts
        for field, texts in read("parquet", public_file("parquet/alltypes_plain.parquet")).items()
    }


def test_durations_keep_their_months(place):
    place.load(public_file("avro/duration_uuid.avro"), name="a.avro")
    assert place.types() == {"duration_field": "interval", "uuid_field": "uuid"}
    assert place.texts("duration_field") == [
        "1 mon 15 days 00:00:00.5", "5 days 00:00:02.5", "2 mons", "1 year 31 days 00:00:00.999",
    ]  # fmt: skip


def test_every_type_arrives_exactly(place):
    huge = "-" + "9" * 50 + ".010"
    money, at = logical("bytes", "decimal", precision=60, scale=3), logical("long", "timestamp-nanos")
    inner = record(f="float", m=money, at=at, raw="bytes", d=logical("int", "date")) | {"name": "Inner"}
    cases = {
        "n": ("long", -(2**63), "bigint", str(-(2**63))),
        "f": ("float", 0.1, "real", "0.1"),
        "nan": ("double", float("nan"), "double precision", "NaN"),
        "money": (money, Decimal(huge), "numeric", huge),
        "at": (at, 1_000_001_001, "timestamptz", "1970-01-01 00:00:01.000001+00"),
        "far": (logical("long", "local-timestamp-millis"), 253_402_300_800_000, "timestamp", "10000-01-01 00:00:00"),
        "day": (logical("int", "date"), -1, "date", "1969-12-31"),
        "clock": (logical("long", "time-micros"), 1, "time", "00:00:00.000001"),
        "odd": (logical("string", "unheard-of"), "2024-01-01", "text", "2024-01-01"),
        "breed": ({"type": "enum", "name": "Breed", "symbols": ["A", "B"]}, "B", "text", "B"),
        "either": (["null", "string", logical("int", "date")], date(2024, 1, 2), "date", "2024-01-02"),
        "inner": (
            inner, {"f": 0.1, "m": Decimal("1.5"), "at": 1, "raw": b"\0", "d": 0}, "jsonb",
            r'{"d": "1970-01-01", "f": 0.1, "m": 1.500, "at": "1970-01-01 00:00:00.000000001+00", "raw": "\\x00"}',
        ),
    }  # fmt: skip
    schema = record(**{name: case[0] for name, case in cases.items()})
    report = place.load(avro(schema, [{name: case[1] for name, case in cases.items()}]), name="a.avro")
    assert place.types() == {name: case[2] for name, case in cases.items()}
    assert place.texts(*cases) == [tuple(case[3] for case in cases.values())]
    assert [notice for notice in report.notices if "cut" in notice]


def test_an_explicit_null_is_not_the_default():
    schema = record() | {"fields": [{"name": "a", "type": ["int", "null"], "default": 5}]}
    assert read("avro", with_block(schema, 2, long(1) + long(0) + long(7))) == {"a": [None, "7"]}


def test_a_value_that_cannot_be_stored_is_a_skip(place):
    schema = record(word="string", clock=logical("int", "time-millis"), at=logical("long", "timestamp-millis"))
    block = long(1) + b"\xe9" + long(-1) + long(2**63 - 1) + long(1) + b"a" + long(1) + long(0)
    place.load(with_block(schema, 2, block), name="a.avro")
    assert place.texts("word", "clock", "at") == [(None,) * 3, ("a", "00:00:00.001", "1970-01-01 00:00:00+00")]
    assert [field for _, field, _, _ in place.skips()] == ["at", "clock", "word"]


def test_names_resolve_in_their_namespace_and_may_recur():
    other = {"type": "fixed", "name": "other.Row", "size": 1}
    schema = record(a=other, b="other.Row", next=["null", "Row"]) | {"namespace": "farm"}
    rows = [{"a": b"a", "b": b"b", "next": {"a": b"c", "b": b"d", "next": None}}]
    assert read("avro", avro(schema, rows))["next"] == [r'{"a":"\\x63","b":"\\x64","next":null}']


def test_a_root_that_is_no_record_and_blocks_that_state_their_size():
    block = long(-2) + long(2) + long(1) + long(2) + long(1) + long(3) + long(0)
    assert read("avro", with_block({"type": "array", "items": "int"}, 1, block)) == {"value": ["[1,2,3]"]}


@settings(max_examples=30)
@given(st.lists(st.dictionaries(WORDS, st.lists(st.none() | st.integers(-(2**63), 2**63 - 1) | WORDS))))
def test_nested_values_come_back_as_another_library_wrote_them(values):
    schema = record(a={"type": "map", "values": {"type": "array", "items": ["null", "long", "string"]}})
    assert list(map(json.loads, read("avro", avro(schema, [{"a": value} for value in values]))["a"])) == values


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_records_that_span_the_chunks_of_a_block(codec, monkeypatch):
    monkeypatch.setattr("intakt.formats.avro.container.CHUNK_BYTES", 50)
    chance = random.Random(1)
    rows = [{"a": chance.randbytes(n % 90).hex() * 3, "b": n / 7} for n in range(300)]
    data = avro(record(a="string", b="double"), rows, codec=codec)
    assert read("avro", data) == {field: [str(row[field]) for row in rows] for field in "ab"}
    assert "not a whole Avro file" in refusal("avro", data[:-20])


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_a_damaged_file_is_refused(codec):
    rows = [{"a": [str(n)], "b": None} for n in range(50)]
    data = avro(record(a={"type": "array", "items": "string"}, b=["null", "int"]), rows, codec=codec)
    assert refused_when_garbled("avro", data, tries=30) > 10


def test_a_file_cut_anywhere_in_its_header_or_block_is_refused():
    data, header = avro(record(a="string"), [{"a": "x"}] * 3), avro(record(a="string"), [])
    for end in set(range(len(data))) - {len(header)}:
        assert "not a whole Avro file" in refusal("avro", data[:end])
    assert "left over" in refusal("avro", with_block(record(a="int"), 1, long(1) + long(2)))
    assert "past the end" in refusal("avro", with_block(record(a="int"), 2, long(1)))


def test_input_past_a_limit_is_refused():
    nulls = record(a={"type": "array", "items": "null"})
    assert "position 1 is larger" in refusal("avro", with_block(nulls, 1, long(2**60) + long(0)))
    assert "--max-unpacked-bytes" in refusal("avro", with_block(record(a="null"), 2**60, b""))
    wide = zlib.compress(long(2**40) + bytes(limits.RECORD_BYTES + 1), 1, -15)
    assert "position 1 is larger" in refusal("avro", with_block(record(a="bytes"), 1, wide, "deflate"))
    many = avro(record(a="string"), [{"a": "x" * 1000}] * 200, codec="deflate")
    assert "--max-unpacked-bytes" in refusal("avro", many, max_unpacked_bytes=10**5)
    for depth in (limits.NESTING + 1, 100_000):
        chain = with_block(record(next=["null", "Row"]), 1, long(1) * depth + long(0))
        assert "nested deeper" in refusal("avro", chain)
    assert "1,500 columns" in refusal("avro", avro(record(**{f"c{n}": "int" for n in range(1501)}), []))
