"""Compressions, archives, partition folders, byte-order marks, and files under the wrong suffix."""

import bz2
import gzip
import json
import lzma

import pytest
from support.samples import tarred, zipped
from support.web import reply, serving

TEXT = "id\tname\r\n1\tMüller\r\n"
PARTS = {
    f"year={year}/shop={shop}/part-0.csv": "qty\n5\n" for year, shop in ((2024, "a%20b"), (2025, "a%20b"), (2025, "07"))
}
PARTITIONED = [(5, 2024, "a b"), (5, 2025, "07"), (5, 2025, "a b")]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.tsv.bz2", bz2.compress(TEXT.encode()), {}),
        ("a.tsv.xz", lzma.compress(TEXT.encode()), {}),
        ("a.tar.xz", lzma.compress(tarred({"./x/a.tsv": TEXT})), {}),
        ("a.tgz", gzip.compress(tarred({"a.tsv.bz2": bz2.compress(TEXT.encode())})), {}),
        ("a.zip", zipped({"a.tgz": gzip.compress(tarred({"a.tsv": TEXT}))}), {}),
        ("a.txt", TEXT.encode("utf-16"), {}),
        ("a.xls", TEXT.encode("utf-16"), {}),
        ("a.txt", ("\ufeff" + TEXT).encode("utf-16-be"), {}),
        ("a.txt", TEXT.encode("utf-32"), {"encoding": "utf-32", "format": "csv"}),
        ("a.csv", TEXT.encode("utf-8-sig"), {"encoding": "cp1252"}),
        ("a", '[{"id": 1, "name": "Müller"}]'.encode("utf-16"), {}),
        ("a.xml", "<r><a><id>1</id><name>Müller</name></a></r>".encode("utf-8-sig"), {"encoding": "cp1252"}),
    ],
    ids=range(12),
)
def test_each_gives_the_same_record(place, name, content, options):
    assert place.load(content, name=name, options=options).error is None
    assert place.rows("select id, name from t") == [(1, "Müller")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xls", "<table border=1>\n<tr><th>id</th></tr></table>", "web page"),
        (
            "a.xls",
            '<meta charset="utf-8"><style>td {}</style><table><tr><td>1</td></tr></table>'.encode("utf-16"),
            "web page",
        ),
        ("a.xls", '<?xml version="1.0"?>\n<?mso-application progid="Excel.Sheet"?><Workbook/>', "Excel 2003"),
        ("a.csv.bz2", bz2.compress(TEXT.encode())[:-4], "cut short"),
        ("a.tar", tarred({"a.tsv": TEXT, "b.tsv": TEXT})[:1024], "not a whole tar"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_named(place, name, content, cause):
    assert cause in place.load(content, name=name).error


@pytest.mark.parametrize("way", ["glob", "zip", "folder"])
def test_partition_folders_are_columns_and_keep_equal_files_apart(place, way):
    for name, text in PARTS.items():
        place.file(f"in/{name}", text)
    feed = {"source": {"type": "directory", "path": "in", "settle_seconds": 0}, "into": "t"}
    place.file("intakt.yaml", json.dumps({"feeds": {"f": feed}}))
    if way == "glob":
        place.api.load("in/**/*.csv", "t")
    elif way == "zip":
        place.load(zipped(PARTS), name="all.zip")
    if way != "zip":
        place.file("in/backup/year=2024/shop=a%20b/part-0.csv", "qty\n5\n")
        assert place.api.run(once=True).healthy
    assert place.rows("select qty, year::int, shop from t") == PARTITIONED
    assert place.api.verify(deep=True).sound


def test_a_folder_that_is_no_number_turns_its_column_into_text(place):
    place.load("qty\n" + "5\n" * 30, name="year=2023/part.csv")
    report = place.load("qty\n7\n", name="year=FY24/part.csv")
    assert (report.skips, place.rows("select distinct year from t order by 1")) == ([], [("2023",), ("FY24",)])


def test_a_replys_charset_is_used_and_kept_for_a_reparse(place):
    with serving(lambda _: reply(TEXT.encode("cp1252"), Content_Type="text/csv; charset=ISO-8859-1")) as web:
        place.file(
            "intakt.yaml",
            json.dumps(
                {
                    "datasets": {"t": {"key": "id"}},
                    "feeds": {"f": {"source": {"type": "http", "url": web.url}, "into": "t"}},
                }
            ),
        )
        assert place.api.run(once=True).healthy
    place.api.reparse(dataset="t")
    assert place.rows("select id, name from t") == [(1, "Müller")]
