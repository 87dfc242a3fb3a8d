"""Holds a text file that may be cut short inside its last value."""

import re

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.publishing.publisher import KEY
from intakt.plugin import Comparison, DoubtError, Lookup, Options, Verdict

FEWEST_TO_COMPARE = 3
RARE = 20
"""A value looks cut if its column has so many longer ones for each that is written like it."""
_DECIMALS = r"^-?[0-9]+[.,]([0-9]*)$"
_WHOLE_PART = r"^(-?[0-9]+)([.,][0-9]*)?$"


def had_line_end(file: Options | None) -> bool:
    is_text = file and file.adapter_version and file.delimiter and file.format in ("csv", "tsv")
    return bool(file and is_text and not file.lacks_line_end)


class Ending(Comparison):
    """For a file whose last line has all of its fields, and no line end."""

    wants_previous = True

    def __init__(self, last_column: pl.Series, source: str, last_yield: tuple[str, str] | None) -> None:
        """If that column has the milkings' yields, `last_yield` is the last row's key and its kg."""
        texts = last_column.str.strip_chars().fill_null("")
        self._last: str = texts[-1]
        self._others = texts.head(-1)
        self._kg, self.lookups = 0.0, []
        if last_yield:
            among = {"source": [source], KEY: [last_yield[0]], **model.WHOLE_MILKING}
            self._kg = float(last_yield[1])
            self.lookups = [Lookup(model.OBSERVATIONS, {"number": "number"}, among=among, of_own_feed=True)]

    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        if not is_confirmed and (sign := self._sign(stored)):
            raise DoubtError(
                f"it may be cut short: its last line has no end, and {sign}. Export it again.",
                force_if="If it is whole",
            )
        return {}

    def _sign(self, stored: pl.DataFrame) -> str | None:
        filled = self._others.filter(self._others != "")
        decimals = filled.str.extract(_DECIMALS).str.len_chars().fill_null(0).to_list()
        own = len(found[1]) if (found := re.match(_DECIMALS, self._last)) else 0
        if found and not own:
            return f"its last value is {self._last!r}"
        lacks_digits = self._last.isdigit() and _is_rare_start(self._last, filled.str.extract(_WHOLE_PART))
        if lacks_digits or _is_rare_start(_forms(pl.Series([self._last]))[0], _forms(self._others)):
            return f"its last value, {self._last!r}, is shorter than the others in its column"
        if self._kg and any(map(self._is_start_of, stored["number"].drop_nulls())):
            return f"its last value, {self._last!r}, is the start of the one that is stored"
        longest = max(self._others.str.len_chars(), default=None)
        is_full = own >= max(decimals) if any(decimals) else longest is not None and len(self._last) >= longest
        return "that of the feed's last file had one" if not is_full and had_line_end(self.previous) else None

    def _is_start_of(self, kg: str) -> bool:
        """The stored yield is taken back into the file's unit."""
        if not re.match(_WHOLE_PART, last := self._last.replace(",", ".")):
            return False
        written = round(float(kg) * float(last) / self._kg, 6)
        return written != float(last) and f"{written:f}".startswith(last)


def _forms(texts: pl.Series) -> pl.Series:
    """How each is written, whatever its digits. All whole parts of numbers are alike."""
    return texts.str.replace(_WHOLE_PART, "0$2").str.replace_all("[0-9]", "0")


def _is_rare_start(text: str, others: pl.Series) -> bool:
    same, starting = (int(each.sum()) for each in (others == text, others.str.starts_with(text)))
    return starting - same >= max(FEWEST_TO_COMPARE, RARE * same)
