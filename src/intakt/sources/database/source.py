"""A table or query in another SQL database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from intakt.errors import UsageError, missing_extra
from intakt.sources.base import FeedContext, Reader, Source
from intakt.sources.files.patterns import Seconds
from intakt.sources.secrets import Secret

if TYPE_CHECKING:
    from intakt.sources.database.pull import Puller

LOOK_BACK = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([smhd]?)")


class Database(Source, frozen=True, kw_only=True):
    url: Secret | str | None = None
    path: Path | None = None
    """An SQLite file."""
    password: Secret | None = None
    table: str | None = None
    query: str | None = None
    cursor: str | None = None
    look_back: str | None = None
    poll_seconds: Seconds = 60

    def __post_init__(self) -> None:
        if (self.url is None) == (self.path is None):
            raise ValueError("give either `url`, or the `path` of an SQLite file")
        if isinstance(self.url, str) and re.search(r"://[^/@]*:.*@|(?:pass(?:word|wd)|pwd)(?:=|%3D)", self.url, re.I):
            raise ValueError("`url` holds a password. Take it out and add `password: {env: NAME}`")
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        if self.look_back is not None and not self.cursor:
            raise ValueError("`look_back` needs a `cursor`")
        if self.look_back is not None and not LOOK_BACK.fullmatch(self.look_back):
            raise ValueError("`look_back` is a time such as 30s, 5m, 6h or 2d, or a number in the cursor's own units")

    def connect(self, feed: FeedContext) -> Reader:
        return self._puller(feed)

    def check(self, feed: FeedContext) -> list[str]:
        return self._puller(feed).remarks()

    def _puller(self, feed: FeedContext) -> "Puller":
        if self.cursor and feed.mode != "upsert":
            harm = "remove the rows that it does not read" if feed.mode == "snapshot" else "repeat the rows it rereads"
            raise UsageError(f"a pull by a `cursor` would {harm}. Declare the dataset with a key and `mode: upsert`.")
        if feed.mode == "append":
            raise UsageError(
                "each pull of a whole table would append all its rows again. "
                "Declare the dataset with `mode: snapshot`, or with a key."
            )
        try:
            from intakt.sources.database.pull import Puller
        except ModuleNotFoundError:
            raise missing_extra("a database source", "databases") from None
        return Puller(self, feed)
