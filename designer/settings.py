"""The `[metasurface]` and `[fabrication]` tables of a scenario."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from oamlink.channels.settings.limits import check_surface
from oamlink.core.bands import LONGEST_WAVELENGTH
from oamlink.core.settings import GivenObject, Settings, file_or
from oamlink.core.settings.scaled import Scaled
from oamlink.core.units import Angle, Length
from oamlink.designer.cell.files import CellName
from oamlink.designer.optimize.settings import OptimizeSettings

MAX_PLANES = 16
USUAL_ATOMS, USUAL_WAIST = 256, 50e-6  # where neither a key nor a design file gives them

DesignKind = Literal["ideal", "quantized", "designed", "optimized"]
Incidence = Annotated[Angle, Field(ge=-1.4, le=1.4)]
Fitness = Literal["projection", "paper", "paper-total"]
DesignFile = Annotated[Path | GivenObject, PlainValidator(file_or("oamlink.designer:Metasurface"))]

WITH_ATOMS = ("designed", "optimized")
ATOM_KEYS = ("network", "min_feature", "min_gap")  # which atoms either method may choose from
SEARCH_KEYS = (*ATOM_KEYS, "levels", "fitness", "search")


class SearchSettings(Settings):
    """The genetic search for atoms. Its population, crossover and mutation are Jing et al.'s.

    Each pair of target phases has a population of atoms. In each generation the fitter atoms
    become parents, exchange their sizes and angles, and now and then mutate.

    Examples
    --------
    >>> from oamlink.designer import MetasurfaceSettings, SearchSettings
    >>> MetasurfaceSettings(search=SearchSettings(population=200)).search.population
    200
    """

    population: int = Field(1000, ge=10, le=20_000, description="Atoms in each population.")
    crossover: float = Field(0.8, ge=0, le=1, description="Chance that two parents mix genes.")
    mutation: float = Field(0.1, ge=0, le=1, description="Chance that a gene changes.")
    angle_step: Angle = Field(
        math.radians(5),
        ge=0.008,
        le=1.571,
        description="Step of the atoms' angle. The step of their sizes is the cell's.",
    )
    threshold: float = Field(
        0.999, gt=0, le=1, description="A target's search stops when its best fitness is this."
    )
    patience: int = Field(
        15, ge=1, le=10_000, description="It also stops after this many generations without gain."
    )
    generations: int = Field(200, ge=1, le=10_000, description="It stops here at the latest.")
    solves: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Atoms that are solved for each target, from which the search learns. If not "
        "given: 12 for many sizes or a band, and otherwise only the winners are checked.",
    )
    wavelengths: tuple[Length, ...] = Field(
        (), max_length=16, description="At which the phases should hold too, as for a band."
    )
    angles: Annotated[tuple[Incidence, ...], Field(max_length=8)] | Literal["ports"] = Field(
        (),
        description='Of incidence, at which the phases should hold too; or "ports", for those of '
        "the two outermost ports.",
    )
    relative: bool = Field(
        False,
        description="Seek the largest share of the passed light with the wanted phase, however "
        "much light is lost.",
    )

    @property
    def judges_together(self) -> bool:
        """Whether the atoms are chosen as one set, and not each for its own target."""
        return bool(self.wavelengths or self.angles or self.relative)


class MetasurfaceSettings(Settings):
    """The metasurface that multiplexes the ports; a copy of it separates them at the far end.

    Examples
    --------
    >>> from oamlink.designer import MetasurfaceSettings
    >>> settings = MetasurfaceSettings(cell="silicon", atoms=128, waist="25 um")
    >>> settings.atoms, settings.level_count
    (128, 8)
    """

    cell: CellName = Field(
        "gold",
        description="A built-in cell, a cell file, a library or a trained network. In Python, the"
        " `Cell`, the `Library` or the network's weights will do too.",
    )
    atoms: Annotated[int, AfterValidator(lambda side: check_surface(side))] | None = Field(
        None,
        ge=8,
        description="Atoms along each side, at most 4096. On a lattice that is not square, along x:"
        " there are as many rows as make the surface square. If not given: 256, or the design"
        " file's.",
    )
    pitch: Annotated[Length | None, Scaled(1e-2)] = Field(
        None,
        ge=1e-8,
        description="Makes each surface a lossless phase mask with pixels of this pitch, as on a"
        " modulator, in place of the cell's atoms. `atoms` then counts the pixels.",
    )
    levels: int | None = Field(
        None,
        ge=2,
        le=32,
        description="Phase levels for each polarisation. If not given: 8, or the design file's.",
    )
    waist: Annotated[Length | None, Scaled(5e-3)] = Field(
        None,
        ge=1e-6,
        description="Waist (1/e field radius) of each port's beam. On several surfaces it is"
        " narrowed if the ports' spots need that to fit. If not given: 50 µm, or the design"
        " file's, or what the ports' positions leave room for. A device without atoms gets more if"
        " no lens could pass its beams.",
    )
    fiber_distance: Annotated[Length | None, Scaled(100)] = Field(
        None,
        ge=0,
        description="From the waists of the fibres' beams to the first mask, which they then reach"
        " diverging. If not given, the waists lie on it.",
    )
    design_wavelength: Length | None = Field(
        None,
        ge=1e-7,
        le=LONGEST_WAVELENGTH,
        description="The wavelength designed for; the scenario's if not given. Give it to sweep"
        " one design over `wavelength`.",
    )
    fitness: Fitness | None = Field(
        None,
        description="What the search maximises: `projection` on the target Jones matrix, the"
        " `paper`'s weights (0.4, 0.4, 0.2) with co-polarised efficiency, or `paper-total`, the"
        " same with total efficiency. If not given: `projection`.",
    )
    network: Literal["surrogate", "unet"] = Field(
        "surrogate", description="The search's model: the compact `surrogate` or the `unet`."
    )
    search: SearchSettings = Field(default_factory=SearchSettings, description="The search.")
    min_feature: Annotated[Length, Scaled(1e-2)] = Field(
        20e-9, ge=0, description="No atom is designed with a narrower part than this."
    )
    min_gap: Annotated[Length, Scaled(1e-2)] = Field(
        20e-9,
        ge=0,
        description="No two atoms are designed closer, and no hole or notch narrower.",
    )
    planes: int = Field(
        1, ge=1, le=MAX_PLANES, description="Surfaces of `optimized`; other variants have one."
    )
    optimize: OptimizeSettings = Field(
        default_factory=OptimizeSettings, description="The `optimized` variant."
    )
    model: Literal["auto", "local", "sampled", "full-wave"] = Field(
        "auto",
        description="How the atoms are judged: all together (`full-wave`), each in its own array"
        " (`local`), or so with the loss that full-wave patches show (`sampled`). `auto` is full"
        " wave up to a size of device, and sampled beyond it.",
    )
    design: DesignFile | None = Field(
        None,
        description="A file from `oamlink design`, used in place of designing. It also sets the"
        " cell, atoms, levels, waist and design wavelength. A key that contradicts it is refused."
        " In Python, the `Design` will do too.",
    )

    @property
    def level_count(self) -> int:
        """The phase levels of a design that is made from these keys."""
        return self.levels or 8

    @property
    def search_fitness(self) -> Fitness:
        """What a search that is made from these keys maximises."""
        return self.fitness or "projection"

    def only(self, keys: Iterable[str]) -> "MetasurfaceSettings":
        """These keys as they are here, and all others at their defaults."""
        return MetasurfaceSettings(**{key: getattr(self, key) for key in keys})

    def shaping_keys(self, variant: DesignKind) -> dict[str, Any]:
        """The values, by dotted key, from which `variant` chooses its atoms."""
        keys = (*SEARCH_KEYS, "planes", "optimize") if variant == "optimized" else SEARCH_KEYS
        values: dict[str, Any] = {}
        for key in keys:
            value = getattr(self, key)
            if isinstance(value, Settings):
                values |= {f"{key}.{name}": item for name, item in value if name != "tolerance"}
            else:
                values[key] = value
        return values | {"levels": self.level_count, "fitness": self.search_fitness}
