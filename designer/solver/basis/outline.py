"""The basis of any polygon: polynomials that are made orthonormal over it.

The polygon is cut at its inner corners, and each piece has polynomials of its own. The component
that flows across a cut is continuous there, so that no charge gathers on it.

Every integral over the polygon is a weighted sum over a grid of Gauss nodes in its bounding box.
Green's theorem gives those weights exactly, as integrals along the edges.
"""

from functools import cache, partial
from itertools import product

import numpy as np
from scipy.linalg import eigh, null_space

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.solver.array import PeriodicArray, Sector, Sectors, Window
from oamlink.designer.solver.basis import (
    HarmonicSums,
    PlaneBasis,
    X,
    Y,
    Z,
    polygon,
    projections,
    real_parts,
)
from oamlink.designer.solver.basis.axis import AxisBasis, BasisBlock
from oamlink.designer.solver.basis.tail import Tail, fade, share_of_reach
from oamlink.designer.solver.green import STEP, FarKernel
from oamlink.designer.solver.heights import Index
from oamlink.designer.solver.stack import Matrix

_LEAST_NORM = 1e-10  # squared, on the polygon over on its box: under it, rounding spoils a function
_CHUNK = 512


class OutlineBasis(PlaneBasis):
    """Polynomials of total `degree` on each piece of an atom, and one degree less along z.

    `rings` are its outline, anticlockwise, and then its holes, clockwise.
    Harmonics are summed until the narrowest piece spans `resolution` half waves for each degree,
    and at least to `least_reach`.
    """

    def __init__(
        self,
        rings: list[Points],
        cuts: tuple[Real, Real],
        degree: int,
        resolution: float,
        least_reach: float,
    ) -> None:
        self.is_symmetric, self.degree = polygon.has_two_mirrors(rings), degree
        self.rings = rings
        reaches = np.array([resolution * np.pi * (degree + 1) / _piece(at) for at in cuts])
        # The end of a thin rod looks like a straight edge only to waves that are shorter than it.
        reaches = np.sqrt(reaches * reaches.max())
        self.x, self.y = (
            AxisBasis(at, degree, reach, self.is_symmetric)
            for at, reach in zip(cuts, np.maximum(reaches, least_reach).tolist(), strict=True)
        )
        start, end = np.hstack([polygon.segments(ring, *cuts) for ring in rings])
        turns = self.x.turns(start.real, end.real) + self.y.turns(start.imag, end.imag)
        self.weights = self._weights(start, end, turns)
        # A product of two functions needs about one Gauss point for each half turn of one.
        counts = np.ceil(0.33 * degree * turns + 0.1).astype(int)
        self.tail = Tail(self.x, self.y, *polygon.edge_rule(start, end, counts))
        x, y = (axis.at_nodes[:, :, None] * axis.at_nodes[:, None] for axis in (self.x, self.y))
        overlaps = np.tensordot(x, np.tensordot(self.weights, y, 1), (0, 0))
        # Light at normal incidence needs only half of the sectors.
        self.block = cache(partial(_block, self.x, self.y, overlaps))

    def components(self, sectors: Sectors) -> Index:
        keys = list(product((X, Y, Z), sectors))
        counts = [self.block(*key).coefficients.shape[1] for key in keys]
        return np.repeat([component for component, _ in keys], counts)

    def transforms(self, sectors: Sectors, k: Points) -> Matrix:
        (kx, row), (ky, column) = (np.unique(v.round(10), False, True) for v in (k.real, k.imag))
        if len(kx) * len(ky) < 8 * len(k):  # the lattice lies along the atom's axes
            return self._functions(sectors, self._on_grid(kx, ky)[row, column])
        parts = np.split(k, range(_CHUNK, len(k), _CHUNK))
        tables = [self._over_x(part.real) @ self.y.waves(part.imag).mT for part in parts]
        return self._functions(sectors, np.concatenate(tables))

    def samples(self, sector: Sector, reach: float) -> tuple[Points, Real, Matrix]:
        cuts = self.x.cuts, self.y.cuts
        points, weights = polygon.area_rule(self.rings, cuts, self.degree, reach, self.is_symmetric)
        x, y = self.x.values(points.real), self.y.values(points.imag)
        return points, weights, np.hstack([self.block(c, sector).at(x, y) for c in (X, Y, Z)])

    def far_moments(
        self, groups: list[Sectors], far: FarKernel, array: PeriodicArray, window: Window
    ) -> list[HarmonicSums]:
        k = array.harmonics(far.cut, min(window.reach, max(self.x.reach, self.y.reach)))
        k, weight = k[self._fade(k) > 0], np.array(array.weight)
        if self.is_symmetric and len(array.coupled_sectors()[0]) == 1:  # mirror images add alike
            k, copies = np.unique((abs(k.real) + 1j * abs(k.imag)).round(10), return_counts=True)
            weight = weight * copies
        radial = far.radial(np.abs(k)) * (weight * window(np.abs(k)) * self._fade(k))[:, None]
        every = tuple(sector for group in groups for sector in group)
        transforms, alone = self.transforms(every, k), self._short_range(every, far, window)
        found = []
        for sectors in groups:
            own = transforms[:, self.places(sectors, every)]
            moments = _moments(k, own, self.components(sectors), radial, array.is_paired)
            for sector in sectors:
                places = self.places((sector,), sectors)
                across = places[: len(alone[sector].plain)]
                moments.projected[np.ix_(places, places)] += alone[sector].projected
                moments.plain[np.ix_(across, across)] += alone[sector].plain
            found.append(moments)
        return found

    def _weights(self, start: Points, end: Points, turns: Real) -> Real:
        """The weights [x node, y node] of an integral over the polygon."""
        step = end - start
        phase = np.abs(step.real) * self.x.reach + np.abs(step.imag) * self.y.reach
        # Generous, since making the functions orthonormal magnifies any error.
        counts = np.ceil(0.3 * (phase + 2 * self.degree * turns)).astype(int) + 5
        points, steps = polygon.edge_rule(start, end, counts)
        along_y = self.y.cardinals(points.imag, integrated=False) * steps.imag[:, None]
        return self.x.cardinals(points.real, integrated=True).T @ along_y

    def _functions(self, sectors: Sectors, table: Matrix) -> Matrix:
        """[point, function] from the same quantity of the products, [point, x, y]."""
        blocks = [self.block(*key) for key in product((X, Y, Z), sectors)]
        return np.concatenate([table[:, b.x, b.y] @ b.coefficients for b in blocks], axis=1)

    def _over_x(self, kx: Real) -> Matrix:
        return np.tensordot(self.x.waves(kx), self.weights, 1)

    def _on_grid(self, kx: Real, ky: Real) -> Matrix:
        """The transforms of the products, as [kx, ky, x, y]."""
        return np.tensordot(self._over_x(kx), self.y.waves(ky), (2, 2)).swapaxes(1, 2)

    def _fade(self, k: Points) -> Real:
        return fade(share_of_reach(k, self.x, self.y))

    def _short_range(
        self, sectors: Sectors, far: FarKernel, window: Window
    ) -> dict[Sector, HarmonicSums]:
        """The part outside the window, as an integral over k in the atom's own axes."""
        (kx, dkx), (ky, dky) = (_wavenumbers(axis, window) for axis in (self.x, self.y))
        if self.is_symmetric:  # one quadrant stands for all four; without mirrors it takes two
            dkx = 2 * dkx
        else:
            kx, dkx = np.concatenate([-kx, kx]), np.tile(dkx, 2)
        k = kx[:, None] + 1j * ky
        weight = 2 * np.outer(dkx, dky) / STEP**2 * (1 - window(np.abs(k))) * self._fade(k)
        used = weight > 0
        table = self._on_grid(kx, ky)[used]
        radial = far.radial(np.abs(k[used])) * weight[used, None]
        beyond = far.radial(self.tail.kappa.ravel()) * self.tail.weights.reshape(-1, 1)
        found = {}
        for sector in sectors:
            component = self.components((sector,))
            moments = _moments(k[used], self._functions((sector,), table), component, radial, True)
            rows = np.hstack([self.tail.projected(c, self.block(c, sector)) for c in (X, Y, Z)])
            tail = _gram(real_parts(rows), np.tile(beyond, (2, 1)))
            found[sector] = HarmonicSums(moments.projected + tail, moments.plain)
        return found


