"""A library: the Jones matrices of a list of atoms over a list of wavelengths."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from oamlink.core import store
from oamlink.core.errors import InputError
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell import Cell, CellMode, Side, leaves_through_cover
from oamlink.designer.cell.geometry import (
    Geometry,
    Jones,
    Real,
    distinct_rows,
    gain,
    grid_of,
    rotate,
)
from oamlink.designer.cell.lattice import Lattice, LatticeKind, Period
from oamlink.designer.cell.model import SLACK
from oamlink.designer.cell.shapes import Shape, from_format_2, given_sizes
from oamlink.designer.cell.shapes.mixture import ShapeOrList
from oamlink.designer.cell.shapes.rectangle import RECTANGLE
from oamlink.designer.cell.tiling import Tiling

KIND, FORMAT = "cell library", 3
MOST_GAIN = 1.05  # in amplitude; more is a wrong normalisation, and not a solver's noise
_SIZE = "size."  # starts the name, in a file, of each size but the length and the width
_MOST_ATOMS = 10**7


@dataclass(frozen=True, eq=False)
class Library:
    """The Jones matrices of many atoms at several wavelengths, solved or imported.

    A library serves wherever a cell does. Its atoms may lie on a grid or be scattered, and values
    between them are interpolated. `from_arrays` is the easy way to make one from your own numbers.

    Parameters
    ----------
    length, width, angle : ndarray
        Each atom's sides in metres and its angle in radians, of shape ``[atom]``. A side that the
        shape lacks is None.
    wavelength : ndarray
        Rising vacuum wavelengths in metres, of shape ``[wavelength]``.
    jones : ndarray
        Complex matrices ``[atom, wavelength, out, in]`` in x, y axes, normalised to power, for
        fields that go as exp(-i omega t). An amplitude gain over 1.05 is refused. Less is taken
        as a solver's noise, and is scaled away when a design is judged.
    period : float or (float, float)
        The period of the lattice, or those along x and y, in metres.
    mode : {"reflection", "transmission"}
        Which wave the matrices describe.
    origin : str
        Where the numbers came from, for reports.
    cell : Cell, optional
        The cell that was solved. Imported data have none.
    outer_index : float
        The highest refractive index of a half-space that light enters, which decides whether the
        lattice diffracts.
    shape : Shape
        The outline of imported atoms. If there is a cell, this and the next two are the cell's.
    lattice : {"square", "hexagonal"}
        Their lattice. A square one with two periods is rectangular.
    lit_from : {"cover", "substrate"}
        The side that light arrived from, which decides whether a layout is mirrored.
    sizes : dict of ndarray
        The shape's other sizes by name, each of shape ``[atom]``. For a mixture, `shape` too.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.designer import Cell, Library, open_cell, solve
    >>> length, width = np.meshgrid(*2 * [np.linspace(100e-9, 200e-9, 4)])
    >>> jones = solve(Cell(), length, width, 0.0, 1550e-9).jones  # or your own numbers
    >>> library = Library.from_arrays(length, width, 0.0, 1550e-9, jones, 800e-9, "reflection")
    >>> open_cell(library).truth(150e-9, 120e-9, 0.0, 1550e-9).shape
    (2, 2)
    """

    length: Real | None
    width: Real | None
    angle: Real
    wavelength: Real
    jones: Jones
    period: Period
    mode: CellMode
    origin: str
    cell: Cell | None = None
    outer_index: float = 1.0
    shape: Shape = RECTANGLE
    lattice: LatticeKind = "square"
    lit_from: Side = "cover"
    sizes: dict[str, Real] = field(default_factory=dict)

    def __post_init__(self) -> None:
        atoms, wavelengths = self.angle.size, self.wavelength.size
        arrays = self._arrays.values()
        *shapes, last, matrices = (array.shape for array in arrays)
        if ({*shapes}, last, matrices) != ({(atoms,)}, (wavelengths,), (atoms, wavelengths, 2, 2)):
            raise InputError(
                f"a library's arrays have shapes {[*shapes, last, matrices]}: give each size and "
                "the angle as [atom], and jones as [atom, wavelength, 2, 2]"
            )
        if not (self.jones.size and all(np.isfinite(array).all() for array in arrays)):
            raise InputError("a library is empty or holds NaN: leave out the atoms that failed")
        if np.any(np.diff(self.wavelength) <= 0):
            raise InputError("a library's wavelengths must rise: sort them, and drop repeats")
        for key, choices in (("mode", CellMode), ("lattice", LatticeKind), ("lit_from", Side)):
            if (value := getattr(self, key)) not in get_args(choices):
                known = " or ".join(f'"{choice}"' for choice in get_args(choices))
                raise InputError(f"{key} {value!r} will not do: give {known}")
        atoms_given, gains = self.atoms, gain(self.jones).max(axis=1)
        if gains.max() > MOST_GAIN:
            raise InputError(
                f"{self.tiling.shape.describe(atoms_given[gains.argmax()])} multiplies an "
                f"amplitude by {gains.max():.4g}, and the limit of gain is {MOST_GAIN}: give "
                "field ratios normalised to power, as S-parameters are"
            )

    @classmethod
    def from_arrays(
        cls,
        length: ArrayLike | None,
        width: ArrayLike | None,
        angle: ArrayLike,
        wavelength: ArrayLike,
        jones: ArrayLike,
        period: Period,
        mode: CellMode,
        substrate_index: float | None = None,
        shape: Shape | str | list[Shape | str] = RECTANGLE,
        lattice: LatticeKind = "square",
        lit_from: Side = "cover",
        sizes: dict[str, ArrayLike] | None = None,
    ) -> Self:
        """Make a library from arrays of any shape, laid out as `solve` takes and returns them.

        Parameters
        ----------
        length, width, angle : array_like
            Metres and radians. They broadcast to one shape, ``atoms``. A side that the atoms
            lack is None.
        wavelength : array_like
            One vacuum wavelength, or a list of them in any order, in metres.
        jones : array_like
            Complex matrices ``[*atoms, wavelength, out, in]``, with no axis for a lone wavelength.
        period : float or (float, float)
            The period of the lattice, or those along x and y, in metres.
        mode : {"reflection", "transmission"}
            Which wave the matrices describe.
        substrate_index : float, optional
            The refractive index of a transparent substrate. Transmission needs it.
        shape : Shape, str or list
            The atoms' outline, such as "ellipse". A circle's length and width are its diameter.
            A list is a mixture.
        lattice : {"square", "hexagonal"}
            Their lattice.
        lit_from : {"cover", "substrate"}
            The side that light arrived from.
        sizes : dict of array_like, optional
            The shape's other sizes by name, in metres. For a mixture, `shape` too.

        Returns
        -------
        Library
        """
        shape = TypeAdapter(ShapeOrList).validate_python(shape)
        assert isinstance(shape, Shape)
        atoms, jones = shape.atoms(length, width, angle, **sizes or {}), np.asarray(jones, complex)
        if jones.shape != (wanted := (*atoms.shape[:-1], *np.shape(wavelength), 2, 2)):
            raise InputError(f"jones has the shape {jones.shape}: these atoms need {wanted}")
        index = substrate_index or float(mode != "transmission")
        if not index >= 1:
            raise InputError("give substrate_index, of at least 1: it decides what diffracts")
        atoms, wavelength = atoms.reshape(-1, atoms.shape[-1]), np.ravel(wavelength).astype(float)
        period = (period[0], period[1]) if isinstance(period, list | tuple) else period
        Tiling(shape, Lattice.of(period, lattice)).check(atoms)
        rising = np.argsort(wavelength)
        jones = jones.reshape(len(atoms), len(rising), 2, 2)[:, rising]
        return cls(
            **atom_fields(shape, atoms),
            wavelength=wavelength[rising],
            jones=jones,
            period=period,
            mode=mode,
            origin="made from arrays",
            outer_index=index,
            shape=shape,
            lattice=lattice,
            lit_from=lit_from,
        )

    @property
    def atoms(self) -> Geometry:
        """The atoms as rows of their sizes and their angle."""
        return self.tiling.shape.atoms(self.length, self.width, self.angle, **self.sizes)

    @property
    def _arrays(self) -> dict[str, Any]:
        arrays = given_sizes(self.length, self.width, {_SIZE + n: v for n, v in self.sizes.items()})
        return arrays | {"angle": self.angle, "wavelength": self.wavelength, "jones": self.jones}

    @property
    def tiling(self) -> Tiling:
        """The atoms' shape on their lattice."""
        if self.cell:
            return self.cell.tiling
        return Tiling(self.shape, Lattice.of(self.period, self.lattice))

    @property
    def leaves_through_cover(self) -> bool:
        """Whether the wave that the matrices describe goes up into the cover."""
        return leaves_through_cover(self.mode, (self.cell or self).lit_from)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its description, as JSON holds it, and its arrays."""
        meta = {name: getattr(self, name) for name in ("mode", "origin", "outer_index", "lit_from")}
        meta |= self.tiling.to_dict() | {"cell": self.cell.to_dict() if self.cell else None}
        return meta, self._arrays

    @classmethod
    def from_parts(cls, meta: dict[str, Any], arrays: dict[str, Any]) -> Self:
        """The inverse of `to_parts`."""
        sizes = {n.removeprefix(_SIZE): arrays[n] for n in arrays if n.startswith(_SIZE)}
        if "shape" in meta and not sizes:
            meta = meta | {"shape": from_format_2(meta["shape"])}
        tiling, cell = Tiling.from_dict(meta), meta["cell"] and Cell.from_dict(meta["cell"])
        fields: dict[str, Any] = {"length": None, "width": None, **meta, "sizes": sizes}
        fields |= {name: array for name, array in arrays.items() if not name.startswith(_SIZE)}
        fields |= {"cell": cell, "shape": tiling.shape, "period": tiling.lattice.keys[0]}
        fields.pop("flare", None)  # the cell has it
        return cls(**fields)

    def save(self, path: str | Path) -> None:
        """Write the library as a versioned .npz file."""
        store.save(path, KIND, FORMAT, *self.to_parts())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote."""
        meta, arrays = store.load(path, KIND, FORMAT)
        try:
            return cls.from_parts(meta, arrays)
        except (KeyError, TypeError):
            raise InputError(f"{path} lacks part of a library: make it again") from None


