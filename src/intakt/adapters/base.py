"""The contract of an adapter."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

# For annotations only: a known file is answered without the time that importing polars takes.
if TYPE_CHECKING:
    import polars as pl

    from intakt.schema.batch import Batch
    from intakt.schema.options import Options
    from intakt.schema.reading import Reading
    from intakt.schema.spec import DatasetSpec


@dataclass(frozen=True)
class Records:
    """Records for one dataset, each with the position of its row. Their fields are matched and cast as a file's are."""

    dataset: str
    batch: Batch
    deleted: pl.Series | bool = False
    """Which of them remove the record with their key."""
    replaces: bool = False
    """The batch holds no records, but names groups of them by some columns. See `replacing`."""

    @classmethod
    def replacing(cls, dataset: str, frame: pl.DataFrame) -> Records:
        """Remove the stored records that have a row's values in these text columns, unless this write states them.

        `frame` has `_position` and those columns, which are best the first of the key.
        """
        from intakt.schema.batch import POSITION, Batch, Values
        from intakt.schema.types import UNTYPED

        columns = [Values(texts.name, UNTYPED, texts.cast(str)) for texts in frame.drop(POSITION)]
        return cls(dataset, Batch(frame[POSITION].cast(int), columns), replaces=True)

    @classmethod
    def from_frame(cls, dataset: str, frame: pl.DataFrame, reading: Reading) -> Records:
        """A record for each row. `_position` names the row that it came from, and a true `_deleted` removes it.

        Text is read as a CSV file's is, and other columns keep their types.
        """
        from intakt.schema.batch import DELETED
        from intakt.schema.frames import batch_from_frame

        deleted = frame.get_column(DELETED).cast(bool) if DELETED in frame else False
        return cls(dataset, batch_from_frame(frame.drop(DELETED, strict=False), reading), deleted)


class Adapter(ABC):
    """A pure function from a delivery's rows to records. Register a subclass under `intakt.adapters`."""

    version: str
    """Change it whenever the same rows would give other records."""
    renewed_verdicts: tuple[str, ...] = ()
    """The names of the verdicts that are found anew when an earlier delivery is withdrawn or re-parsed."""
    tells_age: bool = False
    """Whether its comparisons give an `Age`. The time of a file that is loaded alone then counts too."""

    format: str | None = None
    """The format of its files, where their names do not tell."""

    together: bool = False
    """Whether a run's files make sense only as a set. They are then one job, and duplicates only if all are."""

    def option_names(self, options: Options) -> Collection[str] | None:
        """Those that it reads from `options.extra`, so that a misspelt one is refused. None allows any."""
        return None

    @abstractmethod
    def datasets(self, into: str | None, options: Options) -> Mapping[str, DatasetSpec | None]:
        """The datasets that it writes, the main one first. None leaves the declaration to the user."""

    @abstractmethod
    def adapt(self, batches: Iterator[Batch], reading: Reading) -> Iterator[Records]:
        """Every row must give a record, or be a skip or `unused` on `reading`. Read no clock, file or dataset."""
