"""What all of Intakt's HTTP requests share. Import it only where one is made, since httpx is slow to import."""

import logging
import time
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC
from email.utils import parsedate_to_datetime
from ssl import SSLContext
from typing import Any

import httpx

REDIRECTS = (301, 302, 303, 307, 308)
LONGEST_RETRY_AFTER = 7 * 86400
_sending = ContextVar("sending", default=False)
# httpx logs each address, and ours may hold a token. Other users of httpx in the process keep their lines.
logging.getLogger("httpx").addFilter(lambda _: not _sending.get())


class HttpClient(httpx.Client):
    """It follows no redirect and keeps no cookie, so a credential goes only where its caller sends it."""

    def __init__(self, timeout: float | httpx.Timeout, tls: SSLContext | None = None) -> None:
        super().__init__(timeout=timeout, verify=tls or True, headers={"User-Agent": "intakt"})

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        token = _sending.set(True)
        try:
            return super().send(request, **options)
        finally:
            _sending.reset(token)
            self.cookies.clear()


def moment(header: str | None) -> float | None:
    """An HTTP date, in seconds."""
    try:
        stated = parsedate_to_datetime(header or "")
        return stated.replace(tzinfo=stated.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks to be left alone. A date counts from its own, so neither clock need be right."""
    if (stated := (headers.get("Retry-After") or "").strip()).isdecimal():
        return min(float(stated), LONGEST_RETRY_AFTER)
    if (until := moment(stated)) is None:
        return None
    return min(max(until - (moment(headers.get("Date")) or time.time()), 0), LONGEST_RETRY_AFTER)
