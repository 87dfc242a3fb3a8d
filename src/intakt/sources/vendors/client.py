"""A puller's only way out. No request leaves for an address that the vendor's settings do not name."""

import time
from collections.abc import Mapping, Sequence
from threading import Event

import httpx

from intakt.backoff import Backoff, rest
from intakt.errors import IntaktError, UnavailableError
from intakt.http_client import REDIRECTS, HttpClient, retry_after
from intakt.limits import MIB
from intakt.sources.vendors.base import Puller, Reply

REPLY_BYTES, REPLY_SECONDS = 64 * MIB, 300
ATTEMPTS, MOST_REDIRECTS = 4, 5
BACKOFF = Backoff(first=0.3, longest=60)
LONGEST_WAIT = 60  # a longer Retry-After ends the pull, which is taken up again then


class AwayError(UnavailableError):
    """The vendor cannot answer at present."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class HaltedError(Exception):
    """The process is stopping."""


class VendorClient:
    def __init__(self, vendor: Puller, halt: Event) -> None:
        self._origin, self._sign_in_urls, self._halt = _origin(httpx.URL(vendor.url)), vendor.sign_in_urls(), halt
        self._http = HttpClient(httpx.Timeout(60, connect=10))

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        form: Mapping[str, str] | None = None,
        tolerate: Sequence[int] = (),
    ) -> Reply:
        """No error quotes a reply or a query, since either may repeat a credential."""
        try:
            target, is_sign_in = httpx.URL(url), form and url in self._sign_in_urls
            for _ in range(MOST_REDIRECTS):
                if not is_sign_in and (_origin(target) != self._origin or target.userinfo):
                    raise IntaktError(
                        f"the vendor's reply leads to another address, at {target.host[:100]}, which was not "
                        "followed. If the vendor has moved, change its settings in intakt.yaml."
                    )
                reply = self._patiently(target, headers or {}, form)
                if reply.status not in REDIRECTS or "location" not in reply.headers or form:
                    return _accepted(reply, tolerate)
                target = target.join(reply.headers["location"])
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError):
            raise IntaktError("an address or the credential cannot be sent. Check both for odd characters.") from None
        raise IntaktError("the vendor redirects without end. Check its address in intakt.yaml.")

    def _patiently(self, url: httpx.URL, headers: Mapping[str, str], form: Mapping[str, str] | None) -> Reply:
        attempt = 1
        while True:
            try:
                return self._once(url, headers, form)
            except AwayError as error:
                pause = BACKOFF.seconds(attempt) if error.retry_after is None else error.retry_after
                if attempt == ATTEMPTS or pause > LONGEST_WAIT:
                    raise
                rest(pause, self._halt)
                if self._halt.is_set():
                    raise  # with its Retry-After, which a restart must heed too
                attempt += 1

    def _once(self, url: httpx.URL, headers: Mapping[str, str], form: Mapping[str, str] | None) -> Reply:
        content, deadline = bytearray(), time.monotonic() + REPLY_SECONDS
        try:
            with self._http.stream("POST" if form else "GET", url, headers=headers, data=form) as reply:
                if (status := reply.status_code) in (408, 429) or (status >= 500 and status != 501):
                    raise AwayError(f"the vendor answered {status}.", retry_after(reply.headers))
                for chunk in reply.iter_bytes():
                    content += chunk
                    if self._halt.is_set():
                        raise HaltedError
                    if len(content) > REPLY_BYTES or time.monotonic() > deadline:
                        raise IntaktError(
                            f"a reply passes the limit of {REPLY_BYTES // MIB} MiB or of {REPLY_SECONDS} s. "
                            "Ask the vendor for smaller pages."
                        )
        except httpx.LocalProtocolError:
            raise
        except httpx.HTTPError as error:
            raise AwayError(f"cannot reach the vendor at {url.host} ({type(error).__name__}).") from None
        return Reply(str(url), status, reply.headers, bytes(content))


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _accepted(reply: Reply, tolerate: Sequence[int]) -> Reply:
    if reply.status // 100 == 2 or reply.status in tolerate:
        return reply
    if reply.status in (401, 403):
        raise IntaktError(f"the vendor refused the credential ({reply.status}). Hand over a new one.")
    raise IntaktError(f"the vendor answered {reply.status}. Check the feed's options and the vendor's settings.")
