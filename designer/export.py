"""Writing a design to a folder: its design file, its layouts for the fab, and its phase maps."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.image import imsave
from PIL import Image

from oamlink.channels.field import Floats
from oamlink.channels.multiplexer.panel import Panel
from oamlink.channels.settings.modulator import Modulator
from oamlink.core import store
from oamlink.core.files import check_outputs, staged
from oamlink.core.settings import files_in
from oamlink.core.units import show
from oamlink.core.workers import SERIAL, Workers
from oamlink.designer.assembly.drawing import write_drawing
from oamlink.designer.export_settings import ExportSettings
from oamlink.designer.fab.layout import Clearance, check_rules, write_atom_table, write_layout
from oamlink.designer.phase import Phase
from oamlink.designer.search.coverage import coverage_note
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.design_file import save_design
from oamlink.designer.surface.metasurface import Metasurface
from oamlink.designer.surface.record import Design

_FILES = (
    r"design\.npz|atoms\.csv|phase\.npz|phase(-plane\d+)?-[xy]\.png|layout(-plane\d+)?\.(gds|oas)"
    r"|assembly\.pdf|mask-\d+\.(npy|png)|panel\.png|corrected\.toml"
)


@dataclass(frozen=True)
class Exported:
    """The files written, and the layout's smallest feature and gap; masks have neither."""

    files: list[Path]
    clearance: Clearance | None


def check_folder(folder: Path, reading: Iterable[Path] = ()) -> None:
    """Refuse, before designing, a folder in which `export` would lose a file."""
    names = [path.name for path in folder.glob("*") if re.fullmatch(_FILES, path.name, re.I)]
    check_outputs(folder, names, reading)


def export(
    surface: Metasurface,
    folder: str | Path,
    settings: MetasurfaceSettings | None = None,
    workers: Workers | int | None = SERIAL,
    receiver_settings: MetasurfaceSettings | None = None,
    modulator: Modulator | None = None,
    receiver_modulator: Modulator | None = None,
    layouts: ExportSettings | None = None,
) -> Exported:
    """Write a metasurface's design file, table of atoms, GDS and OASIS layouts, and phase maps.

    Several surfaces also get alignment marks, and a drawing of their assembly. Masks have no
    layout: each is written in radians as NPY, and as a PNG whose grey is 256ths of a turn. A
    design's `receiver`, if it has one, gets files of its own in a folder of that name.

    The smallest feature and the smallest gap between neighbours are measured first. If either is
    under its limit, nothing is written. Nor is anything kept unless each layout reads back as
    the atoms that were drawn.

    Parameters
    ----------
    surface : Metasurface
        A surface of atoms, or masks. Any other ideal phase map has nothing to draw, and is refused.
    folder : str or Path
        Where the files go. It is made if it does not exist. Only oamlink's own earlier outputs
        are replaced: any other file in their way is refused.
    settings : MetasurfaceSettings, optional
        Gives the limits, `min_feature` and `min_gap`. Both are 20 nm by default.
    workers : Workers or int
        The processes that solve the atoms for the maps of achieved phase.
    receiver_settings : MetasurfaceSettings, optional
        Gives the limits of the design's `receiver`, if they are not those of `settings`.
    modulator, receiver_modulator : Modulator, optional
        What will show the masks, and the receiver's. The PNG files then hold the grey levels that
        give the design's phases, by its `response` and its flatness map. If it says where the
        masks lie, `panel.png` has them all.
    layouts : ExportSettings, optional
        The layers' numbers and the grid of the GDS and OASIS files.

    Returns
    -------
    Exported
        `files` lists what was written, and `clearance.feature` and `clearance.gap` are in metres.

    Examples
    --------
    >>> from oamlink.designer import Atoms, Metasurface, export, open_cell
    >>> atoms = Atoms.of(length=[[300e-9, 400e-9], [400e-9, 300e-9]], width=200e-9)
    >>> done = export(Metasurface(open_cell("gold"), 1.55e-6, atoms=atoms), "fab")
    >>> [path.name for path in done.files[:4]]
    ['atoms.csv', 'design.npz', 'layout.gds', 'layout.oas']
    """
    settings, workers = settings or MetasurfaceSettings(), Workers.of(workers)
    layouts = layouts or ExportSettings()
    rules = settings, receiver_settings or settings
    modulators = {"": modulator, "receiver": receiver_modulator}
    inputs = list(files_in([*rules, modulator, receiver_modulator]))
    check_folder(Path(folder), inputs)
    ends = {"": surface}
    if isinstance(surface, Design) and surface.receiver:
        ends["receiver"] = surface.receiver
    clearances = [
        None if end.pitch else check_rules(end, own.min_feature, own.min_gap, layouts.grid)
        for end, own in zip(ends.values(), rules, strict=False)
    ]
    with staged(folder, "design", inputs) as scratch:
        for name, end in ends.items():
            (scratch / name).mkdir(exist_ok=True)
            save_design(end, scratch / name / "design.npz")
            if end.pitch:
                write_masks(np.asarray(end.phase)[:, 0], modulators[name], scratch / name)
            else:
                _write_layouts(end, scratch / name, layouts, workers)
        written = (path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file())
        files = sorted(Path(folder) / path for path in written)
    return Exported(files, clearances[0])


