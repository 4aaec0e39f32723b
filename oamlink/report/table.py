"""Tables as the terminal and the page show them. Nothing here needs matplotlib."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr


@dataclass(frozen=True)
class ReportTable:
    """A table of the report. The index of `frame` is not shown; floats get two decimals,
    unless `formats` has a format for their column's title, such as ".3g".
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)

    @property
    def header(self) -> list[str]:
        return [str(title) for title in self.frame.columns]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so are set to the right."""
        return [pd.api.types.is_numeric_dtype(kind) for kind in self.frame.dtypes]

    @property
    def rows(self) -> list[list[str]]:
        formats = [self.formats.get(title, ".2f") for title in self.header]
        return [list(map(_cell, row, formats)) for row in self.frame.itertuples(index=False)]


def _cell(value: object, digits: str) -> str:
    if isinstance(value, float):
        return f"{value:z{digits}}" if math.isfinite(value) else "–"
    return "–" if value is None else str(value)


Rows = Callable[[xr.Dataset], Iterable[dict[str, Any]]]


def tables_with_rows(
    result: xr.Dataset, *entries: tuple[str, Rows, str], formats: Mapping[str, str] | None = None
) -> list[ReportTable]:
    """A table for each entry (a title, the function of its rows, a note) that has any rows."""
    found = [
        ReportTable(title, pd.DataFrame(rows(result)), note, formats or {})
        for title, rows, note in entries
    ]
    return [table for table in found if not table.frame.empty]
