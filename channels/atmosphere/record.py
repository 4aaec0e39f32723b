"""A record of the weather: visibility, rain and Cn2 in time, from the tables of instruments."""

import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, field_validator

from oamlink.channels.atmosphere.keys import HEAVIEST_RAIN, AirKeys
from oamlink.channels.atmosphere.profiles import slices
from oamlink.channels.atmosphere.tables import CN2, LENGTHS, check_thousands, cn2_in, column_of
from oamlink.channels.field import Floats
from oamlink.core.cache import cached
from oamlink.core.errors import InputError
from oamlink.core.settings import GivenObject, Settings, file_or, one_or_many
from oamlink.core.tables.columns import Column
from oamlink.core.tables.logs import TIME, readings, says, scale_in, table_of, times
from oamlink.core.tables.titled import read_titled

HOUR = 3600.0
_VISIBILITY, _RAIN = "vis|vsby|visib[a-z]*|mor", "rain[a-z]*|precip[a-z]*|prcp|p01[im]"
_RATE = r"(mm|in|inch|inches)(/| per |_per_| |_)?(h|hr|hour)"
_RAIN_RATES = {r"mm(/| per |_per_| |_)?(h|hr|hour)": 1.0, _RATE: 25.4, "mm/min": 60.0}
_RAIN_AMOUNTS = {"mm|p01m": 1.0, "in|inch|inches|p01i": 25.4}
_METAR_MILES = re.compile(r"[mp]?(?:(\d+) (?=\d+/))?(\d+(?:/[1-9]\d*)?) ?(?:sm)?")
_STRONGEST_CN2 = 1e-9  # beyond any that was measured outdoors
_UNITS_IN_PYTHON = {"time": "time (s)", "visibility": "visibility (m)", "rain": "rain (mm/h)"}
_CLEAREST = 1e9  # metres: stands for an unlimited visibility
_GAP = 1.5  # times the usual step
# Each reading's start and end in seconds, and its value.
Spells = tuple[Floats, Floats, Floats]

_file_or_columns = file_or("builtins:dict")


def _table(value: Any, info: ValidationInfo) -> Path | GivenObject:
    if hasattr(value, "items"):  # a dictionary, a DataFrame or a Dataset
        columns = {str(title): np.asarray(column) for title, column in value.items()}
        stamps = np.asarray(getattr(value, "index", getattr(value, "time", 0)))
        if stamps.dtype.kind in "MO" and not any(says(title, TIME) for title in columns):
            columns["time"] = stamps
        value = {
            _UNITS_IN_PYTHON.get(title, title) if one.dtype.kind in "iuf" else title: one.astype(
                str
            )
            for title, one in columns.items()
        }
    return _file_or_columns(value, info)


class WeatherRecord(Settings):
    """The weather on the path over a long time, such as a year: the ``[weather]`` table."""

    files: tuple[Annotated[Path | GivenObject, PlainValidator(_table)], ...] = Field(
        min_length=1,
        max_length=1000,
        description="One table, or several, with a time and any of visibility, rain and Cn2. In "
        "Python, a DataFrame or a dictionary of arrays will do too.",
    )

    _listed = field_validator("files", mode="before")(one_or_many)


@cached
def read_record(record: WeatherRecord) -> dict[str, Floats]:
    """The `start` and `duration` in seconds of each spell of steady weather, and what was measured.

    That is any of `visibility` in metres, `rain` in mm/h and `cn2`. The first of them that there
    is decides which times count, and the others are NaN where they are missing then. Fog blinds a
    scintillometer, so to count only the times that have a Cn2 would leave out the worst weather.
    """
    parts = [_spells_of(given) for given in record.files]
    spells = {
        name: np.hstack(found)
        for name in ("visibility", "rain", "cn2")
        if (found := [np.array(part[name]) for part in parts if part.get(name)])
    }
    if empty := sorted({name for part in parts for name in part} - set(spells)):
        raise InputError(
            f"weather.files has a column of {empty[0]} with no two readings: fill it in, or remove "
            "it"
        )
    edges = np.unique(np.hstack([one[:2].ravel() for one in spells.values()]))
    measured = {name: _between(edges, *one) for name, one in spells.items()}
    counts = np.isfinite(next(iter(measured.values())))
    for name, values in measured.items():
        if not np.isfinite(values[counts]).any():
            raise InputError(
                f"weather.files has no {name} at any time that has a {next(iter(measured))}: give "
                "tables of the same period, with their times in the same form"
            )
    columns = {"start": edges[:-1], "duration": np.diff(edges)} | measured
    return {name: values[counts] for name, values in columns.items()}


def turbulence_keys(path: AirKeys, cn2: float) -> dict[str, Any]:
    """The changes that give a level path this mean Cn2. A profile keeps its shape."""
    if path.medium:
        raise InputError("path.medium and the Cn2 of weather.files both fill the path: keep one")
    if not (path.cn2_points and path.is_turbulent and (whole := slices(path).strengths.sum())):
        return {"path.cn2": cn2, "path.r0": None, "path.cn2_profile": None}
    scale = cn2 * path.length / whole
    return {"path.cn2_profile": [{"at": p.at, "cn2": scale * p.cn2} for p in path.cn2_points]}


def _between(edges: Floats, starts: Floats, ends: Floats, values: Floats) -> Floats:
    """The value between each two edges: that of the latest reading, while it holds."""
    order = np.argsort(starts, kind="stable")
    latest = order[np.maximum(np.searchsorted(starts[order], edges[:-1], "right") - 1, 0)]
    return np.where(
        (starts[latest] <= edges[:-1]) & (edges[:-1] < ends[latest]), values[latest], np.nan
    )


