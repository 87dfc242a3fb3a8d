"""The contract that every registered format keeps."""

import random
from functools import reduce
from itertools import pairwise

import msgspec
import pytest
from msgspec.structs import replace
from support.samples import WRITERS, content_of, read

from intakt import limits, registry
from intakt.errors import InputError
from intakt.schema.options import Options
from intakt.schema.reading import Reading

NAMES = ["id", "name", "cells"]
ROWS = [
    (1, "Zoë 牛 🐄", 120),
    (2, 'says "hi", twice;\tand\nagain', -7),
    (3, "<b>&amp;\\N</b>", None),
    (4, None, 0),
    (5, "=1+1", 123456789012345),
]
FURTHER_SUFFIXES = {"tsv", "ndjson", "pb", "xlsm"}
# No writer of an arbitrary table exists for these, and each has tests of its own.
SPECIAL = {"records", "replica", "segment", "singer", "sqlrows", "osm", "pbf"}
SPECIAL |= {name for name, point in registry.installed("format").items() if ".packs." in point.module}
FORMATS = sorted(set(registry.installed("format")) - FURTHER_SUFFIXES - SPECIAL)
FLAT = {"csv", "xlsx", "xls"}
COMPRESSED = {"parquet", "orc", "avro", "xlsx", "zip"}
SIGNED = ["parquet", "orc", "avro", "xlsx", "xls", "zip", "tar"]

every_format = pytest.mark.parametrize("name", FORMATS)


def but(*names):
    return pytest.mark.parametrize("name", [name for name in FORMATS if name not in names])


def round_trip(name, names, rows, **given):
    data, options = WRITERS[name](names, rows)
    return read(f"sample.{name}", data, replace(options, **given))


def as_texts(rows):
    return [{name: str(value) for name, value in zip(NAMES, row, strict=True) if value is not None} for row in rows]


def test_every_registered_format_has_a_sample_writer():
    assert set(registry.installed("format")) - SPECIAL == set(WRITERS)


@pytest.mark.parametrize("name", sorted(WRITERS))
def test_the_same_table_gives_the_same_rows(name):
    found = round_trip(name, NAMES, ROWS)
    assert (found.records, found.skips) == (as_texts(ROWS), [])


def test_every_format_loads_the_same_records(place):
    assert place.load(WRITERS["csv"](NAMES, ROWS).data, key="id").new == len(ROWS)
    assert place.rows("select id, name, cells from t") == ROWS
    for name in [name for name in FORMATS if name != "csv"]:
        data, options = WRITERS[name](NAMES, ROWS)
        given = {}
        if options.protobuf_descriptor:
            given = {"protobuf_descriptor_file": str(place.file("row.desc", options.protobuf_descriptor))}
        report = place.load(data, name=f"sample.{name}", options=given)
        assert (name, report.read, report.unchanged, report.skipped_values) == (name, len(ROWS), len(ROWS), 0)


@every_format
def test_a_long_table_comes_in_several_batches_with_rising_positions(name):
    rows = [(number, f"{number:04}" + "x" * 5000, number) for number in range(1, 2001)]
    found = round_trip(name, NAMES, rows)
    positions = [position for batch in found.batches for position in batch.positions]
    assert len(found.batches) > 1
    assert all(0 < before < after for before, after in pairwise(positions))
    assert found.records == as_texts(rows)


@every_format
def test_a_table_with_no_rows_gives_none(name):
    found = round_trip(name, NAMES, [])
    assert (found.rows, found.skips) == ({}, [])


@every_format
def test_no_bytes_give_no_rows_or_a_refusal(name):
    options = WRITERS[name](NAMES, ROWS).options
    if name in ("csv", "jsonl", "protobuf"):  # these have nothing around their records
        assert read(f"sample.{name}", b"", options).rows == {}
    else:
        with pytest.raises(InputError):
            read(f"sample.{name}", b"", options)


