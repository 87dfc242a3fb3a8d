"""Checks that an adapter accounted for every row that it was given."""

import polars as pl

from intakt.spool import Buckets


class Coverage:
    def __init__(self) -> None:
        self._latest: pl.Series | None = None
        self._positions = Buckets(by="position")

    def given(self, positions: pl.Series) -> None:
        self._set_aside()
        self._latest = positions

    def accounted(self, positions: pl.Series) -> None:
        # An adapter that keeps every row in step needs no bookkeeping.
        if self._latest is not None and positions.equals(self._latest):
            self._latest = None
        else:
            self._add(positions, accounted=True)

    def first_lost(self) -> int | None:
        self._set_aside()
        lost = (part.filter(~pl.col("accounted").any().over("position")) for part in self._positions.drain())
        return min((position for part in lost for position in part["position"].sort().head(1)), default=None)

    def _set_aside(self) -> None:
        if self._latest is not None:
            self._add(self._latest, accounted=False)
        self._latest = None

    def _add(self, positions: pl.Series, *, accounted: bool) -> None:
        self._positions.add(positions.cast(pl.Int64).to_frame("position").with_columns(accounted=accounted))
