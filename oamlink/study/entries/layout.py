"""An entry that gives a `layout` which anyone drew."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from oamlink.channels.multiplexer import feeding
from oamlink.channels.multiplexer.footprint import Footprint
from oamlink.channels.settings import Port
from oamlink.channels.sizing.need import LensNeed
from oamlink.core.cache import cached, fingerprint
from oamlink.core.errors import InputError
from oamlink.core.workers import Workers
from oamlink.designer.assembly.plan import plan_assembly
from oamlink.designer.catalog import Catalog
from oamlink.designer.fab.fabrication import check_fabrication
from oamlink.designer.fab.reading.surface import read_layout
from oamlink.designer.optimize.settings import ASSEMBLY_KEYS, OptimizeSettings
from oamlink.designer.phase.polarization import with_inputs
from oamlink.designer.production.ends import Fabricated, Product
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.metasurface import Metasurface
from oamlink.designer.surface.record import Design
from oamlink.designer.surface.specification import Specification
from oamlink.study.entries.base import ATOM_KEYS, SEARCH_KEYS, Entry, Request
from oamlink.study.entries.designs import idle_in_assembly
from oamlink.study.entries.surfaces import check_entrances
from oamlink.study.entries.variant import LAYOUT_KEYS, Variant

_NOT_OF_ASSEMBLY = (
    f"optimize.{key}"
    for key in OptimizeSettings.fields_by_key()
    if key == "spacing" or key not in ASSEMBLY_KEYS
)
_AS_DESIGNED = 0.98  # the overlap of a fibre's usual light with the best, over which it stays
_IN_PLANE = 0.1  # of the beam's divergence: an order that far from the plane loses under 1% in it


class LayoutEntry(Entry):
    """The atoms are judged as a design's are, and the ports find their orders as on a mask."""

    own_keys = ("spacing", *LAYOUT_KEYS)
    unused_keys = (
        *("atoms", "pitch", "fiber_distance", "levels", "planes", "design"),
        *(*SEARCH_KEYS, *ATOM_KEYS, *_NOT_OF_ASSEMBLY),
    )
    follows_mode_tensors = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        variant, spec = request.variant, request.spec
        assert variant.layout
        chosen = variant.layer, variant.top_cell, variant.turn
        surface = _read(variant.layout, spec.catalog, spec.wavelength, *chosen)
        surface = self._assembled(replace(surface, waist=spec.waist))
        check_fabrication(surface.catalog, request.errors, request.optics.wavelength)
        self.product = Fabricated(self._with_ports(surface), spec.settings.model)
        surface = self.product.surface
        surface.lit_catalog(request.optics.wavelength)
        self.footprint = Footprint(surface.ports, spec.waist, surface.grid, surface.planes)
        self.key = fingerprint(self.product)

    def build(self, workers: Workers) -> Product:
        return self.product

    @classmethod
    def has_atoms(cls, settings: MetasurfaceSettings) -> bool:
        return True

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        if variant.spacing is None:
            why = "a layout without `spacing` has one surface"
            idle = {f"optimize.{key}": why for key in ASSEMBLY_KEYS}
        else:
            idle = idle_in_assembly(settings)
        return idle | super().idle_keys(variant, settings)

    @classmethod
    def port_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> frozenset[str]:
        return frozenset({"angle", "position", "input_polarization"})

    @classmethod
    def lens_need(cls, variant: Variant, spec: Specification, ports: Sequence[Port]) -> LensNeed:
        return spec.lens_need(ports, 1 if variant.spacing is None else 2)

    def _assembled(self, surface: Metasurface) -> Metasurface:
        variant, spec = self.request.variant, self.request.spec
        if (surface.planes > 1) != isinstance(variant.spacing, float):
            raise InputError(
                f"the layout of '{variant.name}' has {surface.planes} surface(s): give several one "
                "`spacing` for all their gaps, and a single one none"
            )
        if not isinstance(variant.spacing, float):
            return surface
        keys = {"planes": surface.planes, "optimize.spacing": variant.spacing}
        own = replace(
            spec,
            settings=spec.settings.replace(keys),
            lender=Design(surface.catalog, surface.wavelength, atoms=surface.atoms),
        )
        return replace(surface, assembly=plan_assembly(own, variant.spacing))

    def _with_ports(self, surface: Metasurface) -> Metasurface:
        """Each port has its angle and its fibre's light: as given, or what suits the atoms."""
        request, wavelength = self.request, surface.wavelength
        given = request.launched
        ports = tuple(port.model_copy(update={"angle": port.angle or 0.0}) for port in given)
        device = replace(surface, ports=ports).multiplexer(wavelength)
        if surface.planes == 1:
            device = feeding.with_order_angles(device, given, wavelength)
        divergence = wavelength / (math.pi * surface.waist)
        for number, port in enumerate(device.ports):
            if abs(port.sine_y) > _IN_PLANE * divergence:
                raise InputError(
                    f"port {number} would meet '{request.variant.name}' out of the x-z plane, in "
                    'which atoms are judged: give the entry `turn = "90 deg"`, or another that '
                    f"lays its orders along x. This one lies at {_azimuth(port):.4g} deg from x. "
                    "To meet it in that plane all the same, give the port its `angle`"
                )
        in_plane = tuple(port.model_copy(update={"angle_y": None}) for port in device.ports)
        device = replace(device, ports=in_plane)
        usual = with_inputs(device.ports, surface.planes)
        best = feeding.with_best_inputs(device, wavelength).ports
        fed = (
            one if abs(np.vdot(one.input_jones, other.input_jones)) > _AS_DESIGNED else other
            for one, other in zip(usual, best, strict=True)
        )
        device = replace(device, ports=tuple(fed))
        check_entrances(device, request)
        return replace(surface, ports=device.ports)


def _azimuth(port: Port) -> float:
    return math.degrees(math.atan2(port.sine_y, port.sine))


@cached
def _read(
    path: Path,
    catalog: Catalog,
    wavelength: float,
    layers: tuple[int | str, ...],
    top_cell: str | None,
    turn: float,
) -> Metasurface:
    return read_layout(path, catalog, layers, wavelength, top_cell=top_cell, turn=turn)
