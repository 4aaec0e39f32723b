"""How the points of an atom's section move as every edge moves outwards."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial import legendre

from oamlink.designer.cell.geometry import Points, Real, area_of, turned_atoms
from oamlink.designer.cell.shapes import Shape, as_arguments
from oamlink.designer.solver.basis import polygon

_DEGREE = 9
_NUDGE = 1e-4  # of the shortest size
_POINTS = 96  # about so many along an outline, shared by length, and at least one on each edge
_EXACT = 1e-4  # of a speed of 1
# Beside a miss of the speed along a normal: the weights of a point's slip along its edge, which
# leaves the outline as it is, and of the strain inside, which must not fold the atom over.
_SLIP, _STRAIN = 0.03, 0.005


@dataclass(frozen=True, eq=False)
class Flow:
    """A polynomial velocity, which carries an outline to the next larger one of its shape.

    It is vx + i vy, with a coefficient in `series` for each product of Legendre polynomials of up
    to a total `degree`, on a box of `halves`.
    """

    degree: int
    halves: tuple[float, float]
    series: Points

    @classmethod
    def of(cls, shape: Shape, sizes: tuple[float, ...], period: float) -> Self:
        """For the atom of these sizes, in metres. The flow's own lengths are in periods."""
        atom = turned_atoms(np.array(sizes), 0.0)
        nudge = _NUDGE * float(atom[shape.size_mask > 0].min())  # a drawing's number is no size
        given = as_arguments(shape.grown(atom, np.array([0, 2 * nudge])))
        pairs = [p for p in (shape.smooth_outline(*given), *shape.holes(*given)) if area_of(p[0])]
        rings, speeds = [p[0] / period for p in pairs], [(p[1] - p[0]) / nudge for p in pairs]
        halves = float(np.abs(rings[0].real).max()), float(np.abs(rings[0].imag).max())
        # A rectangle and an ellipse only stretch.
        stretch, at_corners = cls(1, halves, np.zeros(0, complex)), np.concatenate(speeds)
        table = stretch._tables(np.concatenate(rings))[0]
        series = np.linalg.lstsq(table, at_corners)[0]
        if np.abs(table @ series - at_corners).max() < _EXACT:
            return replace(stretch, series=series)
        return replace(stretch, degree=_DEGREE)._fitted(rings, speeds)

    def at(self, points: Points) -> Points:
        """The velocity at these points, and its slopes along x and along y, as `[3, point]`."""
        return np.asarray(self._tables(points) @ self.series)

    def _fitted(self, rings: list[Points], speeds: list[Points]) -> Self:
        points, steps, wanted = np.hstack(list(map(_on_edges, rings, speeds)))
        normals = -1j * steps / np.sqrt(np.abs(steps) * np.abs(steps).sum())
        ways = np.concatenate([normals, 1j * _SLIP * normals])
        table = np.tile(self._tables(points)[0], (2, 1))
        rows = np.hstack([table * ways.real[:, None], table * ways.imag[:, None]])
        box = np.outer(self.halves, (-1, 1))
        tidy = list(map(polygon.tidy, rings))
        inside, areas = polygon.area_rule(tidy, (box[0], box[1]), self.degree, 0.0, False)
        slopes = self._tables(inside)[1:] * np.sqrt(areas)[:, None]
        strain = np.kron(np.eye(2), (slopes.mT @ slopes).sum(axis=0))
        matrix = rows.T @ rows + _STRAIN**2 * strain + 1e-12 * np.eye(len(strain))
        x, y = np.split(
            np.linalg.solve(matrix, rows.T @ (np.tile(wanted, 2) * ways.conj()).real), 2
        )
        return replace(self, series=x + 1j * y)

    def _tables(self, points: Points) -> Real:
        """The polynomials `[(value, slope along x, along y), point, polynomial]`."""
        degrees = np.arange(self.degree + 1)
        a, b = np.nonzero(np.add.outer(degrees, degrees) <= self.degree)
        scaled = np.array([points.real, points.imag]) / np.c_[list(self.halves)]
        x, y = values = legendre.legvander(scaled, self.degree)
        dx, dy = values[..., :-1] @ legendre.legder(np.eye(self.degree + 1))
        along_x, along_y = dx[:, a] / self.halves[0], dy[:, b] / self.halves[1]
        return np.array([x[:, a] * y[:, b], along_x * y[:, b], x[:, a] * along_y])


def _on_edges(ring: Points, speeds: Points) -> Points:
    """Points on every edge, the step along the edge that each stands for, and its velocity."""
    edges, gains = np.roll(ring, -1) - ring, np.roll(speeds, -1) - speeds
    counts = np.ceil(_POINTS * np.abs(edges) / np.abs(edges).sum() - 1e-6).astype(int)
    node, weight = np.hstack([polygon.gauss(count) for count in counts.tolist() if count])
    edge, share = np.repeat(np.arange(len(ring)), counts), (node + 1) / 2
    points, between = ring[edge] + share * edges[edge], speeds[edge] + share * gains[edge]
    return np.array([points, weight / 2 * edges[edge], between])
