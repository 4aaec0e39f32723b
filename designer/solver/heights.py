"""The polynomials in height that carry the polarisation in each tier of an atom."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray
from scipy.special import ive

from oamlink.designer.cell.geometry import Real
from oamlink.designer.solver.stack import Complex

Index = NDArray[np.intp]


@dataclass(frozen=True)
class HeightBasis:
    """Orthonormal Legendre polynomials in each tier, which are numbered c = 0, 1, ...

    `thickness` (in periods) and `orders` list the tiers upwards. The x and y components use the
    first `count` polynomials. The z component has one more degree in each tier, and uses all.
    """

    thickness: tuple[float, ...]
    orders: tuple[int, ...]

    @property
    def count(self) -> int:
        return sum(self.orders)

    @property
    def z_count(self) -> int:
        return self.count + len(self.orders)

    @cached_property
    def tier(self) -> Index:
        """The tier of each polynomial."""
        tiers = np.arange(len(self.orders))
        return np.concatenate([np.repeat(tiers, self.orders), tiers])

    def values(self, z: Real) -> Real:
        """The polynomials `[z, c]` at heights above the atom's foot."""
        found, foot = np.zeros((len(z), self.z_count)), 0.0
        for tier, (height, order) in enumerate(zip(self.thickness, self.orders, strict=True)):
            place = 2 * (z - foot) / height - 1
            norms = np.sqrt((2 * np.arange(order + 1) + 1) / height)
            own = legendre.legvander(place, order) * norms
            found[:, self.tier == tier] = np.where(np.abs(place[:, None]) < 1, own, 0)
            foot += height
        return found

    def integrals(self, gamma: Complex) -> tuple[Complex, Complex]:
        """Integrals of exp(-gamma (z - z')) over z > z', as [..., c, c'], and of exp(-gamma z)."""
        upward = np.zeros((*gamma.shape, self.z_count, self.z_count), complex)
        profile = np.zeros(upward.shape[:-1], complex)
        rising = np.zeros_like(profile)  # what the tiers below send up to the foot of this one
        foot = 0.0
        for tier, (height, order) in enumerate(zip(self.thickness, self.orders, strict=True)):
            own = np.flatnonzero(self.tier == tier)
            within, from_foot = _tier_integrals(order, height, gamma)
            upward[..., own, :] = from_foot[..., None] * rising[..., None, :]
            upward[..., own[:, None], own] = within
            profile[..., own] = from_foot * np.exp(-gamma * foot)[..., None]
            rising *= np.exp(-gamma * height)[..., None]
            rising[..., own] = from_foot * (-1.0) ** np.arange(order + 1)
            foot += height
        return upward, profile


def _tier_integrals(order: int, height: float, gamma: Complex) -> tuple[Complex, Complex]:
    """The same two integrals for one tier that stands at z = 0."""
    degree, x = np.arange(2 * order + 2), gamma[..., None] * (height / 2)
    bessel = ive(degree + 0.5, x if x.imag.any() else x.real)  # real arguments are much quicker
    moments = (-1.0) ** degree * np.sqrt(np.pi / (2 * x)) * bessel * np.exp(-1j * x.imag)
    norm = np.sqrt((2 * degree[: order + 1] + 1) * height)
    return height * np.tensordot(moments, _lag_series(order), 1), moments[..., : order + 1] * norm


@lru_cache(maxsize=16)
def _lag_series(order: int) -> Real:
    """The overlap of polynomial c with c' moved up by a lag, as a Legendre series in the lag."""
    node, weight = legendre.leggauss(2 * order + 3)
    lag, share = (node[:, None] + 1) / 2, (node + 1) / 2
    lower = (1 - lag) * share
    below, above = (
        legendre.legvander(2 * z - 1, order) * np.sqrt(2 * np.arange(order + 1) + 1)
        for z in (lower, lower + lag)
    )
    overlap = (above * ((1 - lag) * weight / 2)[..., None]).mT @ below
    project = legendre.legvander(node, 2 * order + 1) * (np.arange(2 * order + 2) + 0.5)
    return np.tensordot((project * weight[:, None]).T, overlap, 1)
