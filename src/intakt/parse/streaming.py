"""Runs a large delivery's two passes side by side, on the bet that its opening shows how all of it is to be read.

The plan is made anew after every batch. If it ever differs, the write is rolled back and the passes run in turn.
So nothing is ever committed under another plan than that of the whole delivery.
"""

from collections.abc import Iterator
from contextlib import closing

import psycopg

from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import FastPathAborted, InputError, SchemaError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import probe
from intakt.ledger.producer import commit
from intakt.parse.extract import Extract, Stream
from intakt.parse.producer import Parse
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress
from intakt.schema.dataset import Dataset

OPENING_ROWS = probe.MOST_ROWS  # a change that expects fewer would keep them all in memory


def can_stream(job: Job) -> bool:
    """Another adapter may replace groups of records, and batches need their delivery's end, before any is written."""
    is_batched = any(target.spec.batched for target in job.instructions.targets.values())
    is_one = len(job.deliveries) == 1 and len(job.instructions.targets) == 1
    return job.instructions.adapter == DEFAULT_ADAPTER and is_one and not is_batched


class StreamedParse(Parse):
    """Takes an extract that has read nothing yet."""

    def __init__(self, db: Connection, archive: Archive, job: Job, extract: Extract, progress: Progress) -> None:
        super().__init__(db, archive, job, extract, progress)
        (self._stream,) = extract.streams.values()
        self._stored: Dataset | None = None
        self._is_confirmed = False

    def run(self, *, numbered: bool) -> Outcome:
        (delivery,) = self._job.deliveries
        with closing(self._extract.stepwise(delivery, self._job.instructions.options)) as steps:
            if not any(self._stream.rows > OPENING_ROWS for _ in steps):
                return commit(self._db, self._job.feed.tenant, self, numbered=numbered)
            self._stream.expect(delivery.size)
            self._stream.more = self._checked(steps)
            try:
                return commit(self._db, self._job.feed.tenant, self, numbered=numbered)
            except (InputError, SchemaError, psycopg.DatabaseError) as error:
                # The whole delivery may settle what its opening leaves in doubt, or have a fault that comes first.
                if self._is_confirmed or isinstance(error, psycopg.OperationalError):
                    raise
                raise FastPathAborted from None

    def _shape(self, stream: Stream, stored: Dataset | None) -> Dataset:
        self._stored = stored
        return super()._shape(stream, stored)

    def _checked(self, steps: Iterator[None]) -> Iterator[None]:
        for _ in steps:
            self._plan_anew()
            yield
        self._plan_anew()
        self._is_confirmed = True
        yield

    def _plan_anew(self) -> None:
        name = self._stream.target.dataset
        before = self._plans[name]
        self._shape(self._stream, self._stored)
        if not self._plans[name].casts_like(before):
            raise FastPathAborted
