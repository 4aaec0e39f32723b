"""A process against the cells that it stands for, written out by hand."""

import numpy as np
import pytest

import oamlink
from oamlink import InputError, Scenario
from oamlink.channels import Port
from oamlink.designer import (
    Atoms,
    Cell,
    Fabrication,
    Metasurface,
    as_made,
    bare_jones,
    design,
    export,
    load_design,
    open_cell,
    read_layout,
    refractive_index,
    solve,
)
from oamlink.designer.fab.etch import etched, floor_phase, lagging
from oamlink.designer.fab.fabrication import FabricationModel
from oamlink.designer.fab.spreads import Spread

NM, AT = 1e-9, 1550e-9
SILICON, GOLD = Cell.load("silicon"), Cell.load("gold")
SIZES = np.array([[220, 300, 360], [180, 260, 200]]) * NM
TABLE = [["40 nm", "20 nm"], ["200 nm", "190 nm"], ["520 nm", "530 nm"]]
SMALL_CELL = GOLD.replace(
    {"band": {"from": AT, "to": AT, "points": 1}, "atom.min_size": 200 * NM, "atom.step": 20 * NM}
)
LINK = {
    "telescope": {"focal_length": "8 mm", "diameter": "2.4 mm"},
    "path.distance": "0.1 m",
    "ports": [{"charge": 1, "angle": "-15 deg"}, {"charge": 2, "angle": "15 deg"}],
    "metasurface": {"waist": "10 um", "atoms": 48, "levels": 4, "model": "local"},
    "compare": "designed",
}


def row(cell):
    ports = (Port(charge=0, angle=0),)
    return Metasurface(open_cell(cell), AT, atoms=Atoms.of(*SIZES[:, None]), ports=ports)


def drawn_by(cell, seed=0, /, **keys):
    device = FabricationModel(row(cell), AT, Fabrication(**keys)).draw(np.random.default_rng(seed))
    return np.moveaxis(device.planes[0][:, :, 0], -1, 0)


def film(material, nanometres):
    return {"material": material, "thickness": nanometres * NM}


@pytest.mark.parametrize(
    ("cell", "keys", "by_hand"),
    [
        (SILICON, {"wall_angle": "87 deg"}, {"atom.wall_angle": "87 deg"}),
        (
            SILICON,
            {"etch_error": "-40 nm"},
            {"atom.height": 860 * NM, "layers": [film("Si", 40), {"material": "SiO2"}]},
        ),
        (SILICON, {"etch_error": "120 nm"}, {"atom.under": [film("SiO2", 120)]}),
        (
            GOLD,
            {"etch_error": "150 nm", "spacer_bias": "5 nm"},
            {"atom.under": [film("SiO2", 140), film("Au", 10)], "layers": [{"material": "Au"}]},
        ),
        (
            GOLD.replace({"atom.under": [film("Ti", 3)]}),
            {"etch_error": "-5 nm", "height_bias": "10 nm"},
            {"atom.under": [], "atom.height": 58 * NM}
            | {"layers": [film("Au", 2), film("Ti", 3), film("SiO2", 135), {"material": "Au"}]},
        ),
        (
            SILICON,
            {"index_bias": -0.05},
            {"atom.material": {"n": refractive_index("Si", AT).real.item() - 0.05}},
        ),
        (
            GOLD,
            {"material": "Au/Rakic-LD"},
            {"atom.material": "Au/Rakic-LD", "layers.1.material": "Au/Rakic-LD"},
        ),
        (GOLD, {"cell": {"atom": {"shape": "ellipse"}}}, {"atom.shape": "ellipse"}),
    ],
)
def test_a_fixed_process_makes_the_cell_that_it_describes(cell, keys, by_hand):
    expected = solve(cell.replace(by_hand), *SIZES, wavelength=AT).jones
    assert drawn_by(cell, **keys) == pytest.approx(expected, abs=1e-3)
    assert as_made(row(cell), Fabrication(**keys)).solved(AT) == pytest.approx(expected, abs=1e-3)
    assert np.abs(expected - row(cell).solved(AT)).max() > 0.02


