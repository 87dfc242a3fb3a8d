"""Decides whether a replica is followed or polled, and says why."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from intakt.errors import UsageError
from intakt.sources.base import FeedContext
from intakt.sources.replica.known import known_in
from intakt.sources.replica.postgres import session
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.postgres.inspection import Inspection
from intakt.sources.replica.settings import Method, ReplicaSettings


@contextmanager
def inspecting(source: ReplicaSettings, feed: FeedContext) -> Iterator[Inspection | None]:
    """None for any other source than PostgreSQL."""
    if session.is_postgres(source):
        with session.translate_errors(), closing(session.connect(source)) as db:
            yield Inspection(db, source, feed.name, feed.cursors())
    else:
        yield None


def polling_notice(source: ReplicaSettings, inspection: Inspection | None) -> str | None:
    """None if the replica follows its source's log."""
    if (reason := _reason(source.method, inspection)) is None:
        return None
    return f"it polls: every {source.poll_seconds:g} s it reads all its tables in one snapshot. {reason}".strip()


def _reason(method: Method, inspection: Inspection | None) -> str | None:
    if not inspection:
        if method is Method.FOLLOW:
            raise UsageError("only PostgreSQL's log can be followed. Leave `method` out, and the replica polls.")
        return ""
    has_slot = inspection.slot.is_in_use()
    if method is Method.POLL:
        if has_slot:
            remedy = f"Run `intakt release {inspection.feed}`."
            raise UsageError(f"it has a slot in its source, which would fill the disk unread. {remedy}")
        return ""
    if method is Method.FOLLOW or has_slot:
        return None
    found = inspection.catalog()
    if lacks := [*inspection.lacks(), *list(found.obstacles.values())[:1]]:
        return f"Its log cannot be followed, since {' And '.join(lacks)}"
    for name, known in known_in(inspection.cursors).items() if SLOT not in inspection.cursors else ():
        if name not in found.tables or len(found.tables[name].table.columns) < len(known.table.columns):
            return f"Its log could be followed, but lacks a part of {name}. To follow it anyway, set `method: follow`."
    return None
