"""Decides whether a replica is followed or polled, and says why."""

from contextlib import closing

from intakt.errors import UsageError
from intakt.intake.replicas import INTO
from intakt.sources.base import FeedContext
from intakt.sources.replica.known import given_names, known_in
from intakt.sources.replica.polled import tables
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.polled.poller import refuse_unreadable
from intakt.sources.replica.postgres import catalog, session, slot
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.settings import Method, ReplicaSettings


def polling_notice(source: ReplicaSettings, feed: FeedContext) -> str | None:
    """None if the replica follows its source's log."""
    if (reason := _reason(source, feed)) is None:
        return None
    return f"it polls: every {source.poll_seconds:g} s it reads all its tables in one snapshot. {reason}".strip()


def remarks(source: ReplicaSettings, feed: FeedContext) -> list[str]:
    """Raise what a poll would, and read no table."""
    cursors = feed.cursors()
    with closing(Capture(source, known_in(cursors), lambda _: False, lambda: None)) as captured:
        tables.capture(cursors.get(INTO, ""), captured)
    refuse_unreadable(captured, {})
    return captured.remarks


def _reason(source: ReplicaSettings, feed: FeedContext) -> str | None:
    if not session.is_postgres(source):
        if source.method is Method.FOLLOW:
            raise UsageError("only PostgreSQL's log can be followed. Leave `method` out, and the replica polls.")
        return ""
    if source.method is Method.FOLLOW:
        return None
    cursors = feed.cursors()
    with session.translate_errors(), closing(session.connect(source)) as db:
        own = Slot(db, cursors.get(SLOT) or slot.new_name(feed.name))
        if SLOT in cursors and _is_in_use(own):
            if source.method is Method.POLL:
                raise UsageError(
                    f"it has a slot in its source, which would fill the disk unread. Run `intakt release {feed.name}`."
                )
            return None
        if source.method is Method.POLL:
            return ""
        found = catalog.read(db, source, own.name, cursors.get(INTO, ""), given_names(known_in(cursors)))
        if lacks := [*own.obstacles(), *list(found.obstacles.values())[:1]]:
            return f"Its log cannot be followed, since {' And '.join(lacks)}"
    for name, known in known_in(cursors).items() if SLOT not in cursors else ():
        if name not in found.tables or len(found.tables[name].table.columns) < len(known.table.columns):
            return f"Its log could be followed, but lacks a part of {name}. To follow it anyway, set `method: follow`."
    return None


def _is_in_use(own: Slot) -> bool:
    return own.retained_bytes() is not None or bool(slot.SQL.value(own.db, "publications", names=[own.name]))