@pytest.mark.parametrize("side", ["cover", "substrate"])
@pytest.mark.parametrize("mode", ["reflection", "transmission"])
def test_a_raised_floor_of_air_is_no_change_once_its_phase_is_referred_back(side, mode):
    cell = SILICON.replace({"lit_from": side, "mode": mode})
    raised = cell.replace({"layers": [film("air", 70), {"material": "SiO2"}]})
    referred = bare_jones(raised, AT) * floor_phase(cell, AT, 70 * NM)
    assert referred == pytest.approx(bare_jones(cell, AT), abs=1e-9)


def test_each_atom_stands_on_the_floor_that_its_gap_leaves():
    assert lagging(900 * NM, 30 * NM, 100 * NM, np.array([100 * NM, 1.0])) == pytest.approx(
        [30 * NM, 0], abs=1e-13
    )
    found = drawn_by(SILICON, etch_lag="60 nm", etch_error="-5 nm")
    rises = 5 * NM + lagging(895 * NM, 60 * NM, 100 * NM, 650 * NM - SIZES[0])
    expected = [
        solve(etched(SILICON, -rise), *sizes, wavelength=AT).jones * floor_phase(SILICON, AT, rise)
        for rise, sizes in zip(rises, SIZES.T, strict=True)
    ]
    common = np.vdot(expected, found) / np.vdot(expected, expected)
    assert found == pytest.approx(common / abs(common) * np.array(expected), abs=3e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("key", "sigma", "fixed", "mean"),
    [
        ("wall_angle_sigma", np.radians(0.3), "wall_angle", np.radians(88)),
        ("etch_sigma", 8 * NM, "etch_error", 3 * NM),
        ("index_sigma", 0.02, "index_bias", 0.0),
        ("etch_lag_sigma", 4 * NM, "etch_lag", 30 * NM),
    ],
)
def test_a_random_device_is_the_fixed_process_of_its_draw(key, sigma, fixed, mean, seed):
    change = np.random.default_rng(seed + 5).standard_normal(4)[3] * sigma
    drawn = drawn_by(SILICON, seed + 5, **{key: sigma, fixed: mean})
    assert drawn == pytest.approx(drawn_by(SILICON, **{fixed: mean + change}), abs=0.01)


@pytest.mark.parametrize("change", [-9, -2.5, -1.9, 0, 7])
def test_no_parabola_reaches_across_a_perfect_etch(change):
    nodes = Spread("etch_error", 2.0, 3.0, 4.0, bends=True).nodes(change)
    assert sum(w * abs(2 + at) for at, w in nodes) == pytest.approx(abs(2 + change))


@pytest.mark.parametrize(
    "text",
    [
        "drawn (nm),made (nm)\n40,20\n200,190\n520,530\n",
        "SEM, wafer 3\n\nNominal [µm];Measured [µm];Note\n0,52;0,53;\n0,2;0,188;a\n0,2;0,192;b\n"
        "0,04;0,02;\n0,02;;gone\n",
    ],
)
def test_a_table_of_sizes_from_a_file_is_that_of_its_pairs(tmp_path, text):
    (tmp_path / "sem.csv").write_text(text, "utf-8")
    for table in (tmp_path / "sem.csv", TABLE):
        made = as_made(row(GOLD), Fabrication(size_table=table, size_bias="1 nm")).atoms.shapes
        assert (
            pytest.approx(np.array([[212.25, 297.25, 361], [169.75, 254.75, 191]]))
            == made[:, :2].T / NM
        )


