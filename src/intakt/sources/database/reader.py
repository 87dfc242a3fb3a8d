"""Pulls at intervals, compares on a schedule, and hands in what is new."""

import hashlib
import secrets
import time
from collections.abc import Iterator
from contextlib import closing, suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from intakt.errors import InputError, SchemaError, UsageError
from intakt.intake.instructions import DEFAULT_ADAPTER
from intakt.ledger import catalog
from intakt.ledger.merge import MOST_REMOVED_PERCENT, TINY_TABLE
from intakt.queue.outcome import several
from intakt.sources.base import FeedContext, File, Move, Parcel
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import Differences
from intakt.sources.comparison.polling import PollingReader
from intakt.sources.comparison.requests import Request
from intakt.sources.database.audit import Audit, dataset_of, kept_types, obstacle
from intakt.sources.database.connection import Link
from intakt.sources.database.pull import Pull, Window
from intakt.sources.database.settings import DatabaseSettings, DeletedRows

PULL = "pull"
"""The cursor that holds `_Memory`."""
ROWS_A_MINUTE = 100_000
"""What comparisons may read, on average. A table of no more rows is also compared whenever the feed starts."""
LONGEST_SECONDS = 86_400


class _Memory(Struct, frozen=True, omit_defaults=True):
    settings: str = ""
    """A hash of those that decide the rows."""
    digest: int = 0
    """Of the rows that the next pull finds if nothing changes."""
    window: Window = Window()
    compared_at: float = 0
    rows: int = 0
    deleted: int = 0
    """How many rows the source then had, and how many records it lacked."""
    mended: int = 0
    """The digest of what the last delivery had because of a comparison."""
    unmended: int = 0
    """How many rows still differed after that."""


