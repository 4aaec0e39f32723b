"""Paths to orbit, against closed forms, reciprocity and FAST."""

import math
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special

import oamlink
from oamlink import InputError
from oamlink.channels import OpticalPath, Optics, couple, medium_of
from oamlink.channels.atmosphere.profiles import hufnagel_valley
from oamlink.channels.lenses import carried_modes
from oamlink.study.verdict import verdict

WAVELENGTH, WAIST = 1.55e-6, 50e-6
K = 2 * math.pi / WAVELENGTH
DOWN = {"direction": "down", "altitude": "500 km"}
STANDARD = {"cn2_profile": "hufnagel-valley"}


def lens(beam, diameter):
    return {"focal_length": math.pi * WAIST * beam / WAVELENGTH, "diameter": diameter}


def telescopes(direction, ground, space):
    near, far = (ground, space) if direction == "up" else (space, ground)
    return {"telescope": near, "receiver_telescope": far}


def powers(result):
    return np.abs(result["h"].values.ravel()) ** 2


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(
    ("wavelength", "zenith", "r0", "angle"),
    [
        (500e-9, 0, 0.0496, 6.9e-6),
        (WAVELENGTH, 0, 0.193, 26.8e-6),
        (WAVELENGTH, 60, 0.127, 8.85e-6),
    ],
)
def test_the_standard_profile_has_its_published_sizes(direction, wavelength, zenith, r0, angle):
    path = OpticalPath(**DOWN | STANDARD | {"direction": direction, "zenith": f"{zenith} deg"})
    air = medium_of(Optics(wavelength=wavelength, path=path))
    assert air.fried_parameter(wavelength) == approx(r0, rel=3e-3)
    assert air.isoplanatic_angle(wavelength, path.length) == approx(angle, rel=0.01)
    moment = integrate.quad(lambda h: hufnagel_valley(h, 1.7e-14, 21) * h ** (5 / 6), 0, 3e4)[0]
    flat = 2.25 * (2 * np.pi / wavelength) ** (7 / 6) * moment / math.cos(path.zenith) ** (11 / 6)
    assert air.rytov_variance(wavelength, path.length) == approx(flat, rel=0.02)


def test_a_users_profile_is_over_height_and_ends_at_its_last_point():
    profile = [{"at": "0 km", "cn2": 1e-15}, {"at": "2 km", "cn2": 1e-15}]
    path = OpticalPath(**DOWN, cn2_profile=profile, zenith="60 deg")
    air = medium_of(Optics(path=path))
    assert sum(air.strengths) == approx(1e-15 * 4e3, rel=1e-3)
    assert np.average(path.length - np.array(air.at), weights=air.strengths) == approx(
        2e3, rel=0.01
    )


def test_orbits_set_the_range_the_slew_and_the_point_ahead():
    low, high = (OpticalPath(direction="up", altitude=altitude) for altitude in (5e5, 35786e3))
    assert low.slew_rate == approx((7617 - 501) / 5e5, rel=1e-3)
    assert low.point_ahead_angle == approx(47.7e-6, rel=1e-3)
    assert high.slew_rate == approx(0, abs=1e-7)
    assert high.point_ahead_angle == approx(17.4e-6, rel=3e-3)
    assert low.replace({"zenith": "60 deg"}).length == approx(909.4e3, rel=1e-4)


def test_slew_adds_a_wind_that_grows_with_range():
    path = OpticalPath(**DOWN, **STANDARD, wind=0, slew="1 deg/s", loop_delay=0)
    air = medium_of(Optics(path=path))
    # The mean of range^(5/3) is what the isoplanatic angle holds too.
    ratio = air.greenwood_frequency(WAVELENGTH) * air.isoplanatic_angle(WAVELENGTH, path.length)
    assert ratio == approx(0.427 * 0.3141 * math.radians(1), rel=2e-3)


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize("altitude", [2e4, 5e5, 35786e3])
def test_two_gaussian_beams_couple_as_the_closed_form_says(modes, link, direction, altitude):
    ground, space, aside, tilt = 0.02, 0.01, min(altitude * 2e-5, 50), 1e-5
    if altitude < 1e5:  # both ends then share one grid
        aside = 0.0
    optics = telescopes(direction, lens(ground, 8 * ground), lens(space, 8 * space))
    path = {"direction": direction, "altitude": altitude, "offset": aside, "transmitter_tilt": tilt}
    result = link(modes(0), optics, **path)
    sent, taken = (ground, space) if direction == "up" else (space, ground)

    def overlap(aside, tilt):
        """Along one axis, as an integral over the two beams' plane waves."""
        a = (np.pi * sent) ** 2 + (np.pi * taken) ** 2 + 1j * np.pi * WAVELENGTH * altitude
        b = 2 * (np.pi * sent) ** 2 * tilt / WAVELENGTH + 2j * np.pi * aside
        constant = -((np.pi * sent * tilt / WAVELENGTH) ** 2)
        size = np.sqrt(2 * np.pi * sent * taken * np.pi / a) * np.exp(b**2 / (4 * a) + constant)
        return abs(size) ** 2

    assert powers(result) == approx(overlap(aside, tilt) * overlap(0, 0), rel=0.005)
    assert result["budget_db"].sum() == approx(-10 * np.log10(powers(result).item()), abs=1e-6)


