"""What JSON and GeoJSON share: the way to the records, and the numbering of what is found there."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.json.cursor import Cursor
from intakt.formats.listing import Listing
from intakt.formats.text import decoded
from intakt.schema.derived import path_steps
from intakt.schema.reading import Reading

EVERY_ITEM = "*"
Item = tuple[Any, str]
"""A value and its text."""


def holders(content: Content, reading: Reading) -> Iterator[Cursor]:
    """Stand at each value that holds records: every document of the text, or what `records_path` leads to in it."""
    cursor = Cursor(decoded(content, reading.options))
    if not cursor.peek():
        raise InputError("it is empty, and JSON with no records would be []. Check that the file is whole.")
    path = reading.options.records_path or "$"
    steps = [] if path == "$" else path_steps(path.removeprefix("$") if path.startswith("$[") else path)
    beside = Listing()
    while cursor.peek():
        if steps:
            yield from _follow(cursor, steps, path, beside)
        else:
            yield cursor
    if beside:
        reading.notice(f"Beside {path} it holds {beside}, which stay in the archive and were not loaded.")


def text_at(items: Iterable[Item], position: int) -> str | None:
    return next((text for _, text in islice(items, max(position - 1, 0), None)), None)


def _follow(cursor: Cursor, steps: Sequence[str], path: str, beside: Listing) -> Iterator[Cursor]:
    opening = cursor.peek()
    if not steps:
        if opening == "n":  # an API's way to say that there are none
            cursor.skip()
        else:
            yield cursor
        return
    step, found, others = steps[0], False, Listing()
    if opening == "{":
        for key in cursor.members():
            if key != step:
                others.add(key)
                beside.add(key)
                cursor.skip()
            elif found:
                raise InputError(f"one object states {key!r} twice, so --records-path {path} is ambiguous. Mend it.")
            else:
                found = True
                yield from _follow(cursor, steps[1:], path, beside)
    elif opening == "[":
        found = step == EVERY_ITEM
        for index in cursor.items():
            if step in (EVERY_ITEM, str(index)):
                found = True
                yield from _follow(cursor, steps[1:], path, beside)
            else:
                cursor.skip()
    else:
        cursor.skip()
    if not found:
        there = "an array, whose items are [0], [1] or [*]" if opening == "[" else others or "no keys"
        raise InputError(
            f"--records-path {path} leads nowhere: where {step!r} should be, it has {there}. Mend the path."
        )
