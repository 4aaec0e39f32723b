"""A layout in `compare` is the design that it was drawn from."""

import pytest

import oamlink
from oamlink import InputError, Scenario
from oamlink.designer import ExportSettings, design, export

BENCH = {"telescope": {"focal_length": "8 mm", "diameter": "2.4 mm"}, "path.distance": "0.1 m"}
SURFACE = {"waist": "9 um", "atoms": 48, "levels": 4}


def exported(folder, ports, variant="designed", layouts=None, **keys):
    changes = BENCH | {"ports": ports, "metasurface": SURFACE | keys, "compare": variant}
    scenario = Scenario().replace(changes)
    drawn = design(variant, scenario.metasurface, scenario.ports, scenario.optics)
    export(drawn, folder, layouts=layouts)
    return scenario, drawn


def link_of(ports, changes=None, **entry):
    keys = {"ports": ports, "compare": [{"name": "theirs", "waist": "9 um", **entry}]}
    return oamlink.Link(Scenario().replace(BENCH | keys | (changes or {})))


@pytest.mark.parametrize("name", ["layout.gds", "layout.oas", "atoms.csv"])
@pytest.mark.parametrize(("cell", "states"), [("gold", ("left", "right")), ("silicon", "xy")])
def test_our_own_layout_gives_the_link_of_its_design(tmp_path, cell, states, name):
    ports = [{"charge": 1, "polarization": states[0]}, {"charge": -2, "polarization": states[1]}]
    placed = [port | {"angle": f"{a} deg"} for port, a in zip(ports, (-14, 11), strict=True)]
    scenario, _ = exported(tmp_path, placed, cell=cell, model="local")
    expected = oamlink.Link(scenario)
    entry = {"layout": tmp_path / name, "cell": cell, "model": "local"}
    assert abs(link_of(placed, **entry).h()) == pytest.approx(abs(expected.h()), abs=1e-4)
    assert link_of(ports, **entry).loss_db() == pytest.approx(expected.loss_db(), abs=0.1)


@pytest.mark.slow
def test_a_layout_is_judged_by_full_wave_with_a_process_through_to_ber(tmp_path):
    ports = [{"charge": 1, "angle": "-14 deg"}, {"charge": 2, "angle": "14 deg"}]
    scenario, _ = exported(tmp_path, ports)
    entry = {"name": "theirs", "layout": tmp_path / "layout.gds", "cell": "gold"}
    changes = {"compare": ["designed", entry], "fabrication.size_bias": "9 nm", "ber.bits": 0}
    result = oamlink.run(scenario.replace(changes))
    assert result["model"].values.tolist() == ["full-wave"] * 2
    ours, theirs = result["launch_dbm"].transpose("variant", ...).values
    assert theirs == pytest.approx(ours, abs=0.01)
    oamlink.write(result, tmp_path / "out")


@pytest.mark.parametrize("cell", [pytest.param("gold", marks=pytest.mark.slow), "silicon"])
def test_several_layers_are_surfaces_in_their_assembly(tmp_path, cell):
    keys = {"cell": cell, "planes": 2, "levels": None, "model": "local", "optimize": {"steps": 2}}
    keys |= {"waist": "8 um", "atoms": 64}
    layers = ExportSettings(layers=[7, 3])
    scenario, drawn = exported(tmp_path, [{"charge": 1}], "optimized", layers, **keys)
    entry = {"layout": tmp_path / "layout.oas", "cell": cell, "layer": [7, 3], "model": "local"}
    entry |= {"spacing": drawn.assembled.spacing, "waist": "8 um"}
    found = link_of([{"charge": 1}], **entry).loss_db()
    assert found == pytest.approx(oamlink.Link(scenario).loss_db(), abs=0.01)


@pytest.mark.parametrize(
    ("changes", "entry", "words"),
    [
        ({"fabrication": {"size_bias": "5 nm", "compensate": True}}, {}, "drawn already"),
        ({}, {"atoms": 64}, "not a key of `layout`"),
        ({}, {"spacing": "1 mm"}, "a single one none"),
        ({}, {"turn": "90 deg"}, "out of the x-z plane"),
    ],
)
def test_keys_that_a_layout_cannot_follow_are_refused(tmp_path, changes, entry, words):
    exported(tmp_path, [{"charge": 1, "angle": "14 deg"}])
    with pytest.raises(InputError, match=words):
        link_of([{"charge": 1}], changes, layout=tmp_path / "layout.gds", **entry)


def test_a_port_with_an_angle_meets_a_layout_whose_order_is_out_of_its_plane(tmp_path):
    ports = [{"charge": 1, "angle": "14 deg"}]
    exported(tmp_path, ports)
    entry = {"layout": tmp_path / "layout.gds", "model": "local"}
    along, across = (link_of(ports, turn=turn, **entry).loss_db() for turn in (0, "90 deg"))
    assert across > along + 20
