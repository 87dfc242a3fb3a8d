"""What a source is. It only reads: archiving, committing, reconnecting, back-off and back-pressure are the engine's.

The engine calls `connect`, and then, all on one thread:

    parcel = reader.read()
    reader.idle(...)              as often as it takes to archive and commit the parcel, on another thread
    reader.acknowledge(parcel)    only after the commit

After an error it calls `close`, and later `connect` again. An `UnavailableError` or `OSError` is tried again within
seconds. Any other `IntaktError` stops the feed with its message, and is looked at again once a minute.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from intakt.errors import InputError, IntaktError, UsageError
from intakt.formats.segment.file import Message as Message
from intakt.formats.segment.file import RegistrySchema
from intakt.limits import MIB
from intakt.schema.spec import Mode

if TYPE_CHECKING:
    from intakt.sources.comparison.datasets import Datasets
    from intakt.sources.comparison.differences import Differences

SEGMENT_SECONDS = 0.5
SEGMENT_MESSAGES = 50_000  # the most that the ledger writes by its quickest way
SEGMENT_BYTES = 16 * MIB


class Move(NamedTuple):
    """A change of a cursor, a text that the feed remembers under a name. None is no cursor."""

    before: str | None
    after: str | None


STREAM = "stream "
"""With a stream's name, the cursor that a source keeps for it. It is emptied when the stream's dataset is gone."""


class Stream(NamedTuple):
    """One of several that a source gives. Each has a dataset in the schema that the feed's `into` names."""

    name: str
    key: tuple[str, ...]
    is_whole: bool
    """Whether the file has all of its records, so that it is a snapshot."""
    cursor_field: str | None = None
    """The field whose last value the source keeps as its place."""


@dataclass(frozen=True)
class File:
    name: str
    """Its suffix selects the format."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    """Gives a seekable stream. It is called on another thread, and again if the commit is tried again."""
    place: str | None = None
    """Where a page lies in its source. It is then a duplicate if that place came before, and never by its content."""
    renamed_from: str | None = None
    """The name under which the source last saw this very file, if that was another."""
    modified: float | None = None
    """Its time of modification in seconds, if only its name gave it its place among the files."""
    encoding: str | None = None
    """As the source states it. The feed's own option outranks it."""
    stream: Stream | None = None


class FileChangedError(IntaktError):
    """Raise it from `File.open`, on entry or exit. Nothing of the parcel commits, and `read` is called again."""

    retryable = True


@dataclass(frozen=True, kw_only=True)
class Parcel:
    """What one `read` found. It commits whole or not at all, and may be empty."""

    messages: Sequence[Message] = ()
    """They become one segment."""
    schemas: Mapping[int, RegistrySchema] | None = None
    """From a source that has a registry, the schemas that the messages name. They are archived with them."""
    files: Sequence[File] = ()
    together: bool = False
    """The files are one job, as the pages of a pull are. Otherwise each is a job, in this order."""
    cursors: Mapping[str, Move] = field(default_factory=dict)
    """If any is no longer at its `before`, another process has moved it. Nothing commits, and the reader is closed."""
    drained: bool = False
    """All that the source held when the reader connected has now been read. `--once` ends after this parcel."""
    rest: float = 0
    """Seconds to idle before the next `read`, for a source that polls."""
    backlog: int | None = None
    """How many messages or files wait at the source after these, if it can tell; if shared, this reader's part."""
    behind: Collection[str] = ()
    """Each partition, as `topic/number`, that holds messages which are neither committed nor in this parcel."""
    problems: Sequence[str] = ()
    """What is wrong at present but stops nothing else, such as a file that cannot be read. The feed is unhealthy."""
    notices: Sequence[str] = ()
    """What a person should know at present, although nothing is wrong. They are logged, and `status` shows them."""


