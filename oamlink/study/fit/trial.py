"""A bench at one guess of its keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from oamlink.channels.coupling import Coupling
from oamlink.study.link.link import Link
from oamlink.study.link.stages import reception_of
from oamlink.study.scenario import Scenario
from oamlink.transceiver.detect.detection import Reception


@dataclass(frozen=True, eq=False)
class Trial:
    """The `designed` scenario with some `changes`. A part is worked out only when it is asked for.

    So a measurement whose model is no link, such as that of a cell, reads `scenario` and never
    pays for a design. One that was made `near` another has that as its `origin`.
    """

    designed: Scenario
    changes: Mapping[str, Any]
    make_link: Callable[[Mapping[str, Any]], Link]
    origin: Self | None = None

    @cached_property
    def scenario(self) -> Scenario:
        """With the changes."""
        return self.designed.at(self.changes)

    @cached_property
    def link(self) -> Link:
        """The hardware as it was designed, with the changes."""
        return self.make_link(self.changes)

    @cached_property
    def coupling(self) -> Coupling:
        """The link's, which several measurements may share."""
        return self.link.coupling()

    @cached_property
    def receiver(self) -> Reception:
        """The link's coupling with its transceiver."""
        return reception_of(self.link.scenario, self.coupling)

    def near(self, changes: Mapping[str, Any]) -> Self:
        """With nearly the same changes, on this link's grids, whose jumps would spoil a slope."""
        moved = {key: value for key, value in changes.items() if value != self.changes[key]}
        return type(self)(
            self.designed, changes, lambda _: self.link.moved(moved, nearby=True), self
        )

    def further(self, times: float) -> Self:
        """So many times as far from its `origin`; or that itself, if it is no way from it."""
        assert self.origin
        start = self.origin.changes
        moved = {key: value for key, value in self.changes.items() if value != start[key]}
        ends = {key: start[key] + times * (value - start[key]) for key, value in moved.items()}
        return replace(self.origin, changes={**start, **ends}) if ends else self.origin
