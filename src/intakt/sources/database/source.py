"""A table or query in another SQL database."""

from typing import TYPE_CHECKING

from intakt.errors import UsageError, missing_extra
from intakt.sources.base import FeedContext, Reader
from intakt.sources.database.settings import DatabaseSettings

if TYPE_CHECKING:
    from intakt.sources.database.pull import TableReader


class Database(DatabaseSettings, frozen=True, kw_only=True):
    def connect(self, feed: FeedContext) -> Reader:
        return self._reader(feed)

    def check(self, feed: FeedContext) -> list[str]:
        return self._reader(feed).remarks()

    def _reader(self, feed: FeedContext) -> "TableReader":
        if self.cursor and feed.mode != "upsert":
            harm = "remove the rows that it does not read" if feed.mode == "snapshot" else "repeat the rows it rereads"
            raise UsageError(f"a pull by a `cursor` would {harm}. Declare the dataset with a key and `mode: upsert`.")
        if feed.mode == "append":
            raise UsageError(
                "each pull of a whole table would append all its rows again. "
                "Declare the dataset with `mode: snapshot`, or with a key."
            )
        try:
            from intakt.sources.database.pull import TableReader
        except ModuleNotFoundError:
            raise missing_extra("a database source", "databases") from None
        return TableReader(self, feed)
