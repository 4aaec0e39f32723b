"""The sizes that are made of those that are drawn, and the other way round."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.tables import read_table
from oamlink.core.units import show
from oamlink.designer.cell.geometry import Geometry, Real
from oamlink.designer.cell.model import within
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.fab.settings import Fabrication

_DRAWN = ("drawn", "drawn size", "design", "designed", "nominal", "layout", "target", "mask")
_MADE = ("made", "made size", "measured", "sem", "actual", "fabricated", "printed", "cd")


@dataclass(frozen=True, eq=False)
class SizeTable:
    """A part that is `drawn` so wide is `made` so wide. Straight lines join the rows.

    A hole or a notch loses what a part of its own size would gain.
    """

    drawn: Real
    made: Real

    @classmethod
    def of(cls, process: Fabrication) -> Self:
        """That of `size_table`, with `size_bias` added. Sizes that repeat are averaged."""
        given = process.size_table
        if given is None:
            return cls(np.array([0.0, 1.0]), np.array([0.0, 1.0]) + process.size_bias)
        pairs = _read(given) if isinstance(given, Path) else np.array(given)
        drawn, row = np.unique(pairs[:, 0].round(15), return_inverse=True)
        made = np.bincount(row, pairs[:, 1]) / np.bincount(row)
        if len(drawn) < 2 or drawn[0] <= 0 or made.min() <= 0:
            raise InputError("fabrication.size_table needs two or more drawn sizes, all above 0")
        if (falls := np.flatnonzero(np.diff(made) <= 0)).size:
            first, second = (show(size, "length") for size in drawn[falls[0] : falls[0] + 2])
            raise InputError(
                f"in fabrication.size_table, {second} comes out no larger than {first}: the made "
                "sizes must rise with the drawn ones, so correct or leave out one of those rows"
            )
        return cls(drawn, made + process.size_bias)

    def as_made(self, shape: Shape, atoms: Geometry) -> Geometry:
        """What becomes of these drawn atoms."""
        return self._mapped(shape, atoms, backwards=False)

    def to_draw(self, shape: Shape, atoms: Geometry) -> Geometry:
        """The atoms to draw, so that these are made."""
        return self._mapped(shape, atoms, backwards=True)

    def made_of(self, rate: float) -> Real:
        """The made column, for a size that changes at this `rate` of `Shape.growth`."""
        return self.drawn + rate * (self.made - self.drawn)

    def _mapped(self, shape: Shape, atoms: Geometry, backwards: bool) -> Geometry:
        rates, found = shape.grown(atoms, 1.0) - atoms, atoms.copy()
        for rate in set(np.unique(rates.round(6)).tolist()) - {0.0}:
            given, wanted = (self.drawn, self.made_of(rate))[:: -1 if backwards else 1]
            sizes = atoms[chosen := rates.round(6) == rate]
            if (outside := sizes[~within(sizes, (given[0], given[-1]))]).size:
                low, high = (show(size, "length") for size in given[[0, -1]])
                raise InputError(
                    f"a size of {show(outside[0], 'length')} is outside fabrication.size_table, "
                    f"whose {'made' if backwards else 'drawn'} sizes run from {low} to {high}: "
                    "add a row, or design with `compensate`, which stays within the table"
                )
            found[chosen] += np.interp(sizes, given, wanted - given)
        return found.round(15) if (found != atoms).any() else atoms


def _read(path: Path) -> Real:
    """The rows (drawn, made). An atom that did not come out has no made size, and is left out."""
    table = read_table(path)
    drawn, made = table.column(*_DRAWN), table.column(*_MADE)
    pairs = np.column_stack(
        [
            drawn.numbers() * drawn.scale("length", made.unit),
            made.numbers(gaps=True) * made.scale("length", drawn.unit),
        ]
    )
    return np.asarray(pairs[np.isfinite(pairs[:, 1])])
