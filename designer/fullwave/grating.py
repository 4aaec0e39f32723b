"""A row of atoms that repeats without end, and the diffraction orders that it makes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Jones, Real
from oamlink.designer.fullwave.limits import check_surface

MOST_ATOMS = 64
_STEEPEST = math.radians(85)


@dataclass(frozen=True, eq=False)
class Grating:
    """The diffraction orders that `solve_grating` finds, on the side that the cell's mode names.

    Parameters
    ----------
    wavelength : float
        In metres.
    orders : ndarray of int, shape (orders, 2)
        Each order (m, n) that travels. It goes as exp(2 pi i m x / length of the row), with x = 0
        at the row's middle; n counts likewise from row to row.
    angles : ndarray, shape (orders,)
        Each order's angle from the normal in the medium that it enters, in radians. It is negative
        for an order that runs towards -x.
    jones : ndarray, shape (orders, out, in)
        Normalised to power, with phases referred to the plane that the atoms stand on. x is the p
        wave and y the s wave. A p wave is signed by its field along the surface, towards +x.
    other_side : ndarray, shape (in,)
        The power of all orders on the other side together.

    Examples
    --------
    >>> from oamlink.designer import Cell, solve_grating
    >>> pair = solve_grating(Cell.load("gold"), [250e-9, 420e-9], 250e-9, wavelength=1.5e-6)
    >>> pair.orders.tolist()
    [[-1, 0], [0, 0], [1, 0]]
    """

    wavelength: float
    orders: NDArray[np.int_]
    angles: Real
    jones: Jones
    other_side: Real

    @property
    def efficiency(self) -> Real:
        """The share `[order, in]` of x and of y light that each order takes."""
        return np.asarray((np.abs(self.jones) ** 2).sum(axis=1))

    @property
    def absorbed(self) -> Real:
        """The share `[in]` of x and of y light that leaves in no order."""
        return np.asarray(1 - self.efficiency.sum(axis=0) - self.other_side)


def solve_grating(
    cell: Cell,
    length: ArrayLike | None = None,
    width: ArrayLike | None = None,
    angle: ArrayLike = 0.0,
    wavelength: float | None = None,
    incidence: float = 0.0,
    **sizes: ArrayLike,
) -> Grating:
    """Solve Maxwell's equations for a row of atoms that repeats along x and from row to row.

    Each atom feels its real neighbours, so this shows what a library of single atoms leaves out.

    Parameters
    ----------
    cell : Cell
        The family of atoms. They follow one another along +x, one period apart.
    length, width : array_like
        The sides of each atom of the row, in metres. A shape of one size needs no width.
    angle : array_like
        The angle of each atom's length, from +x towards +y, in radians.
    wavelength : float, optional
        In vacuum, in metres. The default is 1550 nm, or the middle of a band that lacks it.
    incidence : float
        The angle of the arriving wave in the cover, in the x-z plane, in radians.
    **sizes : array_like
        Any other sizes of the shape, by name; for a mixture, `shape` too.

    Returns
    -------
    Grating
        The orders that travel, and their Jones matrices.

    Examples
    --------
    >>> from oamlink.designer import Cell, solve_grating
    >>> row = [250e-9, 365e-9, 490e-9], [330e-9, 380e-9, 250e-9]
    >>> solve_grating(Cell.load("gold"), *row).efficiency[:, 0].round(1)
    array([0.1, 0.1, 0.7])
    """
    atoms = np.atleast_2d(cell.tiling.shape.atoms(length, width, angle, **sizes))
    wavelength = cell.limits.usual_wavelength if wavelength is None else float(wavelength)
    check_grating(cell, atoms, wavelength, incidence)
    return solved_grating(cell, atoms, wavelength, float(incidence))


def check_grating(cell: Cell, atoms: Geometry, wavelength: float, incidence: float) -> None:
    """Refuse a row that cannot be solved."""
    if atoms.ndim != 2 or not 1 <= len(atoms) <= MOST_ATOMS:
        raise InputError(
            f"{math.prod(atoms.shape[:-1])} atoms will not do: give one row of 1 to {MOST_ATOMS}"
        )
    if not abs(incidence) <= _STEEPEST:
        raise InputError(
            f"an incidence of {show(incidence, 'angle')} will not do: give an angle from the "
            f"normal of at most {show(_STEEPEST, 'angle')}"
        )
    cell.check(wavelength)
    cell.tiling.check(atoms)
    check_surface(cell, wavelength, len(atoms))


@cached
def solved_grating(cell: Cell, atoms: Geometry, wavelength: float, incidence: float) -> Grating:
    """`solve_grating` for rows of sizes and an angle that have passed `check_grating`."""
    return grating_orders(cell, atoms, wavelength, incidence)


def grating_orders(cell: Cell, atoms: Geometry, wavelength: float, incidence: float) -> Grating:
    """The same without the cache, which the many trials of a fit would only fill."""
    from oamlink.designer.fullwave.array.row import PeriodicRow  # torch is slow to import

    row = PeriodicRow(cell, atoms, wavelength, incidence)
    kernel, other_side = row.kernel, np.zeros(2)
    for side in set(kernel.indices) - {kernel.used}:
        other_side += (np.abs(row.orders(side)[2]) ** 2).sum(axis=(0, 1))
    orders, k, jones = row.orders(kernel.used)
    sines = np.abs(k) / (kernel.indices[kernel.used] * kernel.k0)
    return Grating(wavelength, orders, np.arcsin(np.copysign(sines, k.real)), jones, other_side)
