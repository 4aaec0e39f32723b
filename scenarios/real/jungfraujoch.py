"""The 53 km from the Jungfraujoch to Zimmerwald (Horst et al. 2023, at second hand).

The Fried parameter of about 4 cm is theirs. It is assumed that it holds at 1550 nm, and that the
turbulence is even along the path. Both apertures are assumed too.
"""

from collections.abc import Iterator

import numpy as np

import oamlink
from oamlink.channels.field import Floats
from oamlink.scenarios.real import Row

DRAWS = 4  # each takes 25 s


def rows() -> Iterator[Row]:
    """The scintillation is that of points of the receiver's pupil."""
    scenario = oamlink.Scenario(
        compare=["modes"],
        ports=[{"charge": 0}],
        telescope={"beam_waist": "19 mm", "diameter": "42 mm"},
        receiver_telescope={"beam_waist": "156 mm", "diameter": "350 mm"},
        path={
            "distance": "53.42 km",
            "r0": "4 cm",
            "r0_wavelength": "1550 nm",
            "realizations": DRAWS,
        },
    )
    link = oamlink.Link(scenario, workers=1)
    intensity = np.array([_in_pupil(link.fields("path", number)) for number in range(DRAWS)])
    yield Row("scintillation index", "1 to 4", intensity.var() / intensity.mean() ** 2)


def _in_pupil(light: oamlink.Field) -> Floats:
    is_inside = np.hypot(light.grid.x, light.grid.y) < 0.175
    return np.asarray((np.abs(light.values[0]) ** 2).sum(axis=0)[is_inside])
