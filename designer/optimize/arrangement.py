"""Where the ports and the surfaces of an optimised device stand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import scipy

from oamlink.channels.assemblies.base import Assembly
from oamlink.channels.assemblies.unfolded import Unfolded
from oamlink.channels.field import Floats, Grid
from oamlink.channels.modes import rayleigh_range
from oamlink.channels.modes.base import Mode
from oamlink.channels.modes.points import Points
from oamlink.channels.multiplexer.inputs import check_ports
from oamlink.channels.settings import Optics, Port
from oamlink.channels.settings.limits import MAX_BYTES
from oamlink.channels.settings.port_sets import PORT_SEPARATION, check_modes
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.assembly.plan import plan_assembly
from oamlink.designer.optimize.many_modes.triangle import Triangle
from oamlink.designer.phase.polarization import (
    fibre_modes,
    needs_turned_atoms,
    orthogonal_pair,
    with_inputs,
)
from oamlink.designer.surface.specification import Specification

# A narrowed spot's waist is this share of the surface's width, or of the widest waist that fits.
_OF_SURFACE, _OF_WIDEST = 0.1, 0.8
# The distances, in waists, between neighbouring spots and from a spot to the surface's edge.
_APART, _TO_EDGE = 1.12 * PORT_SEPARATION, 2.2
_MOST_ON_A_RING = 9
_SPREAD = 0.3  # the default spacing of surfaces, in units of width x waist / wavelength
_LONGEST = 0.02  # its upper limit, in units of width^2 / wavelength
_ACROSS = 0.75  # its lower limit: the steepest ray must cross this share of the width
_PIXELS_A_FRINGE = 3  # the fewest, on a mask


@dataclass(frozen=True)
class Arrangement:
    """The ports, with beams of `waist`, and the `assembly` that holds `planes` surfaces.

    No surface should turn light by more than the angle `steepest`. If the far end is one of pure
    modes, they have `mode_waist`. The spots may stand in a `triangle`.
    """

    grid: Grid
    ports: tuple[Port, ...]
    waist: float
    planes: int = 1
    assembly: Assembly = field(default_factory=lambda: Unfolded(spacing=0.0))
    steepest: float = math.pi / 2
    mode_waist: float | None = None
    triangle: Triangle | None = None


def arrange(spec: Specification, ports: Sequence[Port], optics: Optics) -> Arrangement:
    """Ports with angles on one surface, or with positions on the first of several."""
    settings, ports = spec.settings, check_modes(tuple(ports))
    if settings.planes == 1:
        row = Unfolded.of(0.0, settings.fiber_distance or 0.0)
        arranged = Arrangement(spec.grid, spec.with_angles(ports, optics), spec.waist, 1, row)
    elif triangle := Triangle.of(ports, settings.planes):
        arranged = _in_triangle(ports, spec, triangle)
    else:
        arranged = _side_by_side(with_inputs(ports, settings.planes), spec)
    check_ports(arranged.ports, spec.grid, arranged.waist, spec.wavelength)
    _check_memory(arranged)
    faces_modes = settings.optimize.far_end == "modes" or not _can_face_its_like(ports, optics)
    return replace(arranged, mode_waist=spec.waist if faces_modes else None)


def _can_face_its_like(ports: Sequence[Port], optics: Optics) -> bool:
    """Whether the device that receives these ports is this one, perhaps with its atoms turned."""
    if optics.receiver_modes == "own":
        return False
    turned = [port.turned(optics.mounting) for port in ports]
    if any(far.target != near.target for far, near in zip(turned, ports, strict=True)):
        return False
    return turned == list(ports) or orthogonal_pair(ports) is not None


def _steepest(spec: Specification) -> float:
    """The limit on deflection: that of the settings, or less if a mask's pixels are coarse."""
    sine = spec.wavelength / (_PIXELS_A_FRINGE * spec.pitch) if spec.pitch else 1.0
    return min(spec.settings.optimize.max_deflection, math.asin(min(sine, 1)))


def _side_by_side(ports: tuple[Port, ...], spec: Specification) -> Arrangement:
    width, steepest = spec.grid.width, _steepest(spec)
    # Far enough for the spots to spread into each other, and for steep light to miss.
    spreading = width / spec.wavelength * min(_SPREAD * _spots(ports, spec)[1], _LONGEST * width)
    assembly = plan_assembly(spec, max(spreading, _ACROSS * width / math.tan(steepest)))
    placed, waist = _spots(ports, spec, assembly.incidence)
    return Arrangement(spec.grid, placed, waist, spec.settings.planes, assembly, steepest)


def _in_triangle(ports: tuple[Port, ...], spec: Specification, triangle: Triangle) -> Arrangement:
    waist = min(spec.waist, spec.grid.width / triangle.width)
    _check_room(spec, waist, len(ports), spec.grid.width / triangle.width)
    assembly = plan_assembly(spec, triangle.spacing * rayleigh_range(waist, spec.wavelength))
    places = np.round(waist * np.take(triangle.places, triangle.orders), 10).tolist()
    held = spec.settings.planes, assembly, _steepest(spec)
    return Arrangement(spec.grid, _placed(ports, places), waist, *held, triangle=triangle)


