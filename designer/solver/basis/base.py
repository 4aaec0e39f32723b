"""What every basis across an atom promises."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product

import numpy as np

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.solver.array import PeriodicArray, Sector, Sectors, Window
from oamlink.designer.solver.green import FarKernel
from oamlink.designer.solver.heights import Index
from oamlink.designer.solver.stack import Matrix

X, Y, Z = range(3)


@dataclass(frozen=True, eq=False)
class HarmonicSums:
    """Sums over the far harmonics of F[source] conj(F[test]) times each radial function r.

    F is a function's Fourier transform. In `projected[source, test, r]`, that of an x or y
    component is first projected on the harmonic's direction. In `plain` it is not; that holds only
    the x and y components, and is 0 between the two.
    """

    projected: Matrix
    plain: Matrix


class PlaneBasis(ABC):
    """Orthonormal functions of x and y, each of which points along x, y or z, in that order.

    An atom with two mirror planes has functions in four `Sector`s. Each carries a factor i for
    every axis along which it is odd, so that its transform is real. Without those mirrors all the
    functions are in the first sector, and those along z carry a factor i.
    """

    is_symmetric: bool

    @abstractmethod
    def components(self, sectors: Sectors) -> Index:
        """The direction of each function of these sectors: X, Y or Z."""

    @abstractmethod
    def transforms(self, sectors: Sectors, k: Points) -> Matrix:
        """The integral of each function times exp(-i k . r), as [k, function]."""

    @abstractmethod
    def samples(self, sector: Sector, reach: float) -> tuple[Points, Real, Matrix]:
        """Points in the atom, their weights, and the functions [point, function] there.

        They integrate a function times another, or times a wave up to `reach`. With mirrors they
        lie in one quadrant, which stands for all four, and the functions lack their factors of i.
        """

    def places(self, chosen: Sectors, among: Sectors) -> Index:
        """Where the functions of some sectors stand among those of more."""
        keys = list(product((X, Y, Z), among))
        counts = [np.count_nonzero(self.components((sector,)) == c) for c, sector in keys]
        return np.flatnonzero(np.repeat([sector in chosen for _, sector in keys], counts))

    @abstractmethod
    def far_moments(
        self, groups: list[Sectors], far: FarKernel, array: PeriodicArray, window: Window
    ) -> list[HarmonicSums]:
        """The sums over the array's harmonics beyond `far.cut`, within each group of sectors."""


def projections(k: Points) -> Real:
    """What a component is multiplied by in `HarmonicSums.projected`, as [..., (X, Y, Z)]."""
    kappa = np.maximum(np.abs(k), 1e-300)
    return np.stack([k.real / kappa, k.imag / kappa, np.ones_like(kappa)], axis=-1)


def real_parts(values: Matrix) -> Real:
    """The real and the imaginary parts in turn, along the first axis, of values that are complex.

    The transforms at -k are the conjugates of those at k, so a pair of harmonics acts as these do.
    """
    if not np.iscomplexobj(values):
        return values
    return np.concatenate([values.real, values.imag])
