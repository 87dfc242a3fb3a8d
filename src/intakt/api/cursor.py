"""A script's place in its source. It moves in the transaction that stores the records which were read up to there."""

import json
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.intake import cursors, feeds
from intakt.intake.cursors import SCRIPT_CURSOR
from intakt.ledger import catalog
from intakt.sources.base import Move

SQL = Statements(__file__)
_TYPES: dict[str, Callable[[Any], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
    "json": lambda each: each,
}


class Cursor:
    """Set `value` before the last record is read. It is a time, a date, a Decimal or anything that JSON holds."""

    def __init__(self, db: Connection, tenant: str, feed: str, dataset: str, initial: Any) -> None:
        id_, has_jobs = SQL.run(db, "feed", tenant=tenant, name=feed).fetchone() or (None, False)
        self._feed = tenant, feed
        self._stored = cursors.read(db, feeds.feed_by_id(db, id_), [SCRIPT_CURSOR]).get(SCRIPT_CURSOR) if id_ else None
        was_dropped = not has_jobs and not catalog.find_table(db, dataset)
        self.value: Any = initial
        if self._stored and not was_dropped:
            ((type_, stated),) = json.loads(self._stored).items()
            self.value = _TYPES[type_](stated)

    def move_for(self, feed: feeds.Feed) -> Move:
        if self._feed != (feed.tenant.name, feed.name):
            raise UsageError(f"the cursor is that of the feed {self._feed[1]}. Ask for one as you load: same names.")
        value = self.value
        type_ = next((each.__name__.lower() for each in (datetime, date, Decimal) if isinstance(value, each)), "json")
        try:
            return Move(self._stored, json.dumps({type_: value if type_ == "json" else str(value)}))
        except (TypeError, ValueError) as error:
            raise UsageError(f"the cursor's value cannot be kept: {error}. Use text, a number or a time.") from None

    def note_moved(self, move: Move) -> None:
        self._stored = move.after

    def __repr__(self) -> str:
        return f"Cursor({self.value!r})"
