"""Polynomials on the one box that holds every atom of a surface."""

from functools import cached_property
from itertools import product

import numpy as np
import torch

from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.atoms.radial import CPU, Radial, cartesian, single
from oamlink.designer.solver.basis.rectangle import spectrum
from oamlink.designer.solver.stack import Complex, Matrix
from oamlink.designer.solver.unknowns import Unknowns, turned_axes

_SPARE_DEGREES = 6  # fitted beyond those that are kept, so that the kept ones come out right


class Box:
    """Orthonormal Legendre polynomials of degrees below `order`, on a rectangle of these `sides`.

    A vector field on it has the coefficients `[x degree, y degree, component, level]`, where a
    level is one of the cell solver's functions of height. As in that solver, each polynomial
    carries the power of i that makes its Fourier transform real.

    `sectors` lists the coefficients of each mirror symmetry, and `parities[sector]` holds the
    signs that the mirrors x -> -x and y -> -y give to them.
    """

    def __init__(self, sides: Real, order: int, levels: int) -> None:
        self.sides, self.order, self.levels = sides, order, levels
        a, b, component, _ = np.indices((order, order, 3, levels)).reshape(4, -1)
        signs = (-1) ** np.stack([a + (component == 0), b + (component == 1)], axis=1)
        self.count, self.parities = len(signs), np.array(list(product((1, -1), repeat=2)))
        self.sectors = [np.flatnonzero((signs == pair).all(axis=1)) for pair in self.parities]

    def spectra(self, kx: Real, ky: Real) -> list[Real]:
        """The transforms `[k, degree]` along x, and those along y."""
        found = []
        for k, side in zip((kx, ky), self.sides, strict=True):
            distinct, place = np.unique(k, return_inverse=True)
            found.append(spectrum(self.order - 1, distinct, side)[place])
        return found

    def project(self, unknowns: Unknowns, turn: float = 0.0) -> Matrix:
        """The coefficients `[unknown, coefficient]` of an atom's unknowns, turned by `turn`."""
        ((kx, fit_x), (ky, fit_y)), back = self._fits, np.exp(-1j * np.array(unknowns.angle + turn))
        sections = unknowns.sections((kx[:, None] + 1j * ky).ravel() * back)
        along_x = fit_x @ sections.reshape(len(sections), len(kx), -1)
        planar = fit_y @ along_x.reshape(len(sections), self.order, len(ky), -1)
        planar = planar.reshape(len(sections), self.order**2, *sections.shape[2:])
        return unknowns.spread(turned_axes(back) @ planar).reshape(self.count, -1).T

    def summed(
        self,
        radial: Radial,
        kx: Real,
        ky: Real,
        weights: Matrix,
        offsets: tuple[complex, ...] = (0,),
    ) -> Complex:
        """The fields `[offset, coefficient, coefficient]` that a grid of weighted waves carries."""
        i, j = np.nonzero(weights)
        rows = 3 * self.levels
        kernel = torch.zeros(len(kx), len(ky), rows, rows, dtype=torch.cfloat)
        parts = (
            radial(np.hypot(kx[i], ky[j]), CPU) * single(weights[i, j], CPU)[:, None, None, None]
        )
        kernel[i, j] = cartesian(parts, kx[i], ky[j])
        found, spectra = [], self.spectra(kx, ky)
        for offset in offsets:
            x, y = (
                single(np.einsum("ka,kb,k->abk", s, s, np.exp(1j * k * shift)), CPU).flatten(0, 1)
                for s, k, shift in zip(spectra, (kx, ky), (offset.real, offset.imag), strict=True)
            )
            total = y @ (x @ kernel.view(len(kx), -1)).view(len(x), len(ky), -1)
            total = total.view(*[self.order] * 4, rows, rows).permute(0, 2, 4, 1, 3, 5)
            found.append(total.reshape(self.count, self.count).numpy())
        return np.array(found)

    @cached_property
    def _fits(self) -> list[tuple[Real, Matrix]]:
        """For each axis: where a transform is sampled, and the coefficients `[degree, k]` of it."""
        count = self.order + _SPARE_DEGREES
        turns = 1.5 * self.order * np.cos(np.pi * (np.arange(count) + 0.5) / count)
        return [
            (turns / side, np.linalg.inv(spectrum(count - 1, turns / side, side))[: self.order])
            for side in self.sides
        ]
