"""What the verdict says of a fit."""

import numpy as np
import xarray as xr

from oamlink.study.scenario import Scenario
from oamlink.study.scenario.free_keys import FreeKey
from oamlink.study.selection import settings_of

_MOST_RIVALS = 3


def fit_remarks(result: xr.Dataset) -> list[str]:
    """Whether the model fits, which fault costs most, and what the data leave open."""
    if "fit_value" not in result or "fit_key" not in result.dims:
        return []
    keys, miss = free_keys_of(result), result["fit_miss_db"].item()
    if not result["fit_is_good"].item():
        return [
            f"Nothing fits: at best the readings are missed by {miss:.2f} dB RMS, which is more "
            "than their noise. Do not trust the values. The bench has a fault that [fit] does not "
            "name, a range is too narrow, or the readings are noisier: give fit.noise if so.",
            *_at_bounds(result, keys),
        ]
    return [
        *_quality(result, miss),
        *_worst_fault(result, keys),
        *_link_ranges(result),
        *_at_bounds(result, keys),
        *_left_open(result, keys),
        *_rivals(result, keys),
        *_advice(result),
    ]


def free_keys_of(result: xr.Dataset) -> list[FreeKey]:
    """The keys of `[fit]` that `result` still has, with their ranges."""
    ranges = settings_of(result)["fit"]
    return [FreeKey.of(Scenario, key, ranges[key]) for key in result["fit_key"].values.tolist()]


def ranking(result: xr.Dataset) -> list[int]:
    """The fitted keys by what mending each would gain, most first."""
    gains = result[ranked_by(result)[0]].fillna(0).values
    return sorted(range(len(gains)), key=lambda key: -gains[key])


def ranked_by(result: xr.Dataset) -> tuple[str, str]:
    """The first gain that every key has: its variable, and its figure in words."""
    gains = {"fit_launch_gain_db": "launch power", "fit_crosstalk_gain_db": "crosstalk"}
    known = (one for one in gains.items() if one[0] in result and np.isfinite(result[one[0]]).all())
    return next(known, ("fit_loss_gain_db", "loss"))


def _quality(result: xr.Dataset, miss: float) -> list[str]:
    if result["fit_freedom"].item() >= 3:
        return [f"The fitted link gives the readings to {miss:.2f} dB RMS."]
    assumed = "" if "noise" in settings_of(result)["fit"] else " Their noise is taken as 0.1 dB."
    return [f"There are too few readings for so many keys to show that the fit is right.{assumed}"]


def _worst_fault(result: xr.Dataset, keys: list[FreeKey]) -> list[str]:
    (name, figure), index = ranked_by(result), ranking(result)[0]
    gain = result[name].values[index]
    if gain < 0.005:
        return []
    return [f"Mending {keys[index].key} would gain most: {gain:.2f} dB of {figure}."]


def _link_ranges(result: xr.Dataset) -> list[str]:
    if "fit_link_loss_db" not in result:
        return []
    _, low, high = result["fit_link_loss_db"].values
    line = f"Within the intervals, the worst port loses {low:.2f} to {high:.2f} dB"
    if "fit_link_ber" in result:
        launch, (_, least, most) = (
            result["fit_link_launch_dbm"].values[0],
            result["fit_link_ber"].values,
        )
        line += f", and its BER at a launch of {launch:.1f} dBm is {least:.1e} to {most:.1e}"
    return [f"{line}."]


def _at_bounds(result: xr.Dataset, keys: list[FreeKey]) -> list[str]:
    is_pinned = result["fit_is_at_bound"] & ~result["fit_is_unseen"] & (result["fit_group"] < 0)
    return [
        f"{one.key} sits at the end of its range, {one.shown(value)}: if it could lie beyond, "
        "widen the range."
        for one, value, pinned in zip(keys, result["fit_value"].values, is_pinned, strict=True)
        if pinned
    ]


def _left_open(result: xr.Dataset, keys: list[FreeKey]) -> list[str]:
    names, groups = np.array([one.key for one in keys]), result["fit_group"].values
    unseen = names[result["fit_is_unseen"].values]
    lines = [f"The readings hardly depend on {', '.join(unseen)}."] if unseen.size else []
    for number in np.unique(groups[groups >= 0]):
        first, *others = names[groups == number]
        rest = " and ".join(filter(None, [", ".join(others[:-1]), *others[-1:]])) or "the others"
        lines.append(f"The readings cannot tell {first} from {rest}: one makes up for another.")
    return lines


def _rivals(result: xr.Dataset, keys: list[FreeKey]) -> list[str]:
    """Each by the keys in which it differs most from the best, for the width of their intervals."""
    if "fit_rival" not in result:
        return []
    best, rivals = result["fit_value"].values, result["fit_rival"].values
    widths = (result["fit_value_high"] - result["fit_value_low"]).values
    shares = np.abs(rivals - best) / np.maximum(widths, np.finfo(float).tiny)
    shown = [
        ", ".join(
            f"{keys[index].key} = {keys[index].shown(rival[index])}"
            for index in np.flatnonzero(own >= min(1 / 3, own.max()))
        )
        for rival, own in zip(rivals[:_MOST_RIVALS], shares, strict=False)
    ]
    more = f"; and {len(rivals) - len(shown)} more" if len(rivals) > len(shown) else ""
    return [f"Other benches fit as well, and the intervals span them: {'; or '.join(shown)}{more}."]


def _advice(result: xr.Dataset) -> list[str]:
    if "fit_advice" not in result:
        return []
    if not (advice := result["fit_advice"].item()):
        return [
            "No repeat of these readings would settle that: measure another kind, such as beams, "
            "or fit fewer keys."
        ]
    some = "them" if result["fit_advice_share"].item() == 1 else "some of them"
    return [f"To tell {some} apart, measure {advice}."]
