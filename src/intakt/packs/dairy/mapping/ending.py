"""Holds a text file that may be cut short inside its last value."""

import re

import polars as pl

from intakt.plugin import Comparison, DoubtError, Verdict

FEWEST_TO_COMPARE = 3
_DECIMALS = r"^-?[0-9]+[.,]([0-9]*)$"


class Ending(Comparison):
    """For a file whose last line has all of its fields, and no line end."""

    lookups = ()
    wants_previous = True

    def __init__(self, last_column: pl.Series) -> None:
        texts = last_column.str.strip_chars().fill_null("")
        self._last: str = texts[-1]
        self._others = texts.head(-1)

    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        if not is_confirmed and (sign := self._sign()):
            raise DoubtError(
                f"it may be cut short: its last line has no end, and {sign}. Export it again.",
                force_if="If it is whole",
            )
        return {}

    def _sign(self) -> str | None:
        filled = self._others.filter(self._others != "")
        decimals = filled.str.extract(_DECIMALS).str.len_chars().fill_null(0).to_list()
        own = len(found[1]) if (found := re.match(_DECIMALS, self._last)) else 0
        if found and not own:
            return f"its last value is {self._last!r}"
        if len(decimals) >= FEWEST_TO_COMPARE and own < min(decimals) == max(decimals) and self._last[-1:].isdigit():
            return f"its last value, {self._last!r}, has fewer decimals than all others in its column"
        longest = max(self._others.str.len_chars(), default=None)
        is_full = own >= max(decimals) if any(decimals) else longest is not None and len(self._last) >= longest
        before = self.previous
        if not is_full and before and before.adapter_version and before.delimiter and not before.lacks_line_end:
            return "that of the feed's last file had one" if before.format in ("csv", "tsv") else None
        return None
