import numpy as np
import pytest

from oamlink.channels.settings import Optics, Port
from oamlink.core.errors import InputError
from oamlink.designer.catalog import open_cell
from oamlink.designer.design import design
from oamlink.designer.fab.fabrication import FabricationModel, check_fabrication
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.library import Library
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.solver import bare_jones, solve
from oamlink.designer.surface.metasurface import Atoms, Metasurface

WAVELENGTH = 1.55e-6
PORTS = (Port(charge=0, angle=0.0),)


def uniform(catalog, side=128, length=300e-9, width=200e-9, planes=1):
    atoms = Atoms.of(np.full((planes, side, side), length), width)
    return Metasurface(catalog, WAVELENGTH, None, atoms, PORTS, 5e-6)


def made(surface, seed=1, **errors):
    fab = FabricationModel(surface, WAVELENGTH, Fabrication(**errors))
    return np.array(fab.draw(np.random.default_rng(seed)).planes)


@pytest.fixture(scope="module")
def toy(toy_library):
    return open_cell(toy_library(angles=tuple(np.arange(0, 180, 22.5))))


@pytest.fixture(scope="module")
def gold():
    return open_cell("gold")


def test_random_phase_errors_cost_exp_minus_their_variance(toy):
    surface = uniform(toy, width=300e-9)
    jones = made(surface, size_sigma=30e-9)[0]
    variance = (2 * np.pi * 30 / 400) ** 2
    assert abs(jones[0, 0].mean()) ** 2 == pytest.approx(np.exp(-variance), abs=0.01)
    assert abs(np.corrcoef(jones[0, 0].real.ravel(), jones[1, 1].real.ravel())[0, 1]) < 0.03


def test_random_turns_of_half_wave_atoms_leak_sin_squared_of_twice_the_angle(toy):
    jones = made(uniform(toy, length=400e-9), angle_sigma=0.1)[0]
    assert np.mean(abs(jones[1, 0]) ** 2) == pytest.approx((1 - np.exp(-0.08)) / 2, rel=0.04)


def test_biases_are_the_solvers_answer_for_the_changed_atom_and_stack(gold):
    jones = made(uniform(gold, 8), size_bias=-12e-9, height_bias=7e-9, spacer_bias=-10e-9)
    cell = gold.cell.replace({"atom.height": "57 nm", "layers.0.thickness": "125 nm"})
    expected = solve(cell, 288e-9, 188e-9, 0, WAVELENGTH).jones
    assert jones[0, :, :, 3, 3] == pytest.approx(expected, abs=1e-4)


def test_devices_with_random_stacks_match_direct_solves(gold):
    errors = Fabrication(size_bias_sigma=4e-9, height_sigma=2e-9, spacer_sigma=4e-9)
    fab = FabricationModel(uniform(gold, 8, 310e-9, 280e-9), WAVELENGTH, errors)  # near resonance
    for seed in range(12):
        bias, height, spacer = np.random.default_rng(seed).standard_normal(3).tolist()
        keys = {
            "atom.height": f"{50 + 2 * height} nm",
            "layers.0.thickness": f"{135 + 4 * spacer} nm",
        }
        sizes = np.array([310e-9, 280e-9]) + 4e-9 * bias
        expected = solve(gold.cell.replace(keys), *sizes, 0, WAVELENGTH).jones
        device = fab.draw(np.random.default_rng(seed))
        assert device.planes[0][:, :, 0, 0] == pytest.approx(expected, abs=0.006)


def test_each_turned_atom_with_its_own_errors_is_near_its_direct_solve(gold):
    drawn = np.array([330e-9, 250e-9, 0.5])
    surface = Metasurface(
        gold, WAVELENGTH, None, Atoms.of(np.full((3, 3), drawn[0]), *drawn[1:]), PORTS, 5e-6
    )
    jones = made(surface, size_sigma=4e-9, angle_sigma=0.03)[0].transpose(2, 3, 0, 1)
    rng = np.random.default_rng(1)
    rng.standard_normal(3), rng.random(9, np.float32)  # the device's errors, and its missing atoms
    shapes = drawn + rng.standard_normal((3, 3, 3)) * [4e-9, 4e-9, 0.03]
    expected = solve(gold.cell, *shapes.transpose(2, 0, 1), WAVELENGTH).jones
    assert jones == pytest.approx(expected, abs=0.01)
    assert abs(expected - expected.mean(axis=(0, 1))).max() > 0.1


