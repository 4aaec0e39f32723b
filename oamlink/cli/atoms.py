"""One atom's response by any engine, as `cell solve` and `cell find` print it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oamlink.cli.options import read_changes, read_quantity
from oamlink.core.errors import InputError, suggest
from oamlink.core.settings.idle import is_within
from oamlink.core.settings.keys import canonical
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell import Cell
from oamlink.designer.cell.geometry import Geometry, Jones, Real
from oamlink.designer.cell.shapes import Shape
from oamlink.designer.fdtd.domain import MeepSettings
from oamlink.designer.settings import MetasurfaceSettings, SearchSettings

if TYPE_CHECKING:
    from oamlink.report.table import ReportTable

_SIDES = "length", "width"  # the sizes that have options of their own


def band(catalog: Catalog) -> list[float]:
    """The wavelengths of the cell's library."""
    source = catalog.source
    return list(source.band.wavelengths if isinstance(source, Cell) else source.wavelength)


def read_atom(
    shape: Shape,
    length: str | None,
    width: str | None,
    sizes: list[str],
    kind: str | None,
    angle: str,
) -> Geometry:
    """The atom that the options of `cell solve` give."""
    texts = {name: text for name, text in zip(_SIDES, (length, width), strict=True) if text}
    for item in sizes:
        name, equals, text = (part.strip() for part in item.partition("="))
        known = {canonical(name): name for name in shape.parameters}
        name = known.get(canonical(name), name)
        if not equals or name in texts:
            raise InputError(f"--size {item} will not do: give each size once, as in hole=120nm")
        texts[name] = text
    number = member_named(shape, kind, "--shape")
    member = shape.members[number]
    for name in sorted(texts.keys() - member.columns):
        remedy = suggest(name, member.parameters)
        raise InputError(f"the shape '{member.kind}' has no size '{name}': {remedy}")
    if missing := [name for name in member.parameters if name not in texts]:
        options = (f"--{n}" if n in _SIDES else f"--size {n}=..." for n in missing)
        raise InputError(
            f"the cell's shape, {member.kind}, has the sizes {', '.join(member.parameters)}: give "
            f"{' and '.join(options)} too"
        )
    values = {
        name: read_quantity(name if name in _SIDES else f"size {name}", text, "length")
        for name, text in texts.items()
    }
    return shape.joined(
        number, member.atoms(angle=read_quantity("angle", angle, "angle"), **values)
    )


def member_named(shape: Shape, kind: str | None, option: str) -> int:
    """The number of one of a cell's shapes. A cell with only one needs no name."""
    names = [member.kind for member in shape.members]
    if kind is None and len(names) == 1:
        return 0
    for number, name in enumerate(names):
        if canonical(name) == canonical(kind or ""):
            return number
    raise InputError(f"give {option} as one of the cell's shapes: {', '.join(names)}")


def named(shape: Shape, atom: Geometry) -> dict[str, Any]:
    """One atom's own sizes and its angle by name, after its shape's if the cell mixes several."""
    number, _, (own,) = next(shape.split(atom))
    member = shape.members[number]
    found = dict(zip((*member.columns, "angle"), own.tolist(), strict=True))
    return found if member is shape else {"shape": member.kind} | found


def respond(
    catalog: Catalog,
    atom: Geometry,
    wavelengths: Sequence[float],
    engine: str = "integral",
    with_error: bool = False,
    meep: MeepSettings | None = None,
    workers: Workers = SERIAL,
    incidence: float = 0.0,
) -> tuple[Jones, dict[str, Real]]:
    """The atom's matrices `[wavelength, out, in]`, and any columns that estimate their error."""
    from oamlink.designer import fdtd, solver

    cell, at, sizes = catalog.cell, np.array(wavelengths), named(catalog.tiling.shape, atom)
    if engine in ("surrogate", "unet"):
        model = catalog.model(workers, "unet") if engine == "unet" else catalog.surrogate(workers)
        return model.jones_of(atom, at), {}
    if cell is None:
        if engine == "meep":
            raise InputError("a library has no stack for Meep to solve: name a cell file")
        return catalog.interpolation().jones_of(atom, at), {}
    if engine == "meep":
        both = fdtd.compare_engines(cell, wavelengths=at, settings=meep or MeepSettings(), **sizes)
        return both.meep, {"gap_to_integral": both.gap, "one_grid_step": both.step_change}
    jones = solver.solve_atoms(cell, atom, at, incidence).jones
    if not with_error:
        return jones, {}
    error = solver.estimate_error(cell, wavelength=at, incidence=incidence, **sizes)
    return jones, {"estimated_error": error}


