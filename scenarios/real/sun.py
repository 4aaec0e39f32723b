"""The gold reflect-array of Sun et al., Nano Lett. 12, 6223 (2012), at 850 nm.

The stack is that of Tidy3D's example GradientMetasurfaceReflector. The rods' lengths and the
measured angle are from a third party's notes. The 130 nm of gold under the spacer are opaque.
"""

from collections.abc import Iterator

import numpy as np

from oamlink.channels.field import Floats
from oamlink.designer import Cell, Grating, solve_grating
from oamlink.scenarios.real import Row

WAVELENGTH = 850e-9
LENGTHS = 1e-9 * np.repeat([40, 106, 128, 150, 260], 2)  # along y, as the light is polarised
GOLDS = ("Johnson", "Olmon-ev", "McPeak", "Rakic-LD")


def reflected(gold: str = GOLDS[0], incidence: float = 0.0, lengths: Floats = LENGTHS) -> Grating:
    """The orders of a row of rods, with one page of the database for all its gold."""
    metal = {"material": f"Au/{gold}"}
    cell = Cell(
        period=(120e-9, 300e-9),
        band={"from": WAVELENGTH, "to": WAVELENGTH, "points": 1},
        atom=metal | {"height": 30e-9, "min_size": 40e-9, "max_size": 260e-9},
        layers=[{"material": {"n": 1.3755}, "thickness": 50e-9}, metal],
    )
    return solve_grating(cell, 90e-9, lengths, wavelength=WAVELENGTH, incidence=incidence)


def rows() -> Iterator[Row]:
    """The anomalous order is the last, which runs towards +x."""
    first = reflected()
    yield Row("angle of the anomalous order (deg)", "45.5", np.degrees(first.angles[-1]))
    steep = reflected(incidence=np.radians(20))
    is_anomalous = steep.orders[:, 0] == 1
    yield Row(
        "its power at 20 deg of incidence (%)",
        "none",
        100 * steep.efficiency[is_anomalous, 1].sum(),
    )
    for gold in GOLDS:
        yield Row(f"its power, Au/{gold} (%)", "about 80", 100 * reflected(gold).efficiency[-1, 1])
    yield Row("all reflected light, Au/Johnson (%)", "", 100 * first.efficiency[:, 1].sum())
