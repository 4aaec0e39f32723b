"""The errors of a whole device's stack, and the few stacks between which it is interpolated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell import Cell
from oamlink.designer.fab.settings import Fabrication

TRUNCATION = 4.0  # standard deviations: 6e-5 of draws lie further out, and are moved in
SIGMAS_APART = 2.0  # the most, between the nodes of a parabola
_EXTRAPOLATION = 1.75  # node spacings from the middle one of three
_OF_THICKNESS, _OF_WAVELENGTH = 0.06, 0.02  # the most by which nodes differ in a thickness
_OF_FLOOR = 0.005  # the same in wavelengths, for a floor, whose film guides light

Stack = tuple[tuple[str, float], ...]  # the keys of `[fabrication]` that are off their means


@dataclass(frozen=True)
class Spread:
    """A key that varies about its `mean` between devices. Nodes lie at most `widest` apart.

    The response has a kink where the key `bends` at 0, so no parabola reaches across that.
    """

    key: str
    mean: float
    sigma: float
    widest: float
    bends: bool = False

    def nodes(self, change: float) -> list[tuple[float, float]]:
        """The changes from the mean that interpolate this one, and their weights."""
        spacing = min(SIGMAS_APART * self.sigma, self.widest)
        if not (self.bends and spacing) or abs(self.mean) > TRUNCATION * self.sigma + spacing:
            return parabola(change, spacing)
        value = self.mean + change
        middle = math.copysign(max(round(abs(value) / spacing), 1), value) * spacing
        return [(middle + at - self.mean, w) for at, w in parabola(value - middle, spacing)]


def spreads_of(cell: Cell | None, process: Fabrication, wavelength: float) -> Iterator[Spread]:
    """Those of the two thicknesses, and then any others that the process has."""
    height, spacer = (cell.atom.height, cell.layers[0].thickness or 0.0) if cell else (0.0, 0.0)
    for name, nominal in (("height", height), ("spacer", spacer)):
        bias, sigma = (getattr(process, f"{name}_{kind}") for kind in ("bias", "sigma"))
        if (bias or sigma) and nominal + bias <= 2 * TRUNCATION * sigma:
            raise InputError(
                f"the {name} is {show(nominal, 'length')}, and its errors could all but remove "
                f"it: keep {name}_sigma under an eighth of what {name}_bias leaves"
            )
        widest = min(_OF_THICKNESS * nominal, _OF_WAVELENGTH * wavelength)
        yield Spread(f"{name}_bias", bias, sigma, widest)
    if cell is None:
        return
    if process.etch_lag < (TRUNCATION + 1) * process.etch_lag_sigma:
        raise InputError(
            f"fabrication.etch_lag_sigma is {show(process.etch_lag_sigma, 'length')}, so a device "
            "could have a lag under 0: keep it to a fifth of etch_lag"
        )
    delay, floor = _OF_WAVELENGTH * wavelength / height, _OF_FLOOR * wavelength
    angle = process.wall_angle or cell.atom.wall_angle
    others = (
        Spread("wall_angle", angle, process.wall_angle_sigma, delay / 3),
        Spread("etch_error", process.etch_error, process.etch_sigma, floor, bends=True),
        Spread("etch_lag", process.etch_lag, process.etch_lag_sigma, process.etch_lag / 5),
        Spread("index_bias", process.index_bias, process.index_sigma, delay),
    )
    yield from (spread for spread in others if spread.sigma)


def stacks_for(spreads: list[Spread], changes: list[float]) -> dict[Stack, float]:
    """Stacks and weights that interpolate these changes: a parabola in each key, added."""
    weights: dict[Stack, float] = {(): 1.0 - len(spreads)}
    for spread, change in zip(spreads, changes, strict=True):
        for offset, weight in spread.nodes(change):
            stack = ((spread.key, round(spread.mean + offset, 15)),) if offset else ()
            weights[stack] = weights.get(stack, 0.0) + weight
    return weights


def parabola(value: float, spacing: float) -> list[tuple[float, float]]:
    """Three multiples of `spacing`, as near zero as serves, and their Lagrange weights."""
    if not spacing:
        return [(0.0, 1.0)]
    middle = math.copysign(max(0, math.ceil(abs(value) / spacing - _EXTRAPOLATION)), value)
    t = value / spacing - middle
    weights = (t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2)
    return [((middle + step) * spacing + 0.0, weights[step + 1]) for step in (-1, 0, 1)]
