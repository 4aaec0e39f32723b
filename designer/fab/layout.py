"""Atoms as the fab sees them, from above: design rules, the atom table, GDS and OASIS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import gdstk
import numpy as np

from oamlink.core.errors import InputError
from oamlink.core.files import atomic
from oamlink.core.units import show
from oamlink.designer.assembly.marks import centres, marks
from oamlink.designer.cell.geometry import Points, distance_between, turned_atoms, without_repeats
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.tiling import Tiling
from oamlink.designer.export_settings import ExportSettings
from oamlink.designer.fab.read_back import LayoutCell, read_gds, read_oas
from oamlink.designer.surface.metasurface import VACANT, Atoms, Metasurface

UNIT, PRECISION = 1e-6, 1e-10  # half of a 5 nm step must lie on the database grid
TOP_CELL = "METASURFACE"
TABLE_TITLE, TABLE_FORMAT = "oamlink atom table", 1
_PAIRS_AT_ONCE = 256
_HAIR = 1e-4 + 1e-4j
_DATE = datetime(2000, 1, 1)  # in every GDSII file, so that one design always gives the same bytes
_MOST_VERTICES = 8190  # of a polygon in GDSII; by default, gdstk would cut one of 200 into pieces


@dataclass(frozen=True)
class Clearance:
    """The narrowest part of any atom, and the narrowest gap between or in atoms, in metres."""

    feature: float
    gap: float


def _atoms_of(surface: Metasurface) -> Atoms:
    if surface.atoms is None:
        raise InputError("an ideal phase map has no layout: use `designed` or `optimized`")
    return surface.atoms


def air_side(surface: Metasurface) -> Atoms:
    """The atoms as seen from above the substrate.

    Where light leaves through the substrate, the beam's axes are seen from behind: y and the
    angles change sign.
    """
    atoms = _atoms_of(surface)
    if surface.catalog.leaves_through_cover:
        return atoms
    return Atoms(
        turned_atoms(atoms.shapes[:, :-1], 0.0 - atoms.shapes[:, -1]), atoms.index[:, ::-1]
    )


def outlines(surface: Metasurface) -> Points:
    """The polygon `[atom, vertex]` of each distinct atom about its site, from the air side."""
    assert surface.atoms
    polygons = surface.catalog.tiling.shape.drawn(surface.atoms.shapes)
    return polygons if surface.catalog.leaves_through_cover else polygons[:, ::-1].conj()


def places(surface: Metasurface) -> Points:
    """The site `[row, column]` of each atom of `air_side`."""
    sites = surface.sites.points
    return sites if surface.catalog.leaves_through_cover else sites[::-1].conj()


def narrowest_gap(
    tiling: Tiling, atoms: Atoms, most: float = np.inf
) -> tuple[float, tuple[int, ...]]:
    """The least gap between actual neighbours, and a site beside it; or `most`, if none is less."""
    polygons = tiling.shape.polygons(atoms.shapes)
    half_x, half_y = np.abs(polygons.real).max(axis=1), np.abs(polygons.imag).max(axis=1)
    gap, site, index = most, 0, atoms.index.ravel().astype(np.int64)
    numbers = np.arange(index.size).reshape(atoms.index.shape)
    for offset, first, second in tiling.lattice.adjacent(numbers):
        both = (index[first] != VACANT) & (index[second] != VACANT)
        pairs = (index[first] * len(polygons) + index[second])[both]
        a, b = np.divmod(np.unique(pairs), len(polygons))
        # Bounding boxes are no further apart than their atoms, so they rule out most pairs.
        boxes = np.hypot(
            np.maximum(abs(offset.real) - half_x[a] - half_x[b], 0),
            np.maximum(abs(offset.imag) - half_y[a] - half_y[b], 0),
        )
        for close in np.array_split(np.argsort(boxes), 1 + len(boxes) // _PAIRS_AT_ONCE):
            if close.size and boxes[close[0]] < gap:
                apart = distance_between(polygons[a[close]], polygons[b[close]] + offset)
                if apart.min() < gap:
                    gap, at = float(apart.min()), close[apart.argmin()]
                    site = first[both][np.argmax(pairs == a[at] * len(polygons) + b[at])]
    return gap, tuple(map(int, np.unravel_index(site, atoms.index.shape)))


def clearance(surface: Metasurface) -> Clearance:
    """Measure the smallest feature, and the smallest gap between the actual neighbours."""
    atoms, tiling = _atoms_of(surface), surface.catalog.tiling
    used = atoms.shapes[atoms.uses > 0]
    feature, opening = tiling.shape.smallest_feature(used), tiling.shape.smallest_opening(used)
    return Clearance(float(feature.min()), narrowest_gap(tiling, atoms, float(opening.min()))[0])


def check_rules(
    surface: Metasurface, min_feature: float, min_gap: float, grid: float | None = None
) -> Clearance:
    """Refuse a layout with a shorter side or a narrower gap than the fab can make.

    What rounding to a `grid` can take from them is taken off first.
    """
    found, remedy = clearance(surface), "design again with that limit, or lower it"
    if grid and grid > PRECISION:
        sizes, shifts = _rounding(surface, grid)
        found = Clearance(found.feature - sizes, found.gap - sizes - shifts)
        remedy = "design again with a step of export.grid to spare, or use a finer grid"
    for name, value, limit in (
        ("feature", found.feature, min_feature),
        ("gap", found.gap, min_gap),
    ):
        if value < limit - PRECISION or value <= 0:
            raise InputError(
                f"the layout's smallest {name} is {value * 1e9:.4g} nm, and metasurface.min_{name} "
                f"is {show(limit, 'length')}: {remedy}"
            )
    return found


def write_layout(
    surface: Metasurface,
    path: str | Path,
    planes: Sequence[int] | None = None,
    settings: ExportSettings | None = None,
) -> None:
    """Write GDSII (.gds) or OASIS (.oas): one top cell that refers to one cell per distinct atom.

    `settings` gives the layers and the grid. Folded planes lie side by side, unless only some are
    asked for. Each atom's angle is drawn into its polygon, since some pattern generators take no
    turned references. The file is kept only if it reads back as these very atoms.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".gds", ".oas"):
        raise InputError(f"'{path}' is no layout's name: end it in .gds or .oas")
    settings = settings or ExportSettings()
    settings.check(surface.planes)
    step = _grid_step(surface, settings)
    cells = _cells(surface, planes, step, settings)
    library = _library(cells, step, settings.datatype)
    with atomic(path) as scratch:
        if suffix == ".gds":
            library.write_gds(scratch, _MOST_VERTICES, _DATE)
        else:
            library.write_oas(scratch)
        found = read_gds(scratch) if suffix == ".gds" else read_oas(scratch, step)
        if found.keys() != cells.keys() or not all(cells[n].matches(found[n]) for n in cells):
            raise OSError(
                f"{Path(path).name} does not read back as the atoms that were drawn, so it was "
                "not kept: check the disk, or report it with the version of gdstk"
            )


