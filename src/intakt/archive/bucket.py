"""A store in an S3-compatible or Google Cloud Storage bucket."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any

from obstore import sign
from obstore.exceptions import BaseError
from obstore.store import GCSStore, S3Store

from intakt import environment
from intakt.archive import versions
from intakt.archive.store import Entry, Store
from intakt.errors import UnavailableError, UsageError
from intakt.limits import MIB

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig, RetryConfig

PART_BYTES = 16 * MIB  # an object has at most 10,000 parts
PARTS_AT_ONCE = 2
RANGE_BYTES = 8 * MIB
KEYS_A_REQUEST = 1000

# Only a blip is retried here. An outage goes to the caller, who knows whether a person is waiting.
RETRIES: "RetryConfig" = {
    "max_retries": 3,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {"init_backoff": timedelta(milliseconds=100), "max_backoff": timedelta(seconds=1), "base": 2},
}
TIMEOUTS: "ClientConfig" = {"connect_timeout": timedelta(seconds=5), "timeout": timedelta(seconds=60)}
AWS_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


class RefusedError(UnavailableError):
    """The store is up, and denies this request."""

    def __init__(self, message: str, reply: str) -> None:
        super().__init__(message)
        self.reply = reply


class BucketStore(Store):
    def __init__(self, scheme: str, name: str, prefix: str) -> None:
        self._address, self._prefix = f"{scheme}://{name}", prefix and f"{prefix}/"
        self._name = name
        with self._failures():
            self._client = _s3(name) if scheme == "s3" else _gcs(name)

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        rest, first = iter(chunks), bytearray()
        while len(first) <= PART_BYTES and (chunk := next(rest, None)) is not None:
            first += chunk
        with self._failures():
            if len(first) <= PART_BYTES:
                self._client.put(self._prefix + key, bytes(first), use_multipart=False)
            else:
                content = chain([bytes(first)], rest)
                self._client.put(self._prefix + key, content, chunk_size=PART_BYTES, max_concurrency=PARTS_AT_ONCE)

    def open(self, key: str) -> IO[bytes]:
        def fetch(start: int, end: int) -> memoryview:
            with self._failures():
                return memoryview(self._client.get_range(self._prefix + key, start=start, end=end))

        size = self.entry(key).size
        return io.BufferedReader(_Ranges(size, fetch), max(1, min(size, RANGE_BYTES)))

    def exists(self, key: str) -> bool:
        return self._head(key) is not None

    def entry(self, key: str) -> Entry:
        if not (found := self._head(key)):
            raise FileNotFoundError(f"{self._address} has no object {self._prefix}{key}")
        return self._entry(found)

    def entries(self, prefix: str) -> Iterator[Entry]:
        with self._failures():
            for page in self._client.list(self._prefix + prefix or None, chunk_size=KEYS_A_REQUEST):
                yield from map(self._entry, page)

    def delete(self, keys: Iterable[str]) -> None:
        paths = (self._prefix + key for key in keys)
        # S3 takes a list and ignores missing objects. GCS reports them, which would cut a list short.
        while some := list(islice(paths, KEYS_A_REQUEST if isinstance(self._client, S3Store) else 1)):
            with self._failures():
                try:
                    self._client.delete(some)
                except FileNotFoundError:
                    if isinstance(self._client, S3Store):
                        raise

    def signed_put(self, key: str, life: timedelta) -> str:
        with self._failures():
            return sign(self._signer, "PUT", self._prefix + key, life)

    def delete_versions(self, prefixes: Iterable[str]) -> str | None:
        if not isinstance(self._client, S3Store):
            return versions.IN_GOOGLE_CLOUD
        return versions.delete_old_versions(self._name, (self._prefix + prefix for prefix in prefixes))

    @cached_property
    def _signer(self) -> S3Store | GCSStore:
        """The host is signed too, and clients may know the store by another name than the server does."""
        public = environment.get("INTAKT_UPLOAD_ENDPOINT_URL")
        if public and isinstance(self._client, S3Store):
            return _s3(self._name, public)
        return self._client

    def _entry(self, found: "ObjectMeta") -> Entry:
        size, modified = found["size"], found["last_modified"]
        tag = (found["e_tag"] or "").strip('"') or int(modified.timestamp())
        return Entry(found["path"].removeprefix(self._prefix), size, modified, f"{size} {tag}")

    def _head(self, key: str) -> "ObjectMeta | None":
        with self._failures(), suppress(FileNotFoundError):
            return self._client.head(self._prefix + key)
        return None

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Only the error's code is passed on: a store's reply may quote the request, with its key id and token."""
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            reply = re.search(r"<Code>(\w+)</Code>", str(error)) or re.search(r"status code: (\d+[\w ]*)", str(error))
            if reply:
                message = (
                    f"the bucket {self._address} answered {reply[1].strip()}. "
                    "Check that it exists, and its region and credentials, then try again."
                )
                refused = re.search(r"status code: 40[03]", str(error))
                raise (RefusedError(message, reply[1].strip()) if refused else UnavailableError(message)) from None
            raise UnavailableError(
                f"cannot reach the bucket {self._address}. "
                "Check that the store is up, and its endpoint, region and credentials, then try again."
            ) from None


class _Ranges(io.RawIOBase):
    """Each read is a request of its own, so a slow reader holds no connection that could time out."""

    def __init__(self, size: int, fetch: Callable[[int, int], memoryview]) -> None:
        self._size, self._fetch, self._offset = size, fetch, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = min(len(buffer), self._size - self._offset, RANGE_BYTES)
        if count:
            buffer[:count] = self._fetch(self._offset, self._offset + count)
            self._offset += count
        return count

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(min(RANGE_BYTES, self._size)), b""))


def _s3(name: str, own_endpoint: str | None = None) -> S3Store:
    # obstore itself would ask the metadata service regardless.
    has_credentials = any(map(environment.named, AWS_CREDENTIALS))
    if (environment.get("AWS_EC2_METADATA_DISABLED") or "").lower() == "true" and not has_credentials:
        raise UsageError(f"there are no credentials for s3://{name}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    endpoint = own_endpoint or environment.get("AWS_ENDPOINT_URL_S3") or (environment.get("AWS_ENDPOINT_URL") or "")
    options: ClientConfig = {**TIMEOUTS, "allow_http": endpoint.startswith("http://")}
    # The second name wins over the first, so the environment's would win over ours.
    config: Any = dict.fromkeys(["aws_endpoint", "aws_endpoint_url_s3"], endpoint) if own_endpoint else {}
    return S3Store(name, config=config, client_options=options, retry_config=RETRIES)


def _gcs(name: str) -> GCSStore:
    return GCSStore(name, client_options=TIMEOUTS, retry_config=RETRIES)
