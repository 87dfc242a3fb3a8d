"""Exports as CSV and JSON Lines. PostgreSQL prints every value, so none is rounded on the way."""

import codecs
from contextlib import closing

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.lifecycle.selection import Chunks, ExportSelection, copied

SQL = Statements(__file__)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
# What a spreadsheet would run or convert. A leading apostrophe is marked too, so that marking can be undone.
NOT_KEPT_AS_TEXT = "|".join(
    [
        r"^\s*[-=+@#＝＋－＠]",
        r"^['\t\r\n]",
        r"^\s*(true|false)\s*$",
        rf"^(?=.*[0-9])([-+0-9\s.,:/%$€£¥()'’]|[0-9][etz]|[ap]m|{_MONTH})+$",
    ]
)


def csv_chunks(db: Connection, selection: ExportSelection, *, verbatim: bool) -> Chunks:
    def text(value: sql.Composable) -> sql.Composable:
        return value if verbatim else SQL.compose("marked_as_text", value=value, pattern=sql.Literal(NOT_KEPT_AS_TEXT))

    def cell(name: str, type_: str) -> sql.Composable:
        printed = sql.SQL("{}::text").format(sql.Identifier("r", name))
        return text(printed) if type_ in ("text", "jsonb") else printed

    header = sql.SQL("select ") + sql.SQL(", ").join(text(sql.Literal(name)) for name in selection.types)
    [(line, _)] = copied(db, SQL.compose("as_csv", query=header))
    yield (b"" if verbatim else codecs.BOM_UTF8) + line, 0  # without the mark, Excel reads a legacy encoding
    query = selection.query([cell(name, type_) for name, type_ in selection.types.items()])
    yield from copied(db, SQL.compose("as_csv", query=query))


def jsonl_chunks(db: Connection, selection: ExportSelection) -> Chunks:
    query = selection.query([SQL.compose("json_object", columns=names(selection.types, "r"))])
    with closing(copied(db, SQL.compose("as_lines", query=query))) as chunks:
        for chunk, rows in chunks:
            for line_end in "\x85\u2028\u2029":  # to some readers
                chunk = chunk.replace(line_end.encode(), b"\\u%04x" % ord(line_end))
            yield chunk, rows
