"""Finds the missing records that would have come after a file's last row, so that a cut may have taken them."""

import polars as pl

from intakt.packs.dairy.publishing.publisher import KEY

PLACE = "place"
"""A stored record's position in the file that brought it."""
SAME_ORDER = 0.9
"""Two files have one order if this share of their common rows follow each other in both."""
FEWEST_IN_COMMON = 3
LONGEST_RUN = 5
"""Rows that only the later file has lie between the common ones, in runs of up to so many times their mean length."""
_SORTED, _GROUPED = ("at", "day", "id", "amount"), ("subject", "device")
col = pl.col


def would_follow(gone: pl.DataFrame, rows: pl.DataFrame, stored: pl.DataFrame, zone: str) -> pl.Series:
    """For each of `gone`, or null where neither the file's `rows` nor the file that brought it show an order."""
    sortable = {
        "day": col("at").dt.convert_time_zone(zone).dt.date(),
        "id": running_id(),
        "amount": col("number").cast(pl.Float64),
        "device": col("device") if "device" in gone else pl.lit(None, pl.String),
    }
    by_columns = _beyond_last(rows.drop_nulls(["at", "subject"]).with_columns(**sortable), (*_SORTED, *_GROUPED))
    gone = gone.with_columns(**sortable).join(_common_ends(rows, stored), on="_delivery", how="left")
    return gone.select(
        pl.coalesce(by_columns, col("ends_there") & (col(PLACE).cast(pl.Int64) > col("end")))
    ).to_series()


def running_id() -> pl.Expr:
    """The source's id for a row, if that is a number."""
    return col(KEY).str.extract(r"^(?:[^/]*[^/0-9]/)?([0-9]{1,18})$").cast(pl.Int64)


def _beyond_last(rows: pl.DataFrame, names: tuple[str, ...]) -> pl.Expr:
    """By the column that the rows are in order of, and among its last value's rows by the next such column."""
    for name in names:
        values = rows[name].drop_nulls()
        if (distinct := values.n_unique()) < 2 or (last := rows[name][-1]) is None:
            continue
        if name in _GROUPED and distinct == values.rle().len() < len(values):
            beyond = pl.when(col(name).is_in(values.implode())).then(False)
        elif name in _SORTED and (values.is_sorted() or values.is_sorted(descending=True)):
            beyond = pl.when(True).then(col(name) > last if values[0] < last else col(name) < last)
        else:
            continue
        among_last = _beyond_last(rows.filter(col(name) == last), tuple(each for each in names if each != name))
        return pl.when(col(name) == last).then(among_last).otherwise(beyond)
    return pl.lit(None, pl.Boolean)


def _common_ends(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """For each earlier file in this one's order: the last of its places that this one has, and if it ends there too."""
    common = stored.join(rows.select(KEY).with_row_index("row"), on=KEY).with_columns(col(PLACE, "row").cast(pl.Int64))
    files = (
        common.sort(PLACE)
        .group_by("_delivery")
        .agg(end=col(PLACE).max(), last=col("row").max(), rising=(col("row").diff() > 0).mean(), count=pl.len())
        .filter(col("rising") >= SAME_ORDER, col("count") >= FEWEST_IN_COMMON)
    )
    mean_run = rows.height / col("count") - 1
    return files.select("_delivery", "end", ends_there=rows.height - 1 - col("last") <= LONGEST_RUN * mean_run)
