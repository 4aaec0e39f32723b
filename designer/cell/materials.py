"""Optical constants, n + ik: pages of the refractiveindex.info database, tables or constants."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from oamlink.core.errors import InputError, suggest
from oamlink.core.settings import InputFile, Settings
from oamlink.core.settings.keys import canonical
from oamlink.core.settings.values import folder_of
from oamlink.core.tables.columns import plain
from oamlink.core.units import show
from oamlink.designer.cell.database import tabulated_wavelengths
from oamlink.designer.cell.index_table import (
    AGREEMENT,
    ROUNDING,
    TRANSPARENT,
    AxisUnit,
    Values,
    extremes,
    join,
    read_index,
)

MATERIAL = (
    'A name ("Au"), a page of the database ("Au/Rakic-LD"), a constant ({ n, k }) or a table of'
    ' your own ({ file = "nk.csv" }). In Python, an array of rows (metres, n, k) will do too.'
)

# The page that a bare formula stands for. TiO2 and the like vary so much with how they were
# deposited that they have no default.
DEFAULT_PAGES = {
    "Au": "Johnson",
    "Ag": "Johnson",
    "Cu": "Johnson",
    "Al": "Rakic",
    "Cr": "Johnson",
    "Ti": "Johnson",
    "Si": "Franta-20C",
    "SiO2": "Malitson",
    "Si3N4": "Luke",
    "Al2O3": "Malitson-o",
    "MgF2": "Dodge-o",
    "CaF2": "Malitson",
    "In2O3-SnO2": "Minenkov-glass",
    "poly_methyl_methacrylate": "Zhang-Mitsubishi",
}
COMMON_NAMES = {
    "gold": "Au",
    "silver": "Ag",
    "copper": "Cu",
    "aluminium": "Al",
    "aluminum": "Al",
    "silicon": "Si",
    "silica": "SiO2",
    "fused silica": "SiO2",
    "silicon nitride": "Si3N4",
    "sin": "Si3N4",
    "sinx": "Si3N4",
    "sapphire": "Al2O3",
    "quartz": "SiO2",  # a fab's quartz wafer is fused
    "fused quartz": "SiO2",
    "crystal quartz": "SiO2/Ghosh-o",
    "a-si": "Si/Franta",
    "amorphous silicon": "Si/Franta",
    "titania": "TiO2",
    "ito": "In2O3-SnO2",
    "pmma": "poly_methyl_methacrylate",
    "su-8": "Microchem_SU8_3000",
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".nk", ".mat")
_SHIFTED_ROWS = 96
_DENSE = 1000  # a page with this many points is as smooth as a formula


class Constant(Settings):
    """A refractive index that is the same at every wavelength."""

    n: float = Field(ge=0, le=1000, description="Real part of the refractive index.")
    k: float = Field(0.0, ge=0, le=1000, description="Extinction: loss is n + ik, with k >= 0.")

    @model_validator(mode="after")
    def _not_zero(self) -> "Constant":
        if abs(complex(self.n, self.k)) < 0.01:
            raise InputError(f"n = {self.n:g}, k = {self.k:g} is no material: air has n = 1")
        return self


class Tabulated(Settings):
    """A table of n and k. Give it as `file`, with `unit` and `values` if it has no titles.

    It then holds the rows themselves, so that a stored cell needs no other file.
    """

    name: str = Field(description="The file that the rows came from.")
    rows: tuple[tuple[float, float, float], ...] = Field(
        min_length=1, repr=False, description="The wavelength in metres, n and k."
    )

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.rows[0][0] <= 0 or np.any(np.diff(np.array(self.rows)[:, 0]) < 0):
            raise InputError(f"the wavelengths of {self.name} must rise: sort them")
        return self

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("name", self.name)]


class IndexFile(Settings):
    """A file with a table of n and k."""

    file: InputFile = Field(description="The table, as delimited text.")
    unit: AxisUnit | None = Field(None, description="Of its first column, if no title says it.")
    values: Values | None = Field(None, description="What its columns hold, if no titles say it.")


def _with_file_found(value: Any, folder: Path | None) -> Any:
    """An `IndexFile` for a material that names a file, and a table for an array of its rows."""
    if isinstance(value, np.ndarray):
        if value.shape[1:] != (3,) or value.dtype.kind not in "iuf":
            raise InputError(
                f"an array of {value.dtype}, of shape {value.shape}, is no table of an index: give "
                "rows of three real numbers: the wavelength in metres, n and k"
            )
        return Tabulated(name="the array", rows=np.unique(value, axis=0).tolist())
    if isinstance(value, Path) or (
        isinstance(value, str) and value.strip().lower().endswith(_TABLE_SUFFIXES)
    ):
        value = {"file": value}
    if isinstance(value, Mapping) and "file" in (canonical(str(key)) for key in value):
        return IndexFile.from_dict(value, folder)
    return value


def read_material(value: Any, folder: Path | None = None) -> Any:
    """The rows of a file in place of its name. Any other material is left as it is."""
    if not isinstance(named := _with_file_found(value, folder), IndexFile):
        return named
    rows = read_index(named.file, named.unit, named.values).tolist()
    return Tabulated(name=named.file.name, rows=rows)


def index_files(table: Any, folder: Path) -> Iterator[Path]:
    """The files that the materials name, in the tables of a cell's file that lies in `folder`."""
    if isinstance(table, list):
        for item in table:
            yield from index_files(item, folder)
    for key, value in table.items() if isinstance(table, Mapping) else ():
        if canonical(key) not in ("material", "cover"):
            yield from index_files(value, folder)
        elif isinstance(named := _with_file_found(value, folder), IndexFile):
            yield named.file


