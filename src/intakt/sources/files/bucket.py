"""A prefix of an S3-compatible bucket."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from intakt.archive.location import Bucket as Address
from intakt.archive.location import locate
from intakt.errors import UsageError, missing_extra
from intakt.secret_values import Secret
from intakt.sources.base import FeedContext, Reader
from intakt.sources.files.patterns import Choice, Scanning, Seconds
from intakt.sources.files.scan import FileStore, Listing, Scanner

if TYPE_CHECKING:
    from intakt.archive.bucket import BucketStore

FEWEST_POLL_SECONDS = 0.05


class Bucket(Scanning, frozen=True, kw_only=True):
    url: str
    endpoint: str | None = None
    region: str | None = None
    access_key_id: Secret | None = None
    secret_access_key: Secret | None = None
    poll_seconds: Seconds = 30
    settle_seconds: Seconds = 0
    """An object appears only once it is whole."""

    def __post_init__(self) -> None:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("give both `access_key_id` and `secret_access_key`, or neither")
        if self.endpoint and ("@" in self.endpoint or not self.endpoint.startswith(("http://", "https://"))):
            raise ValueError("`endpoint` is an address such as https://s3.example.com, with no user or password")
        if self._address().scheme != "s3" and (self.endpoint or self.region or self.access_key_id):
            raise ValueError("`endpoint`, `region` and the keys are for s3:// only")

    def connect(self, feed: FeedContext) -> Reader:
        return Scanner(self.store(), feed, max(self.poll_seconds, FEWEST_POLL_SECONDS), self.settle_seconds)

    def check(self, feed: FeedContext) -> list[str]:
        return self.store().remarks(feed)

    def _address(self) -> Address:
        try:
            address = locate(self.url)
        except UsageError:
            address = None
        if not isinstance(address, Address):
            raise ValueError(
                "`url` is s3://BUCKET/PREFIX and no more; the endpoint and the keys are settings beside it"
            )
        return address

    def store(self) -> FileStore:
        try:
            from intakt.archive.bucket import BucketStore
            from intakt.sources.files.s3 import S3Prefix
        except ModuleNotFoundError:
            raise missing_extra("a bucket", "buckets") from None
        address, id_, secret = self._address(), self.access_key_id, self.secret_access_key
        if address.scheme != "s3":
            return _Prefix(BucketStore(*address), Choice(self))
        keys = (id_.reveal(), secret.reveal()) if id_ and secret else None
        return S3Prefix(address, Choice(self), self.endpoint, self.region, keys)


class _Prefix(FileStore):
    """In Google Cloud Storage."""

    def __init__(self, store: "BucketStore", choice: Choice) -> None:
        self._store, self._choice = store, choice

    def listing(self, cursors: dict[str, str]) -> Listing:
        chosen = (entry for entry in self._store.entries("") if entry.size and self._choice.takes_key(entry.key))
        return Listing({entry.key: entry.tag for entry in chosen}, [], {})

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        from intakt.archive.bucket import RefusedError

        try:
            with self._store.open(name) as stream:
                yield stream
        except RefusedError as error:
            next(self._store.entries(""), None)  # fails if all of the bucket is refused
            raise OSError(errno.EACCES, f"the bucket answered {error.reply}") from None

    def stamp(self, name: str) -> str:
        return self._store.entry(name).tag
