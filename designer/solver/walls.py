"""Atoms with sloped walls, whose unknowns are those of an upright atom, carried along a `Flow`.

The upright atom has the section at half height. Its currents are carried as a fluid would carry
them (Piola's map), which keeps every charge. So a current with no divergence still has none, as a
metal needs. The harmonics up to `Walls.reach` see the true atom. Those beyond it see only how much
charge each piece of wall bears, and for them the upright atom stands in, with a sheared kernel.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.solver.array import Sector
from oamlink.designer.solver.basis import X, Y, Z
from oamlink.designer.solver.basis.polygon import gauss
from oamlink.designer.solver.flow import Flow
from oamlink.designer.solver.heights import HeightBasis
from oamlink.designer.solver.stack import Matrix
from oamlink.designer.solver.unknowns import Unknowns

_LEAST_AREA = 0.02  # a share: the flow of a hole that nearly closes may overshoot


@dataclass(frozen=True)
class Walls:
    """Walls that stand `offset` periods further out at the foot of `heights` than at the top."""

    heights: HeightBasis
    offset: float
    reach: float

    @property
    def phase(self) -> float:
        """The most by which a harmonic turns along the wall, from half height to either end."""
        return self.reach * abs(self.offset) / 2

    @property
    def sections(self) -> int:
        """How many sections give every harmonic's change with height, by interpolation."""
        return math.ceil(self.phase) + 2

    @cached_property
    def levels(self) -> HeightBasis:
        """The functions of height that hold the harmonics of the unknowns."""
        heights = self.heights
        shares = np.array(heights.thickness) / sum(heights.thickness)
        more = np.ceil(self.phase * np.sqrt(shares)).astype(int)
        return replace(heights, orders=tuple((heights.orders + more).tolist()))

    @property
    def slope(self) -> float:
        """How far the walls move outwards for each unit of height."""
        return -self.offset / sum(self.heights.thickness)

    @cached_property
    def shifts(self) -> Real:
        """How far outwards each section lies from that at half height."""
        return np.asarray(self.offset / 2 * chebyshev.chebpts1(self.sections))

    @cached_property
    def to_levels(self) -> Real:
        """[level, section, c]: the share of each level in a section's part of the function c."""
        z, weights = self._nodes
        own, levels = self.heights.values(z), self.levels.values(z)
        return np.asarray(np.einsum("z,zl,zs,zc->lsc", weights, levels, self._cardinals, own))

    @cached_property
    def overlaps(self) -> Real:
        """[tier, section, c, c']: the overlaps of the functions of height, in each section."""
        z, weights = self._nodes
        own, tier = self.heights.values(z), self.heights.tier
        both = np.einsum("z,zs,zc,zd->scd", weights, self._cardinals, own, own)
        return np.asarray(np.equal.outer(np.unique(tier), tier)[:, None, :, None] * both)

    @cached_property
    def _nodes(self) -> tuple[Real, Real]:
        node, weight = gauss(max(self.levels.orders) + self.sections)
        thickness = np.array(self.heights.thickness)[:, None]
        feet = np.cumsum(thickness, axis=0) - thickness
        return (feet + thickness * (node + 1) / 2).ravel(), (thickness * weight / 2).ravel()

    @cached_property
    def _cardinals(self) -> Real:
        """[z, section]: the polynomials of height that are 1 at one section and 0 at the rest."""
        down, degree = 1 - 2 * self._nodes[0] / sum(self.heights.thickness), self.sections - 1
        at_sections = chebyshev.chebvander(chebyshev.chebpts1(self.sections), degree)
        return np.asarray(chebyshev.chebvander(down, degree) @ np.linalg.inv(at_sections))


@dataclass(frozen=True, eq=False)
class Carried:
    """The functions of one sector, carried to each section and, last, not carried at all.

    `points[section, point]` have the `weights[point]` of the upright atom, and there an area grows
    by `areas[section, point]`. `currents[(x, y, z), section, point, function]` are for a unit of
    the upright area, and lack the factors of i that make transforms real.
    """

    points: Points
    weights: Real
    areas: Real
    currents: Matrix


