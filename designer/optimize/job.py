"""An optimised metasurface: designed once, with progress shown, and resumed if interrupted."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from oamlink.channels.field import Complex
from oamlink.channels.settings import Optics
from oamlink.core.cache import MISSING, cached, entry, recall, remember
from oamlink.core.threads import one_torch_thread
from oamlink.core.workers import Workers
from oamlink.designer.catalog import Catalog
from oamlink.designer.cell.geometry import Real
from oamlink.designer.fullwave.multiplexer import full_wave
from oamlink.designer.fullwave.patches import passed_amplitude
from oamlink.designer.optimize.arrangement import Arrangement
from oamlink.designer.optimize.correction import Correction
from oamlink.designer.optimize.descent import DETUNINGS, HISTORY, RADIUS, Descent
from oamlink.designer.optimize.goals import ALLOWANCE_DB, Goals
from oamlink.designer.optimize.link.deflection import largest_deflection
from oamlink.designer.optimize.link.resolutions import Resolutions
from oamlink.designer.optimize.many_modes.start import triangle_masks
from oamlink.designer.optimize.matching import match
from oamlink.designer.optimize.settings import OptimizeSettings
from oamlink.designer.optimize.sheet import Sheet
from oamlink.designer.optimize.stages.plan import plan_stages
from oamlink.designer.optimize.stages.seams import Passed
from oamlink.designer.phase.polarization import needs_turned_atoms
from oamlink.designer.settings import MetasurfaceSettings
from oamlink.designer.surface.metasurface import Atoms
from oamlink.designer.surface.record import Design, Record

CHECKPOINT_SECONDS = 5.0
_TRIAL_DIVISOR, _LEAST_TRIAL_STEPS = 5, 10


@cached
def optimized(
    catalog: Catalog,
    weights: Path | None,
    arrangement: Arrangement,
    optics: Optics,
    settings: MetasurfaceSettings,
    start: Complex | None,
    seams: bool,
    seed: int,
    workers: Workers,
) -> Design:
    """Optimise for aligned `optics`, from the masks `start[plane, entry, y, x]` of one surface.

    With `seams`, the light that they scatter counts. `weights` is only here to key the cache by the
    shipped network.
    """
    call = catalog, weights, arrangement, optics, settings, start, seams, seed, workers
    stem = entry(optimized, *call)
    checkpoints: list[Path] = []
    is_assembled = arrangement.planes > 1 or arrangement.assembly.fiber_distance
    design_of = partial(
        Design,
        catalog,
        optics.wavelength,
        ports=arrangement.ports,
        spot=arrangement.waist,
        spacing=arrangement.assembly.spacing,
        assembly=arrangement.assembly if is_assembled else None,
        pitch=settings.pitch,
    )

    def passed(patch: Atoms, phase: Real) -> float:
        return passed_amplitude(design_of(atoms=patch), phase, workers.torch_device)

    def descend(goals: Goals, steps: int) -> Descent:
        options = settings.optimize.model_copy(update={"steps": steps})
        keys = settings.model_copy(update={"optimize": options})
        given = catalog, arrangement, optics, keys, goals, seed, workers
        descent = _descent(*given, passed if seams else None)
        checkpoints.append(stem.with_suffix(f".{len(checkpoints)}.unfinished.npz"))
        _run(descent, start, checkpoints[-1], workers)
        return descent

    with one_torch_thread():
        descent = _affordable(descend, settings.optimize)
        values = _corrected(descent, design_of, workers)
        atoms, masks = descent.stage.finished(values, optics.wavelength)
        deflection = largest_deflection(*descent.links.seen(masks, is_exact=True))
    for checkpoint in checkpoints:
        with suppress(OSError):
            checkpoint.unlink()
    history = dict(zip(HISTORY, descent.history.T, strict=True)) if descent.steps else {}
    rounds = settings.optimize.corrections or 0
    return design_of(
        phase=None if atoms else masks.angle().numpy(force=True)[:, [0, 0]],
        atoms=atoms,
        record=Record(
            "optimized", history=history, deflection=deflection, corrections=rounds, seams=seams
        ),
    )


def _affordable(descend: Callable[[Goals, int], Descent], options: OptimizeSettings) -> Descent:
    """The descent to every goal, unless a short trial shows that those not given cost too much."""
    firm, frugal = Goals.firm(options), Goals.frugal(options)
    descent = descend(firm, options.steps)
    if frugal == firm or not options.steps or descent.needed_db <= ALLOWANCE_DB:
        return descent
    steps = min(max(options.steps // _TRIAL_DIVISOR, _LEAST_TRIAL_STEPS), options.steps)
    trial = descend(frugal, steps)
    if descent.needed_db <= trial.needed_db + ALLOWANCE_DB:
        return descent
    return trial if steps == options.steps else descend(frugal, options.steps)


def _run(descent: Descent, start: Complex | None, checkpoint: Path, workers: Workers) -> None:
    """Take all its steps, or those that are left after an interruption."""
    with workers.progress("Optimising atoms", descent.steps) as advance:
        state = recall(checkpoint)
        if state is MISSING:
            descent.begin(_first_masks(descent, start))
        else:
            descent.resume(state)
        advance(descent.step)
        saved = time.monotonic()
        while descent.step < descent.steps:
            descent.advance()
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                remember(checkpoint, descent.state())
                saved = time.monotonic()
            advance()


def _corrected(descent: Descent, design_of: Callable[..., Design], workers: Workers) -> Tensor:
    """The values after any rounds of correction. A resumed run finds their solves cached."""
    if not (rounds := descent.options.corrections):
        return descent.values

    def solve(atoms: Atoms) -> Complex:
        return full_wave(design_of(atoms=atoms), descent.wavelength, workers).solution.leaving

    with workers.progress("Correcting by full wave", rounds + 1) as advance:
        return Correction(descent, solve).best(rounds, advance)


def _descent(
    catalog: Catalog,
    arrangement: Arrangement,
    optics: Optics,
    settings: MetasurfaceSettings,
    goals: Goals,
    seed: int,
    workers: Workers,
    passed: Passed | None,
) -> Descent:
    options, wavelength, model = settings.optimize, optics.wavelength, None
    if not settings.pitch:
        lit = catalog.at_incidence(arrangement.assembly.incidence, wavelength)
        if catalog.tiling.shape.has_few_sizes:
            model = lit.model(workers, settings.network)
        else:
            turns = needs_turned_atoms(arrangement.ports)
            model = Sheet(catalog, lit, wavelength, settings, turns, workers)
    band, tilt, offset = options.tolerance.band, options.tolerance.tilt, options.tolerance.offset
    sites = catalog.tiling.lattice.square_patch(arrangement.grid.shape[1])
    links = Resolutions(
        arrangement, optics, sites, workers.torch_device, (RADIUS * tilt, RADIUS * offset)
    )
    wavelengths = {wavelength + sign * band * share for share in DETUNINGS for sign in (1, 0, -1)}
    stages = plan_stages(catalog, model, links, settings, wavelengths, passed)
    return Descent(stages, links, options, goals, model.limits.step if model else 1.0, seed)


def _first_masks(descent: Descent, start: Complex | None) -> Tensor:
    """Those given, those of a triangle's rows, or else those of wavefront matching."""
    links = descent.links
    if start is not None:
        return torch.tensor(start, device=links.device)
    if links.arrangement.triangle:
        band = descent.options.tolerance.band
        modes = descent.wavelength, links.coarse.mode_waist, Goals.firm(descent.options)
        masks = links.coarse.tensor(triangle_masks(links.arrangement, *modes, band))
    else:
        assert links.lowpass
        masks = match(links.coarse, links.lowpass)
    return links.resampling.masks_at_sites(masks)
