"""Keeps the latest of a chain of refresh tokens, in a private file. The database and the archive hold no secret."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct, field

from intakt.archive.store import DiskStore
from intakt.errors import UsageError
from intakt.sources.http.settings import OAuth


class Grant(Struct, frozen=True):
    refresh_token: str = ""
    access_token: str = ""
    expires: float = 0
    params: dict[str, str] = field(default_factory=dict)
    """Those that the access token was asked with."""

    def __repr__(self) -> str:
        return "Grant(***)"


class TokenFile:
    """Feeds and processes that were given the same token share it, since each use of one may end it."""

    def __init__(self, oauth: OAuth, first_token: str, home: Path | None) -> None:
        self._first = Grant(first_token)
        self._chain = hashlib.sha256(repr((oauth.token_url, oauth.client_id, first_token)).encode()).hexdigest()[:32]
        if not (path := oauth.token_file or (home and home / "tokens" / f"{self._chain}.json")):
            raise UsageError("a refresh token may be replaced at each use. Give `token_file`, to keep the latest in.")
        self._path = path
        with self._failures():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR, 0o600)

    def try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def read(self) -> Grant:
        return self._chains().get(self._chain, self._first)

    def write(self, grant: Grant) -> None:
        content = msgspec.json.encode(self._chains() | {self._chain: grant})
        with self._failures():
            DiskStore(self._path.parent).put(self._path.name, [content])
            self._path.chmod(0o600)

    def close(self) -> None:
        os.close(self._lock)

    def _chains(self) -> dict[str, Grant]:
        with self._failures():
            content = self._path.read_bytes() if self._path.exists() else b""
        try:
            return msgspec.json.decode(content or b"{}", type=dict[str, Grant])
        except msgspec.DecodeError:
            raise UsageError(f"{self._path} is not a file of Intakt's tokens. Give another `token_file`.") from None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"the refresh token cannot be kept in {self._path}: {error.strerror}. Give a `token_file` that can be "
                "written, and that outlasts this process."
            ) from None
