"""Scaled transforms between two different grids: surface to lens, and far fields."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oamlink.channels.field import Complex, Field, Floats, Grid, Pair, as_complex, finite, positive
from oamlink.channels.propagation.aliasing import check_steps
from oamlink.channels.propagation.chirped import ChirpedFourier, apply_both
from oamlink.channels.steps import ScalarStep
from oamlink.core.errors import InputError
from oamlink.core.tensors import times, untraced

_NUDGE = 1e-3
Matrix = Complex | ChirpedFourier


@dataclass(frozen=True)
class Transform(ScalarStep):
    """A separable linear map between two grids: one matrix `[target, source]` for each axis."""

    source: Grid
    target: Grid
    along_y: Matrix
    along_x: Matrix

    def forward(self, values: ArrayLike) -> Complex:
        """Samples on the source grid to samples on the target grid."""
        return _apply(self.along_y, self.along_x, values)

    def adjoint(self, values: ArrayLike) -> Complex:
        """The conjugate transpose of `forward` as a matrix, which is what gradients need."""
        return _apply(*self._adjoints, values)

    @cached_property
    def _adjoints(self) -> tuple[Matrix, Matrix]:
        return self.along_y.conj().T, self.along_x.conj().T


def scaled_transform(
    source: Grid,
    target: Grid,
    wavelength: float,
    distance: float,
    focal_length: float = math.inf,
    center: Pair = (0.0, 0.0),
) -> Transform:
    """Fresnel diffraction over `distance`, then a thin lens on the source's axis.

    The lens cancels the wave's curvature before anything is sampled, so the target grid has only
    the collimated beam to hold. `center` is the (x, y) of the target window. The result is exact
    at the target's samples for a paraxial source that its own grid resolves.
    """
    wavelength, distance = positive("wavelength", wavelength), positive("distance", distance)
    power = 0.0 if focal_length == math.inf else lens_power(focal_length)

    area = wavelength * distance

    def matrix(start: Floats, window: Floats, middle: float) -> Matrix:
        end = window + middle
        lens = np.exp(-1j * np.pi * power / wavelength * end**2)
        if np.abs(end).max() + start[-1] > area / (2 * source.pitch):
            # That far out the bare chirp would show replicas of the source's band.
            offset = end[:, None] - start
            limited = _chirp(offset, source.pitch, area) * _band_limit(offset, source.pitch, area)
            return np.asarray(limited * lens[:, None])
        after = lens * _chirp(end, source.pitch, area)
        before = np.exp(1j * np.pi * start * (start - 2 * middle) / area)
        return ChirpedFourier.of(after, 2 * np.pi * window / area, start, before)

    along_x = matrix(source.x, target.x, finite("center", center[0]))
    along_y = matrix(source.y[:, 0], target.y[:, 0], finite("center", center[1]))
    return Transform(source, target, along_y, along_x)


def curved_transform(grid: Grid, wavelength: float, distance: float, powers: Pair) -> Transform:
    """A thin lens, Fresnel diffraction over `distance`, and a second lens, all on one grid.

    `powers` are one over their focal lengths. The grid need not resolve either lens's phase, only
    the field before the first and the field behind the second.
    """
    area, magnification = wavelength * distance, 1 - powers[0] * distance

    def matrix(places: Floats) -> Complex:
        first, second = (np.exp(-1j * np.pi * power / wavelength * places**2) for power in powers)
        chirp = _chirp(places[:, None] - places, grid.pitch, area)
        limit = _band_limit(
            places[:, None] - magnification * places, grid.pitch, area, magnification
        )
        return np.asarray(second[:, None] * chirp * limit * first)

    return Transform(grid, grid, matrix(grid.y[:, 0]), matrix(grid.x))


def fresnel(
    field: Field,
    distance: float,
    grid: Grid,
    focal_length: float = math.inf,
    center: Pair = (0.0, 0.0),
) -> Field:
    """Paraxial (Fresnel) diffraction onto a grid of another size and pitch.

    Use it where a beam grows or shrinks too much for one grid, as from a metasurface to its lens. A
    result that would alias on the new grid is refused.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]`.
    distance : float
        In metres, above 0.
    grid : Grid
        Where the result is sampled.
    focal_length : float
        Of a thin lens at the far end, in metres; by default there is none. It takes the wave's
        curvature out before sampling, so a collimated beam needs only a coarse grid.
    center : (float, float)
        The (x, y) of the new window's middle, in metres.

    Returns
    -------
    Field
        On `grid`, just behind the lens.

    Examples
    --------
    >>> from oamlink.channels import Grid, fresnel, gaussian
    >>> spot = gaussian(Grid(64, 5e-6), 1.55e-6, waist=50e-6)
    >>> beam = fresnel(spot, 0.2, Grid(64, 0.2e-3), focal_length=0.2)
    >>> print(f"{beam.radius() * 1e3:.2f} mm")
    1.97 mm
    """
    optics = (field.grid, grid, field.wavelength, distance, focal_length)
    transform = scaled_transform(*optics, center)
    values = transform(field.values)
    # Samples a little to the side show the true slope of the phase, however steep.
    nudge = _NUDGE * grid.pitch
    beside = scaled_transform(*optics, (center[0] + nudge, center[1] + nudge))
    for matrices in ((transform.along_y, beside.along_x), (beside.along_y, transform.along_x)):
        pairs = _apply(*matrices, untraced(field.values)) * untraced(values).conj()
        check_steps(np.angle(pairs) / _NUDGE, np.abs(pairs), grid.pitch, "the diffracted field")
    return Field(values, grid.pitch, field.wavelength)


def far_field(
    field: Field, grid: Grid, focal_length: float = 1.0, center: Pair = (0.0, 0.0)
) -> Field:
    """The Fourier transform that an ideal lens makes between its two focal planes.

    A plane wave lands at x = focal_length sin(angle), at any angle. Evanescent waves are left dark,
    and so are angles steeper than the field's own grid can hold.

    Parameters
    ----------
    field : Field
        Samples `[..., y, x]` in the front focal plane.
    grid : Grid
        Where the result is sampled.
    focal_length : float
        In metres. With the default of 1, positions on `grid` are the sines of angles.
    center : (float, float)
        The (x, y) of the new window's middle, in the units of `grid`.

    Returns
    -------
    Field

    Examples
    --------
    A Gaussian beam diverges by wavelength / (pi waist).

    >>> from oamlink.channels import Grid, far_field, gaussian
    >>> spot = gaussian(Grid(64, 5e-6), 1.55e-6, waist=50e-6)
    >>> print(f"{far_field(spot, Grid(64, 1e-3)).radius() * 1e3:.2f} mrad")
    9.87 mrad
    """
    scale = field.wavelength * positive("focal_length", focal_length)

    def matrix(start: Floats, window: Floats, middle: float) -> ChirpedFourier:
        held = np.abs(window + middle) * field.pitch <= scale / 2
        after = held * field.pitch / np.sqrt(1j * scale)
        before = np.exp(-2j * np.pi * middle / scale * start)
        return ChirpedFourier.of(after, 2 * np.pi * window / scale, start, before)

    x, y = finite("center", center[0]), finite("center", center[1])
    along_y, along_x = matrix(field.grid.y[:, 0], grid.y[:, 0], y), matrix(field.grid.x, grid.x, x)
    values = Transform(field.grid, grid, along_y, along_x)(field.values)
    values = times(values, np.hypot(grid.x + x, grid.y + y) <= focal_length)
    return Field(values, grid.pitch, field.wavelength)


def lens_power(focal_length: float) -> float:
    """1 / focal_length, which is negative for a diverging lens."""
    if finite("focal_length", focal_length) == 0:
        raise InputError("focal_length is 0; give a positive or negative length")
    return 1 / focal_length


def _chirp(offset: Floats, pitch: float, area: float) -> Complex:
    """The 1-D response to one sample, where `area` is wavelength times distance."""
    return np.asarray(pitch / np.sqrt(1j * area) * np.exp(1j * np.pi * offset**2 / area))


def _band_limit(offset: Floats, pitch: float, area: float, magnification: float = 1.0) -> Complex:
    """The factor on the chirp that keeps a sample's light within the angles of its grid.

    `offset` is from where the sample's central ray lands. Behind a lens, those rays form an image
    of the grid with this `magnification`, which is negative beyond the focus.
    """
    edge = area / (2 * pitch)  # where the steepest ray lands
    scale = math.sqrt(2 / (area * max(abs(magnification), 1e-12)))
    sine, cosine = np.subtract(
        special.fresnel((edge - offset) * scale), special.fresnel((-edge - offset) * scale)
    )
    turn = math.copysign(1, magnification) * 1j
    return np.asarray((cosine - turn * sine) / (1 - turn))


def _apply(along_y: Matrix, along_x: Matrix, values: ArrayLike) -> Complex:
    samples = as_complex(values)
    expected = (along_y.shape[1], along_x.shape[1])
    if samples.shape[-2:] != expected:
        raise InputError(f"the samples have shape {samples.shape}; this transform takes {expected}")
    if isinstance(along_y, ChirpedFourier) and isinstance(along_x, ChirpedFourier):
        return apply_both(along_y, along_x, samples)
    rows = samples.reshape(-1, expected[1]) @ np.asarray(along_x, samples.dtype).T
    return np.asarray(along_y, samples.dtype) @ rows.reshape(*samples.shape[:-1], rows.shape[-1])
