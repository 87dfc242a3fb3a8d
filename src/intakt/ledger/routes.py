"""The ways in which a change gets its rows to the table. All give the same result, and `choose` takes the cheapest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl
import psycopg

from intakt.db.statements import Connection
from intakt.ledger import adoption, hash_filter, partitions, probe, tables
from intakt.ledger.catalog import Table
from intakt.ledger.counts import Counts
from intakt.ledger.merge import Merge
from intakt.ledger.scratch import CONTESTED, STAGE, UNMATCHED
from intakt.ledger.sender import Sender


@dataclass
class Outlet:
    """Where a route can put rows: in the table itself, or in one of the merge's scratch tables."""

    db: Connection
    sender: Sender
    table: Table
    merge: Merge
    counts: Counts
    stored: int
    is_new: bool

    @cached_property
    def was_empty(self) -> bool:
        """The ledger's count is no proof: it leaves out retired records, and the earlier writes of a dry run."""
        return self.is_new or not (self.stored or self.merge.any_stored())

    def to_scratch(self, name: str, rows: pl.DataFrame) -> None:
        if rows.height:
            if name not in self.merge.scratch:
                self.sender.wait()
            self.sender.send(self.merge.scratch[name], rows)

    def to_table(self, rows: pl.DataFrame) -> None:
        if rows.height:
            self.sender.send(self.table.current, rows.drop("_deleted", "_ordinal"))
            self.count_direct(rows)

    def count_direct(self, rows: pl.DataFrame) -> None:
        leading = rows["_hash"].bin.reinterpret(dtype=pl.UInt128, endianness="big") // 2**64
        self.merge.count_direct(rows.height, int(leading.sum()))


class Staged:
    """Every row goes to a scratch table, which is merged through the primary key."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        """`rows` are the records, escaped and with Intakt's own columns."""
        self._outlet.to_scratch(STAGE, rows)

    def finish(self) -> None:
        """Leave what remains for the merge in its scratch tables. A new table gets its primary key only now."""
        outlet = self._outlet
        outlet.sender.wait()
        if outlet.is_new:
            tables.add_primary_key(outlet.db, outlet.table)


class Direct(Staged):
    """Rows go straight into the table, since no stored record can be theirs."""

    _has_deletions = False

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        if not self._has_deletions and rows["_deleted"].any():  # a deletion must meet the rows before it in the merge
            self._has_deletions = True
            self._outlet.sender.wait()
            self._outlet.merge.restage(only_contested=False)
        if self._has_deletions:
            super().add(records, rows)
        else:
            self._outlet.to_table(rows)

    def finish(self) -> None:
        """Building the key is also the cheapest test of whether any two rows share one."""
        self._outlet.sender.wait()
        if not self._outlet.is_new:
            return
        try:
            with self._outlet.db.transaction():
                super().finish()
        except psycopg.errors.UniqueViolation:
            self._outlet.merge.restage(only_contested=True)
            super().finish()


class Probed(Staged):
    """The keys of a few rows are looked up in one statement. Only rows that changed or are in doubt are merged."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._probe = probe.Probe(outlet.db, outlet.table, outlet.merge, is_empty=outlet.was_empty)

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        self._probe.add(records, rows)

    def finish(self) -> None:
        outlet = self._outlet
        new, unchanged, rest = self._probe.split()
        partitions.create_months_for(outlet.db, outlet.table, new)
        outlet.to_table(new)
        outlet.to_scratch(STAGE, rest)
        outlet.counts.unchanged += unchanged
        super().finish()


class Filtered(Staged):
    """The stored records' hashes are fetched, and only rows that match none are merged."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._filter = hash_filter.HashFilter(outlet.table.dataset, outlet.stored)
        outlet.merge.is_filtered = True
        outlet.sender.start(partial(self._filter.fetch_stored, outlet.db, outlet.merge.stored_hashes()))

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        for needed in self._filter.sift(rows):
            self._outlet.to_scratch(STAGE, needed)

    def finish(self) -> None:
        outlet, merge = self._outlet, self._outlet.merge
        for rows in self._filter.finish():
            outlet.to_scratch(STAGE, rows)
        for hashes in self._filter.unmatched() if merge.removes else ():
            outlet.to_scratch(UNMATCHED, hashes)
        for places in self._filter.contested():
            outlet.to_scratch(CONTESTED, places)
        super().finish()
        is_exact = outlet.table.native_types.keys().isdisjoint(outlet.table.identity)  # in char(3), "a" is "a "
        merge.has_distinct_keys = is_exact and self._filter.has_distinct_keys
        if CONTESTED in merge.scratch:
            merge.stage_contested()
        outlet.counts.unchanged += self._filter.unchanged


