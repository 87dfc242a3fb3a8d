"""What one write does to one dataset: takes records in batches, and gets them to the merge by one of the `routes`."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import polars as pl

from intakt.db.statements import Connection
from intakt.errors import IntaktError, SchemaError
from intakt.ledger import encode, keys, partial, routes, tables
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.counts import Counts
from intakt.ledger.merge import Merge, Part
from intakt.ledger.native_types import NativeTypes
from intakt.ledger.scope import Scope
from intakt.ledger.scratch import KEPT, OMITTED, STAGE, TOUCHED
from intakt.ledger.sender import Sender
from intakt.schema.batch import STATED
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
        is_new: bool = False,
        only: keys.Keys | None = None,
    ) -> None:
        """`stored` is the count of the tenant's records. With `only`, all other records are left out."""
        self.table, self.counts, self.applied = table, Counts(), False
        self._db, self._sender, self._is_new = db, sender, is_new
        self._stored, self._scope, self._tenant, self._write_id = stored, scope, tenant, write_id
        self._expected_rows, self._added = expected_rows, 0
        self._merge = Merge(db, table, tenant, write_id, scope, self.counts)
        self._is_append = table.dataset.spec.mode == "append"
        self._outlet = routes.Outlet(db, sender, table, self._merge, self.counts, stored, is_new)
        self._route: routes.Staged | None = None
        self._only = only
        self._native = NativeTypes(db, sender, table)
        self._statements: list[pl.DataFrame] | None = None
        self._is_plain = True
        self._kept = Spool()
        self._lacking: set[str] | None = None  # in partial updates, the columns that some row leaves out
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
        self._is_plain = False
        if "_delivery" not in parts:
            parts = parts.with_columns(_delivery=None, _position=None)
        elif self._scope.replaced:  # what a file said before it grew must not undo what others have said since
            for delivery, position in self._scope.replaced.restated_below.items():
                parts = parts.remove(pl.col("_delivery") == delivery, pl.col("_position") < position)
        if parts.height:
            self._parts.append(parts.cast(pl.String))

    def add(self, records: pl.DataFrame) -> None:
        """Take records in the order of their statement.

        They have a text column, as `cast` gives it, for any of the dataset's columns, and may have `_delivery`,
        `_position`, `_series`, `_deleted` and, in partial updates, `_stated NAME`. All the records of one position
        come in one call. A replica's values come as COPY text.
        """
        if records.is_empty():
            return
        if FEED in self.table.own_columns and self._scope.feed is None:
            raise SchemaError(f"the key of {self.table.name} includes the feed, so a write must name one.")
        if "_batch" in self.table.own_columns and "_batch" not in records:
            raise SchemaError(f"{self.table.name} has batches, so it takes records only from deliveries.")
        if not self.table.dataset.replica_of:  # its source holds the same values in the same types
            self._native.refuse_rounding(records)
        rows = self._complete(records)
        if any(name.startswith(STATED) for name in records.columns):
            rows, self._route = rows.with_columns(_stated=self._stated(records)), routes.Staged(self._outlet)
        self._route = self._route or routes.choose(
            self._outlet, max(self._expected_rows, 1), replaces_parts=bool(self._parts)
        )
        if rows["_deleted"].any() and not (self.table.dataset.key or self._scope.is_log):
            raise SchemaError(f"{self.table.name} has no key, so nothing can name a record to delete. Declare a key.")
        self._added += rows.height
        if self._statements is not None:
            self._statements = (
                [*self._statements, keys.statements(self.table, rows)] if self._added <= keys.MOST_STATED else None
            )
        if self._only:
            is_wanted = self._only.select(self.table, rows)
            records, rows = records.filter(is_wanted), rows.filter(is_wanted)
        self.counts.read += rows.height
        if rows.height:
            self._route.add(records, rows)

    def note_statements(self) -> None:
        """Before any `add`: gather `statements`."""
        if keys.can_hash(self.table) and self._expected_rows <= keys.MOST_STATED:
            self._statements = []

    @property
    def statements(self) -> pl.DataFrame | None:
        """What `keys.statements` gives for all of its rows. None if they are many, or are not all that it does."""
        if self._statements is None or not self.is_plain or self._merge.repeated is not None:
            return None
        return pl.concat(self._statements) if self._statements else pl.DataFrame()

    @property
    def is_plain(self) -> bool:
        """False if it replaces parts, or is a snapshot that keeps records which it could not read."""
        return self._is_plain

    @property
    def is_partial(self) -> bool:
        """Whether its rows may leave columns as they were."""
        return self._lacking is not None

    def keep(self, unread: pl.DataFrame) -> None:
        """Name records that are still stated, in rows that could not be taken. They stay as they are."""
        if unread.height:
            self._is_plain &= not self._merge.removes
            self._kept.add(self._identities(unread))

    def repeat(self, count: int, omitted: Iterable[pl.DataFrame]) -> None:
        """Before any `add`: the write states all stored records as they are, but for those with the omitted keys.

        `apply` raises FastPathAborted if that is not `count` records, or if an added record has the key of one.
        """
        self._merge.repeated = count
        self.counts.read += count
        self.counts.unchanged += count
        for each in omitted:
            self._outlet.to_scratch(OMITTED, self._identities(each))

    def pause(self) -> None:
        """Wait for what is being sent, so that the caller may use the connection."""
        self._sender.wait()

    def skipped(self, rows: int, values: int) -> None:
        self.counts.read += rows
        self.counts.skipped += rows
        self.counts.skipped_values += values

    def supersede(self, rows: int) -> None:
        """Count rows that were never added, since a later one has their key."""
        self.counts.read += rows
        self.counts.superseded += rows

    def apply(self) -> None:
        merge, outlet = self._merge, self._outlet
        self._sender.wait()
        if self._scope.restates and not isinstance(self.table, ScratchTable):
            merge.end_set_aside()
        if self._parts:
            merge.parts = pl.concat(self._parts, how="diagonal")
            if not self.counts.read - self.counts.skipped and (outlet.was_empty or not merge.any_in_parts()):
                merge.parts = None
        has_rows = self._route is not None and self.counts.read > self.counts.skipped
        route = self._route if self._route and (has_rows or merge.is_filtered) else routes.without_rows(outlet)
        route.finish()
        cut = None
        if self._lacking is not None and STAGE in merge.scratch:
            cut = partial.find_cut_rows(self._db, self.table, merge, self._scope.replaced)
            partial.complete(self._db, self._sender, self.table, merge, self._lacking, cut)
        finds_absent = merge.parts is not None or (merge.removes and not self._is_new)
        for kept in self._kept.drain() if finds_absent else ():
            outlet.to_scratch(KEPT, kept)
        self._kept.close()
        self._sender.wait()
        if STAGE in merge.scratch or OMITTED in merge.scratch or (finds_absent and not outlet.was_empty):
            merge.run(is_new=self._is_new)
        if cut:
            partial.undo(self._db, merge, cut)
        self._check_balance()

    def take_up_conversion(self, replayed: Table) -> None:
        """Before `restate`, in the write that follows a change of schema."""
        self._merge.take_up_conversion(replayed)

    def restate(self, replayed: Table, reread: list[int], part: Part = None) -> int:
        """In place of `add` and `apply`: write the net difference to a replay, in which `reread` were read anew.

        Return how many records had been altered outside Intakt. They are put right with no revision.
        """
        if self._is_new:
            tables.add_primary_key(self._db, self.table)
        if isinstance(part, keys.Keys):
            self._outlet.to_scratch(TOUCHED, part.named)
            self._sender.wait()
        self._merge.restate(replayed, reread, part, self._stored)
        self._check_balance()
        return self._merge.put_right

    def superseded(self) -> Iterator[pl.DataFrame]:
        """After `apply`: the rows that lost to a different one, with `delivery`, `position`, `reason` and `text`."""
        return self._merge.losers()

    def absent(self) -> pl.DataFrame:
        """After `apply`: the keys of the records that a snapshot has removed, as text."""
        key = self.table.dataset.key_columns
        rows = self._merge.gone(key) if self._scope.snapshot else []
        return pl.DataFrame(rows, schema=dict.fromkeys(key, pl.String), orient="row")

    def _check_balance(self) -> None:
        if not self.counts.balance:
            raise IntaktError(f"the counts of {self.table.name} do not balance ({self.counts}). Report this bug.")
        self.applied = True

    def _stated(self, records: pl.DataFrame) -> pl.Series:
        """For each row, a 1 or a 0 for each of the dataset's columns."""
        nowhere = pl.repeat(False, records.height, eager=True)
        stated = {name: records.get_column(f"{STATED} {name}", default=nowhere) for name in self.table.dataset.types}
        self._lacking = (self._lacking or set()) | {name for name, rows in stated.items() if not rows.all()}
        return pl.select(pl.concat_str(pl.lit(rows).cast(pl.UInt8) for rows in stated.values())).to_series()

    def _identities(self, named: pl.DataFrame) -> pl.DataFrame:
        constants = {name: self._defaults[name] for name in self.table.identity if name not in named}
        types = {name: self.table.dataset.types[name] for name in named.columns}
        return encode.escaped(named, types).with_columns(**constants)

    def _complete(self, records: pl.DataFrame) -> pl.DataFrame:
        types, wanted = self.table.dataset.types, [*self.table.columns, "_deleted"]
        if self._is_append and "_position" not in records:
            records = records.with_columns(_position=pl.int_range(1, pl.len() + 1) + self.counts.read)
        if self._is_append and not records["_position"].is_unique().all():
            records = records.with_columns(_occurrence=pl.int_range(1, pl.len() + 1).over("_position"))
        lacking = {name: value for name, value in self._defaults.items() if name in wanted and name not in records}
        is_replica = bool(self.table.dataset.replica_of)
        rows = encode.escaped(records, types, is_done=is_replica).with_columns(**lacking)
        ordinal = pl.int_range(1, pl.len() + 1, dtype=pl.Int64) + self._added
        return rows.with_columns(_hash=encode.record_hash(types, as_written=is_replica)).select(
            *wanted, _ordinal=ordinal
        )
