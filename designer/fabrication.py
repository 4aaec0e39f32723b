"""Devices as a fab makes them: the Jones maps of atoms with errors of size, angle and stack."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oamlink.channels.multiplexer import Multiplexer
from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog, open_cell
from oamlink.designer.geometry import Real, gap
from oamlink.designer.metasurface import Atoms, Metasurface, steepest_angle
from oamlink.designer.model import Model
from oamlink.designer.settings import Fabrication

TRUNCATION = 4.0  # standard deviations: 6e-5 of draws lie further out, and are moved in
_SMALLEST = 1 / 80  # of the period: an atom with a shorter side is taken as absent
_SIDES = np.array([1, 1, 0])  # of (length, width, angle)
_NODE_SPACING = (2.0, 0.06, 0.02)  # at most so many sigmas, thicknesses and wavelengths
_EXTRAPOLATION = 1.75  # node spacings from the middle one of three


def check_fabrication(catalog: Catalog, errors: Fabrication) -> None:
    """Refuse errors that this cell cannot have, or that its library cannot tell."""
    stack = {"height": errors.height_bias or errors.height_sigma}
    stack["spacer"] = errors.spacer_bias or errors.spacer_sigma
    if catalog.cell is None:
        for name in [name for name, given in {**stack, "missing": errors.missing}.items() if given]:
            raise InputError(
                f"an imported library has no data for the fabrication error '{name}': leave it "
                "out, or describe the stack in a cell file"
            )
        return
    for name, nominal in zip(stack, _thicknesses(catalog), strict=True):
        if stack[name] and not nominal:
            raise InputError("the cell has no spacer: leave out spacer_bias and spacer_sigma")
        sigma = getattr(errors, f"{name}_sigma")
        if stack[name] and nominal + getattr(errors, f"{name}_bias") <= 2 * TRUNCATION * sigma:
            raise InputError(
                f"the {name} is {show(nominal, 'length')}, and its errors could all but remove "
                f"it: keep {name}_sigma under an eighth of what {name}_bias leaves"
            )


class Foundry:
    """Makes devices from one design. Keep it between draws: it holds the solver's tables.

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
        self._tables: dict[tuple[float, float], Model] = {}
        if surface.atoms:
            check_fabrication(surface.catalog, errors)
            surface.catalog.check(wavelength, steepest_angle(surface.ports))
            _check_reach(surface.catalog, surface.atoms.shapes, errors)

    def draw(self, rng: np.random.Generator) -> Multiplexer:
        """One device. Equal generators give every variant of one size the same errors."""
        atoms, errors = self.surface.atoms, self.errors
        if atoms is None or errors.is_perfect:
            return self.surface.multiplexer(self.wavelength, self.workers)
        bias, height, spacer = _normal(rng, (3,))
        blend = list(self._blend(height * errors.height_sigma, spacer * errors.spacer_sigma))
        shapes = atoms.shapes + _SIDES * (errors.size_bias + bias * errors.size_bias_sigma)
        planes = [
            self._plane(shapes, index, blend, stream)
            for index, stream in zip(atoms.index, rng.spawn(len(atoms.index)), strict=True)
        ]
        return self.surface.mounted(np.stack(planes))

    def _plane(
        self,
        shapes: Real,
        index: NDArray[np.int32],
        blend: list[tuple[tuple[float, float], float]],
        rng: np.random.Generator,
    ) -> NDArray[np.complex64]:
        errors = self.errors
        absent = rng.random(index.shape, np.float32) < errors.missing
        if errors.size_sigma or errors.angle_sigma:
            sigmas = np.array([errors.size_sigma, errors.size_sigma, errors.angle_sigma])
            shapes = shapes[index.ravel()] + sigmas * _normal(rng, (index.size, 3))
            index = np.arange(index.size, dtype=np.int32).reshape(index.shape)
        smallest = _SMALLEST * self.surface.catalog.period
        absent |= (np.minimum(shapes[:, 0], shapes[:, 1]) < smallest)[index]
        shapes = np.maximum(shapes, [smallest, smallest, -np.inf])
        jones = sum(weight * self._solve(node, shapes) for node, weight in blend)
        maps: NDArray[np.complex64] = Atoms(shapes, index[None]).spread(np.asarray(jones))[0]
        if absent.any():
            bare = sum(weight * self._bare(node) for node, weight in blend)
            maps[:, :, absent] = np.asarray(bare)[..., None]
        return maps

    def _blend(self, height: float, spacer: float) -> Iterator[tuple[tuple[float, float], float]]:
        """Stacks and weights that interpolate this one: a parabola in each thickness, added."""
        weights = {(0.0, 0.0): -1.0}
        sigmas = self.errors.height_sigma, self.errors.spacer_sigma
        for axis, change in enumerate((height, spacer)):
            scales = sigmas[axis], _thicknesses(self.surface.catalog)[axis], self.wavelength
            spacing = min(np.multiply(_NODE_SPACING, scales))
            for offset, weight in _parabola(change, spacing):
                node = (0.0, offset) if axis else (offset, 0.0)
                weights[node] = weights.get(node, 0.0) + weight
        return ((node, weight) for node, weight in weights.items() if weight)

    def _catalog(self, node: tuple[float, float]) -> Catalog:
        catalog, errors = self.surface.catalog, self.errors
        changes = zip(
            ("atom.height", "layers.0.thickness"),
            _thicknesses(catalog),
            (errors.height_bias + node[0], errors.spacer_bias + node[1]),
            strict=True,
        )
        keys = {key: f"{float(size + change)!r} m" for key, size, change in changes if change}
        return open_cell(catalog.cell.replace(keys)) if catalog.cell and keys else catalog

    def _bare(self, node: tuple[float, float]) -> NDArray[Any]:
        bare = self._catalog(node).bare(self.wavelength)
        assert bare is not None  # a library refuses sizes so small, and missing atoms
        return np.asarray(bare)

    def _solve(self, node: tuple[float, float], shapes: Real) -> NDArray[Any]:
        """Direct solves where each draw has the same shapes, and otherwise a table."""
        errors, (length, width, angle) = self.errors, shapes.T
        if not (errors.size_sigma or errors.angle_sigma or errors.size_bias_sigma):
            return self._catalog(node).truth(length, width, angle, self.wavelength, self.workers)
        if node not in self._tables:
            self._tables[node] = self._table(self._catalog(node))
        return self._tables[node].jones(length, width, angle, self.wavelength)

    def _table(self, catalog: Catalog) -> Model:
        assert self.surface.atoms
        least, most = _extremes(self.surface.atoms.shapes, self.errors)
        span = max(least[..., :2].min(), _SMALLEST * catalog.period), most[..., :2].max()
        return catalog.table(self.wavelength, span, np.unique(most[..., 2]), self.workers)


