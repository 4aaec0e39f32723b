"""The scattering of any atom of one cell, at one set of wavelengths.

The polarisation P = (eps - 1) E inside the atom obeys  P / (eps - 1) - k0^2 G * P = E_bare.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Jones, Points, Real, rotate
from oamlink.designer.cell.materials import permittivity
from oamlink.designer.cell.tiling import Tiling
from oamlink.designer.solver import green
from oamlink.designer.solver.array import SECTORS, PeriodicArray, Window
from oamlink.designer.solver.basis import HarmonicSums, real_parts
from oamlink.designer.solver.basis.tail import least_reach
from oamlink.designer.solver.flow import Flow
from oamlink.designer.solver.green import UU, UZ, VV, ZZ
from oamlink.designer.solver.heights import HeightBasis, Index
from oamlink.designer.solver.stack import LayerStack
from oamlink.designer.solver.system import AtomSystem, Term
from oamlink.designer.solver.truncation import Truncation, basis_of, check_unknowns
from oamlink.designer.solver.unknowns import Unknowns
from oamlink.designer.solver.walls import SlopedUnknowns, Walls
from oamlink.designer.solver.waves import SIDES, PlaneWaves

_FAINT = 1e-9  # the susceptibility that stands for a tier of the cover's own material
_NONE = 1e-9  # a transform this small is zero by symmetry


class Scatterer:
    """Solves one atom at each call, and keeps all that does not depend on the atom.

    Light at an `incidence` has a wave vector of its own at each wavelength, so it takes just one.
    """

    def __init__(
        self, cell: Cell, wavelengths: Real, truncation: Truncation, incidence: float = 0.0
    ) -> None:
        self.cell, self.tiling, self.truncation = cell, cell.tiling, truncation
        self.side = SIDES.index(cell.lit_from)
        lattice, tiers = self.tiling.lattice, cell.atom.tiers
        self.stack = LayerStack.of(cell, wavelengths)
        thickness = tuple(tier.thickness / lattice.period for tier in tiers)
        self.heights = HeightBasis(thickness, truncation.z_orders)
        reach, offset = green.near_limit(self.stack), self.tiling.flare / 2 / lattice.period
        self.walls = Walls(self.heights, offset, max(reach, truncation.wall_reach))
        self.levels = self.walls.levels
        bloch = self.stack.k0.item() * np.sin(incidence) if incidence else 0.0
        self.array = PeriodicArray(1 + 0j, lattice.row_step / lattice.period, complex(bloch))
        self.waves = PlaneWaves.of(self.stack, self.levels, np.array([abs(bloch)]))

        eps = np.stack([permittivity(tier.material, wavelengths) for tier in tiers], axis=-1)
        susceptibility = eps / cell.cover_index(wavelengths)[:, None] ** 2 - 1
        diagonal = -1 / np.where(np.abs(susceptibility) < _FAINT, _FAINT, susceptibility)
        self.diagonal = green.real_if_lossless(diagonal)
        # In a metal the kernel nearly cancels, and must be accurate beside the small diagonal.
        tolerance = truncation.tolerance * float(np.clip(10 * np.abs(diagonal).min(), 0.03, 1))
        self.far = green.FarKernel(
            self.stack, self.heights, self.walls.reach, tolerance, self.walls.slope
        )

        self.open, self.closed = self._near_harmonics()
        kappa, place = np.unique(np.abs(np.concatenate([self.open, self.closed])), False, True)
        kernel = green.as_matrices(green.kernel(self.stack, self.levels, kappa))[:, place]
        kernel[:, 0] /= self.array.area
        kernel[:, 1:] *= self.array.weight
        self.radiation, near = np.split(kernel, [len(self.open)], axis=1)
        near = green.real_if_lossless(near)
        self.near = near.astype(np.result_type(self.far.weights, near, self.diagonal))

    def __call__(self, atom: Geometry) -> tuple[Jones, Jones]:
        """The reflection and the transmission `[wavelength, out, in]`, in the atom's own axes."""
        return self.solve(atom)[:2]

    def solve(
        self, atom: Geometry, chosen: Index | slice = slice(None)
    ) -> tuple[Jones, Jones, Real]:
        """The same, and how much any entry changes for a change of 1 / (eps - 1) in the atom.

        That `[wavelength]` measures the energy that the atom stores, and peaks at a resonance.
        Only the `chosen` wavelengths are solved.
        """
        waves, k0 = self.waves, self.stack.k0[chosen]
        incoming, outgoing = waves.incoming[chosen, 0, self.side], waves.outgoing[chosen, 0]
        jones = waves.bare[chosen, 0, :, self.side, :, None] * np.eye(2)
        stored, tolerance = np.zeros((len(k0), 2)), 2 * self.truncation.tolerance / k0.max()
        for _, system, fields in self.systems(atom, only_driven=True):
            # The zeroth order's fields are the first of the open ones, and only they are driven.
            zeroth = fields[fields < incoming.shape[-1]]
            drive = np.zeros((len(incoming), len(fields), 2), complex)
            drive[:, : len(zeroth)] = -incoming[..., zeroth].mT
            driven = np.flatnonzero(np.abs(drive).max(axis=(0, 1)))
            mean, norm = system.at(chosen).solve(drive[..., driven], tolerance)
            mean = mean[:, None, : len(zeroth)] / self.array.area
            jones[..., driven] += outgoing[..., zeroth] @ mean
            stored[:, driven] += norm * k0 / (2 * self.array.area)
        own = jones if self.array.is_paired else rotate(jones, -atom[-1])
        return own[:, self.side], own[:, 1 - self.side], stored.max(axis=1)

    def systems(
        self, atom: Geometry, only_driven: bool = False
    ) -> Iterator[tuple[Unknowns, AtomSystem, Index]]:
        """The atom's equations in its own array, in blocks that symmetry keeps apart.

        Each block comes with its unknowns, and with the open fields that its outlet holds. With
        `only_driven`, blocks that the incident wave does not reach are left out.
        """
        blocks = self.unknowns(atom, only_driven)
        check_unknowns(max(block.count for block in blocks), self.cell, max(atom[:-1]))
        groups, array = [block.sectors for block in blocks], self.array.seen_from(atom[-1])
        moments = blocks[0].basis.far_moments(groups, self.far, array, self._window(atom))
        for unknowns, far in zip(blocks, moments, strict=True):
            yield unknowns, *self._system(unknowns, far)

    def unknowns(self, atom: Geometry, only_driven: bool = False) -> list[Unknowns]:
        """The unknowns of each block of `systems`."""
        angle, period = atom[-1], self.tiling.lattice.period
        number, _, (own,) = next(self.tiling.shape.split(np.asarray(atom)))
        shape = self.tiling.shape.members[number]
        reach = least_reach(self._window(atom))
        sizes = tuple(shape.grown(own, self.tiling.flare / 2)[:-1])  # at half height
        basis = basis_of(shape, sizes, period, self.truncation, reach)
        groups = self.array.seen_from(angle).coupled_sectors()
        if not basis.is_symmetric:
            groups = [SECTORS[:1]]
        elif only_driven:
            groups = [group for group in groups if set(group) & set(SECTORS[:2])]
        if not self.tiling.flare:
            return [Unknowns(basis, sectors, self.heights, angle) for sectors in groups]
        sloped = partial(SlopedUnknowns, walls=self.walls, flow=Flow.of(shape, sizes, period))
        return [sloped(basis, sectors, self.heights, angle) for sectors in groups]

    def size(self, atom: Geometry) -> int:
        """The number of unknowns in the largest system that `solve` would meet."""
        return max(block.count for block in self.unknowns(atom, only_driven=True))

    def _window(self, atom: Geometry) -> Window:
        gap = _gap(self.tiling, *atom) / self.tiling.lattice.period
        return Window(self.far.cut, gap, self.truncation.blur)

    def _near_harmonics(self) -> tuple[Points, Points]:
        """Those that carry power into a clear half-space, the zeroth first, and all the others."""
        k, substrate = self.array.harmonics(0, self.far.cut), self.stack.eps[-1]
        index = np.sqrt(np.maximum(substrate.real, 1))
        is_open = np.abs(k) < (index * self.stack.k0).max()
        return np.append(self.array.bloch, k[is_open]), k[~is_open]

    def _unlike_harmonics(self, unknowns: Unknowns) -> tuple[Index, Index]:
        """Which closed harmonics are summed, and for how many mirror images each stands."""
        k = self.closed * np.exp(-1j * unknowns.angle)
        if unknowns.basis.is_symmetric and len(unknowns.sectors) == 1:
            k = (np.abs(k.real) + 1j * np.abs(k.imag)).round(8)
        _, chosen, copies = np.unique(k, return_index=True, return_counts=True)
        return chosen, copies

    def _system(self, unknowns: Unknowns, moments: HarmonicSums) -> tuple[AtomSystem, Index]:
        chosen, copies = self._unlike_harmonics(unknowns)
        k = np.concatenate([self.open, self.closed[chosen]])
        # With no direction of its own, the zeroth order takes the atom's, where mirrors split it.
        u = np.exp(1j * np.where(k == 0, unknowns.angle, np.angle(k)))
        outlet, spectra = np.split(unknowns.spectra(k, u), [len(self.open)])
        radiation, near = self.radiation, self.near[:, chosen] * copies[:, None, None]
        if self.array.is_paired and np.iscomplexobj(spectra):
            outlet, spectra = real_parts(outlet), real_parts(spectra)
            radiation, near = (np.concatenate([both, both], axis=1) for both in (radiation, near))
        harmonic, field = np.nonzero(np.abs(outlet).max(axis=-1) > _NONE)
        between = radiation[:, harmonic[:, None], field[:, None], field]
        tier = self.heights.tier[unknowns.labels[1]]
        system = AtomSystem(
            self.far.spread,
            self._far_terms(moments),
            spectra,
            near,
            self.diagonal,
            np.equal.outer(np.arange(self.diagonal.shape[1]), tier).astype(float),
            unknowns.overlaps(),
            outlet[harmonic, field],
            between * np.equal.outer(harmonic, harmonic),
        )
        return system, harmonic * outlet.shape[1] + field

    def _far_terms(self, moments: HarmonicSums) -> list[Term]:
        count, functions = self.heights.count, len(moments.plain)
        across, up = slice(functions * count), slice(functions * count, None)
        uu, vv, uz, zz = (self.far.weights[:, :, part] for part in (UU, VV, UZ, ZZ))
        projected, t, z = moments.projected, slice(functions), slice(functions, None)
        both = np.concatenate([projected[t, t], moments.plain], axis=-1)
        return [
            Term(across, across, both, np.concatenate([uu - vv, vv], axis=1)[..., :count, :count]),
            Term(across, up, projected[z, t], uz[..., :count, :]),
            Term(up, across, projected[t, z], uz[..., :count, :].mT),
            Term(up, up, projected[z, z], zz),
        ]


@lru_cache(maxsize=1)
def _gap(tiling: Tiling, *atom: float) -> float:
    return float(tiling.gap(np.array(atom)))
