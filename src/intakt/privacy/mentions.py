"""Searches text and bytes for values that are so particular that they can only be a subject's."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from html import escape
from itertools import islice
from typing import IO

import polars as pl

from intakt.archive.archive import chunks_of
from intakt.archive.temporary import TemporaryStore
from intakt.compression import compression_of, plain_chunks
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.packed import CHUNK_BYTES, Allowance, Package, first_name, is_tar, tar_entries

SHORTEST, FEWEST_DIGITS = 6, 8
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")
_MOST_UNPACKED, _DEEPEST = 1 << 32, 3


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
        """In UTF-8, in one byte a letter, or in UTF-16; and in each file that is packed in it."""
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


def _streams(content: Content, depth: int = _DEEPEST) -> Iterator[IO[bytes]]:
    """The file itself, and those that are packed in it."""
    with content.open() as stream:
        yield stream
    with content.open() as stream:
        head = stream.read(4096)
    is_zip, is_compressed = first_name(head) is not None, compression_of(io.BytesIO(head))
    if not (depth and (is_zip or is_compressed or is_tar(head))):
        return
    with suppress(InputError), content.seekable() as copy:
        allowance = Allowance(_MOST_UNPACKED)
        if is_compressed:
            members: list[Callable[[], Iterator[bytes]]] = [partial(plain_chunks, copy, CHUNK_BYTES)]
        else:
            entries = Package(copy, allowance, "zip archive").entries() if is_zip else tar_entries(copy, allowance)
            members = [each.chunks for each in entries]
        for chunks in members:
            with suppress(InputError), closing(TemporaryStore()) as unpacked:
                unpacked.put("member", islice(chunks(), _MOST_UNPACKED // CHUNK_BYTES))
                yield from _streams(Content(partial(unpacked.open, "member")), depth - 1)
