"""The gradient steps: first on each atom's two phases, then on its two sizes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from oamlink.channels.settings import Optics
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.optimize.arrangement import Arrangement
from oamlink.designer.optimize.atoms import AtomTable, Menu
from oamlink.designer.optimize.band import Band
from oamlink.designer.optimize.link import Figures, Link, Pose
from oamlink.designer.optimize.matching import match
from oamlink.designer.optimize.operators import power
from oamlink.designer.optimize.rules import allowed_atoms
from oamlink.designer.optimize.settings import OptimizeSettings
from oamlink.designer.settings import MetasurfaceSettings

HISTORY = ("loss_db", "crosstalk_db", "purity")  # of the worst port, at each step
_BAND_NODES = (-0.4, -0.2, 0.0, 0.2, 0.4)  # of its width
_REACH = 3.0  # standard deviations, at which draws are cut
_STREAM = 0x0B7  # keeps these draws apart from those that judge a design
_PHASE_RATE, _SIZE_RATE = 0.2, 0.015  # in radians, and in the cell's range of sizes
_MOMENTUM, _MEMORY = 0.9, 0.99
_DARK = 0.05  # of a surface's mean gradient: where it is far less, atoms hardly move
_NEW_PAGES = 50  # steps
_EXACT = 0.25  # of the steps on sizes: the last, which see every atom and all of its gratings
_SOFT_LOSS, _SOFT_CROSSTALK, _SOFT_PURITY = 0.05, 1.0, 0.004
_PURITY_PRICE = 20.0  # dB of loss for the whole of the purity
_EDGE = 0.9
_FIRM = 0.05
_BLUR = 8
_RELAX = 0.6
_LOOSE = 3e-2  # the goal for crosstalk at full pace


@dataclass
class State:
    """All that the next step needs. `values` are phases or sizes, `[plane, 2, y, x]`."""

    step: int
    values: NDArray[Any]
    pages: NDArray[Any]
    momentum: NDArray[Any]
    scale: NDArray[Any]
    history: NDArray[Any]


class Descent:
    """One optimisation, a step at a time. A step's draw depends on `seed` and its number alone."""

    def __init__(
        self,
        catalog: Catalog,
        arrangement: Arrangement,
        optics: Optics,
        settings: MetasurfaceSettings,
        seed: int,
        workers: Workers = SERIAL,
    ) -> None:
        self.wishes = wishes = settings.optimize
        self.seed, self.wavelength = seed, optics.wavelength
        self.phase_steps, self.steps = 2 * wishes.steps, 3 * wishes.steps
        self.wavelengths = [self.wavelength + wishes.tolerance.band * n for n in _BAND_NODES]
        model = catalog.model(workers, settings.network)
        allowed = allowed_atoms(catalog, model.limits, settings)
        self.table = AtomTable(model, set(self.wavelengths), allowed, wishes.device)
        self.menu = Menu(self.table, self.wavelength)
        reach = _REACH * wishes.tolerance.tilt, _REACH * wishes.tolerance.offset
        self.exact = self.coarse = Link(
            arrangement, optics, arrangement.grid, wishes.device, *reach
        )
        self.band = None
        if arrangement.planes > 1:
            # A steeper ray than the second of these misses the next surface.
            sine = min(
                _EDGE * math.sin(wishes.max_deflection),
                arrangement.grid.width / arrangement.spacing,
            )
            self.band = Band(arrangement.grid, sine / self.wavelength, wishes.device)
            self.coarse = Link(arrangement, optics, self.band.grid, wishes.device, *reach)

    def begin(self, phases: NDArray[Any] | None) -> None:
        """Start from these phases, or else from wavefront matching."""
        if phases is None:
            assert self.band
            values = match(self.coarse, self.band)
        else:
            values = self._tensor(phases)
        light = self._light(torch.exp(1j * values))
        self.pages = self.menu.pages(light)
        if phases is None:
            values += self.menu.offsets(self.pages, values, light)
        self.step, self.history = 0, np.zeros((self.steps, 3))
        self._restart(values)

    def state(self) -> State:
        """What `resume` takes."""
        tensors = self.values, self.pages, self.momentum, self.scale
        values, pages, momentum, scale = (tensor.numpy(force=True) for tensor in tensors)
        return State(self.step, values, pages, momentum, scale, self.history)

    def resume(self, state: State) -> None:
        """Go on from where `state` was taken."""
        self.step, self.history = state.step, state.history
        arrays = state.values, state.pages, state.momentum, state.scale
        self.values, self.pages, self.momentum, self.scale = map(self._tensor, arrays)

    def advance(self) -> None:
        """Take one step."""
        on_phases = self.step < self.phase_steps
        if self.step == self.phase_steps:
            self._restart(self.menu.choose(self.pages, self.values))
        elif on_phases and self.step % _NEW_PAGES == _NEW_PAGES - 1:
            masks = self.menu.transmission(self.pages, self.values, self.wavelength)
            self.pages = self.menu.pages(self._light(masks))
        values = self.values.detach().requires_grad_()
        figures = self._figures(values)
        step, steps = self.step, self.phase_steps
        if not on_phases:
            step, steps = step - steps, self.wishes.steps
        pace = math.cos(math.pi / 2 * step / steps) ** 2
        (gradient,) = torch.autograd.grad(cost(figures, self.wishes, pace), values)
        worst = figures.loss_db.max(), figures.crosstalk_db.max(), figures.purity.min()
        self.history[self.step] = [value.item() for value in worst]
        if on_phases:
            self._adam(gradient, _PHASE_RATE * pace, step)
        else:
            self._adam(gradient, _SIZE_RATE * float(self.table.largest.max()) * pace, step)
            self.values.clamp_(self.table.smallest, self.table.largest)
        self.step += 1

    def _figures(self, values: Tensor) -> Figures:
        rng = np.random.default_rng([_STREAM, self.seed, self.step])
        tolerance, pose = self.wishes.tolerance, self._pose(rng)
        exact = self.band is None or self.step >= self.steps - _EXACT * self.wishes.steps
        link, fields = self.exact if exact else self.coarse, []
        for _ in range(2 if tolerance.size_bias or tolerance.size_sigma else 1):  # unlike ends
            bias = _normal(rng, 1, tolerance.size_bias / self.table.step)[0]
            if self.step < self.phase_steps:
                masks = self.menu.transmission(self.pages, values, pose.wavelength, bias)
            else:
                made = values + bias
                if tolerance.size_sigma:
                    errors = rng.standard_normal(values.shape, np.float32)
                    made = made + self._tensor(errors) * (tolerance.size_sigma / self.table.step)
                masks = self.table.transmission(made, pose.wavelength)
            if self.band and not exact:
                masks = self.band.sampled(masks)
            fields.append(link.leaving(masks, pose.wavelength))
        return link.figures(pose, *fields)

    def _pose(self, rng: np.random.Generator) -> Pose:
        tolerance = self.wishes.tolerance
        (a, b), (x, y) = (_normal(rng, 2, sigma) for sigma in (tolerance.tilt, tolerance.offset))
        # In strides of two, so that the momentum holds both halves of the band.
        return Pose(self.wavelengths[2 * self.step % len(self.wavelengths)], (a, b), (x, y))

    def _restart(self, values: Tensor) -> None:
        self.values = values.contiguous()
        self.momentum, self.scale = torch.zeros_like(self.values), torch.zeros_like(self.values)

    def _adam(self, gradient: Tensor, rate: float, step: int) -> None:
        """Adam, with a floor under its scale, at a rate that warms up."""
        rate *= min(1, (step + 1) / 10)
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        self.scale.lerp_(gradient.square_(), 1 - _MEMORY)
        size = self.scale.sqrt()
        size += _DARK * size.mean((1, 2, 3), keepdim=True) + 1e-20
        unbiased = math.sqrt(1 - _MEMORY ** (step + 1)) / (1 - _MOMENTUM ** (step + 1))
        self.values.addcdiv_(self.momentum, size, value=-rate * unbiased)

    def _light(self, masks: Tensor) -> Tensor:
        """The intensity `[plane, polarization, y, x]` that all ports put on each atom."""
        light = torch.zeros_like(masks.real)
        for axis in self.exact.groups:
            for plane, fields in enumerate(self.exact.incident(axis, masks, self.wavelength)):
                light[plane, axis] = power(fields).sum(0)
        return light

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.tensor(values, device=self.wishes.device)


def cost(figures: Figures, wishes: OptimizeSettings, pace: float) -> Tensor:
    """The worst port's loss in dB, and a price for each goal that is missed; all made smooth.

    Long steps cannot hold a deep null, so the goal for crosstalk tightens as `pace` falls to 0.
    """

    def worst(values: Tensor, softness: float) -> Tensor:
        return softness * torch.logsumexp(values / softness, 0)

    goal = 10 ** (wishes.crosstalk / 10) + _LOOSE * pace**2
    leak_db = 10 * torch.log10(1 + 10 ** (worst(figures.crosstalk_db, _SOFT_CROSSTALK) / 10) / goal)
    blur = 1 + _BLUR * pace
    short = worst(wishes.purity - figures.purity, _SOFT_PURITY)
    short = functional.softplus(short, 1 / _SOFT_PURITY)
    return (
        worst(figures.loss_db, _SOFT_LOSS * blur)
        + wishes.crosstalk_price * leak_db
        + _PURITY_PRICE * (1 - _RELAX * pace) * short * (1 + short / _FIRM)
    )


def _normal(rng: np.random.Generator, count: int, sigma: float) -> list[float]:
    return [float(sigma * n) + 0.0 for n in rng.standard_normal(count).clip(-_REACH, _REACH)]
