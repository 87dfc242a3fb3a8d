"""The XML parts of an xlsx file, read as streams of events so that no tree is built."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.parsers import expat

from intakt import limits
from intakt.errors import InputError
from intakt.formats.packed import Package

Attributes = dict[str, str]
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")


def damaged(cause: object) -> InputError:
    return InputError(f"it is not a sound xlsx workbook ({cause}). Open it in Excel and save it again.")


def unescaped(text: str) -> str:
    """Excel writes what XML cannot hold as _x000D_, a UTF-16 unit each."""
    if "_x" not in text:
        return text
    return _ESCAPES.sub(
        lambda run: bytes.fromhex(re.sub("[_x]", "", run[0])).decode("utf-16-be", errors="backslashreplace"), text
    )


class LocalNames(dict[str, str]):
    """Tags without their prefixes. Namespaces differ between the two dialects of xlsx, and decide nothing."""

    def __missing__(self, tag: str) -> str:
        if len(self) > 10_000:
            raise damaged("its XML has thousands of different tags")
        self[tag] = tag.rpartition(":")[2]
        return self[tag]


class Handler:
    """Hears the events of one part. `texts` is the character data since it was last cleared."""

    def __init__(self) -> None:
        self.names = LocalNames()
        self.texts: list[str] = []
        self.depth = 0
        self.position = 0
        """That of the record in hand."""
        self.done = 0
        """How many records or like units have ended. Nothing is held beyond the end of one."""

    def pieces(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """What the parser is to read of the part."""
        return chunks

    def start(self, tag: str, attributes: Attributes) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        raise NotImplementedError


class Parts:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._files = {info.filename.replace("\\", "/").lstrip("/").lower(): info for info in package.files}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._files

    def feed(self, part: str, handler: Handler) -> Iterator[None]:
        """Pause after each piece, so that the caller can take what the handler has gathered."""
        if part not in self:
            raise damaged(f"it lacks {part}")
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = handler.start, handler.end
        parser.CharacterDataHandler = handler.texts.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        held, waiting = 0, bytearray()
        try:
            for chunk in handler.pieces(self._package.chunks(self._files[part.lower()])):
                waiting += chunk
                # expat starts a long tag anew with each piece, so the pieces grow with what it holds.
                if len(waiting) < min(held, limits.RECORD_BYTES - held):
                    continue
                done = handler.done
                parser.Parse(waiting, False)
                held = held + len(waiting) if handler.done == done else 0
                waiting.clear()
                if held > limits.RECORD_BYTES:
                    raise limits.record_too_large(handler.position)
                if handler.depth > limits.NESTING:
                    raise limits.nested_too_deep()
                yield
            parser.Parse(waiting, True)
            yield
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise damaged(f"{part}: {error}") from None

    def elements(self, part: str) -> Iterator[tuple[str, str, Attributes]]:
        """Each element's parent, name and attributes."""
        outline = _Outline()
        for _ in self.feed(part, outline):
            yield from outline.found
            outline.found.clear()

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """The parts that a part refers to, by id, each with the last word of its type."""
        folder, name = posixpath.split(part)
        links = {}
        for _, _, link in self.elements(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target", "").replace("\\", "/"))).lstrip("/")
            links[link.get("Id", "")] = (
                link.get("Type", "").rpartition("/")[2],
                target if target in self else unquote(target),
            )
        return links

    def shared_strings(self, part: str) -> list[str]:
        strings = _Strings()
        for _ in self.feed(part, strings):
            pass
        return strings.found


def _refuse_doctype(*_: object) -> None:
    raise damaged("its XML declares a document type, which no workbook does")


class _Outline(Handler):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str, Attributes]] = []
        self._open = [""]

    def start(self, tag: str, attributes: Attributes) -> None:
        self.found.append((self._open[-1], self.names[tag], attributes))
        self._open.append(self.names[tag])
        self.depth += 1

    def end(self, tag: str) -> None:
        self._open.pop()
        self.texts.clear()
        self.depth -= 1
        self.done += 1


class _Strings(Handler):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []
        self._runs: list[str] = []

    def start(self, tag: str, attributes: Attributes) -> None:
        self.depth += 1
        self.texts.clear()

    def end(self, tag: str) -> None:
        self.depth -= 1
        name = self.names[tag]
        if name == "t":
            self._runs.append("".join(self.texts))
        elif name == "rPh":  # the last run was a guide to pronunciation
            del self._runs[-1:]
        elif name == "si":
            self.found.append(unescaped("".join(self._runs)))
            self._runs.clear()
            self.done = self.position = len(self.found)
