"""Which rows a pull by a cursor column reads."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import sqlalchemy as sa

from intakt.errors import UsageError
from intakt.schema.objects import Typed, typed
from intakt.schema.types import MOMENTS, NUMBERS
from intakt.sources.database.dialects.base import Column
from intakt.sources.database.settings import LOOK_BACK

DEFAULT_SECONDS = 300
DEFAULT_UNITS = 1000
STRAY_ROWS = 100
"""So many of the highest numbers may be mistakes, and hide no later row."""
UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


class Scale(NamedTuple):
    """The cursor column as it now stands. A window is all rows from a start on, and those with no cursor."""

    measure: sa.ColumnElement[Any]
    top: Any = None
    start: Any = None
    """Of the window that has all the rows which will be written from now on. None for all rows."""

    def holds(self, start: Any) -> sa.ColumnElement[bool]:
        if start is None:
            return sa.literal_column("1") == sa.literal_column("1")  # SQL Server has no `true`
        return sa.or_(self.measure >= start, self.measure.is_(None))

    def flag(self, start: Any, name: str) -> sa.ColumnElement[Any]:
        return sa.case((self.holds(start), sa.literal_column("1")), else_=sa.literal_column("0")).label(name)

    def read(self, text: str) -> Any:
        """An earlier start, or None if the cursor has since gone back below it, as in a refilled table."""
        kind, _, start = text.partition("=")
        if self.start is None or kind != typed(self.start)[0]:
            return None
        before = getattr(self.start, "fromisoformat", type(self.start))(start)
        return before if before <= self.top else None


def written(start: Any) -> str:
    return "" if start is None else f"{typed(start)[0]}={start}"


def lowest(*starts: Any) -> Any:
    return None if None in starts else min(starts)


def present_scale(db: sa.Connection, rows: sa.FromClause, cursor: Column, look_back: str | None) -> Scale:
    column: sa.ColumnElement[Any] = sa.column(cursor.name)

    def highest(measure: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> Any:
        return db.scalar(sa.select(sa.func.max(measure)).select_from(rows).where(*conditions))

    if (top := highest(column)) is None:
        return Scale(column)
    kind, given = typed(top)[0], LOOK_BACK.fullmatch(look_back or "")
    if kind in NUMBERS:
        if given and given[2]:
            raise UsageError(
                f"the cursor {cursor.name} holds numbers. Give `look_back` as a plain number, in its units."
            )
        falling = sa.select(column).select_from(rows).where(column.is_not(None)).order_by(column.desc())
        trusted = [top, *db.scalars(falling.limit(STRAY_ROWS + 1))][-1]
        start = Decimal(trusted) - Decimal(look_back or DEFAULT_UNITS)
        return Scale(
            column, top, _as_number(start, trusted) if start.is_finite() and Decimal(top).is_finite() else None
        )
    seconds = float(given[1]) * UNIT_SECONDS[given[2]] if given else DEFAULT_SECONDS
    # One row dated far ahead must not move the window past all the rows to come.
    if db.dialect.name == "sqlite":
        days = sa.case((sa.func.typeof(column) == "text", sa.func.julianday(column)))
        top = highest(days, days <= sa.func.julianday("now"))
        return Scale(days, top, top and top - seconds / UNIT_SECONDS["d"])
    if kind not in MOMENTS and not str(top).startswith("0000-00-00"):
        raise UsageError(
            f"the cursor {cursor.name} holds neither numbers nor times. Choose another, or cast it in a `query`."
        )
    now = datetime.now(UTC)
    # A time without a zone may be in the server's own, which may be behind UTC.
    bound = {"date": now.date(), "timestamptz": now}.get(kind, now.replace(tzinfo=None))
    top = highest(column, column <= bound, column <= sa.func.current_timestamp())
    return Scale(column, top, None if top is None or isinstance(top, Typed | str) else _moved_back(top, seconds))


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
