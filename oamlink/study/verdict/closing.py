"""The sentences that say whether a link closes, at what power, and which link needs less."""

import math

import numpy as np
import xarray as xr

from oamlink.study.evidence import LaunchPower, draws, least_draws, median_gap_db, shown_gap_db
from oamlink.study.selection import axes_of, has, variants, worst
from oamlink.transceiver.settings.ber import MAX_POWER_DBM

_SAME_DB = 0.005  # powers closer than this print alike
_NAMED_SHARE = 0.2  # of a dark link's largest loss: lesser causes are not named
_CAUSES = {
    "split": "is lost as the devices split each port's light",
    "quantisation": "is lost to the levels of phase",
    "atoms": "is lost in the devices",
    "apertures": "misses each end's own lens",
    "weather": "is lost to the weather and the air",
    "water": "is absorbed or scattered in the water",
    "fiber": "is lost in the fibre, or not guided by it",
    "path": "misses the far lens",
    "coupling": "reaches the far lens in another mode or polarisation",
}


def of_point(result: xr.Dataset) -> list[str]:
    """A sentence on each variant, and then how each compares with the first."""
    links = variants(result)
    lines = [f"{name}: {_closing(one)}; {_optics(one)}." for name, one in links]
    links = [(name, one) for name, one in links if one.get("scale_is_arbitrary") != 1]
    return lines + [line for link in links[1:] if (line := _comparison(*link, *links[0]))]


def of_sweep(result: xr.Dataset) -> list[str]:
    """For each variant, at how many points it closes, and why not at the others."""
    return [f"{name}: {'; '.join(_outcomes(part))}." for name, part in variants(result)]


def too_few(result: xr.Dataset) -> list[str]:
    """What to raise, where the draws do not show whether a link closes."""
    if not has(result, "availability") or "time" in result.dims:
        return []
    share, launch = result["availability"], LaunchPower.of(result)
    least = least_draws(share)
    least = least.where(launch.is_unknown & (draws(result) < least))
    if least.count():
        return [
            f"An availability of {100 * share.max().item():g}% cannot be shown with fewer than "
            f"{least.max().item():.0f} realisations: raise path.realizations."
        ]
    return (
        ["Where the draws are too few to say, raise path.realizations."]
        if launch.is_unknown.any()
        else []
    )


def _optics(one: xr.Dataset) -> str:
    loss, crosstalk = (worst(one, name).item() for name in ("loss_db", "crosstalk_db"))
    leak = f"worst crosstalk {crosstalk:.1f} dB" if math.isfinite(crosstalk) else "no crosstalk"
    words = f"worst loss {loss:z.2f} dB, {leak}"
    if has(one, "yield"):
        low, share, high = (one[f"yield{end}"].item() for end in ("_low", "", "_high"))
        words += f", yield {share:.1%} ({low:.1%} to {high:.1%})"
    return words


def _closing(one: xr.Dataset) -> str:
    goal, launch = f"BER {one['threshold'].item():.2g}", LaunchPower.of(one)
    if launch.is_dark:
        beyond = f"so not even a launch of {MAX_POWER_DBM} dBm gives {goal}"
        return f"next to no light arrives{_why_dark(one)}, {beyond}"
    if has(one, "availability"):
        return _closing_in_fades(one, launch, goal)
    if launch.closes:
        return f"every port reaches {goal} at a launch power of {launch.power.item():.2f} dBm"
    failing, floor = one["launch_dbm"].isnull().sum().item(), ""
    if has(one, "error_floor"):
        floor = f", because of an error floor at {one['error_floor'].max():.2g}"
    return f"{failing} of {one.sizes['port']} ports never reach {goal}{floor}"


def _closing_in_fades(one: xr.Dataset, launch: LaunchPower, goal: str) -> str:
    count, percent = f"{draws(one).item():.0f}", f"{100 * one['availability'].item():g}%"
    share, part = f"{percent} of {count} realisations", "them"
    wanted, held = f"{percent} of all realisations", f"{count} were drawn"
    if has(one, "operating_dbm"):
        share = wanted = f"{percent} of the time"
        part, held = "it", f"the series is worth {count} draws"
    if launch.closes:
        power = _with_interval(launch.power.item(), launch.low.item(), launch.high.item(), "dBm")
        return f"every port reaches {goal} in {share} at a launch power of {power}"
    floors = 1 - one["best_availability"].item() if "best_availability" in one else 0
    floor = f"an error floor in {floors:.1%} of {part}"
    if launch.has_floor:
        return f"no launch power gives every port {goal} in {share}, because of {floor}"
    most = (one["needed_launch_dbm"] - one["launch_offset_db"]).max().item()
    drawn = f"there is {floor}" if most == math.inf else f"the worst needs {most:.2f} dBm"
    return (
        f"too few draws to say whether every port reaches {goal} in {wanted}: {held}, and {drawn}"
    )


