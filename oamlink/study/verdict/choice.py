"""What the verdict says of a link that was chosen: its keys, its goal and its yardsticks."""

import json
import math
import tomllib
from typing import Any

import numpy as np
import xarray as xr

from oamlink.channels.modes.laguerre import signed
from oamlink.core.settings import field_at
from oamlink.core.settings.keys import quantity_of
from oamlink.core.units import show
from oamlink.study.scenario import Scenario
from oamlink.study.scenario.axes import Axis
from oamlink.study.scenario.choose import Choose, Goal, Span
from oamlink.transceiver.settings.ber import MAX_POWER_DBM

KINDS = {"charges": "the best vortices", "any": "free-form beams", "spots": "Gaussian spots"}
_SAME_DB = 0.05


def choice_remarks(result: xr.Dataset) -> list[str]:
    """What was chosen, whether it meets the goal, and how it stands among its rivals."""
    if "choice_role" not in result or result.sizes.get("choice", 0) < 1:
        return []
    return [*_chosen(result), *_goal(result), *_at_ends(result), *_rivals(result), _bound(result)]


def asked(result: xr.Dataset) -> tuple[dict[str, Any], Goal]:
    """The `[choose]` table and the goal of the scenario that was searched."""
    tables = tomllib.loads(result.attrs["searched"])
    return tables.get("choose", {}), Goal.from_dict(tables.get("goal", {}))


def values_of(result: xr.Dataset, row: int = 0) -> dict[str, Any]:
    """The searched keys of one row of `choice`; the first is the winner's."""
    return dict(json.loads(result["choice_values"].values[row]))


def shown(key: str, value: Any) -> str:
    """A searched key's value, for people to read."""
    if key == "modes" and isinstance(value, list):
        return ", ".join(map(signed, value))
    if isinstance(value, float) and (quantity := quantity_of(field_at(Scenario, key))):
        return show(value, quantity.kind)
    return Axis(key, (value,), None, None).labels[0]


def misses(result: xr.Dataset) -> dict[str, float]:
    """By how many dB the fresh draws miss each limit that is missed; inf where no power serves."""
    goal, launch = asked(result)[1], result["goal_launch_dbm"].item()
    over = {"rate": 10 * math.log10(goal.rate / result["goal_rate"].item()) if goal.rate else 0}
    if launch > MAX_POWER_DBM:
        over["availability"] = launch - MAX_POWER_DBM
    else:
        over |= {name: launch - limit for name, limit in _limits(result, goal).items()}
    return {name: level for name, level in over.items() if level > 1e-6}


def _limits(result: xr.Dataset, goal: Goal) -> dict[str, float]:
    limits = {"max_launch": goal.max_launch, "eye_safety": result["goal_eye_safe_dbm"].item()}
    return {name: dbm for name, dbm in limits.items() if dbm is not None and dbm < math.inf}


def _chosen(result: xr.Dataset) -> list[str]:
    values = values_of(result)
    modes = values.pop("modes", None)
    words = [f"{key} = {shown(key, value)}" for key, value in values.items()]
    if modes:
        words.append(KINDS[modes] if isinstance(modes, str) else f"charges {shown('modes', modes)}")
    count = result["choice_trials"].item()
    among = f" from {count} candidates" if count > 1 else ""
    return [f"Chosen{among}: {'; '.join(words)}. The link is in chosen.toml."] if words else []


def _goal(result: xr.Dataset) -> list[str]:
    goal, name = asked(result)[1], result["goal_variant"].item()
    launch, high = (result[f"goal_launch{end}_dbm"].item() for end in ("", "_high"))
    rate, distance = result["goal_rate"].item(), result["goal_distance"].item()
    link = f"{show(rate, 'bit rate')} over {show(distance, 'length')}"
    if missed := misses(result):
        why = "; ".join(_missed(result, goal, limit, level) for limit, level in missed.items())
        lines = [
            f"No link that was found meets the goal. With {name}, the closest carries {link}, "
            f"and {why}."
        ]
        if result["choice_variant"].item() != name:
            lines.append(
                f"Exact modes stood in for {name} in the search: give choose.variant to design it "
                "for each candidate, or leave room for its loss."
            )
        return lines
    spare = {limit: dbm - launch for limit, dbm in _limits(result, goal).items()}
    words = "".join(
        f", {level:.1f} dB under what goal.{limit} allows" for limit, level in spare.items()
    )
    line = f"The goal is met by {name}: {link} with {launch:.2f} dBm a port{words}."
    if spare and high - launch > min(spare.values()):
        line += " The limit lies within the 95% interval, so raise path.realizations to be sure."
    return [line]


