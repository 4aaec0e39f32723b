"""An atom on its own, from the cell solver's equations for it in its own array.

The fields of its copies are smooth, so they are taken away through the box's polynomials. What is
left depends on no lattice, so one solution serves the atom at every angle.
"""

import math

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from oamlink.designer.cell.geometry import QUARTER_TURN, Geometry, Real, turned_atoms
from oamlink.designer.cell.tiling import Tiling
from oamlink.designer.fullwave.atoms.box import Box
from oamlink.designer.fullwave.atoms.radial import Band, RadialBands
from oamlink.designer.solver.green import real_if_lossless
from oamlink.designer.solver.stack import Complex, Matrix
from oamlink.designer.solver.system import times
from oamlink.designer.solver.unknowns import Unknowns

_ROOM = 0.02  # periods: an atom is solved unturned only if it then keeps this far from its copies
_NONE = 1e-7  # a projection this small is zero by symmetry


def solved_twins(tiling: Tiling, atoms: Geometry) -> tuple[Geometry, Real]:
    """The atom that is solved for each of these, and the angle that turns it into that one."""
    exchanged = tiling.needs_exchange(atoms)
    sides = np.where(exchanged[:, None], tiling.shape.exchanged(atoms), atoms)[:, :-1]
    angle = atoms[:, -1] + exchanged * QUARTER_TURN
    fits = tiling.clears(turned_atoms(sides, 0.0), _ROOM * tiling.lattice.period)
    return np.column_stack([sides, np.where(fits, 0, angle)]), np.where(fits, angle, 0)


class LoneAtoms:
    """Atoms that stand alone on the layers. Matrices on the box are kept as one for each sector."""

    def __init__(self, bands: RadialBands, box: Box) -> None:
        self.kernel, self.box = bands.kernel, box
        self.ring_own = self._own(bands.finite(0.0))
        own = self.ring_own + sum(self._own(band) for band in bands.smooth)
        self.own = own
        # Radiation is left to the moments, which then conserve power however few they are.
        change = own.real - self._with_copies(bands)
        self._changes = [real_if_lossless(change[np.ix_(s, s)], 1e-5) for s in box.sectors]
        self._emission = [1j * own.imag[np.ix_(s, s)] for s in box.sectors]

    def factorised(self, atom: Geometry, radiating: bool = False) -> list["Factors"]:
        """The equations of this atom, in blocks. Unless `radiating`, it gives no power away."""
        found = []
        for block in self.kernel.blocks(atom):
            projection, matrix = self.box.project(block.unknowns), block.matrix
            for number, rows in enumerate(self.box.sectors):
                part = projection[:, rows]
                if np.abs(part).max() > _NONE:
                    change = self._changes[number] + (self._emission[number] if radiating else 0)
                    matrix = matrix + times(part.conj(), times(part, change).T)
            found.append(Factors(self.box, block.unknowns, matrix, projection))
        return found

    def _own(self, band: Band) -> Complex:
        """The field that a band carries from the box to itself, which needs no neighbours."""
        coarse = Band(band.radial, band.low, band.high, band.reach / 2 + self.box.sides.max() / 4)
        k = coarse.nodes
        weights = band.holds(np.hypot(k[:, None], k)) * (coarse.step / math.pi) ** 2
        return self._symmetric(self.box.summed(band.radial, k, k, weights)[0])

    def _with_copies(self, bands: RadialBands) -> Complex:
        """The field that the cell solver's equations hold, of the atom and of all its copies."""
        step = self.kernel.row_step
        per_row = 2 if step.real else 1  # a hexagonal lattice is half of a rectangular one
        kx = np.arange(0, bands.top.stop, 2 * math.pi)
        ky = np.arange(0, bands.top.stop, 2 * math.pi / (per_row * step.imag))
        m, n = np.ogrid[: len(kx), : len(ky)]
        weights = ((m + n) % per_row == 0) * np.where(m, 2, 1) * np.where(n, 2, 1) / step.imag
        kappa = np.hypot(kx[:, None], ky)
        weights *= (kappa < bands.top.stop) & (kappa > np.abs(self.kernel.open).max() + 1e-6)
        return self._symmetric(self.box.summed(bands.exactly(bands.top), kx, ky, weights)[0])

    def _symmetric(self, quadrant: Complex) -> Complex:
        """Over all four quadrants of k, whatever joins two sectors cancels."""
        kept = np.zeros(quadrant.shape, complex)
        for rows in self.box.sectors:
            kept[np.ix_(rows, rows)] = quadrant[np.ix_(rows, rows)]
        return kept


class Factors:
    """One block of a lone atom's equations, ready to be solved."""

    def __init__(self, box: Box, unknowns: Unknowns, matrix: Matrix, projection: Matrix) -> None:
        self.box, self.unknowns, self.unturned = box, unknowns, projection
        self.factors = lu_factor(matrix, overwrite_a=True, check_finite=False)

    def projection(self, turn: float) -> Matrix:
        """The unknowns' coefficients on the box, with the atom turned further by `turn`."""
        return self.box.project(self.unknowns, turn) if turn else self.unturned

    def currents(self, seen: Matrix) -> Matrix:
        """The unknowns `[unknown, field]` that fields drive, given as the unknowns see them."""
        return -np.asarray(lu_solve(self.factors, seen, check_finite=False))
