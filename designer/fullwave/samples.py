"""The loss that the local model leaves out, for a device that is too large to solve whole.

To first order, a port's amplitude changes by the sum of what each patch of each surface changes in
the light that the link goes on to use. That sum is estimated by priority sampling: the brighter a
patch, the sooner it is solved, and none is solved twice. So the error falls to that of the patches
themselves as the samples come to cover the light.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from oamlink.channels.field import Complex, Field, Floats
from oamlink.core.cache import cached
from oamlink.core.threads import on_threads, one_torch_thread
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.fullwave.limits import PATCH
from oamlink.designer.fullwave.multiplexer import CorrectedMultiplexer, entering_light
from oamlink.designer.fullwave.patches import Strips, patch_of, patch_solver
from oamlink.designer.surface.metasurface import Metasurface

GOAL_DB = 0.05  # the standard error of a port's loss, over both ends of a link
_LEAST, _MOST = 32, 1024  # samples, over all ports
_LEAST_A_PORT, _GROWTH = 4, 1.3


@dataclass(frozen=True, eq=False)
class SampledLoss:
    """Each port's true amplitude is `gains[port]` times the local model's, in one device.

    `spread_db` is the standard error that this leaves in a port's loss between two such devices.
    """

    gains: Floats
    spread_db: float


@dataclass(frozen=True, eq=False)
class _Sample:
    """One port's light on the patch at `place`, which is a plane, a row and a column.

    The link uses the overlap of the leaving light with `useful`. `priority` is the patch's
    `brightness` over a random number from 0 to 1.
    """

    place: tuple[int, ...]
    arriving: Complex
    useful: Complex
    brightness: float
    priority: float


class _Sampler:
    """Draws and solves the patches of one device at one wavelength."""

    def __init__(self, surface: Metasurface, wavelength: float, workers: Workers) -> None:
        assert surface.atoms
        self.surface, self.wavelength = surface, wavelength
        self.jones = surface.solved(wavelength, workers)
        self.local = surface.mounted(surface.atoms.spread(self.jones))
        patch = patch_of(surface, 0, slice(PATCH), slice(PATCH))
        self.solver = patch_solver(patch, wavelength, workers.torch_device, surface.atoms.uses)
        sides = surface.shape[1:], surface.grid.shape, patch.grid.shape
        self.rows, self.columns = map(Strips.of, *sides)
        self.solved: dict[_Sample, tuple[complex, complex]] = {}

    def draw(self, port: int, count: int) -> list[_Sample]:
        """So many of the port's patches, or all that it lights, in the order of their priority."""
        planes = list(self._light(port))[::-1]
        rows, columns = self.rows.windows**2, self.columns.windows**2
        maps = (abs(useful * leaving).sum(axis=0) for _, leaving, useful in planes)
        brightness = np.array([rows @ one @ columns.T for one in maps])
        priority = brightness / (1 - np.random.default_rng(port).random(brightness.shape))
        samples = []
        for number in np.argsort(-priority, axis=None)[: min(count, np.count_nonzero(priority))]:
            place = plane, row, column = tuple(map(int, np.unravel_index(number, priority.shape)))
            arriving, _, useful = (self._cut(light, row, column) for light in planes[plane])
            samples.append(_Sample(place, arriving, useful, brightness[place], priority[place]))
        return samples

    def solve(self, samples: list[_Sample]) -> None:
        """Solve those that are new, a core each: one patch is too small to share among cores."""
        new = [sample for sample in samples if sample not in self.solved]
        with one_torch_thread():
            self.solved.update(zip(new, on_threads(self._overlaps, new), strict=True))

    def ratio(self, drawn: list[_Sample], count: int) -> tuple[float, float]:
        """A port's true amplitude over the local model's for each surface, and its variance.

        It is from the first `count` samples, once solved. The next tells how likely each was.
        """
        taken, threshold = drawn[:count], drawn[count].priority if count < len(drawn) else 0.0
        chances = np.array([one.brightness / max(one.brightness, threshold) for one in taken])
        true, local = np.array([self.solved[one] for one in taken]).T / chances
        departures = (true / true.sum() - local / local.sum()).real
        variance = np.sum((1 - chances) * departures**2) * count / (count - 1)
        return float(abs(true.sum() / local.sum())), float(variance)

    def _overlaps(self, sample: _Sample) -> tuple[complex, complex]:
        """The sample's useful amplitude by full wave, and by the local model."""
        plane, row, column = sample.place
        patch = patch_of(self.surface, plane, self.rows.sites[row], self.columns.sites[column])
        assert patch.atoms
        light = Field(sample.arriving, patch.grid.pitch, self.wavelength)
        local = patch.mounted(patch.atoms.spread(self.jones)).surfaces[0].forward(light).values
        true = self.solver.rearranged(patch.atoms.index[0]).scatter(light).leaving
        return complex(np.vdot(sample.useful, true)), complex(np.vdot(sample.useful, local))

    def _light(self, port: int) -> Iterator[tuple[Complex, Complex, Complex]]:
        """What arrives at each surface, what leaves it and what is useful there, from the last."""
        steps, crossings = self.local.steps(self.wavelength), []
        light = entering_light(self.local, self.wavelength, [port])
        for name, step in steps.items():
            arriving, light = light, step(light)
            crossings.append((arriving[0], light[0]) if name.startswith("surface") else None)
        useful = self._axial(port, light)
        for step in reversed(steps.values()):
            if crossing := crossings.pop():
                yield *crossing, useful[0]
            useful = step.adjoint(useful)

    def _axial(self, port: int, sent: Complex) -> Complex:
        """The light that spreads little more than the port's mode, and so reaches the far end."""
        local = self.local
        ky, kx = (2 * math.pi * fft.fftfreq(side, local.pitch) for side in sent.shape[-2:])
        widest = 4 * math.sqrt(local.ports[port].target.order + 1) / local.waist
        axial = np.exp(-((np.hypot(kx, ky[:, None]) / widest) ** 4)).astype(np.float32)
        return np.asarray(fft.ifft2(fft.fft2(sent) * axial))

    def _cut(self, light: Complex, row: int, column: int) -> Complex:
        rows, columns = self.rows.points[row], self.columns.points[column]
        window = np.outer(self.rows.windows[row, rows], self.columns.windows[column, columns])
        return (light[:, rows, columns] * window).astype(np.complex64)


