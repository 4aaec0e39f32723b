"""The `[metasurface.optimize]` table of a scenario."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field

from oamlink.channels.assemblies.base import Assembly
from oamlink.channels.assemblies.folded import STEEPEST_FOLD
from oamlink.core.settings import Settings
from oamlink.core.settings.scaled import Scaled
from oamlink.core.units import Angle, Decibels, Length
from oamlink.designer.cell.materials import MATERIAL, NamedMaterial

FOLD_KEYS, PLATE_KEYS = ("incidence", "mirror"), ("plate_thickness", "back_face")
ASSEMBLY_KEYS = ("assembly", "spacing", *FOLD_KEYS, *PLATE_KEYS)
Gap = Annotated[Length, Field(ge=1e-6, le=100)]


class Tolerance(Settings):
    """The band of wavelengths, and the errors, that a robust design must withstand.

    The errors are Gaussian, and every wavelength in the band is equally likely.

    Examples
    --------
    >>> from oamlink.designer import Tolerance
    >>> Tolerance().is_given, Tolerance(band="40 nm", tilt="20 urad").is_given
    (False, True)
    """

    band: Annotated[Length, Scaled(1e-3)] = Field(
        0.0, ge=0, description="Full width of the band about the design wavelength."
    )
    tilt: Angle = Field(0.0, ge=0, le=0.01, description="RMS tilt of the receiver, on each axis.")
    offset: Annotated[Length, Scaled(1)] = Field(
        0.0, ge=0, description="RMS offset between the two ends, on each axis."
    )
    size_bias: Annotated[Length, Scaled(1e-4)] = Field(
        0.0, ge=0, description="RMS of an error of size that all atoms of a device share."
    )
    size_sigma: Annotated[Length, Scaled(1e-4)] = Field(
        0.0, ge=0, description="RMS error of each atom's length, and of its width."
    )
    draws: int = Field(
        48,
        ge=0,
        le=10_000,
        description="Fresh draws of all these, on which designs are judged; or 0.",
    )

    @property
    def is_given(self) -> bool:
        """Whether there is anything to withstand."""
        return any((self.band, self.tilt, self.offset, self.size_bias, self.size_sigma))


class OptimizeSettings(Settings):
    """The `optimized` variant. It lowers the worst port's loss, within two goals.

    One goal is for crosstalk, and the other for the purity of the beams. A goal that is not given
    is given up if it would cost more than about 1 dB.

    Examples
    --------
    >>> from oamlink.designer import MetasurfaceSettings, OptimizeSettings
    >>> options = OptimizeSettings(crosstalk="-40 dB", steps=50)
    >>> MetasurfaceSettings(planes=2, optimize=options).optimize.crosstalk
    -40.0
    """

    crosstalk: Decibels | None = Field(
        None,
        ge=-100,
        le=0,
        description="Goal for the worst port's crosstalk. Going below it earns little. If"
        " neither it nor its price is given, -50 dB where that costs little light.",
    )
    crosstalk_price: float | None = Field(
        None,
        ge=0,
        le=10,
        description="The most loss, in dB, that is paid for each dB of crosstalk above its goal."
        " If not given, 0.1.",
    )
    purity: float | None = Field(
        None,
        ge=0,
        le=0.999,
        description="Goal for the share of each beam that is in its own mode. If not given, 0.95"
        " where that costs little light.",
    )
    steps: int = Field(
        200,
        ge=0,
        le=100_000,
        description="Gradient steps on the atoms' sizes, after twice as many on their phases."
        " With 0, the design stays as it starts.",
    )
    far_end: Literal["copy", "modes"] = Field(
        "copy",
        description="What the device is designed to face: a `copy` of itself, or a perfect"
        " receiver of pure `modes`, whose waist on the surface is `metasurface.waist`.",
    )
    corrections: int | None = Field(
        None,
        ge=0,
        le=20,
        description="The most rounds in which a full-wave solve corrects the design. If not given,"
        " two for one surface and one for several, on a small device whose model is not local.",
    )
    distance: Length | None = Field(
        None,
        ge=0,
        le=2e5,
        description="The distance designed for; the path's if not given. Give it to sweep one"
        " design over `path.distance`.",
    )
    assembly: Literal["built", "unfolded"] | Assembly = Field(
        "built",
        description="`built` folds several reflective surfaces under a mirror, and stacks"
        " transmissive ones on plates. `unfolded` is an idealised row with only air between them."
        " In Python it may be an `Assembly` of your own.",
        union_mode="left_to_right",
    )
    spacing: Gap | Annotated[tuple[Gap, ...], Field(min_length=1)] | None = Field(
        None,
        description="The way from each surface to the next, in which a plate counts as its"
        " thickness over its index. If not given, it follows from the surface's size and the"
        " beams' waist. Masks also take a list, with a length for each gap.",
    )
    mirror: NamedMaterial = Field(
        "Au", description=f"Of the flat mirror that faces several reflective surfaces. {MATERIAL}"
    )
    incidence: Angle | None = Field(
        None,
        ge=0.01,
        le=STEEPEST_FOLD,
        description="The angle at which light meets folded surfaces. If not given, it is the least"
        " whole number of degrees that leaves them room.",
    )
    plate_thickness: Annotated[Length | None, Scaled(0.1)] = Field(
        None,
        ge=1e-6,
        description="Of the plate under each transmissive surface. If not given, that of the"
        " thickest usual wafer that fits.",
    )
    back_face: Literal["coated", "bare"] | Annotated[float, Field(ge=0, lt=1)] = Field(
        "coated",
        description="Of each plate: `coated`, which reflects 0.1%, `bare`, or the reflectance of"
        " your own coating.",
    )
    max_deflection: Angle = Field(
        math.radians(20),
        ge=0.01,
        le=math.pi / 4,
        description="The largest angle by which each of several surfaces should turn light.",
    )
    tolerance: Tolerance = Field(
        default_factory=Tolerance, description="Band and errors to withstand."
    )
    robust: bool = Field(
        True, description="Optimise over `tolerance`. If false, the design is only judged over it."
    )

    @property
    def shaping(self) -> Self:
        """Only the keys that shape the atoms once the ports and the surfaces have been placed."""
        tolerance = self.tolerance.model_dump(exclude={"draws"}) if self.robust else {}
        kept = self.model_dump(exclude={"tolerance", "robust", "distance", *ASSEMBLY_KEYS})
        return type(self)(**kept, tolerance=Tolerance(**tolerance))
