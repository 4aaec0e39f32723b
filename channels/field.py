"""Sampled scalar fields and the grids that they lie on."""

import copy
import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from oamlink.core.errors import InputError
from oamlink.core.tensors import Samples, astype, is_tensor, library, squared, times, untraced

Complex = NDArray[np.complexfloating[Any, Any]]
Floats = NDArray[np.floating[Any]]
Pair = tuple[float, float]

MAX_SAMPLES = 16384
"""The longest side of a grid."""
_ROUNDING = 1e-5  # of a modulus of 1 in single precision


def finite(name: str, value: object) -> float:
    """Return `value` as a float, or refuse it by name."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} is {value!r}; give one finite real number in SI units")
    return float(value)


def positive(name: str, value: object) -> float:
    """Return `value` as a float above zero, or refuse it by name."""
    number = finite(name, value)
    if number <= 0:
        raise InputError(f"{name} is {number:g}; it must be above 0")
    return number


def check_passive(name: str, transmission: ArrayLike) -> None:
    """Refuse an amplitude transmission that amplifies light, or that is not a number."""
    peak = np.abs(untraced(transmission)).max()
    if not peak <= 1 + _ROUNDING:
        raise InputError(
            f"{name} multiplies the light's amplitude by up to {peak:.5g}, and the limit is 1: "
            "there is no gain in the optics, so give finite transmissions from 0 to 1"
        )


def as_complex(values: ArrayLike) -> Complex:
    """Single-precision samples as complex64 and all others as complex128, copied only if needed."""
    array = untraced(values)
    if array.dtype.kind not in "biufc":
        raise InputError(f"the samples have type {array.dtype}; give real or complex numbers")
    if array.ndim < 2 or 0 in array.shape[-2:]:
        raise InputError(f"the samples have shape {array.shape}; give an array [..., y, x]")
    single = array.dtype.char in "efF"
    samples: Complex = astype(values if is_tensor(values) else array, "F" if single else "D")
    return samples


def phasor(phase: Floats) -> Complex:
    """exp(i phase) in the precision of `phase`; several times as fast as np.exp in single."""
    if is_tensor(phase):
        return cast(Complex, library(phase).exp(1j * phase))
    values = np.empty(phase.shape, np.result_type(phase, np.complex64))
    values.real, values.imag = np.cos(phase), np.sin(phase)
    return values


@dataclass(frozen=True, init=False)
class Grid:
    """Evenly spaced sample points `[y, x]`, centred on the axis.

    The axis is at index (N - 1) / 2, so for an even N it falls between two samples.

    Parameters
    ----------
    shape : int or (int, int)
        The number of samples a side, or (rows, columns); at most 16,384 each.
    pitch : float
        The distance between neighbouring samples, in metres, along both x and y.

    Examples
    --------
    >>> from oamlink.channels import Grid
    >>> Grid(4, pitch=0.5).x
    array([-0.75, -0.25,  0.25,  0.75])
    """

    shape: tuple[int, int]
    pitch: float

    def __init__(self, shape: int | tuple[int, ...], pitch: float) -> None:
        sides = tuple(shape) if isinstance(shape, tuple | list) else (shape, shape)
        whole = len(sides) == 2 and all(isinstance(side, Integral) for side in sides)
        if not whole or min(sides) < 1 or max(sides) > MAX_SAMPLES:
            raise InputError(
                f"the grid's shape is {shape!r}; give n or (ny, nx), whole numbers "
                f"from 1 to {MAX_SAMPLES}"
            )
        object.__setattr__(self, "shape", (int(sides[0]), int(sides[1])))
        object.__setattr__(self, "pitch", positive("pitch", pitch))

    @property
    def x(self) -> Floats:
        """The positions along x, in metres, as a row."""
        return (np.arange(self.shape[1]) - (self.shape[1] - 1) / 2) * self.pitch

    @property
    def y(self) -> Floats:
        """The positions along y, in metres, as a column that broadcasts against `x`."""
        return (np.arange(self.shape[0])[:, None] - (self.shape[0] - 1) / 2) * self.pitch

    @property
    def radius(self) -> Floats:
        """Each sample's distance from the axis, in metres, as `[y, x]`."""
        return np.hypot(self.x, self.y)

    @property
    def azimuth(self) -> Floats:
        """Each sample's angle from +x towards +y, in radians, as `[y, x]`."""
        return np.arctan2(self.y, self.x)

    @property
    def width(self) -> float:
        """The size of the window along x, in metres."""
        return self.shape[1] * self.pitch


