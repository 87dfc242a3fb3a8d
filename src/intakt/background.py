"""Does one task at a time on a second thread, while the caller prepares the next."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")


class Background:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._running: Future[object] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def start(self, task: Callable[[], object]) -> None:
        """Wait for the task before, so that unfinished work never piles up."""
        self.wait()
        self._running = self._thread.submit(task)

    def wait(self) -> None:
        """Raise what the task raised."""
        running, self._running = self._running, None
        if running:
            running.result()


def ahead(items: Iterator[Item]) -> Generator[Item]:
    """The same items, none of which is None. Each is made while the caller works on the one before."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
