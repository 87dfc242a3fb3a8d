"""Excel workbooks from before 2007. xlrd holds the file and one sheet in memory; a sheet has 65,536 rows at most."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.excel.cells import ERROR, Cell, NumberFormats
from intakt.formats.excel.table import SheetRow, is_blank
from intakt.formats.excel.workbook import Excel, Merges, Sheet
from intakt.formats.packed import Allowance
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ENCRYPTED_XLSX = "EncryptedPackage".encode("utf-16-le")
_FIRST_WITH_SHEETS = 50  # Excel 5


class Xls(Excel):
    @contextmanager
    def sheets(self, content: Content, reading: Reading) -> Iterator[Sequence[Sheet]]:
        with content.open() as stream:
            data = stream.read()
        allowance = content.allowance or Allowance(limits.unpacked_limit(len(data), reading.options.max_unpacked_bytes))
        with _translate_errors(data):
            book = _open(data, reading.options.encoding)
            codes = {key: found.format_str for key, found in book.format_map.items()}
        rows = partial(_rows, book, NumberFormats(codes, book.datemode == 1, reading), allowance)
        yield [
            Sheet(name, bool(book._sheet_visibility[index]), partial(rows, index))
            for index, name in enumerate(book.sheet_names())
        ]

    def recognises(self, head: bytes) -> bool:
        return head.startswith(COMPOUND_FILE)


def _open(data: bytes, encoding: str | None) -> Any:
    """As xlrd.open_workbook, but blind to defined names: xlrd evaluates them all, and fails on some in real files."""
    import xlrd

    if not data:
        raise ValueError("it is empty")
    settings = {
        "file_contents": data,
        "logfile": io.StringIO(),
        "encoding_override": encoding,
        "formatting_info": True,
        "on_demand": True,
        "ragged_rows": True,
    }
    book = xlrd.Book()
    book.handle_name = lambda record: None
    book.biff2_8_load(**settings)
    book.biff_version = book.getbof(xlrd.biffh.XL_WORKBOOK_GLOBALS)
    if book.biff_version < _FIRST_WITH_SHEETS:
        return xlrd.open_workbook(**settings)
    book.parse_globals()
    book._sheet_list = [None] * len(book.sheet_names())
    return book


def _rows(book: Any, formats: NumberFormats, allowance: Allowance, index: int) -> Generator[SheetRow, None, Merges]:
    import xlrd

    with _translate_errors(b""):
        sheet = book.sheet_by_index(index)
        if book.on_demand:
            book.unload_sheet(index)
        for row in range(sheet.nrows):
            cells: dict[int, Cell] = {}
            for column, (type_, value) in enumerate(zip(sheet.row_types(row), sheet.row_values(row), strict=True)):
                if type_ in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    format_id = book.xf_list[sheet.cell_xf_index(row, column)].format_key
                    cells[column] = formats.reader(format_id)(repr(value).removesuffix(".0"))
                elif type_ == xlrd.XL_CELL_BOOLEAN:
                    cells[column] = "boolean", "true" if value else "false"
                elif type_ == xlrd.XL_CELL_ERROR:
                    cells[column] = ERROR, xlrd.error_text_from_code.get(value, "#ERROR")
                elif value:
                    allowance.spend(len(value))  # one stored string may fill any number of cells
                    cells[column] = QUOTED, value
            if not is_blank(cells):
                yield row + 1, cells
    return [range(top + 1, below + 1) for top, below, _, _ in sheet.merged_cells]


@contextmanager
def _translate_errors(data: bytes) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(f"its text cannot be decoded ({error}). Give --encoding, or fetch it again.") from None
    except Exception as error:  # xlrd meets a damaged file with any exception at all
        if "encrypted" in str(error) or _ENCRYPTED_XLSX in data:
            raise InputError("it is encrypted. Open it in Excel and save it without a password.") from None
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"it is not a whole xls workbook ({cause}). Fetch it again, or save it as xlsx.") from None
