"""Settles in which pass of the hour that comes twice in autumn a row lies: by its own end, then by its neighbours."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import polars as pl

LOCAL = "%Y-%m-%d %H:%M:%S%.f"
HOUR = timedelta(hours=1)
OUT_OF_ORDER = timedelta(minutes=20)
"""Milkings overlap, so without their ends they are in order only this closely."""
CLOCKS_APART = timedelta(minutes=2)
SPARSE = 5
"""Where ids lie this far apart, those between were other cows' milkings, and measure time."""
NEAR_ESTIMATE = timedelta(minutes=25)


@dataclass
class _Row:
    index: int
    rank: int
    starts: list[datetime]
    """What its start may be, in UTC and in order."""
    ends: list[datetime]

    def end_after(self, start: datetime) -> datetime | None:
        return next((end for end in self.ends if end >= start), None)

    def may_follow(self, earlier: datetime, start: datetime) -> bool:
        """Whether it is numbered at its start or its end, it was not over when the one before it began."""
        end = self.end_after(start)
        return earlier <= (end + CLOCKS_APART if end else start + OUT_OF_ORDER)


def is_near(starts: pl.Series, zone: str) -> pl.Series:
    """Which local times lie in the repeated hour, or in the one before it."""
    clocks = starts.str.to_datetime(LOCAL, strict=False, time_unit="us")

    def is_repeated(times: pl.Series) -> pl.Series:
        earlier = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return earlier != times.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")

    return (is_repeated(clocks) | is_repeated(clocks + HOUR)).fill_null(False)


def settled(
    starts: pl.Series, ends: pl.Series, ids: pl.Series | None, zone: str, *, trusts_order: bool
) -> tuple[pl.Series, pl.Series]:
    """Local times in ISO. Return the starts, in UTC where they are settled, and the ends of those alone."""
    ranks = range(len(starts)) if ids is None else ids
    rows = [
        _Row(index, rank, found, _passes(end, zone))
        for index, (rank, start, end) in enumerate(zip(ranks, starts, ends, strict=True))
        if (found := _passes(start, zone))
    ]
    ordered = sorted(rows, key=lambda row: row.rank) if ids is not None else _in_order_of_time(rows) * trusts_order
    years = {row.index: row.starts[0].year for row in rows if len(row.starts) > 1}
    for row in rows:
        _by_own_end(row)
    for year in set(years.values()):
        if places := [place for place, row in enumerate(ordered) if years.get(row.index) == year]:
            run = ordered[max(places[0] - 1, 0) : places[-1] + 2]
            if _by_order(run) and ids is not None:
                _by_distance(run)
    new_starts: list[str | None] = starts.to_list()
    new_ends: list[str | None] = [None] * len(starts)
    for row in rows:
        if len(row.starts) == 1 and (row.index in years or len(row.ends) > 1):
            end = row.end_after(row.starts[0])
            new_starts[row.index], new_ends[row.index] = str(row.starts[0]), str(end) if end else None
    return pl.Series(new_starts, dtype=pl.String), pl.Series(new_ends, dtype=pl.String)


def ends_after(starts: pl.Series, ends: pl.Series, zone: str) -> pl.Series:
    """For starts in UTC and local ends, the first that each end can mean."""
    found = (
        start and _Row(0, 0, [], _passes(end, zone)).end_after(datetime.fromisoformat(start))
        for start, end in zip(starts, ends, strict=True)
    )
    return pl.Series([str(end) if end else None for end in found], dtype=pl.String)


def _passes(text: str | None, zone: str) -> list[datetime]:
    try:
        clock = datetime.fromisoformat(text or "")
        if clock.tzinfo or ":" not in (text or ""):
            return []
        return sorted({clock.replace(tzinfo=ZoneInfo(zone), fold=fold).astimezone(UTC) for fold in _folds(clock, zone)})
    except (ValueError, OverflowError):
        return []


def _folds(clock: datetime, zone: str) -> list[int]:
    """None for a time that the clocks passed over in spring."""
    there_and_back = clock.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC).astimezone(ZoneInfo(zone))
    return [0, 1] if there_and_back.replace(tzinfo=None) == clock else []


def _in_order_of_time(rows: list[_Row]) -> list[_Row]:
    """A file's order tells only if it is that of time, and not that of the clock or of the cows."""
    for ordered in (rows, rows[::-1]):
        sure = [row.starts[0] for row in ordered if len(row.starts) == 1]
        clocks = [row.starts[0] for row in ordered if len(row.starts) > 1]
        if len(sure) > 1 and _rises(sure) and not _rises(clocks):
            return ordered
    return []


def _rises(times: list[datetime]) -> bool:
    return all(later >= earlier - OUT_OF_ORDER for earlier, later in pairwise(times))


def _by_own_end(row: _Row) -> None:
    """No milking takes an hour longer than it might have."""
    lengths = {start: end - start for start in row.starts if (end := row.end_after(start))}
    if lengths:
        row.starts = [start for start, length in lengths.items() if length == min(lengths.values())]


def _by_order(run: list[_Row]) -> bool:
    """Keep the starts that some rising sequence passes through. Return whether there is one."""
    possible = [row.starts for row in run]
    for at in range(1, len(run)):
        possible[at] = [
            start for start in possible[at] if any(run[at].may_follow(before, start) for before in possible[at - 1])
        ]
    for at in reversed(range(len(run) - 1)):
        possible[at] = [
            start for start in possible[at] if any(run[at + 1].may_follow(start, after) for after in possible[at + 1])
        ]
    if all(possible):
        for row, starts in zip(run, possible, strict=True):
            row.starts = starts
    return all(possible)


def _by_distance(run: list[_Row]) -> None:
    for before, row, after in zip(run, run[1:], run[2:], strict=False):
        gaps = row.rank - before.rank, after.rank - row.rank
        if len(row.starts) > 1 and len(before.starts) == len(after.starts) == 1 and min(gaps) >= SPARSE:
            estimate = before.starts[0] + (after.starts[0] - before.starts[0]) * gaps[0] / sum(gaps)
            row.starts = [start for start in row.starts if abs(start - estimate) <= NEAR_ESTIMATE] or row.starts
