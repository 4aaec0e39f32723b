"""Devices as a fab makes them: the Jones maps of atoms with errors of size, angle and stack."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from oamlink.channels.multiplexer import Multiplexer
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell.geometry import Geometry, Jones, Real, rotate, stack_atoms, unturned
from oamlink.designer.cell.model import Model
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.fab.expansion import SOLVED_SIGMAS, Rows, SizeExpansion
from oamlink.designer.fab.process import check_keys, made_catalog, process_base
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.fab.size_table import SizeTable
from oamlink.designer.fab.spreads import (
    SIGMAS_APART,
    TRUNCATION,
    Stack,
    parabola,
    spreads_of,
    stacks_for,
)
from oamlink.designer.surface.metasurface import VACANT, Metasurface, steepest_angle

_SMALLEST = 1 / 80  # of the period: an atom with a shorter side is taken as absent
_CHUNK = 8192  # atoms at a time, which stay in the processor's cache
_MANY_ATOMS = 1000
_ALL = slice(None)


def check_fabrication(catalog: Catalog, errors: Fabrication, wavelength: float) -> None:
    """Refuse errors that this cell cannot have, or that its library cannot tell."""
    base = process_base(catalog, errors)
    check_keys(base, errors)
    list(spreads_of(base.cell, errors, wavelength))
    SizeTable.of(errors)
    made_catalog(base, errors)


class FabricationModel:
    """Makes devices from one design. Keep it between draws: it holds the solver's results.

    An atom's Jones matrix is the sum of two parts. The first follows its own random size and
    angle: a table of unrotated atoms on the mean stack, turned. The second is what that leaves
    out, the lattice's effect on a turned atom and this device's stack. It is small and smooth, so
    it is interpolated between direct solves of the drawn atoms, at a few biases and stacks.

    No table can hold atoms of many sizes. Their first part is a `SizeExpansion` of each drawn atom.

    A surface with no atoms has no errors.
    """

    def __init__(
        self,
        surface: Metasurface,
        wavelength: float,
        errors: Fabrication,
        workers: Workers = SERIAL,
    ) -> None:
        self.surface, self.wavelength = surface, wavelength
        self.errors, self.workers = errors, workers
        self._remainders: dict[tuple[float, Stack], Jones] = {}
        self._bares: dict[Stack, Jones | None] = {}
        if surface.atoms:
            self._base = process_base(surface.catalog, errors)
            check_keys(self._base, errors)
            self._spreads = list(spreads_of(self._base.cell, errors, wavelength))
            self._shape = self._base.tiling.shape
            self._smallest = _SMALLEST * self._base.tiling.lattice.shortest
            self._mean = SizeTable.of(errors).as_made(self._shape, surface.atoms.shapes)
            _check_reach(self._catalog(()), self._mean, errors, self._uses_table)

    def draw(self, rng: np.random.Generator) -> Multiplexer:
        """Make one device. Equal generators give every variant of one size the same errors."""
        placed, errors = self.surface.atoms, self.errors
        if placed is None or errors.is_perfect:
            return self.surface.multiplexer(self.wavelength, self.workers)
        sigmas = [errors.size_bias_sigma, *(spread.sigma for spread in self._spreads)]
        bias, *changes = (_normal(rng, (len(sigmas),)) * sigmas).tolist()
        stacks = stacks_for(self._spreads, changes)
        remainder: Any = sum(
            share * weight * self._remainder(near, stack)
            for near, share in parabola(bias, SIGMAS_APART * errors.size_bias_sigma)
            for stack, weight in stacks.items()
        )
        atoms, sites = self._biased(bias), placed.index.ravel()
        alike = self._tabled(atoms) + remainder
        maps = np.empty((2, 2, len(sites)), np.complex64)
        for start in range(0, len(sites), _CHUNK):
            index = sites[start : start + _CHUNK]
            absent, made = rng.random(len(index), np.float32) < errors.missing, atoms[index]
            absent |= index == VACANT
            if errors.size_sigma or errors.angle_sigma:
                scatter = [*errors.size_sigma * self._shape.size_mask[:-1], errors.angle_sigma]
                made += _normal(rng, made.shape) * scatter
                jones = self._tabled(made, index) + remainder[index]
            else:
                jones = alike[index]
            if self._shape.has_few_sizes:
                made = self._shape.constrain(made)
                absent |= np.minimum(made[:, 0], made[:, 1]) < self._smallest
            if absent.any():
                jones[absent] = sum(weight * self._bare(stack) for stack, weight in stacks.items())
            maps[..., start : start + _CHUNK] = jones.transpose(1, 2, 0)
        return self.surface.mounted(np.moveaxis(maps.reshape(2, 2, *placed.index.shape), 2, 0))

    @property
    def largest_bias(self) -> float:
        """The furthest that the errors which all devices share move a face, in metres."""
        assert self.surface.atoms
        errors, drawn, made = self.errors, self.surface.catalog.cell, self._catalog(()).cell
        if errors.cell or errors.material or not (drawn and made):
            return np.inf
        moves = [
            np.abs(self._mean - self.surface.atoms.shapes).max(),
            made.atom.corner_radius - drawn.atom.corner_radius,
            made.atom.flare - drawn.atom.flare,
            errors.index_bias * drawn.atom.height,
            *(errors.height_bias, errors.spacer_bias, errors.etch_error, errors.etch_lag),
        ]
        return float(np.abs(moves).max())

    def mean_surface(self) -> Metasurface:
        """The surface with only the errors that all devices share, and one floor for all atoms."""
        assert self.surface.atoms
        atoms = replace(self.surface.atoms, shapes=self._solvable(self._mean))
        made = made_catalog(self._base, self.errors)
        return self.surface.with_atoms(Catalog(made.source, made.saved), atoms)

    def _biased(self, bias: float) -> Geometry:
        return self._shape.grown(self._mean, bias)

    def _solvable(self, atoms: Geometry) -> Geometry:
        """The atoms with sides that can be solved; those that are too small count as missing."""
        least = np.where(self._shape.size_mask, self._smallest, -np.inf)
        return self._shape.constrain(np.maximum(atoms, least))

    @property
    def _uses_table(self) -> bool:
        errors = self.errors
        shared = errors.size_bias_sigma * self._shape.has_few_sizes
        return any((errors.size_sigma, shared, errors.angle_sigma))

    def _tabled(self, atoms: Geometry, drawn: Rows = _ALL) -> Jones:
        """The first part, for these atoms, which are what became of the `drawn` ones."""
        if not self._uses_table:
            return np.zeros((*atoms.shape[:-1], 2, 2), complex)
        if self._shape.has_few_sizes:
            own = self._table.jones_of(unturned(self._solvable(atoms)), self.wavelength)
        else:
            own = self._expansion.own_jones(self._shape.constrain(atoms), drawn)
        return rotate(own, atoms[..., -1])

    @cached_property
    def _expansion(self) -> SizeExpansion:
        truth = self._catalog(()).solved(self.workers)
        return SizeExpansion(truth, self.wavelength, self._biased(0.0), self.errors.size_sigma)

    @cached_property
    def _table(self) -> Model:
        """The table spans all that the cell's atoms can become, so that its designs share one."""
        limits = self._catalog(()).limits
        sides = np.append(self._mean[:, :-1], np.add(limits.size_span, self.errors.size_bias))
        squares = stack_atoms(sides, sides)
        least, most = _extremes(self._shape, squares, self.errors, self.errors.size_sigma)
        step = limits.period / 10  # rounded outwards, so that a sweep of the errors shares it too
        ends = step * np.array([least[:, 0].min() // step, np.ceil(most[:, 0].max() / step)])
        widest = limits.tiling.lattice.longest - limits.min_gap - max(limits.tiling.flare, 0)
        low, high = np.clip(ends, self._smallest, widest).tolist()
        return self._catalog(()).table(self.wavelength, (low, high), self.workers)

    def _remainder(self, bias: float, stack: Stack) -> Jones:
        if (bias, stack) not in self._remainders:
            atoms, truth = self._biased(bias), self._catalog(stack).truth_of
            remainder = np.zeros((len(atoms), 2, 2), complex)
            rest = np.ones(len(atoms), bool)
            # The truth of so many unturned atoms is itself a table like ours. What the two tables
            # differ by on the mean device is kept, so that a vanishing error changes nothing.
            is_table = self._shape.has_few_sizes and len(atoms) > _MANY_ATOMS
            if bias and self._uses_table and not (stack or self.errors.etch_lag) and is_table:
                remainder, rest = self._remainder(0.0, stack).copy(), atoms[:, -1] != 0
            if (atoms := atoms[rest]).size:
                solved = truth(self._solvable(atoms), self.wavelength, self.workers)
                remainder[rest] = solved - self._tabled(atoms)
            self._remainders[bias, stack] = remainder
        return self._remainders[bias, stack]

    def _bare(self, stack: Stack) -> Jones:
        if stack not in self._bares:
            self._bares[stack] = self._catalog(stack).bare(self.wavelength)
        return np.asarray(self._bares[stack])

    def _catalog(self, stack: Stack) -> Catalog:
        """The atoms on this stack, at the angle at which they are lit."""
        made = made_catalog(self._base, self.errors.model_copy(update=dict(stack)))
        incidence = self.surface.assembled.incidence
        made.check(self.wavelength, incidence + steepest_angle(self.surface.ports))
        return made.at_incidence(incidence, self.wavelength)


def _extremes(
    shape: Shape, atoms: Geometry, errors: Fabrication, size_sigma: float
) -> tuple[Real, Real]:
    """The smallest and the largest that each atom can come out."""
    reach = TRUNCATION * (size_sigma + errors.size_bias_sigma)
    return shape.grown(atoms, -reach), shape.grown(atoms, reach)


def _check_reach(catalog: Catalog, atoms: Geometry, errors: Fabrication, is_tabled: bool) -> None:
    tiling, shape = catalog.tiling, catalog.tiling.shape
    least, most = _extremes(shape, atoms, errors, errors.size_sigma)
    if catalog.cell is None:
        if not catalog.limits.contains(np.concatenate([least, most])).all():
            raise InputError(
                f"size errors of up to {TRUNCATION:g} sigma take atoms outside the imported "
                "library: make them smaller, or describe the stack in a cell file"
            )
        return
    if shape.has_few_sizes:
        turned = tiling.gap(_extremes(shape, atoms, errors, 0.0)[1]).min()
        tabled = tiling.gap(unturned(most)).min()  # the table holds unturned atoms
        touch = turned <= 0 or (is_tabled and tabled < catalog.limits.min_gap * (1 - 1e-9))
    else:
        ends = np.concatenate(
            _extremes(shape, atoms, errors, SOLVED_SIGMAS * errors.size_sigma / TRUNCATION)
        )
        if not (tiling.is_atom(ends) & (shape.smallest_opening(ends) > 0)).all():
            raise InputError(
                "size errors remove the thinnest parts of atoms, or close their holes: make them "
                "smaller, or raise metasurface.min_feature and min_gap"
            )
        touch = tiling.gap(ends).min() <= 0
    if touch:
        raise InputError(
            f"with the walls and the size errors of up to {TRUNCATION:g} sigma, atoms of "
            f"{show((tiling.widest(most) * shape.size_mask).max(), 'length')} all but touch their "
            "neighbours, which the solver cannot model: make the errors smaller, raise "
            "metasurface.min_gap, or give fabrication.compensate"
        )


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Real:
    return np.clip(rng.standard_normal(shape), -TRUNCATION, TRUNCATION)
