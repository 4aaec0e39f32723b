"""What must hold for every scenario, whichever features it joins."""

import os
import re
import tomllib
from functools import cache

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

import oamlink
from oamlink import Coupling, Link, Scenario
from oamlink.study.verdict.choice import values_of
from random_scenarios import (
    FIBER_SEEDS,
    OWN_DEVICES,
    RADIO_SEEDS,
    random_bench,
    random_choice,
    random_fault,
    random_grating,
    random_scenario,
    random_sweep,
)

COUNT = int(os.environ.get("OAMLINK_SCENARIOS", 8))
FIRSTS = *OWN_DEVICES, FIBER_SEEDS, RADIO_SEEDS
SEEDS = [*range(COUNT), *(first + n for first in FIRSTS for n in range(COUNT // 8))]
SLOW = range(700, FIBER_SEEDS)  # each solves a library or outlines of its own
FIGURES = ("loss_db", "crosstalk_db", "purity", "launch_dbm", "sensitivity_dbm")
DESIGNS = ("ideal", "quantized", "designed", "optimized")


def marked(seeds):
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed in SLOW)) for seed in seeds]


def seeds_of(*kinds, perfect=False):
    """Those whose device is of one of these kinds and, if `perfect`, has no process."""
    scenarios = {seed: random_scenario(seed) for seed in SEEDS}
    found = [seed for seed, one in scenarios.items() if one.compare[0].name in kinds]
    return marked(seed for seed in found if not perfect or scenarios[seed].fabrication.is_perfect)


def run(scenario):
    return oamlink.run(scenario, workers=1)


@cache
def result_of(seed):
    return run(random_scenario(seed))


def assert_same_link(found, expected, tolerance=1e-9):
    assert_allclose(Coupling.of(found).h, Coupling.of(expected).h, rtol=0, atol=tolerance)
    if "eye_safe_launch_dbm" in expected:
        assert_allclose(*(one["eye_safe_launch_dbm"] for one in (found, expected)), atol=0.01)
    if "record_launch_dbm" in expected:
        assert_allclose(found["record_launch_dbm"], expected["record_launch_dbm"], atol=0.03)
    for name in FIGURES:
        if name != "crosstalk_db":  # a deep null magnifies rounding, and H has settled it
            assert_allclose(found[name], expected[name], rtol=0, atol=100 * tolerance, err_msg=name)


@pytest.mark.parametrize("seed", marked(SEEDS))
def test_the_link_is_passive_and_its_budget_adds_up(seed):
    result = result_of(seed).squeeze("variant")
    assert 0.01 < np.linalg.svd(result["h"].values, compute_uv=False).max() < 1 + 1e-3
    assert_allclose(result["budget_db"].sum("budget_line"), result["loss_db"], atol=0.01)
    assert ((result["purity"] > 0) & (result["purity"] < 1 + 1e-3)).all()


@pytest.mark.parametrize("seed", marked(SEEDS))
def test_a_title_and_a_trip_through_a_file_change_nothing(seed, tmp_path):
    file = tmp_path / "titled.toml"
    file.write_text(random_scenario(seed).replace({"title": "A link"}).to_toml())
    assert_same_link(run(Scenario.load(file)), result_of(seed))


@pytest.mark.parametrize("seed", marked(SEEDS))
def test_a_point_of_a_sweep_is_its_single_run(seed):
    scenario, ((key, values),) = random_scenario(seed), random_sweep(seed).items()
    swept = run(scenario.replace({f"sweep.{key}": values}))
    point = swept.isel({key: 0}, drop=True)
    assert_same_link(point, run(scenario.replace({key: values[0]})))


@pytest.mark.parametrize("seed", marked(SEEDS))
def test_a_link_gives_the_runs_coupling_with_or_without_a_gradient(seed):
    scenario, expected = random_scenario(seed), Coupling.of(result_of(seed)).h
    link = Link(scenario, workers=1)
    assert_allclose(link.h().reshape(expected.shape), expected, rtol=0, atol=1e-9)
    tilt = torch.tensor(scenario.path.tilt, dtype=torch.float64, requires_grad=True)
    traced = link.replace({"path.tilt": tilt}).h()
    assert_allclose(traced.detach().reshape(expected.shape), expected, rtol=0, atol=1e-5)
    traced.real.sum().backward()
    assert 0 < abs(tilt.grad) < np.inf


@pytest.mark.parametrize("seed", marked(SEEDS))
def test_a_bench_that_is_the_link_behind_lossy_fibres_differs_only_by_them(seed):
    scenario, alone = random_scenario(seed), result_of(seed)
    keys, fibres = random_bench(seed, alone)
    after = ("pupil", "path")[seed % 2]
    light = Link(scenario, workers=1).fields(after)
    keys["measured.beams"] = {"files": list(light.values), "pitch": light.pitch, "after": after}
    found = run(scenario.replace(keys)).isel(variant=[0])
    assert_same_link(found, alone)
    assert_allclose(found["loss_difference_db"][0], fibres.diagonal(), atol=1e-6)
    assert_allclose(found["beam_fidelity"], 1, atol=0.005)


