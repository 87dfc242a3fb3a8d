"""Walks an API's pages to their end, and proves as far as it can that none is missing."""

import hashlib
import re
from decimal import Decimal
from typing import Any
from urllib.parse import urljoin, urlsplit

from intakt.errors import InputError
from intakt.sources.http.exchange import Reply, Work, origin, shown, with_params
from intakt.sources.http.pull import ChangedError, Page, Pull
from intakt.sources.http.settings import HttpSettings

_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.I)


class Pages:
    """`plan` is the source, or the settings that its preset stands for."""

    def __init__(self, pull: Pull, plan: HttpSettings, total: int | None = None) -> None:
        self._pull, self._plan, self._total = pull, plan, total
        self._count = 0
        self._asked: set[str] = set()
        self._pages: set[bytes] = set()
        self._records: set[int] = set()

    def walk(self) -> Work[None]:
        plan = self._plan
        first = with_params(plan.url, plan.params)
        if plan.page_size:
            first = with_params(first, {plan.size_param or "limit": plan.page_size})
        url: str | None = self._at_offset(first) if plan.paging == "offset" else first
        while url:
            if len(self._asked) >= plan.max_pages:
                raise InputError(f"{shown(first)} has over {plan.max_pages:,} pages. Raise `page_size` or `max_pages`.")
            self._asked.add(url)
            page = yield from self._pull.page(url)
            is_empty = self._take(page)
            url = self._next(page, first, is_empty)
            if len(self._asked) == 1:
                self._pull.remarks += self._remarks(url)
            yield 0
        if self._total not in (None, self._count):
            raise InputError(
                f"the pull of {shown(first)} ended with {self._count:,} of its {self._total:,} records, so none was "
                "taken. Check the paging settings, and whether the server limits how far it pages."
            )

    def _take(self, page: Page) -> bool:
        """Return whether it has no records."""
        plan, pull = self._plan, self._pull
        if plan.paging == "link" and not (plan.records or plan.next or plan.total):  # so it may be in any format
            if not page.reply.is_framed and not page.content.rstrip().endswith((b"]", b"}")):
                raise page.wrong("states no length, so it may be cut short", "Ask the server for JSON")
            pull.keep_page(page, pull.suffix_of(page.reply), hashlib.sha256(page.content).digest())
            return False
        records, suffix = self._records_of(page)
        # Of the records alone, since many replies also say when they were made.
        texts = [repr(record) for record in records]
        digest = hashlib.sha256("".join(texts).encode()).digest()
        self._check_total(page)
        self._check_repeats(page, texts, digest)
        self._count += len(records)
        if records or not pull.files:
            pull.keep_page(page, suffix, digest)
        return not records

    def _records_of(self, page: Page) -> tuple[list[Any], str]:
        path = self._plan.records or ("features" if page.at("type") == "FeatureCollection" else "$")
        if not isinstance(records := page.at(path), list):
            advice = "Check the settings" if self._pull.source.preset else "Give the way to them as `records`"
            raise page.wrong("has no array of records" + f" at {path}" * (path != "$"), advice)
        return records, ".geojson" if page.at("type") == "FeatureCollection" else ".json"

    def _check_total(self, page: Page) -> None:
        if not (path := self._plan.total):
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
            raise InputError(
                f"{shown(page.reply.url)} gave the same page twice, so nothing was taken. "
                "Check that it pages, and `page_param`."
            )
        self._pages.add(digest)
        if self._pull.source.preset:  # a hub's records have ids, so one that comes again has pushed another out
            if not self._records.isdisjoint(hashes := set(map(hash, texts))):
                raise ChangedError(
                    f"{shown(page.reply.url)} gave a record on two pages, so nothing was taken. "
                    "Have it sort by a unique field, under `params`."
                )
            self._records |= hashes

    def _next(self, page: Page, first: str, is_empty: bool) -> str | None:
        plan = self._plan
        if plan.paging == "offset":  # a short page is no end: the server may allow fewer than were asked for
            is_done = is_empty or (self._total is not None and self._count >= self._total)
            return None if is_done else self._at_offset(first)
        stated = page.at(plan.next) if plan.next else next_link(page.reply)
        if stated is None or stated is False or stated == "" or not plan.paging:
            return None
        if not isinstance(stated, str | Decimal):
            raise page.wrong(f"has no text at {plan.next}", "Let `next` lead to the link or cursor itself")
        url = (
            with_params(first, {plan.page_param or "cursor": stated})
            if plan.paging == "cursor"
            else self._linked(page.reply.url, str(stated))
        )
        if url in self._asked and not is_empty:
            raise InputError(f"the pages of {shown(first)} lead in a circle, so nothing was taken. Check `next`.")
        return None if url in self._asked else url

    def _at_offset(self, first: str) -> str:
        return with_params(first, {self._plan.page_param or "offset": self._count})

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

    def _remarks(self, next_url: str | None) -> list[str]:
        if self._total is not None:
            return [f"records: {self._total:,}"]
        return [] if next_url else ["the first page leads to no other; if there are more, check `paging` and `next`"]


def next_link(reply: Reply) -> str | None:
    for address, parameters in _LINK.findall(reply.headers.get("Link", "")):
        if (found := _RELATION.search(parameters)) and "next" in (found[1] or found[2] or "").lower().split():
            return str(address)
    return None
