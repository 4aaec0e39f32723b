"""Lossless masks, and triangles of many modes: the scenarios `sorter` and `ninety`, cut down."""

import math

import numpy as np
import pytest
import torch

import oamlink
import stages
from oamlink import InputError, Port, Workers
from oamlink.channels.field import Grid
from oamlink.channels.modes.points import Points
from oamlink.channels.propagation import propagate_array
from oamlink.cli import design as commands
from oamlink.designer.optimize.many_modes import row
from oamlink.designer.optimize.many_modes.start import converter
from oamlink.designer.optimize.many_modes.triangle import Triangle


def cut_down(name, changes):
    """A built-in scenario with its modes up to order 3, which are ten."""
    scenario = oamlink.Scenario.load(name)
    ports = [port for port in scenario.ports if port.target.order <= 3]
    return scenario.replace({"ports": ports, **changes})


def outcome(scenario):
    setups = stages.setups(scenario)
    built = stages.devices(setups, Workers(1))
    return built, stages.couplings(setups, built, Workers(1))


@pytest.mark.parametrize(("m", "n", "ratio"), [(1, 0, 1.0), (1, 3, 1.3), (2, 2, 0.8)])
def test_two_astigmatic_lenses_turn_hermite_into_laguerre_gauss_modes(m, n, ratio):
    grid, unit, distance = Grid(96, 0.4), 1e-4, 6.0
    first = math.sqrt(math.sqrt(2) * distance / ratio)
    field = Port(hermite=[m, n]).target.beam(Points.on(grid, first)) / first
    field = field * converter(grid.x, grid.y, distance, ratio)
    field = propagate_array(field, grid.pitch * unit, 1e-6, distance * math.pi * unit**2 / 1e-6)
    field *= converter(grid.x, grid.y, distance, 1 / ratio)
    ring = Port(charge=m - n, radial_index=min(m, n)).target.beam(Points.on(grid, first * ratio))
    assert abs(np.vdot(ring, field)) * grid.pitch**2 / first / ratio == pytest.approx(1, abs=1e-3)


def test_only_a_full_enough_set_of_one_family_stands_in_a_triangle():
    hermite = [Port(hermite=[m, n]) for m in range(4) for n in range(4 - m)]
    assert Triangle.of(hermite, 4).counts == (8, 6, 4, 2)
    assert Triangle.of(hermite, 3) is None
    assert Triangle.of([*hermite, Port(charge=5)], 4) is None
    assert Triangle.of([Port(hermite=[m, 0]) for m in range(12)], 4) is None
    assert Triangle.of([Port(charge=charge) for charge in range(-5, 6)], 4) is None


@pytest.mark.slow
@pytest.mark.parametrize("mode_waist", [6.72, 6.720001])
def test_rounding_does_not_decide_whether_a_row_is_good(mode_waist):
    """The row of `ninety`. From strong lenses alone it can lose 1.1 dB."""
    nine = row.SpotRow(
        places=tuple(3.1 * (n - 3.2) for n in range(9)),
        weights=tuple(range(9, 0, -1)),
        distance=0.0,
        width=67.2,
        gaps=(12.0,) * 5,
        mode_waist=mode_waist,
        steepest=6.0,
        pitch=0.075,
        divergence=0.057,
        crosstalk=-30.0,
        crosstalk_price=0.1,
    )
    train = row._Train(nine, 0.15)
    h = train.coupling(torch.tensor(row.row_masks(nine, train.x)))
    assert train.loss_db(h).item() == pytest.approx(0.4, abs=0.25)


