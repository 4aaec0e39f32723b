"""Long commands on two cores, beside the same on one, each with an empty cache."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench_commands import command
from harness import Case

JOBS = {
    ("sweep", "2 x 101 tilts"): "run paper --set "
    "sweep.path.tilt={from='0urad',to='50urad',step='0.5urad'}",
    ("turbulence", "2 x 2000 realisations"): "run turbulence --set path.correction=none "
    "--set path.realizations=2000",
    ("turbulence", "2 x 5000, with tip-tilt"): "run turbulence --set path.correction=tip-tilt "
    "--set path.realizations=5000",
    ("turbulence", "2 x 10,000, with 21 modes"): "run turbulence --set path.correction=zernike "
    "--set path.realizations=10000",
    ("library", "gold"): "cell export gold --out gold.csv",
}


def cases() -> Iterator[Case]:
    for (name, size), words in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            words += " --no-report" * words.startswith("run")
            one, two = (command(f"{words} --workers {n}", Path(folder), False) for n in (1, 2))
            yield Case(f"{name} on two cores", size, two, {"one core": one}, repeats=0)
