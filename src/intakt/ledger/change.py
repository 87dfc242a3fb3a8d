"""What one write does to one dataset: takes records in batches, and gets them to the merge by the quickest way."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import polars as pl
import psycopg

from intakt.db.statements import Connection
from intakt.errors import IntaktError, SchemaError
from intakt.ledger import encode, hash_filter, partitions, probe, tables
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.counts import Counts
from intakt.ledger.merge import Merge
from intakt.ledger.scope import Scope
from intakt.ledger.scratch import CONTESTED, KEPT, OMITTED, STAGE, UNMATCHED
from intakt.ledger.sender import Sender
from intakt.schema.spec import FEED
from intakt.spool import Spool


class Change:
    def __init__(
        self,
        db: Connection,
        sender: Sender,
        table: Table,
        tenant: Tenant,
        write_id: int,
        scope: Scope,
        *,
        expected_rows: int,
        stored: int,
        is_new: bool,
    ) -> None:
        self.table, self.counts, self.applied = table, Counts(), False
        self._db, self._sender, self._is_new = db, sender, is_new
        self._stored, self._scope, self._tenant, self._write_id = stored, scope, tenant, write_id
        self._expected_rows, self._added = expected_rows, 0
        self._merge = Merge(db, table, tenant, write_id, scope, self.counts)
        self._is_append = table.dataset.spec.mode == "append"
        # Rows go straight into the table where no stored record can be theirs.
        self._is_direct = (is_new or (self._is_append and not scope.replaced)) and not table.dataset.month
        self._sieve: hash_filter.HashFilter | None = None
        self._probe: probe.Probe | None = None
        self._kept = Spool()
        self._parts: list[pl.DataFrame] = []

    @cached_property
    def _defaults(self) -> dict[str, pl.Expr]:
        return {
            "_write_id": pl.lit(self._write_id),
            "_tenant": pl.lit(encode.escape(self._tenant.name)),
            FEED: pl.lit(encode.escape(self._scope.feed or "")),
            "_delivery": pl.lit(None, pl.Int64),
            "_position": pl.lit(None, pl.Int64),
            "_series": pl.lit(-self._write_id),  # with no delivery, the write itself is the series
            "_occurrence": pl.lit(1),
            "_retired": pl.lit(False),
            "_deleted": pl.lit(False),
        }

    @cached_property
    def _was_empty(self) -> bool:
        """The ledger's count is no proof: it leaves out retired records, and the earlier writes of a dry run."""
        return self._is_new or not (self._stored or self._merge.any_stored())

    @property
    def restated_below(self) -> dict[int, int]:
        """For each file that grew, the position of its first new row."""
        return self._scope.replaced.restated_below if self._scope.replaced else {}

    @property
    def had_records(self) -> bool:
        return self._stored > 0

    @property
    def records_after(self) -> int:
        return self._stored + self._merge.growth

    @property
    def digest(self) -> str:
        """The hashes of the records that came, less those of the records that went. Every way gives the same."""
        return f"{self._merge.hash_sum % 2**64:016x}"

    def replace(self, parts: pl.DataFrame) -> None:
        """Before any `add`: the write states all the records that have these values, so that stored others are gone.

        `parts` has a text column for some of a keyed dataset's, the same in every call. With `_delivery` and
        `_position`, a part also supersedes the write's own records from before that place.
        """
        if not self.table.dataset.key:
            raise SchemaError(f"{self.table.name} has no key, so no part of it can be replaced. Declare a key.")
        if parts.is_empty():
            return
        if "_delivery" not in parts:
            parts = parts.with_columns(_delivery=None, _position=None)
        elif self._scope.replaced:  # what a file said before it grew must not undo what others have said since
            for delivery, position in self._scope.replaced.restated_below.items():
                parts = parts.remove(pl.col("_delivery") == delivery, pl.col("_position") < position)
        if parts.height:
            self._parts.append(parts.cast(pl.String))
            self._is_direct = False

    def add(self, records: pl.DataFrame) -> None:
        """Take records in the order of their statement.

        They have a text column, as `cast` gives it, for any of the dataset's columns, and may have `_delivery`,
        `_position`, `_series` and `_deleted`. All the records of one position come in one call.
        """
        if records.is_empty():
            return
        if FEED in self.table.own_columns and self._scope.feed is None:
            raise SchemaError(f"the key of {self.table.name} includes the feed, so a write must name one.")
        if "_batch" in self.table.own_columns and "_batch" not in records:
            raise SchemaError(f"{self.table.name} has batches, so it takes records only from deliveries.")
        if not self._added and self._merge.repeated is None:
            self._choose_way()
        rows = self._complete(records)
        self.counts.read += rows.height
        self._added += rows.height
        deletes = rows["_deleted"].any()
        if deletes and not self.table.dataset.key:
            raise SchemaError(f"{self.table.name} has no key, so nothing can name a record to delete. Declare a key.")
        if self._probe:
            self._probe.add(records, rows)
        elif self._sieve:
            for needed in self._sieve.sift(rows):
                self._send(STAGE, needed)
        elif self._is_direct and not deletes:
            self._send_direct(rows)
        else:
            self._leave_direct_way()
            self._send(STAGE, rows)

    def keep(self, keys: pl.DataFrame) -> None:
        """Name records that are still stated, in rows that could not be taken. They stay as they are."""
        if keys.height:
            self._kept.add(self._identities(keys))

    def repeat(self, count: int, omitted: Iterable[pl.DataFrame]) -> None:
        """Before any `add`: the write states all stored records as they are, but for those with the omitted keys.

        `apply` raises FastPathAborted if that is not `count` records, or if an added record has the key of one.
        """
        self._merge.repeated = count
        self.counts.read += count
        self.counts.unchanged += count
        for keys in omitted:
            self._send(OMITTED, self._identities(keys))

    def pause(self) -> None:
        """Wait for what is being sent, so that the caller may use the connection."""
        self._sender.wait()

    def skipped(self, rows: int, values: int) -> None:
        self.counts.read += rows
        self.counts.skipped += rows
        self.counts.skipped_values += values

    def apply(self) -> None:
        merge = self._merge
        self._sender.wait()
        if self._parts:
            merge.parts = pl.concat(self._parts, how="diagonal")
        if self._probe:
            self._send_probed(self._probe)
        elif self._sieve:
            self._stage_sifted(self._sieve)
        elif self._parts and not self._added and (self._was_empty or not merge.any_in_parts()):
            merge.parts = None
        finds_absent = merge.parts is not None or (merge.removes and not self._is_new)
        for keys in self._kept.drain() if finds_absent else ():
            self._send(KEPT, keys)
        self._kept.close()
        self._sender.wait()
        if self._is_direct and self._is_new and not self._try_primary_key():
            merge.restage(only_contested=True)
            self._is_direct = False
        if not self._is_direct:
            if self._is_new:
                tables.add_primary_key(self._db, self.table)
            if STAGE in merge.scratch or OMITTED in merge.scratch or (finds_absent and not self._was_empty):
                merge.run(sifted=self._sieve is not None, is_new=self._is_new)
        self._check_balance()

    def restate(self, replayed: Table, reread: list[int]) -> int:
        """In place of `add` and `apply`: write the net difference to a replay, in which `reread` were read anew.

        Return how many records had been altered outside Intakt. They are put right with no revision.
        """
        if self._is_new:
            tables.add_primary_key(self._db, self.table)
        self._merge.restate(replayed, reread)
        self._check_balance()
        return self._merge.put_right

    def superseded(self) -> Iterator[pl.DataFrame]:
        """After `apply`: the rows that lost to a different one, with `delivery`, `position`, `reason` and `text`."""
        return self._merge.losers()

    def _check_balance(self) -> None:
        if not self.counts.balance:
            raise IntaktError(f"the counts of {self.table.name} do not balance ({self.counts}). Report this bug.")
        self.applied = True

    def _choose_way(self) -> None:
        dataset, rows = self.table.dataset, self._expected_rows
        if not (self._is_direct or self._merge.removes) and probe.pays(dataset, rows) and not self._has_removals():
            self._probe = probe.Probe(self._db, self.table, self._merge, is_empty=self._was_empty)
        elif not self._parts and hash_filter.pays(dataset, rows, self._stored):
            self._sieve = hash_filter.HashFilter(dataset, self._stored)
            self._sender.start(partial(self._sieve.fetch_stored, self._db, self._merge.stored_hashes()))

    def _has_removals(self) -> bool:
        """A key that no stored record has may then still be that of a newer one that was removed."""
        return bool(self._merge.removed_versions and self._merge.removed_versions.exist())

    def _identities(self, keys: pl.DataFrame) -> pl.DataFrame:
        constants = {name: self._defaults[name] for name in self.table.identity if name not in keys}
        types = {name: self.table.dataset.types[name] for name in keys.columns}
        return encode.escaped(keys, types).with_columns(**constants)

    def _send(self, scratch: str, rows: pl.DataFrame) -> None:
        if rows.height:
            if scratch not in self._merge.scratch:
                self._sender.wait()
            self._sender.send(self._merge.scratch[scratch], rows)

    def _send_direct(self, rows: pl.DataFrame) -> None:
        self._sender.send(self.table.current, rows.drop("_deleted", "_ordinal"))
        leading = rows["_hash"].bin.reinterpret(dtype=pl.UInt128, endianness="big") // 2**64
        self._merge.count_direct(rows.height, int(leading.sum()))

    def _send_probed(self, probed: probe.Probe) -> None:
        new, unchanged, rest = probed.split()
        partitions.create_months_for(self._db, self.table, new)
        self._send_direct(new)
        self._send(STAGE, rest)
        self.counts.unchanged += unchanged

    def _complete(self, records: pl.DataFrame) -> pl.DataFrame:
        types, wanted = self.table.dataset.types, [*self.table.columns, "_deleted"]
        if self._is_append and "_position" not in records:
            records = records.with_columns(_position=pl.int_range(1, pl.len() + 1) + self.counts.read)
        if self._is_append and not records["_position"].is_unique().all():
            records = records.with_columns(_occurrence=pl.int_range(1, pl.len() + 1).over("_position"))
        lacking = {name: value for name, value in self._defaults.items() if name in wanted and name not in records}
        rows = encode.escaped(records, types).with_columns(**lacking)
        ordinal = pl.int_range(1, pl.len() + 1, dtype=pl.Int64) + self._added
        return rows.with_columns(_hash=encode.record_hash(types)).select(*wanted, _ordinal=ordinal)

    def _leave_direct_way(self) -> None:
        """A deletion must meet the rows before it in the merge."""
        if self._is_direct:
            self._sender.wait()
            self._merge.restage(only_contested=False)
            self._is_direct = False

    def _stage_sifted(self, sieve: hash_filter.HashFilter) -> None:
        for rows in sieve.finish():
            self._send(STAGE, rows)
        for hashes in sieve.unmatched() if self._merge.removes else ():
            self._send(UNMATCHED, hashes)
        for places in sieve.contested():
            self._send(CONTESTED, places)
        self._sender.wait()
        if CONTESTED in self._merge.scratch:
            self._merge.stage_contested()
        self.counts.unchanged += sieve.unchanged

    def _try_primary_key(self) -> bool:
        """Building the key is also the cheapest test of whether any two rows share one."""
        try:
            with self._db.transaction():
                tables.add_primary_key(self._db, self.table)
        except psycopg.errors.UniqueViolation:
            return False
        return True