def summarize(surface: Design, clearance: Clearance | None, workers: Workers = SERIAL) -> list[str]:
    """What was drawn, and how well its atoms give their phases, in a clause for each."""
    planes, rows, columns = surface.shape
    if not (surface.atoms and clearance):
        gaps = dict(surface.assembled).get("gaps") or [surface.spacing]
        pitch, *lengths = (show(size, "length", 6) for size in (surface.grid.pitch, *gaps))
        masks = f"{planes} mask(s) of {rows} x {columns} pixels of {pitch}"
        return [f"{masks}, {' and then '.join(lengths)} apart" if planes > 1 else masks]
    drawn = (
        f"{planes} surface(s) of {rows} x {columns} atoms, drawn as "
        f"{len(surface.atoms.shapes):,} distinct shapes; smallest feature "
        f"{show(clearance.feature, 'length')}, smallest gap {show(clearance.gap, 'length')}"
    )
    facts = surface.summary(workers)
    note = coverage_note(facts["phase_coverage_deg"], facts.get("phase_error_db", math.nan))
    return [drawn, note] if note else [drawn]


def _write_layouts(
    surface: Metasurface, folder: Path, keys: ExportSettings, workers: Workers
) -> None:
    write_atom_table(surface, folder / "atoms.csv")
    _write_phases(surface, surface.as_intended.phases(workers), folder)
    for suffix in ("gds", "oas"):
        write_layout(surface, folder / f"layout.{suffix}", None, keys)
        if surface.planes > 1:
            for plane in range(surface.planes):
                write_layout(surface, folder / f"layout-plane{plane + 1}.{suffix}", [plane], keys)
    if surface.planes > 1:
        sizes = surface.assembled.dimensions(), surface.planes, surface.grid.width
        write_drawing(folder / "assembly.pdf", *sizes)


def write_masks(phases: Floats, modulator: Modulator | None, folder: Path) -> None:
    """As `mask` reads them: an array's first row is the bottom one, and an image's is the top."""
    panel = Panel(modulator or Modulator(), len(phases), phases.shape[1:])
    for number, phase in enumerate(phases):
        np.save(folder / f"mask-{number + 1}.npy", phase)
        Image.fromarray(panel.picture(phases, number)).save(folder / f"mask-{number + 1}.png")
    if panel.is_laid_out:
        Image.fromarray(panel.picture(phases)).save(folder / "panel.png")


def _write_phases(surface: Metasurface, achieved: Phase, folder: Path) -> None:
    maps = {"achieved": achieved}
    if surface.phase is not None:
        maps["target"] = surface.phase
    meta = {name: getattr(surface.sites, name) for name in ("pitch", "row_pitch", "stagger")}
    store.save(
        folder / "phase.npz", "phase maps", 2, meta | {"wavelength": surface.wavelength}, maps
    )
    for plane, pair in enumerate(achieved, start=1):
        tag = f"-plane{plane}" if surface.planes > 1 else ""
        for name, phase in zip("xy", pair, strict=True):
            path, quick = folder / f"phase{tag}-{name}.png", {"compress_level": 1}
            imsave(path, phase, -np.pi, np.pi, "twilight", origin="lower", pil_kwargs=quick)
