"""What a feed remembers of its source. A cursor moves in its delivery's transaction, and only from where it was."""

from collections.abc import Collection, Mapping

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake.feeds import Feed
from intakt.ledger import journal
from intakt.ledger.entries import CursorsEntry

SQL = Statements(__file__)
SCRIPT_CURSOR = "script"


class FencedError(IntaktError):
    """Another reader has got further, so what this one holds must not commit."""

    retryable = True


def read(db: Connection, feed: Feed, names: Collection[str] | None = None) -> dict[str, str]:
    if names is None:
        return dict(SQL.run(db, "all", feed=feed.id).fetchall())
    return dict(SQL.run(db, "named", feed=feed.id, names=list(names)).fetchall())


def move(db: Connection, feed: Feed, moves: Mapping[str, tuple[str | None, str | None]]) -> None:
    """Call it in a transaction that holds the feed's lock."""
    stored = read(db, feed, moves)
    if any(stored.get(name) != before for name, (before, _) in moves.items()):
        raise FencedError("another process has read further, so this one starts again from there.")
    if changed := {name: after for name, (before, after) in moves.items() if after != before}:
        put(db, feed, changed)
        journal.record(db, feed.tenant, CursorsEntry(feed=feed.first_name, cursors=changed))


def put(db: Connection, feed: Feed, cursors: Mapping[str, str | None]) -> None:
    SQL.run(db, "put", feed=feed.id, cursors=dict(cursors))
