"""What every kind of entry promises: one end of a link, checked, and ready to be built."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar
from uuid import uuid4

from oamlink.channels.multiplexer.device import Device
from oamlink.channels.multiplexer.footprint import Footprint
from oamlink.channels.multiplexer.lens_need import need_of_ports
from oamlink.channels.settings import Optics, Port
from oamlink.channels.settings.modulator import Display
from oamlink.channels.sizing.need import LensNeed, Light
from oamlink.core.cache import fingerprint
from oamlink.core.errors import InputError
from oamlink.core.settings import has_tensor
from oamlink.core.workers import Workers
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.production.ends import Fixed, Product
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.specification import Specification
from oamlink.study.entries.variant import Variant

SEARCH_KEYS = ("fitness", "search")
ATOM_KEYS = ("network", "min_feature", "min_gap")
OPTIMIZER_KEYS = ("planes", "optimize")
DESIGN_KEYS = ("levels", *SEARCH_KEYS, *ATOM_KEYS, *OPTIMIZER_KEYS)
PORT_KEYS = frozenset({"angle", "angle_y", "position", "input_polarization"})


@dataclass(frozen=True, eq=False)
class Request:
    """What one end of a link is asked for: a `variant` that sends or `receives` these `ports`.

    The ports are as their beams are in the path, and `optics` are only what this end depends on.
    `is_alike` says that the entry names one kind of device for both ends.
    """

    variant: Variant
    spec: Specification
    optics: Optics
    ports: tuple[Port, ...]
    receives: bool
    is_alike: bool
    errors: Fabrication
    seed: int

    @property
    def launched(self) -> tuple[Port, ...]:
        """The ports as the device itself would launch them."""
        if not self.receives:
            return self.ports
        return tuple(port.turned(self.optics.mounting) for port in self.ports)

    @property
    def is_at_pupil(self) -> bool:
        """Whether its telescope images it on the aperture."""
        own = self.optics.receiver_telescope if self.receives else None
        return bool((own or self.optics.telescope).magnification)

    def check_shapes(self) -> None:
        """Refuse modes that a device which is made from their far fields misses at the pupil."""
        for number, port in enumerate(self.ports if self.is_at_pupil else ()):
            if not port.target.keeps_shape:
                raise InputError(
                    f"the mode of port {number} changes its shape as it travels, and "
                    f"'{self.variant.name}' makes such a mode only from the focus: leave the "
                    "telescope's `magnification` out, or give a `mask` of your own"
                )

    @cached_property
    def key(self) -> str:
        """The same for requests that ask for the same. One with a tensor is like no other."""
        if self.is_traced:
            return uuid4().hex
        own = {
            k: v for k, v in self.variant.given_values().items() if not k.startswith("receiver.")
        }
        role = self.receives, self.is_alike, self.errors, self.seed
        return fingerprint((own, self.spec.settings, self.optics, self.ports, role))

    @cached_property
    def is_traced(self) -> bool:
        """Whether its device is made from a tensor."""
        return has_tensor([self.variant.mask, self.variant.surfaces, self.ports])


class Entry(ABC):
    """The device at one end of a link. Making it refuses, cheaply, all that `build` would."""

    own_keys: ClassVar[tuple[str, ...]] = ()  # of the entry's table, beyond `[metasurface]`
    unused_keys: ClassVar[tuple[str, ...]] = (
        "cell",
        "atoms",
        "pitch",
        "fiber_distance",
        *DESIGN_KEYS,
    )
    light: ClassVar[Light] = "any"  # what it sends to its lens
    has_lens: ClassVar[bool] = True
    is_designed: ClassVar[bool] = False  # whether `build` searches or optimises, or might
    draws_far_fields: ClassVar[bool] = False  # whether it is made from its modes' far fields
    follows_mode_tensors: ClassVar[bool] = True  # whether gradients by its ports' modes are whole

    footprint: Footprint
    key: str  # the same for all entries that build the same thing

    def __init__(self, request: Request) -> None:
        self.request = request

    @abstractmethod
    def build(self, workers: Workers) -> Product:
        """What stands at this end. A design may take minutes."""

    @property
    def display(self) -> Display | None:
        """What shows the masks that `build` gives, if it is no part of them and of `key`."""
        return None

    @classmethod
    def has_atoms(cls, settings: MetasurfaceSettings) -> bool:
        """Whether a fab makes it of atoms, so that it has a model and errors."""
        return False

    @classmethod
    def idle_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
        """The keys of `[metasurface]` that it does not use, each with the reason."""
        idle = dict.fromkeys(cls.unused_keys, f"it is not a key of `{variant.kind}`")
        if settings.model in ("full-wave", "sampled") and not cls.has_atoms(settings):
            idle["model"] = "only atoms are solved by full wave"
        return idle

    @classmethod
    def port_keys(cls, variant: Variant, settings: MetasurfaceSettings) -> frozenset[str]:
        """Those of `PORT_KEYS`, which say how light enters a device, that it uses."""
        return frozenset()

    @classmethod
    def lens_need(cls, variant: Variant, spec: Specification, ports: Sequence[Port]) -> LensNeed:
        """What its beams ask of the lens."""
        return need_of_ports(ports, spec.waist, spec.wavelength, cls.light)

    @classmethod
    def roomier(cls, spec: Specification, ports: Sequence[Port]) -> dict[str, Any] | None:
        """Keys that enlarge it where its beams would be too steep for any lens; None for any."""
        return {}

    @classmethod
    def optics_seen(cls, optics: Optics) -> Optics:
        """Those parts of the link's sized optics that it depends on."""
        sizes = {key: getattr(optics.telescope, key) for key in ("focal_length", "diameter")}
        far = optics.receiver_telescope
        is_relayed = optics.telescope.magnification, far and far.magnification
        return Optics(
            wavelength=optics.wavelength,
            mounting=optics.mounting,
            telescope=sizes | optics.telescope.pupil_keys,
            receiver_telescope=far.pupil_keys if far and any(is_relayed) else None,
        )

    @classmethod
    def serves_both_ends(cls, sending: Request, receiving: Request) -> bool:
        """Whether the transmitter's very device receives, where the entry names one kind."""
        return sending.ports == receiving.launched

    def behind_iris(self, optics: Optics) -> Optics:
        """The optics, with any stop that its light needs where no diameter was given."""
        return optics

    @property
    def points(self) -> int:
        """Of all its surfaces, which its memory follows."""
        return self.footprint.planes * math.prod(self.footprint.lattice.shape)


class FixedEntry(Entry):
    """An entry whose device needs no design, and is always the same."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.device = self.make()
        self.footprint = self.device.footprint
        self.key = request.key if request.is_traced else fingerprint(self.device)

    @abstractmethod
    def make(self) -> Device:
        """The device."""

    def build(self, workers: Workers) -> Product:
        return Fixed(self.device)
