"""What all atoms of a cell share: their outline, their tiers of materials, and their sizes."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from oamlink.core.errors import InputError, suggest
from oamlink.core.settings import Settings
from oamlink.core.units import Angle, Length, show
from oamlink.designer.cell.geometry import QUARTER_TURN, Span
from oamlink.designer.cell.materials import MATERIAL, Material

# A file can name only the shapes that have been imported.
from oamlink.designer.cell.shapes import (  # noqa: F401
    Shape,
    circle,
    cross,
    frame,
    free_form,
    i_beam,
    ring,
    square,
)
from oamlink.designer.cell.shapes.checks import MAX_SIZES, check_names, check_outline
from oamlink.designer.cell.shapes.mixture import ShapeOrList
from oamlink.designer.cell.shapes.rectangle import RECTANGLE

MAX_STEPS, MAX_TIERS = 2000, 8
WallAngle = Annotated[Angle, Field(ge=math.radians(45), le=math.radians(135))]


class Tier(Settings):
    """A slice of an atom that is made of one material, and has the atom's outline."""

    material: Material = Field(description=MATERIAL)
    thickness: Length = Field(gt=0, description="Its height.")


class Bound(Settings):
    """The range of one size, where it is not the shape's usual one."""

    size: str = Field(description="The size's name, such as second_width.")
    start: Length = Field(alias="from", gt=0, description="Its smallest value.")
    stop: Length = Field(alias="to", gt=0, description="Its largest; the same, to fix the size.")


class AtomFamily(Settings):
    """What all atoms of a cell share, and the range of sizes from which a design chooses."""

    shape: ShapeOrList = Field(
        RECTANGLE,
        description="The outline from above: rectangle, square, ellipse, circle, cross, i-beam, "
        "ring, frame or free-form. A list of them lets a design mix them.",
    )
    corner_radius: Length = Field(
        0.0,
        ge=0,
        description="Of a rectangle's or a square's corners; at most half the shorter side acts.",
    )
    wall_angle: WallAngle = Field(
        QUARTER_TURN,
        description="Of the walls of all tiers: 90 degrees is upright, less widens the foot, and"
        " more undercuts it. An atom's sizes are those of its top.",
    )
    material: Material = Field("Au", description=MATERIAL)
    height: Length = Field(50e-9, gt=0, description="Height of that material in every atom.")
    under: tuple[Tier, ...] = Field(
        (), max_length=MAX_TIERS, description="Tiers under it, downwards, such as adhesion metal."
    )
    over: tuple[Tier, ...] = Field(
        (), max_length=MAX_TIERS, description="Tiers over it, upwards, such as a left-over mask."
    )
    min_size: Length = Field(50e-9, gt=0, description="Smallest value of any size.")
    max_size: Length = Field(500e-9, gt=0, description="Largest value of any size.")
    bounds: tuple[Bound, ...] = Field(
        (), max_length=MAX_SIZES, description="Other ranges for some of the sizes."
    )
    step: Length = Field(5e-9, gt=0, description="Fabrication grid of the sizes.")
    rotate: bool = Field(True, description="Whether atoms may turn; if not, training is quicker.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        low, high, step = (show(v, "length") for v in (self.min_size, self.max_size, self.step))
        if not 1 - 1e-9 <= (self.max_size - self.min_size) / self.step <= MAX_STEPS:
            raise InputError(
                f"sizes from {low} to {high} in steps of {step} will not do: max_size must be "
                f"1 to {MAX_STEPS} steps above min_size"
            )
        for member in self.outline.members:
            check_names(member)
        self._check_bounds()
        for member in self.outline.members:
            check_outline(member, self.spans(member))
        return self

    def _check_bounds(self) -> None:
        names = {name: None for member in self.shape.members for name in member.parameters}
        bounded = [bound.size for bound in self.bounds]
        for bound in self.bounds:
            if bound.size not in names:
                raise InputError(
                    f"bounds: the shape has no size '{bound.size}': {suggest(bound.size, names)}"
                )
            if bounded.count(bound.size) > 1:
                raise InputError(f"bounds: '{bound.size}' is given twice: keep one")
        for member in self.shape.members:
            for name, (low, high) in zip(member.columns, self.spans(member), strict=True):
                if not 0 < low <= high <= self.max_size or high - low > MAX_STEPS * self.step:
                    raise InputError(
                        f"the {member.kind}'s {name} would run from {show(low, 'length')} to "
                        f"{show(high, 'length')}: give it a rising range of at most {MAX_STEPS} "
                        f"steps in `bounds`, up to max_size ({show(self.max_size, 'length')})"
                    )

    def spans(self, member: Shape) -> tuple[Span, ...]:
        """The range of each column of a shape: from `bounds`, the shape's own, or the usual."""
        usual = self.min_size, self.max_size
        spans = {name: self._on_grid(span) for name, span in member.bounds(*usual).items()}
        spans |= {bound.size: (bound.start, bound.stop) for bound in self.bounds}
        names = member.parameters * 2 if member.has_one_size else member.columns
        return tuple(spans.get(name, usual) for name in names)

    def _on_grid(self, span: Span) -> Span:
        """The same range, from a size on the grid that runs through `min_size`."""
        steps = math.ceil((span[0] - self.min_size) / self.step - 1e-6)
        return round(self.min_size + steps * self.step, 15), round(span[1], 15)

    @property
    def outline(self) -> Shape:
        """The shape with its corners rounded, which is what is solved and drawn."""
        return self.shape.rounded(self.corner_radius) if self.corner_radius else self.shape

    @property
    def tiers(self) -> tuple[Tier, ...]:
        """Every tier from the foot upwards, that of `material` included."""
        main = Tier.model_construct(material=self.material, thickness=self.height)
        return (*reversed(self.under), main, *self.over)

    @property
    def total_height(self) -> float:
        """The height of all tiers together, in metres."""
        return sum(tier.thickness for tier in self.tiers)

    @property
    def flare(self) -> float:
        """How much larger an atom is at its foot than at its top, in metres."""
        return round(2 * self.total_height / math.tan(self.wall_angle), 15) + 0.0
