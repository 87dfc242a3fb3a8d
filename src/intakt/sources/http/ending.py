"""Refuses to take a walk for whole when its replies say otherwise, or when a setting may have cut it short."""

from contextlib import suppress
from typing import Any

from intakt.errors import InputError
from intakt.limits import MIB
from intakt.sources.http.envelope import Envelope
from intakt.sources.http.exchange import shown
from intakt.sources.http.page import NOWHERE, Page, value_at
from intakt.sources.http.pull import ChangedError, Pull
from intakt.sources.http.settings import HttpSettings

USUAL_SIZES = (10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 500, 1000, 2000, 2500, 5000, 10_000)
LARGEST_LOOKED_INTO = 16 * MIB
LAST = "[-1]"


class Ending:
    """Follows one walk, a page at a time."""

    def __init__(self, pull: Pull, plan: HttpSettings) -> None:
        self._pull, self._plan = pull, plan
        self.is_by_record = LAST in (plan.next or "")
        self.has_said_last = False
        """Whether the latest page says that it is the last, as the one before did not."""
        self.first: Envelope | None = None
        self._latest: Envelope | None = None
        self._sizes: list[int] = []
        self._totals: list[tuple[int, str]] = []
        self._last_cursor: Any = NOWHERE
        self._has_ties = False

    @property
    def is_counted(self) -> bool:
        """Whether the records come to a total that the replies state, and that is not just a page's."""
        return len(self._sizes) > 1 and {total for total, _ in self._totals} == {sum(self._sizes)}

    @property
    def ends_full(self) -> bool:
        """Whether the last page that had records may have had no room for more."""
        *earlier, last = [size for size in self._sizes if size] or [0]
        if earlier:
            return last >= max(earlier)
        return last >= self._plan.page_size if self._plan.page_size else last in USUAL_SIZES

    def note(self, page: Page, records: list[Any]) -> None:
        self._sizes.append(len(records))
        if self._pull.source.preset:  # it has the hub's own count
            return
        before, now = self._latest, Envelope(page, is_paged=bool(self._plan.paging))
        self.first, self._latest = self.first or now, now
        if self._plan.total != "none" and now.total:
            self._totals.append(now.total[::-1])
        has_turned = before and ((before.more and now.is_last) or (before.pointer and not (now.pointer or now.more)))
        self.has_said_last = bool(has_turned)

    def next_in(self, page: Page, records: list[Any]) -> Any:
        path, envelope, proven = self._plan.next or "", self._latest, self._pull.proven
        assert envelope
        if self.is_by_record:
            return self._of_last_record(page, records)
        if (stated := value_at(page.document, path)) is not NOWHERE:
            proven.add(path)
            return stated
        name, total = envelope.total or ("", None)
        is_whole = envelope.is_last or (total == len(records) and "total" in name.lower())
        if records and path not in proven and not is_whole and (self.ends_full or envelope.look_alike(path)):
            other = envelope.look_alike(path) or envelope.pointer
            advice = f"Try `next: {other}`" if other else "Correct `next`; if this is all, ask for a larger `page_size`"
            raise self._early(f"`next` finds nothing at {path}, after {len(records):,} records", advice)
        return None

    def check(self) -> None:
        """Once no page follows."""
        plan, last, count = self._plan, self._latest, sum(self._sizes)
        if not last or plan.paging == "none":
            return
        advice = "Check `paging` and `next`" if plan.paging else _ADD_PAGING
        if last.more:
            raise self._early(f"it says {last.more} after {count:,} records", advice)
        is_followed = self.is_by_record or plan.next in self._pull.proven or plan.paging in ("offset", "page")
        if last.pointer and self._sizes[-1] and not (last.is_last or is_followed):
            raise self._early(f"it has a next page at {last.pointer} after {count:,} records", advice)
        if self._totals and count < (least := min(self._totals))[0]:
            raise ChangedError(
                f"the pull of {shown(plan.url)} ended with {count:,} records, and its {least[1]} is {least[0]:,}, so "
                f"none was taken. {advice}. If that is no count of the records, add `total: none`. {last}"
            )
        if last.pages and last.pages[1] > len(self._sizes) and plan.total != "none":
            raise self._early(f"its {last.pages[0]} is {last.pages[1]:,}, and it gave {len(self._sizes):,}", advice)

    def _of_last_record(self, page: Page, records: list[Any]) -> Any:
        path = self._plan.next or ""
        if (stated := page.at(path)) is None:
            fields = ", ".join(records[-1]) if isinstance(records[-1], dict) else "no fields"
            raise self._early(f"`next` finds nothing at {path}", f"Correct it; the last record has {fields[:300]}")
        cursors = [value_at(each, path.partition(LAST)[2].lstrip(".") or "$") for each in records]
        self._has_ties |= len(set(map(repr, cursors))) < len(cursors)
        if self._has_ties and self._last_cursor is not NOWHERE and self._last_cursor not in cursors:
            raise self._early(
                f"several records share a value at {path}, so a page may end among them and the next begin after them",
                "Page by a field that is unique",
            )
        self._last_cursor = stated
        return stated

    def _early(self, cause: str, advice: str) -> InputError:
        return InputError(
            f"the pull of {shown(self._plan.url)} may have ended early, so nothing was taken: {cause}. {advice}. "
            f"{self._latest}"
        )


_ADD_PAGING = "Add `paging`, or `paging: none` if the first page is all that you want"


def refuse_first_of_several(page: Page, advice: str = _ADD_PAGING, *, is_first: bool = True) -> None:
    """For a reply that is taken as a file, in whatever format."""
    sizes: list[int] = []
    if len(page.content) <= LARGEST_LOOKED_INTO and page.content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"["):
        with suppress(InputError):
            sizes = _array_sizes(page.document, 3)
    if sizes and not any(sizes):
        page.refuse_errors(None)
    if not sizes or (envelope := Envelope(page, is_paged=False)).is_last:
        return
    words = envelope.more or envelope.pointer
    if not words and is_first:
        counts = [
            each for each, least in ((envelope.total, max(sizes)), (envelope.pages, 1)) if each and each[1] > least
        ]
        words = next((f"{path}: {count:,}" for path, count in counts), None)
    if words:
        raise InputError(f"{shown(page.reply.url)} is only one of several pages ({words}). {advice}. {envelope}")


def _array_sizes(value: Any, depth: int) -> list[int]:
    if isinstance(value, list):
        return [len(value)]
    members = value.values() if isinstance(value, dict) and depth else ()
    return [size for each in members for size in _array_sizes(each, depth - 1)]
