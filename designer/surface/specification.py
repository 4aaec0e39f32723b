"""What a design must do, with every default resolved and every input checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from oamlink.channels.field import Grid
from oamlink.channels.multiplexer.inputs import check_ports
from oamlink.channels.multiplexer.lens_need import need_of_ports
from oamlink.channels.settings import Optics, Port
from oamlink.channels.settings.polarization import are_alike, label_of
from oamlink.channels.settings.port_sets import check_modes
from oamlink.channels.sizing.need import LensNeed, Light
from oamlink.channels.surfaces.sites import Sites
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.catalog import Catalog, open_cell
from oamlink.designer.fab.compensation import Compensation
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.phase.angles import AngleCosts, choose_angles
from oamlink.designer.phase.polarization import needs_turned_atoms, with_inputs
from oamlink.designer.pixels import Pixels
from oamlink.designer.settings import (
    USUAL_ATOMS,
    USUAL_WAIST,
    WITH_ATOMS,
    DesignKind,
    MetasurfaceSettings,
)
from oamlink.designer.surface.agreement import check_common_keys, named_design, stands_for
from oamlink.designer.surface.record import Design

STEEPEST = math.sin(math.radians(40))  # no angle that oamlink chooses is steeper
_CHOSEN = ("angle", "position", "input_polarization")  # the keys of a port that a design fills in


@dataclass(frozen=True, eq=False)
class Specification:
    """The ports' waist, the wavelength, the cell and the grid that a design is made for.

    `lender` is any design file that gives those, and it is `saved` if it gives its surfaces too.
    With a `compensation`, the design is for the atoms that a process makes.
    """

    settings: MetasurfaceSettings
    waist: float
    wavelength: float
    lender: Design | None = None
    saved: Design | None = None
    compensation: Compensation | None = None

    @cached_property
    def catalog(self) -> Catalog:
        """Its atoms or its pixels. A link that has neither never opens them."""
        if self.compensation:
            return self.compensation.catalog
        return self.lender.catalog if self.lender else catalog_of(self.settings)

    def knowing(self, variant: DesignKind, process: Fabrication, ports: Sequence[Port]) -> Self:
        """That of a variant which is made by this process, and may compensate it."""
        if variant not in WITH_ATOMS or self.pitch or process.intended.is_perfect:
            return self
        if not (self.saved and self.is_saved(variant)):
            turns = needs_turned_atoms(ports) or needs_turned_atoms(with_inputs(ports))
            return replace(self, compensation=Compensation(self.catalog, process.intended, turns))
        if self.saved.intended is None:
            raise InputError(
                f"fabrication.compensate cannot act on the design file {self.settings.design}, "
                "which was drawn for no process: leave it out, or drop metasurface.design"
            )
        return self

    @cached_property
    def grid(self) -> Grid:
        """The square grid that carries light."""
        if self.lender:
            return self.lender.grid
        return Grid(self.settings.atoms or USUAL_ATOMS, self.catalog.period)

    @property
    def pitch(self) -> float | None:
        """That of the pixels, if the surfaces are lossless masks."""
        return (self.lender or self.settings).pitch

    @property
    def sites(self) -> Sites:
        """Where the atoms stand: as many rows of them as fill the square `grid`."""
        if self.saved:
            return self.saved.sites
        return self.catalog.tiling.lattice.square_patch(self.grid.shape[1])

    def beam_waist(self, optics: Optics) -> float:
        """The waist in the path, at the design wavelength, of the transmitter's Gaussian beam."""
        return optics.telescope.beam(self.waist, self.wavelength)

    def with_angles(self, ports: Sequence[Port], optics: Optics) -> tuple[Port, ...]:
        """The ports of a single surface: at the centre, with their angles and fibres' light."""
        ports = check_modes(tuple(port.model_copy(update={"position": None}) for port in ports))
        if self.saved and not any(port.position for port in self.saved.ports):
            ports = self.saved_for(ports).ports
        ports = with_inputs(ports)
        check_ports(ports, self.grid, self.waist, self.wavelength)
        if any(port.angle is None for port in ports):
            ports = choose_angles(ports, self._angle_costs(ports, optics))
        check_ports(ports, self.grid, self.waist, self.wavelength)
        return ports

    def is_saved(self, variant: DesignKind) -> bool:
        """Whether there is a design file, and it stands for this variant."""
        return self.saved is not None and stands_for(self.saved, variant, self.settings)

    def saved_for(self, ports: Sequence[Port]) -> Design:
        """The saved surface with these of its ports, in this order.

        Ports that only the saved design's receiver has get that one.
        """
        assert self.saved
        for saved in filter(None, (self.saved, self.saved.receiver)):
            numbers = [n for port in ports if (n := _number_in(saved, port)) is not None]
            if len(numbers) == len(ports):
                chosen = ({key: getattr(saved.ports[n], key) for key in _CHOSEN} for n in numbers)
                placed = (p.model_copy(update=keys) for p, keys in zip(ports, chosen, strict=True))
                return replace(saved, ports=tuple(placed), record=saved.record.of_ports(numbers))
        number = next(n for n, port in enumerate(ports) if _number_in(self.saved, port) is None)
        raise InputError(
            f"port {number} ({_name(ports[number])}) is not in the design file, which has "
            f"{'; '.join(map(_name, self.saved.ports))}: list those in `ports`, or design again"
        )

    def lens_need(self, ports: Sequence[Port], planes: int = 1) -> LensNeed:
        """What these ports ask of the lens behind so many surfaces."""
        light: Light = "grating" if planes == 1 else "shaped"
        return need_of_ports(ports, self.waist, self.wavelength, light)

    def _angle_costs(self, ports: Sequence[Port], optics: Optics) -> AngleCosts:
        lens = optics.fitted(self.lens_need(ports)).telescope
        divergence = self.wavelength / (math.pi * self.waist)
        lattice = self.wavelength / self.grid.pitch
        carried = min(STEEPEST, lattice / 2 - 2 * divergence)
        undiffracted = 0.95 * self.catalog.port_limit(self.wavelength)
        steepest = min(carried, undiffracted) if undiffracted > 0 else carried
        return AngleCosts(divergence, lens.acceptance, steepest, lattice)


