"""Keeps a row in the pass of the repeated hour that an earlier export settled, where this one cannot tell."""

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.publishing.publisher import KEY
from intakt.packs.dairy.publishing.repeated_hour import LOCAL
from intakt.packs.dairy.publishing.times import timed
from intakt.plugin import Comparison, Lookup, Verdict

PASSES = ("first_pass", "second_pass")
col = pl.col


def passes_of(times: pl.Series, zone: str) -> pl.DataFrame:
    """Both instants of each local time that came twice, and nulls for any other."""
    clocks = times.str.to_datetime(LOCAL, strict=False, time_unit="us")
    first, second = (
        clocks.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.convert_time_zone("UTC")
        for which in ("earliest", "latest")
    )
    both = pl.DataFrame([first, second], schema=PASSES)
    return both.select(pl.when(first != second).then(col(*PASSES)))


def as_stored(verdict: Verdict) -> pl.Expr:
    """The time in UTC of each row that the verdict places."""
    settled = (
        pl.when(col(KEY).is_in(list(verdict.get(name, ())))).then(col(name).dt.to_string("%F %T%.f%:z"))
        for name in PASSES
    )
    return pl.coalesce(settled)


class StoredPasses(Comparison):
    key = (KEY,)

    def __init__(self, rows: pl.DataFrame, source: str, datasets: list[str]) -> None:
        """`rows` lie in the repeated hour, and have both passes where the export leaves them open."""
        self.stated, self._open = rows.select(KEY, "instant").drop_nulls(), rows.drop_nulls(PASSES)
        among = {"source": [source], KEY: self._open[KEY].drop_nulls().to_list()}
        self.lookups = [Lookup(name, {KEY: KEY, "instant": model.INSTANTS[name]}, among=among) for name in datasets]

    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        pairs = self._open.join(timed(stored).select(KEY, "at"), on=KEY)
        return {name: pairs.filter(col("at") == col(name))[KEY].to_list() for name in PASSES}