def test_a_surface_of_many_shapes_is_near_its_direct_solves(gold):
    sizes = np.linspace(100e-9, 450e-9, 33)
    angle = np.zeros((33, 33))
    angle[20, 10] = 0.5
    surface = Metasurface(
        gold, WAVELENGTH, None, Atoms.of(sizes, sizes[:, None], angle), PORTS, 5e-6
    )
    jones = made(surface, size_bias_sigma=4e-9)[0]
    bias = 4e-9 * np.random.default_rng(1).standard_normal()
    for row, column in ((0, 32), (17, 19), (20, 10)):
        shape = sizes[column] + bias, sizes[row] + bias, angle[row, column]
        expected = solve(gold.cell, *shape, WAVELENGTH).jones
        assert jones[..., row, column] == pytest.approx(expected, abs=0.006)


def test_missing_atoms_leave_the_bare_stack_at_the_same_sites_of_every_variant(gold):
    bare = bare_jones(gold.cell, WAVELENGTH)[0, 0]
    gone = [
        abs(made(uniform(gold, length=length, planes=2), missing=0.1)[:, 0, 0] - bare) < 1e-6
        for length in (300e-9, 400e-9)
    ]
    assert np.array_equal(*gone) and not np.array_equal(*gone[0])
    assert gone[0].mean() == pytest.approx(0.1, abs=0.006)


def test_an_atom_etched_away_is_missing(gold):
    jones = made(uniform(gold, 8, 300e-9, 50e-9), size_bias=-60e-9)
    assert jones[0, :, :, 0, 0] == pytest.approx(bare_jones(gold.cell, WAVELENGTH), abs=1e-6)


def test_no_errors_and_no_atoms_change_nothing(toy, paper_ports):
    assert np.array_equal(made(uniform(toy, 8)), uniform(toy, 8).jones(WAVELENGTH))
    ideal = design("ideal", MetasurfaceSettings(atoms=64, waist=12e-6), paper_ports, Optics())
    assert np.array_equal(made(ideal, size_sigma=9e-9, missing=0.5), ideal.jones(WAVELENGTH))


@pytest.mark.parametrize(
    ("cell", "errors", "message"),
    [
        ("toy", {"missing": 0.01}, "imported library"),
        ("toy", {"height_sigma": 1e-9}, "imported library"),
        ("silicon", {"spacer_bias": 1e-9}, "no spacer"),
        ("gold", {"height_bias": -50e-9}, "height is 50 nm"),
    ],
)
def test_impossible_errors_are_refused_by_name(toy, cell, errors, message):
    with pytest.raises(InputError, match=message):
        check_fabrication(
            toy if cell == "toy" else open_cell(cell), Fabrication(**errors), WAVELENGTH
        )


def test_errors_that_leave_the_model_are_refused(toy, gold):
    with pytest.raises(InputError, match=r"touch.*min_gap"):
        made(uniform(gold, 8, 500e-9), size_sigma=90e-9)
    with pytest.raises(InputError, match="imported library"):
        made(uniform(toy, 8, 500e-9), size_sigma=5e-9)


def test_corners_come_out_rounded_unless_they_were_drawn_rounder(gold):
    jones = made(uniform(gold, 8), corner_radius=40e-9)[0, :, :, 3, 3]
    rounded = gold.cell.replace({"atom.corner_radius": "40 nm"})
    assert jones == pytest.approx(solve(rounded, 300e-9, 200e-9, 0, WAVELENGTH).jones, abs=1e-4)
    assert abs(jones - solve(gold.cell, 300e-9, 200e-9, 0, WAVELENGTH).jones).max() > 0.03
    with pytest.raises(InputError, match="no sharper"):
        check_fabrication(open_cell(rounded), Fabrication(corner_radius=30e-9), WAVELENGTH)


@pytest.mark.parametrize("errors", [{"corner_radius": 9e-9}, {"angle_sigma": 0.1}])
def test_round_posts_have_no_corners_and_no_angle(errors):
    with pytest.raises(InputError, match=next(iter(errors))):
        check_fabrication(open_cell("clad-posts"), Fabrication(**errors), WAVELENGTH)


def test_a_round_post_has_one_error_of_size_and_stays_round():
    sizes = np.linspace(100e-9, 500e-9, 21)
    jones = np.exp(2j * np.pi * sizes / 400e-9)[:, None, None] * np.eye(2)
    described = 650e-9, "reflection", None, "circle", "hexagonal"
    posts = open_cell(Library.from_arrays(sizes, sizes, 0, WAVELENGTH, jones, *described))
    fab = FabricationModel(uniform(posts, width=300e-9), WAVELENGTH, Fabrication(size_sigma=30e-9))
    (surface,) = fab.draw(np.random.default_rng(1)).planes
    xx, yy = surface.matrices[0, 0], surface.matrices[1, 1]
    assert xx == pytest.approx(yy)
    assert abs(xx.mean()) ** 2 == pytest.approx(np.exp(-((2 * np.pi * 30 / 400) ** 2)), abs=0.01)
