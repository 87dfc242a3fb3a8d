"""Roads as a directed graph. An edge is the stretch of one way between two junctions, in one direction."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import chain
from math import log
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from intakt.packs.roads.lums.earth import Floats, Integers, in_space, lengths
from intakt.packs.roads.lums.ways import vertices

_MARK_METRES = 40.0  # the index holds a mark at least this often along each segment


class Edge(NamedTuple):
    way_id: int
    forward: bool
    """Whether it runs in the order of the way's nodes."""
    start: int
    end: int
    metres: float
    opens_way: bool
    closes_way: bool
    is_motorway: bool


Routes = dict[int, tuple[float, int, float]]
"""For each node that was reached: the metres to it, the last edge on the way there, and the cost of its forks."""


class Network:
    def __init__(self, roads: pl.DataFrame) -> None:
        """`roads` is as `ways_near` gives it."""
        nodes = roads["nodes"].explode(empty_as_null=False).to_numpy()
        way = np.repeat(np.arange(roads.height), roads["nodes"].list.len().to_numpy())
        _, node_numbers, uses = np.unique(nodes, return_inverse=True, return_counts=True)
        opens, closes = np.diff(way, prepend=-1) != 0, np.diff(way, append=-1) != 0
        is_junction = opens | closes | (uses[node_numbers] > 1)
        firsts, lasts = np.flatnonzero(is_junction & ~closes), np.flatnonzero(is_junction & ~opens)

        # Segments join consecutive nodes. Stretch n is edge 2n in the order of the nodes, and edge 2n + 1 against it.
        places, tails = in_space(vertices(roads)), np.flatnonzero(~closes)
        self._tails, self._spans = places[tails], places[tails + 1] - places[tails]
        self._metres = lengths(self._spans)
        self._stretch = np.searchsorted(firsts, tails, side="right") - 1
        self._before = _earlier_in_group(self._metres, self._stretch)
        self._totals = (self._before + self._metres)[np.searchsorted(tails, lasts - 1)]
        self._allowed = roads.select("forward", "backward").to_numpy()[way[firsts]]
        self.ends = np.stack([places[firsts], places[lasts]], axis=1).reshape(-1, 3)
        """Where each edge starts, and so where its opposite ends."""

        self._segments = np.stack([np.searchsorted(tails, firsts), np.searchsorted(tails, lasts - 1)])
        self._directions = self._spans / np.maximum(self._metres, 1e-12)[:, None]
        self._running = self._metres.cumsum() - self._metres
        self._headings = self._directions[self._segments.T.ravel()]
        self._headings[1::2] *= -1

        way_ids, is_motorway = (roads[name].to_numpy()[way[firsts]] for name in ("way_id", "is_motorway"))
        columns = way_ids, nodes[firsts], nodes[lasts], self._totals, opens[firsts], closes[lasts], is_motorway
        self.edges: list[Edge] = []
        self.way_metres: dict[int, float] = defaultdict(float)
        for way_id, start, end, metres, first, last, motorway in zip(*(c.tolist() for c in columns), strict=True):
            self.way_metres[way_id] += metres
            self.edges.append(Edge(way_id, True, start, end, metres, first, last, motorway))
            self.edges.append(Edge(way_id, False, end, start, metres, last, first, motorway))
        self.last_ways = frozenset(roads.filter("is_last")["way_id"])
        """Those with which a motorway or ramp ends, or merges into the middle of another way."""
        self._leaving: dict[int, list[tuple[int, float, int]]] = {}
        self.fork_costs: dict[int, float] = {}
        """Of taking each edge at its start, where all the roads of its class are as likely."""
        self._connect({number: self.edges[number] for number in np.flatnonzero(self._allowed).tolist()})
        self._marked, self._index = self._marks()

    def beside(self, points: Floats, radius: float) -> tuple[Integers, Integers, Floats, Floats]:
        """Wherever an edge passes a point: the point's number, the edge, the metres along it, and the distance."""
        found = self._index.query_ball_point(points, radius + _MARK_METRES / 2, return_sorted=False)
        marks = np.fromiter(chain.from_iterable(found), np.int64)
        pairs = np.repeat(np.arange(len(points)), list(map(len, found))) * len(self._metres) + self._marked[marks]
        pairs.sort()
        point, segment = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(self._metres) or 1)

        spans, metres, towards = self._spans[segment], self._metres[segment], points[point] - self._tails[segment]
        share = np.clip((towards * spans).sum(axis=1) / np.maximum(metres**2, 1e-12), 0, 1)
        distance, stretch = lengths(towards - share[:, None] * spans), self._stretch[segment]

        # Only where it comes closest. A loop can do so twice.
        follows = (np.diff(segment) == 1) & (np.diff(point) == 0) & (np.diff(stretch) == 0)
        keep = distance <= radius
        keep[1:] &= ~follows | (distance[1:] < distance[:-1])
        keep[:-1] &= ~follows | (distance[:-1] <= distance[1:])
        row, against = np.nonzero(self._allowed[stretch] & keep[:, None])
        along = (self._before[segment] + share * metres)[row]
        along = np.where(against, self._totals[stretch[row]] - along, along)
        return point[row], 2 * stretch[row] + against, along, distance[row]

    def beyond(self, edge: int, along: float, point: list[float]) -> float:
        """How far a point that is closest to an end of the edge lies past it. Before the start, that is negative."""
        if along < 1e-6:
            return min(float((point - self.ends[edge]) @ self._headings[edge]), 0.0)
        if along > self.edges[edge].metres - 1e-6:
            return max(float((self.ends[edge ^ 1] - point) @ self._headings[edge ^ 1]), 0.0)
        return 0.0

    def places(self, paths: Sequence[Sequence[int]], along: Floats) -> tuple[Floats, Floats]:
        """The points at so many metres along each path of edges, and its heading there. Past its ends it runs straight.

        `along` has a row for each path.
        """
        edges, counts = np.fromiter(chain.from_iterable(paths), np.int64), np.array([len(path) for path in paths])
        totals, lasts = self._totals[edges >> 1], counts.cumsum()[:, None] - 1
        starts, firsts = totals.cumsum() - totals, lasts - counts[:, None] + 1
        along = along + starts[firsts]
        at = np.minimum(np.maximum(starts.searchsorted(along, "right") - 1, firsts), lasts)
        stretch, against = np.divmod(edges[at], 2)
        metres = np.where(against, totals[at] - along + starts[at], along - starts[at])
        first, last = self._segments[:, stretch]
        segment = self._running.searchsorted(self._running[first] + metres, "right") - 1
        segment = np.minimum(np.maximum(segment, first), last)
        directions = self._directions[segment]
        points = self._tails[segment] + (metres - self._before[segment])[..., None] * directions
        return points, directions * (1 - 2 * against)[..., None]

    def routes(self, origin: int, limit: float) -> Routes:
        """The shortest routes from a node, as far as the limit."""
        reached: Routes = {}
        waiting = [(0.0, -1, origin, 0.0)]
        while waiting:
            metres, edge, node, forks = heappop(waiting)
            if node not in reached:
                reached[node] = metres, edge, forks
                for following, more, number in self._leaving.get(node, ()):
                    if metres + more <= limit and following not in reached:
                        heappush(waiting, (metres + more, number, following, forks + self.fork_costs[number]))
        return reached

    def _connect(self, edges: dict[int, Edge]) -> None:
        branches = Counter((edge.start, edge.is_motorway) for edge in edges.values())
        for number, edge in edges.items():
            self._leaving.setdefault(edge.start, []).append((edge.end, edge.metres, number))
            self.fork_costs[number] = log(branches[edge.start, edge.is_motorway])

    def _marks(self) -> tuple[Integers, KDTree]:
        counts = (self._metres // _MARK_METRES).astype(np.int64) + 1
        segment = np.repeat(np.arange(len(counts)), counts)
        share = (np.arange(len(segment)) - (np.cumsum(counts) - counts)[segment] + 0.5) / counts[segment]
        return segment, KDTree(self._tails[segment] + share[:, None] * self._spans[segment])


def _earlier_in_group(values: Floats, groups: Integers) -> Floats:
    """Summed within each group alone, so that no other road can change the last digit of a length."""
    sums = pl.col("values").shift(fill_value=0).cum_sum().over("groups")
    return pl.DataFrame({"values": values, "groups": groups}).select(sums).to_series().to_numpy()