def test_a_sorter_of_masks_is_written_as_mask_reads_it(tmp_path):
    changes = {"metasurface.atoms": 128, "metasurface.planes": 5, "metasurface.waist": "110 um"}
    scenario = cut_down("sorter", changes)
    (_, both), (one_end, whole) = outcome(scenario)
    assert one_end["loss_db"].mean() == pytest.approx(0.6, abs=0.3)
    assert one_end["crosstalk_db"].max() < -18
    assert (one_end["purity"] > 10 ** (-one_end["loss_db"] / 10) - 0.01).all()
    # Each port's light that is in its own mode goes through both ends.
    assert whole["loss_db"].values == pytest.approx(2 * one_end["loss_db"].values, abs=0.6)

    (tmp_path / "sorter.toml").write_text(scenario.to_toml())
    commands.design(str(tmp_path / "sorter.toml"), tmp_path, count=1)
    surface, saved = both.near.product.surface, {"metasurface.design": tmp_path / "design.npz"}
    (again,) = outcome(scenario.replace(saved | {"compare": ["optimized"]}))[1]
    assert again["h"].values == pytest.approx(whole["h"].values, abs=1e-6)
    for suffix, error in (("npy", 1e-4), ("png", 0.01)):
        masks = [tmp_path / f"mask-{number}.{suffix}" for number in range(1, 6)]
        entry = {"name": "read", "mask": masks, "spacing": surface.spacing, "waist": surface.spot}
        read = scenario.replace({"ports": list(surface.ports), "compare": [entry]})
        assert outcome(read)[1][0]["h"].values == pytest.approx(whole["h"].values, abs=error)


def test_silicon_serves_both_polarisations_of_a_triangle_alike():
    changes = {"metasurface.atoms": 224, "metasurface.planes": 5, "metasurface.optimize.steps": 6}
    scenario = cut_down(
        "ninety", changes | {"telescope.diameter": "120 mm", "metasurface.model": "local"}
    )
    (built,), (found,) = outcome(scenario)
    history, loss = built.near.product.surface.history, found["loss_db"].values
    assert loss[::2] == pytest.approx(loss[1::2], abs=1e-3)
    assert loss.max() == pytest.approx(history["loss_db"][-1], abs=0.4)
    assert loss.max() < min(history["loss_db"][0] - 0.5, 8)
    assert found["crosstalk_db"].max() < -18


def test_one_surface_pays_no_loss_for_a_size_of_mode_that_it_cannot_choose():
    options = {"steps": 10, "purity": 0.95}
    scenario = oamlink.Scenario(
        ports=[{"hermite": [1, 0]}],
        compare=[{"name": kind, "model": "local"} for kind in ("designed", "optimized")],
        metasurface={"atoms": 48, "waist": "10 um", "levels": 4, "optimize": options},
        telescope={"focal_length": "40 mm", "diameter": "12 mm"},
    )
    _, (designed, optimized) = outcome(scenario)
    assert optimized["loss_db"] - designed["loss_db"] == pytest.approx(-1.2, abs=0.7)
    assert optimized["purity"] > designed["purity"]


def test_masks_in_a_row_make_purer_beams_than_one():
    options = {"steps": 15, "purity": 0.95}
    masks = {"pitch": "8 um", "atoms": 64, "waist": "60 um", "planes": 3, "optimize": options}
    ports = [{"charge": -1}, {"charge": 1, "polarization": "left"}]
    scenario = oamlink.Scenario(compare=["ideal", "optimized"], ports=ports, metasurface=masks)
    (_, built), (single, several) = outcome(scenario)
    assert built.near.product.surface.atoms is None and built.near.product.surface.grid == Grid(
        64, 8e-6
    )
    assert single["purity"].max() < 0.7 and several["purity"].min() > 0.8
    assert several["loss_db"].max() == pytest.approx(3.5, abs=0.3)
    # That loss is the price of purity: without the goal, the masks avoid one mask's split.
    _, (_, impure) = outcome(scenario.replace({"metasurface.optimize.purity": 0.0}))
    assert impure["loss_db"].max() == pytest.approx(0.5, abs=0.4)
    # So it is not paid unasked.
    _, (_, unasked) = outcome(scenario.replace({"metasurface.optimize.purity": None}))
    assert unasked["loss_db"].max() == pytest.approx(0.5, abs=0.4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compare": ["designed"]}, "`designed` searches for atoms"),
        ({"ports": [{"charge": 0, "polarization": "radial"}]}, "masks treat every polarisation"),
        ({"metasurface.atoms": 64}, r"need 28\d atoms a side"),
    ],
)
def test_what_masks_cannot_do_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        stages.setups(oamlink.Scenario.load("sorter").replace(changes))
