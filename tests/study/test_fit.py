"""`[fit]`: faults found from measurements, of which the hardest come from HCIPy's benches."""

import json

import hidden_benches as hidden
import numpy as np
import pytest
from scipy.special import ndtr

import oamlink
from oamlink import InputError, Link, Scenario
from oamlink.channels import Grid, Points
from oamlink.study.fit.intervals import Region
from oamlink.study.fit.least_squares import Problem
from oamlink.study.fit.measurements.beams import Beams
from oamlink.study.scenario.free_keys import FreeKey
from oamlink.study.verdict import verdict
from oamlink.transceiver.points import Series

CHARGES = (-1, 0, 1)
LINK = {"compare": ["modes"], "ports": [{"charge": c} for c in CHARGES], "ber": {"bits": 0}}
OFFSET = {"path.offset": {"from": "0 mm", "to": "1 mm"}}
TILT = {"path.tilt": {"from": "0 urad", "to": "150 urad"}}


def link_with(changes):
    return Link(Scenario(**LINK).replace(changes), workers=1)


def powers_db(changes, seed=0):
    return hidden.metered_db(link_with(changes).h()[0], np.random.default_rng(seed), 0.05, 1e-5)


def fitted(fit, **keys):
    return oamlink.run(Scenario(**(LINK | keys), fit=fit), 1)


def assert_holds(result, truth, width):
    """Each interval is under this share of the truth, which lies within four standard errors.

    How often the 95% intervals themselves hold is counted by `benchmarks/bench_fit.py`.
    """
    for key, value in truth.items():
        low, high = (result[f"fit_value_{end}"].sel(fit_key=key).item() for end in ("low", "high"))
        assert abs(value - (low + high) / 2) <= high - low, key
        assert high - low < width * abs(value), key


def said(result):
    return " ".join(verdict(result))


def test_a_run_writes_the_values_and_a_scenario_that_gives_the_fitted_link(tmp_path):
    result = fitted(OFFSET, measured={"matrix": powers_db({"path.offset": 4e-4})})
    oamlink.write(result, tmp_path, report=False)
    found = json.loads((tmp_path / "summary.json").read_text())["fit"]["path.offset"]
    assert 3.9e-4 < found["low"] < 4e-4 < found["high"] < 4.1e-4
    again = Scenario.load(tmp_path / "fitted.toml")
    assert again.fit is None
    assert again.path.offset == pytest.approx(found["value"], rel=1e-9)
    np.testing.assert_array_equal(oamlink.run(again, 1)["h"], result["h"])
    assert repr(oamlink.load_result(tmp_path)) == repr(result)
    built, mended = (np.max(link_with({"path.offset": x}).figures_db(), 1) for x in (4e-4, 0))
    assert result["fit_loss_gain_db"].item() == pytest.approx(built[0] - mended[0], abs=0.01)


def test_an_interval_is_shown_with_the_digits_that_part_its_ends():
    key = FreeKey.of(Scenario, "path.offset", OFFSET["path.offset"])
    assert key.shown_apart(1.798e-7, 1.795e-7, 1.801e-7) == ["179.8 nm", "179.5 nm", "180.1 nm"]
    assert key.shown_apart(1.234e-7, 0, 1.801e-7) == ["123 nm", "0 m", "180 nm"]


@pytest.mark.slow
def test_powers_lose_a_sign_and_the_advised_measurement_brings_it_back():
    rng = np.random.default_rng(0)
    known, truth = {"path.offset": 5e-4}, {"path.tilt": -4e-5, hidden.ASTIGMATISM: 1e-7}
    faults = dict.fromkeys(hidden.SIX_FAULTS, 0) | known | truth

    def reading(added):
        h = hidden.five_port_h(faults | {"path.tilt": faults["path.tilt"] + added}, trefoil=1e-9)
        return hidden.metered_db(h, rng)

    fit = hidden.spans({key: hidden.SIX_FAULTS[key] for key in truth})
    one = Scenario(**hidden.FIVE_PORTS, measured={"matrix": reading(0)}, fit=fit).replace(known)
    first = oamlink.run(one, 1)
    assert_holds(first, truth, width=3)
    assert first["fit_value_high"].sel(fit_key="path.tilt") > 3e-5
    assert "Other benches fit as well" in said(first)
    assert "50 urad added to path.tilt" in said(first)
    further = [{"matrix": reading(5e-5), "add": {"path.tilt": "50 urad"}}]
    both = oamlink.run(one.replace({"fit.measurements": further}), 1)
    assert_holds(both, truth, width=0.1)
    assert "fit_rival" not in both and "fit_advice" not in both


def test_keys_that_make_up_for_each_other_are_named():
    result = fitted(OFFSET | TILT, measured={"matrix": powers_db({"path.offset": 4e-4})})
    assert "cannot tell path.offset from path.tilt" in said(result)
    assert "To tell them apart, measure" in said(result)


def test_nothing_fits_where_the_true_fault_is_not_free():
    astigmatic = {"receiver_telescope.aberrations": [{"noll": 5, "rms": 2e-6}]}
    result = fitted(OFFSET, measured={"matrix": powers_db(astigmatic)})
    assert said(result).startswith("Nothing fits")


def test_a_complex_matrix_is_fitted_through_fibres_of_any_loss_and_phase():
    rng, truth = np.random.default_rng(1), {"path.offset": 4e-4}
    rx, tx = rng.uniform(0.6, 0.9, (2, 3)) * np.exp(2j * np.pi * rng.uniform(size=(2, 3)))
    noise = 1e-3 * rng.normal(size=(3, 3, 2)) @ [1, 1j]
    result = fitted(OFFSET, measured={"matrix": np.outer(rx, tx) * link_with(truth).h()[0] + noise})
    assert_holds(result, truth, width=0.05)


