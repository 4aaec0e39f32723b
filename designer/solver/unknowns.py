"""One atom's unknowns: what they are, and the fields that they stand for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oamlink.designer.cell.geometry import Points, Real
from oamlink.designer.solver.array import Sectors
from oamlink.designer.solver.basis import PlaneBasis, Z
from oamlink.designer.solver.heights import HeightBasis, Index
from oamlink.designer.solver.stack import Matrix


@dataclass(frozen=True, eq=False)
class Unknowns:
    """One atom's unknowns in some sectors: each is a function in plane times one in height.

    Their fields are given in `levels`, the functions of height that the layers' kernel has.
    """

    basis: PlaneBasis
    sectors: Sectors
    heights: HeightBasis
    angle: float

    @cached_property
    def labels(self) -> tuple[Index, Index]:
        """The number of each unknown's function in plane, and that of its function in height."""
        along_z = self.basis.components(self.sectors) == Z
        counts = np.where(along_z, self.heights.z_count, self.heights.count)
        plane, level = np.nonzero(np.arange(self.heights.z_count) < counts[:, None])
        return plane, level

    @property
    def count(self) -> int:
        return len(self.labels[0])

    def spectra(self, k: Points, u: Points) -> Matrix:
        """The transforms [k, (u, v, z) x level, unknown], along the unit vectors u and v = z x u.

        Both k and u are in the lattice's axes.
        """
        back = np.exp(-1j * self.angle)
        return self.spread(turned_axes(u * back) @ self.sections(k * back))

    def sections(self, k: Points) -> Matrix:
        """The transforms [section, k, (x, y, z), function] of the functions in plane.

        All is in the atom's own axes. An upright atom has one section.
        """
        is_along = np.equal.outer(np.arange(3), self.basis.components(self.sectors))
        return np.asarray(self.basis.transforms(self.sectors, k)[None, :, None] * is_along)

    def spread(self, sections: Matrix) -> Matrix:
        """The same, or anything linear in it, as [k, (x, y, z) x level, unknown]."""
        plane, level = self.labels
        is_level = np.equal.outer(np.arange(self.heights.z_count), level)
        spectra = sections[0][:, :, None, plane] * is_level
        return np.asarray(spectra.reshape(len(spectra), -1, len(level)))

    def overlaps(self) -> Real | None:
        """[tier, unknown, unknown]: the unknowns' overlaps, less those of orthonormal ones."""
        return None


def turned_axes(u: Points) -> Real:
    """The matrices [..., (u, v, z), (x, y, z)] of axes whose first is the unit vector u."""
    axes = np.zeros((*u.shape, 3, 3))
    axes[..., 0, :Z] = np.stack([u.real, u.imag], axis=-1)
    axes[..., 1, :Z] = np.stack([-u.imag, u.real], axis=-1)
    axes[..., Z, Z] = 1
    return axes
