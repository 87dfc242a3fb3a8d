"""The jobs that a feed has in line."""

from typing import NamedTuple

from intakt.db.statements import Connection, Statements
from intakt.intake.feeds import Feed

SQL = Statements(__file__)


class Line(NamedTuple):
    jobs: int
    stopped_by: int | None
    """A held or dead job."""


def of(db: Connection, feed: Feed) -> Line:
    return Line(*SQL.run(db, "line", feed=feed.id).fetchall()[0])
