"""The description of a set of atoms at one wavelength, which all surfaces made of them share."""

from functools import lru_cache

import numpy as np
import scipy

from oamlink.core.threads import one_blas_thread
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Real, stack_atoms, unturned
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.fullwave.atoms.box import Box
from oamlink.designer.fullwave.atoms.kernel import GreenKernel
from oamlink.designer.fullwave.atoms.lone import solved_twins
from oamlink.designer.fullwave.atoms.moments import Moments
from oamlink.designer.fullwave.atoms.radial import RadialBands
from oamlink.designer.fullwave.limits import Accuracy
from oamlink.designer.solver.stack import Matrix

_SAMPLES = 12  # atoms from which the moments are chosen
_COMMON = 0.99  # the largest of them is at about this quantile of the sites
_NODES = 21  # along each side of the table from which many atoms are interpolated


def moments_for(
    cell: Cell, wavelength: float, atoms: Geometry, accuracy: Accuracy, uses: Real | None = None
) -> Moments:
    """The moments that suit these atoms, which stand on `uses` sites each."""
    kernel, tiling = GreenKernel(cell, wavelength), cell.tiling
    both = np.concatenate([atoms, solved_twins(tiling, atoms)[0]])
    outlines = tiling.shape.polygons(tiling.widest(both)) / kernel.period
    # The box has the shape of the lattice's cell. One that reached into a neighbour would need far
    # more polynomials, since the field there is not smooth.
    cell_sides = np.array([1, 1 if kernel.row_step.real else kernel.row_step.imag])
    reaches = np.array([np.abs(outlines.real).max(), np.abs(outlines.imag).max()])
    sides = 2 * (reaches / cell_sides).max() * cell_sides
    gap = max(float(tiling.gap(atoms).min()) / kernel.period, accuracy.least_gap * cell_sides.min())
    samples = _samples(tiling.shape, atoms, np.ones(len(atoms)) if uses is None else uses)
    with one_blas_thread():
        box = Box(sides, accuracy.order, kernel.levels)
        return Moments(RadialBands(kernel, sides.max(), gap), box, samples, accuracy)


def _samples(shape: Shape, atoms: Geometry, uses: Real) -> Geometry:
    """Atoms of all areas, but for the rarest. Large ones couple most, so these crowd that way."""
    if len(atoms) <= _SAMPLES:
        return atoms
    outlines = shape.polygons(unturned(atoms))
    by_area = np.argsort(np.ptp(outlines.real, 1) * np.ptp(outlines.imag, 1), kind="stable")
    shares = np.linspace(0.05, _COMMON, _SAMPLES) ** 0.7
    places = np.unique(np.searchsorted(uses[by_area].cumsum(), shares * uses.sum()))
    return np.asarray(atoms[by_area[places]])


def responses(moments: Moments, atoms: Geometry) -> Matrix:
    """T `[atom, moment, field]`. Where many atoms share an angle, most are interpolated."""
    table = np.empty((len(atoms), moments.count, moments.count), np.complex64)
    unsolved = np.ones(len(atoms), bool)
    angles, counts = np.unique(atoms[:, -1], return_counts=True)
    tiling = moments.kernel.cell.tiling
    has_table = tiling.shape.parameters == ("length", "width")
    with one_blas_thread():
        for angle in angles[has_table & (counts > 1.5 * _NODES**2)]:
            group = np.flatnonzero(atoms[:, -1] == angle)
            sizes = np.linspace(atoms[group, :2].min(), atoms[group, :2].max(), _NODES)
            nodes = stack_atoms(sizes[:, None], sizes, angle).reshape(-1, 3)
            if tiling.gap(nodes).min() > 0.01 * sizes[-1]:
                solved = moments.responses(nodes).astype(np.complex64).reshape(_NODES, _NODES, -1)
                fine = _interpolated(sizes, solved, atoms[group])
                coarse = _interpolated(sizes[::2], solved[::2, ::2], atoms[group])
                doubt = np.linalg.norm(fine - coarse, axis=1) / np.linalg.norm(fine, axis=1).mean()
                table[group], unsolved[group] = (
                    fine.reshape(-1, *table.shape[1:]),
                    doubt > moments.accuracy.doubt,
                )
        if unsolved.any():
            table[unsolved] = moments.responses(atoms[unsolved])
    return table


def _interpolated(sizes: Real, values: Matrix, atoms: Geometry) -> Matrix:
    """`values[length, width, entry]` at each atom, by quintic splines."""
    spline = scipy.interpolate.make_interp_spline(sizes, np.eye(len(sizes)), k=5)
    weights = spline(atoms[:, 0])[:, :, None] * spline(atoms[:, 1])[:, None]
    flat = np.ascontiguousarray(values).reshape(len(sizes) ** 2, -1).view(np.float32)
    return np.asarray(weights.reshape(len(atoms), -1).astype(np.float32) @ flat).view(np.complex64)


def described(
    cell: Cell, wavelength: float, atoms: Geometry, uses: Real | None = None
) -> tuple[Moments, Matrix]:
    """The moments, and the responses of the atoms that have `uses`. The latest are kept."""
    rows = np.column_stack([atoms, np.ones(len(atoms)) if uses is None else uses])
    return _described(cell, wavelength, rows.astype(float).tobytes())


@lru_cache(maxsize=1)
def _described(cell: Cell, wavelength: float, rows: bytes) -> tuple[Moments, Matrix]:
    given = np.frombuffer(rows).reshape(-1, len(cell.tiling.shape.columns) + 2)
    is_used = given[:, -1] > 0
    atoms, uses = given[is_used, :-1], given[is_used, -1]
    moments = moments_for(cell, wavelength, atoms, Accuracy.of(cell, wavelength), uses)
    table = np.zeros((len(given), moments.count, moments.count), np.complex64)
    table[is_used] = responses(moments, atoms)
    return moments, table
