"""Which shape each outline of a layout has, and with which sizes and angle."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from oamlink.core.errors import InputError
from oamlink.designer.cell.geometry import QUARTER_TURN, Geometry, Points, Real, stack_atoms
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.shapes.drawn import Drawn
from oamlink.designer.fab.reading.outlines import (
    Index,
    Outlines,
    pairs_of,
    region_of,
    rings_of,
    triangles_of,
)

MOST_DRAWN = 20_000  # outlines of no known shape, each of which needs a solve of its own
ANGLE_STEP = np.radians(0.05)
_SIZE_STEP = 1e-9  # the coarsest to which sizes are rounded
_EDGE, _AREA = 0.01, 1e-3  # of an atom's size and of its area: what a shape may miss it by
_SQUARE = 1 / 60  # the integral of z^4 over a square, in its area cubed
_DIRECTIONS = np.exp(1j * np.pi * np.arange(6) / 6)
_ROUNDS, _AT_ONCE = 8, 2**16


def recognised(outlines: Outlines, shapes: Sequence[Shape], step: float) -> tuple[Index, Geometry]:
    """For each outline, the number of the first shape that has it, or -1; and its row there.

    The shapes have a length and a width. These are chosen to give the outline's second moments.
    """
    found = [_recognised(part, shapes, step) for part in _parts(outlines)]
    kinds, atoms = zip(*found, strict=True)
    return np.concatenate(kinds), np.concatenate(atoms)


def is_centred(outlines: Outlines, step: float) -> NDArray[np.bool_]:
    """Which outlines have their centroid in their middle, so that it must be their site."""
    points = map(pairs_of, _parts(outlines))
    return np.concatenate([np.abs(p.min(1) + p.max(1)).max(1) <= 2 * step for p in points])


def drawn_atoms(polygons: Sequence[Points]) -> tuple[Shape, Geometry]:
    """A shape that holds these outlines about their sites, and their rows in it."""
    if len(polygons) > MOST_DRAWN:
        raise InputError(
            f"it has {len(polygons):,} distinct outlines of no shape that oamlink knows, and the "
            f"limit is {MOST_DRAWN:,}: give a table of atoms, or turn atoms by their references"
        )
    rings = [rings_of(region_of(polygon)) for polygon in polygons]
    angles = np.array([_angle_of_edges(own[0]) for own in rings])
    turned = [
        [ring * np.exp(-1j * a) for ring in own] for own, a in zip(rings, angles, strict=True)
    ]
    shape = Drawn.of(turned)
    return shape, shape.as_drawn(angles)


def _parts(outlines: Outlines) -> Iterator[Points]:
    for block in outlines.blocks:
        yield from np.array_split(block, min(block.size // _AT_ONCE + 1, len(block)))


def _recognised(polygons: Points, shapes: Sequence[Shape], step: float) -> tuple[Index, Geometry]:
    angle = _axis(polygons)
    own = polygons * np.exp(-1j * angle[:, None])
    area, spreads = _spreads(own)
    along = (own[..., None] * _DIRECTIONS.conj()).real
    reach, room = np.stack([along.max(1), -along.min(1)]), np.maximum(_EDGE * area**0.5, step)
    kinds, sizes = np.full(len(own), -1), np.sqrt(12) * spreads
    for number, shape in enumerate(shapes):
        if not (left := np.flatnonzero(kinds < 0)).size:
            break
        atoms, own_area = _with_spreads(shape, spreads[left])
        fits = np.abs(reach[:, left] - shape.extent(atoms, _DIRECTIONS)).max((0, 2)) <= room[left]
        fits &= np.abs(own_area - area[left]) <= _AREA * area[left] + step**2
        fits &= (np.ptp(spreads[left], axis=1) <= step / 3) | (not shape.has_one_size)
        kinds[left[fits]], sizes[left[fits]] = number, atoms[fits, :2]
    rounding = min(step, _SIZE_STEP)
    length, width = (np.round(sizes.T / rounding) * rounding).round(15)
    return kinds, stack_atoms(length, width, angle)


def _axis(polygons: Points) -> Real:
    """The angle of an axis of symmetry, within 45 degrees of x.

    The integral of z^2 tells it for a long outline, and that of z^4 for a nearly square one.
    """
    areas, a, b = triangles_of(polygons)
    squares, both = a * a + b * b, a * b
    second = (areas * (squares + both)).sum(axis=1) / 6
    fourth = (areas * (squares * (squares + both) - both * both)).sum(axis=1) / 15
    area = areas.sum(axis=1)
    is_square = np.abs(second) * area < np.minimum(np.abs(fourth), _SQUARE * area**3)
    return np.asarray(np.angle(np.where(is_square, -fourth, second**2)) / 4)


def _spreads(polygons: Points) -> tuple[Real, Real]:
    """Each polygon's area, and the RMS x and y of its points as `[polygon, xy]`."""
    areas, *ends = triangles_of(polygons)
    parts = ((np.real(ends)), np.imag(ends))
    moments = np.column_stack([(areas * (a * a + a * b + b * b)).sum(axis=1) for a, b in parts])
    area = areas.sum(axis=1)
    return area, np.sqrt(np.abs(moments / (6 * area[:, None])))


def _with_spreads(shape: Shape, spreads: Real) -> tuple[Geometry, Real]:
    """The shape's unturned atoms that have these spreads, and their areas."""
    sizes = np.sqrt(12) * spreads
    for _ in range(_ROUNDS):
        atoms = shape.constrain(stack_atoms(*sizes.T))
        area, own = _spreads(shape.polygons(atoms))
        if np.abs(atoms[:, :2] * spreads / own / sizes - 1).max() < 1e-5:
            break
        sizes = atoms[:, :2] * spreads / own
    return atoms, area


def _angle_of_edges(outline: Points) -> float:
    """The angle that makes most edges run along x and y, as the solver cuts; 0 if none does."""
    edges = np.roll(outline, -1) - outline
    mean = np.sum(edges**4 / np.abs(edges) ** 2) / np.sum(np.abs(edges) ** 2)
    steps = round(np.angle(mean) / 4 / ANGLE_STEP) if abs(mean) > 0.7 else 0
    return float(steps * ANGLE_STEP)


def tidied(shape: Shape, atoms: Geometry) -> Geometry:
    """The same atoms at round angles, and within 45 degrees of x if exchanging sides allows it."""
    atoms = atoms.copy()
    if shape.sides_exchangeable:
        quarters = np.ceil(atoms[:, -1] / QUARTER_TURN - 0.5 - 1e-4)
        atoms = np.where(quarters[:, None] % 2 == 1, shape.exchanged(atoms), atoms)
        atoms[:, -1] -= quarters * QUARTER_TURN
    atoms[:, -1] = np.round(atoms[:, -1] / ANGLE_STEP) * ANGLE_STEP * (not shape.is_round) + 0.0
    return atoms