@cached
def sampled_loss(surface: Metasurface, wavelength: float, workers: Workers = SERIAL) -> SampledLoss:
    """Solve more and more patches, until each port's loss is known to `GOAL_DB`."""
    sampler, ports = _Sampler(surface, wavelength, workers), len(surface.ports)
    count, most = (max(math.ceil(total / ports), _LEAST_A_PORT) for total in (_LEAST, _MOST))
    drawn = [sampler.draw(port, most + 1) for port in range(ports)]
    decibels = 2 * surface.planes * 20 / math.log(10)  # both ends, and every surface of each
    while True:
        sampler.solve([sample for own in drawn for sample in own[:count]])
        ratios, error = _pooled(*np.array([sampler.ratio(own, count) for own in drawn]).T)
        if decibels * error <= GOAL_DB or count == most:
            return SampledLoss(ratios**surface.planes, decibels * error)
        count = min(math.ceil(_GROWTH * count), most)


def _pooled(ratios: Floats, variances: Floats) -> tuple[Floats, float]:
    """The ports' ratios and their standard error, by Morris's empirical Bayes estimate.

    Many ports lean on their common mean, as far as they differ by no more than their noise.
    """
    ports, noise = len(ratios), float(variances.mean())
    if ports <= 3 or not noise:
        return ratios, math.sqrt(variances.max())
    scatter = float(ratios.var(ddof=1))
    lean = (ports - 3) / (ports - 1) * noise / max(scatter, noise)
    variance = noise * (1 - lean + lean / ports) + 2 * lean**2 * scatter / (ports - 3)
    return ratios + lean * (ratios.mean() - ratios), math.sqrt(variance)


@dataclass(frozen=True, eq=False)
class SampledMultiplexer(CorrectedMultiplexer):
    """A multiplexer of the local model, whose ports' light has the `sampled` loss as well."""

    sampled: SampledLoss = field(kw_only=True)

    def leaving(self, port: int, wavelength: float) -> Complex:
        """The field `[polarization, y, x]` just after the last surface, for unit power in."""
        light = float(self.sampled.gains[port]) * self.local.leaving(port, wavelength)
        power = float(np.vdot(light, light).real) * self.pitch**2
        return np.asarray(light / math.sqrt(max(power, 1.0)))

    def efficiency(self, wavelength: float) -> Floats:
        """As for any multiplexer, with the sampled loss."""
        return np.asarray(super().efficiency(wavelength) * self.sampled.gains**2)
