"""An entry that gives the user's own `surfaces`, in a row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar, cast

import numpy as np

from oamlink.channels.assemblies.unfolded import Unfolded
from oamlink.channels.multiplexer import Multiplexer, feeding
from oamlink.channels.multiplexer.as_built import AsBuilt
from oamlink.channels.multiplexer.device import Device
from oamlink.channels.multiplexer.matched import Matched
from oamlink.channels.settings import Optics, Port, Telescope
from oamlink.channels.settings.port_sets import PORT_SEPARATION, separation
from oamlink.channels.sizing.need import LensNeed
from oamlink.channels.surfaces.base import Surface
from oamlink.core.errors import InputError
from oamlink.core.variables import Variables
from oamlink.core.workers import Workers
from oamlink.designer.production.ends import Fixed, Product
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.describe import MAP_ATOMS, middle, numbered
from oamlink.designer.surface.specification import Specification
from oamlink.study.entries.base import DESIGN_KEYS, PORT_KEYS, FixedEntry, Request
from oamlink.study.entries.variant import Variant

_BLUR = 2  # waists, by which an order is wider at the lens than its angles make it


class SurfacesEntry(FixedEntry):
    """The surfaces are lit as their ports need. The receiver is their match, if they are not."""

    own_keys: ClassVar[tuple[str, ...]] = ("spacing",)
    unused_keys: ClassVar[tuple[str, ...]] = DESIGN_KEYS

    def surfaces(self) -> tuple[Surface, ...]:
        """In the order in which light meets them."""
        return self.request.variant.surfaces

    def make(self) -> Device:
        request, surfaces = self.request, self.surfaces()
        if request.is_alike and request.launched != request.ports:
            sender, pairs = (
                self._lit(surfaces, request.ports),
                zip(request.launched, request.ports, strict=True),
            )
            modes_agree = all(a.mode == b.mode for a, b in pairs)
            if not (
                modes_agree and feeding.ignores_polarization(sender, request.optics.wavelength)
            ):
                return Matched(self.as_built(sender), request.optics.mounting, request.is_at_pupil)
        return self.as_built(self._lit(surfaces, request.launched))

    def as_built(self, drawn: Multiplexer) -> Multiplexer:
        """The device with any faults. Its ports are placed for the flawless one."""
        return drawn

    def build(self, workers: Workers) -> Product:
        return OwnSurfaces(self.device)

    def behind_iris(self, optics: Optics) -> Optics:
        """A bench closes the aperture behind a hologram until one order is left.

        The receiver keeps its aperture, since no other order reaches it.
        """
        scope = optics.telescope
        far = optics.receiver_telescope or scope
        closed = scope.replace(self._closed(scope))
        if closed == scope:
            return optics
        return optics.model_copy(update={"telescope": closed, "receiver_telescope": far})

    def _closed(self, scope: Telescope) -> dict[str, float]:
        """The size that stops the other orders, if the telescope's own does not."""
        if math.isinf(self._clear_sine):
            return {}
        if scope.iris:  # in a focus the orders have parted as far as they can
            blur = _BLUR * self.request.spec.wavelength / (math.pi * self.device.waist)
            return {"iris": min(scope.iris, float(f"{max(self._clear_sine, blur):.3g}"))}
        assert scope.focal_length and scope.diameter
        edge, blur = scope.focal_length * self._clear_sine, _BLUR * self.device.waist
        # Where the orders have not yet parted at the lens, the port's own must still pass.
        radius = max(edge - blur, edge / 2, blur)
        return {} if 2 * radius >= scope.diameter else {"diameter": float(f"{2 * radius:.3g}")}

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        idle = {"cell": "`pitch` gives the lattice"} if settings.pitch else {}
        return idle | super().idle_keys(variant, settings)

    @classmethod
    def port_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> frozenset[str]:
        return PORT_KEYS

    @classmethod
    def lens_need(cls, variant: Variant, spec: Specification, ports: Sequence[Port]) -> LensNeed:
        return spec.lens_need(ports, len(variant.surfaces or variant.mask))

    @cached_property
    def _clear_sine(self) -> float:
        return feeding.clear_sine(_drawn(self.device))

    def _lit(self, surfaces: tuple[Surface, ...], ports: tuple[Port, ...]) -> Multiplexer:
        variant, spec = self.request.variant, self.request.spec
        is_sized = any(surface.shape for surface in surfaces) and variant.atoms is None
        device = Multiplexer(
            surfaces,
            spec.grid.pitch,
            tuple(port.model_copy(update={"angle": port.angle or 0.0}) for port in ports),
            spec.waist,
            reflective=False,
            assembly=self._row(len(surfaces)),
            design_wavelength=spec.wavelength,
            shape=None if is_sized else spec.grid.shape,
        )
        if len(surfaces) == 1:
            device = feeding.with_order_angles(device, ports, spec.wavelength)
        device = feeding.with_best_inputs(device, self.request.optics.wavelength)
        check_entrances(device, self.request)
        return device

    def _row(self, planes: int) -> Unfolded:
        variant = self.request.variant
        if isinstance(variant.spacing, tuple) and len(variant.spacing) != planes - 1:
            raise InputError(
                f"the spacing of '{variant.name}' lists {len(variant.spacing)} gaps, and its "
                f"{planes} surfaces have {planes - 1}: give a length for each, or one for all"
            )
        return Unfolded.of(variant.spacing or 0.0, self.request.spec.settings.fiber_distance or 0.0)


def check_entrances(device: Multiplexer, request: Request) -> None:
    """Refuse ports that enter together only because nothing has placed them."""
    given = enumerate(request.ports)
    unplaced = [(number, device.ports[number]) for number, port in given if not port.is_placed]
    for (i, first), (j, second) in combinations(unplaced, 2):
        apart = separation(first, second, device.waist, request.spec.wavelength)
        if apart < PORT_SEPARATION and first.interferes_with(second):
            raise InputError(
                f"ports {i} and {j} would both meet '{request.variant.name}' from one "
                "direction, since no order of a grating was found for each: give each its "
                "`angle` or its `position`, or list only the ports that it serves"
            )


@dataclass(frozen=True, eq=False)
class OwnSurfaces(Fixed):
    """A user's masks or surfaces, which the report shows as it does a design's."""

    def describe(self, workers: Workers) -> Variables:
        """Where the ports meet them, and the phase of those that act point by point."""
        device = _drawn(self.device)
        places = [port.position or (np.nan, np.nan) for port in device.ports]
        variables: Variables = {
            "period": device.pitch,
            "port_angle": ("port", [port.angle for port in device.ports]),
            "port_angle_y": ("port", [port.angle_y or 0.0 for port in device.ports]),
            "port_position": (("port", "axis"), places),
        }
        at = device.grid, device.design_wavelength or 0.0
        maps = [surface.prepared(*at).jones for surface in device.surfaces]
        square = min(MAP_ATOMS, *device.grid.shape)
        rows, columns = (middle(side, square) for side in device.grid.shape)
        phases = [np.angle(one[[0, 1], [0, 1], rows, columns]) for one in maps if one is not None]
        if len(phases) == len(maps):
            axes = "plane", "axis", "atom_row", "atom_column"
            variables["phase_map"] = axes, np.array(phases, np.float32)
        return numbered(variables)


def _drawn(device: Device) -> Multiplexer:
    return device.drawn if isinstance(device, AsBuilt) else cast(Multiplexer, device)
