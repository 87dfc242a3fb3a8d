"""Finds what an export's missing records have in common, where a filter explains that and chance hardly does.

A *trait* is something that a report can be filtered on: a flag, a group or a number. Frames have a column for each.
"""

from collections.abc import Callable, Mapping
from math import comb

import polars as pl

from intakt.packs.dairy import model
from intakt.packs.dairy.catalogue import WHOLE
from intakt.packs.dairy.publishing.publisher import KEY
from intakt.plugin import Lookup

BEYOND_CHANCE = 20
"""Deletions look like a filter by chance in at most one of so many cases."""
KIND, AMOUNT = "kind:", "amount:"
"""Start the names of traits."""
DAYS_IN_MILK, TIME_OF_DAY = f"{AMOUNT}days in milk", f"{AMOUNT}time of day"
_ENDS = ("lowest", "highest")  # of a reading that each quarter has
_KINDS = {
    model.SESSIONS: ("origin",),
    model.STATES: ("group_name", "lactation_number", "lactation_status"),
    model.STATED_EVENTS: ("type", "outcome", "reason", "method", "group_name", "lactation_number"),
    model.OBSERVATIONS: ("origin",),
}
_OTHERS = {
    model.STATES: ("day", "calved_on"),
    model.OBSERVATIONS: ("type", "context", "body_site", "flag", "category", "number"),
}
COLUMNS = {dataset: (KEY, *kinds, *_OTHERS.get(dataset, ())) for dataset, kinds in _KINDS.items()}
"""Those of each dataset from which traits are made."""
col = pl.col


def traits_of(records: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """A row for each source record, from the COLUMNS of its records as text."""
    found = [pl.DataFrame(schema=dict.fromkeys((KEY, "trait", "text"), pl.String))]
    for dataset, frame in records.items():
        each = frame.group_by(KEY).agg(col(*_KINDS[dataset]).min())
        found += [each.select(KEY, trait=pl.lit(KIND + name), text=name) for name in _KINDS[dataset]]
        if dataset == model.STATES:
            day, calved_on = (col(name).str.to_date("%F", strict=False) for name in _OTHERS[dataset])
            days = (day - calved_on).dt.total_days()
            found.append(frame.select(KEY, trait=pl.lit(DAYS_IN_MILK), text=days.cast(pl.String)))
        if dataset == model.OBSERVATIONS:
            name, kind = KIND + col("type") + " " + col("body_site"), pl.coalesce("flag", "category")
            found.append(frame.filter(kind.is_not_null()).select(KEY, trait=name, text=kind))
            found.append(frame.filter(body_site=WHOLE).select(KEY, trait=AMOUNT + col("type"), text="number"))
            parts = frame.filter(col("body_site") != WHOLE).group_by(KEY, "type", "context")
            number = col("number").cast(pl.Float64)
            ends = parts.agg(lowest=number.min(), highest=number.max()).unpivot(_ENDS, index=[KEY, "type", "context"])
            name = AMOUNT + col("variable") + " " + col("type") + " (" + col("context") + ")"
            found.append(ends.select(KEY, trait=name, text=col("value").cast(pl.String)))
    return pl.concat(found).drop_nulls().pivot("trait", index=KEY, values="text", aggregate_function="min")


def stored_traits(
    keys: list[str], source: str, days: tuple[str, str], find: Callable[[Lookup], pl.DataFrame]
) -> pl.DataFrame:
    among, between = {"source": [source], KEY: keys}, {"day": days}
    lookups = (
        Lookup(name, dict(zip(each, each, strict=True)), among=among, between=between) for name, each in COLUMNS.items()
    )
    return traits_of({lookup.dataset: find(lookup) for lookup in lookups})


def shared_trait(gone: pl.DataFrame, kept: pl.DataFrame, zone: str, *, are_milkings: bool) -> str | None:
    """In words, what sets the records that are gone apart from all that the export has."""
    both = pl.concat([gone.with_columns(is_gone=True), kept.with_columns(is_gone=False)], how="diagonal")
    both = both.with_columns(col("at").dt.convert_time_zone(zone).dt.time().cast(pl.Int64).alias(TIME_OF_DAY))
    traits = [name for name in kept.columns if name in gone]  # the earlier export may have had fewer columns
    amounts = [name for name in traits if name.startswith(AMOUNT)]
    kinds = [both[name] for name in traits if name.startswith(KIND)] + [both[name].is_null() for name in amounts]
    if kept["number"].count():
        yields = both["number"].cast(pl.Float64).fill_null(-1)  # a blank is lower than any yield
        if side := _side(yields, both["is_gone"], 1, single=("lower",)):
            return f"their yields are {side} than all that it has"
    if name := _lost_kind(kinds, both["is_gone"]):
        return f"none of its own rows has their {_spoken(name)}"
    if _lost_kind([both["subject"]], both["is_gone"]):
        return "it has no other row of that animal"
    varying = [name for name in (*amounts, TIME_OF_DAY) if both[name].n_unique() > 1]
    for name in varying:
        is_whole_milking = are_milkings and name != TIME_OF_DAY and not _spoken(name).startswith(_ENDS)
        single = ("lower", "higher") if name == DAYS_IN_MILK else ("lower",) if is_whole_milking else ()
        if side := _side(both[name].cast(pl.Float64), both["is_gone"], 2 * len(varying), single):
            return f"their {_spoken(name)} is {side} than in all of its own rows"
    return None


def _side(values: pl.Series, is_gone: pl.Series, tries: int, single: tuple[str, ...]) -> str | None:
    """`single` are the sides on which one record counts: a single wild reading is what people most often delete."""
    lacking, kept = values.filter(is_gone).sort(), values.filter(~is_gone).drop_nulls().sort()
    if lacking.null_count() or comb(len(lacking) + len(kept), len(lacking)) < BEYOND_CHANCE * tries:
        return None
    side = "lower" if lacking[-1] < kept[0] else "higher" if lacking[0] > kept[-1] else None
    return side if len(lacking) > 1 or side in single else None


def _lost_kind(kinds: list[pl.Series], is_gone: pl.Series) -> str | None:
    """A trait with a value that only missing records have, unless so many values are as rare that this is chance."""
    if not kinds:
        return None
    frame = pl.DataFrame([*kinds, is_gone])
    sizes = frame.select(pl.len().over(each.name).alias(each.name) for each in kinds)
    lost = frame.select(col("is_gone").all().over(each.name).alias(each.name) for each in kinds)
    if not (names := [each.name for each in kinds if lost[each.name].any()]):
        return None
    largest, name = max((max(sizes[name].filter(lost[name])), name) for name in names)
    rare, explained = (int(each.select(pl.any_horizontal(pl.all()).sum()).item()) for each in (sizes <= largest, lost))
    ways = comb(int(is_gone.sum()), explained) * comb(rare, explained)
    return name if ways * BEYOND_CHANCE <= comb(len(is_gone), explained) else None


def _spoken(trait: str) -> str:
    return trait.partition(":")[2].removesuffix(f" {WHOLE}").replace("_", " ")