def _block(
    along_x: AxisBasis, along_y: AxisBasis, overlaps: Real, component: int, sector: Sector
) -> BasisBlock:
    """The orthonormal functions of one component and sector, from the products' overlaps."""
    is_symmetric = along_x.is_symmetric
    odd_x, odd_y = (is_symmetric * (sector[i] + (component == i)) % 2 for i in (X, Y))
    low = np.add.outer(along_x.degree, along_y.degree) <= along_x.top - (component == Z)
    x, y = np.nonzero(low & np.outer(along_x.parity == odd_x, along_y.parity == odd_y))
    allowed = np.eye(len(x))
    if component != Z:
        axis, along, across = ((along_x, x, y), (along_y, y, x))[component]
        if len(jumps := axis.jumps()):
            rows = jumps[:, None, along] * np.equal.outer(np.unique(across), across)
            allowed = null_space(rows.reshape(-1, len(x)), 1e-9)
    gram = overlaps[x[:, None], x, y[:, None], y]
    # Most norms are 0 or 1, and on such clusters LAPACK's divide and conquer can fail.
    norms, mixes = eigh(allowed.T @ gram @ allowed, driver="ev", check_finite=False)
    kept = norms > _LEAST_NORM
    coefficients = allowed @ (mixes[:, kept] / np.sqrt(norms[kept]))
    if component == Z and not is_symmetric:
        coefficients = 1j * coefficients
    return BasisBlock(x, y, coefficients, 1j ** (odd_x + odd_y))


