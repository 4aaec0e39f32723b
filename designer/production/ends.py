"""Devices as a fab makes them, and the links between them: the one loop over random draws."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from oamlink.channels.multiplexer import Multiplexer
from oamlink.channels.multiplexer.as_built import shown_design
from oamlink.channels.multiplexer.device import Device, Source
from oamlink.channels.settings import Optics
from oamlink.channels.settings.modulator import Display
from oamlink.channels.train import beams
from oamlink.channels.train.results import combine, coupled, usual_draws
from oamlink.channels.train.sampling import Sampling
from oamlink.channels.train.train import Train
from oamlink.core.cache import cached
from oamlink.core.errors import InputError, suggest
from oamlink.core.variables import Variables
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.fab.fabrication import FabricationModel
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.fullwave.limits import check_model, usual_model
from oamlink.designer.fullwave.multiplexer import full_wave
from oamlink.designer.production.corrected import SampledDevices, SolvedDevices
from oamlink.designer.surface.describe import describe
from oamlink.designer.surface.metasurface import Metasurface
from oamlink.designer.surface.record import Design

Maker = Callable[[np.random.Generator], Device]
_MODELS = ("auto", "full-wave", "sampled", "local")
_STREAM = 0xFAB  # keeps these draws apart from the air's, which has the same seed
_CHUNK = 10  # links between two entries of the cache


class Product(ABC):
    """One end of a link before it is made: one fixed device, or a design for many."""

    @abstractmethod
    def maker(self, wavelength: float, errors: Fabrication, workers: Workers = SERIAL) -> Maker:
        """A function that makes one device from a random generator."""

    @property
    def has_errors(self) -> bool:
        """Whether errors of fabrication act on it."""
        return False

    def summary(self, workers: Workers) -> Variables:
        """Its numbers for every point of a sweep."""
        return {}

    def describe(self, workers: Workers) -> Variables:
        """Its arrays for the report's pictures."""
        return {}


@dataclass(frozen=True, eq=False)
class Fixed(Product):
    """One device, which is always the same."""

    device: Device

    def maker(self, wavelength: float, errors: Fabrication, workers: Workers = SERIAL) -> Maker:
        return lambda generator: self.device


@dataclass(frozen=True, eq=False)
class Fabricated(Product):
    """A metasurface, of which each device has errors of its own.

    `asked` is the value of `metasurface.model`.
    """

    surface: Metasurface
    asked: str = "auto"

    def __post_init__(self) -> None:
        surface = self.surface
        if self.asked not in _MODELS:
            raise InputError(f"there is no model '{self.asked}': {suggest(self.asked, _MODELS)}")
        if surface.atoms:
            check_model(self.asked, surface.catalog.cell, surface.wavelength, self._sites)

    @property
    def _sites(self) -> int:
        return math.prod(self.surface.shape[1:])

    @property
    def model(self) -> str:
        """What judges its atoms: "local", "full-wave" or "sampled". Without atoms it is local."""
        surface = self.surface
        if not surface.atoms or self.asked != "auto":
            return self.asked if surface.atoms else "local"
        crossings = surface.planes * len(surface.ports)
        return usual_model(surface.catalog.cell, surface.wavelength, self._sites, crossings)

    def maker(self, wavelength: float, errors: Fabrication, workers: Workers = SERIAL) -> Maker:
        if self.model == "full-wave" and errors.is_perfect:
            solved = full_wave(self.surface, wavelength, workers)
            return lambda generator: solved
        fab = FabricationModel(self.surface, wavelength, errors, workers)
        if self.model == "local":
            return fab.draw
        return SolvedDevices(fab).draw if self.model == "full-wave" else SampledDevices(fab).draw

    @property
    def has_errors(self) -> bool:
        return self.surface.atoms is not None

    def summary(self, workers: Workers) -> Variables:
        return self.surface.summary(workers) if isinstance(self.surface, Design) else {}

    def describe(self, workers: Workers) -> Variables:
        return describe(self.surface, workers)


