"""What a format or an adapter is told about a delivery, and what it says beside its rows."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

import polars as pl
from msgspec.structs import replace

from intakt.schema.batch import Batch
from intakt.schema.comparison import Age, Comparison
from intakt.schema.early_cast import cast_early
from intakt.schema.memory import Memory
from intakt.schema.names import storable
from intakt.schema.options import Options
from intakt.spool import Spool

SKIP = {
    "position": pl.Int64,
    "scope": pl.String,  # row, value or superseded
    "reason": pl.String,
    "dataset": pl.String,
    "field": pl.String,
    "column": pl.String,
    "text": pl.String,
    "row": pl.String,  # as JSON, where the text is only one of a skipped row's values
}
NOTICES = 50
_PENDING_SKIPS = 10_000
Each = str | pl.Series  # one text for all, or one for each


def skips_frame(positions: pl.Series, **parts: str | pl.Series | None) -> pl.DataFrame:
    """Skips at these positions. Each part is one text for all of them, or a text for each."""
    return pl.DataFrame({"position": positions.cast(pl.Int64)}).with_columns(
        pl.lit(parts.get(name), dtype=pl.String).alias(name) for name in list(SKIP)[1:]
    )


class Reading:
    """One pass over one delivery."""

    def __init__(self, name: str, options: Options, into: str | None = None) -> None:
        self.name = name
        self.options = options
        self.into = into
        self.notices: list[str] = []
        self.skipped_rows = 0
        self.partitions: pl.DataFrame | None = None
        """The `partition` of each `position`, where the rows come from several ordered channels of a stream."""
        self.companions: Callable[[], Iterator[Batch]] = lambda: iter(())
        """Reads all of the job's deliveries once more, this one too, for an adapter that joins their rows."""
        self.received_at: datetime | None = None
        self.is_page = False
        """Whether it is a page of an API, a segment or a typed entry, and no file that somebody keeps."""
        self.lacks_line_end = False
        """Once delimited text has been read: whether its last line has no end, as when a file is cut short."""
        self.comparisons: list[Comparison] = []
        self.ages: list[Age] = []
        self._skips = Spool()
        self._pending: list[tuple[Any, ...]] = []
        self._unused = Spool()
        self._proved = Memory()

    def skip_row(self, position: int, reason: str, text: str | None, field: str | None = None) -> None:
        """Account for a row that gives no record. `reason` is a short snake_case word to count by."""
        self.skipped_rows += 1
        self._skip(position, "row", reason, field, text)

    def skip_value(self, position: int, field: str, reason: str, text: str | None) -> None:
        """Account for a value that is left NULL in a row that goes on."""
        self._skip(position, "value", reason, field, text)

    def skip_rows(self, positions: pl.Series, reason: Each, texts: pl.Series, field: str | None = None) -> None:
        self.skipped_rows += len(positions)
        if len(positions):
            self.add_skips(skips_frame(positions, scope="row", reason=reason, field=field, text=texts))

    def skip_values(self, positions: pl.Series, field: Each, reason: Each, texts: pl.Series) -> None:
        if len(positions):
            self.add_skips(skips_frame(positions, scope="value", reason=reason, field=field, text=texts))

    def rows_skipped(self) -> pl.DataFrame:
        """The `position`, `reason` and `text` of the rows that were skipped so far, by the format too."""
        found = [pl.DataFrame(schema=SKIP)]
        for skips in self.take_skips() if self.skipped_rows else ():
            self.add_skips(skips)
            found.append(skips.filter(scope="row"))
        return pl.concat(each.select("position", "reason", "text") for each in found)

    def cast(
        self, texts: pl.Series, type_: str, positions: pl.Series | None = None, **options: Any
    ) -> tuple[pl.Series, pl.Series]:
        """Read texts as a column of this type would, for an adapter that must compute with them.

        Return each value in the type's one spelling, and the reason where a text is neither missing nor readable.
        `options` overrule the reading options. A decimal mark or date order that the texts prove holds from then on.
        An ambiguous one is an InputError, which names the series and one of the `positions`.
        """
        values, reasons, proved = cast_early(texts, positions, type_, replace(self.options, **options), self._proved)
        self._proved = self._proved.having_seen(proved)
        return values, reasons

    def unused(self, positions: Iterable[int]) -> None:
        """Account for rows that an adapter leaves out on purpose, such as a file's own bookkeeping."""
        self._unused.add(pl.DataFrame({"position": pl.Series(positions, dtype=pl.Int64)}))

    def notice(self, text: str) -> None:
        """Tell the user something that costs no value."""
        if len(self.notices) < NOTICES and storable(text) not in self.notices:
            self.notices.append(storable(text))

    def compare(self, comparison: Comparison) -> None:
        """Ask for a comparison with stored records. Its result comes as `options.verdict`, in a second reading."""
        self.comparisons.append(comparison)

    def chose(self, **options: Any) -> None:
        """Record reading choices that were found from the content, so that a replay makes the same."""
        self.options = replace(self.options, **options)

    def add_skips(self, skips: pl.DataFrame) -> None:
        self._flush()
        if skips.height:
            self._skips.add(skips)

    def take_skips(self) -> Iterator[pl.DataFrame]:
        self._flush()
        taken, self._skips = self._skips, Spool()
        return taken.drain()

    def take_unused(self) -> Iterator[pl.DataFrame]:
        taken, self._unused = self._unused, Spool()
        return taken.drain()

    def _skip(self, position: int, scope: str, reason: str, field: str | None, text: str | None) -> None:
        text = text and text.encode(errors="backslashreplace").decode()
        self._pending.append((position, scope, reason, None, field and storable(field), None, text, None))
        if len(self._pending) >= _PENDING_SKIPS or len(text or "") > _PENDING_SKIPS:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            self._skips.add(pl.DataFrame(self._pending, schema=SKIP, orient="row"))
            self._pending = []
