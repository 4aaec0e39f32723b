"""A test grating of `[measured]`: what was drawn, and the file of what it does to light."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from oamlink.channels.settings.polarization import UniformPolarization
from oamlink.core.settings import InputFile, Settings, one_or_many
from oamlink.core.units import Angle, Length

Size = Annotated[Length, Field(gt=0)]
Sizes = Annotated[tuple[Size, ...], BeforeValidator(one_or_many)]


class NamedSizes(Settings):
    """One more size of the atoms of a test grating."""

    size: str = Field(description="Its name, such as second_width.")
    values: Sizes = Field(description="One for each atom, or one for all.")


class MeasuredGrating(Settings):
    """A row of atoms that repeats on the chip, and the power that was measured in its orders.

    A row of one atom is a uniform array, which has a spectrum in its zeroth order.
    """

    file: InputFile = Field(
        description="A table with a column `efficiency`, as a ratio, in % or in dB. Columns "
        "`wavelength`, `order`, `polarization` and `incidence` may say what each row is of."
    )
    sheet: str | None = Field(None, description="The table's, in a workbook that has several.")
    length: Sizes = Field(description="As drawn, of each atom along +x.")
    width: Sizes = Field((), description="The same; or one for all, as any list here may be.")
    angle: Annotated[tuple[Angle, ...], BeforeValidator(one_or_many)] = Field(
        (0.0,), description="Of each atom's length, from +x towards +y."
    )
    sizes: tuple[NamedSizes, ...] = Field((), description="Any other sizes of the cell's shape.")
    shape: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = Field(
        (), description="Of each atom, in a cell that mixes shapes."
    )
    polarization: UniformPolarization | None = Field(
        None, description='Of the light, if no column gives it; else "x", which lies along the row.'
    )
    incidence: Angle | None = Field(
        None,
        ge=-1.48,
        le=1.48,
        description="Of the light in the cover, towards +x, if no column gives it; else 0.",
    )
