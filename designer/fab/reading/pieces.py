"""Atoms that are drawn as several polygons which overlap or meet, as a cross of two bars is."""

from dataclasses import replace

import numpy as np

from oamlink.core.errors import InputError
from oamlink.designer.cell.geometry import Points, distinct_rows
from oamlink.designer.fab.reading.outlines import Index, Outlines, pairs_of, region_of, rings_of
from oamlink.designer.fab.reading.polygons import Polygons
from oamlink.designer.fab.reading.sites import Frame, spot

_MOST_PIECES = 1000  # of one atom


def centres_of_wholes(polygons: Polygons, chosen: Index) -> Points:
    """The centroids of what a few of the polygons cover together."""
    import shapely  # type: ignore[import-untyped]

    regions = [region_of(polygons.corners(at)) for at in chosen.tolist()]
    wholes = shapely.get_parts(shapely.union_all(regions))
    return np.asarray(shapely.get_coordinates(shapely.centroid(wholes)).view(complex).ravel())


def merged(polygons: Polygons, frame: Frame, shifts: Points, turn: float) -> Polygons:
    """With the polygons of each site as one. Each plane's sites are moved by one of `shifts`.

    A refusal names a place as it was before the layout's `turn`.
    """
    m, n = frame.counts(polygons.place - shifts[polygons.plane])
    site = ((polygons.plane * (np.ptp(n) + 1)) + n - n.min()) * (np.ptp(m) + 1) + m - m.min()
    order = np.argsort(site, kind="stable")
    starts = np.flatnonzero(np.diff(site[order], prepend=-1))
    if len(starts) == len(site):
        return polygons
    counts, wholes = np.diff(starts, append=len(site)), polygons.only(order[starts])
    for count in np.unique(counts[counts > 1]).tolist():
        chosen = counts == count
        outlines, number, moved = _unions(
            polygons, order[starts[chosen, None] + np.arange(count)], turn
        )
        wholes.number[chosen] = len(wholes.outlines) + number
        wholes.place[chosen] += moved * np.exp(1j * wholes.angle[chosen])
        wholes = replace(wholes, outlines=wholes.outlines + outlines)
    return wholes


def _unions(polygons: Polygons, sites: Index, turn: float) -> tuple[Outlines, Index, Points]:
    """As `Outlines.of` gives the union of each row of polygons, in the axes of its first."""
    import shapely

    step, pieces = polygons.step / 100, polygons.only(sites)
    turns = pieces.angle - pieces.angle[:, :1]
    ways = (pieces.place - pieces.place[:, :1]) * np.exp(-1j * pieces.angle[:, :1])
    rows = np.hstack([pieces.number, np.rint(ways.view(float) / step), turns.round(9)])
    _, form = distinct_rows(rows[:, : 4 * _MOST_PIECES])
    unions = []
    for at in np.unique(form, return_index=True)[1].tolist():
        parts = zip(pieces.number[at], ways[at], np.exp(1j * turns[at]), strict=True)
        regions = [region_of(polygons.outlines[n] * spin + way) for n, way, spin in parts]
        # Growing the pieces a little closes the seams that rounding leaves between them.
        union = shapely.union_all(shapely.buffer(regions[:_MOST_PIECES], step, join_style="mitre"))
        if union.geom_type != "Polygon" or len(regions) > _MOST_PIECES:
            place = spot(pieces.place[at, 0] * np.exp(-1j * turn))
            raise InputError(
                f"{len(regions):,} polygons about {place} do not make one atom: "
                "the layout is on no lattice there, or its atoms have separate parts, which the "
                "solver cannot take"
            )
        outline, *holes = rings_of(shapely.buffer(union, -step, join_style="mitre"))
        cuts = [part for hole in holes for part in (outline[:1], hole, hole[:1])]
        unions.append(pairs_of(np.concatenate([outline, *cuts, outline[: bool(holes)]])))
    outlines, number, centres = Outlines.of(unions, polygons.step)
    return outlines, number[form], centres[form]
