"""A road shows how far a point is off to the side, but only its neighbours show how far it is ahead or behind."""

from collections.abc import Sequence
from math import exp, pi, sqrt
from typing import NamedTuple

import numpy as np

from intakt.packs.roads.lums.earth import Floats, Integers, lengths
from intakt.packs.roads.lums.network import Network

PACED_POINTS = 12  # more add nothing, and a pace seldom holds for long
ROUND_PACES = (50, 25, 10)  # a line is mostly resampled at a multiple of one of these, in metres
LONGEST_ROUND = 100  # and seldom at more than this
ROUND_ODDS = 3.0  # of such a pace, against any other


def paced_start(points: Floats, noise: float) -> Floats:
    """The first point, where the pace of the next ones puts it if they are evenly spaced but for noise.

    The last gap is left out, since it is whatever remained of the line.
    """
    start: Floats = points[0]
    steps = np.diff(points[:-1][:PACED_POINTS], axis=0)
    gaps, freedom = lengths(steps), len(steps) - 1
    if freedom < 1:
        return start
    travelled = np.append(0, gaps.cumsum())
    counts = np.arange(len(travelled)) - len(gaps) / 2
    ahead = travelled - travelled.mean() - counts * (counts @ travelled) / (counts @ counts)
    is_even = ahead @ ahead / noise**2 <= freedom + 4 * sqrt(2 * freedom)  # chi-squared, at four standard deviations
    return np.asarray(start - ahead[0] * steps[0] / gaps[0]) if is_even else start


class Pace(NamedTuple):
    """How each of several paths passes evenly spaced points."""

    starts: Floats
    """The metres along it of the first point."""
    paces: Floats
    deviation: float
    """Of a start."""
    costs: Floats
    """Of the points' distances from where that puts them."""


def fitted_pace(
    points: Floats, numbers: Integers, paths: Sequence[Sequence[int]], along: Floats, noise: float, network: Network
) -> Pace | None:
    """None if the points, which have these numbers, are not evenly spaced along the path that fits them best.

    `along` has a row for each path, with a first guess of each point's metres. On a tight bend it may be far out, so
    each point is measured again from where the first fit puts it.
    """
    if len(numbers) < 2:
        return None
    counts = numbers - numbers.mean()
    spread = float(counts @ counts)

    def evenly(along: Floats) -> Floats:
        return np.asarray(along.mean(axis=1)[:, None] + (along @ counts / spread)[:, None] * counts)

    even = evenly(along)
    places, headings = network.places(paths, even)
    offsets = points - places
    ahead = (offsets * headings).sum(axis=2)
    along = even + ahead
    even = evenly(along)
    squares, freedom = ((along - even) ** 2).sum(axis=1) / noise**2, len(numbers) - 2
    costs = (squares + ((offsets**2).sum(axis=2) - ahead**2).sum(axis=1) / noise**2) / 2
    if squares[best := costs.argmin()] > freedom + 4 * sqrt(2 * freedom) + 3:  # chi-squared, once in a thousand
        return None
    paces, deviation = along @ counts / spread, noise / sqrt(spread)
    for step in (step for step in ROUND_PACES if step > 4 * deviation):  # finer ones fit any gaps
        pace = round(min(paces[best], LONGEST_ROUND) / step) * step
        # Is this round pace likelier than all the others that are nearest to it?
        if ROUND_ODDS * step * exp(-(((paces[best] - pace) / deviation) ** 2) / 2) > deviation * sqrt(2 * pi):
            starts, costs = even.mean(axis=1) + pace * counts[0], costs + ((paces - pace) / deviation) ** 2 / 2
            return Pace(starts, np.full(len(paths), pace), noise / sqrt(len(numbers)), costs)
    return Pace(even[:, 0], paces, noise * sqrt(1 / len(numbers) + counts[0] ** 2 / spread), costs)
