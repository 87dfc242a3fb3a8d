"""Routes between the states of one line, and what they cost."""

from itertools import pairwise
from math import dist, inf
from typing import NamedTuple, TypeVar

from intakt.packs.roads.lums.earth import Floats
from intakt.packs.roads.lums.network import Network, Routes
from intakt.packs.roads.lums.states import State

DETOUR = 5.0  # metres: the mean difference between a route and the straight line
CLASS_COST = 3.0  # of starting off the motorways, and of joining or leaving them
TURN_COST = 3.0  # of leaving a way before its end, and of joining one after its start
_Metres = TypeVar("_Metres", float, Floats)


class Passage(NamedTuple):
    """The shortest route from one edge to another."""

    metres: float
    """From the start of the one to the start of the other."""
    edges: tuple[int, ...]
    """Those that follow the first."""
    cost: float
    """Of its turns."""


def longest_route(straight: _Metres) -> _Metres:
    return 2 * straight + 100


class Router:
    def __init__(self, network: Network) -> None:
        self.edges, self._network = network.edges, network
        self._known: dict[int, tuple[float, Routes]] = {}
        self._passages: dict[tuple[int, int], Passage] = {}

    def start_cost(self, state: State) -> float:
        return CLASS_COST * (not self.edges[state.edge].is_motorway)

    def cost(self, origin: State, target: State) -> float:
        """That of an exponential difference between the route and the straight line, and of the forks taken."""
        straight = dist(origin.point, target.point)
        limit = longest_route(straight)
        if origin.edge == target.edge and origin.along <= target.along:
            metres, turns = target.along - origin.along, 0.0
        else:
            left, entered = self.edges[origin.edge], self.edges[target.edge]
            metres = left.metres - origin.along + target.along
            if metres > limit or not (route := self._routes(left.end, limit).get(entered.start)):
                return inf
            metres += route[0]
            turns = route[2] + self._network.fork_costs[target.edge]
            turns += CLASS_COST * (left.is_motorway != entered.is_motorway)
        return turns + abs(metres - straight) / DETOUR if metres <= limit else inf

    def between(self, origin: State, target: State) -> list[tuple[int, float]]:
        """The edges of a route that has a cost, and the metres on each."""
        if origin.edge == target.edge and origin.along <= target.along:
            return [(origin.edge, target.along - origin.along)]
        whole = ((number, self.edges[number].metres) for number in self._through(origin.edge, target.edge))
        return [(origin.edge, self.edges[origin.edge].metres - origin.along), *whole, (target.edge, target.along)]

    def passage(self, origin: int, target: int, limit: float) -> Passage | None:
        """There may be none if more than `limit` metres lie between the two edges."""
        if known := self._passages.get((origin, target)):
            return known
        if not (route := self._routes(self.edges[origin].end, limit).get(self.edges[target].start)):
            return None
        edges = (*self._through(origin, target), target)
        cost = sum(self._turn_cost(*turn) for turn in pairwise((origin, *edges)))
        passage = self._passages[origin, target] = Passage(self.edges[origin].metres + route[0], edges, cost)
        return passage

    def _turn_cost(self, origin: int, target: int) -> float:
        """Mappers draw a way along the through road, so a link tends to stay on it past a junction."""
        left, entered = self.edges[origin], self.edges[target]
        if left.way_id == entered.way_id:
            return 0.0 if left.forward == entered.forward else 2 * TURN_COST
        cost = TURN_COST * ((not left.closes_way) + (not entered.opens_way))
        return cost + CLASS_COST * (left.is_motorway != entered.is_motorway) + self._network.fork_costs[target]

    def _through(self, origin: int, target: int) -> list[int]:
        start, node, backwards = self.edges[origin].end, self.edges[target].start, []
        while node != start:
            backwards.append(self._known[start][1][node][1])
            node = self.edges[backwards[-1]].start
        return backwards[::-1]

    def _routes(self, origin: int, limit: float) -> Routes:
        known = self._known.get(origin)
        if not known or known[0] < limit:
            limit *= 1.2  # the next gap is about as long
            known = self._known[origin] = limit, self._network.routes(origin, limit)
        return known[1]
