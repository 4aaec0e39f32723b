"""The entries that oamlink designs: phase maps, metasurfaces of atoms, and masks."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, cast

from oamlink.channels.multiplexer.as_built import check_mounts
from oamlink.channels.multiplexer.panel import Panel
from oamlink.channels.settings import Optics, Port
from oamlink.channels.settings.modulator import Display
from oamlink.channels.sizing.need import LensNeed
from oamlink.core.cache import fingerprint
from oamlink.core.errors import InputError
from oamlink.core.workers import Workers
from oamlink.designer.design import checked_footprint, design_to
from oamlink.designer.fab.fabrication import check_fabrication
from oamlink.designer.fullwave.limits import check_model
from oamlink.designer.optimize.settings import ASSEMBLY_KEYS, FOLD_KEYS, PLATE_KEYS
from oamlink.designer.pixels import Pixels
from oamlink.designer.production.ends import Fabricated, Product
from oamlink.designer.settings import USUAL_WAIST, DesignKind, MetasurfaceSettings
from oamlink.designer.surface.agreement import placing_key
from oamlink.designer.surface.specification import Specification, catalog_of
from oamlink.study.entries.base import (
    ATOM_KEYS,
    DESIGN_KEYS,
    OPTIMIZER_KEYS,
    SEARCH_KEYS,
    Entry,
    Request,
)
from oamlink.study.entries.variant import Variant

_NOT_OF_MASKS = (
    *("cell", *SEARCH_KEYS, *ATOM_KEYS),
    *(f"optimize.{key}" for key in (*FOLD_KEYS, *PLATE_KEYS)),
    *(f"optimize.tolerance.{key}" for key in ("size_bias", "size_sigma")),
)


class DesignEntry(Entry):
    """A surface that is made for its ports by one of the methods of `design`."""

    own_keys = ("modulator", "fill_factor")
    is_designed = draws_far_fields = True
    follows_mode_tensors = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        optics, self.method = request.optics, cast(DesignKind, request.variant.kind)
        if self.has_atoms(request.spec.settings) and not request.spec.pitch:
            check_fabrication(request.spec.catalog, request.errors, optics.wavelength)
        spec = self._spec = request.spec.knowing(self.method, request.errors, request.launched)
        self.footprint = checked_footprint(self.method, spec, request.launched, optics)
        if self.has_atoms(spec.settings) and not spec.pitch:
            sites = math.prod(spec.sites.shape)
            check_model(spec.settings.model, spec.catalog.cell, optics.wavelength, sites)
        if display := request.variant.display:
            if not spec.pitch:
                raise InputError(
                    f"a modulator shows masks, and '{request.variant.name}' has none: give it the "
                    "`pitch` of the pixels, or leave `modulator` and `fill_factor` out"
                )
            check_mounts(display, self.footprint, optics.wavelength)
            Panel(display, self.footprint.planes, self.footprint.lattice.shape)
        # One design serves a whole sweep over the wavelength.
        self._optics = optics.at_wavelength(spec.wavelength)
        inputs = self.method, spec.settings, request.launched, self._optics, request.seed
        self.key = fingerprint((inputs, spec.compensation and spec.compensation.process))

    @property
    def display(self) -> Display | None:
        return self.request.variant.display

    def build(self, workers: Workers) -> Product:
        request, spec = self.request, self._spec
        surface = design_to(
            self.method, spec, request.launched, self._optics, request.seed, workers
        )
        return Fabricated(surface, spec.settings.model)

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        of_atoms = _NOT_OF_MASKS if settings.pitch else ()
        idle = dict.fromkeys(of_atoms, "`pitch` makes masks, which have no atoms")
        idle["modulator.mask_size"] = "a design's masks have `atoms` pixels a side"
        if not (settings.pitch or (settings.design and isinstance(catalog_of(settings), Pixels))):
            idle["fiber_distance"] = "only masks, which need a `pitch`, take diverging beams"
        return idle | super().idle_keys(variant, settings)

    @classmethod
    def port_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> frozenset[str]:
        return frozenset({placing_key(variant.kind, settings), "input_polarization"})

    @classmethod
    def lens_need(cls, variant: Variant, spec: Specification, ports: Sequence[Port]) -> LensNeed:
        return spec.lens_need(ports)


class IdealEntry(DesignEntry):
    """An exact phase map."""

    unused_keys: ClassVar[tuple[str, ...]] = DESIGN_KEYS

    @classmethod
    def roomier(cls, spec: Specification, ports: Sequence[Port]) -> dict[str, Any] | None:
        scale = spec.wavelength / spec.catalog.limits.wavelength[1]
        if scale <= 1:
            return {}
        # Past the cell's band, its lattice is moot.
        return {"waist": scale * USUAL_WAIST, "pitch": scale * spec.catalog.period}


class QuantizedEntry(IdealEntry):
    """That map in a few levels."""

    unused_keys = (*SEARCH_KEYS, *ATOM_KEYS, *OPTIMIZER_KEYS)


class SearchedEntry(DesignEntry):
    """An atom from the genetic search for each of those levels."""

    unused_keys = OPTIMIZER_KEYS

    @classmethod
    def has_atoms(cls, settings: MetasurfaceSettings) -> bool:
        return True

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        # A `pitch` is refused for itself, which says more than that it idles the atoms' keys.
        return super().idle_keys(variant, settings.model_copy(update={"pitch": None}))


class OptimizedEntry(DesignEntry):
    """Every atom or pixel chosen for the link, on one surface or several."""

    unused_keys = ()

    @classmethod
    def has_atoms(cls, settings: MetasurfaceSettings) -> bool:
        return not settings.pitch

    @classmethod
    def optics_seen(cls, optics: Optics) -> Optics:
        """Only the optimiser sees the telescopes' faults, and the path's length.

        Ends that have modes of their own must each make them at their lens, whatever the path.
        """
        length = 0.0 if optics.receiver_modes == "own" else optics.path.length
        return optics.aligned(length, optics.wavelength)

    @classmethod
    def lens_need(cls, variant: Variant, spec: Specification, ports: Sequence[Port]) -> LensNeed:
        saved = spec.saved if spec.is_saved("optimized") else None
        return spec.lens_need(ports, (saved or spec.settings).planes)

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        idle, options = super().idle_keys(variant, settings), settings.optimize
        if settings.pitch:
            idle["levels"] = "optimised masks have no levels"
        if settings.planes > 1:
            idle |= dict.fromkeys(("levels", *SEARCH_KEYS), "several surfaces are not searched for")
            idle = idle_in_assembly(settings) | idle
        elif not settings.design:
            between = (f"optimize.{key}" for key in (*ASSEMBLY_KEYS, "max_deflection"))
            idle |= dict.fromkeys(between, "there is one surface (see metasurface.planes)")
        if options.shaping.tolerance.is_given:
            idle["optimize.corrections"] = "a robust design is not corrected by full wave"
        if not options.tolerance.is_given:
            robust = ("optimize.robust", "optimize.tolerance.draws")
            idle |= dict.fromkeys(robust, "optimize.tolerance gives nothing to withstand")
        return idle


def idle_in_assembly(settings: MetasurfaceSettings) -> dict[str, str]:
    """The keys of the way of holding several surfaces that this design does not take."""
    catalog, assembly = catalog_of(settings), settings.optimize.assembly
    reflects, idle = catalog.mode == "reflection", {}
    if assembly == "unfolded":
        idle = dict.fromkeys(("incidence", *PLATE_KEYS), "the surfaces are unfolded")
    why = "reflective surfaces stand on no plates" if reflects else "the surfaces face no mirror"
    idle |= dict.fromkeys(PLATE_KEYS if reflects else FOLD_KEYS, why)
    if isinstance(catalog, Pixels):
        idle["assembly"] = "masks stand in a row"
    is_folded = reflects and "incidence" not in idle
    if not isinstance(assembly, str):
        idle = dict.fromkeys(("spacing", *FOLD_KEYS, *PLATE_KEYS), "the assembly is your own")
        is_folded = bool(assembly.incidence)
    keys = {f"optimize.{key}": why for key, why in idle.items()}
    if is_folded and catalog.cell and not settings.design:
        keys["network"] = "folded surfaces are designed with atoms solved at their angle"
    return keys
