"""Layouts that KLayout and gdstk draw as people do, read back as the atoms that were meant."""

import gdstk
import klayout.db as db
import numpy as np
import pytest
import shapely

from oamlink.channels import Grid, Port, gaussian
from oamlink.core.errors import InputError
from oamlink.designer import (
    Atoms,
    Cell,
    ExportSettings,
    Fabrication,
    FullWaveSurface,
    Metasurface,
    open_cell,
    read_layout,
    solve,
)
from oamlink.designer.cell.geometry import as_polygons, turned_atoms
from oamlink.designer.fab.fabrication import FabricationModel
from oamlink.designer.fab.layout import (
    air_side,
    check_rules,
    outlines,
    places,
    write_atom_table,
    write_layout,
)

WAVELENGTH = 1.55e-6
BAR = gdstk.rectangle((-0.2, -0.06), (0.2, 0.06))
ELL = gdstk.Polygon(
    [(-0.15, -0.15), (0.2, -0.15), (0.2, -0.03), (-0.03, -0.03), (-0.03, 0.15), (-0.15, 0.15)]
)


def sites(rows=6, columns=8, period=0.7, row_step=0.7j, corner=0j):
    row, column = np.indices((rows, columns))
    return (corner + period * column + row * 1j * row_step.imag + row % 2 * row_step.real).ravel()


def at(polygon, place, angle=0.0):
    return polygon.copy().rotate(angle).translate(complex(place))


def saved(path, *elements, others=()):
    library = gdstk.Library()
    top = library.new_cell("TOP").add(*elements)
    library.add(*top.dependencies(True), *others)
    (library.write_oas if path.suffix == ".oas" else library.write_gds)(path)
    return path


def region_in(path, layer=1):
    """All that KLayout finds on a layer, in micrometres and about its own middle."""
    layout = db.Layout()
    layout.read(str(path))
    found = db.Region(layout.top_cell().begin_shapes_rec(layout.layer(layer, 0))).merged()
    rings = [[(p.x, p.y) for p in one.resolved_holes().each_point_hull()] for one in found.each()]
    return centred([shapely.Polygon(np.array(ring) * layout.dbu).buffer(0) for ring in rings])


def centred(polygons):
    whole = shapely.union_all(polygons)
    return shapely.transform(whole, lambda xy: xy - whole.centroid.coords[0])


def assert_draws(surface, path, layer=0, within=1e-3):
    """The surface's atoms cover what the file does, but for a rim of this mean width in um."""
    index = air_side(surface).index[0]
    corners = (outlines(surface)[index] + places(surface)[..., None])[index >= 0] * 1e6
    ours, theirs = centred(shapely.buffer(as_polygons(corners), 0)), region_in(path, layer)
    assert ours.symmetric_difference(theirs).area < within * theirs.length


def random_surface(cell, shape=(5, 6), seed=0):
    catalog, rng = open_cell(cell), np.random.default_rng(seed)
    sizes = 5e-9 * rng.integers((50, 22), (76, 45), (*shape, 2))
    atoms = catalog.tiling.shape.constrain(
        turned_atoms(sizes, np.radians(5 * rng.integers(-8, 9, shape)))
    )
    atoms[..., -1] *= not catalog.tiling.shape.is_round
    return Metasurface(catalog, WAVELENGTH, atoms=Atoms.of_rows(atoms))


@pytest.mark.parametrize("name", ["a.gds", "a.oas", "a.csv"])
@pytest.mark.parametrize(
    "cell",
    [
        "gold",
        "silicon",
        "silicon-ellipses",
        "clad-posts",
        Cell.load("silicon").replace({"atom.corner_radius": 40e-9, "period": (700e-9, 600e-9)}),
    ],
    ids=lambda cell: cell if isinstance(cell, str) else "rounded",
)
def test_our_own_files_come_back_as_they_were(tmp_path, cell, name):
    drawn = random_surface(cell, (5, 6) if name == "a.gds" else (6, 5))
    (write_atom_table if name == "a.csv" else write_layout)(drawn, tmp_path / name)
    read = read_layout(tmp_path / name, cell)
    assert read.catalog.cell == drawn.catalog.cell
    ours, theirs = (one.atoms.shapes[one.atoms.index] for one in (drawn, read))
    assert theirs[..., :2] == pytest.approx(ours[..., :2], abs=2e-10)
    assert theirs[..., 2] == pytest.approx(ours[..., 2], abs=1e-3)


