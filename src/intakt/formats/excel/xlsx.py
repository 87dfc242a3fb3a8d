"""Excel workbooks since 2007: a zip archive of XML parts.

openpyxl is not used, since it makes a float of each number and so rounds the long ones that programs write.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from intakt.background import ahead
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.excel.cells import ERROR, UNCALCULATED, Cell, NumberFormats, number
from intakt.formats.excel.table import Rows, is_blank
from intakt.formats.excel.workbook import Excel, Merges, Sheet
from intakt.formats.excel.xlsx_parts import Attributes, Handler, Parts, damaged, unescaped
from intakt.formats.excel.xlsx_rows import PlainRows, column_index, cut_after_rows
from intakt.formats.packed import Allowance, Package, is_office_package
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

_TRUE = ("1", "true")
_LONG_TEXT = 100


class Xlsx(Excel):
    @contextmanager
    def sheets(self, content: Content, reading: Reading) -> Iterator[Sequence[Sheet]]:
        with content.seekable() as copy:
            allowance = content.allowance or Allowance.for_file(copy, reading.options.max_unpacked_bytes)
            try:
                workbook = _Workbook(Package(copy, allowance, "xlsx workbook"), reading)
            except (LookupError, ValueError) as error:
                raise damaged(f"its list of sheets or styles is wrong at {error}") from None
            yield workbook.sheets

    def recognises(self, head: bytes) -> bool:
        return is_office_package(head)


class _Workbook:
    def __init__(self, package: Package, reading: Reading) -> None:
        self._parts, self.allowance = Parts(package), package.allowance
        main = self._main_part()
        links = self._parts.links(main)
        self.sheets: list[Sheet] = []
        self.is_calculated, is_1904 = True, False
        for parent, name, found in self._parts.elements(main):
            if (parent, name) == ("sheets", "sheet"):
                part = links[next((link for key, link in found.items() if key.endswith(":id")), "")][1]
                is_hidden = found.get("state", "visible") != "visible"
                self.sheets.append(Sheet(unescaped(found["name"]), is_hidden, partial(self._rows, part)))
            elif (parent, name) == ("workbook", "workbookPr"):
                is_1904 = found.get("date1904") in _TRUE
            elif name == "calcPr":
                self.is_calculated = found.get("fullCalcOnLoad") not in _TRUE
        if not self.sheets:
            raise InputError("it is an Office file with no sheets. Export its table as xlsx or CSV.")
        parts = {type_: part for type_, part in links.values() if part in self._parts}
        self.strings = self._parts.shared_strings(parts["sharedStrings"]) if "sharedStrings" in parts else []
        codes, format_ids = self._styles(parts["styles"]) if "styles" in parts else ({}, [])
        self.formats = NumberFormats(codes, is_1904, reading)
        self.styles = list(map(self.formats.reader, format_ids))

    def _main_part(self) -> str:
        links = self._parts.links("") if "_rels/.rels" in self._parts else {}
        main = dict(links.values()).get("officeDocument", "xl/workbook.xml")
        if main not in self._parts:
            raise InputError("it is a zip archive with no workbook in it. To read its files, give --format zip.")
        if main.endswith(".bin"):
            raise InputError("it is a binary workbook (xlsb). Open it in Excel and save it as xlsx.")
        return main

    def _styles(self, part: str) -> tuple[dict[int, str], list[int]]:
        """The codes of the number formats by id, and the id that each style has."""
        codes, format_ids = {}, []
        for parent, _, found in self._parts.elements(part):
            if parent == "numFmts":
                codes[int(found["numFmtId"])] = found.get("formatCode", "")
            elif parent == "cellXfs":
                format_ids.append(int(found.get("numFmtId", 0)))
        return codes, format_ids

    def _rows(self, part: str) -> Generator[Rows, None, Merges]:
        cells = _Cells(self)
        for _ in self._parts.feed(part, cells):
            yield from cells.rows
            cells.rows.clear()
        return cells.merges


class _Cells(Handler):
    """Goes by the cells themselves, since the `dimension` that a sheet states is often wrong."""

    def __init__(self, workbook: _Workbook) -> None:
        super().__init__()
        self.rows: list[Rows] = []
        self.merges: Merges = []
        self._workbook = workbook
        self._styles = {str(index): reader for index, reader in enumerate(workbook.styles)}
        self._row: dict[int, Cell] | None = None
        self._column = -1
        self._cell: Attributes = {}
        self._value: str | None = None
        self._formula: str | None = None
        self._runs: list[str] = []

    def pieces(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Take the runs of plain rows out of the XML."""
        book, is_between_rows = self._workbook, False
        runs = PlainRows(self._styles, book.formats, book.strings, trusts_formulas=book.is_calculated)
        cut = ((piece, ends_in_row, runs.as_written(piece)) for piece, ends_in_row in cut_after_rows(chunks))
        for piece, ends_in_row, written in ahead(cut):
            before = self.position
            if is_between_rows and written is not None and (run := runs.read(written, before)):
                book.allowance.spend(max(run.size - len(piece), 0))  # each use of a shared string unpacks it again
                self.rows.append(run.cells)
                self.position = run.last_line
                yield b""
            else:
                yield piece
            is_between_rows = ends_in_row and self.depth == 2 and self.position > before

    def start(self, tag: str, attributes: Attributes) -> None:
        self.depth += 1
        self.texts.clear()
        name = self.names[tag]
        if name == "c":
            self._cell, self._value, self._formula = attributes, None, None
        elif name == "row" and self.depth == 3:
            line = int(attributes.get("r") or self.position + 1)
            if not self.position < line < 2**31:
                raise ValueError(f"row {line} comes after row {self.position}")
            self.position, self._row, self._column = line, {}, -1
        elif name == "mergeCell":
            top, *_, bottom = map(int, re.findall("[0-9]+", attributes.get("ref", "")) * 2 or "00")
            if bottom > top:
                self.merges.append(range(top, bottom + 1))

    def end(self, tag: str) -> None:
        self.depth -= 1
        name = self.names[tag]
        if self._row is None:
            self.done += 1
        elif name == "v":
            self._value = "".join(self.texts)
        elif name == "c":
            place = self._cell.get("r")
            self._column = column_index(place.rstrip("0123456789")) if place else self._column + 1
            if cell := self._read():
                if self._column in self._row:
                    raise ValueError(f"the cell {place} is there twice")
                self._row[self._column] = cell
        elif name == "t":
            self._runs.append("".join(self.texts))
        elif name == "rPh":
            del self._runs[-1:]
        elif name == "is":
            self._value = "".join(self._runs)
            self._runs.clear()
        elif name == "f":
            self._formula = "".join(self.texts)
        elif name == "row":
            if not is_blank(self._row):
                self.rows.append((self.position, self._row))
            self._row = None
            self.done += 1

    def _read(self) -> Cell | None:
        type_, value = self._cell.get("t", "n"), self._value
        if self._formula is not None and self._lacks_result(type_, value):
            return UNCALCULATED, f"={self._formula}"
        if not value:
            return None
        if type_ == "n":
            value = value.strip()
            return self._styles.get(self._cell.get("s", "0"), number)(value) if value else None
        if type_ == "s":
            if (index := int(value)) < 0:
                raise ValueError(f"there is no shared string {index}")
            text = self._workbook.strings[index]
            if len(text) > _LONG_TEXT:  # each use of a shared string unpacks it once more
                self._workbook.allowance.spend(len(text))
            return (QUOTED, text) if text else None
        if type_ == "b":
            return "boolean", "false" if value.strip().lower() in ("0", "false") else "true"
        return ERROR if type_ == "e" else QUOTED, unescaped(value)  # type "d" is an ISO date, and is read as such

    def _lacks_result(self, type_: str, value: str | None) -> bool:
        """Libraries that write formulas leave the result out, or put a 0 and ask Excel to calculate on opening."""
        if type_ == "n":
            return not value or (value == "0" and not self._workbook.is_calculated)
        return value is None
