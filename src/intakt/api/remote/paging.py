"""Lists in pages. A page is found by where the last one ended, so it is as quick at the end as at the start."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from intakt.errors import UsageError

PAGE, LARGEST_PAGE = 50, 1000
Item = TypeVar("Item")
Place = TypeVar("Place")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """Give it as `after` for the following page."""


def page_of(found: Sequence[Item], limit: int, place: Callable[[Item], object]) -> Page[Item]:
    """`found` holds one more than `limit` if there are more."""
    return Page(list(found[:limit]), mark(place(found[limit - 1])) if len(found) > limit else None)


def mark(place: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(place)).decode()


def place_at(after: str | None, kind: type[Place]) -> Place | None:
    try:
        return None if after is None else msgspec.json.decode(base64.urlsafe_b64decode(after), type=kind)
    except (ValueError, msgspec.DecodeError):
        raise not_a_mark() from None


def not_a_mark() -> UsageError:
    return UsageError("`after` is not the `next` of a page of this list. Start again without it.")