def atom_fields(shape: Shape, atoms: Geometry) -> dict[str, Any]:
    """The fields of a `Library` that hold these rows."""
    sizes = shape.sizes(atoms)
    sides = {side: sizes.pop(side, None) for side in ("length", "width")}
    return sides | {"angle": atoms[:, -1], "sizes": sizes}


@dataclass(frozen=True)
class CellEngine:
    """A way to solve a cell's atoms, such as the integral solver or Meep.

    `solve(cell, atoms, wavelengths, *options)` takes rows of sizes and an angle, and returns
    `[atom, wavelength, out, in]` in x, y axes. It must be a top-level, `cached` function. It gets
    `batch` atoms at a time, which is the most that a killed run loses. It cannot solve atoms that
    are closer to their neighbours than `least_gap`.
    """

    name: str
    solve: Callable[..., Jones]
    batch: int = 1
    options: tuple[object, ...] = ()
    least_gap: float = 0.0


def solve_distinct(
    cell: Cell, atoms: Geometry, wavelengths: Real, engine: CellEngine, workers: Workers = SERIAL
) -> Jones:
    """The atoms' matrices `[..., wavelength, out, in]`, with one solve for each set of twins."""
    twins, row = distinct_rows(cell.tiling.fold(atoms))
    batches = np.split(twins, range(engine.batch, len(twins), engine.batch))
    items = [(cell, batch, wavelengths, *engine.options) for batch in batches]
    solved = np.concatenate(list(workers.map(engine.solve, items, "solving atoms")))
    return cell.tiling.unfold(rotate(solved, -twins[:, -1:])[row], atoms[..., None, :])


