"""A commercial 200G transponder, back to back, from alibaba/alibaba-cloud-transport-system.

That repository is under the Apache licence 2.0. It gives 69 GBd. QPSK on both polarisations, and a
reference bandwidth of 12.5 GHz, are assumed.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

from oamlink import exact_ber
from oamlink.channels.field import Floats
from oamlink.scenarios.real import Row
from oamlink.transceiver.ber.metrics import q_factor_db

OSNR_DB = np.array([12.8, 15.02, 16.99, 18.98, 20.97, 22.94, 24.88])
BER = np.array([3.7e-2, 1.12e-2, 2.49e-3, 3.16e-4, 2.22e-5, 9.9e-7, 5.3e-8])
SEEN, UNSEEN = slice(0, None, 2), slice(1, None, 2)


def misses_db(penalty_db: float = 0.0, ceiling_db: float = np.inf) -> Floats:
    """The predicted Q factor less the measured one. The ceiling is `transmitter_snr`."""
    snr_db = OSNR_DB + 10 * np.log10(12.5 / 69) - penalty_db
    snr_db = -10 * np.log10(10 ** (-snr_db / 10) + 10 ** (-ceiling_db / 10))
    return np.asarray(q_factor_db(exact_ber(np.eye(1), snr_db=snr_db)[:, 0]) - q_factor_db(BER))


def rows() -> Iterator[Row]:
    """The fit sees every second point, and is judged on those between them."""
    penalty, ceiling = least_squares(lambda both: misses_db(*both)[SEEN], [0.0, 20.0]).x
    ideal, fitted = misses_db()[UNSEEN], misses_db(penalty, ceiling)[UNSEEN]
    for ber, before, after in zip(BER[UNSEEN], ideal, fitted, strict=True):
        q_db = float(q_factor_db(ber))
        yield Row(f"Q at a BER of {ber:.2g} (dB)", f"{q_db:.2f}", q_db + before, q_db + after)
    yield Row("ceiling of the SNR (dB)", "", np.inf, ceiling)
