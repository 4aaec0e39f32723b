"""The local model's error for a device that is too large to solve, from patches of it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from oamlink.channels.field import Complex, Field
from oamlink.channels.multiplexer import Multiplexer
from oamlink.core.cache import cached
from oamlink.core.indices import even_choice
from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.limits import PATCH
from oamlink.designer.fullwave.multiplexer import through_train
from oamlink.designer.fullwave.surface import FullWaveSurface
from oamlink.designer.solver.stack import Matrix
from oamlink.designer.surface.metasurface import Atoms, Metasurface

_MOST_PORTS, _PATCHES = 4, 12
_TOLERANCE = 0.02  # the patches differ from one another by far more than this leaves


@dataclass(frozen=True)
class SampledError:
    """How the local model errs on a link between two of these devices.

    The link's mean loss is truly greater by `loss_db`, whose standard error is `spread_db`. `field`
    is the RMS error of the light that leaves one surface, over that light's own amplitude.
    """

    loss_db: float
    spread_db: float
    field: float


@dataclass(frozen=True, eq=False)
class _Sample:
    """A `patch` of a surface, the light `arriving` on it, and what is `useful` of what leaves."""

    patch: Metasurface
    arriving: Complex
    useful: Complex


@cached
def sampled_error(surface: Metasurface) -> SampledError:
    """Solve patches that are drawn where the ports' light falls, at the design wavelength."""
    assert surface.atoms
    samples = _samples(surface)
    sites = np.ravel([one.patch.atoms.index for one in samples if one.patch.atoms])
    uses = np.bincount(sites, minlength=len(surface.atoms.shapes))
    ratios, errors = np.array([_compare(sample, uses) for sample in samples]).T
    decibels = 2 * surface.planes * 20 / math.log(10)  # both ends, and every surface of each
    spread = ratios.std(ddof=1) / math.sqrt(len(ratios)) / ratios.mean()
    return SampledError(
        -decibels * math.log(ratios.mean()), decibels * spread, errors.mean() ** 0.5
    )


def _samples(surface: Metasurface) -> list[_Sample]:
    local, rng = surface.multiplexer(surface.wavelength), np.random.default_rng(0)
    ports = even_choice(len(surface.ports), _MOST_PORTS)
    # Planes and ports take turns, so that each is sampled about as often as any other.
    turns = np.arange(_PATCHES)
    planes = turns * surface.planes // _PATCHES
    found: list[_Sample] = []
    for number, port in enumerate(ports):
        own = planes[turns % len(ports) == number]

        def cross(plane: int, arriving: Field, port: int = port, own: Matrix = own) -> Complex:
            leaving = local.surfaces[plane].forward(arriving).values
            useful = _useful(local, port, leaving)
            for _ in own[own == plane]:
                found.append(_drawn(surface, plane, arriving.values, useful, rng))
            return leaving

        through_train(local, surface.wavelength, [port], cross)
    return found


def _useful(local: Multiplexer, port: int, leaving: Complex) -> Complex:
    """The light that the link goes on to use. Of a single grating, the axial order."""
    if not local.footprint.keeps_waist:
        return leaving
    ky, kx = (2 * math.pi * fft.fftfreq(side, local.pitch) for side in leaving.shape[-2:])
    widest = 4 * math.sqrt(local.ports[port].target.order + 1) / local.waist
    axial = np.exp(-((np.hypot(kx, ky[:, None]) / widest) ** 4)).astype(np.float32)
    return np.asarray(fft.ifft2(fft.fft2(leaving) * axial))


def _drawn(
    surface: Metasurface, plane: int, arriving: Complex, useful: Complex, rng: np.random.Generator
) -> _Sample:
    """A patch about a point that is drawn in proportion to the light."""
    assert surface.atoms
    intensity = (np.abs(arriving[0]) ** 2).sum(axis=0, dtype=float)
    drawn = rng.choice(intensity.size, p=intensity.ravel() / intensity.sum())
    middle = (np.array(np.unravel_index(drawn, intensity.shape)) + 0.5) / intensity.shape
    sites = _around(middle, np.minimum(PATCH, surface.shape[1:]), surface.shape[1:])
    atoms = Atoms(surface.atoms.shapes, surface.atoms.index[plane][sites][None])
    patch = replace(surface, atoms=atoms, phase=None)
    middle = np.array([(part.start + part.stop) / 2 for part in sites]) / surface.shape[1:]
    rows, columns = _around(
        middle, np.minimum(patch.grid.shape, intensity.shape), intensity.shape, 1
    )
    return _Sample(patch, *(light[..., rows, columns].copy() for light in (arriving, useful)))


def _compare(sample: _Sample, uses: Matrix) -> tuple[float, float]:
    """The useful amplitude over the local model's, and the squared error of the field."""
    local, solved = _both_models(sample.patch, sample.arriving, uses)
    useful = sample.useful * window(sample.patch.grid.shape)
    error = np.linalg.norm(solved - local) / np.linalg.norm(local)
    return float(abs(np.vdot(useful, solved) / np.vdot(useful, local))), float(error) ** 2


@cached
def passed_amplitude(patch: Metasurface, phase: Real) -> float:
    """A patch's true amplitude over the local model's, from plane waves of x and y.

    It is that of the leaving wave which has this `phase[row, column]` at the sites.
    """
    local, solved = _both_models(patch, np.multiply.outer(np.eye(2), np.ones(patch.grid.shape)))
    wave = patch.sites.to_grid(np.exp(1j * phase)) * window(patch.grid.shape)
    wanted = np.multiply.outer(np.eye(2), wave)
    return float(abs(np.vdot(wanted, solved) / np.vdot(wanted, local)))


def _both_models(
    patch: Metasurface, arriving: Matrix, uses: Matrix | None = None
) -> tuple[Complex, Complex]:
    """What leaves a patch by the local model, and by full wave."""
    assert patch.atoms and patch.catalog.cell
    light = Field(arriving * window(patch.grid.shape), patch.grid.pitch, patch.wavelength)
    solved = FullWaveSurface(
        cell=patch.catalog.cell,
        shapes=patch.atoms.shapes,
        index=patch.atoms.index[0],
        uses=uses,
        incidence=patch.assembled.incidence,
        tolerance=_TOLERANCE,
    )
    local = patch.multiplexer(patch.wavelength).surfaces[0]
    return local.forward(light).values, solved.forward(light).values


def window(shape: tuple[int, ...]) -> Matrix:
    """The amplitude on a patch. It fades towards the edges, which a real surface does not have."""
    return np.outer(*(np.sin(np.pi * (np.arange(n) + 0.5) / n) for n in shape))


def _around(
    middle: Matrix, sides: Matrix, whole: tuple[int, ...], step: int = 2
) -> tuple[slice, slice]:
    """A block about this share of each axis. An even start keeps the stagger of hexagonal rows."""
    starts = np.clip(np.rint(middle * whole - sides / 2), 0, whole - sides) // step * step
    rows, columns = (slice(int(a), int(a + n)) for a, n in zip(starts, sides, strict=True))
    return rows, columns
