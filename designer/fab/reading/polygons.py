"""The polygons of a GDSII or OASIS file, flat or nested, each with its place in the top cell."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gdstk
import numpy as np
from numpy.typing import NDArray

from oamlink.core.errors import InputError, suggest
from oamlink.designer.cell.geometry import Points, Real, distinct_rows
from oamlink.designer.fab.reading.outlines import Index, Outlines, pairs_of

GDS, OASIS = b"\x00\x06\x00\x02", b"%SEMI-OASIS\r\n"  # with which such files start
MOST_POLYGONS = 2**25
_MOST_LEVELS = 64
_FEWEST = 4  # polygons, below which a top cell is only an atom that nothing refers to
_END_BYTES, _END = 256, 2  # the length and the type of OASIS's last record

Layer = tuple[int, int]  # its number and its data type


@dataclass(frozen=True, eq=False)
class Polygons:
    """Each is one of the `outlines`, turned by its `angle`, with its centroid at its `place`.

    Lengths are in metres, and `step` is the file's grid. Planes count from 0.
    """

    outlines: Outlines
    number: Index
    place: Points
    angle: Real
    plane: Index
    step: float

    def corners(self, at: int) -> Points:
        """Those of one polygon."""
        turned = self.outlines[self.number[at]] * np.exp(1j * self.angle[at])
        return np.asarray(turned + self.place[at])

    def only(self, chosen: NDArray[Any]) -> Self:
        """These polygons, with all the outlines."""
        names = ("number", "place", "angle", "plane")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})


@dataclass(frozen=True, eq=False)
class _Placed:
    """Things that are `mirrored` in x, multiplied by `turn` and then moved to their `place`.

    Each is the polygon or the cell of the number `what`. Their `owner` is a cell, and is sorted.
    """

    owner: Index
    what: Index
    place: Points
    turn: Points
    mirrored: NDArray[np.bool_]

    def take(self, chosen: NDArray[Any]) -> "_Placed":
        return _Placed(*(values[chosen] for values in vars(self).values()))

    def inside(self, cells: "_Placed") -> "_Placed":
        """Those that belong to the cells, wherever these stand."""
        starts, ends = (np.searchsorted(self.owner, cells.what, side) for side in ("left", "right"))
        outer = cells.take(np.repeat(np.arange(len(starts)), ends - starts))
        inner = self.take(
            np.arange(len(outer.what)) + np.repeat(ends - np.cumsum(ends - starts), ends - starts)
        )
        place, turn = (np.where(outer.mirrored, z.conj(), z) for z in (inner.place, inner.turn))
        place, turn = outer.place + outer.turn * place, outer.turn * turn
        return _Placed(outer.owner, inner.what, place, turn, outer.mirrored ^ inner.mirrored)

    def repeated(self, elements: Sequence[Any], counts: Index, is_kept: NDArray[Any]) -> "_Placed":
        """Those that are kept, with the copies that the repetitions of gdstk's elements make."""
        counts = np.where(is_kept, counts, 0)
        copies, ends = self.take(np.repeat(np.arange(len(counts)), counts)), np.cumsum(counts)
        for at in np.flatnonzero(counts > 1).tolist():
            offsets = elements[at].repetition.get_offsets().view(complex).ravel()
            copies.place[ends[at] - counts[at] : ends[at]] += offsets
        return copies


def is_layout(path: Path) -> bool:
    """Whether a file is GDSII or OASIS, by its content."""
    with path.open("rb") as file:
        return file.read(len(OASIS)).startswith((GDS, OASIS))


def read_polygons(path: Path, layers: Sequence[int | str], top_cell: str | None) -> Polygons:
    """The polygons of each of these layers in turn, or of the only one."""
    library = _library(path)
    cells = [cell for cell in library.cells if isinstance(cell, gdstk.Cell)]
    chosen = _chosen_layers(library, layers)
    step = library.precision
    drawn = [
        [*cell.polygons, *(p for line in cell.paths for p in line.to_polygons())] for cell in cells
    ]
    elements, owner = _joined(drawn)
    planes = {layer: plane for plane, layer in enumerate(chosen)}
    plane = np.array([planes.get((one.layer, one.datatype), -1) for one in elements], np.intp)
    elements = [one for one, at in zip(elements, plane.tolist(), strict=True) if at >= 0]
    owner, plane = owner[plane >= 0], plane[plane >= 0]
    outlines, number, centres = Outlines.of([one.points for one in elements], step)
    counts = _counts(elements) * (number >= 0)
    references, top = _hierarchy(cells, np.bincount(owner, counts, len(cells)), top_cell)
    plain = np.ones(len(owner), complex), np.zeros(len(owner), bool)
    own = _Placed(owner, np.arange(len(owner)), centres, *plain)
    flat = _flattened(
        own.repeated(elements, counts, _reached(references, top, len(cells))[owner]),
        references,
        top,
    )
    outlines, numbers = _mirrored_and_scaled(outlines, number[flat.what], flat, step)
    found = Polygons(outlines, numbers, flat.place, np.angle(flat.turn), plane[flat.what], step)
    for layer, count in zip(chosen, np.bincount(found.plane, minlength=len(chosen)), strict=True):
        if not count:
            raise InputError(
                f"'{cells[top].name}' has nothing on layer {_named(layer)}: name another"
            )
    return found


