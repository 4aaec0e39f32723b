"""A bench with what was measured on it, as a problem of least squares in its free keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import numpy as np

from oamlink.channels.field import Floats
from oamlink.core.errors import InputError
from oamlink.core.workers import Workers
from oamlink.study.fit.least_squares import Problem, Residuals
from oamlink.study.fit.measurements.base import Measurement
from oamlink.study.fit.measurements.kinds import measurements_in
from oamlink.study.fit.trial import Trial
from oamlink.study.link.link import Link
from oamlink.study.scenario import Scenario
from oamlink.study.scenario.axes import number_at
from oamlink.study.scenario.free_keys import FreeKey

USUAL_NOISE_DB = 0.1


@dataclass(frozen=True, eq=False)
class Setting:
    """Known changes to the bench, and the `measurements` that were taken with them.

    Keys were `set` to values, or amounts in SI units were `added` to them.
    """

    measurements: Sequence[Measurement]
    set: Mapping[str, Any] = field(default_factory=dict)
    added: Mapping[str, float] = field(default_factory=dict)
    table: str = "measured"  # of the scenario

    @property
    def names(self) -> list[str]:
        """Of its measurements. Several of one kind, as gratings may be, are numbered from 0."""
        kinds = [one.name for one in self.measurements]
        return [
            f"{self.table}: {kind}"
            + (f" {kinds[:at].count(kind)}" if kinds.count(kind) > 1 else "")
            for at, kind in enumerate(kinds)
        ]

    def changes(self, values: Mapping[str, float], scenario: Scenario) -> dict[str, Any]:
        """To a scenario, where its free keys have these values."""
        before = {key: values.get(key, number_at(scenario, key) or 0.0) for key in self.added}
        return {**values, **self.set} | {k: before[k] + step for k, step in self.added.items()}


def settings_of(scenario: Scenario) -> list[Setting]:
    """What `[measured]` and `[[fit.measurements]]` hold. Their files are read and checked."""
    assert scenario.fit
    calibrated = scenario.fit.calibrated
    first = Setting(measurements_in(scenario, calibrated))
    found = [first] if first.measurements else []
    for index, table in enumerate(scenario.fit.measurements):
        name = f"fit.measurements.{index}"
        changed = scenario.at(table.set).model_copy(update={"measured": table})
        try:
            measurements = measurements_in(changed, calibrated)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if not measurements:
            raise InputError(f"{name} has no readings: give it a matrix, beams, ber or a grating")
        found.append(Setting(measurements, table.set, table.added(scenario), name))
    if not found:
        raise InputError("[fit] has nothing to fit: give measured.matrix, beams, ber or grating")
    return found


@dataclass(frozen=True, eq=False)
class Bench:
    """A scenario as `designed`, its free `keys`, and the `settings` that it was measured in.

    `make_link` gives its link with some changes. `noise_db` is that of one reading, for the kinds
    of measurement where it is not the usual.
    """

    designed: Scenario
    make_link: Callable[[Mapping[str, Any]], Link]
    keys: Sequence[FreeKey]
    settings: Sequence[Setting]
    noise_db: Mapping[str, float] = field(default_factory=dict)
    _latest: dict[bytes, list[Trial]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, scenario: Scenario, workers: Workers) -> Self:
        """That of a scenario with `[fit]`."""

        @cache
        def link() -> Link:  # without the readings, which each change would check anew
            return Link(scenario, scenario.fitted_entry.name, workers).moved({"measured": None})

        settings = settings_of(scenario)
        return cls(scenario, lambda changes: link().moved(changes), scenario.free_keys, settings)

    @property
    def measurements(self) -> list[Measurement]:
        """Those of all its settings, in the order of the residuals."""
        return [one for setting in self.settings for one in setting.measurements]

    @property
    def problem(self) -> Problem:
        """The misses of all measurements, each over its noise."""
        return Problem(lambda x: self._residuals(self.trials(x)), self._near)

    @property
    def given(self) -> Floats:
        """Each free key's value in the scenario; NaN where it has none."""
        return np.array([number_at(self.designed, one.key) for one in self.keys], float)

    def values(self, x: Floats) -> dict[str, float]:
        """The free keys at a point of the unit cube."""
        return {one.key: one.value(share) for one, share in zip(self.keys, x, strict=True)}

    def shares(self, values: Floats) -> Floats:
        """The inverse of `values`."""
        return np.array([one.share(value) for one, value in zip(self.keys, values, strict=True)])

    def trial(self, changes: Mapping[str, Any]) -> Trial:
        """The bench with these changes."""
        return Trial(self.designed, changes, self.make_link)

    def trials(self, x: Floats) -> list[Trial]:
        """The bench in each setting. The latest are kept, since slopes are then taken there."""
        if x.tobytes() not in self._latest:
            self._latest.clear()
            self._latest[x.tobytes()] = [self.trial(one) for one in self._changes(x)]
        return self._latest[x.tobytes()]

    def misses_db(self, trials: Sequence[Trial]) -> list[Floats]:
        """Those of each measurement, given a trial for each setting."""
        return [
            one.misses_db(trial)
            for setting, trial in zip(self.settings, trials, strict=True)
            for one in setting.measurements
        ]

    def noise_of(self, measurement: Measurement) -> float:
        """That of one of its readings, in dB."""
        return self.noise_db.get(measurement.name, USUAL_NOISE_DB)

    def _changes(self, x: Floats) -> list[dict[str, Any]]:
        return [setting.changes(self.values(x), self.designed) for setting in self.settings]

    def _residuals(self, trials: Sequence[Trial]) -> Floats:
        misses = zip(self.misses_db(trials), self.measurements, strict=True)
        return np.concatenate([missed / self.noise_of(one) for missed, one in misses])

    def _near(self, x: Floats) -> Residuals:
        trials = self.trials(x)
        return lambda at: self._residuals(list(map(Trial.near, trials, self._changes(at))))
