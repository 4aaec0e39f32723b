"""The reference of keys, written from the settings classes so that it cannot drift."""

import json
import math
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from oamlink.core.kinds import Kind
from oamlink.core.settings import Settings
from oamlink.core.settings.keys import annotation_parts, nested_tables, quantity_of
from oamlink.core.settings.scaled import Scaled
from oamlink.core.units import UNITS, show
from oamlink.designer.cell import Cell
from oamlink.designer.fdtd.domain import MeepSettings
from oamlink.designer.import_settings import ImportSettings
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.study.scenario import Scenario

_FILES: dict[str, tuple[type[Settings], str]] = {
    "Scenario": (Scenario, ""),
    "Cell": (Cell, ""),
    "`--set` with `--engine meep`": (MeepSettings, "meep."),
    "`--set` with `oamlink cell import`": (ImportSettings, ""),
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def reference() -> str:
    """The text of docs/reference.md."""
    lines = [
        "# Every key",
        "",
        "`oamlink keys` prints this page. Keys and choices may be in any letter case. Lists count "
        "from 0, as in `--set ports.0.charge=2`. Relative paths start at the file that gives them. "
        "A limit marked † holds up to 1550 nm, and grows in proportion to a longer wavelength.",
        "",
        "| quantity | units |",
        "| --- | --- |",
        *(f"| {kind} | {', '.join(units)} |" for kind, units in UNITS.items()),
    ]
    for title, (model, prefix) in _FILES.items():
        lines += ["", f"## {title}", *_tables(model, prefix, {})]
    return "\n".join(lines) + "\n"


def _tables(model: type[Settings], prefix: str, seen: dict[type, str]) -> Iterator[str]:
    """A class's own keys, then each table inside it."""
    if prefix:
        yield from ["", f"### {prefix[:-1]}"]
    if model in seen:
        yield from ["", f"The same keys as `{seen[model][:-1]}`."]
        return
    seen[model] = prefix
    # An entry of `compare` has all the keys of `[metasurface]`, which are listed there.
    inherited = MetasurfaceSettings.model_fields if MetasurfaceSettings in model.__mro__[1:] else {}
    fields = {key: field for key, field in model.fields_by_key().items() if key not in inherited}
    summary = (model.__doc__ or "").partition("\n\n")[0]
    yield from ["", " ".join(summary.split()), ""]
    if issubclass(model, Kind) and (kinds := model.kinds()):
        # Kinds from other stages exist only once Python has imported them, so no file names them.
        stage = ".".join(model.__module__.split(".")[:2])
        names = [name for name, kind in kinds.items() if kind.__module__.startswith(stage)]
        yield f"Give a table with `kind`, or a name alone: {', '.join(sorted(names))}."
        return
    yield from ["| key | default | range | meaning |", "| --- | --- | --- | --- |"]
    for key, field in fields.items():
        meaning = (field.description or "See below.").replace("|", r"\|")
        yield f"| `{prefix}{key}` | {_default(field)} | {_range(field)} | {meaning} |"
    for key, field in fields.items():
        is_list = any(get_origin(part) is tuple for part in annotation_parts(field.annotation))
        tables = nested_tables(field)
        for table in [table for table in tables if table not in seen] or tables[:1]:
            yield from _tables(table, f"{prefix}{key}.N." if is_list else f"{prefix}{key}.", seen)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value, quantity = field.default, quantity_of(field)
    if field.default_factory or value in (None, (), "") or isinstance(value, Settings):
        return ""
    is_amount = not isinstance(value, str | tuple)
    return f"`{json.dumps(show(value, quantity.kind) if quantity and is_amount else value)}`"


def _range(field: FieldInfo) -> str:
    parts, quantity = list(annotation_parts(field.annotation)), quantity_of(field)
    choices = [str(c) for part in parts if get_origin(part) is Literal for c in get_args(part)]
    rules: list[Any] = [*field.metadata]
    rules += [rule for part in parts if isinstance(part, FieldInfo) for rule in part.metadata]
    bounds = [
        f"{sign} {show(limit, quantity.kind) if quantity else f'{limit:g}'}"
        for name, sign in _BOUNDS.items()
        for rule in rules
        if math.isfinite(limit := getattr(rule, name, math.inf))
    ]
    bounds += [f"size ≤ {show(r.most, 'length')} †" for r in rules if isinstance(r, Scaled)]
    return ", ".join(choices or dict.fromkeys(bounds) or ([quantity.kind] if quantity else []))
