"""A shape repeated on a lattice: the room between its atoms, and which atoms are equivalent."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell.geometry import (
    QUARTER_TURN,
    Geometry,
    Jones,
    Real,
    rotate,
    turned_atoms,
)
from oamlink.designer.cell.lattice import Lattice
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.shapes.rectangle import RECTANGLE

_SMALLEST = 1e-4  # of the period: the least side and the least gap that count as more than none


@dataclass(frozen=True)
class Tiling:
    """Identical atoms of one `shape` on a `lattice`, lit at `incidence` in the x-z plane.

    Solvers and networks take their symmetries from here. In its own axes an atom's Jones matrix
    is the same after a `turn`. If the shape has a mirror, negating the angle negates the cross
    terms. If its sides are exchangeable, exchanging them is a quarter turn. Atoms that these rules
    relate are twins, and only one of them needs to be solved.

    An atom's sizes are those of its top. At its foot it has grown by `flare`.
    """

    shape: Shape
    lattice: Lattice
    incidence: float = 0.0
    flare: float = 0.0

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """What `to_dict` wrote. Files of format 1 have only a period: they hold rectangles."""
        period = tuple(data["period"]) if isinstance(data["period"], list) else data["period"]
        shape = Shape.from_dict(data["shape"]) if "shape" in data else RECTANGLE
        lattice = Lattice.of(period, data.get("lattice", "square"))
        return cls(shape, lattice, flare=data.get("flare", 0.0))

    def to_dict(self) -> dict[str, Any]:
        """The shape and the lattice, as JSON holds them."""
        period, kind = self.lattice.keys
        sloped = {"flare": self.flare} if self.flare else {}
        return {"shape": self.shape.to_dict(), "period": period, "lattice": kind, **sloped}

    @property
    def order(self) -> int:
        """How many turns in a full circle leave the lattice and the light as they were."""
        return 1 if self.incidence else self.lattice.order

    @property
    def turn(self) -> float:
        """The smallest of those turns, in radians."""
        return 2 * np.pi / self.order

    @property
    def widest_angle(self) -> float:
        """Every atom has a twin whose angle lies between 0 and this."""
        if self.shape.is_round:
            return 0.0
        return self.turn / 2 if self.shape.has_mirror else self.turn

    @property
    def exchange_angle(self) -> float:
        """What exchanging an atom's sides adds to its angle: a quarter turn, less whole `turn`s."""
        return 0.0 if self.order == 4 else QUARTER_TURN % self.turn

    @property
    def exchange_swaps_axes(self) -> bool:
        """Whether y light sees an unturned atom as x light sees it with its sides exchanged."""
        quarter_turn = self.order == 4 or (self.shape.is_round and self.order > 2)
        return self.shape.sides_exchangeable and quarter_turn

    def widest(self, atoms: Geometry) -> Geometry:
        """Each atom's largest section: its top or its foot."""
        return self.shape.grown(atoms, self.flare) if self.flare > 0 else atoms

    def narrowest(self, atoms: Geometry) -> Geometry:
        """Each atom's smallest section."""
        return self.shape.grown(atoms, self.flare) if self.flare < 0 else atoms

    def gap(self, atoms: Geometry) -> Real:
        """The distance from each atom to the nearest of its own copies; 0 if they touch."""
        return self.shape.distance_to_copies(self.widest(atoms), self.lattice.neighbours)

    def clears(self, atoms: Geometry, min_gap: float) -> NDArray[np.bool_]:
        """Which atoms are more than `min_gap` from their copies. Only close ones are measured."""
        clear = self.fits(atoms, min_gap * (1 + 1e-6) + 1e-8 * self.lattice.period)
        clear[~clear] = self.gap(atoms[~clear]) > min_gap
        return clear

    def is_atom(self, atoms: Geometry) -> NDArray[np.bool_]:
        """Which rows have sizes that make an outline of this shape, from the top to the foot."""
        least = _SMALLEST * self.lattice.shortest
        is_whole = self.shape.smallest_feature(self.narrowest(atoms)) >= least
        if self.flare > 0:
            is_whole &= self.shape.smallest_opening(self.widest(atoms)) >= least
        return np.asarray(is_whole)

    def check_columns(self, atoms: Geometry) -> None:
        """Refuse the rows of another shape."""
        if atoms.shape[-1] != len(self.shape.columns) + 1:
            raise InputError(
                f"these atoms have {atoms.shape[-1] - 1} sizes, and the cell's shape has "
                f"{', '.join(self.shape.columns)}: make them with that shape's `atoms`"
            )

    def check(self, atoms: Geometry) -> None:
        """Refuse atoms that have no size, or that touch their neighbours."""
        shape, period = self.shape, self.lattice
        self.check_columns(atoms)
        atoms = atoms.reshape(-1, atoms.shape[-1])
        least, most = _SMALLEST * self.lattice.shortest, 2 * self.lattice.longest
        valid = np.zeros(len(atoms), bool)
        for number, chosen, own in shape.split(atoms):
            sizes = own[:, shape.members[number].size_mask > 0]
            in_range = (sizes >= least) & (sizes <= most)
            valid[chosen] = np.isfinite(own[:, -1]) & in_range.all(axis=1)
        if not valid.all():
            raise InputError(
                f"{shape.describe(atoms[~valid][0])} will not do: give a finite angle, and sizes "
                f"from {show(least, 'length')} to less than the period, {period}"
            )
        if (other := np.abs(shape.constrain(atoms) - atoms).max(axis=1) > least).any():
            remedy = "a width equal to its length" if shape.has_one_size else "sizes in its bounds"
            raise InputError(f"{shape.describe(atoms[other][0])} is no {shape.kind}: give {remedy}")
        broken = ~self.is_atom(atoms)
        if (sloped := broken & replace(self, flare=0.0).is_atom(atoms)).any():
            raise InputError(
                f"{shape.describe(atoms[sloped][0])} changes its size by "
                f"{show(self.flare, 'length')} towards its foot, where it loses a part or a hole: "
                "make those larger than that, or the walls more upright"
            )
        if broken.any():
            raise InputError(
                f"{shape.describe(atoms[broken][0])} has a part with no thickness: make its holes "
                "or notches smaller, or the rest larger"
            )
        if (touching := ~self.clears(atoms, least)).any():
            raise InputError(
                f"{shape.describe(atoms[touching][0])} touches its neighbours on a period of "
                f"{period}{self._at_foot}: make it smaller, or turn it"
            )

    @property
    def _at_foot(self) -> str:
        return f", at a foot {show(self.flare, 'length')} larger" if self.flare > 0 else ""

    def keeps_rules(self, atoms: Geometry, min_feature: float, min_gap: float) -> NDArray[np.bool_]:
        """Which atoms the fab can make, whatever their neighbours are."""
        allowed = np.array(self.fits(atoms, min_gap))
        allowed &= self.shape.smallest_feature(self.narrowest(atoms)) >= min_feature * (1 - 1e-9)
        allowed &= self.shape.smallest_opening(self.widest(atoms)) >= min_gap * (1 - 1e-9)
        return allowed

    def fits(self, atoms: Geometry, min_gap: float) -> NDArray[np.bool_]:
        """Which atoms keep half of `min_gap` from their cell's edges, and so clear any other."""
        offsets = self.lattice.neighbours[:4]
        along = self.shape.extent(self.widest(atoms), offsets / np.abs(offsets))
        room = (np.abs(offsets) - min_gap) * (1 + 1e-9)
        return np.asarray((2 * along <= room).all(axis=-1))

    def fold(self, atoms: Geometry) -> Geometry:
        """The twin of each atom that is solved for it, rounded so that twins compare equal."""
        exchanged, angle = self._towards_twin(atoms)
        twins = np.where(exchanged[..., None], self.shape.exchanged(atoms), atoms)
        return turned_atoms(twins[..., :-1].round(15), np.abs(angle).round(9))

    def unfold(self, twin_jones: Jones, atoms: Geometry) -> Jones:
        """The atoms' Jones matrices in x, y axes, from those of their twins in their own axes."""
        turn, signs = self._from_twin(atoms)
        return rotate(twin_jones * signs, turn)

    def fold_jones(self, jones: Jones, atoms: Geometry) -> Jones:
        """The inverse of `unfold`."""
        turn, signs = self._from_twin(atoms)
        return np.asarray(rotate(jones, -turn) * signs)

    def with_sides_exchanged(self, atoms: Geometry, own_jones: Jones) -> tuple[Geometry, Jones]:
        """The atoms and their matrices in their own axes, then the same with sides exchanged."""
        if not self.shape.sides_exchangeable or self.shape.is_round:
            return atoms, own_jones
        exchanged = self.shape.exchanged(atoms)
        exchanged[:, -1] += self.exchange_angle
        turned = rotate(own_jones, QUARTER_TURN)
        return np.concatenate([atoms, exchanged]), np.concatenate([own_jones, turned])

    def needs_exchange(self, atoms: Geometry) -> NDArray[np.bool_]:
        """Which atoms are solved with sides exchanged: those whose first change is then a rise."""
        if not self.shape.sides_exchangeable:
            return np.zeros(atoms.shape[:-1], bool)
        change = self.shape.exchanged(atoms) - atoms
        first = np.argmax(change != 0, axis=-1)[..., None]
        return np.asarray(np.take_along_axis(change, first, -1)[..., 0] > 0)

    def _towards_twin(self, atoms: Geometry) -> tuple[NDArray[np.bool_], Real]:
        """Whether the twin has its sides exchanged, and its angle: negative if it is mirrored."""
        exchanged = self.needs_exchange(atoms)
        angle = self._angle(atoms) + exchanged * self.exchange_angle
        whole = np.round if self.shape.has_mirror else np.floor
        return exchanged, angle - self.turn * whole(angle / self.turn)

    def _from_twin(self, atoms: Geometry) -> tuple[Real, Real]:
        """The angle of the twin's own axes, and the signs that a mirror gives its entries."""
        exchanged, angle = self._towards_twin(atoms)
        mirrored = np.asarray(angle < -1e-12)[..., None, None] & ~np.eye(2, dtype=bool)
        return self._angle(atoms) + QUARTER_TURN * exchanged, np.where(mirrored, -1.0, 1.0)

    def _angle(self, atoms: Geometry) -> Real:
        return np.zeros(atoms.shape[:-1]) if self.shape.is_round else atoms[..., -1]
