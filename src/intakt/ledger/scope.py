"""Which stored records a change speaks for, so that one it leaves out is gone."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from intakt.ledger.catalog import Table
from intakt.ledger.keys import Keys

Replay = Callable[[Table, Keys | None], AbstractContextManager[Table]]
"""Gives the dataset as it would otherwise be, at least in the records with these keys."""


@dataclass(frozen=True, kw_only=True)
class Replaced:
    """Deliveries that later ones stand in for."""

    by_delivery: dict[int, list[int]]
    """For each of the later ones, those that it stands in for."""
    restated_below: dict[int, int]
    """For each file that grew, the position before which it only repeats itself, and so undoes nothing later."""
    cut_rows: dict[int, int]
    """For each replaced delivery that ended in the middle of a row, the position of that row."""
    without: Replay
    """Gives the dataset as it would be without these deliveries. A record that only they stated falls back to it."""
    without_cut_rows: Replay
    """Gives the dataset as it would be without these rows."""

    @property
    def deliveries(self) -> list[int]:
        return sorted({id_ for earlier in self.by_delivery.values() for id_ in earlier})


@dataclass(frozen=True, kw_only=True)
class Scope:
    snapshot: bool = False
    """All of the tenant's records; or all of the feed's, where the key includes the feed."""
    guarded: bool = False
    """Whether a snapshot that removes too much is held."""
    replaced: Replaced | None = None
    feed: str | None = None
    keeps_removed_versions: bool = False
    """Whether a record that it removes leaves its version behind, and whether it heeds those that others left."""
    is_log: bool = False
    """Its rows are a source's changes. Without a key, each adds or removes one of the records that equal it."""
    restates: bool = False
    """Every record gets a new revision, even with the values that it has."""
