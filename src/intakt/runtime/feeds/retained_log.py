"""What a replica keeps in its source: how much log that holds back, and its removal."""

from contextlib import closing, suppress

from intakt.db.connection import Database
from intakt.errors import IntaktError, UsageError
from intakt.intake import replicas
from intakt.runtime.feeds.session import FeedSession, StandbyError
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.source import Replica


def retained_bytes(database: Database, configured: ConfiguredFeed) -> int | None:
    """None also if the source cannot be asked, which the feed itself reports."""
    if isinstance(source := configured.source, Replica):
        with suppress(IntaktError), closing(FeedSession(database, configured, once=True, reads=False)) as session:
            return source.retained_bytes(session)
    return None


def release(database: Database, configured: ConfiguredFeed) -> list[str]:
    """It takes the feed's lead, so that no reader makes the slot again meanwhile."""
    if not isinstance(source := configured.source, Replica):
        raise UsageError(f"the feed {configured.name} is no replica, so there is nothing to remove from its source.")
    try:
        with closing(FeedSession(database, configured, once=True)) as session:
            removed = source.release(session)
            with session.open() as db:
                if SLOT in session.cursors([SLOT]):
                    replicas.start_anew(db, session.feed, SLOT)
            return removed
    except StandbyError:
        raise UsageError(f"the feed {configured.name} is running. Stop its `intakt run` first.") from None
