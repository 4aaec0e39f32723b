"""Many polygons, of which each distinct one is held once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oamlink.designer.cell.geometry import Points, Real, area_of

Index = NDArray[np.intp]
_AT_ONCE = 2**19  # vertices


@dataclass(frozen=True, eq=False)
class Outlines:
    """Polygons about their centroids, numbered through `blocks[polygon, vertex]` in turn."""

    blocks: list[Points]

    @classmethod
    def of(cls, polygons: Sequence[NDArray[Any]], step: float) -> tuple[Self, Index, Points]:
        """The distinct ones among polygons `[vertex, xy]`, and each one's number and centroid.

        Copies differ only in place, to within a tenth of `step`. A polygon with no area has -1.
        """
        counts = np.fromiter(map(len, polygons), np.intp, len(polygons))
        numbers, centres = np.full(len(counts), -1), np.zeros(len(counts), complex)
        blocks: list[Points] = []
        for count in np.unique(counts[counts > 2]).tolist():
            chosen = np.flatnonzero(counts == count)
            starts, first, copy = _copies([polygons[at] for at in chosen.tolist()], step / 10)
            block = _stacked([polygons[at] for at in chosen[first].tolist()])
            block = np.round((block - block[:, :1]) * 10 / step) * step / 10
            area = area_of(block)
            is_real = np.abs(area) > step**2 / 4
            centroids = _first_moment(block) / np.where(is_real, area, 1)
            block = np.where(area[:, None] > 0, block, block[:, ::-1]) - centroids[:, None]
            own = sum(len(earlier) for earlier in blocks) + np.cumsum(is_real) - 1
            numbers[chosen] = np.where(is_real, own, -1)[copy]
            centres[chosen] = starts + centroids[copy]
            blocks.append(block[is_real])
        return cls(blocks), numbers, centres

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, number: int) -> Points:
        block = int(np.searchsorted(self._starts, number, "right")) - 1
        return np.asarray(self.blocks[block][number - self._starts[block]])

    def __add__(self, other: Self) -> Self:
        return type(self)([*self.blocks, *other.blocks])

    def only(self, numbers: Index) -> tuple[Self, Index]:
        """Those that are among `numbers`, and the same numbers as they count these."""
        is_used = np.bincount(numbers, minlength=len(self)) > 0
        masks = np.split(is_used, self._starts[1:-1])
        blocks = [block[mask] for block, mask in zip(self.blocks, masks, strict=True) if mask.any()]
        return type(self)(blocks), (np.cumsum(is_used) - 1)[numbers]

    @cached_property
    def _starts(self) -> Index:
        return np.cumsum([0, *map(len, self.blocks)])


def pairs_of(points: Points) -> NDArray[np.float64]:
    """Points x + iy as `[..., xy]`."""
    return np.stack([points.real, points.imag], axis=-1)


def triangles_of(polygons: Points) -> tuple[Real, Points, Points]:
    """The area of the triangle from the origin to each edge, and that edge's ends."""
    after = np.roll(polygons, -1, axis=-1)
    return (polygons.conj() * after).imag / 2, polygons, after


def region_of(outline: Points) -> Any:
    """A polygon as shapely's, with the holes to which cuts of no width lead."""
    import shapely  # type: ignore[import-untyped]

    drawn = shapely.polygons(pairs_of(outline))
    return shapely.make_valid(drawn, method="structure", keep_collapsed=False)


def rings_of(region: Any) -> list[Points]:
    """The outline of shapely's polygon, anticlockwise, and then its holes, clockwise."""
    import shapely

    rings = shapely.get_rings(shapely.orient_polygons(shapely.simplify(region, 1e-13)))
    return [shapely.get_coordinates(ring)[:-1].view(complex).ravel() for ring in rings]


def _stacked(polygons: Sequence[NDArray[Any]]) -> Points:
    return np.concatenate(polygons).view(complex).reshape(len(polygons), -1)


def _copies(polygons: Sequence[NDArray[Any]], step: float) -> tuple[Points, Index, Index]:
    """Each polygon's first vertex, the first polygon of each form, and each polygon's form."""
    count = len(polygons[0])
    weights = np.random.default_rng(0).integers(2**63, size=2 * count) | 1
    starts, digests, rows = [], [], max(_AT_ONCE // count, 1)
    for start in range(0, len(polygons), rows):
        block = _stacked(polygons[start : start + rows])
        starts.append(block[:, 0].copy())
        steps = np.rint((block - block[:, :1]).view(float) / step).astype(np.int64)
        digests.append(steps @ weights)  # of 64 bits, which two forms all but never share
    _, first, form = np.unique(np.concatenate(digests), return_index=True, return_inverse=True)
    return np.concatenate(starts), first, form


def _first_moment(polygons: Points) -> Points:
    areas, starts, ends = triangles_of(polygons)
    return np.asarray((areas * (starts + ends)).sum(axis=-1) / 3)
