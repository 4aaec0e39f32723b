"""A layout's file as a metasurface, whose lattice and shapes are those that are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oamlink.channels.settings.limits import MAX_ATOMS
from oamlink.core.errors import InputError
from oamlink.designer.catalog import Catalog, open_cell
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Points, distinct_rows
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.shapes.circle import Circle
from oamlink.designer.cell.shapes.ellipse import Ellipse
from oamlink.designer.cell.shapes.mixture import Mixture
from oamlink.designer.cell.shapes.rectangle import RECTANGLE
from oamlink.designer.cell.tiling import Tiling
from oamlink.designer.fab.layout import narrowest_gap
from oamlink.designer.fab.reading import sites
from oamlink.designer.fab.reading.outlines import Index, Outlines
from oamlink.designer.fab.reading.pieces import centres_of_wholes, merged
from oamlink.designer.fab.reading.polygons import Polygons, is_layout, read_polygons
from oamlink.designer.fab.reading.shapes import drawn_atoms, is_centred, recognised, tidied
from oamlink.designer.fab.reading.sites import Frame, spot
from oamlink.designer.fab.reading.table import read_atom_table
from oamlink.designer.surface.metasurface import VACANT, Atoms, Metasurface

_LAYOUT_SUFFIXES = (".gds", ".gds2", ".gdsii", ".oas", ".oasis", ".gz", ".dxf", ".cif")
_TABLE_STEP = 1e-9  # the places in a table are taken to be no more exact than this
_LEAST_GAP = 1e-4  # of the period, as the solver has it


@dataclass(frozen=True, eq=False)
class _Drawing:
    """Each atom's row in `shape`, its plane, and its place near a site of `frame`.

    All are in the beam's axes. `written` is where the file has each atom.
    """

    shape: Shape
    atoms: Geometry
    plane: Index
    places: Points
    written: Points
    frame: Frame
    step: float


def read_layout(
    path: str | Path,
    cell: Any,
    layer: int | str | Sequence[int | str] = (),
    wavelength: float | None = None,
    *,
    top_cell: str | None = None,
    turn: float = 0.0,
) -> Metasurface:
    """Read a layout that anyone drew, as seen from the cover, and find its lattice and its atoms.

    A layout that is on no lattice, or has atoms that touch, is refused with the place.

    Parameters
    ----------
    path : str or Path
        A GDSII or OASIS file, flat or nested, or a table of atoms such as `atoms.csv`.
    cell : str, Path, Cell, Library or Catalog
        Gives the materials, the atoms' height and the layers under them. The layout gives the
        lattice and the shapes, which an imported library must have too.
    layer : int or str, or a list of them
        The atoms' layer, such as 1 or "1/0", if the file has several. A list gives one for each
        surface, in the order in which light meets them. In a table these are its planes.
    wavelength : float, optional
        In metres. The default is 1550 nm, or the middle of a band that lacks it.
    top_cell : str, optional
        The cell of the file that holds the atoms, if there are several.
    turn : float
        The angle by which the layout is first turned, anticlockwise, in radians.

    Returns
    -------
    Metasurface
        In the beam's axes, and without ports. A site with no atom has the index -1.

    Examples
    --------
    >>> from oamlink.designer import Atoms, Metasurface, export, open_cell, read_layout
    >>> atoms = Atoms.of(length=[[300e-9, 400e-9], [400e-9, 300e-9]], width=200e-9)
    >>> _ = export(Metasurface(open_cell("gold"), 1.55e-6, atoms=atoms), "chip")
    >>> read_layout("chip/layout.gds", "gold").atoms.index.tolist()
    [[[0, 1], [1, 0]]]
    """
    path, catalog = Path(path), open_cell(cell)
    layers = [layer] if isinstance(layer, int | str) else list(layer)
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if is_layout(path):
            drawing = _of_polygons(read_polygons(path, layers, top_cell), catalog, turn)
        elif path.suffix.lower() in _LAYOUT_SUFFIXES:
            raise InputError(
                "it is neither GDSII nor OASIS: unpack it, or export it as one of them"
            )
        elif top_cell:
            raise InputError("a table has no cells: leave `top_cell` out")
        else:
            drawing = _of_table(path, layers, catalog, turn)
        return _surface(drawing, catalog, wavelength or catalog.limits.usual_wavelength)
    except InputError as error:
        raise InputError(f"{path}: {error}".replace(f"{path}: {path}", str(path))) from None


def _shifts(places: Points, plane: Index) -> Points:
    """What brings each plane onto the axis, where they lie side by side as folded ones do."""
    parts = (places[plane == number] for number in range(plane.max() + 1))
    corners = np.array([[complex(f(p.real), f(p.imag)) for f in (np.min, np.max)] for p in parts])
    middles, width = corners.mean(axis=1), np.abs(np.diff(corners)).min()
    return np.asarray(middles * (np.abs(middles - middles[0]).max() > width / 2))


def _frame(places: Points, *samples: Points) -> Frame:
    """The lattice of the first sample that lies on one, or else of the last, fitted to all."""
    frames = [(frame.fitted(one), one) for one in samples if (frame := Frame.guessed(one))]
    if not frames:
        raise InputError(
            "its atoms stand in one line, or are too few: a surface needs rows of them"
        )

    def miss(pair: tuple[Frame, Points]) -> float:
        return round(float(np.median(np.abs(pair[0].misses(pair[1]) / pair[0].along))), 1)

    return min(frames, key=miss)[0].fitted(places)


def _check_on_lattice(
    frame: Frame, places: Points, groups: Index, written: Points, step: float
) -> None:
    if off := sites.off_lattice(frame, places, groups, step):
        raise InputError(f"the atom at {spot(written[off[0]])} {off[1]}")


def _of_table(path: Path, layers: Sequence[int | str], catalog: Catalog, turn: float) -> _Drawing:
    shape, atoms, written, numbers = read_atom_table(path, catalog.tiling.shape)
    present = [f"{number:g}" for number in np.unique(numbers)]
    asked, plane = [str(one) for one in layers] or present, np.full(len(numbers), -1)
    if not set(asked) <= set(present) or len(set(asked)) < len(asked):
        raise InputError(
            f"its planes are {', '.join(present[:20])}: give those as `layer`, or none"
        )
    for number, name in enumerate(asked):
        plane[numbers == float(name)] = number
    atoms, written, plane = atoms[plane >= 0], written[plane >= 0], plane[plane >= 0]
    atoms[:, -1] = (atoms[:, -1] + turn) * (1 if catalog.leaves_through_cover else -1) + 0.0
    places = written * np.exp(1j * turn)
    places = places if catalog.leaves_through_cover else places.conj()
    places = places - _shifts(places, plane)[plane]
    frame = _frame(places, places[sites.central(places)])
    _check_on_lattice(frame, places, np.zeros(len(places), np.intp), written, _TABLE_STEP)
    return _Drawing(shape, atoms, plane, places, written, frame, _TABLE_STEP)


def _of_polygons(found: Polygons, catalog: Catalog, turn: float) -> _Drawing:
    found = replace(found, place=found.place * np.exp(1j * turn), angle=found.angle + turn)
    shifts, step = _shifts(found.place, found.plane), found.step
    first = np.flatnonzero(found.plane == 0)
    some = first[sites.central(found.place[first])]
    samples = centres_of_wholes(found, some) - shifts[0], found.place[some] - shifts[0]
    frame = _frame(found.place - shifts[found.plane], *samples)
    found = merged(found, frame, shifts, turn)
    outlines, number = found.outlines.only(found.number)
    written, places = found.place * np.exp(-1j * turn), found.place - shifts[found.plane]
    groups = _groups(~is_centred(outlines, step)[number], number, found.angle)
    if (centred := frame.misses(places[groups == 0])).size:  # only these tell where the sites are
        miss = complex(np.median(centred.real), np.median(centred.imag))
        frame = replace(frame, origin=frame.origin + miss)
    frame = frame.fitted(places, groups)
    _check_on_lattice(frame, places, groups, written, step)
    ways = sites.shared(frame.misses(places), groups)
    ways, angle = ways * np.exp(-1j * found.angle), found.angle
    if not catalog.leaves_through_cover:
        outlines = Outlines([block[:, ::-1].conj() for block in outlines.blocks])
        places, ways, angle, frame = places.conj(), ways.conj(), -angle, frame.mirrored()
    shape, atoms = _atoms(outlines, number, ways, catalog, step)
    atoms[:, -1] += angle
    for at, chosen, own in shape.split(atoms):
        atoms[chosen] = shape.joined(at, tidied(shape.members[at], own))
    return _Drawing(shape, atoms, found.plane, places, written, frame, step)


def _groups(is_lopsided: NDArray[np.bool_], number: Index, angle: NDArray[Any]) -> Index:
    """Only its drawer knows where a lopsided outline has its site. Its copies share a group."""
    groups = np.zeros(len(number), np.intp)
    if is_lopsided.any():
        groups[is_lopsided] = (
            1 + distinct_rows(np.column_stack([number, angle.round(6)])[is_lopsided])[1]
        )
    return groups


def _atoms(
    outlines: Outlines, number: Index, ways: Points, catalog: Catalog, step: float
) -> tuple[Shape, Geometry]:
    """The shape and the rows of the outlines, which lie these `ways` from their sites."""
    usual = catalog.tiling.shape
    shapes = [one for one in usual.members if one.has_few_sizes and one.sides_exchangeable]
    radius = catalog.cell.atom.corner_radius if catalog.cell else 0.0
    if catalog.cell:
        shapes = [*(one for one in shapes if not one.has_one_size), RECTANGLE, Ellipse()]
    kinds, rows = recognised(outlines, shapes, step)
    found: dict[Shape, NDArray[np.bool_]] = {}
    for at in np.unique(kinds[kinds >= 0]).tolist():
        shape = shapes[at].rounded(radius) if radius and shapes[at] == RECTANGLE else shapes[at]
        if isinstance(shape, Ellipse):
            is_round = (kinds == at) & (np.ptp(rows[:, :2], axis=1) < 1.5 * step)
            rows[is_round] = rows[is_round, :1] * (1, 1, 0)
            shape = Circle() if is_round[kinds == at].all() and shape != usual else shape
        found[shape] = found.get(shape, False) | (kinds == at)[number]
    parts = [(shape, chosen, rows[number[chosen]]) for shape, chosen in found.items()]
    if (rest := (kinds < 0)[number]).any():
        steps = np.round(ways[rest] / step)
        forms, form = distinct_rows(np.column_stack([number[rest], steps.real, steps.imag]))
        shape, own = drawn_atoms([outlines[int(n)] + step * complex(x, y) for n, x, y in forms])
        parts.append((shape, rest, own[form]))
    members = tuple(part[0] for part in parts)
    mixed = members[0] if len(members) == 1 else Mixture(shapes=members)
    if not catalog.cell and set(members) <= set(usual.members):
        mixed = usual
    atoms = np.zeros((len(number), len(mixed.columns) + 1))
    for shape, chosen, own in parts:
        atoms[chosen] = mixed.joined(mixed.members.index(shape), own)
    return mixed, atoms


def _surface(drawing: _Drawing, catalog: Catalog, wavelength: float) -> Metasurface:
    frame, places = drawing.frame, drawing.places
    flip = 1 if catalog.leaves_through_cover else -1
    lattice = sites.lattice_of(frame, places, drawing.step, catalog.tiling.lattice, flip)
    rows, columns, shape = sites.on_patch(frame, places)
    if max(shape) > 2 * MAX_ATOMS or shape[0] * shape[1] > 1.2 * MAX_ATOMS**2:
        furthest = drawing.written[np.argmax(np.abs(places - frame.origin))]
        raise InputError(
            f"it spans {shape[1]:,} x {shape[0]:,} sites, out to {spot(furthest)}, and the limit "
            f"is {MAX_ATOMS} x {MAX_ATOMS}: export a part"
        )
    shapes, number = distinct_rows(drawing.atoms)
    which = np.full((drawing.plane.max() + 1, *shape), VACANT, np.int32)
    which[drawing.plane, rows, columns] = np.arange(len(number))
    if (twice := which[drawing.plane, rows, columns] != np.arange(len(number))).any():
        raise InputError(f"it has two atoms at {spot(drawing.written[twice][0])}: keep one")

    def refuse(is_bad: NDArray[np.bool_], why: str) -> None:
        if is_bad.any():
            at = int(np.argmax(is_bad[number]))
            atom = drawing.shape.describe(shapes[number[at]])
            raise InputError(f"at {spot(drawing.written[at])}, {atom} {why}")

    tiling = replace(catalog.tiling, shape=drawing.shape, lattice=lattice)
    refuse(~tiling.is_atom(shapes), "has a part of no size: correct its sizes, or leave it out")
    atoms = Atoms(shapes, np.where(which == VACANT, VACANT, number[which]).astype(np.int32))
    least = _LEAST_GAP * lattice.shortest
    if not tiling.fits(shapes, least).all():
        gap, site = narrowest_gap(tiling, atoms, 2 * least)
        if gap <= least:
            raise InputError(
                f"the atom at {spot(drawing.written[which[site]])} touches a neighbour: leave a "
                "gap between them"
            )
        why = f"would touch copies of itself on a period of {lattice}, and is solved among such"
        refuse(~tiling.clears(shapes, least), f"{why}: make it smaller")
    if catalog.cell:
        return Metasurface(
            Catalog(_cell_for(catalog.cell, tiling, shapes)), wavelength, atoms=atoms
        )
    remedy = "describe the atoms in a cell file"
    if tiling != catalog.tiling:
        raise InputError(
            f"it has the shape '{tiling.shape.kind}' on a period of {lattice}, and the library has "
            f"'{catalog.tiling.shape.kind}' on {catalog.tiling.lattice}: {remedy}"
        )
    refuse(~catalog.limits.contains(shapes), f"is not in the library: add it, or {remedy}")
    if atoms.has_vacancies:
        raise InputError(f"it has sites with no atom, of which a library tells nothing: {remedy}")
    return Metasurface(catalog, wavelength, atoms=atoms)


def _cell_for(cell: Cell, tiling: Tiling, atoms: Geometry) -> Cell:
    """The cell with the layout's lattice and shape, and with a range of sizes that holds it."""
    largest, lattice = float((atoms * tiling.shape.size_mask).max()), tiling.lattice
    if tiling == cell.tiling and largest <= cell.atom.max_size:
        return cell
    largest = min(largest, 0.99 * lattice.longest)
    period, kind = lattice.keys
    sizes: dict[str, Any] = {"min_size": min(largest, lattice.shortest) / 8, "max_size": largest}
    sizes |= {"step": largest / 64, "bounds": ()}
    if tiling.shape != cell.tiling.shape:
        sizes |= {"shape": tiling.shape, "corner_radius": 0.0}
    atom = type(cell.atom)(**dict(cell.atom) | sizes)
    return cell.replace({"period": period, "lattice": kind, "atom": atom})