def _library(path: Path) -> gdstk.Library:
    """In metres."""
    with path.open("rb") as file:
        is_oasis = file.read(len(OASIS)) == OASIS
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        is_cut = is_oasis and file.read(1)[0] != _END
    try:
        with warnings.catch_warnings(action="ignore"):  # of records that draw nothing
            if not is_oasis:
                return gdstk.read_gds(path, unit=1)
            if not is_cut and gdstk.oas_validate(path)[0] is not False:
                return gdstk.read_oas(path, unit=1)
    except (OSError, RuntimeError, OverflowError):
        pass
    raise InputError("the file is damaged or cut short: copy or export it again")


def _named(layer: Layer) -> str:
    return f"{layer[0]}/{layer[1]}"


def _chosen_layers(library: gdstk.Library, asked: Sequence[int | str]) -> list[Layer]:
    present = sorted(library.layers_and_datatypes())
    names = ", ".join(map(_named, present[:40]))
    if not present:
        raise InputError("it holds no polygons: export the cell that has the atoms")
    if not asked and len(present) > 1:
        raise InputError(
            f"it has the layers {names}: give the `layer` of the atoms, or a list with one for "
            "each surface"
        )
    chosen = []
    for one in asked:
        numbers = tuple(map(int, re.findall(r"\d+", str(one))))
        fitting = [layer for layer in present if layer[: len(numbers)] == numbers]
        if len(fitting) != 1 or fitting[0] in chosen:
            raise InputError(
                f"layer {one} will not do: it has {names}. Give each surface one of them, such as "
                f'"{_named((fitting or present)[0])}"'
            )
        chosen += fitting
    return chosen or present


def _joined(lists: Sequence[Sequence[Any]]) -> tuple[list[Any], Index]:
    """All items, and the number of the list that each comes from."""
    owner = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    return [item for items in lists for item in items], owner


def _counts(elements: Sequence[Any]) -> Index:
    return np.array([one.repetition.size or 1 for one in elements], np.intp)


def _hierarchy(cells: list[gdstk.Cell], own: NDArray[Any], name: str | None) -> tuple[_Placed, int]:
    """The references under the top cell that lead to polygons, and that cell's number.

    `own` counts each cell's own polygons. All are counted before any array is spelt out.
    """
    elements, owner = _joined([cell.references for cell in cells])
    numbers = {cell.name: number for number, cell in enumerate(cells)}
    try:
        child = np.array([numbers[one.cell_name] for one in elements], np.intp)
    except KeyError as error:
        raise InputError(
            f"it refers to the cell {error}, which it lacks: export all cells"
        ) from None
    counts, held = _counts(elements), own
    for _ in range(_MOST_LEVELS):
        held, before = own + np.bincount(owner, counts * held[child], len(cells)), held
        if np.array_equal(held, before):
            break
    else:
        raise InputError(f"its cells hold themselves, or nest over {_MOST_LEVELS} deep: flatten it")
    top = _top(numbers, held, np.bincount(child, minlength=len(cells)) == 0, name)
    if held[top] > MOST_POLYGONS:
        raise InputError(
            f"it has {held[top]:,.0f} polygons, and the limit is {MOST_POLYGONS:,}: export a part"
        )
    origin = np.array([complex(*one.origin) for one in elements], complex)
    turn = np.exp(1j * np.array([one.rotation for one in elements]))
    turn *= np.array([one.magnification for one in elements])
    mirrored = np.array([one.x_reflection for one in elements], bool)
    placed = _Placed(owner, child, origin, turn, mirrored)
    is_used = _reached(placed, top, len(cells))[owner] & (held[child] > 0)
    return placed.repeated(elements, counts, is_used), top


def _top(
    numbers: dict[str, int], held: NDArray[Any], is_top: NDArray[np.bool_], name: str | None
) -> int:
    if name is not None:
        if name not in numbers:
            raise InputError(f"it has no cell '{name}': {suggest(name, numbers)}")
        return numbers[name]
    # KLayout notes the origin of its library cells in a top cell whose name starts with $$$.
    tops = [n for n, at in numbers.items() if is_top[at] and not n.startswith("$$$")]
    filled = [n for n in tops if held[numbers[n]] >= _FEWEST]
    if len(filled) > 1:
        raise InputError(f"it has the top cells {', '.join(filled[:20])}: name one as `top_cell`")
    return numbers[max(tops or numbers, key=lambda n: held[numbers[n]])]


def _reached(references: _Placed, top: int, cells: int) -> NDArray[np.bool_]:
    """Which cells lie in the top one."""
    reached = np.arange(cells) == top
    while (new := references.what[reached[references.owner] & ~reached[references.what]]).size:
        reached[new] = True
    return np.asarray(reached)


def _flattened(polygons: _Placed, references: _Placed, top: int) -> _Placed:
    cells = _Placed(*(np.array([value]) for value in (0, top, 0j, 1 + 0j, False)))
    levels = []
    while len(cells.what):
        levels.append(vars(polygons.inside(cells)).values())
        cells = references.inside(cells)
    return _Placed(*map(np.concatenate, zip(*levels, strict=True)))


def _mirrored_and_scaled(
    outlines: Outlines, numbers: Index, flat: _Placed, step: float
) -> tuple[Outlines, Index]:
    """With an outline of its own for each that a reference does more to than turn it."""
    scale = np.abs(flat.turn).round(9)
    changed = flat.mirrored | (scale != 1)
    if not changed.any():
        return outlines, numbers
    forms, form = distinct_rows(np.column_stack([numbers, scale, flat.mirrored])[changed])
    polygons = [pairs_of(outlines[int(n)]) * (s, -s if m else s) for n, s, m in forms.tolist()]
    more, own, _ = Outlines.of(polygons, step / 100)
    numbers[changed] = len(outlines) + own[form]
    return outlines + more, numbers
