"""The basis of a rectangle, whose transforms are products of one factor for each side.

Its functions are products of Legendre polynomials, each component one degree higher along its own
axis (Raviart-Thomas). Currents with no divergence are then exact, which a metal needs.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import scipy
from numpy.polynomial.legendre import legvander

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.solver.array import PeriodicArray, Sector, Sectors, Window, is_beyond
from oamlink.designer.solver.basis import HarmonicSums, PlaneBasis, X, Y, Z, projections
from oamlink.designer.solver.basis.bessel import spherical_bessel
from oamlink.designer.solver.basis.polygon import gauss, nodes_for
from oamlink.designer.solver.green import LAST_KAPPA, STEP, FarKernel
from oamlink.designer.solver.heights import Index

# A sum is named by two components, and by the parities in kx and ky of its products of transforms.
Key = tuple[tuple[int, int], int, int]
Sums = dict[Key, Real]  # each is [pair of degrees along x, pair along y, r]
_DIRECTIONS = ((X, X), (Y, Y), (X, Y), (X, Z), (Y, Z))  # cos^2, sin^2, cos sin, cos, sin
_CHUNK = 2048
_TAIL_NODES, _TAIL_WEIGHTS = gauss(4)


@dataclass(frozen=True)
class RectangleBasis(PlaneBasis):
    """Polynomials of degree below `order` along each side, and up to it along their own."""

    length: float
    width: float
    order: int
    is_symmetric = True

    def components(self, sectors: Sectors) -> Index:
        return np.asarray(_functions(self.order, sectors)[0])

    def transforms(self, sectors: Sectors, k: Points) -> Real:
        _, a, b = _functions(self.order, sectors)
        along_x = spectrum(self.order, k.real, self.length)
        return np.asarray(along_x[:, a] * spectrum(self.order, k.imag, self.width)[:, b])

    def samples(self, sector: Sector, reach: float) -> tuple[Points, Real, Real]:
        _, a, b = _functions(self.order, (sector,))
        (x, dx, along_x), (y, dy, along_y) = (
            _half_side(self.order, side, reach) for side in (self.length, self.width)
        )
        values = (along_x[:, None, a] * along_y[:, b]).reshape(-1, len(a))
        return (x[:, None] + 1j * y).ravel(), np.outer(dx, dy).ravel(), values

    def far_moments(
        self, groups: list[Sectors], far: FarKernel, array: PeriodicArray, window: Window
    ) -> list[HarmonicSums]:
        if array.is_paired and abs(array.first.imag) + abs(array.second.real) < 1e-8:
            # The lattice lies along the sides, so the whole sum separates.
            pitches = abs(array.first), abs(array.second)
            sums = self._separable(_aligned_grid(far, pitches), pitches, far.cut)
        else:
            pitch = np.ceil(4 * (max(self.length, self.width) + window.room)) / 4
            k = _grid_points((pitch, pitch), window.reach)
            grid = _grid(far, k, 1 - window(np.abs(k)))
            sums = self._separable(grid, (pitch, pitch), window.reach)
            self._add_lattice(sums, _keys(tuple(groups)), far, array, window)
        return [_gather(sums, self.order, sectors) for sectors in groups]

    def _separable(self, grid: list[Real], pitches: tuple[float, float], reach: float) -> Sums:
        along_x, along_y = (
            _side_sums(self.order, side, pitch, _exact_count(reach, pitch))
            for side, pitch in zip((self.length, self.width), pitches, strict=True)
        )
        sums: Sums = {}
        for axes, values in zip(_DIRECTIONS, grid, strict=True):
            x, y = axes.count(X) % 2, axes.count(Y) % 2
            over_x = along_x[x].T @ values.reshape(len(values), -1)
            sums[axes, x, y] = along_y[y].T @ over_x.reshape(-1, *values.shape[1:])
        return sums

    def _add_lattice(
        self, sums: Sums, keys: list[Key], far: FarKernel, array: PeriodicArray, window: Window
    ) -> None:
        """Add the part inside the window, harmonic by harmonic."""
        harmonics = array.harmonics(far.cut, window.reach)
        for k in np.split(harmonics, range(_CHUNK, len(harmonics), _CHUNK)):
            radial = far.radial(np.abs(k)) * (array.weight * window(np.abs(k)))[:, None]
            along_x = _products(spectrum(self.order, k.real, self.length))
            along_y = _products(spectrum(self.order, k.imag, self.width))
            along_y, factors = [y[:, :, None] * radial[:, None] for y in along_y], projections(k)
            for axes, x, y in keys:
                weighted = along_x[x] * factors[:, axes].prod(axis=1, keepdims=True)
                summed = np.tensordot(weighted.T, along_y[y], 1)
                sums[axes, x, y] = sums.get((axes, x, y), 0) + summed


@lru_cache(maxsize=32)
def _functions(order: int, sectors: Sectors) -> Index:
    """The component of each function, and its degrees along x and y."""
    rows = [
        (component, a, b)
        for component, (x, y) in product((X, Y, Z), sectors)
        for a in range((x + (component == X)) % 2, order + (component == X), 2)
        for b in range((y + (component == Y)) % 2, order + (component == Y), 2)
    ]
    return np.array(rows).T


@lru_cache(maxsize=32)
def _keys(groups: tuple[Sectors, ...]) -> list[Key]:
    """The sums that couple the sectors within these groups."""
    changes = {(s[0] ^ t[0], s[1] ^ t[1]) for group in groups for s, t in product(group, group)}
    return [
        (axes, (axes.count(X) + x) % 2, (axes.count(Y) + y) % 2)
        for x, y in sorted(changes)
        for axes in _DIRECTIONS
    ]


def _gather(sums: Sums, order: int, sectors: Sectors) -> HarmonicSums:
    """Spread the sums, which many pairs of functions share, over all those pairs."""
    keys = _keys((sectors,))
    parts = [sums[key] for key in keys]
    parts += [sums[axes, x, y] + sums[(Y, Y), x, y] for axes, x, y in keys if axes == (X, X)]
    rank = parts[0].shape[-1]
    table = np.concatenate([*(part.reshape(-1, rank) for part in parts), np.zeros((1, rank))])
    return HarmonicSums(*(table.take(places, axis=0) for places in _layout(order, sectors)))


@lru_cache(maxsize=32)
def _layout(order: int, sectors: Sectors) -> tuple[Index, Index]:
    """For each pair of functions, the row of `_gather`'s table for both kinds of `HarmonicSums`."""
    number, counts = np.zeros((order + 1, order + 1), np.intp), np.zeros(2, np.intp)
    for parity in (0, 1):
        a, b = _pairs(order, parity)
        number[a, b] = number[b, a] = np.arange(len(a))
        counts[parity] = len(a)
    keys = _keys((sectors,))
    start, end = np.zeros((3, 3, 2, 2), np.intp), 0
    for (i, j), x, y in keys + [((Z, Z), x, y) for axes, x, y in keys if axes == (X, X)]:
        start[i, j, x, y] = start[j, i, x, y] = end
        end += counts[x] * counts[y]
    component, a, b = _functions(order, sectors)
    x, y = np.add.outer(a, a) % 2, np.add.outer(b, b) % 2
    within = number[np.ix_(a, a)] * counts[y] + number[np.ix_(b, b)]
    plain = np.where(np.equal.outer(component, component), start[Z, Z, x, y] + within, end)
    across = np.ix_(component != Z, component != Z)
    return start[component[:, None], component, x, y] + within, plain[across]


