"""Published measurements, each beside what oamlink predicts of it.

python -m oamlink.scenarios.real [CASE ...]
"""

from typing import NamedTuple


class Row(NamedTuple):
    """One figure as `measured`, as `predicted` with nothing fitted, and after any fit."""

    figure: str
    measured: str
    predicted: float
    fitted: float | None = None
