"""The database, the archive and the configuration that belong together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from intakt import environment
from intakt.archive.location import store_at
from intakt.archive.store import DiskStore, Store
from intakt.config.file import DEFAULT_PATH, Config, read_config
from intakt.db.connection import Database
from intakt.db.failures import translate_errors as translate_errors
from intakt.db.statements import Connection

AnyPath = str | os.PathLike[str]


class Site:
    def __init__(
        self, home: AnyPath | None, database_url: str | None, archive_url: str | None, config: AnyPath | None
    ) -> None:
        self.home = Path(home or environment.get("INTAKT_HOME") or ".intakt").expanduser().resolve()
        database_url = database_url or environment.get("INTAKT_DATABASE_URL")
        self.database = Database(self.home, database_url, lambda: self.store)
        self.archive_url = archive_url or environment.get("INTAKT_ARCHIVE_URL")
        self._config = config or environment.get("INTAKT_CONFIG")
        self._read: tuple[int | None, Config] | None = None
        self.follows_config = False
        """Whether the file is read again when it has changed, as a server must."""

    @cached_property
    def store(self) -> Store:
        return store_at(self.archive_url) if self.archive_url else DiskStore(self.home / "archive")

    @property
    def config_path(self) -> Path:
        return Path(self._config or DEFAULT_PATH)

    @property
    def config(self) -> Config:
        edition = self.config_path.stat().st_mtime_ns if self.follows_config and self.config_path.exists() else None
        if self._read is None or self._read[0] != edition:
            self._read = edition, read_config(Path(self._config) if self._config else None)
        return self._read[1]

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """A connection of its own, on which every failure becomes an IntaktError."""
        with translate_errors(), self.database.connect() as db:
            yield db


class AtSite:
    """The base of each part of the `Intakt` class."""

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        database_url: str | None = None,
        archive_url: str | None = None,
        config: AnyPath | None = None,
    ) -> None:
        self._site = Site(home, database_url, archive_url, config)
