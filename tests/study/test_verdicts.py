"""A verdict says no more than its draws show, and says so when no light arrives."""

import numpy as np
import pytest
import xarray as xr

import oamlink
from oamlink.study.evidence import LaunchPower, median_gap_db, shown_gap_db
from oamlink.study.verdict import verdict
from oamlink.study.verdict.headline import headline
from oamlink.transceiver import BerSettings, Transceiver, detect

QUICK = {"bits": 0, "power": {"from": -20, "to": -20}}


def run(**keys):
    link = {"compare": ["modes"], "ports": [{"charge": 1}], "ber": QUICK}
    return oamlink.run(oamlink.Scenario(**link | keys), workers=1)


def jittering(draws, *sizes, **keys):
    return run(path={"realizations": draws}, sweep={"path.jitter": list(sizes)}, **keys)


def judged(losses_db, floors=0):
    """Two ports that lose so much in each draw, and swap their light in the first `floors`."""
    h = 10 ** (-np.asarray(losses_db) / 20)[:, None, None] * np.eye(2)
    h[:floors] = 0.5
    result = detect(h, ber=BerSettings(**QUICK), pictures=False)
    return result.assign(loss_db=("port", oamlink.Coupling(h).loss_db))


def test_too_few_draws_do_not_fail_a_lossless_link():
    result = jittering(8, "1 urad", "2 urad")
    assert verdict(result)[0] == (
        "modes: too few draws to say whether the link closes at 2 of 2 points."
    )
    assert "fewer than 19 realisations" in verdict(result)[-1]
    alone = verdict(result.isel({"path.jitter": 0}))[0]
    assert "too few draws to say" in alone and "the worst needs -24.5" in alone


def test_no_best_point_is_named_that_the_intervals_do_not_show():
    said = verdict(jittering(30, "50 urad", "100 urad"))[0]
    assert "closes at 2 of 2 points" in said and said.count("95% interval") == 2
    assert "do not show which point" in said and "path.jitter" not in said
    said = verdict(jittering(100, "100 urad", "5 urad"))[0]
    assert "at path.jitter = 5 urad" in said and "do not show" not in said


def test_a_point_that_fails_is_no_rival_for_the_best():
    said = verdict(jittering(30, "5 urad", "400 urad", ports=[{"charge": 1}, {"charge": 2}]))[0]
    assert "at path.jitter = 5 urad" in said and "an error floor stops it at 1" in said


def test_steady_points_have_a_best_unless_they_are_equal():
    said = verdict(run(sweep={"path.offset": ["1 mm", "0 mm"]}))[0]
    assert said.endswith(" dBm launched; it needs the least at path.offset = 0 mm.")
    assert "ber.bits" not in verdict(run(sweep={"ber.bits": [0, 100]}))[0]


@pytest.mark.parametrize(
    ("draws", "floors", "outcome"),
    [(8, 0, "is_unknown"), (30, 0, "closes"), (30, 2, "is_unknown"), (30, 5, "has_floor")],
)
def test_a_floor_fails_a_link_only_if_it_is_too_common_to_be_chance(draws, floors, outcome):
    """Clopper and Pearson's limit for 28 of 30 is 99.2%, and for 25 of 30 it is 94.4%."""
    launch = LaunchPower.of(judged(np.ones(draws), floors))
    outcomes = ("closes", "is_unknown", "has_floor", "is_dark")
    assert [name for name in outcomes if getattr(launch, name)] == [outcome]


def test_variants_are_ranked_only_where_their_draws_show_it():
    fades, others = np.random.default_rng(0).exponential(3, (2, 200))
    few, many = judged(fades[:30]), judged(fades)
    assert shown_gap_db(judged(fades[:30] + 12), few) is None
    assert median_gap_db(judged(fades[:30] + 12), few) == pytest.approx([12] * 3, abs=0.01)
    gap, low, high = shown_gap_db(judged(fades + 12), many)
    assert gap == pytest.approx(12, abs=0.01) and 0 < low < 12 < high
    assert shown_gap_db(judged(others), many) is None
    assert median_gap_db(judged(others), many) is None


def test_the_verdict_and_the_table_of_one_point_carry_the_intervals():
    path, ports = {"jitter": "20 urad", "realizations": 30}, [{"charge": 1}, {"charge": -3}]
    result = run(compare=["modes", "plates"], ports=ports, path=path)
    assert "The draws do not show whether plates or modes" in verdict(result)[2]
    assert "In the median draw plates needs" in verdict(result)[2]
    table = headline(result)
    assert table["launch (dBm)"].tolist() == result["available_launch_dbm"].values.ravel().tolist()
    assert (table["95% low (dBm)"] < table["launch (dBm)"]).all()


def test_a_dark_link_gets_its_cause_and_no_launch_power():
    path = {"distance": "100 m"}
    result = run(path=path, sweep={"path.attenuation": ["0 dB/km", "1500 dB/km"]})
    cause = "because it is lost to the weather and the air (150 dB)"
    assert "closes at 1 of 2 points" in verdict(result)[0] and cause in verdict(result)[0]
    dark = result.isel({"path.attenuation": 1})
    assert f"no light arrives, {cause}" in verdict(dark)[0]
    assert headline(dark)["launch (dBm)"].isna().all()
    assert np.isfinite(headline(result)["launch (dBm)"]).tolist() == [True, False]


@pytest.mark.parametrize("step", [None, 2])
@pytest.mark.parametrize(
    ("h", "equalizer"),
    [([[0.5, 0.345], [0.0, 0.5]], "none"), ([[1e-3, 0.5], [0.5, 1e-3]], "mmse")],
)
def test_the_default_range_spans_every_ports_threshold(h, equalizer, step):
    ber = BerSettings(bits=0, power={"step": step})
    result = detect(h, Transceiver(equalizer=equalizer), ber, pictures=False)
    assert np.abs(result["sensitivity_dbm"] + 24.5).max() > 8
    assert (result["ber"].isel(power=0) > 3.8e-3).all()
    assert (result["ber"].isel(power=-1) < 3.8e-3).all()
    assert {-28, -18} <= set(result["power"].values) and result.sizes["power"] < 45


def test_the_usual_link_keeps_the_papers_range():
    powers = detect([[0.3, 0.01], [0.01, 0.3]], ber=BerSettings(bits=0), pictures=False)["power"]
    assert powers.values.tolist() == np.arange(-28, -17.9, 0.5).tolist()


@pytest.mark.parametrize("waveform", [None, {}])
def test_no_sensitivity_and_no_count_depends_on_the_range(waveform):
    ranges = {"from": -22, "to": -22}, {"from": -24, "to": -22, "step": 2}
    narrow, wide = (
        detect([[0.5]], Transceiver(waveform=waveform), BerSettings(power=power, bits=20_000))
        for power in ranges
    )
    for name in ("sensitivity_dbm", "errors", "evm", "link_ber"):
        xr.testing.assert_allclose(narrow[name], wide.sel(power=[-22])[name], rtol=1e-9)
