"""The surfaces from which the optimisation of a triangle of modes starts."""

import math

import numpy as np

from oamlink.channels.field import Complex, Floats, phasor
from oamlink.channels.modes import rayleigh_range
from oamlink.designer.optimize.arrangement import Arrangement
from oamlink.designer.optimize.goals import Goals
from oamlink.designer.optimize.many_modes.row import SpotRow, row_masks

# The waist at which a row's modes come out best, over the root of the spacing; in its units.
_BEST_WAIST = 2.0
_EDGES = 0.4  # of a band, on each side of its middle, as the gradient steps have it
_WIDEST = 1.3  # a row's width, over what its triangle needs


def triangle_masks(
    arrangement: Arrangement, wavelength: float, mode_waist: float, goals: Goals, band: float
) -> Complex:
    """Lossless masks `[plane, 1, y, x]` that make modes of `mode_waist` from the spots.

    They serve the wavelengths within half of `band` from the middle one.
    """
    triangle, grid, spot = arrangement.triangle, arrangement.grid, arrangement.waist
    assert triangle
    assembly, unit = arrangement.assembly, rayleigh_range(spot, wavelength)
    gaps = [assembly.at_gap(number).spacing / unit for number in range(arrangement.planes - 1)]
    # A folded surface is met at an angle, and so looks narrower.
    narrowing = math.cos(assembly.incidence)
    x, y = grid.x * narrowing / spot, grid.y / spot
    hops, row_waist, last_waist = 0, mode_waist / spot, mode_waist / spot
    if triangle.laguerre:
        hops = round(_BEST_WAIST * last_waist / math.sqrt(2 * gaps[-1]))
        hops = min(max(hops, 1), arrangement.planes // 4)
        row_waist = math.sqrt(2) * math.fsum(gaps[len(gaps) - hops :]) / last_waist
    divergence = wavelength / (math.pi * spot)
    row = SpotRow(
        places=triangle.places,
        weights=triangle.counts,
        distance=assembly.fiber_distance / unit,
        width=min(grid.width * narrowing / spot, _WIDEST * triangle.width),
        gaps=tuple(gaps[: len(gaps) - hops]),
        mode_waist=row_waist,
        steepest=math.sin(arrangement.steepest) / divergence,
        pitch=grid.pitch / spot,
        divergence=divergence,
        crosstalk=goals.crosstalk_db,
        crosstalk_price=goals.crosstalk_price,
        wavelengths=tuple(sorted({1 + side * _EDGES * band / wavelength for side in (-1, 0, 1)})),
    )
    masks = np.ones((arrangement.planes, *grid.shape), np.complex64)
    masks[: row.planes] = row_masks(row, x)[:, None] * row_masks(row, y.ravel())[..., None]
    if hops:
        masks[row.planes - 1] *= converter(x, y, math.fsum(gaps[-hops:]), last_waist / row_waist)
        masks[-1] *= converter(x, y, math.fsum(gaps[-hops:]), row_waist / last_waist)
    return masks[:, None]


def converter(x: Floats, y: Floats, distance: float, ratio: float) -> Complex:
    """One of two astigmatic lenses at 45 degrees that turn Hermite-Gauss into Laguerre-Gauss modes.

    Between them the beam gains a Gouy phase of 45 degrees along one diagonal, and of 135 along the
    other. `ratio` is its waist at the other lens over that at this one, and the product of the two
    is the root of 2 times `distance`. The units are those of `row`.
    """
    return phasor(-(x**2 + y**2 - math.sqrt(2) * ratio * x * y) / distance)
