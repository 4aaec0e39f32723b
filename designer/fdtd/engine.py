"""Solving atoms with Meep, and comparing it with the integral solver."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Jones, Real
from oamlink.designer.cell.materials import refractive_index
from oamlink.designer.fdtd import script
from oamlink.designer.fdtd.domain import UM, Domain, MeepSettings, build_domain
from oamlink.designer.fdtd.script import Job
from oamlink.designer.library import CellEngine, solve_distinct
from oamlink.designer.solver import solve_atoms

DEFAULT_SETTINGS = MeepSettings()
_INSTALL = (
    "Install Meep with `conda create -n meep -c conda-forge pymeep`, and set OAMLINK_MEEP_PYTHON "
    "to that environment's python (PyPI's `meep` is another project)"
)
_FAILURES = {
    script.NO_MEEP: "Meep is not installed for {python}. " + _INSTALL,
    script.UNSTABLE: "Meep's fields grew without bound: lower courant, or change grid",
    script.RINGING: "an atom still rings at the time limit: raise max_cycles or tolerance",
}


@dataclass(frozen=True)
class Comparison:
    """One atom by Meep and by the integral solver, at each wavelength.

    `gap` is the largest difference of any Jones entry. `step_change` is the same for one grid step
    more of length and width, which is the error to expect when a metal's edges snap to the grid.
    """

    meep: Jones
    integral: Jones
    gap: Real
    step_change: Real


def meep_engine(settings: MeepSettings = DEFAULT_SETTINGS) -> CellEngine:
    """Meep as an engine for `build_library` and `train`.

    Parameters
    ----------
    settings : MeepSettings, optional
        The grid, and when a run ends.

    Returns
    -------
    CellEngine

    Examples
    --------
    >>> from oamlink.designer import MeepSettings, meep_engine
    >>> meep_engine(MeepSettings(grid="15 nm")).name
    'Meep, 15 nm grid'
    """
    name = f"Meep, {show(settings.grid, 'length')} grid"
    return CellEngine(name, run_atoms, 1, (settings,), settings.grid)


def solve_meep(
    cell: Cell,
    length: ArrayLike | None = None,
    width: ArrayLike | None = None,
    angle: ArrayLike = 0.0,
    wavelengths: ArrayLike | None = None,
    settings: MeepSettings = DEFAULT_SETTINGS,
    workers: Workers | int | None = SERIAL,
    **sizes: ArrayLike,
) -> Jones:
    """Solve atoms with Meep, which must be installed. Each takes seconds, and is cached.

    Parameters
    ----------
    cell : Cell
        The family of atoms.
    length, width, angle : array_like
        The atoms, in metres and radians. They broadcast against each other.
    wavelengths : array_like, optional
        Vacuum wavelengths in metres. The default is the cell's band.
    settings : MeepSettings, optional
        The grid, and when a run ends.
    workers : int or Workers, optional
        The processes that share the atoms.
    **sizes : array_like
        Any other sizes of the shape, by name; for a mixture, `shape` too.

    Returns
    -------
    ndarray
        Complex matrices ``[*atoms, wavelength, out, in]``, in the conventions of `solve`.

    Examples
    --------
    >>> from oamlink.designer import Cell, solve_meep
    >>> solve_meep(Cell.load("silicon"), 400e-9, 250e-9).shape  # doctest: +SKIP
    (14, 2, 2)
    """
    atoms, band = cell.tiling.shape.atoms(length, width, angle, **sizes), _band(cell, wavelengths)
    _check_atoms(cell, atoms.reshape(-1, atoms.shape[-1]), build_domain(cell, band, settings))
    return solve_distinct(cell, atoms, band, meep_engine(settings), Workers.of(workers))


def bare_meep(
    cell: Cell, wavelengths: ArrayLike | None = None, settings: MeepSettings = DEFAULT_SETTINGS
) -> Jones:
    """Solve a cell's layers with no atom on them by Meep, to set beside the exact `bare_jones`.

    Parameters
    ----------
    cell, wavelengths, settings
        As for `solve_meep`.

    Returns
    -------
    ndarray
        Complex matrices ``[wavelength, out, in]``.

    Examples
    --------
    >>> from oamlink.designer import Cell, bare_meep
    >>> bare_meep(Cell.load("gold"), 1550e-9).shape  # doctest: +SKIP
    (1, 2, 2)
    """
    band = _band(cell, wavelengths)
    domain = build_domain(cell, band, settings)
    return _responses(cell, band, domain, [domain.bare()])[:, :1] * np.eye(2)


def compare_engines(
    cell: Cell,
    length: float | None = None,
    width: float | None = None,
    angle: float = 0.0,
    wavelengths: ArrayLike | None = None,
    settings: MeepSettings = DEFAULT_SETTINGS,
    **sizes: Any,
) -> Comparison:
    """Solve one atom with both engines, and say how much of their difference the grid explains.

    Parameters
    ----------
    cell, length, width, angle, wavelengths, settings, **sizes
        As for `solve_meep`, but for a single atom.

    Returns
    -------
    Comparison
        The matrices ``meep`` and ``integral``, and at each wavelength their ``gap``, the largest
        difference of an entry. ``step_change`` is the same for one grid step more of size.

    Examples
    --------
    >>> from oamlink.designer import Cell, compare_engines
    >>> compare_engines(Cell.load("gold"), 410e-9, 260e-9).gap.shape  # doctest: +SKIP
    (21,)
    """
    shape = cell.tiling.shape
    atom, band = shape.atoms(length, width, angle, **sizes), _band(cell, wavelengths)
    domain = build_domain(cell, band, settings)
    _check_atoms(cell, atom[None], domain)
    step = domain.job["grid"] * UM
    larger = shape.grown(atom, step)
    has_room = min(cell.tiling.gap(larger), shape.smallest_opening(larger)) > step
    other = larger if has_room else shape.grown(atom, -min(step, shape.smallest_feature(atom) / 2))
    integral, stepped = solve_atoms(cell, np.stack([atom, other]), band).jones
    meep = solve_meep(cell, length, width, angle, band, settings, **sizes)
    gaps = (np.abs(other - integral).max(axis=(-2, -1)) for other in (meep, stepped))
    return Comparison(meep, integral, *gaps)


@cached
def run_atoms(cell: Cell, atoms: Geometry, wavelengths: Real, settings: MeepSettings) -> Jones:
    """The matrices `[atom, wavelength, out, in]`, from a run for each atom and polarisation."""
    domain = build_domain(cell, wavelengths, settings)
    _check_atoms(cell, atoms, domain)
    jobs = [[domain.with_atom(atom, polarization) for polarization in "xy"] for atom in atoms]
    return np.stack([_responses(cell, wavelengths, domain, pair) for pair in jobs])


def _band(cell: Cell, wavelengths: ArrayLike | None) -> Real:
    return np.ravel(cell.band.wavelengths if wavelengths is None else wavelengths).astype(float)


def _check_atoms(cell: Cell, atoms: Geometry, domain: Domain) -> None:
    """Refuse atoms that the grid would lose, or join to their neighbours."""
    features = {
        "side": cell.tiling.shape.smallest_feature(cell.tiling.narrowest(atoms)),
        "hole or notch": cell.tiling.shape.smallest_opening(cell.tiling.widest(atoms)),
        "height": np.full(len(atoms), min(tier.thickness for tier in cell.atom.tiers)),
        "gap to its neighbour": cell.tiling.gap(atoms),
    }
    grid = domain.job["grid"] * UM
    for name, sizes in features.items():
        if not sizes[worst := np.argmin(sizes)] >= grid * (1 - 1e-9):
            raise InputError(
                f"{cell.tiling.shape.describe(atoms[worst])} has a {name} of "
                f"{sizes[worst] * 1e9:.3g} nm, under Meep's grid step of {grid * 1e9:.3g} nm: "
                "change the atom, or refine grid"
            )


def _responses(cell: Cell, wavelengths: Real, domain: Domain, jobs: list[Job]) -> Jones:
    """[wavelength, out, job], referred to the plane that the atom stands on."""
    fields = _run([domain.empty(), *jobs])
    above, *below = (z - domain.foot for z in domain.job["monitors"])
    wavenumber = 2 * np.pi * UM / wavelengths[:, None, None]
    sides = cell.cover, cell.layers[-1].material
    lit, index = (refractive_index(side, wavelengths)[:, None, None] for side in sides)
    lit, index = (lit, index) if cell.lit_from == "cover" else (index, lit)
    descent = np.exp(1j * wavenumber * lit * above)
    if cell.mode == "reflection":
        return np.asarray((fields[:, :2] - np.eye(2, len(jobs))) / descent**2)
    carried_up = fields[:, 2:] * np.exp(1j * wavenumber * index * below[0])
    return np.asarray(np.sqrt(index.real / lit.real) * carried_up / descent)


def _run(jobs: list[Job]) -> Jones:
    python = os.environ.get("OAMLINK_MEEP_PYTHON") or sys.executable
    # The script's folder holds oamlink's modules, which must not hide any of that interpreter's.
    environment = {**os.environ, "PYTHONSAFEPATH": "1"}
    with TemporaryDirectory() as folder:
        request, results = Path(folder, "jobs.json"), Path(folder, "results.npy")
        request.write_text(json.dumps(jobs))
        command = [python, script.__file__, str(request), str(results)]
        try:
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
        except OSError as error:
            raise InputError(f"cannot run {python} ({error.strerror}). {_INSTALL}") from None
        if done.returncode in _FAILURES:
            raise InputError(_FAILURES[done.returncode].format(python=python))
        if done.returncode:
            raise RuntimeError(f"Meep ended with status {done.returncode}: {done.stderr[-2000:]}")
        return np.asarray(np.load(results))
