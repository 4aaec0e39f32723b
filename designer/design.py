"""Designing the multiplexer of a set of ports, by each of four methods."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from oamlink.channels.field import Complex
from oamlink.channels.multiplexer.footprint import Footprint
from oamlink.channels.settings import Optics, Port
from oamlink.core.errors import InputError, suggest
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.cell.model import check_span
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.optimize.arrangement import arrange
from oamlink.designer.optimize.constraints import (
    check_optimization,
    counts_seams,
    rounds_of_correction,
)
from oamlink.designer.optimize.many_modes.triangle import Triangle
from oamlink.designer.phase.polarization import entries_of, needs_turned_atoms
from oamlink.designer.search.coverage import phase_coverage
from oamlink.designer.settings import ATOM_KEYS, WITH_ATOMS, DesignKind, MetasurfaceSettings
from oamlink.designer.surface.agreement import check_method_keys
from oamlink.designer.surface.merged_ports import MergedPorts
from oamlink.designer.surface.metasurface import check_in_plane, steepest_angle
from oamlink.designer.surface.record import Design
from oamlink.designer.surface.single import (
    ideal_surface,
    polarizations_of,
    quantized_surface,
    with_atoms,
)
from oamlink.designer.surface.specification import Specification, specify

KINDS = get_args(DesignKind)


def checked_footprint(
    variant: DesignKind, spec: Specification, ports: Sequence[Port], optics: Optics
) -> Footprint:
    """Where a design will stand. What `design` or its multiplexer would refuse is refused here."""
    if variant not in KINDS:
        raise InputError(f"there is no variant '{variant}': {suggest(variant, KINDS)}")
    check_in_plane(ports)
    if spec.saved and spec.is_saved(variant):
        check_method_keys(spec.saved, spec.settings)
    elif variant == "designed" and spec.pitch:
        raise InputError(
            "metasurface.pitch makes masks, and `designed` searches for atoms: give `pitch` only "
            "in the other entries of compare"
        )
    found = _footprint(variant, spec, ports, optics)
    placed = found.ports
    steepest, alike = steepest_angle(placed), _alike(variant, spec, ports)
    if spec.saved and spec.is_saved(variant):
        steepest += spec.saved.assembled.incidence
    elif variant in WITH_ATOMS:
        turns = not alike and needs_turned_atoms(placed)
        if turns and not spec.catalog.limits.rotates:
            raise InputError(
                "these ports' polarisations need turned atoms, and the cell has only unrotated "
                "ones: give it `rotate = true` or a table with angles, or use x and y"
            )
        if variant == "optimized":
            arrangement = arrange(spec, alike.merged if alike else ports, optics)
            steepest += arrangement.assembly.incidence
            rounds_of_correction(spec, arrangement)
            check_optimization(spec, steepest, turns)
    if variant in WITH_ATOMS and not spec.pitch:
        check_span("wavelength", spec.wavelength, spec.catalog.limits.wavelength)
        for wavelength in {spec.wavelength, optics.wavelength}:
            spec.catalog.check(wavelength, steepest)
    return found


def _footprint(
    variant: DesignKind, spec: Specification, ports: Sequence[Port], optics: Optics
) -> Footprint:
    """Where the ports and surfaces of a variant will stand."""
    if spec.is_saved(variant):
        saved = spec.saved_for(ports)
        return Footprint(saved.ports, saved.spot or saved.waist, spec.grid, saved.planes)
    if alike := _alike(variant, spec, ports):
        merged = _footprint(variant, spec, alike.merged, optics)
        return replace(merged, ports=alike.placed(merged.ports))
    if variant == "optimized":
        placed = arrange(spec, ports, optics)
        return Footprint(placed.ports, placed.waist, spec.grid, placed.planes)
    return Footprint(spec.with_angles(ports, optics), spec.waist, spec.grid)


def design(
    variant: DesignKind,
    settings: MetasurfaceSettings,
    ports: Sequence[Port],
    optics: Optics,
    seed: int = 1,
    workers: Workers | int | None = SERIAL,
    fabrication: Fabrication | None = None,
) -> Design:
    """Design the metasurface that turns each port's beam into that port's mode.

    Parameters
    ----------
    variant : {"ideal", "quantized", "designed", "optimized"}
        The method. "ideal" is an exact, lossless phase map, and "quantized" is that map rounded
        to `settings.levels` phases. "designed" puts a real atom in place of each pair of levels,
        found by a genetic search as in Jing et al. (2022). "optimized" chooses every atom for the
        link itself, on `settings.planes` surfaces.
    settings : MetasurfaceSettings
        The cell, the size of the surface and the options of each method. If it names a design
        file of this variant, that design is returned.
    ports : sequence of Port
        The beams to multiplex, in any modes and polarisations. An angle, a position or a fibre's
        polarisation that they do not give is chosen, and the design's own `ports` have it.
    optics : Optics
        The wavelength, and the telescope whose lens stray orders should miss.
    seed : int
        The seed of the genetic search, and of a robust optimisation's random errors.
    workers : Workers or int
        The processes that solve atoms, or their number.
    fabrication : Fabrication, optional
        If it says `compensate`, the design is for the atoms that this process makes, and has the
        sizes to draw. `as_made` then gives the device.

    Returns
    -------
    Design
        The metasurface, with the record of how it was found.

    Examples
    --------
    >>> from oamlink.channels import Optics, Port
    >>> from oamlink.designer import MetasurfaceSettings, design
    >>> ports = [Port(charge=1), Port(charge=2, polarization="y")]
    >>> surface = design("ideal", MetasurfaceSettings(atoms=64, waist="10 um"), ports, Optics())
    >>> surface.phase.shape  # plane, polarisation, y, x
    (1, 2, 64, 64)
    """
    spec = specify(settings, optics).knowing(variant, fabrication or Fabrication(), ports)
    checked_footprint(variant, spec, ports, optics)
    return design_to(variant, spec, ports, optics, seed, Workers.of(workers))


def design_to(
    variant: DesignKind,
    spec: Specification,
    ports: Sequence[Port],
    optics: Optics,
    seed: int,
    workers: Workers,
) -> Design:
    """`design`, for a specification that has passed `checked_footprint`."""
    if spec.is_saved(variant):
        return spec.saved_for(ports)
    known = spec.compensation
    ruled = replace(spec, settings=known.rules(spec.settings)) if known else spec
    surface = _shaped(variant, ruled, ports, optics, seed, workers)
    if variant in WITH_ATOMS:
        keys = spec.settings.shaping_keys(variant)
        surface = replace(surface, record=replace(surface.record, keys=keys))
    return known.to_draw(surface) if known else surface


def _shaped(
    variant: DesignKind,
    spec: Specification,
    ports: Sequence[Port],
    optics: Optics,
    seed: int,
    workers: Workers,
) -> Design:
    """The surface with the atoms that should be made."""
    if alike := _alike(variant, spec, ports):
        return alike.restored(_shaped(variant, spec, alike.merged, optics, seed, workers))
    if variant == "optimized":
        surface = _optimized(spec, ports, optics, seed, workers)
    else:
        surface = ideal_surface(spec, spec.with_angles(ports, optics))
    if variant in ("quantized", "designed"):
        surface = quantized_surface(surface, spec.settings.level_count)
    if variant == "designed":
        surface = with_atoms(surface, spec, seed, workers)
    return _with_coverage(surface, spec, workers) if surface.atoms else surface


def _alike(variant: DesignKind, spec: Specification, ports: Sequence[Port]) -> MergedPorts | None:
    """The ports merged into one polarisation, if the surfaces will not tell polarisations apart."""
    planes = spec.settings.planes if variant == "optimized" else 1
    return MergedPorts.of(ports, spec, by_choice=Triangle.of(ports, planes) is not None)


def _optimized(
    spec: Specification, ports: Sequence[Port], optics: Optics, seed: int, workers: Workers
) -> Design:
    from oamlink.designer.optimize.job import optimized

    settings, placed = spec.settings, arrange(spec, ports, optics)
    options = settings.optimize
    start = _start(spec, ports, optics, seed, workers) if placed.planes == 1 else None
    # The optimisation is cached, so it is given only what shapes the atoms.
    distance = optics.path.length if options.distance is None else options.distance
    aligned = optics.fitted(spec.lens_need(ports, placed.planes)).aligned(distance, spec.wavelength)
    rounds = options.shaping.replace({"corrections": rounds_of_correction(spec, placed)})
    shaping = settings.only(ATOM_KEYS).model_copy(update={"optimize": rounds, "pitch": spec.pitch})
    bare = tuple(port.model_copy(update={"launch_offset": 0.0}) for port in placed.ports)
    surface = optimized(
        spec.catalog,
        spec.catalog.weights(settings.network),
        replace(placed, ports=bare),
        aligned,
        shaping,
        start,
        counts_seams(spec, placed),
        seed if shaping.optimize.tolerance.is_given else 0,
        workers,
    )
    return replace(surface, ports=placed.ports, waist=spec.waist)


def _start(
    spec: Specification, ports: Sequence[Port], optics: Optics, seed: int, workers: Workers
) -> Complex:
    """The masks `[1, entry, y, x]` from which a single surface is optimised."""
    # A design file's atoms are only the start here, so the limits on atoms may differ from its.
    settings = spec.settings.replace(dict.fromkeys(ATOM_KEYS)) if spec.saved else spec.settings
    variant: DesignKind = "ideal" if spec.pitch else "designed"
    start = replace(specify(settings, optics), compensation=spec.compensation)
    checked_footprint(variant, start, ports, optics)
    first = design_to(variant, start, ports, optics, seed, workers).as_intended
    entries = entries_of(first.jones(spec.wavelength, workers)[0])
    return entries[None] if needs_turned_atoms(first.ports) else entries[None, :2]


def _with_coverage(surface: Design, spec: Specification, workers: Workers) -> Design:
    """Add to the record the phases that the cell offered."""
    settings, used = spec.settings.only(ATOM_KEYS), polarizations_of(surface.ports)
    weights = spec.catalog.weights(settings.network)
    coverage = phase_coverage(spec.catalog, weights, spec.wavelength, settings, used, workers)
    return replace(surface, record=replace(surface.record, coverage=coverage))
