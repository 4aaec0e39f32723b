"""What the search and the optimiser need from any model of a cell."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oamlink.core.errors import InputError
from oamlink.core.units import show
from oamlink.designer.cell.geometry import (
    QUARTER_TURN,
    Geometry,
    Jones,
    Real,
    Span,
    grid_of,
    turned_atoms,
)
from oamlink.designer.cell.tiling import Tiling

SLACK = 1e-6  # relative: a value on a limit may have passed through single precision
_TELECOM = 1550e-9


@dataclass(frozen=True)
class Limits:
    """The atoms and wavelengths that a model knows, in metres.

    `spans` has the range of each of the shape's columns, and `step` is the fabrication grid. If
    `rotates` is false, only the angle 0 is known. `hull` cuts the box of sizes down to where there
    are data: for each of its rows (a, b, ..., c), an atom must have a size_1 + b size_2 + ... + c
    <= 0. A mixture has `members`, the limits of each of its shapes, and they decide.
    """

    tiling: Tiling
    spans: tuple[Span, ...]
    step: float
    wavelength: Span
    rotates: bool = True
    min_gap: float = 0.0
    hull: tuple[tuple[float, ...], ...] = ()
    members: tuple["Limits", ...] = ()

    @classmethod
    def of_mixture(cls, tiling: Tiling, members: Sequence["Limits"]) -> Self:
        """The limits of a mixture, from those of each of its shapes."""
        spans: dict[str, list[float]] = {name: [] for name in tiling.shape.parameters}
        for member in members:
            for name, span in zip(member.tiling.shape.columns, member.spans, strict=True):
                spans[name] += span
        return cls(
            tiling,
            (*((min(ends), max(ends)) for ends in spans.values()), (0, len(members) - 1)),
            min(member.step for member in members),
            members[0].wavelength,
            any(member.rotates for member in members),
            min(member.min_gap for member in members),
            members=tuple(members),
        )

    @property
    def families(self) -> tuple["Limits", ...]:
        """The limits of each shape of a mixture; or else these alone."""
        return self.members or (self,)

    @property
    def size_span(self) -> Span:
        """The smallest and the largest of all sizes."""
        ends = [end for family in self.families for span in family.spans for end in span]
        return min(ends), max(ends)

    @property
    def period(self) -> float:
        """The distance between neighbouring sites along x."""
        return self.tiling.lattice.period

    @property
    def axes(self) -> list[Real]:
        """Each size's values on the fabrication grid. A width that is the length has only one."""
        axes = [steps(span, self.step) for span in self.spans]
        return [axes[0], axes[1][:1]] if self.tiling.shape.has_one_size else axes

    @property
    def unrotated(self) -> Geometry:
        """The atoms `[first size, second size]` of a shape with few sizes, even with no room."""
        return self.tiling.shape.constrain(grid_of(*self.axes, 0.0)[..., 0, :])

    @property
    def right_angles(self) -> Real:
        """The angles at which unrotated atoms differ: 0, and 90 degrees if no sizes stand for it.

        On a square lattice, a model knows that quarter turn by symmetry.
        """
        is_new = self.tiling.order == 4 and not self.tiling.shape.sides_exchangeable
        return np.array([0.0, QUARTER_TURN][: 1 + is_new])

    @property
    def usual_wavelength(self) -> float:
        """The wavelength to show by default: 1550 nm, or the middle of a band that lacks it."""
        low, high = self.wavelength
        return _TELECOM if low <= _TELECOM <= high else (low + high) / 2

    def contains(self, atoms: Geometry) -> NDArray[np.bool_]:
        """Which atoms are in range and clear of their neighbours."""
        shape, allowed = self.tiling.shape, np.zeros(atoms.shape[:-1], bool)
        if self.members:
            for number, chosen, own in shape.split(atoms):
                allowed[chosen] = self.members[number].contains(own)
            return allowed
        allowed |= self._knows_angle(atoms[..., -1])
        for column, span in enumerate(self.spans):
            allowed &= within(atoms[..., column], span)
        allowed &= (np.abs(shape.constrain(atoms) - atoms) <= SLACK * self.period).all(axis=-1)
        for *normal, offset in self.hull:
            allowed &= atoms[..., :-1] @ normal + offset <= SLACK * self.period
        inside = atoms[allowed]
        fine = self.tiling.is_atom(inside)
        if not self._all_have_room():
            fine[fine] = self.tiling.clears(inside[fine], self.min_gap * (1 - 1e-4))
        allowed[allowed] = fine
        return allowed

    def check(self, atoms: Geometry, wavelength: ArrayLike) -> None:
        """Refuse the first wavelength or atom that is out of range."""
        check_span("wavelength", wavelength, self.wavelength)
        shape = self.tiling.shape
        if self.members or atoms.shape[-1] != len(self.spans) + 1:
            self.tiling.check(atoms)
            for number, _, own in shape.split(atoms):
                self.members[number].check(own, wavelength)
            return
        for (name, sizes), span in zip(shape.sizes(atoms).items(), self.spans, strict=True):
            check_span(name, sizes, span)
        if (allowed := self.contains(atoms)).all():
            return
        atom = atoms[~allowed][0]
        if shape.has_one_size or not self.tiling.is_atom(atom):
            self.tiling.check(turned_atoms(atom[:-1], 0.0))
        if not self._knows_angle(atom[-1]):
            known = "finite angles" if self.rotates else "unrotated atoms"
            raise InputError(f"{shape.describe(atom)}: this model knows only {known}; use angle 0")
        if (room := float(self.tiling.gap(atom))) <= self.min_gap:
            raise InputError(
                f"{shape.describe(atom)} is {room * 1e9:.3g} nm from its neighbour, and this model "
                f"needs more than {self.min_gap * 1e9:.3g} nm: make it smaller, or turn it"
            )
        raise InputError(
            f"{shape.describe(atom)} is outside the library's samples: add samples around it"
        )

    def _all_have_room(self) -> bool:
        """Whether the largest atom clears its copies at any angle. Few sizes have a largest."""
        if not self.tiling.shape.has_few_sizes:
            return False
        largest = turned_atoms(np.array(self.spans)[:, 1], 0.0)
        radius = np.abs(self.tiling.shape.polygons(self.tiling.widest(largest))).max()
        room = np.abs(self.tiling.lattice.neighbours).min() - self.min_gap
        return bool(2 * radius < room)

    def _knows_angle(self, angle: Real) -> NDArray[np.bool_]:
        if self.rotates:
            return np.asarray(np.isfinite(angle))
        return np.asarray(np.abs(np.sin(len(self.right_angles) * angle)) < SLACK)


