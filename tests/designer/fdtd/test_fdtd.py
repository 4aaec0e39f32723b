"""Meep against closed forms and the integral solver, and the settings that it refuses."""

import sys

import numpy as np
import pytest

from oamlink.core.errors import InputError
from oamlink.designer import fdtd
from oamlink.designer.cell import Cell
from oamlink.designer.cell.materials import Constant, permittivity
from oamlink.designer.fdtd import bare_meep, compare_engines, meep_engine, solve_meep
from oamlink.designer.fdtd.domain import MeepSettings, build_domain
from oamlink.designer.fdtd.poles import Poles, fit_poles
from oamlink.designer.library import build_library
from oamlink.designer.solver import bare_jones, solve

GOLD = Cell.load("gold")
NEAR = np.array([1500e-9, 1550e-9, 1600e-9])
DENSE_PLASMA = {"atom.material": {"n": 0.1, "k": 40}, "band.to": "1300 nm"}
COARSE = MeepSettings(grid="42 nm")


def silicon(**changes):
    return Cell.load("silicon").replace(changes)


@pytest.mark.parametrize(
    ("material", "limit"), [("Au", 0.02), ("Si", 0.003), ("SiO2", 0.003), (Constant(n=2), 1e-12)]
)
def test_passive_poles_fit_the_optical_constants(material, limit):
    band = GOLD.band.wavelengths
    wanted = permittivity(material, band)
    poles = fit_poles(1e-6 / band, wanted)
    np.testing.assert_allclose(poles.permittivity(1e-6 / band), wanted, rtol=limit)
    assert poles.instant >= 1
    assert poles.permittivity(np.linspace(0.011, 30, 999)).imag.min() >= 0


def test_stability_ends_at_the_courant_limit_of_the_medium():
    assert Poles(1.0).is_stable(0.02, 0.577)
    assert not Poles(1.0).is_stable(0.02, 0.578)
    # A plasma of frequency f on this grid is stable while (pi f dt)^2 < 1 - 3 / 4.
    edge = 0.25 / (np.pi * 0.5 * 0.05) ** 2
    assert Poles(1.0, ((0.99 * edge, 0.0, 0.0),)).is_stable(0.05, 0.5)
    assert not Poles(1.0, ((1.01 * edge, 0.0, 0.0),)).is_stable(0.05, 0.5)


@pytest.mark.parametrize(
    ("changes", "settings", "atom", "message"),
    [
        ({}, {"courant": 0.6}, (300e-9, 100e-9), "unstable.*at most 0.57"),
        (DENSE_PLASMA, {}, (300e-9, 200e-9), r"n = 0.1 \+ 40i is unstable"),
        ({"atom.material": {"n": 0.5, "k": 10.7}}, {}, (300e-9, 100e-9), "no causal medium"),
        ({"atom.material": "Si"}, {"grid": "50 nm"}, (300e-9, 100e-9), "too coarse.*37 nm"),
        ({}, {"grid": "1 nm"}, (300e-9, 100e-9), "voxels"),
        ({}, {}, (300e-9, 10e-9), "side of 10 nm"),
        ({}, {}, (790e-9, 100e-9), "gap to its neighbour of 10 nm"),
        ({}, {}, (np.nan, 100e-9), "side of nan"),
    ],
)
def test_what_cannot_work_is_refused_before_meep_starts(
    monkeypatch, changes, settings, atom, message
):
    monkeypatch.setenv("OAMLINK_MEEP_PYTHON", "never run")
    with pytest.raises(InputError, match=message):
        solve_meep(GOLD.replace(changes), *atom, settings=MeepSettings(**settings))


def test_a_metal_atom_is_drawn_with_its_faces_on_the_nodes_of_the_grid():
    job = build_domain(GOLD, NEAR, MeepSettings()).with_atom(np.array([407e-9, 255e-9, 0]), "x")
    atom = job["prisms"][-1]
    ends = [[atom["bottom"], atom["top"]], *np.sort(atom["outline"], axis=0)[[0, -1]].T]
    nodes = np.array(ends) / 0.02 + [0.1, -0.1]
    np.testing.assert_allclose(nodes, nodes.round(), atol=1e-6)
    assert np.ptp(nodes.round(), axis=1).tolist() == [2, 20, 13]


def test_a_library_with_gaps_under_a_grid_step_is_refused_before_its_first_atom(monkeypatch):
    monkeypatch.setenv("OAMLINK_MEEP_PYTHON", "never run")
    with pytest.raises(InputError, match="within 10 nm of each other"):
        build_library(silicon(**{"atom.max_size": "640 nm"}), [2e-7, 640e-9], [0], meep_engine())


