"""Text in blocks of whole lines. A line ends in LF, CRLF or CR."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

import webencodings

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.schema.options import Options

BLOCK_CHARACTERS = 4 * limits.MIB
LINE_END = re.compile(r"\r\n?|\n")


def decoded(content: Content, options: Options, share: float = 1, errors: str = "strict") -> Iterator[str]:
    """The text in pieces of any shape, without a byte-order mark. Each is about this share of a block."""
    codec = codecs.lookup(options.encoding or "utf-8")
    with content.open() as stream:
        chunks = iter(partial(stream.read, max(int(BLOCK_CHARACTERS * share), 2)), b"")
        try:
            if options.ignores_mark:
                pieces = codecs.iterdecode(chunks, codec.name, errors)
            else:
                pieces, _ = webencodings.iter_decode(chunks, webencodings.Encoding(codec.name, codec), errors)
            yield from filter(None, chain([next(pieces, "").removeprefix("\ufeff")], pieces))
        except UnicodeError as error:
            raise InputError(
                f"it is not {options.encoding or 'UTF-8'} text ({error}). "
                "Name its encoding with --encoding, such as cp1252."
            ) from None


def blocks(content: Content, options: Options, share: float = 1, errors: str = "strict") -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first line."""
    line, waiting = 1, 0
    begun: list[str] = []
    for piece in decoded(content, options, share, errors):
        if waiting + len(piece) > limits.RECORD_BYTES:
            room = max(limits.RECORD_BYTES + 1 - waiting, 0)
            if not LINE_END.search(piece, 0, room) and not (begun and begun[-1].endswith("\r")):
                raise limits.record_too_large(line)
        # A CR at the very end may be the first half of a CRLF.
        end = max(piece.rfind("\n"), piece.rfind("\r", 0, -1)) + 1
        if end or (begun and begun[-1].endswith("\r")):
            block = "".join([*begun, piece[:end]])
            begun, waiting = [], 0
            yield line, block
            line += count_lines(block)
        begun.append(piece[end:])
        waiting += len(piece) - end
    if waiting:
        yield line, "".join(begun)


def lines_of(content: Content, options: Options, errors: str = "strict") -> Iterator[str]:
    """Each line of a text without its end. `errors` is as for `bytes.decode`."""
    for _, block in blocks(content, options, errors=errors):
        yield from with_plain_line_ends(block).removesuffix("\n").split("\n")


def count_lines(text: str) -> int:
    """How many line ends the text has."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_starts(text: str) -> list[int]:
    return [0, *(end.end() for end in LINE_END.finditer(text))]


def from_line(content: Content, options: Options, line: int) -> Iterator[str]:
    """The blocks of text from the start of a line on."""
    for first, block in blocks(content, options):
        if first >= line:
            yield block
        elif first + count_lines(block) >= line and (rest := block[line_starts(block)[line - first] :]):
            yield rest
