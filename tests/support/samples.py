"""One table written in each format, and a way to read bytes without a database."""

import csv
import io
import json
import tarfile
import zipfile
from functools import partial
from typing import NamedTuple
from xml.sax.saxutils import escape

import fastavro
import pyarrow as pa
import pyarrow.orc as orc
import pyarrow.parquet as pq
import xlsxwriter
import xlwt
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, proto

from intakt.formats.base import Content, Format
from intakt.formats.choose import choose_format
from intakt.schema.options import Options
from intakt.schema.reading import Reading


class Sample(NamedTuple):
    data: bytes
    options: Options = Options()


class Read(NamedTuple):
    rows: dict[int, dict[str, str]]
    """By position, without the NULLs."""
    skips: list[tuple]
    batches: list
    reading: Reading
    format: Format

    @property
    def records(self):
        return list(self.rows.values())

    @property
    def notices(self):
        return "\n".join(self.reading.notices)


def content_of(data):
    return Content(partial(io.BytesIO, data))


def read(name, data, options=None, **given):
    content, reading = content_of(data), Reading(name, options or Options(**given))
    format_ = choose_format(content, reading)
    batches = [batch for batch in format_.read(content, reading) if len(batch)]
    rows = {
        position: {field: text for field, text in row.items() if text is not None}
        for batch in batches
        for position, row in zip(batch.positions, batch.texts().iter_rows(named=True), strict=True)
    }
    skips = [row for part in reading.take_skips() for row in part.select("position", "field", "reason", "text").rows()]
    return Read(rows, sorted(skips, key=lambda skip: skip[0]), batches, reading, format_)


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            info, data = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
        end = archive.offset + tarfile.BLOCKSIZE
    return packed.getvalue()[:end]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def xlsx(sheets, *, hidden=(), merges=(), **settings):
    """Each sheet is a list of rows. A cell is a value, or a value and its number format."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, **settings}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for area in merges:
                sheet.merge_range(*area, None)
            for row, column, value, code in _cells(rows):
                sheet.write(row, column, value, code and workbook.add_format({"num_format": code}))
            sheet.hide() if name in hidden else sheet.activate()
    return file.getvalue()


def xls(sheets, *, hidden=(), merges=(), date_1904=False):
    file, workbook = io.BytesIO(), xlwt.Workbook()
    workbook.dates_1904 = date_1904
    for name, rows in sheets.items():
        sheet = workbook.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = name in hidden
        for top, left, bottom, right in merges:
            sheet.merge(top, bottom, left, right)
        for row, column, value, code in _cells(rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code) if code else xlwt.Style.default_style)
    workbook.save(file)
    return file.getvalue()


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, None))


# Each writer takes the names of the columns, and the rows. The first column has whole numbers. Any other has what its
# first row has: text, whole numbers, or objects of one member within each other.


def _dicts(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows]


def _kinds(names, rows):
    return dict(zip(names, rows[0] if rows else [0, *[""] * (len(names) - 1)], strict=True))


def _delimited(delimiter, names, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([names, *rows])
    return Sample(text.getvalue().encode())


def _jsonl(names, rows):
    return Sample("".join(json.dumps(row) + "\n" for row in _dicts(names, rows)).encode())


def _json(names, rows):
    return Sample(json.dumps(_dicts(names, rows)).encode())


def _geojson(names, rows):
    features = [{"type": "Feature", "geometry": None, "properties": row} for row in _dicts(names, rows)]
    return Sample(json.dumps({"type": "FeatureCollection", "features": features}).encode())


def _xml(names, rows):
    def inside(value):
        if not isinstance(value, dict):
            return escape(str(value))
        return "".join(f"<{name}>{inside(item)}</{name}>" for name, item in value.items() if item is not None)

    return Sample(f"<rows>{''.join(inside({'row': row}) for row in _dicts(names, rows))}</rows>".encode())


def _arrow(write, names, rows):
    schema = pa.schema({name: pa.scalar(value).type for name, value in _kinds(names, rows).items()})
    file = io.BytesIO()
    write(pa.Table.from_pylist(_dicts(names, rows), schema), file)
    return Sample(file.getvalue())


def _avro(names, rows):
    def type_of(value, depth=0):
        if not isinstance(value, dict):
            return ["null", "long" if isinstance(value, int) else "string"]
        fields = [{"name": name, "type": type_of(item, depth + 1)} for name, item in value.items()]
        return {"type": "record", "name": f"Level{depth}", "fields": fields}

    file = io.BytesIO()
    fastavro.writer(file, type_of(_kinds(names, rows)), _dicts(names, rows), codec="deflate")
    return Sample(file.getvalue())


def _protobuf(names, rows):
    types = {
        int: {"type": "TYPE_INT64"},
        str: {"type": "TYPE_STRING"},
        dict: {"type": "TYPE_MESSAGE", "type_name": ".Row"},
    }
    kinds = enumerate(_kinds(names, rows).items(), start=1)
    fields = [{"name": name, "number": number, **types[type(value)]} for number, (name, value) in kinds]
    files = descriptor_pb2.FileDescriptorSet(file=[{"name": "row", "message_type": [{"name": "Row", "field": fields}]}])
    message, file = message_factory.GetMessages(files.file, descriptor_pool.DescriptorPool())["Row"], io.BytesIO()
    for row in _dicts(names, rows):
        proto.serialize_length_prefixed(message(**row), file)
    options = Options(protobuf_descriptor_file="row.desc", protobuf_descriptor=files.SerializeToString())
    return Sample(file.getvalue(), options)


def _xlsx(names, rows):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "strings_to_formulas": False}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.xls_strmax = 1 << 30  # other writers do not keep to Excel's limit either
        for row, column, value, _ in _cells([names, *rows]):
            sheet.write(row, column, value)
    return Sample(file.getvalue())


def _archive(pack, names, rows):
    half = (len(rows) + 1) // 2
    return Sample(pack({"a.jsonl": _jsonl(names, rows[:half]).data, "b.tsv": WRITERS["tsv"](names, rows[half:]).data}))


WRITERS = {
    "csv": partial(_delimited, ","),
    "tsv": partial(_delimited, "\t"),
    "jsonl": _jsonl,
    "ndjson": _jsonl,
    "json": _json,
    "geojson": _geojson,
    "xml": _xml,
    "parquet": partial(_arrow, partial(pq.write_table, store_schema=False)),
    "orc": partial(_arrow, partial(orc.write_table, compression="zlib")),
    "avro": _avro,
    "protobuf": _protobuf,
    "pb": _protobuf,
    "xlsx": _xlsx,
    "xlsm": _xlsx,
    "xls": lambda names, rows: Sample(xls({"Sheet": [names, *rows]})),
    "zip": partial(_archive, zipped),
    "tar": partial(_archive, tarred),
}
