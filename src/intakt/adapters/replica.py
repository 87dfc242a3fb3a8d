"""Stands for the adapter in a replica's instructions. Each delivery names its own datasets, and no row is adapted."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from intakt.adapters.base import Adapter, Records
from intakt.errors import InputError

if TYPE_CHECKING:
    from intakt.schema.batch import Batch
    from intakt.schema.options import Options
    from intakt.schema.reading import Reading
    from intakt.schema.spec import DatasetSpec

NOT_FROM_FEED = (
    "the adapter `replica` takes only what a source of `type: replica` delivers. See docs/reference/replicas.md."
)


class Replica(Adapter):
    version = "1"

    def option_names(self, options: Options) -> Collection[str]:
        return ()

    def datasets(self, into: str | None, options: Options) -> Mapping[str, DatasetSpec | None]:
        return {}

    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        raise InputError(NOT_FROM_FEED)
