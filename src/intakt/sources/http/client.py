"""Fetches an address, with redirects and retries. Only the configured server is sent a credential."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from ssl import SSLContext
from urllib.parse import quote, quote_plus, unquote, urljoin

from intakt.backoff import Backoff
from intakt.errors import InputError, IntaktError, UnavailableError, UsageError
from intakt.http_client import REDIRECTS, retry_after
from intakt.secret_values import is_unmistakable
from intakt.sources.http.exchange import Reply, Work, exchange, origin, shown, with_params
from intakt.sources.http.login import Login
from intakt.sources.http.pace import seconds_until_turn
from intakt.sources.http.request import Request
from intakt.sources.http.settings import HttpSettings
from intakt.sources.tls import Tls

PASSING = (202, 408, 425, 429, 500, 502, 503, 504)
MOST_REDIRECTS = 10
BACKOFF = Backoff(first=0.6, longest=60)
HIDDEN = b"***"


class BusyError(UnavailableError):
    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long the server asked to be left alone."""


class QuotaError(BusyError):
    pass


class RefusedError(UsageError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, source: HttpSettings, home: Path | None, *, peeks: bool = False, is_check: bool = False) -> None:
        """One that peeks leaves the body of a good reply unread. A check tries again only where a quota is used up."""
        self._source, self._peeks, self._is_check = source, peeks, is_check
        self._login = Login(source, self._post, home)

    def get(self, request: Request, conditions: Mapping[str, str] | None = None) -> Work[Reply]:
        """A reply of 200, or of 304 to conditions."""
        attempt = partial(self._followed, request, conditions or {})
        reply = yield from self._retried(attempt)
        if reply.status == 401 and self._login.forget(reply.credential):
            reply.body.close()
            reply = yield from self._retried(attempt)
        if reply.status == 200 or (reply.status == 304 and conditions):
            return reply
        with reply.body:
            raise self._refusal(reply)

    def is_own(self, url: str) -> bool:
        return origin(url) == origin(self._source.url)

    def without_token(self, page: bytes) -> bytes:
        """A server that takes its token in the address repeats it in its links, and some echo the whole request."""
        for token in self._login.secrets:
            before = (
                "" if is_unmistakable(token) else f"{self._source.token_param}=" if self._source.token_param else None
            )
            for spelled in (token, token.replace("/", r"\/"), quote(token), quote(token, ""), quote_plus(token)):
                page = page if before is None else page.replace(f"{before}{spelled}".encode(), before.encode() + HIDDEN)
        return page

    def _post(self, url: str, headers: Mapping[str, str], form: bytes) -> Work[Reply]:
        headers = {**headers, "Content-Type": "application/x-www-form-urlencoded"}
        return self._unless_busy(exchange(url, headers, self._own_tls, self._source.timeout_seconds, content=form))

    def _retried(self, attempt: Callable[[], Work[Reply]]) -> Work[Reply]:
        source, made = self._source, 0
        while True:
            try:
                return (yield from attempt())
            except UnavailableError as error:
                asked, made = error.seconds if isinstance(error, BusyError) else None, made + 1
                if made >= source.attempts or (asked or 0) > source.max_wait_seconds:
                    raise
                if self._is_check and not isinstance(error, QuotaError):
                    raise
            yield BACKOFF.seconds(made) if asked is None else asked

    def _followed(self, request: Request, conditions: Mapping[str, str]) -> Work[Reply]:
        url, content = request.url, request.content
        for _ in range(MOST_REDIRECTS + 1):
            reply = yield from self._unless_busy(self._sent(url, content, conditions))
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                return reply
            reply.body.close()
            url = self._target(url, reply.headers["Location"])
            content = content if reply.status != 303 and self.is_own(url) else None
        raise InputError(f"{shown(url)} redirects over {MOST_REDIRECTS} times. Check `url`, and the log-in.")

    def _sent(self, url: str, content: bytes | None, conditions: Mapping[str, str]) -> Work[Reply]:
        source, is_own, headers = self._source, self.is_own(url), dict(conditions)
        if content is not None and "content-type" not in map(str.lower, source.headers):
            headers["Content-Type"] = "application/json"
        if is_own:
            headers |= source.headers | (yield from self._login.headers())
            url = with_params(url, self._login.params()) if source.token_param else url
            if source.requests_per_second:
                yield seconds_until_turn(origin(url), source.requests_per_second)
        tls = self._own_tls if is_own else self._public_tls
        reply = yield from exchange(url, headers, tls, source.timeout_seconds, content=content, peeks=self._peeks)
        reply.credential = headers.get("Authorization", "")
        return reply

    def _unless_busy(self, work: Work[Reply]) -> Work[Reply]:
        reply = yield from work
        seconds = retry_after(reply.headers)
        status = _arcgis_status(reply) if self._source.preset == "arcgis" else reply.status
        is_quota = status == 429 or (status == 403 and seconds is not None)
        if status not in PASSING and not is_quota:
            return reply
        advice = f"It asks for a wait of {seconds:,.0f} s." if seconds else "Try later, or raise `attempts`."
        if status != reply.status and (stated := re.search(r"[Rr]etry after ([0-9]{1,5}) sec", reply.words())):
            seconds = seconds or float(stated[1])
        with reply.body:
            raise (QuotaError if is_quota else BusyError)(f"{_answered(reply)}. {advice}", seconds)

    def _target(self, url: str, location: str) -> str:
        try:
            scheme, host, _ = origin(target := urljoin(url, location))
        except ValueError:
            scheme, host = "", None
        if not host or scheme not in ("https", origin(url)[0]):
            raise InputError(f"{shown(url)} redirects to an address that is not https. Check `url`.")
        if not self.is_own(target) and any(_holds(target, token) for token in self._login.secrets):
            raise InputError(
                f"{shown(url)} redirects to {shown(target)} with the token, which goes to no other server. "
                "If you trust that one, make it the `url`."
            )
        return target

    def _refusal(self, reply: Reply) -> IntaktError:
        if reply.status not in (401, 403):
            return RefusedError(f"{_answered(reply)}. Check `url` and the other settings.", reply.status)
        if self.is_own(reply.url):
            return UsageError(f"{_answered(reply)}. Check the log-in: `token`, `user` and `password`, or `oauth`.")
        return UsageError(
            f"{_answered(reply)}. A redirect led there, so it got no credential. If you trust it, make it the `url`."
        )

    @cached_property
    def _own_tls(self) -> SSLContext:
        return (self._source.tls or Tls()).context()

    @cached_property
    def _public_tls(self) -> SSLContext:
        """A client's certificate is a credential too."""
        context = Tls().context()
        if self._source.tls and self._source.tls.ca_file:
            context.load_verify_locations(self._source.tls.ca_file)
        return context


def _holds(address: str, token: str) -> bool:
    """A log-in page's address quotes the one that was asked for, so the token may be encoded several times over."""
    while token not in address and token not in address.replace("+", " "):
        if (plainer := unquote(address)) == address:
            return False
        address = plainer
    return True


def _arcgis_status(reply: Reply) -> int:
    """ArcGIS sends its errors with the status 200, and has the real one in the body."""
    reply.body.seek(0)
    stated = re.match(rb'\s*\{\s*"error"\s*:\s*\{[^{}]*?"code"\s*:\s*([0-9]{3})\b', reply.body.read(1024))
    reply.body.seek(0)
    return int(stated[1]) if stated and reply.status == 200 else reply.status


def _answered(reply: Reply) -> str:
    return f"{shown(reply.url)} answered {reply.status}" + (f": {words}" if (words := reply.words()) else "")
