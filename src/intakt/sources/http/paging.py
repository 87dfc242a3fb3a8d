"""Walks an API's pages to their end, and proves as far as it can that none is missing."""

import hashlib
from contextlib import suppress
from decimal import Decimal
from typing import Any
from urllib.parse import urljoin, urlsplit

from intakt.errors import InputError
from intakt.sources.http.client import RefusedError
from intakt.sources.http.ending import Ending, refuse_first_of_several
from intakt.sources.http.envelope import next_link
from intakt.sources.http.exchange import Work, origin, shown
from intakt.sources.http.page import Page, value_at
from intakt.sources.http.pull import ChangedError, Kept, Pull
from intakt.sources.http.request import Request
from intakt.sources.http.settings import HttpSettings

_IDS = ("id", "Id", "ID", "_id", "uuid")


class Pages:
    """One walk. `plan` is the source, or the settings that its preset or a dependent request stands for."""

    def __init__(self, pull: Pull, plan: HttpSettings, total: int | None = None) -> None:
        self._pull, self._plan, self._total = pull, plan, total
        self.kept: list[Kept] = []
        self.ids: list[list[int]] = []
        """For each page that had records, a hash of each one's id, or of all of it. Only where pages go by position."""
        self.ending = Ending(pull, plan)
        self._count, self._number = 0, 1 if plan.first_page is None else plan.first_page
        self._asked: set[tuple[str, bytes | None]] = set()
        self._pages: set[bytes] = set()
        self._records: set[int] = set()
        self._first = Request.first_of(plan)
        if plan.page_size:
            self._first = self._first.with_value(plan.size_param or "limit", plan.page_size)

    @property
    def is_by_position(self) -> bool:
        return self._plan.paging in ("offset", "page")

    def walk(self) -> Work[list[Kept]]:
        plan, first = self._plan, self._first
        request: Request | None = self._at_position() if self.is_by_position else first
        while request and (page := (yield from self._fetched(request))):
            if len(self._asked) == 1 and plan.paging == "page" and plan.first_page is None:
                yield from self._take_page_zero(page)
            records = self._take(page)
            request = self._next(page, records)
            if not request and self._total is None and self._count == len(records or ()):
                self.ending.check()  # before the halt, at which a check of the source stops
            if len(self._asked) == 1 and not self._pull.remarks:
                self._pull.remarks += self._remarks(request)
            yield 0
        if self._total not in (None, self._count):
            raise InputError(
                f"the pull of {shown(first.url)} ended with {self._count:,} of its {self._total:,} records, so none "
                "was taken. Check the paging settings, and whether the server limits how far it pages."
            )
        if self._total is None:
            self.ending.check()
        if plan.paging == "offset" and self._total is None and self._count and not self.ending.is_counted:
            yield from self._check_offsets()
        return self.kept

    def _fetched(self, request: Request) -> Work[Page | None]:
        """None past the last of numbered pages."""
        plan = self._plan
        if len(self._asked) >= plan.max_pages:
            raise InputError(
                f"{shown(request.url)} has over {plan.max_pages:,} pages. Raise `page_size` or `max_pages`."
            )
        self._asked.add((request.url, request.content))
        try:
            return (yield from self._pull.page(request))
        except RefusedError as error:
            if error.status == 404 and plan.paging == "page" and self.kept:
                return None
            if self.kept:  # the settings have served, so this is no answer that there is nothing
                raise InputError(str(error)) from None
            raise

    def _take_page_zero(self, page_one: Page) -> Work[None]:
        """Some APIs count from 0. Asked for no page, each gives its first."""
        records = self._records_of(page_one)
        for request in (self._first, self._first.with_value(self._plan.page_param or "page", 0)):
            with suppress(RefusedError):
                page = yield from self._pull.page(request)
                if (earlier := self._records_of(page)) and set(_ids(earlier)).isdisjoint(_ids(records)):
                    self._take(page)
                return

    def _take(self, page: Page) -> list[Any] | None:
        """Return its records, unless it is kept unread."""
        plan, pull = self._plan, self._pull
        needs_records = plan.records or plan.next or plan.total or plan.incremental or plan is not pull.source
        if plan.paging == "link" and not (needs_records or plan.dependent):  # so it may be in any format
            if not page.reply.is_framed and not page.content.rstrip().endswith((b"]", b"}")):
                raise page.wrong("states no length, so it may be cut short", "Ask the server for JSON")
            self.kept.append(pull.spooled(page, pull.suffix_of(page.reply), hashlib.sha256(page.content).digest()))
            return None
        records = self._records_of(page)
        # Of the records alone, since many replies also say when they were made.
        texts = [repr(record) for record in records]
        digest = hashlib.sha256("".join(texts).encode()).digest()
        self._check_total(page)
        self._check_repeats(page, texts, digest)
        self._count += len(records)
        self.ending.note(page, records)
        if records and self.is_by_position:
            self.ids.append(_ids(records))
        if records or not self.kept:
            self.kept.append(
                pull.spooled(page, ".geojson" if page.at("type") == "FeatureCollection" else ".json", digest)
            )
        return records

    def _records_of(self, page: Page) -> list[Any]:
        path = page.records_path(self._plan.records)
        if not isinstance(records := page.at(path), list):
            advice = "Check the settings" if self._pull.source.preset else "Give the way to them as `records`"
            raise page.wrong("has no array of records" + f" at {path}" * (path != "$"), advice)
        page.refuse_errors(records)
        return records

    def _check_total(self, page: Page) -> None:
        if not (path := self._plan.total) or path == "none":
            return
        total = page.count_at(path)
        if total is None and self._total is None and not self._pull.source.preset:
            raise page.wrong(f"has no count at {path}", "Correct `total`")
        if total is not None and self._total not in (None, total):
            raise ChangedError(
                f"{shown(page.reply.url)} went from {self._total:,} to {total:,} records during the pull, so none was "
                "taken. Pull at a quieter time, or raise `page_size`."
            )
        self._total = self._total if total is None else total

    def _check_repeats(self, page: Page, texts: list[str], digest: bytes) -> None:
        if texts and digest in self._pages:
            where = ", or try `page_in: query`" * self._first.takes_values_in_body
            raise InputError(
                f"{shown(page.reply.url)} gave the same page twice, so nothing was taken. "
                f"Check that it pages, and `page_param`{where}."
            )
        self._pages.add(digest)
        if self._pull.source.preset:  # a hub's records have ids, so one that comes again has pushed another out
            if not self._records.isdisjoint(hashes := set(map(hash, texts))):
                raise ChangedError(
                    f"{shown(page.reply.url)} gave a record on two pages, so nothing was taken. "
                    "Have it sort by a unique field, under `params`."
                )
            self._records |= hashes

    def _check_offsets(self) -> Work[None]:
        """A server that takes the offset for a page's number also ends in an empty page, long before its last."""
        name = self._plan.page_param or "offset"
        page = yield from self._pull.page(
            self._first.with_value(name, last := self._count - 1 + (self._plan.first_page or 0))
        )
        if not (found := _ids(self._records_of(page)[:1])) or not any(found[0] in each for each in self.ids):
            raise ChangedError(
                f"{shown(page.reply.url)} gave {self._count:,} records, but none of them at {name}={last}, "
                f"so nothing was taken. If `{name}` counts pages, use `paging: page`. {self.ending.first}"
            )

    def _next(self, page: Page, records: list[Any] | None) -> Request | None:
        plan = self._plan
        if self.is_by_position:  # a short page is no end: the server may allow fewer than were asked for
            self._number += 1
            is_done = not records or (self._total is not None and self._count >= self._total)
            return None if is_done or self.ending.has_said_last else self._at_position()
        if plan.paging in (None, "none") or (self.ending.is_by_record and (not records or self.ending.has_said_last)):
            return None
        stated = self.ending.next_in(page, records or []) if plan.next else next_link(page.reply)
        if stated is None or stated is False or stated == "":
            if records is None:
                advice = "It has no `Link` header for that, so give `records` and `next`"
                refuse_first_of_several(page, advice, is_first=len(self._asked) == 1)
            return None
        if not isinstance(stated, str | Decimal):
            raise page.wrong(f"has no text at {plan.next}", "Let `next` lead to the link or cursor itself")
        request = (
            self._first.with_value(plan.page_param or "cursor", stated)
            if plan.paging == "cursor"
            else self._first._replace(url=self._linked(page.reply.url, str(stated)))
        )
        if (request.url, request.content) not in self._asked:
            return request
        if records is None or len(records) > self.ending.is_by_record:  # a page may begin with the record named
            raise InputError(f"the pages of {shown(request.url)} lead in a circle, so nothing was taken. Check `next`.")
        return None

    def _at_position(self) -> Request:
        plan = self._plan
        position = self._count + (plan.first_page or 0) if plan.paging == "offset" else self._number
        return self._first.with_value(plan.page_param or str(plan.paging), position)

    def _linked(self, base: str, link: str) -> str:
        try:
            found = origin(url := urljoin(base, link))
        except ValueError:
            raise InputError(f"the next link of {shown(base)} is no address. Check `next`.") from None
        if found == origin(base) or self._pull.client.is_own(url):
            return url
        if found == ("http", origin(base)[1], 80):  # from a server that knows nothing of the TLS in front of it
            return urlsplit(url)._replace(scheme=urlsplit(base).scheme, netloc=urlsplit(base).netloc).geturl()
        raise InputError(
            f"the next page of {shown(base)} lies on another server, {shown(url)}, so nothing was taken. "
            "If you trust that one, make it the `url`."
        )

    def _remarks(self, following: Request | None) -> list[str]:
        if self._total is not None:
            return [f"records: {self._total:,}"]
        return [] if following else ["the first page leads to no other; if there are more, check `paging` and `next`"]


def _ids(records: list[Any]) -> list[int]:
    name = next((name for name in _IDS if all(isinstance(each, dict) and name in each for each in records)), "$")
    return [hash(repr(value_at(each, name))) for each in records]