def test_the_default_telescopes_suit_an_orbit_and_range_costs_nothing(modes, link):
    low, high = (link(modes(0), **DOWN | {"altitude": altitude}) for altitude in (5e6, 35786e3))
    assert (low["diameter"], low["receiver_diameter"]) == (0.1, 0.4)
    # Each end is as good as a Gaussian beam in a round aperture can be.
    assert powers(high) / high["aperture_modes"].item() == approx(0.81453**2, rel=0.005)
    assert low["grid_samples"] == high["grid_samples"] < 100
    given = Optics(path=DOWN, receiver_telescope={"diameter": "1 m"}).sized(WAIST)
    assert given.telescope.diameter == 0.1
    assert given.receiver_telescope.focal_length == approx(45.2)


def test_up_and_down_are_reciprocal_in_the_same_air(modes, link):
    path = STANDARD | {"altitude": 5e5, "zenith": 0.5, "duration": 3e-3, "time_step": 1e-3}
    for keys in ({}, {"correction": "tip-tilt", "loop_delay": 1e-3, "point_ahead": 0}):
        up, down = (link(modes(0), **path, **keys, direction=way) for way in ("up", "down"))
        assert powers(up) == approx(powers(down), rel=0.01)
        assert powers(up).std() > 0.01 * powers(up).mean()


@pytest.mark.parametrize(("direction", "seed"), [("down", 4), ("up", 3)])
def test_scintillation_is_that_of_weak_fluctuations(modes, link, direction, seed):
    beam, optics = 0.04, telescopes(direction, lens(0.04, 0.3), lens(0.02, 0.15))
    height, kappa = np.linspace(0, 3e4, 121)[:, None], np.geomspace(0.1, 300, 600)
    cn2 = hufnagel_valley(height[:, 0], 0, 21) / 100  # weak enough for the beam not to wander
    profile = [{"at": at, "cn2": value} for at, value in zip(height[:, 0], cn2, strict=True)]
    path = {"cn2_profile": profile, "altitude": 35786e3, "screens": 3, "realizations": 700}
    received = powers(link(modes(0), optics, seed, **path, direction=direction))
    filtered = np.exp(-((kappa * beam) ** 2) / 2) * np.sin(kappa**2 * height / (2 * K)) ** 2
    each = np.trapezoid(0.033 * kappa ** (-8 / 3) * filtered, kappa)
    expected = (4 * np.pi * K) ** 2 * np.trapezoid(cn2 * each, height[:, 0])
    assert received.var() / received.mean() ** 2 == approx(expected, rel=0.15)


def test_pointing_ahead_costs_what_the_shift_of_a_layer_gives(modes, link):
    diameter, height, angle = 0.4, 1e3, 4e-5
    air = {"at": [height], "strengths": [2e-12], "span": 1.0}
    path = {"direction": "up", "altitude": 35786e3, "medium": air, "correction": "tip-tilt"}
    optics = telescopes("up", lens(4.0, diameter), lens(0.02, 0.15))  # lit evenly
    behind, ahead = (
        -np.log(powers(link(modes(0), optics, **path, realizations=300, point_ahead=lead))).mean()
        for lead in (0, angle)
    )
    f = np.geomspace(1e-5, 100, 4000)
    tilts = (4 * special.jv(2, np.pi * diameter * f) / (np.pi * diameter * f)) ** 2
    apart = 2 * (1 - special.j0(2 * np.pi * f * height * angle))
    spectrum = 0.022896 * 0.423 * K**2 * 2e-12 * f ** (-11 / 3)
    assert ahead - behind == approx(
        np.trapezoid(2 * np.pi * f * spectrum * tilts * apart, f), rel=0.2
    )


def test_haze_thins_with_height(modes, link):
    result = link(modes(0), **DOWN, zenith="60 deg", attenuation="1 dB/km")
    assert result["weather_db"] == approx(2.4, rel=2e-3)


