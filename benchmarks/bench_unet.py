"""The script of the paper's figure 4, against the errors that docs/method-design.md gives."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness import Figure
from oamlink import Workers
from oamlink.designer import INTEGRAL_ENGINE, Cell, Library, open_cell
from oamlink.designer.library import solve_library
from oamlink.designer.library.samples import families_of, limits_of, part_of, predict
from oamlink.designer.library.sampling import random_atoms
from oamlink.designer.models.training import library_of
from oamlink.designer.models.unet import UNet
from oamlink.designer.models.unet_training import held_out, train_unet
from oamlink.scenarios import figure4

# The complex RMS error on held-out atoms, on off-grid shapes, and on off-grid wavelengths too.
PUBLISHED = {
    "U-net": (0.0053, 0.0100, 0.0099),
    "compact network": (0.0005, 0.0004, 0.0004),
    "interpolation": (0.0135, 0.0076, 0.0075),
}


# The RMS errors of the U-net, and of a guess that is the mean of its training atoms.
UNSEEN = {
    "ellipse": (0.13, 0.58),
    "cross": (0.19, 0.65),
    "titania crosses": (0.076, 0.55),
    "titania I-beams": (0.52, 0.67),
}
ITERATIONS = 5000


def errors(name: str, unet: UNet, seen: Library, test: Library) -> Iterator[Figure]:
    """The network is shown the pictures of the `test` atoms, whatever their shape."""
    shown = UNet(replace(unet.weights, limits=limits_of(test.cell)))
    guesses = {"U-net": predict(shown, test), "mean": seen.jones.mean(axis=0)}
    for (model, guess), rms in zip(guesses.items(), UNSEEN[name], strict=True):
        found = np.sqrt(np.mean(abs(guess - test.jones) ** 2))
        yield Figure.near(f"{name}, {model}: RMS error", found, rms, 0.2 * rms)


def unseen_families() -> Iterator[Figure]:
    gold, rng, workers = open_cell("gold"), np.random.default_rng(0), Workers.of(None)
    unet = gold.model(network="unet")

    def library(cell: Cell) -> Library:
        atoms = random_atoms(cell.limits, 60, rng)
        return solve_library(cell, atoms, INTEGRAL_ENGINE, unet.wavelengths, workers)

    rectangles = library(gold.cell)
    for shape in ("ellipse", "cross"):
        yield from errors(
            shape, unet, rectangles, library(gold.cell.replace({"atom.shape": shape}))
        )
    chen = Cell.load(Path(__file__).parent / "cells/chen.toml")
    crosses, beams = families_of(library_of(chen, workers=workers))
    unet = train_unet(crosses, ITERATIONS)
    yield from errors("titania crosses", unet, crosses, part_of(crosses, held_out(crosses)))
    yield from errors("titania I-beams", unet, crosses, beams)


def cases() -> Iterator[Figure]:
    yield from unseen_families()
    with tempfile.TemporaryDirectory() as folder:
        figure4.main(Path(folder))
        table = pd.read_csv(Path(folder) / "errors.csv")
    for model, published in PUBLISHED.items():
        rows = table[table["model"] == model]
        for test, found, rms in zip(rows["test"], rows["complex RMS"], published, strict=True):
            yield Figure.near(f"{model}, {test}: RMS error", found, rms, max(0.1 * rms, 2e-4))
