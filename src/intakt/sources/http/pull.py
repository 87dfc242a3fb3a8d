"""What one pull has fetched. It waits in a temporary file until the pull is known to be whole."""

import hashlib
import io
import json
import re
import tempfile
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import webencodings

from intakt import limits
from intakt.errors import InputError
from intakt.formats.choose import by_suffix
from intakt.schema.derived import path_steps
from intakt.sources.base import File
from intakt.sources.http.client import Client
from intakt.sources.http.exchange import Reply, Work, shown
from intakt.sources.http.settings import HttpSettings

PAGE_BYTES = 128 * limits.MIB
_MEDIA = {"geo+json": "geojson", "ndjson": "jsonl", "jsonl": "jsonl", "json": "json", "csv": "csv", "xml": "xml"}


class ChangedError(InputError):
    """The records changed between two requests, so a new pull may fare better."""


class Page:
    def __init__(self, reply: Reply, content: bytes) -> None:
        self.reply, self.content = reply, content

    @cached_property
    def document(self) -> Any:
        try:
            return json.loads(
                webencodings.decode(self.content, self.reply.charset, "strict")[0],
                parse_float=Decimal,
                parse_int=Decimal,
            )
        except (ValueError, RecursionError):
            raise self.wrong("is not JSON, or is cut short", "Check `url` and the log-in") from None

    def at(self, path: str) -> Any:
        """None where the path leads nowhere. In an array, a word picks the link with that `rel`."""
        value = self.document
        for step in [] if path == "$" else path_steps(path):
            if isinstance(value, list):
                items = {str(index): item for index, item in enumerate(value)}
                value = items | {str(item.get("rel")): item for item in value if isinstance(item, dict)}
            value = value.get(step) if isinstance(value, dict) else None
        return value

    def count_at(self, path: str) -> int | None:
        stated = str(self.at(path))
        return int(stated) if re.fullmatch(r"[0-9]{1,18}", stated) else None

    def wrong(self, fault: str, advice: str) -> InputError:
        quoted = Reply(self.reply.url, 200, self.reply.headers, io.BytesIO(self.content), True).words()
        return InputError(f"the reply of {shown(self.reply.url)} {fault}. {advice}. It begins: {quoted}")


class Pull:
    def __init__(self, source: HttpSettings, client: Client, conditions: dict[str, str]) -> None:
        self.source, self.client = source, client
        self.conditions = conditions
        """The headers that ask whether what was last fetched has changed."""
        self.is_unchanged = False
        self.files: list[File] = []
        self.remarks: list[str] = []
        self.digest = hashlib.sha256()
        self._id, self._spool = uuid4().hex, tempfile.TemporaryFile()  # noqa: SIM115
        self._bodies: list[IO[bytes]] = [self._spool]

    def page(self, url: str) -> Work[Page]:
        reply = yield from self.client.get(url)
        with reply.body:
            content = reply.body.read(PAGE_BYTES + 1)
        if len(content) > PAGE_BYTES:
            raise InputError(f"a page of {shown(url)} is over {PAGE_BYTES // limits.MIB} MiB. Lower `page_size`.")
        return Page(reply, self.client.without_token(content))

    def keep_page(self, page: Page, suffix: str, digest: bytes) -> None:
        opener = partial(self._slice, self._spool.seek(0, 2), len(page.content))
        self._spool.write(page.content)
        self._add(f"{self._stem()}-{len(self.files) + 1:05}{suffix}", opener, digest, page.reply)

    def keep_download(self, reply: Reply, suffix: str) -> None:
        self._bodies.append(reply.body)
        self._add(self._stem() + suffix, lambda: nullcontext(reply.body), digest_of(reply), reply)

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

    def _add(self, name: str, opener: Any, digest: bytes, reply: Reply) -> None:
        # Known by its place, since a page that is as it once was must still undo what came in between.
        self.files.append(File(name, opener, f"{self._id}/{len(self.files)}", encoding=reply.encoding))
        self.digest.update(digest)

    def _slice(self, start: int, size: int) -> AbstractContextManager[IO[bytes]]:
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
