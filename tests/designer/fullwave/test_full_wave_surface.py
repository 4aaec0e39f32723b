"""The whole-surface solver, against invariants, the cell solver and a direct sum in real space."""

import gc
import weakref

import numpy as np
import pytest
import torch

from oamlink.channels import Field, Grid
from oamlink.core.errors import InputError
from oamlink.designer import Cell, FullWaveSurface, bare_jones, solve
from oamlink.designer.fullwave.array.coupling import AtomCoupling
from oamlink.designer.fullwave.array.krylov import Iteration, iterate
from oamlink.designer.fullwave.array.system import ArraySystem
from oamlink.designer.fullwave.array.waves import SurfaceWaves
from oamlink.designer.fullwave.atoms.radial import single
from oamlink.designer.fullwave.atoms.responses import described, moments_for, responses
from oamlink.designer.fullwave.limits import DEFAULT

WAVELENGTH = 1.55e-6
GOLD = Cell.load("gold")
GOLD_ATOMS = np.array([[250e-9, 330e-9, 0], [365e-9, 380e-9, 0.5], [490e-9, 250e-9, 0]])
# Low posts on glass: nothing absorbs, and they need few unknowns.
POSTS = Cell(
    period=700e-9,
    lattice="hexagonal",
    mode="transmission",
    cover={"n": 1.2, "k": 0},
    layers=[{"material": {"n": 1.5, "k": 0}}],
    atom={"material": {"n": 3.2, "k": 0}, "height": 250e-9, "max_size": 480e-9, "shape": "ellipse"},
)
POST_ATOMS = np.array([[460e-9, 300e-9, 0.4], [380e-9, 380e-9, 0], [460e-9, 300e-9, 2.0]])


def beam(shape, pitch, waist, sine=0.0, center=0.0):
    """An x and a y beam."""
    grid = Grid(shape, pitch)
    envelope = np.exp(-((grid.x - center) ** 2 + grid.y**2) / waist**2)
    scalar = envelope * np.exp(2j * np.pi * sine * grid.x / WAVELENGTH)
    return Field(np.multiply.outer(np.eye(2), scalar), pitch, WAVELENGTH)


def scattered_at_random(cell, atoms, shape, **keys):
    index = np.random.default_rng(1).integers(len(atoms), size=shape)
    return FullWaveSurface(cell=cell, shapes=atoms, index=index, **keys)


@pytest.fixture(scope="module")
def posts():
    return scattered_at_random(POSTS, POST_ATOMS, (9, 8), incidence=0.3, tolerance=1e-4)


@pytest.fixture(scope="module")
def gold():
    return scattered_at_random(GOLD, GOLD_ATOMS, (6, 7), tolerance=1e-4)


def test_a_lossless_surface_gives_all_power_back(posts):
    found = posts.solve(beam(posts.shape, 700e-9, 2e-6, sine=0.1))
    assert found.residual.max() < 1e-4
    assert found.reflected.min() > 0.01
    np.testing.assert_allclose(found.reflected + found.transmitted, 1, atol=2e-3)
    np.testing.assert_allclose(found.absorbed, 0, atol=1e-4)


def test_the_adjoint_is_the_conjugate_transpose(posts):
    rng = np.random.default_rng(2)
    noise = rng.normal(size=(2, 2, *posts.shape, 2)) @ [1, 1j]
    a, b = (Field(values, 700e-9, WAVELENGTH) for values in noise)
    there, back = (
        np.vdot(b.values, posts.forward(a).values),
        np.vdot(posts.adjoint(b).values, a.values),
    )
    assert there == pytest.approx(back, rel=2e-3)


def test_a_tilt_may_be_in_the_fields_or_in_the_incidence(posts):
    level = posts.replace({"incidence": 0.0})
    tilted, plain = (beam((32, 32), 700e-9, 5e-6, sine) for sine in (np.sin(0.3), 0))
    carried = posts.solve(plain)
    np.testing.assert_allclose(level.solve(tilted).reflected, carried.reflected, atol=2e-4)


@pytest.mark.parametrize("incidence", [0, 0.35])
def test_a_wide_uniform_array_acts_as_the_cell_solver_says(incidence):
    atom, index = [410e-9, 260e-9, 0.3], np.zeros((72, 72), int)
    surface = FullWaveSurface(cell=GOLD, shapes=[atom], index=index, incidence=incidence)
    arriving = beam(index.shape, 800e-9, 13e-6)
    found = surface.solve(arriving)
    shape = arriving.values[0, 0]
    jones = np.einsum("ioyx,yx->oi", found.leaving.values, shape.conj()) / np.vdot(shape, shape)
    expected = solve(GOLD, *atom, WAVELENGTH, incidence).jones
    np.testing.assert_allclose(jones, expected, atol=0.012)
    np.testing.assert_allclose(found.reflected, (abs(expected) ** 2).sum(axis=0), atol=0.01)
    assert found.absorbed.min() > 0.02 and found.in_layers.min() > 0.01


