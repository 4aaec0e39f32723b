"""A finite surface of atoms on its bare layers, solved as a whole."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field as Key
from pydantic import model_validator

from oamlink.channels.field import Field, Floats
from oamlink.channels.surfaces.base import Surface
from oamlink.core.errors import InputError
from oamlink.core.units import Angle
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.limits import MOST_STEPS, Accuracy, check_surface

if TYPE_CHECKING:
    from oamlink.designer.fullwave.array.solver import SurfaceSolver


@dataclass(frozen=True, eq=False)
class Scattered:
    """What `FullWaveSurface.solve` finds. Each array has one entry for each arriving beam.

    The four shares of the arriving power add up to 1.

    Parameters
    ----------
    leaving : Field
        The light on the side that the cell uses. It holds the directions that travel in air and
        that its grid can sample.
    reflected, transmitted : ndarray
        The shares that leave on the lit side and on the other, in any direction.
    absorbed : ndarray
        The share that the atoms absorb.
    residual : ndarray
        How far the fields on the atoms are from solving the equations, relative to the drive.
    steps : int
        The most iterations that any beam took.

    Examples
    --------
    >>> from oamlink.channels import Field
    >>> from oamlink.designer import Cell, FullWaveSurface
    >>> one = FullWaveSurface(cell=Cell.load("gold"), shapes=[[4e-7, 2e-7, 0]], index=[[0]])
    >>> found = one.solve(Field([[[1]], [[0]]], 8e-7, 1.55e-6))
    >>> bool(found.absorbed > 0 and found.transmitted == 0)
    True
    """

    leaving: Field
    reflected: Floats
    transmitted: Floats
    absorbed: Floats
    residual: Floats
    steps: int

    @property
    def in_layers(self) -> Floats:
        """The rest of the power, which the layers absorb or guide away past the surface's edge."""
        return 1 - self.reflected - self.transmitted - self.absorbed


class FullWaveSurface(Surface):
    """A finite surface of atoms, for which Maxwell's equations are solved as a whole.

    Every atom feels every other, through the air and through the layers, and each plane wave of a
    beam meets them at its own angle. The layers go on bare past the last atom.

    Fields lie in the plane that the atoms stand on, on any grid about the surface's centre. Their
    squared modulus is the power that crosses that plane. For each plane wave, x and y are its p
    and s waves, turned back by its azimuth. Give all beams in one call, which is much quicker.

    Examples
    --------
    >>> import numpy as np
    >>> from oamlink.channels import Grid, gaussian
    >>> from oamlink.designer import Cell, FullWaveSurface
    >>> atoms = {"shapes": [[410e-9, 260e-9, 0]], "index": np.zeros((16, 16), int)}
    >>> surface = FullWaveSurface(cell=Cell.load("gold"), **atoms)
    >>> beam = gaussian(Grid(16, 800e-9), 1.55e-6, 3e-6)
    >>> found = surface.solve(beam.with_values(np.array([beam.values, 0 * beam.values])))
    >>> round(float(found.reflected), 1)
    0.8
    """

    cell: Cell = Key(description="The atoms' family, lattice and layers.")
    shapes: np.ndarray = Key(description="Rows of sizes and an angle, in metres and radians.")
    index: np.ndarray = Key(description="The row of `shapes` at each site [row, column], or -1.")
    uses: np.ndarray | None = Key(
        None,
        description="How much each row of `shapes` matters; by default, its number of sites."
        " Surfaces with the same `shapes` and `uses` share the work on their atoms.",
    )
    incidence: Angle = Key(
        0.0,
        ge=-1.5,
        le=1.5,
        description="Fields multiply the plane wave that has this angle in air, in the x-z plane.",
    )
    tolerance: float | None = Key(
        None,
        ge=2e-5,
        le=0.1,
        description="The residual to reach. By default it is 0.005, which rises to 0.02 for large"
        " surfaces of pillars; or 0.0005 for a fine cell.",
    )
    most_steps: int = Key(MOST_STEPS, ge=1, description="A solve that needs more steps is refused.")
    device: str = Key("cpu", description='Where torch computes, such as "cuda".')

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        shapes, index = self.shapes, self.index
        columns = len(self.cell.tiling.shape.columns) + 1
        whole = shapes.shape[1:] == (columns,) and index.ndim == 2 and index.dtype.kind in "iu"
        if not (whole and index.size and index.min() >= -1 and index.max() < len(shapes)):
            raise InputError(
                f"give shapes [n, {columns}], and an index [row, column] from -1 to n - 1"
            )
        if self._uses.shape != (len(shapes),) or not (self._uses[index[index >= 0]] > 0).all():
            raise InputError(f"give {len(shapes)} uses, above 0 for every row that the index holds")
        return self

    def solve(self, fields: Field) -> Scattered:
        """The light that leaves, with the account of its power, for `[..., polarization, y, x]`."""
        found = self._solver(fields).scatter(fields)
        reflected, transmitted, absorbed, residual = found.shares.reshape(
            4, *fields.values.shape[:-3]
        )
        leaving = fields.with_values(found.leaving)
        return Scattered(leaving, reflected, transmitted, absorbed, residual, found.steps)

    def forward(self, fields: Field) -> Field:
        """The fields that leave on the side that the cell uses."""
        return self.solve(fields).leaving

    def adjoint(self, fields: Field) -> Field:
        """The conjugate transpose of `forward`: by reciprocity, a solve for reversed light."""
        reverse = fields.with_values(fields.values.conj())
        return fields.with_values(self._solver(fields).scatter(reverse, True).leaving.conj())

    def gradient(self, arriving: Field, wanted: Field) -> Real:
        """The slope of Re sum(conj(wanted) forward(arriving)) by each atom's geometry.

        Its axes are `[(*sizes, angle), row, column]`, per metre and per radian.
        """
        return self._solver(arriving).gradient(arriving, wanted)

    @property
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of the square grid that covers its sites."""
        return self.cell.tiling.lattice.patch(*self.index.shape).grid.shape

    @property
    def _uses(self) -> Real:
        sites = np.bincount(self.index[self.index >= 0], minlength=len(self.shapes))
        return np.asarray(sites if self.uses is None else self.uses, float)

    @cached_property
    def _solvers(self) -> dict[float, "SurfaceSolver"]:
        return {}

    def _solver(self, fields: Field) -> "SurfaceSolver":
        from oamlink.designer.fullwave.array.solver import SurfaceSolver  # torch is slow to import

        if fields.values.shape[-3:-2] != (2,):
            raise InputError(
                f"fields of shape {fields.values.shape} will not do: give [..., polarization, y, x]"
                ", with x and y as the two polarisations"
            )
        wavelength, lattice = fields.wavelength, self.cell.tiling.lattice
        spanned = math.prod(fields.grid.shape) * fields.pitch**2 / lattice.area
        check_surface(self.cell, wavelength, max(self.index.size, round(spanned)))
        if wavelength not in self._solvers:
            self.cell.check(wavelength)
            self.cell.tiling.check(self.shapes.astype(float))
            self._solvers.clear()
            self._solvers[wavelength] = SurfaceSolver(
                self.cell,
                wavelength,
                self.shapes.astype(float),
                self.index,
                self._uses,
                self.incidence,
                (
                    self.tolerance or Accuracy.of(self.cell, wavelength, self.index.size).tolerance,
                    self.most_steps,
                ),
                self.device,
            )
        return self._solvers[wavelength]
