"""What the modulator of Fontaine et al. (2019) does to `sorter`, and what a changed bench costs.

They give 0.49 dB a reflection, and 12 um of blur. That length is taken here both as the Gaussian's
standard deviation and as its full width at half maximum. Nothing is fitted.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

import oamlink
from harness import Case, Figure
from oamlink.scenarios.real.fontaine import figures_db

# Each modulator, with its mean loss, spread and mean crosstalk in dB from docs/modulators.md.
ABSORBING = {"loss": "0.49 dB"}
PUBLISHED = {
    "flawless": (None, (1.2, 1.1, -27.4)),
    "absorbing": (ABSORBING, (4.7, 1.1, -27.4)),
    "square pixels": (ABSORBING | {"blur": "0 um"}, (7.8, 7.2, -15.9)),
    "12 um FWHM": (ABSORBING | {"blur": "5.096 um"}, (22.3, (41, 43), -1.5)),  # with a range
    "12 um RMS": (ABSORBING | {"blur": "12 um"}, (24.5,)),
}
FIGURES = ("mean loss", "spread", "mean crosstalk")


def sorter_figures() -> Iterator[Figure]:
    flawless = oamlink.Link("sorter", "one end", workers=1)
    for name, (modulator, published) in PUBLISHED.items():
        h = flawless.replace({"compare.0.modulator": modulator}).h()[0]
        for figure, value, expected in zip(FIGURES, figures_db(h), published, strict=False):
            low, high = np.min(expected) - 1.0, np.max(expected) + 1.0
            yield Figure(f"sorter, {name}: {figure} (dB)", value, low, high)


def changing_bench() -> Iterator[Case]:
    keys = {"pitch": "8 um", "atoms": 64, "waist": "60 um", "planes": 3, "optimize": {"steps": 5}}
    entry = {"name": "optimized", "receiver": "modes", **keys}
    scenario = oamlink.Scenario(compare=[entry], ports=[{"charge": n} for n in (-1, 0, 1)])
    link, calls = oamlink.Link(scenario, workers=1), count(1)
    for name, blur in (("points", None), ("blurred pixels", 4e-6)):
        built = link.replace({"compare.0.modulator.blur": blur})

        def shifted(built: oamlink.Link = built) -> object:
            return built.replace({"compare.0.modulator.masks.1.shift": 1e-7 * next(calls)}).h()

        yield Case(f"H after one mask is shifted, {name}", "3 ports, 3 masks of 64 x 64", shifted)


def cases() -> Iterator[Case | Figure]:
    yield from changing_bench()
    yield from sorter_figures()
