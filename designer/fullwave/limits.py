"""What a full-wave solve can take, and how long it needs, from sizes alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oamlink.channels.settings import Port
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell import Cell
from oamlink.designer.cell.materials import refractive_index
from oamlink.designer.phase.polarization import needs_turned_atoms

MARGIN = 24  # sites between a surface and its copies, in the periodic patch that speeds its solve
PATCH = 40  # atoms a side, of a sample of a surface
_MOST_BYTES = 8e9
_VECTORS = 20  # of one beam's fields on the atoms, that a solve holds at once
_SECONDS_AN_ENTRY = 3.5e-8  # for one moment of one site of one beam in one step
_SEARCHED_ATOMS, _OPTIMIZED_ATOMS = 64, 4000  # about how many distinct ones a large design has
_MOST_DEPTH = 20  # periods of atom and films
_LEAST_PERIOD = 1 / 20  # of the wavelength


@dataclass(frozen=True)
class Accuracy:
    """How finely the coupling between atoms is described, and how far it is iterated.

    The box's polynomials have degrees under `order`. A moment is kept if its Hankel singular value
    is `least_value` of the largest, up to `most_moments`. Gaps are resolved down to `least_gap`
    periods. An interpolated atom is solved anew if half the nodes would change it by `doubt`.
    """

    order: int
    least_value: float
    most_moments: int
    least_gap: float
    tolerance: float
    doubt: float

    @classmethod
    def of(cls, cell: Cell, wavelength: float, sites: int = 1) -> "Accuracy":
        """The setting that goes with the cell's `accuracy`, for a surface of this many sites."""
        if cell.accuracy == "fine":
            return FINE
        if _is_flat_metal(cell, wavelength):
            return DEFAULT
        # What converges last among pillars is guided light. It leaves as speckle, so the larger
        # the surface, the less of it enters any one mode. Their resonances can fall between nodes.
        looser = min(max(math.sqrt(sites) / 32, 1), 4)
        return replace(DEFAULT, tolerance=looser * DEFAULT.tolerance, doubt=0.05)


DEFAULT = Accuracy(
    order=6, least_value=6e-3, most_moments=48, least_gap=0.25, tolerance=5e-3, doubt=0.2
)
FINE = Accuracy(
    order=8, least_value=1e-3, most_moments=80, least_gap=0.15, tolerance=5e-4, doubt=0.02
)


def depth(cell: Cell) -> float:
    """The thickness of the atoms and the films together, in periods."""
    films = sum(layer.thickness or 0 for layer in cell.layers)
    return (cell.atom.total_height + films) / cell.tiling.lattice.period


def check_surface(cell: Cell, wavelength: float, sites: int) -> None:
    """Refuse a surface of this many sites that the solver cannot take."""
    remedy = 'or use metasurface.model = "local"'
    if depth(cell) > _MOST_DEPTH:
        raise InputError(
            f"atoms and films {depth(cell):.3g} periods thick are too much for a full-wave solve, "
            f"which takes {_MOST_DEPTH}: make the last thick film the half-space, {remedy}"
        )
    if (period := cell.tiling.lattice.shortest) < _LEAST_PERIOD * wavelength:
        raise InputError(
            f"a period of {show(period, 'length')} is too fine for a full-wave solve, which needs "
            f"{show(_LEAST_PERIOD * wavelength, 'length')}: choose a longer one, {remedy}"
        )
    moments = _usual_work(cell, wavelength).moments
    if (needed := 8 * sites * moments * (moments / 4 + _VECTORS)) > _MOST_BYTES:
        raise InputError(
            f"a full-wave solve over the area of {sites:,} atoms needs about {needed / 1e9:.3g} "
            f"GB, and the limit is {_MOST_BYTES / 1e9:g} GB: use fewer atoms, {remedy}"
        )


def seconds(
    cell: Cell,
    wavelength: float,
    sites: int,
    planes: int,
    ports: Sequence[Port],
    is_optimized: bool = False,
) -> float:
    """About how long two cores take to solve a device of `planes` surfaces, with set-up.

    It is infinite for one that the solver cannot take. It depends on sizes and not on the machine,
    so that a choice made from it is the same everywhere.
    """
    try:
        check_surface(cell, wavelength, sites)
    except InputError:
        return math.inf
    work, padded = _usual_work(cell, wavelength), (math.sqrt(sites) + MARGIN) ** 2
    solves = planes * padded * work.moments * (len(ports) * work.steps + 2 * work.moments)
    atoms = min(sites * planes / 4, _OPTIMIZED_ATOMS) if is_optimized else _SEARCHED_ATOMS
    # Atoms that are turned each their own way cannot be interpolated, and are all solved.
    solved = atoms if needs_turned_atoms(ports) else min(atoms, work.most_atoms)
    return work.set_up + work.atom * solved + _SECONDS_AN_ENTRY * solves


@dataclass(frozen=True)
class _Work:
    moments: float
    steps: float
    set_up: float  # seconds
    atom: float  # seconds
    most_atoms: float  # that are solved; the rest are interpolated


def _is_flat_metal(cell: Cell, wavelength: float) -> bool:
    index = complex(refractive_index(cell.atom.material, wavelength))
    return index.imag > index.real and cell.atom.total_height < wavelength / 8


def _usual_work(cell: Cell, wavelength: float) -> _Work:
    """Flat metal atoms have few moments and damp their waves. Pillars guide light a long way."""
    work = (
        _Work(16, 14, 1.0, 0.02, 500)
        if _is_flat_metal(cell, wavelength)
        else _Work(40, 100, 4.0, 0.03, math.inf)
    )
    if cell.accuracy == "fine":
        return _Work(2 * work.moments, 1.7 * work.steps, 4 * work.set_up, 4 * work.atom, math.inf)
    return work
