"""What syncs need of their installation, and the refusal that a client acts on."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.errors import IntaktError
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.schema.options import Options
from intakt.sources.vendors.base import Puller


@dataclass(frozen=True, kw_only=True)
class SyncContext:
    session: Callable[[], AbstractContextManager[Connection]]
    store: Store
    home: Path
    vendors: Mapping[str, Puller]
    instructions: Callable[[Connection, Feed, str, Options], Instructions]
    """For a feed, an adapter and its options."""


class ConflictError(IntaktError):
    def __init__(self, kind: str, message: str, **members: object) -> None:
        super().__init__(message)
        self.kind, self.members = kind, members
