"""Whole commands, each in a new process: first with an empty cache, then with what that left."""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import oamlink
from harness import Case
from oamlink.channels import Grid, laguerre_gauss

AIR = "turbulence --set path.correction=none"


def _atoms(side: int) -> str:
    return f"--set metasurface.atoms={side} --set metasurface.waist={side * 50 / 256:g}um"


COMMANDS = {
    "--help": {"": "--help"},
    "list": {"": "list"},
    "keys": {"": "keys"},
    "new": {"": "new lab.toml --from bench"},
    "cache": {"": "cache"},
    "cell solve": {
        "1 wavelength": "cell solve gold --length 260nm --width 410nm --wavelength 1550nm",
        "21 wavelengths": "cell solve gold --length 260nm --width 410nm",
    },
    "cell grating": {
        "3 gold atoms": "cell grating gold --atom 250nm,330nm --atom 365nm,380nm --atom 490nm,250nm"
    },
    "cell find": {"1 wish": "cell find gold --phase-x 90deg --phase-y 0deg"},
    "cell levels": {f"{n} levels": f"cell levels gold --design levels={n}" for n in (4, 16)},
    "cell train": {"gold": "cell train gold"},
    "cell export": {"gold": "cell export gold --out gold.csv"},
    "dataset": {
        f"{n} draws": f"dataset {AIR} --variant ideal --count {n} --out beams.nc" for n in (10, 500)
    },
    "run paper": {
        "96² atoms": f"run paper {_atoms(96)}",
        "256² atoms": "run paper",
        "810² atoms": f"run paper {_atoms(810)}",
    },
    "run paper, local": {"256² atoms": "run paper --set metasurface.model=local"},
    "run paper --no-report": {"256² atoms": "run paper --no-report"},
    "design paper": {
        "96² atoms": f"design paper {_atoms(96)}",
        "256² atoms": "design paper",
        "1000² atoms": f"design paper {_atoms(1000)}",
    },
    "run": {
        name: f"run {name}"
        for name in [
            "misalignment",
            "mode-spacing",
            "turbulence",
            "wdm",
            "tolerance",
            "as-built",
            "receiver",
            "mimo",
            "measured",
            "outdoor",
            "windy",
            "satellite",
            "underwater",
            "few-mode",
            "radio",
            "bench",
        ]
    },
}


def command(words: str, folder: Path, keep: bool = True) -> Callable[[], object]:
    """`oamlink WORDS` in `folder`, whose cache the calls share if `keep`."""

    def run() -> None:
        cache = folder / "cache" if keep else tempfile.mkdtemp(dir=folder)
        subprocess.run(
            [sys.executable, "-m", "oamlink", *words.split()],
            cwd=folder,
            env={**os.environ, "OAMLINK_CACHE": str(cache)},
            capture_output=True,
            check=True,
        )

    return run


def new_receivers(folder: Path) -> Callable[[], object]:
    """`run paper`, with another symbol rate at each call."""
    rates = itertools.count(26)
    return lambda: command(f"run paper --set transceiver.symbol_rate={next(rates)}GBd", folder)()


def holograms(folder: Path, side: int) -> str:
    """The words of `oamlink camera` for frames of four beams, which it leaves in `folder`."""
    grid = Grid(side, 15e-6)
    wave = np.exp(2j * np.pi / 1.55e-6 * (0.021 * grid.x + 0.016 * grid.y))
    for port, beam in enumerate(laguerre_gauss(grid, 1.55e-6, grid.width / 9, range(4)).values):
        frame = np.random.default_rng(port).poisson(55 * abs(beam / abs(beam).max() + wave) ** 2)
        Image.fromarray(frame.clip(0, 255).astype("uint8")[::-1]).save(folder / f"{port}.png")
    optics = "--pitch 15um --wavelength 1550nm --reference 21mrad,16mrad"
    return f"camera 0.png 1.png 2.png 3.png {optics} --out seen"


def on_files() -> Iterator[Case]:
    for side in (300, 2000):
        with tempfile.TemporaryDirectory() as folder:
            job = command(holograms(Path(folder), side), Path(folder))
            yield Case("oamlink camera", f"4 holograms of {side}²", job, repeats=0)
    with tempfile.TemporaryDirectory() as folder:
        command(COMMANDS["cell export"]["gold"], Path(folder))()
        job = command("cell import gold.csv --out mine.npz", Path(folder))
        yield Case("oamlink cell import", "gold", job, repeats=0)


def cases() -> Iterator[Case]:
    yield Case(
        "import oamlink", "", lambda: subprocess.run([sys.executable, "-c", "import oamlink"])
    )
    yield from on_files()
    with tempfile.TemporaryDirectory() as folder:
        yield Case("oamlink run paper", "a new receiver", new_receivers(Path(folder)), repeats=2)
    with tempfile.TemporaryDirectory() as folder:
        paper = oamlink.run("paper")
        for size, report in (("paper, tables", False), ("paper, with its report", True)):
            yield Case("oamlink.write", size, partial(oamlink.write, paper, folder, report, 1))
    for name, sizes in COMMANDS.items():
        repeats = int(name != "new")  # which never writes over a file
        for size, words in sizes.items():
            with tempfile.TemporaryDirectory() as folder:
                yield Case(f"oamlink {name}", size, command(words, Path(folder)), repeats=repeats)
