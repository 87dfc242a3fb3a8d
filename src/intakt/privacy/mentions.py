"""Searches text and bytes for values that are so particular that they can only be a subject's."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html import escape
from typing import IO

import polars as pl

from intakt.archive.archive import chunks_of
from intakt.formats.base import Content
from intakt.formats.packed import first_name

SHORTEST, FEWEST_DIGITS = 6, 8
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")
_MOST_UNPACKED = 1 << 32


def is_telling(text: str) -> bool:
    """A short word, a small number or a day may be anybody's."""
    is_number = not text.strip("0123456789.-")
    return len(text) >= (FEWEST_DIGITS if is_number else SHORTEST) and not _MOMENT.match(text)


class Mentions:
    """A value counts only as a whole, so ann@example.org is not in joann@example.org. Capitals do not count."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = sorted(set(values))
        spellings = {each.lower() for value in self.values for each in _spellings(value)}
        self._spellings = sorted(spellings)
        self._pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(_as_whole, self._spellings))})(?![^\W_])")

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def fragments(self) -> list[str]:
        """For each value, plain small letters and digits that all of its spellings have."""
        return [max(re.split("[^0-9A-Za-z@.-]", each), key=len).lower() for each in self.values]

    def in_text(self, text: str | None) -> bool:
        return bool(self and text and self._pattern.search(text.lower()))

    def in_texts(self, texts: pl.Series) -> pl.Series:
        if not self:
            return pl.repeat(False, len(texts), eager=True)
        found = texts.str.to_lowercase().str.contains_any(self._spellings).fill_null(False)
        return found.scatter(found.arg_true(), list(map(self.in_text, texts.filter(found)))) if found.any() else found

    def in_file(self, content: Content) -> bool:
        """In UTF-8, in one byte a letter, or in UTF-16; and in each file that a zip archive or a workbook has."""
        return bool(self) and any(self._in_stream(stream) for stream in _streams(content))

    def _in_stream(self, stream: IO[bytes]) -> bool:
        margin, before = 8 * max(map(len, self._spellings)), b""
        for chunk in chunks_of(stream):
            window = before + chunk
            texts = [window.decode(errors="replace"), window.replace(b"\0", b"").decode("cp1252", errors="replace")]
            if self.in_texts(pl.Series(texts)).any():
                return True
            before = window[-margin:]
        return False


def is_text(content: Content) -> bool:
    """Whether a search of its bytes would find every value that it holds."""
    with content.open() as stream:
        return not any(len(set(_CONTROLS.findall(chunk))) > 2 for chunk in chunks_of(stream))


def _as_whole(spelling: str) -> str:
    """Nor is ann@example.org in jo.ann@example.org, or in ann@example.org.uk."""
    pattern = re.escape(spelling)
    return rf"(?<![^\W_][.+]){pattern}(?!\.[a-z]{{2}}\b)" if "@" in spelling else pattern


def _spellings(value: str) -> set[str]:
    as_json = (json.dumps(value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
    return {value, value.replace('"', '""'), escape(value, quote=False), *as_json}


def _streams(content: Content) -> Iterator[IO[bytes]]:
    with content.open() as stream:
        is_zip = first_name(stream.read(4096)) is not None
    with content.open() as stream:
        yield stream
    if is_zip:
        faults = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError
        with suppress(*faults), content.seekable() as copy, zipfile.ZipFile(copy) as packed:
            members = packed.infolist()
            is_sound = sum(each.file_size for each in members) <= _MOST_UNPACKED and packed.testzip() is None
            for member in members if is_sound else ():
                with packed.open(member) as stream:
                    yield stream