def test_light_that_misses_the_atoms_meets_bare_layers(gold):
    arriving = beam((40, 90), 800e-9, 5e-6, center=22e-6)
    expected = bare_jones(GOLD, WAVELENGTH)[0, 0] * arriving.values
    np.testing.assert_allclose(gold.forward(arriving).values, expected, atol=0.01)


@pytest.mark.parametrize("cell, atoms", [(GOLD, GOLD_ATOMS), (POSTS, POST_ATOMS)])
def test_nothing_wraps_round(cell, atoms):
    """The field of one site is the same on a strip of any length, though plasmons run far."""
    moments, table = described(cell, WAVELENGTH, atoms)
    coupling, found = AtomCoupling(moments, torch.device("cpu")), []
    for length in (30, 75):
        system = ArraySystem(coupling, single(table, coupling.device), np.zeros((length, 3), int))
        source = torch.zeros(length, 3, 1, moments.count, dtype=torch.cfloat)
        source[0, 0, 0, :3] = 1
        found.append(system.true.apply_(source)[:30, :, 0].numpy())
    far = np.abs(found[0][-1]).max()
    assert np.abs(found[0] - found[1])[20:].max() < 0.03 * far
    assert np.abs(found[0][0, 0]).max() < 1e-3 * np.abs(found[0]).max()  # none on itself


def test_the_gradient_is_that_of_finite_differences(gold):
    arriving, wanted = beam(gold.shape, 800e-9, 3e-6), beam(gold.shape, 800e-9, 2e-6, sine=0.2)
    slopes = gold.gradient(arriving, wanted)
    for size, step in ((0, 3e-9), (2, 0.03)):
        nudge = np.outer([0, 1, 0], np.eye(3)[size]) * step
        more, less = (
            np.vdot(wanted.values, gold.replace({"shapes": shapes}).forward(arriving).values).real
            for shapes in (GOLD_ATOMS + nudge, GOLD_ATOMS - nudge)
        )
        expected = slopes[size][gold.index == 1].sum()
        assert (more - less) / (2 * step) == pytest.approx(expected, rel=0.05)


def test_many_atoms_are_interpolated_to_within_the_cell_solvers_error(monkeypatch):
    monkeypatch.setattr("oamlink.designer.fullwave.atoms.responses._NODES", 11)
    rng = np.random.default_rng(3)
    atoms = np.column_stack([rng.uniform(275e-9, 500e-9, (2, 190)).T, np.zeros(190)])
    moments = moments_for(GOLD, WAVELENGTH, atoms, DEFAULT)
    exact = moments.responses(atoms[:12])
    assert np.abs(responses(moments, atoms)[:12] - exact).max() < 0.01 * np.abs(exact).max()


def test_the_iteration_solves_what_stalls_orthomin():
    """A symmetric matrix with eigenvalues of both signs, as guided light gives."""
    values = torch.cat([torch.linspace(-2, -0.2, 30), torch.linspace(0.2, 2, 30)]) + 0.01j
    drive = torch.ones(1, 1, 3, 60) * torch.tensor([1e-2, 1j, 0])[:, None]
    solution, steps = iterate(
        lambda f, out: torch.mul(f, 1 - values, out=out), lambda x: x, drive.clone(), 1e-4, 900
    )
    assert 15 < steps < 300
    np.testing.assert_allclose(solution, drive / values, atol=5e-4)


def test_a_smooth_surface_that_traps_light_converges_and_its_beam_does_so_sooner():
    """Two wide fields of pillars, whose seam sends light into their guided waves."""
    shapes, halves = [[100e-9, 100e-9, 0], [400e-9, 400e-9, 0]], np.indices((24, 24)).sum(0) // 24
    surface = FullWaveSurface(cell=Cell.load("silicon"), shapes=shapes, index=halves)
    light = beam(24, 650e-9, 4e-6)
    rough, fine = (surface.replace({"tolerance": goal}).solve(light) for goal in (0.02, 0.002))
    assert 0.004 < rough.residual.max() <= 0.02 and fine.residual.max() <= 0.002
    for first, last in zip(rough.leaving.values, fine.leaving.values, strict=True):
        assert 0.002 < np.linalg.norm(first - last) / np.linalg.norm(last) < 0.06
        assert abs(np.vdot(last, first) / np.vdot(last, last)) == pytest.approx(1, abs=1e-3)


