"""How many polynomials a cell needs. The rules come from convergence runs; see docs/solver.md."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from oamlink.core.errors import InputError
from oamlink.designer.cell import Cell
from oamlink.designer.cell.atom import Tier
from oamlink.designer.cell.geometry import Real, area_of
from oamlink.designer.cell.materials import refractive_index
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.solver.basis import PlaneBasis, polygon
from oamlink.designer.solver.basis.outline import OutlineBasis
from oamlink.designer.solver.basis.rectangle import RectangleBasis
from oamlink.designer.solver.heights import Index
from oamlink.designer.solver.stack import Complex, LayerStack

MAX_UNKNOWNS, MOST_STEPS = 8000, 2
_MOST_STORED = 500  # the default orders err by up to about 3e-5 of what a dielectric atom stores
_COARSE_PIECES, _COARSE_STORED = 0.62, 100  # a share of the order, which errs by 1e-4 of the same
_LEAST_PIECE_DEGREE = 4
_WALL_REACH, _WALL_STEP = 45.0, 7.0  # past the seventh harmonic, and one more for each step
_BLUNT = 28  # a `_sharpness` that the lowest orders resolve; the paper's cell has 23
_THIN = 0.25  # of an atom's height: a thinner tier is a coating, with fewer polynomials


@dataclass(frozen=True)
class Truncation:
    """The polynomials' orders, and how exactly their sums and the algebra are done.

    In plane, `order` is that of a rectangle, `degree` that of a convex outline, and `piece_degree`
    that of each piece of an outline with inner corners. `z_orders` has one order for each tier.
    They are enough for an atom that stores up to `most_stored`, as `Scatterer.solve` measures it.
    The first step of `refined` gives pieces `piece_reserve` degrees besides. Harmonics see the
    slope of walls up to `wall_reach`.
    """

    order: int
    z_orders: tuple[int, ...]
    degree: int = 8
    piece_degree: int = 4
    resolution: float = 1.5
    blur: float = 2.4
    tolerance: float = 1e-4
    most_stored: float = math.inf
    piece_reserve: int = 0
    wall_reach: float = 0.0

    @property
    def unknowns(self) -> int:
        """About how many unknowns an atom has."""
        return 3 * self.order**2 // 2 * sum(self.z_orders)

    def refined(self, steps: int) -> Self:
        """More polynomials, for a resonance. Each step leaves about a third of the error."""
        return replace(
            self,
            order=self.order + 2 * steps,
            z_orders=tuple(order + (steps + 1) // 2 for order in self.z_orders),
            degree=self.degree + 2 * steps,
            piece_degree=self.piece_degree + steps + self.piece_reserve * (steps > 0),
            resolution=self.resolution + 0.25 * steps,
            blur=self.blur + 0.15 * steps,
            tolerance=self.tolerance / 3**steps,
            wall_reach=self.wall_reach and self.wall_reach + _WALL_STEP * steps,
        )

    def steps_needed(self, stored: Real) -> Index:
        """How many steps of `refined` an atom needs where it stores this much."""
        return np.searchsorted(self.most_stored * 3.0 ** np.arange(MOST_STEPS), stored)


@lru_cache(maxsize=4)
def basis_of(
    shape: Shape,
    sizes: tuple[float, ...],
    period: float,
    truncation: Truncation,
    least_reach: float,
) -> PlaneBasis:
    """The basis of one atom, which serves it at every angle and wavelength."""
    given = np.array(sizes)[:, None]
    outline = polygon.tidy(shape.smooth_outline(*given) / period)
    rings = [outline, *(polygon.tidy(hole / period)[::-1] for hole in shape.holes(*given))]
    sides = float(np.ptp(outline.real)), float(np.ptp(outline.imag))
    fills_box = sum(map(area_of, rings)) > (1 - 1e-9) * math.prod(sides)
    centre = complex(*(part.max() + part.min() for part in (outline.real, outline.imag))) / 2
    if fills_box and abs(centre) < 1e-9:
        return RectangleBasis(*sides, truncation.order)
    cuts = polygon.cuts(rings)
    pieces = max(len(along) - 1 for along in cuts)
    # More pieces along an axis than a cross's three are smaller, and so need fewer polynomials.
    fewer = min(max(pieces - 3, 0), max(truncation.piece_degree - _LEAST_PIECE_DEGREE, 0))
    degree = truncation.degree if pieces == 1 else truncation.piece_degree - fewer
    return OutlineBasis(rings, cuts, degree, truncation.resolution, least_reach)


def check_unknowns(count: int, cell: Cell, size: float) -> None:
    """Refuse a system that would not fit in memory, or take hours."""
    if count > MAX_UNKNOWNS:
        raise InputError(
            f"atoms {cell.atom.total_height * 1e9:.4g} nm high and {size * 1e9:.4g} nm wide need "
            f"{count:,} unknowns, and the limit is {MAX_UNKNOWNS:,}: make them smaller or simpler"
        )


def choose(cell: Cell, wavelengths: Real, size: float) -> Truncation:
    """The truncation for atoms up to `size`. It holds over the band, so that spectra are smooth."""
    if cell.band.start <= wavelengths.min() and wavelengths.max() <= cell.band.stop:
        wavelengths = cell.band.wavelengths
    tiers = cell.atom.tiers
    orders, z_orders = zip(*(_orders(cell, tier, wavelengths, size) for tier in tiers), strict=True)
    order = max(orders)
    if any(_is_metal(refractive_index(tier.material, wavelengths)) for tier in tiers):
        # Loss bounds a metal's resonances, and `_metal_orders` has allowed for them.
        found = Truncation(order, z_orders, order + 2, order // 2 + 2, resolution=2.25)
        fine = replace(found, order=order + 4, degree=order + 6, piece_degree=order // 2 + 4)
    else:
        found = Truncation(order, z_orders, order + 2, order, most_stored=_MOST_STORED)
        fine = found.refined(1)
        if not cell.tiling.shape.has_few_sizes:
            # No table stands in for these, so each starts coarse, and few are solved again.
            coarse = math.ceil(_COARSE_PIECES * order)
            found = replace(found, piece_degree=coarse, most_stored=_COARSE_STORED, piece_reserve=1)
    if cell.accuracy == "fine":
        z_orders = tuple(max(z_order + 2, 5) for z_order in z_orders)
        resolution = found.resolution + 0.5
        found = replace(fine, z_orders=z_orders, resolution=resolution, blur=2.8, tolerance=1e-5)
    if cell.atom.flare:
        reach = _WALL_REACH + 4 * _WALL_STEP * (cell.accuracy == "fine")
        found = replace(found, wall_reach=reach)
    check_unknowns(found.unknowns, cell, size)
    return found


def _is_metal(index: Complex) -> bool:
    return bool(np.any(index.imag >= index.real))


def _orders(cell: Cell, tier: Tier, wavelengths: Real, size: float) -> tuple[int, int]:
    """The orders in plane and in height that one tier needs."""
    index = refractive_index(tier.material, wavelengths)
    # A polynomial follows a wave once its degree passes half the phase across the atom.
    wave = float(np.max(np.pi * np.where(index.real > index.imag, index.real, 1) / wavelengths))
    order, z_order = max(6, math.ceil(wave * size + 1.7)), math.ceil(wave * tier.thickness + 2.2)
    is_coating = tier.thickness < _THIN * cell.atom.total_height
    if _is_metal(index):
        least, least_z = _metal_orders(cell, tier, wavelengths, size)
        if is_coating and np.max(2 * np.pi * np.abs(index) / wavelengths) * tier.thickness < 0.5:
            least_z = 2  # the field hardly changes across it
        elif len(cell.atom.tiers) > 1:
            least_z = max(least_z, 3)  # the current is not linear in height beside another tier
        return max(order, least), max(z_order - 1, least_z)
    if is_coating:
        return order, z_order - 1
    # Wide pillars of low index guide light weakly, and so have the narrowest resonances.
    if (index.real / cell.cover_index(wavelengths)).max() < 3 and wave * size > 3.6:
        order = max(order, 8)
    return order, max(z_order, 4)


def _metal_orders(cell: Cell, tier: Tier, wavelengths: Real, size: float) -> tuple[int, int]:
    """The orders for a metal, whose fields crowd into its skin, its edges and any thin gap."""
    index = refractive_index(tier.material, wavelengths)
    below = refractive_index(cell.layers[0].material, wavelengths)
    around = np.maximum(np.abs(below), cell.cover_index(wavelengths))
    skin = 1 / float(np.max(2 * np.pi * index.imag / wavelengths))
    film = cell.layers[0].thickness or size
    narrowest = min(film, 6 * (cell.tiling.lattice.longest - cell.atom.max_size))
    order = 2 * math.ceil(np.clip(3.65 * (size / narrowest) ** 0.22, 5, 10))
    contrast = float(np.min(-(index**2).real / around**2))
    height, sharpness = tier.thickness, _sharpness(cell, index**2, wavelengths)
    thin = contrast > 25 and height < 2.6 * skin and size < 30 * skin and order <= 12
    if thin and sharpness < _BLUNT:  # a plate of good metal: the current is nearly linear in height
        return max(order, min(2 * round(1.65 * math.sqrt(size / height)), 16)), 2
    # A nearly perfect conductor has no skin to round off the field at its edges.
    order, z_order = max(order, 16 if size > 300 * skin else 12), 3
    if sharpness >= _BLUNT:
        order, z_order = max(order, 2 * min(math.ceil(math.sqrt(sharpness) + 0.5), 8)), 5
    # At an edge, resolving one direction far better than the other makes the answer worse.
    return order, max(z_order, math.ceil(0.45 * order * math.sqrt(height / size)))


def _sharpness(cell: Cell, eps: Complex, wavelengths: Real) -> float:
    """Roughly the most that a Jones entry changes, over the relative shift of a resonance.

    Too few polynomials shift each resonance, the more so on a dense film.
    """
    below = np.clip(refractive_index(cell.layers[0].material, wavelengths).real, 1.45, 4)
    field = np.abs(1 + LayerStack.of(cell, wavelengths).reflection(np.zeros(1))[0][:, 0])
    crowding = wavelengths**2 / cell.tiling.lattice.area
    radiated = 0.008 * field**2 * crowding / np.sqrt((1 + below**2) / 2)
    absorbed = 0.2 * eps.imag / np.abs(eps)
    return float(np.max(below / 1.45 * 2 * radiated / (radiated + absorbed) ** 2))
