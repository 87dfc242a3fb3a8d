"""Finds the points and lines in a record's GeoJSON, well-known text, or longitude and latitude."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import chain
from typing import Any, Literal, NamedTuple

from intakt.api.types import Table

Points = list[tuple[float, float]]
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d{1,3})?"
_PAIR = re.compile(rf"(?:^|,)\s*({_NUMBER})\s+({_NUMBER})")
_WORD_OR_LIST = re.compile(r"([A-Za-z]{5,})|\(([^()]*)\)")
_POSITION = ["longitude", "latitude"]


class Part(NamedTuple):
    kind: Literal["point", "line", "ring"]
    """A ring bounds an area, so its direction means nothing."""
    points: Points


def columns_of(table: Table) -> list[str]:
    types = table.dataset.types
    shapes = [name for name in types if types[name] == "jsonb" and name.endswith(("geojson", "geometry"))]
    texts = [name for name in types if types[name] == "text" and name.endswith("wkt")]
    return shapes or texts or (_POSITION if set(_POSITION) <= set(types) else [])


def parts_of(columns: list[str], record: Mapping[str, Any]) -> Iterator[tuple[str, Part]]:
    """Each with the column that holds it. What is no geometry is passed over."""
    values = {name: record[name] for name in columns}
    if columns == _POSITION:
        values = {"longitude": {"coordinates": list(values.values())}}
    for column, value in values.items():
        for part in _of_text(value) if isinstance(value, str) else _of_json(value):
            if max(map(abs, chain.from_iterable(part.points)), default=0) < 1e15:
                yield column, part


def _parts(type_: str, points: Points) -> list[Part]:
    if "POINT" in type_.upper() or len(points) < 2:
        return [Part("point", [point]) for point in points]
    return [Part("ring" if "POLYGON" in type_.upper() else "line", points)]


def _of_text(wkt: str) -> Iterator[Part]:
    type_ = ""
    for word, listed in _WORD_OR_LIST.findall(wkt):
        type_ = word or type_
        if listed:
            yield from _parts(type_, [(float(x), float(y)) for x, y in _PAIR.findall(listed)])


def _of_json(geometry: Any) -> Iterator[Part]:
    if isinstance(geometry, dict):
        for points in _nested(geometry.get("coordinates")):
            yield from _parts(str(geometry.get("type")), points)
        for member in geometry["geometries"] if isinstance(geometry.get("geometries"), list) else ():
            yield from _of_json(member)


def _nested(coordinates: Any) -> Iterator[Points]:
    if _is_point(coordinates):
        coordinates = [coordinates]
    if isinstance(coordinates, list) and all(map(_is_point, coordinates)):
        yield [(float(Decimal(x)), float(Decimal(y))) for x, y, *_ in coordinates]
    elif isinstance(coordinates, list):
        for part in coordinates:
            yield from _nested(part)


def _is_point(given: Any) -> bool:
    return isinstance(given, list) and len(given) > 1 and all(isinstance(part, int | Decimal) for part in given)
