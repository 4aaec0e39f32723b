"""A report speaks only of what its link has."""

import re

import pytest

import oamlink
from oamlink import Scenario
from oamlink.report.page import STAGES
from oamlink.study.verdict import verdict

SERIES = {"duration": 4e-3, "time_step": 1e-3, "realizations": 1}
CORE = {"core_radius": 10e-6, "numerical_aperture": 0.12, "exponent": 2}
FIBER = {"profile": CORE, "length": 5e3, "differential_delay": 0.0, "coherence_time": 2e-3}
WATER = {"name": "coastal", "temperature_dissipation": 1e-7}
RING = {"name": "array", "ring": {"antennas": 8, "radius": 0.02, "gain": 25}}


def words_of(**keys):
    """All that the page says, without drawing its figures."""
    keys = {"compare": ["modes"], "ports": [{"charge": 0}, {"charge": 1}]} | keys
    result = oamlink.run(Scenario(**keys, ber={"bits": 0}), workers=1)
    lines = verdict(result)
    for title, stage in STAGES.items():
        plots = [p.caption for p in stage.PLOTS if all(name in result for name in p.needs)]
        tables = [f"{t.title} {t.note} {t.frame.to_string()}" for t in stage.tables(result)]
        lines += [title] * bool(plots or tables) + plots + tables + stage.assumptions(result)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("keys", "present", "absent"),
    [
        (
            {"path": {"fiber": FIBER, **SERIES}},
            "The fibre mixes its modes",
            "air|weather|wind|eye safety|Rayleigh",
        ),
        (
            {"wavelength": 520e-9, "path": {"water": WATER, "wind": 0.5, **SERIES}},
            "as the current carries it",
            "air|weather|wind",
        ),
        (
            {"frequency": 400e9, "compare": [RING], "transceiver": {"waveform": {}}},
            "A ring has no lens",
            "eye safety|photon|photodiode|laser|OSNR|fibre|pure modes|Lenses are",
        ),
    ],
)
def test_a_report_names_its_own_medium_and_no_other(keys, present, absent):
    words = words_of(**keys)
    assert present in words
    assert not re.findall(rf".*\b(?:{absent})\b.*", words, re.IGNORECASE)


def test_a_dark_fibre_is_blamed_and_all_its_modes_lose_what_the_glass_takes():
    dark = words_of(path={"fiber": FIBER | {"attenuation": 50, "coherence_time": None}})
    assert "because it is lost in the fibre, or not guided by it (250 dB)" in dark
    modes = [{"lp": [0, 1]}, {"lp": [1, 1]}, {"lp": [1, 1], "form": "odd"}]
    ports = [{"mode": mode, "polarization": axis} for axis in "xy" for mode in modes]
    mixed = words_of(ports=ports, path={"fiber": FIBER, **SERIES})
    assert "all modes together lose 1.00 dB, with a mode-dependent loss of 0.00 dB" in mixed
