"""Small patches of a surface, solved by both models under light that fades towards their edges."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from oamlink.channels.field import Field
from oamlink.core.cache import cached
from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.limits import MOST_STEPS, PATCH
from oamlink.designer.solver.stack import Matrix
from oamlink.designer.surface.metasurface import Atoms, Metasurface

if TYPE_CHECKING:
    from oamlink.designer.fullwave.array.solver import SurfaceSolver

_TOLERANCE = 0.02  # the patches differ from one another by far more than this leaves


@dataclass(frozen=True, eq=False)
class Strips:
    """Patches along one axis, each of which overlaps half of the next.

    Each has its `sites`, its `points` of the light's grid, and a row of `windows[strip, point]`.
    The squares of the windows add up to 1 at every point.
    """

    sites: list[slice]
    points: list[slice]
    windows: Real

    @classmethod
    def of(cls, sites: int, points: int, patch_points: int) -> "Strips":
        """For an axis of so many sites and points, of which a patch has `patch_points`."""
        side, width = min(PATCH, sites), min(patch_points, points)
        last = (sites - side) // 2 * 2  # an even start keeps the stagger of hexagonal rows
        starts = np.append(np.arange(0, last, PATCH // 2), last)
        firsts = np.rint((starts + side / 2) * points / sites - width / 2)
        spans = [slice(a, a + width) for a in np.clip(firsts, 0, points - width).astype(int)]
        windows = np.zeros((len(spans), points))
        for row, span in zip(windows, spans, strict=True):
            row[span] = _fading(width)
        total = np.linalg.norm(windows, axis=0)
        windows /= np.where(total > 0, total, 1)
        return cls([slice(a, a + side) for a in starts], spans, windows)


def patch_of(surface: Metasurface, plane: int, rows: slice, columns: slice) -> Metasurface:
    """These sites of one plane, as a surface of their own."""
    assert surface.atoms
    index = surface.atoms.index[plane, rows, columns][None]
    return replace(surface, atoms=Atoms(surface.atoms.shapes, index), phase=None, basis=None)


def patch_solver(
    patch: Metasurface, wavelength: float, device: str, uses: NDArray[np.intp]
) -> "SurfaceSolver":
    """The full-wave solver of a patch, of a surface that has each atom on `uses` sites."""
    from oamlink.designer.fullwave.array.solver import SurfaceSolver  # torch is slow to import

    assert patch.atoms and patch.catalog.cell
    atoms = patch.atoms.shapes, patch.atoms.index[0], uses.astype(float)
    incidence, stop = patch.assembled.incidence, (_TOLERANCE, MOST_STEPS)
    return SurfaceSolver(patch.catalog.cell, wavelength, *atoms, incidence, stop, device)


@cached
def passed_amplitude(patch: Metasurface, phase: Real, device: str = "cpu") -> float:
    """A patch's true amplitude over the local model's, from plane waves of x and y.

    It is that of the leaving wave which has this `phase[row, column]` at the sites.
    """
    fading = window(patch.grid.shape)
    light = Field(np.multiply.outer(np.eye(2), fading), patch.grid.pitch, patch.wavelength)
    local = patch.multiplexer(patch.wavelength).surfaces[0].forward(light).values
    wanted = np.multiply.outer(np.eye(2), patch.sites.to_grid(np.exp(1j * phase)) * fading)
    assert patch.atoms
    true = patch_solver(patch, patch.wavelength, device, patch.atoms.uses).scatter(light).leaving
    return float(abs(np.vdot(wanted, true) / np.vdot(wanted, local)))


def window(shape: tuple[int, ...]) -> Matrix:
    """The amplitude on a patch. It fades towards the edges, which a real surface does not have."""
    return np.outer(*map(_fading, shape))


def _fading(points: int) -> Real:
    return np.sin(np.pi * (np.arange(points) + 0.5) / points)
