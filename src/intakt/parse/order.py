"""Finds a newer file whose records a delivery has just overwritten. A folder may be given an old file at any time."""

from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.intake import file_names
from intakt.intake.deliveries import scope_of
from intakt.ledger.catalog import Table
from intakt.queue.jobs import Job

SQL = Statements(__file__)
LATEST = 3  # in a series that has turned a year, only the latest files are a measure


class Written(NamedTuple):
    id: int
    name: str
    is_last_of_name: bool
    was_modified_later: bool


class Order:
    def __init__(self, db: Connection, job: Job, table: Table, write_id: int) -> None:
        self._db, self._table, self._write_id = db, table, write_id
        self._name, self._is_snapshot = job.deliveries[0].name, job.instructions.mode == "snapshot"
        facts = {"feeds": scope_of(db, job.feed, job.instructions), "selection": job.instructions.selection}
        self._written = [Written(*row) for row in SQL.run(db, "written_files", delivery=job.deliveries[0].id, **facts)]
        """The latest first."""

    def newer_by_name(self) -> Written | None:
        name = self._name
        newer = [
            each
            for each in self._written
            if file_names.is_older(name, each.name)
            or (each.is_last_of_name and file_names.is_rotated_from(name, each.name))
        ]
        series = [each for each in self._written if each in newer or file_names.is_in_series(name, each.name)]
        return self._overwritten(newer) if any(each in newer for each in series[:LATEST]) else None

    def newer_by_time(self) -> Written | None:
        """Copying a file may change its time, so this counts only between names that tell no order."""
        later = [each for each in self._written if each.was_modified_later]
        return self._overwritten([each for each in later if not file_names.tells_order(self._name, each.name)])

    def _overwritten(self, files: list[Written]) -> Written | None:
        if not files or self._is_snapshot:
            return next(iter(files), None)
        pieces = {"write_id": sql.Literal(self._write_id), "newer": sql.Literal([each.id for each in files])}
        found = SQL.value(self._db, "overwritten", history=self._table.history, **pieces)
        return next((each for each in files if each.id == found), None)
