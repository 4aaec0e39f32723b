"""Figure 5 of Jing et al.: target against achieved phases, the atoms, and the four beams.

python -m oamlink.scenarios.figure5 [FOLDER]
"""

import sys
from pathlib import Path

import oamlink
from oamlink.report import design, optics
from oamlink.report.style import save_figure, styled

PANELS = {"phase-levels": "figure5a", "atoms": "figure5b", "beams": "figure5c"}


def main(folder: Path) -> None:
    paper = oamlink.Scenario.load("paper")
    result = oamlink.run(paper.replace({"compare": ["designed"], "metasurface.fitness": "paper"}))
    with styled():
        for plot in (*design.PLOTS, *optics.PLOTS):
            if plot.name in PANELS:
                save_figure(plot.draw(result), folder / PANELS[plot.name])
    print(*design.assumptions(result), f"Figures are in {folder}", sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "figure5"))
