"""Looks a small write's keys up in one statement, so that new and unchanged records need no scratch table.

Like the hash filter, this only saves work: whatever is in doubt goes to the merge.
"""

from typing import Any

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.ledger import arrays, encode
from intakt.ledger.catalog import Table
from intakt.ledger.merge import Merge
from intakt.schema.cast import comparable
from intakt.schema.dataset import Dataset
from intakt.schema.types import FLOATS

SQL = Statements(__file__)
MOST_ROWS = 50_000
SAMPLED_KEYS = 200
PLACE = ("_delivery", "_position")


def pays(dataset: Dataset, rows: int) -> bool:
    # Keys of these types can be equal in PostgreSQL though their text differs.
    loose_key = any(dataset.types[name] in (*FLOATS, "jsonb", "interval") for name in dataset.key_columns)
    return rows <= MOST_ROWS and not loose_key


def finds_any(db: Connection, table: Table, merge: Merge, records: pl.DataFrame) -> bool:
    """Whether any of an even sample of these records is stored."""
    keys = records.select(table.dataset.key_columns).gather_every(records.height // SAMPLED_KEYS + 1)
    return bool(Probe(db, table, merge, is_empty=False).ask("stored", keys)[0][0])


class Probe:
    def __init__(self, db: Connection, table: Table, merge: Merge, *, is_empty: bool) -> None:
        self._db, self._dataset, self._merge, self._is_empty = db, table.dataset, merge, is_empty
        self._keys: list[pl.DataFrame] = []
        self._rows: list[pl.DataFrame] = []

    def add(self, records: pl.DataFrame, rows: pl.DataFrame) -> None:
        """The records as they came, and as they would be sent."""
        self._keys.append(records.select(self._dataset.key_columns))
        self._rows.append(rows)

    def split(self) -> tuple[pl.DataFrame, int, pl.DataFrame]:
        """The rows that are surely new, the number that are surely unchanged, and the rest."""
        keys, rows = pl.concat(self._keys), pl.concat(self._rows, how="vertical_relaxed")
        may_be_stored = not self._is_empty
        if (parts := self._merge.parts) is not None:
            supersede, cover = self._overlap(parts, rows)
            if not supersede and may_be_stored and not self._merge.any_in_parts():
                may_be_stored = not (cover and set(parts.columns) <= {*keys.columns, *PLACE})
            elif supersede or (may_be_stored and self.ask("any_absent", keys, in_parts=self._merge.in_parts())):
                return rows.clear(), 0, rows
            self._merge.parts = None
        types = self._dataset.types
        # A collision only sends two rows to the merge.
        key = keys.select(pl.struct(comparable(pl.col(name), types[name]) for name in keys.columns).hash()).to_series()
        is_plain = key.is_unique() & ~rows["_deleted"]
        places, hashes = self.ask("stored", keys)[0] if may_be_stored else (None, None)
        if not places:
            return rows.filter(is_plain), 0, rows.filter(~is_plain)
        is_stored = pl.repeat(False, rows.height, eager=True).scatter(places, True)
        matches = rows["_hash"].gather(places).eq_missing(pl.Series(hashes, dtype=pl.Binary))
        is_new, is_unchanged = is_plain & ~is_stored, is_plain & is_stored.clone().scatter(places, matches)
        return rows.filter(is_new), int(is_unchanged.sum()), rows.filter(~is_new & ~is_unchanged)

    def ask(self, statement: str, keys: pl.DataFrame, **pieces: sql.Composable) -> list[Any]:
        pieces |= {f"{alias}_key": names(keys.columns, alias) for alias in "cs"}
        pieces["keys"] = arrays.relation(keys, self._dataset.types)
        return self._db.execute(SQL.compose(statement, **self._merge.arguments, **pieces), binary=True).fetchall()

    def _overlap(self, parts: pl.DataFrame, rows: pl.DataFrame) -> tuple[bool, bool]:
        """Whether any part comes after a row that lies in it, and whether every row lies in a part."""
        types = {name: self._dataset.types[name] for name in parts.columns if name not in PLACE}
        values = [comparable(pl.col(name), type_).alias(name) for name, type_ in types.items()]
        place = pl.col("_delivery").cast(pl.Int128) * 2**64 + pl.col("_position").cast(pl.Int128)
        last = encode.escaped(parts, types).lazy().group_by(values).agg(_last=place.max(), _found=True)
        firsts = rows.lazy().group_by(*types, "_delivery").agg(pl.col("_position").min())
        paired = firsts.select(*values, _place=place).join(last, list(types), how="left")
        answers = paired.select((pl.col("_place") < pl.col("_last")).any(), pl.col("_found").is_not_null().all())
        supersede, cover = answers.collect(engine="in-memory").row(0)
        return supersede, cover
