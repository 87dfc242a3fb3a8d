"""A producer makes records. `commit` runs one as a write, and `replay` runs several into scratch tables.

A load, a step, a pipeline and a batch's closing are all producers. So is the mending that writes a replay's difference.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Generic, Protocol, TypeVar

from psycopg.pq import TransactionStatus

from intakt.db.statements import Connection, Statements
from intakt.ledger import tables
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.entries import WriteEntry, WriteStamp
from intakt.ledger.keys import Keys
from intakt.ledger.scope import Scope
from intakt.ledger.sender import Sender
from intakt.ledger.write import ColumnsNeededError, Shape, Write, columns_added, writing

SQL = Statements(__file__)
COLUMN_TRIES = 10  # another writer may take away the columns that were added ahead of a write, to add its own
Result = TypeVar("Result")


class Destination(Protocol):
    """A write, or the scratch tables of a replay."""

    @property
    def id(self) -> int: ...

    @property
    def tables(self) -> Mapping[str, Table]: ...

    def change(self, dataset: str, scope: Scope | None = None, expected_rows: int = 0) -> Change: ...


class Replayable(ABC):
    """All that a replay asks of a producer."""

    write_id = 0
    """What its records carry in a replay."""

    @abstractmethod
    def fill(self, destination: Destination) -> None:
        """Start a change for each of the destination's tables that it writes, add the records, and apply it."""

    def as_written(self, table: ScratchTable) -> ScratchTable:
        """The table under the rules that held when it was first written, if those have changed since."""
        return table


class Producer(Replayable, Generic[Result]):
    owner: str | None = None
    """The step whose datasets these are. None for those that take loads."""

    @abstractmethod
    def shapes(self) -> Mapping[str, Shape]:
        """The datasets that it writes."""

    def prepare(self, write: Write) -> None:
        """Once the datasets are locked and shaped."""

    @abstractmethod
    def entry(self, write: Write) -> WriteEntry:
        """Keep its own accounts, and give what the journal needs to make the write again."""

    @abstractmethod
    def finish(self, write: Write) -> Result:
        """The write has its number, and other writers wait until the commit. End the job, and do nothing slow."""


def commit(
    db: Connection,
    tenant: Tenant,
    producer: Producer[Result],
    recorded: WriteStamp | None = None,
    *,
    numbered: bool = True,
) -> Result:
    """A rebuild gives the write as it was `recorded`. A preview is not `numbered`, and its caller rolls it back."""
    write = partial(filled, db, tenant, producer, recorded, numbered=numbered)
    for tries in range(COLUMN_TRIES):
        adding = columns_added(db, producer.shapes()) if tries else nullcontext()
        with adding, suppress(ColumnsNeededError), write() as seal:
            return seal()
    with write(may_defer=False) as seal:
        return seal()


@contextmanager
def filled(
    db: Connection,
    tenant: Tenant,
    producer: Producer[Result],
    recorded: WriteStamp | None = None,
    *,
    numbered: bool,
    may_defer: bool = True,
) -> Iterator[Callable[[], Result]]:
    """The slow part of `commit`. Call what it gives to number and end the write; other writers wait only from then."""
    defers = may_defer and db.info.transaction_status == TransactionStatus.IDLE
    with writing(
        db, tenant, producer.shapes(), recorded, step=producer.owner, defers_columns=defers, is_preview=not numbered
    ) as write:
        producer.prepare(write)
        with write.changing():
            producer.fill(write)
        entry = producer.entry(write)

        def seal() -> Result:
            write.seal(entry)
            return producer.finish(write)

        yield seal


class _Scratch:
    def __init__(self, db: Connection, sender: Sender, tenant: Tenant, real: Mapping[str, Table], keys: Keys | None):
        self._db, self._sender, self._tenant, self._keys = db, sender, tenant, keys
        self.tables = {name: tables.create_scratch(db, table) for name, table in real.items()}
        self.id = 0
        self._latest: dict[str, Change] = {}

    def play(self, producer: Replayable) -> None:
        self._producer, self.id = producer, producer.write_id
        producer.fill(self)

    def change(self, dataset: str, scope: Scope | None = None, expected_rows: int = 0) -> Change:
        table, last = self._producer.as_written(self.tables[dataset]), self._latest.get(dataset)
        self._latest[dataset] = Change(
            self._db,
            self._sender,
            table,
            self._tenant,
            self.id,
            scope or Scope(),
            expected_rows=min(expected_rows, len(self._keys)) if self._keys else expected_rows,
            stored=last.records_after if last else 0,
            only=self._keys,
        )
        return self._latest[dataset]


@contextmanager
def replay(
    db: Connection, tenant: Tenant, real: Mapping[str, Table], producers: Iterable[Replayable], keys: Keys | None = None
) -> Iterator[dict[str, ScratchTable]]:
    """The datasets as these producers make them, in all records or those with `keys`. Use it inside a transaction."""
    with Sender(db) as sender:
        scratch = _Scratch(db, sender, tenant, real, keys)
        for done, producer in enumerate(producers, start=1):
            scratch.play(producer)
            if done.bit_count() == 1 and done >= 64:  # or the planner would go on scanning a table that was empty
                _analyze(db, scratch.tables.values())
    _analyze(db, scratch.tables.values())
    yield scratch.tables
    for table in scratch.tables.values():
        tables.drop_scratch(db, table)


def _analyze(db: Connection, scratch: Iterable[ScratchTable]) -> None:
    for table in scratch:
        SQL.run(db, "analyze", table=table.current)
