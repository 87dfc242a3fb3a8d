"""The elements of an OpenStreetMap PBF file. libosmium is not used, since it rounds coordinates to seven decimals."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, repeat
from typing import Any

from google.protobuf.message import DecodeError

from intakt.formats.base import Content
from intakt.formats.damage import refusing_damage
from intakt.formats.osm.blocks import blocks
from intakt.formats.osm.elements import TYPES, Element, Found
from intakt.schema.jsontext import object_of
from intakt.schema.reading import Reading

_ID_BYTES = 12
_MEMBER_BYTES = 48


def pbf_elements(content: Content, reading: Reading) -> Iterator[Found]:
    with refusing_damage("OpenStreetMap", ValueError, IndexError, DecodeError, zlib.error):
        found = chain.from_iterable(_Block(block).elements() for block in blocks(content, reading))
        for position, element in enumerate(found, start=1):
            yield position, element, _size(element)


class _Block:
    def __init__(self, block: Any) -> None:
        self._block = block
        self._time_step = block.time_step
        # Text that is not UTF-8 becomes a skip where it is used.
        self._strings = [string.decode(errors="surrogateescape") for string in block.table.strings]

    def elements(self) -> Iterator[Element]:
        for group in self._block.groups:
            for node in group.nodes:
                (longitude,), (latitude,) = self._places([node.lon], [node.lat])
                yield self._element("node", node, longitude=longitude, latitude=latitude)
            yield from self._dense(group.dense)
            for way in group.ways:
                yield self._element("way", way, nodes=list(accumulate(way.refs)))
            for relation in group.relations:
                parts = zip(relation.types, accumulate(relation.refs), relation.roles, strict=True)
                members = [
                    {"type": TYPES[type_], "ref": ref, "role": self._strings[role]} for type_, ref, role in parts
                ]
                yield self._element("relation", relation, members=members)

    def _element(self, type_: str, message: Any, **parts: Any) -> Element:
        info = message.info
        element = Element(type_, message.id, tags=self._tags(message.keys, message.values), **parts)
        return self._edited(element, info.version, info.time, info.changeset, info.user_id, info.user)

    def _dense(self, dense: Any) -> Iterator[Element]:
        """Nodes stored column by column, most as differences from the one before."""
        ids, info = list(accumulate(dense.id)), dense.info
        running = [list(accumulate(part)) for part in (info.time, info.changeset, info.user_id, info.user)]
        if any(not -(2**63) <= bound(part) < 2**63 for part in (ids, *running) if part for bound in (min, max)):
            raise ValueError("a number does not fit 64 bits")
        edits = zip(*(part or repeat(0, len(ids)) for part in (info.version, *running)), strict=True)
        places = self._places(accumulate(dense.lon), accumulate(dense.lat))
        tags = self._dense_tags(list(dense.tags) or [0] * len(ids))
        for id_, longitude, latitude, own_tags, edit in zip(ids, *places, tags, edits, strict=True):
            yield self._edited(Element("node", id_, longitude, latitude, own_tags), *edit)

    def _dense_tags(self, indexes: list[int]) -> Iterator[dict[str, Any]]:
        """A zero in the place of a key ends a node's tags."""
        at = 0
        while at < len(indexes):
            start = at
            while indexes[at]:
                at += 2
            yield self._tags(indexes[start:at:2], indexes[start + 1 : at : 2]) if at > start else {}
            at += 1

    def _tags(self, keys: Iterable[int], values: Iterable[int]) -> dict[str, Any]:
        return object_of([(self._strings[key], self._strings[value]) for key, value in zip(keys, values, strict=True)])

    def _places(self, longitudes: Iterable[int], latitudes: Iterable[int]) -> tuple[list[str], list[str]]:
        step, east, north = self._block.step, self._block.lon, self._block.lat
        return [_degrees(east + step * x) for x in longitudes], [_degrees(north + step * y) for y in latitudes]

    def _edited(self, element: Element, version: int, time: int, changeset: int, user_id: int, user: int) -> Element:
        """Writers put 0 or -1 for what they do not know."""
        if version > 0:
            element.version = version
        if time > 0:
            element.edited_at = time * self._time_step
        if changeset > 0:
            element.changeset = changeset
        if user_id > 0:
            element.user_id = user_id
        if user > 0:
            element.user_name = self._strings[user] or None
        return element


def _degrees(billionths: int) -> str:
    digits = str(abs(billionths)).zfill(10)
    return f"{'-' if billionths < 0 else ''}{digits[:-9]}.{digits[-9:]}".rstrip("0").rstrip(".")


def _size(element: Element) -> int:
    """As text. A block states each string once, however often it is used."""
    size = len(element.user_name or "") + _ID_BYTES * len(element.nodes or ())
    if element.tags:
        size += sum(map(len, chain(element.tags, element.tags.values())))
    if element.members:
        size += sum(_MEMBER_BYTES + len(member["role"]) for member in element.members)
    return size
