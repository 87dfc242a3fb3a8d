"""Casts texts while a delivery is still being read, by what they and the texts before them show."""

from contextlib import suppress

import polars as pl
from msgspec.structs import replace

from intakt.schema import moments
from intakt.schema.batch import Values, no_texts
from intakt.schema.cast import cast
from intakt.schema.conventions import settle_styles
from intakt.schema.memory import Memory, Tally
from intakt.schema.options import Options
from intakt.schema.profile import Profile
from intakt.schema.types import MOMENTS, NUMBERS, UNTYPED, base_type, column_type

_YEAR_FIRST = r"^[0-9]{4}-"
_WHOLE = r"^-?[0-9]+$"
_WALL_CLOCK = rf"^(?:19|20)[0-9]{{2}}-[0-9]{{2}}-[0-9]{{2}} {moments.ISO_TIME}$"


def cast_early(
    texts: pl.Series, positions: pl.Series | None, type_: str, options: Options, proved: Memory
) -> tuple[pl.Series, pl.Series, Tally]:
    """Return the values, the reasons, and what these texts have shown."""
    none, type_ = no_texts(len(texts)), column_type(type_)
    if texts.null_count() == len(texts):
        return none, none.clone(), {}
    if type_ == "timestamptz" and (instants := _plain_instants(texts, options.timezone)) is not None:
        return instants, none, {}
    profile = Profile()
    if _needs_survey(texts, type_, options, proved):
        positions = pl.int_range(1, len(texts) + 1, eager=True) if positions is None else positions
        profile.observe(Values(texts.name, UNTYPED, texts), positions)
    styles, learned = settle_styles({texts.name: (type_, profile)}, options, proved)
    values, reasons = cast(texts, UNTYPED, type_, replace(styles[texts.name], drop_leading_zeros=True))
    return values.clone(), none if reasons is None else reasons.replace(moments.CUT, None), learned


def _needs_survey(texts: pl.Series, type_: str, options: Options, proved: Memory) -> bool:
    """Whether a convention that is still open could change a value. A survey costs more than the cast."""
    if type_ in MOMENTS:
        return not (options.date_order or texts.str.contains(_YEAR_FIRST).all())
    if base_type(type_) not in NUMBERS or options.decimal:
        return False
    if options.delimiter == ";" or proved.guide("decimal") == ",":
        return not texts.str.contains(_WHOLE).all()
    return texts.str.contains(",", literal=True).any()


def _plain_instants(texts: pl.Series, zone: str | None) -> pl.Series | None:
    """The short way, for ISO times that each exist once in the zone."""
    if zone and texts.str.contains(_WALL_CLOCK).all():
        with suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
            local = pl.lit(texts).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us").dt.replace_time_zone(zone)
            in_utc = pl.select(local.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%d %H:%M:%S%.f")).to_series()
            return moments.tidy_iso(in_utc, "timestamp") + "+00"
    return None
