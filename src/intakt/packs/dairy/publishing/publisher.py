"""Turns a source's records into those of the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.catalogue import WHOLE
from intakt.packs.dairy.publishing import first_edition
from intakt.packs.dairy.publishing.remarks import readings_in
from intakt.packs.dairy.publishing.results import judge
from intakt.packs.dairy.publishing.times import INSTANT, place_in_time, with_possible_days, without_future
from intakt.plugin import Reading, Records, batch_from_frame

POSITION, KEY = "_position", "source_record_key"
FIRST_ROW = "_first_row"
"""For a source record of several rows, the position of its first. Otherwise a later row replaces an earlier one."""
UNKNOWN = "unknown"
_READING = dict.fromkeys(("type", "context", "unit", "seconds", "session", "sample", "reason", "method"))
_FIELDS = {
    **{f"unknown_{name}": name for name in ("unit", "type", "context")},
    "wrong_context": "context",
    "unknown_density": "unit",
    "unknown_body_site": "body_site",
    "unknown_subject": "animal",
}
col = pl.col


class Publisher:
    """Publishes some of a delivery's rows. Make one for each batch, give it frames, and yield its `records`.

    Every frame has `_position` and `source_record_key`, with `subject` and `time` as far as they are known. `time` is
    text as the source wrote it, and `subject_kind` is `animal` unless given. Other columns are named as in the model,
    those that it lacks are ignored, and those left out are NULL. A source record is given whole to one Publisher,
    since it replaces all that was published under its key.
    """

    def __init__(self, reading: Reading, source: str, datasets: Iterable[str]) -> None:
        """The option `source` overrules the adapter's name for it, for a farm with two systems of one make."""
        self._reading, self.source = reading, reading.options.extra.get("source", source)
        self._frames: dict[str, list[pl.DataFrame]] = {name: [] for name in datasets}
        self._is_current = not first_edition.applies(reading)
        self.blames_fields = False
        """Whether a reading's unit, type and time are fields of its row, so that a skip can name the wrong one."""
        self._stated: list[pl.DataFrame] = []
        self._animals: list[pl.DataFrame] = []

    def place(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Add `instant`, `day` and `time_known`. To do this before a row is spread over many readings saves time."""
        if "_fault" in frame:
            return frame
        frame = _with_defaults(frame, {"subject": None, "subject_kind": "animal", "time": None})
        placed = place_in_time(frame["time"], frame[POSITION], self._reading)
        if self._is_current:
            placed = without_future(placed, self._reading)
        fault = pl.coalesce(
            pl.when(col("subject").is_null()).then(pl.lit("unknown_subject")),
            pl.when(col("instant").is_null()).then(placed["fault"].fill_null("unknown_time")),
        )
        self.replace(frame)
        self._animals.append(frame.filter(subject_kind="animal").group_by("subject").agg(col(POSITION).min()))
        frame = frame.with_columns(placed.drop("fault")).with_columns(_fault=fault)
        has_undated = frame["day"].null_count() and (frame["day"].count() or "end" in frame)
        return with_possible_days(frame, self._reading) if self._is_current and has_undated else frame

    def replace(self, frame: pl.DataFrame) -> None:
        """Remove what these source records gave before, and do not give now. For a deletion, call only this."""
        start = col(FIRST_ROW if FIRST_ROW in frame else POSITION).cast(pl.Int64).alias(POSITION)
        self._stated.append(frame.select(start, KEY).unique(maintain_order=True))

    def observe(self, frame: pl.DataFrame, **options: str) -> None:
        """A reading for each row: `field` (the source's name for it), `type`, `context`, `value` and `unit`.

        Optional are `body_site`, `part`, `origin`, `method`, `seconds`, `session`, `sample`, and a `reason` that makes
        it a skip, such as `proprietary_index`. A blank value gives nothing. `options` overrule the reading options.
        """
        defaults = {**_READING, "body_site": WHOLE, "origin": UNKNOWN, "field": None, "value": None}
        frame = _with_defaults(self.place(frame), defaults | {"part": "1"})
        readings = judge(frame, self._reading, **options)
        if self._is_current:
            self._keep_blank_milkings(frame, readings)
        readings = readings.with_columns(reason=pl.coalesce("reason", "_fault"))
        skips = readings.filter(col("reason").is_not_null())
        blamed = _at_fault(skips) if self.blames_fields and self._is_current else skips
        self._reading.skip_values(skips[POSITION], blamed["field"], skips["reason"], blamed["value"])
        self._keep(model.SKIPS, skips.with_columns(col("type", "context").fill_null(UNKNOWN)))
        self._keep(model.OBSERVATIONS, readings.filter(col("reason").is_null()) if skips.height else readings)

    def observe_remarks(self, frame: pl.DataFrame) -> None:
        """The readings that were typed into each row's `remark`. `add` does this for events."""
        if "remark" in frame and frame["remark"].count():
            readings = readings_in(_with_defaults(frame, {"type": None, "reason": None}), self._reading)
            if readings.height:
                self.observe(readings, decimal=".")

    def add(self, dataset: str, frame: pl.DataFrame) -> None:
        """A session, sample, lot, event or state for each row. A profile has `attribute` and `value`, and no time."""
        frame = _with_defaults(self.place(frame), {"origin": UNKNOWN})
        is_sound = col("_fault").is_null()
        if dataset == model.PROFILES:
            frame, is_sound = frame.filter(col("value").is_not_null()), col("subject").is_not_null()
        faulty = frame.filter(~is_sound)
        self._reading.skip_values(faulty[POSITION], dataset, faulty["_fault"], faulty["time"])
        self._keep(dataset, self._cast(dataset, frame.filter(is_sound)))
        if dataset == model.STATED_EVENTS:
            self.observe_remarks(frame)

    def add_gaps(self, gaps: pl.DataFrame) -> None:
        """Milkings that may have taken place and could not be read, each with its `day` and `reason`."""
        self.replace(gaps)
        milking = {name: pl.lit(text) for name, (text,) in model.WHOLE_MILKING.items()}
        is_timed = col("instant").is_not_null()
        self._keep(model.SKIPS, gaps.with_columns(**milking, subject_kind=pl.lit("animal"), time_known=is_timed))

    def milk_yields(self) -> pl.DataFrame:
        """The `number` of each source record's first whole milking."""
        frames = [pl.DataFrame(schema=dict.fromkeys((KEY, "number"), pl.String))]
        is_milking = [col(name).is_in(texts) for name, texts in model.WHOLE_MILKING.items()]
        frames += [
            each.filter(*is_milking, part="1").select(KEY, "number") for each in self._frames[model.OBSERVATIONS]
        ]
        return pl.concat(frames).unique(KEY, keep="last")

    def published(self, columns: Mapping[str, Sequence[str]]) -> dict[str, pl.DataFrame]:
        """These columns of each of these datasets that has records so far."""
        frames = ((name, self._frames.get(name)) for name in columns)
        return {name: pl.concat(each.select(columns[name]) for each in found) for name, found in frames if found}

    def records(self) -> Iterator[Records]:
        if not self._stated:
            return
        stated = pl.concat(self._stated).unique(maintain_order=True)
        keyless = stated.filter(col(KEY).is_null())
        self._reading.skip_rows(keyless[POSITION], "missing_key", keyless[KEY])
        self._name_animals(stated)
        replaced = stated.drop_nulls(KEY).select(POSITION, pl.lit(self.source).alias("source"), KEY)
        for dataset, frames in self._frames.items():
            yield Records.replacing(dataset, replaced)
            if frames and (frame := pl.concat(frames).drop_nulls(KEY)).height:
                yield Records(dataset, batch_from_frame(frame, self._reading, self._types(dataset)))

    def _keep_blank_milkings(self, frame: pl.DataFrame, judged: pl.DataFrame) -> None:
        """A day's sum must know of a milking with no yield, also where no session shows it."""
        is_unseen = col("session").is_null() | col("_fault").is_not_null()
        milkings = frame.filter(is_unseen, type="milk_yield", context="milking_total", body_site=WHOLE)
        if milkings.height:
            judged = judged.filter(type="milk_yield", context="milking_total", body_site=WHOLE)
            blanks = milkings.join(judged, on=[POSITION, "part"], how="anti", maintain_order="left")
            # A row with several milkings, all of them blank, is that of a cow who was not milked.
            blanks = blanks.filter((pl.len().over(POSITION) == 1) | col(POSITION).is_in(judged[POSITION].implode()))
            self._keep(model.SKIPS, blanks.with_columns(reason=pl.lit("blank")))

    def _name_animals(self, stated: pl.DataFrame) -> None:
        """One row for each name, the same in every export, so that identity never has to search the observations."""
        if self._animals:
            names = pl.concat(self._animals).drop_nulls().group_by("subject").min().sort("subject")
            position = col(POSITION) if self._is_current else stated[POSITION].min()
            marks = {POSITION: position, KEY: col("subject"), "attribute": pl.lit("identifier")}
            self._keep(model.PROFILES, names.with_columns(**marks, value="subject"))

    def _cast(self, dataset: str, frame: pl.DataFrame) -> pl.DataFrame:
        """Read the source's own texts in the columns that are not text."""
        placed = (model.INSTANTS.get(dataset), "day", "time_known", "part", "previous_at", "previous_day")
        for name, type_ in self._types(dataset).items():
            if type_ != "text" and name in frame and name not in placed:
                texts = frame[name].cast(pl.String)
                values, faults = self._reading.cast(texts, type_)
                if name == "ended_at" and self._is_current:
                    start, end = (each.str.to_datetime(INSTANT, strict=False) for each in (frame["instant"], values))
                    is_backward = (end < start).fill_null(False)
                    values, faults = values.set(is_backward, None), faults.set(is_backward, "ends_before_start")
                bad = faults.is_not_null()
                self._reading.skip_values(frame[POSITION].filter(bad), name, faults.filter(bad), texts.filter(bad))
                frame = frame.with_columns(values.alias(name))
        return frame

    def _keep(self, dataset: str, frame: pl.DataFrame) -> None:
        given = {"part": pl.lit("1"), **{name: col(name) for name in frame.columns}, "source": pl.lit(self.source)}
        if dataset in model.INSTANTS:
            given[model.INSTANTS[dataset]] = col("instant")
        columns = [given.get(name, pl.lit(None)).cast(pl.String).alias(name) for name in self._types(dataset)]
        self._frames[dataset].append(
            frame.with_columns(columns).select(col(POSITION).cast(pl.Int64), *self._types(dataset))
        )

    def _types(self, dataset: str) -> dict[str, str]:
        absent = () if self._is_current or dataset == model.STATED_EVENTS else first_edition.ADDED_COLUMNS
        return {name: each.type or "text" for name, each in model.SPECS[dataset].columns.items() if name not in absent}


def _at_fault(skips: pl.DataFrame) -> pl.DataFrame:
    is_timed = (col("reason") == col("_fault")) & col("subject").is_not_null()
    field = pl.when(is_timed).then(pl.lit("time")).otherwise(col("reason").replace_strict(_FIELDS, default="value"))
    texts = (pl.when(field == name).then(name) for name in ("time", "value", *_FIELDS.values()))
    is_remark = col("field") == "remark"
    return skips.select(
        field=pl.when(is_remark).then("field").otherwise(field),
        value=pl.when(is_remark).then("value").otherwise(pl.coalesce(texts)),
    )


def _with_defaults(frame: pl.DataFrame, defaults: dict[str, str | None]) -> pl.DataFrame:
    """These columns as text, with the default wherever one is absent or null."""
    return frame.with_columns(
        pl.coalesce(*[col(name).cast(pl.String)] * (name in frame), pl.lit(default, pl.String)).alias(name)
        for name, default in defaults.items()
    )
