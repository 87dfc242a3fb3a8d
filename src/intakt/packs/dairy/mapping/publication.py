"""Publishes rows of one layout."""

from collections.abc import Iterator, Sequence

import polars as pl
from msgspec.structs import asdict

from intakt import InputError
from intakt.packs.dairy import model, subjects
from intakt.packs.dairy.mapping.filters import COLUMNS, traits_of
from intakt.packs.dairy.mapping.heads import CLOCK_ALONE, heads_of, in_real_time, key_in
from intakt.packs.dairy.mapping.passes import StoredPasses
from intakt.packs.dairy.mapping.readings import readings_of
from intakt.packs.dairy.mapping.restating import restates, witnesses
from intakt.packs.dairy.mapping.spec import Event, Layout, Mapping, Profile, Sample, Session, State, columns_in
from intakt.packs.dairy.mapping.values import Values
from intakt.packs.dairy.publishing import first_edition
from intakt.packs.dairy.publishing.publisher import KEY, POSITION, Publisher
from intakt.packs.dairy.publishing.times import INSTANT, farm_zone
from intakt.plugin import Reading, Records

col, lit = pl.col, pl.lit
STATED = pl.Schema(
    {POSITION: pl.Int64()}
    | dict.fromkeys(
        (KEY, "subject", "instant", "day", "time_known", "earliest_day", "latest_day", "device", "number"), pl.String()
    )
)


