"""Each link gets a telescope of its own, shows it, and keeps within the model of a lens."""

import math

import numpy as np
import pytest
from pytest import approx

import oamlink
import stages
from oamlink.channels import Grid
from oamlink.core.errors import InputError
from oamlink.study.results import summary
from oamlink.study.verdict import verdict

WAVELENGTH = 1.55e-6
QUICK = oamlink.Scenario(compare=["ideal"], ber={"bits": 0})


def run(changes):
    return oamlink.run(QUICK.replace(changes), workers=1)


def said(result, words):
    return [line for line in verdict(result) if words in line]


def test_each_point_of_a_sweep_has_the_lens_of_its_single_run():
    result = run({"sweep.path.distance": ["200 m", "20 km"]})
    reaching = 50e-6 * np.sqrt(math.pi * np.array([200, 2e4]) / WAVELENGTH)
    assert result["focal_length"].values.ravel() == approx(reaching, rel=5e-3)
    single = run({"path.distance": "200 m"})
    assert (result["h"].isel({"path.distance": 0}).values == single["h"].values).all()
    assert said(result, "focal length 1.01 m to 10.1 m")
    sizes = summary(result)["points"][1]["variants"]["ideal"]
    assert (sizes["focal_length"], sizes["receiver_diameter"]) == (10.1, 1.28)


def test_a_swept_size_is_obeyed_and_shown():
    result = run({"compare": ["modes"], "sweep.telescope.diameter": ["10 mm", "20 mm"]})
    assert result["diameter"].values.ravel() == approx([0.01, 0.02])
    assert said(result, "diameter 10 mm to 20 mm at each end. oamlink chose the focal length for")


def test_a_variant_has_the_same_lens_whatever_stands_beside_it():
    wide = {"name": "wide", "variant": "modes", "waist": "80 um"}
    link_of = QUICK.replace({"path.distance": "1 km", "ports": [{"charge": 9}]})
    compare = ["ideal", wide, "plates", "sorter"]
    together = stages.setups(link_of.replace({"compare": compare}))
    alone = [stages.setups(link_of.replace({"compare": [one]}))[0] for one in compare]
    assert [setup.optics for setup in together] == [setup.optics for setup in alone]
    assert together[1].optics.telescope.focal_length == approx(2.25 * 80 / 50, rel=5e-3)


@pytest.mark.parametrize("key", ["telescope", "receiver_telescope"])
def test_a_lens_too_fast_for_the_paraxial_model_is_refused_and_its_remedy_works(key):
    bench = QUICK.replace({f"{key}.focal_length": "200 mm"})
    with pytest.raises(InputError, match=rf"f/2\.5.*lower {key}\.diameter to 66\.7 mm.* 240 mm"):
        stages.setups(bench.replace({f"{key}.diameter": "80 mm"}))
    assert stages.setups(bench.replace({f"{key}.diameter": "66.7 mm"}))


def test_a_short_lens_gets_an_aperture_that_keeps_the_stray_orders_out():
    result = run({"telescope.focal_length": "40 mm"})
    assert result["diameter"].item() == approx(0.0102)
    assert result["purity"].min() > 0.9 and not said(result, "not the modes")


def test_impure_beams_reach_the_verdict():
    # Ports this close send their stray orders through the lens.
    ports = [{"charge": 1, "angle": "2 deg"}, {"charge": 3, "angle": "4 deg"}]
    result = run({"ports": ports})
    assert result["purity"].values == approx(0.42, abs=0.08)  # each has a stray twin as strong
    assert said(result, "ideal: the beams are not the modes asked for")
    assert not said(result, "That beam has")


def test_the_verdict_names_the_charge_that_a_mask_makes_instead():
    mask = {"name": "mirrored", "mask": -2 * Grid(64, 1.0).azimuth, "pitch": "5 um"}
    result = run({"compare": [mask], "ports": [{"charge": 2, "angle": 0}]})
    assert said(result, "purity as launched is only 0%. That beam has 100% in the charge -2.")
