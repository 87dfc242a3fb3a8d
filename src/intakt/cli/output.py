"""Prints JSON Lines for programs, and tables for people."""

import os
import re
import sys
import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TextIO

from intakt.exact_json import to_json

if TYPE_CHECKING:
    from intakt.api.types import Difference, SkipCount

ALIGNED_ROWS = 1000
WIDEST_ALIGNED = 60
_WINNERS = {"older_version": "a newer version", "restated": "a later delivery"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def say(text: str) -> None:
    """A line for the person, on standard error."""
    tell(inert(text), sys.stderr)


def tell(line: str, stream: TextIO) -> None:
    """Print at once. A reader that has left must neither stop the work nor change the exit status."""
    try:
        print(line + "\n", end="", file=stream, flush=True)  # in one write, so that no two lines mix
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def inert(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def as_json(value: Any) -> str:
    # Some readers of JSON Lines take these for line ends.
    text = to_json(value, others_as_text=True).decode()
    return text.replace("\x85", "\\u0085").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def print_json(objects: Iterable[Any]) -> None:
    for item in objects:
        print(as_json(item))


def cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.astimezone().isoformat(" ", "seconds")
    return inert("" if value is None else value if isinstance(value, str) else as_json(value).strip('"'))


def plain(value: Any) -> str:
    """For running text, where a blank would not be seen."""
    return "NULL" if value is None else cell(value) or '""'


def pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={plain(value)}" for name, value in values.items())


def skip_line(skip: "SkipCount") -> str:
    many = skip.count != 1
    amount = f"{skip.count:,} {'value' if skip.scope == 'value' else 'row'}{'s' * many}"
    where = f"{'the first ' * many}at position {skip.position}"
    if skip.scope == "superseded":
        return f"{amount} superseded by {_WINNERS.get(skip.reason, 'another with the same key')} ({where})"
    column = f" in {skip.column}" if skip.column else ""
    sample = "" if skip.text is None else f": {skip.text!r}"
    return f"skipped {amount}{column}: {skip.reason} ({where}{sample})"


def difference_line(difference: "Difference") -> str:
    before, after = difference.before, difference.after
    if before is None or after is None:
        tenant = {name: value for name, value in difference.key.items() if name in ("_tenant", "_feed")}
        return f"{'+' if before is None else '-'} {pairs(tenant | (after or before or {}))}"
    changed = [name for name in after if as_json(before[name]) != as_json(after[name])]
    changes = ", ".join(f"{name} {plain(before[name])} -> {plain(after[name])}" for name in changed)
    return f"~ {pairs(difference.key)}: {changes}"


def print_table(rows: Iterable[Mapping[str, Any]], when_empty: str) -> None:
    """The first rows set the widths, so a long result is printed as it comes. Nothing is cut."""
    rows = iter(rows)
    first = list(islice(rows, ALIGNED_ROWS))
    if not first:
        say(when_empty)
        return
    names = list(first[0])
    widths = [min(WIDEST_ALIGNED, max(len(name), *(len(cell(row[name])) for row in first))) for name in names]
    numeric = [any(type(row[name]) in (int, float, Decimal) for row in first) for name in names]

    def line(texts: Iterable[str]) -> str:
        columns = zip(texts, widths, numeric, strict=True)
        return "  ".join(text.rjust(width) if right else text.ljust(width) for text, width, right in columns).rstrip()

    print(line(map(inert, names)), line("-" * width for width in widths), sep="\n")
    for row in chain(first, rows):
        print(line(cell(row[name]) for name in names))


QUIET_SECONDS = 0.5
BAR = 24


class ProgressLine:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._enabled, self._shown = sys.stderr.isatty(), False

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if self._enabled and time.monotonic() - self._started > QUIET_SECONDS:
            share = f"[{'#' * (BAR * done // total):<{BAR}}] {done:,} of {total:,}" if total else f"{done:,}"
            unit = "jobs" if stage == "replaying" else "rows"
            # A line that wraps could not be written over.
            line = f"{stage} {share} {unit}"[: (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1]
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
            self._shown = True

    def clear(self) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._shown = False