class FeedContext(Protocol):
    """What a source may know of its feed."""

    @property
    def name(self) -> str: ...

    @property
    def tenant(self) -> str: ...

    @property
    def once(self) -> bool:
        """Whether the reader is closed once it is drained."""

    @property
    def mode(self) -> Mode:
        """How the feed's deliveries are written. Only `upsert` absorbs a record that comes again."""

    @property
    def home(self) -> Path | None:
        """A private folder that outlasts the process, if there is one."""

    def cursors(self, names: Collection[str] | None = None) -> dict[str, str]:
        """The committed cursors of these names, or all. Each call asks the database, so keep what you learn."""

    def datasets(self) -> AbstractContextManager["Datasets | None"]:
        """The feed's datasets at the latest write, for reading. A pipeline's source has none."""


class Reader(ABC):
    """One connection to a source."""

    @abstractmethod
    def read(self) -> Parcel:
        """What follows the last acknowledged parcel, or else the feed's committed cursors.

        Collect messages for SEGMENT_SECONDS, and return sooner with SEGMENT_MESSAGES, with SEGMENT_BYTES, or when the
        broker will send no more until it is acknowledged. With no message, return an empty parcel after that time.
        """

    def acknowledge(self, parcel: Parcel) -> None:  # noqa: B027
        """The parcel is durable, so the source may forget it. Called for an empty one too."""

    def refuse(self, file: File, cause: InputError) -> None:
        """A file does not unpack, so nothing of its parcel commits. Return if the next `read` can go on without it."""
        raise InputError(f"{file.name}: {cause}")

    def idle(self, seconds: float) -> None:
        """Keep the connection alive for this long (under a second, perhaps 0), and take in no more than fits a parcel.

        The calls go on for as long as the database is down or the feed's jobs wait, which may be hours.
        """
        time.sleep(seconds)

    def close(self) -> None:  # noqa: B027
        """Let go within a few seconds. What was not acknowledged must come again."""


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A source's settings: the `source:` block of a feed, less its `type`.

    Declare a subclass with `frozen=True, kw_only=True`. A ValueError from `__post_init__` is reported as a fault of
    `intakt.yaml`. A `Path` is taken from that file's folder, and a password is a `Secret`.
    """

    gives_messages: ClassVar[bool] = False
    """Its parcels hold messages, so the feed's options for them are checked before it connects."""
    shared: ClassVar[bool] = False
    """Several processes may read one feed at once. Otherwise one reads, and the others stand by."""
    redelivers: ClassVar[bool] = False
    """A committed message can come again, because no cursor says how far the feed has read."""
    marks_repeats: ClassVar[bool] = False
    """A message that the source sends again has `repeated` set."""
    lists_files: ClassVar[bool] = False
    """It hands in what lies in a folder, so an old file may turn up under a new name, or half copied."""
    conditional: ClassVar[bool] = False
    """Each pull is whole, and its cursors only tell what it last was. One that gives no file found that unchanged."""
    gives_tables: ClassVar[bool] = False
    """It is a replica: each file describes the tables that it holds, and the feed's `into` names their schema."""
    gives_streams: ClassVar[bool] = False
    """Each of its files has a `stream`."""

    @property
    def has_registry(self) -> bool:
        """Whether its parcels bring their messages' schemas."""
        return False

    @property
    def cursor_field(self) -> str | None:
        """The field whose values its cursors keep. It cannot be masked."""
        return None

    def options(self) -> dict[str, str]:
        """The reading options that its files need. The feed's own win."""
        return {}

    def connect(self, feed: FeedContext) -> Reader:
        raise NotImplementedError

    def check(self, feed: FeedContext) -> list[str]:
        """Raise an error that names what is wrong, or return remarks. Take nothing, and disturb no running reader."""
        self.connect(feed).close()
        return []

    def compare(self, datasets: "Datasets", only: Collection[str] | None) -> Iterator["Differences"]:
        """How each dataset, or each of those named, differs from what the source now holds. Disturb no reader."""
        raise UsageError("only a source of the type `replica` or `database` can be compared with its datasets.")
