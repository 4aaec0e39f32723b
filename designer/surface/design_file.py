"""The design file: a whole metasurface and its cell, so that it need never be designed again."""

import math
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oamlink.channels.assemblies.base import Assembly
from oamlink.channels.settings import Port
from oamlink.core import store
from oamlink.core.errors import InputError
from oamlink.core.settings import GivenObject, tables_in
from oamlink.core.settings.keys import children
from oamlink.designer.catalog import open_cell
from oamlink.designer.cell import Cell
from oamlink.designer.library import Library
from oamlink.designer.pixels import Pixels
from oamlink.designer.search import SearchResult
from oamlink.designer.search.palette import Palette
from oamlink.designer.surface.metasurface import Atoms, Metasurface
from oamlink.designer.surface.record import Design, Record

KIND, FORMAT = "design", 3
_NUMBERS = ("wavelength", "waist", "spacing", "spot")
_EFFICIENCIES = ("ideal_efficiency", "quantized_efficiency")


def save_design(surface: Metasurface, path: str | Path) -> None:
    """Write a metasurface of atoms, or masks. An imported library goes into the file with it."""
    store.save(path, KIND, FORMAT, *_parts(_as_saved(surface)), compress=True)


def _as_saved(surface: Metasurface) -> Design:
    """What a file keeps of a surface, which is not the network that chose its atoms."""
    if not surface.can_be_made:
        raise InputError("an ideal phase map has no atoms to save: use `designed` or `optimized`")
    return replace(Design(**_members(surface)), catalog=replace(surface.catalog, saved=None))


def _parts(surface: Design) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The file's header and its arrays."""
    record = surface.record
    meta: dict[str, Any] = {name: float(getattr(surface, name)) for name in _NUMBERS}
    meta |= {"variant": record.variant, "keys": record.keys, "deflection": record.deflection}
    meta |= {"entry": record.entry, "corrections": record.corrections, "seams": record.seams}
    meta["coverage"] = record.coverage if math.isfinite(record.coverage) else None
    meta["mirror"] = [complex(surface.mirror).real, complex(surface.mirror).imag]
    if surface.assembly:
        meta["assembly"] = surface.assembly.to_dict()
    meta["pitch"] = surface.pitch
    meta["ports"] = [port.to_dict() for port in surface.ports]
    groups: dict[str, dict[str, Any]] = {
        "surface": {"phase": surface.phase, "basis": surface.basis}
        | {name: getattr(record, name) for name in _EFFICIENCIES},
        "atoms": _members(surface.atoms) if surface.atoms else {},
        "history": record.history,
        "ports": {  # such as the samples of a mode, which the header has at most as a digest
            prefix + key: value
            for prefix, table in tables_in(surface.ports)
            for key, value in children(table)
            if isinstance(value, np.ndarray)
        },
    }
    if palette := record.palette:
        groups["palette"] = {
            "phases": palette.phases,
            "basis": palette.basis,
            **_members(palette.found),
        }
    source = surface.catalog.source
    cell = source.cell if isinstance(source, Library) else source
    meta["cell"] = cell and cell.to_dict()
    if isinstance(source, Library):
        meta["library"], groups["library"] = source.to_parts()
    if surface.receiver:
        meta["receiver"], groups["receiver"] = _parts(surface.receiver)
    if surface.intended:
        meta["intended"], groups["intended"] = _parts(_as_saved(surface.intended))
    arrays = {
        f"{group}.{name}": np.asarray(value)
        for group, members in groups.items()
        for name, value in members.items()
        if value is not None
    }
    return meta, arrays


def load_design(path: str | Path | GivenObject) -> Design:
    """Read a design file, as `export` and `oamlink design` write it.

    Parameters
    ----------
    path : str or Path
        The file, usually `design.npz`.

    Returns
    -------
    Design
        The metasurface with its cell, its ports and the record of how it was found.

    Examples
    --------
    >>> from oamlink.designer import Atoms, Metasurface, export, load_design, open_cell
    >>> atoms = Atoms.of(length=[[300e-9, 400e-9], [400e-9, 300e-9]], width=200e-9)
    >>> _ = export(Metasurface(open_cell("gold"), 1.55e-6, atoms=atoms), "fab")
    >>> load_design("fab/design.npz").shape
    (1, 2, 2)
    """
    if isinstance(path, GivenObject):
        return _as_saved(path.held)
    meta, arrays = store.load(path, KIND, FORMAT)
    try:
        return _rebuild(meta, arrays)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} lacks part of a design: run `oamlink design` again") from None


def _rebuild(meta: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Design:
    def group(title: str) -> dict[str, Any]:
        return {
            name.partition(".")[2]: value if value.ndim else value.item()
            for name, value in arrays.items()
            if name.partition(".")[0] == title
        }

    cell = meta["cell"] and Cell.from_dict(meta["cell"])
    library, found, maps, history = map(group, ("library", "palette", "surface", "history"))
    source = cell
    if library:  # format 1 kept a library's description among its arrays
        source = Library.from_parts(
            meta.get("library") or library | {"cell": meta["cell"]}, library
        )
    phases, basis = found.pop("phases", None), found.pop("basis", None)
    palette = Palette(phases, SearchResult(**found), basis) if found else None
    inner: dict[str, Any] = {
        title: _rebuild(meta[title], {name: np.asarray(v) for name, v in group(title).items()})
        for title in meta.keys() & {"receiver", "intended"}
    }
    meta = _first_release(palette, history) | meta
    for key, values in group("ports").items():
        table, (*above, name) = meta["ports"], key.split(".")
        for part in above:
            table = table[int(part) if isinstance(table, list) else part]
        table[name] = values
    record = Record(
        variant=meta["variant"],
        keys=meta["keys"],
        coverage=meta["coverage"] or math.nan,
        palette=palette,
        history=history,
        deflection=meta["deflection"],
        entry=meta.get("entry", ""),
        corrections=meta.get("corrections"),
        seams=meta.get("seams"),
        **{name: maps.get(name) for name in _EFFICIENCIES},
    )
    return Design(
        catalog=Pixels(pitch=meta["pitch"]) if meta.get("pitch") else open_cell(source),
        phase=maps.get("phase"),
        basis=maps.get("basis"),
        pitch=meta.get("pitch"),
        atoms=None if meta.get("pitch") else Atoms(**group("atoms")),
        ports=tuple(Port.from_dict(port) for port in meta["ports"]),
        mirror=complex(*meta["mirror"]),
        assembly=Assembly.from_dict(meta["assembly"]) if "assembly" in meta else None,
        record=record,
        **inner,
        **{name: meta[name] for name in _NUMBERS},
    )


def _first_release(palette: Palette | None, history: dict[str, Any]) -> dict[str, Any]:
    """The entries that the first release did not write, as far as the arrays tell them."""
    keys = {"levels": palette.levels} if palette else {}
    if history:
        keys["optimize.steps"] = len(history["loss_db"]) // 3
    return {"variant": "optimized" if history else "designed", "keys": keys, "coverage": None}


def _members(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