@pytest.mark.parametrize("seed", marked(SEEDS))
@pytest.mark.slow
def test_a_fit_to_a_links_own_coupling_finds_its_fault(seed):
    scenario, (fault, fit) = random_scenario(seed), random_fault(seed)
    matrix = Link(scenario, workers=1).moved(fault).coupling()
    found = run(scenario.replace({"measured.matrix": matrix, "fit": fit}))
    (true,) = fault.values()
    assert found["fit_is_good"]
    assert found["fit_value_low"].item() <= true <= found["fit_value_high"].item()
    assert_allclose(found["coupling"][0], found["coupling"][1], atol=2e-3)


@pytest.mark.parametrize("seed", seeds_of("designed", "optimized", perfect=True))
def test_a_vanishing_error_of_fabrication_changes_nothing(seed):
    scenario = random_scenario(seed)
    key = "path.tilt_y" if scenario.metasurface.pitch else "fabrication.size_bias"
    assert_same_link(run(scenario.replace({key: 1e-12})), result_of(seed), tolerance=2e-4)


@pytest.mark.parametrize("seed", seeds_of("designed", perfect=True))
def test_a_vanishing_process_changes_nothing(seed):
    process = {"wall_angle": "89.9999 deg", "etch_error": (-1) ** seed * 1e-12, "index_bias": 1e-6}
    found = run(random_scenario(seed).replace({"fabrication": process}))
    assert_allclose(found["loss_db"], result_of(seed)["loss_db"], atol=0.05)


@pytest.mark.parametrize("seed", seeds_of(*DESIGNS))
def test_what_is_exported_is_what_was_judged(seed, command, tmp_path):
    scenario = random_scenario(seed)
    (tmp_path / "link.toml").write_text(scenario.to_toml())
    assert command("design", "link.toml", "--out", "fab", "--workers", 1).status == 0
    stored = scenario.replace({"metasurface.design": tmp_path / "fab" / "design.npz"})
    assert_same_link(run(stored), result_of(seed), tolerance=1e-5)


@pytest.mark.parametrize("seed", seeds_of("designed"))
@pytest.mark.slow
def test_an_exported_layout_has_its_designs_loss_when_read_as_anyones(seed, command, tmp_path):
    scenario = random_scenario(seed).replace({"compare": ["designed"]})
    (tmp_path / "link.toml").write_text(scenario.to_toml())
    assert command("design", "link.toml", "--out", "fab", "--workers", 1).status == 0
    entry = {"name": "theirs", "layout": tmp_path / "fab" / "layout.gds"}
    entry |= {key: getattr(scenario.metasurface, key) for key in ("cell", "waist")}
    changes = {"compare": [entry], "metasurface": None, "fabrication.compensate": None}
    assert_allclose(run(scenario.replace(changes))["loss_db"], run(scenario)["loss_db"], atol=0.1)


@pytest.mark.parametrize("seed", seeds_of("designed", perfect=True))
@pytest.mark.slow
def test_a_test_grating_gives_its_bias_and_the_link_that_has_it(seed, tmp_path):
    scenario, (keys, bias) = random_scenario(seed), random_grating(seed, tmp_path / "a.csv")
    found = run(scenario.replace(keys))
    assert found["fit_value_low"].item() <= bias <= found["fit_value_high"].item()
    expected = run(scenario.replace({"fabrication.size_bias": bias}))
    assert_allclose(found["loss_db"], expected["loss_db"], atol=0.02)


@pytest.mark.parametrize("seed", seeds_of("modes", "plates", "sorter", "ideal", "quantized"))
@pytest.mark.slow
def test_a_search_reports_the_ordinary_run_of_its_winner(seed):
    result = run(random_scenario(seed).replace({"choose": random_choice(seed)}))
    chosen = Scenario.from_dict(tomllib.loads(result.encoding["chosen"]))
    assert_same_link(result, run(chosen))
    if np.isfinite(result["goal_launch_dbm"]):
        assert next(iter(values_of(result).values())) == 0
        assert result["goal_launch_dbm"] > result["bound_launch_dbm"] - 0.01


def further_job(seed):
    """The keys of a sweep, of a bench beside the link, of a fit, or of a search."""
    job = (seed + seed // 8 + seed // 100) % 4
    if job == 0:
        return {f"sweep.{key}": values for key, values in random_sweep(seed).items()}
    if job == 1 and random_scenario(seed).compare[0].name not in ("designed", "optimized"):
        return {"choose": random_choice(seed)}
    if job == 2:
        fault, fit = random_fault(seed)
        matrix = Link(random_scenario(seed), workers=1).moved(fault).coupling()
        return {"measured.matrix": matrix, "fit": fit | {"starts": 1}}
    return random_bench(seed, result_of(seed))[0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_a_result_of_any_job_is_reported_and_opens_as_it_was(seed, tmp_path):
    result = run(random_scenario(seed).replace(further_job(seed)))
    oamlink.write(result, tmp_path, workers=1)
    assert list(tmp_path.glob("figures/*.png"))
    assert not re.search(r"\b(nan|None)\b", re.sub(r"<[^>]*>", " ", report_of(tmp_path)))
    xr.testing.assert_equal(oamlink.load_result(tmp_path), result)


def report_of(folder):
    return (folder / "report.html").read_text("utf-8")
