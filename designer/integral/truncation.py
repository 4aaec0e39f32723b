"""How many polynomials a cell needs. The rules come from convergence runs: see docs/cells.md."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from oamlink.core.errors import InputError
from oamlink.designer.cell import Cell
from oamlink.designer.geometry import Real
from oamlink.designer.materials import refractive_index

Accuracy = Literal["default", "fine"]
MAX_UNKNOWNS = 8000


@dataclass(frozen=True)
class Truncation:
    """Polynomial orders in plane and in height, the window's width, and the algebra's tolerance."""

    order: int
    z_order: int
    blur: float = 2.4
    tolerance: float = 1e-4

    @property
    def unknowns(self) -> int:
        plane = self.order * (self.order + 1)
        return plane * self.z_order + self.order**2 // 2 * (self.z_order + 1)


def choose(cell: Cell, wavelengths: Real, size: float, accuracy: Accuracy) -> Truncation:
    """One truncation for all of a cell's atoms and band, so that results are smooth in both."""
    if accuracy not in ("default", "fine"):
        raise InputError(f"accuracy '{accuracy}' will not do: choose from default, fine")
    if cell.band.start <= wavelengths.min() and wavelengths.max() <= cell.band.stop:
        wavelengths = cell.band.wavelengths
    size, height = max(size, cell.atom.max_size), cell.atom.height
    index = refractive_index(cell.atom.material, wavelengths)
    # A polynomial follows a wave once its degree passes half the phase across the atom.
    wave = float(np.max(np.pi * np.where(index.real > index.imag, index.real, 1) / wavelengths))
    order, z_order = max(6, math.ceil(wave * size + 1.7)), math.ceil(wave * height + 2.2)
    metal = bool(np.any(index.imag >= index.real))
    if metal:
        least = _metal_orders(cell, wavelengths, size)
        order, z_order = max(order, least[0]), max(z_order - 1, least[1])
    else:
        z_order = max(z_order, 4)
    if accuracy == "default":
        found = Truncation(order, z_order)
    else:
        found = Truncation(order + (4 if metal else 2), max(z_order + 2, 5), 2.8, 1e-5)
    if found.unknowns > MAX_UNKNOWNS:
        raise InputError(
            f"atoms {height * 1e9:.4g} nm high and {size * 1e9:.4g} nm wide need "
            f"{found.unknowns:,} unknowns, and the limit is {MAX_UNKNOWNS:,}: make them smaller"
        )
    return found


def _metal_orders(cell: Cell, wavelengths: Real, size: float) -> tuple[int, int]:
    """A metal's fields crowd into its skin, its edges and any thin gap beside it."""
    index = refractive_index(cell.atom.material, wavelengths)
    below = refractive_index(cell.layers[0].material, wavelengths)
    skin = 1 / float(np.max(2 * np.pi * index.imag / wavelengths))
    film = cell.layers[0].thickness or size
    narrowest = min(film, 6 * (cell.period - cell.atom.max_size))
    order = 2 * math.ceil(np.clip(3.65 * (size / narrowest) ** 0.22, 5, 10))
    contrast = float(np.min(-(index**2).real / np.abs(below) ** 2))
    if contrast > 25 and cell.atom.height < 2.6 * skin and size < 30 * skin and order <= 12:
        return order, 2  # a thin plate of good metal: the current is nearly linear in height
    # At an edge, resolving one direction far better than the other makes the answer worse.
    order = max(order, 12)
    return order, max(3, math.ceil(0.45 * order * math.sqrt(cell.atom.height / size)))
