"""Each realisation's BER at any power, from the few powers at which its waveforms were counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from oamlink.transceiver.ber.intervals import count_interval
from oamlink.transceiver.detect.model import ALL, PortMask
from oamlink.transceiver.detect.search import inverse_q_squared
from oamlink.transceiver.detect.symbols import SymbolModel
from oamlink.transceiver.symbols.modem import Floats

_SURE_ERRORS = 100  # a count of fewer, beside larger ones, only keeps the BER within its interval


@dataclass(frozen=True)
class CountedBer:
    """The exact BER of ideal symbols, corrected so that it agrees with every count.

    The correction is the excess of the counted 1 / Q^2 over the ideal one. It is interpolated in
    the noise, down to the count at unlimited power, so a floor holds at every power.
    `records[realization]` lists the counts, each as (noise, errors, bits) of every port.
    """

    model: SymbolModel
    needed_dbm: Floats
    records: list[list[Floats]]

    def ber(self, launch_dbm: ArrayLike, ports: PortMask = ALL) -> Floats:
        """Estimate the BER `[realization, port]` of the chosen ports."""
        launch = np.broadcast_to(launch_dbm, self.needed_dbm.shape)
        noise, chosen = self.model.noise(launch), np.arange(self.model.ports)[ports]
        excess = [
            [np.interp(noise[index, port], *tables[port]) for port in chosen]
            for index, tables in enumerate(self._excess)
        ]
        total = inverse_q_squared(self.model.ideal_ber(launch, ports)) + excess
        ber, threshold = ndtr(-(np.maximum(total, 1e-4) ** -0.5)), self.model.threshold
        # Counts scatter, but a port must meet the threshold just where the search says it does.
        meets = (launch >= self.needed_dbm)[:, ports]
        passing, failing = np.minimum(ber, threshold), np.maximum(ber, 1.001 * threshold)
        return np.asarray(np.where(meets, passing, failing))

    @property
    def least_ber(self) -> Floats:
        """For each port, the BER of one error in all its counts. They can show none lower."""
        bits = np.sum([bits for record in self.records for _, _, bits in record], axis=0)
        return np.asarray(1 / bits)

    @cached_property
    def _excess(self) -> list[list[tuple[Floats, Floats]]]:
        """For each realisation and port: the counted noises, ascending, and the excess at each."""
        tables = []
        for index, record in enumerate(self.records):
            noise, errors, bits = np.array(record).transpose(1, 0, 2)
            repeated = self.model.realization(np.full(len(noise), index))
            ideal = inverse_q_squared(repeated.ideal_ber(repeated.launch_dbm(noise)))
            ports = zip(noise.T, ideal.T, errors.T, bits.T, strict=True)
            tables.append([_table(*port) for port in ports])
        return tables


def _table(noise: Floats, ideal: Floats, errors: Floats, bits: Floats) -> tuple[Floats, Floats]:
    """One port's counted noises, ascending, and the excess at each over the `ideal` 1 / Q^2."""
    order = np.flatnonzero(bits)[np.argsort(noise[bits > 0])]
    noise, ideal, errors, bits = (values[order] for values in (noise, ideal, errors, bits))
    excess = np.zeros(len(noise))
    if errors.any():
        sure = errors >= min(_SURE_ERRORS, errors.max() / 2)
        counted = inverse_q_squared(errors / bits) - ideal
        excess = np.interp(noise, noise[sure], counted[sure])
        # A count that beat the ideal must not be ever further ahead as the noise vanishes.
        ahead = (excess < 0) & (noise < noise[sure][0])
        excess[ahead] *= noise[ahead] / noise[sure][0]
    low, high = (inverse_q_squared(limit) - ideal for limit in count_interval(errors, bits, 1))
    return noise, excess.clip(np.where(errors > 0, low, -np.inf), high)
