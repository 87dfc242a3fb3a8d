"""What one pull has fetched. It waits in a temporary file until the pull is known to be whole."""

import hashlib
import io
import re
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import PurePosixPath
from threading import Lock
from typing import IO, NamedTuple
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from intakt import limits
from intakt.errors import InputError
from intakt.formats.choose import by_suffix
from intakt.sources.base import File
from intakt.sources.http.client import Client
from intakt.sources.http.exchange import Reply, Work, shown
from intakt.sources.http.page import Page
from intakt.sources.http.request import Request
from intakt.sources.http.settings import HttpSettings

PAGE_BYTES = 128 * limits.MIB
_MEDIA = {"geo+json": "geojson", "ndjson": "jsonl", "jsonl": "jsonl", "json": "json", "csv": "csv", "xml": "xml"}


class ChangedError(InputError):
    """The records changed between two requests, so a new pull may fare better."""


class Kept(NamedTuple):
    reply: Reply
    suffix: str
    digest: bytes
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    is_page: bool = True

    def page(self) -> Page:
        with self.open() as stream:
            return Page(self.reply, stream.read())


def joint_digest(kept: list[Kept]) -> str:
    return hashlib.sha256(b"".join(each.digest for each in kept)).hexdigest()


class Pull:
    def __init__(self, source: HttpSettings, client: Client, conditions: dict[str, str]) -> None:
        self.source, self.client = source, client
        self.conditions = conditions
        """The headers that ask whether what was last fetched has changed."""
        self.is_unchanged = False
        self.kept: list[Kept] = []
        self.remarks: list[str] = []
        self.has_begun = False
        """Whether the settings have served for a reply."""
        self.proven: set[str] = set()
        """Paths and requests that have led somewhere, in this pull or an earlier one, and so are not misspelt."""
        self.is_snapshot, self.last_digest = True, ""
        self._id, self._spool = uuid4().hex, tempfile.TemporaryFile()  # noqa: SIM115
        self._bodies: list[IO[bytes]] = [self._spool]
        self._spooling = Lock()

    @property
    def files(self) -> list[File]:
        # Known by their place, since a page that is as it once was must still undo what came in between.
        return [
            File(self._name(each, number), each.open, f"{self._id}/{number - 1}", encoding=each.reply.encoding)
            for number, each in enumerate(self.kept, start=1)
        ]

    def page(self, request: Request) -> Work[Page]:
        reply = yield from self.client.get(request)
        with reply.body:
            content = reply.body.read(PAGE_BYTES + 1)
        if len(content) > PAGE_BYTES:
            raise InputError(
                f"a page of {shown(request.url)} is over {PAGE_BYTES // limits.MIB} MiB. Lower `page_size`."
            )
        return Page(reply, self.client.without_token(content))

    def spooled(self, page: Page, suffix: str, digest: bytes) -> Kept:
        with self._spooling:
            opener = partial(self._slice, self._spool.seek(0, 2), len(page.content))
            self._spool.write(page.content)
        self.has_begun = True
        return Kept(page.reply, suffix, digest, opener)

    def keep_download(self, reply: Reply, suffix: str) -> None:
        self._bodies.append(reply.body)
        self.has_begun = True
        self.kept.append(Kept(reply, suffix, digest_of(reply), lambda: nullcontext(reply.body), is_page=False))

    def suffix_of(self, reply: Reply) -> str:
        """With none, the content tells the format."""
        for name in (urlsplit(self.source.url).path, reply.about.get_filename() or "", urlsplit(reply.url).path):
            if known := by_suffix(name):
                return f".{known}"
        media = reply.about.get_content_subtype()
        return next((f".{suffix}" for end, suffix in _MEDIA.items() if re.search(rf"\b{re.escape(end)}$", media)), "")

    def close(self) -> None:
        for body in self._bodies:
            body.close()

    def _name(self, kept: Kept, number: int) -> str:
        return self._stem() + f"-{number:05}" * kept.is_page + kept.suffix

    def _slice(self, start: int, size: int) -> AbstractContextManager[IO[bytes]]:
        with self._spooling:
            self._spool.seek(start)
            return io.BytesIO(self._spool.read(size))

    def _stem(self) -> str:
        last = PurePosixPath(unquote(urlsplit(self.source.url).path)).name.partition(".")[0]
        return re.sub(r"[^\w-]+", "_", self.source.dataset or last)[:100] or "reply"


def digest_of(reply: Reply) -> bytes:
    reply.body.seek(0)
    digest = hashlib.sha256()
    while chunk := reply.body.read(limits.MIB):
        digest.update(chunk)
    reply.body.seek(0)
    return digest.digest()
