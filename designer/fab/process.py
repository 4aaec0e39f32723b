"""What a process makes of a cell: the atoms that come out, in place of those that were drawn."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.settings import no_effect
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog, open_cell
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Jones, Real
from oamlink.designer.cell.materials import read_material, shifted
from oamlink.designer.cell.model import Limits, Model
from oamlink.designer.cell.oblique import ObliqueCell
from oamlink.designer.fab.etch import etched, floor_phase, lagging
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.fab.size_table import SizeTable
from oamlink.designer.models.weights import Network
from oamlink.designer.surface.metasurface import Metasurface

_FLOOR_STEP = 1 / 400  # of the wavelength, between the floors at which lagging atoms are solved
_OF_CELLS = (
    *("corner_radius", "missing", "material", "wall_angle", "wall_angle_sigma", "etch_error"),
    *("etch_sigma", "etch_lag", "etch_lag_sigma"),
    *(f"{name}_{kind}" for name in ("height", "spacer", "index") for kind in ("bias", "sigma")),
)


@dataclass(frozen=True, eq=False)
class MadeCatalog(Catalog):
    """Its fast model interpolates its library, which is sooner had than a trained network.

    Without `turns`, it offers a design only unturned atoms.
    """

    turns: bool = field(default=True, kw_only=True)

    @cached_property
    def limits(self) -> Limits:
        return self._offered.limits

    @property
    def _offered(self) -> Cell:
        assert self.cell
        is_whole = self.turns or not self.tiling.shape.has_few_sizes
        return self.cell if is_whole else self.cell.replace({"atom.rotate": False})

    def model(
        self, workers: Workers | int | None = SERIAL, network: Network = "surrogate"
    ) -> Model:
        if network == "surrogate" and self.tiling.shape.has_few_sizes:
            return self._tabulated(Workers.of(workers))
        return super().model(workers, network)

    def _tabulated(self, workers: Workers) -> Model:
        return Catalog(self._offered).interpolation(workers)


@dataclass(frozen=True, eq=False)
class LaggedCatalog(MadeCatalog):
    """Each atom stands on the floor that its own gaps leave. `cell` has that of a middling atom.

    `unetched` is the cell with a perfect etch, and `etch` is the error, the lag and its gap.
    """

    unetched: Cell = field(kw_only=True)
    etch: tuple[float, float, float] = field(kw_only=True)

    @classmethod
    def of(cls, unetched: Cell, etch: tuple[float, float, float]) -> Self:
        """The catalog of a cell that is etched so."""
        bare = cls(unetched, unetched=unetched, etch=etch)
        return replace(bare, source=etched(unetched, bare._usual_error))

    def at_incidence(self, angle: float, wavelength: float) -> Catalog:
        lit = ObliqueCell.of(self.unetched, angle, wavelength) if angle else self.unetched
        return self.of(lit, self.etch)

    def truth_of(
        self, atoms: Geometry, wavelength: float, workers: Workers | int | None = SERIAL
    ) -> Jones:
        """Between floors that are close together, the matrices follow straight lines."""
        self.tiling.check(atoms)
        step = _FLOOR_STEP * wavelength
        places = self.errors_of(atoms) / step
        jones = np.zeros((*places.shape, 2, 2), complex)
        for node in np.unique([np.floor(places), np.ceil(places)]).tolist():
            shares = np.maximum(1 - np.abs(places - node), 0)
            own = Catalog(etched(self.unetched, node * step))
            factor = floor_phase(self.unetched, wavelength, self._usual_error - node * step)
            solved = own.truth_of(atoms[shares > 0], wavelength, workers)
            jones[shares > 0] += factor * shares[shares > 0, None, None] * solved
        return jones

    def errors_of(self, atoms: Geometry) -> Real:
        """How much too deep the etch is about each atom, from the gaps between the atoms' tops."""
        return self._errors(replace(self.tiling, flare=0.0).gap(atoms))

    def _tabulated(self, workers: Workers) -> Model:
        return self.solved(workers)

    def _errors(self, gaps: Real) -> Real:
        error, lag, lag_gap = self.etch
        return error - lagging(self.unetched.atom.total_height + error, lag, lag_gap, gaps)

    @property
    def _usual_error(self) -> float:
        atom, period = self.unetched.atom, self.tiling.lattice.longest
        return float(self._errors(np.array(period - (atom.min_size + atom.max_size) / 2)))


