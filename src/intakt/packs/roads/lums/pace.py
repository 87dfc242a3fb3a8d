"""A road shows how far a point is off to the side, but only its neighbours show how far it is ahead or behind."""

from math import exp, pi, sqrt

import numpy as np

from intakt.packs.roads.lums.earth import Floats, Integers, lengths

PACED_POINTS = 12  # more add nothing, and a pace seldom holds for long
ROUND_PACES = (10, 25)  # a line is mostly resampled at a multiple of one of these, in metres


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


def fitted_pace(along: Floats, numbers: Integers, costs: Floats, noise: float) -> tuple[Floats, float, Floats]:
    """Where each path has the first point, the deviation of that, and the costs with those of the pace added.

    `along` has a row for each path: the metres at which it passes the points with these numbers. A line that no path
    passes at an even pace gains nothing.
    """
    freedom = len(numbers) - 2
    if freedom < 1:
        return along[:, 0], noise, costs
    counts = numbers - numbers.mean()
    spread = float(counts @ counts)
    means, paces = along.mean(axis=1), along @ counts / spread
    ahead = along - means[:, None] - paces[:, None] * counts
    squares = (ahead**2).sum(axis=1) / noise**2
    if squares.min() > freedom + 3 * sqrt(2 * freedom):  # chi-squared, at three standard deviations
        return along[:, 0], noise, costs
    costs = costs + squares / 2
    best, deviation = float(paces[costs.argmin()]), noise / sqrt(spread)
    for step in ROUND_PACES:
        pace = round(best / step) * step
        # Is this round pace likelier than all the others that are nearest to it?
        if step * exp(-(((best - pace) / deviation) ** 2) / 2) > deviation * sqrt(2 * pi):
            return means + pace * counts[0], noise / sqrt(len(numbers)), costs + ((paces - pace) / deviation) ** 2 / 2
    return means + paces * counts[0], noise * sqrt(1 / len(numbers) + counts[0] ** 2 / spread), costs