def records(
    wavelengths: Sequence[float], jones: Jones, extras: dict[str, Real]
) -> list[dict[str, Any]]:
    """An item for each wavelength, with `jones[out][in]` as `[re, im]`."""
    pairs = np.stack([jones.real, jones.imag], axis=-1).tolist()
    return [
        {"wavelength": float(wavelength), "jones": pairs[index]}
        | {name: float(values[index]) for name, values in extras.items()}
        for index, wavelength in enumerate(wavelengths)
    ]


def table(
    shape: Shape,
    atom: Geometry,
    wavelengths: Sequence[float],
    jones: Jones,
    extras: dict[str, Real],
    incidence: float = 0.0,
) -> "ReportTable":
    """Powers and phases, a row for each wavelength."""
    import pandas as pd

    from oamlink.report.table import ReportTable

    columns: dict[str, Any] = {"wavelength (nm)": np.array(wavelengths) * 1e9}
    for name, entry in (("xx", jones[:, 0, 0]), ("yy", jones[:, 1, 1])):
        columns[f"{name} power (%)"] = 100 * np.abs(entry).astype(float) ** 2
        columns[f"{name} phase (deg)"] = np.angle(entry, deg=True).astype(float)
    columns["xy power (%)"] = 100 * np.abs(jones[:, 0, 1]).astype(float) ** 2
    retardance = columns["xx phase (deg)"] - columns["yy phase (deg)"]
    columns["retardance (deg)"] = retardance.round(2) % 360  # so that none is 0, and not 360
    further = {name.replace("_", " "): np.array(values, float) for name, values in extras.items()}
    title = shape.describe(atom).removeprefix("the ")
    if shape.has_few_sizes:
        sides = " x ".join(show(side, "length") for side in atom[:-1])
        title = f"{sides} at {np.degrees(atom[-1]):g} deg"
    lit = f", lit at {show(incidence, 'angle')} (x is p, y is s)" if incidence else ""
    return ReportTable(
        title + lit, pd.DataFrame(columns | further), "", dict.fromkeys(further, ".4f")
    )


def search_settings(changes: list[str] | None, *further: str) -> MetasurfaceSettings:
    """Those of `--design`, which takes the design rules, the search's keys and any `further`."""
    given, allowed = read_changes(changes), ("min_feature", "min_gap", "search", *further)
    for key in (key for key in given if not is_within(canonical(key), allowed)):
        raise InputError(f"--design {key} has no effect here: give {', '.join(allowed)}")
    return MetasurfaceSettings().replace(given, needs_units=True)


def grating_records(
    wavelength: float, search: SearchSettings, jones: Jones
) -> list[dict[str, Any]]:
    """For each condition, what a grating of the atoms `jones[level, condition]` gives x and y."""
    from oamlink.designer.search.band import conditions
    from oamlink.designer.search.levels import grating_efficiency

    columns = (
        *conditions(wavelength, search),
        *(grating_efficiency(jones, r) for r in (False, True)),
    )
    names = "wavelength", "incidence", "efficiency", "relative_efficiency"
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def level_tables(
    shape: Shape, atoms: Geometry, lights: list[dict[str, Any]]
) -> list["ReportTable"]:
    """The atoms, and the efficiencies of `grating_records`."""
    import pandas as pd

    from oamlink.report.table import ReportTable

    rows = [{"atom": shape.describe(atom).removeprefix("the ")} for atom in atoms]
    efficiencies = [
        {
            "wavelength (nm)": 1e9 * one["wavelength"],
            "incidence (deg)": np.degrees(one["incidence"]),
        }
        | {f"{axis} (%)": 100 * one["efficiency"][n] for n, axis in enumerate("xy")}
        | {
            f"{axis}, relative (%)": 100 * one["relative_efficiency"][n]
            for n, axis in enumerate("xy")
        }
        for one in lights
    ]
    note = "In the local model. A relative share is of the light that the atoms pass on."
    return [
        ReportTable("The levels, by rising phase", pd.DataFrame(rows)),
        ReportTable("The first order of their grating", pd.DataFrame(efficiencies), note),
    ]
