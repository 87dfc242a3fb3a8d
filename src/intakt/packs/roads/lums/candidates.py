"""Finds the few likeliest paths of a noisy line, where Viterbi's algorithm finds only one."""

from collections import defaultdict
from collections.abc import Iterable
from math import dist, inf
from operator import itemgetter
from typing import NamedTuple

from intakt.packs.roads.lums.router import DETOUR, Passage, Router, longest_route
from intakt.packs.roads.lums.states import LEAST_NOISE, Layers, State

_KEPT, _BEAM = 16, 10.0  # so many paths are kept, if they cost no more than this above the best
_SLACK = 15.0  # metres by which bends and noise alone make a route differ from the straight line
_STAYING = Passage(0.0, (), 0.0)


class Candidate(NamedTuple):
    cost: float
    """Of its points' distances, its turns and its detours."""
    edges: tuple[int, ...]
    along: tuple[float, ...]
    """Each point's metres from the start of the first edge."""
    first: State
    last: State
    turns: float
    """The part of its cost that does not depend on the points."""


def candidates(layers: Layers, travelled: list[float], router: Router) -> list[Candidate]:
    """The cheapest paths, each by its best states. There are none if the search loses the line.

    `travelled` is the line's length from each layer's point to the next, by way of any that were thinned.
    """
    starts = ((state, router.start_cost(state)) for state in layers[0])
    paths = _cheapest(Candidate(s.cost + cost, (s.edge,), (s.along,), s, s, cost) for s, cost in starts)
    for layer, metres in zip(layers[1:], travelled, strict=True):
        if not (paths := _extended(paths, layer, metres, router)):
            break
    return [path for path in paths if path.along[-1] - path.along[0] > LEAST_NOISE]


def _cheapest(paths: Iterable[Candidate]) -> list[Candidate]:
    return sorted(paths, key=itemgetter(0))[:_KEPT]


def _extended(paths: list[Candidate], layer: list[State], travelled: float, router: Router) -> list[Candidate]:
    """Paths that have come to the same place share the route from there."""
    by_place: dict[tuple[int, float], list[Candidate]] = defaultdict(list)
    for path in paths:
        by_place[path.last.edge, path.last.along].append(path)
    straight = dist(paths[0].last.point, layer[0].point)
    limit, bound = longest_route(straight), inf
    extended: dict[tuple[int, ...], Candidate] = {}
    for state in layer:
        if paths[0].cost + state.cost > bound:
            break
        for (edge, along), arrived in by_place.items():
            if arrived[0].cost + state.cost > bound:
                break
            if edge == state.edge and along <= state.along:
                passage = _STAYING
            else:
                # A longer route would cost more than the bound allows.
                longest = min(limit, travelled + _SLACK + DETOUR * (bound - arrived[0].cost - state.cost))
                between = longest - (router.edges[edge].metres - along) - state.along
                if between < 0 or not (found := router.passage(edge, state.edge, between)):
                    continue
                passage = found
            if (metres := passage.metres - along + state.along) > limit:
                continue
            step = state.cost + passage.cost + max(max(straight - metres, metres - travelled) - _SLACK, 0) / DETOUR
            bound = min(bound, arrived[0].cost + step + _BEAM)
            for path in arrived:
                if (cost := path.cost + step) > bound:
                    break
                edges = path.edges + passage.edges
                if (rival := extended.get(edges)) is None or cost < rival.cost:
                    passed = (*path.along, path.along[-1] + metres)
                    extended[edges] = Candidate(cost, edges, passed, path.first, state, path.turns + passage.cost)
    return _cheapest(path for path in extended.values() if path.cost <= bound)
