"""A source's times as instants, each with the farm's day."""

from datetime import datetime, timedelta

import polars as pl

from intakt import InputError
from intakt.plugin import Reading

HAS_CLOCK = r":|[0-9]T[0-9]"
INSTANT = "%Y-%m-%d %H:%M:%S%.f%#z"
CLOCKS_MAY_DIFFER = timedelta(days=2)
col = pl.col


def farm_zone(reading: Reading) -> str:
    if reading.options.timezone is None:
        raise InputError(
            "the file does not say in which time zone the farm lies. "
            "Give the option timezone, as in --option timezone=Europe/Rome."
        )
    return reading.options.timezone


def place_in_time(texts: pl.Series, positions: pl.Series, reading: Reading) -> pl.DataFrame:
    """`instant`, `day` and `time_known` for each text, or the `fault` that it has. A date alone has no time of day."""
    if texts.null_count() == len(texts):
        return pl.DataFrame(dict.fromkeys(("instant", "day", "time_known", "fault"), texts))
    zone, has_clock = farm_zone(reading), texts.str.contains(HAS_CLOCK).fill_null(True)
    dates_alone = not has_clock.all()
    if dates_alone:  # ISO days take the quick way as midnights
        texts = texts.str.replace(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "$0 00:00:00")
    instants, faults = reading.cast(texts, "timestamptz", positions)
    on_the_day = instants
    if faults.count():  # where the clocks moved the day is still known, and some lands move them at midnight
        on_the_day, lenient = reading.cast(texts, "timestamptz", positions, dst_gap="forward", dst_overlap="earlier")
        instants, faults = instants.zip_with(has_clock, on_the_day), faults.zip_with(has_clock, lenient)
        if (faults == "dst_overlap").any():
            reading.notice(
                "a time that came twice as the clocks went back, and that nothing settles, is skipped; "
                "give --dst-overlap earlier|later"
            )
    day = pl.lit(on_the_day).str.to_datetime(INSTANT, strict=False).dt.convert_time_zone(zone).dt.date()
    return pl.DataFrame({"instant": instants, "fault": faults, "time_known": has_clock}).with_columns(
        day=day.cast(pl.String), time_known=pl.when(pl.col("instant").is_not_null()).then("time_known").cast(pl.String)
    )


def timed(records: pl.DataFrame) -> pl.DataFrame:
    """With the text of `instant` as the time `at`."""
    at = col("instant").cast(pl.String).str.to_datetime(INSTANT, strict=False, time_unit="us", time_zone="UTC")
    return records.with_columns(at=at)


def latest_possible(reading: Reading) -> datetime | None:
    return reading.received_at and reading.received_at + CLOCKS_MAY_DIFFER


def without_future(placed: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """What is dated after it arrived has a wrong date."""
    latest = latest_possible(reading)
    if latest is None or not (is_future := placed["day"] > f"{latest:%Y-%m-%d}").any():
        return placed
    return placed.with_columns(
        pl.when(~is_future).then(col("instant", "day", "time_known")),
        fault=pl.when(is_future).then(pl.lit("future_time")).otherwise("fault"),
    )


def with_possible_days(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Bound each row that has no `day`: by its `end`, its neighbours if the rows are in order, or all of the rows."""
    days = rows["day"].drop_nulls()
    bounds = [col("day").min(), col("day").max()]
    if days.is_sorted() or days.is_sorted(descending=True):
        bounds = [col("day").forward_fill(), col("day").backward_fill()]
    earliest, latest = pl.min_horizontal(bounds), pl.max_horizontal(bounds)
    if "end" in rows:
        ends = without_future(place_in_time(rows["end"], rows["_position"], reading), reading)
        began = pl.lit(ends["instant"]).cast(pl.String).str.to_datetime(INSTANT, strict=False) - timedelta(minutes=30)
        first = began.dt.convert_time_zone(farm_zone(reading)).dt.date().cast(pl.String)
        earliest, latest = pl.coalesce(first, ends["day"], earliest), pl.coalesce(ends["day"], latest)
    is_undated = col("day").is_null()
    return rows.with_columns(
        earliest_day=pl.when(is_undated).then(earliest), latest_day=pl.when(is_undated).then(latest)
    )
