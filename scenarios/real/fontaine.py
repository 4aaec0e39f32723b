"""The 210 modes of Fontaine et al., Nat. Commun. 10, 1865 (2019), at second hand.

Their masks are not to be had, so those of `sorter` stand in, on their modulator: 0.49 dB for each
reflection, and square pixels. This takes five minutes.
"""

from collections.abc import Iterator

import numpy as np

import oamlink
from oamlink.channels.field import Complex
from oamlink.scenarios.real import Row

MODULATOR = {"loss": "0.49 dB", "blur": "0 um"}
MEASURED = {"mean loss": "5.8 to 6.3", "spread": "8.7", "mean crosstalk": "-7.2"}


def figures_db(h: Complex) -> list[float]:
    """The mean loss and the spread of the singular values of `h[rx, tx]`, and its crosstalk."""
    singular, power = np.linalg.svd(h, compute_uv=False) ** 2, np.abs(h) ** 2
    crosstalk = np.mean(power.sum(axis=1) / power.diagonal() - 1)
    return list(10 * np.log10([1 / singular.mean(), singular[0] / singular[-1], crosstalk]))


def rows(sorter: oamlink.Scenario | str = "sorter") -> Iterator[Row]:
    """For one end of this scenario."""
    link = oamlink.Link(sorter, "one end").replace({"compare.0.modulator": MODULATOR})
    for (name, measured), value in zip(MEASURED.items(), figures_db(link.h()[0]), strict=True):
        yield Row(f"{name} (dB)", measured, value)