@dataclass(frozen=True, init=False, eq=False)
class Field:
    """The complex amplitude of a scalar wave that travels along +z, sampled in one plane.

    Its squared modulus is an intensity, so its power does not depend on its grid. Time goes as
    exp(-i omega t). A field never changes. `field[i]` picks from its leading axes, and
    `field * transmission` is the light behind a thin mask.

    Parameters
    ----------
    values : array_like
        Samples `[..., y, x]`, in the square root of power per square metre. They are copied.
        Leading axes may hold ports, polarisations or realisations. Single precision stays single.
        A torch tensor stays one, and keeps its gradient through every element.
    pitch : float
        The distance between neighbouring samples, in metres.
    wavelength : float
        In metres.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.channels import Field
    >>> square = Field(np.full((10, 10), 100.0), pitch=1e-3, wavelength=1.55e-6)
    >>> print(square.power.round(6), square.grid.width)
    1.0 0.01
    """

    values: Complex
    pitch: float
    wavelength: float

    def __init__(self, values: ArrayLike, pitch: float, wavelength: float) -> None:
        samples: Samples = as_complex(values)
        if not np.isfinite(untraced(samples)).all():
            raise InputError("the field holds NaN or infinite samples; give finite ones")
        object.__setattr__(self, "values", _fixed(samples, copy=True))
        object.__setattr__(self, "pitch", Grid(samples.shape[-2:], pitch).pitch)
        object.__setattr__(self, "wavelength", positive("wavelength", wavelength))

    def with_values(self, values: ArrayLike) -> Self:
        """A field of this pitch and wavelength on other samples, which are not copied."""
        field = copy.copy(self)
        object.__setattr__(field, "values", _fixed(as_complex(values), copy=False))
        return field

    def __mul__(self, transmission: ArrayLike) -> Self:
        """The light behind an amplitude `transmission[y, x]`. Either may hold a torch tensor."""
        return self.with_values(times(self.values, transmission))

    def __getitem__(self, index: Any) -> Self:
        """Index the leading axes."""
        leading = index if isinstance(index, tuple) else (index,)
        return self.with_values(self.values[(*leading, slice(None), slice(None))])

    def astype(self, dtype: DTypeLike) -> Self:
        """The field in another precision: `numpy.complex64` or `numpy.complex128`."""
        return self.with_values(astype(self.values, dtype))

    @property
    def grid(self) -> Grid:
        """Where the samples lie."""
        return Grid(self.values.shape[-2:], self.pitch)

    @property
    def intensity(self) -> Floats:
        """The power per square metre, as `[..., y, x]`."""
        intensity: Floats = squared(self.values)
        return intensity

    @property
    def power(self) -> Floats:
        """The power in the window, for each leading index."""
        power: Floats = astype(self.intensity, float).sum(axis=(-2, -1)) * self.pitch**2
        return power

    def normalized(self) -> Self:
        """The field scaled to unit power, for each leading index."""
        scale: Floats = astype(self._lit_power() ** -0.5, untraced(self.values).real.dtype)
        return self * scale[..., None, None]

    def centroid(self) -> tuple[Floats, Floats]:
        """The (x, y) of the centre of power, in metres, for each leading index."""
        return self._mean(self.grid.x), self._mean(self.grid.y)

    def radius(self) -> Floats:
        """The second-moment radius about the centroid, in metres; for a Gaussian, its waist."""
        x, y = self.centroid()
        radius: Floats = (2 * (self._mean(self.grid.radius**2) - x**2 - y**2).clip(0)) ** 0.5
        return radius

    def _mean(self, quantity: Floats) -> Floats:
        total = times(self.intensity, quantity).sum(axis=(-2, -1)) * self.pitch**2
        mean: Floats = total / self._lit_power()
        return mean

    def _lit_power(self) -> Floats:
        power = self.power
        if not (power > 0).all():
            raise InputError("the field has no power in its window; check its place and size")
        return power


def _fixed(samples: Samples, copy: bool) -> Samples:
    """Samples that a field can keep. A tensor cannot be made read-only."""
    if is_tensor(samples):
        return samples.clone() if copy else samples
    samples = np.array(samples, order="C") if copy else samples.view()
    samples.flags.writeable = False
    return samples
