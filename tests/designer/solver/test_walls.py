"""Sloped and undercut walls, against finite elements and the limits that they must have."""

import json
from pathlib import Path

import numpy as np
import pytest

from oamlink.core.errors import InputError
from oamlink.designer import (
    INTEGRAL_ENGINE,
    Cell,
    Library,
    build_library,
    estimate_error,
    solve,
    solve_grating,
)
from oamlink.designer.cell.geometry import area_of
from oamlink.designer.cell.shapes import as_arguments
from oamlink.designer.cell.shapes.drawn import Drawn
from oamlink.designer.solver.flow import Flow

NM, AT = 1e-9, 1550e-9
CASES = json.loads((Path(__file__).parents[2] / "reference/walls.json").read_text())
SILICON = Cell.load("silicon")
ATOMS = {
    "rectangle": {"length": 360, "width": 220},
    "ellipse": {"length": 420, "width": 260},
    "cross": {"length": 440, "width": 150, "second_length": 130, "second_width": 340},
    "i-beam": {"length": 420, "width": 380, "notch_width": 180, "notch_depth": 100},
    "ring": {"length": 440, "hole": 220},
    "frame": {"length": 460, "width": 400, "hole_length": 240, "hole_width": 200},
    "free-form": {"length": 440, "width": 300, "diagonal_1": 360, "diagonal_2": 340},
}


def constant(index):
    index = complex(*np.ravel(index))
    return {"n": index.real, "k": index.imag}


def solved(case):
    (atom,), ((index, height),) = case["atoms"], case["tiers"]
    named, wavelength = case.get("named", atom), case["wavelength"] * NM
    films = [{"material": constant(n), "thickness": t * NM} for n, t in case.get("films", [])]
    period = case["lattice"][0][0] * NM
    cell = Cell(
        period=period,
        lit_from=case.get("lit_from", "cover"),
        band={"from": wavelength, "to": wavelength, "points": 1},
        atom={"shape": named.get("shape", "rectangle"), "corner_radius": atom.get("corner", 0) * NM}
        | {"material": constant(index), "height": height * NM, "wall_angle": f"{case['wall']} deg"}
        | {"max_size": 0.75 * period},
        layers=[*films, {"material": constant(case["substrate"])}],
    )
    sizes = {name: named[name] * NM for name in cell.atom.shape.parameters}
    angles = {"angle": atom.get("angle", 0), "incidence": case.get("theta", 0)}
    return solve(
        cell, wavelength=wavelength, **sizes, **{k: np.radians(v) for k, v in angles.items()}
    )


def stored(case, side):
    found = case["found"]
    return np.array([[complex(*found.get(f"{side} 0 0 {o}{i}", [0])) for i in "xy"] for o in "xy"])


def sloped(shape, degrees):
    keys = {"atom.shape": shape, "atom.wall_angle": f"{degrees} deg", "atom.height": "600 nm"}
    return SILICON.replace(keys), {name: size * NM for name, size in ATOMS[shape].items()}


@pytest.mark.parametrize("name", CASES)
def test_sloped_atoms_match_finite_elements(name):
    case, found = CASES[name], solved(CASES[name])
    assert np.abs(found.reflection - stored(case, "r")).max() < 0.02
    if "t 0 0 xx" in case["found"]:
        assert np.abs(found.transmission - stored(case, "t")).max() < 0.02


@pytest.mark.parametrize("shape", ATOMS)
def test_a_lossless_sloped_atom_keeps_power_and_is_reciprocal(shape):
    cell, sizes = sloped(shape, 86)
    down, up = (
        solve(cell.replace({"lit_from": side}), angle=0.3, wavelength=AT, **sizes)
        for side in ("cover", "substrate")
    )
    both = np.concatenate([down.reflection, down.transmission])
    assert both.conj().T @ both == pytest.approx(np.eye(2), abs=1e-3)
    assert down.transmission == pytest.approx(up.transmission.T, abs=2e-3)


@pytest.mark.parametrize("shape", ["rectangle", "ellipse", "cross"])
def test_walls_that_are_nearly_upright_give_the_upright_atom(shape):
    (upright, sizes), (nearly, _) = sloped(shape, 90), sloped(shape, 89.999)
    first, second = (solve(cell, wavelength=AT, **sizes).jones for cell in (upright, nearly))
    assert first == pytest.approx(second, abs=2e-3)


@pytest.mark.parametrize("shape", ["rectangle", "cross"])
def test_corners_that_are_nearly_sharp_give_the_sharp_atom(shape):
    sharp, sizes = sloped(shape, 85)
    nearly = sharp.replace({"atom.corner_radius": "3 nm"})
    first, second = (solve(cell, wavelength=AT, **sizes).jones for cell in (sharp, nearly))
    assert first == pytest.approx(second, abs=0.01)


def distances(points, ring):
    edges = np.roll(ring, -1) - ring
    starts, edges = ring[edges != 0], edges[edges != 0]
    along = np.clip(((points[:, None] - starts) / edges).real, 0, 1)
    return np.abs(points[:, None] - starts - along * edges).min(axis=1)


