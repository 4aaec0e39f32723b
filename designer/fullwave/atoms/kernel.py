"""What the whole-surface solver takes from the cell solver, at one wavelength."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Real
from oamlink.designer.solver import green, scatterer_for
from oamlink.designer.solver.stack import Complex, Matrix
from oamlink.designer.solver.unknowns import Unknowns
from oamlink.designer.solver.waves import SIDES, PlaneWaves

COVER, SUBSTRATE = (SIDES.index(side) for side in ("cover", "substrate"))


@dataclass(frozen=True, eq=False)
class MatrixBlock:
    """Some of an atom's unknowns, and their matrix in its own array without the `open` orders."""

    unknowns: Unknowns
    matrix: Matrix


class GreenKernel:
    """A cell's layers and atoms at one wavelength.

    `k0` is the wavenumber in the cover, and `indices` holds the index, over the cover's, of each
    side on which waves travel. Light arrives on the side `lit`, and the cell uses that on `used`.
    """

    def __init__(self, cell: Cell, wavelength: float) -> None:
        self.cell, self._scatterer = cell, scatterer_for(cell, wavelength)
        self._stack, self._heights = self._scatterer.stack, self._scatterer.levels
        lattice, cover = cell.tiling.lattice, float(cell.cover_index(wavelength))
        self.period, self.row_step = lattice.period, lattice.row_step / lattice.period
        self.k0, self.levels = self._stack.k0.item(), self._heights.z_count
        self.k_air, self.near_limit = self.k0 / cover, green.near_limit(self._stack)
        self.open = self._scatterer.open
        self.lit = SIDES.index(cell.lit_from)
        self.used = COVER if cell.leaves_through_cover else SUBSTRATE
        self.indices = {COVER: 1.0}
        below = np.sqrt(self._stack.eps[-1].item())
        if below.real > below.imag and (below.real <= 1 or cell.outer_index(wavelength) > cover):
            self.indices[SUBSTRATE] = float(below.real)

    def radial(self, kappa: Matrix) -> Complex:
        """The kernel `[kappa, (uu, vv, uz, zz), level, level]`; kappa may be complex."""
        return np.asarray(green.kernel(self._stack, self._heights, kappa)[0])

    def reflection(self, kappa: Matrix) -> Complex:
        """The layers' reflection `[(s, p), kappa]`, whose poles are their guided waves."""
        return np.array(self._stack.reflection(kappa))[:, 0]

    def incident(self, kx: Real, ky: Real, side: int) -> tuple[Complex, Complex]:
        """Plane waves of unit power from one side. Their x and y are p and s, turned by -azimuth.

        Returns their fields `[k, polarisation, (x, y, z) level]` where the atoms stand, and the
        bare layers' Jones matrices `[k, side out, out, in]`.
        """
        distinct, place = np.unique(np.hypot(kx, ky).round(9), return_inverse=True)
        waves = PlaneWaves.of(self._stack, self._heights, distinct)
        p, s = waves.incoming[0, :, side].astype(np.complex64)[place].swapaxes(0, 1)
        bare = waves.bare[0, :, :, side].astype(np.complex64)[place]
        angle = np.arctan2(ky, kx).astype(np.float32)[:, None]
        cos, sin = np.cos(angle), np.sin(angle)

        def turned(along: Matrix, across: Matrix) -> list[list[Matrix]]:
            mixed = cos * sin * (along - across)
            return [
                [cos**2 * along + sin**2 * across, mixed],
                [mixed, sin**2 * along + cos**2 * across],
            ]

        (u, _, z), (_, v, _) = np.hsplit(p, 3), np.hsplit(s, 3)
        x, y = turned(u, v)
        fields = np.hstack([*x, cos * z, *y, sin * z]).reshape(len(kx), 2, -1)
        return fields, np.array(turned(bare[..., 0], bare[..., 1])).transpose(2, 3, 0, 1)

    def blocks(self, atom: Geometry) -> Iterator[MatrixBlock]:
        """The atom's equations in its own array, in the blocks that symmetry keeps apart."""
        for unknowns, system, _ in self._scatterer.systems(atom):
            yield MatrixBlock(unknowns, system.closed(0))