@pytest.mark.parametrize("name", ["a.gds", "a.oas"])
@pytest.mark.parametrize("cell", ["gold", "silicon"])  # the second is seen from behind
def test_a_flat_layout_of_turned_and_mixed_outlines(tmp_path, cell, name):
    rng = np.random.default_rng(1)
    kinds = [
        [BAR],
        [gdstk.ellipse(0j, (0.2, 0.1), tolerance=1e-3)],
        [BAR, at(BAR, 0, np.pi / 2).scale(0.8)],
        [gdstk.ellipse(0j, 0.2, 0.08, tolerance=1e-3)],
        [gdstk.rectangle((-0.15, -0.15), (0.15, 0.15))],
    ]
    spots = sites(corner=1000 - 40j)
    drawn = [
        at(p, spot, turn)
        for spot, turn, kind in zip(
            spots, rng.uniform(0, 7, 48), rng.integers(0, 5, 48), strict=True
        )
        for p in kinds[kind]
    ]
    surface = read_layout(saved(tmp_path / name, *drawn), cell)
    assert (surface.shape, surface.catalog.period) == ((1, 6, 8), pytest.approx(7e-7, abs=1e-10))
    members = surface.catalog.tiling.shape.members
    assert [member.kind for member in members] == ["rectangle", "ellipse", "drawn"]
    assert_draws(surface, tmp_path / name)


@pytest.mark.parametrize("name", ["a.gds", "a.oas"])
@pytest.mark.parametrize("cell", ["gold", "silicon"])
def test_nested_arrays_that_are_turned_mirrored_and_scaled(tmp_path, cell, name):
    ell, bar = gdstk.Cell("ell").add(ELL), gdstk.Cell("bar").add(BAR)
    pair = gdstk.Cell("pair").add(gdstk.Reference(ell), gdstk.Reference(bar, 0.7 + 0j, 0.4, 1.2))
    block = gdstk.Cell("block").add(gdstk.Reference(pair, columns=2, rows=4, spacing=(1.4, 0.7)))
    copies = [
        gdstk.Reference(block),
        gdstk.Reference(block, -0.7j, x_reflection=True),
        gdstk.Reference(block, -0.7 + 0j, np.pi / 2),
        gdstk.Reference(block, -0.7 - 0.7j, np.pi),
    ]
    surface = read_layout(saved(tmp_path / name, *copies), cell)
    assert surface.atoms.uses.sum() == 64
    assert_draws(surface, tmp_path / name, within=3e-4)


