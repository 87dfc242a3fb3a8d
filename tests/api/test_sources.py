import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from intakt import InputError, LoadError, UsageError

COLUMNS = {
    "Animal Number": [1, 2],
    "kg": [Decimal("12.30"), None],
    "day": [date(2025, 1, 2), date(2025, 1, 3)],
    "seen": [datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC), None],
    "note": ["a\tb", ""],
}


def test_tables_and_frames_give_the_same_records(place):
    table = pa.table(COLUMNS)
    assert place.api.load(table, "t", key="Animal Number")[0].new == 2
    rows = place.api.sql("select animal_number, kg, day, seen, note from t order by 1")
    assert [list(row.values()) for row in rows] == [list(row) for row in zip(*COLUMNS.values(), strict=True)]
    frame = pd.DataFrame(COLUMNS)
    indexed = [frame.set_index("Animal Number", drop=drop) for drop in (True, False)]
    same = [table.to_reader(), pl.DataFrame(COLUMNS), frame, frame.set_axis(["b", "a"]), *indexed]
    assert {report.status for report in place.api.load(same, "t")} <= {"unchanged", "duplicate"}
    assert len(place.types()) == len(COLUMNS)
    assert place.api.load(frame[:1].assign(note="b"), "t", name="export.csv")[0].changed == 1


def test_bytes_and_streams(place):
    reports = place.api.load([b"id\n1\n", io.BytesIO(b'{"id": 2}\n'), place.file("a.csv", "id\n3\n")], "t")
    assert [report.write for report in reports] == [1, 2, 3]
    assert place.texts("id") == ["1", "2", "3"]


def test_what_cannot_be_loaded_is_named(place):
    for source in (1, io.StringIO("id\n1\n"), pl.LazyFrame({"id": [1]})):
        with pytest.raises(UsageError):
            place.api.load(source, "t")
    with pytest.raises(InputError, match="no file"):
        place.api.load("absent.csv", "t")
    odd = [pd.DataFrame({"a": [1, "x"]}), pd.DataFrame([[1, 2]], columns=["a", "a"]), pl.Series([1])]
    with pytest.raises(LoadError, match="no Arrow form") as caught:
        place.api.load([*odd, pl.DataFrame({"a": [1]})], "t")
    assert [report.status for report in caught.value.reports] == ["failed"] * 3 + ["written"]


def test_threads_share_one_object(place):
    api = place.api
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda n: api.load(f"id\n{n}\n".encode(), "t", key="id")[0], range(3)))
    assert sorted(report.write for report in reports) == [1, 2, 3]
    assert place.rows("select id from t") == [(0,), (1,), (2,)]
