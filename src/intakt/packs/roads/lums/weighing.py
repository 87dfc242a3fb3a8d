"""Chooses among the likeliest paths of a noisy line, by what a chain of single points cannot see.

That is where in their ways its ends lie, and its pace.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import erfc, exp, inf, log, pi, prod, sqrt
from typing import NamedTuple

import numpy as np

from intakt.packs.roads.lums.candidates import Candidate
from intakt.packs.roads.lums.earth import Floats
from intakt.packs.roads.lums.network import Network
from intakt.packs.roads.lums.pace import fitted_pace
from intakt.packs.roads.lums.states import NOISE, RADIUS, State

WHOLE_ODDS = 0.3  # that a line was cut at the ends of ways, against with no regard to them
MIXED_ODDS = 0.005  # that an end of the second kind is at the end of a way all the same
LAST_WAY_ODDS = 10.0  # that a line ends on a way with which a motorway or ramp ends or merges, against on any other
ONE_WAY_ODDS = 0.5  # that a link lies within a single way, which mappers split at every bridge and change of lanes
LONGER_ODDS = 0.002  # that the last gap of an evenly paced line is longer than the others
SLIGHT = 3 * NOISE  # the metres of a way that noise alone can add to a line, or take from it
_NEARLY_RIGHT = 0.9  # the worth of a path that is wrong only in such slight ways
_NEGLIGIBLE = 1e-3  # of the best path's likelihood


class _Place(NamedTuple):
    """A normal estimate of the metres from one end of a path to an end of the line, cut off at two limits."""

    mean: float
    deviation: float
    least: float = -inf
    most: float = inf

    def density(self, metres: float) -> float:
        normal = exp(-(((metres - self.mean) / self.deviation) ** 2) / 2) / (self.deviation * sqrt(2 * pi))
        return normal * (self.least <= metres <= self.most)

    def between(self, low: float, high: float) -> float:
        low, high = ((limit - self.mean) / self.deviation for limit in (max(low, self.least), min(high, self.most)))
        return max(erfc(-high / sqrt(2)) - erfc(-low / sqrt(2)), 0) / 2

    def within(self, metres: float) -> float:
        """The likeliest place in the first so many metres."""
        return min(max(min(max(self.mean, self.least), self.most), 0), metres)


class _Weighed(NamedTuple):
    pieces: list[tuple[int, float]]
    ways: dict[int, float]
    """For each, the chance that the line covers it only slightly."""
    clear_ways: frozenset[int]
    """Those that seem to be covered more than slightly."""
    whole: float
    """The likelihood that this is the path, and that the line was cut at the ends of ways."""
    anywhere: float
    """The same, but that it was cut with no regard to them."""


def likeliest(
    paths: Sequence[Candidate], points: Floats, numbers: list[int], thinned: list[State], network: Network
) -> list[tuple[int, float]]:
    """The edges of the best path, and the metres that the line covers of each.

    `numbers` are those of the points that the paths pass. `thinned` are the states of the point before the last, if
    that was too close to it for the search. It still tells which branch the line ends on.
    """
    weighed = [
        _weighed(path.edges, *ends, network)
        for path, ends in zip(paths, _ends(paths, points, numbers, thinned, network), strict=True)
    ]
    least = _NEGLIGIBLE * max(path.whole + path.anywhere for path in weighed)
    likely = [path for path in weighed if path.whole + path.anywhere >= least]
    return max(likely, key=lambda path: (_support(path, likely), path.whole + path.anywhere)).pieces


def _ends(
    paths: Sequence[Candidate], points: Floats, numbers: list[int], thinned: list[State], network: Network
) -> Iterator[tuple[_Place, _Place, float]]:
    """Where the first and the last point lie along each path, and the likelihood of all but that."""
    placed = [_placed(path, thinned, network) for path in paths]
    along, costs = np.array([along for along, _ in placed]), np.array([cost for _, cost in placed])
    starts, deviation, lasts = along[:, 0], NOISE, along[:, -1]
    earliest, latest = lasts - inf, lasts + inf
    # The last gap is whatever remained of the line, so it has no part in the pace, and is no longer than it.
    paced = np.array([*numbers[:-1], numbers[-1] - 1] if thinned else numbers[:-1])
    if pace := fitted_pace(points[paced], paced, [path.edges for path in paths], along[:, :-1], NOISE, network):
        starts, deviation = pace.starts, pace.deviation
        costs = pace.costs + [path.turns + _aside(path.last, network)[1] for path in paths]
        before = starts + pace.paces * (numbers[-1] - 1)
        fits = (lasts > before - SLIGHT) & (lasts < before + pace.paces + SLIGHT)
        if fits[(costs - log(LONGER_ODDS) * ~fits).argmin()]:
            earliest, latest = before - deviation, before + pace.paces + deviation
    rows = np.column_stack([starts, lasts, earliest, latest, np.exp(costs.min() - costs)]).tolist()
    return ((_Place(start, deviation), _Place(last, NOISE, low, high), odds) for start, last, low, high, odds in rows)


def _support(path: _Weighed, paths: list[_Weighed]) -> float:
    """The likelihood that the path is right. If the line was cut anywhere, ways that it barely enters may differ."""
    support = 0.0
    for other in paths:
        if other.ways.keys() == path.ways.keys():
            support += other.whole + other.anywhere
        elif path.clear_ways <= other.ways.keys():
            left_out = (slight for way, slight in other.ways.items() if way not in path.ways)
            support += _NEARLY_RIGHT * other.anywhere * prod(left_out)
    return support


def _placed(path: Candidate, thinned: list[State], network: Network) -> tuple[list[float], float]:
    """Each point's metres along the path, as if it ran straight on at its ends, and the cost without those metres."""
    along, cost, outer = list(path.along), path.cost, {0: path.first, -1: path.last}
    if thinned:
        lengths = (network.edges[number].metres for number in path.edges)
        offsets = dict(zip(path.edges, accumulate(lengths, initial=0.0), strict=False))
        far = path.last._replace(cost=(RADIUS / NOISE) ** 2 / 2)
        state = next((state for state in thinned if state.edge in offsets), far)
        along.insert(-1, offsets[state.edge] + state.along)
        cost += state.cost
        if state.edge == path.last.edge:
            outer[-2] = state
    for at, state in outer.items():
        beyond, aside = _aside(state, network)
        along[at] += beyond
        cost += aside - state.cost
    return along, cost


