"""What every shape of atom promises."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.core.errors import InputError, suggest
from oamlink.core.kinds import Kind, is_built_in
from oamlink.designer.cell.geometry import (
    Geometry,
    Points,
    Real,
    Span,
    describe_atom,
    distance_between,
    turned_atoms,
)

_SAMPLES = 500  # atoms at which the cache samples a user's shape
OWN = "own-"  # goes before the name of a user's shape, if one of these has it too
_SINCE_FORMAT_3 = ("cross", "i-beam", "ring", "frame", "free-form", "mixture")
_NUMBERING = ("shape", "drawing")  # a mixture's shapes, and the outlines of a layout
_OTHER_SIDE = {"length": "width", "width": "length"}


class Shape(Kind):
    """The outline of a family of atoms, as a function of the sizes that a design chooses.

    A new shape is a subclass that lists its `parameters` and defines `outline`. Gaps, layouts,
    Meep's geometry, the U-net's picture and drawings all follow from it. Sizes that are the same
    for every atom are fields of the subclass. It may also define `holes`, `bounds`, and its design
    rules, `smallest_feature` and `smallest_opening`.

    An array of atoms has a row for each: its sizes in metres, in the order of `columns`, and then
    its angle in radians. `atoms` makes such rows from named sizes, and `sizes` names them again.

    A shape may declare symmetries, which spare the solving of equivalent atoms.

    Attributes
    ----------
    parameters : tuple of str
        The names of the sizes that a design chooses. A shape with one size has ``("length",)``,
        and its width always equals its length.
    has_mirror : bool
        Whether the outline is its own mirror image about its x axis.
    sides_exchangeable : bool
        Whether exchanging each length with its width, as `exchange_order` does, gives the same
        outline, turned by 90 degrees.
    is_round : bool
        Whether turning an atom leaves it as it was.
    growth : dict
        How much a size changes if every edge moves outwards by a half. It is 1 unless it is listed
        here; the diameter of a hole has -1.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.designer import Cell, Shape
    >>> class Kite(Shape):
    ...     parameters = ("nose", "tail", "span")
    ...     has_mirror = True
    ...     def outline(self, nose, tail, span):
    ...         return np.concatenate([nose, 0.5j * span, -tail, -0.5j * span], axis=-1)
    >>> cell = Cell(period=800e-9, atom={"shape": Kite()})
    >>> round(float(cell.tiling.gap(Kite().atoms(nose=3e-7, tail=2e-7, span=2e-7))) * 1e9)
    300
    """

    parameters: ClassVar[tuple[str, ...]] = ("length", "width")
    has_mirror: ClassVar[bool] = False
    sides_exchangeable: ClassVar[bool] = False
    is_round: ClassVar[bool] = False
    growth: ClassVar[dict[str, float]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.kind in _SINCE_FORMAT_3 and not is_built_in(cls):
            cls.kind = OWN + cls.kind

    @abstractmethod
    def outline(self, *sizes: Any, **named: Any) -> Points:
        """The vertices of the polygon, anticlockwise, at the angle 0.

        Parameters
        ----------
        *sizes : ndarray
            One for each of `parameters`, in metres, of shape ``[..., 1]``, so that they broadcast
            against the vertices. A shape with one size gets it twice, as length and width.

        Returns
        -------
        ndarray
            Points x + iy in metres from the atom's lattice site, of shape ``[..., vertex]``.
        """

    def holes(self, *sizes: Any, **named: Any) -> list[Points]:
        """The outline of each hole through the atom, given as `outline` is."""
        return []

    def smooth_outline(self, *sizes: Any, **named: Any) -> Points:
        """The polygon that the integral solver uses. It is `outline`, unless that has curves.

        Currents in a metal feel each facet of a curve, so curves need some 128 vertices in a turn.
        """
        return self.outline(*sizes)

    def bounds(self, least: float, most: float) -> dict[str, Span]:
        """The ranges of those sizes that do not run from a cell's `min_size` to its `max_size`."""
        return {}

    def constrain(self, atoms: Geometry) -> Geometry:
        """The nearest atoms that this shape can have. A shape with tied sizes extends it."""
        return atoms[..., [0, 0, 2]] if self.has_one_size else atoms

    def smallest_feature(self, atoms: Geometry) -> Real:
        """The narrowest part of each atom, in metres. Sizes that make it 0 or less are no atom."""
        return np.asarray(atoms[..., :-1].min(axis=-1))

    def smallest_opening(self, atoms: Geometry) -> Real:
        """The narrowest hole or notch in each atom, in metres, which counts as a gap."""
        return np.full(atoms.shape[:-1], np.inf)

    def rounded(self, radius: float) -> "Shape":
        """The shape with its corners rounded to `radius`, in metres, if it has such a form."""
        raise InputError(
            "corner_radius is for a rectangle, a square, a cross, an i-beam or a frame, and the "
            f"shape is '{self.kind}': leave it out"
        )

    @property
    def has_one_size(self) -> bool:
        """Whether a design chooses only the length."""
        return self.parameters == ("length",)

    @property
    def has_few_sizes(self) -> bool:
        """Whether atoms have only a length and a width, so that a table can hold them all."""
        return self.columns == ("length", "width")

    @property
    def is_isotropic(self) -> bool:
        """Whether a design cannot choose different phases for x and for y light."""
        return all(member.has_one_size or member.is_round for member in self.members)

    @property
    def size_mask(self) -> Real:
        """A row that is 1 for each size, and 0 for the angle and for a column of numbers."""
        return np.array([*(name not in _NUMBERING for name in self.columns), False], float)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of an atom's entries before its angle."""
        return ("length", "width") if self.parameters == ("length",) else self.parameters

    @property
    def exchange_order(self) -> list[int]:
        """The columns in the order that gives the outline a quarter turn, if sides are exchanged.

        `length` changes places with `width`, and so does `hole_length` with `hole_width`.
        """
        names = self.columns
        others = ["_".join(_OTHER_SIDE.get(word, word) for word in n.split("_")) for n in names]
        return [names.index(other) if other in names else at for at, other in enumerate(others)]

    def atoms(
        self,
        length: ArrayLike | None = None,
        width: ArrayLike | None = None,
        angle: ArrayLike = 0.0,
        **sizes: ArrayLike,
    ) -> Geometry:
        """Rows `[..., column]` from sizes in metres and angles in radians, which broadcast."""
        given = given_sizes(length, width, sizes)
        if self.has_one_size and "length" in given:
            given.setdefault("width", given["length"])
        for name in sorted(given.keys() - self.columns):
            raise InputError(
                f"the shape '{self.kind}' has no size '{name}': {suggest(name, self.parameters)}"
            )
        if missing := [name for name in self.parameters if name not in given]:
            raise InputError(
                f"the shape '{self.kind}' has the sizes {', '.join(self.parameters)}: give "
                f"{', '.join(missing)} too"
            )
        columns = np.broadcast_arrays(*(given[name] for name in self.columns), angle)
        return np.stack(columns, axis=-1, dtype=float)

    def sizes(self, atoms: Geometry) -> dict[str, Any]:
        """The sizes of these rows by name, as `atoms` takes them."""
        return {name: atoms[..., at] for at, name in enumerate(self.columns)}

    def describe(self, atom: Geometry) -> str:
        """One atom in words, for a message."""
        if self.has_few_sizes:
            return describe_atom(atom)
        sizes = ", ".join(f"{name} {size * 1e9:.5g} nm" for name, size in self.sizes(atom).items())
        return f"the {self.kind} of {sizes} at {math.degrees(atom[-1]):.4g} deg"

    @property
    def members(self) -> tuple["Shape", ...]:
        """The shapes that a `Mixture` mixes. Any other shape is its own only member."""
        return (self,)

    def split(self, atoms: Geometry) -> Iterator[tuple[int, NDArray[np.bool_], Geometry]]:
        """For each member with atoms here: its number, which they are, and their rows in it."""
        yield 0, np.ones(atoms.shape[:-1], bool), atoms.reshape(-1, atoms.shape[-1])

    def joined(self, number: int, atoms: Geometry) -> Geometry:
        """The rows in this shape of a member's atoms, which undoes `split`."""
        return atoms

    def exchanged(self, atoms: Geometry) -> Geometry:
        """The atoms with their sides exchanged, at the same angles."""
        return atoms[..., [*self.exchange_order, -1]]

    def grown(self, atoms: Geometry, bias: ArrayLike) -> Geometry:
        """The atoms with every edge moved outwards by half of `bias`, which is in metres."""
        rates = np.array([*(self.growth.get(name, 1.0) for name in self.columns), 0.0])
        return np.asarray(atoms + rates * np.asarray(bias)[..., None])

    def polygons(self, atoms: Geometry) -> Points:
        """The outlines `[..., vertex]` of these atoms, turned by their angles."""
        return np.asarray(self.outline(*as_arguments(atoms)) * np.exp(1j * atoms[..., -1:]))

    def hole_polygons(self, atoms: Geometry) -> list[Points]:
        """The same of each hole. Where an atom lacks a hole, all its vertices are equal."""
        return [hole * np.exp(1j * atoms[..., -1:]) for hole in self.holes(*as_arguments(atoms))]

    def drawn(self, atoms: Geometry) -> Points:
        """The same as one polygon for each atom, in which a cut of no width leads to each hole."""
        outline = self.polygons(atoms)
        parts, start = [outline], outline[..., :1]
        for hole in self.hole_polygons(atoms):
            nearest = np.abs(hole - start).argmin(axis=-1, keepdims=True)
            clockwise = (nearest - np.arange(hole.shape[-1] + 1)) % hole.shape[-1]
            is_absent = (hole == hole[..., :1]).all(axis=-1, keepdims=True)
            parts += [start, np.where(is_absent, start, np.take_along_axis(hole, clockwise, -1))]
        return np.concatenate(parts, axis=-1)

    def extent(self, atoms: Geometry, directions: Points) -> Real:
        """How far each atom reaches along or against each unit vector, as `[..., direction]`."""
        polygons = self.polygons(atoms)
        return np.stack([np.abs((polygons / way).real).max(axis=-1) for way in directions], -1)

    def distance_to_copies(self, atoms: Geometry, offsets: Points) -> Real:
        """The distance from each atom to the nearest of its copies at the offsets x + iy."""
        polygons = self.polygons(atoms)
        nearest = np.full(atoms.shape[:-1], np.inf)
        for offset in offsets:
            # The room between two atoms' shadows on this line rules out most copies.
            shadows = np.ptp((polygons * abs(offset) / offset).real, axis=-1)
            close = np.asarray(abs(offset) - shadows < nearest)
            apart = distance_between(polygons[close], polygons[close] + offset)
            nearest[close] = np.minimum(nearest[close], apart)
        return nearest

    def _sample_calls(self) -> dict[str, Callable[[], Any]]:
        # Every first size, and others from a tenth of it to ten times as much.
        turns = np.outer(np.arange(_SAMPLES), np.sqrt(np.arange(len(self.columns))))
        atoms = turned_atoms(np.geomspace(1e-8, 1e-3, _SAMPLES)[:, None] * 10 ** np.sin(turns), 0.0)
        return {
            "outline": lambda: self.outline(*as_arguments(atoms)),
            "smooth_outline": lambda: self.smooth_outline(*as_arguments(atoms)),
            "holes": lambda: np.concatenate([atoms, *self.holes(*as_arguments(atoms))], axis=-1),
            "bounds": lambda: self.bounds(1e-7, 1e-6),
            "smallest_feature": lambda: self.smallest_feature(atoms),
            "smallest_opening": lambda: self.smallest_opening(atoms),
            "constrain": lambda: self.constrain(atoms),
            "parameters": lambda: self.parameters,
            "exchange_order": lambda: self.exchange_order,
            "growth": lambda: self.growth,
            "has_mirror": lambda: self.has_mirror,
            "sides_exchangeable": lambda: self.sides_exchangeable,
            "is_round": lambda: self.is_round,
        }