def spectrum(order: int, k: Real, side: float) -> Real:
    """Fourier transforms [k, degree] of the polynomials on a side, without their (-i)^degree."""
    norms = np.sqrt((2 * np.arange(order + 1) + 1) * side)
    return np.asarray(norms * spherical_bessel(order, k * (side / 2)))


def _half_side(order: int, side: float, reach: float) -> tuple[Real, Real, Real]:
    """The positive nodes along a side, their weights for both signs, and the polynomials there."""
    count, degree = -(-nodes_for(order, reach * side / 2) // 2), np.arange(order + 1)
    node, weight = (part[count:] for part in gauss(2 * count))
    norms = (-1) ** (degree // 2) * np.sqrt((2 * degree + 1) / side)
    return node * side / 2, weight * side, np.asarray(legvander(node, order) * norms)


@lru_cache(maxsize=32)
def _pairs(order: int, parity: int) -> tuple[Index, Index]:
    """The degrees a <= b whose sum has this parity."""
    a, b = np.triu_indices(order + 1)
    return a[(a + b) % 2 == parity], b[(a + b) % 2 == parity]


def _products(spectra: Real) -> list[Real]:
    """The products [k, pair] of transforms that are even in k, and those that are odd."""
    pairs = (_pairs(spectra.shape[1] - 1, parity) for parity in (0, 1))
    return [spectra.take(a, 1) * spectra.take(b, 1) for a, b in pairs]


def _grid_points(pitches: tuple[float, float], reach: float) -> Points:
    kx, ky = (_nodes(pitch, _exact_count(reach, pitch)) for pitch in pitches)
    return np.asarray(kx[:, None] + 1j * ky)


def _grid(far: FarKernel, k: Points, weight: Real) -> list[Real]:
    """For each direction, what multiplies the transforms at [kx node, ky node, r]."""
    radial, factors = far.radial(np.abs(k)) * weight[..., None], projections(k)
    return [radial * (factors[..., i] * factors[..., j])[..., None] for i, j in _DIRECTIONS]


@lru_cache(maxsize=8)
def _aligned_grid(far: FarKernel, pitches: tuple[float, float]) -> list[Real]:
    k = _grid_points(pitches, far.cut)
    return _grid(far, k, is_beyond(np.abs(k), far.cut).astype(float))


def _exact_count(reach: float, pitch: float) -> int:
    return int(reach * pitch / STEP) + 2


@lru_cache(maxsize=64)
def _nodes(pitch: float, exact: int) -> Real:
    """The first harmonics along an axis, then a geometric series that interpolates the rest."""
    first = STEP / pitch * np.arange(exact + 1)
    span = np.log(LAST_KAPPA / first[-1])
    stretch = np.linspace(0, 1, int(span / 0.8) + 6)[1:]
    return np.concatenate([first, first[-1] * np.exp(span * stretch * (1 + stretch) / 2)])


@lru_cache(maxsize=64)
def _interpolation(pitch: float, exact: int, count: int) -> tuple[Real, Real, Real]:
    """Harmonics, then points that stand for the endless rest; their weights; their shares."""
    nodes, k = _nodes(pitch, exact), STEP / pitch * np.arange(count, dtype=float)
    # Products of transforms fall as 1 / k^2, so the rest is spread evenly in 1 / k.
    tail = np.minimum(STEP / pitch * (count - 0.5) * 2 / (_TAIL_NODES + 1), LAST_KAPPA)
    spline = scipy.interpolate.make_interp_spline(
        np.log(nodes[exact:]), np.eye(len(nodes))[exact:], k=5
    )
    shares = np.concatenate([np.eye(exact, len(nodes)), spline(np.log(k[exact:]))])
    return k, shares.T, _TAIL_WEIGHTS / 2 @ spline(np.log(tail))


@lru_cache(maxsize=512)
def _side_sums(order: int, side: float, pitch: float, exact: int) -> tuple[Real, Real]:
    """[node, pair]: the even and the odd products of transforms that each node stands for."""
    needed = max(min(45 * order / side, LAST_KAPPA / 20) * pitch / STEP, 2 * exact)
    k, shares, tail = _interpolation(pitch, exact, int(2 ** (np.ceil(2 * np.log2(needed)) / 2)))
    weight = np.sqrt(np.where(k == 0, 1, 2) / pitch)
    even, odd = _products(spectrum(order, k, side) * weight[:, None])
    rest = np.equal(*_pairs(order, 0)) - even.sum(axis=0)  # by Parseval's theorem
    return shares @ even + np.outer(tail, rest), shares @ odd
