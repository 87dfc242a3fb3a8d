"""Keeps which keys each small contribution states, and finds the few contributions that decide some records.

A record is decided by the first of the equal statements at its end, since one that repeats a record's values leaves its
origin alone. With a version column it is decided by the statements of its highest version. Where that is not the whole
story, as for a file that replaces another, every earlier statement of the key is taken.
"""

from collections.abc import Collection, Iterator
from struct import Struct

import polars as pl

from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.keys import ABSENT, ENTANGLED, Keys
from intakt.ledger.scope import Replaced
from intakt.parse.contribution import Contribution
from intakt.schema.spec import FEED

SQL = Statements(__file__)
FIRST_PAGE, LARGEST_PAGE, PAGE_CELLS = 128, 16_384, 2_000_000
_SCHEMA = pl.Schema({"key": pl.UInt64, "value": pl.UInt32, "rank": pl.Float64})
_WRITE, _KEY, _VALUE = pl.col("write"), pl.col("key"), pl.col("value")


class StatedKeys:
    """Those of one tenant's contributions to a dataset. Where the key includes the feed, only that feed's count."""

    def __init__(self, db: Connection, tenant: Tenant, table: Table, feed: str | None) -> None:
        self._db, self._is_versioned = db, bool(table.dataset.spec.version)
        self._name, self._version = table.name, table.dataset.spec.version
        self._is_keyless = not table.dataset.key
        self._columns = dict(list(_SCHEMA.items())[: 2 + self._is_versioned])
        own_feed = feed if FEED in table.dataset.key else None
        self._scope = {"dataset": abs(table.id), "tenant": tenant.id, "feed": own_feed}

    def note(
        self, contribution: Contribution, stated: pl.DataFrame | None, replaced: Replaced | None, *, is_plain: bool
    ) -> None:
        """Keep what a stored contribution states, as `Change.statements` and `Change.is_plain` give it."""
        version = contribution.plans[self._name].dataset.spec.version
        # Its ranks mean nothing beside those of another version column, and format 10 forgot the versions of removals.
        is_plain &= version == self._version and (contribution.keeps_removed_versions or not version)
        replaced = None if contribution.is_snapshot_of(self._name) else replaced
        stated = self._as_stored(stated) if stated is not None and is_plain else None
        if stated is not None and replaced:
            stated = self._as_replacement(contribution, stated, replaced)
        facts = {"is_plain": is_plain and not replaced, "statements": None if stated is None else self._packed(stated)}
        SQL.run(self._db, "note", write=contribution.write_id, **facts, **self._scope)

    def forget(self, write_ids: Collection[int]) -> None:
        SQL.run(self._db, "forget", writes=list(write_ids), **self._scope)

    def silent_on(self, hashes: pl.Series) -> set[int]:
        """The write ids of the contributions that are known to state none of these keys."""
        found, before = set[int](), 2**63 - 1
        while page := SQL.run(self._db, "page", before=before, count=FIRST_PAGE, **self._scope).fetchall():
            known, before = [(write, packed) for write, _, _, packed in page if packed is not None], page[-1][0]
            stating = self._unpacked(known).filter(_KEY.is_in(hashes.implode()))["write"]
            found |= {write for write, _ in known}.difference(stating)
        return found

    def since_snapshot(self, write_id: int, ignored: Collection[int]) -> pl.Series | None:
        """The hashes of all keys that can have had a record just before this write. None if that is not known."""
        found = SQL.run(self._db, "since_snapshot", write=write_id, ignored=list(ignored), **self._scope).fetchall()
        if any(packed is None for (packed,) in found):
            return None
        return self._unpacked([(0, packed) for (packed,) in found])["key"].unique()

    def deciding(
        self, keys: Keys, before: int, left_out: Collection[int], reread: Collection[int], cut: Collection[int]
    ) -> set[int]:
        """The write ids of the contributions from which a replay gives these records as all of them would.

        `left_out` do not count, `reread` must meet each record as it was, and `cut` are without their last row.
        """
        needed: set[int] = set()
        undecided, whole, kept = keys.hashes, keys.hashes.clear(), []
        for page in self._pages(keys, before):
            page = [row for row in page if row[0] not in left_out]
            unknown = [write for write, _, _, packed in page if packed is None]
            stated = self._statements(page, pl.concat([undecided, whole]), cut)
            needed |= set(stated.filter(_KEY.is_in(whole.implode()))["write"])
            if self._is_versioned:
                kept.append(stated)
                needed |= set(unknown)
                continue
            # Of the equal statements that have been seen so far, only the earliest can still matter.
            stated = pl.concat([*kept, stated.filter(~_KEY.is_in(whole.implode()))]).sort("write", descending=True)
            stated = stated.with_columns(is_end=(_VALUE.first().over("key") != _VALUE) | (_VALUE == ENTANGLED))
            ends = (
                stated.filter("is_end").group_by("key").agg(end=_WRITE.first(), is_tangled=_VALUE.first() == ENTANGLED)
            )
            stated = stated.join(ends, on="key", how="left", maintain_order="left").drop("is_end")
            barrier = max(unknown, default=0)
            is_clear = (pl.col("end") > barrier) & ~pl.col("is_tangled")
            clear = stated.filter(is_clear.fill_null(False) & (pl.col("end") <= _WRITE))
            needed |= set(_edges(clear.filter(pl.col("end") < _WRITE))["write"]) | set(clear["end"])
            undecided = undecided.filter(~undecided.is_in(clear["key"].implode()))
            rest = stated.filter(_KEY.is_in(undecided.implode()))
            tangled = undecided if unknown else rest.filter("is_tangled")["key"].unique()
            needed |= set(rest.filter(_KEY.is_in(tangled.implode()))["write"])
            whole, undecided = pl.concat([whole, tangled]), undecided.filter(~undecided.is_in(tangled.implode()))
            kept = [_edges(rest.filter(_KEY.is_in(undecided.implode())).drop("end", "is_tangled"))]
            needed |= set(unknown) if len(whole) else set()
            if not len(whole) and not len(undecided):
                break
        if kept and self._is_versioned:
            return needed | self._highest(pl.concat(kept), reread, before)
        return needed | {write for each in kept for write in each["write"]}

    def _highest(self, stated: pl.DataFrame, reread: Collection[int], before: int) -> set[int]:
        if SQL.value(self._db, "any_opaque_removal", before=before, **self._scope):
            return set(stated["write"])
        part = pl.lit(pl.Series(sorted(reread), dtype=pl.Int64)).search_sorted(_WRITE)
        is_whole = ((_VALUE == ENTANGLED) | pl.col("rank").is_null()).any().over("key")
        highest = stated.with_columns(part=part).filter(
            is_whole | (pl.col("rank") == pl.col("rank").max().over("key", "part"))
        )
        is_repeat = (_VALUE.shift().over("key") == _VALUE).fill_null(False) & (_VALUE != ABSENT) & ~is_whole
        return set(highest.sort("write").filter(~is_repeat)["write"])

    def _pages(self, keys: Keys, before: int) -> Iterator[list[tuple[int, bool, bool, bytes | None]]]:
        """The newest first, so that most records are decided before much is read."""
        count = FIRST_PAGE
        while page := SQL.run(self._db, "page", before=before, count=count, **self._scope).fetchall():
            yield page
            cells = sum(len(packed or b"") // 12 + len(keys) * is_snapshot for _, is_snapshot, _, packed in page)
            before, count = page[-1][0], min(16 * count, LARGEST_PAGE, max(PAGE_CELLS * len(page) // (cells + 1), 1))

    def _statements(
        self, page: list[tuple[int, bool, bool, bytes | None]], hashes: pl.Series, cut: Collection[int]
    ) -> pl.DataFrame:
        """What the page says of these keys. A snapshot says that those which it lacks are absent."""
        width = 20 if self._is_versioned else 12
        known = [
            (write, packed[:-width] if write in cut else packed) for write, _, _, packed in page if packed is not None
        ]
        stated = self._unpacked(known).filter(_KEY.is_in(hashes.implode()))
        if not self._is_versioned:
            last = pl.when((_VALUE == ENTANGLED).any()).then(pl.lit(ENTANGLED, pl.UInt32)).otherwise(_VALUE.last())
            stated = stated.group_by("write", "key").agg(value=last)
        snapshots = [write for write, is_snapshot, _, packed in page if is_snapshot and packed is not None]
        pairs = pl.DataFrame({"write": snapshots}, {"write": pl.Int64}).join(hashes.to_frame("key"), how="cross")
        absent = pairs.join(stated, on=["write", "key"], how="anti").with_columns(value=pl.lit(ABSENT, pl.UInt32))
        return pl.concat([stated, absent], how="diagonal")

    def _as_stored(self, stated: pl.DataFrame) -> pl.DataFrame:
        if stated.is_empty():
            return pl.DataFrame(schema={"_position": pl.Int64, **self._columns})
        is_odd = pl.col("rank").is_null() if self._is_versioned else _KEY.is_duplicated() & self._is_keyless
        return stated.with_columns(value=pl.when(is_odd).then(pl.lit(ENTANGLED, pl.UInt32)).otherwise(_VALUE))

    def _as_replacement(
        self, contribution: Contribution, stated: pl.DataFrame, replaced: Replaced
    ) -> pl.DataFrame | None:
        """A file that only grew states its new rows, and mends the one that was cut. Any other may undo its series."""
        facts = {"write": contribution.write_id, **self._scope}
        shorter = SQL.run(self._db, "shorter_self", deliveries=replaced.deliveries, **facts).fetchone()
        if len(contribution.readings) == len(replaced.restated_below) == 1 and shorter and shorter[0] is not None:
            (first_new,) = replaced.restated_below.values()
            mended = self._unpacked([(0, shorter[0])]).tail(len(replaced.cut_rows))
            return _after_entangled(mended, stated.filter(pl.col("_position") >= first_new))
        earlier = SQL.run(self._db, "of_deliveries", deliveries=replaced.deliveries, **facts).fetchall()
        if any(packed is None for (packed,) in earlier):
            return None
        undone = self._unpacked([(0, packed) for (packed,) in earlier]).unique("key")
        return _after_entangled(pl.concat([undone, stated], how="diagonal"), stated.clear())

    def _packed(self, stated: pl.DataFrame) -> bytes:
        """Each statement's numbers, little-endian. This is a stored format."""
        columns = [stated[name].fill_null(0).to_list() for name in self._columns]
        return b"".join(map(Struct("<QId" if self._is_versioned else "<QI").pack, *columns))

    def _unpacked(self, known: list[tuple[int, bytes]]) -> pl.DataFrame:
        width = 5 if self._is_versioned else 3
        data = b"".join(packed for _, packed in known)
        if not data:
            return pl.DataFrame(schema={"write": pl.Int64, **self._columns})
        words = pl.Series([data]).bin.reinterpret(dtype=pl.Array(pl.UInt32, len(data) // 4)).explode()

        def joined(at: int) -> pl.Series:
            return (
                words.gather_every(width, at).cast(pl.UInt64)
                + words.gather_every(width, at + 1).cast(pl.UInt64) * 2**32
            )

        counts = pl.DataFrame(
            [(write, len(packed) // 4 // width) for write, packed in known if packed], ["write", "count"], orient="row"
        )
        found = counts.select(_WRITE.repeat_by("count").explode()).with_columns(
            key=joined(0), value=words.gather_every(width, 2)
        )
        return found.with_columns(rank=joined(3).reinterpret(dtype=pl.Float64)) if self._is_versioned else found


def _edges(stated: pl.DataFrame) -> pl.DataFrame:
    """Each key's first and last. The last gives the values even if two of those short hashes are equal by chance."""
    return stated.filter(_KEY.is_first_distinct() | _KEY.is_last_distinct())


def _after_entangled(entangled: pl.DataFrame, plain: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([entangled.with_columns(value=pl.lit(ENTANGLED, pl.UInt32)), plain], how="diagonal")
