"""Masks that are corrected for a fitted bench."""

from pathlib import Path

import hidden_benches as hidden
import numpy as np
import pytest
from PIL import Image

import oamlink
from oamlink import InputError, Link, Scenario
from oamlink.channels import Grid
from oamlink.core.workers import SERIAL
from oamlink.study.fit.own_masks import OwnMasks
from oamlink.study.link.setup import setup_of

BENCH = Scenario.load("bench")


def pictures(files):
    return [np.asarray(Image.open(file)) for file in files]


def figures_db(masks, faults):
    return np.array(hidden.worst_figures_db(hidden.converter_h(hidden.converted(masks, faults))))


@pytest.mark.slow
def test_the_command_brings_hcipys_converter_back_to_its_design(command):
    masks, keys = pictures(BENCH.compare[0].mask), list(hidden.CONVERTER_FAULTS)
    faults = {keys[3]: 6e-6, keys[9]: -6e-4}  # a shift and a gap
    h = hidden.converter_h(hidden.converted(masks, faults))
    fit = hidden.spans({key: hidden.CONVERTER_FAULTS[key] for key in faults})
    known = BENCH.replace({"measured": None, "fit": None})
    Path("lab.toml").write_text(known.replace({"measured.matrix": h, "fit": fit}).as_file())
    assert command("design", "lab.toml", "--out", "new", "--workers", 1).status == 0
    designed, built = figures_db(masks, {}), figures_db(masks, faults)
    corrected = figures_db(pictures(sorted(Path("new").glob("mask-*.png"))), faults)
    assert (built - designed > [1, 10]).all()
    assert (np.abs(corrected - designed) < [0.5, 6]).all() and corrected[1] < designed[1] + 3
    claimed = Link(Scenario.load("new/corrected.toml"), workers=1).loss_db().max()
    assert claimed == pytest.approx(corrected[0], abs=0.1)


def test_masks_that_are_cut_from_a_warped_panel_are_written_back_as_they_were_given(tmp_path):
    rng = np.random.default_rng(0)
    panel = np.zeros((100, 300), np.uint8)
    panel[2:98, 4:292] = np.hstack(pictures(BENCH.compare[0].mask)) * (200 / 256)
    Image.fromarray(panel).save(tmp_path / "sent.png")
    modulator = {
        "mask_size": [96, 96],
        "flatness": rng.normal(0, 0.05, panel.shape),
        "masks": [{"corner": [4 + 96 * number, 2]} for number in range(3)],
    }
    entry = {"mask": tmp_path / "sent.png", "full_turn": 200, "modulator": modulator}
    changes = {f"compare.0.{key}": value for key, value in entry.items()}
    scenario = BENCH.replace({"fit": None, "measured": None, **changes})
    own = OwnMasks.of(setup_of(scenario, scenario.compare[0]), SERIAL)
    before, after = (Link(one, workers=1).h() for one in (scenario, own.scenario))
    np.testing.assert_allclose(after, before, atol=1e-5)
    oamlink.Correction(own.scenario, {}, {}, own, []).write(tmp_path / "new")
    (written,) = pictures([tmp_path / "new" / "panel.png"])
    np.testing.assert_array_equal(written[2:98, 4:292], panel[2:98, 4:292])


def test_masks_are_refused_where_the_readings_leave_a_shift_open():
    spiral = Grid(48, 8e-6).azimuth
    entry = {"name": "spiral", "mask": spiral, "pitch": 8e-6, "waist": 6e-5, "receiver": "modes"}
    known = Scenario(compare=[entry], ports=[{"charge": 1, "angle": 0}])
    key = "compare.0.modulator.masks.0.shift"
    matrix = Link(known.replace({key: 2e-5}), workers=1).coupling()
    fit = hidden.spans({key: (-3e-5, 3e-5)}) | {"calibrated": True}
    with pytest.raises(InputError, match="another bench fits the readings as well"):
        oamlink.correct(known.replace({"measured.matrix": matrix, "fit": fit}), 1)


def test_a_bench_without_masks_is_refused_before_any_fit():
    fit = {"path.tilt": {"from": 0, "to": 1e-4}}
    with pytest.raises(InputError, match="has no masks of phase to correct"):
        oamlink.correct(Scenario(compare=["modes"], fit=fit))
