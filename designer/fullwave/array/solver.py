"""One surface at one wavelength: beams in, beams and the account of their power out."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oamlink.channels.field import Complex, Field, Grid
from oamlink.core.errors import InputError
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Real
from oamlink.designer.fullwave.array.convolution import Convolution
from oamlink.designer.fullwave.array.coupling import AtomCoupling
from oamlink.designer.fullwave.array.system import ArraySolution, ArraySystem, SiteMatrices
from oamlink.designer.fullwave.array.waves import SurfaceWaves
from oamlink.designer.fullwave.atoms.radial import single
from oamlink.designer.fullwave.atoms.responses import described, responses
from oamlink.designer.models.devices import check_device

_MOST_BEAMS = 4  # at once: more are no quicker
_MOST_ENTRIES = 2**24  # of the fields of the beams that are solved at once
_RINGING_STEPS = 300  # by which a nearly uniform surface has converged, unless its array rings
_NUDGE = 1e-3  # in periods or radians, for the slopes of an atom's response


@dataclass(frozen=True, eq=False)
class Outgoing:
    """The `leaving` values, and `shares[(reflected, transmitted, absorbed, residual), beam]`."""

    leaving: Complex
    shares: Real
    steps: int


class SurfaceSolver:
    """Holds all that does not depend on the beams.

    `uses` counts the sites of each atom. `stop` is a tolerance and a number of steps.
    """

    def __init__(
        self,
        cell: Cell,
        wavelength: float,
        atoms: Geometry,
        index: NDArray[np.integer],
        uses: Real,
        incidence: float,
        stop: tuple[float, int],
        device: str,
    ) -> None:
        check_device(device, "device")
        self.atoms, self.stop, self.device = atoms, stop, torch.device(device)
        self.moments, table = described(cell, wavelength, atoms, uses)
        self.kernel = self.moments.kernel
        self.carrier = self.kernel.k_air * math.sin(incidence)
        self._system_of = partial(
            ArraySystem, _coupling(self.moments, self.device), self._with_vacancy(table)
        )
        self._place(index, None)
        self._waves: dict[int, SurfaceWaves] = {}

    def rearranged(self, index: NDArray[np.integer]) -> Self:
        """For another `index` of the same shape. It shares all that no single atom changes."""
        other = copy(self)
        other._place(index, self.system.true)
        return other

    def _place(self, index: NDArray[np.integer], true: Convolution | None) -> None:
        self.index = np.where(index < 0, len(self.atoms), index).T
        self.system = self._system_of(self.index, true)

    def scatter(self, fields: Field, reverse: bool = False) -> Outgoing:
        """The light that leaves. In `reverse`, it arrives the way that it would else leave."""
        lit, used, carrier = self._route(reverse)
        leaving, shares, steps = [], [], 0
        for values, solved in self._solved(fields, reverse):
            powers = np.zeros((2, len(values)))
            for side, waves in self._waves_on(fields.grid).items():
                arriving = waves.analyse(values, carrier)
                amplitudes = waves.radiate(solved.moments) + arriving @ waves.bare[:, lit].mT
                powers[int(side != lit)] = _power(amplitudes)
                if side == used:
                    leaving.append(waves.synthesise(amplitudes, carrier).cpu().numpy())
            total = np.maximum(_power(arriving), np.finfo(float).tiny)
            shares.append(
                np.vstack([powers / total, self._absorbed(solved) / total, solved.residual])
            )
            steps = max(steps, solved.steps)
        return Outgoing(
            np.concatenate(leaving).reshape(fields.values.shape), np.hstack(shares), steps
        )

    def gradient(self, arriving: Field, wanted: Field) -> Real:
        """The slopes `[(*sizes, angle), row, column]`, from one solve each way."""
        shape, slopes = self.kernel.cell.tiling.shape, []
        for nudge in np.diag([*self.kernel.period * shape.size_mask[:-1], 1]) * _NUDGE:
            more, less = (
                responses(self.moments, shape.constrain(self.atoms + sign * nudge))
                for sign in (1, -1)
            )
            slope = self._with_vacancy((more - less) / (2 * nudge.sum() or 1))
            slopes.append(SiteMatrices(slope, self.index))
        reverse = wanted.with_values(wanted.values.conj())
        total = np.zeros((len(slopes), *self.index.shape))
        both = zip(self._solved(arriving, False), self._solved(reverse, True), strict=True)
        for (_, there), (_, back) in both:
            for number, slope_of in enumerate(slopes):
                overlap = (back.fields * slope_of(there.fields)).sum(dim=(2, 3))
                total[number] += (0.5j * self.kernel.k0 * overlap).real.cpu().numpy()
        return total.swapaxes(1, 2)

    def _with_vacancy(self, table: Complex) -> Tensor:
        """The atoms' matrices, and a last one of zeros for the sites that have no atom."""
        return single(np.concatenate([table, np.zeros_like(table[:1])]), self.device)

    def _waves_on(self, grid: Grid) -> dict[int, SurfaceWaves]:
        """The plane waves on each side, which are kept until the grid changes."""
        if not self._waves or self._waves[self.kernel.lit].grid != grid:
            self._waves |= {
                side: SurfaceWaves(self.moments, self.index.shape, grid, side, self.device)
                for side in self.kernel.indices
            }
        return self._waves

    def _route(self, reverse: bool) -> tuple[int, int, float]:
        """The side that light comes from, the side that it goes to, and its carrier."""
        lit, used = self.kernel.lit, self.kernel.used
        return (used, lit, -self.carrier) if reverse else (lit, used, self.carrier)

    def _solved(self, fields: Field, reverse: bool) -> Iterator[tuple[Tensor, ArraySolution]]:
        """A few beams at a time, each time with their solution."""
        lit, _, carrier = self._route(reverse)
        beams = fields.values.reshape(-1, *fields.values.shape[-3:])
        most = int(np.clip(_MOST_ENTRIES // (self.index.size * self.moments.count), 1, _MOST_BEAMS))
        if len(beams) > most:
            self.system.expect_several_solves()
        for part in np.array_split(beams, -(-len(beams) // most)):
            values, waves = (
                single(part.astype(np.complex64), self.device),
                self._waves_on(fields.grid)[lit],
            )
            drive = waves.drive(waves.analyse(values, carrier))
            solved = self._iterated(drive)
            if not solved.residual.max() <= self.stop[0]:
                raise InputError(
                    f"the full-wave solve has a residual of {solved.residual.max():.2g} after "
                    f"{solved.steps} steps, and must reach {self.stop[0]:.2g}: the surface traps "
                    'light too long. Use fewer atoms, or metasurface.model = "local"'
                )
            yield values, solved

    def _iterated(self, drive: Tensor) -> ArraySolution:
        """A nearly uniform surface is solved at once by its mean atom, unless that array rings."""
        tolerance, most = self.stop
        first = min(most, _RINGING_STEPS) if self.system.is_nearly_uniform else most
        solved = self.system.solve(drive, tolerance, first)
        if solved.residual.max() <= tolerance or solved.steps >= most:
            return solved
        damped = self._system_of(self.index, self.system.true, damped=True)
        again = damped.solve(drive, tolerance, most - solved.steps)
        return replace(again, steps=solved.steps + again.steps)

    def _absorbed(self, solved: ArraySolution) -> Real:
        """What the atoms take from their fields, less what each would emit on its own."""
        emitted = solved.moments @ single(1j * self.moments.own.imag, self.device)
        taken = (solved.fields + emitted).conj() * solved.moments
        return np.asarray(self.kernel.k0 * taken.imag.sum(dim=(0, 1, 3)).cpu().numpy(), float)


_coupling = lru_cache(maxsize=1)(AtomCoupling)  # the surfaces of one device share it


def _power(amplitudes: Tensor) -> Real:
    return np.asarray(amplitudes.abs().square().sum(dim=(0, 2)).cpu().numpy(), float)