def _piece(cuts: Real) -> float:
    """The width of the narrowest piece, leaving aside slivers."""
    return float(max(np.diff(cuts).min(), (cuts[-1] - cuts[0]) / 5))


def _wavenumbers(axis: AxisBasis, window: Window) -> tuple[Real, Real]:
    """The nodes and weights of a midpoint rule over k > 0.

    Their density follows the atom's extent plus the kernel's range, which shrinks past the window.
    """
    extent, room, scale = axis.cuts[-1] - axis.cuts[0], 1.2 * window.room, window.reach

    def count(k: Real | float) -> Real:
        return np.asarray((extent * k + room * scale * np.arcsinh(k / scale)) / STEP)

    def density(k: Real) -> Real:
        return np.asarray((extent + room / np.hypot(1, k / scale)) / STEP)

    places = np.arange(int(count(axis.reach)) + 1) + 0.5
    k = np.zeros_like(places)
    for _ in range(8):  # Newton's method
        k += (places - count(k)) / density(k)
    return k, 1 / density(k)


def _moments(
    k: Points, transforms: Matrix, component: Index, radial: Real, is_paired: bool
) -> HarmonicSums:
    """The sums over these harmonics, whose weights are part of `radial[k, r]`."""
    projected = transforms * projections(k)[:, component]
    if is_paired:
        transforms, projected = real_parts(transforms), real_parts(projected)
        radial = np.tile(radial, (len(transforms) // max(len(k), 1), 1))
    middle, end = np.searchsorted(component, (Y, Z))
    plain = np.zeros((end, end, radial.shape[1]), transforms.dtype)
    for part in (slice(middle), slice(middle, end)):
        plain[part, part] = _gram(transforms[:, part], radial)
    return HarmonicSums(_gram(projected, radial), plain)


def _gram(values: Matrix, weights: Real) -> Matrix:
    """The sum over k of values[k, i] conj(values[k, j]) weights[k, r], as [i, j, r]."""
    return np.stack([(values.T * weight) @ values.conj() for weight in weights.T], axis=-1)
