"""The coordinates of charts and graphs. Templates make the SVG, so that names in it are escaped like any other text."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from intakt.api.remote.pipelines import StepInfo

NODE_WIDTH, NODE_HEIGHT, ACROSS, DOWN = 170, 62, 216, 80


def heights(values: Sequence[int], tallest: int, least: int = 2) -> list[float]:
    """Nothing has no height, and a little can be seen."""
    top = max(values, default=0)
    return [round(max(tallest * value / top, least), 1) if value else 0 for value in values]


def steps(points: Sequence[tuple[datetime, int]], width: int, height: int) -> str:
    """A path along which each value holds until the next. The last is given a tenth of the width."""
    start, top = points[0][0], max(value for _, value in points) or 1
    seconds = (points[-1][0] - start).total_seconds() or 1
    moves = (
        f"H{0.9 * width * (time - start).total_seconds() / seconds:.1f}V{height - (height - 2) * value / top:.1f}"
        for time, value in points
    )
    return f"M0 {height}{''.join(moves)}H{width}"


class Graph(NamedTuple):
    width: int
    height: int
    places: dict[str, tuple[int, int]]
    edges: list[str]


def graph(ordered: Sequence[StepInfo]) -> Graph:
    """Each step stands one column to the right of the last that it needs."""
    columns: dict[str, int] = {}
    for step in ordered:
        columns[step.name] = max((columns[name] + 1 for name in step.needs), default=0)
    places: dict[str, tuple[int, int]] = {}
    for name, column in columns.items():
        places[name] = column * ACROSS + 1, sum(columns[other] == column for other in places) * DOWN + 1
    edges = []
    for step in ordered:
        x, y = places[step.name][0], places[step.name][1] + NODE_HEIGHT // 2
        for left, top in map(places.__getitem__, step.needs):
            start, level = left + NODE_WIDTH, top + NODE_HEIGHT // 2
            edges.append(f"M{start} {level}H{x - 46}C{x - 23} {level} {x - 23} {y} {x} {y}")
    width, height = (max(place[axis] for place in places.values()) for axis in (0, 1))
    return Graph(width + NODE_WIDTH + 1, height + NODE_HEIGHT + 1, places, edges)