def from_format_2(shape: Any) -> Any:
    """A shape as an older file holds it, in which a name that is built in today was a user's."""
    table = {"kind": shape} if isinstance(shape, str) else shape
    if isinstance(table, dict) and (own := f"{OWN}{table.get('kind')}") in Shape.kinds():
        return table | {"kind": own}
    return shape


def given_sizes(
    length: ArrayLike | None, width: ArrayLike | None, sizes: dict[str, Any]
) -> dict[str, Any]:
    """All the sizes that a caller gave, by name."""
    named = {"length": length, "width": width, **sizes}
    return {name: size for name, size in named.items() if size is not None}


def as_arguments(atoms: Geometry) -> list[Real]:
    """The sizes of these atoms as `Shape.outline` takes them, each of shape `[..., 1]`."""
    return [atoms[..., at : at + 1] for at in range(atoms.shape[-1] - 1)]


def as_rows(sizes: tuple[Real, ...]) -> Geometry:
    """The unturned atoms of these arguments of `Shape.outline`."""
    return turned_atoms(np.concatenate(np.broadcast_arrays(*sizes), axis=-1), 0.0)


def mirrored_twice(quarter: Points) -> Points:
    """The outline whose vertices in the first quadrant are these, anticlockwise."""
    half = np.concatenate([quarter, -quarter[..., ::-1].conj()], axis=-1)
    return np.concatenate([half, -half], axis=-1)


def in_own_axes(atoms: Geometry, vectors: Points) -> tuple[Real, Real]:
    """The sizes `[..., vector]` of the vectors' parts along each atom's length and its width."""
    turned = vectors * np.exp(-1j * atoms[..., -1:])
    return np.abs(turned.real), np.abs(turned.imag)


def distance_of_boxes(atoms: Geometry, offsets: Points) -> Real:
    """The distance from the rectangle of each atom's first two sizes to its nearest copy."""
    length, width, *_, angle = np.moveaxis(atoms, -1, 0)
    cos, sin, nearest = np.cos(angle), np.sin(angle), np.asarray(np.inf)
    for x, y in zip(offsets.real, offsets.imag, strict=True):
        along = np.maximum(np.abs(x * cos + y * sin) - length, 0)
        across = np.maximum(np.abs(y * cos - x * sin) - width, 0)
        nearest = np.minimum(nearest, along**2 + across**2)
    return np.asarray(np.sqrt(nearest))
