"""Fetches what `load` is given as an https:// or s3:// address."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import IO, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from intakt.errors import InputError, UsageError
from intakt.formats.choose import by_suffix
from intakt.sources.files.bucket import Bucket
from intakt.sources.http.exchange import finished, shown


class Fetched(NamedTuple):
    label: str
    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    modified: None = None
    encoding: str | None = None


def inputs_at(address: str) -> list[Fetched]:
    return _objects(address) if address.startswith("s3://") else [_download(address)]


def _download(address: str) -> Fetched:
    """Its name lacks the query, which may hold a signature."""
    from intakt.sources.http.client import Client
    from intakt.sources.http.pull import Pull
    from intakt.sources.http.reader import fetching
    from intakt.sources.http.settings import HttpSettings

    try:
        source = HttpSettings(url=address, attempts=3)
    except ValueError:
        raise UsageError(
            "the address is not one like https://example.org/data.csv. For a log-in, use a feed."
        ) from None
    pull = Pull(source, Client(source, None), {})
    try:
        finished(fetching(pull))
    except (InputError, UsageError) as error:
        pull.close()
        raise InputError(f"{error} Those are settings of a feed; see docs/reference/http.md.") from None
    (kept,), label = pull.kept, shown(address)
    asked = f" ({_short_hash(query)})" if (query := urlsplit(address).query) and not _is_signed(query) else ""
    stem = unquote(label).rstrip("/")
    name = stem if by_suffix(stem) and not asked else f"{stem}{asked}{kept.suffix}"
    return Fetched(label, name, partial(closing, kept.reply.body), encoding=kept.reply.encoding)


def _short_hash(query: str) -> str:
    """Two queries of one address are two files. With no digit, it is never taken for a number in a series."""
    return hashlib.sha256(query.encode()).hexdigest()[:12].translate(str.maketrans("0123456789", "ghijklmnop"))


def _is_signed(query: str) -> bool:
    return bool(re.search(r"(?:^|&)[\w-]*sig(?:nature)?=", query, re.IGNORECASE))


def _objects(address: str) -> list[Fetched]:
    """One object, or those that a glob names. The credentials are those that the AWS tools would use."""
    fixed = re.split(r"[*?\[]", address)[0]
    folder, pattern = fixed.rpartition("/")[0], address[fixed.rfind("/") + 1 :]
    if folder == "s3:/" or not pattern:
        raise InputError(f"{address} is a folder. Name its files, as in '{address.rstrip('/')}/*.csv'.")
    bucket = Bucket(url=folder)
    names = [pattern]
    if fixed != address:
        with closing(replace(bucket, pattern=(f"/{pattern}",)).store()) as store:
            names = sorted(store.listing({}).stamps)
    if not names:
        raise InputError(f"there is no file {address}. Check the address.")
    return [Fetched(f"{folder}/{name}", f"{folder}/{name}", partial(_copied, bucket, name)) for name in names]


@contextmanager
def _copied(bucket: Bucket, name: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as copy:
        with closing(bucket.store()) as store, store.open(name) as body:
            shutil.copyfileobj(body, copy)
        yield copy
