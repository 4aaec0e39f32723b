"""An entry of `compare`, as a scenario gives it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, InstanceOf, field_validator, model_validator

from oamlink.channels.multiplexer.antenna_ring import Ring
from oamlink.channels.multiplexer.device import Device
from oamlink.channels.settings.modulator import Display, Modulator
from oamlink.channels.surfaces.base import Surface
from oamlink.channels.surfaces.mask import Modulated
from oamlink.core.errors import InputError, suggest
from oamlink.core.settings import InputArray, InputFile, one_or_many
from oamlink.core.settings.keys import canonical
from oamlink.core.settings.scaled import Scaled
from oamlink.core.units import Angle, Length
from oamlink.designer.settings import DesignKind, MetasurfaceSettings

VariantKind = Literal["modes", "plates", "sorter", "ideal", "quantized", "designed", "optimized"]
KINDS = get_args(VariantKind)
Gap = Annotated[Length, Field(ge=0, le=100)]
# An entry that gives one of these is of the kind of that name.
_NAMING_KEYS = ("mask", "surfaces", "device", "ring", "layout")
LAYOUT_KEYS = ("layer", "top_cell", "turn")
MASK_KEYS = ("modulates", "full_turn", "white", "fill_factor", "modulator")


class DeviceKeys(MetasurfaceSettings):
    """The device at one end of a link. Any key of `[metasurface]` given here is its own."""

    variant: VariantKind | None = Field(
        None, description="What it is. If not given: what its name says, or else `designed`."
    )
    mask: tuple[InputArray, ...] = Field(
        (),
        description="In place of a design: an image or NPY file of a mask or a Jones map, or a "
        "list of them in the order in which light meets them. In Python, arrays will do too.",
    )
    modulates: Modulated = Field(
        "phase",
        description="What a mask's grey levels stand for. On a film or a micromirror array it is "
        "the `amplitude` that passes, and black is opaque.",
    )
    full_turn: float | None = Field(
        None,
        gt=0,
        description="The grey level of a mask that delays light by a whole turn. If not given: "
        "256, or 65536 in 16 bits, or 2 pi in an NPY file.",
    )
    white: float | None = Field(
        None,
        gt=0,
        description="The grey level at which a mask of amplitude passes all the light. If not "
        "given: an image's highest, or 1 in an NPY file.",
    )
    fill_factor: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Makes a mask's pixels flat squares that cover this share of its area, with "
        "dark gaps. If not given, they are points.",
    )
    modulator: Modulator | None = Field(
        None,
        description="The faults of whatever shows its masks: those of `mask`, or of a design with a"
        " `pitch`.",
    )
    surfaces: tuple[Surface, ...] = Field(
        (), description="In place of a design: your own, in the order in which light meets them."
    )
    pitch: Annotated[Length | None, Scaled(1e-2)] = Field(
        None,
        ge=1e-8,
        description="Of the points of a `mask`, or of `surfaces`. Theirs is by default the "
        "cell's period. For a design, as in `[metasurface]`.",
    )
    spacing: Gap | Annotated[tuple[Gap, ...], Field(min_length=1)] | None = Field(
        None,
        description="From each mask or surface to the next, or a list with a length for each gap. "
        "Several masks or layers need it, and `surfaces` touch if it is not given.",
    )
    layout: InputFile | None = Field(
        None,
        description="In place of a design: a GDSII or OASIS file, or a table of atoms, as seen "
        "from above. It gives the lattice and the outlines, and `cell` the materials and heights.",
    )
    layer: tuple[int | str, ...] = Field(
        (),
        description='Of a layout\'s atoms, such as 1 or "1/0", if its file has several. A list has '
        "one for each surface, in the order in which light meets them.",
    )
    top_cell: str | None = Field(None, description="A layout's, if its file has several.")
    turn: Angle = Field(
        0.0, ge=-7, le=7, description="By which a layout is turned, so that its rows run along x."
    )
    copies: int = Field(1, ge=1, le=15, description="That the fan-out of a `sorter` makes.")
    ring: Ring | None = Field(None, description="In place of a design: a ring of antennas.")
    device: InstanceOf[Device] | None = Field(
        None, description="In place of a design: a whole `Device` of your own, from Python."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if canonical(data) not in KINDS:
            raise InputError(f"there is no variant '{data}': {suggest(data, KINDS)}")
        return {"name" if "name" in cls.model_fields else "variant": canonical(data)}

    _listed = field_validator("mask", "layer", mode="before")(one_or_many)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len(given := self._naming_keys) > 1:
            raise InputError(f"{given[0]} and {given[1]} both say what the device is: keep one")
        return self

    @property
    def _naming_keys(self) -> list[str]:
        return [key for key in ("variant", *_NAMING_KEYS) if getattr(self, key)]

    @property
    def display(self) -> Display | None:
        """What shows its masks, if they are not taken as flawless points."""
        if self.modulator is None and self.fill_factor is None:
            return None
        own = self.modulator or Modulator()
        return Display.model_construct(
            own.model_fields_set, **dict(own), fill_factor=self.fill_factor
        )

    def to_dict(self, only_given: bool = True, as_written: bool = False) -> dict[str, Any]:
        """Its own keys only, since the others are those of `[metasurface]`."""
        return super().to_dict(True, as_written)


class Variant(DeviceKeys):
    """One multiplexer to compare. Any key of `[metasurface]` given here is its own."""

    name: str = Field(min_length=1, max_length=60, description="Its name in every output.")
    receiver: DeviceKeys | None = Field(
        None,
        description="The receiver's device, if it differs: a name such as `sorter`, or a table of "
        "the keys that differ from this entry's.",
    )

    @field_validator("name")
    @classmethod
    def _printable(cls, name: str) -> str:
        if not (name.isprintable() and name.strip()):
            raise InputError(f"{name!r} will not do: give one line of visible text")
        return name

    @property
    def kind(self) -> str:
        """Which kind of multiplexer it is."""
        named = canonical(self.name)
        by_name = self.variant or (named if named in KINDS else "designed")
        return next((key for key in _NAMING_KEYS if getattr(self, key)), by_name)

    @property
    def far_end(self) -> "Variant":
        """The entry as it is at the receiver, which is itself unless `receiver` is given."""
        if self.receiver is None:
            return self
        changes = self.receiver.given_values() | {"receiver": None}
        if self.receiver._naming_keys:
            dropped = ["variant", *_NAMING_KEYS, *MASK_KEYS, *LAYOUT_KEYS]
            dropped += ["spacing", "copies", "fiber_distance"]
            if self.kind in _NAMING_KEYS and self.receiver.variant in get_args(DesignKind):
                dropped += ["pitch", "waist"]  # a modulator's are far too large for atoms
            changes = dict.fromkeys(dropped) | changes
        return self.replace(changes)

    def over(self, common: MetasurfaceSettings) -> MetasurfaceSettings:
        """`common` with this variant's own keys."""
        shared = MetasurfaceSettings.fields_by_key()
        own = {k: v for k, v in self.given_values().items() if k.split(".")[0] in shared}
        return common.replace(own) if own else common
