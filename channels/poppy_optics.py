"""POPPY's optics, built from a scenario's keys and sampled on our grids."""

import copy
import math
import re
from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
import poppy
from poppy.poppy_core import PlaneType
from scipy import ndimage

from oamlink.channels.field import Complex, Floats, Grid, check_passive
from oamlink.channels.settings.telescope import PoppyOptic
from oamlink.core.errors import InputError, suggest

# Takes a grid's (x, y) to an optic's own.
Frame = Callable[[Floats, Floats], tuple[Floats, Floats]]

# A Fibonacci lattice in each sample: no two points share a row or a column, so an edge along an
# axis is placed to 1/34 of a sample.
_POINTS, _STRIDE = 34, 21
_RANDOM_SIDE = 256  # samples across the one draw of a random optic
_POSE = ("shift_x", "shift_y", "rotation", "inclination_x", "inclination_y")
_FAULTS = (ArithmeticError, AttributeError, LookupError, NotImplementedError, TypeError, ValueError)


def build_optic(element: PoppyOptic) -> Any:
    """The POPPY optic that a scenario names."""
    classes = {
        name: value
        for name, value in vars(poppy).items()
        if isinstance(value, type) and issubclass(value, poppy.AnalyticOpticalElement)
    }
    name = next((name for name in classes if name.lower() == element.optic.lower()), None)
    if name is None:
        raise InputError(f"POPPY has no optic '{element.optic}': {suggest(element.optic, classes)}")
    try:
        optic = classes[name](**{k: _argument(k, v) for k, v in element.parameters.items()})
    except _FAULTS as error:
        raise InputError(f"POPPY's {name} refuses {element.parameters}: {error}") from None
    if optic.planetype == PlaneType.image:
        raise InputError(f"POPPY's {name} acts on an image: name an optic of the pupil")
    return optic


def _argument(key: str, value: Any) -> Any:
    """A parameter as POPPY takes it. POPPY's own rule for a bare number differs from key to key."""
    if isinstance(value, tuple) and any(isinstance(item, str) for item in value):
        value = u.Quantity([u.Quantity(item) for item in value])
    elif isinstance(value, str) and key != "name" and re.match(r"\s*[+\u2212-]?\.?\d", value):
        value = u.Quantity(value.replace("\u2212", "-"))
    unit = getattr(value, "unit", u.one)
    if key == "tilt_angle":
        if not unit.is_equivalent(u.rad):
            raise ValueError('give tilt_angle the unit of an angle, as in "50 urad"')
        return value
    if key == "wfe" and unit == u.one:  # POPPY would take nanometres
        if abs(value) > 1e-3:
            raise ValueError(f'a bare wfe is in metres: give its unit, as in "{value} nm"')
        return value * u.m
    return value.to_value(u.deg) if unit.is_equivalent(u.rad) else value


def mean_transmission(
    optics: list[Any], grid: Grid, wavelength: float, frame: Frame, x: Floats, y: Floats
) -> tuple[Complex, Floats]:
    """Analytic optics' mean transmission, in amplitude and in power, over the samples at x, y."""
    amplitude: Complex = np.zeros(x.shape, complex)
    power = np.zeros(x.shape)
    for point in range(_POINTS):
        dx, dy = ((((point * n) % _POINTS + 0.5) / _POINTS - 0.5) for n in (1, _STRIDE))
        points = frame(x + dx * grid.pitch, y + dy * grid.pitch)
        passed = transmission(optics, grid.pitch, wavelength, *points)
        amplitude += passed
        power += np.abs(passed) ** 2
    return amplitude / _POINTS, power / _POINTS


