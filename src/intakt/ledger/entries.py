"""The kinds of journal entry. Each producer adds its own kind of `WriteEntry`. These are stored formats."""

from datetime import datetime
from typing import Any, ClassVar, Literal, Self, TypeVar

import msgspec
from msgspec import Struct, field

from intakt.ledger.counts import Counts
from intakt.schema.dataset import Dataset
from intakt.schema.options import Style
from intakt.schema.spec import Mask


class Entry(Struct, kw_only=True, frozen=True):
    KIND: ClassVar[str]
    PRODUCER: ClassVar[str | None] = None

    def upgraded(self) -> Self:
        """With what an earlier format left unsaid."""
        return self


class RunStamp(Struct, frozen=True):
    id: int
    kind: str
    started_at: datetime


class DeliveryEntry(Entry, kw_only=True, frozen=True):
    KIND = "delivery"
    feed: str
    run: RunStamp
    deliveries: list[dict[str, Any]]
    """Their rows in the ledger."""


class RequestEntry(Entry, kw_only=True, frozen=True):
    """A new job."""

    KIND = "request"
    job: int
    feed: str
    deliveries: list[int]
    kind: str
    instructions: dict[str, Any]
    attended: bool


class JobEntry(Entry, kw_only=True, frozen=True, omit_defaults=True):
    """A job's new state, unless a write ended it."""

    KIND = "job"
    job: int
    state: str
    delivery_state: str | None = None
    error: str | None = None
    force: bool = False
    options: dict[str, Any] | None = None
    targets: dict[str, Any] | None = None
    duplicate_of: int | None = None
    answers: dict[str, Any] = field(default_factory=dict)


class CursorsEntry(Entry, kw_only=True, frozen=True):
    KIND = "cursors"
    feed: str
    cursors: dict[str, str | None]


class FeedEntry(Entry, kw_only=True, frozen=True):
    """A configured feed's name and fingerprint. `feed` is the name that it first had."""

    KIND = "feed"
    feed: str
    name: str
    fingerprint: str


class ReplacesEntry(Entry, kw_only=True, frozen=True):
    KIND = "replaces"
    delivery: int
    earlier: int


class StyleUse(Struct, frozen=True):
    style: Style
    deliveries: list[int]


class SchemaEntry(Entry, kw_only=True, frozen=True, omit_defaults=True):
    KIND = "schema"
    dataset: str
    action: Literal["register", "release", "rename", "drop", "convert", "tear_down", "adopt"]
    definition: Dataset | None = None
    tenant: str | None = None
    column: str = ""
    to: str = ""
    """With `column`, a column's old and new name. In a conversion, one that goes and the one that takes its values."""
    styles: dict[str, list[StyleUse]] = field(default_factory=dict)
    """By column, how a conversion reads its stored text. The first serves every delivery that no other names."""
    native_types: dict[str, str] = field(default_factory=dict)
    table: tuple[str, str] | None = None
    """The schema and the name of an adopted table."""


class RebuildEntry(Entry, kw_only=True, frozen=True, omit_defaults=True):
    """Links a database to the one whose journal it goes on from."""

    KIND = "rebuild"
    parent: str
    ancestors: list[str] = field(default_factory=list)
    through: int
    """The last of the parent's entries that it has."""
    left_behind: int | None = None


class KeyEntry(Entry, kw_only=True, frozen=True):
    """The tenant's first use of the key of masks."""

    KIND = "key"
    fingerprint: str


class Rule(Struct, frozen=True):
    """Fields by whose values a row is known as a forgotten subject's."""

    dataset: str
    fields: tuple[str, ...]
    is_firm: bool = True
    """False for the key of a record that is the subject's only until a row gives it to another."""


class Link(Struct, frozen=True):
    """Fields of one dataset that name a record of another."""

    dataset: str
    fields: tuple[str, ...]
    to: str
    to_fields: tuple[str, ...]


class Subject(Struct, kw_only=True, frozen=True):
    id: str
    dataset: str
    fields: tuple[str, ...]
    digest: str
    links: list[Link]


class ForgottenEntry(Entry, kw_only=True, frozen=True, omit_defaults=True):
    """A change to what is kept of forgotten subjects. It has keyed hashes, and no value."""

    KIND = "forgotten"
    at: datetime
    by: str = ""
    subjects: list[Subject] = field(default_factory=list)
    values: list[tuple[str, Rule, str]] = field(default_factory=list)
    """Each with its subject's id."""
    released: list[tuple[Rule, str]] = field(default_factory=list)
    lifted: list[str] = field(default_factory=list)


class RemovedRows(Struct, frozen=True):
    """Rows of a delivery, as it was read by the writes from the id `since` and before `until`."""

    delivery: int
    since: int
    until: int | None
    positions: list[int]
    blanked: list[int] = []
    """Unreadable ones. They stay skips, with no text."""


class RedactionEntry(Entry, kw_only=True, frozen=True, omit_defaults=True):
    """Values left the archive. One with an `id` changes what is stored, and comes again once it `is_finished`."""

    KIND = "redaction"
    cause: Literal["arrival", "forget", "mask", "drop"]
    files: dict[str, str]
    """The hash of what is left of each, by that of its original."""
    id: str = ""
    is_finished: bool = False
    datasets: list[str] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)
    """Those of steps and pipelines, which are computed anew at every write."""
    restated: list[str] = field(default_factory=list)
    """Those whose other records may have rested on a removed row, and are written anew from a replay."""
    rows: list[RemovedRows] = field(default_factory=list)
    writes: list[int] | None = None
    """The ids of the writes that lost a revision. None is all to its datasets."""
    jobs: list[int] = field(default_factory=list)
    """Their messages may quote a value, and are removed."""
    ids: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    """By registry, the ids whose source ids were removed or masked, each with what stands for that."""
    masks: dict[str, dict[str, Mask]] = field(default_factory=dict)
    """By dataset and field. A pipeline's target has none, since its sources were masked."""


class WriteStamp(Struct, kw_only=True, frozen=True):
    kind: str
    origin: dict[str, Any]
    id: int = 0
    number: int | None = None
    """None if the write changed nothing."""
    committed_at: datetime | None = None


class DatasetChange(Struct, frozen=True):
    definition: Dataset
    counts: Counts
    digest: str | None = None
    """Format 10 had none."""


class WriteEntry(Entry, kw_only=True, frozen=True):
    """A producer gives the kind and origin in `write`, and the ledger fills in the rest of these two."""

    KIND = "write"
    write: WriteStamp
    datasets: dict[str, DatasetChange] = field(default_factory=dict)


E = TypeVar("E", bound=Entry)
# Format 10 named no producer, and each had a member of its own.
_PRODUCERS = {
    "contribution": "parse",
    "amended": "amendment",
    "step": "step",
    "pipeline": "pipeline",
    "closed": "close",
}


def encode(entry: Entry) -> dict[str, Any]:
    body: dict[str, Any] = msgspec.to_builtins(entry, str_keys=True)
    return body | {"producer": entry.PRODUCER} if entry.PRODUCER else body


def decode(kind: str, body: dict[str, Any], *types: type[E]) -> E | None:
    """None unless it is of one of these types. `WriteEntry` itself stands for every producer's."""
    if kind in ("held", "failed"):  # format 10
        kind, body = JobEntry.KIND, body | {"state": kind, "delivery_state": kind}
    producer = body.get("producer") or next((name for member, name in _PRODUCERS.items() if member in body), None)
    wanted = next((each for each in types if kind == each.KIND and each.PRODUCER in (None, producer)), None)
    return None if wanted is None else msgspec.convert(body, wanted, str_keys=True).upgraded()
