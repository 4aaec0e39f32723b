"""What a field couples into: overlap matrices, the OAM spectrum and purity."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage, special

from oamlink.channels.field import Complex, Field, Floats, Pair, finite, positive
from oamlink.core.errors import InputError


def overlap_matrix(receivers: Field, fields: Field) -> Complex:
    """H[..., rx, tx]: the integral of conj(receivers[..., rx]) times fields[..., tx].

    A field with no leading axis counts as a list of one.
    """
    for name in ("pitch", "wavelength"):
        ours, theirs = getattr(receivers, name), getattr(fields, name)
        if not math.isclose(ours, theirs, rel_tol=1e-9):
            raise InputError(f"the fields differ in {name}, {ours:g} and {theirs:g} m; use one")
    if receivers.grid.shape != fields.grid.shape:
        raise InputError(
            f"the fields have {receivers.grid.shape} and {fields.grid.shape} samples; use one grid"
        )
    rows, columns = (
        np.atleast_2d(field.values.reshape(*field.values.shape[:-2], -1))
        for field in (receivers, fields)
    )
    h: Complex = rows.conj() @ columns.swapaxes(-1, -2) * fields.pitch**2
    return h


def oam_spectrum(
    field: Field, charges: ArrayLike, radius: float | None = None, center: Pair = (0.0, 0.0)
) -> Floats:
    """The share `[..., charge]` of the power within `radius` that goes as exp(i charge phi).

    Radial orders are summed. The default circle is the largest that the window holds. Pass the
    field from before a stop, and the stop's radius: the rim then falls between no samples.
    """
    wanted = np.asarray(charges)
    if wanted.dtype.kind not in "iu":
        raise InputError(f"charges are {charges!r}; give whole numbers")
    powers = _harmonic_powers(field, radius, center)
    total = powers.sum(axis=-1, keepdims=True)
    if not np.all(total > 0):
        raise InputError("the field has no power inside the circle; check its radius and centre")
    held = np.abs(wanted) < powers.shape[-1] // 2
    shares: Floats = (powers / total)[..., wanted * held] * held
    return shares


def purity(field: Field, charge: ArrayLike, radius: float | None = None) -> Floats:
    """The share of each field's power within `radius` that has its own `charge`."""
    own = np.broadcast_to(charge, field.values.shape[:-2])
    charges, which = np.unique(own, return_inverse=True)
    spectrum = oam_spectrum(field, charges, radius)
    return np.take_along_axis(spectrum, which.reshape(*own.shape, 1), axis=-1)[..., 0]


def _harmonic_powers(field: Field, radius: float | None, center: Pair) -> Floats:
    """Power in each azimuthal harmonic, in FFT order, from spline samples on Gauss rings."""
    rows, columns = field.grid.shape
    x, y = (finite("center", value) / field.pitch for value in center)
    largest = min(columns / 2 - abs(x), rows / 2 - abs(y))
    reach = largest if radius is None else positive("radius", radius) / field.pitch
    if largest <= 0:
        raise InputError(f"the centre {center} lies outside the window; move it in")
    reach = min(reach, math.hypot(columns / 2 + abs(x), rows / 2 + abs(y)))
    nodes, weights = special.roots_legendre(math.ceil(1.5 * reach) + 8)
    rings = (nodes + 1) * reach / 2
    spokes = fft.next_fast_len(math.ceil(2 * np.pi * reach) + 16)
    points = rings[:, None] * np.exp(2j * np.pi * np.arange(spokes) / spokes)
    indices = [points.imag + y + (rows - 1) / 2, points.real + x + (columns - 1) / 2]
    inside = (np.abs(points.imag + y) <= rows / 2) & (np.abs(points.real + x) <= columns / 2)
    powers = np.empty((*field.values.shape[:-2], spokes))
    for index in np.ndindex(powers.shape[:-1]):
        polar = ndimage.map_coordinates(field.values[index], indices, mode="reflect") * inside
        powers[index] = (weights * rings) @ np.abs(fft.fft(polar)) ** 2
    return powers
