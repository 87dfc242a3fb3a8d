"""The built-in adapters. Each row is one record of one dataset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from intakt.adapters.base import Adapter, Records
from intakt.errors import UsageError

if TYPE_CHECKING:
    from intakt.schema.batch import Batch
    from intakt.schema.options import Options
    from intakt.schema.reading import Reading
    from intakt.schema.spec import DatasetSpec


class Fields(Adapter):
    version = "1"

    def datasets(self, into: str | None, options: Options) -> Mapping[str, DatasetSpec | None]:
        if into is None:
            raise UsageError("name the dataset with --into, or an adapter with --adapter.")
        return {into: None}

    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        assert reading.into
        for batch in batches:
            yield Records(reading.into, batch, False if batch.deleted is None else batch.deleted)


if TYPE_CHECKING:
    from intakt.schema.batch import Batch
    from intakt.schema.reading import Reading


class Entries(Fields):
    version = "1"

    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        from intakt.schema.batch import DELETED, Batch

        assert reading.into
        for batch in batches:
            marks = batch.texts().get_column(DELETED, default=None)
            values = Batch(batch.positions, [column for column in batch.columns if column.field != DELETED])
            yield Records(reading.into, values, marks is not None and marks.str.to_lowercase() == "true")
