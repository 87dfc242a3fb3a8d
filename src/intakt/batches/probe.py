"""Finds what is stored for incoming records, as far as closed batches care."""

from collections import Counter

import polars as pl
from psycopg import sql

from intakt.batches.store import BatchStore
from intakt.db.statements import Statements, all_of, names
from intakt.ledger import encode
from intakt.ledger.sender import Sender
from intakt.queue.jobs import Delivery
from intakt.schema.batch import DELETED, POSITION
from intakt.schema.spec import FEED

SQL = Statements(__file__)
NTH = "_nth"  # counts the records of one position


class Probe:
    def __init__(self, store: BatchStore, feed: str, write_id: int) -> None:
        self._store, self._table, self._feed, self._write_id = store, store.table, feed, write_id
        self._stated: Counter[bytes] = Counter()

    def compare(self, records: pl.DataFrame, closed: pl.Series, delivery: Delivery) -> tuple[pl.Series, pl.Series]:
        """Which records are stored just as they are, and which would change one that lies in a closed batch.

        `closed` tells those that name a closed batch. For the others, the first answer may be a false no.
        """
        same, frozen = (pl.repeat(False, records.height, eager=True) for _ in range(2))
        rows = records.with_columns(_closed=closed).with_row_index("_row").filter(self._doubtful(delivery))
        if rows.height:
            found = self._look_up(self._identities(rows, delivery))
            same.scatter(found.filter("same")["row"], True)
            frozen.scatter(found.filter(~pl.col("same"))["row"], True)
        return same, frozen

    def _doubtful(self, delivery: Delivery) -> pl.Expr:
        dataset, closed = self._table.dataset, pl.col("_closed")
        if dataset.spec.mode == "append":
            return pl.lit(delivery.series != delivery.id)
        if not dataset.key or not self._store.has_closed:
            return closed
        # A record whose key holds its batch field cannot lie in another batch than it names.
        return closed | pl.col(DELETED) if dataset.spec.batch_id_field in dataset.key else pl.lit(True)

    def _identities(self, rows: pl.DataFrame, delivery: Delivery) -> pl.DataFrame:
        types = self._table.dataset.types
        rows = encode.escaped(rows, types).with_columns(
            pl.lit(encode.escape(self._feed)).alias(FEED),
            _tenant=pl.lit(encode.escape(self._store.tenant.name)),
            _hash=encode.record_hash(types),
            _series=delivery.series,
            _position=POSITION,
            _occurrence=NTH,
        )
        if "_hash" in self._table.identity:
            rows = rows.with_columns(_occurrence=pl.Series([self._count(digest) for digest in rows["_hash"]]))
        return rows.select(*self._columns, "_row", "_closed", DELETED)

    def _count(self, digest: bytes) -> int:
        self._stated[digest] += 1
        return self._stated[digest]

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self._table.identity, "_hash"]))

    def _look_up(self, rows: pl.DataFrame) -> pl.DataFrame:
        db, table, probe = self._store.db, self._table, sql.Identifier("pg_temp", "_batch_probe")
        SQL.run(db, "create", probe=probe, columns=names(self._columns), current=table.current)
        with Sender(db) as sender:
            sender.send(probe, rows)
            sender.wait()
        SQL.run(db, "analyze", probe=probe, identity=names(table.identity))
        found = SQL.run(
            db,
            "look_up",
            probe=probe,
            current=table.current,
            same_identity=all_of(sql.SQL("c.{0} = p.{0}").format(sql.Identifier(name)) for name in table.identity),
            live=sql.SQL("not c._retired" if table.retires else "true"),
            unclosed=table.unclosed("c", self._store.tenant, self._write_id),
        ).fetchall()
        SQL.run(db, "drop", probe=probe)
        return pl.DataFrame(found, schema={"row": pl.UInt32, "same": pl.Boolean}, orient="row")
