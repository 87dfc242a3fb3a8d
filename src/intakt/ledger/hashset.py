"""A set of record hashes in which a whole batch is looked up at once, at about 26 bytes a hash."""

import polars as pl

FEWEST_SLOTS = 1 << 20  # room for the last few, so that there are few tables


class HashSet:
    """polars' own joins would build their table anew for each batch, and a binary search misses the cache too often."""

    def __init__(self, hashes: pl.Series) -> None:
        self._hashes = hashes
        self._taken = pl.zeros(len(hashes), dtype=pl.UInt8, eager=True)
        # Each table gives a hash's place by its slot. Those that lose their slot to another go into the next table.
        self._tables: list[pl.Series] = []
        places, rest = pl.int_range(len(hashes), dtype=pl.UInt32, eager=True), hashes
        while len(places):
            table = pl.zeros(max(2 * len(places), FEWEST_SLOTS), dtype=pl.UInt32, eager=True)
            slots = _slots(rest, table, len(self._tables))
            self._tables.append(table.scatter(slots, places))
            winners = table.gather(slots)
            lost = winners != places
            places, rest, winners = places.filter(lost), rest.filter(lost), winners.filter(lost)
            is_twin = hashes.gather(winners) == rest
            self._taken.scatter(winners.filter(is_twin), 1)
            places, rest = places.filter(~is_twin), rest.filter(~is_twin)

    def take(self, hashes: pl.Series) -> pl.Series:
        """Which of them are in the set. Each is found only once, and one that the set holds twice is never found."""
        found = pl.zeros(len(hashes), dtype=pl.UInt8, eager=True)
        rows = pl.int_range(len(hashes), dtype=pl.UInt32, eager=True)
        for level, table in enumerate(self._tables):
            places = table.gather(_slots(hashes, table, level))
            is_there = self._hashes.gather(places).eq_missing(hashes)
            places = places.filter(is_there)
            is_free = (self._taken.gather(places) == 0) & places.is_first_distinct()
            found.scatter(rows.filter(is_there).filter(is_free), 1)
            self._taken.scatter(places, 1)
            rows, hashes = rows.filter(~is_there), hashes.filter(~is_there)
        return found == 1

    def left(self) -> pl.Series:
        """The hashes that were never found."""
        return self._hashes.filter(self._taken == 0)


def _slots(hashes: pl.Series, table: pl.Series, level: int) -> pl.Series:
    return (hashes.hash(seed=level) % len(table)).cast(pl.UInt32)
