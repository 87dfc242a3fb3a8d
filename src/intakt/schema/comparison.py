"""How an adapter has a delivery compared with stored records, although it may read no dataset itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from intakt.schema.options import Options

Verdict = Mapping[str, Sequence[str]]
"""Lists of texts, under names that the adapter chooses."""


@dataclass(frozen=True)
class Lookup:
    """Some of the tenant's records, as text, with `_dataset`, `_delivery`, `_feed` and `_file` beside them."""

    dataset: str
    columns: Mapping[str, str]
    """The column for each name that the result shall have."""
    _: KW_ONLY
    among: Mapping[str, Sequence[str]] = field(default_factory=dict)
    between: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    of_own_feed: bool = False


class DoubtError(Exception):
    """Records seem to have been deleted at the source, but the delivery may only be partial. It is held."""

    def __init__(self, cause: str, *, force_if: str | None = None) -> None:
        """For a doubt of another kind, `force_if` says when to write it all the same, as in "If it is whole"."""
        super().__init__(cause)
        self.force_if = force_if


@dataclass(frozen=True)
class Age:
    """The delivery may be older than what is stored. It is held if it brings back what a later one had corrected.

    A person then forces it, or gives the option `older_export`, which the adapter must honour.
    """

    datasets: Sequence[str]
    newer_than: Sequence[int] | None = None
    """If given, it is held too if it changes a record of any of its feed's deliveries but these."""
    overlaps: Sequence[int] = ()
    """Deliveries that share records with it. It may change none of one that its name or time shows to be newer."""
    adds_to: Sequence[int] = ()
    """Those of them that lack records which it has in their span. It is held if one of these is newer."""


class Comparison(ABC):
    """Give it to `Reading.compare`. If it gives a verdict, the delivery is read again with that among its options.

    The verdict is stored, so a replay compares nothing.
    """

    lookups: Sequence[Lookup]
    stated: pl.DataFrame | None = None
    """The delivery's own records as the lookups would find them, so that a re-parse can compare deliveries."""
    key: tuple[str, ...] = ()
    """What identifies a record in `stated`."""
    wants_previous = False
    previous: Options | None = None
    """If it wants them, the options by which the feed's last file was read."""
    find: Callable[[Lookup], pl.DataFrame] | None = None
    """Makes one more lookup, for what is seldom needed. It is given on arrival, and not in a re-parse."""

    @abstractmethod
    def verdict(self, stored: pl.DataFrame, *, is_confirmed: bool) -> Verdict:
        """`stored` may have more than was looked up. Once a person has confirmed, raise no DoubtError."""

    def age(self, stored: pl.DataFrame) -> Age | None:
        """None if nothing suggests that the delivery is older than the stored records."""
        return None

    def after(self, stored: pl.DataFrame, stated: pl.DataFrame, verdict: Verdict) -> pl.DataFrame:
        """The records once the delivery is written under this verdict."""
        import polars as pl

        return pl.concat([stored, stated], how="diagonal").unique(self.key, keep="last", maintain_order=True)
