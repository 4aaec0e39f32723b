"""`[choose]` and `[goal]`: the search, the beams, the yardsticks and what a run writes of them."""

import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import oamlink
from oamlink import Coupling, InputError, Link, Scenario
from oamlink.channels import aperture_transmissions
from oamlink.channels.lenses import aperture_modes
from oamlink.core.workers import SERIAL
from oamlink.study.choose.bound import filled_capacity
from oamlink.study.choose.figures import Figures
from oamlink.study.choose.outcome import Choice
from oamlink.study.choose.search import Score, Search
from oamlink.study.verdict import verdict

CONFOCAL = math.sqrt(1.55e-6 * 1e3 / math.pi)
BACK_TO_BACK = -24.5


def link(ports=1, **keys):
    base = {"compare": ["modes"], "ports": [{"charge": charge} for charge in range(ports)]}
    base |= {"ber.bits": 0, "path.distance": 1e3, "path.attenuation": 0}
    return Scenario().replace(base | keys)


def winner(scenario):
    choice = Choice.of(scenario, SERIAL)
    return choice.values(choice.winner), choice.winner.figures


def test_the_search_finds_a_minimum_on_a_limit_among_options_and_ranges():
    def score(place):
        (pick,), (x, y) = place.picks, place.shares
        return Score(10 * ((x - 0.9) ** 2 + (y - 0.3) ** 2) + abs(pick - 2), (-1, 10 * (x - 0.7)))

    best = Search([4], 2, lambda places: list(map(score, places)), score, 150, True, 1).run()[0]
    assert best.picks == (2,)
    assert best.shares == approx((0.7, 0.3), abs=0.02) and best.shares[0] <= 0.7


def test_the_best_gaussian_beam_is_confocal_and_close_to_slepians_bound():
    choose = {"telescope.focus": {"from": 300.0, "to": "inf"}, "path.tilt": [1e-5, 0.0]}
    values, figures = winner(link(telescope={"diameter": 0.06, "beam_waist": 0.023}, choose=choose))
    best = aperture_transmissions(aperture_modes(0.06, 0.06, 1.55e-6, 1e3))[0][0]
    assert values["path.tilt"] == 0 and 700 < values["telescope.focus"] < 1400
    assert 0 < figures.launch_dbm - BACK_TO_BACK + 10 * math.log10(best) < 0.35


def test_the_longest_reach_is_where_the_weather_uses_up_the_margin():
    choose = {"path.distance": {"from": 100.0, "to": 3e3}}
    goal = {"maximize": "distance", "max_launch": BACK_TO_BACK + 10}
    values, _ = winner(link(**{"path.attenuation": 10.0}, choose=choose, goal=goal))
    assert 0.99e3 < values["path.distance"] <= 1e3


def test_no_runner_up_misses_a_goal_that_the_winner_meets():
    choose = {"transceiver.modulation": ["qpsk", "16qam", "64qam"]}
    choice = Choice.of(link(choose=choose, goal={"rate": 75e9}), SERIAL)
    formats = [one.values["transceiver.modulation"] for one in (choice.winner, *choice.others)]
    assert formats == ["16qam", "64qam"]


def test_the_most_rate_takes_the_format_that_the_power_allows():
    choose = {"transceiver.modulation": ["64qam", "bpsk", "16qam"]}
    choose["transceiver.symbol_rate"] = {"from": 10e9, "to": 50e9}
    values, figures = winner(link(choose=choose, goal={"maximize": "rate", "max_launch": -16.0}))
    assert values["transceiver.modulation"] == "16qam"
    assert 10e9 < values["transceiver.symbol_rate"] < 50e9
    assert -16.05 < figures.launch_dbm <= -16


def test_a_rate_sets_the_symbol_rate_and_the_cheapest_format_that_reaches_it_wins():
    choose = {"transceiver.modulation": ["bpsk", "qpsk", "16qam"]}
    choose["transceiver.symbol_rate"] = {"from": 10e9, "to": 60e9}
    values, figures = winner(link(choose=choose, goal={"rate": "100 Gbit/s"}))
    assert values == {"transceiver.modulation": "qpsk", "transceiver.symbol_rate": 50e9}
    assert figures.launch_dbm == approx(BACK_TO_BACK + 10 * math.log10(2), abs=0.01)


def test_the_charges_are_those_of_an_exhaustive_search():
    keys = {"telescope": {"diameter": 0.12, "beam_waist": CONFOCAL, "focus": 1e3}}
    scenario = link(2, **keys, **{"path.tilt": 8e-6}, choose={"modes": "charges"})
    h = Link(scenario.at({"ports": [{"charge": charge} for charge in range(-3, 4)]})).h()[0]
    every = (Coupling(h[np.ix_(pair, pair)]) for pair in combinations(range(7), 2))
    least = min(Figures.of(scenario, coupling).launch_dbm for coupling in every)
    assert winner(scenario)[1].launch_dbm == approx(least, abs=0.002)


