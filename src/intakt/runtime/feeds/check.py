"""Tries a feed's settings and its connection, and takes nothing."""

from contextlib import closing
from dataclasses import dataclass, field

from intakt.db.connection import Database
from intakt.intake.instructions import Instructions
from intakt.runtime.feeds.handover import check_for_messages
from intakt.runtime.feeds.session import FeedSession
from intakt.runtime.feeds.state import Standing, told


@dataclass(frozen=True, kw_only=True)
class FeedCheck:
    feed: str
    tenant: str
    error: str | None = None
    notices: list[str] = field(default_factory=list)


def check(database: Database, standing: Standing) -> FeedCheck:
    notices: list[str] = []
    try:
        with closing(FeedSession(database, standing, once=True, reads=False)) as session:
            with session.open() as db:
                instructions = standing.instructions(db)
            notices += _doubts(standing, instructions)
            if standing.source.gives_messages:
                check_for_messages(instructions)
            notices += map(told, standing.source.check(session))
    except Exception as error:
        return FeedCheck(feed=standing.name, tenant=standing.tenant, error=told(error), notices=notices)
    return FeedCheck(feed=standing.name, tenant=standing.tenant, notices=notices)


def _doubts(standing: Standing, instructions: Instructions) -> list[str]:
    keyless = [target.dataset for target in instructions.targets.values() if not target.spec.key]
    if not (standing.source.redelivers and keyless):
        return []
    return [
        f"it is at least once: {', '.join(keyless)} has no key, so a message without an id is stored twice if the "
        "broker sends it twice. Give the dataset a key, or each message an id."
    ]
