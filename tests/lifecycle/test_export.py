import csv
import hashlib
import json
import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow.parquet as pq
import pytest

from intakt import IntaktError, UnavailableError, UsageError
from intakt.archive.location import store_at
from intakt.archive.store import DiskStore
from intakt.lifecycle import parquet_files, selection

TYPED = {
    "n": ("numeric", "-12345678901234567890.123456789012345678", Decimal("-12345678901234567890.123456789012345678")),
    "i": ("bigint", "9007199254740993", 9007199254740993),
    "f": ("double", "0.1", 0.1),
    "b": ("boolean", "true", True),
    "d": ("date", "0001-02-03", date(1, 2, 3)),
    "ts": ("timestamp", "9999-12-31 23:59:59.000001", datetime(9999, 12, 31, 23, 59, 59, 1)),
    "tz": ("timestamptz", "2025-03-30T02:30:00+02:00", datetime(2025, 3, 30, 0, 30, tzinfo=UTC)),
    "tm": ("time", "01:02:03.5", time(1, 2, 3, 500000)),
    "iv": ("interval", "P1M2D", "P1M2D"),
    "u": ("uuid", str(UUID(int=7)), str(UUID(int=7))),
    "x": ("bytea", "\\x00ff", b"\0\xff"),
    "j": ("jsonb", "[1.10]", "[1.10]"),
}


def in_place(folder, columns="*"):
    return duckdb.connect().execute(f"select {columns} from read_parquet(?) order by all", [f"{folder}/**/*.parquet"])


def lines(path):
    return [json.loads(line, parse_float=Decimal) for line in path.read_text().splitlines()]


def test_every_type_is_exact_in_parquet_and_json_lines(place, tmp_path):
    place.declare(json.dumps({"key": ["id"], "columns": {"id": "integer"} | {n: t for n, (t, _, _) in TYPED.items()}}))
    text = f"id,{','.join(TYPED)}\n1,{','.join(text for _, text, _ in TYPED.values())}\n2{',' * len(TYPED)}\n"
    assert place.load(text).skipped_values == 0
    manifest = place.api.export("t", "p")
    expected = {name: value for name, (_, _, value) in TYPED.items()}
    assert pq.read_table("p").to_pylist() == [{"id": 1} | expected, {"id": 2} | dict.fromkeys(TYPED)]
    assert in_place("p", "n, i").fetchone() == (expected["n"], expected["i"]) and manifest.as_text == []
    place.api.export("t", "j", format="jsonl")
    first, second = lines(tmp_path / "j/t.jsonl")
    assert (first["n"], first["i"], first["j"], second["n"]) == (expected["n"], expected["i"], [Decimal("1.10")], None)

    # Such values cannot all be loaded from text, but a table can hold them.
    place.tamper("update t set n = 1e20, f = 'nan', d = 'infinity', ts = '0044-03-15 BC', tm = '24:00' where id = 2")
    assert place.api.export("t", "odd").as_text == ["n", "d", "ts", "tm"]
    *odd, nan = in_place("odd", "id, n, d, ts, tm, f").fetchall()[1]
    assert odd == [2, "1" + "0" * 20, "infinity", "0044-03-15 00:00:00 BC", "24:00:00"] and math.isnan(nan)


def test_text_is_kept_in_every_format_and_stays_text_in_a_spreadsheet(place, tmp_path):
    risky = ["=1+1", "+x", "-x", "@x", " =x", "\t=x", "＝x", "'x", "007", "1e5", "1-2", "SEPT2", "3 PM", "TRUE", "#N/A"]
    plain = ["", "\ufeffmark", 'a,"b"\r\nc', "\\.", "NULL", "NaN", "a\u2028b\x01\x02\\", "Kühe 🐄", "E1", "Room 12"]
    texts = risky + plain
    place.declare("{key: [id], columns: {note: text, id: integer, n: numeric}}")
    place.load("note,id,n\n" + "".join(f"x,{i},-1.50\n" for i in range(len(texts))))
    for id_, text in enumerate(texts):
        place.tamper("update t set note = %s where id = %s", text, id_)
    for name, choices in {"p": {}, "j": {"format": "jsonl"}, "c": {"format": "csv"}}.items():
        assert place.api.export("t", name, **choices).rows == len(texts)
    place.api.export("t", "v", format="csv", verbatim=True)
    assert pq.read_table("p")["note"].to_pylist() == [row["note"] for row in lines(tmp_path / "j/t.jsonl")] == texts
    with (tmp_path / "v/t.csv").open(newline="") as verbatim, (tmp_path / "c/t.csv").open(newline="") as marked:
        assert [row["note"] for row in csv.DictReader(verbatim)] == texts
        assert marked.read(1) == "\ufeff"
        rows = list(csv.DictReader(marked))
    assert [row["note"] for row in rows] == ["'" + text for text in risky] + plain
    assert {row["n"] for row in rows} == {"-1.50"}


