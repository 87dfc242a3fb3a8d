"""A dataset's rows and earlier revisions as a new definition shows them, kept in files until the tables take them."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import polars as pl
from msgspec.structs import replace
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import mask_key, stored_values, tables
from intakt.ledger.catalog import Table
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.row_files import RowFile
from intakt.ledger.sender import Sender
from intakt.schema import jsontext
from intakt.schema.cast import cast, comparable
from intakt.schema.masks import NewMasks
from intakt.schema.options import Style
from intakt.schema.types import QUOTED, UNTYPED

SQL = Statements(__file__)
NAMED_VALUES = 5
_CONVERTED = sql.Identifier("pg_temp", "_converted")


class UnfitValuesError(SchemaError):
    """Some stored values have no form in the new type."""


class ConvertedRows:
    """Making them holds up no reader. Nothing may change the tables between that and `load`."""

    def __init__(self, db: Connection, old: Table, new: Table, change: SchemaEntry, files: ExitStack) -> None:
        self._db, self._old, self._new, self._change, self._files = db, old, new, change, files
        before, after = old.dataset.types, new.dataset.types
        self._changed = [name for name in after if before.get(name, after[name]) != after[name] or name == change.to]
        self._changed *= not new.dataset.replica_of  # PostgreSQL converts its values, and their hashes need not follow
        self._masks = NewMasks(old.dataset, new.dataset, partial(mask_key.required, db))
        self._changed += [name for name in self._masks.columns if name not in self._changed]
        self._has_new_hashes = bool(self._changed or before.keys() - after.keys())
        self._unfit: dict[str, tuple[int, dict[str, None]]] = {}
        leaves = tables.leaves(db, old)
        if self._has_new_hashes:
            self._convert([*leaves, old.history])
        self._dumps = [self._dump(relation) for relation in (*leaves, old.history)]
        SQL.run(db, "drop", converted=_CONVERTED)

    def load(self, table: Table) -> None:
        """Into emptied or new tables."""
        relations = [*tables.leaves(self._db, table), table.history]
        for relation, rows in zip(relations, self._dumps, strict=True):
            rows.load(relation)

    def _convert(self, relations: list[sql.Identifier]) -> None:
        db, types = self._db, self._new.sql_types
        columns = (sql.SQL(", {} {}").format(sql.Identifier(name), sql.SQL(types[name])) for name in self._changed)
        SQL.run(db, "create", converted=_CONVERTED, columns=sql.Composed(list(columns)))
        with Sender(db) as sender:
            for rows in (rows for relation in relations for rows in self._converted(relation)):
                sender.send(_CONVERTED, rows.select("_table", "_place", "_hash", *self._changed))
                sender.wait()
        for name, (count, examples) in self._unfit.items():
            raise UnfitValuesError(
                f"{self._old.name}.{name} has held {count:,} {'value' if count == 1 else 'values'} that cannot be "
                f"shown as {self._new.dataset.types[name]}: {', '.join(map(repr, examples))}."
            )
        SQL.run(db, "analyze", converted=_CONVERTED)
        self._refuse_lost_keys()

    def _converted(self, relation: sql.Identifier) -> Iterator[pl.DataFrame]:
        rows, beside = SQL.compose("placed", relation=relation), ["_table", "_place", "_delivery", "_write_id"]
        for old in stored_values.frames(self._db, rows, self._old.dataset.types, beside):
            values = old.with_columns(
                self._masks.applied(name, self._values(old, name)).alias(name) for name in self._changed
            )
            yield stored_values.hashed(values, self._new.dataset.types)

    def _values(self, old: pl.DataFrame, name: str) -> pl.Series:
        values = self._cast(old, name, name)
        if name != self._change.to or not self._change.column:
            return values
        others, type_ = self._cast(old, self._change.column, name), self._new.dataset.types[name]
        if self._old.dataset.spec.partial:  # the value under the old name was only carried along
            return others.fill_null(values)
        differ = pl.select(comparable(pl.lit(values), type_) != comparable(pl.lit(others), type_)).to_series()
        if differ.any():
            one, other = values.filter(differ)[0], others.filter(differ)[0]
            raise SchemaError(
                f"a record of {self._old.name} has both {name} ({one!r}) and {self._change.column} ({other!r}), so "
                "one is not the other under a new name. Keep both, or use --drop-column."
            )
        return values.fill_null(others)

    def _cast(self, old: pl.DataFrame, source: str, name: str) -> pl.Series:
        """Text is read as its delivery's other values are, unless it was itself made from a number."""
        column, type_, texts = self._old.dataset.column(source), self._new.dataset.types[name], old[source]
        if column.type == type_:
            return texts
        kinds = pl.repeat(UNTYPED if column.type == "text" else column.type, len(texts), eager=True)
        if column.type == "jsonb":
            is_string = texts.str.starts_with('"').fill_null(False)
            kinds, strings = kinds.set(is_string, QUOTED), map(jsontext.loads, texts.filter(is_string))
            texts = texts.clone().scatter(is_string.arg_true(), pl.Series(strings, dtype=pl.String))
        uses = self._change.styles.get(name, [])
        numbers = {str(id_): number for number, use in enumerate(uses) for id_ in use.deliveries}
        ways = old.select(
            kind=kinds,
            use=pl.col("_delivery").replace_strict(numbers, default=0, return_dtype=pl.Int64),
            was_typed=pl.col("_write_id").cast(pl.Int64) <= column.typed_until,
        ).with_row_index("row")
        values = texts.clone()
        for (kind, use, was_typed), part in ways.group_by("kind", "use", "was_typed", maintain_order=True):
            style = uses[use].style if uses else Style(drop_leading_zeros=True)
            own = texts.gather(part["row"])
            result = cast(own, kind, type_, replace(style, decimal=".") if was_typed else style)
            values = values.scatter(part["row"], result.values)
            if result.reasons is not None:
                self._note_unfit(name, own.filter(result.values.is_null() & result.reasons.is_not_null()))
        return values

    def _note_unfit(self, name: str, texts: pl.Series) -> None:
        if len(texts):
            count, examples = self._unfit.get(name, (0, {}))
            shown = [*examples, *texts.unique(maintain_order=True).head(NAMED_VALUES).str.head(80)]
            self._unfit[name] = count + len(texts), dict.fromkeys(list(dict.fromkeys(shown))[:NAMED_VALUES])

    def _refuse_lost_keys(self) -> None:
        """Keys such as 007 and 7 would be one, and N/A none."""
        old, new = self._old, self._new
        if old.identity != new.identity or not (changed := [name for name in self._changed if name in new.identity]):
            return
        key = sql.SQL(", ").join(sql.Identifier("v" if name in changed else "r", name) for name in new.identity)
        pieces = {"current": old.current, "converted": _CONVERTED, "key": key, "shown": names(changed, "r")}
        if found := SQL.value(self._db, "lost_keys", **pieces):
            raise UnfitValuesError(
                f"these keys of {old.name} would no longer tell their records apart as "
                f"{new.dataset.types[changed[0]]}: {', '.join(map(repr, found[:NAMED_VALUES]))}."
            )

    def _dump(self, relation: sql.Identifier) -> RowFile:
        db, old, new = self._db, self._old, self._new
        is_history = relation == old.history
        ours = {*old.columns, *tables.physical_columns(db, old)}
        others = [name for name in tables.settable_columns(db, relation) if name not in ours]
        values: dict[str, sql.Composable] = {
            name: sql.Identifier("r", name) for name in (*others, *old.columns) if name in (*others, *new.columns)
        }
        for name in (name for name in old.dataset.types if new.dataset.replica_of):
            if old.sql_types[name] != new.sql_types[name]:
                values[name] = sql.SQL("{}::text::{}").format(values[name], sql.SQL(new.sql_types[name]))
        if self._has_new_hashes:
            values |= {name: sql.Identifier("v", name) for name in (*self._changed, "_hash")}
        values |= self._own_values(values["_hash"], is_history)
        named = sql.SQL(", ").join(sql.SQL("{} as {}").format(value, sql.Identifier(n)) for n, value in values.items())
        join = SQL.compose("with_converted", converted=_CONVERTED) if self._has_new_hashes else sql.SQL("")
        if is_history:
            columns, until = [*(name for name in values if name != "_seal"), "_seal"], sql.Identifier("r", "_until_id")
            added = [sql.SQL(", null as {}").format(sql.Identifier(name)) for name in new.columns if name not in values]
            seals = {"was_sealed": old.is_sealed("r"), "new_seal": new.seal("r", until), "added": sql.Composed(added)}
            query = SQL.compose(
                "revisions", relation=relation, values=named, join=join, kept=names(columns[:-1]), **seals
            )
        else:
            columns, query = list(values), SQL.compose("records", relation=relation, values=named, join=join)
        return RowFile(db, self._files, query, columns)

    def _own_values(self, hash_: sql.Composable, is_history: bool) -> dict[str, sql.Composable]:
        """Those of Intakt's columns that the new key needs."""
        old, new = self._old, self._new
        values: dict[str, sql.Composable] = {
            name: SQL.compose(name.lstrip("_")) for name in new.own_columns if name not in old.own_columns
        }
        if not is_history and "_hash" in new.identity:
            alike = sql.SQL(", ").join([hash_, *[sql.Identifier("r", "_tenant")] * new.shared])
            earlier = names([*["_occurrence"] * ("_hash" in old.identity), "_delivery", "_position"], "r")
            values["_occurrence"] = SQL.compose("count_alike", alike=alike, order=earlier)
        return values