def test_any_beams_reach_the_bound_and_the_verdict_says_that_vortices_do_not(command, tmp_path):
    """The receiver is tilted and turned about y, so its beams are not the transmitter's."""
    ports = [{"charge": 0}, {"charge": 0, "polarization": "y"}, {"charge": 1}]
    keys = {"telescope": {"diameter": 0.1, "beam_waist": CONFOCAL, "focus": 1e3}, "mounting": "y"}
    scenario = link(**keys, **{"path.tilt": 1e-5}).replace({"ports": ports, "choose.modes": "any"})
    (tmp_path / "link.toml").write_text(scenario.as_file())
    done = command("run", "link.toml", "--out", "out", "--workers", 1, "--no-report")
    assert done.status == 0 and "Vortices are not the best beams" in done.out
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    launches = {rival["role"]: rival["launch_dbm"] for rival in summary["rivals"]}
    bound = summary["bound"]["launch_dbm"]
    assert summary["chosen"] == {"modes": "any"} and summary["goal"]["met"]
    assert bound - 0.01 < launches["winner"] < bound + 0.05
    assert min(launches["charges"], launches["spots"]) > bound + 0.3
    again = oamlink.run(tmp_path / "out" / "chosen.toml", workers=1)
    assert "choice" not in again
    assert again["launch_dbm"].max() == approx(launches["winner"], abs=1e-6)
    stored = oamlink.load_result(tmp_path / "out")
    assert verdict(stored)[0] in done.out
    assert len(oamlink.plot.choice(stored).get_xticks()) == 3


def test_the_winner_is_reported_on_draws_that_the_search_never_met():
    keys = {"path.distance": 2.0, "path.jitter": 3e-5, "path.realizations": 100}
    scenario = link(**keys, choose={"path.tilt": [2e-5, 0.0], "draws": 100})
    result, (values, searched) = oamlink.run(scenario, workers=1), winner(scenario)
    plain = oamlink.run(scenario.at(values), workers=1)
    assert values == {"path.tilt": 0}
    assert result["choice_launch_dbm"][0] == approx(plain["link_launch_dbm"].item(), abs=1e-6)
    assert 0 < abs(searched.launch_dbm - plain["link_launch_dbm"].item()) < 0.1
    assert result["choice_launch_dbm"][1] > result["choice_launch_dbm"][0]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"goal.max_launch": -26.0}, "goal.max_launch binds: it needs -24.50 dBm, which is 1.50"),
        ({"goal.rate": 80e9}, "goal.rate binds: 30 Gbit/s are missing"),
        ({"goal.eye_safety": True, "path.attenuation": 60.0}, "goal.eye_safety binds"),
        ({"goal": {}, "ports": 2, "path.tilt": 3e-5}, "crosstalk binds"),
    ],
)
def test_the_verdict_names_the_limit_that_binds(keys, words):
    assert words in verdict(oamlink.run(link(**keys), workers=1))[0]


def test_the_capacity_fills_the_modes_like_water():
    assert filled_capacity(np.ones(4), 12.0) == approx(4 * math.log2(4))
    assert filled_capacity(np.array([1, 0.01]), 3.0) == approx(2)
    assert filled_capacity(np.array([1, 0.5]), 5.0) == approx(math.log2(4) + math.log2(2))


def test_the_table_survives_a_file_and_a_change():
    choose = {"path.zernike_modes": {"from": 3, "to": 5}, "path.correction": ["none", "zernike"]}
    choose["path.tilt"] = {"from": "0 urad", "to": "20 urad", "step": "10 urad"}
    scenario = link(**{"path.cn2": 1e-15}, choose=choose)
    scenario.check_keys()
    assert scenario.choose.options["path.zernike_modes"] == (3, 4, 5)
    assert Scenario.from_dict(scenario.to_dict()).choose == scenario.choose
    changed = scenario.replace({"choose.path.tilt": {"from": 0, "to": 1e-5}}).choose
    assert list(changed.ranges) == ["path.tilt"] and "path.tilt" not in changed.options


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"choose": {"seed": [1, 2]}}, "no part of a link's design"),
        ({"choose": {"path.tilt": "1 urad"}}, "is no range"),
        ({"choose": {"path.cn2": [1e-15], "variant": "mods"}}, "there is no variant"),
        ({"choose": {"path.realizations": [2]}}, "no part of a link's design"),
        ({"choose": {"path.wind": [1.0, 2.0]}}, "no effect"),
        ({"choose.modes": "any", "sweep.path.tilt": [0, 1e-6]}, "finds one link"),
        ({"choose.modes": "any", "choose.highest_order": 12}, "up to order 9"),
        ({"choose.highest_order": 3}, "without choose.modes"),
        ({"goal.maximize": "distance"}, "no key of .choose. changes"),
        ({"goal": {"maximize": "rate", "minimize": "launch"}}, "keep one"),
    ],
)
def test_what_cannot_be_searched_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        oamlink.run(link(**keys), workers=1)


def test_over_a_record_of_weather_the_goal_is_the_records_launch_power():
    weather = {"files": Path(__file__).parent / "weather.csv"}
    keys = {"path": {"distance": 9.0, "realizations": 5}, "weather": weather}
    choose = {"path.tilt": [1e-4, 0.0], "draws": 20}
    result = oamlink.run(link().replace(keys | {"choose": choose}), workers=1)
    assert result["goal_launch_dbm"] == result["record_launch_dbm"].item()
    assert result["choice_launch_dbm"][1] > result["goal_launch_dbm"]


def test_a_mix_of_modes_that_the_lens_clips_is_pure_and_no_more():
    parts = [{"charge": 0, "radial_index": 1}, {"charge": 1}, {"charge": 3}, {"charge": -2}]
    keys = {"compare": ["modes"], "ports": [{"mode": {"parts": parts}}], "ber": {"bits": 0}}
    for waist in (0.0314, 0.035):
        scope = {"diameter": 0.1, "beam_waist": waist}
        assert (
            0.99 < oamlink.run(oamlink.Scenario(**keys, telescope=scope), 1)["purity"].item() <= 1
        )