def _grid_step(surface: Metasurface, settings: ExportSettings) -> float:
    """That given; or `PRECISION`, unless GDSII's 32 bits need a coarser one for so wide a chip."""
    marked = (outline for _, outline in marks(surface, None, settings))
    points = [places(surface)[[0, -1]], *marked]
    reach = max(abs(some).max() for some in points) + abs(centres(surface)).max()
    least, most = (reach + surface.grid.pitch) / 2**31, surface.catalog.limits.step
    if settings.grid and not least <= settings.grid <= most * (1 + 1e-9):
        raise InputError(
            f"export.grid is {show(settings.grid, 'length')}: give from "
            f"{show(least, 'length', 2)}, which GDSII needs for so wide a layout, to "
            f"{show(most, 'length')}, which is the cell's atom.step"
        )
    return settings.grid or PRECISION * 10.0 ** max(0, math.ceil(math.log10(least / PRECISION)))


def _on_grid(polygons: Points, step: float) -> Points:
    """In whole steps. An atom is moved by half a step where that keeps its size better."""
    parts = []
    for exact in (polygons.real / step, polygons.imag / step):
        plain, moved = (np.abs(e - np.round(e)).max(1, keepdims=True) for e in (exact, exact + 0.5))
        parts.append(np.round(exact + 0.5 * (plain > moved + 0.49)))
    return np.asarray(parts[0] + 1j * parts[1])


