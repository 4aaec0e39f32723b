"""Finding the lattice on which a layout's atoms stand, and each atom's site."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell.geometry import Points
from oamlink.designer.cell.lattice import Lattice
from oamlink.designer.fab.reading.outlines import Index, pairs_of

_SAMPLE, _NEIGHBOURS = 400, 16  # atoms from which the lattice is first guessed, and those of each
_FITTED = 20_000  # atoms, at most about, to which it is then fitted
_ALIKE = 0.2  # of the distance between neighbours: steps that differ by less count as one
_PLAY = 0.005  # of the period: an atom this far from its site is on it
_ROUNDED = 1e-9  # by which a hexagonal lattice's rows may be too far apart or too close


def spot(place: complex) -> str:
    """A place in a layout, for a message."""
    return f"({round(place.real * 1e6, 3) + 0:.10g}, {round(place.imag * 1e6, 3) + 0:.10g}) µm"


def central(places: Points) -> Index:
    """The numbers of some places that lie together, near the middle of all."""
    middle = complex(np.median(places.real), np.median(places.imag))
    distance = np.abs(places - places[np.argmin(np.abs(places - middle))])
    return np.argpartition(distance, min(_SAMPLE, len(places) - 1))[:_SAMPLE]


@dataclass(frozen=True)
class Frame:
    """The sites `origin + m along + n across`, for whole m and n. `along` is nearest to +x."""

    origin: complex
    along: complex
    across: complex

    @classmethod
    def guessed(cls, places: Points) -> Self | None:
        """From the commonest short steps between a few hundred places; None if all are in line."""
        places = np.unique(places.round(12))
        if len(places) < 3:
            return None
        tree = KDTree(pairs_of(places))
        distances, near = tree.query(tree.data, min(_NEIGHBOURS + 1, len(places)))
        steps, spacing = (places[near[:, 1:]] - places[:, None]).ravel(), np.median(distances[:, 1])
        first = _shortest_common(steps, spacing)
        aside = steps[np.abs(np.sin(np.angle(steps / first))) > 0.5]
        if not aside.size:
            return None
        second = _shortest_common(aside, spacing)
        second *= np.sign((second / first).real or 1)
        ways = [first, second, second - first][: 2 + (abs(second - first) < 1.15 * abs(second))]
        along, across, *_ = sorted(ways, key=lambda way: -abs(way.real) / abs(way))
        along *= np.sign(along.real)
        across *= np.sign((across / along).imag)
        across -= along * math.floor((across / along).real + 0.25)
        frame = cls(complex(places.mean()), complex(along), complex(across))
        return frame._moved_onto(places)

    def mirrored(self) -> Self:
        """The same sites with y negated."""
        along, across = self.along.conjugate(), -self.across.conjugate()
        return type(self)(self.origin.conjugate(), along, across + along * self.is_staggered)

    def counts(self, places: Points) -> tuple[Index, Index]:
        """The m and the n of the site that is nearest to each place."""
        m, n = self.coordinates(places)
        rows = np.rint(n)
        return np.rint(m + (n - rows) * self._stagger).astype(np.intp), rows.astype(np.intp)

    def misses(self, places: Points) -> Points:
        """The way from the nearest site to each place."""
        m, n = self.counts(places)
        return np.asarray(places - (self.origin + m * self.along + n * self.across))

    def fitted(self, places: Points, groups: Index | None = None) -> Self:
        """Fitted to ever wider circles of places, so that no site is miscounted.

        The places of one of the `groups`, other than 0, share an unknown way from their sites.
        """
        some = np.union1d(central(places), np.arange(0, len(places), len(places) // _FITTED + 1))
        groups = np.zeros(len(some), np.intp) if groups is None else groups[some]
        frame, places = self, places[some]
        distance, radius = np.abs(places - self.origin), 2 * abs(self.across)
        while radius < 2 * distance.max():
            radius *= 2
            frame = frame._fitted(places[distance < radius], groups[distance < radius])
        return frame._fitted(places, groups)._fitted(places, groups)

    def _fitted(self, places: Points, groups: Index) -> Self:
        misses = self.misses(places)
        own = np.abs(misses - shared(misses, groups))
        kept = own <= max(4 * np.median(own), _PLAY * abs(self.along)) if len(own) else own > 0
        misses, groups = misses[kept], groups[kept]
        terms = np.column_stack([np.ones(len(misses)), *self.counts(places[kept])])
        # What a group's mean says counts only where nothing else tells.
        rows = np.column_stack([c - 0.999 * shared(c, groups) for c in (*terms.T, misses)])
        change = np.linalg.lstsq(rows[:, :3], rows[:, 3])[0]
        return type(self)(*(np.array([self.origin, self.along, self.across]) + change).tolist())

    def _moved_onto(self, places: Points) -> Self:
        """With its origin on a site, by the mean phase of the places nearest to it."""
        near = places[np.argsort(np.abs(places - self.origin))[: _NEIGHBOURS + 1]]
        m, n = (
            np.angle(np.exp(2j * np.pi * c).sum()) / (2 * np.pi) for c in self.coordinates(near)
        )
        return replace(self, origin=self.origin + m * self.along + n * self.across)

    def coordinates(self, places: Points) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The m and the n of each place, which are whole on a site."""
        scaled, slant = (places - self.origin) / self.along, self.across / self.along
        n = scaled.imag / slant.imag
        return scaled.real - n * slant.real, n

    @property
    def is_staggered(self) -> bool:
        """Whether every second row is moved along, as on a hexagonal lattice."""
        return self._stagger > 0.25

    @property
    def _stagger(self) -> float:
        return (self.across / self.along).real