class TableReader(PollingReader):
    def __init__(self, source: DatabaseSettings, feed: FeedContext) -> None:
        super().__init__(feed, source.poll_seconds)
        self._source, self._link, self._mode = source, Link(source), feed.mode
        choices = (self._link.address, source.table, source.query, source.cursor, source.look_back)
        self._memory = _Memory(hashlib.sha256(repr(choices).encode()).hexdigest()[:16])
        self._cursor = feed.cursors([PULL]).get(PULL)
        with suppress(msgspec.DecodeError):
            stored = msgspec.json.decode(self._cursor or "", type=_Memory)
            self._memory = stored if stored.settings == self._memory.settings else self._memory
        self._next, self._has_compared = self._memory, False
        self._problems: list[str] = []
        self._pull: Pull | None = None

    def poll(self, request: Request | None) -> Parcel | None:
        is_mending, memory = bool(request and request.mend), self._memory
        with self._feed.datasets() as datasets:
            kept, is_written = kept_types(datasets), not datasets or datasets.is_written
            if (
                self._mode == "upsert"
                and self._source.deleted_rows is DeletedRows.REMOVE
                and (cause := obstacle(datasets))
            ):
                raise UsageError(f"deleted rows cannot be found, since {cause}. Use `mode: snapshot` with no `cursor`.")
        if is_mending and not is_written:
            return None
        is_comparing = self._mode == "upsert" and is_written and (is_mending or self._is_due())
        self._pull = pull = Pull(self._source, self._link, self.tick)
        pull.read(memory.window, kept, everything=is_comparing)
        self._next = replace(memory, digest=pull.next_digest, window=pull.window)
        has_news = pull.digest != memory.digest
        has_rows = self._compare(pull, has_news=has_news, is_mending=is_mending) if is_comparing else has_news
        if has_news and not is_comparing:
            self._next = replace(self._next, mended=0)
        # Rows that a dataset lacks must not be taken for a repeat of the delivery that once had them.
        place = secrets.token_urlsafe(12) if is_mending or self._next.mended else None
        has_rows |= is_mending and not is_comparing
        after = msgspec.json.encode(self._next).decode()
        return Parcel(
            files=[File(pull.name, pull.open, place)] if has_rows else [],
            cursors={PULL: Move(self._cursor, after)} if has_rows or self._is_worth_storing() else {},
            problems=self._problems,
            notices=list(self._notices()),
        )

    def settle(self, parcel: Parcel) -> None:
        self._cursor = parcel.cursors[PULL].after if PULL in parcel.cursors else self._cursor
        self._memory = self._next

    def release(self) -> None:
        if self._pull:
            self._pull.close()

    def _is_due(self) -> bool:
        memory, seconds = self._memory, self._source.compare_seconds
        if seconds is None and memory.rows <= ROWS_A_MINUTE and not self._has_compared:
            return True
        seconds = min(60 * memory.rows / ROWS_A_MINUTE, LONGEST_SECONDS) if seconds is None else seconds
        return not 0 <= time.time() - memory.compared_at < seconds

    def _is_worth_storing(self) -> bool:
        """Each move of a cursor is journalled. Leaving the rest out only makes a later pull read more."""
        facts = [
            (
                each.digest,
                each.window.start,
                each.deleted,
                each.unmended,
                each.compared_at if self._keeps_schedule(each) else 0,
            )
            for each in (self._memory, self._next)
        ]
        return facts[0] != facts[1]

    def _keeps_schedule(self, memory: _Memory) -> bool:
        return memory.rows > ROWS_A_MINUTE or (self._source.compare_seconds or 0) > self._source.poll_seconds

    def _compare(self, pull: Pull, *, has_news: bool, is_mending: bool) -> bool:
        """Cut the pull down to what the dataset needs, and return whether that is anything."""
        self.tick()
        is_first, self._has_compared, self._problems = not self._has_compared, True, []
        self._next = replace(self._next, compared_at=time.time(), rows=len(pull.is_recent), deleted=0, unmended=0)
        with self._feed.datasets() as datasets:
            table, audit = dataset_of(datasets), None
            is_absent = bool(datasets and datasets.instructions.adapter == DEFAULT_ADAPTER and not table)
            if datasets and table and not obstacle(datasets):
                with suppress(InputError, SchemaError):  # the job says the same, and can be given an answer
                    audit = Audit(datasets, table, pull)
                records = catalog.record_count(datasets.db, table, datasets.feed.tenant)
        if not (table and audit) or audit.new_columns:
            count, digest = pull.keep_only(range(1, len(pull.is_recent) + 1), recent=True, deletions=())
            self._next = replace(self._next, mended=digest)
            return has_news or is_mending or (is_absent and is_first) or digest != self._memory.mended
        with closing(audit.differences) as differences:
            surplus, limit = differences.surplus.height, table.dataset.spec.max_removed_percent
            is_too_many = surplus * 100 > records * (MOST_REMOVED_PERCENT if limit is None else limit)
            is_too_many &= limit is not None or records >= TINY_TABLE
            wish = self._source.deleted_rows
            removes = (is_mending and wish is not DeletedRows.KEEP) or (wish is DeletedRows.REMOVE and not is_too_many)
            if wish is DeletedRows.REMOVE and not removes:
                self._problems.append(
                    f"{surplus:,} of the {records:,} records of {table.name} are gone from the source, which is too "
                    f"many to remove unasked. If that is right, run `intakt compare {self._feed.name} --mend`."
                )
            deletions = audit.deletions() if removes and surplus else ()
            count, digest = pull.keep_only(differences.wanted, recent=has_news, deletions=deletions)
        is_new = has_news or (count > 0 and (is_mending or digest != self._memory.mended))
        deleted = 0 if removes or wish is DeletedRows.KEEP else surplus
        self._next = replace(self._next, mended=digest, deleted=deleted, unmended=0 if is_new else count)
        return is_new

    def _notices(self) -> Iterator[str]:
        command = f"`intakt compare {self._feed.name}`"
        if self._next.deleted and self._source.deleted_rows is DeletedRows.REPORT:
            yield (
                f"the dataset has {several(self._next.deleted, 'record')} that the source has deleted. "
                f"{command} names them. Set `deleted_rows` to `remove`, or to `keep`."
            )
        if self._next.unmended:
            yield (
                f"the dataset differs from {several(self._next.unmended, 'row')} that it was sent, as after a "
                f"withdrawal or where it has a higher version. {command} names them."
            )


def remarks(source: DatabaseSettings) -> list[str]:
    with closing(Pull(source, Link(source))) as pull:
        if pull.try_out() or not source.cursor:
            return []
    return [
        "this database does not tell the account of its open transactions, so a row that commits later than "
        "`look_back` arrives only with the next comparison. In MySQL and MariaDB, grant PROCESS"
    ]


def differences_from(source: DatabaseSettings, datasets: Datasets) -> Iterator[Differences]:
    if cause := obstacle(datasets):
        raise UsageError(f"the feed cannot be compared with its source, since {cause}. Use a replica for that.")
    with closing(Pull(source, Link(source))) as pull:
        pull.read(Window(), kept_types(datasets), everything=True)
        if not (table := dataset_of(datasets)):
            name = datasets.instructions.datasets[0]
            yield Differences(
                name, rows=len(pull.is_recent), faults=[f"there is no dataset {name} yet"], is_compared=False
            )
            return
        differences = Audit(datasets, table, pull).differences
    if (
        source.deleted_rows is DeletedRows.KEEP
        and datasets.instructions.mode == "upsert"
        and differences.surplus.height
    ):
        differences.notices.append(f"records that the source has deleted are kept: {differences.surplus.height:,}")
        differences.found = differences.found.drop_nulls("position")
    yield differences
