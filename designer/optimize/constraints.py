"""The atoms that the optimiser may draw, and the options that it refuses."""

import math

import numpy as np
from numpy.typing import NDArray

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell.geometry import Geometry, Real, distinct_rows, turned_atoms
from oamlink.designer.cell.model import Limits, check_span
from oamlink.designer.fab.spreads import TRUNCATION
from oamlink.designer.fullwave.limits import PATCH, can_solve, check_surface, is_flat_metal
from oamlink.designer.optimize.arrangement import Arrangement
from oamlink.designer.phase.polarization import needs_turned_atoms
from oamlink.designer.search.space import may_be_made, size_axes
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.specification import Specification

ANGLE_STEP = math.radians(2)  # to which the angles of turned atoms are rounded

_USUAL_ROUNDS = 2
_TRIED_ATOMS = 2**14  # of many sizes, to see whether any is allowed
# The largest designs that are corrected unasked. Flat metal atoms that are not turned come from a
# table, so sites times planes times ports count. Any others are each solved: sites times planes.
_MOST_CROSSINGS, _MOST_SOLVED_ATOMS = 2**20, 2048


def allowed_atoms(
    catalog: Catalog,
    limits: Limits,
    settings: MetasurfaceSettings,
    turns: bool = False,
    atoms: Geometry | None = None,
) -> NDArray[np.bool_]:
    """Which atoms keep the design rules, and can be judged as made.

    By default they are the table `[length, width]`.
    If the optimiser `turns` them, they must do so at every angle.
    """
    angles = np.arange(0, math.pi / 2 + 1e-9, ANGLE_STEP) if turns else np.zeros(1)
    tolerance, tiling = settings.optimize.shaping.tolerance, limits.tiling
    reach, shape = TRUNCATION * (tolerance.size_bias + tolerance.size_sigma), tiling.shape
    atoms = limits.unrotated if atoms is None else atoms
    atoms = np.stack([turned_atoms(atoms[..., :-1], atoms[..., -1] + angle) for angle in angles])
    allowed = may_be_made(limits, atoms.reshape(-1, atoms.shape[-1]), settings)
    allowed = allowed.reshape(atoms.shape[:-1])
    if not allowed.all(axis=0).any():
        raise InputError(
            f"the cell has no {'turned' if turns else 'unrotated'} atoms within the design rules: "
            "lower metasurface.min_feature or min_gap"
        )
    if reach or shape.has_few_sizes:
        allowed[allowed] = _bear_errors(catalog, atoms[allowed], reach)
    if not allowed.all(axis=0).any():
        raise InputError(
            f"errors of size up to {show(reach, 'length')} ({TRUNCATION:g} sigma) take every atom "
            "out of the cell's range: lower metasurface.optimize.tolerance.size_bias or size_sigma"
        )
    return np.asarray(allowed.all(axis=0))


def _bear_errors(catalog: Catalog, atoms: Geometry, reach: float) -> NDArray[np.bool_]:
    """Which atoms can still be judged when their sizes are off by `reach`."""
    tiling, shape = catalog.tiling, catalog.tiling.shape
    larger, smaller = shape.grown(atoms, reach), shape.grown(atoms, -reach)
    if catalog.cell and shape.has_few_sizes:
        return tiling.fits(larger, catalog.limits.min_gap)
    if catalog.cell:
        is_whole = tiling.is_atom(smaller) & (shape.smallest_opening(larger) > 0)
        return is_whole & tiling.fits(larger, catalog.limits.min_gap)
    made = [larger, smaller]
    if shape.has_few_sizes:
        made += [atoms + sign * reach * np.array([1, -1, 0]) for sign in (1, -1)]
    return np.asarray(catalog.limits.contains(shape.constrain(np.array(made))).all(axis=0))


def candidates(
    catalog: Catalog, listed: Real | None, settings: MetasurfaceSettings, turns: bool, count: int
) -> Geometry:
    """Allowed atoms of many sizes: any that are `listed`, or else of `count` random ones."""
    limits, rng = catalog.limits, np.random.default_rng(0)
    if listed is None:
        axes = size_axes(limits, settings.min_feature)
        listed = np.stack([rng.choice(axis, count) for axis in axes], axis=-1)
    angles = np.zeros(1) if turns else limits.right_angles
    atoms = limits.tiling.shape.constrain(turned_atoms(listed, angles[:, None]))
    atoms = distinct_rows(atoms)[0]
    return atoms[allowed_atoms(catalog, limits, settings, turns, atoms)]


def rounds_of_correction(spec: Specification, placed: Arrangement) -> int:
    """The most rounds of full-wave correction: as given, or else a few for a small design."""
    settings, cell = spec.settings, spec.catalog.cell
    if settings.optimize.shaping.tolerance.is_given:
        return 0  # the errors that a robust design expects are far larger than the model's
    given, sites = settings.optimize.corrections, math.prod(spec.sites.shape)
    if cell is None or placed.triangle:
        if given:
            raise InputError(
                "metasurface.optimize.corrections needs atoms that can be solved and sized one by "
                "one, unlike masks, an imported library's atoms or a triangle's: leave it out"
            )
        return 0
    if given:
        check_surface(cell, spec.wavelength, sites)
    if given is not None or settings.model == "local":
        return given or 0
    is_tabled = is_flat_metal(cell, spec.wavelength) and cell.accuracy != "fine"
    is_tabled &= cell.tiling.shape.has_few_sizes
    if is_tabled and not needs_turned_atoms(placed.ports):
        is_small = sites * placed.planes * len(placed.ports) <= _MOST_CROSSINGS
    else:
        is_small = sites * placed.planes <= _MOST_SOLVED_ATOMS
    if not (is_small and can_solve(cell, spec.wavelength, sites)):
        return 0
    return _USUAL_ROUNDS if placed.planes == 1 else 1  # evening out the ports takes only one


def counts_seams(spec: Specification, placed: Arrangement) -> bool:
    """Whether two patches are solved, so that the optimiser can count what seams scatter.

    A single surface is a steep grating, which is all seams, and has no way to avoid them.
    """
    cell = spec.catalog.cell
    if not cell or spec.settings.model == "local" or placed.planes == 1:
        return False
    if placed.triangle or needs_turned_atoms(placed.ports) or not cell.tiling.shape.has_few_sizes:
        return False
    return can_solve(cell, spec.wavelength, PATCH**2)


def check_optimization(spec: Specification, port_angle: float, turns: bool) -> None:
    """Refuse a tolerance that the cell does not cover."""
    settings = spec.settings
    if spec.pitch:
        return
    if spec.catalog.tiling.shape.has_few_sizes:
        allowed_atoms(spec.catalog, spec.catalog.limits, settings, turns)
    elif spec.catalog.cell:
        candidates(spec.catalog, None, settings, turns, _TRIED_ATOMS // (16 if turns else 1))
    band = settings.optimize.tolerance.band
    edges = (spec.wavelength - band / 2, spec.wavelength + band / 2) if band else ()
    for edge in edges:
        try:
            check_span("wavelength", edge, spec.catalog.limits.wavelength)
            spec.catalog.check(edge, port_angle)
        except InputError as error:
            raise InputError(f"metasurface.optimize.tolerance.band is too wide: {error}") from None
