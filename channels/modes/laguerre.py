"""The Laguerre-Gauss modes."""

import math
from functools import lru_cache

import numpy as np
from pydantic import Field
from scipy import special

from oamlink.channels.field import Complex, Floats
from oamlink.channels.modes.base import Mode
from oamlink.channels.modes.points import Points

MAX_CHARGE = 100
MAX_RINGS = 50


class LaguerreGauss(Mode):
    """The Laguerre-Gauss mode r^|l| L(2 r^2) exp(-r^2) exp(+i l phi), with r in waists.

    L is the Laguerre polynomial of degree p and parameter |l|. `Port(charge=l, radial_index=p)` is
    short for a port with this mode.

    Examples
    --------
    >>> from oamlink.channels import LaguerreGauss, Port
    >>> Port(charge=-2).target == LaguerreGauss(charge=-2)
    True
    >>> LaguerreGauss(charge=-2, radial_index=1).order
    4
    """

    charge: int = Field(ge=-MAX_CHARGE, le=MAX_CHARGE, description="Topological charge l.")
    radial_index: int = Field(0, ge=0, le=MAX_RINGS, description="The number p of dark rings.")

    def field(self, points: Points) -> Complex:
        """The field, at unit power."""
        profile = radial_profile(2 * points.radius**2, self.radial_index, abs(self.charge))
        return profile * points.vortex(self.charge)

    def beam(self, points: Points, gouy: float = 0.0) -> Complex:
        """The field, which keeps its shape at every distance."""
        return self.field(points)

    def surface_factor(self, points: Points) -> Complex:
        """A spiral phase, with a step of pi at each dark ring."""
        spiral = points.vortex(self.charge)
        if not self.radial_index:
            return spiral
        rings = special.eval_genlaguerre(self.radial_index, abs(self.charge), 2 * points.radius**2)
        return np.where(rings < 0, -spiral, spiral)

    def is_own_image(self, axis: str) -> bool:
        """True: a mirror and a conjugate each reverse the charge."""
        return True

    @property
    def reach(self) -> float:
        """The radius of its outermost ring, and 3.5 more."""
        return math.sqrt((self.order + math.sqrt(self.order**2 - self.charge**2)) / 2) + 3.5

    @property
    def divergence(self) -> float:
        """Its second-moment divergence, and 2 more."""
        return math.sqrt(self.order + 1) + 2

    @property
    def order(self) -> float:
        """2 p + |l|."""
        return 2 * self.radial_index + abs(self.charge)

    @property
    def is_vector(self) -> bool:
        """False: it takes its port's polarisation."""
        return False

    @property
    def topological_charge(self) -> int:
        """Its `charge`."""
        return self.charge

    @property
    def any_radial_profile(self) -> bool:
        """Whether it has no dark ring, and so stands for its charge alone."""
        return not self.radial_index

    @property
    def label(self) -> str:
        """Its charge with the sign, and any radial index."""
        return signed(self.charge) + (f" p{self.radial_index}" if self.radial_index else "")


def signed(charge: int) -> str:
    """A charge as labels show it."""
    return f"{charge:+d}" if charge else "0"


def radial_profile(u: Floats, rings: int, order: int) -> Floats:
    """The unit-power profile at u = 2 r^2 / w^2, for w = 1; in logarithms, for high charges."""
    norm = math.lgamma(rings + 1) - math.lgamma(rings + order + 1) + math.log(2 / math.pi)
    envelope = np.exp((norm + special.xlogy(order, u) - u) / 2)
    profile: Floats = envelope * special.eval_genlaguerre(rings, order, u)
    return profile


@lru_cache(maxsize=1024)
def hermite_terms(charge: int, rings: int) -> Complex:
    """The mode of order N as a sum: the amplitude of each HG(N - k, k), with k along y.

    They follow from the coefficients of (1 + t)^a (1 - t)^b, for a and b quanta of each handedness.
    Whole numbers keep those exact at any order.
    """
    plus, minus = rings + max(charge, 0), rings + max(-charge, 0)
    order, coefficients = plus + minus, [1]
    for sign in [1] * plus + [-1] * minus:
        coefficients = [
            a + sign * b for a, b in zip([*coefficients, 0], [0, *coefficients], strict=True)
        ]
    scale = math.comb(order, plus)
    powers = [c * c * scale / (math.comb(order, k) * 2**order) for k, c in enumerate(coefficients)]
    signs = [
        (-1) ** rings * (1 if c >= 0 else -1) * 1j ** (k % 4) for k, c in enumerate(coefficients)
    ]
    terms: Complex = np.sqrt(powers) * signs
    terms.flags.writeable = False
    return terms
