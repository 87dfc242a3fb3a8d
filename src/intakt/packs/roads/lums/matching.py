"""Matches lines to paths of ways, by the hidden Markov model of Newson and Krumm (2009).

A cost is the negative logarithm of a likelihood, so the best path has the least.
"""

from collections.abc import Iterable
from itertools import groupby, pairwise
from math import dist, inf
from typing import NamedTuple

import numpy as np
import polars as pl

from intakt.packs.roads.lums.candidates import candidates
from intakt.packs.roads.lums.earth import Floats, in_space, lengths
from intakt.packs.roads.lums.network import Network
from intakt.packs.roads.lums.router import Router, longest_route
from intakt.packs.roads.lums.states import LEAST_NOISE, NOISE, RADIUS, Layers, State, beside, with_way_ends
from intakt.packs.roads.lums.ways import ways_near
from intakt.packs.roads.lums.weighing import likeliest

# In metres
SPACING = 25.0  # noise can put closer points in the wrong order
LONGEST_GAP = 5000.0

_BEAM = 30.0  # a state that costs so much more than the best is dropped, unless no path is left without it


class Leg(NamedTuple):
    way_id: int
    forward: bool
    covered: float
    """The metres of the way that the line runs along."""


class UnmatchedError(Exception):
    """Says why a line has no path."""


class _Trail(NamedTuple):
    cost: float
    state: State
    before: "_Trail | None"


def roads_for(lines: Iterable[Floats], ways: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The ways that a path of any of these lines could use."""
    circles = [np.empty((0, 3))]
    for line in lines:
        points = in_space(line)
        kept = _spaced(points)
        gaps = np.minimum(lengths(np.diff(points[kept], axis=0)), LONGEST_GAP)
        widest = np.maximum(np.append(gaps, 0), np.append(0, gaps))
        circles.append(np.column_stack([line[kept], RADIUS + longest_route(widest + 2 * RADIUS) / 2]))
    return ways_near(ways, np.concatenate(circles))


def match(line: Floats, network: Network, *, ends_anywhere: bool = True) -> list[Leg]:
    """The ways along a line of longitudes and latitudes, in the order of travel."""
    points = in_space(line)
    numbers = _spaced(points)
    if lengths(np.diff(points[numbers], axis=0)).max() > LONGEST_GAP:
        raise UnmatchedError(f"two of its points are more than {LONGEST_GAP:,.0f} m apart")
    thinned = [numbers[-1] - 1] if ends_anywhere and numbers[-2] < numbers[-1] - 1 else []
    passing, noise = beside(points[numbers + thinned], network)
    before_last = passing.pop() if thinned else []
    for number, layer in zip(numbers, passing, strict=True):
        if not layer:
            raise UnmatchedError(f"no road is within {RADIUS:.0f} m of its point {number + 1}")
    router = Router(network)
    travelled = np.add.reduceat(lengths(np.diff(points, axis=0)), numbers[:-1]).tolist()
    if ends_anywhere and noise == NOISE and (paths := candidates(passing, travelled, router)):
        return _legs(likeliest(paths, points, numbers, before_last, network), router)
    layers = with_way_ends(passing, points[numbers], noise, network)
    for beam in (_BEAM, inf):
        states = _viterbi(layers, router, beam)
        if len(states) == len(layers):
            return _legs(_driven(states, passing, router), router)
    raise UnmatchedError(f"no road leads on to its point {numbers[len(states)] + 1}, in its direction")


def _spaced(points: Floats) -> list[int]:
    """The numbers of the first point, the last, and those between that keep their distance."""
    places, kept = points.tolist(), [0]
    for number, place in enumerate(places):
        if dist(place, places[kept[-1]]) >= SPACING:
            kept.append(number)
    if len(kept) > 1 and dist(places[kept[-1]], places[-1]) < SPACING:
        kept.pop()
    return [*kept, len(places) - 1]


def _viterbi(layers: Layers, router: Router, beam: float) -> list[State]:
    """The cheapest sequence of states, as far as there is any."""
    starts = (_Trail(s.cost + router.start_cost(s), s, None) for s in layers[0])
    trails = sorted(starts, key=lambda trail: trail.cost)
    for layer in layers[1:]:
        extended, bound = [], inf
        for state in layer:
            if trails[0].cost + state.cost > bound:
                break
            least, best = bound - state.cost, None
            for trail in trails:
                if trail.cost >= least:
                    break
                if (cost := trail.cost + router.cost(trail.state, state)) < least:
                    least, best = cost, trail
            if best:
                extended.append(_Trail(least + state.cost, state, best))
                bound = min(bound, least + state.cost + beam)
        if not extended:
            break
        trails = sorted(extended, key=lambda trail: trail.cost)
    states = []
    last: _Trail | None = trails[0]
    while last:
        states.append(last.state)
        last = last.before
    return states[::-1]


def _driven(states: list[State], passing: Layers, router: Router) -> list[tuple[int, float]]:
    """The edges through the states, and the metres that the line covers of each."""
    pieces = [piece for origin, target in pairwise(states) for piece in router.between(origin, target)]
    # A state at the very end of an edge only touches it.
    driven = [at for at, (_, metres) in enumerate(pieces) if metres > LEAST_NOISE]
    if not driven:
        raise UnmatchedError("it does not run along any road, in its direction")
    covered = [metres for _, metres in pieces]
    covered[0] -= _overhang(states[0], passing[0])
    covered[-1] -= _overhang(states[-1], passing[-1])
    return [(pieces[at][0], covered[at]) for at in range(driven[0], driven[-1] + 1)]


def _legs(pieces: list[tuple[int, float]], router: Router) -> list[Leg]:
    by_way = groupby(pieces, key=lambda piece: (router.edges[piece[0]].way_id, router.edges[piece[0]].forward))
    return [Leg(*way, max(float(sum(metres for _, metres in group)), 0.0)) for way, group in by_way]


def _overhang(end: State, passing: list[State]) -> float:
    """How far the path runs on past the line's last or first point, to reach the end of a way."""
    return min(abs(state.along - end.along) for state in passing if state.edge == end.edge)
