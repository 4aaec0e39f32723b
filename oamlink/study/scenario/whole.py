"""A scenario: the whole link, as one frozen and validated object."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, ValidationInfo, field_validator, model_validator

from oamlink import scenarios
from oamlink.channels.atmosphere.record import WeatherRecord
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
from oamlink.study.entries.variant import Variant
from oamlink.study.scenario import idle
from oamlink.study.scenario.axes import MAX_POINTS, Axes, Axis, read_axes
from oamlink.study.scenario.choose import Choose, Goal
from oamlink.study.scenario.design_use import settings_at_ends
from oamlink.study.scenario.fit import Fit
from oamlink.study.scenario.free_keys import FreeKey
from oamlink.study.scenario.migration import FORMAT, migrated
from oamlink.study.scenario.studies import STUDIES, check_studies
from oamlink.transceiver.settings import BerSettings, Transceiver
from oamlink.transceiver.settings.measured import Measured

FOLDER = Path(scenarios.__file__).parent
PAPER_PORTS = tuple(
    {"charge": charge, "polarization": polarization, "angle": f"{degrees} deg"}
    for charge, polarization, degrees in ((1, "x", -10), (3, "x", -20), (2, "y", 10), (4, "y", 20))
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
    def _split_names(cls, value: Any) -> Any:
        return value.strip("[] ").split(",") if isinstance(value, str) else value

    @field_validator("sweep", mode="before")
    @classmethod
    def _read_sweep(cls, table: Any) -> Axes:
        axes = read_axes(table, cls)
        if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
            raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}: use fewer")
        for key in axes:
            if key.split(".")[0] in STUDIES:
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
        check_studies(self, info)
        return self

    def _fill_fiber_modes(self) -> None:
        """Give the ports' fibre modes what they leave to the link."""
        profile = self.path.fiber.profile if self.path.fiber else None
        wavelength = self.metasurface.design_wavelength or self.wavelength
        for key in ("ports", "receiver_ports"):
            if ports := getattr(self, key):
                vars(self)[key] = in_link(ports, profile, wavelength)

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
        ignored = idle.ignored(changed) if ignored_keys(islice(idle.links_of(changed), 1)) else {}
        refused = idle.refused(self) if ignored else {}
        aside = [key for key in ignored if key not in refused and not is_within(key, touched)]
        return changed.model_copy(update={"set_aside": tuple(aside) or None})

    def at(self, values: Mapping[str, Any]) -> Self:
        """The one link at these values of its swept keys, or of its candidate impairments."""
        return Settings.replace(self.alone, values)

    def settled(self, values: Mapping[str, Any]) -> Self:
        """The link `at` values that a search has picked, which may leave any key `set_aside`."""
        link = self.at(values)
        return link.model_copy(update={"set_aside": tuple(idle.ignored(link)) or None})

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
        return list(self.each_point())

    def each_point(self) -> Iterator[Self]:
        """The same links, made one at a time."""
        for values in product(*self.sweep.values()):
            yield self.at(dict(zip(self.sweep, values, strict=True)))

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
        for key, why in idle.refused(self).items():
            raise no_effect(key, why)

    def idle_keys(self) -> Iterator[tuple[str, str]]:
        """The keys that this link's kinds of multiplexer, or its measured coupling, do not use."""
        return idle.idle_keys(self)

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
