"""Walks JSON text of any length, holding one value at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import msgspec

from intakt import limits
from intakt.errors import InputError
from intakt.schema import jsontext

WINDOW = 1 << 18
# Besides white space: the record separator of RFC 7464, and the byte-order marks of files that were joined.
_GAP = re.compile(r"[ \t\r\n\x1e\ufeff]*")
_LONGEST_TOKEN = len("\\ud83d\\ude00")


class Cursor:
    """A place in the text. Whoever is handed a cursor that stands at a value must move it past that value."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._windows = (piece[at : at + WINDOW] for piece in pieces for at in range(0, len(piece), WINDOW))
        self._text, self._at = "", 0
        self._line, self._column = 1, 1  # of the start of _text
        self._drained = False

    def peek(self) -> str:
        """The next character that counts, or nothing at the end."""
        while True:
            if gap := _GAP.match(self._text, self._at):
                self._at = gap.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> tuple[Any, str]:
        """The next value, and its text."""
        self.peek()
        while True:
            try:
                value, end = jsontext.DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise limits.nested_too_deep() from None
            except json.JSONDecodeError as error:
                at_edge = error.pos + _LONGEST_TOKEN > len(self._text) or error.msg.startswith("Unterminated")
                if self._drained or not at_edge:
                    raise self._malformed(error.msg.removesuffix(" at"), error.pos, at_edge) from None
            else:
                if end - self._at > limits.RECORD_BYTES:
                    raise self.too_large()
                if self._drained or end + _LONGEST_TOKEN <= len(self._text):  # else 12 may be the start of 12.5
                    text, self._at = self._text[self._at : end], end
                    return value, text
            while self._read_more() and len(self._text) > 2 * WINDOW and _is_unfinished(self._text):
                pass
            jsontext.check_values(self._text)

    def ahead(self, length: int) -> str:
        """The text from the next value on, up to this length. The cursor stays."""
        self.peek()
        length = min(length, limits.RECORD_BYTES)
        while len(self._text) - self._at < length and not self._drained:
            self._read_more()
        return self._text[self._at : self._at + length]

    def advance(self, length: int) -> None:
        """Pass text that `ahead` gave, which must be whole items of an array."""
        self._at += length

    def items(self) -> Iterator[int]:
        """Stand at each item of an array in turn."""
        self._expect("[")
        if self.peek() == "]":
            self._at += 1
            return
        for index in count():
            yield index
            if self._expect(",]") == "]":
                return

    def members(self) -> Iterator[str]:
        """Stand at each value of an object in turn, giving its key."""
        self._expect("{")
        if self.peek() == "}":
            self._at += 1
            return
        while True:
            if self.peek() != '"':
                raise self._unexpected("a name in double quotes")
            key, _ = self.value()
            self._expect(":")
            yield key
            if self._expect(",}") == "}":
                return

    def skip(self, depth: int = 1) -> None:
        """Pass a value of any size."""
        opening = self.peek()
        if opening not in ("[", "{"):
            self.value()
            return
        if depth > limits.NESTING:
            raise limits.nested_too_deep()
        for _ in self.items() if opening == "[" else self.members():
            self.skip(depth + 1)

    def too_large(self) -> InputError:
        return InputError(
            f"the JSON value at {self._place(self._at)} is larger than the limit of "
            f"{limits.RECORD_BYTES // limits.MIB} MiB for a record. If it holds the records, name the way to them "
            "with --records-path."
        )

    def _expect(self, characters: str) -> str:
        found = self.peek()
        if not found or found not in characters:
            raise self._unexpected(" or ".join(map(repr, characters)))
        self._at += 1
        return found

    def _read_more(self) -> bool:
        """Drop what was passed, and at least double the rest, so that decoding it again costs linear time."""
        rest = self._text[self._at :]
        if len(rest) > limits.RECORD_BYTES + _LONGEST_TOKEN:
            raise self.too_large()
        self._line, self._column = self._line_and_column(self._at)
        parts, wanted = [rest], min(len(rest), limits.RECORD_BYTES + _LONGEST_TOKEN - len(rest))
        for window in self._windows:
            parts.append(window)
            if (wanted := wanted - len(window)) < 0:
                break
        else:
            self._drained = True
        self._text, self._at = "".join(parts), 0
        return len(parts) > 1

    def _line_and_column(self, at: int) -> tuple[int, int]:
        ends = self._text.count("\n", 0, at)
        return self._line + ends, at - self._text.rfind("\n", 0, at) if ends else self._column + at

    def _place(self, at: int) -> str:
        return "line {}, column {}".format(*self._line_and_column(at))

    def _unexpected(self, wanted: str) -> InputError:
        return self._malformed(f"expecting {wanted}", self._at, not self.peek())

    def _malformed(self, cause: str, at: int, at_edge: bool) -> InputError:
        if self._text.startswith(("//", "/*", "#"), at):
            cause = "JSON allows no comments, and there is one"
        elif self._text.startswith(("]", "}"), at) and self._text[:at].rstrip().endswith(","):
            cause = "a comma has nothing after it"
        fault = f"{cause} at {self._place(at)}"
        if at_edge and (not self._text[at:].strip() or cause.startswith("Unterminated")):
            return InputError(f"its JSON is cut short ({fault}), so none of it was loaded. Get the whole file.")
        return InputError(
            f"it is not valid JSON: {fault}, before {self._text[at : at + 20]!r}. Mend it, or check --format and "
            "--encoding."
        )


def _is_unfinished(text: str) -> bool:
    """Whether the value goes on past the text. It builds nothing, so an oversized value is refused in little memory."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError) as error:
        return "truncated" in str(error)
    return False
