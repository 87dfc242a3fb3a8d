"""The quick way through a sheet's XML: runs of rows in the plain form that Excel and most libraries write.

A pattern proves that a run has that form, and its cells are then cut out as columns. Anything else is left to the XML
parser, which gives the same cells.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple

import polars as pl

from intakt import limits
from intakt.formats.excel.cells import ERROR, Cell, NumberFormats, number
from intakt.formats.excel.xlsx_parts import Attributes, unescaped
from intakt.schema.types import QUOTED

RUN_BYTES = 4 * limits.MIB
FEWEST_BYTES = 1 << 16  # for fewer, building the pattern costs more than it saves

_ROW_END = b"</row>"
_UTF8_DECLARATION = re.compile(rb"<\?xml version=.1\.0.(?: encoding=.(?i:utf-8).)?(?: standalone=.\w+.)? ?\?>")
_TEXT = r"(?:[^<&\x00-\x08\x0b-\x1f]|&(?:amp|lt|gt|quot|apos);)"
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
_ATTRIBUTES = r'(?: [A-Za-z][A-Za-z0-9:]*="[ !#-%(-;=?-~]*")*'
_FORMULA = rf"<f{_ATTRIBUTES}(?:/>|>{_TEXT}*</f>)"
_VALUE = rf'(?:(?:{_FORMULA})?<v>{_TEXT}+</v>|<is><t(?: xml:space="preserve")?>{_TEXT}+</t></is>)'
_CELL = rf'<c r="[A-Z]{{1,3}}[0-9]+"(?: s="[0-9]+"| t="(?:n|s|b|e|str|inlineStr)"){{0,2}}(?: ?/>|></c>|>{_VALUE}</c>)'
_RUN = rf'^(?:\r?\n?<row r="[0-9]{{1,9}}"{_ATTRIBUTES}(?: ?/>|>(?:{_CELL})*</row>))+$'
# XML allows neither of these characters, so they can mark where a record and a field end.
_RECORD, _FIELD = "\x01", "\x02"
_CUTS = {
    **dict.fromkeys(('<row r="', '<c r="'), _RECORD),
    **dict.fromkeys(("><v>", "><is><t>", '><is><t xml:space="preserve">', "</v></c>", "</t></is></c>"), _FIELD),
}


class Run(NamedTuple):
    cells: pl.DataFrame
    last_line: int
    size: int
    """Of the cells' texts, in bytes."""


def cut_after_rows(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The same bytes in pieces, each with whether it surely ends in a row's end tag.

    The first pieces are small, for a caller that wants few rows.
    """
    waiting, wanted, is_sure = bytearray(), 0, True
    for chunk in chain(chunks, [b"", b""]):
        waiting += chunk
        if waiting and (len(waiting) > wanted or not chunk):
            end = found + len(_ROW_END) if (found := waiting.rfind(_ROW_END)) >= 0 else len(waiting)
            piece = bytes(waiting[:end])
            del waiting[:end]
            # A comment or CDATA could hide the tag, and another declaration could name another encoding.
            markup = piece if wanted else _UTF8_DECLARATION.sub(b"", piece, count=1)
            is_sure &= not any(mark in markup and b"<" + mark in markup for mark in (b"!", b"?"))
            yield piece, is_sure and found >= 0
            wanted = min(4 * end, RUN_BYTES)


@cache
def column_index(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters[:20]!r} names no column")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))) - 1


class PlainRows:
    def __init__(
        self,
        styles: Mapping[str, Callable[[str], Cell]],
        formats: NumberFormats,
        strings: list[str],
        *,
        trusts_formulas: bool,
    ) -> None:
        self._styles, self._formats, self._strings, self._trusts_formulas = styles, formats, strings, trusts_formulas

    def read(self, written: pl.DataFrame, line_before: int) -> Run | None:
        """From what `as_written` gave: the cells of the rows that are not blank. None if anything is unusual."""
        lines, filled = written.filter(letters="")["line"], written.drop_nulls("value").with_row_index()
        columns = {letters: column_index(letters) for letters in filled["letters"].unique()}
        filled = filled.with_columns(column=pl.col("letters").replace_strict(columns, return_dtype=pl.Int64))
        places = filled["line"] * 2**16 + filled["column"]
        if not (columns and lines[0] > line_before and (lines.diff() > 0).all() and (places.diff() > 0).all()):
            return None
        parts = []
        for (attributes,), part in filled.drop("letters").partition_by("attributes", as_dict=True).items():
            if (values := self._values(dict(re.findall(r'(\w)="(\w+)"', attributes)), part["value"])) is None:
                return None
            parts.append(part.select("index", "line", "column").hstack(values))
        cells = pl.concat(parts).sort("index").drop("index").filter(pl.col("text") != "")
        if (size := int(cells["text"].estimated_size())) > limits.RECORD_BYTES:
            return None
        if (is_space := cells["text"].str.contains(r"^[\s\x1c-\x1f]+$")).any():
            cells = cells.filter(pl.col("line").is_in(cells["line"].filter(~is_space).implode()))
        return Run(cells, lines[-1], size) if cells.height else None

    @cached_property
    def _shared(self) -> pl.Series:
        return pl.Series(self._strings, dtype=pl.String)

    def as_written(self, xml: bytes) -> pl.DataFrame | None:
        """The `line`, `letters`, `attributes` and `value` of each cell, and of each row, which has no letters."""
        if len(xml) < FEWEST_BYTES or not xml.startswith((b"<row ", b"\n", b"\r")):
            return None
        try:
            run = pl.Series([xml]).cast(pl.String)
        except pl.exceptions.PolarsError:
            return None
        if not run.str.contains(_RUN).item():
            return None
        if run.str.contains("<f", literal=True).item():
            if not self._trusts_formulas:
                return None
            run = run.str.replace_all(_FORMULA, "")
        records = run.str.replace_many(_CUTS).str.split(_RECORD).explode()[1:]
        head, value = records.str.split_exact(_FIELD, 1).struct.unnest()
        place, attributes = head.str.splitn('"', 2).struct.unnest()
        letters = place.str.strip_chars_end("0123456789")
        line = pl.when(pl.col("letters") == "").then("line").cast(pl.Int64).forward_fill()
        cells = pl.DataFrame({"line": place, "letters": letters, "attributes": attributes, "value": value})
        return cells.with_columns(line)

    def _values(self, attributes: Attributes, written: pl.Series) -> pl.DataFrame | None:
        """The `kind` and `text` of cells that have the same type and style."""
        type_, kind = attributes.get("t", "n"), QUOTED
        if type_ == "n":
            if written.str.contains("[^0-9.eE+-]").any():
                return None
            return self._formats.read_all(self._styles.get(attributes.get("s", "0"), number), written)
        if type_ == "s":
            places = written.cast(pl.UInt32, strict=False)
            if not (places < len(self._strings)).all(ignore_nulls=False):
                return None
            texts = self._shared.gather(places)
        elif type_ == "b":
            if not written.is_in(["0", "1"]).all():
                return None
            kind, texts = "boolean", (written == "1").cast(pl.String)
        else:
            kind, texts = ERROR if type_ == "e" else QUOTED, written.str.replace_many(_ENTITIES)
            if len(escaped := texts.str.contains("_x", literal=True).arg_true()):
                texts = texts.scatter(escaped, list(map(unescaped, texts.gather(escaped))))
        return texts.to_frame("text").select(kind=pl.lit(kind), text="text")
