"""Finds text that a preview would garble, by reading a UTF-8 file in another encoding."""

from collections.abc import Iterator
from contextlib import suppress

from intakt.api.amendments import ReplayReport


def garbled(report: ReplayReport, encoding: str | None) -> tuple[str, str] | None:
    """The first such text, as its file has it and as it would be stored."""
    for text in _new_texts(report) if encoding else ():
        with suppress(UnicodeError, LookupError):
            if (meant := text.encode(encoding or "").decode()) != text:
                return meant, text
    return None


def _new_texts(report: ReplayReport) -> Iterator[str]:
    for each in (each for found in report.differences.values() for each in found):
        for name, value in (each.after or {}).items():
            if value != (each.before or {}).get(name):
                yield from (text for text in (name, str(value)) if not text.isascii())