class Optimistic(Staged):
    """Rows go straight into a table that has records, for as long as its primary key shows them to be new.

    From the first batch that it refuses, they take the other route.
    """

    def __init__(self, outlet: Outlet, other: Callable[[], Staged]) -> None:
        super().__init__(outlet)
        self._make_other = other
        self._other: Staged | None = None
        self._sent: tuple[pl.DataFrame, pl.DataFrame] | None = None
        self._was_refused = False

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        if not self._other and not rows["_deleted"].any() and (self._sent or self._looks_new(records)):
            copy = self._outlet.sender.copier(self._outlet.table.current, rows.drop("_deleted", "_ordinal"))
            if self._settle():
                self._sent = records, rows
                self._outlet.sender.start(partial(self._try, copy))
                return
        self._settle()
        self._other = self._other or self._make_other()
        self._other.add(records, rows)

    def finish(self) -> None:
        self._settle()
        if self._other:
            self._other.finish()
            if self._outlet.counts.new:
                self._outlet.merge.restage_rivals()

    def _looks_new(self, records: pl.DataFrame) -> bool:
        """A refusal wastes a batch and goes into the server's log, so a sample is looked up first."""
        outlet = self._outlet
        outlet.sender.wait()
        return not probe.finds_any(outlet.db, outlet.table, outlet.merge, records) and outlet.merge.refuses_twins()

    def _try(self, copy: Callable[[], None]) -> None:
        try:
            with self._outlet.db.transaction():
                copy()
        except psycopg.IntegrityError:
            self._was_refused = True

    def _settle(self) -> bool:
        """Wait for the batch that was sent last. Return whether the table has taken all so far."""
        if self._sent:
            self._outlet.sender.wait()
            (records, rows), self._sent = self._sent, None
            if self._was_refused:
                self._other = self._make_other()
                self._other.add(records, rows)
            else:
                self._outlet.count_direct(rows)
        return not self._other


class InPlace(Staged):
    """The rows of a table that is being adopted are there already. They only get their origins and hashes."""

    def finish(self) -> None:
        outlet = self._outlet
        outlet.sender.wait()
        outlet.merge.count_direct(*adoption.mark(outlet.db, outlet.table, outlet.merge.scratch[STAGE]))


def without_rows(outlet: Outlet) -> Staged:
    return InPlace(outlet) if outlet.table.is_adopting else Staged(outlet)


def choose(outlet: Outlet, rows: int, *, replaces_parts: bool) -> Staged:
    dataset, merge = outlet.table.dataset, outlet.merge
    if outlet.table.is_adopting:
        return InPlace(outlet)
    if merge.needs_all_rows:
        return Staged(outlet)
    only_adds = outlet.is_new or (dataset.spec.mode == "append" and not merge.removes)
    if only_adds and not dataset.month and not replaces_parts:
        return Direct(outlet)
    if not rows or merge.repeated is not None:
        return Staged(outlet)
    is_filtered = not replaces_parts and hash_filter.pays(dataset, rows, outlet.stored)
    merged = partial(Filtered if is_filtered else Staged, outlet)
    # Where versions of removed records are kept, a key that is not stored may still be that of a newer record.
    if merge.removes or not dataset.key or (merge.removed_versions and merge.removed_versions.exist()):
        return merged()
    if probe.pays(dataset, rows):
        return Probed(outlet)
    return Optimistic(outlet, merged) if rows > probe.MOST_ROWS and not replaces_parts else merged()
