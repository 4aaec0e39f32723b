"""What every kind of measurement promises to a fit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from oamlink.channels.field import Floats
from oamlink.core.variables import Variables
from oamlink.study.fit.trial import Trial
from oamlink.study.scenario import Scenario


class Measurement(ABC):
    """Readings, and how far a trial is from giving them.

    It settles by itself what only the instruments add, such as the fibres' losses.
    """

    name: ClassVar[str]  # in words
    most_noise_db: ClassVar[float] = 0.5  # RMS: beyond this nothing fits, unless noise is given
    takes_given_noise: ClassVar[bool] = True  # whether `fit.noise` speaks of its readings

    @classmethod
    @abstractmethod
    def read(cls, scenario: Scenario, calibrated: bool) -> Iterator[Self]:
        """Those of this kind in the scenario's `measured`, checked against the rest of it."""

    @abstractmethod
    def misses_db(self, trial: Trial) -> Floats:
        """By how much each reading is missed, in dB, or on a scale with as much noise."""

    @abstractmethod
    def repeated(self, trial: Trial) -> Self:
        """What the same instruments would read on this bench, without noise."""

    @property
    @abstractmethod
    def freedom(self) -> float:
        """The number of readings, less those that go to the instruments' unknowns."""

    @classmethod
    def compared(cls, every: Sequence[tuple[Self, Trial, Trial]]) -> Variables:
        """For the result: all readings of this kind, beside their designed and fitted trials'.

        A kind needs none if the run sets it beside the link anyway, as it does a matrix.
        """
        return {}

    def redundancy(self, misses_db: Floats) -> float:
        """How many of these misses are alike, and so tell no more than one does."""
        return 1.0
