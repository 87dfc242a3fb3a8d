"""Compares an export's gaps with the stored milkings, and finds the stored gaps that it fills."""

from datetime import date, timedelta
from typing import Any

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.mapping.restating import Restatement
from intakt.packs.dairy.mapping.unread import CUT_SHORT, UNREAD, Gap
from intakt.packs.dairy.publishing.publisher import KEY
from intakt.packs.dairy.publishing.times import timed
from intakt.plugin import Comparison, Lookup, Verdict

KNOWN = "known_milkings"
"""The export's gaps whose milking an earlier export has brought, or whose day it only repeats."""
FILLED = "filled_gaps"
UNFINISHED = "unfinished_days"
"""As `day/subject`: the last stored day of each cow that the export leaves out, where it goes on for the others."""
_COLUMNS = (KEY, "subject", "instant", "day")
_DAYS = ("earliest_day", "latest_day")
col = pl.col


class Gaps(Comparison):
    key = (KEY,)

    def __init__(self, restatement: Restatement, rows: pl.DataFrame, gaps: pl.DataFrame, source: str) -> None:
        """It is compared after the restatement of the same rows."""
        self._restatement, self._gaps = restatement, gaps
        rows = rows.drop_nulls(KEY)
        is_placed = col("subject").is_not_null() & col("instant").is_not_null()
        self._rows = timed(rows.filter(is_placed))
        own = pl.concat([rows.filter(~is_placed), gaps], how="diagonal").with_columns(reason=pl.lit("unread"))
        self.stated = pl.concat([self._rows, own], how="diagonal").select(*_COLUMNS, *_DAYS, "reason")
        self._own = _with_days(timed(own))
        self._days = restatement.days
        days = [str(date.fromisoformat(day) + timedelta(by)) for day, by in zip(self._days, (-1, 1), strict=True)]
        columns = {name: name for name in _COLUMNS} | {"instant": "observed_at"}
        among = {"source": [source], "subject_kind": ["animal"], **model.WHOLE_MILKING}
        self.lookups = [
            Lookup(model.OBSERVATIONS, columns, among=among, between={"day": (days[0], days[1])}, of_own_feed=True),
            Lookup(model.SKIPS, columns | {name: name for name in (*_DAYS, "reason")}, among=among, of_own_feed=True),
        ]

    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        stored = timed(stored.filter(col(KEY).str.starts_with(self._restatement.prefix)))
        stored = stored.filter(~col(KEY).is_in(self._restatement.missing))
        is_open = col(KEY).str.contains(UNREAD, literal=True) | col("subject").is_null() | col("instant").is_null()
        milkings = stored.filter(~is_open)
        assert self.stated is not None
        older = _with_days(stored.filter(is_open).join(self.stated, on=KEY, how="anti"))
        older = older.filter(col("first") <= self._days[1], col("last") >= self._days[0])
        # Another robot's files share the feed and no record.
        akin = [*milkings.join(self._rows, on=KEY, how="semi")["_delivery"].unique(), *older["_delivery"].unique()]
        lacking = milkings.filter(col("_delivery").is_in(akin)).join(self.stated, on=KEY, how="anti")
        new = self._rows.join(milkings, on=KEY, how="anti")
        known = [
            self._gaps.filter(reason=CUT_SHORT).join(new, on="day", how="anti")[KEY],
            timed(self._gaps).join(milkings, on=["subject", "at"], how="semi")[KEY],
            self._gaps.join(milkings, left_on="id", right_on=KEY, how="semi")[KEY],
        ]
        return {
            KNOWN: pl.concat(known).to_list(),
            FILLED: [gap[KEY] for gap in older.iter_rows(named=True) if self._fills(gap, lacking)],
            UNFINISHED: self._unfinished(milkings, lacking),
        }

    def after(self, stored: pl.DataFrame, stated: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
        gone = [*verdict.get(FILLED, ()), *verdict.get(KNOWN, ()), *self._restatement.missing]
        return super().after(stored, stated, verdict).filter(~col(KEY).is_in(gone))

    def _fills(self, gap: dict[str, Any], lacking: pl.DataFrame) -> bool:
        """Whether the export has that very milking, or else all that is known of those days and no gap in them."""
        cow, first, last = gap["subject"], gap["first"], gap["last"]
        hers = self._rows.filter(subject=cow) if cow else self._rows
        id_ = gap[KEY].partition(f"{UNREAD}{first}/")[2]
        if (cow and gap["at"] and (hers["at"] == gap["at"]).any()) or (hers[KEY] == id_).any():
            return True
        is_hers = col("subject").eq(cow).fill_null(True) if cow else pl.lit(True)
        if self._own.filter(is_hers, col("first") <= last, col("last") >= first).height:
            return False
        is_then = col("day").is_between(pl.lit(first), pl.lit(last))
        if not self._restatement.is_declared and hers.filter(is_then).is_empty():
            return False
        is_covered = self._days[0] <= first and last <= self._days[1]
        is_covered &= not gap["at"] or self._restatement.covers(gap["at"])
        return is_covered and lacking.filter(is_hers, is_then).is_empty()

    def _unfinished(self, milkings: pl.DataFrame, lacking: pl.DataFrame) -> list[str]:
        restated = milkings.join(self._rows, on=KEY, how="semi")
        if restated.is_empty() or lacking.is_empty():
            return []
        end, day = pl.concat([restated, lacking]).sort("at").select("at", "day").row(-1)
        if self._rows.filter(col("at") > end, day=day).is_empty():
            return []
        left_out = lacking.filter(col("at") >= self._rows["at"].min(), day=day)
        left_out = left_out.join(self._rows, on="subject", how="anti")
        left_out = left_out.join(milkings.filter(col("at") > end), on="subject", how="anti")
        return [f"{day}/{cow}" for cow in left_out["subject"].unique()]


def unfinished(verdict: Verdict, position: int) -> list[Gap]:
    days = (each.partition("/") for each in verdict.get(UNFINISHED, ()))
    return [Gap(position, CUT_SHORT, cow, day) for day, _, cow in days]


def _with_days(gaps: pl.DataFrame) -> pl.DataFrame:
    return gaps.with_columns(first=pl.coalesce("day", "earliest_day"), last=pl.coalesce("day", "latest_day"))
