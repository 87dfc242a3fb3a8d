"""Whether a source's log can be followed. It makes nothing there."""

from collections.abc import Mapping

from intakt.db.statements import Connection
from intakt.errors import UsageError
from intakt.intake.replicas import INTO
from intakt.sources.replica.known import ORIGIN, given_names, known_in
from intakt.sources.replica.postgres import catalog, session, slot
from intakt.sources.replica.postgres.cursors import SLOT
from intakt.sources.replica.settings import ReplicaSettings


class Inspection:
    def __init__(self, db: Connection, source: ReplicaSettings, feed: str, cursors: Mapping[str, str]) -> None:
        self._source, self.feed, self.cursors = source, feed, cursors
        self.slot = slot.Slot(db, cursors.get(SLOT) or slot.new_name(feed))
        self.catalog = catalog.Latest(
            db, source, self.slot.name, cursors.get(INTO, ""), lambda: given_names(known_in(cursors))
        )
        self._lacks: list[str] | None = None

    def lacks(self) -> list[str]:
        """The settings and rights that are missing, other than those for single tables."""
        if self._lacks is None:
            self._lacks = list(self.slot.obstacles())
        return self._lacks

    def refuse_obstacles(self, *, of_new_tables: bool) -> None:
        found = self.catalog()
        lacks = [*self.lacks(), *(found.obstacles.values() if of_new_tables else ())]
        if ORIGIN not in self.cursors and not (found.tables or found.obstacles):
            lacks.append("its source has no table that the feed chooses. Check the database in `url`, and `tables`.")
        if lacks:
            raise UsageError(" ".join(lacks))

    def check(self) -> list[str]:
        """Raise what is in the way, and return the remarks."""
        self.refuse_obstacles(of_new_tables=True)
        session.connect(self._source, replication=True).close()
        return [*self.catalog().remarks, *self.slot.remarks()]
