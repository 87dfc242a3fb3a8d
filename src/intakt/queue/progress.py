"""Word of how far a job has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage ("reading", "writing"), the rows done in it, and their total where that is known."""


def silent(stage: str, done: int, total: int | None) -> None:
    pass