def _rounding(surface: Metasurface, step: float) -> tuple[float, float]:
    """The most by which a grid changes an atom's size, and the distance between two atoms."""
    polygons, sites = outlines(surface), places(surface)
    corners = _on_grid(polygons, step) * step - polygons
    shifts = corners.mean(axis=1, keepdims=True)
    off_sites = np.abs(np.round(sites / step) * step - sites).max()
    return 2 * float(np.abs(corners - shifts).max()), 2 * float(np.abs(shifts).max() + off_sites)


def _cells(
    surface: Metasurface, planes: Sequence[int] | None, step: float, settings: ExportSettings
) -> dict[str, LayoutCell]:
    """The layout in whole steps of its grid.

    OASIS stores the way from each atom to the next. Were those rounded, and not the places, their
    errors would add up.
    """
    atoms, polygons = air_side(surface), _on_grid(outlines(surface), step)
    marked = marks(surface, planes, settings)
    top = LayoutCell([(layer, np.round(mark / step)) for layer, mark in marked])
    cells = {TOP_CELL: top}
    shifts = centres(surface) if planes is None else np.zeros(surface.planes)
    for plane in range(surface.planes) if planes is None else planes:
        is_filled, layer = atoms.index[plane] != VACANT, settings.atom_layer(plane)
        # A hair more, so that sites which lie halfway between two steps all go one way.
        sites = np.round((places(surface)[is_filled] + shifts[plane]) / step + _HAIR)
        index = atoms.index[plane][is_filled]
        order = np.argsort(index, kind="stable")
        used, starts = np.unique(index[order], return_index=True)
        for shape, spots in zip(used, np.split(sites[order], starts[1:]), strict=True):
            name = f"ATOM_{plane + 1}_{shape}"
            cells[name] = LayoutCell([(layer, without_repeats(polygons[shape]))])
            top.places[name].append(spots)
    return cells


def _library(cells: dict[str, LayoutCell], step: float, datatype: int) -> gdstk.Library:
    library, scale = gdstk.Library("OAMLINK", UNIT, step), step / UNIT
    drawn = {name: library.new_cell(name) for name in cells}
    for name, cell in cells.items():
        for layer, outline in cell.polygons:
            drawn[name].add(gdstk.Polygon((outline * scale).tolist(), layer, datatype))
        for atom, (spots,) in cell.places.items():
            reference = gdstk.Reference(drawn[atom], complex(spots[0] * scale))
            if len(spots) > 1:
                offsets: Any = ((spots[1:] - spots[0]) * scale).tolist()
                reference.repetition = gdstk.Repetition(offsets=offsets)
            drawn[name].add(reference)
    return library


def _table_row(shape: Shape, atom: list[float]) -> str:
    """An atom's sizes and angle. In a mixture, its shape is named and sizes that it lacks are 0."""
    cells = [f"{size * 1e9:.6g}" for size in atom[:-1]]
    if len(shape.members) > 1:
        cells[-1] = shape.members[int(atom[-2])].kind
    return ",".join([*cells, f"{math.degrees(atom[-1]):.6g}"])


def write_atom_table(surface: Metasurface, path: str | Path) -> None:
    """Write one CSV row per atom, where the layout has it."""
    atoms, sites = air_side(surface), places(surface) / UNIT
    # Each distinct value is formatted once, which is ten times as fast as a general CSV writer.
    text = cache("{:.4f},".format)
    shape = surface.catalog.tiling.shape
    titles = [name if name == "shape" else f"{name}_nm" for name in shape.columns]
    shapes = [f"{_table_row(shape, atom)}\n" for atom in atoms.shapes.tolist()]
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(f"# {TABLE_TITLE} {TABLE_FORMAT}: centres and angles seen from the air side\n")
        file.write(f"plane,x_um,y_um,{','.join(titles)},angle_deg\n")
        for plane, (rows, shift) in enumerate(zip(atoms.index, centres(surface), strict=True), 1):
            for spots, row in zip(sites + shift / UNIT, rows, strict=True):
                y, pairs = (
                    text(spots[0].imag + 0.0),
                    zip(spots.real.tolist(), row.tolist(), strict=True),
                )
                lines = [f"{plane},{text(x)}{y}{shapes[at]}" for x, at in pairs if at != VACANT]
                file.write("".join(lines))
