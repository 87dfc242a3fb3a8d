"""A table or query in another SQL database."""

from collections.abc import Collection, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from intakt.errors import UsageError, missing_extra
from intakt.sources.base import FeedContext, Reader
from intakt.sources.database.settings import DatabaseSettings, DeletedRows

if TYPE_CHECKING:
    from intakt.sources.comparison.datasets import Datasets
    from intakt.sources.comparison.differences import Differences


class Database(DatabaseSettings, frozen=True, kw_only=True):
    @property
    def cursor_field(self) -> str | None:
        return self.cursor

    def connect(self, feed: FeedContext) -> Reader:
        self._check_mode(feed)
        reader: Reader = _reader().TableReader(self, feed)
        return reader

    def check(self, feed: FeedContext) -> list[str]:
        self._check_mode(feed)
        return list(_reader().remarks(self))

    def compare(self, datasets: "Datasets", only: Collection[str] | None) -> Iterator["Differences"]:
        yield from _reader().differences_from(self, datasets)

    def _check_mode(self, feed: FeedContext) -> None:
        if self.cursor and feed.mode != "upsert":
            harm = "remove the rows that it does not read" if feed.mode == "snapshot" else "repeat the rows it rereads"
            raise UsageError(f"a pull by a `cursor` would {harm}. Declare the dataset with a key and `mode: upsert`.")
        if feed.mode == "append":
            raise UsageError(
                "each pull of a whole table would append all its rows again. "
                "Declare the dataset with `mode: snapshot`, or with a key."
            )
        if feed.mode == "snapshot" and self.deleted_rows is DeletedRows.KEEP:
            raise UsageError("a snapshot removes the rows that were deleted. To keep them, declare `mode: upsert`.")


def _reader() -> ModuleType:
    try:
        from intakt.sources.database import reader
    except ModuleNotFoundError:
        raise missing_extra("a database source", "databases") from None
    return reader
