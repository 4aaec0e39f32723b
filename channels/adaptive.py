"""Adaptive optics: Zernike modes fitted to a beacon's phase at the receiver, and taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oamlink.channels.field import Complex, Floats, Grid
from oamlink.channels.multiplexer import phasor
from oamlink.channels.settings import OpticalPath

_REFINEMENTS = 2
# Mixtures of modes that the beacon lights less than this, beside the best lit, are left alone.
_UNSEEN = 1e-5


def corrected_modes(path: OpticalPath) -> int:
    """The last Noll index that the path's adaptive optics corrects; 0 for none."""
    return {"none": 0, "tip-tilt": 3, "zernike": path.zernike_modes}[path.correction]


@dataclass(frozen=True)
class Corrector:
    """An ideal sensor and mirror, with no noise and no delay.

    Slopes between neighbouring samples give a first fit, as they need no unwrapping. The phase
    that is left then refines it to the least-squares fit, weighted by the beacon's intensity.
    """

    reference: Complex
    weights: Floats
    basis: Floats
    from_slopes: Floats
    from_phase: Floats

    @classmethod
    def build(cls, reference: Complex, grid: Grid, diameter: float, modes: int) -> Self:
        """For Noll's modes 1 to `modes`. `reference` is the unspoilt beacon behind the aperture."""
        x, y = np.broadcast_arrays(grid.x / diameter * 2, grid.y / diameter * 2)
        if modes > 3:
            from oamlink.channels.poppy_bridge import zernike

            basis = np.array([zernike(noll, x, y) for noll in range(1, modes + 1)])
        else:
            basis = np.array([np.ones(grid.shape), x, y])
        weights = np.abs(reference / np.abs(reference).max()) ** 2
        slopes = sum(_gram(np.diff(basis, axis=axis), _between(weights, axis)) for axis in (-1, -2))
        inverses = (
            np.linalg.pinv(gram, rcond=_UNSEEN, hermitian=True)
            for gram in (slopes, _gram(basis, weights))
        )
        arrays = (array.astype(np.float32) for array in (weights, basis.reshape(modes, -1)))
        return cls(reference.astype(np.complex64), *arrays, *inverses)

    def phase(self, beacon: Complex) -> Floats:
        """The phase `[y, x]` that the mirror takes out, given the beacon behind the aperture."""
        error = beacon.astype(np.complex64) * self.reference.conj()
        along_x = np.angle(error[:, 1:] * error[:, :-1].conj()) * _between(self.weights, -1)
        along_y = np.angle(error[1:] * error[:-1].conj()) * _between(self.weights, -2)
        pull = np.zeros_like(self.weights)
        pull[:, 1:] += along_x
        pull[:, :-1] -= along_x
        pull[1:] += along_y
        pull[:-1] -= along_y
        phase = self._fit(self.from_slopes, pull)
        for _ in range(_REFINEMENTS):
            left = error * phasor(-phase)
            phase += self._fit(self.from_phase, np.angle(left * left.sum().conj()) * self.weights)
        return phase

    def _fit(self, inverse: Floats, weighted: Floats) -> Floats:
        coefficients = (inverse @ (self.basis @ weighted.ravel())).astype(np.float32)
        fitted: Floats = (coefficients @ self.basis).reshape(weighted.shape)
        return fitted


def _between(weights: Floats, axis: int) -> Floats:
    """The weight of each pair of neighbours along the last or the last but one axis."""
    if axis == -1:
        return np.minimum(weights[:, 1:], weights[:, :-1])
    return np.minimum(weights[1:], weights[:-1])


def _gram(basis: Floats, weights: Floats) -> Floats:
    rows = basis.reshape(len(basis), -1)
    gram: Floats = rows * weights.ravel() @ rows.T
    return gram
