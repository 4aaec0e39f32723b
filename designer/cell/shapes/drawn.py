"""Outlines as a layout draws them, which no formula gives."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from oamlink.designer.cell.geometry import Geometry, Points, Real
from oamlink.designer.cell.shapes import Shape

# An outline's number stands among the sizes in picometres, and so is never an atom's largest.
_NUMBER = 1e-12
_SHARPEST = 0.25  # 1 + the cosine of a corner's bend, under which its point grows no faster


class Drawn(Shape):
    """A list of polygons, of which an atom has the one that its `drawing` numbers.

    As drawn, its `length` and `width` are its extents along x and y. Other sizes move all its
    edges outwards or inwards, as a fab's bias does. `read_layout` makes this shape.
    """

    parameters = ("length", "width", "drawing")
    growth: ClassVar[dict[str, float]] = {"drawing": 0}

    corners: np.ndarray = Field(description="x + iy of [outline, ring, vertex]; holes follow.")
    outwards: np.ndarray = Field(description="How each moves as all edges go one unit outwards.")

    @classmethod
    def of(cls, outlines: Sequence[Sequence[Points]]) -> Self:
        """From each outline's rings: its own, anticlockwise, and then its holes, clockwise."""
        most = max(len(ring) for rings in outlines for ring in rings)
        both = np.zeros((2, len(outlines), max(map(len, outlines)), most), complex)
        for number, rings in enumerate(outlines):
            for at, ring in enumerate(rings):
                padding = (0, 0), (0, most - len(ring))
                both[:, number, at] = np.pad([ring, _mitres(ring)], padding, "edge")
        return cls(corners=both[0], outwards=both[1])

    def as_drawn(self, angles: Real) -> Geometry:
        """The row of each outline, at these angles in radians."""
        length, width = (
            np.ptp(part[:, 0], axis=1) for part in (self.corners.real, self.corners.imag)
        )
        return np.column_stack([length, width, _NUMBER * np.arange(len(length)), angles])

    def outline(self, length: Real, width: Real, drawing: Real) -> Points:
        """The corners. A short outline repeats its last."""
        return self._ring(0, length, width, drawing)

    def holes(self, length: Real, width: Real, drawing: Real) -> list[Points]:
        """The corners of as many holes as any of these atoms has."""
        rings = (self._ring(at, length, width, drawing) for at in range(1, self.corners.shape[1]))
        return [ring[..., ::-1] for ring in rings if ring.any()]

    def smallest_feature(self, atoms: Geometry) -> Real:
        """The least distance between two walls that face each other across the atom."""
        return self._narrowest(atoms, 1, atoms[..., :2].min(axis=-1))

    def smallest_opening(self, atoms: Geometry) -> Real:
        """The same across a hole or a notch."""
        return self._narrowest(atoms, -1, np.full(atoms.shape[:-1], np.inf))

    def _ring(self, at: int, length: Real, width: Real, drawing: Real) -> Points:
        numbers = _numbers(drawing)
        own, outwards = self.corners[numbers, 0], self.outwards[numbers, at]
        x = (length - np.ptp(own.real, axis=-1, keepdims=True)).round(14) / 2
        y = (width - np.ptp(own.imag, axis=-1, keepdims=True)).round(14) / 2
        return np.asarray(self.corners[numbers, at] + x * outwards.real + 1j * y * outwards.imag)

    def _narrowest(self, atoms: Geometry, side: int, most: Real) -> Real:
        """As drawn, and then changed by the atom's mean bias."""
        numbers, place = np.unique(_numbers(atoms[..., 2:3]), return_inverse=True)
        drawn = np.array([_across(self.corners[number], side) for number in numbers.tolist()])
        bias = (
            atoms[..., :2] - self.as_drawn(np.zeros(len(self.corners)))[numbers[place], :2]
        ).mean(axis=-1)
        return np.asarray(np.minimum(drawn[place] + side * bias, most))


def _numbers(drawing: Real) -> NDArray[np.intp]:
    return np.rint(drawing[..., 0] / _NUMBER).astype(np.intp)


def _mitres(ring: Points) -> Points:
    edges = np.roll(ring, -1) - ring
    after = -1j * edges / np.abs(edges)
    before = np.roll(after, 1)
    return np.asarray((before + after) / np.maximum(1 + (after / before).real, _SHARPEST))


def _across(rings: Points, side: int) -> float:
    """The shortest way from the middle of an edge, straight in (1) or out (-1), to one opposite."""
    start, edges = rings.ravel(), (np.roll(rings, -1, axis=-1) - rings).ravel()
    start, edges = start[edges != 0], edges[edges != 0]
    back = (np.abs(edges) / (1j * side * edges))[:, None]  # turns each way to +x
    near, step = (start - (start + edges / 2)[:, None]) * back, edges * back
    is_met = (near.imag * (near + step).imag <= 0) & (side * step.imag > 0.85 * np.abs(step))
    near, step = near[is_met], step[is_met]
    distance = near.real - near.imag * step.real / step.imag
    return float(distance[distance > 0].min(initial=np.inf))
