"""How far each key can move, with the others following it, before the fit is clearly worse.

These are intervals of the profile likelihood. Unlike those from the curvature at the best point,
they hold along a curved valley, at a bound, and where a key acts only through its square.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from oamlink.channels.field import Floats
from oamlink.core.errors import InputError
from oamlink.study.fit.least_squares import Point, Problem

_LONGEST_STRIDE, _MOST_STRIDES = 0.15, 16
# A key is lost among the others if its interval is this many times that for it alone, and is also
# this share of its range.
_LOOSER, _WIDE = 10, 0.1


@dataclass(frozen=True, eq=False)
class Region:
    """The points whose cost is at most `allowed` over the best's.

    `minima` are those in it, best first, and `points` are all that were met in it.
    """

    minima: list[Point]
    points: list[Point]
    allowed: float
    low: Floats
    high: Floats

    @classmethod
    def around(
        cls, problem: Problem, minima: list[Point], allowed: float, advance: Callable[[], object]
    ) -> Self:
        """Follow each key outwards, both ways, from the furthest point that is known to fit."""
        least = minima[0].cost
        inside = [point for point in minima if point.cost <= least + allowed]
        points, limits = list(inside), np.zeros((2, len(minima[0].x)))
        for key in range(limits.shape[1]):
            for side, sign in enumerate((-1, 1)):
                walk = _Walk(problem, key, sign, least, allowed)
                limits[side, key] = walk.limit(inside, points)
            advance()
        met = np.array([point.x for point in points])
        low, high = np.minimum(limits[0], met.min(0)), np.maximum(limits[1], met.max(0))
        return cls(inside, points, allowed, low, high)

    @property
    def best(self) -> Point:
        """The point of least cost."""
        return self.minima[0]

    @property
    def outermost(self) -> list[Point]:
        """For each key, the points that fit with its least and with its greatest value."""
        places = np.array([point.x for point in self.points])
        return [self.points[at] for at in sorted({*places.argmin(0), *places.argmax(0)})]

    def furthest_along(self, problem: Problem, slopes: Floats) -> list[Floats]:
        """Where a figure with these slopes would be least and greatest, if those places fit."""
        way = _covariance(self.best, self.allowed) @ slopes
        way /= np.sqrt(slopes @ way) or 1
        ends = (np.clip(self.best.x + sign * way, 0, 1) for sign in (-1, 1))
        return [x for x in ends if problem.cost(x) <= self.best.cost + 1.3 * self.allowed]

    @property
    def unseen(self) -> list[int]:
        """The keys on which the residuals hardly depend, anywhere in their ranges."""
        return np.flatnonzero((self._alone > 0.5) & (self.high - self.low > 0.9)).tolist()

    @property
    def traded(self) -> list[list[int]]:
        """Groups of keys of which one can make up for another, along a valley."""
        covariance = _covariance(self.best, self.allowed)
        widths = np.sqrt(covariance.diagonal())
        is_lost = np.minimum(widths, self.high - self.low) > np.maximum(
            _LOOSER * self._alone, _WIDE
        )
        linked = (np.abs(covariance) > 0.3 * np.outer(widths, widths)) & np.outer(is_lost, is_lost)
        count, labels = connected_components(linked)
        groups = [np.flatnonzero(is_lost & (labels == label)).tolist() for label in range(count)]
        return [group for group in groups if group]

    @property
    def rivals(self) -> list[Point]:
        """The other minima that fit as well, and differ by more than a move along a valley."""
        reach = 3 * np.sqrt(_covariance(self.best, self.allowed).diagonal())
        reach[[key for group in self.traded for key in group] + self.unseen] = np.inf
        kept = [self.best]
        for point in self.minima[1:]:
            if all(np.any(np.abs(point.x - other.x) > reach) for other in kept):
                kept.append(point)
        return kept[1:]

    @property
    def alternatives(self) -> list[Point]:
        """The rivals, and for each open question the point that fits furthest from the best."""
        questions = self.traded + [[key] for key in self.unseen]
        furthest = [
            max(self.points, key=lambda point: float(np.abs(point.x - self.best.x)[keys].max()))
            for keys in questions
        ]
        return [point for point in furthest if point is not self.best] + self.rivals

    @property
    def _alone(self) -> Floats:
        """Half of each key's interval, if the others were known."""
        return np.asarray((np.sum(self.best.slopes**2, 0) / self.allowed + 1e-6) ** -0.5)


def _covariance(point: Point, allowed: float) -> Floats:
    """Scaled so that its diagonal has the squares of the intervals' halves, of at most a range."""
    curvature = point.slopes.T @ point.slopes / allowed + np.eye(len(point.x))
    return np.asarray(np.linalg.inv(curvature), float)


@dataclass(frozen=True, eq=False)
class _Walk:
    """Along one `key`, in the direction of `sign`, until the cost is `allowed` over the `least`."""

    problem: Problem
    key: int
    sign: int
    least: float
    allowed: float

    def limit(self, minima: list[Point], points: list[Point]) -> float:
        """Where it ends. The points on the way that fit are added to `points`."""
        key, sign = self.key, self.sign
        inside = max(minima, key=lambda point: sign * point.x[key])
        column = _covariance(inside, self.allowed)[key]
        way, stride = column / column[key], min(np.sqrt(column[key]), _LONGEST_STRIDE)
        furthest = max(points, key=lambda point: sign * point.x[key])
        if sign * (furthest.x[key] - inside.x[key]) > 2 * stride:
            inside, way = furthest, np.eye(len(way))[key]
        outside: Point | None = None
        for _ in range(_MOST_STRIDES):
            if sign * (inside.x[key] - 0.5) > 0.5 - 1e-6:
                return 0.5 + sign / 2
            point = self._settled(np.clip(inside.x + sign * stride * way, 0, 1), inside)
            height, moved = self._height(point), point.x - inside.x
            if height <= 1.15:
                points.append(point)
            if abs(height - 1) <= 0.15:
                rise = max(height - self._height(inside), 0.3)
                return float(np.clip(point.x[key] + moved[key] * (1 - height) / rise, 0, 1))
            if height < 1:
                inside, way = point, moved / moved[key]
            else:
                outside = point
            if outside is None:
                stride = min(stride * min(1 / max(height, 0.1), 2), _LONGEST_STRIDE)
            else:
                below, above = self._height(inside), self._height(outside)
                share = np.clip((1 - below) / (above - below), 0.1, 0.9)
                stride = share * abs(outside.x[key] - inside.x[key])
        return float(outside.x[key] if outside else 0.5 + sign / 2)

    def _height(self, point: Point) -> float:
        """0 at the best point and 1 at the limit. It grows evenly where the problem is linear."""
        return float(np.sqrt(max(point.cost - self.least, 0) / self.allowed))

    def _settled(self, x: Floats, near: Point) -> Point:
        """The best point with the key as it is at `x`. The slopes `near` it tell if `x` is that."""
        try:
            point = replace(near, x=x, residuals=self.problem.residuals(x))
        except InputError:
            return replace(near, x=x, residuals=near.residuals + np.inf)
        others = np.delete(near.slopes, self.key, 1)
        gain = np.sum((others @ np.linalg.lstsq(others, point.residuals)[0]) ** 2)
        if gain < 0.1 * self.allowed and self._height(point) < 1.5:
            return point
        return self.problem.descend(x, self.key, most_steps=10)
