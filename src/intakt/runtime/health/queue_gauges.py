"""The state of the whole queue, whichever feeds fill it and whichever workers drain it."""

from threading import Event

from intakt.db.statements import Connection, Statements
from intakt.runtime.service import Gauge, Service

SQL = Statements(__file__)
STATES = ("queued", "running", "held", "dead")


class QueueGauges(Service):
    def run(self, halt: Event, once: bool) -> None:
        """It only watches."""

    def gauges(self, db: Connection) -> list[Gauge]:
        *counts, waited, uncopied, write = SQL.run(db, "queue").fetchall()[0]
        return [
            *(
                Gauge("jobs", "Jobs of all feeds that are in line", {"state": state}, count)
                for state, count in zip(STATES, counts, strict=True)
            ),
            Gauge("oldest_queued_job_seconds", "0 when no job is queued", {}, waited),
            Gauge("uncopied_journal_seconds", "The age of the oldest entry that the archive lacks", {}, uncopied),
            Gauge("last_write", "The number of the latest write", {}, write),
        ]
