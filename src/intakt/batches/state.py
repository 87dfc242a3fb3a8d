"""A batch and a lane, as their tables and the journal keep them. `db/schema.sql` explains the fields."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

Cause = Literal["successor", "timeout", "command", "late"]


class BatchState(Struct, kw_only=True):
    batch: str
    start: int | None = None
    follows: str | None = None
    opened_id: int
    closed_id: int | None = None
    opened_at: datetime
    last_record_at: datetime
    passed_at: datetime | None = None
    closed_at: datetime | None = None
    closed_by: Cause | None = None
    span: float | None = None
    after: list[str] = field(default_factory=list)
    passed_by: list[str] = field(default_factory=list)


class Lane(Struct, kw_only=True):
    """A feed, or one partition of it: a channel whose records come in order."""

    feed: str
    partition: str
    batch: str | None = None
    time: int | None = None
    heard_at: datetime

    @property
    def name(self) -> str:
        return f"{self.feed}\t{self.partition}"


class Update(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What one write changed in the books of one dataset and tenant."""

    batches: list[BatchState] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    forgotten: list[Lane] = field(default_factory=list)

    def opens_or_closes(self, write_id: int) -> bool:
        return any(write_id in (state.opened_id, state.closed_id) for state in self.batches)


class Late(Struct, frozen=True, array_like=True):
    """Records at neighbouring positions that came too late."""

    delivery: int
    first: int
    last: int
    nth: int
    """Which of a position's records, from 1."""
    follow_up: str | None
    """The batch that took them; None if they are skips."""


class Assignment(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """All that the clock and the books decided about one job's records. A replay decides none of it anew."""

    by_clock: str | None = None
    """Their batch, where they do not name it themselves."""
    late: list[Late] = field(default_factory=list)
    update: Update = field(default_factory=Update)
