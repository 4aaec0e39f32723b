"""A metasurface: one or more planes of atoms, or an ideal phase map with none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.channels.assemblies.base import Assembly
from oamlink.channels.assemblies.unfolded import assembled
from oamlink.channels.field import Complex, Grid, phasor
from oamlink.channels.multiplexer import Multiplexer
from oamlink.channels.settings import Port
from oamlink.channels.surfaces.lattice_map import LatticeMap
from oamlink.channels.surfaces.sites import Sites
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell.geometry import Geometry, Real, distinct_rows, stack_atoms
from oamlink.designer.phase import Phase
from oamlink.designer.phase.polarization import from_basis, in_basis
from oamlink.designer.pixels import Pixels

JonesMaps = NDArray[np.complex64]  # [plane, out, in, y, x]
VACANT = -1  # the index of a site with no atom, which so takes the last row of `solved`


@dataclass(frozen=True, eq=False)
class Atoms:
    """Which atom stands at each site of a metasurface. `Atoms.of` makes this from maps of sizes.

    The axes are the beam's, with +z the way that light leaves. An export turns them so that the
    layout is seen from above the substrate. Rows run along x, and on a hexagonal lattice every
    second one is moved by half a period: `Metasurface.sites` has the places.

    Parameters
    ----------
    shapes : ndarray, shape (distinct atoms, sizes + 1)
        The sizes, in metres, and the angle, in radians, of each distinct atom, as `Shape.atoms`
        makes them. `Atoms.of_rows` takes a map of such rows.
    index : ndarray of int, shape (planes, rows, columns)
        The row of `shapes` that stands at each site, or -1 where there is no atom.

    Examples
    --------
    >>> from oamlink.designer import Atoms
    >>> atoms = Atoms.of(length=[[300e-9, 400e-9], [400e-9, 300e-9]], width=200e-9)
    >>> atoms.index.tolist()
    [[[0, 1], [1, 0]]]
    """

    shapes: Real
    index: NDArray[np.int32]

    def __post_init__(self) -> None:
        shapes, index = self.shapes, self.index
        whole = (
            shapes.ndim == 2
            and shapes.shape[1] > 2
            and index.ndim == 3
            and index.dtype.kind in "iu"
        )
        if not (whole and index.size and index.min() >= VACANT and index.max() < len(shapes)):
            raise InputError(
                "atoms need shapes [n, sizes + 1], and an index [plane, y, x] from -1 to n - 1"
            )
        sizes = shapes[:, :-1]  # in a mixture, those that an atom's own shape lacks are 0
        if not (
            np.isfinite(shapes).all() and (sizes >= 0).all() and ((sizes > 0).sum(1) > 1).all()
        ):
            raise InputError("an atom has NaN, or a side that is not positive: give real sizes")

    @classmethod
    def of(cls, length: ArrayLike, width: ArrayLike, angle: ArrayLike = 0.0) -> Self:
        """Atoms from maps `[y, x]` or `[plane, y, x]`, in SI units, that broadcast."""
        return cls.of_rows(stack_atoms(length, width, angle))

    @classmethod
    def of_rows(cls, atoms: Geometry) -> Self:
        """Atoms of any shape, from a map `[y, x, :]` or `[plane, y, x, :]` by `Shape.atoms`."""
        shapes, index = distinct_rows(np.array(atoms, float, ndmin=4))
        return cls(shapes, index.astype(np.int32))

    @property
    def has_vacancies(self) -> bool:
        """Whether some site has no atom."""
        return bool(self.index.min() == VACANT)

    @property
    def uses(self) -> NDArray[np.intp]:
        """The number of sites that have each row of `shapes`."""
        return np.bincount(self.index[self.index != VACANT], minlength=len(self.shapes))

    def spread(self, jones: NDArray[Any]) -> JonesMaps:
        """Jones maps from one matrix for each shape, and a last one for any vacant sites."""
        entries = np.moveaxis(jones, 0, -1).astype(np.complex64, order="C")
        return np.moveaxis(entries.take(self.index, axis=-1), 2, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Metasurface:
    """A device: one or more planes of atoms, or an ideal phase map that has no atoms.

    Parameters
    ----------
    catalog : Catalog
        The cell that the atoms belong to, as `open_cell` returns it.
    wavelength : float
        The wavelength that the surface was designed for, in metres.
    phase : ndarray, shape (planes, 2, rows, columns), optional
        The phases, in radians, that the atoms should give to x and to y light, or to the two
        polarisations of `basis`. With no atoms they are the surface itself, which is then lossless
        and the same at every wavelength.
    atoms : Atoms, optional
        The atom at each site of each plane.
    ports : tuple of Port
        The beams that enter, each with its angle or its position. A link needs them.
    waist : float
        The waist (1/e field radius) of each port's beam, in metres. It also sizes the telescope.
    spacing : float
        The distance that light travels from one plane to the next, in metres.
    mirror : complex
        The factor that multiplies the light's amplitude between two planes.
    spot : float
        If not zero, the narrower waist that the beams have so as to fit side by side, in metres.
        `waist` then only sizes the telescope.
    assembly : Assembly, optional
        How several planes are held, such as `Folded` or `Plates`. It has its own spacing and
        losses. Without one, the planes are unfolded: in a straight row, with only air between.
    basis : ndarray, shape (2, 2) or (rows, columns, 2, 2), optional
        Its columns are the Jones vectors of the two polarisations that leave with `phase`. Each
        enters as its own conjugate, so the Jones matrix is basis diag(exp(i phase)) basis^T.
    pitch : float, optional
        If given, the planes are phase masks with square pixels of this pitch, in metres, and the
        cell plays no part.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.designer import Metasurface, open_cell
    >>> flat = Metasurface(open_cell("gold"), 1.55e-6, phase=np.zeros((1, 2, 8, 8)))
    >>> flat.jones(1.55e-6).shape  # plane, out, in, y, x
    (1, 2, 2, 8, 8)
    """

    catalog: Catalog
    wavelength: float
    phase: Phase | None = None
    atoms: Atoms | None = None
    ports: tuple[Port, ...] = ()
    waist: float = 0.0
    spacing: float = 0.0
    mirror: complex = 1.0
    spot: float = 0.0
    assembly: Assembly | None = field(default=None, kw_only=True)
    basis: Complex | None = field(default=None, kw_only=True)
    pitch: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_in_plane(self.ports)
        if self.phase is None and self.atoms is None:
            raise InputError("a metasurface needs atoms or a phase map: give one")
        if self.phase is not None and self.phase.shape != (self.planes, 2, *self.shape[1:]):
            raise InputError(
                f"a phase map of shape {self.phase.shape} will not do: give "
                "[plane, polarization, y, x], of the same size as the atoms"
            )
        if self.basis is not None and self.basis.shape not in ((2, 2), (*self.shape[1:], 2, 2)):
            raise InputError(
                f"a basis of shape {self.basis.shape} will not do: give [xy, polarization], or "
                "[y, x, xy, polarization] of the same size as the atoms"
            )
        if self.pitch is not None and (self.atoms or not self.pitch > 0):
            raise InputError(
                "a pitch is that of masks, without atoms: give a positive one, or none"
            )
        if self.atoms:
            self.catalog.tiling.check_columns(self.atoms.shapes)
        if self.pitch:
            object.__setattr__(self, "catalog", Pixels(pitch=self.pitch))

    def __repr__(self) -> str:
        planes, rows, columns = self.shape
        made_of = "atoms" if self.atoms else "pixels" if self.pitch else "ideal phases"
        ports = ", ".join(port.label for port in self.ports) or "no ports"
        return (
            f"<{type(self).__name__}: {planes} x {rows} x {columns} {made_of} of "
            f"{show(self.grid.pitch, 'length')} for {show(self.wavelength, 'length')}; {ports}>"
        )

    @property
    def can_be_made(self) -> bool:
        """Whether a fab or a modulator can be given it, unlike an ideal phase map."""
        return bool(self.atoms or self.pitch)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of planes, rows and columns."""
        if self.atoms:
            return self.atoms.index.shape
        sides = np.asarray(self.phase).shape
        return (*sides[:1], *sides[-2:])

    @property
    def planes(self) -> int:
        """The number of surfaces that light meets in turn."""
        return self.shape[0]

    @property
    def grid(self) -> Grid:
        """The square grid that carries light. On a square lattice its points are the sites."""
        return self.sites.grid

    @property
    def assembled(self) -> Assembly:
        """Its `assembly`, or else the `Unfolded` row of its `spacing` and `mirror`."""
        return assembled(self.assembly, self.spacing, self.mirror)

    @property
    def sites(self) -> Sites:
        """Where the atoms of each plane stand; its `points` are x + iy as `[row, column]`."""
        return self.catalog.tiling.lattice.patch(*self.shape[1:])

    def with_atoms(self, catalog: Catalog, atoms: Atoms) -> Self:
        """The same device with other atoms on its sites."""
        return replace(self, catalog=catalog, atoms=atoms)

    @property
    def as_intended(self) -> Self:
        """With the atoms that should come out of the fab. Only a compensated design differs."""
        return self

    def lit_catalog(self, wavelength: float) -> Catalog:
        """Its catalog at the assembly's incidence. Light that the lattice diffracts is refused."""
        incidence = self.assembled.incidence
        self.catalog.check(wavelength, incidence + steepest_angle(self.ports))
        return self.catalog.at_incidence(incidence, wavelength)

    def solved(self, wavelength: float, workers: Workers | int | None = SERIAL) -> NDArray[Any]:
        """The Jones matrix of each distinct shape, from the solver or the imported library.

        If some sites are vacant, that of the bare layers follows.
        """
        if not self.atoms:
            raise InputError("an ideal phase map has no atoms: use `designed` or `optimized`")
        catalog = self.lit_catalog(wavelength)
        jones = catalog.truth_of(self.atoms.shapes, wavelength, workers)
        if not self.atoms.has_vacancies:
            return jones
        if (bare := catalog.bare(wavelength)) is None:
            raise InputError("a library tells nothing of sites with no atom: use a cell file")
        return np.concatenate([jones, bare[None]])

    def jones(self, wavelength: float, workers: Workers | int | None = SERIAL) -> JonesMaps:
        """The Jones maps `[plane, out, in, y, x]`; never from the network that chose the atoms."""
        if self.atoms:
            return self.atoms.spread(self.solved(wavelength, workers))
        maps = np.zeros((self.planes, 2, 2, *self.shape[1:]), np.complex64)
        maps[:, [0, 1], [0, 1]] = phasor(np.asarray(self.phase))
        return self.changed(maps, from_basis)

    def changed(
        self, jones: JonesMaps, change: Callable[[Complex, Complex | None], Complex]
    ) -> JonesMaps:
        """Jones maps after `in_basis` or `from_basis`, with this surface's `basis`."""
        matrices = change(np.moveaxis(jones, (1, 2), (-2, -1)), self.basis)
        return np.ascontiguousarray(np.moveaxis(matrices, (-2, -1), (1, 2)), np.complex64)

    def phases(self, workers: Workers | int | None = SERIAL) -> Phase:
        """The phases `[plane, polarization, y, x]` at the design wavelength, in any `basis`."""
        if not self.atoms:
            return np.asarray(self.phase)
        if self.basis is not None:
            maps = self.changed(self.jones(self.wavelength, workers), in_basis)
            return np.angle(maps[:, [0, 1], [0, 1]])
        diagonal = self.solved(self.wavelength, workers)[:, [0, 1], [0, 1]]
        return np.moveaxis(np.angle(diagonal).astype(np.float32)[self.atoms.index], -1, 1)

    def multiplexer(self, wavelength: float, workers: Workers | int | None = SERIAL) -> Multiplexer:
        """The surface as the optical train takes it, made exactly as drawn."""
        return self.mounted(self.jones(wavelength, workers))

    def mounted(self, jones: JonesMaps) -> Multiplexer:
        """A multiplexer of these Jones maps, with this surface's ports and spacing."""
        sites = self.sites
        on_sites = (LatticeMap.model_construct(matrices=plane, sites=sites) for plane in jones)
        return Multiplexer(
            planes=tuple(jones if sites.is_square else on_sites),
            pitch=sites.pitch,
            ports=self.ports,
            waist=self.spot or self.waist,
            reflective=self.catalog.mode == "reflection",
            spacing=self.spacing,
            mirror=self.mirror,
            design_wavelength=self.wavelength,
            simulated=True,
            assembly=self.assembly,
        )


def check_in_plane(ports: Sequence[Port]) -> None:
    """Refuse ports that leave the x-z plane, in which every design lays its orders."""
    for number, port in enumerate(ports):
        if port.angle_y is not None:
            raise InputError(
                f"port {number} has an angle_y, and a metasurface takes its ports in the x-z "
                "plane: leave the key out, and a mask of your own finds its order by itself"
            )


def steepest_angle(ports: Sequence[Port]) -> float:
    """The largest angle of incidence, which decides whether the lattice diffracts."""
    return max((abs(port.angle or 0.0) for port in ports), default=0.0)