def _missed(result: xr.Dataset, goal: Goal, limit: str, level_db: float) -> str:
    launch = result["goal_launch_dbm"].item()
    if limit == "rate":
        short = (goal.rate or 0) - result["goal_rate"].item()
        return f"goal.rate binds: {show(short, 'bit rate')} are missing"
    if limit != "availability":
        return f"goal.{limit} binds: it needs {launch:.2f} dBm, which is {level_db:.2f} dB too much"
    served = result["goal_served"].item()
    if "record_launch_dbm" in result:
        return f"the availability binds: no power serves more than {served:.2%} of the record"
    if served == 1:
        why = (
            "the draws are too few to show it" if launch == math.inf else "too little light arrives"
        )
        return f"the availability binds: {why}"
    how = f"in {1 - served:.1%} of the draws" if served else "always"
    return f"crosstalk binds: there is an error floor {how}, which no launch power lifts"


def _at_ends(result: xr.Dataset) -> list[str]:
    values, choose = values_of(result), Choose.from_dict(asked(result)[0])
    spans = [Span.of(Scenario, key, span) for key, span in choose.ranges.items()]
    return [
        f"{span.key} sits at the end of its range: if it could lie beyond, widen the range."
        for span in spans
        if values[span.key] in (span.low, span.high) and values[span.key]
    ]


def _rivals(result: xr.Dataset) -> list[str]:
    """The kinds of beam against each other, on the same fresh draws."""
    table, roles = asked(result)[0], result["choice_role"].values.tolist()
    if "modes" not in table or not table.get("yardsticks", True):
        return []
    rows = {kind: roles.index(kind) for kind in KINDS if kind in roles} | {table["modes"]: 0}
    launch, low, high = (
        {kind: result[f"choice_launch{end}_dbm"].values[row] for kind, row in rows.items()}
        for end in ("", "_low", "_high")
    )
    needs = (
        f"{KINDS[kind]} " + (f"need {dbm:.2f} dBm" if np.isfinite(dbm) else "never close the link")
        for kind, dbm in sorted(launch.items(), key=lambda pair: pair[1])
    )
    lines = [f"With {result['choice_variant'].item()} at both ends, {'; '.join(needs)}."]
    lines += [f"Not simulated for this link: {KINDS[kind]}." for kind in KINDS if kind not in rows]
    best = min(launch, key=lambda kind: launch[kind])
    if "charges" not in rows or launch[best] == math.inf:
        return lines
    gap = launch["charges"] - launch[best]
    if high[best] + _SAME_DB < low["charges"]:
        lead = f"need {gap:.2f} dB less" if gap < math.inf else "close a link that they cannot"
        return [*lines, f"Vortices are not the best beams for this path: {KINDS[best]} {lead}."]
    return [*lines, "No other beams that were found are shown to do better than vortices here."]


def _bound(result: xr.Dataset) -> str:
    least, modes = result["bound_launch_dbm"].item(), result["bound_modes"].item()
    gap = result["goal_launch_dbm"].item() - least
    line = f"In still air, no beams through these apertures could do with less than {least:.2f} dBm"
    line += f", and this link needs {gap:z.2f} dB more." if gap < math.inf else "."
    if math.isfinite(modes):
        line += f" They carry {modes:,.0f} mode{'s' * (modes > 1)} on each polarisation"
        if "bound_capacity" in result:
            capacity = show(result["bound_capacity"].item(), "bit rate", 3)
            line += f", whose Shannon capacity for the same light and symbol rate is {capacity}"
        line += "."
    return line
