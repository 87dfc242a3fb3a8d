"""An export restates the span that it covers: finds the feed's stored records that its source no longer has.

Nothing in a file says whether it is whole, so the span is narrowed to what the file gives evidence of, and many missing
records hold the delivery. docs/reference/dairy-mappings.md lists the rules.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.mapping import filters
from intakt.packs.dairy.mapping.cuts import PLACE, running_id, would_follow
from intakt.packs.dairy.mapping.ending import had_line_end
from intakt.packs.dairy.mapping.spec import Layout, Mapping
from intakt.packs.dairy.mapping.unread import UNREAD
from intakt.packs.dairy.publishing.publisher import KEY, POSITION
from intakt.packs.dairy.publishing.times import farm_zone, timed
from intakt.plugin import Age, Comparison, DoubtError, Lookup, Reading, Verdict

MISSING = "missing"
OUTDATED = "outdated_rows"
"""The rows of an older export that lie where a newer one has spoken."""
FEW = 2
"""So many records may be corrected or deleted in any export, however small."""
LOOKS_BACK = timedelta(days=1)
CORRECTION = timedelta(minutes=30)
"""How far a corrected time may lie from the wrong one, if that is outside the span."""
CORRECTED_DAY = timedelta(days=14)
SAME_MILKING = timedelta(minutes=3)
LOOKS_AHEAD = timedelta(days=2)
_WEEK = re.compile(r"-([0-9]{4})-W([0-4][0-9]|5[0-3])\.zip\b")
_WHOLE = re.compile(r"-whole\.zip\b")
_EVER = datetime(1, 2, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
col = pl.col


class Restatement(Comparison):
    key = (KEY,)

    def __init__(
        self, layout: Layout, source: str, rows: pl.DataFrame, datasets: Iterable[str], reading: Reading
    ) -> None:
        """`rows` are all that it has of this layout, in their order. Their instants or its name give its span."""
        self._layout, self.prefix = layout, f"{layout.table}/" if layout.table else ""
        self._options, self._datasets = reading.options, [name for name in datasets if name != model.SKIPS]
        self.missing: list[str] = []
        """The keys that its verdict removes."""
        self._source, self._zone, self.wants_previous = source, farm_zone(reading), reading.lacks_line_end
        place, traits = col(POSITION).cast(pl.String).alias(PLACE), col(f"^({filters.KIND}|{filters.AMOUNT}).*$")
        self.stated = rows.select(KEY, "subject", "instant", "device", "number", place, traits).drop_nulls(KEY)
        self._rows = timed(self.stated)
        self._has_unread = bool(reading.skipped_rows or rows["instant"].null_count() or rows["subject"].null_count())
        self._is_milking = layout.session is not None and layout.session.type == "milking"
        self._declared = _declared_span(reading)
        self._first, self._last = self._declared or self._rows.select(col("at").min(), last=col("at").max()).row(0)
        self._reach = CORRECTION if layout.session or not layout.event else CORRECTED_DAY
        self.is_declared = bool(self._declared)
        zone, last = ZoneInfo(self._zone), self._last - timedelta(seconds=self.is_declared)
        self.days = self._first.astimezone(zone).date().isoformat(), last.astimezone(zone).date().isoformat()
        margin = self._reach + LOOKS_AHEAD
        ends = str(self._first - max(self._reach, LOOKS_BACK)), str(self._last + margin)
        days = str((self._first - margin).date()), str((self._last + margin + LOOKS_AHEAD).date())
        self.lookups = [
            Lookup(
                dataset,
                {KEY: KEY, "subject": "subject", "instant": model.INSTANTS[dataset], PLACE: POSITION}
                | ({"device": "device"} if layout.session else {}),
                among={"source": [source]},
                between={model.INSTANTS[dataset]: ends, "day": days},
                of_own_feed=True,
            )
            for dataset in witnesses(layout)
        ]
        if layout.has_milkings and not self._declared:
            among = {"source": [source], "subject_kind": ["animal"], "part": ["1"], **model.WHOLE_MILKING}
            columns = {KEY: KEY, "number": "number"}
            self.lookups += [Lookup(model.OBSERVATIONS, columns, among=among, between={"day": days}, of_own_feed=True)]

    def covers(self, at: datetime) -> bool:
        return bool(self._first <= at <= self._last)

    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        stored = self._records(stored)
        if self._options.older_export:
            akin = stored.filter(col("_delivery").is_in(stored.filter("is_restated")["_delivery"].implode()))
            is_outdated = col(KEY).is_in(stored[KEY].implode()) | (col("at") >= pl.lit(akin["at"]).min())
            return {OUTDATED: self._rows.filter(is_outdated)[KEY].to_list()}
        if self._options.missing_records != "keep":
            self.missing = self._missing(stored, is_confirmed)
        return {MISSING: self.missing}

    def age(self, stored: pl.DataFrame) -> Age | None:
        """An export is the newest if it goes on beyond all stored records, or the client has just read it."""
        stored = self._records(stored)
        if self._declared or not (stored["at"] >= self._last).any():
            return None
        spans = stored.group_by("_delivery").agg(
            first=col("at").min(), last=col("at").max(), is_akin=col("is_restated").any()
        )
        akin = spans.filter("is_akin")
        new = self._rows.join(stored, on=KEY, how="anti").join(stored, on="subject", how="semi")
        lacking = akin.join(new.select("at"), how="cross").filter(col("at").is_between("first", "last"))
        age = Age(self._datasets, overlaps=_deliveries(akin), adds_to=_deliveries(lacking))
        if stored["is_restated"].sum() < 2 or not (stored["at"] > (end := self._end(stored))).any():
            return age
        # One that lies within another export was made to correct it. An older one begins no later than the newer.
        older = spans.filter((col("first") < self._first - CORRECTION) | (col("last") <= end))
        return replace(age, newer_than=_deliveries(older))

    def _end(self, stored: pl.DataFrame) -> datetime:
        """An export that goes on beyond this goes on beyond this one. A correction may move its last few records."""
        moved = (stored["at"] > self._last).sum() <= FEW
        return cast("datetime", self._last + CORRECTION * moved)

    def _records(self, stored: pl.DataFrame) -> pl.DataFrame:
        """One row for each of the layout's source records."""
        stored = stored.filter(col(KEY).str.starts_with(self.prefix), ~col(KEY).str.contains(UNREAD, literal=True))
        number = col("number").max().over(KEY) if "number" in stored else pl.lit(None, pl.String)
        stored = timed(stored.with_columns(number=number)).drop_nulls("at").sort("at")
        stored = stored.unique(KEY, keep="first", maintain_order=True)
        return stored.with_columns(is_restated=col(KEY).is_in(self._rows[KEY].implode()))

    def _missing(self, stored: pl.DataFrame, is_confirmed: bool) -> list[str]:
        absent, restated = stored.filter(~col("is_restated")), stored.filter("is_restated").height
        if absent.is_empty():
            return []
        if self._declared:
            gone = absent.filter(col("at").is_between(self._first, self._last, closed="left"))
            moved, is_many = gone.clear(), gone.height > max(restated, 5)
        else:
            moved = self._moved(absent, stored, restated)
            gone = self._deleted(absent.join(moved, on=KEY, how="anti"), stored) if restated else absent.clear()
            is_many = gone.height > max(FEW, restated // 20) or gone.height >= restated
            if (alike := self._alike(absent.join(pl.concat([gone, moved]), on=KEY, how="anti"), stored)).height:
                if not is_confirmed:
                    raise DoubtError(
                        f"it lacks {alike.height:,} of the feed's stored records, such as {alike[KEY][0]!r}, and has "
                        "new ones that differ from them only in the animal, the day or the kind."
                    )
                moved = pl.concat([moved, alike])
        if doubt := self._doubt(gone, moved, stored, is_many) if not is_confirmed else None:
            lacking = pl.concat([gone, moved])
            raise DoubtError(
                f"it lacks {lacking.height:,} of the feed's stored records in the span that it covers, such as "
                f"{lacking[KEY][0]!r}, and {doubt}."
            )
        return [*gone[KEY], *moved[KEY]]

    def after(self, stored: pl.DataFrame, stated: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
        kept = stored.filter(~col(KEY).is_in(list(verdict.get(MISSING, ()))))
        stated = stated.filter(~col(KEY).is_in(list(verdict.get(OUTDATED, ()))))
        kept = kept.update(stated.select(KEY, "number").unique(KEY, keep="last"), on=KEY, include_nulls=True)
        return pl.concat([kept, stated.join(kept, on=KEY, how="anti")], how="diagonal")

    def _moved(self, absent: pl.DataFrame, stored: pl.DataFrame, restated: int) -> pl.DataFrame:
        """Those whose time is part of their key, and for which the export has a new record close by."""
        if self._layout.id or not self._layout.session:
            return absent.clear()
        new = self._rows.join(stored, on=KEY, how="anti").drop_nulls("at").select("subject", new=col("at")).sort("new")
        pairs = absent.join_asof(
            new, left_on="at", right_on="new", by="subject", strategy="nearest", check_sortedness=False
        )
        apart = (col("at") - col("new")).abs()
        was_covered = col("new").is_between(stored["at"].min(), stored["at"].max()) & (restated > 0)
        is_within = col("at").is_between(self._first, self._last) & (restated > 0)
        pairs = pairs.filter(
            ((apart <= SAME_MILKING) & self._is_milking) | ((apart <= CORRECTION) & (was_covered | is_within))
        )
        return pairs.sort(apart, KEY).unique(["subject", "new"], keep="first", maintain_order=True).drop("new")

    def _alike(self, spared: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        """Those that a new record may be the correction of: the export that brought them would have had it."""
        if self._layout.id:
            return spared.clear()
        earlier = stored.filter(col("_delivery").is_in(stored.filter("is_restated")["_delivery"].implode()))
        new = self._rows.join(stored, on=KEY, how="anti").with_columns(kind=self._kind())
        new = (
            new.filter(col("at") >= earlier["at"].min(), col("at") < earlier["at"].max())
            if earlier.height
            else new.clear()
        )
        old = spared.join(earlier, on=KEY, how="semi").with_columns(kind=self._kind())
        strangers = new.join(stored, on="subject", how="anti")
        is_outside = ~col("at").is_between(self._first, self._last)
        redated = old.filter(is_outside).join(new.select("subject", "kind", new="at"), on=["subject", "kind"])
        found = [
            old.join(new, on=["subject", "at"], how="semi"),
            old.join(self._rows, on="subject", how="anti").join(strangers, on=["kind", "at"], how="semi"),
            redated.filter((col("at") - col("new")).abs() <= self._reach),
        ]
        return spared.join(pl.concat(each.select(KEY) for each in found), on=KEY, how="semi")

    def _kind(self) -> pl.Expr:
        return col(KEY).str.split("/").list.tail(len(self._layout.key)).list.join("/")

    def _deleted(self, absent: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        absent = absent.filter(col("at").is_between(self._first, self._last))
        # Another robot's files share the feed and no record.
        akin = stored.filter("is_restated")["_delivery"].implode()
        absent = absent.filter(col("_delivery").is_in(akin) | (pl.len().over("_delivery") <= 2))
        if self._layout.key and not self._layout.id:
            absent = absent.filter(self._kind().is_in(self._rows.select(self._kind()).to_series().implode()))
        if self._layout.session and self._rows["device"].count():
            absent = absent.filter(col("device").is_in(self._rows["device"].implode()).fill_null(True))
        is_listed = col("subject").is_in(self._rows["subject"].implode())
        unlisted = absent.filter(~is_listed)["subject"]
        is_chance = unlisted.is_unique().all() and len(unlisted) <= max(1, self._rows["subject"].n_unique() // 50)
        return absent.filter(is_listed | (self._is_milking and is_chance), ~self._might_follow())

    def _might_follow(self) -> pl.Expr:
        """Whether a record would have come after the file's last row, had the file been longer."""
        rows = self._rows.drop_nulls(["at", "subject"])
        if rows.is_empty():
            return pl.lit(True)
        subject, at = rows["subject"][-1], rows["at"][-1]
        if rows["at"].is_sorted() or rows["at"].is_sorted(descending=True):
            return col("at").eq(at)
        hers = rows.filter(subject=subject)["at"]
        later, earlier = hers.is_sorted() & (col("at") >= at), hers.is_sorted(descending=True) & (col("at") <= at)
        return col("subject").eq(subject).and_(later | earlier)

    def _doubt(self, gone: pl.DataFrame, moved: pl.DataFrame, stored: pl.DataFrame, is_many: bool) -> str | None:
        if gone.height and is_many:
            return "that is more than corrections explain"
        if gone.height and self._has_unread:
            return "some of its rows cannot be read"
        if self._declared:
            return None
        if gone.height and self._may_be_of_other_group(gone, stored):
            return "it leaves out other animals altogether, as if it were filtered by group or days in milk"
        from_later = stored.filter(col("at") > self._end(stored))["_delivery"].implode()
        if pl.concat([gone, moved])["_delivery"].is_in(from_later).any():
            return "it ends before the export that brought them"
        return (self._sign_of_filter(gone, stored) or self._sign_of_cut(gone, stored)) if gone.height else None

    def _sign_of_filter(self, gone: pl.DataFrame, stored: pl.DataFrame) -> str | None:
        if self.find:  # or else this is a re-parse, whose stored records are the earlier files' `stated`
            # A few more of the same files tell a blank from a column that those did not have.
            others = stored.join(gone, on="_delivery", how="semi").filter("is_restated").head(20)
            traits = filters.stored_traits([*gone[KEY], *others[KEY]], self._source, self.days, self.find)
            gone = gone.join(traits, on=KEY, how="left")
        trait = filters.shared_trait(gone, self._rows, self._zone, are_milkings=self._is_milking)
        return trait and f"{trait}, as if it were filtered"

    def _sign_of_cut(self, gone: pl.DataFrame, stored: pl.DataFrame) -> str | None:
        follows = would_follow(gone, self._rows, stored, self._zone)
        if follows.any():
            return "they would have come after its last row, as if it were cut short"
        if follows.null_count() and had_line_end(self.previous):
            return "its last line has no end, as if it were cut short"
        highest, own = (each.select(running_id().max()).item() for each in (gone, self._rows))
        if self._layout.id and highest and own and highest > own:
            return "their ids are higher than all of its own, as if it were older"
        return None

    def _may_be_of_other_group(self, gone: pl.DataFrame, stored: pl.DataFrame) -> bool:
        """An animal that enters or leaves a filter within the span lacks her first or her last sessions."""
        if not self._layout.session:
            return False
        akin = stored.filter(col("_delivery").is_in(stored.filter("is_restated")["_delivery"].implode()))
        spared = akin.filter(col("at").is_between(self._first, self._last)).join(gone, on=KEY, how="anti")
        spans = self._rows.group_by("subject").agg(first=col("at").min(), last=col("at").max())
        at_edges = gone.join(spans, on="subject").filter(~col("at").is_between("first", "last"))
        return bool(at_edges.height and spared.join(spans, on="subject", how="anti").height)


def _deliveries(frame: pl.DataFrame) -> list[int]:
    return [int(id_) for id_ in frame["_delivery"].unique()]


def with_companions(keys: Sequence[str], mapping: Mapping) -> list[str]:
    """A milking takes its quarters along."""
    others = {(layout.session_of, layout.table) for layout in mapping.layouts if layout.session_of}
    parts = [key.partition("/") for key in keys]
    companions = [f"{other}/{id_}" for table, _, id_ in parts for own, other in others if own == table]
    return [*keys, *companions]


def witnesses(layout: Layout) -> list[str]:
    """The datasets in which a row of this layout leaves a record with its time."""
    if layout.session:
        return [model.SESSIONS]
    signs = {model.OBSERVATIONS: layout.observations, model.SKIPS: layout.observations, model.STATES: layout.state}
    return [name for name, sign in {**signs, model.STATED_EVENTS: layout.event}.items() if sign]


def restates(layout: Layout) -> bool:
    return bool(layout.time and not layout.session_of and witnesses(layout))


def is_declared(reading: Reading) -> bool:
    return _declared_span(reading) is not None


def _declared_span(reading: Reading) -> tuple[datetime, datetime] | None:
    """The sync client names an archive for the week, or the whole table, that it has read."""
    if _WHOLE.search(reading.name):
        return _EVER
    try:
        year, week = map(int, found.groups()) if (found := _WEEK.search(reading.name)) else (0, 0)
        monday = datetime.fromisocalendar(year, week, 1).replace(tzinfo=ZoneInfo(farm_zone(reading)))
        return monday.astimezone(UTC), (monday + timedelta(7)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
