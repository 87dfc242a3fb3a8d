"""Pages that go by position shift when records are deleted or move, and one then falls between two of them.

So they are walked again. A record that only the second walk has, where the first turned a page, may have been missed.
"""

from itertools import pairwise

from intakt.errors import InputError
from intakt.sources.http.exchange import Work, shown
from intakt.sources.http.paging import Pages
from intakt.sources.http.pull import Kept, Pull, joint_digest
from intakt.sources.http.settings import HttpSettings

RECHECKS = 3


def all_pages(pull: Pull, plan: HttpSettings) -> Work[list[Kept]]:
    older = Pages(pull, plan)
    kept = yield from older.walk()
    has_turned = len(older.ids) > 1 or (older.ids and older.ending.ends_full)
    if not (plan.recheck and has_turned) or joint_digest(kept) == pull.last_digest:
        return kept
    for _ in range(RECHECKS):
        newer = Pages(pull, plan)
        yield from newer.walk()
        if not _may_have_missed(older, newer, is_snapshot=pull.is_snapshot):
            return older.kept
        older = newer
    raise InputError(
        f"the records of {shown(plan.url)} kept moving from page to page, so none was taken. Have it sort by a field "
        "that is unique and never changes, or raise `page_size`. If its offsets count from 1, add `first_page: 1`."
    )


def _may_have_missed(older: Pages, newer: Pages, *, is_snapshot: bool) -> bool:
    page_of = {id_: number for number, ids in enumerate(older.ids) for id_ in ids}
    found = [id_ for ids in newer.ids for id_ in ids]
    has_shifted = len(page_of) < sum(map(len, older.ids)) or not page_of.keys() <= set(found)
    if is_snapshot and has_shifted and not page_of.keys() >= set(found):
        return True  # a missed record may since have moved anywhere, and a snapshot would remove it
    if is_snapshot and any(one[-1] == following[0] for one, following in pairwise(older.ids)):
        return True  # without a key, it would have that record twice
    page, is_after_unknown = None, False
    for id_ in found:
        if id_ in page_of and is_after_unknown and page not in (None, page_of[id_]):
            return True
        page, is_after_unknown = page_of.get(id_, page), id_ not in page_of
    return is_after_unknown and has_shifted and older.ending.ends_full
