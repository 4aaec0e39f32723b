"""The `[fabrication]` table of a scenario."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field

from oamlink.core.settings import InputFile, Settings
from oamlink.core.settings.scaled import Scaled
from oamlink.core.units import Angle, Decibels, Length
from oamlink.designer.cell.atom import WallAngle
from oamlink.designer.cell.files import CellName
from oamlink.designer.cell.materials import MATERIAL, NamedMaterial

Error = Annotated[Length, Scaled(1e-4)]
Size = Annotated[Length, Field(gt=0)]
SizePairs = Annotated[tuple[tuple[Size, Size], ...], Field(min_length=2, max_length=1000)]

_OF_YIELD = ("max_loss", "max_crosstalk")
_NO_ERRORS = ("compensate", "lag_gap", *_OF_YIELD)
_RANDOM = (
    *("size_bias_sigma", "size_sigma", "angle_sigma", "height_sigma", "spacer_sigma", "missing"),
    *("wall_angle_sigma", "etch_sigma", "etch_lag_sigma", "index_sigma"),
)


class Fabrication(Settings):
    """The process by which atoms are made, its errors, and the limits that a good link must meet.

    Random errors are Gaussian, and are cut off at four standard deviations.

    Examples
    --------
    >>> from oamlink.designer import Fabrication
    >>> Fabrication(wall_angle="87 deg").is_random, Fabrication(size_sigma="5 nm").is_random
    (False, True)
    """

    cell: CellName | None = Field(
        None,
        description="Another cell or library, on which the same layout is made. It has the same"
        " lattice, and a shape with the same sizes. The other keys then act on it.",
    )
    compensate: bool = Field(
        False,
        description="Design for the atoms as they are made, with every fixed error of this table."
        " The layout then has the sizes to draw.",
    )
    size_table: SizePairs | InputFile | None = Field(
        None,
        description="The made size for each drawn one: a file with the columns `drawn` and `made`,"
        " or a list of such pairs. It must span the sizes that are drawn.",
    )
    size_bias: Error = Field(
        0.0, description="Added to the length and width of every atom, and taken from its holes."
    )
    size_bias_sigma: Error = Field(
        0.0, ge=0, description="RMS change of that bias from device to device."
    )
    size_sigma: Error = Field(0.0, ge=0, description="RMS error of each size of each atom.")
    angle_sigma: Angle = Field(0.0, ge=0, le=0.8, description="RMS error of each atom's angle.")
    corner_radius: Error = Field(
        0.0, ge=0, description="Corners that are drawn sharper come out with this radius."
    )
    wall_angle: WallAngle | None = Field(
        None,
        description="Of the atoms' walls, in place of the cell's: 90 degrees is upright, less"
        " widens the foot, and more undercuts it. The top keeps its size.",
    )
    wall_angle_sigma: Angle = Field(
        0.0, ge=0, le=0.1, description="RMS change of that angle from device to device."
    )
    height_bias: Error = Field(
        0.0, description="Added to the thickness of the film from which atoms are etched."
    )
    height_sigma: Error = Field(
        0.0, ge=0, description="RMS change of that thickness from device to device."
    )
    etch_error: Error = Field(
        0.0,
        description="Added to the depth of the etch. Too shallow leaves the atoms' material on the"
        " floor, and too deep cuts into what is under them.",
    )
    etch_sigma: Error = Field(0.0, ge=0, description="RMS change of that depth between devices.")
    etch_lag: Error = Field(
        0.0,
        ge=0,
        description="How much shallower the etch is in a gap of `lag_gap` than on open ground."
        " Narrower gaps lag more, and wider ones less.",
    )
    etch_lag_sigma: Error = Field(0.0, ge=0, description="RMS change of that lag between devices.")
    lag_gap: Annotated[Length, Scaled(1e-2)] = Field(
        100e-9, gt=0, description="The gap in which `etch_lag` was measured."
    )
    spacer_bias: Error = Field(
        0.0, description="Added to the thickness of the layer under the atoms."
    )
    spacer_sigma: Error = Field(
        0.0, ge=0, description="RMS change of that thickness from device to device."
    )
    material: NamedMaterial | None = Field(
        None,
        description="In place of the atoms' own material, in them and in any layer of it. "
        + MATERIAL,
    )
    index_bias: float = Field(
        0.0, ge=-2, le=2, description="Added to the refractive index n of the atoms' material."
    )
    index_sigma: float = Field(
        0.0, ge=0, le=0.2, description="RMS change of that index from device to device."
    )
    missing: float = Field(0.0, ge=0, le=1, description="Share of atoms that are absent.")
    max_loss: Decibels = Field(
        13.0, gt=0, description="Yield counts links in which no port loses more than this."
    )
    max_crosstalk: Decibels = Field(
        -25.0, le=0, description="Yield counts links in which no port has more crosstalk."
    )

    @property
    def errors(self) -> Self:
        """All that shapes a device, without the limits of its yield."""
        return self._without(*_OF_YIELD)

    @property
    def fixed(self) -> Self:
        """Only what all devices share, which makes the mean device."""
        return self._without(*_OF_YIELD, *_RANDOM)

    @property
    def intended(self) -> Self:
        """Only what a design knows of: the `fixed` errors if it compensates them, or else none."""
        return self.fixed if self.compensate else type(self)()

    @property
    def is_random(self) -> bool:
        """Whether two devices differ."""
        return any(getattr(self, key) for key in _RANDOM)

    @property
    def is_perfect(self) -> bool:
        """Whether every atom is made as drawn."""
        return not any(value for key, value in self if key not in _NO_ERRORS)

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        """The keys that act only beside others."""
        if not (self.etch_lag or self.etch_lag_sigma):
            yield "lag_gap", "there is no etch_lag"
        if self.fixed.is_perfect:
            yield "compensate", "no error is the same for all devices"
        if not self.is_random:
            yield from ((key, "yield needs random errors of fabrication") for key in _OF_YIELD)

    def _without(self, *keys: str) -> Self:
        return self.model_copy(update={key: type(self).model_fields[key].default for key in keys})
