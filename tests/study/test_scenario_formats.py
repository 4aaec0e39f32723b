"""A scenario means what its values say, in a file of any format."""

import pickle
import tomllib
from pathlib import Path

import pytest

from oamlink import Scenario, load_result
from oamlink.core.cache import fingerprint
from oamlink.study.scenario import idle

STORED = Path(__file__).parents[1] / "stored"
HEADING = {"version": 1, "title": "x", "seed": 1}
IN_TIME = {"cn2": 1e-14, "wind": "5 m/s", "duration": "0.1 s", "time_step": "1 ms"}
USUAL = {"atoms": 256, "levels": 8, "waist": "50 um", "fitness": "projection"}


def copies(scenario):
    yield scenario
    yield Scenario.from_dict(tomllib.loads(scenario.to_toml()))
    yield Scenario.from_dict(scenario.to_dict(only_given=True))
    yield pickle.loads(pickle.dumps(scenario))


@pytest.mark.parametrize("heading", [{}, HEADING, HEADING | {"version": 2}])
@pytest.mark.parametrize(("draws", "series"), [({"realizations": 200}, 200), ({}, 1)])
def test_a_heading_changes_no_value(heading, draws, series):
    keys = {"path": IN_TIME | draws, "metasurface": USUAL}
    plain = Scenario.from_dict(keys)
    for copy in copies(Scenario.from_dict(heading | keys)):
        assert copy.path.realization_count == series
        assert copy.metasurface.waist == 50e-6
        assert fingerprint(copy.replace({"title": None})) == fingerprint(plain)


def written_by(release, command):
    if command == "new":
        return tomllib.loads((STORED / release / "new.toml").read_text(encoding="utf-8"))
    return tomllib.loads(load_result(STORED / release).attrs["scenario"])


@pytest.mark.parametrize("release", ["1", "2"])
@pytest.mark.parametrize("command", ["new", "run"])
def test_the_defaults_that_a_release_spelt_out_are_left_to_their_context(release, command):
    scenario = Scenario.from_dict(written_by(release, command), STORED / release)
    for copy in copies(scenario):
        copy.check_keys()
        surface = copy.metasurface
        assert (copy.path.realizations, surface.levels, surface.fitness) == (None, None, None)
        assert (surface.atoms, surface.waist) == ((48, 10e-6) if command == "run" else (None, None))


def test_a_default_that_a_release_listed_as_given_keeps_its_value():
    data = written_by("2", "run") | {"given": ["path.realizations"]}
    data["path"] |= IN_TIME
    assert Scenario.from_dict(data, STORED / "2").path.realization_count == 200
    assert Scenario.from_dict(data | {"given": []}, STORED / "2").path.realization_count == 1


def test_values_that_are_no_longer_defaults_are_kept_and_not_refused():
    data = written_by("1", "run") | {"sweep": {}, "compare": ["designed"]}
    data["measured"] = {"crosstalk": ["-20 dB", "-20 dB"]}
    scenario = Scenario.from_dict(data)
    assert (scenario.path.attenuation, scenario.metasurface.optimize.purity) == (0, 0.95)
    assert {"path.attenuation", "metasurface.optimize.purity"}.isdisjoint(idle.refused(scenario))
