"""The ordinary scenario of a fitted bench."""

from collections.abc import Mapping

from oamlink.channels.lenses import TELESCOPE_KEYS
from oamlink.channels.settings import Optics
from oamlink.core.bands import WAVE_KEYS
from oamlink.core.errors import InputError
from oamlink.study.entries.designs import DesignEntry
from oamlink.study.link.setup import Setup, setup_of
from oamlink.study.scenario import Scenario

_SIZES = ("focal_length", "diameter", "iris")


def as_it_stands(scenario: Scenario, values: Mapping[str, float | str]) -> Scenario:
    """The fitted scenario, in which oamlink chooses no telescope or design anew for the faults."""
    variant = scenario.fitted_entry.name

    def setup(one: Scenario, held: Optics | None = None) -> Setup:
        entry = next(entry for entry in one.compare if entry.name == variant)
        return setup_of(one, entry, held=held)

    read = {"measured.grating": None} if scenario.measured.grating else {}
    fitted, built = scenario.replace({"fit": None, **read, **values}), setup(scenario)
    if WAVE_KEYS.intersection(values) and not scenario.metasurface.design_wavelength:
        fitted = fitted.replace({"metasurface.design_wavelength": scenario.wavelength})
    standing, chosen = setup(fitted, built.optics), setup(fitted)
    if _both_sizes(standing.optics) != _both_sizes(chosen.optics):
        fitted = fitted.replace(telescope_sizes(standing))
    for old, new in zip(built.entries, setup(fitted).entries, strict=True):
        is_made = isinstance(old, DesignEntry) and not old.request.spec.is_saved(old.method)
        if is_made and old.key != new.key:
            raise InputError(
                f"[fit] has a key for which '{variant}' would be designed anew, but the device on "
                "a bench stays as it is: write it with `oamlink design`, and give that as "
                "metasurface.design or as a `mask`"
            )
    return fitted


def telescope_sizes(setup: Setup) -> dict[str, float | None]:
    """The keys that give both telescopes the sizes that they have here, where those act."""
    sizes: dict[str, float | None] = {}
    for key in TELESCOPE_KEYS:
        if scope := getattr(setup.optics, key):
            sizes |= {f"{key}.{size}": getattr(scope, size) for size in (*_SIZES, "magnification")}
            sizes[f"{key}.beam_waist"] = None
    idle = dict(setup.scenario.replace(sizes).idle_keys())
    return {key: None if key in idle else size for key, size in sizes.items()}


def _both_sizes(optics: Optics) -> list[float | None]:
    scopes = optics.telescope, optics.receiver_telescope or optics.telescope
    return [getattr(scope, size) for scope in scopes for size in _SIZES]
