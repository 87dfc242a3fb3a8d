"""Each hand-written reader stays only while the usual library loses something that it keeps."""

import csv
import io
import zipfile

import fastavro
import openpyxl
import osmium
import pytest
from support.samples import zipped


def test_fastavro_refuses_a_whole_file_for_one_date_that_python_lacks(place):
    field = {"name": "day", "type": {"type": "int", "logicalType": "date"}}
    fastavro.writer(
        file := io.BytesIO(), {"type": "record", "name": "R", "fields": [field]}, [{"day": 1}, {"day": 3000000}]
    )
    with pytest.raises((ValueError, OverflowError)):
        list(fastavro.reader(io.BytesIO(file.getvalue())))
    place.load(file.getvalue(), name="a.avro")
    assert place.texts("day") == ["1970-01-02", "10183-09-21"]


def test_openpyxl_rounds_a_number_that_is_longer_than_a_float(place):
    book = openpyxl.Workbook()
    book.active.append(["amount"])
    book.active.append([1.5])
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as saved:
        content = zipped(
            {name: saved.read(name).decode().replace(">1.5<", ">1234567890123456789.5<") for name in saved.namelist()}
        )
    assert openpyxl.load_workbook(io.BytesIO(content)).active["A2"].value == 1234567890123456768
    place.load(content, name="a.xlsx")
    assert place.texts("amount") == ["1234567890123456789.5"]


def test_libosmium_rounds_coordinates(place):
    path = place.file("a.osm", '<osm version="0.6"><node id="1" lon="151.123456789" lat="0"/></osm>')
    assert [node.lon for node in osmium.FileProcessor(str(path))] == [151.1234568]
    place.api.load(path, "t")
    assert "151.123456789" in place.execute("select t::text from t")[0][0]


def test_the_csv_module_takes_an_open_quote_for_one_cell_that_holds_all_later_rows(place):
    text = "id,note\n1,a\n" + '2,"open\n' + "".join(f"{n},b\n" for n in range(3, 30))
    assert len(list(csv.reader(io.StringIO(text)))) == 3
    report = place.load(text)
    assert (report.new, report.skipped) == (28, 1)
