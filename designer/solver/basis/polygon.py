"""Geometry of an outline: its symmetry, where to cut it, and quadrature along its edges."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from oamlink.designer.cell.geometry import Points, Real, area_of, without_repeats
from oamlink.designer.solver.heights import Index

_ROUNDING = 1e-9  # of a period
_NARROWEST = 0.06  # of the outline's extent: cuts that lie closer together become one
_MOST_CUTS = 4  # along each axis

gauss = lru_cache(maxsize=256)(legendre.leggauss)


def tidy(outline: Points) -> Points:
    """The same polygon, anticlockwise and with no vertex given twice."""
    outline = without_repeats(outline)
    return outline if area_of(outline) > 0 else outline[::-1]


def has_two_mirrors(rings: list[Points]) -> bool:
    """Whether the vertices of an outline and its holes are their own mirror images in both axes."""
    images = (image for ring in rings for image in (ring.conj()[::-1], -ring.conj()[::-1]))
    return all(any(_coincide(image, ring) for ring in rings) for image in images)


def _coincide(first: Points, second: Points) -> bool:
    first = np.roll(first, -np.argmin(np.abs(first - second[0])))
    return len(first) == len(second) and bool(np.abs(first - second).max() <= _ROUNDING)


def cuts(rings: list[Points]) -> tuple[Real, Real]:
    """The x and the y of lines through the inner corners, with the outline's limits at each end.

    The field bends sharply round an inner corner, which no single polynomial can follow. The
    pieces between these lines are convex, or nearly so.
    """
    outline, corners = rings[0], np.concatenate([_inner_corners(ring) for ring in rings])
    if has_two_mirrors(rings):  # a round hole has no corners to start from
        corners = np.concatenate([corners, corners.conj(), -corners, -corners.conj()])
    return _merged(corners.real, outline.real), _merged(corners.imag, outline.imag)


def _inner_corners(outline: Points) -> Points:
    """One point for each right angle, or the like, through which the outline turns inwards."""
    edges = outline - np.roll(outline, 1)
    inwards = -np.angle(np.roll(edges, -1) / edges)
    start = np.argmin(inwards.round(9))
    outline, inwards = np.roll(outline, -start), np.roll(inwards, -start)
    corners = [outline[:0]]
    run = np.cumsum(inwards < -_ROUNDING)  # a run of bends inwards ends at the next bend outwards
    for number in np.unique(run[inwards > _ROUNDING]):
        bends = (run == number) & (inwards > _ROUNDING)
        total = inwards[bends].sum()
        if count := math.ceil(total / (np.pi / 2) - 0.3):
            passed = np.cumsum(inwards[bends]) - inwards[bends] / 2
            corners.append(
                np.interp((np.arange(count) + 0.5) * total / count, passed, outline[bends])
            )
    return np.concatenate(corners)


def _merged(places: Real, coordinates: Real) -> Real:
    low, high = coordinates.min(), coordinates.max()
    least = _NARROWEST * (high - low)
    places = np.sort(places[(places > low + least) & (places < high - least)])
    while True:
        clusters = np.split(places, np.flatnonzero(np.diff(places) > least) + 1)
        if len(clusters) <= _MOST_CUTS:
            return np.array([low, *(part.mean() for part in clusters if len(part)), high])
        least *= 1.3


def segments(outline: Points, x_cuts: Real, y_cuts: Real) -> tuple[Points, Points]:
    """The starts and ends of the edges, after those that cross a cut have been split there."""
    start, step = outline, np.roll(outline, -1) - outline
    with np.errstate(divide="ignore", invalid="ignore"):
        across_x = (x_cuts[1:-1] - start.real[:, None]) / step.real[:, None]
        across_y = (y_cuts[1:-1] - start.imag[:, None]) / step.imag[:, None]
    shares = np.concatenate([np.zeros((len(start), 1)), across_x, across_y], axis=1)
    shares = np.sort(np.where((shares >= 0) & (shares < 1), shares, 0), axis=1)
    points = without_repeats((start[:, None] + shares * step[:, None]).ravel())
    return points, np.roll(points, -1)


def edge_rule(start: Points, end: Points, counts: Index) -> tuple[Points, Points]:
    """Gauss points on each segment, and the step dx + i dy along it that each stands for."""
    points, steps = [], []
    for count in np.unique(counts).tolist():
        (node, weight), chosen = gauss(count), counts == count
        half = (end - start)[chosen, None] / 2
        points.append((start[chosen, None] + half * (node + 1)).ravel())
        steps.append((half * weight).ravel())
    return np.concatenate(points), np.concatenate(steps)


def nodes_for(degree: int, phase: float) -> int:
    """The Gauss nodes for a polynomial times another, or times a wave that turns by 2 `phase`."""
    return max(degree + 2, math.ceil((degree + 1.3 * phase) / 2) + 3)


def area_rule(
    rings: list[Points], cuts: tuple[Real, Real], degree: int, reach: float, quadrant: bool
) -> tuple[Points, Real]:
    """Points inside a polygon and their weights, on lines along y. No rule spans one of the `cuts`.

    If `quadrant`, they lie in the first one, and stand for all four.
    """
    start, end = np.concatenate(rings), np.concatenate([np.roll(ring, -1) for ring in rings])
    bends = [ring.real[_bends(ring)] for ring in rings]
    across = np.concatenate([cuts[0], *bends])
    x_ends, y_ends = (
        np.unique((np.maximum(ends, 0) if quadrant else ends).round(9))
        for ends in (across, cuts[1])
    )
    # Nodes that are even in angle follow the square root with which a curve leaves its tangent.
    angle, weights = _on_intervals(x_ends[:-1], x_ends[1:], degree + 3, reach)
    x = x_ends[:-1, None] + np.diff(x_ends)[:, None] * np.sin(np.pi / 2 * angle) ** 2
    dx = (np.pi / 2 * np.sin(np.pi * angle) * weights).ravel()
    low, high = _chords(start, end, x.ravel())
    low, high = (np.clip(part[..., None], y_ends[:-1], y_ends[1:]) for part in (low, high))
    inside = np.nonzero(high > low)
    share, dy = _on_intervals(low[inside], high[inside], degree, reach)
    y = low[inside][:, None] + (high - low)[inside][:, None] * share
    points = x.ravel()[inside[0], None] + 1j * y
    return points.ravel(), (dx[inside[0], None] * dy).ravel() * (4 if quadrant else 1)


def _bends(ring: Points) -> Index:
    """The vertices at which a ring has a corner, or turns back along x."""
    edges = ring - np.roll(ring, 1)
    after = np.roll(edges, -1)
    return np.flatnonzero((np.abs(np.angle(after / edges)) > 0.3) | (edges.real * after.real <= 0))


def _on_intervals(low: Real, high: Real, degree: int, reach: float) -> tuple[Real, Real]:
    """Gauss nodes as shares of the way along, and their weights [interval, node]."""
    node, weight = gauss(nodes_for(degree, reach * float((high - low).max()) / 2))
    return (node + 1) / 2, np.outer(high - low, weight / 2)


def _chords(start: Points, end: Points, x: Real) -> tuple[Real, Real]:
    """The y at which the line at each x enters the polygon and leaves it, as [x, chord]."""
    line, edge = np.nonzero((start.real < x[:, None]) != (end.real < x[:, None]))
    step, crossings = (end - start)[edge], np.full((len(x), len(start)), np.nan)
    crossings[line, edge] = start.imag[edge] + (x[line] - start.real[edge]) * step.imag / step.real
    crossings = np.sort(crossings, axis=1)[:, : np.bincount(line).max()]
    return crossings[:, ::2], crossings[:, 1::2]
