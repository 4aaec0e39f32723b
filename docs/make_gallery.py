"""Runs built-in scenarios, draws each one's picture, and writes gallery.md.

python docs/make_gallery.py            every scenario
python docs/make_gallery.py NAME...    only these; the others keep their pictures
"""

import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

import oamlink

HERE = Path(__file__).parent
INTRODUCTION = """\
# Gallery

Each built-in scenario answers one question about a link. Its command prints the answer and writes a
report with many more figures than the one shown here. To start a scenario of your own from one of
them, copy it with `oamlink new mine.toml --from NAME`.

`python docs/make_gallery.py` runs them all, and writes this page and its pictures.
"""


class Entry(NamedTuple):
    question: str
    text: str
    plot: str  # a function of oamlink.plot
    options: dict[str, str] | None = None


GALLERY = {
    "paper": Entry(
        "Where does the light go?",
        "The link of Jing et al. (2022), and the default of every key: four ports, two gold\n"
        "metasurfaces and one metre of air. The [budget](path.md) divides each port's loss among\n"
        "its causes. The largest is the split of one surface between two ports.",
        "budget",
    ),
    "misalignment": Entry(
        "How well must the ends be aligned?",
        "The receiver is tilted and moved sideways, which moves light into the neighbouring\n"
        "charges. Real multiplexers are compared with pure modes.",
        "sweep",
        {"quantity": "crosstalk_db"},
    ),
    "mode-spacing": Entry(
        "How far apart should the charges be?",
        "Two ports face a pointing error, with their charges one to five steps apart. A wider\n"
        "spacing lowers the crosstalk, until the surface's own stray light sets a limit.",
        "sweep",
        {"quantity": "crosstalk_db"},
    ),
    "turbulence": Entry(
        "What does a kilometre of air do?",
        "Each random draw of [the air](path.md) gives another coupling, so the link is judged by\n"
        "how often it works. The run tries it bare, and with two kinds of adaptive optics.",
        "sweep",
        {"quantity": "crosstalk_db"},
    ),
    "outdoor": Entry(
        "What arrives at the end of a real link?",
        "Four beams from [plates](devices.md#a-published-link) carry 400 Gbit/s over 120 m of\n"
        "air, after Ren et al. (2016). These are the [beams that arrive](beams.md#what-arrives).",
        "arriving_beams",
    ),
    "requirement": Entry(
        "Which link meets a requirement?",
        "From 400 Gbit/s over 2 km, oamlink [chooses](choose.md) the format and the beams, and\n"
        "designs their surfaces. The winner stands beside vortices and plain Gaussian spots.",
        "choice",
    ),
    "windy": Entry(
        "How long does a fade last?",
        "A kilometre of air [drifts through the beam](moving-air.md), and a real loop steers\n"
        "against it. The run finds the fades and the bursts, and the interleaver for them.",
        "trace",
    ),
    "underwater": Entry(
        "What does water do?",
        "Four green beams cross a tank, after Ren et al. (2016). Turbid [water](water.md) dims\n"
        "them all alike, and uneven warmth mixes them.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "few-mode": Entry(
        "What does a fibre do to its modes?",
        "Silicon surfaces put six streams into a [few-mode fibre](fiber.md), after Soma et al.\n"
        "(2024). Its two groups of modes arrive at different times.",
        "impulse_response",
    ),
    "radio": Entry(
        "How far do rings of antennas reach?",
        "Two [rings](radio.md) exchange 14 streams at 40 GHz, after Lee et al. (2022). The dark\n"
        "core of a high charge soon outgrows the receiver, as in these beams after 100 m.",
        "arriving_beams",
    ),
    "satellite": Entry(
        "What reaches the ground from orbit?",
        "One mode comes [down from 500 km](slant.md) into a fibre. The telescope sweeps through\n"
        "the air as it follows the satellite, and adaptive optics tries to keep up.",
        "trace",
    ),
    "wdm": Entry(
        "Over how wide a band does one design work?",
        "A grating steers each wavelength to another angle, while the fibres stay where they are.\n"
        "The two ends' errors cancel or add, according to how the receiver is mounted.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "tolerance": Entry(
        "How exact must the fab be?",
        "Many links are built with [random errors](process.md#yield) in the atoms' sizes and in\n"
        "the layers. The yield is the share of them that meet limits of loss and crosstalk.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "optimized": Entry(
        "How much can one surface gain?",
        "The atoms are [optimised](optimize.md) together for the loss of the whole link, in place\n"
        "of each being matched to a target phase.",
        "optimization",
    ),
    "multiplane": Entry(
        "What do several surfaces gain?",
        "Surfaces in a row can reshape each port's beam without sharing its light with the other\n"
        "ports, and so avoid the split.",
        "budget",
    ),
    "sixteen": Entry(
        "Does that scale to sixteen ports?",
        "Eight charges on both polarisations pass through a stack of silicon surfaces. It takes\n"
        "minutes to optimise, and a quarter of an hour to judge by full wave.",
        "optimization",
    ),
    "spin": Entry(
        "Does circular light cost more?",
        "The paper's four charges travel on left- and right-handed light, for which the atoms are\n"
        "[turned](polarization.md) as well as sized.",
        "budget",
    ),
    "ninety": Entry(
        "What do ninety ports carry?",
        "Eight silicon surfaces make [45 Laguerre-Gauss modes](many-modes.md) on both\n"
        "polarisations. This takes minutes.",
        "rates",
    ),
    "multiplane-made": Entry(
        "What would a fab's gold device do?",
        "The two folded surfaces have round corners and stand on titanium. They are designed for\n"
        "that [process](process.md), and judged by full wave across the C band.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "sixteen-made": Entry(
        "Do sixteen ports hold with sloped walls?",
        "The stack of silicon surfaces has walls of 88 degrees, and is designed for the whole C\n"
        "band. This takes about half an hour on one core.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "ninety-made": Entry(
        "Can ninety ports span the C band?",
        "Nine surfaces make [the same modes](many-modes.md) from 1530 to\n"
        "1565 nm, with walls of 88 degrees. This takes about 20 minutes on one core.",
        "sweep",
        {"quantity": "loss_db"},
    ),
    "sorter": Entry(
        "How many modes can seven masks sort?",
        "A triangle of 210 fibres becomes as many [Hermite-Gauss modes](many-modes.md), through\n"
        "masks such as a modulator shows. This takes minutes.",
        "phase_maps",
    ),
    "robust": Entry(
        "Can a design be made to withstand errors?",
        "One design is optimised for a perfect link, and one over a band, misalignment and\n"
        "fabrication error. Both are judged on draws that they never saw. This takes minutes.",
        "tolerance",
    ),
    "receiver": Entry(
        "What does a real receiver need?",
        "A coherent receiver is built from its [parts](transceiver.md), and tried on\n"
        "[waveforms](waveforms.md) in six formats. More bits in a symbol need more power.",
        "sweep",
    ),
    "mimo": Entry(
        "Can signal processing undo crosstalk?",
        "A link that is tilted too far to work bare is tried behind three equalisers, which\n"
        "combine the signals of all ports. These are the symbols behind the adaptive one.",
        "constellations",
    ),
    "measured": Entry(
        "What does a measured crosstalk cost?",
        "No optics is simulated: the paper's four [measured](measured.md) values of crosstalk go\n"
        "straight to the receiver.",
        "ber",
    ),
    "as-built": Entry(
        "What would explain the paper's crosstalk?",
        "The simulated link is cleaner than the measured one. Each fault is raised in turn until\n"
        "the two agree, as here the tilt. [Validation](validation.md) lists the amounts.",
        "candidates",
    ),
    "bench": Entry(
        "What is wrong with a converter that I built?",
        "Three masks lose far more on the bench than in their design. A [fit](bench.md) to the\n"
        "measured beams and powers finds each mask's shifts, gap and curvature.",
        "faults",
    ),
}


def picture(name):
    return HERE / "images" / "gallery" / f"{name}.png"


@matplotlib.rc_context({"font.size": 8, "axes.grid": True, "grid.alpha": 0.25})
def draw(name):
    entry, figure = GALLERY[name], Figure(figsize=(5.5, 3.6), layout="constrained")
    getattr(oamlink.plot, entry.plot)(oamlink.run(name), figure.subplots(), **entry.options or {})
    picture(name).parent.mkdir(exist_ok=True)
    figure.savefig(picture(name), dpi=120)


def page():
    parts = [INTRODUCTION]
    for name, entry in GALLERY.items():
        command = f"```console\n$ oamlink run {name}\n```\n"
        parts += [f"## {entry.question}\n", f"{entry.text}\n", command]
        if picture(name).exists():
            parts.append(f"![A figure of the scenario {name}](images/gallery/{name}.png)\n")
    return "\n".join(parts)


if __name__ == "__main__":
    for scenario in sys.argv[1:] or GALLERY:
        draw(scenario)
    (HERE / "gallery.md").write_text(page(), encoding="utf-8")
