import csv
from dataclasses import replace

import klayout.db as db
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oamlink.channels.field import Field, Grid
from oamlink.channels.overlap import oam_spectrum
from oamlink.channels.settings import Optics, Port
from oamlink.core.errors import InputError
from oamlink.designer.catalog import open_cell
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import rotate
from oamlink.designer.design import design
from oamlink.designer.export import export
from oamlink.designer.fab import layout as layouts
from oamlink.designer.fab.layout import clearance, outlines, write_layout
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.metasurface import Atoms, Metasurface

WAVELENGTH = 1.55e-6


def read_layout(path, layer=1):
    """Rows (x, y, length, width, angle) by y then x; length is the longer side."""
    layout = db.Layout()
    layout.read(str(path))
    (top,) = layout.top_cells()
    assert top.shapes(layout.layer(layer, 0)).is_empty()  # all atoms are references
    rows = []
    for found in top.begin_shapes_rec(layout.layer(layer, 0)).each():
        polygon = found.shape().dpolygon.transformed(found.dtrans())
        points = np.array([point.x + 1j * point.y for point in polygon.each_point_hull()]) * 1e-6
        short, long = sorted(np.diff(points[:3]), key=abs)
        centre = np.round(points.mean(), 12)
        rows.append((centre.real, centre.imag, abs(long), abs(short), np.angle(long) % np.pi))
    return np.array(sorted(rows, key=lambda row: (row[1], row[0])))


def read_table(path):
    with path.open(encoding="utf-8") as file:
        assert next(file).startswith("# oamlink atom table 1")
        rows = [[float(value) for value in row.values()] for row in csv.DictReader(file)]
    return np.array(rows) * [1, 1e-6, 1e-6, 1e-9, 1e-9, np.pi / 180]


def random_surface(catalog, shape, seed=0, largest=500e-9):
    rng = np.random.default_rng(seed)
    length, width = rng.uniform(0.6, 1, shape) * largest, rng.uniform(0.25, 0.55, shape) * largest
    atoms = Atoms.of(length.round(9), width.round(9), rng.uniform(0.1, 3, shape))
    return Metasurface(catalog, WAVELENGTH, atoms=atoms)


def charge_of(values, mode):
    """The charge of a field given in the layout's axes, as one who follows the beam finds it.

    Transmitted light runs against the layout's +z, and a half turn about y faces that way.
    """
    values = values if mode == "reflection" else values[:, ::-1]
    grid = Grid(values.shape, 800e-9)
    field = Field(values * np.exp(-((grid.radius / 8e-6) ** 2)), grid.pitch, WAVELENGTH)
    spectrum = oam_spectrum(field, np.arange(-4, 5))
    assert spectrum.max() > 0.9
    return spectrum.argmax() - 4


@pytest.fixture(scope="module")
def turning(toy_library):
    return open_cell(toy_library(angles=(0, 22.5, 45, 67.5, 90, 112.5, 135, 157.5)))


@pytest.mark.parametrize("name", ["atoms.gds", "atoms.OAS"])
def test_klayout_reads_back_centres_sizes_and_angles(turning, tmp_path, name):
    surface = random_surface(turning, (5, 8))
    surface = replace(surface, atoms=Atoms(surface.atoms.shapes, surface.atoms.index % 7))
    write_layout(surface, tmp_path / name)
    found, shapes = read_layout(tmp_path / name), surface.atoms.shapes[surface.atoms.index.ravel()]
    x, y = np.meshgrid(np.arange(-2.8, 3, 0.8), np.arange(-1.6, 2, 0.8))
    assert found[:, :2] * 1e6 == pytest.approx(np.column_stack([x.ravel(), y.ravel()]), abs=1e-4)
    assert found[:, 2:4] == pytest.approx(shapes[:, :2], abs=2e-10)
    assert found[:, 4] == pytest.approx(shapes[:, 2], abs=1e-3)


@pytest.mark.parametrize("mode", ["reflection", "transmission"])
def test_exported_atoms_give_the_ports_charge(toy_library, tmp_path, mode):
    toy_library(mode=mode).save(tmp_path / "toy.npz")
    settings = MetasurfaceSettings(cell=tmp_path / "toy.npz", atoms=48, waist=8e-6)
    port = Port(charge=2, angle="12 deg")
    surface = design("designed", settings, [port], Optics())
    export(surface, tmp_path)
    x, _, length, width, angle = read_layout(tmp_path / "layout.gds").T
    along_x = np.where(abs(np.sin(angle)) < 0.5, length, width)
    leaving = np.exp(2j * np.pi * (along_x / 400e-9 + x * port.sine / WAVELENGTH))
    assert charge_of(leaving.reshape(48, 48), mode) == 2


@pytest.mark.parametrize("mode", ["reflection", "transmission"])
@pytest.mark.parametrize("hand", ["left", "right"])
def test_exported_turned_atoms_give_their_charge(toy_library, tmp_path, mode, hand):
    toy_library(mode=mode, angles=tuple(np.arange(0, 180, 11.25))).save(tmp_path / "atoms.npz")
    settings = MetasurfaceSettings(cell=tmp_path / "atoms.npz", atoms=48, waist="10 um")
    surface = design("designed", settings, [Port(charge=3, polarization=hand, angle=0)], Optics())
    write_layout(surface, tmp_path / "turned.gds")
    _, _, length, width, angle = read_layout(tmp_path / "turned.gds").T
    own = np.exp(2j * np.pi * np.stack([length, width], -1) / 400e-9)[..., None] * np.eye(2)
    # Along +z left-handed light is (1, i). Transmitted light leaves along -z of the layout's axes.
    spin = (1 if hand == "left" else -1) * (1 if mode == "reflection" else -1)
    entering = np.array([1, -1j * spin]) / 2**0.5
    leaving = rotate(own, angle) @ entering @ entering
    assert abs(leaving).min() > 0.98
    assert charge_of(leaving.reshape(48, 48), mode) == 3


