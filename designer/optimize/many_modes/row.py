"""Masks of one dimension that turn a row of spots into the Hermite-Gauss modes 0, 1, 2 and so on.

Lengths are in waists of the spots here, distances in their Rayleigh ranges, and angles in their
divergence. A wave exp(i q x) then has the angle q / 2.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft, interpolate, optimize, special
from torch import Tensor

from oamlink.channels.field import Complex, Floats
from oamlink.core.cache import cached
from oamlink.core.tensors import squared

_ROUGH_PITCH, _FINE_PITCH = 0.33, 0.2
_STRONG_STARTS, _WEAK_STARTS, _FINALISTS, _SWEEPS, _POLISHING_STEPS = 48, 256, 12, 30, 1500
_LENS_SCATTER, _WEAK_LENSES = 0.15, (0.2, 0.8)  # of the lenses' strengths, from start to start
_OVERSHOOT, _INERTIA = 1.6, 0.02  # of wavefront matching: the first makes it converge sooner
_ACROSS, _TAPER = 0.8, 0.15  # of the width that a ray may cross, and of the band that fades
_SPREAD_PRICE, _SOFT_DB = 0.3, 0.05


@dataclass(frozen=True)
class SpotRow:
    """Spots at `places`, `distance` before masks of `width` with these `gaps` between them.

    The modes leave the last mask with `mode_waist`. No ray should be steeper than `steepest`, and
    the masks cannot be finer than `pitch`. `divergence` is the spots', in radians. `weights` say
    how much each spot counts, and the last two are as in the optimiser's settings. The masks
    serve these `wavelengths`, each over that of the design.
    """

    places: tuple[float, ...]
    weights: tuple[int, ...]
    distance: float
    width: float
    gaps: tuple[float, ...]
    mode_waist: float
    steepest: float
    pitch: float
    divergence: float
    crosstalk: float
    crosstalk_price: float
    wavelengths: tuple[float, ...] = (1.0,)

    @property
    def planes(self) -> int:
        """The number of masks."""
        return len(self.gaps) + 1


def row_masks(row: SpotRow, x: Floats) -> Complex:
    """The transmissions `[plane, x]` of the best masks that were found."""
    return _resampled(*_solved(row), x)


@cached
def _solved(row: SpotRow) -> tuple[Floats, Complex]:
    """Match wavefronts from many starts, since most end in poor optima. Then polish the best."""
    rough, fine = (_Train(row, max(pitch, row.pitch)) for pitch in (_ROUGH_PITCH, _FINE_PITCH))
    trials = [rough.matched(rough.lenses(start), _SWEEPS) for start in _strengths(row.planes)]
    best = sorted(trials, key=lambda masks: rough.loss_db(rough.coupling(masks)).item())
    finalists = (
        fine.matched(torch.tensor(_resampled(rough.x, masks.numpy(), fine.x)), 4 * _SWEEPS)
        for masks in best[:_FINALISTS]
    )
    return fine.x, fine.polished(min(finalists, key=lambda masks: fine.cost(masks).item()))


def _strengths(planes: int) -> Floats:
    """The lenses `[start, plane]`. Strong ones suit a long row; weak ones a short row or a band."""
    rng = np.random.default_rng(0)
    strong = rng.normal(1, _LENS_SCATTER, (_STRONG_STARTS, planes))
    means = rng.uniform(*_WEAK_LENSES, (_WEAK_STARTS, 1))
    return np.vstack([strong, rng.normal(means, 1.5 * _LENS_SCATTER, (_WEAK_STARTS, planes))])


class _Train:
    """The masks in a row, on samples that are `pitch` apart. Fields are `[wavelength, spot, x]`."""

    def __init__(self, row: SpotRow, pitch: float) -> None:
        count = round(row.width / pitch)
        self.row, self.x = row, (np.arange(count) - (count - 1) / 2) * pitch
        self.weights = torch.tensor(row.weights) / sum(row.weights)
        orders, scaled = np.arange(len(row.places))[:, None], self.x / row.mode_waist
        spread = 1 + 1j * row.distance * np.reshape(row.wavelengths, (-1, 1, 1))
        self.spots = _normalized(np.exp(-((self.x - np.array(row.places)[:, None]) ** 2) / spread))
        self.modes = _normalized(
            special.eval_hermite(orders, 2**0.5 * scaled) * np.exp(-(scaled**2))
        )
        self.gaps = [self._transfer(spacing, pitch) for spacing in row.gaps]

    def _transfer(self, spacing: float, pitch: float) -> Tensor:
        """Steeper rays are dropped, and the rest have room to leave, so that none wraps round."""
        row = self.row
        edge = min(row.steepest, _ACROSS * row.width / spacing)
        length = fft.next_fast_len(len(self.x) + math.ceil(1.1 * edge * spacing / pitch), True)
        scales = np.reshape(row.wavelengths, (-1, 1, 1))
        angles = np.pi * fft.fftfreq(length, pitch) * scales
        passed = np.sin(np.pi / 2 * np.clip((1 - abs(angles) / edge) / _TAPER, 0, 1)) ** 2
        cosine = np.sqrt(np.maximum(1 - (angles * row.divergence) ** 2, 0))
        gap = passed * np.exp(-2j * spacing * angles**2 / scales / (1 + cosine))
        return torch.tensor(gap, dtype=torch.complex64)

    def lenses(self, strengths: Floats) -> Tensor:
        """Lenses that, at strength 1, make each mask the Fourier plane of the one before it.

        From there the search ends far better than from flat masks.
        """
        gaps = np.array([math.inf, *self.row.gaps, math.inf])
        powers = strengths / gaps[:-1] + strengths / gaps[1:]
        return torch.tensor(np.exp(-1j * powers[:, None] * self.x**2), dtype=torch.complex64)

    def hop(self, fields: Tensor, number: int) -> Tensor:
        """Across the gap of this number. By reciprocity it is the same in both directions."""
        gap = self.gaps[number]
        arrived: Tensor = torch.fft.ifft(torch.fft.fft(fields, gap.shape[-1]) * gap)
        return arrived[..., : len(self.x)]

    def coupling(self, masks: Tensor) -> Tensor:
        """The amplitudes `[wavelength, mode, spot]`."""
        fields = self.spots * masks[0]
        for gap, mask in enumerate(masks[1:]):
            fields = self.hop(fields, gap) * mask
        return self.modes @ fields.mT

    def matched(self, masks: Tensor, sweeps: int) -> Tensor:
        """Wavefront matching, to and fro. Each pass keeps its fields for the next to meet."""
        masks, order = masks.clone(), list(range(len(masks)))
        opposite = [self.modes]
        for plane in reversed(order[1:]):
            opposite.append(self.hop(opposite[-1] * masks[plane], plane - 1))
        for fields in (self.spots, self.modes) * sweeps:
            kept = []
            for plane in order:
                kept.append(fields)
                terms = (opposite.pop() * fields * masks[plane]).flatten(0, 1)
                joined = terms.sum(1).sgn().conj() @ terms
                masks[plane] *= (
                    -1j * _OVERSHOOT * (joined + _INERTIA * joined.abs().mean()).angle()
                ).exp()
                if opposite:
                    fields = self.hop(fields * masks[plane], plane - 1 if order[0] else plane)
            opposite, order = kept, order[::-1]
        return masks

    def loss_db(self, h: Tensor) -> Tensor:
        """The mean loss of the spots, each into its own mode."""
        return -10 * torch.log10(squared(h.diagonal(0, 1, 2)) @ self.weights).mean()

    def cost(self, masks: Tensor) -> Tensor:
        """In dB: the mean loss, and prices for the spread of singular values and for crosstalk."""
        h = self.coupling(masks)
        singular = 20 * torch.linalg.svdvals(h).log10()
        spread = sum(
            _SOFT_DB * torch.logsumexp(s * singular.ravel() / _SOFT_DB, 0) for s in (1, -1)
        )
        leak = (squared(h).sum(2) / squared(h.diagonal(0, 1, 2)) - 1).square().mean().sqrt()
        leak_db = 10 * torch.log10(1 + leak / 10 ** (self.row.crosstalk / 10))
        return self.loss_db(h) + _SPREAD_PRICE * spread + self.row.crosstalk_price * leak_db

    def polished(self, masks: Tensor) -> Complex:
        """The masks at the nearest minimum of the `cost`."""

        def cost(flat: Floats) -> tuple[float, Floats]:
            phases = torch.tensor(flat, dtype=torch.float32).view(masks.shape).requires_grad_()
            value = self.cost(torch.complex(phases.cos(), phases.sin()))
            return value.item(), torch.autograd.grad(value, phases)[0].double().ravel().numpy()

        options = {"maxiter": _POLISHING_STEPS, "ftol": 0.0}
        start = masks.angle().double().ravel().numpy()
        found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options)
        return np.asarray(np.exp(1j * found.x.reshape(masks.shape)), np.complex64)


def _resampled(x: Floats, masks: Complex, places: Floats) -> Complex:
    between = interpolate.make_interp_spline(x, masks, 5, axis=1)(np.clip(places, x[0], x[-1]))
    return np.asarray(np.exp(1j * np.angle(between)), np.complex64)


def _normalized(rows: Floats) -> Tensor:
    return torch.tensor(rows / np.linalg.norm(rows, axis=-1, keepdims=True), dtype=torch.complex64)
