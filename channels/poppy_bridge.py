"""POPPY's optics as elements, and fields converted both ways. Importing this loads POPPY."""

import math
from typing import Any

import astropy.units as u
import numpy as np
import poppy
from poppy.poppy_core import PlaneType
from scipy import signal

from oamlink.channels.elements import lens, shift
from oamlink.channels.field import Complex, Field, Floats, Grid
from oamlink.channels.poppy_optics import (
    Frame,
    build_optic,
    mean_transmission,
    on_grid,
    phasor_of,
    plane_wave,
    transmission,
)
from oamlink.channels.settings import Telescope
from oamlink.core.errors import InputError

_WIDEST_RESAMPLED = 4096


def to_poppy(field: Field) -> Any:
    """One field as a `poppy.FresnelWavefront`, padded to twice its window.

    POPPY's axis is at index N / 2, and its squared modulus is power per sample. Both are
    converted.

    Parameters
    ----------
    field : Field
        Samples `[y, x]`, with no leading axes.

    Returns
    -------
    poppy.FresnelWavefront

    Examples
    --------
    >>> from oamlink.channels import Grid, gaussian, to_poppy
    >>> wavefront = to_poppy(gaussian(Grid(32, 0.2e-3), 1.55e-6, waist=1e-3))
    >>> print(wavefront.shape, wavefront.total_intensity.round(3))
    (64, 64) 1.0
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
    Both are undone, on a finer pitch if the sphere needs one.

    Parameters
    ----------
    wavefront : poppy.Wavefront or poppy.FresnelWavefront
        In a plane that is sampled in length, and not in angle.

    Returns
    -------
    Field

    Examples
    --------
    >>> from oamlink.channels import Grid, from_poppy, gaussian, to_poppy
    >>> beam = gaussian(Grid(32, 0.2e-3), 1.55e-6, waist=1e-3)
    >>> print(f"{from_poppy(to_poppy(beam)).radius() * 1e3:.2f} mm")
    1.00 mm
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


def apply_optic(field: Field, optic: Any, seed: int = 0) -> Field:
    """The field just behind a POPPY optic of a pupil plane.

    A sample that an edge crosses passes its open share. An optic with gain is refused. A random
    wavefront error is drawn on 256 x 256 points over the window, or over its own `radius` if that
    is smaller, so a finer pitch shows the same optic.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]` just before the optic.
    optic : poppy.OpticalElement
        An analytic optic, or one that is held as arrays, which needs a square grid.
    seed : int
        Picks the draw of a random optic that has no `seed` of its own.

    Returns
    -------
    Field

    Examples
    --------
    >>> import poppy
    >>> from oamlink.channels import Grid, apply_optic, gaussian
    >>> beam = gaussian(Grid(32, 0.2e-3), 1.55e-6, waist=1e-3)
    >>> print(apply_optic(beam, poppy.KnifeEdge()).power.round(3))
    0.5
    """
    if not isinstance(optic, poppy.OpticalElement):
        raise InputError(f"{optic!r:.60} is no POPPY optic: give one, such as poppy.KnifeEdge()")
    if optic.planetype == PlaneType.image:
        raise InputError(f"'{optic.name}' acts on an image, in angles: give an optic of the pupil")
    if isinstance(optic, poppy.QuadraticLens):
        return lens(field, float(optic.fl.to_value(u.m)))
    if isinstance(optic, poppy.AnalyticOpticalElement):
        width = max(field.grid.shape) * field.pitch
        phasor, _ = on_grid([optic], field.grid, field.wavelength, lambda x, y: (x, y), width, seed)
    else:
        phasor = _resampled(optic, field.grid, field.wavelength)
    return field * phasor.astype(field.values.dtype)


def telescope_pupil(
    telescope: Telescope, diameter: float, grid: Grid, wavelength: float, frame: Frame
) -> tuple[Complex, Floats]:
    """The mean over each sample, in amplitude and in power, of a pupil besides its rim."""
    x, y = np.broadcast_arrays(grid.x, grid.y)
    amplitude: Complex = np.ones(grid.shape, complex)
    power: Floats = np.ones(grid.shape)
    obscured = telescope.obscuration or telescope.spiders
    secondary = [_secondary(telescope, diameter)] if obscured else []
    if telescope.elements:
        optics = [*map(build_optic, telescope.elements), *secondary]
        amplitude, power = on_grid(optics, grid, wavelength, frame, diameter)
    elif secondary:
        # Only samples that an edge can cross need their mean: a small share of a fine grid.
        amplitude, shrunk = (
            transmission(
                [_secondary(telescope, diameter, by)], grid.pitch, wavelength, *frame(x, y)
            )
            for by in (grid.pitch, -grid.pitch)
        )
        power, edge = np.abs(amplitude), amplitude != shrunk
        if edge.any():
            points = x[None, edge], y[None, edge]
            means = mean_transmission(secondary, grid, wavelength, frame, *points)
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


def _secondary(telescope: Telescope, diameter: float, grown: float = 0.0) -> Any:
    """The obscuration and its vanes, with every edge moved out by `grown`."""
    width = telescope.spider_width + 2 * grown
    return poppy.SecondaryObscuration(
        secondary_radius=max(telescope.obscuration * diameter / 2 + grown, 0),
        n_supports=telescope.spiders * (width > 0),
        support_width=max(width, 0),
    )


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


def _resampled(optic: Any, grid: Grid, wavelength: float) -> Complex:
    """The phasor of an optic that is held as arrays, which POPPY resamples to a square."""
    rows, columns = grid.shape
    if rows != columns:
        raise InputError(f"'{optic.name}' is an array, and needs a square grid, not {grid.shape}")
    return phasor_of(optic, plane_wave(grid.shape, grid.pitch, wavelength))
