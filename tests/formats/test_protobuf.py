import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from support.binary_formats import read, refusal, refused_when_garbled
from support.protobuf import delimited, descriptor_set, field, message_class, varint

from intakt import limits
from intakt.errors import UsageError

REPEATED = "label: LABEL_REPEATED"
BREED = 'enum_type { name: "Breed" value { name: "UNSET" number: 0 } value { name: "JERSEY" number: 1 } }'
DESCRIPTORS = descriptor_set(f"""{BREED}
    message_type {{
        name: "Cow" oneof_decl {{ name: "_lactation" }}
        nested_type {{
            name: "TagsEntry" options {{ map_entry: true }} {field("key", 1, "int32")} {field("value", 2, "float")}
        }}
        {field("id", 1, "uint64")} {field("lactation", 2, "int32", "proto3_optional: true oneof_index: 0")}
        {field("name", 3, "string")} {field("breed", 4, ".farm.Breed")} {field("weight", 5, "float")}
        {field("born", 6, ".google.protobuf.Timestamp")} {field("rest", 7, ".google.protobuf.Duration")}
        {field("cells", 8, ".google.protobuf.Int64Value")} {field("extra", 9, ".google.protobuf.Struct")}
        {field("tags", 10, ".farm.Cow.TagsEntry", REPEATED)} {field("calves", 11, ".farm.Calf", REPEATED)}
        {field("chip", 12, "bytes")} {field("dry", 13, "bool")}
    }}
    message_type {{
        name: "Calf" {field("n", 1, "sint64")} {field("born", 2, ".google.protobuf.Timestamp")}
        {field("twin", 3, ".farm.Calf")}
    }}""")
Cow = message_class(DESCRIPTORS, "farm.Cow")
COW = {"protobuf_descriptor": DESCRIPTORS, "protobuf_message_type": "farm.Cow"}


def load(place, messages):
    options = {"protobuf_descriptor_file": place.file("farm.desc", DESCRIPTORS), "protobuf_message_type": "farm.Cow"}
    return place.load(delimited(messages), name="cows.pb", options=options)


def test_a_zero_is_a_zero_and_an_unset_field_is_null(place):
    full = Cow(
        id=2**64 - 1, lactation=0, name="007", breed="JERSEY", weight=0.1, born={"seconds": -1, "nanos": 1001},
        rest={"seconds": -1, "nanos": -500_000_000}, cells={"value": 0}, tags={7: 0.1}, chip=b"\0", dry=True,
        calves=[{"n": -(2**63), "born": {"seconds": 253_402_300_799}}], extra={"a": [None, False, "x", 1.5]},
    )  # fmt: skip
    report = load(place, [Cow(), full])
    cases = {
        "id": ("numeric", "0", str(2**64 - 1)),
        "lactation": ("bigint", None, "0"),
        "name": ("text", "", "007"),
        "breed": ("text", "UNSET", "JERSEY"),
        "weight": ("real", "0", "0.1"),
        "born": ("timestamptz", None, "1969-12-31 23:59:59.000001+00"),
        "rest": ("interval", None, "-00:00:01.5"),
        "cells": ("bigint", None, "0"),
        "extra": ("jsonb", None, '{"a": [null, false, "x", 1.5]}'),
        "tags": ("jsonb", "{}", '{"7": 0.1}'),
        "calves": ("jsonb", "[]", '[{"n": -9223372036854775808, "born": "9999-12-31 23:59:59+00", "twin": null}]'),
        "chip": ("bytea", "\\x", "\\x00"),
        "dry": ("boolean", "false", "true"),
    }
    assert [tuple(place.types().values()), *place.texts(*cases)] == list(zip(*cases.values(), strict=True))
    assert [notice for notice in report.notices if "cut" in notice]


def test_unknown_fields_are_named_and_a_replay_needs_no_descriptor_file(place):
    calf_with_field_9 = b"\x5a\x03\x4a\x01a"
    load(place, [Cow(breed=9).SerializeToString() + varint(99 << 3) + b"\x05" + calf_with_field_9])
    assert place.texts("breed") == ["9"]
    assert place.skips() == [(1, "#99", "5", "unknown_field"), (1, "calves.#9", "\\x61", "unknown_field")]
    (place.folder / "farm.desc").unlink()
    assert place.api.verify(deep=True).problems == []


def test_proto2_defaults_are_not_applied_and_extensions_are_fields():
    extension = field("note", 100, "string", 'extendee: ".farm.Old"').replace("field", "extension", 1)
    old = f"""{BREED} {extension} message_type {{
        name: "Old" {field("n", 1, "int32", 'default_value: "5"')} extension_range {{ start: 100 end: 200 }} }}"""
    data = delimited([b"", b"\x08\x00" + varint(100 << 3 | 2) + b"\x01x"])
    columns = read("protobuf", data, protobuf_descriptor=descriptor_set(old, "proto2"))
    assert columns == {"n": [None, "0"], "farm.note": [None, "x"]}


def test_a_negative_zero_keeps_its_sign():
    assert read("protobuf", delimited([b"\x2d\0\0\0\x80"]), **COW)["weight"] == ["-0.0"]


def test_messages_that_span_chunks(monkeypatch):
    monkeypatch.setattr("intakt.formats.protobuf.reader._CHUNK_BYTES", 7)
    names = ["x" * length for length in range(200)]
    assert read("protobuf", delimited(Cow(name=name) for name in names), **COW)["name"] == names


def test_a_wrong_descriptor_or_type_is_refused_with_the_next_step():
    alone = FileDescriptorSet(file=FileDescriptorSet.FromString(DESCRIPTORS).file[-1:]).SerializeToString()
    assert "--protobuf-descriptor-file" in refusal("protobuf", b"")
    assert "lacks the import google/protobuf/" in refusal("protobuf", b"", protobuf_descriptor=alone)
    assert "not a descriptor set" in refusal("protobuf", b"", protobuf_descriptor=b'syntax = "proto3";')
    assert "one of: farm.Calf, farm.Cow." in refusal("protobuf", b"", **COW | {"protobuf_message_type": "Calf"})
    with pytest.raises(UsageError, match="cannot be read"):
        read("protobuf", b"", protobuf_descriptor_file="absent.desc")


def test_a_cut_or_damaged_file_is_refused():
    data = delimited([Cow(id=1, name="x" * 130, calves=[{"n": 1}])])
    for end in range(1, len(data)):
        assert "message 1 is cut short" in refusal("protobuf", data[:end], **COW)
    assert "message 2 is damaged" in refusal("protobuf", data + delimited([b"\x1a\x05a"]), **COW)
    assert refused_when_garbled("protobuf", data, tries=30, **COW) > 5


def test_input_past_a_limit_is_refused():
    assert "position 1 is larger" in refusal("protobuf", varint(limits.RECORD_BYTES + 1), **COW)
    wide = "".join(field(f"f{n}", n, "bool") for n in range(2, 1000))
    herd = descriptor_set(f'message_type {{ name: "Herd" {field("herds", 1, ".farm.Herd", REPEATED)} {wide} }}')
    assert "position 1 is larger" in refusal("protobuf", delimited([b"\x0a\0" * 9000]), protobuf_descriptor=herd)
    for depth in (limits.NESTING + 1, 2000):
        calf = b""
        for _ in range(depth):
            calf = b"\x1a" + varint(len(calf)) + calf
        assert "nested deeper" in refusal("protobuf", delimited([calf]), **COW | {"protobuf_message_type": "farm.Calf"})
