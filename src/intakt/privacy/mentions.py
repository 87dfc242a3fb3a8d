"""Searches text and bytes for values that are so particular that they can only be a subject's."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from html import escape
from itertools import islice
from urllib.parse import quote

import polars as pl

from intakt.archive.archive import chunks_of
from intakt.archive.temporary import TemporaryStore
from intakt.compression import compression_of, plain_chunks
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.packed import CHUNK_BYTES, Allowance, Package, first_name, is_tar, tar_entries

SHORTEST, FEWEST_DIGITS = 6, 8
CELL, WORD = r"""[^,;\t|"'\r\n{}\[\]<>]+""", r"[\w@.+-]+"
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")
_LETTER = "[0-9a-zà-ԯ]"  # of the scripts that put spaces between words
_BEFORE_ADDRESS = rf"(?:(?<!{_LETTER})(?<!{_LETTER}[-.+])|(?<=\\[nrt])|(?<=%[0-9a-f]{{2}}))"
_AFTER_ADDRESS = rf"(?!{_LETTER}|\.[a-z]{{2}}\b)"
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
        self._pattern = _as_whole(self._spellings)

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def fragments(self) -> list[str]:
        """For each value, a part of a LIKE pattern that all of its spellings match in small letters."""
        return [max(re.split("[^0-9A-Za-z@.-]", each), key=len).lower().replace("@", "%") for each in self.values]

    def in_text(self, text: str | None) -> bool:
        return bool(self and text and self._pattern.search(text.lower()))

    def in_texts(self, texts: pl.Series) -> pl.Series:
        if not self:
            return pl.repeat(False, len(texts), eager=True)
        found = texts.str.to_lowercase().str.contains_any(self._spellings).fill_null(False)
        return found.scatter(found.arg_true(), list(map(self.in_text, texts.filter(found)))) if found.any() else found

    def in_file(self, content: Content) -> bool:
        """Also in each file that is packed in it."""
        return bool(self) and any(
            self.in_texts(texts).any() for texts in texts_in(content, 8 * max(map(len, self._spellings)))
        )


def without_suffix(names: pl.Series) -> pl.Series:
    """As of a file that is called ann@example.org.pdf."""
    return names.str.replace(r"\.\w+$", "")


def texts_in(content: Content, margin: int) -> Iterator[pl.Series]:
    """Pieces that overlap by `margin` bytes, each in UTF-8, and in one byte a letter or UTF-16."""
    for layer, _ in _layers(content):
        before = b""
        for chunk in _chunks(layer):
            window, before = before + chunk, chunk[-margin:]
            narrow = window.removeprefix(codecs.BOM_UTF16_LE).replace(b"\0", b"")
            yield pl.Series([window.decode(errors="replace"), narrow.decode("cp1252", errors="replace")])


def is_text(content: Content) -> bool:
    """Whether a search of its bytes would find every value that it holds."""
    return not any(chunk.startswith(b"%PDF") or len(set(_CONTROLS.findall(chunk))) > 2 for chunk in _chunks(content))


def is_opaque(content: Content) -> bool:
    """Whether it is, or has packed in it, a file that is no text."""
    return not all(is_packed or is_text(each) for each, is_packed in _layers(content))


def _chunks(content: Content) -> Iterator[bytes]:
    with content.open() as stream:
        yield from chunks_of(stream)


def _as_whole(spellings: list[str]) -> re.Pattern[str]:
    """Nor is ann@example.org in jo.ann@example.org, or in ann@example.org.uk. It may follow an escape."""
    addresses = {each for each in spellings if "@" in each or "%40" in each}
    words, mails = ("|".join(map(re.escape, each)) or "(?!)" for each in ({*spellings} - addresses, addresses))
    return re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])|{_BEFORE_ADDRESS}(?:{mails}){_AFTER_ADDRESS}")


def _spellings(value: str) -> set[str]:
    as_json = (json.dumps(value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
    in_url = quote(value) if "@" in value else value
    return {value, value.replace('"', '""'), escape(value, quote=False), in_url, *as_json}


def _layers(content: Content, depth: int = _DEEPEST) -> Iterator[tuple[Content, bool]]:
    """The file itself and those that are packed in it, each with whether files follow that are packed in that."""
    with content.open() as stream:
        head = stream.read(4096)
    is_zip, is_compressed = first_name(head) is not None, compression_of(io.BytesIO(head))
    yield content, (is_packed := bool(depth and (is_zip or is_compressed or is_tar(head))))
    if not is_packed:
        return
    try:
        with content.seekable() as copy:
            allowance = Allowance(_MOST_UNPACKED)
            if is_compressed:
                members: list[Callable[[], Iterator[bytes]]] = [partial(plain_chunks, copy, CHUNK_BYTES)]
            else:
                entries = Package(copy, allowance, "zip archive").entries() if is_zip else tar_entries(copy, allowance)
                members = [each.chunks for each in entries]
            for chunks in members:
                yield from _layers_of_member(content, chunks, depth - 1)
    except InputError:
        yield content, False


def _layers_of_member(
    outer: Content, chunks: Callable[[], Iterator[bytes]], depth: int
) -> Iterator[tuple[Content, bool]]:
    """If it cannot be unpacked, as when it is encrypted, the packed bytes are all that there is to search."""
    with closing(TemporaryStore()) as unpacked:
        try:
            unpacked.put("member", islice(chunks(), _MOST_UNPACKED // CHUNK_BYTES))
        except InputError:
            yield outer, False
        else:
            yield from _layers(Content(partial(unpacked.open, "member")), depth)
