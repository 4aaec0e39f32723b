"""The unit cell: an atom on a stack of layers, repeated on a lattice."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, Field, model_validator

from oamlink.core.builtin import locate
from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.units import Length, show
from oamlink.designer.cell.atom import AtomFamily
from oamlink.designer.cell.geometry import Real
from oamlink.designer.cell.lattice import LATTICE, PERIOD, Lattice, LatticeKind, Period
from oamlink.designer.cell.materials import MATERIAL, Material, describe, refractive_index
from oamlink.designer.cell.model import Limits
from oamlink.designer.cell.shapes import from_format_2
from oamlink.designer.cell.tiling import Tiling

FOLDER = Path(__file__).parent.with_name("cells")
FORMAT = 3  # each format only added keys and shapes, and the defaults are still those of the first
_CLEAR = 1e-3  # the largest k of a half-space that light arrives through, where it is taken as 0
_OPAQUE = 4.0  # nepers of amplitude: less than 0.04% of the power gets through

CellMode = Literal["reflection", "transmission"]
Side = Literal["cover", "substrate"]
LIT_FROM = "The side that light arrives from: the cover, or through the substrate."


class WavelengthRange(Settings):
    """The wavelengths of the cell's library, evenly spaced."""

    start: Length = Field(1300e-9, alias="from", gt=0, description="Shortest wavelength.")
    stop: Length = Field(1900e-9, alias="to", gt=0, description="Longest wavelength.")
    points: int = Field(21, ge=1, le=1001, description="Number of wavelengths.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.start <= self.stop <= 4 * self.start:
            ends = f"{show(self.start, 'length')} to {show(self.stop, 'length')}"
            raise InputError(f"{ends} will not do: 'to' must be 1 to 4 times 'from'")
        if self.points == 1 and self.start != self.stop:
            raise InputError("one point cannot span a band: give more, or make 'to' equal 'from'")
        return self

    @property
    def wavelengths(self) -> Real:
        """The wavelengths in metres, from the shortest to the longest."""
        return np.unique(np.round(np.linspace(self.start, self.stop, self.points), 18))


class Layer(Settings):
    """One layer under the atom."""

    material: Material = Field(description=MATERIAL)
    thickness: Length | None = Field(None, gt=0, description="None for the last: a half-space.")


class Cell(Settings):
    """A family of meta-atoms: their shape and materials, what surrounds them, and their lattice.

    A design chooses each atom's sizes and angle, and the cell fixes everything else. The
    defaults are those of the built-in cell ``"gold"``.

    Examples
    --------
    >>> from oamlink.designer import Cell
    >>> cell = Cell.load("silicon").replace({"atom.height": "800 nm"})
    >>> cell.mode, cell.atom.height
    ('transmission', 8e-07)
    """

    version: Annotated[int, Field(ge=1, le=FORMAT), AfterValidator(lambda _: FORMAT)] = Field(
        FORMAT, description="Format of the cell file."
    )
    period: Period = Field(800e-9, description=PERIOD)
    lattice: LatticeKind = Field("square", description=LATTICE)
    mode: CellMode = Field("reflection", description="Which wave is used.")
    cover: Material = Field("air", description="The transparent medium over and between the atoms.")
    lit_from: Side = Field("cover", description=LIT_FROM)
    band: WavelengthRange = Field(
        default_factory=WavelengthRange, description="Wavelengths of the library."
    )
    atom: AtomFamily = Field(default_factory=AtomFamily, description="The atoms.")
    layers: tuple[Layer, ...] = Field(
        default_factory=lambda: (Layer(material="SiO2", thickness=135e-9), Layer(material="Au")),
        max_length=200,
        description="From the atom downwards; the last has no thickness.",
    )
    accuracy: Literal["default", "fine"] = Field(
        "default", description="The solver's setting: fine has a third of the error, and is slower."
    )

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, data: Any) -> Any:
        atom = data.get("atom") if isinstance(data, dict) and data.get("version") == 2 else None
        if isinstance(atom, dict) and "shape" in atom:
            return data | {"atom": atom | {"shape": from_format_2(atom["shape"])}}
        return data

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not self.layers or self.layers[-1].thickness is not None:
            raise InputError("layers must end with a half-space: a material with no thickness")
        for number, layer in enumerate(self.layers[:-1]):
            if layer.thickness is None:
                raise InputError(f"layers.{number} has no thickness: only the last may have none")
        lattice = self.tiling.lattice
        for key, room in (("max_size", lattice.longest), ("min_size", lattice.shortest)):
            if (size := getattr(self.atom, key)) >= room:
                raise InputError(
                    f"atoms of {key} {show(size, 'length')} touch on a period of {lattice}: "
                    f"keep atom.{key} below the period"
                )
        self._check_walls()
        return self

    def _check_walls(self) -> None:
        atom, room = self.atom, self.tiling.lattice.shortest
        if not -atom.max_size < atom.flare < room - atom.min_size:
            raise InputError(
                f"walls of {show(atom.wall_angle, 'angle')} change the size of an atom by "
                f"{show(atom.flare, 'length')} from its top to its foot, so that every atom "
                "touches its neighbours or has no foot: keep that change between "
                f"{show(-atom.max_size, 'length')} and {show(room - atom.min_size, 'length')}, "
                "with an atom.wall_angle nearer to 90 deg"
            )

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """Open a built-in cell by its name, or a cell file, and `check` it over its band."""
        cell = cls.read_toml(locate(name, FOLDER, "cell"))
        cell.check()
        return cell

    @property
    def tiling(self) -> Tiling:
        """The atoms' shape on their lattice, which gives their gaps and their symmetries."""
        return Tiling(
            self.atom.outline, Lattice.of(self.period, self.lattice), flare=self.atom.flare
        )

    @property
    def families(self) -> tuple[Self, ...]:
        """A cell for each of the shapes that this one mixes; or else this cell alone."""
        if len(members := self.atom.shape.members) == 1:
            return (self,)
        bounds = [tuple(b for b in self.atom.bounds if b.size in m.parameters) for m in members]
        changes = ({"shape": m, "bounds": own} for m, own in zip(members, bounds, strict=True))
        atoms = (self.atom.model_copy(update=change) for change in changes)
        return tuple(self.model_copy(update={"atom": atom}) for atom in atoms)

    @property
    def limits(self) -> Limits:
        """The atoms and wavelengths that the cell's library and networks cover."""
        if len(families := self.families) > 1:
            return Limits.of_mixture(self.tiling, [family.limits for family in families])
        tiling = self.tiling
        return Limits(
            tiling,
            self.atom.spans(tiling.shape),
            self.atom.step,
            (self.band.start, self.band.stop),
            self.atom.rotate and not tiling.shape.is_round,
            min(tiling.lattice.shortest / 20, tiling.lattice.longest - self.atom.max_size),
        )

    def check(self, wavelength: ArrayLike | None = None, port_angle: float = 0.0) -> None:
        """Refuse wavelengths (by default the band's) that lack material data, or diffract.

        `port_angle` is the angle of incidence in the air outside, in radians.
        """
        wavelength = np.ravel(self.band.wavelengths if wavelength is None else wavelength)
        if not (wavelength.size and np.all(np.isfinite(wavelength) & (wavelength > 0))):
            raise InputError(f"wavelengths {wavelength} will not do: give positive lengths")
        for tier in self.atom.tiers:
            refractive_index(tier.material, wavelength)
        _check_clear("cover", self.cover, wavelength)
        enters = self._enters_substrate(wavelength)
        if self.lit_from == "substrate":
            _check_clear("substrate", self.layers[-1].material, wavelength)
            if not enters.all():
                raise InputError(
                    f"no light of {show(wavelength[~enters][0], 'length')} gets from the substrate "
                    'to the atoms: use lit_from = "cover", or transparent layers'
                )
        if self.mode == "transmission" and not enters.all():
            raise InputError(
                f"the layers are opaque at {show(wavelength[~enters][0], 'length')}: use "
                'mode = "reflection", or transparent layers'
            )
        cover, outer = self.cover_index(wavelength), self.outer_index(wavelength)
        self.tiling.lattice.check_diffraction(cover, wavelength, port_angle, outer)

    def outer_index(self, wavelength: ArrayLike) -> Real:
        """The highest index of a half-space that light enters: the cover's or the substrate's."""
        index = refractive_index(self.layers[-1].material, wavelength).real
        entered = np.where(self._enters_substrate(wavelength), index, 0)
        return np.asarray(np.maximum(entered, self.cover_index(wavelength)))

    def cover_index(self, wavelength: ArrayLike) -> Real:
        """The cover's refractive index. As a half-space, it is taken not to absorb."""
        return refractive_index(self.cover, wavelength).real

    @property
    def leaves_through_cover(self) -> bool:
        """Whether the wave that the cell uses goes up into the cover, or into the substrate."""
        return leaves_through_cover(self.mode, self.lit_from)

    def _enters_substrate(self, wavelength: ArrayLike) -> NDArray[np.bool_]:
        *films, substrate = (refractive_index(layer.material, wavelength) for layer in self.layers)
        depths = (n.imag * (f.thickness or 0) for n, f in zip(films, self.layers, strict=False))
        nepers = 2 * np.pi * sum(depths) / np.asarray(wavelength)
        return np.asarray((substrate.real > substrate.imag) & (nepers < _OPAQUE))


def leaves_through_cover(mode: CellMode, lit_from: Side) -> bool:
    """Whether the reflected or transmitted wave of light from this side goes into the cover."""
    return (mode == "reflection") == (lit_from == "cover")


def _check_clear(name: Side, material: Material, wavelength: Real) -> None:
    index = refractive_index(material, wavelength)
    if (bad := (index.imag > _CLEAR) | (index.real < 1 - 1e-9)).any():
        raise InputError(
            f"light must cross the {name}, but {describe(material)} has n = "
            f"{index[bad][0].real:.3g}, k = {index[bad][0].imag:.3g} at "
            f"{show(wavelength[bad][0], 'length')}: give a material with n of at least 1 and k of "
            f"at most {_CLEAR:g}"
        )
