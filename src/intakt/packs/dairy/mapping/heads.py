"""What all that a row gives has in common: its key, subject, time and origin."""

import polars as pl

from intakt.packs.dairy import subjects
from intakt.packs.dairy.mapping.layouts import POSITION
from intakt.packs.dairy.mapping.passes import PASSES, as_stored, passes_of
from intakt.packs.dairy.mapping.spec import Layout, Subject
from intakt.packs.dairy.mapping.values import Values, name_of
from intakt.packs.dairy.publishing import repeated_hour
from intakt.packs.dairy.publishing.publisher import FIRST_ROW, KEY
from intakt.packs.dairy.publishing.times import HAS_CLOCK, farm_zone

col = pl.col
CLOCK_ALONE = r"^[0-9]{1,2}:"
_CLOCK = r"([0-9]{1,2}:[0-9]{2}.*)$"


def heads_of(layout: Layout, values: Values, source: str) -> pl.DataFrame:
    subject = layout.subject or Subject()
    heads = values.rows.select(POSITION).with_columns(
        subject=_subject(subject, values, source),
        subject_kind=pl.lit("group" if subject.group else "lot" if subject.lot else "animal"),
        row_origin=values.field(layout.row_origin),
        time=_written_time(layout, values),
    )
    heads = heads.with_columns(time=_in_iso(heads["time"], layout, values))
    heads = heads.with_columns(_key(layout, values).alias(KEY))
    return _as_parts(heads, layout, values) if layout.told_apart_by else heads


def in_real_time(heads: pl.DataFrame, layout: Layout, values: Values) -> pl.DataFrame:
    """Add each row's `end`, and settle the hour that comes twice. `settled_end` outranks the end as it is written."""
    reading, written = values.reading, layout.session.end if layout.session else layout.end
    ends = values.field(written)
    heads = (
        heads.with_columns(end=ends.set(ends.str.contains(CLOCK_ALONE).fill_null(False), None)) if written else heads
    )
    if not layout.time or not repeated_hour.is_near(heads["time"], zone := farm_zone(reading)).any():
        return heads
    if ends.str.contains(CLOCK_ALONE).any():
        ends = heads["time"].str.head(11) + reading.cast(ends, "time")[0]
    else:
        ends, _ = reading.cast(ends, "timestamp")
    ids = values.field(layout.id).cast(pl.Int64, strict=False)
    devices = values.field(layout.session.device if layout.session else None)
    is_by_device = 1 < devices.n_unique() == devices.rle().len()
    written_ends = ends
    starts, ends = repeated_hour.settled(
        heads["time"], ends, None if ids.null_count() else ids, zone, trusts_order=not is_by_device
    )
    is_repeated = passes_of(heads["time"], zone)[PASSES[0]].is_not_null()
    heads = heads.with_columns(*passes_of(starts, zone), time=starts, settled_end=ends, is_repeated=is_repeated)
    if (verdict := reading.options.verdict or {}).keys().isdisjoint(PASSES):
        return heads
    stored = heads.select(as_stored(verdict)).to_series()
    ends = ends.fill_null(repeated_hour.ends_after(stored, written_ends, zone))
    return heads.with_columns(time=stored.fill_null(starts), settled_end=ends)


def key_in(table: str | None, id_: pl.Expr | pl.Series) -> pl.Expr:
    return pl.concat_str(pl.lit(f"{table}/" if table else ""), id_)


def _subject(subject: Subject, values: Values, source: str) -> pl.Expr:
    if subject.number:
        # A bare number would mean whoever held it that day, who is another animal if the export knows her birth.
        born = pl.lit(values.cast(subject.born, "date")).fill_null("unknown") if subject.born else None
        return subjects.numbered(pl.lit(values.field(subject.number)), born)
    if subject.official:
        return subjects.official(pl.lit(values.field(subject.official)))
    scheme = "group" if subject.group else "lot" if subject.lot else source
    return subjects.named(scheme, pl.lit(values.field(subject.group or subject.lot or subject.id)))


def _written_time(layout: Layout, values: Values) -> pl.Series | pl.Expr:
    if not isinstance(layout.time, tuple):
        return values.field(layout.time)
    day, *clocks = (pl.lit(values.field(part)) for part in layout.time)
    # A spreadsheet may give the day a midnight, and the time of day a day in 1899.
    parts = [pl.coalesce(clock.str.extract(_CLOCK), clock) for clock in clocks]
    return day.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "") + pl.concat_str(
        pl.lit(""), *parts, separator=" "
    ).fill_null("")


def _in_iso(texts: pl.Series, layout: Layout, values: Values) -> pl.Series:
    """One spelling for the key. A date alone stays so, and what cannot be read is left for the publisher to skip."""
    if not layout.time:
        return texts
    texts = texts.alias(name_of(layout.time[0] if isinstance(layout.time, tuple) else layout.time))
    times, faults = values.reading.cast(texts, "timestamp", values.rows[POSITION])
    if (faults == "time_zone_unexpected").any():
        times = times.fill_null(values.reading.cast(texts, "timestamptz", values.rows[POSITION])[0])
    spelled = pl.when(pl.lit(texts).str.contains(HAS_CLOCK)).then(times).otherwise(pl.lit(times).str.head(10))
    return pl.select(pl.coalesce(spelled, texts)).to_series()


def _key(layout: Layout, values: Values) -> pl.Expr:
    """It rests on neither the row's place, the file's name, nor the way in which the file spells a time."""
    if layout.id:
        return key_in(layout.table, values.field(layout.id))
    parts = [col("subject").str.strip_prefix("number:")]
    if layout.time:  # first, so that a new day's keys lie together in the index, and beyond every stored one
        parts.insert(0, col("time").str.strip_suffix(":00").str.strip_suffix(" 00:00"))
    parts += [pl.lit(values.field(column)).str.to_lowercase() for column in layout.key]
    return key_in(layout.table, pl.concat_str([part.fill_null("") for part in parts], separator="/"))


def _as_parts(heads: pl.DataFrame, layout: Layout, values: Values) -> pl.DataFrame:
    """The rows with one key are one source record, so that an export with fewer of them leaves none behind."""
    content = pl.concat_str([values.field(name).fill_null("") for name in layout.told_apart_by], separator="\x1f")
    return heads.with_columns(part=content).with_columns(
        col(POSITION).min().over(KEY).alias(FIRST_ROW),
        part=col("part").rank("ordinal" if layout.keeps_repeats else "dense").over(KEY),
    )
