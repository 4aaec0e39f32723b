"""Correcting a design by full wave: against the solver itself, and when it is chosen."""

import numpy as np
import pytest

from oamlink import InputError, Port, Scenario
from oamlink.channels import Optics, couple
from oamlink.channels.coupling import crosstalk_db, loss_db
from oamlink.designer import MetasurfaceSettings, design, full_wave
from oamlink.designer.optimize.arrangement import arrange
from oamlink.designer.optimize.constraints import rounds_of_correction
from oamlink.designer.surface.specification import specify
from oamlink.study import link

OPTICS = Optics(telescope={"focal_length": "8 mm", "diameter": "2.4 mm"}, path={"distance": 0.05})
PORTS = [Port(charge=1, angle="-20 deg"), Port(charge=2, angle="20 deg")]


def test_a_correction_brings_back_the_null_that_real_neighbours_spoil():
    found = []
    for rounds in (0, 2):
        options = {"steps": 60, "crosstalk": "-60 dB", "corrections": rounds}
        settings = MetasurfaceSettings(atoms=48, waist="10 um", optimize=options)
        device = full_wave(design("optimized", settings, PORTS, OPTICS), OPTICS.wavelength)
        h = couple(device, device, OPTICS)["h"].values[0]
        found.append([loss_db(h).max(), crosstalk_db(h).max()])
    loss, crosstalk = np.diff(found, axis=0)[0]
    assert -0.5 < loss < 0.05
    assert -40 < crosstalk < -5


@pytest.mark.parametrize(
    ("keys", "rounds"),
    [
        ({}, 2),
        ({"planes": 2}, 0),
        ({"atoms": 1024}, 0),
        ({"cell": "silicon"}, 0),
        ({"model": "local"}, 0),
        ({"optimize": {"tolerance": {"tilt": "9 urad"}}}, 0),
        ({"atoms": 1024, "model": "local", "optimize": {"corrections": 5}}, 5),
    ],
)
def test_a_design_is_corrected_where_that_is_quick(keys, rounds, auto):
    spec = specify(MetasurfaceSettings(**keys), Optics())
    assert rounds_of_correction(spec, arrange(spec, Scenario().ports, Optics())) == rounds


def test_many_turned_atoms_take_too_long_to_correct(auto):
    spec = specify(MetasurfaceSettings(), Optics())
    assert rounds_of_correction(spec, arrange(spec, Scenario.load("spin").ports, Optics())) == 0


def test_a_library_cannot_be_corrected(small):
    with pytest.raises(InputError, match="needs atoms that can be solved"):
        link.setups(small({"metasurface.optimize.corrections": 1}))


def test_a_robust_design_refuses_a_correction():
    keys = {"corrections": 1, "tolerance": {"tilt": "9 urad"}}
    with pytest.raises(InputError, match="corrections has no effect"):
        Scenario(compare=["optimized"], metasurface={"optimize": keys}).check_keys()
