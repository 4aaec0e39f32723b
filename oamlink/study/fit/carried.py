"""What the intervals of a fit mean for the link: the range of its figures over all that fits."""

from contextlib import suppress

import numpy as np

from oamlink.channels.field import Floats
from oamlink.core.errors import InputError
from oamlink.core.variables import Variables
from oamlink.study.fit.bench import Bench
from oamlink.study.fit.intervals import Region
from oamlink.study.fit.mending import worst_port
from oamlink.study.fit.trial import Trial

BOUNDS = ("value", "low", "high")


def link_ranges(bench: Bench, region: Region) -> Variables:
    """The worst port's figures at the best point, and their least and greatest in the region.

    The BER is that at the launch power with which the best link just meets the threshold. The
    region is tried at the ends of each key's interval, and where those say that it is worst.
    """
    best = bench.trial(bench.values(region.best.x))
    launch = worst_port(best).get("launch", np.nan)
    found = {region.best.x.tobytes(): _figures(best, launch)}

    def try_at(points: list[Floats]) -> None:
        for x in (x for x in points if x.tobytes() not in found):
            with suppress(InputError):
                found[x.tobytes()] = _figures(bench.trial(bench.values(x)), launch)

    try_at([point.x for point in region.outermost])
    name = "launch_dbm" if np.isfinite(launch) else "loss_db"
    places, levels = (
        np.array([*map(np.frombuffer, found)]),
        np.array([f[name] for f in found.values()]),
    )
    if np.isfinite(levels).all():
        slopes = np.linalg.lstsq(places - places[0], levels - levels[0], rcond=1e-6)[0]
        try_at(region.furthest_along(bench.problem, slopes))
    first, *_ = every = list(found.values())
    columns = {name: np.array([one[name] for one in every]) for name in first}
    return {"fit_bound": np.array(BOUNDS)} | {
        f"fit_link_{name}": ("fit_bound", np.array([values[0], values.min(), values.max()]))
        for name, values in columns.items()
    }


def _figures(trial: Trial, launch: float) -> dict[str, float]:
    worst = worst_port(trial)
    figures = {"loss_db": worst["loss"], "crosstalk_db": worst["crosstalk"]}
    if np.isfinite(launch):
        ber = trial.receiver.model.ideal_ber(launch).max()
        figures |= {"launch_dbm": worst["launch"], "ber": ber}
    return {name: float(value) for name, value in figures.items()}
