"""What messages become. A segment is loaded here as a file, which is the path that a feed's takes too."""

import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form
from hypothesis import given, settings
from hypothesis import strategies as st
from support import commands, protobuf
from support.samples import content_of

from intakt.formats.segment import file as segment_file
from intakt.formats.segment.file import Envelope, Message
from intakt.formats.segment.reader import Segment
from intakt.schema.options import MessageColumns, Options
from intakt.schema.reading import Reading

RECEIVED = 1_750_000_000_000


def message(value, key=None, **facts):
    encoded = json.dumps(value).encode() if isinstance(value, dict) else value
    return Message(encoded, facts.pop("topic", "cows"), key.encode() if isinstance(key, str) else key, **facts)


def segment(messages):
    return segment_file.encode(Envelope(RECEIVED), [m if isinstance(m, Message) else message(m) for m in messages])


def take(place, *messages, **options):
    report = place.load(segment(messages), name="f.segment", options=options)
    assert report.status in ("written", "unchanged"), report.error
    return report


def reasons(place):
    return [skip.reason for skip in place.api.skips("t")]


def test_the_stored_form_is_as_documented():
    stored = b"INTAKT SEGMENT 1\n\x92\x81\xa8received\x05"
    stored += b"\x91\x99\xc4\x02{}\xa1t\xc4\x01k\x07\x01\x02\xa1i\x91\x92\xa1h\xc0\xc3"
    messages = [Message(b"{}", "t", b"k", 7, 1, 2, "i", [("h", None)], True)]
    assert segment_file.decode(stored) == (Envelope(5), messages)
    assert segment_file.encode(Envelope(5), messages) == stored


def test_the_quick_and_the_careful_way_give_the_same_records(place):
    place.declare("{key: [id]}")
    many = [{"id": n, "kg": n + 0.25, "name": f'é"{n}', "dry": n % 2 == 0} for n in range(300)]
    assert take(place, *many).new == 300
    again = take(place, *many[:150], b"{", *many[150:])
    assert (again.unchanged, again.skipped) == (300, 1)


POISONS = {
    "not_json": [b"", b'{"id": 1', b'{"id": 1}\n{"id": 2}', b"\0"],
    "not_utf8": [b'{"id": 1, "a": "\xff"}'],
    "not_an_object": [b"[1]", b"42", b"null"],
    "too_nested": [b'{"id": 1, "a": ' + b"[" * depth + b"]" * depth + b"}" for depth in (101, 100_000)],
    "too_many_fields": [json.dumps({"id": 1} | {f"f{n}": n for n in range(2000)}).encode()],
    "too_large": [b'{"id": 1, "a": "' + b"x" * (33 << 20) + b'"}'],
    "missing_key": [b"{}", b'{"id": null}'],
}


@pytest.mark.parametrize("reason", POISONS)
def test_a_first_segment_of_poison_blocks_nothing(place, reason):
    place.declare("{key: [id]}")
    take(place, *POISONS[reason])
    take(place, {"id": 5, "kg": 1.5}, *POISONS[reason])
    assert place.rows("select id, kg from t") == [(5, Decimal("1.5"))]
    assert reasons(place) == [reason] * 2 * len(POISONS[reason])


@pytest.mark.long
def test_odd_fields_block_nothing_in_a_dataset_without_a_key(place):
    take(place, {})
    take(place, {"": 1, "_hash": 2, "a\0": "b\0", "x" * 300: 1, "\ud800": "\ud800", "ctid": 1, "A b": 1, "a_b": 2})
    for round_ in range(5):
        take(place, *({f"sensor_{round_}_{n}": n} for n in range(350)))
    take(place, {"a_b": 7})
    assert place.rows("select count(*) from t") == [(1753,)]


def test_a_value_in_doubt_is_a_skip_until_an_option_settles_it(place):
    place.declare("{key: [id], columns: {kg: numeric, day: date}}")
    take(place, {"id": 1, "kg": "1,234", "day": "03/04/2025"}, {"id": 2, "kg": "1.234", "day": "2025-04-03"})
    take(place, {"id": 3, "kg": "1,5", "day": "25/04/2025"})
    take(place, {"id": 4, "kg": "2.500"})
    assert place.texts("kg", "day") == [(None, None), ("1.234", "2025-04-03"), (None, None), ("2.500", None)]
    assert set(reasons(place)) == {"needs_decimal_option", "needs_date_order_option"}
    take(place, {"id": 3, "kg": "1,5", "day": "03/04/2025"}, decimal=",", date_order="dmy")
    assert place.texts("kg", "day")[-1] == ("1.5", "2025-04-03")


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
VALUES = st.none() | st.binary(max_size=12) | JSON.map(lambda value: json.dumps(value).encode())