def _found(value: Any, info: ValidationInfo) -> Any:
    return _with_file_found(value, folder_of(info))


def _validated(value: Any, info: ValidationInfo) -> Any:
    return read_material(value, folder_of(info))


Material = Annotated[str | Constant | Tabulated, BeforeValidator(_validated)]
# In a scenario a file stays a file, so that it is among the run's inputs and is read at each run.
NamedMaterial = Annotated[str | Constant | IndexFile | Tabulated, BeforeValidator(_found)]


@dataclass(frozen=True)
class Page:
    """A page of the database, or a table: its name, its range of wavelengths, and n + ik."""

    name: str
    span: tuple[float, float]
    index: Callable[[NDArray[np.float64]], NDArray[np.complex128]]


def refractive_index(
    material: Material | IndexFile, wavelength: ArrayLike
) -> NDArray[np.complex128]:
    """The complex refractive index n + ik of a material, with loss as k > 0.

    Tables are joined by a monotone cubic. A wavelength is refused where the page has no data, or
    has a negative n or k. Where a transparent material's page gives n but no k, k is 0.

    Parameters
    ----------
    material : str, Path or a cell's material
        A name such as "gold", a page of refractiveindex.info such as "Au/Rakic-LD", a file with a
        table of n and k, or an array ``[row, 3]`` of the wavelength in metres, n and k.
    wavelength : array_like
        Vacuum wavelengths in metres.

    Returns
    -------
    ndarray
        Complex, with the shape of `wavelength`.

    Examples
    --------
    >>> from oamlink.designer import refractive_index
    >>> complex(refractive_index("silica", 1550e-9).round(3))
    (1.444+0j)
    """
    wavelength = np.asarray(wavelength, float)
    if isinstance(material, Constant):
        return np.full(wavelength.shape, complex(material.n, material.k))
    page = _page_of(read_material(material))
    low, high = page.span
    outside = wavelength[~((wavelength >= low * (1 - 1e-9)) & (wavelength <= high * (1 + 1e-9)))]
    if outside.size:
        raise InputError(
            f"{page.name} has no data at {show(outside[0], 'length')}, only from "
            f"{show(low, 'length')} to {show(high, 'length')}: stay in that range, or name "
            'another table or page of the database, as in "Au/Rakic-LD"'
        )
    index = np.asarray(page.index(np.clip(wavelength, low, high)), complex)
    unphysical = ~(np.isfinite(index) & (index.real >= 0) & (index.imag > -ROUNDING))
    if unphysical.any():
        value, where = index[unphysical][0], show(wavelength[unphysical][0], "length")
        raise InputError(
            f"{page.name} gives n = {value.real:.4g}, k = {value.imag:.4g} at {where}, but both "
            "must be numbers of at least 0: name another page or table, or a constant such as "
            "{ n = 1.45 }"
        )
    return np.asarray(index.real + 1j * np.maximum(index.imag, 0))


def permittivity(material: Material, wavelength: ArrayLike) -> NDArray[np.complex128]:
    """(n + ik)^2 at each wavelength."""
    return np.asarray(refractive_index(material, wavelength) ** 2)


def shifted(material: Material, change: float, band: tuple[float, float]) -> Material:
    """The same with `change` added to n, at wavelengths up to an octave beyond a `band`."""
    if not change:
        return material
    if isinstance(material, Constant):
        return Constant(n=max(material.n + change, 0), k=material.k)
    page = _page_of(material)
    ends = np.clip([band[0] / 2, band[1] * 2], *page.span)
    wavelengths = np.unique(np.geomspace(ends[0], ends[1], _SHIFTED_ROWS).round(15))
    index = refractive_index(material, wavelengths) + change
    rows = np.column_stack([wavelengths, index.real, index.imag])
    return Tabulated(name=f"{page.name} {change:+.4g}", rows=rows.tolist())


def describe(material: Material) -> str:
    """The page that a name stands for, or the constant."""
    if isinstance(material, Constant):
        return f"n = {material.n:g}" + (f" + {material.k:g}i" if material.k else "")
    return _page_of(material).name