@pytest.mark.parametrize("declared", ["{key: [id], on_remove: retire}", "{key: [id]}", "{}"])
def test_changes_lead_from_one_write_to_another(place, tmp_path, declared):
    place.declare(declared)
    for content in ("1,a\n2,b\n3,c\n4,d\n", "1,a\n2,x\n3,y\n4,d\n", "1,a\n2,b\n3,z\n5,e\n", "1,a\n2,b\n3,z\n6,f\n"):
        assert place.load("id,v\n" + content, mode="snapshot", force=True).status == "written"
    place.api.export("t", "first", at=1)
    assert in_place("first", "id, v").fetchall() == [(1, "a"), (2, "b"), (3, "c"), (4, "d")]
    manifest = place.api.export("t", "changes", since=1, at=3)
    assert (manifest.since, manifest.write) == (1, 3)
    third = [(3, "z", "changed")] if "key" in declared else [(3, "c", "removed"), (3, "z", "new")]
    assert in_place("changes", "id, v, _change").fetchall() == [*third, (4, "d", "removed"), (5, "e", "new")]
    assert place.api.export("t", "none", since=4).rows == 0 and in_place("none", "id, v").fetchall() == []
    assert place.api.export("t", "latest").rows == 4
    with pytest.raises(UsageError, match="comes after"):
        place.api.export("t", "backwards", since=3, at=1)


def test_partitions_and_the_manifest(place, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "CHUNK_BYTES", 300)
    monkeypatch.setattr(parquet_files, "FILE_BYTES", 1)
    place.declare("{key: [id], shared: true, partition: {month: day}}")
    for tenant in ("007", "a/../b c"):
        place.load(
            "id,day,kind\n" + "".join(f"{i},2025-0{i % 2 + 1}-05,{'k' * (i % 2)}\n" for i in range(20)), tenant=tenant
        )
    manifest, out = place.api.export("t", "out"), tmp_path / "out"
    assert {file.path.rpartition("/")[0] for file in manifest.files} == {
        f"by_tenant={tenant}/by_day_month=2025-0{month}" for tenant in ("007", "a%2F..%2Fb%20c") for month in (1, 2)
    }
    assert len(manifest.files) > 4
    assert in_place("out", "_tenant, id").fetchall() == sorted((t, i) for t in ("007", "a/../b c") for i in range(20))
    stored = json.loads((out / "_manifest.json").read_text())
    assert (stored["write"], stored["rows"], stored["key"]) == (2, 40, ["_tenant", "id"])
    assert {out / file["path"] for file in stored["files"]} == set(out.rglob("*.parquet"))
    for file in stored["files"]:
        assert hashlib.sha256((out / file["path"]).read_bytes()).hexdigest() == file["sha256"]
        assert pq.read_metadata(out / file["path"]).num_rows == file["rows"]
    place.api.export("t", "one", tenant="007", partition_by="Kind")
    assert in_place("one", "distinct _tenant, kind, by_kind").fetchall() == [("007", "k", "k"), ("007", None, None)]
    with pytest.raises(IntaktError, match="has written nothing"):
        place.api.export("t", "nobody", tenant="8")


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_an_export_that_fails_leaves_nothing_and_none_mixes_with_another(place, monkeypatch, format):
    monkeypatch.setattr(selection, "CHUNK_BYTES", 1)
    monkeypatch.setattr(parquet_files, "FILE_BYTES", 1)
    place.load("id\n1\n2\n3\n")
    real_put, seen = DiskStore.put, []

    def until_the_disk_fills(chunks):
        for chunk in chunks:
            seen.append(chunk)
            if len(seen) == 2:
                raise OSError(28, "No space left on device")
            yield chunk

    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="disk is full"):
        patch.setattr(DiskStore, "put", lambda store, key, chunks: real_put(store, key, until_the_disk_fills(chunks)))
        place.api.export("t", "out", format=format)
    assert place.api.export("t", "out", format=format).rows == 3
    with pytest.raises(IntaktError, match="never mixes"):
        place.api.export("t", "out", at=0, format=format)
    assert json.loads((place.folder / "out/_manifest.json").read_text())["rows"] == 3


def test_the_command_exports_to_a_bucket(place, minio):
    place.load("id,r,line\n1,a,b\n", key="id")
    url = minio.new_bucket() + "/exports/t"
    [manifest] = place.json("export", "t", "--to", url, "--format", "jsonl")
    store = store_at(url)
    assert list(store.keys("")) == ["_manifest.json", "t.jsonl"] and manifest["write"] == 1
    assert json.load(store.open("t.jsonl")) == {"id": 1, "r": "a", "line": "b"}
    with pytest.raises(IntaktError, match="never mixes"):
        place.api.export("t", url)
