"""Tells JSON Lines from a JSON document by how the text starts, since suffixes often say the other."""

import json
import re

from intakt.formats.text import LINE_END

PADDING = " \t\x1e\ufeff"
"""What may stand around a line's object: also RFC 7464's separator, and the byte-order mark of a joined file."""

_LINES_ASKED = 100
_SPREAD_OBJECT = re.compile(r'\s*\{\s*"')
_NEXT_OBJECT = re.compile(r"[ \t]*\{")
_ARRAY = re.compile(r"\s*\[\s*[{\]]")
_SHAPE = json.JSONDecoder(parse_int=len, object_pairs_hook=len)  # keeps nothing, and takes integers of any length


def holds_lines(head: str) -> bool:
    """Whether it starts with an object on a line of its own, and goes on so, damaged lines aside."""
    lines = _first_lines(head)
    if len(lines) < 2 or not lines[0].startswith("{") or _value_end(lines[0]) != len(lines[0]):
        return False
    # A value that spans lines, or shares one, is sound JSON that reading by lines would skip.
    rest = "\n".join(lines)
    at = 0
    for line in lines:
        if (
            line[0] in "{["
            and (end := _value_end(rest, at))
            and (end > at + len(line) or _NEXT_OBJECT.match(rest, end))
        ):
            return False
        at += len(line) + 1
    return True


def holds_document(head: str) -> bool:
    """Whether it starts with an array of objects, or with an object that spans lines."""
    if _ARRAY.match(head):
        return True
    lines = _first_lines(head)
    if len(lines) < 2 or not _SPREAD_OBJECT.match(head):
        return False
    return lines[0] == "{" or (_value_end(head.lstrip()) or 0) > len(lines[0])


def _first_lines(head: str) -> list[str]:
    lines = (line.strip(PADDING) for line in LINE_END.split(head, _LINES_ASKED)[:_LINES_ASKED])
    return [line for line in lines if line]


def _value_end(text: str, start: int = 0) -> int | None:
    try:
        return _SHAPE.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
