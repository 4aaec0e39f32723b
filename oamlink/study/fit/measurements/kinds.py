"""Every kind of measurement, and those that a scenario gives."""

from oamlink.study.fit.measurements.amplitudes import ComplexMatrix
from oamlink.study.fit.measurements.base import Measurement
from oamlink.study.fit.measurements.beams import Beams
from oamlink.study.fit.measurements.crosstalk import Crosstalk
from oamlink.study.fit.measurements.curves import BerCurves
from oamlink.study.fit.measurements.gratings import GratingOrders
from oamlink.study.fit.measurements.powers import PowerMatrix
from oamlink.study.scenario import Scenario

KINDS: tuple[type[Measurement], ...] = (
    PowerMatrix,
    ComplexMatrix,
    Crosstalk,
    Beams,
    BerCurves,
    GratingOrders,
)


def measurements_in(scenario: Scenario, calibrated: bool) -> list[Measurement]:
    """All that its table `measured` gives."""
    return [one for kind in KINDS for one in kind.read(scenario, calibrated)]
