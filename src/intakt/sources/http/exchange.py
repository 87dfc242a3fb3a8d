"""One request and its reply. Nothing here follows a redirect, tries again or adds a credential."""

import gzip
import re
import ssl
import tempfile
import zlib
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from email.message import Message
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse, InvalidURL
from typing import IO, TypeVar
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

import webencodings

from intakt import limits
from intakt.errors import InputError, IntaktError, UnavailableError, UsageError
from intakt.sources.secrets import scrubbed

CHUNK_BYTES = 1 << 18
QUOTED_CHARACTERS = 300
_STANDARD_HEADERS = {"User-Agent": "intakt", "Accept": "*/*", "Accept-Encoding": "gzip"}

Result = TypeVar("Result")
Work = Generator[float, None, Result]
"""Yields often, with the seconds to wait before it goes on. So a long pull can be stopped, and is no stall."""


@dataclass
class Reply:
    url: str
    status: int
    headers: Message
    body: IO[bytes]
    is_framed: bool
    """Whether a body that was cut short would have shown."""

    @property
    def charset(self) -> webencodings.Encoding:
        return webencodings.lookup(self.headers.get_content_charset() or "") or webencodings.UTF8

    @property
    def encoding(self) -> str | None:
        """The name of the charset's codec, unless that is the default."""
        return None if self.charset is webencodings.UTF8 else str(self.charset.codec_info.name)

    def moment(self, header: str) -> float | None:
        try:
            return parsedate_to_datetime(self.headers.get(header, "")).timestamp()
        except (ValueError, OverflowError):
            return None

    def words(self) -> str:
        """The start of the body, to quote in an error."""
        self.body.seek(0)
        text = scrubbed(self.body.read(1 << 14).decode(errors="replace"))
        return " ".join(re.sub(r"<[^<>]*>", " ", text).split())[:QUOTED_CHARACTERS].rstrip(".")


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
    tls: ssl.SSLContext | None,
    timeout: float,
    *,
    form: bytes | None = None,
    peeks: bool = False,
) -> Work[Reply]:
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler(context=tls)):
        opener.add_handler(handler)
    parts = urlsplit(url)
    path, query = (quote(part, safe="%/?:@!$&'()*+,;=[]~") for part in (parts.path, parts.query))
    asked = request.Request(parts._replace(path=path, query=query).geturl(), form, _STANDARD_HEADERS | dict(headers))
    body: IO[bytes] = tempfile.SpooledTemporaryFile(limits.MIB)  # noqa: SIM115
    try:
        with opener.open(asked, timeout=timeout) as response:
            if peeks and response.status == 200:
                return Reply(url, 200, response.headers, body, is_framed=True)
            is_framed = bool(response.chunked or response.length is not None)
            while chunk := response.read1(CHUNK_BYTES):
                body.write(chunk)
                yield 0
            if response.length:
                raise HTTPException(f"its reply ended {response.length:,} bytes short")
        body = _decoded(body, response, url)
    except BaseException as error:
        body.close()
        if isinstance(error, OSError | HTTPException | ValueError | EOFError | zlib.error):
            raise _failure(url, error.reason if isinstance(error, URLError) else error) from None
        raise
    body.seek(0)
    return Reply(url, response.status, response.headers, body, is_framed)


def _decoded(body: IO[bytes], response: HTTPResponse, url: str) -> IO[bytes]:
    coding, size = response.headers.get("Content-Encoding", "").strip().lower(), body.tell()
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


def _failure(url: str, cause: object) -> IntaktError:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return UsageError(
            f"the certificate of {shown(url)} is not trusted: {cause.verify_message.rstrip('.')}. "
            "Give its authority as `tls: {ca_file: ...}`, and call the server by a name that the certificate has."
        )
    if isinstance(cause, InvalidURL | ValueError):  # its words may quote a credential
        return UsageError(
            f"a request to {shown(url)} cannot be made. Check the address, `headers` and the secret for line ends "
            "and letters outside ASCII."
        )
    why = scrubbed(getattr(cause, "strerror", None) or str(cause) or repr(cause))[:QUOTED_CHARACTERS]
    return UnavailableError(f"cannot fetch {shown(url)}: {why.rstrip('.')}. Check that it is up, and the address.")