@pytest.mark.parametrize("seed", range(12))
def test_any_lattice_is_found_under_a_round_aperture(tmp_path, seed):
    rng = np.random.default_rng(seed)
    period = round(rng.uniform(0.55, 0.9), 4)
    step = period * [1j, 1.4j, 0.5 + 0.75**0.5 * 1j][seed % 3]
    spots = sites(*rng.integers(12, 30, 2), period, step, complex(*rng.uniform(-500, 500, 2)))
    spots = spots[(abs(spots - spots.mean()) < 7 * period) & (rng.random(len(spots)) > 0.1)]
    forms = [[BAR], [ELL], [BAR, ELL], [gdstk.regular_polygon(0j, 0.3, 3), ELL]][seed % 4]
    drawn = [at(forms[rng.integers(len(forms))], spot) for spot in spots]
    surface = read_layout(saved(tmp_path / "a.gds", *drawn), ["gold", "silicon"][seed // 6])
    lattice = surface.catalog.tiling.lattice
    assert (lattice.period * 1e6, lattice.row_step * 1e6) == pytest.approx((period, step), abs=2e-4)
    assert surface.atoms.uses.sum() == len(spots)
    assert_draws(surface, tmp_path / "a.gds")


def test_the_origin_is_the_axis_if_it_lies_at_the_middle(tmp_path):
    drawn = [
        at(BAR, spot, np.pi / 2 * (abs(spot) < 0.01)) for spot in sites(6, 6, corner=-2.1 - 2.1j)
    ]
    surface = read_layout(saved(tmp_path / "a.gds", *drawn), "gold")
    assert surface.shape == (1, 7, 7)
    assert surface.atoms.shapes[surface.atoms.index[0, 3, 3]] == pytest.approx([1.2e-7, 4e-7, 0])


def test_a_drawn_outline_is_solved_and_grown_as_the_shape_that_it_is(tmp_path):
    cell = Cell.load("gold").replace({"atom.shape": "cross"})
    arms = {"length": 4e-7, "width": 1.2e-7, "second_length": 1.2e-7, "second_width": 3e-7}
    bars = BAR, gdstk.rectangle((-0.06, -0.15), (0.06, 0.15))
    drawn = [at(bar, spot) for spot in sites(2, 2, 0.8, 0.8j) for bar in bars]
    surface = read_layout(saved(tmp_path / "a.gds", *drawn), "gold")
    shape, cross = surface.catalog.tiling.shape, cell.tiling.shape
    expected = solve(cell, wavelength=WAVELENGTH, **arms).jones
    assert surface.solved(WAVELENGTH)[0] == pytest.approx(expected, abs=2e-3)
    grown = shape.grown(surface.atoms.shapes, 2e-8)
    wider = cross.polygons(cross.grown(cross.atoms(**arms), 2e-8))
    assert np.sort((shape.polygons(grown)[0] * 1e9).round(6)) == pytest.approx(
        np.sort((wider * 1e9).round(6))
    )
    assert shape.smallest_feature(grown) == pytest.approx([1.4e-7])


def test_vacant_sites_are_bare_layers_in_every_model():
    gold, atom = open_cell("gold"), np.array([[4.1e-7, 2.6e-7, 0.0]])
    index = np.pad(np.zeros((4, 4), np.int32), 2, constant_values=-1)
    beam = gaussian(Grid(16, 8e-7), WAVELENGTH, 3e-6)
    beam = beam.with_values(np.array([beam.values, 0 * beam.values]))
    padded, plain = (
        FullWaveSurface(cell=gold.cell, shapes=atom, index=one, tolerance=1e-4).forward(beam).values
        for one in (index, index[2:-2, 2:-2])
    )
    assert np.linalg.norm(padded - plain) < 2e-3 * np.linalg.norm(plain)
    ports = (Port(charge=0, angle=0),)
    surface = Metasurface(gold, WAVELENGTH, atoms=Atoms(atom, index[None]), ports=ports)
    model = FabricationModel(surface, WAVELENGTH, Fabrication(size_bias=2e-8))
    for maps in (surface.jones(WAVELENGTH)[0], model.draw(np.random.default_rng(0)).planes[0]):
        assert maps[..., 0, 0] == pytest.approx(gold.bare(WAVELENGTH))


REFUSED = {
    "moved": (
        lambda d: [*d[:20], at(d[20], 0.03j), *d[21:]],
        r"at \(2.8, 1.43\) µm lies 30 nm off",
    ),
    "touching": (
        lambda d: [
            *d[:20],
            *(at(BAR.copy().scale(1.76, 1), 1.4j + x) for x in (2.8, 3.5)),
            *d[22:],
        ],
        r"at \(2.8, 1.4\) µm touches a neighbour",
    ),
    "overlong": (
        lambda d: [*d[:20], at(BAR.copy().scale(1.8, 1), 2.8 + 1.4j), *d[21:]],
        r"at \(2.8, 1.4\) µm.* copies",
    ),
    "in two parts": (lambda d: [*d, at(d[20], 0.2j)], r"2 polygons about \(2.8, 1.4\) µm"),
    "with a mark": (lambda d: [*d, at(BAR, 100.3)], r"at \(100.3, 0\) µm lies 200 nm off"),
    "random": (
        lambda d: [
            at(BAR.copy().scale(0.1), 9 * complex(*xy))
            for xy in np.random.default_rng(0).random((200, 2))
        ],
        r"\) µm.*lattice",
    ),
    "turned": (lambda d: [at(one, 0, np.radians(10)) for one in d], "add -10.* deg to its `turn`"),
    "sheared": (lambda d: [at(BAR, z + 0.2 * z.imag) for z in sites()], "78.69 deg apart"),
    "one row": (lambda d: d[:8], "in one line"),
    "two layers": (
        lambda d: [*d, gdstk.rectangle(0j, 9 + 9j, layer=7)],
        "layers 0/0, 7/0: give the `layer`",
    ),
    "empty": (lambda d: [], "no polygons"),
    "huge": (
        lambda d: [
            gdstk.Reference(gdstk.Cell("a").add(BAR), columns=30000, rows=30000, spacing=(1, 1))
        ],
        "900,000,000 polygons",
    ),
    "incomplete": (lambda d: [*d, gdstk.Reference("elsewhere")], "'elsewhere', which it lacks"),
}


@pytest.mark.parametrize("fault", REFUSED)
@pytest.mark.parametrize("cell", ["gold", "silicon"])
def test_a_layout_that_cannot_be_judged_is_refused_with_the_place(tmp_path, cell, fault):
    change, message = REFUSED[fault]
    drawn = change([at(BAR, spot) for spot in sites()])
    with pytest.raises(InputError, match=message):
        read_layout(saved(tmp_path / "a.gds", *drawn), cell)


@pytest.mark.parametrize("name", ["a.gds", "a.oas"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = saved(tmp_path / name, *(at(BAR, spot) for spot in sites()))
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_layout(path, "gold")


@pytest.mark.parametrize("cell", ["gold", "silicon"])
def test_the_layer_the_top_cell_and_the_turn_are_chosen(tmp_path, cell):
    spots = sites(row_step=0.35 + 0.606j)  # rounded, as people type it
    other = gdstk.Cell("OTHER").add(*(at(ELL, spot) for spot in spots))
    frame = gdstk.rectangle(-9 - 9j, 9 + 9j, datatype=1)
    path = saved(tmp_path / "a.gds", *(at(BAR, 1j * z) for z in spots), frame, others=[other])
    with pytest.raises(InputError, match='such as "0/0"'):
        read_layout(path, cell, 0)
    with pytest.raises(InputError, match="TOP, OTHER: name one"):
        read_layout(path, cell, "0/0")
    surface = read_layout(path, cell, "0/0", top_cell="TOP", turn=np.pi / 2)
    assert surface.catalog.tiling.lattice.keys == (pytest.approx(7e-7), "hexagonal")
    assert surface.atoms.shapes == pytest.approx(np.array([[1.2e-7, 4e-7, 0]]))


def test_a_table_as_a_person_types_it(tmp_path):
    rows = [
        f"{z.real:.1f};{z.imag:.1f};{100 + n},5".replace(".", ",")
        for n, z in enumerate(sites(2, 3))
    ]
    (tmp_path / "a.csv").write_text(
        "\n".join(["Our posts", "", "X (µm);Y (µm);Radius (nm)", *rows]), "utf-8"
    )
    surface = read_layout(tmp_path / "a.csv", "gold")
    assert surface.catalog.tiling.shape.kind == "circle"
    index = surface.atoms.index
    assert surface.atoms.shapes[index[index >= 0], 0] * 1e9 == pytest.approx(201 + 2 * np.arange(6))
    (tmp_path / "b.csv").write_text(
        "\n".join(["X (µm);Y (µm);Radius (nm)", *rows, rows[1]]), "utf-8"
    )
    with pytest.raises(InputError, match=r"two atoms at \(0.7, 0\) µm"):
        read_layout(tmp_path / "b.csv", "gold")


@pytest.mark.parametrize("side", [4, 180])  # a large table has a quicker reader
def test_a_table_of_mixed_shapes(tmp_path, side):
    cell = Cell.load("gold").replace({"atom.shape": ["rectangle", "ring"]})
    shape = cell.tiling.shape
    rows = [shape.atoms(3e-7, 1e-7, 0.5, shape=0), shape.atoms(4e-7, hole=1e-7, shape=1)]
    index = np.random.default_rng(0).integers(-1, 2, (1, side, side))
    write_atom_table(
        Metasurface(open_cell(cell), WAVELENGTH, atoms=Atoms(np.array(rows), index)),
        tmp_path / "a.csv",
    )
    for given in (cell, "gold"):
        read = read_layout(tmp_path / "a.csv", given)
        assert np.array_equal(read.atoms.index, index)
        assert read.atoms.shapes == pytest.approx(np.array(rows), rel=1e-5)


def test_a_library_judges_only_its_own_atoms(toy_library, tmp_path):
    library, spots = toy_library(), sites(period=0.8, row_step=0.8j)
    drawn = [at(BAR, spot) for spot in spots]
    assert read_layout(saved(tmp_path / "a.gds", *drawn), library).catalog.source is library
    with pytest.raises(InputError, match=r"at \(0, 0\) µm, .* is not in the library"):
        read_layout(saved(tmp_path / "b.gds", at(BAR, 0, 0.5), *drawn[1:]), library)
    with pytest.raises(InputError, match="period of 700 nm, and the library"):
        read_layout(saved(tmp_path / "c.gds", *(at(BAR, spot) for spot in sites())), library)


@pytest.mark.parametrize("name", ["a.gds", "a.oas"])
def test_the_layers_and_the_grid_are_those_asked_for(tmp_path, name):
    atoms = Atoms.of(np.full((2, 4, 4), 305e-9), 200e-9)
    surface = Metasurface(open_cell("silicon"), WAVELENGTH, atoms=atoms)
    write_layout(
        surface, tmp_path / name, None, ExportSettings(layers=[12, 7], datatype=3, grid=5e-9)
    )
    layout = db.Layout()
    layout.read(str(tmp_path / name))
    assert layout.dbu == pytest.approx(5e-3)
    assert sorted(map(str, layout.layer_infos())) == ["12/3", "7/3"]
    read = read_layout(tmp_path / name, "silicon", [12, 7])
    assert read.atoms.shapes == pytest.approx(atoms.shapes, abs=1e-12)
    assert read.shape == (2, 4, 4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": 1e-8}, "to 5 nm"),
        ({"layers": [1]}, "1 layers for 2"),
        ({"layers": 100}, "layer 101"),
    ],
)
def test_layers_and_grids_that_would_spoil_a_layout_are_refused(tmp_path, keys, message):
    surface = random_surface("gold", (2, 3, 3))
    with pytest.raises(InputError, match=message):
        write_layout(surface, tmp_path / "a.gds", None, ExportSettings(**keys))


def test_the_rules_allow_for_the_grid():
    surface = random_surface("gold")
    gap = check_rules(surface, 0, 0).gap
    with pytest.raises(InputError, match="finer grid"):
        check_rules(surface, 0, gap - 1e-9, grid=5e-9)


def test_a_table_of_megabytes_is_read_as_a_small_one_is(tmp_path):
    rows, columns = np.indices((240, 240)).reshape(2, -1)
    lengths = np.random.default_rng(0).integers(120, 400, len(rows)) + 0.5
    table = np.column_stack([0.65 * columns, 0.65 * rows, lengths, 0 * rows + 150])
    header = "x (um),y (um),length (nm),width (nm)"
    np.savetxt(path := tmp_path / "large.csv", table, "%.3f", ",", header=header, comments="")
    assert path.stat().st_size > 2**20
    atoms = read_layout(path, "gold").atoms
    assert atoms.shapes[atoms.index.ravel(), 0] == pytest.approx(1e-9 * lengths, abs=1e-12)
