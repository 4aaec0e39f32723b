"""A table with a row for each atom: `atoms.csv`, or anyone's like it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oamlink.core.errors import InputError, suggest
from oamlink.core.tables.columns import Column, is_number, plain
from oamlink.core.tables.text import Table, read_table
from oamlink.designer.cell.geometry import Geometry, Points, Real, turned_atoms
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.cell.shapes.circle import Circle
from oamlink.designer.cell.shapes.mixture import Mixture
from oamlink.designer.fab.layout import TABLE_FORMAT, TABLE_TITLE
from oamlink.designer.fab.reading.outlines import Index

_LARGE = 2**20  # bytes
_ANGLES = ("angle", "rotation", "theta", "orientation")


@dataclass(frozen=True, eq=False)
class _Rows:
    """A table whose columns may hold each text once, with `codes` for the text of each row."""

    table: Table
    codes: dict[str, Index]

    def spread(self, column: Column, values: np.ndarray) -> np.ndarray:
        return values[self.codes[column.title]] if self.codes else values

    def quantity(self, column: Column, kind: str) -> Real:
        return self.spread(column, column.numbers() * column.scale(kind))


def read_atom_table(path: Path, usual: Shape) -> tuple[Shape, Geometry, Points, Real]:
    """The atoms' shape, and the row, the place and the plane's number of each.

    The shape is the `usual` one, unless the table names shapes or gives diameters.
    """
    rows = _plain_rows(path) or _Rows(read_table(path), {})
    table = rows.table
    for note in table.notes:
        version = note.removeprefix(TABLE_TITLE).partition(":")[0].strip()
        if note.startswith(TABLE_TITLE) and version != str(TABLE_FORMAT):
            raise InputError(
                f"it has format {version}, and this oamlink reads {TABLE_FORMAT}: upgrade"
            )
    x, y = (table.column(axis, f"{axis} center", f"center {axis}") for axis in "xy")
    places = rows.quantity(x, "length") + 1j * rows.quantity(y, "length")
    turns, planes = table.find(*_ANGLES), table.find("plane")
    angles = rows.quantity(turns, "angle") if turns else np.zeros(len(places))
    members, kinds = _members(rows, usual, len(places))
    shape = members[0] if len(members) == 1 else Mixture(shapes=members)
    atoms = np.zeros((len(places), len(shape.columns) + 1))
    for number, member in enumerate(members):
        chosen = kinds == number
        sizes = np.column_stack([_size(rows, member, name)[chosen] for name in member.columns])
        atoms[chosen] = shape.joined(number, turned_atoms(sizes.round(15), angles[chosen]))
    plane = rows.spread(planes, planes.numbers()) if planes else np.ones(len(places))
    return shape, atoms, places, plane


def _members(rows: _Rows, usual: Shape, count: int) -> tuple[tuple[Shape, ...], Index]:
    """The shapes that the table uses, and the number of each row's."""
    column = rows.table.find("shape") if len(usual.members) == 1 else rows.table.column("shape")
    if column is None:
        is_round = rows.table.find("diameter", "radius") and not rows.table.find("length")
        return (Circle() if is_round and not usual.is_round else usual,), np.zeros(count, np.intp)
    names, kinds = np.unique([plain(cell) for cell in column.cells], return_inverse=True)
    own = {plain(member.kind): member for member in usual.members}
    every = {plain(name): kind for name, kind in Shape.kinds().items()}
    known = {n: kind() for n, kind in every.items() if n in names and not _needs_keys(kind)} | own
    for number, name in enumerate(names.tolist()):
        if name not in known:
            choices = [n for n, kind in Shape.kinds().items() if not _needs_keys(kind)]
            raise column.error(
                int(np.argmax(kinds == number)), f"is no shape: {suggest(name, choices)}"
            )
    if len(own) > 1 and set(names) <= own.keys():
        return usual.members, rows.spread(column, np.array([[*own].index(n) for n in names])[kinds])
    return tuple(known[name] for name in names.tolist()), rows.spread(column, kinds)


def _needs_keys(kind: type[Shape]) -> bool:
    return any(field.is_required() for field in kind.model_fields.values())


def _size(rows: _Rows, shape: Shape, name: str) -> Real:
    """A size of each row. It may be left empty where the row's shape lacks it."""
    name = "length" if shape.has_one_size else name
    is_diameter = shape.is_round and name == "length" and not rows.table.find(name)
    column = rows.table.column(*(("diameter", "radius") if is_diameter else (name,)))
    sizes = np.nan_to_num(column.numbers(gaps=True), posinf=0) * column.scale("length")
    return rows.spread(column, sizes * (2 if column.name == "radius" else 1))


def _plain_rows(path: Path) -> _Rows | None:
    """A large table that a program wrote, which pandas reads many times as fast."""
    if path.stat().st_size < _LARGE:
        return None
    import pandas as pd

    try:
        with path.open(encoding="utf-8-sig") as file:
            first = file.readline()
        skipped = int(first.startswith("#"))
        frame = pd.read_csv(
            path, skiprows=skipped, dtype="category", na_filter=False, skip_blank_lines=False
        )
    except ValueError:
        return None
    columns, codes = [], {}
    for title, values in frame.items():
        codes[title] = values.cat.codes.to_numpy()
        lines = np.unique(codes[title], return_index=True)[1] + 2 + skipped
        texts = list(map(str, values.cat.categories))  # pandas may have made numbers of them
        columns.append(Column(str(path), title.strip(), texts, lines.tolist()))
    table = Table(str(path), tuple(columns), (first.lstrip("# "),) * skipped)
    x = table.find("x")
    is_plain = isinstance(frame.index, pd.RangeIndex) and x and all(map(is_number, x.cells))
    return _Rows(table, {title.strip(): own for title, own in codes.items()}) if is_plain else None
