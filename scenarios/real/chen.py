"""The titania grating of Chen et al., Nat. Commun. 14, 2544 (2023), as invrs-io/gym (MIT) has it.

The paper's title claims a relative efficiency of 90% over the visible band. Its curve was not seen.
"""

from collections.abc import Iterator

import numpy as np

from oamlink.designer import Cell, solve_grating
from oamlink.scenarios.real import Row

INDEX = {450: 2.500, 550: 2.391, 650: 2.341}
# Two crosses, and then six I-beams. A size that a shape lacks is 0.
SIZES = {
    "length": [156, 230, 200, 180, 180, 280, 300, 300],
    "width": [86, 60, 200, 320, 340, 340, 320, 340],
    "second_length": [86, 60, 0, 0, 0, 0, 0, 0],
    "second_width": [140, 220, 0, 0, 0, 0, 0, 0],
    "notch_width": [0, 0, 80, 60, 60, 80, 60, 60],
    "notch_depth": [0, 0, 60, 120, 120, 130, 110, 90],
}
SHAPES, ANGLES = ["cross"] * 2 + ["i-beam"] * 6, np.radians([0] * 3 + [90] * 5)


def relative_efficiency(nanometres: int) -> float:
    """The share of the transmitted light that is in the first order, for unpolarised light."""
    wavelength = nanometres * 1e-9
    cell = Cell(
        period=400e-9,
        mode="transmission",
        lit_from="substrate",
        band={"from": wavelength, "to": wavelength, "points": 1},
        atom={"shape": ["cross", "i-beam"], "material": {"n": INDEX[nanometres]}}
        | {"height": 600e-9, "min_size": 60e-9, "max_size": 340e-9},
        layers=[{"material": {"n": 1.46}}],
    )
    sizes = {name: 1e-9 * np.array(values) for name, values in SIZES.items()}
    found = solve_grating(cell, angle=ANGLES, wavelength=wavelength, shape=SHAPES, **sizes)
    return float(
        found.efficiency[(found.orders == (1, 0)).all(axis=1)].sum() / found.efficiency.sum()
    )


def rows() -> Iterator[Row]:
    """By full wave. The lit side is assumed."""
    for nanometres in INDEX:
        figure = f"share of the passed light in order 1, {nanometres} nm (%)"
        yield Row(figure, "90 over the band", 100 * relative_efficiency(nanometres))
