"""What the link would gain if one fault were mended, and the others stayed."""

import numpy as np

from oamlink.channels.field import Floats
from oamlink.core.variables import Variables
from oamlink.study.fit.bench import Bench
from oamlink.study.fit.trial import Trial


def gains(bench: Bench, x: Floats) -> Variables:
    """In dB and for the worst port, where each key in turn goes back to the scenario's value."""
    values = bench.values(x)
    others = ({name: value for name, value in values.items() if name != key} for key in values)
    mended = [worst_port(bench.trial(faults)) for faults in others]
    with np.errstate(invalid="ignore"):  # where there is no crosstalk, or no power suffices
        return {
            f"fit_{name}_gain_db": ("fit_key", level - np.array([one[name] for one in mended]))
            for name, level in worst_port(bench.trial(values)).items()
        }


def worst_port(trial: Trial) -> dict[str, float]:
    """Its loss, crosstalk and launch power, but for the last where that needs draws or counts."""
    coupling, link = trial.coupling, trial.link
    figures = {"loss": coupling.loss_db.max(), "crosstalk": coupling.crosstalk_db.max()}
    if len(coupling.ensemble) == 1 and not link.scenario.transceiver.uses_waveforms:
        figures["launch"] = trial.receiver.model.launch_for_each().max()
    return figures
