"""Thin optical elements. Each returns a new field, and refuses one that would alias."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from oamlink.channels.field import Complex, Field, Floats, Grid, Pair, finite, phasor, positive
from oamlink.channels.propagation.aliasing import check_steps
from oamlink.channels.propagation.fresnel import lens_power
from oamlink.channels.steps import ScalarStep
from oamlink.core.tensors import untraced

# Zeros kept between a shifted field's edges, for the ringing of one that fills its window.
_SHIFT_MARGIN = 32
# A larger step of phase between samples is a change of sign, and not a direction of travel.
_STEEPEST = 0.9 * math.pi


def lens(field: Field, focal_length: float) -> Field:
    """The field just behind a thin lens on the axis.

    It is multiplied by exp(-i k r^2 / (2 focal_length)). A lens too strong for the grid is refused.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]` just before it.
    focal_length : float
        In metres. It is positive for a converging lens.

    Returns
    -------
    Field

    Examples
    --------
    >>> from oamlink.channels import Grid, gaussian, lens, propagate
    >>> beam = gaussian(Grid(128, 50e-6), 1.55e-6, waist=1e-3)
    >>> print(f"{propagate(lens(beam, 0.5), 0.5).radius() * 1e3:.3f} mm")
    0.247 mm
    """
    path = -lens_power(focal_length) / 2 * (field.grid.x**2 + field.grid.y**2)
    return _delay(field, path, f"a lens of focal length {focal_length:.3g} m")


def cylindrical_lens(field: Field, focal_length: float, angle: float = 0.0) -> Field:
    """The field just behind a thin lens that focuses along one direction only.

    Near its focus, a beam of charge l shows as many dark fringes as the size of l.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]` just before it.
    focal_length : float
        In metres. It is positive for a converging lens.
    angle : float
        The direction along which it focuses, in radians from +x towards +y.

    Returns
    -------
    Field

    Examples
    --------
    >>> from oamlink.channels import Grid, cylindrical_lens, gaussian, propagate
    >>> beam = gaussian(Grid(128, 50e-6), 1.55e-6, waist=1e-3)
    >>> line = propagate(cylindrical_lens(beam, 0.5), 0.5).intensity
    >>> bool(line[74, 64] > 10 * line[64, 74])  # long in y, and narrow in x
    True
    """
    angle = finite("angle", angle)
    across = field.grid.x * math.cos(angle) + field.grid.y * math.sin(angle)
    path = -lens_power(focal_length) * across**2 / 2
    return _delay(field, path, f"a cylindrical lens of focal length {focal_length:.3g} m")


def tilt(field: Field, x: float = 0.0, y: float = 0.0) -> Field:
    """The beam turned about the middle of its window, as by a thin prism.

    It is multiplied by exp(i k (X sin(x) + Y sin(y))), where X and Y are positions on the grid. A
    tilt too steep for the grid is refused.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]`.
    x, y : float
        The angles towards +x and towards +y, in radians.

    Returns
    -------
    Field

    Examples
    --------
    >>> from oamlink.channels import Grid, gaussian, propagate, tilt
    >>> beam = gaussian(Grid(128, 50e-6), 1.55e-6, waist=1e-3)
    >>> x, y = propagate(tilt(beam, x=1e-3), 0.5).centroid()
    >>> print(f"{x * 1e3:.2f} mm")
    0.50 mm
    """
    path = field.grid.x * math.sin(finite("x", x)) + field.grid.y * math.sin(finite("y", y))
    return _delay(field, path, f"a tilt of ({x:.3g}, {y:.3g}) rad")


def shift(field: Field, x: float = 0.0, y: float = 0.0) -> Field:
    """The beam moved sideways, by any fraction of a sample.

    Light that leaves the window is lost.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]`.
    x, y : float
        How far it moves along +x and along +y, in metres.

    Returns
    -------
    Field

    Examples
    --------
    >>> from oamlink.channels import Grid, gaussian, shift
    >>> beam = gaussian(Grid(128, 50e-6), 1.55e-6, waist=1e-3)
    >>> x, y = shift(beam, y=0.123e-3).centroid()
    >>> print(f"{y * 1e3:.3f} mm")
    0.123 mm
    """
    x, y = finite("x", x) / field.pitch, finite("y", y) / field.pitch
    return field.with_values(Shift(x, y)(field.values))


@dataclass(frozen=True)
class Shift(ScalarStep):
    """`shift` as a step, by so many samples."""

    x: float
    y: float

    def forward(self, values: Complex) -> Complex:
        return _shifted(values, self.x, self.y)

    def adjoint(self, values: Complex) -> Complex:
        return _shifted(values, -self.x, -self.y)


def _shifted(values: Complex, x: float, y: float) -> Complex:
    """By so many samples."""
    for axis, samples in ((-1, x), (-2, y)):
        side = values.shape[axis]
        if abs(samples) >= side + _SHIFT_MARGIN:
            return np.zeros_like(values)
        if samples:
            # All short shifts share one length, so that the result is smooth in them.
            room = max(math.ceil(abs(samples)), _SHIFT_MARGIN)
            length = fft.next_fast_len(side + room + _SHIFT_MARGIN)
            spectrum = fft.fft(values.swapaxes(axis, -1), length)
            spectrum *= np.exp(-2j * np.pi * samples * fft.fftfreq(length)).astype(values.dtype)
            values = fft.ifft(spectrum, overwrite_x=True)[..., :side].swapaxes(axis, -1)
    return np.ascontiguousarray(values)


def pupil(grid: Grid, diameter: float, center: Pair = (0.0, 0.0)) -> Floats:
    """The share of each sample that a circle covers, so that its rim has no staircase.

    This is the weight of one pass through the circle in an overlap integral.
    """
    radius = np.hypot(grid.x - finite("center", center[0]), grid.y - finite("center", center[1]))
    depth: Floats = (positive("diameter", diameter) / 2 - radius) / grid.pitch
    return (depth + 0.5).clip(0, 1)


def aperture(field: Field, diameter: float, center: Pair = (0.0, 0.0)) -> Field:
    """The field just behind a circular hole in an opaque screen.

    A sample on the rim passes the share of its amplitude that lies inside the circle.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]` just before it.
    diameter : float
        Of the hole, in metres.
    center : (float, float)
        The (x, y) of its centre, in metres.

    Returns
    -------
    Field

    Examples
    --------
    A hole as wide as a Gaussian beam passes 1 - exp(-2) of its power.

    >>> from oamlink.channels import Grid, aperture, gaussian
    >>> beam = gaussian(Grid(128, 50e-6), 1.55e-6, waist=1e-3)
    >>> print(aperture(beam, diameter=2e-3).power.round(2))
    0.86
    """
    mask = pupil(field.grid, diameter, center)
    return field * mask.astype(untraced(field.values).real.dtype)


def _delay(field: Field, path: Floats, element: str) -> Field:
    """Add an optical path to each sample."""
    phase, samples = 2 * np.pi / field.wavelength * path, untraced(field.values)
    for values, added in ((samples, phase), (samples.swapaxes(-1, -2), phase.T)):
        steps = np.diff(added)
        if np.any(np.abs(steps) > np.pi - _STEEPEST):
            pairs = values[..., 1:] * values[..., :-1].conj()
            own = np.angle(pairs)
            own[np.abs(own) > _STEEPEST] = 0
            check_steps(own + steps, np.abs(pairs), field.pitch, element)
    return field * phasor(phase).astype(samples.dtype, copy=False)
