"""All that a job needs beside its bytes. It is stored with the job, so a worker needs no configuration."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from intakt.errors import UsageError
from intakt.formats.segment.columns import message_columns
from intakt.formats.segment.file import SUFFIX as SEGMENT_SUFFIX
from intakt.ledger.derived import PIPELINES
from intakt.schema.options import SELECTING, Options
from intakt.schema.spec import DatasetSpec, Mode

DEFAULT_ADAPTER, ENTRIES, REPLICA = "fields", "entries", "replica"
PLAIN_ADAPTERS = (DEFAULT_ADAPTER, ENTRIES, REPLICA)
"""Their records have the fields of the file, so a column's mask finds its values there."""


class Target(Struct, frozen=True):
    dataset: str
    spec: DatasetSpec
    mode: Mode
    """For this job; the dataset's own is in `spec`."""


class Doubt(Struct, frozen=True):
    """A delivery may only repeat an earlier one."""

    original: int
    cause: str


class Instructions(Struct, kw_only=True, frozen=True, omit_defaults=True):
    targets: dict[str, Target]
    """By the name that the adapter uses, the main one first."""
    adapter: str = DEFAULT_ADAPTER
    into: str | None = None
    options: Options = Options()
    force: bool = False
    strict: bool = False
    doubt: Doubt | None = None
    replays_all: bool = False
    """For the re-parse of a whole dataset, which also mends records that no delivery accounts for."""

    @property
    def mode(self) -> Mode:
        """The mode that decides when known bytes are parsed again."""
        modes = {target.mode for target in self.targets.values()}
        return "snapshot" if "snapshot" in modes else "upsert" if "upsert" in modes else "append"

    @property
    def is_pipeline(self) -> bool:
        """A pipeline's steps take the place of an adapter."""
        return self.adapter == PIPELINES

    @property
    def is_replica(self) -> bool:
        """Its targets are the tables that its delivery describes."""
        return self.adapter == REPLICA

    @property
    def datasets(self) -> list[str]:
        return [target.dataset for target in self.targets.values()]

    @property
    def specs(self) -> list[DatasetSpec]:
        return [target.spec for target in self.targets.values()]

    def reading(self, delivery_name: str, options: Options) -> Options:
        """The options to read a delivery with. A segment is also told what its datasets ask of it."""
        if self.adapter != DEFAULT_ADAPTER and options.partition_folders is None:  # it knows its own fields
            options = replace(options, partition_folders="ignore")
        is_partial = any(target.spec.partial for target in self.targets.values())
        options = replace(options, lists_fields=is_partial and self.adapter == DEFAULT_ADAPTER)
        if not (options.format == "segment" or delivery_name.endswith(SEGMENT_SUFFIX)):
            return options
        return replace(options, message_columns=message_columns(self.specs, with_types=bool(options.change_events)))

    @property
    def selection(self) -> str:
        """Equal for two deliveries of the same bytes when the same part of them goes to the same place."""
        parts = [f"{name}={value}" for name in SELECTING if (value := getattr(self.options, name)) is not None]
        return " ".join([self.adapter, *self.datasets[:1], *parts])


def overlaid(older: Options, newer: Options) -> Options:
    """The older options, with those that the newer give in their place."""
    given = {**msgspec.to_builtins(older), **msgspec.to_builtins(newer), "extra": older.extra | newer.extra}
    return msgspec.convert(given, Options)


def cannot_mask(dataset: str, adapter: str) -> UsageError:
    return UsageError(
        f"{dataset} cannot take a mask, since only the adapter {adapter} knows which fields fill its columns. "
        "Remove the mask, and leave those fields out of the export."
    )
