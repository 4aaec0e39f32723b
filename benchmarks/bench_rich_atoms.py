"""What crosses, and atoms that are chosen for a band, gain a link. All is judged by full wave."""

import time
from collections.abc import Iterator

import oamlink
from harness import Figure
from oamlink import Cell, Scenario

C_BAND = ["1530 nm", "1550 nm", "1565 nm"]
CROSSES = {"atom.shape": "cross", "atom.rotate": False}
LINK = {"compare": ["designed"], "metasurface.model": "full-wave", "ber.bits": 0}
PAPER = Scenario.load("paper").replace(LINK)
GOLD = Cell.load("gold").replace(CROSSES | {"band": {"from": 1550e-9, "to": 1550e-9, "points": 1}})
SILICON = Cell.load("silicon").replace(
    CROSSES | {"band": {"from": C_BAND[0], "to": C_BAND[-1], "points": 3}}
)
ACROSS = {
    "ports": [
        {"charge": 1, "polarization": "x", "angle": "-8 deg"},
        {"charge": 2, "polarization": "y", "angle": "8 deg"},
    ],
    "metasurface": {"cell": "silicon", "atoms": 96, "waist": "15 um", "model": "full-wave"},
    "metasurface.design_wavelength": "1550 nm",
    "sweep.wavelength": C_BAND,
}
HELD = ACROSS | {"metasurface.search.wavelengths": C_BAND}
# The changes to `paper`, and the worst port's loss in dB at the worst wavelength.
LINKS = {
    "paper, ideal": ({"compare": ["ideal"], "metasurface.model": None}, 9.47),
    "paper, gold rectangles": ({}, 11.88),
    "paper, gold crosses": ({"metasurface.cell": GOLD}, 11.81),
    "C band, silicon rectangles": (ACROSS, 2.20),
    "C band, silicon rectangles for the band": (HELD, 2.30),
    "C band, silicon crosses for the band": (HELD | {"metasurface.cell": SILICON}, 2.06),
}


def cases() -> Iterator[Figure]:
    for name, (changes, published) in LINKS.items():
        started, result = time.perf_counter(), oamlink.run(PAPER.replace(changes))
        loss, crosstalk = (float(result[key].max()) for key in ("loss_db", "crosstalk_db"))
        more = f"{time.perf_counter() - started:.0f} s, crosstalk {crosstalk:.1f} dB"
        yield Figure.near(f"{name} ({more}): loss in dB", loss, published, 0.1)
