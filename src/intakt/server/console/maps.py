"""Records' geometry as SVG paths, with no map behind them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from intakt.api.types import Table

WIDTH, HEIGHT, MARGIN, COLOURS = 1000, 620, 24, 8
METRES_A_DEGREE = 111_320
Line = list[tuple[float, float]]
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d{1,3})?"


@dataclass(frozen=True)
class Shape:
    record: Mapping[str, Any]
    colour: int
    lines: str
    points: Line


@dataclass(frozen=True)
class Drawing:
    shapes: list[Shape]
    metres_across: float | None
    """None unless the coordinates can be degrees."""


def has_geometry(table: Table) -> bool:
    return bool(_columns(table))


def colour_column(table: Table) -> str | None:
    """What a record belongs to."""
    key = (*table.identity, "source_id")
    return next((name for name in table.dataset.types if name.endswith("_id") and name not in key), None)


def drawing(table: Table, records: Sequence[Mapping[str, Any]], colour_by: str | None) -> Drawing | None:
    columns = _columns(table)
    drawn = [(record, lines) for record in records if (lines := list(_lines(columns, record)))]
    if not drawn:
        return None
    xs, ys = zip(*(point for _, lines in drawn for line in lines for point in line), strict=True)
    west, east, south, north = min(xs), max(xs), min(ys), max(ys)
    in_degrees = max(-west, east) <= 180 and max(-south, north) <= 90
    narrowing = max(math.cos(math.radians((south + north) / 2)), 0.01) if in_degrees else 1
    per_pixel = max((east - west) * narrowing / (WIDTH - 2 * MARGIN), (north - south) / (HEIGHT - 2 * MARGIN)) or 1e-5

    def placed(x: float, y: float) -> tuple[float, float]:
        across, up = (x - (west + east) / 2) * narrowing / per_pixel, (y - (south + north) / 2) / per_pixel
        return round(WIDTH / 2 + across, 1), round(HEIGHT / 2 - up, 1)

    groups: dict[str, int] = {}
    shapes = [
        Shape(
            record,
            groups.setdefault(str(record.get(colour_by or "")), len(groups) % COLOURS),
            "".join("M" + "L".join("{} {}".format(*placed(*p)) for p in line) for line in lines if len(line) > 1),
            [placed(*line[0]) for line in lines if len(line) == 1],
        )
        for record, lines in drawn
    ]
    return Drawing(shapes, per_pixel * WIDTH * METRES_A_DEGREE if in_degrees else None)


def _columns(table: Table) -> list[str]:
    types = table.dataset.types
    shapes = [name for name in types if types[name] == "jsonb" and name.endswith(("geojson", "geometry"))]
    texts = [name for name in types if types[name] == "text" and name.endswith("wkt")]
    return shapes or texts or ["longitude", "latitude"] * ({"longitude", "latitude"} <= set(types))


def _lines(columns: list[str], record: Mapping[str, Any]) -> Iterator[Line]:
    values = [record[name] for name in columns]
    for value in [{"coordinates": values}] if columns == ["longitude", "latitude"] else values:
        lines = _of_text(value) if isinstance(value, str) else _of_json(value)
        yield from (line for line in lines if line and all(abs(part) < 1e15 for point in line for part in point))


def _of_text(wkt: str) -> Iterator[Line]:
    for listed in re.findall(r"\(([^()]*)\)", wkt):
        points = [(float(x), float(y)) for x, y in re.findall(rf"(?:^|,)\s*({_NUMBER})\s+({_NUMBER})", listed)]
        yield from ([point] for point in points) if "POINT" in wkt[:12].upper() else [points]


def _of_json(geometry: Any) -> Iterator[Line]:
    if isinstance(geometry, dict):
        for line in _nested(geometry.get("coordinates")):
            yield from ([point] for point in line) if geometry.get("type") == "MultiPoint" else [line]
        for part in geometry["geometries"] if isinstance(geometry.get("geometries"), list) else ():
            yield from _of_json(part)


def _nested(coordinates: Any) -> Iterator[Line]:
    if _is_point(coordinates):
        coordinates = [coordinates]
    if isinstance(coordinates, list) and all(map(_is_point, coordinates)):
        yield [(float(Decimal(x)), float(Decimal(y))) for x, y, *_ in coordinates]
    elif isinstance(coordinates, list):
        for part in coordinates:
            yield from _nested(part)


def _is_point(given: Any) -> bool:
    return isinstance(given, list) and len(given) > 1 and all(isinstance(part, int | Decimal) for part in given)
