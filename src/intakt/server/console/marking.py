"""Finds a value in the row that it came from."""

import json
import re

from intakt.api.remote.deliveries import RawRow
from intakt.schema.names import field_names

Span = tuple[int, int]


def marked(row: RawRow, field: str | None, value: str | None) -> list[tuple[str, bool]]:
    """The row in parts, each with whether it is marked.

    Without the field's place, every cell or word that spells the value is marked, and so perhaps none.
    """
    text, at, parts = row.text or "", 0, []
    for start, end in (field and _of_field(row, field)) or (value and _of_value(text, value)) or []:
        parts += [(text[at:start], False), (text[start:end], True)]
        at = end
    return [*parts, (text[at:], False)]


def _of_field(row: RawRow, field: str) -> list[Span]:
    if row.header and row.delimiter:
        header = field_names(_unquoted(row.header[slice(*cell)]) for cell in _cells(row.header, row.delimiter))
        place = header.index(field) if field in header else None
        return [] if place is None else _cells(row.text or "", row.delimiter)[place : place + 1]
    name = re.escape(json.dumps(field, ensure_ascii=False))
    found = [each.span(1) for each in re.finditer(rf'{name}\s*:\s*("(?:[^"\\]|\\.)*+"|[\w.+-]+)', row.text or "")]
    return found if len(found) == 1 else []


def _of_value(text: str, value: str) -> list[Span]:
    pattern = re.escape(value)
    if re.fullmatch(r"-?\d+\.\d+", value):
        pattern = pattern.replace(r"\.", "[.,]")
    return [each.span() for each in re.finditer(rf"(?<![\w.:/-]){pattern}(?![\w.:/-])", text)]


def _cells(text: str, delimiter: str) -> list[Span]:
    stop, padding = re.escape(delimiter), " \t".replace(delimiter, "")
    cell = rf'(?:[{padding}]*"(?:[^"]|"")*+")?[^{stop}]*'
    return [each.span(1) for each in re.finditer(rf"({cell}){stop}", text + delimiter)]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