def build_library(
    cell: Cell,
    sizes: ArrayLike | Mapping[str, ArrayLike],
    angles: ArrayLike,
    engine: CellEngine,
    wavelengths: ArrayLike | None = None,
    workers: Workers | int | None = SERIAL,
) -> Library:
    """Solve a grid of atoms, leaving out those that have no room. A killed run resumes.

    Parameters
    ----------
    cell : Cell
        The family of atoms.
    sizes : array_like, or dict of array_like
        The values that each size takes, in metres: the same for all, or by the size's name.
    angles : array_like
        The angles of each atom, in radians.
    engine : CellEngine
        What solves the atoms: ``INTEGRAL_ENGINE``, or what `meep_engine` returns.
    wavelengths : array_like, optional
        Vacuum wavelengths in metres. The default is the cell's band.
    workers : int or Workers, optional
        The processes that share the atoms.

    Returns
    -------
    Library

    Examples
    --------
    >>> from oamlink.designer import INTEGRAL_ENGINE, Cell, build_library
    >>> build_library(Cell(), [200e-9, 300e-9], [0.0], INTEGRAL_ENGINE, [1550e-9]).jones.shape
    (4, 1, 2, 2)
    """
    shape = cell.tiling.shape
    if not isinstance(sizes, Mapping):
        sizes = dict.fromkeys(shape.parameters, sizes)
    if sizes.keys() != set(shape.parameters):
        raise InputError(f"give values for each of the sizes {', '.join(shape.parameters)}")
    grids = []
    for number, member in enumerate(shape.members):
        axes = [*(sizes[name] for name in member.parameters), 0.0 if member.is_round else angles]
        if (count := math.prod(map(np.size, axes))) > _MOST_ATOMS:
            raise InputError(f"{count:,} atoms are over the limit of {_MOST_ATOMS:,}: give fewer")
        *named, angle = grid_of(*axes).reshape(-1, len(axes)).T
        atoms = member.atoms(angle=angle, **dict(zip(member.parameters, named, strict=True)))
        grids.append(shape.joined(number, member.constrain(atoms)))
    return solve_library(cell, np.concatenate(grids), engine, wavelengths, Workers.of(workers))


