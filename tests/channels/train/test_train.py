"""The aligned link, its budget, and its response to wavelength."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import ndimage

import stages
from oamlink.channels.atmosphere.weather import visibility_attenuation
from oamlink.channels.coupling import Coupling
from oamlink.channels.field import Grid
from oamlink.channels.multiplexer import Multiplexer
from oamlink.channels.settings import Optics, Port
from oamlink.channels.train import couple
from stages import combine

WAVELENGTH = 1.55e-6
BENCH = {"telescope.focal_length": "200 mm", "telescope.diameter": "25.4 mm"}
WIDE = BENCH | {"telescope.diameter": "60 mm"}


def uniform(jones, ports, atoms=128, waist=20e-6, **options):
    planes = tuple(np.multiply.outer(np.array(j, complex), np.ones((atoms, atoms))) for j in jones)
    return Multiplexer(planes, 0.8e-6, ports, waist, **options)


def line(result, name):
    return result["budget_db"].sel(budget_line=name).values


BOTH = (Port(charge=0, angle=0), Port(charge=0, polarization="y", angle=0))


# The expected losses come from an independent implementation of the same model.
@pytest.mark.parametrize(
    ("levels", "losses"), [(0, [7.95, 8.75, 8.22, 9.47]), (8, [8.36, 9.13, 8.69, 9.80])]
)
def test_the_papers_link_loses_what_an_independent_model_gives(grating, coupling, levels, losses):
    result = coupling(grating(levels=levels))
    assert result.loss_db == approx(losses, abs=0.02)
    assert result.crosstalk_db == approx([-33] * 4, abs=3)
    assert result.is_passive


def test_a_binary_grating_gives_each_port_four_over_pi_squared(paper):
    assert paper.efficiency(WAVELENGTH) == approx(4 / math.pi**2, rel=0.015)


def test_an_open_window_loses_nothing_at_no_distance(coupling):
    result = coupling(uniform([np.eye(2)], BOTH), WIDE, distance=0)
    assert np.abs(result.h[0]) == approx(np.eye(2), abs=1e-4)


def test_collimated_gaussians_couple_by_the_closed_form(coupling):
    reach = math.pi * (WAVELENGTH * 0.2 / (math.pi * 20e-6)) ** 2 / WAVELENGTH
    result = coupling(
        uniform([np.eye(2)], BOTH), WIDE | {"telescope.focal_length": "0.2 m"}, distance="60 m"
    )
    between_waists = 60 - 2 * 0.2
    assert result.power[0, 0] == approx(1 / (1 + (between_waists / 2 / reach) ** 2), rel=1e-4)


def test_focusing_both_ends_on_a_common_waist_recovers_the_loss(coupling):
    reach = math.pi * (WAVELENGTH * 0.2 / (math.pi * 20e-6)) ** 2 / WAVELENGTH
    scope = {"telescope.focal_length": "0.2 m", "telescope.focus": f"{reach} m"}
    result = coupling(uniform([np.eye(2)], BOTH), WIDE | scope, distance=f"{reach} m")
    assert result.power[0, 0] == approx(1, abs=1e-3)


def test_unlike_telescopes_couple_as_two_waists(coupling):
    scopes = WIDE | {"receiver_telescope.focal_length": "100 mm"}
    result = coupling(uniform([np.eye(2)], BOTH), scopes, distance=0)
    assert result.power[0, 0] == approx((2 * 2 / (1 + 4)) ** 2, rel=1e-3)


@pytest.mark.parametrize("mounting", ["x", "y"])
def test_two_facing_half_wave_plates_at_22_5_degrees_take_x_to_y(coupling, mounting):
    plate = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
    result = coupling(uniform([plate], BOTH), WIDE | {"mounting": mounting}, distance=0)
    assert result.power == approx(np.array([[0, 1], [1, 0]]), abs=1e-4)


def test_swapping_the_ends_transposes_the_matrix(grating):
    first, second = grating(), grating(levels=4)
    there, back = (
        couple(*pair, Optics())["h"].values[0] for pair in ((first, second), (second, first))
    )
    assert there == approx(back.T, abs=1e-6)


def test_a_uniform_pupil_couples_into_a_gaussian_by_at_most_0_81453(modes):
    # Radius over waist 1.1209 is the optimum; the transmitter's beam overfills its aperture.
    waist = WAVELENGTH * 0.2 / (math.pi * 0.0127 / 1.1209)
    window = uniform([np.eye(2)], BOTH[:1], atoms=160, waist=waist)
    result = couple(modes(0, waist=0.2e-6), window, Optics(path={"distance": 0}).replace(BENCH))
    launched = 1 - math.exp(-2 * (0.0127 / float(result["beam_waist"])) ** 2)
    assert abs(result["h"].item()) ** 2 / launched == approx(0.81453, rel=2e-3)


@pytest.mark.parametrize("distance", ["0 m", "1 m", "300 m", "10 km"])
def test_pure_modes_arrive_whole_and_orthogonal_at_any_distance(modes, coupling, distance):
    result = coupling(modes(-4, 0, 1, 4), distance=distance)
    assert np.abs(result.h[0]) == approx(np.eye(4), abs=1e-6)


def test_pure_modes_follow_the_transmitters_focus(modes, coupling):
    result = coupling(modes(0, 3), {"telescope.focus": "4 m"}, distance="3 m")
    assert np.abs(result.h[0]) == approx(np.eye(2), abs=1e-6)


def test_the_bench_telescope_loses_over_50_db_at_1_km_and_a_sized_one_does_not(paper, link):
    bench = link(paper, {"telescope.focal_length": "200 mm"}, distance="1 km")
    assert Coupling(bench["h"].values).loss_db.min() == approx(54.4, abs=0.5)
    assert float(bench["rayleigh_range"]) == approx(7.894, rel=1e-3)
    for distance in (1e3, 1e4):
        sized = link(paper, distance=f"{distance} m")
        assert float(sized["rayleigh_range"]) == approx(distance, rel=0.01)
        assert line(sized, "coupling") == approx(10 * math.log10(1.25), abs=0.12)


def test_walk_offs_cancel_when_turned_about_x_and_add_when_turned_about_y(paper, coupling):
    about_x, about_y = (
        coupling(paper, BENCH | {"wavelength": "1600 nm", "mounting": axis}).loss_db[1]
        for axis in "xy"
    )
    assert (about_x, about_y) == approx((8.9, 39.5), abs=0.1)


def test_the_budget_adds_up_and_names_each_cause(paper, grating, link):
    quantized = grating(levels=8, ideal_efficiency=paper.efficiency(WAVELENGTH))
    absorbing = replace(
        quantized,
        planes=(quantized.planes[0] * 0.9,),
        quantized_efficiency=quantized.efficiency(WAVELENGTH),
    )
    result = link(absorbing, attenuation="500 dB/km")
    assert result["budget_db"].sum("budget_line").values == approx(
        Coupling(result["h"].values).loss_db, abs=1e-9
    )
    assert line(result, "split") == approx(7.84, abs=0.1)
    assert line(result, "quantisation").mean() == approx(-20 * math.log10(0.94964), abs=0.05)
    assert line(result, "atoms") == approx(-40 * math.log10(0.9), abs=0.02)
    assert line(result, "apertures") == approx([0, 0.75, 0.2, 1.5], abs=0.05)
    assert line(result, "path") == approx(0.51, abs=0.02)
    assert line(result, "coupling") == approx(0.015, abs=0.015)


def test_walk_off_is_not_blamed_on_the_atoms(paper, link):
    here, there = link(paper), link(paper, {"wavelength": "1600 nm", "mounting": "y"})
    assert line(there, "split") == approx(line(here, "split"), abs=0.01)


def test_fabrication_draws_combine_into_one_budget(paper, link):
    dimmer = replace(paper, planes=(paper.planes[0] * 0.8,))
    whole = combine([link(paper, draws=range(1)), link(dimmer, draws=range(1, 2))])
    assert list(whole["realization"].values) == [0, 1]
    assert whole["budget_db"].sum("budget_line").values == approx(
        Coupling(whole["h"].values).loss_db
    )


def test_a_mirror_reflects_each_port_into_the_one_that_faces_it(link):
    ports = tuple(Port(charge=n, angle=f"{angle} deg") for n, angle in enumerate((-10, 10, 20)))
    mirror = uniform([0.9 * np.eye(2)], ports)
    facing = np.array([[0, 0.81, 0], [0.81, 0, 0], [0, 0, 0]])
    assert mirror.reflected(WAVELENGTH) == approx(facing, abs=1e-4)
    assert np.isnan(replace(mirror, reflective=False).reflected(WAVELENGTH)).all()


def test_several_surfaces_add_their_gaps_and_their_mirrors(link):
    """Three blank plates put the waist two gaps behind the last: the same as a defocus."""
    port = (Port(charge=0, position=(0, 0)),)
    folded = link(uniform([np.eye(2)] * 3, port, 256, spacing=300e-6, mirror=0.95), WIDE)
    single = link(
        uniform([np.eye(2)], port, 256), WIDE, defocus="600 um", transmitter_defocus="600 um"
    )
    assert abs(folded["h"].item()) == approx(0.95**4 * abs(single["h"].item()), rel=1e-3)
    assert line(folded, "atoms") == approx(-80 * math.log10(0.95), abs=1e-3)
    assert line(folded, "split") == approx(0, abs=1e-4)


def test_ports_by_position_are_imaged_onto_their_twins(coupling):
    ports = (Port(charge=0, position=(0, 25e-6)), Port(charge=1, position=(25e-6, 0)))
    array = uniform([np.eye(2)], ports, waist=8e-6)
    # Two lenses invert the image, and turning about x inverts y again.
    result = coupling(array, {"telescope.diameter": "90 mm"}, distance=0)
    assert np.diag(result.power) == approx([1, 0], abs=1e-3)


def test_weather_takes_its_decibels_from_every_port(modes, coupling):
    result = coupling(modes(1, 2), distance="2 km", attenuation="0.5 dB/km", visibility="2 km")
    assert result.loss_db == approx(2 * (0.5 + 4.287), abs=0.01)


@pytest.mark.parametrize(
    ("km", "exponent"), [(0.2, 0), (0.8, 0.3), (2, 0.66), (23, 1.3), (60, 1.6)]
)
def test_visibility_follows_kims_model(km, exponent):
    expected = 4.343 * 3.912 / km * (1550 / 550) ** -exponent
    assert visibility_attenuation(km * 1e3, WAVELENGTH) == approx(expected, rel=1e-3)


@pytest.mark.parametrize("distance", ["0 m", "1 cm", "1 m", "10 m"])
def test_a_finer_grid_moves_no_loss_even_with_a_bright_rim(paper, coupling, distance):
    scope = {"telescope.diameter": "8 mm", "telescope.focal_length": "200 mm"}
    chosen, finer = (coupling(paper, scope, distance=distance, grid_scale=n) for n in (1, 2))
    assert chosen.loss_db == approx(finer.loss_db, abs=0.03)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0, 3), st.floats(-1, 1), st.floats(-180, 180))
@example(0, 1e-271, 0.0, 0.0)
def test_no_passive_surface_gives_gain(seed, distance, offset, roll):
    rng = np.random.default_rng(seed)
    grid = Grid(48, 0.8e-6)
    ramp = np.exp(1j * rng.normal(size=2) @ [[1e5], [2e4]] * grid.x + 0 * grid.y)
    jones = np.multiply.outer(np.linalg.qr(rng.normal(size=(2, 2, 2)) @ [1, 1j])[0], ramp)
    device = Multiplexer((jones,), grid.pitch, BOTH, 8e-6)
    path = {"distance": distance, "offset": offset * 1e-3, "roll": math.radians(roll)}
    result = couple(device, device, Optics(path=path, telescope={"focal_length": 0.2}))
    assert np.linalg.norm(result["h"].values[0], 2) <= 1 + 1e-5
    assert result["budget_db"].min() > -0.02


def test_pure_modes_are_pure_and_the_gratings_beams_nearly_so(paper, modes):
    assert stages.purity(modes(-3, 0, 2), Optics())["purity"].values == approx(1, abs=1e-6)
    result = stages.purity(paper, Optics())
    assert result["purity"].values == approx(0.995, abs=0.004)
    assert list(result["oam_spectrum"].idxmax("oam_charge").values) == [1, 3, 2, 4]


@pytest.mark.parametrize("charge", [-2, 1, 3, 4])
def test_a_beam_winds_by_its_charge_and_shows_as_many_dark_fringes(modes, charge):
    pictures = stages.pictures(modes(charge), Optics()).isel(port=0)
    angles = np.linspace(0, 2 * np.pi, 100) + 0.3
    y, x = (np.rint(47.5 + 25 * f(angles)).astype(int) for f in (np.sin, np.cos))
    turn = np.unwrap(pictures["beam_phase"].values[y, x])
    assert turn[-1] - turn[0] == approx(2 * np.pi * charge, abs=0.1)
    image = pictures["beam_fringes"].values
    assert ndimage.label(image > 0.4, np.ones((3, 3)))[1] == abs(charge) + 1


def test_the_budget_books_what_a_map_absorbs_on_its_atoms_and_not_as_a_split(paper):
    grey = replace(paper, planes=(0.9 * paper.surfaces[0].jones,))
    clear, dim = (couple(one, one, Optics())["budget_db"] for one in (paper, grey))
    added = dim - clear
    assert added.sel(budget_line="atoms").values == approx(-40 * np.log10(0.9), abs=1e-3)
    assert added.drop_sel(budget_line="atoms").values == approx(0, abs=1e-3)