@pytest.mark.parametrize(
    ("shape", "corner"),
    [(shape, 0) for shape in ATOMS] + [(s, 15) for s in ("rectangle", "cross", "i-beam", "frame")],
)
def test_the_flow_carries_a_section_to_the_next(shape, corner):
    cell, sizes = sloped(shape, 90)
    cell = cell.replace({"atom.corner_radius": corner * NM}) if corner else cell
    outline, step = cell.tiling.shape, 20 * NM
    atom = outline.atoms(**sizes)
    flow = Flow.of(outline, tuple(atom[:-1]), 1.0)
    before, after = (
        [outline.smooth_outline(*given), *outline.holes(*given)]
        for given in map(as_arguments, (atom, outline.grown(atom, 2 * step)))
    )
    for ring, wanted in zip(before, after, strict=True):
        points = (ring[:, None] + (np.roll(ring, -1) - ring)[:, None] * np.arange(8) / 8).ravel()
        carried = points + step * flow.at(points)[0]
        assert distances(carried, wanted).max() < 0.1 * step
        gained = area_of(carried) - area_of(ring)
        assert gained == pytest.approx(area_of(wanted) - area_of(ring), rel=0.01, abs=0)


def test_an_atom_on_its_head_in_air_reflects_as_an_undercut_one():
    air = SILICON.replace({"layers": [{"material": "air"}], "atom.wall_angle": "85 deg"})
    undercut = air.replace({"atom.wall_angle": "95 deg", "lit_from": "substrate"})
    top = np.array([300 * NM, 200 * NM])
    first = solve(air, *top, wavelength=AT)
    second = solve(undercut, *top + air.atom.flare, wavelength=AT)
    assert first.transmission == pytest.approx(second.transmission, abs=1e-3)
    moved = np.exp(4j * np.pi * air.atom.height / AT)  # from the top to the plane of the foot
    assert first.reflection * moved == pytest.approx(second.reflection, abs=1e-3)


def test_tiers_of_one_material_have_the_walls_of_one():
    cell, sizes = sloped("rectangle", 85)
    tier = [{"material": "Si", "thickness": "250 nm"}]
    parted = cell.replace({"atom.height": "350 nm", "atom.under": tier})
    first, second = (solve(one, wavelength=AT, **sizes).jones for one in (cell, parted))
    assert first == pytest.approx(second, abs=4e-3)


def test_a_spectrum_is_its_wavelengths_alone_and_has_a_small_error():
    cell, sizes = sloped("rectangle", 86)
    alone = solve(cell, wavelength=cell.band.wavelengths[3], **sizes).jones
    assert solve(cell, **sizes).jones[3] == pytest.approx(alone, abs=1e-3)
    assert 1e-4 < estimate_error(cell, wavelength=AT, **sizes) < 0.02


@pytest.mark.parametrize(("name", "degrees"), [("silicon", 86), ("silicon", 93), ("gold", 65)])
def test_full_wave_on_equal_sloped_atoms_is_the_cell_solver(name, degrees):
    upright = Cell.load(name)
    cell, atom = upright.replace({"atom.wall_angle": f"{degrees} deg"}), (360 * NM, 240 * NM, 0.2)
    row = solve_grating(cell, [atom[0]] * 2, *atom[1:], wavelength=AT)
    (zeroth,) = row.jones[~row.orders.any(axis=1)]
    assert zeroth == pytest.approx(solve(cell, *atom, AT).jones, abs=0.01)
    assert np.abs(zeroth - solve(upright, *atom, AT).jones).max() > 0.1


def test_a_library_of_sloped_atoms_is_saved_and_leaves_out_feet_that_touch(tmp_path):
    cell = SILICON.replace({"atom.wall_angle": "85 deg"})
    build_library(cell, [200 * NM, 520 * NM], [0.0], INTEGRAL_ENGINE, [AT]).save(tmp_path / "a.npz")
    library = Library.load(tmp_path / "a.npz")
    assert library.tiling == cell.tiling
    assert library.atoms.tolist() == [[200 * NM, 200 * NM, 0]]


@pytest.mark.parametrize(
    ("shape", "degrees", "words"),
    [
        ("rectangle", 76, "touches its neighbours .* at a foot 299.2 nm larger"),
        ("rectangle", 101, "loses a part or a hole"),
        ("ring", 79.5, "loses a part or a hole"),
        ("rectangle", 60, "every atom touches"),
        ("rectangle", 30, "wall_angle"),
    ],
)
def test_walls_that_no_atom_can_have_are_refused(shape, degrees, words):
    with pytest.raises(InputError, match=words):
        cell, sizes = sloped(shape, degrees)
        solve(cell, wavelength=AT, **sizes)


def test_a_drawn_outline_flows_as_the_shape_that_it_draws():
    corners = NM * np.array([180 + 110j, -180 + 110j, -180 - 110j, 180 - 110j])
    drawn = Drawn.of([[corners]])
    flow = Flow.of(drawn, tuple(drawn.as_drawn(np.zeros(1))[0, :-1]), 1.0)
    assert flow.at(corners)[0] == pytest.approx([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j], abs=1e-3)