def specify(settings: MetasurfaceSettings, optics: Optics) -> Specification:
    """Open any design file that the settings name, and take the sizes that they leave open."""
    if settings.design is None:
        wavelength = settings.design_wavelength or optics.wavelength
        return Specification(settings, settings.waist or USUAL_WAIST, wavelength)
    saved, is_taken = named_design(settings)
    check_common_keys(saved, settings)
    if "levels" in saved.record.keys and settings.levels is None:
        settings = settings.replace({"levels": saved.record.keys["levels"]})
    if not is_taken:
        settings = settings.replace({"pitch": saved.pitch})
    return Specification(
        settings, saved.waist, saved.wavelength, saved, saved if is_taken else None
    )


def catalog_of(settings: MetasurfaceSettings) -> Catalog:
    """What the surfaces are made of: a design file's atoms or pixels, or else the settings' own."""
    if settings.design:
        return named_design(settings)[0].catalog
    return Pixels(pitch=settings.pitch) if settings.pitch else open_cell(settings.cell)


def _number_in(saved: Design, port: Port) -> int | None:
    """The number of the saved port that this one is."""
    candidates = list(enumerate(saved.ports))
    if saved.catalog.tiling.shape.is_isotropic:  # these serve any polarisation
        change = {"polarization": port.polarization}
        candidates += [(number, drawn.model_copy(update=change)) for number, drawn in candidates]
    return next((number for number, drawn in candidates if _same_port(port, drawn)), None)


def _same_port(port: Port, drawn: Port) -> bool:
    """Whether a port has the drawn one's beam, and agrees in any other key that it gives."""
    if not port.same_beam(drawn):
        return False
    if port.input_polarization is not None and not are_alike(port.input_jones, drawn.input_jones):
        return False
    if drawn.position:
        return port.position is None or math.dist(port.position, drawn.position) < 1e-8
    return port.angle is None or abs(port.angle - (drawn.angle or 0)) < 1e-6


def _name(port: Port) -> str:
    place = "" if port.angle is None else f" at {show(port.angle, 'angle', 6)}"
    if port.position:
        place += f" at ({', '.join(show(value, 'length') for value in port.position)})"
    if port.input_polarization is not None:
        place += f" from {label_of(port.input_polarization)} light"
    return f"mode {port.mode_label} {port.polarization_label}{place}"
