"""Chooses among the likeliest paths of a noisy line, by what a chain of single points cannot see.

That is where in their ways its ends lie, and its pace.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from math import erfc, exp, pi, prod, sqrt
from typing import NamedTuple

import numpy as np

from intakt.packs.roads.lums.candidates import Candidate
from intakt.packs.roads.lums.network import Network
from intakt.packs.roads.lums.pace import fitted_pace
from intakt.packs.roads.lums.states import NOISE, RADIUS, State

WHOLE_ODDS = 0.3  # that a line was cut at the ends of ways, against with no regard to them
MIXED_ODDS = 0.005  # that an end of the second kind is at the end of a way all the same
LAST_WAY_ODDS = 8.0  # that a line ends on a way where the motorway does, against on any other
SLIGHT = 3 * NOISE  # the metres of a way that noise alone can add to a line, or take from it
_NEARLY_RIGHT = 0.9  # the worth of a path that is wrong only in such slight ways
_NEGLIGIBLE = 1e-3  # of the best path's likelihood


class _Place(NamedTuple):
    """A normal estimate of the metres from a path's outer end to the line's."""

    mean: float
    deviation: float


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
    paths: Sequence[Candidate], numbers: list[int], thinned: list[State], network: Network
) -> list[tuple[int, float]]:
    """The edges of the best path, and the metres that the line covers of each.

    `numbers` are those of the points that the paths pass. `thinned` are the states of the point before the last, if
    that was too close to it for the search. It still tells which branch the line ends on.
    """
    placed = [_placed(path, thinned, network) for path in paths]
    along, costs = np.array([along for along, _ in placed]), np.array([cost for _, cost in placed])
    # The last gap is whatever remained of the line, so it has no part in the pace.
    paced = [*numbers[:-1], numbers[-1] - 1] if thinned else numbers[:-1]
    starts, deviation, costs = fitted_pace(along[:, :-1], np.array(paced), costs, NOISE)
    likelihoods = np.exp(costs.min() - costs)
    weighed = [
        _weighed(path.edges, _Place(start, deviation), end, likelihood, network)
        for path, start, end, likelihood in zip(
            paths, starts.tolist(), along[:, -1].tolist(), likelihoods.tolist(), strict=True
        )
    ]
    least = _NEGLIGIBLE * max(path.whole + path.anywhere for path in weighed)
    likely = [path for path in weighed if path.whole + path.anywhere >= least]
    return max(likely, key=lambda path: (_support(path, likely), path.whole + path.anywhere)).pieces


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
        beyond = network.beyond(state.edge, state.along, state.point)
        along[at] += beyond
        cost -= (beyond / NOISE) ** 2 / 2
    return along, cost


def _weighed(edges: Sequence[int], start: _Place, last: float, likelihood: float, network: Network) -> _Weighed:
    """`last` is the last point's metres along the edges."""
    metres = [network.edges[number].metres for number in edges]
    end = _Place(sum(metres) - last, NOISE)
    whole, anywhere = _likelihoods_of_ends(edges, start, end, network)
    if network.edges[edges[-1]].way_id in network.last_ways:
        likelihood *= LAST_WAY_ODDS
    head, tail = min(max(start.mean, 0), metres[0]), min(max(end.mean, 0), metres[-1])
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
    for number, (mean, deviation) in ((edges[0], start), (edges[-1] ^ 1, end)):
        edge = network.edges[number]
        at_end = edge.opens_way * exp(-((mean / deviation) ** 2) / 2) / (deviation * sqrt(2 * pi))
        inside = (erfc((mean - edge.metres) / deviation / sqrt(2)) - erfc(mean / deviation / sqrt(2))) / 2
        whole *= at_end
        # Each way is as likely to hold an end, so any one place on a long way is less likely.
        anywhere *= inside / max(network.way_metres[edge.way_id], 0.01) + MIXED_ODDS * at_end
    return whole, anywhere
