"""The link on sampled waveforms, where each realisation is judged by its own counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oamlink.core.variables import Variables
from oamlink.core.workers import Workers
from oamlink.transceiver import waveform
from oamlink.transceiver.ber.coding import coded_errors
from oamlink.transceiver.ber.count import StoppingRules
from oamlink.transceiver.ber.metrics import q_factor_db
from oamlink.transceiver.ber.monte_carlo import generator
from oamlink.transceiver.detect.counted import CountedBer
from oamlink.transceiver.detect.model import (
    ALL,
    CURVE,
    Assessment,
    count_variables,
    finite,
)
from oamlink.transceiver.detect.search import ThresholdSearch
from oamlink.transceiver.detect.symbols import SymbolModel
from oamlink.transceiver.settings import BerSettings
from oamlink.transceiver.symbols.dispersion import Echoes
from oamlink.transceiver.symbols.modem import Complexes, Floats, Integers

# A count in the search aims at `_ERRORS` errors over all realisations, which fixes a crossing to
# about 0.03 dB, within `_MOST_BITS`. Each realisation gets at least `_LEAST_ERRORS` (0.15 dB).
_ERRORS, _LEAST_ERRORS, _MOST_BITS = 2000, 30, 2 * 10**6
_FRAME_DATA = 14_000  # symbols; the shortest frame holds these, so fewer would save no time
_LEAST_FRAMES = 16  # in all, since the carrier's phase and its slips differ from frame to frame


@dataclass(frozen=True)
class WaveformModel(SymbolModel):
    """A coupling with coherent transceivers whose verdicts rest on counted waveforms."""

    def hearing(self, echoes: Echoes | None) -> Self:
        """Give the same model an impulse response, which its waveforms then meet."""
        return replace(self, channel=replace(self.channel, echoes=echoes))

    @property
    def payload(self) -> float:
        """The share of the symbols that are not pilots."""
        spacing = self.transceiver.waveform_or_default.pilot_spacing
        return 1.0 if self.modem.differential else 1 - 1 / spacing

    def count(
        self, launch_dbm: Floats, settings: BerSettings, rng: np.random.Generator
    ) -> dict[str, Any]:
        """Measure each port's errors, EVM and GMI. With no bits to count, one frame is sent."""
        rules = StoppingRules(settings.bits or _FRAME_DATA * self.modem.bits, settings.errors)
        run = waveform.run(self.channel, self.noise(launch_dbm), rules, rng)
        quality = {"evm": run.evm, "gmi": np.maximum(run.gmi, 0)}
        return count_variables(run.count) | quality if settings.bits else quality

    def quality(self, launches: Floats, seed: int) -> Iterator[dict[str, Floats]]:
        """Give nothing, since each count measures it."""
        return ({} for _ in launches)

    def coded_errors(
        self, launch_dbm: Floats, settings: BerSettings, rng: np.random.Generator
    ) -> Integers:
        """Count each port's wrong message bits, after decoding what the waveforms delivered."""
        noise, bits = self.noise(launch_dbm), settings.coded_bits
        codewords = waveform.codewords(self.channel, noise, bits, rng)
        return coded_errors(codewords, bits, settings.engine)

    def constellation(self, launch_dbm: Floats, seed: int) -> Complexes:
        """Recover some symbols `[port, time]` of the first realisation."""
        rng, noise = np.random.default_rng(seed), self.noise(launch_dbm)
        return waveform.run(self.channel, noise, StoppingRules(1), rng).symbols

    def assess(self, ber: BerSettings, seed: int, workers: Workers) -> Assessment:
        """Search each realisation's waveforms for the threshold, and for a floor."""
        target, bits = self._effort(ber)
        jobs = (
            (self.realization(index), bits, generator([seed, index, 1]), target)
            for index in range(self.realizations)
        )
        noises, records = zip(*workers.map(_search, jobs, "thresholds on waveforms"), strict=True)
        needed = self.launch_dbm(np.array(noises))
        counted = CountedBer(self, needed, list(records))
        launch = needed[0]
        if self.realizations > 1:
            counted = self._with_deep_fades(counted, seed, workers)
            launch = self.launch_for_mean(counted.ber)
        ideal = self.launch_for_mean(self.ideal_ber)
        comparable = np.isfinite(launch) & np.isfinite(ideal)
        penalty = np.subtract(launch, ideal, np.full(self.ports, np.nan), where=comparable)
        variables: dict[str, Any] = {
            "waveform_penalty_db": ("port", penalty),
            "roll_off": self.transceiver.waveform_or_default.pulse_roll_off,
        }
        if self.channel.echoes and self.transceiver.equalizer == "adaptive":
            variables["equalizer_taps"] = self.transceiver.taps
        if target > self.threshold:
            variables["extrapolated_from_ber"] = target
        return _CountedAssessment(needed, launch, counted.ber, variables, counted=counted)

    def _rates_by_equalizer(self, result: Variables) -> Variables:
        """Give none: the other equaliser's waveforms were not counted."""
        return {}

    def _effort(self, settings: BerSettings) -> tuple[float, int]:
        """Choose the BER that the search counts at, and the bits of each of its counts."""
        count = self.realizations
        countable = min(1e-5 * count, 1e-4, _LEAST_ERRORS * count / max(settings.bits, 1))
        target = max(self.threshold, countable)
        shared = min(_ERRORS / target, _MOST_BITS) / count
        in_frames = math.ceil(_LEAST_FRAMES / count) * _FRAME_DATA * self.modem.bits
        return target, int(max(shared, _LEAST_ERRORS / target, in_frames))

    def _with_deep_fades(self, counted: CountedBer, seed: int, workers: Workers) -> CountedBer:
        """Count again, at the power found for the mean BER, in the fades that carry that mean."""
        launch = self.launch_for_mean(counted.ber)
        deep = counted.needed_dbm > launch
        indices = np.flatnonzero(deep.any(axis=1))
        noise = self.noise(np.where(np.isfinite(launch), launch, 0))
        jobs = ((self.realization(i), noise, deep[i], (seed, i, 2)) for i in indices)
        records = list(counted.records)
        for index, more in zip(indices, workers.map(_count_frame, jobs, "deep fades"), strict=True):
            records[index] = records[index] + more
        return replace(counted, records=records)


