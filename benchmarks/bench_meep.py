"""The integral solver against Meep on a 20 nm grid: 21 wavelengths, both polarisations, one core.

Meep gets the same care as in `oamlink cell solve --engine meep`: a short cell, one pole for gold,
mirror planes where the atom has them, and no more time steps than the spectrum needs.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness import Case
from oamlink.designer.cell import Cell
from oamlink.designer.fdtd import DEFAULT_SETTINGS, run_atoms
from oamlink.designer.solver import solve

ATOMS = {
    "350 x 150 nm at 30 deg": (350e-9, 150e-9, np.radians(30)),
    "400 x 240 nm, unturned": (400e-9, 240e-9, 0.0),
}


def cases() -> Iterator[Case]:
    gold = Cell.load("gold")
    uncached = run_atoms.__dict__["uncached"]
    for size, atom in ATOMS.items():
        meep = partial(uncached, gold, np.array([atom]), gold.band.wavelengths, DEFAULT_SETTINGS)
        ours, published = partial(solve, gold, *atom), {"Meep": 2000 if atom[2] else 680}
        yield Case("solve a gold atom", size, ours, {"Meep": meep}, 1, published)
