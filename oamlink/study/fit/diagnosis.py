"""The whole fit of a scenario: the values, how sure they are, and what each fault costs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oamlink.channels.field import Floats
from oamlink.core.cache import cached
from oamlink.core.threads import one_blas_thread
from oamlink.core.variables import Variables
from oamlink.core.workers import Workers
from oamlink.study.fit.advice import advice
from oamlink.study.fit.bench import Bench
from oamlink.study.fit.carried import link_ranges
from oamlink.study.fit.intervals import Region
from oamlink.study.fit.least_squares import Point, distinct, minima
from oamlink.study.fit.mending import gains
from oamlink.study.fit.noise import Scatter, scatters, weighed
from oamlink.study.fit.standing import as_it_stands
from oamlink.study.fit.trial import Trial
from oamlink.study.scenario import Scenario

_SURELY_LEAST = 5  # descents that end at one cost, even if that is too high to fit
_AT_BOUND = 1e-3  # of a range


def fitted_scenario(scenario: Scenario, workers: Workers) -> tuple[Scenario, Variables]:
    """The ordinary scenario of the bench that `[fit]` finds, and all that it says of that."""
    keys = scenario.free_keys
    as_it_stands(scenario, {one.key: one.value(0.7) for one in keys})  # refused before any work
    with one_blas_thread():
        found = diagnose(scenario, scenario.files, workers)
    values = {one.key: one.written(at) for one, at in zip(keys, found["fit_value"][1], strict=True)}
    return as_it_stands(scenario, values), found


@cached
def diagnose(scenario: Scenario, files: Sequence[Path], workers: Workers) -> Variables:
    """What `[fit]` finds. The scenario's `files` are named for the cache's sake."""
    fit, bench = scenario.fit, Bench.of(scenario, workers)
    assert fit

    def repeats(point: Point) -> float:
        """With no reading to spare, many places may fit exactly, and each start may find one."""
        kinds = scatters(bench, point, fit.noise).values()
        if not all(one.is_noise for one in kinds):
            return _SURELY_LEAST
        return 2 if sum(one.freedom for one in kinds) > 0.5 else np.inf

    guess = np.nan_to_num(bench.shares(bench.given), nan=0.5)
    zero = bench.shares(np.nan_to_num(bench.given))
    with workers.progress("Fit", fit.starts) as advance:
        found = minima(bench.problem, guess, zero, fit.starts, scenario.seed, repeats, advance)
    bench, found = _weighed_by_noise(bench, found, fit.noise)
    noises = scatters(bench, found[0], fit.noise).values()
    with workers.progress("Intervals", len(guess)) as advance:
        region = Region.around(bench.problem, found, max(one.allowed for one in noises), advance)
    variables = _of_keys(bench, region) | _of_misses(bench, region.best, list(noises))
    if variables["fit_is_good"]:
        variables |= advice(bench, region) | link_ranges(bench, region)
    return variables | gains(bench, region.best.x)


def _weighed_by_noise(
    bench: Bench, found: list[Point], given_db: float | None
) -> tuple[Bench, list[Point]]:
    """Each kind's noise shows in its misses. New weights move the minima, and so the misses."""
    kinds = {one.name for one in bench.measurements}
    for _ in range(1 if len(kinds) == 1 else 2):
        bench = weighed(bench, scatters(bench, found[0], given_db))
        hopeful = (point for point in found if point.cost < 5 * found[0].cost + 50)
        found = distinct([bench.problem.descend(point.x) for point in hopeful])
    return bench, found


def _of_keys(bench: Bench, region: Region) -> Variables:
    def values(x: Floats) -> list[float]:
        return list(bench.values(x).values())

    best, groups = region.best, np.full(len(bench.keys), -1)
    for number, group in enumerate(region.traded):
        groups[group] = number
    others = {"rival": region.rivals, "alternative": region.alternatives}
    return {
        "fit_key": np.array([one.key for one in bench.keys]),
        "fit_value": ("fit_key", np.array(values(best.x))),
        "fit_value_low": ("fit_key", np.array(values(region.low))),
        "fit_value_high": ("fit_key", np.array(values(region.high))),
        "fit_designed": ("fit_key", bench.given),
        "fit_is_at_bound": ("fit_key", np.abs(best.x - 0.5) > 0.5 - _AT_BOUND),
        "fit_is_unseen": ("fit_key", np.isin(range(len(groups)), region.unseen)),
        "fit_group": ("fit_key", groups),
    } | {
        f"fit_{name}": ((name, "fit_key"), np.array([values(point.x) for point in points]))
        for name, points in others.items()
        if points
    }


def _of_misses(bench: Bench, best: Point, noises: list[Scatter]) -> Variables:
    """Of the kind that is missed most, and of each measurement before the fit and after it."""
    names = [name for setting in bench.settings for name in setting.names]
    as_designed = [bench.trial(one.changes({}, bench.designed)) for one in bench.settings]
    as_fitted = bench.trials(best.x)
    readings = np.array([max(one.freedom, 1) for one in bench.measurements])
    before, after = (
        np.sqrt([missed @ missed for missed in bench.misses_db(trials)] / readings)
        for trials in (as_designed, as_fitted)
    )
    return {
        "fit_is_good": all(one.is_noise for one in noises),
        "fit_miss_db": max(one.rms_db for one in noises),
        "fit_freedom": sum(one.freedom for one in noises),
        "measurement": np.array(names),
        "measurement_designed_db": ("measurement", before),
        "measurement_fitted_db": ("measurement", after),
    } | _of_readings(bench, as_designed, as_fitted)


def _of_readings(bench: Bench, designed: list[Trial], fitted: list[Trial]) -> Variables:
    """What each kind of measurement shows of itself, given two trials for each setting."""
    kinds = defaultdict(list)
    for setting, before, after in zip(bench.settings, designed, fitted, strict=True):
        for one in setting.measurements:
            kinds[type(one)].append((one, before, after))
    found: Variables = {}
    for kind, every in kinds.items():
        found |= kind.compared(every)
    return found