@settings(max_examples=60)
@given(st.lists(st.tuples(VALUES, VALUES, st.none() | st.integers(-(2**63), 2**63 - 1)), min_size=1, max_size=6))
def test_every_message_is_a_row_or_a_skip(stated):
    wanted = MessageColumns(facts=("$key", "$time", "$headers"), keyed=True, key=(("id",),))
    content = content_of(segment([message(v, key, time=time, headers=[("h", key)]) for v, key, time in stated]))
    reading = Reading("f.segment", Options(message_columns=wanted))
    rows = [position for batch in Segment().read(content, reading) for position in batch.positions]
    skipped = [position for skips in reading.take_skips() for position in skips.filter(scope="row")["position"]]
    assert sorted(rows + skipped) == list(range(1, len(stated) + 1))
    assert Segment().original(content, reading, 1)


def test_facts_fill_columns_and_why_shows_the_message(place):
    sources = {name: {"source": f"${name}"} for name in ("topic", "key", "time", "partition", "offset", "id")}
    place.declare(json.dumps({"key": ["topic", "key"], "columns": sources | {"unit": {"path": "$headers.unit"}}}))
    facts = {"time": 1_700_000_000_123, "partition": 3, "offset": 41, "id": "m-1", "headers": [("unit", b"kg")]}
    take(place, message({"v": 1, "$topic": "forged"}, "007", **facts), message({"v": 2}, b"\xff\0", topic="barn"))
    assert place.rows('select topic, key, time, partition, "offset", id, unit, v from t') == [
        ("barn", "\\xff00", datetime.fromtimestamp(RECEIVED / 1000, UTC), None, None, None, None, 2),
        ("cows", "007", datetime(2023, 11, 14, 22, 13, 20, 123000, UTC), 3, 41, "m-1", "kg", 1),
    ]
    said = commands.run(place, "why", "t", "cows", "007").stdout
    assert "message 1" in said and 'topic="cows" partition=3 offset=41 key="007"' in said and '{"v": 1,' in said
    assert take(place, message(None, "007")).removed == 1
    assert not place.api.verify(deep=True).problems


def test_a_tombstone_removes_its_record_in_the_order_of_the_messages(place):
    place.declare("{key: [cow_id]}")
    take(place, *({"CowId": n} for n in range(1, 5)))
    take(place, message(None, "1"), {"CowId": 1, "v": 9}, {"CowId": 2}, message(None, "2"), message(None, "77"))
    take(place, message(None, '{"cowId": 3}'), message(None), message(None, "no number"))
    assert place.rows("select cow_id, v from t") == [(1, 9), (4, None)]
    assert [skip.scope for skip in place.api.skips("t")].count("row") == 2
    assert not place.api.verify(deep=True).problems


def test_a_tombstones_key_may_be_a_number_as_java_writes_it(place):
    place.declare("{key: [id], columns: {id: bigint}}")
    take(place, *({"id": n} for n in (-2, 24, 25, 70_000)))
    take(place, *(message(None, n.to_bytes(size, signed=True)) for n, size in ((-2, 8), (24, 8), (70_000, 4))))
    assert (place.texts("id"), reasons(place)) == (["25"], [])


@pytest.mark.parametrize(
    ("columns", "ids", "left", "skips"),
    [("{id: bytea}", ["\\x0000000000000018", "24"], ["\\x3234"], 0), ("{}", [24], ["24"], 1)],
)
def test_a_binary_key_is_no_number_unless_its_column_is_declared_as_one(place, columns, ids, left, skips):
    place.declare(f"{{key: [id], columns: {columns}}}")
    take(place, *({"id": id_} for id_ in ids))
    report = take(place, message(None, (24).to_bytes(8)))
    assert (place.texts("id"), report.skipped) == (left, skips)


def test_a_tombstone_is_a_skip_where_there_is_no_key(place):
    take(place, {"v": 1}, message(None, "1"))
    assert (place.texts("v"), reasons(place)) == (["1"], ["tombstone_without_key"])


def test_a_version_keeps_a_late_message_from_undoing_a_newer_one(place):
    place.declare("{key: [topic], version: at, columns: {topic: {source: $topic}, at: {source: $time}}}")
    for value, time in ((b"21.5", 2000), (b"19", 1000)):
        take(place, message(value, time=time), message_format="text")
    assert place.rows("select value from t") == [(Decimal("21.5"),)]


OLD = {"type": "record", "name": "Cow", "namespace": "farm", "doc": "x", "fields": [{"name": "id", "type": "long"}]}
BARN = {
    "type": "record",
    "name": "Barn",
    "fields": [{"name": "kind", "type": {"type": "enum", "name": "K", "symbols": ["A"]}}],
}
NEW = OLD | {"fields": [*OLD["fields"], {"name": "barn", "type": BARN}, {"name": "was", "type": ["null", "Barn"]}]}


def avro(schema, record):
    fastavro.schemaless_writer(out := io.BytesIO(), schema, record)
    return out.getvalue()


def header(framing, id_, schema):
    if framing == "confluent":
        return b"\0" + id_.to_bytes(4)
    return b"\xc3\x01" + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