@dataclass(frozen=True)
class _CountedAssessment(Assessment):
    counted: CountedBer = field(kw_only=True)

    def with_curves(self, curves: dict[str, Floats], launches: Floats) -> Self:
        counted, model = self.counted, self.counted.model
        # Under fading the curves are means, which say nothing of any one realisation.
        if model.realizations == 1 and "errors" in curves:
            counts = np.array([model.noise(launches), curves["errors"], curves["bits"]])
            counted = replace(counted, records=[[*counted.records[0], *counts.transpose(2, 0, 1)]])
        variables = self.variables | _judged_curves(curves, launches, counted)
        return replace(self, ber=counted.ber, variables=variables, counted=counted)


def _judged_curves(curves: dict[str, Floats], launches: Floats, counted: CountedBer) -> Variables:
    """Give the Q factor of the BER that verdicts rest on, and widen the intervals to hold it."""
    mean = np.stack([counted.ber(launch, ALL).mean(axis=0) for launch in launches.T], axis=1)
    shown = np.where(mean >= counted.least_ber[:, None], mean, np.nan)
    variables: Variables = {"q_db": (CURVE, finite(q_factor_db(shown)))}
    if counted.model.realizations > 1 and "errors" in curves:
        # A curve's count visits only the first realisations, and may miss the worst fades.
        variables["counted_low"] = CURVE, np.minimum(curves["counted_low"], mean)
        variables["counted_high"] = CURVE, np.maximum(curves["counted_high"], mean)
    return variables


def _search(
    model: SymbolModel, bits: int, rng: np.random.Generator, target: float
) -> tuple[Floats, list[Floats]]:
    return ThresholdSearch(model, bits, rng).run(target)


def _count_frame(
    model: SymbolModel, noise: Floats, ports: NDArray[np.bool_], seed: tuple[int, ...]
) -> list[Floats]:
    search = ThresholdSearch(model, _FRAME_DATA * model.modem.bits, generator(seed))
    search.count(noise, ports, model.threshold)
    return search.record
