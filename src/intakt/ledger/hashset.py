"""A set of record hashes in which a whole batch is looked up at once, at about 26 bytes a hash."""

import polars as pl

FEWEST_SLOTS = 1 << 20  # room for the last few, so that there are few tables
STEP = 1 << 18  # hashes placed at a time, so that building takes little more memory than the set


class HashSet:
    """polars' own joins would build their table anew for each batch, and a binary search misses the cache too often."""

    def __init__(self, hashes: pl.Series) -> None:
        self._hashes = hashes
        self._taken = pl.zeros(len(hashes), dtype=pl.UInt8, eager=True)
        # Each table gives a hash's place by its slot. Those that lose their slot to another go into the next table.
        self._tables: list[pl.Series] = []
        places = pl.int_range(len(hashes), dtype=pl.UInt32, eager=True)
        while len(places):
            places = self._add_table(places)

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

    def _add_table(self, places: pl.Series) -> pl.Series:
        """Return the places that got no slot."""
        table = pl.zeros(max(2 * len(places), FEWEST_SLOTS), dtype=pl.UInt32, eager=True)
        steps, losers = [], []
        for start in range(0, len(places), STEP):
            step = places[start : start + STEP]
            slots = _slots(self._hashes.gather(step), table, len(self._tables))
            table.scatter(slots, step)
            steps.append((step, slots))
        for step, slots in steps:
            winners = table.gather(slots)
            has_lost = winners != step
            lost, winners = step.filter(has_lost), winners.filter(has_lost)
            is_twin = self._hashes.gather(winners) == self._hashes.gather(lost)
            self._taken.scatter(winners.filter(is_twin), 1)
            losers.append(lost.filter(~is_twin))
        self._tables.append(table)
        return pl.concat(losers, rechunk=True)


def _slots(hashes: pl.Series, table: pl.Series, level: int) -> pl.Series:
    return (hashes.hash(seed=level) % len(table)).cast(pl.UInt32)
