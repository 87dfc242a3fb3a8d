"""How a job ended."""

from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from intakt.ledger.counts import Counts


class SkipCount(Struct, kw_only=True, frozen=True):
    """The skips that share a reason and a column, with the first of them."""

    dataset: str
    scope: str
    reason: str
    column: str | None
    count: int
    position: int
    text: str | None


class Outcome(Struct, kw_only=True, omit_defaults=True):
    status: Literal["written", "unchanged", "held", "failed"]
    write: int | None = None
    rows: int = 0
    """How many rows the deliveries have, which an adapter may make into more or fewer records."""
    datasets: dict[str, Counts] = field(default_factory=dict)
    skips: list[SkipCount] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    reading: list[str] = field(default_factory=list)
    """How a dataset's first delivery, or one in a dry run, was read."""
    error: str | None = None

    def as_stored(self) -> dict[str, Any]:
        """Without the counts that are zero, since each job keeps one."""
        counts = {name: {part: n for part, n in vars(each).items() if n} for name, each in self.datasets.items()}
        return dict(msgspec.to_builtins(self)) | ({"datasets": counts} if counts else {})

    @property
    def skipped(self) -> str:
        counts = self.datasets.values()
        return skipped_in_words(sum(each.skipped for each in counts), sum(each.skipped_values for each in counts))


def several(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def skipped_in_words(rows: int, values: int) -> str:
    """Such as `skipped 2 rows and 1 value`, and empty if there are none."""
    parts = [several(count, thing) for count, thing in ((rows, "row"), (values, "value")) if count]
    return f"skipped {' and '.join(parts)}" if parts else ""
