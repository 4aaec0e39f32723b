"""A scenario: the whole link, as one frozen and validated object."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

import numpy as np
import tomli_w
from pydantic import Field, ValidationInfo, field_validator, model_validator

from oamlink import scenarios
from oamlink.channels.atmosphere.record import WeatherRecord, read_record, turbulence_keys
from oamlink.channels.lenses import TELESCOPE_KEYS
from oamlink.channels.settings import Optics, Port
from oamlink.channels.settings.arrival import Arrival
from oamlink.channels.settings.port_sets import Ports, in_link
from oamlink.core.bands import WAVE_KEYS
from oamlink.core.builtin import locate
from oamlink.core.errors import InputError, suggest
from oamlink.core.settings import Settings, files_in, no_effect, tables_in
from oamlink.core.settings.idle import ignored_keys, is_within
from oamlink.core.settings.keys import key_parts
from oamlink.core.settings.values import plain
from oamlink.core.units import Decibels, Frequency
from oamlink.core.workers import Workers
from oamlink.designer.cell.files import with_index_files
from oamlink.designer.export_settings import ExportSettings
from oamlink.designer.fab.settings import Fabrication
from oamlink.designer.models.devices import check_device
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.study.entries.kinds import idle_at_pupils, idle_in_entries, idle_in_ports
from oamlink.study.entries.variant import Variant
from oamlink.study.scenario.axes import MAX_POINTS, Axes, Axis, number_at, read_axes, resolve_axes
from oamlink.study.scenario.choose import Choose, Goal
from oamlink.study.scenario.design_use import settings_at_ends
from oamlink.study.scenario.fit import Fit
from oamlink.study.scenario.free_keys import FreeKey
from oamlink.study.scenario.migration import FORMAT, migrated
from oamlink.transceiver.settings import BerSettings, Transceiver
from oamlink.transceiver.settings.measured import Measured

FOLDER = Path(scenarios.__file__).parent
PAPER_PORTS = tuple(
    {"charge": charge, "polarization": polarization, "angle": f"{degrees} deg"}
    for charge, polarization, degrees in ((1, "x", -10), (3, "x", -20), (2, "y", 10), (4, "y", 20))
)
_STUDIES = (
    "sweep",
    "arrival",
    "candidates",
    "fit",
    "choose",
    "goal",
    "wdm",
    "export",
    "title",
    "version",
    "set_aside",
    "torch_device",
)
_NOT_CHOSEN = ("measured", "seed", "path.realizations", "ber.availability")
_OPTICS = (
    "ports",
    "receiver_ports",
    "arrival",
    "metasurface",
    "fabrication",
    "export",
    "path",
    "weather",
    "mounting",
    "measured.beams",
    *TELESCOPE_KEYS,
)


class Wdm(Settings):
    """How a sweep of one design over `wavelength` is read as a bandwidth."""

    penalty: Decibels = Field(
        1.0, gt=0, description="The band ends where the worst port needs this much more power."
    )
    spacing: Frequency = Field(50e9, ge=1e6, description="Between the channels that fill the band.")


class Candidates(Settings):
    """How much of each impairment, alone, would give a measured crosstalk."""

    crosstalk: tuple[Decibels, ...] = Field(description="Measured, for each port in turn.")
    amounts: Axes = Field(
        description="Keys and their values from mild to severe, as in `[sweep]`, tried one by one."
    )

    @field_validator("amounts", mode="before")
    @classmethod
    def _read(cls, table: Any) -> Axes:
        return read_axes(table, Scenario)


class Scenario(Optics):
    """The whole link, from the metasurface to the receiver, and what to study about it.

    A scenario is the same thing in a TOML file and in Python, and cannot be changed once made:
    `replace` gives a changed copy. Every key is optional. The defaults are those of the built-in
    scenario `paper`, except that the telescope is chosen to suit the distance. In Python a
    quantity is either text with a unit or a number in SI units. `oamlink keys` lists every key.

    Examples
    --------
    >>> import oamlink
    >>> scenario = oamlink.Scenario(compare=["modes"], path={"distance": "2 m"})
    >>> scenario.path.distance
    2.0
    >>> len(scenario.replace({"sweep.path.tilt": [0, 10e-6, 20e-6]}).points())
    3
    """

    version: int = Field(FORMAT, ge=1, description="Format of the scenario file.")
    title: str = Field("", max_length=200, description="Heads the report.")
    seed: int = Field(1, ge=0, lt=2**63, description="Of every random choice.")
    torch_device: str | None = Field(
        None,
        pattern=r"^(cpu|mps|cuda(:\d+)?)$",
        description='Where torch solves whole surfaces, optimises and trains: "cpu" if not given, '
        'or "cuda" or "mps".',
    )
    compare: tuple[Variant, ...] = Field(
        default_factory=lambda: (Variant(name="ideal"), Variant(name="designed")),
        min_length=1,
        max_length=16,
        description="Multiplexers to set side by side: `modes`, `ideal`, `quantized`, `designed`, "
        "`optimized`, or tables with a name and their own `[metasurface]` keys.",
    )
    ports: Ports = Field(
        default_factory=lambda: tuple(map(Port.from_dict, PAPER_PORTS)),
        description="The fibres and their modes; by default the paper's four.",
    )
    receiver_ports: Ports | None = Field(
        None,
        description="The modes that the receiver takes, if they differ from `ports`. There may be "
        "more or fewer.",
    )
    metasurface: MetasurfaceSettings = Field(default_factory=MetasurfaceSettings)
    fabrication: Fabrication = Field(default_factory=Fabrication)
    export: ExportSettings = Field(default_factory=ExportSettings)
    arrival: Arrival = Field(default_factory=Arrival)
    transceiver: Transceiver = Field(default_factory=Transceiver)
    ber: BerSettings = Field(default_factory=BerSettings)
    measured: Measured = Field(default_factory=Measured)
    weather: WeatherRecord | None = None
    sweep: Axes = Field(
        default_factory=dict,
        description="Dotted keys, each with a list of values or a range `{ from, to, step }`. "
        "Every combination is run.",
    )
    wdm: Wdm = Field(default_factory=Wdm)
    candidates: Candidates | None = None
    fit: Fit | None = None
    choose: Choose | None = None
    goal: Goal | None = None
    set_aside: tuple[str, ...] | None = Field(
        None,
        description="Keys that a later change, such as `--set compare=ideal`, has left with "
        "nothing to act on. oamlink lists them here, and does not refuse them.",
    )

    @field_validator("version")
    @classmethod
    def _known(cls, version: int) -> int:
        if version > FORMAT:
            raise InputError(
                f"the file has format {version}, and this oamlink reads {FORMAT}: upgrade"
            )
        return FORMAT  # `from_dict` has brought an earlier file up to it

    @field_validator("compare", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value.strip("[] ").split(",") if isinstance(value, str) else value

    @field_validator("sweep", mode="before")
    @classmethod
    def _read_sweep(cls, table: Any) -> Axes:
        axes = read_axes(table, cls)
        if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
            raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}: use fewer")
        for key in axes:
            if key.split(".")[0] in _STUDIES:
                raise InputError(f"'{key}' does not describe the link: sweep another key")
        return axes

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        names = [variant.name for variant in self.compare]
        for name in {name for name in names if names.count(name) > 1}:
            raise InputError(f"compare names '{name}' twice: give each entry its own name")
        if "measured" in names and self.measured.has_coupling:
            raise InputError("'measured' names the coupling in [measured]: rename it in compare")
        self._fill_fiber_modes()
        if WAVE_KEYS.issubset(self.sweep):
            raise InputError(
                "sweep: wavelength and frequency both say what the waves are: keep one"
            )
        if self.sweep:
            try:
                self.sweep.update(resolve_axes(self.sweep, self.alone, info, together=True))
            except InputError as error:
                raise InputError(f"sweep: {error}") from None
        if self.candidates:
            self._check_candidates(self.candidates, info)
        if self.fit:
            try:
                self._check_fit(self.fit, info)
            except InputError as error:
                raise InputError(f"fit: {error}") from None
        if self.choose or self.goal:
            try:
                self._check_choice(self.choose or Choose(), info)
            except InputError as error:
                raise InputError(f"choose: {error}") from None
        return self

    def _fill_fiber_modes(self) -> None:
        """Give the ports' fibre modes what they leave to the link."""
        profile = self.path.fiber.profile if self.path.fiber else None
        wavelength = self.metasurface.design_wavelength or self.wavelength
        for key in ("ports", "receiver_ports"):
            if ports := getattr(self, key):
                vars(self)[key] = in_link(ports, profile, wavelength)

    def _check_choice(self, choose: Choose, info: ValidationInfo) -> None:
        if self.sweep or self.candidates or self.fit or not self.simulates_optics:
            raise InputError(
                "it finds one link: give compare, and no [sweep], [candidates] or [fit]. Those can "
                "go into the chosen.toml that it writes"
            )
        self.entry(choose.variant)
        for key in choose.keys:
            if is_within(key, (*_STUDIES, *_NOT_CHOSEN)):
                raise InputError(f"'{key}' is no part of a link's design: choose another key")
        if choose.modes and self.receiver_ports:
            raise InputError("`modes` chooses the receiver's too: leave out receiver_ports")
        choose.resolve(self.alone, info)

    def _check_fit(self, fit: Fit, info: ValidationInfo) -> None:
        if self.sweep or self.candidates or not self.simulates_optics:
            raise InputError("it fits one link: give compare, and no [sweep] or [candidates]")
        self.entry(fit.variant)
        for key in fit.ranges:
            if is_within(key, (*_STUDIES, "measured")):
                raise InputError(f"'{key}' does not describe the link: fit another key")
        fit.resolve(self.alone, info)
        for measurement in fit.measurements:
            measurement.resolve(self.at({key: fit.ranges[key]["to"] for key in fit.ranges}), info)

    def _check_candidates(self, candidates: Candidates, info: ValidationInfo) -> None:
        if self.sweep or not self.simulates_optics:
            raise InputError("[candidates] varies one simulated link: give compare, and no [sweep]")
        ports = min(len(self.ports), len(self.received_ports))
        if not 1 < len(candidates.crosstalk) == ports:
            raise InputError(
                f"candidates.crosstalk has {len(candidates.crosstalk)} values for "
                f"{ports} ports: give one for each of two or more ports"
            )
        amounts = candidates.amounts
        amounts.update(resolve_axes(amounts, self.alone, info, together=False))
        for key, values in amounts.items():
            if len(Axis.of(Scenario, key, values).numbers or ()) < 2:
                raise InputError(f"candidates.amounts: give '{key}' two or more numeric values")

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A built-in scenario by name, or a scenario file."""
        return cls.read_toml(locate(name, FOLDER, "scenario"))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Validate what a file holds: quantities need units, and paths start at `folder`.

        A file that oamlink wrote spells out the defaults too, and has a list `given`. A key at its
        default that the list does not name is never refused. That changes no value.
        """
        given = data.get("given", [])
        if not (isinstance(given, list) and all(isinstance(key, str) for key in given)):
            raise InputError(f"given: {given!r:.80} will not do: give a list of dotted keys")
        data = migrated(data)
        scenario = super().from_dict({k: v for k, v in data.items() if k != "given"}, folder)
        if "given" in data:
            for key, table, name in list(scenario._given_defaults()):
                if not any(f"{kept}.".startswith(f"{key}.") for kept in given):
                    table.model_fields_set.discard(name)
        return scenario

    def to_dict(self, only_given: bool = False, as_written: bool = False) -> dict[str, Any]:
        """Every value, as `from_dict` takes it, and under `given` the defaults that were given."""
        data = super().to_dict(only_given, as_written)
        if not only_given:
            values = self.given_values()
            data["given"] = [key for key, _, _ in self._given_defaults() if key in values]
        return data

    def as_file(self, as_written: bool = False) -> str:
        """Only the keys that were given, as TOML. Paths are absolute, unless `as_written`."""
        return tomli_w.dumps({"version": FORMAT} | self.to_dict(True, as_written))

    def _given_defaults(self) -> Iterator[tuple[str, Settings, str]]:
        """Each key that is given at its default, with its table and its name there."""
        for prefix, table in tables_in(self):
            for name, field in type(table).model_fields.items():
                if name in table.model_fields_set and not prefix.startswith("compare."):
                    default = field.get_default(call_default_factory=True)
                    if plain(getattr(table, name), False) == plain(default, False):
                        yield prefix + (field.alias or name), table, name

    def replace(
        self, changes: Mapping[str, Any], folder: Path | None = None, needs_units: bool = False
    ) -> Self:
        """A validated copy with some keys changed.

        A key that is set is no longer swept, and "sweep.path.tilt" sweeps one more. Earlier keys
        that the change leaves with nothing to act on are kept, and are listed in `set_aside`.

        Parameters
        ----------
        changes, folder, needs_units
            As for any settings: dotted keys with their values, where relative paths start, and
            whether a bare number is refused in place of being taken as SI.
        """
        fixed = {".".join(key_parts(key)): value for key, value in changes.items()}
        touched = list(fixed)
        sweep = {key: values for key, values in self.sweep.items() if key not in fixed}
        sweep = fixed.pop("sweep", sweep)
        for key in [key for key in fixed if key.startswith("sweep.")]:
            sweep = {**sweep, key.removeprefix("sweep."): fixed.pop(key)}
        changed = super().replace({"sweep": sweep or None, **fixed}, folder, needs_units)
        if "set_aside" in fixed:
            return changed
        ignored = changed._ignored() if ignored_keys(islice(changed._links(), 1)) else {}
        refused = self._refused() if ignored else {}
        aside = [key for key in ignored if key not in refused and not is_within(key, touched)]
        return changed.model_copy(update={"set_aside": tuple(aside) or None})

    def at(self, values: Mapping[str, Any]) -> Self:
        """The one link at these values of its swept keys, or of its candidate impairments."""
        return Settings.replace(self.alone, values)

    def settled(self, values: Mapping[str, Any]) -> Self:
        """The link `at` values that a search has picked, which may leave any key `set_aside`."""
        link = self.at(values)
        return link.model_copy(update={"set_aside": tuple(link._ignored()) or None})

    @property
    def alone(self) -> Self:
        """The link itself, with no sweep, candidates, fit or search around it."""
        studies = dict.fromkeys(("candidates", "fit", "choose", "goal"))
        link = self.model_copy(update={"sweep": {}, **studies})
        link.model_fields_set.discard("sweep")
        return link

    @property
    def axes(self) -> list[Axis]:
        """The swept keys, in the order given."""
        return [Axis.of(Scenario, key, values) for key, values in self.sweep.items()]

    @property
    def free_keys(self) -> list[FreeKey]:
        """The keys of `[fit]` with their ranges, in the order given."""
        ranges = self.fit.ranges if self.fit else {}
        return [FreeKey.of(Scenario, key, span) for key, span in ranges.items()]

    @property
    def fitted_entry(self) -> Variant:
        """The entry of `compare` that stands on the bench."""
        return self.entry(self.fit.variant if self.fit else None)

    def entry(self, name: str | None) -> Variant:
        """The entry of `compare` that has this name, or with none, the last."""
        entries = {entry.name: entry for entry in self.compare}
        if name is not None and name not in entries:
            raise InputError(f"there is no variant '{name}': {suggest(name, entries)}")
        return self.compare[-1] if name is None else entries[name]

    def points(self) -> list[Self]:
        """The link at every combination of the swept values; the last key changes fastest."""
        return list(self._points())

    def _points(self) -> Iterator[Self]:
        for values in product(*self.sweep.values()):
            yield self.at(dict(zip(self.sweep, values, strict=True)))

    def _links(self) -> Iterator[Self]:
        """Every link that a run simulates."""
        for point in self._points():
            yield point
            if point.weather and "cn2" in (record := read_record(point.weather)):
                yield point.at(turbulence_keys(point.path, float(np.nanmin(record["cn2"]))))
        if self.candidates:
            for key, values in self.candidates.amounts.items():
                yield from (self.at({key: value}) for value in values)
        if self.fit:
            within = {one.key: one.value(0.7) for one in self.free_keys}  # an end may be 0
            yield self.at(within)
            for one in self.fit.measurements:
                added = one.added(self).items()
                moved = {key: (number_at(self, key) or 0) + step for key, step in added}
                yield self.at(moved | within | one.set)
        if self.choose:
            yield from map(self.at, self.choose.extremes())

    @property
    def simulates_optics(self) -> bool:
        """False if a measured coupling replaces the optics, as it does without `compare`."""
        return not self.measured.has_coupling or "compare" in self.model_fields_set

    @property
    def has_band(self) -> bool:
        """Whether one fixed design is swept over the wavelength, which gives it a bandwidth."""
        is_fixed = self.metasurface.design_wavelength or self.metasurface.design
        return bool(is_fixed) and any(len(self.sweep.get(key, ())) > 1 for key in WAVE_KEYS)

    @property
    def files(self) -> list[Path]:
        """Every file that the scenario or its cells name, at any point of its sweep."""
        tried = [
            *self.sweep.values(),
            *(self.candidates.amounts.values() if self.candidates else ()),
            *(self.choose.options.values() if self.choose else ()),
        ]
        return list(with_index_files(files_in([self, *tried])))

    def placed(self, given: Workers | int | None) -> Workers:
        """The workers that were given, on this scenario's `torch_device`."""
        workers = Workers.of(given)
        workers = replace(workers, torch_device=self.torch_device or workers.torch_device)
        if not workers.scheduler:  # whose machines may have what this one lacks
            check_device(workers.torch_device, "torch_device")
        return workers

    def check_keys(self) -> None:
        """Refuse a key that was given, and can act on no variant at any point of the run."""
        for key, why in self._refused().items():
            raise no_effect(key, why)

    def _refused(self) -> dict[str, str]:
        varied = {*self.sweep, *(self.candidates.amounts if self.candidates else ())}
        varied |= set(self.fit.ranges if self.fit else ())
        varied |= set(self.choose.keys if self.choose else ())
        excused = [key for key in self.set_aside or () if not is_within(key, varied)]
        return {key: why for key, why in self._ignored().items() if key not in excused}

    def _ignored(self) -> dict[str, str]:
        ignored = ignored_keys(self._links())
        if not self.has_band:
            why = "no design with a design_wavelength is swept over wavelength"
            ignored |= {f"wdm.{key}": why for key in self.wdm.given_values()}
        if self.measured.grating and not self.fit:
            ignored["measured.grating"] = "only [fit] reads test gratings"
        if not self.sweep and self.arrival.was_given("every_point"):
            ignored["arrival.every_point"] = "nothing is swept"
        return ignored

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        """The keys that this link's kinds of multiplexer, or its measured coupling, do not use."""
        if self.transceiver.uses_waveforms and not self.ber.coded_bits:
            yield "ber.engine", "waveforms are not counted with commpy"
        if self.transceiver.is_direct and not self.ber.coded_bits:
            yield "ber.engine", "commpy has no modem for direct detection"
        given = self.measured.given_coupling
        if self.path.duration is None and not (given and given.time_step):
            yield "ber.launch", "bursts of errors need a link in time, with path.duration"
        is_drawn = bool(given and given.h.ndim > 2)
        if not self.simulates_optics:
            for key in _OPTICS if is_drawn else (*_OPTICS, "ber.availability"):
                yield key, "the coupling in [measured] replaces the optics unless compare is given"
            return
        surfaces = [(entry, *self.surfaces_of(entry)) for entry in self.compare]
        near = [(entry, keys) for entry, keys, _ in surfaces]
        far = [(entry.far_end, keys) for entry, _, keys in surfaces]
        yield from idle_in_entries(near, far, self.metasurface)
        yield from idle_at_pupils((self.telescope, self.receiver_telescope), self.path, near, far)
        yield from idle_in_ports(
            "ports", len(self.ports), near if self.receiver_ports else near + far
        )
        yield from idle_in_ports("receiver_ports", len(self.receiver_ports or ()), far)
        for index in range(len(self.receiver_ports or ())):
            yield f"receiver_ports.{index}.launch_offset", "the receiver launches nothing"
        if self.path.fiber:
            yield "arrival", "a fibre delivers only its own modes"
            yield "weather", "the light is in a fibre"
        if not (self.is_random or self.path.duration):
            for key in ("arrival.snapshots", "arrival.averaged"):
                yield key, "the path neither is random nor changes in time"
        if not (self.fabrication.is_random or self.is_random):
            for key in (
                "path.realizations",
                *([] if is_drawn or self.weather else ["ber.availability"]),
            ):
                yield key, "nothing in the link is random"

    def surfaces_of(self, entry: Variant) -> tuple[MetasurfaceSettings, MetasurfaceSettings]:
        """The `[metasurface]` keys that hold for an entry's transmitter, and for its receiver."""
        return settings_at_ends(entry, self.compare, self.metasurface)

    @property
    def received_ports(self) -> tuple[Port, ...]:
        """The modes that the receiver takes: `receiver_ports`, or else `ports`."""
        return self.receiver_ports or self.ports

    @property
    def optics(self) -> Optics:
        """What lies between the two multiplexers."""
        given = self.model_fields_set & Optics.model_fields.keys()
        return Optics(**{name: getattr(self, name) for name in given})
