"""Eight titania atoms for Chen's grating: the search beside two rivals, at as many solves."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bench_rcwa import Atom, with_fmmax
from harness import Figure
from oamlink import Workers
from oamlink.designer import (
    INTEGRAL_ENGINE,
    MetasurfaceSettings,
    find_levels,
    grating_efficiency,
    open_cell,
    train,
)
from oamlink.designer.cell.materials import refractive_index
from oamlink.designer.library import solve_distinct
from oamlink.designer.library.sampling import random_atoms
from oamlink.designer.search.band import BandMerit
from oamlink.designer.search.space import may_be_made

CHEN = open_cell(Path(__file__).parent / "cells/chen.toml")
BAND, LEVELS, SOLVES = np.array([450e-9, 550e-9, 650e-9]), 8, 100
SEARCH = {"wavelengths": BAND[1:].tolist(), "relative": True}
RULES = MetasurfaceSettings(min_feature="60 nm", min_gap="60 nm", search=SEARCH)
PUBLISHED = {1: 0.925, 12: 0.966, SOLVES: 0.971, "random": 0.953, "gradient": 0.955}
WORKERS = Workers.of(None)
STEP, STARTS = CHEN.limits.step, 3  # of a finite difference; and for each level


def solved(atoms: np.ndarray) -> np.ndarray:
    return solve_distinct(CHEN.cell, atoms, BAND, INTEGRAL_ENGINE, WORKERS)


def least(jones: np.ndarray) -> float:
    return float(grating_efficiency(jones, relative=True).min())


def allowed_atoms(count: int, rng: np.random.Generator) -> np.ndarray:
    atoms = random_atoms(CHEN.limits, 20 * count, rng, widest=0.0)
    atoms[:, -1] = rng.choice(CHEN.limits.right_angles, len(atoms))
    return atoms[may_be_made(CHEN.limits, atoms, RULES)][:count]


def best_set(jones: np.ndarray, rng: np.random.Generator) -> tuple[BandMerit, np.ndarray]:
    """Chosen from solved atoms just as the search chooses from its own."""
    phases = np.arange(LEVELS)[:, None] * np.full(2, 2 * np.pi / LEVELS)
    merit = BandMerit(phases, None, True, False, np.zeros((LEVELS, len(BAND), 2), complex))
    fields = jones.diagonal(axis1=-2, axis2=-1).astype(np.complex64)
    merit.fields[:] = np.exp(1j * merit.best_shifts(fields, rng))
    chosen = np.zeros(LEVELS, int)
    for level in [*range(LEVELS)] * 10:
        chosen[level] = merit.of(jones, level).argmax()
        merit.take(jones[chosen[level]], level)
    return merit, jones[chosen]


def climbed(
    atoms: np.ndarray, jones: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The matrices of `count` more atoms, met in gradient steps from each level's best starts."""
    merit, met = best_set(jones, rng)[0], [jones[:0]]
    levels = np.repeat(np.arange(LEVELS), STARTS)
    starts = np.concatenate([np.argsort(-merit.of(jones, n))[:STARTS] for n in range(LEVELS)])
    here, now, strides = atoms[starts], jones[starts], np.full(len(starts), 8 * STEP)

    def gains(tried: np.ndarray, climbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN for an atom that breaks a rule, which costs no solve."""
        found, fine = now[climbers], may_be_made(CHEN.limits, tried, RULES)
        met.append(solved(tried[fine]))
        found[fine] = met[-1]
        pairs = zip(found, now[climbers], levels[climbers], strict=True)
        rises = [np.subtract(*merit.of(np.stack([new, old]), n)) for new, old, n in pairs]
        return np.where(fine, rises, np.nan), found

    while sum(map(len, met)) < count:
        climbers, sizes = np.nonzero(here[:, :-2])
        nudges, slopes = STEP * np.eye(here.shape[1])[sizes], np.zeros(here.shape)
        nudges[~may_be_made(CHEN.limits, here[climbers] + nudges, RULES)] *= -1
        rises = np.nan_to_num(gains(here[climbers] + nudges, climbers)[0])
        slopes[climbers, sizes] = rises * np.sign(nudges.sum(1))
        ways = slopes / np.maximum(abs(slopes).max(1, keepdims=True), 1e-12)
        moves = strides[:, None] * ways
        for size in range(here.shape[1] - 2):  # a size stays where a rule stops it
            alone = here + moves * np.eye(here.shape[1])[size]
            moves[~may_be_made(CHEN.limits, alone, RULES), size] = 0
        rises, found = gains(here + moves, np.arange(len(here)))
        for climber in np.flatnonzero(better := rises > 0):
            here[climber], now[climber] = here[climber] + moves[climber], found[climber]
        strides = np.clip(strides * np.where(better, 1.5, 0.5), STEP / 4, 16 * STEP)
        for level in range(LEVELS):
            own = now[levels == level]
            merit.take(own[merit.of(own, level).argmax()], level)
    return np.concatenate(met)[:count]


def by_fmmax(atoms: np.ndarray) -> np.ndarray:
    jones, shape = np.zeros((len(atoms), len(BAND), 2, 2), complex), CHEN.tiling.shape
    for number, chosen, own in shape.split(atoms):
        member = shape.members[number]
        for row, atom in zip(np.flatnonzero(chosen), own, strict=True):
            named = dict(zip(member.parameters, 1e9 * atom, strict=False)) | {"shape": member.kind}
            for at, wavelength in enumerate(BAND):
                index = float(refractive_index(CHEN.cell.atom.material, wavelength).real)
                case = {"wavelength": 1e9 * wavelength, "lattice": [[400]], "substrate": 1.46}
                case |= {
                    "tiers": [[index, 600]],
                    "atoms": [named | {"angle": np.degrees(atom[-1])}],
                }
                jones[row, at] = np.diag(with_fmmax(Atom(case, 340), 9)())
    return jones


def searches() -> Iterator[Figure]:
    for solves in (1, 12, SOLVES):
        started = time.perf_counter()
        settings = RULES.replace({"search.solves": solves})
        found = find_levels(CHEN, BAND[0], settings, workers=WORKERS)
        name = f"the search, with {solves} solves a level, in {time.perf_counter() - started:.0f} s"
        yield Figure.near(name, least(found.jones), PUBLISHED[solves], 0.01)
    print(*map(CHEN.tiling.shape.describe, found.shapes), sep="\n")
    print(*(grating_efficiency(found.jones, one).round(3).tolist() for one in (False, True)))
    if find_spec("fmmax"):
        theirs = least(by_fmmax(found.shapes))
        yield Figure.near("the same atoms by fmmax", theirs, least(found.jones), 0.01)


def rivals(count: int) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    jones = solved(atoms := allowed_atoms(count, rng))
    half = count // 2
    pools = {"random": jones}
    pools["gradient"] = np.vstack([jones[:half], climbed(atoms[:half], jones[:half], half, rng)])
    for name, pool in pools.items():
        found = least(best_set(pool, rng)[1])
        yield Figure.near(f"{name}, with {len(pool)} solves", found, PUBLISHED[name], 0.01)


def cases() -> Iterator[Figure]:
    started = time.perf_counter()
    library = train(CHEN.cell, workers=WORKERS).library
    yield Figure("minutes to train six sizes", (time.perf_counter() - started) / 60, 0, 15)
    yield from searches()
    yield from rivals(len(library.atoms) + LEVELS * SOLVES)