def _page_of(material: str | Tabulated) -> Page:
    if isinstance(material, str):
        return find_page(material)
    wavelengths, n, k = np.array(material.rows).T
    return _joined(material.name, wavelengths, n + 1j * k)


def _joined(name: str, knots: NDArray[np.float64], values: NDArray[np.complex128]) -> Page:
    """A page of rows. Where rows repeat a wavelength and disagree, it has no value near it."""

    distinct, least, most = extremes(knots, np.column_stack([values.real, values.imag]))

    def index(wavelength: NDArray[np.float64]) -> NDArray[np.complex128]:
        low, high = np.split(join(distinct, np.hstack([least, most]), wavelength), 2, axis=-1)
        if (unsure := (np.abs(high - low) > AGREEMENT).any(axis=-1)).any():
            asked, repeated = wavelength[unsure][0], distinct[(most > least).any(axis=-1)]
            nearest = repeated[np.abs(repeated - asked).argmin()]
            raise InputError(
                f"{name} gives two values at {show(nearest, 'length')}, which leaves its index at "
                f"{show(asked, 'length')} unsure by more than {AGREEMENT}: keep one of the rows"
            )
        return np.asarray((low + high) @ [0.5, 0.5j])

    return Page(name, (knots[0], knots[-1]), index)


@lru_cache(maxsize=64)
def find_page(name: str) -> Page:
    """The page for "gold", "Au", "Au/Rakic-LD" or "main/Au/Rakic-LD", in any letter case."""
    if name.strip().lower() in ("air", "vacuum"):
        return Page("air", (0.0, np.inf), lambda wavelength: np.ones(wavelength.shape, complex))
    return _read(_match(name))


def _key(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _match(name: str) -> Any:
    from refractiveindex import search

    catalog = search()
    parts = [part.strip() for part in name.split("/")]
    book, page = parts[-2:] if len(parts) > 1 else (parts[0], "")
    known = {plain(common): meant for common, meant in COMMON_NAMES.items()}
    book, _, usual_page = known.get(plain(book), book).partition("/")
    shelved = [m for m in catalog if len(parts) < 3 or _key(m.shelf) == _key(parts[0])]
    # Letter case decides only where it matters: CO is not Co.
    pages = [m for m in shelved if m.book == book]
    pages = pages or [m for m in shelved if _key(m.book) == _key(book)]
    if not pages:
        choices = [*COMMON_NAMES, *dict.fromkeys(m.book for m in catalog)]
        hint = suggest(book, choices)
        hint = hint if hint.endswith("?") else suggest("", DEFAULT_PAGES)
        raise InputError(
            f"no material '{name}' (a name, a page such as \"Au/Rakic-LD\", or a constant such "
            f"as {{ n = 1.45 }}): {hint}"
        )
    only_page = pages[0].page if len(pages) == 1 else ""
    page = page or usual_page or DEFAULT_PAGES.get(pages[0].book, only_page)
    found = next((m for m in pages if _key(m.page) == _key(page)), None)
    if found is None:
        names = [f"{m.book}/{m.page}" for m in pages]
        hint = suggest(f"{pages[0].book}/{page}" if page else "", names)
        raise InputError(f"'{name}' does not name one page of the database: {hint}")
    return found


@np.errstate(invalid="ignore", divide="ignore")  # the library samples formulas as it loads them
def _read(match: Any) -> Page:
    from refractiveindex import NoExtinctionCoefficient

    name = f"{match.book}/{match.page}"
    try:
        material = match.material()
        low, high = (float(end) for end in material.get_wl_range("m", "n"))
    except Exception:  # the library raises a bare Exception for a page that has only k
        raise InputError(f"{name} gives no usable refractive index: name another page") from None
    try:
        k_low, k_high = material.get_wl_range("m", "k")
        lossy = material.get_extinction_coefficient([k_low, k_high], "m") > TRANSPARENT
        low, high = max(low, k_low) if lossy[0] else low, min(high, k_high) if lossy[1] else high
    except NoExtinctionCoefficient:
        k_low, k_high = np.inf, 0.0

    def sampled(wavelength: NDArray[np.float64]) -> NDArray[np.complex128]:
        with np.errstate(invalid="ignore", divide="ignore"):  # a formula inside its resonance
            index = np.full(
                wavelength.shape, material.get_refractive_index(wavelength, "m"), complex
            )
        has_k = (wavelength >= k_low * (1 - 1e-10)) & (wavelength <= k_high * (1 + 1e-10))
        if has_k.any():
            index[has_k] += 1j * material.get_extinction_coefficient(wavelength[has_k], "m")
        return index

    rows = tabulated_wavelengths(match)
    knots = np.unique(np.clip(rows, low, high))
    if len(rows) >= _DENSE or len(knots) < 3:
        return Page(name, (low, high), sampled)
    # The library would join a table's points by straight lines, which have kinks.
    return replace(_joined(name, knots, sampled(knots)), span=(low, high))