def test_each_plane_has_its_layout_and_the_table_agrees(turning, tmp_path):
    done = export(random_surface(turning, (3, 4, 4)), tmp_path)
    table = read_table(tmp_path / "atoms.csv")
    for plane in (1, 2, 3):
        for name in ("layout.gds", f"layout-plane{plane}.gds", f"layout-plane{plane}.oas"):
            found = read_layout(tmp_path / name, plane)
            assert found[:, :4] == pytest.approx(table[table[:, 0] == plane, 1:5], abs=2e-10)
            assert found[:, 4] == pytest.approx(table[table[:, 0] == plane, 5], abs=1e-3)
    assert read_layout(tmp_path / "layout-plane1.gds", 2).size == 0
    assert done.files == sorted(tmp_path.glob("[a-z]*"))
    assert np.load(tmp_path / "phase.npz")["achieved"].shape == (3, 2, 4, 4)


@given(st.integers(0, 9999), st.floats(400e-9, 900e-9))
def test_the_smallest_gap_is_what_klayouts_design_rule_check_finds(turning, seed, largest):
    surface = random_surface(turning, (4, 5), seed, largest)
    centres = (surface.grid.x + 1j * surface.grid.y).reshape(-1, 1)
    region = db.Region()
    for outline in (outlines(surface)[surface.atoms.index.ravel()] + centres) * 1e11:
        region.insert(db.Polygon([db.Point(round(p.real), round(p.imag)) for p in outline]))
    gap = round(clearance(surface).gap * 1e11)
    assert (region.merged().count() < 20) == (gap == 0)
    if gap > 5:
        assert region.isolated_check(gap - 3, ignore_angle=179).is_empty()
        assert not region.isolated_check(gap + 3, ignore_angle=179).is_empty()


@pytest.mark.parametrize(
    ("rule", "message"),
    [({"min_feature": 201e-9}, "feature is 200 nm"), ({"min_gap": 301e-9}, "gap is 300 nm")],
)
def test_a_layout_that_breaks_a_rule_is_not_written(turning, tmp_path, rule, message):
    surface = Metasurface(turning, WAVELENGTH, atoms=Atoms.of(np.full((3, 3), 500e-9), 200e-9))
    with pytest.raises(InputError, match=message):
        export(surface, tmp_path, MetasurfaceSettings(**rule))
    assert not list(tmp_path.iterdir())


def centres_in(path):
    """Each polygon's centre x + iy, in metres, by y and then x, as KLayout reads the file."""
    layout = db.Layout()
    layout.read(str(path))
    shapes = layout.top_cell().begin_shapes_rec(layout.layer(1, 0)).each()
    boxes = (found.shape().dbbox().transformed(found.dtrans()) for found in shapes)
    centres = np.array([complex(box.center().x, box.center().y) for box in boxes]) * 1e-6
    return centres[np.lexsort((centres.real, centres.imag.round(12)))]


@pytest.mark.parametrize("name", ["atoms.gds", "atoms.oas"])
@pytest.mark.parametrize(
    ("lattice", "period", "step"),
    [
        ("hexagonal", 800e-9, 1e-10),
        ("square", 716.67e-9, 1e-10),
        ("square", 9.00000037e-3, 1e-9),  # wider than 32 bits hold in steps of 0.1 nm
    ],
)
def test_atoms_stand_on_their_sites_however_many_there_are(tmp_path, lattice, period, step, name):
    atoms = Atoms(np.array([[2e-7, 1e-7, 0.0]]), np.zeros((1, 64, 64), np.int32))
    band = {"from": 2 * period, "to": 2.1 * period, "points": 2}
    glass = {"atom.material": {"n": 2}, "layers": [{"material": {"n": 1.5}}]}
    cell = Cell().replace({"lattice": lattice, "period": period, "band": band, **glass})
    surface = Metasurface(open_cell(cell), WAVELENGTH, atoms=atoms)
    write_layout(surface, tmp_path / name)
    assert abs(centres_in(tmp_path / name) - surface.sites.points.ravel()).max() < 0.71 * step


@pytest.mark.parametrize("name", ["atoms.gds", "atoms.oas"])
@pytest.mark.parametrize("fault", ["moved", "missing", "larger"])
def test_a_layout_that_reads_back_wrongly_is_not_kept(turning, tmp_path, monkeypatch, name, fault):
    drawn = layouts._library

    def faulty(*given):
        library = drawn(*given)
        top = library[layouts.TOP_CELL]
        last = top.references[-1]
        if fault == "moved":
            last.origin = np.add(last.origin, (1e-4, 0))
        elif fault == "missing":
            top.remove(last)
        else:
            last.cell.polygons[0].scale(1.01)
        return library

    monkeypatch.setattr(layouts, "_library", faulty)
    with pytest.raises(OSError, match="does not read back"):
        write_layout(random_surface(turning, (4, 4)), tmp_path / name)
    assert not list(tmp_path.iterdir())