def _extremes(shapes: Real, errors: Fabrication) -> tuple[Real, Real]:
    """The smallest and the largest that each shape can come out, by `[turn, shape]`."""
    reach = TRUNCATION * (errors.size_sigma + errors.size_bias_sigma) * _SIDES
    turns = TRUNCATION * errors.angle_sigma * np.linspace(-1, 1, 9)[:, None, None] * (1 - _SIDES)
    middle = shapes + errors.size_bias * _SIDES + turns
    return middle - reach, middle + reach


def _check_reach(catalog: Catalog, shapes: Real, errors: Fabrication) -> None:
    least, most = _extremes(shapes, errors)
    if catalog.cell is None:
        if not catalog.limits.allows(*np.concatenate([least, most]).T).all():
            raise InputError(
                f"errors of up to {TRUNCATION:g} sigma take atoms outside the imported library: "
                "make them smaller, or describe the stack in a cell file"
            )
    elif gap(catalog.period, *most.T).min() <= 0:
        raise InputError(
            f"errors of up to {TRUNCATION:g} sigma make atoms of "
            f"{show(shapes[:, :2].max(), 'length')} touch their neighbours, which the solver "
            "cannot model: make them smaller, or raise metasurface.min_gap"
        )


def _thicknesses(catalog: Catalog) -> tuple[float, float]:
    """The atoms' height and the spacer's thickness; 0 where there is none."""
    cell = catalog.cell
    return (cell.atom.height, cell.layers[0].thickness or 0.0) if cell else (0.0, 0.0)


def _normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Real:
    return np.clip(rng.standard_normal(shape), -TRUNCATION, TRUNCATION)


def _parabola(value: float, spacing: float) -> list[tuple[float, float]]:
    """Three multiples of `spacing`, as near zero as serves, and their Lagrange weights."""
    if not spacing:
        return [(0.0, 1.0)]
    middle = math.copysign(max(0, math.ceil(abs(value) / spacing - _EXTRAPOLATION)), value)
    t = value / spacing - middle
    weights = (t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2)
    return [((middle + step) * spacing + 0.0, weights[step + 1]) for step in (-1, 0, 1)]
