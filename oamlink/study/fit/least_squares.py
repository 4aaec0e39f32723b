"""Bounded least squares from many starts, for any function of a point in the unit cube."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from scipy.optimize import least_squares

from oamlink.channels.field import Floats
from oamlink.core.errors import InputError

Residuals = Callable[[Floats], Floats]

_STEP = 2e-4  # of a range: small enough to be linear, and well over single precision's rounding
_TRIES_PER_KEY, _MOST_IMAGES, _MOST_STEPS = 12, 127, 40
_ROUGH = 1e-2  # of the cost: a step that gains less ends a descent
_IMAGES_TRIED = 3  # at least
_SAME = 0.01  # of a range: minima that are closer than this are one


@dataclass(frozen=True, eq=False)
class Point:
    """A place `x[key]` in the unit cube, its `residuals`, and their `slopes[residual, key]`."""

    x: Floats
    residuals: Floats
    slopes: Floats

    @property
    def cost(self) -> float:
        """The sum of the residuals' squares."""
        return float(self.residuals @ self.residuals)


@dataclass
class _Met(Exception):
    """Ends a descent that has come to a known minimum."""

    point: Point


@dataclass(frozen=True, eq=False)
class Problem:
    """`residuals` in units of their noise, which raise InputError where there is no answer.

    `near` may give a function that is the same close to a point, but is smoother or quicker there.
    """

    residuals: Residuals
    near: Callable[[Floats], Residuals] | None = None

    def cost(self, x: Floats) -> float:
        """The sum of the residuals' squares; infinite where there is no answer."""
        try:
            return float(np.sum(self.residuals(x) ** 2))
        except InputError:
            return np.inf

    def slopes(self, x: Floats, keys: Sequence[int]) -> Floats:
        """`[residual, key]`, by a step towards the middle of each of these keys' ranges."""
        local = self.near(x) if self.near else self.residuals
        here, steps = local(x), np.diag(np.where(x < 0.5, _STEP, -_STEP))
        return np.stack([(local(x + steps[key]) - here) / steps[key, key] for key in keys], 1)

    def descend(
        self,
        start: Floats,
        fixed: int | None = None,
        most_steps: int = _MOST_STEPS,
        known: Sequence[Point] | None = None,
    ) -> Point:
        """The minimum below `start`, with any one key `fixed`, whose slope is then 0.

        It is found to well within the rise of the cost that ends an interval. In a search, which
        gives the minima that are `known`, it is found roughly, and a descent ends on meeting one.
        """
        free = [key for key in range(len(start)) if key != fixed]
        first = self.residuals(start)
        slopes = np.zeros((len(first), len(start)))
        if not free:
            return Point(start, first, slopes)

        def whole(part: Floats) -> Floats:
            x = start.copy()
            x[free] = part
            return x

        def residuals(part: Floats) -> Floats:
            try:
                return self.residuals(whole(part))
            except InputError:  # scipy then takes a shorter step
                return np.full(len(first), np.inf)

        def slopes_at(part: Floats) -> Floats:
            for point in known or ():
                if np.abs(point.x - whole(part)).max() < _SAME:
                    raise _Met(point)
            return self.slopes(whole(part), free)

        try:
            found = least_squares(
                residuals,
                start[free],
                slopes_at,
                bounds=(0, 1),
                ftol=min(_ROUGH, 0.2 / max(float(first @ first), 1)) if known is None else _ROUGH,
                xtol=1e-5,
                gtol=None,
                max_nfev=most_steps,
            )
        except _Met as met:
            return met.point
        slopes[:, free] = found.jac
        return Point(whole(found.x), found.fun, slopes)


def minima(
    problem: Problem,
    guess: Floats,
    zero: Floats,
    starts: int,
    seed: int,
    repeats: Callable[[Point], float],
    advance: Callable[[], object] = lambda: None,
) -> list[Point]:
    """The distinct minima that were found, best first.

    The search descends from the best of many random points about `guess`, for at most `starts`.
    It ends sooner once it has met its least cost as often as `repeats` asks of that point. It then
    tries the point's mirror images about `zero`, since measurements often lose signs.
    """
    found: list[Point] = []
    for start in _best_first(problem, _scattered(guess, starts, seed))[:starts]:
        found.append(problem.descend(start, known=found))
        found.sort(key=lambda point: point.cost)
        advance()
        times = sum(point.cost <= 1.05 * found[0].cost + 1 for point in found)
        if times > 1 and times >= repeats(found[0]):
            break
    if not found:
        problem.residuals(np.clip(guess, 0, 1))  # which says why there is no answer
    for start in _mirrored(problem, found[0], zero):
        found.append(problem.descend(start, known=found))
    return distinct(found)


def _scattered(guess: Floats, starts: int, seed: int) -> Floats:
    """Points all over the cube, and more of them near the guess, since faults are often small."""
    count = max(_TRIES_PER_KEY * len(guess), 2 * starts)
    anywhere = np.random.default_rng(seed).uniform(size=(count, len(guess)))
    reach = np.resize([1, 0.5, 1, 0.2], count)[:, None]
    return np.asarray(reach * anywhere + (1 - reach) * np.clip(guess, 0, 1))


def _best_first(problem: Problem, points: Sequence[Floats] | Floats) -> list[Floats]:
    costs = np.array([problem.cost(point) for point in points])
    return [points[index] for index in np.argsort(costs, kind="stable") if costs[index] < np.inf]


def _mirrored(problem: Problem, best: Point, zero: Floats) -> list[Floats]:
    """The most promising of a point's images, with some keys' signs changed."""
    image = 2 * zero - best.x
    keys = np.flatnonzero((image >= 0) & (image <= 1) & (np.abs(image - best.x) > _SAME))
    images = [
        np.where(np.isin(range(len(image)), some), image, best.x)
        for some in islice(_subsets(keys.tolist()), _MOST_IMAGES)
    ]
    # A twin may lie some way from an image, so each is judged by what a descent could not mend.
    mendable = np.linalg.qr(best.slopes)[0]
    left = []
    for x in images:
        with suppress(InputError):
            residuals = problem.residuals(x)
            left.append((residuals @ residuals - np.sum((residuals @ mendable) ** 2), x))
    left.sort(key=lambda pair: pair[0])
    as_good = sum(cost < 1.05 * best.cost + 10 for cost, _ in left)
    return [x for _, x in left[: max(as_good, _IMAGES_TRIED)]]


def _subsets(keys: list[int]) -> Iterator[tuple[int, ...]]:
    """Those with nearly all or nearly none of the keys come first."""
    for size in sorted(range(1, len(keys) + 1), key=lambda size: min(size, len(keys) - size)):
        yield from combinations(keys, size)


def distinct(points: list[Point]) -> list[Point]:
    """Best first, and without those that are next to a better one."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda point: point.cost):
        if all(np.abs(point.x - other.x).max() > _SAME for other in kept):
            kept.append(point)
    return kept