def process_base(drawn: Catalog, process: Fabrication) -> Catalog:
    """The catalog on which the process's other keys act, if it can take the drawn one's layouts."""
    if process.cell is None:
        return drawn
    other = open_cell(process.cell)
    for what, own, its in (
        ("lattice", *(f"{c.tiling.lattice.keys[1]}, {c.tiling.lattice}" for c in (drawn, other))),
        ("sizes", *(", ".join(c.tiling.shape.parameters) for c in (drawn, other))),
        ("light", *map(_way_of_light, (drawn, other))),
    ):
        if own != its:
            raise InputError(
                f"fabrication.cell cannot take this layout, since its {what} ({its}) and the drawn "
                f"cell's ({own}) differ: give a cell that has the same"
            )
    return other


def _way_of_light(catalog: Catalog) -> str:
    return f"{catalog.mode} into the {'cover' if catalog.leaves_through_cover else 'substrate'}"


def check_keys(base: Catalog, process: Fabrication) -> None:
    """Refuse the keys that this cell or library has nothing for."""
    if process.angle_sigma and base.tiling.shape.is_round:
        raise no_effect("fabrication.angle_sigma", "the atoms are round")
    if base.cell is None:
        for key in (key for key in _OF_CELLS if getattr(process, key)):
            raise InputError(
                f"an imported library has no data for fabrication.{key}: leave it out, or "
                "describe the stack in a cell file"
            )
        return
    drawn = base.tiling.shape
    if process.corner_radius and drawn.rounded(process.corner_radius) == drawn:
        raise no_effect("fabrication.corner_radius", "the cell's corners are no sharper than that")
    if (process.spacer_bias or process.spacer_sigma) and not base.cell.layers[0].thickness:
        raise InputError("the cell has no spacer: leave out spacer_bias and spacer_sigma")


def made_catalog(base: Catalog, process: Fabrication) -> Catalog:
    """The atoms of `process_base` with the process's fixed errors, but for those of size."""
    if base.cell is None:
        return base
    changes = _changes(base.cell, process)
    cell = base.cell.replace(changes) if changes else base.cell
    if process.etch_lag:
        return LaggedCatalog.of(cell, (process.etch_error, process.etch_lag, process.lag_gap))
    made = etched(cell, process.etch_error)
    return base if made == base.cell else open_cell(made)


def _changes(cell: Cell, process: Fabrication) -> dict[str, Any]:
    """The keys of the cell that differ before it is etched."""
    atom = cell.atom
    keys: dict[str, Any] = {
        f"atom.{key}": getattr(process, key) for key in ("corner_radius", "wall_angle")
    }
    if process.height_bias:
        keys["atom.height"] = atom.height + process.height_bias
    if process.spacer_bias:
        keys["layers.0.thickness"] = (cell.layers[0].thickness or 0) + process.spacer_bias
    if process.material or process.index_bias:
        material = read_material(process.material or atom.material)
        material = shifted(material, process.index_bias, (cell.band.start, cell.band.stop))
        same = [n for n, layer in enumerate(cell.layers) if layer.material == atom.material]
        keys |= dict.fromkeys(["atom.material", *(f"layers.{n}.material" for n in same)], material)
    return {key: value for key, value in keys.items() if value}


def made_row(drawn: Catalog, process: Fabrication, atoms: Geometry) -> tuple[Cell, Geometry]:
    """The cell and the sizes of a few atoms that are solved together, on their mean floor."""
    base = process_base(drawn, process)
    made, atoms = (
        made_catalog(base, process),
        SizeTable.of(process).as_made(base.tiling.shape, atoms),
    )
    if made.cell is None:
        raise InputError("a row of atoms needs a cell file, and fabrication.cell is a library")
    if isinstance(made, LaggedCatalog):
        return etched(made.unetched, float(made.errors_of(atoms).mean())), atoms
    return made.cell, atoms


def as_made(surface: Metasurface, process: Fabrication) -> Metasurface:
    """A metasurface as a process makes it, with the errors that all devices share.

    Parameters
    ----------
    surface : Metasurface
        As it is drawn. One without atoms is returned as it is.
    process : Fabrication
        Its random errors are left out.

    Returns
    -------
    Metasurface
        Its catalog has the made cell, and its atoms the sizes of their tops, in metres.

    Examples
    --------
    >>> from oamlink.designer import Atoms, Fabrication, Metasurface, as_made, open_cell
    >>> drawn = Metasurface(open_cell("silicon"), 1.55e-6, atoms=Atoms.of([[3e-7]], 2e-7))
    >>> made = as_made(drawn, Fabrication(etch_error="-40 nm"))
    >>> [round(layer.thickness * 1e9) for layer in made.catalog.cell.layers[:-1]]
    [40]
    """
    if surface.atoms is None or process.fixed.is_perfect:
        return surface
    base = process_base(surface.catalog, process)
    check_keys(base, process)
    shapes = SizeTable.of(process).as_made(base.tiling.shape, surface.atoms.shapes)
    atoms = replace(surface.atoms, shapes=shapes)
    return surface.with_atoms(made_catalog(base, process), atoms)
