"""The linear system of one finite surface, f = e + G T f, and its solution.

The true G needs a patch over twice as wide as the surface, so that nothing wraps round. Most steps
are therefore taken on a cheaper system: a periodic patch with a narrow margin, in which the array
of the mean atom is solved exactly in k space. That atom is lossy, which damps the surface waves.
The true G then judges the result, and whatever it finds wrong is solved for again, in rounds.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.array.convolution import Convolution, chunks, fast_size
from oamlink.designer.fullwave.array.coupling import AtomCoupling
from oamlink.designer.fullwave.array.krylov import (
    ConjugateResiduals,
    beam_inner,
    beam_norms,
    iterate,
)
from oamlink.designer.fullwave.atoms.radial import single
from oamlink.designer.fullwave.limits import MARGIN

_KEPT_BYTES = 2**26  # the true G is kept if it is no larger than this...
_REUSED_BYTES = 2e9  # ...or than this, if more beams are to come
_SPARE = 0.9  # of the tolerance: the true G finds the periodic patch's solution a little worse
_MOST_BALANCE = 0.25  # of the residual: more is asked only where the drive itself does little work
_FIRST_GOAL = 2e-3  # the periodic patch is not true to the surface beyond this residual
_NEXT_GOAL = 0.05  # likewise, of each later residual
_UNIFORM = 0.95  # the mean atom's T over the RMS of all atoms'; a rough surface has 0.7


class SiteMatrices:
    """A matrix at each site, given by its row of a `table`. Sites that share one go together."""

    def __init__(self, table: Tensor, index: NDArray[np.integer]) -> None:
        flat = index.ravel()
        counts = np.bincount(flat, minlength=len(table))
        self.size = int(np.clip(len(flat) // (4 * np.count_nonzero(counts)), 1, 64))
        groups = -(-counts // self.size)
        # A kind's last group is filled up with its last site again.
        kinds = np.repeat(np.arange(len(table)), groups)
        within = (np.arange(len(kinds)) - (np.cumsum(groups) - groups)[kinds]) * self.size
        places = np.minimum(within[:, None] + np.arange(self.size), counts[kinds, None] - 1)
        sites = np.argsort(flat, kind="stable")[places + (np.cumsum(counts) - counts)[kinds, None]]
        self.sites, self.kinds = (torch.as_tensor(a, device=table.device) for a in (sites, kinds))
        self.transposed = table.mT.contiguous()

    def __call__(self, fields: Tensor, out: Tensor | None = None) -> Tensor:
        out = torch.empty_like(fields) if out is None else out
        given, found, count = fields.flatten(0, 1), out.flatten(0, 1), fields.shape[-1]
        for at in chunks(len(self.kinds), self.size * given[0].numel() + count**2, fields.device):
            sites, matrices = self.sites[at].flatten(), self.transposed[self.kinds[at]]
            product = given.index_select(0, sites).view(len(matrices), -1, count) @ matrices
            found.index_copy_(0, sites, product.view(len(sites), -1, count))
        return out


@dataclass(frozen=True, eq=False)
class ArraySolution:
    """The `fields` on the atoms and their `moments`, with each beam's residual, after `steps`."""

    fields: Tensor
    moments: Tensor
    residual: Real
    steps: int