def _aside(state: State, network: Network) -> tuple[float, float]:
    """How far its point lies past an end of its edge, and the cost of the rest of its distance."""
    beyond = network.beyond(state.edge, state.along, state.point)
    return beyond, state.cost - (beyond / NOISE) ** 2 / 2


def _weighed(edges: Sequence[int], start: _Place, last: _Place, likelihood: float, network: Network) -> _Weighed:
    """`start` and `last` are both measured from the start of the edges."""
    metres = [network.edges[number].metres for number in edges]
    total = sum(metres)
    end = _Place(total - last.mean, last.deviation, total - last.most, total - last.least)
    whole, anywhere = _likelihoods_of_ends(edges, start, end, network)
    if network.edges[edges[-1]].way_id in network.last_ways:
        likelihood *= LAST_WAY_ODDS
    if network.edges[edges[0]].way_id == network.edges[edges[-1]].way_id:
        likelihood *= ONE_WAY_ODDS
    head, tail = start.within(metres[0]), end.within(metres[-1])
    metres[0] -= head
    metres[-1] -= tail
    pieces = list(zip(edges, metres, strict=True))
    covered: dict[int, float] = defaultdict(float)
    for number, length in pieces:
        covered[network.edges[number].way_id] += length
    clear = frozenset(way for way, length in covered.items() if length >= SLIGHT)
    slight = {way: float(way not in clear) for way in covered}
    for number, place in ((edges[0], start), (edges[-1], end)):
        way = network.edges[number].way_id
        if network.way_metres[way] >= SLIGHT:
            slight[way] = erfc((covered[way] - SLIGHT) / place.deviation / sqrt(2)) / 2
    return _Weighed(pieces, slight, clear, likelihood * whole, likelihood * anywhere)


def _likelihoods_of_ends(edges: Sequence[int], start: _Place, end: _Place, network: Network) -> tuple[float, float]:
    """A source cuts its links at the ends of ways or with no regard to them, so each end tells of the other."""
    whole, anywhere = WHOLE_ODDS, 1.0
    for number, place in ((edges[0], start), (edges[-1] ^ 1, end)):
        edge = network.edges[number]
        at_end = edge.opens_way * place.density(0)
        inside = place.between(0, edge.metres)
        whole *= at_end
        # Each way is as likely to hold an end, so any one place on a long way is less likely.
        anywhere *= inside / max(network.way_metres[edge.way_id], 0.01) + MIXED_ODDS * at_end
    return whole, anywhere
