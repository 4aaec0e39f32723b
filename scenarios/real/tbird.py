"""TBIRD's downlink (Schieler et al., SPIE 2023, at second hand): its irradiance on the ground.

The figure is that of their own model, which they say matched the flight.
"""

import math
from collections.abc import Iterator

import numpy as np

import oamlink
from oamlink.scenarios.real import Row

WATTS, OPTICS_DB, FULL_WIDTH, WAVELENGTH = 0.9, 0.3, 380e-6, 1.55e-6


def rows() -> Iterator[Row]:
    """A Gaussian beam of that width at half maximum, 50 urad off its aim, through 0.5 dB of air."""
    waist = WAVELENGTH * math.sqrt(2 * math.log(2)) / (math.pi * FULL_WIDTH)
    path = {"direction": "down", "altitude": "930 km", "transmitter_tilt": "50 urad"}
    scenario = oamlink.Scenario(
        compare=["modes"],
        ports=[{"charge": 0}],
        telescope={"beam_waist": waist, "diameter": "22 mm"},
        receiver_telescope={"beam_waist": "150 mm", "diameter": "400 mm"},
        path=path | {"attenuation": f"{0.5 / 1.2} dB/km"},  # the air thins by e in 1.2 km
    )
    light = oamlink.Link(scenario, workers=1).fields(after="path").values[0]
    middle = np.sum(np.abs(light[:, light.shape[1] // 2, light.shape[2] // 2]) ** 2)
    yield Row("irradiance (dBW/m²)", "-52.9", 10 * math.log10(WATTS * middle) - OPTICS_DB)
