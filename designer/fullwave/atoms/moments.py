"""The few moments through which the atoms of a surface act on one another.

They are found by balanced truncation: of all fields on the box, keep those that the atoms both
respond to and make on their neighbours. Each moment is even or odd under each of the two mirrors.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from oamlink.core.threads import on_threads
from oamlink.designer.cell.geometry import Geometry, Real, distinct_rows
from oamlink.designer.fullwave.atoms.box import Box
from oamlink.designer.fullwave.atoms.kernel import GreenKernel
from oamlink.designer.fullwave.atoms.lone import Factors, LoneAtoms, solved_twins
from oamlink.designer.fullwave.atoms.radial import (
    Radial,
    RadialBands,
    SmoothStep,
    cartesian,
    real_times,
    single,
)
from oamlink.designer.fullwave.limits import Accuracy
from oamlink.designer.solver.heights import Index
from oamlink.designer.solver.stack import Complex, Matrix
from oamlink.designer.solver.system import times

_ROUNDS = 2
_SUPERCELL = 4.5  # periods between the copies that sampling in k makes, when moments are chosen


class Moments:
    """The moments for atoms like these `samples`, on a box that holds all atoms of a surface.

    `parities[mirror, moment]` are their signs under x -> -x and y -> -y. `own` is the field of a
    site's moments on itself, and `ring_own` the part of it that the rings carry.
    """

    def __init__(self, bands: RadialBands, box: Box, samples: Geometry, accuracy: Accuracy) -> None:
        self.kernel, self.bands, self.box = bands.kernel, bands, box
        self.accuracy = accuracy
        self._lone = LoneAtoms(bands, box)
        made, felt = _gramians(self._lone, bands, samples, accuracy.most_moments)
        currents, self._fields, sector = _balanced(made, felt, accuracy)
        self.count, self.parities = len(sector), box.parities[sector].T
        self._table = currents.reshape(box.order**2, -1)
        # With these factors the moments are real functions of x and y, so G(-R) is G(R) transposed.
        self._factors = np.where(self.parities.prod(axis=0) > 0, -1j, 1)
        self._phases = np.outer(self._factors.conj(), self._factors)
        self.own, self.ring_own = (
            times(currents.T, times(currents.T, matrix).T)
            for matrix in (self._lone.own, self._lone.ring_own)
        )

    def spectra(self, kx: Real, ky: Real, device: torch.device) -> Tensor:
        """What each moment adds to each plane wave: `[k, (x, y, z) level, moment]`."""
        return self._real_spectra(kx, ky, device) * single(self._factors, device)

    def harmonics(self, radial: Radial, kx: Real, ky: Real, device: torch.device) -> Tensor:
        """The fields `[k, moment, moment]` that each plane wave carries from moment to moment."""
        spectra = self._real_spectra(kx, ky, device).mT
        kernel = cartesian(radial(np.hypot(kx, ky), device), kx, ky)
        symmetric = real_times(spectra, real_times(spectra, kernel).mT.contiguous())
        return symmetric.mul_(single(self._phases, device))

    def responses(self, atoms: Geometry) -> Complex:
        """T `[atom, moment, field]`: the moments that each lone atom has in each field."""
        twins, turns = solved_twins(self.kernel.cell.tiling, atoms)
        distinct, place = distinct_rows(twins)
        found = np.zeros((len(atoms), self.count, self.count), complex)

        def solve(number: int) -> None:
            for block in self._lone.factorised(distinct[number]):
                for atom in np.flatnonzero(place == number):
                    seen = block.projection(turns[atom]).conj() @ self._fields
                    found[atom] += times(seen.conj().T, block.currents(seen))

        on_threads(solve, range(len(distinct)))
        found *= self._phases
        return np.linalg.solve(np.eye(self.count) - 1j * found @ self.own.imag, found)

    def _real_spectra(self, kx: Real, ky: Real, device: torch.device) -> Tensor:
        x, y = (single(along, device) for along in self.box.spectra(kx, ky))
        real = (x[:, :, None] * y[:, None]).flatten(1) @ single(self._table, device)
        return real.view(len(kx), -1, self.count)


def _gramians(
    lone: LoneAtoms, bands: RadialBands, samples: Geometry, count: int
) -> tuple[Real, Real]:
    """Factors `[sector, coefficient, :]` of the currents that atoms make and fields they feel."""
    box, (twins, turns) = lone.box, solved_twins(bands.kernel.cell.tiling, samples)

    def solve(number: int) -> list[tuple[Factors, Matrix]]:
        blocks = lone.factorised(twins[number], radiating=True)
        return [(block, block.projection(turns[number])) for block in blocks]

    solved = on_threads(solve, range(len(samples)))
    neighbours, waves = _neighbours(bands, box), _plane_waves(bands.kernel, box)
    felt = _principal([waves], box, count)
    made = _principal(on_threads(partial(_made, felt=felt), solved), box, count)
    for _ in range(_ROUNDS):
        near = _joined(neighbours @ _joined(made).astype(np.complex64)).astype(complex)
        weight = _strength(near, made) / _strength(waves, made)
        felt = _principal([near, np.sqrt(weight) * waves], box, count)
        made = _principal(on_threads(partial(_made, felt=felt), solved), box, count)
    return made, felt


def _neighbours(bands: RadialBands, box: Box) -> Complex:
    """Roughly, the fields `[neighbour, coefficient, coefficient]` on the nearest sites' boxes."""
    step, window = 2 * np.pi / _SUPERCELL, SmoothStep(5.0, 7.0)
    k = step * (np.arange(-int(window.stop / step), int(window.stop / step)) + 0.5)

    def damped(kappa: Real, device: torch.device) -> Tensor:
        """Under the real axis, the waves that reach far die before they meet a copy."""
        distinct, place = np.unique(kappa.round(9), return_inverse=True)
        return single(bands.windowed(window, distinct - 0.6j * np.tanh(distinct)), device)[place]

    lattice = bands.kernel.cell.tiling.lattice
    offsets = tuple(lattice.neighbours[:3] / lattice.period)
    return box.summed(damped, k, k, 1.0 * (np.hypot(k[:, None], k) < window.stop), offsets)