def _shortest_common(steps: Points, spacing: float) -> complex:
    """The shortest of the middles of those clusters of steps that many atoms have."""
    tree, found = KDTree(pairs_of(steps)), []
    tried = np.random.default_rng(0).permutation(steps)[:_SAMPLE]
    clusters = tree.query_ball_point(pairs_of(tried), _ALIKE * spacing)
    least = max(map(len, clusters)) / 2
    for cluster in (cluster for cluster in clusters if len(cluster) >= least):
        around = tree.query_ball_point(tree.data[cluster].mean(axis=0), 1.5 * _ALIKE * spacing)
        found.append(complex(*np.median(tree.data[around], axis=0)))
    return min(found, key=abs)


def shared(values: NDArray[np.generic], groups: Index) -> Points:
    """For each value, the mean of its group; or 0 in the group 0."""
    sums = (np.bincount(groups, part, 1) for part in (np.real(values), np.imag(values)))
    means = (next(sums) + 1j * next(sums)) / np.maximum(np.bincount(groups, minlength=1), 1)
    means[0] = 0
    return np.asarray(means[groups])


def play(frame: Frame, step: float) -> float:
    """How far an atom may be from its site, in a file whose grid has this step."""
    return max(_PLAY * min(abs(frame.along), abs(frame.across)), 1.5 * step)


def off_lattice(frame: Frame, places: Points, groups: Index, step: float) -> tuple[int, str] | None:
    """The number of the atom that is furthest off the lattice, with the rest of the sentence."""
    misses = frame.misses(places)
    distance = np.abs(misses - shared(misses, groups))
    is_off = distance > play(frame, step)
    if not is_off.any():
        return None
    worst, count = int(np.argmax(distance)), np.count_nonzero(is_off)
    others = f", and {count - 1:,} more of the {len(places):,} are off it too" * bool(count > 1)
    sides = " and ".join(show(abs(way), "length", 4) for way in (frame.along, frame.across))
    return worst, (
        f"lies {show(distance[worst], 'length', 3)} off the nearest lattice, whose steps are "
        f"{sides}{others}: keep each atom within {show(play(frame, step), 'length', 2)} of a site "
        "of one lattice, and put marks on another layer"
    )


def lattice_of(frame: Frame, places: Points, step: float, usual: Lattice, flip: int) -> Lattice:
    """The frame as one of oamlink's lattices, which is the `usual` one if that fits as well.

    `flip` is -1 if the frame is the mirror image of the file's.
    """
    columns, rows = (max(int(np.ptp(count)), 1) / 2 for count in frame.counts(places))
    period, slant, room = abs(frame.along), frame.across / frame.along, play(frame, step)
    pitch, is_staggered = period * slant.imag, frame.is_staggered
    is_hexagonal = abs(pitch - period * math.sqrt(0.75)) <= max(step, _ROUNDED)
    skew = abs(slant.real - is_staggered / 2) * period * rows
    if skew > room or (is_staggered and not is_hexagonal):
        raise InputError(
            f"its lattice has steps of {show(period, 'length', 5)} and "
            f"{show(abs(frame.across), 'length', 5)}, "
            f"{90 - abs(90 - np.angle(slant, deg=True)):.5g} "
            "deg apart: "
            "oamlink takes square, rectangular and hexagonal ones"
        )
    if abs(frame.along.imag) * max(columns, rows) > room:
        raise InputError(
            "its rows of atoms must run along x: add "
            f"{-flip * np.angle(frame.along, deg=True):.7g} deg to its `turn`, which is 0 if not "
            "given"
        )
    square = Lattice.of(round(period, 12), "hexagonal" if is_staggered else "square")
    for lattice in (usual, square):
        drift = abs(lattice.period - period) * columns, abs(lattice.row_step.imag - pitch) * rows
        if (
            bool(lattice.row_step.real) == is_staggered
            and max(drift[: 2 - is_staggered]) <= room / 2
        ):
            return lattice
    return square if is_staggered else Lattice.of((square.period, round(pitch, 12)))


def on_patch(frame: Frame, places: Points) -> tuple[Index, Index, tuple[int, int]]:
    """Each place's row and column in a patch of `Lattice.sites`, and that patch's shape.

    The patch's centre is the layout's origin if that is within a period of the atoms' middle, and
    else that middle. Empty rows and columns at the edges bring it as near as they can.
    """
    m, n = frame.counts(places)
    is_staggered = frame.is_staggered
    x = m + n * is_staggered / 2
    ends = np.array([x.min(), x.max()])
    middle = np.array([ends.mean(), (n.min() + n.max()) / 2])
    origin_m, origin_n = frame.coordinates(np.zeros(1, complex))
    origin = np.array([origin_m[0] + origin_n[0] * is_staggered / 2, origin_n[0]])
    axis = origin if np.abs(origin - middle).max() <= 1 else middle
    patches = []
    for low, high in product(n.min() - np.arange(4), n.max() + np.arange(4)):
        shift = low % 2 * is_staggered / 2  # of the first row, from which every second is moved
        first, last = np.floor(ends - shift).astype(int)
        for left, right in product(first - np.arange(4), last + np.arange(4)):
            miss = np.abs([(left + right) / 2 + shift, (low + high) / 2] - axis).sum()
            shape = int(high - low + 1), int(right - left + 1)
            patches.append((round(miss, 1), math.prod(shape), shape, low, left + shift))
    *_, shape, low, left = min(patches)
    return n - low, np.floor(x - left).astype(np.intp), shape
