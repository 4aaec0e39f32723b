"""Which part of a result a figure shows, and how its curves are told apart."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from oamlink.core.errors import InputError
from oamlink.core.indices import even_choice
from oamlink.core.variables import attributes, key_in_words
from oamlink.plot.style import COLORS, GREY, LEAST_DB, LINES, MARKERS, Legend, Look, mark, typeset
from oamlink.study.scenario import Scenario
from oamlink.study.scenario.axes import Axis
from oamlink.study.selection import axes_of, has, points_of, port_labels, settings_of, variants

K = TypeVar("K")
T = TypeVar("T")
Groups = Sequence[tuple[str, Mapping[str, int]]]  # a label, and the indices that it stands for


def require(result: xr.Dataset, name: str, remedy: str = "") -> None:
    """Refuse a result that lacks the variable which a figure shows."""
    if not isinstance(result, xr.Dataset):
        raise InputError(
            f"a figure is drawn from a result, not a {type(result).__name__}: give what "
            "oamlink.run or oamlink.load_result returns"
        )
    if not has(result, name):
        raise InputError(
            f"this result has no '{name}' ({attributes(name)['long_name']}) to draw: "
            f"{remedy or 'give the whole result of oamlink.run, for a link that is simulated'}"
        )


def choose(option: str, given: K, choices: Mapping[K, T]) -> T:
    """What `choices` holds for the value that an option was given."""
    if given not in choices:
        raise InputError(f"{option} is {given!r}: choose from {', '.join(map(repr, choices))}")
    return choices[given]


def joined(*phrases: str) -> str:
    """A title from those phrases that are not empty."""
    return ", ".join(filter(None, phrases))


def in_words(values: Iterable[tuple[Axis, int]]) -> str:
    """A point of a sweep, as in "tilt 20 µrad, offset 1 mm"."""
    return joined(*(_phrase(axis, index) for axis, index in values))


def _phrase(axis: Axis, index: int) -> str:
    return f"{key_in_words(axis.key)}{' ' if axis.numbers else ': '}{typeset(axis.labels[index])}"


def one_point(result: xr.Dataset, name: str, remedy: str = "") -> tuple[xr.Dataset, str]:
    """The first point of a sweep that has the variable `name`, and that point in words."""
    require(result, name, remedy)
    values, point = next(found for found in points_of(result) if has(found[1], name))
    return point, in_words((axis, axis.values.index(values[axis.key])) for axis in axes_of(result))


def pictured_point(result: xr.Dataset, name: str, remedy: str = "") -> tuple[xr.Dataset, str]:
    """`one_point` for pictures, which a run keeps only for the very first point of its sweep."""
    swept = settings_of(result).get("sweep", {}) if isinstance(result, xr.Dataset) else {}
    point, _ = one_point(result, name, remedy)
    axes = [Axis.of(Scenario, key, tuple(values)) for key, values in swept.items()]
    for axis in axes:
        first = (axis.numbers or axis.labels)[0]
        if axis.key.startswith("ports") and point.coords.get(axis.key, first) != first:
            raise InputError(
                f"'{name}' is kept only for the first point of the sweep, which has other ports: "
                f"run the scenario with this value of {axis.key} alone"
            )
    return point, in_words((axis, 0) for axis in axes)


def arrival_point(result: xr.Dataset, name: str) -> tuple[xr.Dataset, str]:
    """`pictured_point`, or `one_point` if the run kept the arriving light at every point."""
    require(result, name)
    everywhere = settings_of(result).get("arrival", {}).get("every_point")
    return one_point(result, name) if everywhere else pictured_point(result, name)


def last_variant(point: xr.Dataset, where: str, name: str) -> tuple[xr.Dataset, str]:
    """For a figure with room for one variant: the last that has `name`, and a title."""
    variant, part = variants(point, name)[-1]
    return part, joined(variant, where)


def each_port(result: xr.Dataset) -> Groups:
    """A group of curves for each port."""
    return [(label, {"port": index}) for index, label in enumerate(port_labels(result))]


def each_value(result: xr.Dataset, axes: Sequence[Axis]) -> tuple[xr.Dataset, str, Groups]:
    """A group for each value of the first of these keys; of many values, an even choice.

    The other keys are held at their first values, which the returned words name.
    """
    held, where = at_first(result, axes[1:])
    if not axes:
        return held, where, [("", {})]
    kept = even_choice(len(axes[0].values), len(COLORS))
    return held, where, [(in_words([(axes[0], index)]), {axes[0].key: index}) for index in kept]


def at_first(result: xr.Dataset, axes: Sequence[Axis]) -> tuple[xr.Dataset, str]:
    """The result at the first values of these keys, and those values in words."""
    return result.isel({axis.key: 0 for axis in axes}), in_words((axis, 0) for axis in axes)


def longest_first(result: xr.Dataset) -> list[Axis]:
    """The swept keys in the order in which they deserve an axis: numbers first, and long ones."""
    return sorted(axes_of(result), key=lambda axis: (axis.numbers is None, -len(axis.values)))


def curves(
    data: xr.Dataset, name: str, groups: Groups = (("", {}),), where: str = "", marked: bool = False
) -> tuple[list[tuple[xr.Dataset, Look]], str, Legend]:
    """Each group of each variant that has `name`, with its look; then a title and a legend.

    Dashes and markers tell variants apart. Colours tell groups apart, if there are enough of them.
    The legend shows the markers only if `marked`.
    """
    by_group, found = 1 < len(groups) <= len(COLORS), []
    legend: Legend = {}
    if by_group:
        legend = {label: {"color": COLORS[number]} for number, (label, _) in enumerate(groups)}
    names = []
    for index, (variant, part) in enumerate(variants(data)):
        if not has(part, name):
            continue
        look = {"ls": LINES[index % len(LINES)], "marker": MARKERS[index % len(MARKERS)]}
        look |= {"color": GREY if by_group else COLORS[index % len(COLORS)]}
        names.append(variant)
        legend[variant] = look | ({"mfc": "none"} if marked else {"marker": ""})
        for number, (_, at) in enumerate(groups):
            color = COLORS[number] if by_group else look["color"]
            found.append((part.isel(at, missing_dims="ignore"), look | {"color": color}))
    if len(names) == 1:
        del legend[names[0]]
        where = joined(names[0], where)
    if not by_group:
        where = joined(where, groups[0][0] if len(groups) == 1 else f"{len(groups)} ports")
    return found, where, legend


def line(ax: Axes, x: ArrayLike, y: ArrayLike, look: Look, **changes: Any) -> None:
    """A thin line in a curve's colour and dashes, without its markers."""
    thin: Look = {"lw": 1.0, "marker": ""}
    ax.plot(x, y, **look | thin | changes)


def exceedance(ax: Axes, values: ArrayLike, look: Look, bound: float = LEAST_DB) -> Legend:
    """The share of the values that reach each level. Those of no crosstalk are drawn as a bound."""
    levels = np.sort(np.asarray(values))
    levels = levels[~np.isnan(levels)]
    share, real = np.arange(levels.size, 0, -1) / max(levels.size, 1), levels > LEAST_DB
    marker = look["marker"] if real.sum() == 1 else ""
    line(ax, levels[real], share[real], look, drawstyle="steps-pre", marker=marker, ms=3.5)
    if real.all():
        return {}
    ax.plot([bound], [1], **mark("<", look["color"]))
    return {f"under {typeset(f'{bound:g}')} dB": mark("<")}