def _plane_waves(kernel: GreenKernel, box: Box) -> Complex:
    """The fields `[coefficient, wave]` of light from every side, most of it near the normal."""
    sines, angles = np.array([0.0, 0.2, 0.4, 0.6, 0.85]), np.array([0.2, 0.8, 1.4])
    found = []
    for side, index in kernel.indices.items():
        k = np.outer(index * kernel.k0 * sines, np.exp(1j * angles)).ravel()
        x, y = box.spectra(k.real, k.imag)
        fields = np.einsum("ka,kb,kpr->abrkp", x, y, kernel.incident(k.real, k.imag, side)[0])
        found.append(fields.reshape(box.count, -1))
    return np.hstack(found)


def _made(blocks: list[tuple[Factors, Matrix]], felt: Real) -> Matrix:
    """An atom's currents in these fields, scaled so that no resonance outweighs all other atoms."""
    fields = _joined(felt)
    made = np.zeros(fields.shape, complex)
    for block, projection in blocks:
        seen = projection.conj() @ fields
        lit = np.abs(seen).max(axis=0) > 1e-7 * np.abs(seen).max()
        made[:, lit] += times(projection.T, block.currents(seen[:, lit]))
    return np.asarray(made / max(_strength(made, felt), 1e-300) ** 0.25)


def _joined(matrices: Matrix) -> Matrix:
    return np.hstack(list(matrices))


def _strength(values: Matrix, duals: Real) -> float:
    return float(np.linalg.norm(times(_joined(duals).T, values)) ** 2)


def _principal(sets: Iterable[Matrix], box: Box, count: int) -> Real:
    """Real columns `[sector, coefficient, :]` with nearly the same Gramian as all of these."""
    joined = np.hstack([np.ascontiguousarray(columns).view(float) for columns in sets])
    most = min(count // 3 + 6, *map(len, box.sectors))
    found = np.zeros((len(box.sectors), box.count, most))
    for number, rows in enumerate(box.sectors):
        part = joined[rows]
        power, vectors = np.linalg.eigh(part @ part.T)
        found[number, rows] = vectors[:, -most:] * np.sqrt(np.abs(power[-most:]))
    return found


def _balanced(made: Real, felt: Real, accuracy: Accuracy) -> tuple[Real, Real, Index]:
    """The currents and fields with the largest Hankel singular values, and the sector of each."""
    left, values, right = np.linalg.svd(felt.mT @ made)
    kept = np.argsort(-values, axis=None)[: accuracy.most_moments]
    kept = kept[values.flat[kept] > accuracy.least_value * values.max()]
    currents, fields = (
        _joined(side)[:, kept] / np.sqrt(values.flat[kept])
        for side in (made @ right.mT, felt @ left)
    )
    return currents, fields, kept // values.shape[1]
