"""Finding atoms: the genetic algorithm over a model's lengths, widths and angles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.fitness import Target, Wish, score
from oamlink.designer.genetic import Evolution, Genes, evolve
from oamlink.designer.geometry import Jones, Real
from oamlink.designer.model import Model, check_span
from oamlink.designer.settings import MetasurfaceSettings

MAX_WISHES = 256
_RESTARTS = 4  # a lone population has no neighbours to learn from, and may settle on a lesser peak
_BATCH = 500_000  # individuals times wavelengths that evolve at once


@dataclass(frozen=True, eq=False)
class Found:
    """The best atom for each target: `shapes[target]` is (length, width, angle).

    `jones[target, wavelength]` and `fitness` are the model's opinion. `best` and `mean` are each
    population's fitness by `[generation, target]`, NaN once its search has stopped.
    """

    shapes: Real
    jones: Jones
    fitness: Real
    best: Real
    mean: Real
    evaluated: int


def fits_cell(
    period: float, min_gap: float, length: ArrayLike, width: ArrayLike, angle: ArrayLike
) -> NDArray[np.bool_]:
    """Which atoms keep half of `min_gap` from their cell's edge, and so clear any neighbour."""
    return np.asarray(np.maximum(*extents(length, width, angle)) <= (period - min_gap) * (1 + 1e-9))


def extents(length: ArrayLike, width: ArrayLike, angle: ArrayLike) -> tuple[Real, Real]:
    """The size of atoms along x and along y."""
    cos, sin = np.abs(np.cos(angle)), np.abs(np.sin(angle))
    return cos * length + sin * width, sin * length + cos * width


class Space:
    """Every atom that may be made, with a memory of those that the model has been asked about.

    Angles run from 0 to 45 degrees. Other angles repeat those atoms with length and width
    swapped, or mirror them, which no fitness here can tell apart.
    """

    def __init__(self, model: Model, wavelengths: ArrayLike, settings: MetasurfaceSettings) -> None:
        self.model, self.settings, self.wavelengths = model, settings, np.ravel(wavelengths)
        limits, step = model.limits, settings.search.angle_step
        check_span("wavelength", self.wavelengths, limits.wavelength)
        angles = step * np.arange(int(np.pi / 4 / step + 1e-9) + 1 if limits.rotates else 1)
        least = settings.min_feature * (1 - 1e-9)
        self.axes = (*(sizes[sizes >= least] for sizes in (limits.lengths, limits.widths)), angles)
        self.alleles = tuple(len(axis) for axis in self.axes)
        if not all(self.alleles):
            raise self._no_atom()
        self._rows = np.zeros(np.prod(self.alleles), np.int32)  # 0: not yet asked; 1: not allowed
        self._keys = np.zeros(0, np.int32)
        self._jones = np.zeros((2, len(self.wavelengths), 2, 2), np.complex64)

    @property
    def known(self) -> NDArray[np.complex64]:
        """The Jones matrices `[atom, wavelength]` of all atoms evaluated so far."""
        return self._jones[2:]

    def shapes(self, genes: Any) -> Real:
        """(length, width, angle) along a last axis."""
        return np.stack([axis[gene] for axis, gene in zip(self.axes, genes, strict=True)], -1)

    def look_up(self, genes: Genes) -> tuple[NDArray[np.complex64], NDArray[np.bool_]]:
        """The Jones matrices `[..., wavelength]` of these atoms, and which are allowed."""
        keys = (genes[0] * self.alleles[1] + genes[1]) * self.alleles[2] + genes[2]
        if (new := np.unique(keys[self._rows.take(keys) == 0])).size:
            self._evaluate(new)
        rows = self._rows.take(keys)
        return self._jones.take(rows, axis=0), rows > 1

    def best_known(self, targets: Sequence[Target]) -> tuple[Any, ...]:
        """The genes of the fittest atom that any population has tried, for one row of targets."""
        best = score(self.known[None], targets, self.settings.fitness).argmax()
        return np.unravel_index(self._keys[best], self.alleles)

    def _evaluate(self, keys: NDArray[Any]) -> None:
        shapes, limits = self.shapes(np.unravel_index(keys, self.alleles)).T, self.model.limits
        allowed = limits.allows(*shapes) & fits_cell(limits.period, self.settings.min_gap, *shapes)
        self._rows[keys] = np.where(allowed, len(self._jones) + np.cumsum(allowed) - 1, 1)
        if allowed.any():
            length, width, angle = shapes[:, allowed, None]
            jones = self.model.jones(length, width, angle, self.wavelengths)
            self._jones = np.concatenate([self._jones, jones], dtype=np.complex64)
            self._keys = np.concatenate([self._keys, keys[allowed]])
        elif not len(self.known):
            raise self._no_atom()

    def _no_atom(self) -> InputError:
        feature, gap = (
            show(v, "length") for v in (self.settings.min_feature, self.settings.min_gap)
        )
        return InputError(
            f"the cell has no atoms with sides of at least {feature} and gaps of at least {gap}: "
            "lower metasurface.min_feature or min_gap"
        )