@pytest.mark.parametrize("python", [sys.executable, "no-such-python"], ids=["bare", "absent"])
def test_without_meep_the_error_says_how_to_install_it(monkeypatch, tmp_path, python):
    (tmp_path / "meep.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("OAMLINK_MEEP_PYTHON", python)
    with pytest.raises(InputError, match=r"conda-forge pymeep.*OAMLINK_MEEP_PYTHON"):
        bare_meep(GOLD, 1550e-9)


@pytest.mark.meep
@pytest.mark.parametrize("period", ["800 nm", "400 nm"])
def test_a_bare_mirror_has_the_exact_phase_whatever_the_padding(period):
    layers = [
        {"material": {"n": 1.444024}, "thickness": "100 nm"},
        {"material": {"n": 0.5241, "k": 10.7424}},
    ]
    found = bare_meep(
        GOLD.replace({"layers": layers, "period": period, "atom.max_size": "300 nm"}), 1550e-9
    )
    np.testing.assert_allclose(found[0], (-0.457854 - 0.876153j) * np.eye(2), atol=0.004)


@pytest.mark.meep
@pytest.mark.parametrize(
    "cell",
    [GOLD, silicon(layers=[{"material": "Si3N4", "thickness": "230 nm"}, {"material": "SiO2"}])],
    ids=["reflection", "transmission"],
)
def test_bare_stacks_match_within_a_degree_over_the_band(cell):
    ratio = bare_meep(cell)[:, 0, 0] / bare_jones(cell, cell.band.wavelengths)[:, 0, 0]
    assert np.abs(np.angle(ratio, deg=True)).max() < 1
    np.testing.assert_allclose(np.abs(ratio), 1, atol=0.005)


@pytest.mark.meep
def test_a_turned_silicon_pillar_matches_the_integral_solver():
    cell, atom = silicon(), (400e-9, 250e-9, np.radians(20))
    found = solve_meep(cell, *atom, 1550e-9, MeepSettings(grid="28 nm"))
    np.testing.assert_allclose(found[0], solve(cell, *atom, 1550e-9).jones, atol=0.05)


@pytest.mark.meep
def test_gold_differs_by_what_a_grid_step_of_size_explains():
    both = compare_engines(GOLD, 400e-9, 225e-9, 0.0, NEAR, MeepSettings(grid="25 nm"))
    assert 0.02 < np.median(both.gap / both.step_change) < 1
    assert np.linalg.svd(both.meep, compute_uv=False).max() < 1


@pytest.mark.meep
def test_a_library_resumes_from_the_atoms_already_solved(monkeypatch, empty_cache):
    cell, sizes = silicon(**{"atom.height": "300 nm"}), [200e-9, 300e-9]
    solve_meep(cell, 200e-9, 300e-9, 0.0, NEAR, COARSE)
    runs, run = [], fdtd.engine._run
    monkeypatch.setattr(fdtd.engine, "_run", lambda jobs: runs.append(jobs) or run(jobs))
    library = build_library(cell, sizes, [0.0], meep_engine(COARSE), NEAR)
    assert (len(runs), library.origin) == (2, "Meep, 42 nm grid")
    solved = solve(cell, library.length, library.width, 0.0, NEAR).jones
    np.testing.assert_allclose(library.jones, solved, atol=0.05)


@pytest.mark.meep
def test_a_blow_up_is_an_error_and_never_a_result():
    domain = build_domain(GOLD, NEAR, MeepSettings())
    with pytest.raises(InputError, match="grew without bound"):
        fdtd.engine._run([domain.empty(), {**domain.bare(), "courant": 1.5}])


@pytest.mark.meep
def test_a_run_cut_short_is_an_error_and_never_a_result():
    with pytest.raises(InputError, match="still rings"):
        solve_meep(
            silicon(), 400e-9, 250e-9, 0, NEAR, COARSE.replace({"max_cycles": 1, "tolerance": 1e-5})
        )


def test_a_hexagonal_lattice_is_drawn_as_two_atoms_in_a_rectangle():
    over = [{"material": "Al2O3", "thickness": "60 nm"}]
    cell = silicon(lattice="hexagonal", lit_from="substrate", **{"atom.over": over})
    domain = build_domain(cell, NEAR, MeepSettings())
    job = domain.with_atom(np.array([300e-9, 200e-9, 0]), "x")
    assert job["size"] == pytest.approx([0.65, 0.65 * 3**0.5], rel=0.003)
    assert np.divide(job["size"], job["grid"]) == pytest.approx([38, 66])
    drawn = [
        (*p["site"], p["top"] - domain.foot, p["bottom"] - domain.foot) for p in job["prisms"][1:]
    ]
    places = [(0, 0), np.divide(job["size"], 2)]
    hanging = [(*place, *faces) for faces in ((0, -0.9), (-0.9, -0.96)) for place in places]
    np.testing.assert_allclose(drawn, hanging, atol=1e-9)


@pytest.mark.meep
@pytest.mark.parametrize("mode", ["reflection", "transmission"])
def test_clad_layers_match_from_the_substrates_side(mode):
    layers = [{"material": "Si3N4", "thickness": "230 nm"}, {"material": "SiO2"}]
    cell = silicon(layers=layers, cover={"n": 1.3}, lit_from="substrate", mode=mode)
    np.testing.assert_allclose(bare_meep(cell, NEAR), bare_jones(cell, NEAR), atol=0.01)


@pytest.mark.meep
@pytest.mark.slow
def test_clad_posts_under_a_mask_on_a_hexagonal_lattice_match_the_integral_solver():
    over = [{"material": {"n": 2.0}, "thickness": "100 nm"}]
    atom = {"shape": "ellipse", "material": {"n": 3.0}, "height": "300 nm", "over": over}
    cell = silicon(lattice="hexagonal", cover={"n": 1.3}, lit_from="substrate", atom=atom)
    found = solve_meep(
        cell, 450e-9, 300e-9, 0.0, 1550e-9, MeepSettings(grid="48 nm", tolerance=0.01)
    )
    np.testing.assert_allclose(found[0], solve(cell, 450e-9, 300e-9, 0.0, 1550e-9).jones, atol=0.02)


@pytest.mark.meep
@pytest.mark.slow
@pytest.mark.parametrize(("degrees", "side"), [(84, "cover"), (95, "substrate")])
def test_sloped_walls_match_the_integral_solver(degrees, side):
    upright = silicon(**{"atom.height": "500 nm", "lit_from": side})
    cell, atom = upright.replace({"atom.wall_angle": f"{degrees} deg"}), (340e-9, 260e-9, 0.0)
    (found,) = solve_meep(cell, *atom, 1550e-9)
    np.testing.assert_allclose(found, solve(cell, *atom, 1550e-9).jones, atol=0.05)
    assert np.abs(found - solve(upright, *atom, 1550e-9).jones).max() > 0.2