def solve_library(
    cell: Cell,
    atoms: Geometry,
    engine: CellEngine,
    wavelengths: ArrayLike | None = None,
    workers: Workers = SERIAL,
) -> Library:
    """The library of those of these atoms that have an outline and room."""
    wavelengths = cell.band.wavelengths if wavelengths is None else np.unique(wavelengths)
    cell.check(wavelengths)
    atoms = distinct_rows(atoms[cell.tiling.is_atom(atoms)])[0]
    gaps, least = cell.tiling.gap(atoms), cell.limits.min_gap
    if np.any((gaps >= least * (1 - SLACK)) & (gaps < engine.least_gap)):
        raise InputError(
            f"atoms come within {least * 1e9:.3g} nm of each other, which {engine.name} cannot "
            "resolve: refine its grid, or lower atom.max_size"
        )
    # Half the models' least gap, so that samples surround every atom that a model allows.
    atoms = atoms[(gaps > least / 2) & (gaps >= engine.least_gap)]
    if not len(atoms):
        raise InputError("none of these sizes make an atom that has room: give other sizes")
    return Library(
        **atom_fields(cell.tiling.shape, atoms),
        wavelength=wavelengths,
        jones=solve_distinct(cell, atoms, wavelengths, engine, workers),
        period=cell.period,
        mode=cell.mode,
        origin=engine.name,
        cell=cell,
        outer_index=float(cell.outer_index(wavelengths).max()),
        shape=cell.tiling.shape,
        lattice=cell.lattice,
        lit_from=cell.lit_from,
    )
