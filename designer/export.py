"""All that a design leaves in a folder: for a later scenario, for the fab and for the eye."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.image import imsave

from oamlink.core import store
from oamlink.core.files import atomic
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.design_file import save_design
from oamlink.designer.layout import Clearance, check_rules, write_atom_table, write_layout
from oamlink.designer.metasurface import Metasurface
from oamlink.designer.settings import MetasurfaceSettings


@dataclass(frozen=True)
class Exported:
    """The files written, and the layout's smallest feature and gap."""

    files: list[Path]
    clearance: Clearance


def export(
    surface: Metasurface,
    folder: str | Path,
    settings: MetasurfaceSettings | None = None,
    workers: Workers = SERIAL,
) -> Exported:
    """Write the design file, the atom table, layouts and phase maps, if the design rules hold."""
    rules = settings or MetasurfaceSettings()
    clearance = check_rules(surface, rules.min_feature, rules.min_gap)
    achieved = surface.phases(workers)
    files: list[Path] = []

    def named(name: str) -> Path:
        files.append(Path(folder) / name)
        return files[-1]

    save_design(surface, named("design.npz"))
    write_atom_table(surface, named("atoms.csv"))
    maps = {"achieved": achieved} | ({} if surface.phase is None else {"target": surface.phase})
    meta = {"pitch": surface.catalog.period, "wavelength": surface.wavelength}
    store.save(named("phase.npz"), "phase maps", 1, meta, maps)
    for suffix in ("gds", "oas"):
        write_layout(surface, named(f"layout.{suffix}"))
    for plane, pair in enumerate(achieved):
        tag = f"-plane{plane + 1}" * (surface.planes > 1)
        for suffix in ("gds", "oas") if tag else ():
            write_layout(surface, named(f"layout{tag}.{suffix}"), [plane])
        for name, phase in zip("xy", pair, strict=True):
            with atomic(named(f"phase{tag}-{name}.png")) as scratch:
                style = {"vmin": -np.pi, "vmax": np.pi, "cmap": "twilight", "origin": "lower"}
                imsave(scratch, phase, **style, pil_kwargs={"compress_level": 1})
    return Exported(files, clearance)