def on_grid(
    optics: list[Any], grid: Grid, wavelength: float, frame: Frame, width: float, seed: int = 0
) -> tuple[Complex, Floats]:
    """Analytic optics' transmission `[y, x]` in amplitude and in power.

    Random ones are drawn over `width`, with `seed` unless they have their own.
    """
    x, y = np.broadcast_arrays(grid.x, grid.y)
    parts = [part for optic in optics for part in _parts(optic)]
    fixed = [part for part in parts if not hasattr(part, "seed")]
    amplitude, power = mean_transmission(fixed, grid, wavelength, frame, x, y)
    for index, part in enumerate(part for part in parts if hasattr(part, "seed")):
        drawn = _Drawn(part, width, wavelength, seed + index)
        amplitude *= transmission([drawn], grid.pitch, wavelength, *frame(x, y))
    return amplitude, power


def transmission(
    optics: list[Any], pitch: float, wavelength: float, x: Floats, y: Floats
) -> Complex:
    """Analytic optics' transmission at these points."""
    wave = plane_wave(x.shape, pitch, wavelength)
    wave.coordinates = lambda: (y.copy(), x.copy())
    optics = [copy.copy(optic) for optic in optics]
    for optic in optics:  # without a shift, some would ignore the coordinates that they are given
        optic.shift_x = getattr(optic, "shift_x", 0.0)
    return np.asarray(math.prod(phasor_of(optic, wave) for optic in optics), complex)


def phasor_of(optic: Any, wave: Any) -> Complex:
    """One optic's transmission on a POPPY wavefront. Gain is refused."""
    # An aperture adds no path, and POPPY's exponential of its zeros would take most of the time.
    is_aperture = all(
        getattr(type(optic), name) is getattr(poppy.AnalyticOpticalElement, name)
        for name in ("get_opd", "get_phasor")
    )
    method = optic.get_transmission if is_aperture else optic.get_phasor
    values: Complex = _evaluate(optic, method, wave)
    check_passive(f"POPPY's {type(optic).__name__}", values)
    return values


def plane_wave(shape: tuple[int, ...], pitch: float, wavelength: float) -> Any:
    """A plane wave in a pupil, which POPPY centres as we do."""
    wave = poppy.Wavefront(wavelength=wavelength, npix=1, diam=pitch, oversample=1)
    wave.wavefront = np.broadcast_to(1 + 0j, shape)
    return wave


class _Drawn(poppy.AnalyticOpticalElement):  # type: ignore[misc]
    """One draw of a random wavefront error, as a function of position.

    POPPY draws a number for each sample, so the optic itself would change with the grid. This
    one covers `width`, or the optic's own radius if that is less, and repeats beyond it.
    """

    def __init__(self, optic: Any, width: float, wavelength: float, seed: int) -> None:
        optic = copy.copy(optic)
        super().__init__(**{key: vars(optic).pop(key, None) for key in _POSE})
        if optic.seed is None:
            optic.seed = seed
        if getattr(optic, "radius", None) is not None:
            width = min(width, 2 * optic.radius.to_value(u.m))
        side = min(_RANDOM_SIDE, getattr(optic, "screen_size", None) or _RANDOM_SIDE)
        self.pitch = width / side
        wave = plane_wave((side, side), self.pitch, wavelength)
        self.path = _evaluate(optic, optic.get_opd, wave)

    def get_opd(self, wave: Any) -> Floats:
        indices = np.array(self.get_coordinates(wave)) / self.pitch + (len(self.path) - 1) / 2
        return np.asarray(ndimage.map_coordinates(self.path, indices, mode="grid-wrap"))


def _parts(optic: Any) -> list[Any]:
    """The optics that a compound one multiplies together, or else the optic itself."""
    if getattr(optic, "mergemode", None) != "and":
        return [optic]
    return [part for inner in optic.opticslist for part in _parts(inner)]


def _evaluate(optic: Any, method: Callable[[Any], Any], wave: Any) -> Any:
    """POPPY checks many arguments only when an optic is first used."""
    try:
        return np.asarray(method(wave))
    except _FAULTS as error:
        raise InputError(
            f"POPPY cannot evaluate this {type(optic).__name__} ({error}): check that it has "
            "each of its parameters, with a unit of the right kind"
        ) from None
