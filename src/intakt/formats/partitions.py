"""Adds the values of a file's partition folders to its rows."""

import polars as pl

from intakt.schema.batch import Batch, Values
from intakt.schema.names import spelled_like
from intakt.schema.partition_folders import partition_values
from intakt.schema.reading import Reading
from intakt.schema.types import QUOTED, UNTYPED


def with_partition_fields(batch: Batch, reading: Reading) -> Batch:
    """A field of the file itself outranks a folder. One value is too little to infer a number from, but for a year."""
    if reading.options.partition_folders == "ignore" or not (values := partition_values(reading.name)):
        return batch
    own = batch.by_field()
    added = [
        Values(
            name,
            UNTYPED if name.lower() == "year" else QUOTED,
            pl.repeat(text, len(batch), dtype=pl.String, eager=True),
        )
        for name, text in values.items()
        if not spelled_like(name, own)
    ]
    return Batch(batch.positions, [*batch.columns, *added], batch.deleted)
