"""A fit of test gratings finds the process that made them, and says what that means for a link."""

import json

import numpy as np
import pytest

import oamlink
from oamlink import InputError, Scenario
from oamlink.core.workers import SERIAL
from oamlink.designer import Cell, solve, solve_grating
from oamlink.study.fit.bench import Bench

NM = 1e-9
BAND = np.linspace(1300, 1900, 9) * NM
LINK = {
    "telescope": {"focal_length": "8 mm", "diameter": "2.4 mm"},
    "path.distance": "0.1 m",
    "ports": [{"charge": 1, "angle": "-15 deg"}, {"charge": 2, "angle": "15 deg"}],
    "metasurface": {"waist": "10 um", "atoms": 48, "levels": 4, "model": "local"},
    "compare": "designed",
    "ber.bits": 0,
}
RANGES = {
    "fabrication.size_bias": {"from": "-30 nm", "to": "30 nm"},
    "fabrication.spacer_bias": {"from": "-30 nm", "to": "30 nm"},
}
MADE = Cell.load("gold").replace({"layers.0.thickness": 123 * NM})
ROW = np.array([[250, 365, 490], [330, 380, 250]]) * NM
CLEAN = "order,efficiency,polarization\n-1,0.1,x\n0,0.2,x\n1,0.6,x\n1,0.3,y\n"


def bench(tmp_path, text, **keys):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    given = {"file": tmp_path / "a.csv", "length": ROW[0].tolist(), "width": ROW[1].tolist()}
    scenario = Scenario().replace(LINK | {"measured.grating": given | keys, "fit": RANGES})
    return Bench.of(scenario, SERIAL)


@pytest.mark.slow
def test_spectra_give_the_process_and_the_range_of_the_link(tmp_path):
    power = np.abs(solve(MADE, 388 * NM, 308 * NM, wavelength=BAND).jones[:, [0, 1], [0, 1]]) ** 2
    power *= 0.9 * 10 ** (np.random.default_rng(0).normal(0, 0.01, power.shape) / 10)
    rows = [
        f"{at / NM:.0f},{state},{100 * value:.3f}"
        for at, pair in zip(BAND, power, strict=True)
        for state, value in zip("xy", pair, strict=True)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["Wavelength (nm),Pol,Reflectance (%)", *rows]))
    given = {"file": tmp_path / "a.csv", "length": "380 nm", "width": "300 nm"}
    fit = RANGES | {"noise": "0.01 dB", "starts": 4}
    result = oamlink.run(Scenario().replace(LINK | {"measured.grating": given, "fit": fit}))
    oamlink.write(result, tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    for key, value in zip(RANGES, (8 * NM, -12 * NM), strict=True):
        found = summary["fit"][key]
        assert found["low"] < value < found["high"] < found["low"] + 12 * NM
    truth = {"fabrication": {"size_bias": "8 nm", "spacer_bias": "-12 nm"}}
    loss = oamlink.Link(Scenario().replace(LINK | truth)).loss_db().max()
    link = summary["fit_link"]
    assert link["loss_db"]["low"] < loss < link["loss_db"]["high"] < link["loss_db"]["low"] + 0.5
    assert link["ber"]["value"] == pytest.approx(Scenario().ber.threshold, rel=0.02)
    assert link["ber"]["low"] < link["ber"]["value"] < link["ber"]["high"]
    Scenario.load(tmp_path / "out/fitted.toml").check_keys()


def test_orders_are_missed_by_nothing_at_the_process_that_made_them(tmp_path):
    solved = solve_grating(MADE, *ROW + 8 * NM, incidence=np.radians(5))
    state = np.array([1, 1j]) / 2**0.5
    power = (np.abs(solved.jones @ state) ** 2).sum(axis=1)
    rows = [f"{m},{10 * np.log10(p):.4f}" for (m, _), p in zip(solved.orders, power, strict=True)]
    text = "\n".join(["order,power (dB)", *rows])
    found = bench(tmp_path, text, polarization="left", incidence="5 deg")
    truth = found.shares(np.array([8 * NM, -12 * NM]))
    assert np.abs(found.misses_db(found.trials(truth))).max() < 0.005
    assert np.abs(found.misses_db(found.trials(np.array([0.5, 0.5])))).max() > 0.1
    step = np.array([0.02, 0])
    sides = (found.problem.residuals(truth + sign * step) for sign in (1, -1))
    central = np.subtract(*sides) / 0.04
    assert found.problem.slopes(truth, [0])[:, 0] == pytest.approx(
        central, abs=0.05 * abs(central).max()
    )


def test_a_table_as_people_type_it_is_the_clean_one(tmp_path):
    typed = "Chip 7\n\nPol.;M;R (%)\nTM;-1;10\nX;0;20,0\np;+1;60\nx;2;\nTE;1;30\n"
    first, second = (bench(tmp_path, text).measurements[0].orders for text in (CLEAN, typed))
    for name, values in vars(first).items():
        assert getattr(second, name) == pytest.approx(values, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        ("order,efficiency\n0,0.2\n3,0.1\n", {}, "order 3 of the test grating does not travel"),
        ("order,efficiency\n0,20\n1,60\n", {}, "title it"),
        ("order,efficiency\n0.5,0.2\n1,0.6\n", {}, "is no order"),
        ("order,transmission\n0,0.2\n1,0.6\n", {}, 'a column named "efficiency"'),
        ("order,efficiency,pol\n0,0.2,up\n1,0.6,x\n", {}, "is no polarisation"),
        (CLEAN, {"polarization": "y"}, "has a column of it"),
        (CLEAN, {"width": ["300 nm", "200 nm"]}, "3 of length, 2 of width"),
    ],
)
def test_readings_that_cannot_be_of_this_grating_are_refused(tmp_path, text, keys, words):
    with pytest.raises(InputError, match=words):
        bench(tmp_path, text, **keys)


def test_a_grating_without_a_fit_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    given = {"file": tmp_path / "a.csv", "length": "300 nm"}
    with pytest.raises(InputError, match=r"only \[fit\] reads"):
        Scenario().replace({"measured.grating": given}).check_keys()