class Publication:
    def __init__(
        self, mapping: Mapping, layout: Layout, rows: pl.DataFrame, reading: Reading, left_out: Sequence[str] = ()
    ) -> None:
        """`left_out` are the keys of rows that are not to be published."""
        self._mapping, self._layout, self._reading, self._left_out = mapping, layout, reading, list(left_out)
        self._publisher = Publisher(reading, mapping.source, model.datasets(*mapping.datasets))
        self._values = Values(rows, mapping, reading)
        self.stated: list[pl.DataFrame] = []
        """The rows' columns of STATED and their traits, once the records are made, if the layout restates."""

    def records(self) -> Iterator[Records]:
        layout, values = self._layout, self._values
        self._settle_date_order()
        heads = heads_of(layout, values, self._publisher.source)
        deleted = values.field(layout.deleted).is_not_null()
        left_out = heads[KEY].is_in(self._left_out).fill_null(False)
        if (unpublished := deleted | left_out).any():
            self._reading.unused(heads[POSITION].filter(left_out))
            self._publisher.replace(heads.filter(deleted & ~left_out))
            heads = heads.filter(~unpublished)
            self._values = Values(values.rows.filter(~unpublished), self._mapping, self._reading)
        if heads.height:
            if not first_edition.applies(self._reading):
                heads = in_real_time(heads, layout, self._values)
            heads = self._publisher.place(heads)
            if "is_repeated" in heads and heads["is_repeated"].any() and (datasets := witnesses(layout)):
                self._reading.compare(StoredPasses(heads.filter("is_repeated"), self._publisher.source, datasets))
            self._publish(heads)
            if restates(layout):
                self.stated.append(self._stated(heads))
        return self._publisher.records()

    def _stated(self, heads: pl.DataFrame) -> pl.DataFrame:
        session = self._layout.session
        rows = heads.with_columns(device=self._values.field(session.device if session else None))
        rows = rows.join(self._publisher.milk_yields(), on=KEY, how="left", maintain_order="left")
        rows = rows.with_columns(lit(None).alias(name) for name in STATED if name not in rows)
        traits = traits_of(self._publisher.published(COLUMNS))
        return rows.select(*STATED).cast(STATED).join(traits, on=KEY, how="left", maintain_order="left")

    def _settle_date_order(self) -> None:
        """All of the row's dates are asked together, and the mapping only if they leave it open."""
        layout, rows = self._layout, self._values.rows
        state, profile, born = (
            layout.state or State(),
            layout.profile or Profile(),
            layout.subject and layout.subject.born,
        )
        dated = (
            born,
            state.calved_on,
            state.inseminated_on,
            profile.birth_date,
            *(each.time for each in layout.events),
        )
        names = [name for name in columns_in((layout.time, *dated)) if name in rows]
        if self._reading.options.date_order or not names or (len(names) == 1 and not self._mapping.date_order):
            return
        texts, positions = pl.concat([rows[name] for name in names]), pl.concat([rows[POSITION]] * len(names))
        try:
            self._reading.cast(texts.str.replace(r" .*:.*", "").alias(", ".join(names)), "timestamp", positions)
        except InputError:
            if not self._mapping.date_order:
                raise
            self._reading.chose(date_order=self._mapping.date_order)

    def _publish(self, heads: pl.DataFrame) -> None:
        layout, values = self._layout, self._values
        heads = heads.with_columns(origin=pl.coalesce("row_origin", lit(values.setting(layout.origin))))
        if layout.is_lot:
            self._publisher.add(model.LOTS, heads.with_columns(material=lit("milk")))
        if layout.session:
            self._add_sessions(layout.session, heads)
        if layout.session or layout.session_of:
            session = key_in(layout.session_of, values.field(layout.id)) if layout.session_of else col(KEY)
            heads = heads.with_columns(session=session)
        if layout.sample:
            heads = self._add_samples(layout.sample, heads)
        for part, event in enumerate(layout.events, start=1):
            self._add_events(event, heads.with_columns(part=part) if part > 1 else heads)
        if layout.state:
            self._add_states(layout.state, heads)
        if layout.profile:
            self._add_profiles(layout.profile, heads)
        if (readings := readings_of(layout, self._mapping, values, heads)) is not None:
            self._publisher.observe(readings)

    def _fields(self, part: Session | Sample | Event | State, *names: str) -> dict[str, pl.Series]:
        return {name: self._values.field(getattr(part, name)) for name in names}

    def _add_sessions(self, session: Session, heads: pl.DataFrame) -> None:
        ends = self._values.field(session.end)
        if ends.str.contains(CLOCK_ALONE).any():  # a time of day alone: the first such after the start
            clocks, _ = self._reading.cast(ends, "time")
            start = heads["time"].str.slice(11)
            day = col("day").str.to_date() + pl.duration(days=lit(clocks < start).cast(pl.Int8))
            ends = heads.select(pl.coalesce(day.cast(pl.String) + " " + clocks, ends)).to_series()
        if "settled_end" in heads:
            ends = heads["settled_end"].fill_null(ends)
        fields = self._fields(session, "device", "original_id")
        if (since := self._values.field(session.since_previous)).count():
            parts = lit(since).str.extract_groups(r"^([0-9]{1,3}):([0-9]{2}):[0-9]{2}$").struct
            minutes = (parts["1"].cast(pl.Int32) * 60 + parts["2"].cast(pl.Int32)).replace(0, None)
            before = col("instant").str.to_datetime(INSTANT) - pl.duration(minutes=minutes)
            day = before.dt.convert_time_zone(farm_zone(self._reading)).dt.date()
            heads = heads.with_columns(previous_at=before.dt.to_string("%F %T%:z"), previous_day=day)
        type_ = lit(self._values.setting(session.type))
        self._publisher.add(model.SESSIONS, heads.with_columns(type=type_, ended_at=ends, **fields))

    def _add_samples(self, sample: Sample, heads: pl.DataFrame) -> pl.DataFrame:
        """Return the heads with their sample."""
        taken = lit(self._values.field(sample.when)).is_not_null() if sample.when else lit(True)
        fields = self._fields(sample, "vial", "rack", "rack_position")
        material = lit(self._values.setting(sample.material))
        self._publisher.add(model.SAMPLES, heads.with_columns(material=material, **fields).filter(taken))
        return heads.with_columns(sample=pl.when(taken).then(KEY))

    def _add_events(self, event: Event, heads: pl.DataFrame) -> None:
        settings = {name: lit(self._values.setting(getattr(event, name))) for name in ("type", "outcome", "method")}
        fields = self._fields(event, "reason", "group_name", "sire", "remark", "lactation_number")
        events = heads.with_columns(**settings, **fields)
        if event.time:
            events = events.drop("_fault").with_columns(time=self._values.field(event.time)).drop_nulls("time")
        self._publisher.add(model.STATED_EVENTS, events.drop_nulls("type"))
        if (others := events.filter(col("type").is_null())).height:
            self._publisher.observe_remarks(others)

    def _add_states(self, state: State, heads: pl.DataFrame) -> None:
        values = self._values
        stated = {
            **self._fields(state, "group_name", "lactation_status"),
            "lactation_number": values.cast(state.lactation_number, "integer"),
            "calved_on": values.cast(state.calved_on, "date"),
            "inseminated_on": values.cast(state.inseminated_on, "date"),
        }
        days = values.cast(state.days_in_milk, "smallint").cast(pl.Int32)
        # For a heifer the days count from her birth.
        is_cow = col("lactation_number").ne_missing("0") & col("lactation_status").ne_missing("heifer") & (days >= 0)
        reckoned = pl.when(is_cow).then((col("day").str.to_date() - pl.duration(days=lit(days))).cast(pl.String))
        basis = pl.when(col("calved_on").is_not_null()).then(lit("stated")).when(is_cow).then(lit("days_in_milk"))
        states = heads.with_columns(**stated).with_columns(
            calved_on=pl.coalesce("calved_on", reckoned), calving_basis=basis
        )
        if self._layout.told_apart_by:
            states = states.filter(part=1)
        self._publisher.add(model.STATES, states.filter(pl.any_horizontal(col(*stated).is_not_null())))

    def _add_profiles(self, profile: Profile, heads: pl.DataFrame) -> None:
        for attribute, field in asdict(profile).items():
            if field is None:
                continue
            value = lit(self._values.cast(field, "date") if attribute == "birth_date" else self._values.field(field))
            if attribute in ("number", "official"):
                value = subjects.numbered(value) if attribute == "number" else subjects.official(value)
                attribute = "identifier"
            self._publisher.add(model.PROFILES, heads.with_columns(attribute=lit(attribute), value=value))
