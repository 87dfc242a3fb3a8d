"""One request and its reply. Nothing here follows a redirect, tries again or adds a credential."""

import gzip
import re
import ssl
import tempfile
import zlib
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from email.message import Message
from threading import Event
from typing import IO, TypeVar
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

import httpx
import webencodings

from intakt import limits
from intakt.errors import InputError, IntaktError, UnavailableError, UsageError
from intakt.http_client import HttpClient, moment
from intakt.secret_values import scrubbed

CHUNK_BYTES = 1 << 18
QUOTED_CHARACTERS = 300

Result = TypeVar("Result")
Work = Generator[float, None, Result]
"""Yields often, with the seconds to wait before it goes on. So a long pull can be stopped, and is no stall."""


@dataclass
class Reply:
    url: str
    status: int
    headers: httpx.Headers
    body: IO[bytes]
    is_framed: bool
    """Whether a body that was cut short would have shown."""
    credential: str = field(default="", repr=False)
    """The Authorization that the request had."""

    @property
    def about(self) -> Message:
        """The headers that describe the body, parsed."""
        parsed = Message()
        for name in ("Content-Type", "Content-Disposition"):
            for value in self.headers.get_list(name):
                parsed[name] = value
        return parsed

    @property
    def charset(self) -> webencodings.Encoding:
        return webencodings.lookup(self.about.get_content_charset() or "") or webencodings.UTF8

    @property
    def encoding(self) -> str | None:
        """The name of the charset's codec, unless that is the default."""
        return None if self.charset is webencodings.UTF8 else str(self.charset.codec_info.name)

    def moment(self, header: str) -> float | None:
        return moment(self.headers.get(header))

    def words(self) -> str:
        """The start of the body, to quote in an error."""
        self.body.seek(0)
        text = scrubbed(self.body.read(1 << 14).decode(errors="replace"))
        return " ".join(re.sub(r"<[^<>]*>", " ", text).split())[:QUOTED_CHARACTERS].rstrip(".")


def finished(work: Work[Result], stop: Event | None = None) -> Result:
    """Do it here and now. Raise InterruptedError once `stop` is set."""
    with closing(work):
        try:
            while not (stop or Event()).wait(next(work)):
                pass
        except StopIteration as done:
            result: Result = done.value
            return result
    raise InterruptedError


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def shown(url: str) -> str:
    """Without the query, where a server may have put a signature."""
    parts = urlsplit(url)
    return scrubbed(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def with_params(url: str, params: Mapping[str, object], *, replace: bool = True) -> str:
    """What the address already has stays as it is written, since a signature may cover it."""
    parts = urlsplit(url)
    present = [(unquote_plus(pair.partition("=")[0]).lower(), pair) for pair in parts.query.split("&") if pair]
    added = {name: value for name, value in params.items() if replace or name.lower() not in dict(present)}
    kept = [pair for name, pair in present if name not in map(str.lower, added)]
    return parts._replace(query="&".join(filter(None, [*kept, urlencode(added, quote_via=quote)]))).geturl()


def exchange(
    url: str,
    headers: Mapping[str, str],
    tls: ssl.SSLContext,
    timeout: float,
    *,
    content: bytes | None = None,
    peeks: bool = False,
) -> Work[Reply]:
    asked = httpx.Headers({"Accept-Encoding": "gzip"})
    body: IO[bytes] = tempfile.SpooledTemporaryFile(limits.MIB)  # noqa: SIM115
    try:
        asked.update(headers)
        with (
            HttpClient(timeout, tls) as client,
            client.stream("GET" if content is None else "POST", url, headers=asked, content=content) as response,
        ):
            if peeks and response.status_code == 200:
                return Reply(url, 200, response.headers, body, is_framed=True)
            for chunk in response.iter_raw():
                body.write(chunk)
                yield 0
        body = _decoded(body, response, url)
    except BaseException as error:
        body.close()
        if isinstance(error, httpx.HTTPError | httpx.InvalidURL | OSError | ValueError | EOFError | zlib.error):
            raise _failure(url, error) from None
        raise
    body.seek(0)
    is_framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    return Reply(url, response.status_code, response.headers, body, is_framed)


def _decoded(body: IO[bytes], response: httpx.Response, url: str) -> IO[bytes]:
    """httpx's own decoder has no limit on the size, and takes a stream that was cut short for a whole one."""
    coding, size = response.headers.get("Content-Encoding", "").strip().lower(), body.tell()
    if coding in ("br", "deflate") and size:
        raise InputError(
            f"{shown(url)} sends its reply as {coding}, which Intakt does not unpack. "
            "Add `headers: {Accept-Encoding: identity}`."
        )
    if coding not in ("gzip", "x-gzip") or not size:
        return body
    plain, limit = tempfile.SpooledTemporaryFile(limits.MIB), limits.unpacked_limit(size, None)  # noqa: SIM115
    body.seek(0)
    with body, gzip.GzipFile(fileobj=body, mode="rb") as packed:
        while chunk := packed.read(CHUNK_BYTES):
            if plain.write(chunk) and plain.tell() > limit:
                raise InputError(
                    f"the reply of {shown(url)} unpacks to over {limit:,} bytes. "
                    "If that is expected, add `headers: {Accept-Encoding: identity}`."
                )
    return plain


def _failure(url: str, error: BaseException) -> IntaktError:
    cause = error
    while isinstance(error, httpx.ConnectError) and (inner := cause.__cause__ or cause.__context__):
        cause = inner
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UsageError(
            f"the certificate of {shown(url)} is not trusted: {cause.verify_message.rstrip('.')}. "
            "Give its authority as `tls: {ca_file: ...}`, and call the server by a name that the certificate has."
        )
    if isinstance(cause, httpx.InvalidURL | httpx.LocalProtocolError | ValueError):  # its words may quote a credential
        return UsageError(
            f"a request to {shown(url)} cannot be made. Check the address, `headers` and the secret for line ends "
            "and letters outside ASCII."
        )
    why = scrubbed(getattr(cause, "strerror", None) or str(cause) or repr(cause))[:QUOTED_CHARACTERS]
    return UnavailableError(f"cannot fetch {shown(url)}: {why.rstrip('.')}. Check that it is up, and the address.")
