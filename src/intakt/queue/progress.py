"""Reports how far a job has come."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

Progress = Callable[[str, int, int | None], None]
"""Called with the stage ("reading", "writing"), the rows done in it, and their total where that is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    pass


Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)


class Countable(Protocol[Item_co]):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Item_co]: ...


def counted(items: Countable[Item], phase: str, progress: Progress) -> Iterator[Item]:
    total = len(items)
    for done, item in enumerate(items, start=1):
        yield item
        progress(phase, done, total)
