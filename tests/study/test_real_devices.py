"""Published measurements beside their predictions, as docs/real-devices.md has them."""

import json
from pathlib import Path

import numpy as np
import pytest

from oamlink import Scenario
from oamlink.scenarios.real import __main__ as script
from oamlink.scenarios.real import chen, fontaine, jungfraujoch, rubin, sun, tbird, transponder

approx = pytest.approx
SUN = json.loads((Path(__file__).parents[1] / "reference/sun.json").read_text())


def column(case, name="predicted"):
    return [getattr(row, name) for row in case.rows()]


@pytest.mark.slow
def test_suns_array_turns_light_as_measured_and_its_power_follows_the_gold():
    angle, steep, *powers, _ = column(sun)
    assert (angle, steep) == approx((45.5, 0), abs=0.5)
    assert powers == approx([70.6, 72.2, 70.5, 59.4], abs=0.3)


@pytest.mark.parametrize("name", SUN)
def test_suns_rods_reflect_what_finite_elements_say(name):
    """Their lattice is rectangular, and a rod is twice as long as the period across it."""
    lengths = 1e-9 * np.array([atom["width"] for atom in SUN[name]["atoms"]])
    solved = sun.reflected(lengths=lengths)
    expected = [complex(*SUN[name]["found"][f"r {m} 0 yy"]) for m, _ in solved.orders]
    assert solved.jones[:, 1, 1] == approx(expected, abs=0.03)
    assert solved.efficiency[:, 1].sum() == approx(np.sum(np.abs(expected) ** 2), abs=0.015)


@pytest.mark.slow
def test_rubins_states_are_predicted_to_about_their_scatter():
    power, stokes = rubin.predicted(np.zeros(3))
    assert rubin.misses_deg(stokes, rubin.SMALL).mean() == approx(12.8, abs=0.5)
    assert rubin.misses_deg(stokes, rubin.LARGE).mean() == approx(14.8, abs=0.5)
    assert rubin.excess_db(power) == approx(1.7, abs=0.1)


@pytest.mark.slow
def test_chens_grating_by_full_wave():
    assert chen.relative_efficiency(650) == approx(0.855, abs=0.005)


def test_a_transponders_unseen_points_follow_from_a_penalty_and_a_ceiling():
    *points, ceiling = transponder.rows()
    assert [row.fitted for row in points] == approx(
        [float(row.measured) for row in points], abs=0.1
    )
    assert [row.predicted for row in points] == approx([7.60, 11.56, 15.52], abs=0.01)
    assert ceiling.fitted == approx(17.7, abs=0.1)


def test_tbirds_irradiance_is_that_of_their_model(capsys):
    assert column(tbird) == approx([-52.9], abs=0.1)
    script.main(["tbird"])
    assert "| tbird | irradiance (dBW/m²) | -52.9 | -52.9" in capsys.readouterr().out


@pytest.mark.slow
def test_the_jungfraujochs_scintillation_is_in_the_measured_range():
    (index,) = column(jungfraujoch)
    assert 1 < index < 4


def test_fontaines_modulator_takes_its_loss_from_each_mask():
    """Their own case has 210 modes, and is a benchmark."""
    keys = {"pitch": "8 um", "atoms": 64, "waist": "60 um", "planes": 3, "optimize": {"steps": 5}}
    entry = {"name": "one end", "variant": "optimized", "receiver": "modes", **keys}
    small = Scenario(compare=[entry], ports=[{"charge": -1}, {"charge": 1}])
    flawless = fontaine.figures_db(fontaine.oamlink.Link(small).h()[0])[0]
    loss, _, _ = (row.predicted for row in fontaine.rows(small))
    assert 3 * 0.49 < loss - flawless < 3 * 0.49 + 1
