"""The 53 km from the Jungfraujoch to Zimmerwald (Horst et al. 2023, at second hand).

The Fried parameter of about 4 cm is theirs, and the mirror's gain is from ETH Zurich's press
release. It is assumed that the first holds at 1550 nm, that the turbulence is even along the path,
and that the mirror's 97 actuators correct 66 modes perfectly. Both apertures are assumed too.
"""

from collections.abc import Iterator

import numpy as np

import oamlink
from oamlink.scenarios.real import Row

DRAWS = 40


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
    fields = [link.fields(after="path", realization=number) for number in range(DRAWS)]
    in_pupil = np.hypot(fields[0].grid.x, fields[0].grid.y) < 0.175
    intensity = np.array([(np.abs(one.values[0]) ** 2).sum(axis=0)[in_pupil] for one in fields])
    yield Row("scintillation index", "1 to 4", intensity.var() / intensity.mean() ** 2)
    corrected = link.replace({"path.correction": "zernike", "path.zernike_modes": 66})
    before, after = (np.median(np.abs(one.h())) for one in (link, corrected))
    yield Row("median gain of adaptive optics (dB)", "about 27", 20 * np.log10(after / before))
