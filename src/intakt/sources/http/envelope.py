"""What a reply says beside its records: whether there are more, and how many. APIs use few names for that."""

import difflib
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from intakt.schema.derived import path_steps
from intakt.secret_values import scrubbed
from intakt.sources.http.exchange import Reply
from intakt.sources.http.page import Page, count_in

DEEPEST, SHOWN = 5, 12
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.I)
# Each is matched against the end of a path, in small letters and with only its dots.
_MORE = (
    r"(has)?more(results|items|pages|records|data)?|hasnext(page)?|exceededtransferlimit|istruncated|incompleteresults"
)
_LAST = r"is(last|lastpage)|lastpage|last|done|endofstream"
_POINTER = (
    r"(odata|x)?next(page|records)?\.?(ur[li]|link|href|cursor|token|offset|after|marker|page)?"
    r"|(xms)?continuation(token)?|lastevaluatedkey(\..*)?"
)
_TOTAL = (
    r"x?total(count|results|records|items|elements|entries|size|hits|rows|\.value)|numbermatched|numfound|odatacount"
)
_BARE_TOTAL = r"total|count"
_PAGES = r"x?totalpages|pagecount|numpages|lastpage"
_OF_PAGING = (
    r"(meta|metadata|paging|pagination|pageinfo)\..*|(current)?page|offset|start(at|index)?|maxresults|skip|limit"
    r"|perpage|pagesize|next|previous"
)


class Envelope:
    def __init__(self, page: Page, *, is_paged: bool) -> None:
        self._is_paged = is_paged
        self._values = dict(_scalars(page.document, "", 0))
        headers = page.reply.headers.items()
        self._headers = {name: text for name, text in headers if re.match("x-total|x-next|x-ms-continuation", name)}
        if link := next_link(page.reply):
            self._headers["Link.next"] = link

    @property
    def more(self) -> str | None:
        """The words by which it says that there is more."""
        flags: list[tuple[str, bool]] = [(path, value) for path, value in self._named(_MORE) if value is True]
        flags += [(path, value) for path, value in self._named(_LAST) if value is False]
        return next((f"{path}: {str(value).lower()}" for path, value in flags), None)

    @property
    def is_last(self) -> bool:
        says_last = any(value is True for _, value in self._named(_LAST))
        return says_last or any(value is False for _, value in self._named(_MORE))

    @property
    def pointer(self) -> str | None:
        """The path of what seems to lead to a next page."""
        found = [path for path, value in self._named(_POINTER) if isinstance(value, str | Decimal) and value]
        found += [path for path, value in self._named("offset") if isinstance(value, str) and re.search(r"\D", value)]
        return next(iter(found), None)

    @property
    def total(self) -> tuple[str, int] | None:
        """An invoice has a `total` too, so a bare name counts only where the reply is plainly a page."""
        is_page = self._is_paged or len(self._values) == 1 or any(self._named(_OF_PAGING))
        return self._count(_TOTAL) or (self._count(_BARE_TOTAL) if is_page else None)

    @property
    def pages(self) -> tuple[str, int] | None:
        return self._count(_PAGES)

    def look_alike(self, path: str) -> str | None:
        filled = {each.lower(): each for each, value in self._values.items() if value not in (None, "", False)}
        close = difflib.get_close_matches(".".join(path_steps(path)).lower(), filled, n=1, cutoff=0.8)
        return filled[close[0]] if close else None

    def __str__(self) -> str:
        # A text may be a link with a signature in it.
        shown = [f"{path}: {_shown(value)}" for path, value in (self._values | self._headers).items()]
        more = f", and {len(shown) - SHOWN} more" if len(shown) > SHOWN else ""
        return scrubbed(f"Beside its records, the reply has {', '.join(shown[:SHOWN]) or 'nothing'}{more}.")

    def _count(self, names: str) -> tuple[str, int] | None:
        counts = [(path, count) for path, value in self._named(names) if (count := count_in(value)) is not None]
        return max(counts, key=lambda each: each[1], default=None)

    def _named(self, names: str) -> Iterator[tuple[str, Any]]:
        for path, value in (self._values | self._headers).items():
            if re.search(rf"(?:^|\.)(?:{names})$", re.sub(r"[^a-z.]", "", path.lower())):
                yield path, value


def next_link(reply: Reply) -> str | None:
    for address, parameters in _LINK.findall(reply.headers.get("Link", "")):
        if (found := _RELATION.search(parameters)) and "next" in (found[1] or found[2] or "").lower().split():
            return str(address)
    return None


def _scalars(value: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        value = {each["rel"]: each for each in value[:20] if isinstance(each, dict) and each.get("rel") == "next"}
    if not isinstance(value, dict):
        yield path, value
    elif depth < DEEPEST:
        for key, each in value.items():
            yield from _scalars(each, f"{path}.{key}" if path else key, depth + 1)


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(value.partition("?")[0][:60])
    return "null" if value is None else str(value).lower()