def search(space: Space, targets: Sequence[Target], rng: np.random.Generator) -> Found:
    """Evolve one population for each row of `targets`, which hold one entry per wavelength."""
    settings = space.settings
    count = max((len(phase) for target in targets for phase in target.phases().values()), default=1)
    size = max(1, _BATCH // (settings.search.population * len(targets)))
    batches = np.split(np.arange(count), range(size, count, size))
    runs = [_evolve(space, _rows(targets, rows), len(rows), rng) for rows in batches]
    genes = np.concatenate([run.genes for run in runs], axis=1)
    jones, allowed = space.look_up(genes)
    if not allowed.all():
        raise InputError("too few atoms are allowed to find one: raise search.population")
    best, mean = (
        _side_by_side([run.best for run in runs]),
        _side_by_side([run.mean for run in runs]),
    )
    shapes, final = space.shapes(genes), np.nanmax(best, axis=0)
    return Found(shapes, jones.astype(complex), final, best, mean, len(space.known))


def _evolve(
    space: Space, targets: Sequence[Target], count: int, rng: np.random.Generator
) -> Evolution:
    def fitness(genes: Genes, rows: NDArray[np.intp]) -> NDArray[Any]:
        jones, allowed = space.look_up(genes)
        merit = score(jones, _rows(targets, rows), space.settings.fitness)
        return np.where(allowed, merit + 1e-12, 0)  # the worst atom beats one that is not allowed

    def immigrant(row: int) -> tuple[Any, ...]:
        return space.best_known(_rows(targets, np.array([row])))

    return evolve(fitness, space.alleles, count, space.settings.search, rng, immigrant)


def _rows(targets: Sequence[Target], rows: NDArray[np.intp]) -> list[Target]:
    return [target.rows(rows) for target in targets]


def find_atom(
    model: Model,
    wishes: Wish | Sequence[Wish],
    settings: MetasurfaceSettings | None = None,
    seed: int = 1,
) -> Found:
    """The one atom that best meets a wish, or several wishes over a band."""
    wishes = [wishes] if isinstance(wishes, Wish) else wishes
    if not 1 <= len(wishes) <= MAX_WISHES:
        raise InputError(f"{len(wishes)} wishes will not do: give from 1 to {MAX_WISHES}")
    space = Space(model, [wish.wavelength for wish in wishes], settings or MetasurfaceSettings())
    targets, rng = [Target.of(wish) for wish in wishes], np.random.default_rng(seed)
    tries = [search(space, targets, rng) for _ in range(_RESTARTS)]
    return replace(max(tries, key=lambda found: found.fitness[0]), evaluated=len(space.known))


def _side_by_side(histories: list[Real]) -> Real:
    longest = max(len(history) for history in histories)
    padded = [np.pad(h, ((0, longest - len(h)), (0, 0)), constant_values=np.nan) for h in histories]
    return np.concatenate(padded, axis=1)