def _why_dark(one: xr.Dataset) -> str:
    """The large lines of the worst port's budget."""
    if not has(one, "budget_db"):
        return ""
    lines = one["budget_db"].isel(port=one["loss_db"].argmax("port")).to_series().to_dict()
    medium = "water" if has(one, "scattering_db") else "weather"
    lines[medium] = one["weather_db"].item() if has(one, "weather_db") else 0.0
    lines["path"] -= lines[medium]
    if has(one, "fiber_length"):
        lines["fiber"] = lines.pop("path")
    first, *others = sorted(lines, key=lambda name: -lines[name])
    large = [first, *(name for name in others if lines[name] > _NAMED_SHARE * lines[first])]
    causes = (f"{_CAUSES[name]} ({lines[name]:.0f} dB)" for name in large)
    return f", because it {' and '.join(causes)}"


def _comparison(name: str, one: xr.Dataset, first: str, other: xr.Dataset) -> str:
    if gap := shown_gap_db(one, other):
        if abs(gap[0]) < _SAME_DB:
            return f"{name} needs the same launch power as {first}."
        return f"{name} needs {_more_or_less(*gap)} launch power than {first}{_limits_of(*gap)}."
    launches = LaunchPower.of(one), LaunchPower.of(other)
    if any(launch.is_dark or launch.has_floor for launch in launches):
        return ""
    line = f"The draws do not show whether {name} or {first} needs less power for the availability."
    if gap := median_gap_db(one, other):
        line += f" In the median draw {name} needs {_more_or_less(*gap)}{_limits_of(*gap)}."
    return line


def _more_or_less(gap: float, *_: float) -> str:
    return f"{abs(gap):.2f} dB {'more' if gap >= 0 else 'less'}"


def _limits_of(gap: float, low: float, high: float) -> str:
    return _interval(low, high) if gap >= 0 else _interval(-high, -low)


def _with_interval(value: float, low: float, high: float, unit: str) -> str:
    return f"{value:.2f} {unit}{_interval(low, high)}"


def _interval(low: float, high: float) -> str:
    """Nothing for a figure that is exact."""
    limits = (f"{limit:.2f}" if math.isfinite(limit) else "unbounded" for limit in (low, high))
    return f" (95% interval: {' to '.join(limits)})" if low < high else ""


def _outcomes(part: xr.Dataset) -> list[str]:
    launch = LaunchPower.of(part)
    closed, unknown, floors, dark = (
        outcome.sum().item()
        for outcome in (launch.closes, launch.is_unknown, launch.has_floor, launch.is_dark)
    )
    points = f"of {launch.power.count().item()} points"
    if unknown and not closed:
        clauses = [f"too few draws to say whether the link closes at {unknown} {points}"]
    else:
        clauses = [f"the link closes at {closed} {points}{_span(part, launch) if closed else ''}"]
        clauses += [f"too few draws to say at {unknown}"] if unknown else []
    if floors:
        clauses.append(f"an error floor stops it at {floors}")
    if dark:
        darkest = part.isel(worst(part, "loss_db").where(launch.is_dark).argmax(...))
        where = " at the worst" if dark > 1 else ""
        clauses.append(f"next to no light arrives at {dark}{_why_dark(darkest)}{where}")
    return clauses


def _span(part: xr.Dataset, launch: LaunchPower) -> str:
    """The least and the most power that closes it, and the best point if the draws show one."""
    axes = axes_of(part)
    closed, low, high = (
        values.transpose(*(axis.key for axis in axes)).values
        for values in (launch.power.where(launch.closes), launch.low, launch.high)
    )
    best, last = (
        np.unravel_index(pick(closed), closed.shape) for pick in (np.nanargmin, np.nanargmax)
    )
    least, most = (_with_interval(closed[at], low[at], high[at], "dBm") for at in (best, last))
    rivals = np.count_nonzero(low < high[best] + _SAME_DB)  # the best, and none that fails
    span = f", with {least if least.startswith(most) else f'{least} to {most}'} launched"
    if rivals == 1:
        place = (f"{axis.key} = {axis.labels[at]}" for axis, at in zip(axes, best, strict=True))
        span += f"; it needs the least at {' and '.join(place)}"
    elif rivals > 1 and (low < high).any():
        span += f"; the draws do not show which point needs the least, and any of {rivals} may"
    return span
