"""Compares staged rows with the stored records, and writes only the difference."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl
import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import FORCE, FastPathAborted, HeldError
from intakt.ledger import arrays, edits, keys, partitions, tables, versions
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.counts import Counts
from intakt.ledger.differing import Differing
from intakt.ledger.scope import Scope
from intakt.ledger.scratch import CONTESTED, GONE, KEPT, LOSERS, OMITTED, STAGE, TOUCHED, UNMATCHED, Scratch
from intakt.schema.batching import BATCH
from intakt.schema.spec import FEED

SQL = Statements(__file__)
MOST_REMOVED_PERCENT = 50
TINY_TABLE = 10
_ONE_SPELLING = ("smallint", "integer", "bigint", "text", "uuid")
_LOSER = {"delivery": pl.Int64, "position": pl.Int64, "reason": pl.String, "text": pl.String}
Part = keys.Keys | list[int] | Differing | None
"""The only records that a replay speaks for: by key, in append mode by series, or as found beforehand. None is all."""


class Merge:
    def __init__(self, db: Connection, table: Table, tenant: Tenant, write_id: int, scope: Scope, counts: Counts):
        self._db, self._table, self._scope, self._counts = db, table, scope, counts
        self._tenant, self._write_id = tenant, write_id
        self.growth = self.hash_sum = self.put_right = 0
        self.removes = scope.snapshot or scope.replaced is not None
        self.needs_all_rows = scope.is_log or scope.restates
        """Whether a row that equals a stored record may still change something, or hardly any does equal one."""
        self.scratch = Scratch(db, table)
        self.is_filtered = False
        """Whether rows that equal a stored record were left out, and the hashes that no row had are in `UNMATCHED`."""
        self.has_distinct_keys = False
        """Whether it is known that no two staged rows share a key."""
        self.parts: pl.DataFrame | None = None
        """Values of some columns that name groups of records. A stored record in one is removed unless it is staged."""
        self.repeated: int | None = None
        """How many stored records the write states without staging them: all but the omitted."""

    @cached_property
    def arguments(self) -> dict[str, sql.Composable]:
        """The pieces of SQL that most statements share."""
        table, replaced = self._table, self._scope.replaced
        mine = {"_tenant": self._tenant.name, FEED: self._scope.feed}
        return {
            "current": table.current,
            "mine": all_of(
                sql.SQL("c.{} = {}").format(sql.Identifier(column), sql.Literal(value))
                for column, value in mine.items()
                if column in table.identity and value is not None
            ),
            "live": sql.SQL("not c._retired" if table.retires else "true"),
            "write_id": sql.Literal(self._write_id),
            "replaced": sql.SQL("{}::bigint[]").format(sql.Literal(replaced.deliveries if replaced else [])),
        }

    @cached_property
    def _all_arguments(self) -> dict[str, sql.Composable]:
        table, replaced = self._table, self._scope.replaced
        return self.arguments | {
            **{f"same_{a}{b}": self._same(a, b) for a, b in ("cs", "cg", "ck")},
            **{f"{alias}_columns": names(table.columns, alias) for alias in "cs"},
            **{f"unclosed_{alias}": table.unclosed(alias, self._tenant, self._write_id) for alias in "cs"},
            "history": table.history,
            "columns": names(table.columns),
            "identity": names(table.identity),
            "c_identity": names(table.identity, "c"),
            "take_s": self._assignments(),
            "own_columns": sql.Literal([*table.own_columns, "_deleted", "_ordinal", "_stated"]),
            "seal": table.seal("c", self.arguments["write_id"]),
            "restated": _at_or_before("s", "<", replaced.restated_below if replaced else {}),
            "from_cut_row": _at_or_before("c", "=", replaced.cut_rows if replaced else {}),
        }

    @cached_property
    def removed_versions(self) -> versions.RemovedVersions | None:
        is_kept = self._scope.keeps_removed_versions and self._table.dataset.spec.version
        return versions.RemovedVersions(self._db, self._table, self._tenant) if is_kept else None

    def ranking(self) -> dict[str, sql.Composable]:
        """The pieces that compare staged rows, with `newest_first` to order those of one key."""
        version = self._table.dataset.spec.version
        by_version = [sql.SQL("{} desc").format(sql.Identifier(version))] if version else []
        by_time = self._table.latest_first(self.scratch[STAGE])
        by_novelty = [self._all_arguments["restated"]] if self._scope.replaced else []
        newest = sql.SQL(", ").join([*by_version, *by_time, *by_novelty, sql.SQL("_ordinal desc")])
        return self._all_arguments | {"newest_first": newest}

    def stored_hashes(self) -> sql.Composed:
        """Of the records that were there before this write."""
        table, earlier = self._table, SQL.compose("earlier", **self.arguments) if self.growth else sql.SQL("true")
        if table.shared or FEED in table.identity or table.dataset.spec.partition:
            return SQL.compose("stored_hashes", earlier=earlier, **self.arguments)
        name = sql.Literal(table.current.as_string())
        return SQL.compose("stored_hashes_by_page", name=name, earlier=earlier, **self.arguments)

    def any_stored(self) -> bool:
        """Retired records too."""
        return bool(SQL.run(self._db, "any_stored", identity=names(self._table.identity), **self.arguments).rowcount)

    def in_parts(self) -> sql.Composed:
        """The stored records that lie in the parts."""
        is_leading = self.parts is not None and self._table.dataset.key_columns[0] in self.parts
        return SQL.compose("in_leading_parts" if is_leading else "in_parts", **self.arguments, **self._parts)

    def any_in_parts(self) -> bool:
        assert self.parts is not None
        columns = self.parts.drop("_delivery", "_position").columns
        is_prefix = columns == self._table.dataset.key_columns[: len(columns)]
        if is_prefix and not SQL.value(self._db, "any_between_parts", **self.arguments, **self._parts):
            return False
        return bool(SQL.run(self._db, "any_in_parts", in_parts=self.in_parts()).rowcount)

    def count_direct(self, rows: int, hash_sum: int) -> None:
        """Count rows that went straight into the table."""
        self._counts.new += rows
        self.growth += rows
        self.hash_sum += hash_sum

    def count_put_back(self, records: int, hash_sum: int) -> None:
        """Count records from which a statement was taken away."""
        self._counts.removed += records
        self.hash_sum += hash_sum

    def restage(self, *, only_contested: bool) -> None:
        """Take rows that went straight into a new table back out, for the merge to decide on."""
        which = self._piece("contested") if only_contested else sql.SQL("true")
        with tables.identified_by_values(self._db, self._table):
            rows, hash_sum = self._run("restage", STAGE, which=which).fetchall()[0]
        self.count_direct(-rows, -int(hash_sum))

    def restage_rivals(self) -> None:
        """The same for rows that went straight into an older table, if a row that was staged later has their key."""
        if STAGE in self.scratch:
            self._run("analyze", STAGE)
            rows, hash_sum = self._run("restage", STAGE, which=self._piece("rivalled", STAGE)).fetchall()[0]
            self.count_direct(-rows, -int(hash_sum))
            self.has_distinct_keys &= not rows

    def refuses_twins(self) -> bool:
        """Whether the table at once refuses a second row with a key, and lets a row be taken out again unnoticed."""
        table = self._table
        return bool(SQL.value(self._db, "refuses_twins", table=table.current.as_string(), key=sorted(table.identity)))

    def stage_contested(self) -> None:
        """Stage the stored copies of rows that the hash filter dropped, each at its row's place."""
        columns = names([name for name in self._table.columns if name not in ("_delivery", "_position")])
        self._run("analyze_whole", table=self.scratch[CONTESTED])
        self._run("stage_contested", STAGE, CONTESTED, stored_columns=columns)

    def run(self, *, is_new: bool) -> None:
        counts, dataset = self._counts, self._table.dataset
        self._run("analyze", STAGE)
        if self.is_filtered or self.repeated is not None:
            self._run("trust_the_cache")
        if self.repeated is not None:
            self._check_repeated()
        if self.parts is not None and self.parts["_delivery"].is_not_null().any():
            counts.superseded += self._run("drop_replaced_later", STAGE, LOSERS, **self._parts).rowcount
        if dataset.key:
            self._drop_restated_by_others()
            self._drop_losers()
            self._undo_cut_rows()
        elif self._scope.is_log:
            is_whole = sql.Literal(self._scope.snapshot)
            counts.superseded += self._run("net_occurrences", STAGE, is_whole=is_whole).fetchall()[0][0]
        elif dataset.spec.mode == "snapshot":
            self._run("number_occurrences", STAGE)
        if self.parts is not None:
            self._find_absent(self.in_parts(), [], outright=True)
        if self.removes and not is_new:
            self._find_absent(self._table.current, self._spoken_for(), outright=False)
        if dataset.spec.version:
            version = sql.Identifier(dataset.spec.version)
            counts.superseded += self._run("drop_older", STAGE, LOSERS, version=version).rowcount
        if self.removed_versions:
            outdated = self.removed_versions.outdated()
            counts.superseded += self._run("drop_older_than_removal", STAGE, LOSERS, outdated=outdated).rowcount
        if dataset.key and self._scope.replaced:
            keys_moved = sql.Literal(GONE in self.scratch and bool(self._run("any_key_moved", GONE).rowcount))
            counts.superseded += self._run("drop_restated", STAGE, LOSERS, keys_moved=keys_moved).rowcount
        self._guard_others_records()
        if self.removed_versions:
            self.removed_versions.keep(self._piece("deletions", STAGE))
            if self._scope.snapshot and GONE in self.scratch:
                self.removed_versions.keep(self._piece("absent", GONE))
        self._write(same=sql.SQL("false" if self._scope.restates else "c._hash = s._hash"))

    def end_set_aside(self) -> None:
        """After a change of key: end the records that the new one could not tell apart."""
        removed, hash_sum = self._run("end_set_aside").fetchall()[0]
        self._counts.removed += removed
        self.growth -= removed
        self.hash_sum -= int(hash_sum)

    def take_up_conversion(self, replayed: Table) -> None:
        """Before `restate`, after a change of schema: end the records that it set aside, and settle hashes."""
        self.end_set_aside()
        types = self._table.dataset.types
        if "_hash" not in self._table.identity and (
            {"jsonb", "interval"} & {*types.values()} or self._table.native_types or self._table.dataset.replica_of
        ):
            self._run("take_hashes", replayed=replayed.current, c_values=names(types, "c"), s_values=names(types, "s"))

    def restate(self, replayed: Table, reread: list[int], part: Part, stored: int) -> None:
        """Make the tenant's records, or that part of them, those of a replay."""
        table = self._table
        # A record keeps its key as first spelled, and 1.5 is the same key as 1.50.
        values = [*(name for name in table.dataset.types if name not in table.identity), "_hash"]
        if stated := values[:-1]:
            pieces = {f"{alias}_values": self._comparable(stated, alias) for alias in "cs"}
            pieces["taken"] = names(stated, "s")
            self.put_right = self._run("put_right", replayed=replayed.current, values=names(stated), **pieces).rowcount
        if table.dataset.spec.batched:  # a file from before there were batches gets them when it is read anew
            values.append(BATCH)
        own = [
            self.arguments["write_id"] if name == "_write_id" else sql.Identifier("s", name) for name in table.columns
        ]
        staged = self._run(
            "stage_replayed",
            STAGE,
            replayed=replayed.current,
            replayed_columns=sql.SQL(", ").join(own),
            reread=sql.Literal(reread),
            c_values=names(values, "c"),
            s_values=names(values, "s"),
        ).rowcount
        touched = self._touched(replayed, part)
        self._run("find_not_replayed", GONE, replayed=replayed.current, candidates=touched or table.current)
        self._run("analyze", STAGE)
        self._write(same=sql.SQL("false"))
        whole = (
            stored + self.growth if touched else self._run("count_replayed", replayed=replayed.current).fetchall()[0][0]
        )
        self._counts.read, self._counts.unchanged = whole, whole - staged
        if table.dataset.spec.version:
            among = self.scratch[TOUCHED] if touched and not isinstance(part, Differing) else None
            versions.take_over(self._db, table, replayed, self._tenant, among, self._scope.feed)

    def _touched(self, replayed: Table, part: Part) -> sql.Composable | None:
        """The stored records that a replay of this part speaks for."""
        if part is None:
            return None
        if isinstance(part, Differing):
            return self._piece("with_identities", identities=part.identities)
        if isinstance(part, list):
            return self._piece("in_series", series=sql.Literal(part))
        key = keys.key_columns(self._table)
        pieces = {"key": names(key), "c_key": names(key, "c"), "k_key": names(key, "k")}
        self._run("add_replayed_keys", TOUCHED, replayed=replayed.current, replayed_history=replayed.history, **pieces)
        return self._piece("with_touched_keys", TOUCHED, **pieces)

    def _write(self, same: sql.Composable) -> None:
        partitions.create_months(self._db, self._table, self.scratch[STAGE])
        unchanged, changed, returned, deleted, new, hash_sum = self._run("tally", STAGE, same=same).fetchall()[0]
        self.hash_sum += int(hash_sum)
        self._guard_snapshot(deleted)
        if changed or returned:
            self._run("revise", STAGE, same=same)
        new = returned + (new and self._run("insert", STAGE).rowcount)
        if deleted:
            self._run("add_deleted", STAGE, GONE)
        self._remove()
        self._counts.new += new
        self._counts.changed += changed + deleted
        self._counts.unchanged += unchanged
        self.growth += new

    def losers(self) -> Iterator[pl.DataFrame]:
        if self._counts.superseded:
            with self._db.cursor(name="losers") as cursor:
                cursor.execute(self._piece("losers", LOSERS))
                while rows := cursor.fetchmany(10_000):
                    yield pl.DataFrame(rows, schema=_LOSER, orient="row")

    def gone(self, key: list[str]) -> list[tuple[str, ...]]:
        texts = sql.SQL(", ").join(sql.SQL("{}::text").format(sql.Identifier(name)) for name in key)
        return self._run("gone", GONE, texts=texts).fetchall() if GONE in self.scratch else []

    def _check_repeated(self) -> None:
        self._run("analyze_whole", table=self.scratch[OMITTED])
        repeated = self._run("count_stored").fetchall()[0][0] - self._run("count_omitted", OMITTED).fetchall()[0][0]
        if repeated != self.repeated or self._run("any_repeated_key", STAGE, OMITTED).rowcount:
            raise FastPathAborted

    def _drop_losers(self) -> None:
        if self.has_distinct_keys or not self._run("any_contested", STAGE).rowcount:
            return
        newest = self.ranking()["newest_first"]
        self._counts.superseded += self._run("drop_losers", STAGE, LOSERS, newest_first=newest).fetchall()[0][0]

    def _drop_restated_by_others(self) -> None:
        """Where several files grew, a row that one of them repeats has no say in a record that another has made."""
        replaced = self._scope.replaced
        for delivery, own in replaced.by_delivery.items() if replaced and len(replaced.by_delivery) > 1 else ():
            pieces = {"delivery": sql.Literal(delivery), "own": sql.Literal(own)}
            self._counts.superseded += self._run("drop_restated_by_others", STAGE, LOSERS, **pieces).rowcount

    def _undo_cut_rows(self) -> None:
        """A row that was cut inside its key or version may have overwritten a record that was never its own.

        Unless a newer row is staged for that record, it is staged as it would be if the cut row had never been read.
        """
        replaced, version = self._scope.replaced, self._table.dataset.spec.version
        if not (replaced and replaced.cut_rows):
            return
        older = sql.SQL("s.{0} < {1}.{0}" if version else "false").format
        loses = {f"older_than_{alias}": older(sql.Identifier(version or "_"), sql.Identifier(alias)) for alias in "cf"}
        if self._run("any_under_cut_row", STAGE, **loses).rowcount:
            columns = [name for name in self._table.columns if name not in (*self._table.identity, "_write_id")]
            pieces = {"values": names(columns), "f_values": names(columns, "f"), "same_cf": self._same("c", "f")}
            with replaced.without_cut_rows(self._table, self._keys_of(self._piece("under_cut_rows", STAGE))) as uncut:
                self._run("stage_uncut", STAGE, uncut=uncut.current, **pieces, **loses)

    def _spoken_for(self) -> list[sql.Composed]:
        conditions = [self._analyzed("unmatched", UNMATCHED)] if self.is_filtered else []
        if self.repeated is not None:
            conditions.append(self._piece("omitted", OMITTED))
        if not self._scope.snapshot:
            tables.index_origins(self._db, self._table)
            conditions.append(self._piece("from_replaced" if self._table.dataset.key else "in_replaced_series"))
        return conditions

    def _find_absent(self, candidates: sql.Composable, conditions: list[sql.Composed], *, outright: bool) -> None:
        conditions += [self._analyzed(f"not_{name}", name) for name in (KEPT, GONE) if name in self.scratch]
        pieces = {"candidates": candidates, "among": all_of(conditions), "outright": sql.Literal(outright)}
        self._run("find_absent", STAGE, GONE, **pieces)

    def _guard_snapshot(self, deleted: int) -> None:
        if self._scope.snapshot and self._scope.guarded and (absent := self._count_gone()):
            stored = self._run("count_stored").fetchall()[0][0]
            removed, allowed = absent + deleted, self._table.dataset.spec.max_removed_percent
            if allowed is None:  # in a tiny table, half of the records are no sign of a broken export
                is_emptied = removed >= stored and not self._counts.read
                allowed = MOST_REMOVED_PERCENT if stored >= TINY_TABLE or is_emptied else 100
            if removed * 100 > stored * allowed:
                cause = f"this snapshot would remove {removed:,} of the {stored:,} records in {self._table.name}."
                raise HeldError(cause, {FORCE: "The dataset's `max_removed_percent` sets the limit. If that is right"})

    def _guard_others_records(self) -> None:
        """Like every guard, it acts on arrival and never in a replay."""
        if edits.is_own(self._scope.feed) and not isinstance(self._table, ScratchTable):
            for found in self._run("foreign_record", STAGE, GONE, feed=sql.Literal(self._scope.feed)):
                raise edits.refusal(self._table.name, *found)

    def _remove(self) -> None:
        if not self._count_gone():
            return
        self._run("analyze_whole", table=self.scratch[GONE])
        replaced = self._scope.replaced
        falls_back = replaced and self._table.dataset.key and not self._scope.snapshot
        removed, hash_sum = self._run("archive_gone", GONE).fetchall()[0]
        self._counts.removed += removed
        self.hash_sum -= int(hash_sum)
        if replaced and falls_back and self._run("any_unstated", GONE).rowcount:
            with replaced.without(self._table, self._keys_of(self.scratch[GONE])) as remaining:
                self.hash_sum += int(self._run("fall_back", GONE, remaining=remaining.current).fetchall()[0][0])
        self.growth -= self._run("retire" if self._table.retires else "delete", GONE).rowcount

    def _keys_of(self, relation: sql.Composable) -> keys.Keys | None:
        return keys.keys_in(self._db, self._table, relation)

    def _count_gone(self) -> int:
        return self._run("count_gone", GONE).fetchall()[0][0] if GONE in self.scratch else 0

    @cached_property
    def _parts(self) -> dict[str, sql.Composable]:
        assert self.parts is not None
        columns = self.parts.drop("_delivery", "_position").columns
        return {
            "parts": arrays.relation(self.parts, self._table.dataset.types | self._table.own_columns),
            "part": names(columns),
            **{f"{alias}_part": names(columns, alias) for alias in "cps"},
        }

    def _analyzed(self, statement: str, scratch: str) -> sql.Composed:
        self._run("analyze_whole", table=self.scratch[scratch])
        return self._piece(statement, scratch)

    def _piece(self, statement: str, *scratch: str, **pieces: sql.Composable) -> sql.Composed:
        return SQL.compose(statement, **self._all_arguments, **{name: self.scratch[name] for name in scratch}, **pieces)

    def _run(self, statement: str, *scratch: str, **pieces: sql.Composable) -> psycopg.Cursor[Any]:
        return self._db.execute(self._piece(statement, *scratch, **pieces))

    def _comparable(self, columns: list[str], alias: str) -> sql.Composed:
        """A native type, such as json, may have no equality."""
        native = self._table.native_types
        return sql.SQL(", ").join(
            sql.Identifier(alias, name) + sql.SQL("::text" * (name in native)) for name in columns
        )

    def _same(self, one: str, other: str) -> sql.Composed:
        equal = sql.SQL("{} = {}").format
        return all_of(equal(sql.Identifier(one, name), sql.Identifier(other, name)) for name in self._table.identity)

    def _assignments(self) -> sql.Composed:
        # The key is left alone: setting it, even to itself, could block on rows that refer to it.
        # A replica's is set where equal values may differ in spelling, as 1.0 and 1.00 do.
        dataset = self._table.dataset
        spelled = [each.name for each in dataset.columns if dataset.replica_of and each.sql_type not in _ONE_SPELLING]
        left = {*self._table.identity, "_write_id"}.difference(spelled)
        columns = [name for name in self._table.columns if name not in left]
        assign = sql.SQL("{} = {}").format
        return sql.SQL(", ").join(assign(sql.Identifier(name), sql.Identifier("s", name)) for name in columns)


def _at_or_before(alias: str, operator: str, places: dict[int, int]) -> sql.Composed:
    """The condition that a row comes from one of these deliveries, at or before its position as the operator says."""
    one = sql.SQL("({0}._delivery = {1} and {0}._position " + operator + " {2})").format
    conditions = [
        one(sql.Identifier(alias), sql.Literal(id_), sql.Literal(position)) for id_, position in places.items()
    ]
    return sql.SQL("(({}) is true)").format(sql.SQL(" or ").join(conditions) if conditions else sql.SQL("false"))