def _spells_of(given: Path | GivenObject) -> dict[str, Spells | None]:
    if isinstance(given, GivenObject):
        table = table_of(given.held, "weather.files")
    else:
        wanted = f"{_VISIBILITY}|{_RAIN}|{CN2}"
        table = read_titled(given, lambda title: says(title, wanted), "visibility, rain or Cn2")
    station = table.find("station", "station id")
    if station and len(names := set(station.cells)) > 1:
        raise InputError(f"{table.source} has {len(names)} stations: keep the one at the path")
    stamps = times(table)
    found: dict[str, Spells | None] = {}
    if column := column_of(table, _VISIBILITY, "visibility"):
        found["visibility"] = _held(stamps, _visibility(column))
    rate = f"({_RAIN}|intensity).*(?<![a-z]){_RATE}"
    if column := column_of(table, rate, "rain") or column_of(table, _RAIN, "rain"):
        found["rain"] = _rain(column, stamps)
    if column := column_of(table, CN2, "Cn2"):
        values = cn2_in(column, _STRONGEST_CN2)
        found["cn2"] = _held(stamps, np.where(values > 0, values, np.nan))
    if not found:
        raise InputError(
            f"{table.source} has no visibility, rain or Cn2 among {table.titles}: name a column so"
        )
    return found


def _visibility(column: Column) -> Floats:
    """In metres. A report of "10 km or more" counts as 10 km."""
    cells = {cell.lower() for cell in column.cells}
    spelled = {cell: cell[1:] for cell in cells if cell.startswith(("<", ">"))}
    miles = {cell: at for cell in cells if (at := _METAR_MILES.fullmatch(cell))}
    spelled |= {
        c: str(int(at[1] or 0) + float(Fraction(at[2])))
        for c, at in miles.items()
        if not c.isdigit()
    }
    in_miles = any(cell.endswith("sm") for cell in miles)
    column = replace(column, title=f"{column.title} (mi)") if in_miles else column
    scale = scale_in(column, LENGTHS | {"vsby": LENGTHS["mi|miles?|sm"]})
    if scale is None:
        raise column.error(0, 'has no unit: title the column "visibility (km)", or (m) or (mi)')
    check_thousands(column, scale)
    spelled |= {"cavok": str(1e4 / scale)} | ({"9999": "9999"} if scale == 1 else {})
    return np.asarray(_from_zero(column, readings(column, spelled), np.inf) * scale).clip(
        1, _CLEAREST
    )


def _rain(column: Column, stamps: Floats) -> Spells | None:
    """In mm/h, from a rate, or from the amount that fell before each row. A trace is none."""
    values = readings(column, {"t": "0", "trace": "0"})
    if scale := scale_in(column, _RAIN_RATES):
        return _held(stamps, _from_zero(column, values, HEAVIEST_RAIN / scale) * scale)
    scale = scale_in(column, _RAIN_AMOUNTS)
    if scale is None or says(column.title, "rate|intensity"):
        raise column.error(0, 'has no unit: title a rate "rain (mm/h)", or an amount "rain (mm)"')
    amounts = _from_zero(column, values, HEAVIEST_RAIN / scale) * scale
    if says(column.title, "p01[im]"):
        stamps, amounts = _whole_hours(stamps, amounts)
    elif _is_running_total(amounts[np.argsort(stamps)]):
        raise column.error(0, "starts a running total: give each row's own amount, or a rate")
    # An amount belongs to the step before its stamp, so time runs backwards here.
    if not (spells := _held(-stamps, np.where(np.isnan(amounts), -1, amounts))):
        return None
    ends, starts, amounts = np.array(spells)[:, spells[2] >= 0]
    return (-starts, -ends, amounts * HOUR / (starts - ends)) if len(amounts) else None


def _whole_hours(stamps: Floats, amounts: Floats) -> tuple[Floats, Floats]:
    """An airport counts rain up from each routine report, so only an hour's last is whole."""
    known = np.isfinite(amounts)
    minutes = (stamps[known] % HOUR // 60).astype(int)
    routine = 60.0 * (59 - np.bincount(minutes, minlength=60)[::-1].argmax())
    hours, hour = np.unique(np.ceil((stamps - routine) / HOUR), return_inverse=True)
    totals = np.full(len(hours), np.nan)
    np.fmax.at(totals, hour, amounts)
    return hours * HOUR + routine, totals


def _is_running_total(amounts: Floats) -> bool:
    wet = amounts[amounts > 0]
    steps = np.diff(wet)
    return bool(len(wet) > 20 and (steps > 0).sum() > 3 * (steps < 0).sum() + 2)


def _from_zero(column: Column, values: Floats, most: float) -> Floats:
    if (wrong := (values < 0) | (values > most)).any():
        raise column.error(int(wrong.argmax()), "cannot be: leave a missing reading empty")
    return values


def _held(stamps: Floats, values: Floats) -> Spells | None:
    """Each reading holds until the next or, before a gap, for the usual step."""
    known = ~np.isnan(values)
    starts, row = np.unique(stamps[known], return_inverse=True)
    if len(starts) < 2:
        return None
    means = np.bincount(row, values[known]) / np.bincount(row)
    # Airports add special reports in bad weather, so the usual step is among the longer ones.
    usual = np.quantile(np.diff(starts), 0.8, method="lower")
    steps = np.diff(starts, append=np.inf)
    return starts, starts + np.where(steps > _GAP * usual, usual, steps), means
