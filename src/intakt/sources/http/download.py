"""Fetches one file, unless the server says that it is unchanged."""

from io import BytesIO

from intakt.errors import InputError
from intakt.sources.http.exchange import Reply, Work, shown
from intakt.sources.http.paging import next_link
from intakt.sources.http.pull import PAGE_BYTES, ChangedError, Pull, digest_of

SETTLED_SECONDS = 2


def download(pull: Pull, url: str, suffix: str | None = None) -> Work[Reply | None]:
    reply = yield from _fetched(pull, url, pull.conditions)
    if reply.status == 304:
        reply.body.close()
        pull.is_unchanged = True
        return None
    pull.keep_download(reply, suffix or pull.suffix_of(reply))
    pull.conditions = _conditions(reply)
    if next_link(reply):
        raise InputError(f"{shown(url)} is only the first of several pages. Add `paging: link`.")
    if not reply.is_framed and not suffix:  # a preset counts its records
        again = yield from _fetched(pull, url, {})
        with again.body:
            if digest_of(again) != digest_of(reply):
                raise ChangedError(
                    f"{shown(url)} states no length, and two fetches of it differ, so it may be cut short. "
                    "If it is JSON that changes all the time, give `total`, or `paging: link` with `records`."
                )
    return reply


def _fetched(pull: Pull, url: str, conditions: dict[str, str]) -> Work[Reply]:
    reply = yield from pull.client.get(url, conditions)
    if pull.source.token_param and reply.body.seek(0, 2) <= PAGE_BYTES:
        with reply.body as body:
            body.seek(0)
            reply.body = BytesIO(pull.client.without_token(body.read()))
    return reply


def _conditions(reply: Reply) -> dict[str, str]:
    if (tag := reply.headers.get("ETag")) and tag.isascii():
        return {"If-None-Match": tag}
    # A file can change again within the second that it was fetched in, and keep its date.
    modified, now = reply.moment("Last-Modified"), reply.moment("Date")
    is_settled = modified is not None and now is not None and now - modified >= SETTLED_SECONDS
    return {"If-Modified-Since": reply.headers["Last-Modified"]} if is_settled else {}
