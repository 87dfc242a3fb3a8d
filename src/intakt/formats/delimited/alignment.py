"""Finds the columns of text that is aligned with spaces."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from intakt.formats.tables.cells import mostly_values

Span = tuple[int, int]
_STRAY = 20  # one line in so many may run across a gap that the header shows


def column_spans(header: str, lines: Sequence[str]) -> tuple[Span, ...]:
    """Where each column starts and ends. There are none unless some gap is wider than a space between words."""
    if '"' in header or "\t" in header or not any("  " in line.strip() for line in (header, *lines)):
        return ()
    if lines and re.fullmatch(" *-+(?: +-+)+ *", lines[0]):  # a rule under the header draws them
        return tuple(rule.span() for rule in re.finditer("-+", lines[0]))
    spaced = [line for line in lines if "  " in line.strip()]
    lines = spaced if len(spaced) * 2 > len(lines) else lines  # a sentence among them would fill the gaps
    used = Counter(at for line in lines for at, letter in enumerate(line) if letter != " ")
    spans = _filled(header, used)
    if any("  " in header[slice(*span)].strip() for span in spans):
        spans = _filled(header, [at for at, count in used.items() if count * _STRAY > len(lines)])
    if any("  " in header[slice(*span)].strip() for span in spans):
        return ()  # its names do not stand above their columns
    for at in range(len(spans) - 1, 0, -1):
        if _are_one(spans[at - 1], spans[at], header, lines):
            spans[at - 1 : at + 1] = [(spans[at - 1][0], spans[at][1])]
    has_gap = any(start - end > 1 for (_, end), (start, _) in pairwise(spans))
    is_of_values = any(mostly_values(line[slice(*span)].strip() for line in lines) for span in spans)
    return tuple(spans) if len(spans) > 1 and (has_gap or is_of_values) else ()


def _filled(header: str, used: Iterable[int]) -> list[Span]:
    places = {*used, *(at for at, letter in enumerate(header) if letter != " ")}
    return [run.span() for run in re.finditer("x+", "".join(" x"[at in places] for at in range(max(places) + 1)))]


def _are_one(left: Span, right: Span, header: str, lines: Sequence[str]) -> bool:
    """A single space parts two columns if both have a name and cells, and have values or mostly stand apart."""
    if right[0] - left[1] > 1:
        return False
    columns = [[line[slice(*span)].strip() for line in lines] for span in (left, right)]
    are_named = all(header[slice(*span)].strip() for span in (left, right))
    are_apart = sum("  " in line[left[0] : right[1]].strip() for line in lines) * 2 > len(lines)
    return not (are_named and all(map(any, columns)) and (are_apart or any(map(mostly_values, columns))))