@pytest.mark.slow
def test_a_nearly_uniform_surface_whose_array_rings_converges_to_nearly_that_array():
    cell, wavelength = Cell.load("silicon").replace({"atom.wall_angle": "88 deg"}), 1.565e-6
    shapes = np.array([[380e-9, 380e-9, 0], [385e-9, 385e-9, 0]])
    index = (np.hypot(*np.indices((24, 24)) - 7) > 9).astype(int)
    light = Field(beam(24, 650e-9, 4e-6, sine=0.1).values[0], 650e-9, wavelength)
    found = FullWaveSurface(cell=cell, shapes=shapes, index=index, tolerance=0.02).solve(light)
    arrays = solve(cell, *shapes.T[:2], wavelength=wavelength).jones[..., 0, 0].ravel()
    local = light.values * arrays[index]
    assert 300 < found.steps < 1000
    assert np.vdot(local, found.leaving.values) / np.vdot(local, local) == pytest.approx(
        1, abs=0.05
    )


def test_a_surface_gives_its_memory_back_without_the_garbage_collector():
    surface, light = scattered_at_random(GOLD, GOLD_ATOMS, (4, 4)), beam(4, 800e-9, 2e-6)
    gc.disable()
    try:
        surface.forward(light)
        system = surface._solver(light).system
        held = [weakref.ref(part) for part in (system, system.true, system.dressed)]
        del surface, system
        assert [part() for part in held] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(4))
def test_small_patterns_converge_to_within_their_residual_s_worth(seed):
    """Among them is a chessboard whose drive does almost no work on its atoms."""
    pairs = np.array([[250e-9, 330e-9, 0], [490e-9, 250e-9, 0.3]])
    index = np.indices((16, 16)).sum(0) // (seed + 1) % 2
    surface, light = FullWaveSurface(cell=GOLD, shapes=pairs, index=index), beam(16, 800e-9, 3e-6)
    found, exact = surface.solve(light), surface.replace({"tolerance": 1e-4}).forward(light).values
    assert found.steps < 60 and found.residual.max() <= 5e-3
    assert 1e-4 < np.linalg.norm(found.leaving.values - exact) / np.linalg.norm(exact) < 8e-3


@pytest.mark.parametrize("shape", [(24, 25), (29, 25), (35, 29)])
def test_small_atoms_that_hardly_damp_their_surface_waves_converge(shape):
    atoms = np.array([[285, 85, 0], [204, 358, 0], [161, 185, 0], [100, 108, 0]]) * 1e-9
    found = scattered_at_random(GOLD, atoms, shape).solve(beam(shape, 800e-9, 15e-6))
    assert found.steps < 300 and found.residual.max() <= 5e-3
    assert 0.01 < found.in_layers.min() <= found.in_layers.max() < 0.15


def test_a_solve_that_has_not_converged_is_no_result(gold):
    with pytest.raises(InputError, match=r"residual of .* after 2 steps"):
        gold.replace({"most_steps": 2}).forward(beam(gold.shape, 800e-9, 3e-6))


def test_no_light_gives_no_light(gold):
    found = gold.solve(Field(np.zeros((2, *gold.shape)), 800e-9, WAVELENGTH))
    assert not found.leaving.values.any() and found.residual == 0


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"shapes": [[790e-9, 790e-9, 0.7]]}, "touches"),
        ({"index": np.zeros((3000, 3000), np.int8)}, "GB"),
        ({"cell": GOLD.replace({"layers.0.thickness": "40 um"})}, "periods thick"),
        ({"uses": [0]}, "above 0 for every row"),
        ({"device": "nowhere"}, "torch cannot use"),
    ],
)
def test_what_cannot_be_solved_is_refused(keys, message):
    given = {"cell": GOLD, "shapes": GOLD_ATOMS[:1], "index": [[0]]} | keys
    with pytest.raises(InputError, match=message):
        FullWaveSurface(**given).forward(beam(8, 800e-9, 2e-6))


def test_every_step_stays_on_its_device():
    """Torch's meta device computes nothing, but like a GPU it refuses tensors of the CPU."""
    device, (moments, table) = torch.device("meta"), described(POSTS, WAVELENGTH, POST_ATOMS)
    index, grid = np.zeros((4, 6), int), Grid(4, 700e-9)
    system = ArraySystem(AtomCoupling(moments, device), single(table, device), index)
    waves = SurfaceWaves(moments, index.shape, grid, 0, device)
    values = torch.zeros(1, 2, 4, 4, dtype=torch.cfloat, device=device)
    drive = waves.drive(waves.analyse(values, 0.1))
    iteration = Iteration(system.contrast, system.dressed.apply_, system.preconditioned(drive))
    for steps in (iteration.orthomin(), iteration.normal_equations()):
        next(steps), next(steps)
    made = system.atoms(system.true.apply_(drive))
    assert waves.synthesise(waves.radiate(made), 0.1).device == device
    assert iteration.solution.device == device
