"""What a number in a workbook means. Excel keeps dates, times and durations as numbers too, told apart by format."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

import polars as pl

from intakt.formats.excel.code_formats import is_code_format, shown
from intakt.schema.objects import typed
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED

Cell = tuple[str, str]
"""A kind and a text. For a cell that gives no value, the kind is the reason."""

ERROR, UNCALCULATED = "cell_error", "formula_not_calculated"
NOT_A_DATE, NOT_A_NUMBER = "not_a_date", "not_a_number"
FAULTS = frozenset((ERROR, UNCALCULATED, NOT_A_DATE, NOT_A_NUMBER))

# A workbook leaves out the codes of the formats that Excel has built in. Each stands here for its class.
_BUILT_IN = {
    **dict.fromkeys((*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81), "yyyy"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80), "h:mm"),
    **dict.fromkeys((22, 77), "yyyy h:mm"),
    **dict.fromkeys((46, 79), "[h]:mm"),
}
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?!h+\]|m+\]|s+\])[^\]\[]*\]|general|standard|boolean|am/pm|a/p')
_PLAIN = r"(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9])"
_SHORT = re.compile(rf"(?=.{{1,15}}$){_PLAIN}").fullmatch
_WHOLE = re.compile(r"-?[1-9][0-9]*").fullmatch
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?").fullmatch
_DAY_MS = 86_400_000
_LEAP_DAY_OF_1900 = 60  # it never was, but Excel counts it
_LONGEST_CLOCK_DAYS = 366
_LAST_DAY = 2_950_000  # shortly before the year 9999


def number(stored: str) -> Cell:
    """The shortest digits that mean the stored number, less the noise of binary arithmetic."""
    if _SHORT(stored) or _WHOLE(stored):
        return "numeric", stored
    if not _NUMBER(stored) or abs(value := float(stored)) == float("inf"):
        return NOT_A_NUMBER, stored
    if not value:
        return "numeric", stored if re.match("[^eE]*[1-9]", stored) else "0"
    # Excel shows 15 digits. Where the last three of them are zeros, any beyond them are noise, as in 0.1 + 0.2.
    shortest = f"{value:.12g}"
    if abs(value) >= 1e12 or float(shortest) != float(f"{value:.15g}"):
        is_beyond_doubles = len(Decimal(stored).as_tuple().digits) > 17 and Decimal(stored) != Decimal(value)
        shortest = stored if is_beyond_doubles else repr(value)
    return "numeric", f"{Decimal(shortest):f}".removesuffix(".0")


class NumberFormats:
    """Gives, for each number format of one workbook, the function that reads a number under it."""

    def __init__(self, codes: Mapping[int, str], is_1904: bool, reading: Reading) -> None:
        self._codes, self._is_1904, self._reading = codes, is_1904, reading
        self._decided_code_formats = reading.options.code_formats
        reading.chose(code_formats=reading.options.code_formats or ())
        self._readers: dict[int, Callable[[str], Cell]] = {}
        self._dates = {kind: partial(self._moment, kind) for kind in ("date", "timestamp")}

    def reader(self, format_id: int) -> Callable[[str], Cell]:
        if format_id not in self._readers:
            self._readers[format_id] = self._reader_of(self._codes.get(format_id) or _BUILT_IN.get(format_id, ""))
        return self._readers[format_id]

    def read_all(self, reader: Callable[[str], Cell], stored: pl.Series) -> pl.DataFrame:
        """The `kind` and `text` that a reader gives for each. The usual values are read a column at a time."""
        value = pl.col("stored")
        if reader in self._dates.values():
            kind, text = self._usual_dates(value, hides_time=reader is self._dates["date"])
        else:
            is_plain = (value.str.len_bytes() <= 15) & value.str.contains(f"^{_PLAIN}$")
            kind, text = pl.lit("numeric"), pl.when(reader is number, is_plain).then(value)
        cells = stored.to_frame("stored").lazy().with_columns(kind=kind, text=text).collect()
        if odd := cells.filter(pl.col("text").is_null())["stored"].unique(maintain_order=True).to_list():
            kinds, texts = zip(*map(reader, odd), strict=True)
            cells = cells.with_columns(
                kind=value.replace_strict(odd, kinds, default=pl.col("kind")),
                text=value.replace_strict(odd, texts, default=pl.col("text")),
            )
        return cells.select("kind", "text")

    def _usual_dates(self, stored: pl.Expr, *, hides_time: bool) -> tuple[pl.Expr, pl.Expr]:
        """As `_moment`, for whole seconds after February 1900. Any other text is NULL."""
        days = stored.cast(pl.Float64, strict=False)
        exact = pl.when(days.is_between(_LEAP_DAY_OF_1900 + 1, _LAST_DAY)).then(days * _DAY_MS)
        whole = exact.round().cast(pl.Int64)
        start = datetime(1904, 1, 1) if self._is_1904 else datetime(1899, 12, 30)
        moment = pl.when((exact - whole).abs() <= 0.01, whole % 1000 == 0).then(start + pl.duration(milliseconds=whole))
        is_day = (whole % _DAY_MS == 0) & hides_time
        text = moment.dt.to_string("%Y-%m-%d %H:%M:%S")
        kind = pl.when(is_day).then(pl.lit("date")).otherwise(pl.lit("timestamp"))
        return kind, text.str.head(pl.when(is_day).then(10).otherwise(19))

    def _reader_of(self, code: str) -> Callable[[str], Cell]:
        if re.fullmatch("0{2,30}", code):
            return partial(_padded, len(code))
        decided = self._decided_code_formats
        if is_code_format(code) if decided is None else code in decided:
            return partial(self._code, code)
        letters = set(_DECORATION.sub("", code.lower()).partition(";")[0])
        if "[" in letters:
            return partial(self._moment, "interval")
        has_clock = bool(letters & {"h", "s"})
        if letters & {"y", "d"} or ("m" in letters and not has_clock):
            kind = "timestamp" if has_clock else "date"
        else:
            kind = "time" if has_clock else ""
        is_unit = "#" in letters or ("0" in letters and not has_clock)  # as in 0.0 m
        return (self._dates.get(kind) or partial(self._moment, kind)) if kind and not is_unit else number

    def _code(self, code: str, stored: str) -> Cell:
        kind, text = number(stored)
        if code not in (used := self._reading.options.code_formats or ()):
            self._reading.chose(code_formats=(*used, code))
        return (QUOTED, shown(code, text)) if text.isdigit() else (kind, text)

    def _moment(self, kind: str, stored: str) -> Cell:
        """The format says what the number is, but what it hides, such as the time of day, is kept."""
        try:
            exact = float(stored) * _DAY_MS
            milliseconds = round(exact)
            if abs(exact - milliseconds) > 0.01:
                self._reading.notice("times are rounded to the millisecond, which is the finest that Excel shows")
            days, span = milliseconds // _DAY_MS, timedelta(milliseconds=milliseconds)
            if days == 0 and (kind == "time" or (kind != "interval" and milliseconds and not self._is_1904)):
                return "time", (datetime.min + span).time().isoformat()
            if kind == "interval" or (kind == "time" and days < _LONGEST_CLOCK_DAYS):
                return typed(span)
            if not self._is_1904 and (days < 1 or days == _LEAP_DAY_OF_1900):
                return NOT_A_DATE, stored
            start = (1904, 1, 1) if self._is_1904 else (1899, 12, 31 if days < _LEAP_DAY_OF_1900 else 30)
            moment = datetime(*start) + span
        except (ValueError, OverflowError):
            return NOT_A_DATE, stored
        if kind == "date" and milliseconds % _DAY_MS == 0:
            return "date", moment.date().isoformat()
        return "timestamp", moment.isoformat(" ")


def _padded(width: int, stored: str) -> Cell:
    """A postcode or a tag that is shown with leading zeros is a code, not an amount."""
    kind, text = number(stored)
    return (QUOTED, text.zfill(width)) if text.isdigit() else (kind, text)
