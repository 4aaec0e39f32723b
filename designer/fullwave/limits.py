"""What a full-wave solve can take, and which devices get one unasked, from their sizes alone."""

import math
from dataclasses import dataclass, replace

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell import Cell
from oamlink.designer.cell.materials import refractive_index

MARGIN = 24  # sites between a surface and its copies, in the periodic patch that speeds its solve
PATCH = 40  # atoms a side, of a sample of a surface
MOST_STEPS = 2000  # of a solve, unless more are asked for
_MOST_BYTES = 8e9
_VECTORS = 20  # of one beam's fields on the atoms, that a solve holds at once
# Sites times planes times ports, up to which a device is solved whole. Fine cells get a quarter.
# Below this, samples that are good to a tenth of a decibel can cost more than the whole solve.
_MOST_WHOLE = 2**23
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
        if is_flat_metal(cell, wavelength):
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
    moments = (16 if is_flat_metal(cell, wavelength) else 40) * (
        2 if cell.accuracy == "fine" else 1
    )
    if (needed := 8 * sites * moments * (moments / 4 + _VECTORS)) > _MOST_BYTES:
        raise InputError(
            f"a full-wave solve over the area of {sites:,} atoms needs about {needed / 1e9:.3g} "
            f'GB, and the limit is {_MOST_BYTES / 1e9:g} GB: use fewer atoms, or model = "sampled"'
        )


def can_solve(cell: Cell, wavelength: float, sites: int) -> bool:
    """Whether the solver takes a surface of this many sites."""
    try:
        check_surface(cell, wavelength, sites)
    except InputError:
        return False
    return True


def usual_model(cell: Cell | None, wavelength: float, sites: int, crossings: int) -> str:
    """What `auto` means for surfaces of so many sites. `crossings` are planes times ports."""
    if cell is None or not can_solve(cell, wavelength, PATCH**2):
        return "local"
    is_small = sites * crossings <= _MOST_WHOLE / (4 if cell.accuracy == "fine" else 1)
    return "full-wave" if is_small and can_solve(cell, wavelength, sites) else "sampled"


def check_model(model: str, cell: Cell | None, wavelength: float, sites: int) -> None:
    """Refuse a model that was asked for, and that surfaces of so many sites cannot have."""
    if model in ("auto", "local"):
        return
    if cell is None:
        raise InputError(
            f'model = "{model}" cannot be had, since an imported library does not tell how unlike '
            'atoms couple: describe the atoms in a cell file, or use "auto" or "local"'
        )
    check_surface(cell, wavelength, sites if model == "full-wave" else PATCH**2)


def is_flat_metal(cell: Cell, wavelength: float) -> bool:
    """Flat metal atoms have few moments and damp their waves. Pillars guide light a long way."""
    index = complex(refractive_index(cell.atom.material, wavelength))
    return index.imag > index.real and cell.atom.total_height < wavelength / 8
