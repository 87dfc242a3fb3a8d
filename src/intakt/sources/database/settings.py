"""The settings of the source `database`."""

import re
from enum import Enum
from pathlib import Path

from intakt.secret_values import Secret
from intakt.sources.base import Source
from intakt.sources.files.patterns import Seconds

LOOK_BACK = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,9})?)([smhd]?)")


class DeletedRows(Enum):
    """It is no text, so that a change of it leaves the feed's fingerprint as it is."""

    REPORT = "report"
    REMOVE = "remove"
    KEEP = "keep"


class DatabaseSettings(Source, frozen=True, kw_only=True):
    url: Secret | str | None = None
    path: Path | None = None
    """An SQLite file."""
    password: Secret | None = None
    table: str | None = None
    query: str | None = None
    cursor: str | None = None
    look_back: str | None = None
    poll_seconds: Seconds = 60
    compare_seconds: Seconds | None = None
    deleted_rows: DeletedRows = DeletedRows.REPORT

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