@pytest.mark.parametrize("framing", ["confluent", "single_object"])
def test_each_avro_message_is_read_by_its_own_schema_which_is_stored(place, framing):
    files = [place.file("schemas/7.avsc", json.dumps(OLD)), place.file("schemas/300.avsc", json.dumps(NEW))]
    old, new, unknown = header(framing, 7, OLD), header(framing, 300, NEW), header(framing, 8, BARN)
    take(
        place,
        *(old + avro(OLD, {"id": 1}), new + avro(NEW, {"id": 2, "barn": {"kind": "A"}, "was": None})),
        *(unknown + b"\x02", b"{}", old + b"\x02\x02", new + b"\x02", old + avro(OLD, {"id": 3})),
        message_framing=framing,
        avro_schema_file="schemas",
    )
    assert place.texts("id", "barn") == [("1", None), ("2", '{"kind": "A"}'), ("3", None)]
    assert reasons(place) == ["unknown_schema", "not_framed", "not_avro", "not_avro"]
    for file in files:
        file.unlink()
    assert not place.api.verify(deep=True).problems


def test_an_avro_message_that_is_nested_too_deep_is_a_skip(place):
    schema = {"type": "record", "name": "N", "fields": [{"name": "next", "type": ["null", "N"]}]}
    place.file("n.avsc", json.dumps(schema))
    report = take(place, b"\0", b"\x02" * 150 + b"\0", b"\x02\0", b"\x02" * 5000 + b"\0", avro_schema_file="n.avsc")
    assert (report.new, report.skipped) == (2, 2)


@pytest.mark.parametrize(
    ("framing", "prefixes"), [("none", [b"", b""]), ("confluent", [b"\0\0\0\0\1\0", b"\0\0\0\0\1\2\0"])]
)
def test_protobuf_messages(place, framing, prefixes):
    descriptors = protobuf.descriptor_set(f'message_type {{ name: "Cow" {protobuf.field("id", 1, "int64")} }}')
    place.file("cow.desc", descriptors)
    values = [prefixes[0] + b"\x08\x01", prefixes[0] + b"\x08", prefixes[1] + b"\x08\x02"]
    take(place, *values, message_framing=framing, protobuf_descriptor_file="cow.desc")
    assert (place.texts("id"), reasons(place)) == (["1", "2"], ["not_protobuf"])


def test_a_protobuf_message_of_another_type_or_id_is_a_skip(place):
    types = (f'message_type {{ name: "{name}" {protobuf.field("id", 1, "int64")} }}' for name in ("Refund", "Order"))
    place.file("shop.desc", protobuf.descriptor_set(" ".join(types)))
    values = [b"\0\0\0\0\1\0\x08\x01", b"\0\0\0\0\1\2\2\x08\x02", b"\0\0\0\0\2\2\2\x08\x03"]
    options = {"protobuf_descriptor_file": "shop.desc", "protobuf_message_type": "farm.Order"}
    take(place, *values, message_framing="confluent", **options)
    assert (place.texts("id"), reasons(place)) == (["2"], ["other_message_type", "unknown_schema"])


@pytest.mark.parametrize("declaration", ["{key: [id]}", "{key: [cow], columns: {cow: {path: $key.id}}}"])
@pytest.mark.parametrize("kind", ["json", "avro"])
def test_a_framed_key_names_the_record_of_its_tombstone(place, kind, declaration):
    place.declare(declaration)
    place.file("schemas/7.avsc", json.dumps(OLD))
    options = {"message_framing": "confluent"} | ({"avro_schema_file": "schemas"} if kind == "avro" else {})
    encode = (lambda each: avro(OLD, each)) if kind == "avro" else (lambda each: json.dumps(each).encode())
    one, two = (b"\0\0\0\0\7" + encode({"id": number}) for number in (1, 2))
    take(place, message(one, one), message(two, two), **options)
    assert take(place, message(None, one), **options).removed == 1 and place.texts("id") == ["2"]


def test_a_framed_key_that_cannot_be_read_deletes_nothing_and_is_a_skip(place):
    place.declare("{key: [id], columns: {id: text}}")
    options = {"message_framing": "confluent", "avro_schema_file": place.file("cow.avsc", json.dumps(OLD))}
    take(place, b"\0\0\0\0\7\2", message(None, b"\0\0\0\0\6\2"), **options)
    assert (place.texts("id"), reasons(place)) == (["1"], ["missing_key"])


@pytest.mark.parametrize(
    ("type_", "value", "unit", "stored"),
    [
        ("timestamp", 86_400_000, None, "1970-01-02 00:00:00"),
        ("timestamp", 253_402_214_400_000, None, None),
        ("timestamp", 253_402_214_400_000, "ms", "9999-12-31 00:00:00"),
        ("timestamp", 1_743_674_400_000_000_000, None, "2025-04-03 10:00:00"),
        ("time", 36_000_000, None, None),
        ("time", 36_000_000, "ms", "10:00:00"),
        ("numeric(8,2)", "12.30", None, "12.30"),
        ("numeric(8,2)", "1234", None, None),
        ("numeric", "+zI=", None, None),
    ],
)
def test_a_change_event_without_a_schema_is_read_only_where_its_encoding_is_sure(place, type_, value, unit, stored):
    place.declare(json.dumps({"key": ["id"], "columns": {"v": type_}}))
    take(place, {"op": "c", "after": {"id": 1, "v": value}}, change_events="debezium", change_time_unit=unit)
    assert (place.texts("v"), len(reasons(place))) == ([stored], stored is None)
