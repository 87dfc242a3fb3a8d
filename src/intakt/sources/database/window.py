"""Which rows a pull by a cursor column reads."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import sqlalchemy as sa

from intakt.errors import UsageError
from intakt.schema.objects import Typed, typed
from intakt.schema.types import MOMENTS, NUMBERS
from intakt.sources.database.settings import LOOK_BACK

DEFAULT_SECONDS = 300
DEFAULT_UNITS = 1000
UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


class Window(NamedTuple):
    """The rows that the next pull must read again: those from `start` on, and those with no cursor."""

    measure: sa.ColumnElement[Any]
    start: Any
    """None for all rows."""

    def holds(self) -> sa.ColumnElement[bool]:
        return sa.true() if self.start is None else sa.or_(self.measure >= self.start, self.measure.is_(None))

    def text(self) -> str:
        return f"{typed(self.start)[0]}={self.start}" if self.start is not None else ""

    def earlier(self, text: str) -> "Window":
        """The window of that text, or all rows if the cursor has since gone back, as in a refilled table."""
        kind, _, start = text.partition("=")
        if self.start is None or kind != typed(self.start)[0]:
            return Window(self.measure, None)
        before = getattr(self.start, "fromisoformat", type(self.start))(start)
        return Window(self.measure, before if before <= self.start else None)


def present_window(db: sa.Connection, rows: sa.FromClause, cursor: str, look_back: str | None) -> Window:
    """From the highest cursor, less the look-back."""
    column: sa.ColumnElement[Any] = sa.column(cursor)

    def highest(measure: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> Any:
        return db.scalar(sa.select(sa.func.max(measure)).select_from(rows).where(*conditions))

    if (top := highest(column)) is None:
        return Window(column, None)
    kind, written = typed(top)[0], LOOK_BACK.fullmatch(look_back or "")
    if kind in NUMBERS:
        if written and written[2]:
            raise UsageError(f"the cursor {cursor} holds numbers. Give `look_back` as a plain number, in its units.")
        start = Decimal(top) - Decimal(look_back or DEFAULT_UNITS)
        return Window(column, _as_number(start, top) if start.is_finite() else None)
    seconds = float(written[1]) * UNIT_SECONDS[written[2]] if written else DEFAULT_SECONDS
    # One row dated far ahead must not move the window past all the rows to come.
    if db.dialect.name == "sqlite":
        days = sa.case((sa.func.typeof(column) == "text", sa.func.julianday(column)))
        top = highest(days, days <= sa.func.julianday("now"))
        return Window(days, top and top - seconds / UNIT_SECONDS["d"])
    if kind not in MOMENTS:
        raise UsageError(
            f"the cursor {cursor} holds neither numbers nor times. Choose another, or cast it in a `query`."
        )
    now = datetime.now(UTC)
    top = highest(column, column <= {"date": now.date(), "timestamp": now.replace(tzinfo=None)}.get(kind, now))
    return Window(column, None if top is None or isinstance(top, Typed) else _moved_back(top, seconds))


def _as_number(start: Decimal, like: Any) -> Any:
    """Of the column's own type, so that its index serves."""
    return max(int(start // 1), -(2**63)) if isinstance(like, int) else type(like)(start)


def _moved_back(moment: date, seconds: float) -> date | None:
    try:
        if not isinstance(moment, datetime):
            return moment - timedelta(days=-(-seconds // UNIT_SECONDS["d"]))
        return (moment.astimezone(UTC) if moment.tzinfo else moment) - timedelta(seconds=seconds)
    except OverflowError:
        return None
