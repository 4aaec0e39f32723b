"""Measured couplings: a crosstalk matrix in a file, or each port's crosstalk."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from oamlink.channels.coupling import Coupling
from oamlink.core.columns import Column, is_number, plain, split_title
from oamlink.core.errors import InputError
from oamlink.core.tables import Table, read_table
from oamlink.core.units import UNITS
from oamlink.transceiver.couplings import PowerCoupling, checked
from oamlink.transceiver.settings import MAX_PORTS, Measured, Transceiver

_RX = ("rx", "receiver", "received", "output", "out", "to", "demux", "detected")
_TX = ("tx", "transmitter", "transmitted", "input", "in", "from", "mux", "launched", "sent")
_POWERS = {"linear": 1.0, "%": 0.01} | {unit: float(size) for unit, size in UNITS["power"].items()}


def coupling(measured: Measured, transceiver: Transceiver) -> Coupling:
    """The coupling that `measured` gives, checked against the transceiver that will use it."""
    result = _read(measured) if measured.matrix else from_crosstalk(measured.crosstalk)
    return checked(result, transceiver)


def from_crosstalk(crosstalk_db: ArrayLike) -> PowerCoupling:
    """Lossless ports, each with this crosstalk in equal shares from the others."""
    leaks = 10 ** (np.asarray(crosstalk_db, dtype=np.float64) / 10)
    if leaks.ndim != 1 or leaks.size < 2:
        raise InputError("give the crosstalk of each of two or more ports")
    own = np.eye(leaks.size)
    return PowerCoupling(np.sqrt(own + (1 - own) * leaks[:, None] / (leaks.size - 1)))


def read_matrix(path: Path | str, **description: str | float) -> Coupling:
    """The coupling in a file. `unit`, `rows` and `launch` are the keys of `[measured]`."""
    return _read(Measured(matrix=Path(path), **description))  # type: ignore[arg-type]


def _read(measured: Measured) -> Coupling:
    table = read_table(str(measured.matrix))
    listed = table.find(*_RX) and table.find(*_TX)
    columns, values = _from_list(table) if listed else _from_grid(table, measured.rows)
    unit = _unit(table, columns, values, measured.unit)
    if unit == "dB":  # relative to the diagonal, which such tables often leave blank
        np.fill_diagonal(values, np.where(np.isnan(values.diagonal()), 0, values.diagonal()))
    bad = np.isnan(values) | (np.isinf(values) & ((values.real > 0) | (not unit.startswith("dB"))))
    if unit in _POWERS and unit != "dBm":
        bad |= values.real < 0
    if bad.any():
        rx, tx = np.argwhere(bad)[0]
        raise InputError(
            f"{table.source}: from transmitter {tx + 1} to receiver {rx + 1} (counting from 1) "
            f"there is no valid value in {unit}: fill it in, with 0 or -inf dB for no light"
        )
    launch = 10 ** ((measured.launch or 0) / 10)
    if unit == "amplitude":
        return Coupling(values / np.sqrt(launch))
    levels = values.real
    if unit == "dB" and levels.min() >= 0 and (levels.argmin(axis=1) == range(len(levels))).all():
        levels = -levels  # losses
    power = 10 ** (np.minimum(levels, 300) / 10) if "dB" in unit else levels * _POWERS[unit]
    power = power / launch
    if not power.diagonal().all():
        raise InputError(f"{table.source}: a port has no power of its own: check the diagonal")
    return PowerCoupling(np.sqrt(power / max(power.diagonal().max(), 1)))


def _from_list(table: Table) -> tuple[Sequence[Column], np.ndarray]:
    """One row for each pair of receiver and transmitter."""
    rx, tx = table.column(*_RX), table.column(*_TX)
    real, imaginary = table.find("re", "real"), table.find("im", "imag", "imaginary")
    columns = [c for c in table.columns if c not in (rx, tx) and any(map(is_number, c.cells))]
    if real and imaginary:
        columns, entries = [], real.numbers() + 1j * imaginary.numbers()
    elif len(columns) == 1:
        entries = columns[0].complex_numbers(gaps=True)
    else:
        raise InputError(f'{table.source}: beside rx and tx give one column, or "re" and "im"')
    rows, cells = ([_port_name(cell) for cell in column.cells] for column in (rx, tx))
    names = list(dict.fromkeys(rows))
    _check_size(table, len(names), len(set(cells)))
    values = np.full((len(names), len(names)), np.nan, np.complex128)
    for row, (to, start) in enumerate(zip(rows, cells, strict=True)):
        if start not in names:
            raise tx.error(row, "is not among the receivers: name the ports alike at both ends")
        if not np.isnan(values[names.index(to), names.index(start)]):
            raise rx.error(row, f'repeats the pair with "{tx.cells[row]}": keep one matrix')
        values[names.index(to), names.index(start)] = entries[row]
    return columns, values


def _from_grid(table: Table, rows_are: str | None) -> tuple[Sequence[Column], np.ndarray]:
    """A square of values, with or without labels above and beside it."""
    columns, corner, down = list(table.columns), "", []
    across = [column.title for column in columns]
    first = columns[0]
    numbered = not any(across) and len(columns) > 1 and _is_numbered_header(columns)
    if numbered:
        across = [column.cells[0] for column in columns]
        columns = [Column(c.source, "", c.cells[1:], c.lines[1:], c.marks) for c in columns]
    if numbered or len(columns) == len(first.cells) + 1 or not any(map(is_number, first.cells)):
        corner, down = across.pop(0), list(columns.pop(0).cells)
    elif not any(across) and len(columns) + 1 == len(first.cells):  # numbers above, none beside
        across = [column.cells[0] for column in columns]
        columns = [Column(c.source, "", c.cells[1:], c.lines[1:], c.marks) for c in columns]
    _check_size(table, len(columns[0].cells) if columns else 0, len(columns))
    values = np.column_stack([column.complex_numbers(gaps=True) for column in columns])
    row_names, column_names = ([_port_name(text) for text in side] for side in (down, across))
    if len(set(row_names)) == len(columns) and set(row_names) == set(column_names):
        values = values[[row_names.index(name) for name in column_names]]
    labelled = _end(down[:1]) or _end([corner]) or {"rx": "tx", "tx": "rx"}.get(_end(across[:1]))
    title = Column(table.source, corner, [], [])
    return [title, *columns], values.T if (rows_are or labelled) == "tx" else values


def _is_numbered_header(columns: Sequence[Column]) -> bool:
    """Whether the first row and the first column number the ports, around a corner."""
    across, down = [column.cells[0] for column in columns[1:]], columns[0].cells[1:]
    if not all(re.fullmatch(r"[+-]?\d{1,3}", cell) for cell in across):
        return False
    names = set(map(_port_name, across))
    alike = len(names) == len(across) and names == set(map(_port_name, down))
    return not is_number(columns[0].cells[0]) and (alike or not any(map(is_number, down)))


def _check_size(table: Table, rows: int, columns: int) -> None:
    if rows != columns or not 1 <= rows <= MAX_PORTS:
        raise InputError(
            f"{table.source} holds {rows} by {columns} values: give a square matrix of up to "
            f"{MAX_PORTS} ports, without totals"
        )


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def _end(labels: Sequence[str]) -> str:
    """Which end the labels name first, as "Tx 1" and "rx \\ tx" do; empty if neither."""
    words = (word for label in labels for word in _words(re.sub(r"(?i) in db\w?", "", label)))
    return next(("rx" if word in _RX else "tx" for word in words if word in _RX + _TX), "")


def _port_name(label: str) -> str:
    """The same for "Rx l=+1" and "TX l = 1", but not for "l=-1"."""
    name = re.sub(rf"\b({'|'.join(_RX + _TX)})(?![a-z])", "", split_title(label)[0].lower())
    return plain(re.sub(r"(?<![a-z])-(?=\d)", "minus", name))


def _unit(table: Table, columns: Sequence[Column], values: np.ndarray, given: str | None) -> str:
    """The unit that the scenario or the file states, or the only one that fits the values."""
    stated = {column.unit for column in columns} - {None}
    if len(stated) > 1 or not stated <= {"dB", *_POWERS}:
        raise InputError(f"{table.source} has values in {sorted(map(str, stated))}: use one unit")
    typed = str(stated.pop()) if stated else None
    if not columns or values.imag.any():
        if (given or typed or "amplitude") != "amplitude":
            raise InputError(f"{table.source}: complex values are amplitudes, not {given or typed}")
        return "amplitude"
    if given and typed and given != ("dB" if "dB" in typed else "linear"):
        raise InputError(f'{table.source} is in {typed}, not "{given}": remove measured.unit')
    if typed or given:
        return str(typed or given)
    finite = values.real[np.isfinite(values)]
    if finite.size and finite.min() >= 0 and finite.max() <= 1.1 and values.diagonal().all():
        titles = {column.name for column in columns}
        return "amplitude" if titles & {"amplitude", "h"} else "linear"
    if np.nanmin(values.real, initial=0) < -1.1 or "db" in _words(" ".join(table.notes)):
        return "dB"
    raise InputError(
        f"{table.source} does not say what its values are, and they could be several things: set "
        'measured.unit to "dB" or "linear" (power), or "amplitude"'
    )
