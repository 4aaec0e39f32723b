"""Which class each entry is, and which keys none of a scenario's entries uses."""

from collections.abc import Iterator, Sequence

from oamlink.channels.lenses import TELESCOPE_KEYS
from oamlink.channels.settings import OpticalPath, Telescope
from oamlink.core.settings.idle import reason_for
from oamlink.designer.settings import WITH_ATOMS, MetasurfaceSettings
from oamlink.study.entries.base import Entry
from oamlink.study.entries.bench import PlatesEntry, SorterEntry
from oamlink.study.entries.designs import IdealEntry, OptimizedEntry, QuantizedEntry, SearchedEntry
from oamlink.study.entries.device import DeviceEntry
from oamlink.study.entries.layout import LayoutEntry
from oamlink.study.entries.masks import MaskEntry
from oamlink.study.entries.modes import ModesEntry
from oamlink.study.entries.ring import RingEntry
from oamlink.study.entries.surfaces import SurfacesEntry
from oamlink.study.entries.variant import Variant

ENTRIES: dict[str, type[Entry]] = {
    "modes": ModesEntry,
    "plates": PlatesEntry,
    "sorter": SorterEntry,
    "mask": MaskEntry,
    "surfaces": SurfacesEntry,
    "device": DeviceEntry,
    "ring": RingEntry,
    "layout": LayoutEntry,
    "ideal": IdealEntry,
    "quantized": QuantizedEntry,
    "designed": SearchedEntry,
    "optimized": OptimizedEntry,
}
_LENS_KEYS = (
    *(
        f"{table}.{key}"
        for table in TELESCOPE_KEYS
        for key in ("focal_length", "beam_waist", "focus", "magnification", "iris")
    ),
    *("path.defocus", "path.transmitter_defocus", "metasurface.waist"),
)
_PORT_USERS = {
    "angle": "it places a port on a single surface, which no variant of compare has",
    "position": "it places a port on several surfaces, which no variant of compare has",
    "angle_y": "only a `mask`, `surfaces` or a `device` has orders along y",
    "input_polarization": "only a design, a `mask` or `surfaces` leave it open",
}

KeyedEnd = tuple[
    Variant, MetasurfaceSettings
]  # one end of an entry, with the keys that hold for it


def idle_in_entries(
    near_ends: Sequence[KeyedEnd], far_ends: Sequence[KeyedEnd], common: MetasurfaceSettings
) -> Iterator[tuple[str, str]]:
    """Each entry's own keys that its kind ignores, and the common keys that no entry uses."""
    unused = dict.fromkeys(common.given_values(), "")
    unused.pop("waist", None)  # the telescope is chosen for it, whatever the variants give
    for index, ends in enumerate(zip(near_ends, far_ends, strict=True)):
        (variant, _), (far, _) = ends
        near_idle, far_idle = (_idle_at(end, settings) for end, settings in ends)
        yield from ((f"compare.{index}.receiver.{key}", why) for key, why in far_idle.items())
        if variant.receiver:  # the receiver shares the entry's keys, but for those that it gives
            far_idle |= dict.fromkeys(variant.receiver.given_values(), "")
        for key in (*near_idle, *far_idle):
            if (why := reason_for(key, near_idle)) and reason_for(key, far_idle) is not None:
                yield f"compare.{index}.{key}", why
        for end, idle in ((variant, near_idle), (far, far_idle)):
            idle |= dict.fromkeys(end.given_values(), f"'{variant.name}' gives its own")
            unused = {key: why for key in unused if (why := reason_for(key, idle))}
    for key, why in unused.items():
        yield f"metasurface.{key}", f"no variant of compare uses it ({why})"
    if not any(ENTRIES[end.kind].has_atoms(keys) for end, keys in (*near_ends, *far_ends)):
        yield from ((key, "no variant of compare has atoms") for key in ("fabrication", "export"))
    elif not any(end.kind in WITH_ATOMS for end, _ in (*near_ends, *far_ends)):
        yield from (
            (key, "a layout is drawn already") for key in ("fabrication.compensate", "export")
        )
    if not any(ENTRIES[end.kind].has_lens for end, _ in (*near_ends, *far_ends)):
        yield from ((key, "a ring of antennas has no lens") for key in _LENS_KEYS)


def idle_at_pupils(
    scopes: tuple[Telescope, Telescope | None],
    path: OpticalPath,
    near_ends: Sequence[KeyedEnd],
    far_ends: Sequence[KeyedEnd],
) -> Iterator[tuple[str, str]]:
    """The sizes of a beam expander that act at none of the ends that have it."""
    near = [(end, path.transmitter_defocus) for end, _ in near_ends]
    far = [(end, path.defocus) for end, _ in far_ends]
    own = scopes[1]
    served = (near, far) if own and own.has_size else (near + far, [])
    for table, scope, ends in zip(TELESCOPE_KEYS, scopes, served, strict=True):
        if not (scope and scope.magnification):
            continue
        if not any(defocus for _, defocus in ends):
            yield f"{table}.focal_length", "with a magnification it acts only through a defocus"
        if all(ENTRIES[end.kind].light == "exact" for end, _ in ends):
            yield f"{table}.iris", "`modes` are laid on the aperture itself, and pass no iris"


def idle_in_ports(table: str, count: int, ends: Sequence[KeyedEnd]) -> Iterator[tuple[str, str]]:
    """The keys of a table of ports that say how light enters a device, if no device uses them."""
    used = {key for end, settings in ends for key in ENTRIES[end.kind].port_keys(end, settings)}
    for key in _PORT_USERS.keys() - used:
        yield from ((f"{table}.{index}.{key}", _PORT_USERS[key]) for index in range(count))


def _idle_at(end: Variant, settings: MetasurfaceSettings) -> dict[str, str]:
    entry = ENTRIES[end.kind]
    idle = {
        key: f"it is a key of `{kind}`"
        for kind, other in ENTRIES.items()
        for key in other.own_keys
        if key not in entry.own_keys
    }
    if len(end.surfaces) < 2 and not (end.mask or end.layout):
        idle["spacing"] = "this entry does not have several masks or `surfaces`"
    if end.mask:
        other = "white" if end.modulates == "phase" else "full_turn"
        idle[other] = f"this mask modulates {end.modulates}"
    return idle | entry.idle_keys(end, settings)
