"""Errors of fabrication on top of the full-wave device, against whole solves of the erred atoms."""

from dataclasses import replace

import numpy as np
import pytest

from oamlink.channels import Optics, Port, couple
from oamlink.channels.coupling import crosstalk_db, loss_db
from oamlink.designer import Atoms, MetasurfaceSettings, Tolerance, assess, design, full_wave
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.production.ends import Fabricated

OPTICS = Optics(telescope={"focal_length": "8 mm", "diameter": "2.4 mm"}, path={"distance": 0.05})
WAVELENGTH = OPTICS.wavelength


@pytest.fixture(scope="module")
def surface():
    settings = MetasurfaceSettings(atoms=40, waist="8 um", levels=4, search={"population": 50})
    ports = [Port(charge=1, angle="-20 deg"), Port(charge=2, angle="20 deg")]
    return design("designed", settings, ports, OPTICS)


def made(surface, model="auto", **errors):
    maker = Fabricated(surface, model).maker(WAVELENGTH, Fabrication(**errors))
    return maker(np.random.default_rng(0))


def link(device):
    return couple(device, device, OPTICS)["h"].values[0]


@pytest.mark.parametrize("model", ["auto", "sampled"])
@pytest.mark.parametrize("error", ["size_bias", "height_bias", "size_sigma", "missing"])
def test_a_vanishing_error_changes_nothing(surface, model, error):
    erred = made(surface, model, **{error: 1e-12})
    np.testing.assert_allclose(link(erred), link(made(surface, model)), atol=2e-5)


@pytest.mark.parametrize("bias", [0.5e-9, -20e-9])
def test_a_bias_gives_the_solve_of_the_biased_atoms(surface, bias):
    atoms = replace(surface.atoms, shapes=surface.atoms.shapes + np.array([bias, bias, 0]))
    true = link(full_wave(replace(surface, atoms=atoms), WAVELENGTH))
    found = link(made(surface, size_bias=bias))
    assert loss_db(found) == pytest.approx(loss_db(true), abs=0.01)
    assert crosstalk_db(found) == pytest.approx(crosstalk_db(true), abs=0.3)


def test_missing_atoms_cost_what_a_solve_without_them_loses(surface):
    device = made(surface, missing=0.05)
    absent = (device.planes[0] != surface.jones(WAVELENGTH)[0]).any(axis=(0, 1))
    shapes = np.vstack([surface.atoms.shapes, [2e-8, 2e-8, 0]])  # a speck scatters nothing
    atoms = Atoms(shapes, np.where(absent, len(shapes) - 1, surface.atoms.index))
    true = loss_db(link(full_wave(replace(surface, atoms=atoms), WAVELENGTH)))
    assert (true - loss_db(link(made(surface)))).min() > 0.4
    assert loss_db(link(device)) == pytest.approx(true, abs=0.2)


def test_a_tolerance_is_judged_on_the_full_wave_device(surface):
    found = assess(surface, OPTICS, Tolerance(tilt=1e-12, draws=4))
    worst = loss_db(link(full_wave(surface, WAVELENGTH))).max()
    assert found["aperture_loss_db"].sel(aperture=1) == pytest.approx(worst, abs=1e-3)
    assert found["draw_loss_db"].values == pytest.approx(worst, abs=1e-3)
