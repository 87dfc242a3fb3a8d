"""Fetches one file, unless the server says that it is unchanged."""

from io import BytesIO

from intakt.errors import InputError
from intakt.sources.http.ending import LARGEST_LOOKED_INTO, refuse_first_of_several
from intakt.sources.http.envelope import next_link
from intakt.sources.http.exchange import Reply, Work, shown
from intakt.sources.http.page import Page
from intakt.sources.http.pull import PAGE_BYTES, ChangedError, Pull, digest_of
from intakt.sources.http.request import Request

SETTLED_SECONDS = 2


def download(pull: Pull, request: Request, suffix: str | None = None) -> Work[Reply | None]:
    url, reply = request.url, (yield from _fetched(pull, request, pull.conditions))
    if reply.status == 304:
        reply.body.close()
        pull.is_unchanged = True
        return None
    pull.keep_download(reply, suffix or pull.suffix_of(reply))
    pull.conditions = _conditions(reply) if request.body is None else {}
    if pull.source.paging != "none":
        _refuse_first_page(reply, is_looked_into=not suffix)
    if not reply.is_framed and not suffix:  # a preset counts its records
        again = yield from _fetched(pull, request, {})
        with again.body:
            if digest_of(again) != digest_of(reply):
                raise ChangedError(
                    f"{shown(url)} states no length, and two fetches of it differ, so it may be cut short. "
                    "If it is JSON that changes all the time, give `total`, or `paging: link` with `records`."
                )
    return reply


def _refuse_first_page(reply: Reply, *, is_looked_into: bool) -> None:
    if next_link(reply):
        raise InputError(f"{shown(reply.url)} is only the first of several pages. Add `paging: link`.")
    if is_looked_into:
        refuse_first_of_several(Page(reply, reply.body.read(LARGEST_LOOKED_INTO + 1)))
        reply.body.seek(0)


def _fetched(pull: Pull, request: Request, conditions: dict[str, str]) -> Work[Reply]:
    reply = yield from pull.client.get(request, conditions)
    if (pull.source.token or pull.source.oauth) and reply.body.seek(0, 2) <= PAGE_BYTES:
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
