"""Which rows of a write decided their records in a dataset that has children. Only their items are written."""

import polars as pl

from intakt.ledger.change import Change
from intakt.schema.batch import DELETED, POSITION, Batch, Values
from intakt.schema.dataset import Dataset
from intakt.schema.derived import DERIVED
from intakt.schema.types import base_type

_PLACE = ["_delivery", POSITION]


class Parents:
    def __init__(self, dataset: Dataset) -> None:
        self._columns = dataset.key_columns
        self._key = [f"key {number}" for number in range(len(self._columns))]
        place = dict.fromkeys(_PLACE, pl.Int64)
        self._rows = [pl.DataFrame(schema={**dict.fromkeys(self._key, pl.String), **place, DELETED: pl.Boolean})]
        self._losers = [pl.DataFrame(schema={**place, "reason": pl.String})]
        self._removed = self._rows[0].select(self._key)

    def note_rows(self, records: pl.DataFrame, delivery: int) -> None:
        key = (pl.col(name).alias(alias) for name, alias in zip(self._columns, self._key, strict=True))
        self._rows.append(records.select(*key, pl.lit(delivery, pl.Int64).alias("_delivery"), POSITION, DELETED))

    def note_losers(self, losers: pl.DataFrame) -> None:
        self._losers.append(
            losers.select(pl.col("delivery").alias("_delivery"), pl.col("position").alias(POSITION), "reason")
        )

    def note_removals(self, change: Change) -> None:
        self._removed = change.absent().rename(dict(zip(self._columns, self._key, strict=True)))

    def of_child(self, child: Dataset, unstated: list[pl.DataFrame]) -> "Items":
        rows = pl.concat(self._rows).join(pl.concat(self._losers), on=_PLACE, how="left", maintain_order="left")
        is_outdated = (pl.col("reason") != "superseded").fill_null(False)
        rows = rows.filter(~is_outdated.any().over(self._key))
        if unstated:
            silent = pl.concat(unstated).with_columns(is_silent=True)
            rows = rows.join(silent, on=_PLACE, how="left", maintain_order="left")
            rows = rows.filter(pl.col("is_silent").is_null() | pl.col(DELETED))
        # In a partial update, a row that lost may still be the last to state the array.
        deciding = rows.sort(pl.col("reason").is_null(), maintain_order=True).unique(self._key, keep="last")
        names = dict(zip(self._key, child.key_columns, strict=False))
        return Items(child, deciding.select(*self._key, *_PLACE, DELETED).rename(names), self._removed.rename(names))


class Items:
    def __init__(self, child: Dataset, deciding: pl.DataFrame, removed: pl.DataFrame) -> None:
        self._child, self._key = child, removed.columns
        self._living = deciding.filter(~pl.col(DELETED)).sort(_PLACE)
        # No row of the write comes after the place that a snapshot's removal is given.
        last = {name: pl.lit(2**62) for name in _PLACE}
        self.replaced = pl.concat([deciding.drop(DELETED), removed.with_columns(**last)], how="vertical_relaxed")
        """The records whose items the write states anew."""

    def keyed(self, batch: Batch, delivery: int) -> Batch:
        """The items of the deciding rows, each with its row's key."""
        own = self._living.filter(
            pl.col("_delivery") == delivery, pl.col(POSITION).is_between(batch.positions.min(), batch.positions.max())
        )
        found = batch.positions.to_frame(POSITION).join(own, on=POSITION, how="left", maintain_order="left")
        key = [Values(DERIVED + name, base_type(self._child.types[name]), found[name]) for name in self._key]
        others = [values for values in batch.columns if values.field not in {each.field for each in key}]
        return Batch(batch.positions, [*key, *others]).filter(found["_delivery"].is_not_null())
