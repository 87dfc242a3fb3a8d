"""Keeps unchanged records off the wire, by comparing hashes here instead of in PostgreSQL.

This only saves work. A record is dropped if it is stored exactly so, and only its hash and place are remembered. Should
another in the write turn out to have its key, the stored copy stands in for it. Every decision is the merge's.
"""

from collections.abc import Iterator

import polars as pl
from psycopg import sql

from intakt.db.statements import Connection
from intakt.ledger.hashset import HashSet
from intakt.limits import MIB
from intakt.schema.cast import comparable
from intakt.schema.dataset import Dataset
from intakt.schema.types import FLOATS
from intakt.spool import Buckets, Spool

FEWEST_ROWS = 5000
SMALLEST_SHARE = 0.05  # of the stored records; below it, index look-ups cost less than fetching every hash
MOST_HASHES = 2_500_000  # in memory at a time; of a larger table, the other shares and their records wait on disk
WAITING_BYTES = 64 * MIB

_DIGEST = pl.col("_hash").bin.reinterpret(dtype=pl.UInt128, endianness="big")


def pays(dataset: Dataset, rows: int, stored: int) -> bool:
    # Keys of these types can be equal in PostgreSQL though their text differs.
    loose_key = any(dataset.types[name] in (*FLOATS, "jsonb", "interval") for name in dataset.key_columns)
    if loose_key or dataset.spec.mode == "append":
        return False
    return stored > 0 and rows >= max(FEWEST_ROWS, stored * SMALLEST_SHARE)


class HashFilter:
    def __init__(self, dataset: Dataset, stored: int) -> None:
        key = [comparable(pl.col(name), dataset.types[name]) for name in dataset.key_columns] or [pl.col("_hash")]
        # Never stored, and a collision only sends a record to the merge that could have stayed.
        self._key_hash = pl.struct(key).hash().alias("key")
        shares = range(stored // MOST_HASHES + 1)
        self._stored = [Spool(memory_bytes=0) for _ in shares]
        # A share of a batch keeps the texts of the whole batch in memory.
        self._waiting = [Spool(0 if share else WAITING_BYTES // len(shares)) for share in shares]
        self._hashes: HashSet | None = None
        self._seen = Buckets(by="key")  # a record that was not dropped has no hash here
        self._left = Spool(memory_bytes=0)
        self.unchanged = 0
        self.has_distinct_keys = True
        """After `contested`: whether no two records of the write share a key."""

    def fetch_stored(self, db: Connection, query: sql.Composed) -> None:
        """Take in the runs of hashes that the query gives. This may go on beside `sift`."""
        with db.cursor(binary=True) as cursor:
            for run in filter(None, (run for (run,) in cursor.stream(query))):
                digests = pl.Series([run]).bin.reinterpret(dtype=pl.Array(pl.UInt128, len(run) // 16), endianness="big")
                self._share_out(digests.explode().to_frame("hash"), pl.col("hash"), self._stored)
        self._hashes = self._share_of_stored(0)

    def sift(self, records: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Those that the merge needs, of these records and of any that waited for the stored hashes."""
        self._share_out(records, _DIGEST, self._waiting)
        if self._hashes:
            waiting, self._waiting[0] = self._waiting[0], Spool()
            yield from self._unknown(waiting, self._hashes)

    def finish(self) -> Iterator[pl.DataFrame]:
        """Once the stored hashes are in: the last records that the merge needs."""
        for share, waiting in enumerate(self._waiting):
            hashes, self._hashes = self._hashes or self._share_of_stored(share), None
            yield from self._unknown(waiting, hashes)
            self._left.add(hashes.left().to_frame("hash"))
            del hashes

    def contested(self) -> Iterator[pl.DataFrame]:
        """After `finish`: the hash and place of each dropped record whose key another has too."""
        is_dropped = pl.col("hash").is_not_null()
        for seen in self._seen.drain():
            rivals = seen.filter(~is_dropped)["key"]
            self.has_distinct_keys &= rivals.n_unique() == len(rivals)
            if len(rivals) and (found := seen.filter(is_dropped & pl.col("key").is_in(rivals.implode()))).height:
                self.has_distinct_keys = False
                self.unchanged -= found.height
                yield found.drop("key", "hash").with_columns(_as_bytes(found["hash"]))

    def unmatched(self) -> Iterator[pl.DataFrame]:
        """After `finish`: the stored hashes that no dropped record accounts for."""
        return (_as_bytes(part["hash"]).to_frame() for left in self._left.drain() for part in left.iter_slices(65_536))

    def _unknown(self, waiting: Spool, hashes: HashSet) -> Iterator[pl.DataFrame]:
        for records in waiting.drain():
            place = pl.col("_delivery", "_position", "_ordinal").cast(pl.Int64)
            seen = records.select(self._key_hash, place, hash=_DIGEST)
            is_known = hashes.take(seen["hash"].set(records["_deleted"], None))  # a deletion has no values to compare
            self.unchanged += int(is_known.sum())
            self._seen.add(seen.with_columns(hash=pl.when(is_known).then("hash")))
            yield records.filter(~is_known)

    def _share_of_stored(self, share: int) -> HashSet:
        hashes = pl.Series(dtype=pl.UInt128)
        for run in self._stored[share].drain():
            hashes.extend(run["hash"])
        return HashSet(hashes)

    @staticmethod
    def _share_out(rows: pl.DataFrame, digest: pl.Expr, spools: list[Spool]) -> None:
        if len(spools) == 1:
            spools[0].add(rows)
            return
        shared = rows.with_columns(_share=digest % len(spools))
        for (share,), part in shared.partition_by("_share", as_dict=True, include_key=False).items():
            spools[share].add(part)


def _as_bytes(digests: pl.Series) -> pl.Series:
    return pl.Series("_hash", [digest.to_bytes(16) for digest in digests], dtype=pl.Binary)