@pytest.mark.parametrize("corrected", [0, 21])
def test_a_single_mode_downlink_fades_as_in_fast(modes, link, corrected):
    import fast

    diameter, outer_scale = 0.3, 1.0
    path = STANDARD | {"direction": "down", "altitude": 36e6, "outer_scale": outer_scale}
    if corrected:
        path |= {"correction": "zernike", "zernike_modes": corrected}
    optics = telescopes("down", lens(diameter / 2.24, diameter), lens(0.02, 0.15))
    clear = powers(link(modes(0), optics, direction="down", altitude=36e6))
    ours = powers(link(modes(0), optics, **path, realizations=400)) / clear
    edges = np.r_[0, np.geomspace(100, 3e4, 12)]
    strengths = [
        integrate.quad(hufnagel_valley, low, high, args=(1.7e-14, 21))[0]
        for low, high in pairwise(edges)
    ]
    air = {"H_TURB": (edges[1:] + edges[:-1]) / 2, "CN2_TURB": np.array(strengths)}
    air |= {"WIND_SPD": np.full(12, 10.0), "WIND_DIR": np.zeros(12), "L0": outer_scale}
    keys = {"PROP_DIR": "down", "AO_MODE": "NOAO", "D_GROUND": diameter, "DTHETA": [0, 0]}
    keys |= {"DX": 0.015, "NPXLS": 128, "NITER": 1000, "SEED": 1, "LOGLEVEL": "ERROR"}
    if corrected:  # with a perfect sensor and no delay
        keys |= {"AO_MODE": "AO", "MODAL": True, "ZMAX": corrected, "DSUBAP": 0.015}
        keys |= {"ALIAS": False, "TLOOP": 0, "TEXP": 0}
    theirs = 10 ** (fast.Fast(air | keys).run().dB_rel / 10)
    assert ours.mean() == approx(theirs.mean(), rel=0.03)
    assert ours.std() == approx(theirs.std(), rel=0.1)


def test_the_verdict_says_how_many_modes_the_apertures_carry():
    scenario = oamlink.Scenario(compare=["modes"], path=DOWN, ber={"bits": 0})
    text = " ".join(verdict(oamlink.run(scenario, workers=1)))
    assert "can carry only 1 spatial mode on each" in text and "ask for 4" in text
    assert "0.0016" in text


@pytest.mark.parametrize("number", [20, 100])
def test_wide_apertures_carry_about_as_many_modes_as_their_areas_give(number):
    count, charge = carried_modes(number)
    assert count == approx(number, rel=0.15)
    assert 0.5 < charge / (2 * math.sqrt(number)) < 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"direction": "up"}, "add path.altitude"),
        (STANDARD, "add path.direction and path.altitude"),
        (DOWN | {"cn2": 1e-15}, "path.cn2 would fill the whole path"),
        (DOWN | {"cn2_profile": [{"at": 0, "cn2": 1e-15}]}, "ends on the ground"),
        (DOWN | {"cn2_profile": [{"at": 4e5, "cn2": 1e-15}]}, "the limit is 50 km"),
        (DOWN | {"cn2_profile": "slc"}, "cn2_profile: 'slc' will not do.*hufnagel-valley"),
        (DOWN | {"zenith": "89 deg"}, "at most 85 deg"),
        (DOWN | {"medium": {"at": [10.0], "strengths": [1e-13]}}, "keep it within 90%"),
    ],
)
def test_a_slant_path_that_makes_no_sense_is_refused(modes, keys, message):
    with pytest.raises(InputError, match=message):
        couple(modes(0), modes(0), Optics(path=keys))


@pytest.mark.parametrize(
    ("keys", "idle"),
    [
        ({"altitude": 5e5}, "altitude"),
        (DOWN | {"distance": 1e3}, "distance"),
        (DOWN | STANDARD | {"correction": "zernike", "point_ahead": 1e-5}, "point_ahead"),
        (DOWN | STANDARD | {"slew": 0.01}, "slew"),
        ({"cn2": 1e-14, "wind": 5}, "wind"),
        ({"cn2": 1e-14, "ground_cn2": 1e-14}, "ground_cn2"),
        ({"loop_rate": 1e3}, "loop_rate"),
        ({"correction": "zernike", "loop_gain": 0.5}, "loop_gain"),
        ({"jitter": 1e-6, "jitter_bandwidth": 10}, "jitter_bandwidth"),
    ],
)
def test_a_key_that_cannot_act_is_refused(keys, idle):
    with pytest.raises(InputError, match=f"path.{idle} has no effect"):
        oamlink.Scenario(path=keys).check_keys()
