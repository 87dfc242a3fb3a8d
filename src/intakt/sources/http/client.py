"""Fetches an address, with redirects and retries. Only the configured server is sent a credential."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from ssl import SSLContext
from urllib.parse import quote, quote_plus, unquote, urljoin

from intakt.backoff import Backoff
from intakt.errors import InputError, IntaktError, UnavailableError, UsageError
from intakt.http_client import REDIRECTS, retry_after
from intakt.sources.http.exchange import Reply, Work, exchange, origin, shown, with_params
from intakt.sources.http.login import Login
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


class Client:
    def __init__(self, source: HttpSettings, *, peeks: bool = False) -> None:
        """One that peeks leaves the body of a good reply unread."""
        self._source, self._peeks, self._login = source, peeks, Login(source, self._post)

    def get(self, url: str, conditions: Mapping[str, str] | None = None) -> Work[Reply]:
        """A reply of 200, or of 304 to conditions."""
        attempt = partial(self._followed, url, conditions or {})
        reply = yield from self._retried(attempt)
        if reply.status == 401 and self._login.forget():
            reply.body.close()
            reply = yield from self._retried(attempt)
        if reply.status == 200 or (reply.status == 304 and conditions):
            return reply
        with reply.body:
            raise self._refusal(reply)

    def is_own(self, url: str) -> bool:
        return origin(url) == origin(self._source.url)

    def without_token(self, page: bytes) -> bytes:
        """A server that takes its token in the address repeats it in its links."""
        if name := self._source.token_param:
            for token in self._login.secrets:
                for spelled in (token, token.replace("/", r"\/"), quote(token), quote(token, ""), quote_plus(token)):
                    page = page.replace(f"{name}={spelled}".encode(), f"{name}=".encode() + HIDDEN)
        return page

    def _post(self, url: str, headers: Mapping[str, str], form: bytes) -> Work[Reply]:
        return _unless_busy(exchange(url, headers, self._own_tls, self._source.timeout_seconds, form=form))

    def _retried(self, attempt: Callable[[], Work[Reply]]) -> Work[Reply]:
        source, made = self._source, 0
        while True:
            try:
                return (yield from attempt())
            except UnavailableError as error:
                asked, made = error.seconds if isinstance(error, BusyError) else None, made + 1
                if made >= source.attempts or (asked or 0) > source.max_wait_seconds:
                    raise
            yield BACKOFF.seconds(made) if asked is None else asked

    def _followed(self, url: str, conditions: Mapping[str, str]) -> Work[Reply]:
        for _ in range(MOST_REDIRECTS + 1):
            reply = yield from _unless_busy(self._sent(url, conditions))
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                return reply
            reply.body.close()
            url = self._target(url, reply.headers["Location"])
        raise InputError(f"{shown(url)} redirects over {MOST_REDIRECTS} times. Check `url`, and the log-in.")

    def _sent(self, url: str, conditions: Mapping[str, str]) -> Work[Reply]:
        source, is_own, headers = self._source, self.is_own(url), dict(conditions)
        if is_own:
            headers |= source.headers | (yield from self._login.headers())
            url = with_params(url, self._login.params()) if source.token_param else url
        tls = self._own_tls if is_own else self._public_tls
        return (yield from exchange(url, headers, tls, source.timeout_seconds, peeks=self._peeks))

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
            return UsageError(f"{_answered(reply)}. Check `url` and the other settings.")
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


def _unless_busy(work: Work[Reply]) -> Work[Reply]:
    reply = yield from work
    seconds = retry_after(reply.headers)
    if reply.status not in PASSING and not (reply.status == 403 and seconds is not None):  # as some state a quota
        return reply
    advice = f"It asks for a wait of {seconds:,.0f} s." if seconds else "Try later, or raise `attempts`."
    with reply.body:
        raise BusyError(f"{_answered(reply)}. {advice}", seconds)


def _answered(reply: Reply) -> str:
    return f"{shown(reply.url)} answered {reply.status}" + (f": {words}" if (words := reply.words()) else "")