@dataclass(frozen=True, eq=False)
class SlopedUnknowns(Unknowns):
    """The unknowns of an atom with `walls`, whose `basis` is that of its section at half height."""

    walls: Walls
    flow: Flow

    def sections(self, k: Points) -> Matrix:
        # Only the change from the upright atom is summed over points, and so is their error.
        found = np.repeat(super().sections(k), self.walls.sections, axis=0)
        for sector, carried in self._carried.items():
            waves = self._waves(carried, k)
            places = self.basis.places((sector,), self.sectors)
            for axis in (X, Y, Z):
                odd = _odd_axes(sector, axis) if self.basis.is_symmetric else (0, 0)
                summed = waves[odd] @ carried.currents[axis]
                found[:, :, axis, places] += summed[:-1] - summed[-1]
        return found

    def spread(self, sections: Matrix) -> Matrix:
        (plane, level), to_levels = self.labels, self.walls.to_levels
        across, count = (
            np.count_nonzero(self.basis.components(self.sectors) != Z),
            self.heights.count,
        )
        by_function = np.moveaxis(sections, 0, -1).reshape(-1, 1, *sections.shape[::-3])
        found = np.empty((len(by_function), len(to_levels), len(level)), sections.dtype)
        flat, upward = found[..., : across * count], found[..., across * count :]
        shape = (*found.shape[:2], -1)
        np.matmul(
            by_function[:, :, :across], to_levels[..., :count], out=flat.reshape(*shape, count)
        )
        np.matmul(
            by_function[:, :, across:], to_levels, out=upward.reshape(*shape, to_levels.shape[-1])
        )
        return found.reshape(sections.shape[1], -1, len(plane))

    def overlaps(self) -> Real:
        (plane, level), walls = self.labels, self.walls
        in_plane = np.zeros((walls.sections, *[plane.max() + 1] * 2))
        for sector, carried in self._carried.items():
            weighted = carried.currents * (carried.weights / carried.areas)[..., None]
            summed = (weighted.conj().mT @ carried.currents).sum(axis=0).real
            places = self.basis.places((sector,), self.sectors)
            in_plane[:, places[:, None], places] = summed[:-1] - summed[-1]
        both = np.tensordot(in_plane, walls.overlaps, (0, 1)).transpose(2, 0, 3, 1, 4)
        rows = plane * self.heights.z_count + level
        both = both.reshape(len(both), -1, both.shape[1] * both.shape[2])
        return np.asarray(both.take(rows, axis=1).take(rows, axis=2))

    @cached_property
    def _carried(self) -> dict[Sector, Carried]:
        return {sector: self._carry(sector) for sector in self.sectors}

    def _carry(self, sector: Sector) -> Carried:
        points, weights, values = self.basis.samples(sector, self.walls.reach)
        velocity, along_x, along_y = self.flow.at(points)
        shifts = np.append(self.walls.shifts, 0)[:, None]
        slopes = np.where(np.arange(len(shifts)) < len(shifts) - 1, self.walls.slope, 0)[:, None]
        # Where a unit vector along x, y and z goes, as x + iy.
        images = np.stack([1 + shifts * along_x, 1j + shifts * along_y, slopes * velocity], -1)
        areas = np.maximum((images[..., X].conj() * images[..., Y]).imag, _LEAST_AREA)
        component = self.basis.components((sector,))
        upward = np.broadcast_to(np.arange(3) == Z, images.shape)
        maps = np.array([images.real, images.imag, upward]) * self._factors(sector)[:, None, None]
        return Carried(points + shifts * velocity, weights, areas, maps[..., component] * values)

    def _factors(self, sector: Sector) -> Matrix:
        """[to, from]: each component's factors of i over each other's. The kernel gives z one."""
        odd = [sum(_odd_axes(sector, axis)) * self.basis.is_symmetric for axis in (X, Y, Z)]
        phases = 1j ** np.add(odd, (0, 0, 1))
        factors = phases / phases[:, None]
        return np.asarray(factors.real if self.basis.is_symmetric else factors)

    def _waves(self, carried: Carried, k: Points) -> dict[tuple[int, int], Matrix]:
        """The weights [section, k, point] of a transform, by the axes along which it is odd."""
        x, y = (
            (first[:, None] * second[:, None]).astype(np.float32)
            for first, second in ((k.real, carried.points.real), (k.imag, carried.points.imag))
        )
        if not self.basis.is_symmetric:
            return {(0, 0): (np.cos(x + y) - 1j * np.sin(x + y)) * carried.weights}
        along_x = [wave(x) * carried.weights for wave in (np.cos, np.sin)]
        along_y = [wave(y) for wave in (np.cos, np.sin)]
        return {(i, j): along_x[i] * along_y[j] for i, j in product((0, 1), repeat=2)}


def _odd_axes(sector: Sector, component: int) -> tuple[int, int]:
    return (sector[X] + (component == X)) % 2, (sector[Y] + (component == Y)) % 2