@dataclass(frozen=True, eq=False)
class Production:
    """A product's devices at one wavelength, each with `errors` of its own or on a `display`."""

    product: Product
    wavelength: float
    errors: Fabrication
    seed: int
    workers: Workers = SERIAL
    display: Display | None = None

    @cached_property
    def make(self) -> Maker:
        """Makes one device from a random generator."""
        make = self.product.maker(self.wavelength, self.errors, self.workers)
        if self.display is None:
            return make
        device = shown_design(cast(Multiplexer, make(np.random.default_rng(0))), self.display)
        return lambda generator: device

    @cached_property
    def first(self) -> Source:
        """The light of the first device that is made, which is the first link's transmitter."""
        generator, _ = Draws(_STREAM, self.seed, ()).generators(0)
        return self.make(generator).source(self.wavelength)

    def figures(self, optics: Optics) -> Variables:
        """What every point of a sweep says of the transmitter: its design, and its first beams."""
        launching = beams.launching(optics)
        if self._latest.get("optics") != launching:  # most sweeps leave the telescope alone
            self._latest.update(optics=launching, purity=beams.purity(self.first, launching))
        return {**self._summary, **self._latest["purity"]}

    @cached_property
    def _latest(self) -> dict[str, Any]:
        return {}

    @cached_property
    def _summary(self) -> Variables:
        fibres = np.array([port.input_jones for port in self.first.device.ports])
        own = {
            "planes": self.first.footprint.planes,
            "input_jones": (("port", "component"), fibres),
        }
        return self.product.summary(self.workers) | own

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker finds the light for itself, which is far smaller to ask for than to send."""
        return Production, tuple(getattr(self, field.name) for field in fields(self))


@dataclass(frozen=True)
class Ends:
    """The transmitter's devices and the receiver's. Like ends are one `Production`."""

    near: Production
    far: Production

    def __iter__(self) -> Iterator[Production]:
        return iter((self.near, self.far))

    @property
    def vary(self) -> bool:
        """Whether each link has devices of its own."""
        has_errors = self.near.product.has_errors or self.far.product.has_errors
        return self.near.errors.is_random and has_errors

    def under(self, **conditions: Any) -> "Ends":
        """The same products at another `wavelength`, or with other `errors`."""
        near = replace(self.near, **conditions)
        return Ends(near, near if self.far is self.near else replace(self.far, **conditions))

    def realizations(self, optics: Optics) -> range:
        """The numbers of all the links between them."""
        is_drawn = self.near.errors.is_random
        return range(optics.path.realization_count) if is_drawn else usual_draws(optics)

    def first_train(self, optics: Optics) -> Train:
        """Between the first device of each end, for optics that have their sizes."""
        return _train(self.near.first, self.far.first, optics, self.near.seed)

    def trains(self, optics: Optics, numbers: range) -> Iterator[tuple[Train, range]]:
        """The trains of these realisations, each with the numbers of those that it serves."""
        if not self.vary:
            return iter([(self.first_train(optics), numbers)])
        return Draws(_STREAM, self.near.seed, numbers).trains(self, optics)

    def coupled(self, optics: Optics, is_direct: bool) -> Variables:
        """What `couple` finds, over all realisations."""
        numbers, workers, seed = self.realizations(optics), self.near.workers, self.near.seed
        if not self.vary:
            return coupled(self.first_train(optics), numbers, workers, is_direct)
        chunks = (numbers[start : start + _CHUNK] for start in numbers[::_CHUNK])
        items = [(self, optics, Draws(_STREAM, seed, chunk), is_direct) for chunk in chunks]
        return combine(list(workers.map(couple_draws, items, "Fabrication draws")))


@dataclass(frozen=True)
class Draws:
    """The links of these `numbers`, each of which depends only on `stream`, `seed` and its number.

    `misalignment` gives keys of the path that are drawn too, each with its standard deviation.
    """

    stream: int
    seed: int
    numbers: Sequence[int]
    misalignment: Mapping[str, float] | None = None

    def generators(self, number: int) -> list[np.random.Generator]:
        """One for any misalignment, and then one for each end: the two ends are two devices."""
        count = 3 if self.misalignment else 2
        return np.random.default_rng([self.stream, self.seed, number]).spawn(count)

    def trains(self, ends: Ends, optics: Optics) -> Iterator[tuple[Train, range]]:
        """Each draw's train, between devices of its own, and its realisation of the air."""
        for number in self.numbers:
            *aim, near, far = self.generators(number)
            pose = {
                key: aim[0].normal(0, sigma) for key, sigma in (self.misalignment or {}).items()
            }
            posed = optics.model_copy(update={"path": optics.path.model_copy(update=pose)})
            devices = ends.near.make(near), ends.far.make(far)
            sending, receiving = (device.source(optics.wavelength) for device in devices)
            yield _train(sending, receiving, posed, self.seed), range(number, number + 1)


@cached
def couple_draws(ends: Ends, optics: Optics, draws: Draws, is_direct: bool = False) -> Variables:
    """What `couple` finds for the draws."""
    trains = draws.trains(ends, optics)
    return combine([coupled(train, numbers, SERIAL, is_direct) for train, numbers in trains])


def _train(near: Source, far: Source, optics: Optics, seed: int) -> Train:
    return Train(near, far, Sampling(optics, near.footprint, far.footprint).coarsest(), seed)