@pytest.mark.parametrize("has_phase", [True, False])
def test_beams_are_fitted_through_a_camera_that_is_off_the_axis(has_phase):
    key, camera, rng = "telescope.aberrations.0.rms", Grid(96, 150e-6), np.random.default_rng(0)
    keys = {"telescope": {"aberrations": [{"noll": 6, "rms": 0}]}, "path": {"distance": 4.0}}
    light = Link(Scenario(**LINK, **keys).replace({key: 1e-6}), workers=1).fields("path")
    seen = Points.on(camera, center=(7e-4, -4e-4)).resample(light.values[:, 0], light.pitch)
    seen = seen / abs(seen).max() * np.exp(1j * (900 * camera.x + 5e4 * camera.radius**2 + 1))
    noise = 0.01 * rng.normal(size=(*seen.shape, 2)) @ [1, 1j]
    frames = seen + noise if has_phase else abs(seen) ** 2 + noise.real + 0.05
    beams = {"files": frames, "pitch": camera.pitch, "after": "path"}
    result = fitted({key: {"from": -2e-6, "to": 2e-6}}, measured={"beams": beams}, **keys)
    assert result["fit_value"].item() == pytest.approx(1e-6, rel=0.01)
    assert result["fit_is_good"]


@pytest.mark.parametrize("padding", [0, 30])
def test_light_that_overfills_the_sensor_is_not_taken_to_be_dark_beyond_it(padding):
    key, camera = "telescope.aberrations.0.rms", Grid(64, 40e-6)
    keys = {"telescope": {"aberrations": [{"noll": 6, "rms": 0}]}, "path": {"distance": 4.0}}
    light = Link(Scenario(**LINK, **keys).replace({key: 1e-6}), workers=1).fields("path")
    seen = Points.on(camera).resample(light.values[:, 0], light.pitch)
    assert abs(seen[:, 0]).max() > 0.5 * abs(seen).max()
    frames = np.pad(seen, [(0, 0), (padding, padding), (padding, padding)])
    beams = {"files": frames, "pitch": camera.pitch, "after": "path"}
    result = fitted({key: {"from": -2e-6, "to": 2e-6}}, measured={"beams": beams}, **keys)
    assert result["fit_value"].item() == pytest.approx(1e-6, rel=0.01)
    assert result["fit_is_good"]


@pytest.mark.parametrize("has_phase", [True, False])
def test_misses_that_gather_in_a_beam_count_less_than_noise(has_phase):
    """Misses of a Gaussian beam's own shape are one reading, however many pixels show them."""
    grid, waist = Grid(40, 1.0), 4.0
    beam = np.exp(-((grid.radius / waist) ** 2))[None, None]
    frames = beam.astype(complex) if has_phase else beam
    beams = Beams(frames, Points.on(grid), "pupil", calibrated=True)
    noise = np.random.default_rng(0).normal(size=(1 + has_phase) * beam.size)
    assert beams.redundancy(noise) == pytest.approx(1, abs=0.6)
    if has_phase:
        alike = np.append(beam, 0 * beam)
        assert beams.redundancy(alike) == pytest.approx(beam.size, rel=1e-6)


def test_a_field_of_a_few_samples_is_refused():
    frames = np.pad(np.ones((3, 2, 2), complex), [(0, 0), (8, 8), (8, 8)])
    with pytest.raises(InputError, match="zero outside 2 rows"):
        fitted(OFFSET, measured={"beams": {"files": frames, "pitch": 1e-4}})


def test_ber_curves_give_a_fault_and_the_receivers_sensitivity_together():
    truth = {"path.offset": 3e-4, "transceiver.sensitivity": -23.0}
    levels = {"ber.power": {"from": "-25 dBm", "to": "-17 dBm", "step": "2 dB"}}
    run = oamlink.run(Scenario(**LINK).replace(truth | levels), 1).squeeze("variant")
    powers, rng = run["power"].values, np.random.default_rng(0)
    q = 10 ** ((run["q_db"].values + rng.normal(0, 0.02, (3, 5))) / 20)
    names = [f"l={charge:+d}" for charge in CHARGES]
    curves = [Series(name, powers, ndtr(-q[n]), np.nan * powers) for n, name in enumerate(names)]
    fit = OFFSET | {"transceiver.sensitivity": {"from": "-28 dBm", "to": "-20 dBm"}}
    assert_holds(fitted(fit, measured={"ber": tuple(curves[::-1])}), truth, width=0.05)
    unnamed = (*curves, Series("back to back", powers, curves[0].ber, curves[0].bound))
    with pytest.raises(InputError, match="'back to back' names no port"):
        fitted(fit, measured={"ber": unnamed})


def test_a_fitted_size_of_a_telescope_stays_in_the_fitted_link():
    key = "receiver_telescope.focal_length"
    matrix = link_with({"path.offset": 4e-4}).moved({key: 0.25}).h()[0]
    fit = {key: {"from": "210 mm", "to": "300 mm"}, "calibrated": True}
    result = fitted(fit, measured={"matrix": matrix}, path={"offset": 4e-4})
    assert result["receiver_focal_length"].values[0] == pytest.approx(0.25, rel=0.005)


def test_the_intervals_of_a_linear_problem_are_those_of_its_covariance():
    slopes = np.random.default_rng(0).normal(0, 30, (12, 3))
    problem = Problem(lambda x: slopes @ (x - 0.4))
    region = Region.around(problem, [problem.descend(np.full(3, 0.7))], 3.841, lambda: None)
    halves = 1.96 * np.sqrt(np.linalg.inv(slopes.T @ slopes).diagonal())
    np.testing.assert_allclose([0.4 - region.low, region.high - 0.4], [halves] * 2, rtol=0.01)
