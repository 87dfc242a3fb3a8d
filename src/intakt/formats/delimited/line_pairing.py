"""Pairs the equal lines of two files that are mostly alike, with only a window of each in memory.

A pair is always two equal lines, and no line is in two pairs. That every possible pair is found is not promised.
"""

from collections.abc import Iterator

import polars as pl

from intakt.limits import MIB

MATCH = "match"  # the column by which lines are paired; a NULL pairs with nothing
WINDOW_BYTES = 2 * MIB
WIDEST_WINDOW_BYTES = 8 * MIB


class Pairing:
    def __init__(self, new: Iterator[pl.DataFrame], old: Iterator[pl.DataFrame], reach: int) -> None:
        """`reach` is how many bytes to look ahead for a line's equal."""
        self._windows, self._reach = (_Window(new), _Window(old)), min(reach, WIDEST_WINDOW_BYTES)
        self.pairs = 0

    def unpaired(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The other lines of both files, in order. The last pair is among them, and so each file's last line."""
        (new, old), size = self._windows, WINDOW_BYTES
        while True:
            has_more = new.fill(size) | old.fill(size)
            ours, theirs = _pairs(new.lines[MATCH], old.lines[MATCH])
            if len(ours) > 1:
                our_end, their_end = ours.sort()[-1], theirs.sort()[-1]
                is_settled = (ours < our_end) & (theirs < their_end)
                self.pairs += int(is_settled.sum())
                yield new.take(our_end, ours.filter(is_settled)), old.take(their_end, theirs.filter(is_settled))
                size = WINDOW_BYTES
            elif has_more and size < self._reach:
                size *= 2
            else:
                yield new.take(new.lines.height), old.take(old.lines.height)
                if not has_more:
                    return


class _Window:
    def __init__(self, frames: Iterator[pl.DataFrame]) -> None:
        self._frames = frames
        self.lines = next(frames)

    def fill(self, size: int) -> bool:
        """Return whether the file may have more."""
        while self.lines[MATCH].estimated_size() + self.lines.height < size:
            if (frame := next(self._frames, None)) is None:
                return False
            self.lines = self.lines.vstack(frame)
        return True

    def take(self, count: int, paired: pl.Series | None = None) -> pl.DataFrame:
        """Let go of the first lines, and return those that are not paired."""
        taken, self.lines = self.lines[:count], self.lines[count:]
        return taken if paired is None else taken.filter(pl.repeat(True, count, eager=True).scatter(paired, False))


def _pairs(new: pl.Series, old: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The indexes of paired lines. While the files keep step, comparing them is much quicker than a join."""
    common = min(len(new), len(old))
    in_step = (new[:common] == old[:common]).arg_true()
    if len(in_step) > 1 and len(in_step) > in_step[-1] * 7 / 8:
        return in_step, in_step
    found = new.to_frame().with_row_index("new").join(old.to_frame().with_row_index("old"), MATCH).drop(MATCH)
    found = found.filter(pl.col("new").is_first_distinct(), pl.col("old").is_first_distinct())
    return found["new"], found["old"]
