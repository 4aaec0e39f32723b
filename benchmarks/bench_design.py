"""Phase maps, the search, fabrication draws and layout export."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import klayout.db as db
import numpy as np

from harness import Case
from oamlink.channels.field import Grid
from oamlink.channels.settings import Optics, Port
from oamlink.designer.catalog import open_cell
from oamlink.designer.design import design
from oamlink.designer.export import export
from oamlink.designer.fab.fabrication import FabricationModel
from oamlink.designer.fab.layout import UNIT, outlines, write_layout
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.fitness import Wish
from oamlink.designer.phase import phase_map
from oamlink.designer.phase.balance import best_weights
from oamlink.designer.search import find_atom
from oamlink.designer.search.palette import find_palette
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.describe import describe
from oamlink.designer.surface.metasurface import Metasurface

WAVELENGTH, PERIOD = 1.55e-6, 800e-9
PAPER = ((1, "x", -10), (3, "x", -20), (2, "y", 10), (4, "y", 20))


def designed(atoms: int) -> Metasurface:
    ports = [Port(charge=c, polarization=p, angle=f"{a} deg") for c, p, a in PAPER]
    settings = MetasurfaceSettings(atoms=atoms, waist=50e-6 * atoms / 256)
    return design("designed", settings, ports, Optics())


def balanced_map(count: int, atoms: int) -> None:
    ports = [Port(charge=c, angle=0.07 * (c - count / 2 + 0.3)) for c in range(count)]
    grid = Grid(atoms, PERIOD)
    weights = best_weights.uncached(ports, grid, atoms * PERIOD / 4, WAVELENGTH)
    phase_map(ports, grid, WAVELENGTH, weights)


def klayout_gds(surface: Metasurface, path: Path) -> None:
    """The same cells and references, through KLayout."""
    layout = db.Layout()
    layout.dbu = 1e-4
    top, cells = layout.create_cell("TOP"), []
    for outline in outlines(surface) / UNIT:
        cell = layout.create_cell("ATOM")
        cell.shapes(layout.layer(1, 0)).insert(db.DPolygon([(p.real, p.imag) for p in outline]))
        cells.append(cell.cell_index())
    sites = np.rint(surface.grid.x / UNIT / layout.dbu).astype(int).tolist()
    for y, row in zip(sites, surface.atoms.index[0].tolist(), strict=True):
        for x, shape in zip(sites, row, strict=True):
            top.insert(db.CellInstArray(cells[shape], db.Trans(x, y)))
    layout.write(str(path))


def cases() -> Iterator[Case]:
    for count, atoms in ((3, 64), (4, 256), (16, 2048)):
        job = partial(balanced_map, count, atoms)
        yield Case("balanced phase map", f"{count} ports, {atoms}² atoms", job, repeats=2)

    model = open_cell("gold").model()
    for count in (1, 21):
        wishes = [Wish(wavelength=w, retardance=np.pi) for w in np.linspace(1.5e-6, 1.6e-6, count)]
        yield Case("find one atom", f"{count} wavelengths", partial(find_atom, model, wishes))
    for levels in (2, 8, 24):
        job = partial(find_palette, model, WAVELENGTH, MetasurfaceSettings(levels=levels))
        yield Case("genetic search", f"{levels} x {levels} phase pairs", job, repeats=2)

    errors = Fabrication(size_sigma=5e-9, angle_sigma=0.02, missing=0.01)
    with tempfile.TemporaryDirectory() as folder:
        for atoms in (64, 256, 1000):
            surface, size, gds = designed(atoms), f"{atoms}² atoms", Path(folder, "layout.gds")
            yield Case("design, search cached", size, partial(designed, atoms), repeats=2)
            yield Case("describe a design", size, partial(describe, surface), repeats=2)
            draw = partial(
                FabricationModel(surface, WAVELENGTH, errors).draw, np.random.default_rng(1)
            )
            yield Case("fabrication draw", size, draw, repeats=2)
            peers = {"KLayout": partial(klayout_gds, surface, gds.with_stem("peer"))}
            yield Case("write GDS", size, partial(write_layout, surface, gds), peers, repeats=1)
            yield Case("export all files", size, partial(export, surface, folder), repeats=1)
