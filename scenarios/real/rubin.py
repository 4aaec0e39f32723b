"""The titania polarisation grating of Rubin et al., Opt. Express 26, 21455 (2018), at 532 nm.

The figures are from the authors' repository, juhlemand/metasurface_polarimetry, and the sizes were
read from a drawing to scale. The height of 600 nm, and light from the substrate, are assumed.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from oamlink.channels.field import Floats
from oamlink.designer import Cell, solve_grating
from oamlink.scenarios.real import Row

WAVELENGTH, ORDERS = 532e-9, (-2, -1, 1, 2)
LENGTHS = [197, 42, 122, 239, 122, 126, 134, 189, 218, 252]
LENGTHS += [231, 134, 189, 252, 252, 122, 118, 252, 252, 252]
WIDTHS = [218, 42, 252, 164, 160, 151, 147, 130, 122, 122]
WIDTHS += [105, 252, 160, 109, 193, 252, 252, 59, 181, 113]
# The Stokes vector of each order, for light at 45 degrees. The small samples scatter by 11 degrees.
SMALL = np.array(
    [[0.10, 0.13, -0.96], [-0.93, -0.22, 0.11], [-0.35, 0.81, 0.42], [0.83, -0.22, 0.47]]
)
LARGE = np.array(
    [[-0.26, -0.17, -0.95], [-0.79, -0.48, 0.39], [-0.26, 0.93, 0.27], [0.85, 0.05, 0.52]]
)
POWER = np.array([5.16, 5.45, 9.66, 5.06]) / 100  # of the large sample


# What a fab is assumed to miss by, as one standard deviation; and the scatter of a Stokes vector.
SCALES = {"size_bias": 10e-9, "height_bias": 30e-9, "wall_angle": np.radians(-1)}
SCATTER = np.radians(11) / np.sqrt(2)
CELL = Cell(
    period=420e-9,
    mode="transmission",
    lit_from="substrate",
    band={"from": WAVELENGTH, "to": WAVELENGTH, "points": 1},
    atom={"material": {"n": 2.404}, "height": 600e-9, "min_size": 20e-9, "max_size": 270e-9},
    layers=[{"material": "SiO2"}],
)


def predicted(errors: Floats) -> tuple[Floats, Floats]:
    """Each order's power and its Stokes vector, for a process whose errors are in `SCALES`."""
    bias, height, lean = errors * list(SCALES.values())
    cell = CELL.replace({"atom.height": 600e-9 + height, "atom.wall_angle": np.pi / 2 + lean})
    lengths, widths = 1e-9 * np.array([LENGTHS, WIDTHS]) + bias
    found = solve_grating(cell, lengths, widths, wavelength=WAVELENGTH)
    places = [found.orders.tolist().index([order, 0]) for order in ORDERS]
    x, y = (found.jones[places].sum(axis=-1) / np.sqrt(2)).T
    power, both = abs(x) ** 2 + abs(y) ** 2, 2 * x * y.conj()  # S3 has the sign of their design
    stokes = np.column_stack([abs(x) ** 2 - abs(y) ** 2, both.real, both.imag])
    return power, stokes / power[:, None]


def misses_deg(stokes: Floats, measured: Floats) -> Floats:
    """The angle on the Poincaré sphere, for each order."""
    cosines = (stokes * measured).sum(axis=1) / np.linalg.norm(measured, axis=1)
    return np.asarray(np.degrees(np.arccos(cosines)))


def excess_db(power: Floats) -> float:
    """The mean over the orders of the predicted power over the large sample's."""
    return float(np.mean(10 * np.log10(power / POWER)))


def rows() -> Iterator[Row]:
    """Bias, height and wall angle are fitted to the small samples, by one linear step.

    Each order is judged by a fit that saw only the other three. The large sample, which is another
    chip, is judged by the fit to all four.
    """
    power, stokes = predicted(np.zeros(3))
    slopes = np.stack([predicted(step)[1] - stokes for step in np.eye(3)], axis=-1)

    def fitted(seen: NDArray[np.bool_]) -> Floats:
        rows = np.vstack([*slopes[seen] / SCATTER, np.eye(3)])
        misses = np.pad((SMALL - stokes)[seen].ravel() / SCATTER, (0, 3))
        return np.asarray(np.linalg.lstsq(rows, misses)[0])

    unseen = [
        misses_deg(predicted(fitted(np.arange(4) != n))[1], SMALL)[n] for n in range(len(ORDERS))
    ]
    errors = fitted(np.ones(4, bool))
    power_after, stokes_after = predicted(errors)
    before, after = (misses_deg(one, LARGE).mean() for one in (stokes, stokes_after))
    small = misses_deg(stokes, SMALL).mean()
    yield Row("mean miss of the states, small samples (deg)", "scatter 11", small, np.mean(unseen))
    yield Row("the same, large sample (deg)", "0", before, after)
    yield Row("its power over the measured (dB)", "0", excess_db(power), excess_db(power_after))
    bias, height, lean = errors * list(SCALES.values())
    yield Row("size bias (nm)", "", 0, bias * 1e9)
    yield Row("height (nm)", "", 600, 600 + height * 1e9)
    yield Row("wall angle (deg)", "", 90, 90 + np.degrees(lean))