@every_format
def test_a_cut_file_is_refused_or_its_cut_row_is_a_skip(name):
    # The last value is quoted, since nothing can show that a bare one at the very end of a CSV file was cut.
    rows = [(number, f"cow {number}", "one, two\t" * 3) for number in range(1, 9)]
    data, options = WRITERS[name](NAMES, rows)
    noticed = 0
    for end in sorted({*range(len(data) // 2, len(data), len(data) // 29), len(data) - 4}):
        try:
            found = read(f"sample.{name}", data[:end], options)
        except InputError:
            noticed += 1
            continue
        noticed += bool(found.skips)
        if name == "csv" and data[:end].endswith(b","):
            continue
        assert found.records == as_texts(rows)[: len(found.rows)]
        ends_on_a_record = WRITERS[name](NAMES, rows[: len(found.rows)]).data.rstrip() == data[:end].rstrip()
        assert found.skips or ends_on_a_record or len(found.rows) == len(rows), end
    assert noticed


@every_format
def test_damage_never_crashes(name):
    data, options = WRITERS[name](NAMES, ROWS)
    chance, refused = random.Random(1), 0
    for _ in range(40):
        at = chance.randrange(len(data))
        try:
            read(f"sample.{name}", data[:at] + chance.randbytes(3) + data[at + 3 :], options)
        except InputError:
            refused += 1
    assert refused


@every_format
def test_the_stored_choices_read_the_same_under_any_name(name):
    first = round_trip(name, NAMES, ROWS)
    stored = msgspec.json.decode(msgspec.json.encode(first.reading.options), type=Options)
    again = read("renamed.bin", WRITERS[name](NAMES, ROWS).data, stored)
    assert (again.rows, again.reading.options) == (first.rows, first.reading.options)


@every_format
def test_a_position_leads_back_to_its_row(name):
    found, content = round_trip(name, NAMES, ROWS), content_of(WRITERS[name](NAMES, ROWS).data)
    *_, before, last = found.rows

    def original(position):
        return found.format.original(content, Reading("sample", found.reading.options), position)

    assert "123456789012345" in original(last)
    assert "123456789012345" not in original(before)
    assert original(last + 50) is None
    assert found.format.describe(last) != found.format.describe(before)


@but("xls")  # which has only 256
def test_too_many_columns_are_refused(name):
    names = [f"c{number}" for number in range(limits.COLUMNS + 1)]
    with pytest.raises(InputError, match="limit of 1,500 columns"):
        round_trip(name, names, [[1] * len(names)])


@but("xls")  # whose cells are short
def test_too_large_a_record_is_refused(name):
    with pytest.raises(InputError, match="limit of 32 MiB"):
        round_trip(name, ["id", "name"], [(1, "x" * (limits.RECORD_BYTES + limits.MIB))])


@but(*FLAT)
def test_too_deep_a_value_is_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "NESTING", 20)  # not every writer can go past the real limit

    def nested(depth):
        return [(1, reduce(lambda inner, _: {"inner": inner}, range(depth), {"id": 1}))]

    assert len(round_trip(name, ["id", "inner"], nested(10)).rows) == 1
    with pytest.raises(InputError, match="nested deeper"):
        round_trip(name, ["id", "inner"], nested(25))


@pytest.mark.parametrize("name", [*sorted(COMPRESSED), "xls"])
def test_what_unpacks_past_the_limit_is_refused(name):
    rows = [(number, "x" * 10_000, 1) for number in range(200)]
    assert len(round_trip(name, NAMES, rows, max_unpacked_bytes=5_000_000).rows) == 200
    with pytest.raises(InputError, match="--max-unpacked-bytes"):
        round_trip(name, NAMES, rows, max_unpacked_bytes=1_000_000)


@but("protobuf")  # which has no mark to know it by
def test_a_format_is_found_without_a_suffix(name):
    assert read("download", WRITERS[name](NAMES, ROWS).data).records == as_texts(ROWS)


@pytest.mark.parametrize("name", SIGNED)
def test_binary_content_outranks_a_wrong_suffix(name):
    for suffix in ("csv", "json", "xls" if name != "xls" else "xlsx"):
        found = read(f"sample.{suffix}", WRITERS[name](NAMES, ROWS).data)
        assert (found.reading.options.format, found.records) == (name, as_texts(ROWS))
        assert f"read as {name}" in found.notices


@pytest.mark.parametrize("suffix", ["csv", "json", "xml", "xlsx", "xls", "dat"])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n<!DOCTYPE html>\n<html><head><title>502 Bad Gateway</title>", "web page titled '502 Bad Gateway'"),
        (b"<html>\r\n<body><table><tr><td>1</td></tr></table></body></html>", "web page"),
        (b"%PDF-1.7\n1 0 obj\n", "PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "picture"),
        (random.Random(2).randbytes(5000), "binary data|not a whole"),
    ],
    ids=["error page", "table", "pdf", "png", "junk"],
)
def test_what_is_no_table_is_named(suffix, data, message):
    with pytest.raises(InputError, match=message):
        read(f"sample.{suffix}", data)


def test_a_document_named_csv_is_not_split_at_its_commas():
    with pytest.raises(InputError, match="--format json"):
        read("sample.csv", b'{"error": "token expired", "code": 401}')
    with pytest.raises(InputError, match="--format xml"):
        read("sample.csv", b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>')


@pytest.mark.parametrize("first", ["PAR1", "ORCID", "PK", "Obj", "[id]", "<ticker>", "<html5>", "{id}"])
def test_a_header_that_starts_like_another_format_is_still_a_header(first):
    assert read("sample.csv", f"{first},kg\na,2\n".encode()).records == [{first: "a", "kg": "2"}]


def test_delimited_text_named_xls_is_read_as_such():
    assert read("export.xls", WRITERS["tsv"](NAMES, ROWS).data).records == as_texts(ROWS)


@pytest.mark.parametrize("name", ["json", "jsonl", "geojson"])
def test_a_json_record_of_too_many_values_is_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "JSON_VALUES", 100_000)
    assert len(round_trip(name, ["id", "name"], [(1, '[,"' * 200_000), *[(2, [1] * 60_000)] * 4]).rows) == 5
    with pytest.raises(InputError, match="limit of 100,000 values"):
        round_trip(name, ["id", "name"], [(1, [1] * 200_000)])