def test_a_hole_loses_what_a_part_gains():
    cell = SILICON.replace({"atom.shape": "ring"})
    atoms = Atoms.of_rows(cell.tiling.shape.atoms([[360 * NM]], hole=200 * NM))
    made = as_made(Metasurface(open_cell(cell), AT, atoms=atoms), Fabrication(size_table=TABLE))
    assert made.atoms.shapes[0] / NM == pytest.approx([360, 210, 0])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"etch_error": "-50 nm"}, "leaves no atoms"),
        ({"etch_lag": "60 nm"}, "whole etch is only 50 nm"),
        ({"etch_lag": "4 nm", "etch_lag_sigma": "1 nm"}, "a fifth of etch_lag"),
        ({"size_table": [[2e-7, 2e-7], [5e-7, 5e-7]]}, "180 nm is outside"),
        ({"size_table": [[1e-7, 2e-7], [5e-7, 2e-7]]}, "must rise"),
        ({"cell": "silicon"}, "lattice"),
        ({"cell": {"atom": {"shape": "cross"}}}, "sizes"),
        ({"wall_angle": "45 deg", "height_bias": "200 nm"}, "touch"),
    ],
)
def test_a_process_that_makes_no_device_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        drawn_by(GOLD, **keys)


def loss_of(changes):
    return oamlink.Link(Scenario().replace(LINK).replace(changes), workers=1).loss_db().max()


@pytest.mark.slow
def test_compensation_wins_back_what_a_process_takes_and_draws_other_sizes(tmp_path):
    process = {"size_table": TABLE, "size_bias": "-45 nm", "height_bias": "9 nm"}
    cell = SMALL_CELL.replace({"atom.max_size": 520 * NM})
    plain = {"metasurface.cell": cell, "fabrication": process}
    knowing = plain | {"fabrication": process | {"compensate": True}}
    assert loss_of(knowing) < loss_of(plain) - 0.5

    scenario = Scenario().replace(LINK).replace(knowing)
    parts = scenario.metasurface, scenario.ports, scenario.optics
    drawn = design("designed", *parts, fabrication=scenario.fabrication)
    export(drawn, tmp_path)
    made = as_made(read_layout(tmp_path / "layout.gds", cell), scenario.fabrication)
    assert made.jones(AT) == pytest.approx(drawn.as_intended.jones(AT), abs=5e-3)
    assert np.abs(drawn.atoms.shapes - drawn.as_intended.atoms.shapes).max() > 30 * NM
    assert load_design(tmp_path / "design.npz").as_intended.catalog.cell.atom.height == 59e-9
    stored = knowing | {"metasurface.design": tmp_path / "design.npz"}
    assert loss_of(stored) == pytest.approx(loss_of(knowing), abs=1e-4)


def test_a_design_that_knew_no_process_cannot_compensate_one(tmp_path):
    scenario = Scenario().replace(LINK)
    export(design("designed", scenario.metasurface, scenario.ports, scenario.optics), tmp_path)
    stored = {"metasurface.design": tmp_path / "design.npz", "fabrication.size_bias": "9 nm"}
    with pytest.raises(InputError, match="drawn for no process"):
        loss_of(stored | {"fabrication.compensate": True})


@pytest.mark.slow
def test_a_stored_design_is_judged_on_another_cell_or_on_its_library(tmp_path):
    scenario = Scenario().replace(LINK).replace({"metasurface.cell": SMALL_CELL})
    keys = scenario.metasurface, scenario.ports, scenario.optics
    export(design("designed", *keys), tmp_path)
    stored, thicker = {"metasurface.design": tmp_path / "design.npz"}, {"atom.height": "70 nm"}
    other = SMALL_CELL.replace(thicker)
    expected = loss_of(stored | {"fabrication.height_bias": "20 nm"})
    assert loss_of(stored | {"fabrication.cell": other}) == pytest.approx(expected, abs=1e-3)
    library = open_cell(other).interpolation().library
    assert loss_of(stored | {"fabrication.cell": library}) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("process", [{"wall_angle": "70 deg"}, {"etch_error": "30 nm"}])
def test_full_wave_solves_the_made_cell(process, tmp_path):
    scenario = Scenario().replace(LINK)
    drawn = design("designed", scenario.metasurface, scenario.ports, scenario.optics)
    whole = {"metasurface": {"model": "full-wave"}}
    by_hand = loss_of(whole | {"metasurface.design": as_made(drawn, Fabrication(**process))})
    found = loss_of(whole | {"metasurface.design": drawn, "fabrication": process})
    assert found == pytest.approx(by_hand, abs=1e-3)
    assert abs(found - loss_of(whole | {"metasurface.design": drawn})) > 0.05
