"""POPPY's optics as elements, and fields converted both ways. Importing this loads POPPY."""

import copy
import math
from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np
import poppy
from poppy.poppy_core import PlaneType
from scipy import signal

from oamlink.channels.elements import lens, shift
from oamlink.channels.field import Complex, Field, Floats, Grid
from oamlink.channels.settings import PoppyOptic, Telescope
from oamlink.core.errors import InputError, suggest

Frame = Callable[[Floats, Floats], tuple[Floats, Floats]]

# A Fibonacci lattice in each sample: no two points share a row or a column, so an edge along an
# axis is placed to 1/34 of a sample.
_POINTS, _STRIDE = 34, 21
_WIDEST_RESAMPLED = 4096


def to_poppy(field: Field) -> Any:
    """One field as a `poppy.FresnelWavefront`, padded to twice its window.

    POPPY's axis is at index N / 2, and its squared modulus is power per sample.
    """
    if field.values.ndim != 2:
        raise InputError(f"POPPY holds one field, not {field.values.shape[:-2]}: pass field[index]")
    side = max(field.grid.shape) + max(field.grid.shape) % 2
    pads = [(side - length // 2, side - (length + 1) // 2) for length in field.grid.shape]
    padded = field.with_values(np.pad(field.values.astype(complex), pads))
    y, x = (-field.pitch / 2 * (1 - length % 2) for length in field.grid.shape)
    wavefront = poppy.FresnelWavefront(
        side * field.pitch / 2 * u.m, wavelength=field.wavelength * u.m, npix=side, oversample=2
    )
    wavefront.wavefront = shift(padded, x=-x, y=-y).values * field.pitch
    return wavefront


def from_poppy(wavefront: Any) -> Field:
    """A POPPY wavefront as a field, upright and with its true curvature, up to a common phase.

    Beyond its pilot beam's Rayleigh range POPPY holds an inverted field on a reference sphere.
    """
    if not wavefront.pixelscale.unit.is_equivalent(u.m / u.pixel):
        raise InputError("this wavefront is sampled in angle: convert a pupil or Fresnel plane")
    pitch = float(wavefront.pixelscale.to_value(u.m / u.pixel))
    wavelength = float(wavefront.wavelength.to_value(u.m))
    values = np.asarray(wavefront.wavefront) / pitch
    if not isinstance(wavefront, poppy.FresnelWavefront):
        return Field(values, pitch, wavelength)
    radius = float((wavefront.z - wavefront.z_w0).to_value(u.m)) if wavefront.spherical else 0.0
    if radius:
        values, pitch = _fit_for_sphere(values, pitch, abs(wavelength * radius))
    values = np.pad(values, (0, 1))
    if sum("Spherical" in step for step in wavefront.history if "Propagated" in step) % 2:
        values = values[::-1, ::-1]
    field = Field(values, pitch, wavelength)
    return lens(field, -radius) if radius else field


def apply_optic(field: Field, optic: Any) -> Field:
    """The field behind any POPPY optic of a pupil plane. Edges get their share of each sample."""
    if optic.planetype == PlaneType.image:
        raise InputError(f"'{optic.name}' acts on an image, in angles: give an optic of the pupil")
    if isinstance(optic, poppy.QuadraticLens):
        return lens(field, float(optic.fl.to_value(u.m)))
    if isinstance(optic, poppy.AnalyticOpticalElement):
        x, y = np.broadcast_arrays(field.grid.x, field.grid.y)
        phasor, _ = _sample([optic], field.grid, field.wavelength, lambda x, y: (x, y), x, y)
    else:
        phasor = _resampled(optic, field.grid, field.wavelength)
    return field.with_values(field.values * phasor.astype(field.values.dtype))


def telescope_pupil(
    telescope: Telescope, diameter: float, grid: Grid, wavelength: float, frame: Frame
) -> tuple[Complex, Floats]:
    """The mean over each sample, in amplitude and in power, of a pupil besides its rim."""
    x, y = np.broadcast_arrays(grid.x, grid.y)
    amplitude: Complex = np.ones(grid.shape, complex)
    power: Floats = np.ones(grid.shape)
    secondary = [_secondary(telescope, diameter)] * bool(telescope.obscuration or telescope.spiders)
    if telescope.elements:
        optics = [*map(build_optic, telescope.elements), *secondary]
        amplitude, power = _sample(optics, grid, wavelength, frame, x, y)
    elif secondary:
        # Only samples that an edge can cross need their mean: a small share of a fine grid.
        amplitude, shrunk = (
            _phasor([_secondary(telescope, diameter, by)], wavelength, *frame(x, y), grid)
            for by in (grid.pitch, -grid.pitch)
        )
        power, edge = np.abs(amplitude), amplitude != shrunk
        if edge.any():
            means = _sample(secondary, grid, wavelength, frame, x[None, edge], y[None, edge])
            amplitude[edge], power[edge] = means[0][0], means[1][0]
    x, y = frame(x, y)
    for term in telescope.aberrations:
        path = term.rms * zernike(term.noll, x / diameter * 2, y / diameter * 2)
        amplitude *= np.exp(2j * np.pi / wavelength * path)
    return amplitude, power


def zernike(noll: int, x: Floats, y: Floats) -> Floats:
    """Noll's polynomial, of unit RMS on the unit disc. Beyond it, the rim's value goes on."""
    rho, theta = np.minimum(np.hypot(x, y), 1), np.arctan2(y, x)
    return np.asarray(poppy.zernike.zernike1(noll, rho=rho, theta=theta, outside=0.0))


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
        arguments = {
            key: u.Quantity(value) if isinstance(value, str) and value[:1].isdigit() else value
            for key, value in element.parameters.items()
        }
        optic = classes[name](**arguments)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"POPPY's {name} refuses {element.parameters}: {error}") from None
    if optic.planetype == PlaneType.image:
        raise InputError(f"POPPY's {name} acts on an image: name an optic of the pupil")
    return optic


def _secondary(telescope: Telescope, diameter: float, grown: float = 0.0) -> Any:
    """The obscuration and its vanes, with every edge moved out by `grown`."""
    width = telescope.spider_width + 2 * grown
    return poppy.SecondaryObscuration(
        secondary_radius=max(telescope.obscuration * diameter / 2 + grown, 0),
        n_supports=telescope.spiders * (width > 0),
        support_width=max(width, 0),
    )


def _sample(
    optics: list[Any], grid: Grid, wavelength: float, frame: Frame, x: Floats, y: Floats
) -> tuple[Complex, Floats]:
    """Analytic optics' mean transmission, in amplitude and in power, over the samples at x, y.

    `frame` takes the grid's coordinates to the optics' own.
    """
    amplitude: Complex = np.zeros(x.shape, complex)
    power = np.zeros(x.shape)
    for point in range(_POINTS):
        dx, dy = ((((point * n) % _POINTS + 0.5) / _POINTS - 0.5) for n in (1, _STRIDE))
        phasor = _phasor(optics, wavelength, *frame(x + dx * grid.pitch, y + dy * grid.pitch), grid)
        amplitude += phasor
        power += np.abs(phasor) ** 2
    return amplitude / _POINTS, power / _POINTS


def _phasor(optics: list[Any], wavelength: float, x: Floats, y: Floats, grid: Grid) -> Complex:
    """Analytic optics' transmission at these points."""
    wave = _wavefront(x.shape, grid.pitch, wavelength)
    wave.coordinates = lambda: (y.copy(), x.copy())
    optics = [copy.copy(optic) for optic in optics]
    for optic in optics:  # without a shift, some would ignore the coordinates that they are given
        optic.shift_x = getattr(optic, "shift_x", 0.0)
    return np.asarray(math.prod(optic.get_phasor(wave) for optic in optics), complex)


def _fit_for_sphere(values: Complex, pitch: float, area: float) -> tuple[Complex, float]:
    """The lit middle of a field, sampled for a sphere of `area` = wavelength x radius."""
    side = len(values)
    rings = np.abs(np.arange(side) - side / 2).astype(int)
    power = np.bincount(np.maximum.outer(rings, rings).ravel(), np.abs(values).ravel() ** 2)
    lit = int(np.count_nonzero(power[::-1].cumsum() > 1e-10 * power.sum()))
    trim = max(0, side // 2 - lit - 1)
    values = values[trim : side - trim, trim : side - trim]
    needed = math.ceil(len(values) * pitch**2 / area + 0.5)
    finer = max(1, min(needed, _WIDEST_RESAMPLED // len(values)))
    for axis in (0, 1):
        values = signal.resample(values, finer * values.shape[axis], axis=axis)
    return values, pitch / finer


def _wavefront(shape: tuple[int, ...], pitch: float, wavelength: float) -> Any:
    """A plane wave in a pupil, which POPPY centres as we do."""
    wave = poppy.Wavefront(wavelength=wavelength, npix=1, diam=pitch, oversample=1)
    wave.wavefront = np.ones(shape, complex)
    return wave


def _resampled(optic: Any, grid: Grid, wavelength: float) -> Complex:
    """The phasor of an optic that is held as arrays, which POPPY resamples to a square."""
    rows, columns = grid.shape
    if rows != columns:
        raise InputError(f"'{optic.name}' is an array, and needs a square grid, not {grid.shape}")
    return np.asarray(optic.get_phasor(_wavefront(grid.shape, grid.pitch, wavelength)))