class Model(ABC):
    """A fast stand-in for the solver: a neural network, or the interpolation of a library.

    A new kind sets `limits`, the atoms and wavelengths that it knows, and defines `evaluate`.

    Examples
    --------
    >>> from oamlink.designer import open_cell
    >>> model = open_cell("gold").model()
    >>> model.jones([300e-9, 400e-9], 200e-9, 0.0, 1550e-9).shape
    (2, 2, 2)
    """

    limits: Limits
    listed: Real | None = None  # if given, the only sizes [atom, column] that a design may choose

    def jones(
        self,
        length: ArrayLike | None = None,
        width: ArrayLike | None = None,
        angle: ArrayLike = 0.0,
        wavelength: ArrayLike | None = None,
        **sizes: ArrayLike,
    ) -> Jones:
        """Predict Jones matrices. Anything outside the model's limits is refused.

        Parameters
        ----------
        length, width : array_like
            The atoms' sides, in metres. All arguments broadcast against each other.
        angle : array_like
            The angle of each atom's length, from +x towards +y, in radians.
        wavelength : array_like
            The vacuum wavelength, in metres. The default is 1550 nm, or the middle of a band that
            lacks it.
        **sizes : array_like
            Any other sizes of the shape, by name; for a mixture, `shape` too.

        Returns
        -------
        ndarray
            Complex matrices ``[..., out, in]`` in x, y axes.
        """
        atoms = self.limits.tiling.shape.atoms(length, width, angle, **sizes)
        return self.jones_of(
            atoms, self.limits.usual_wavelength if wavelength is None else wavelength
        )

    def jones_of(self, atoms: Geometry, wavelength: ArrayLike) -> Jones:
        """The same as `jones`, for atoms that are given as rows, as `Shape.atoms` makes them."""
        self.limits.check(atoms, wavelength)
        return self.evaluate(atoms, np.asarray(wavelength, float))

    @abstractmethod
    def evaluate(self, atoms: Geometry, wavelength: Real) -> Jones:
        """The same as `jones_of`, for input that is known to lie within the limits."""


class MixedModel(Model):
    """A model of a mixture, made of one for each of its shapes."""

    def __init__(self, tiling: Tiling, members: Sequence[Model]) -> None:
        self.members = members
        self.limits = Limits.of_mixture(tiling, [member.limits for member in members])

    def evaluate(self, atoms: Geometry, wavelength: Real) -> Jones:
        shape = np.broadcast_shapes(atoms.shape[:-1], wavelength.shape)
        atoms, jones = (
            np.broadcast_to(atoms, (*shape, atoms.shape[-1])),
            np.empty((*shape, 2, 2), complex),
        )
        for number, chosen, own in self.limits.tiling.shape.split(atoms):
            jones[chosen] = self.members[number].evaluate(
                own, np.broadcast_to(wavelength, shape)[chosen]
            )
        return jones


def steps(span: Span, step: float) -> Real:
    """The values from the start of `span`, `step` apart, that stay inside it."""
    count = int((span[1] - span[0]) / step + 1e-6) + 1
    return np.round(span[0] + step * np.arange(count, dtype=float), 15)


def within(values: Real, span: Span) -> NDArray[np.bool_]:
    """Which values lie in `span`, allowing for rounding."""
    return (values >= span[0] * (1 - SLACK)) & (values <= span[1] * (1 + SLACK))


def check_span(name: str, values: ArrayLike, span: Span) -> None:
    """Refuse lengths outside `span`."""
    values = np.asarray(values, float)
    if (outside := values[~within(values, span)]).size:
        low, high = (show(end, "length", 6) for end in span)
        known = f"only {low}" if low == high else f"{low} to {high}"
        raise InputError(
            f"{name} {show(outside[0], 'length', 6)} is outside the cell's model, which covers "
            f"{known}: stay in that range, or use a cell that covers it"
        )