def _spots(
    ports: tuple[Port, ...], spec: Specification, incidence: float = 0.0
) -> tuple[tuple[Port, ...], float]:
    """The ports, each with a position across the beam, and the waist of their spots."""
    given = [port.position is not None for port in ports]
    if any(given) and not all(given):
        raise InputError(
            f"port {given.index(True)} has a position and port {given.index(False)} has none: "
            "give every port one, or none to have them laid out"
        )
    half = spec.grid.width * math.cos(incidence) / 2
    if all(given):
        places = [port.center for port in ports]
        waist = spec.waist
        if spec.settings.waist is None:  # the default suits a single surface
            pairs = (pair for pair in combinations(ports, 2) if pair[0].interferes_with(pair[1]))
            nearest = min((math.dist(a.center, b.center) for a, b in pairs), default=math.inf)
            waist = max(_narrowed(spec, min(nearest / _APART, half / _TO_EDGE)), _least(spec))
    else:
        fibres = fibre_modes(ports)
        modes = sorted(dict.fromkeys(fibres), key=lambda mode: mode.topological_charge or 0)
        pattern = _paired(_pattern(len(modes)), modes)
        widest = half / (np.abs(pattern).max() + _TO_EDGE)
        waist = _narrowed(spec, widest)
        _check_room(spec, waist, len(modes), widest)
        places = [np.round(waist * pattern[modes.index(mode)], 9).tolist() for mode in fibres]
    return _placed(ports, places), waist


def _placed(ports: Sequence[Port], places: Sequence[Sequence[float]]) -> tuple[Port, ...]:
    updates = ({"angle": None, "position": (x + 0.0, y + 0.0)} for x, y in places)
    return tuple(p.model_copy(update=u) for p, u in zip(ports, updates, strict=True))


def _check_room(spec: Specification, waist: float, modes: int, widest: float) -> None:
    """Refuse spots that are too narrow, where the surface has room for the waist `widest`."""
    if waist < _least(spec):
        atoms = _least(spec) / widest * spec.grid.shape[1]
        raise InputError(
            f"spots of at least {show(_least(spec), 'length')} for {modes} modes "
            f"need {math.ceil(atoms)} atoms a side: raise metasurface.atoms or its waist"
        )


def _least(spec: Specification) -> float:
    """The narrowest spot whose light stays within credible angles."""
    return 2 * max(spec.wavelength, spec.grid.pitch)


def _narrowed(spec: Specification, widest: float) -> float:
    """The waist that the settings give, if there is room for it."""
    if spec.waist <= widest:
        return spec.waist
    preferred = min(_OF_SURFACE * spec.grid.width, _OF_WIDEST * widest)
    return float(min(widest, max(preferred, _least(spec))))


def _pattern(count: int) -> Floats:
    """Places `[spot, xy]` in waists: a ring, or for many spots a hexagonal patch."""
    if count == 1:
        return np.zeros((1, 2))
    if count <= _MOST_ON_A_RING:
        turns = np.exp(2j * np.pi * (np.arange(count) + 0.5) / count)
        points = turns * _APART / (2 * math.sin(math.pi / count))
    else:
        steps = np.arange(-count, count + 1)
        lattice = _APART * (steps + np.exp(1j * np.pi / 3) * steps[:, None]).ravel()
        points = lattice[np.argsort(np.abs(lattice - 0.1 - 0.03j))[:count]]
        points -= points.mean()
    return np.stack([points.real, points.imag], -1)


def _paired(pattern: Floats, modes: Sequence[Mode]) -> Floats:
    """The spots in the order that gives each mode the one nearest to where its light comes from.

    Beams that must cross each other lose several dB more. Modes on the axis keep their order.
    """
    origins = np.array([_origin(mode) for mode in modes])
    _, chosen = scipy.optimize.linear_sum_assignment(origins @ pattern.T, maximize=True)
    return np.asarray(pattern[chosen])


def _origin(mode: Mode) -> Floats:
    """The centroid `[xy]` of its beam a Rayleigh range before the last surface, in its radii."""
    points = Points.on(Grid(64, mode.reach / 32))
    power = abs(mode.beam(points, -0.75 * math.pi)) ** 2
    centroid: Floats = np.array([np.sum(power * points.x), np.sum(power * points.y)]) / power.sum()
    return np.round(centroid, 1)  # so that no rounding error orders modes on the axis


def _check_memory(arrangement: Arrangement) -> None:
    """Gradients keep each field at each surface, and some thirty maps of each surface."""
    grid, planes, ports = arrangement.grid, arrangement.planes, len(arrangement.ports)
    fields = ports * (3 if needs_turned_atoms(arrangement.ports) else 1)
    copies = 1.5 if arrangement.triangle else 3
    size = 8.0 * math.prod(grid.shape) * (planes * (copies * fields + 30) + 4 * fields)
    if size > MAX_BYTES:
        raise InputError(
            f"optimising {ports} ports on {planes} x {grid.shape[0]} x {grid.shape[1]} atoms needs "
            f"about {size / 1e9:.3g} GB, and the limit is {MAX_BYTES / 1e9:g} GB: lower "
            "metasurface.atoms or metasurface.planes"
        )