class ArraySystem:
    """The atoms `table[index[column, row]]`, each a lone atom's T, coupled over the bare layers.

    The `true` G depends on no atom, so that of another system of the same shape will do. A
    `damped` system leaves half of the mean atom out, which makes it lossy whatever the atoms.
    """

    def __init__(
        self,
        coupling: AtomCoupling,
        table: Tensor,
        index: NDArray[np.integer],
        true: Convolution | None = None,
        damped: bool = False,
    ) -> None:
        self.shape, self.atoms = index.shape, SiteMatrices(table, index)
        count, height = table.shape[-1], coupling.row_step.imag
        share = np.bincount(index.ravel(), minlength=len(table)) / index.size
        parities = coupling.moments.parities
        alike = np.all(parities[:, :, None] == parities[:, None], axis=0)
        mean = torch.tensordot(single(share + 0j, table.device), table, 1)
        mean = mean * single(alike, table.device)
        # Only the atoms' differences make their mean lossy.
        power = single(share, table.device) @ torch.linalg.matrix_norm(table).square()
        self.is_nearly_uniform = mean.norm() > _UNIFORM * power.sqrt()
        self.mean = mean = mean / 2 if damped else mean
        eye = torch.eye(count, device=table.device)

        def dressed(kx: Real, ky: Real) -> Tensor:
            """It must not refer to `self`: that cycle would keep gigabytes after each surface."""
            bare = coupling.at(kx, ky, coupling.bands.endless)
            solved: Tensor = torch.linalg.solve(eye - bare @ mean, bare)
            return solved.contiguous()

        self.size = (fast_size(self.shape[0] + MARGIN), fast_size(self.shape[1] + MARGIN))
        self.dressed = Convolution(coupling, self.size, dressed, keep=True)
        depth, absorber = _margin(self.shape, self.size)
        whole = depth + len(table)
        whole[: self.shape[0], : self.shape[1]] = index
        every = torch.cat([table, single(absorber, table.device)[:, None, None] * self.mean])
        self.contrast = SiteMatrices(every - self.mean, whole)

        rings = coupling.bands.finite(math.hypot(self.shape[0], self.shape[1] * height))
        size = (
            fast_size(self.shape[0] + rings.reach),
            fast_size(self.shape[1] + rings.reach / height),
        )
        self._true_bytes = 2 * math.prod(size) * count**2
        keep = self._true_bytes <= _KEPT_BYTES
        self.true = true or Convolution(coupling, size, partial(coupling.at, rings=rings), keep)

    def expect_several_solves(self) -> None:
        """Keep the true G from the next solve on, if there is room for it."""
        self.true.keep = self._true_bytes <= _REUSED_BYTES

    def solve(self, drive: Tensor, tolerance: float, most_steps: int) -> ArraySolution:
        """Iterate until each beam's residual is under `tolerance`, or for `most_steps`."""
        left, steps, goal = self.preconditioned(drive), 0, max(_FIRST_GOAL, _SPARE * tolerance)
        scale = beam_norms(left).clamp(min=1e-30)
        fields, unexplained, rounds = (
            torch.zeros_like(drive),
            drive.clone(),
            ConjugateResiduals(drive),
        )
        while True:
            left.div_(scale[:, None])
            found, taken = iterate(
                self.contrast, self.dressed.apply_, left, goal, most_steps - steps
            )
            change = self._on_surface(found) * scale[:, None]
            del found, left
            explained = self.true.apply_(self.atoms(change)).neg_().add_(change)
            if steps:
                seen = (self._on_surface(self.preconditioned(v)) for v in (explained, unexplained))
                change, explained = rounds.best(change, explained, *seen)
            fields += change
            left, steps = self.preconditioned(unexplained.sub_(explained)), steps + taken
            residual = beam_norms(self._on_surface(left)) / scale
            if not residual.max() > tolerance or steps >= most_steps:
                del left, change, explained, rounds
                return self._balanced(fields, drive, unexplained, residual, tolerance, steps)
            now = float((beam_norms(left) / scale).max())
            goal = now * max(_NEXT_GOAL, _SPARE * tolerance / float(residual.max()))

    def _on_surface(self, whole: Tensor) -> Tensor:
        return whole[: self.shape[0], : self.shape[1]]

    def _balanced(
        self,
        fields: Tensor,
        drive: Tensor,
        unexplained: Tensor,
        residual: Tensor,
        tolerance: float,
        steps: int,
    ) -> ArraySolution:
        """The solution, after as much `_balancing` as keeps its residual within `tolerance`."""
        moments = self.atoms(fields)
        room = torch.minimum(_MOST_BALANCE * residual, (tolerance - residual) / (1 + 2 * tolerance))
        change = _balancing(moments, drive, unexplained, room.clamp(min=0))
        for values in (fields, moments):
            values *= 1 + change[:, None]
        bound = residual + change.abs() * (1 + residual)
        return ArraySolution(fields, moments, bound.cpu().numpy().astype(float), steps)

    def preconditioned(self, fields: Tensor) -> Tensor:
        """These fields, with all that the array of the mean atom adds to them."""
        whole = fields.new_zeros(*self.size, *fields.shape[2:])
        corner = self._on_surface(whole)
        corner.copy_(fields @ self.mean.mT)
        self.dressed.apply_(whole)
        corner += fields
        return whole


def _balancing(moments: Tensor, drive: Tensor, residual: Tensor, most: Tensor) -> Tensor:
    """The relative change of each beam's fields, up to `most`, that leaves `residual` no work.

    Reversed in time, the moments are nearly those that the leaving beam would drive. So by
    reciprocity, that beam's amplitude is left with an error of second order in the residual.
    """
    given, missed = (beam_inner(moments, part) for part in (drive, residual))
    change = torch.where(given != missed, missed / (given - missed), 0)
    return change * (most / change.abs().clamp(min=1e-30)).clamp(max=1)


def _margin(shape: tuple[int, ...], size: tuple[int, int]) -> tuple[NDArray[np.intp], Real]:
    """Each site's distance from the surface, and the share of the mean atom that stands there.

    The share grows smoothly from none, so that waves leave the surface's edge and do not return.
    """
    x, y = (
        np.maximum(np.minimum(np.arange(whole) - side + 1, whole - np.arange(whole)), 0)
        * (np.arange(whole) >= side)
        for side, whole in zip(shape, size, strict=True)
    )
    depth = np.maximum.outer(x, y)
    return depth, np.minimum(np.arange(depth.max() + 1) / (MARGIN / 2), 1) ** 2
