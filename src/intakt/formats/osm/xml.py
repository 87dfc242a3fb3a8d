"""The elements of an OpenStreetMap XML file.

libosmium is not used, since it rounds coordinates to seven decimals.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn
from xml.parsers import expat

from intakt import limits
from intakt.errors import InputError
from intakt.formats.base import Content
from intakt.formats.damage import refusing_damage
from intakt.formats.listing import Listing
from intakt.formats.osm.elements import TYPES, Element, Found
from intakt.formats.text import decoded
from intakt.schema.jsontext import object_of
from intakt.schema.reading import Reading

_WHOLE = re.compile(r"-?[0-9]{1,19}")
_DECIMAL = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]{1,100})?(?:[eE][+-]?[0-9]{1,2})?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ABOUT_THE_FILE = {"bounds", "bound", "note", "meta"}
Attributes = dict[str, str]


def xml_elements(content: Content, reading: Reading) -> Iterator[Found]:
    walk = _Walk(reading)
    with refusing_damage("OpenStreetMap", expat.ExpatError):
        for number, text in enumerate(decoded(content, reading.options, share=0.25)):
            yield from walk.feed(text if number else text.lstrip())
        yield from walk.feed("", last=True)
    if walk.left_out:
        reading.notice(f"What is no part of a plain map ({walk.left_out}) stays in the archive and was not loaded.")


class _Walk:
    def __init__(self, reading: Reading) -> None:
        self.left_out = Listing()
        self._reading = reading
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.StartDoctypeDeclHandler = _refuse_doctype
        self._depth = self._position = self._fed = self._last_end = 0
        self._attributes: Attributes = {}
        self._children: dict[str, list[Attributes]] = {}
        self._found: list[Found] = []

    def feed(self, text: str, *, last: bool = False) -> list[Found]:
        self._found = []
        self._parser.Parse(text, last)
        self._fed += len(text.encode())
        if self._fed - self._last_end > limits.RECORD_BYTES:
            raise limits.record_too_large(self._position + 1)
        return self._found

    def _start(self, name: str, attributes: Attributes) -> None:
        self._depth += 1
        if self._depth == 2:
            self._attributes, self._children = attributes, {}
        elif self._depth == 3:
            self._children.setdefault(name, []).append(attributes)
        elif self._depth > limits.NESTING:
            raise limits.nested_too_deep()
        elif self._depth > 3:
            self.left_out.add(name)
        elif name != "osm":
            raise InputError(f"its root is <{name[:50]}>, so it is no OpenStreetMap map. Fetch the .osm file again.")

    def _end(self, name: str) -> None:
        self._depth -= 1
        if self._depth != 1:
            return
        size, self._last_end = self._parser.CurrentByteIndex - self._last_end, self._parser.CurrentByteIndex
        if name in TYPES:
            self._position += 1
            if element := self._element(name):
                self._found.append((self._position, element, size))
        elif name in ("remark", "error"):  # how Overpass and the main API end a reply that they could not finish
            raise InputError(f"its server reports trouble in <{name}>, so it may be incomplete. Fetch it again.")
        elif name not in _ABOUT_THE_FILE:
            self.left_out.add(name)

    def _element(self, type_: str) -> Element | None:
        stated, children = self._attributes, self._children
        if stated.get("visible") == "false" or stated.get("action") == "delete":
            self._reading.skip_row(self._position, "marked_deleted", f"{type_} {stated.get('id')}")
            return None
        try:
            element = Element(type_, _whole(stated.get("id", "")), user_name=stated.get("user") or None)
        except ValueError:
            self._reading.skip_row(self._position, "not_a_number", stated.get("id"), "id")
            return None
        parts: list[tuple[str, Any, Callable[[Any], Any], str]] = [
            (field, stated[name], read, reason) for name, (field, read, reason) in _ATTRIBUTES.items() if name in stated
        ]
        parts += [(field, children.pop(name, []), read, "incomplete") for name, field, read in _CHILDREN[type_]]
        for field, found, read, reason in parts:
            try:
                setattr(element, field, read(found))
            except (ValueError, KeyError):
                setattr(element, field, None)
                self._reading.skip_value(self._position, field, reason, str(found))
        for name in children:
            self.left_out.add(name)
        return element


def _refuse_doctype(name: str, *_: object) -> NoReturn:
    """Without a DOCTYPE there are no entities to resolve."""
    raise InputError(f"it has a DOCTYPE ({name[:50]}), which no OpenStreetMap map has. Fetch or export it again.")


def _whole(text: str) -> int:
    if not _WHOLE.fullmatch(text) or not -(2**63) <= (number := int(text)) < 2**63:
        raise ValueError
    return number


def _decimal(text: str) -> str:
    if not _DECIMAL.fullmatch(text):
        raise ValueError
    return text


def _milliseconds(text: str) -> int:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None or moment.microsecond % 1000:
        raise ValueError
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def _tags(found: list[Attributes]) -> dict[str, Any]:
    return object_of([(tag["k"], tag["v"]) for tag in found])


def _nodes(found: list[Attributes]) -> list[int]:
    return [_whole(node["ref"]) for node in found]


def _members(found: list[Attributes]) -> list[dict[str, Any]]:
    return [{"type": part["type"], "ref": _whole(part["ref"]), "role": part.get("role", "")} for part in found]


_ATTRIBUTES: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "lon": ("longitude", _decimal, "not_a_number"),
    "lat": ("latitude", _decimal, "not_a_number"),
    "version": ("version", _whole, "not_a_number"),
    "timestamp": ("edited_at", _milliseconds, "not_a_date"),
    "changeset": ("changeset", _whole, "not_a_number"),
    "uid": ("user_id", _whole, "not_a_number"),
}
_CHILDREN: dict[str, list[tuple[str, str, Callable[[list[Attributes]], Any]]]] = {
    "node": [("tag", "tags", _tags)],
    "way": [("tag", "tags", _tags), ("nd", "nodes", _nodes)],
    "relation": [("tag", "tags", _tags), ("member", "members", _members)],
}
