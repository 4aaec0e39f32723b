"""What a verdict says of the model that judged the atoms, and of the other model."""

import numpy as np
import xarray as xr

from oamlink.study.selection import axes_of, has, variants

_REASONS = {
    "library": "an imported library does not tell how unlike atoms couple",
    "fabrication": "errors of fabrication are computed with it",
    "size": "the surface or its layers are past the full-wave solver's limits",
}


def model_notes(result: xr.Dataset) -> list[str]:
    """A remark on each variant that was solved by full wave, or for which `auto` chose not to."""
    where = " of the sweep's first point" if axes_of(result) else ""
    notes = (model_note(name, one, where) for name, one in variants(result))
    return [note for note in notes if note]


def model_note(name: str, one: xr.Dataset, where: str = "") -> str:
    """The remark on one variant, or nothing."""
    reason = one["local_reason"].item() if "local_reason" in one else ""
    if has(one, "residual"):
        start = f"Model of {name}: full wave, to a residual of {float(one['residual'].max()):.1g}."
        return start + _side_by_side(one, where)
    if not reason:
        return ""
    minutes = float(one["full_wave_seconds"]) / 60
    time = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
    slow = f'model = "full-wave" would take about {time}'
    start = f"Model of {name}: local, because {_REASONS.get(reason, slow)}."
    return start + (_side_by_side(one, where) or _sampled(one))


def _side_by_side(one: xr.Dataset, where: str) -> str:
    if not has(one, "model_loss_db"):
        return ""

    def worst(model: str) -> str:
        loss, crosstalk = (
            float(one[name].sel(surface_model=model).max())
            for name in ("model_loss_db", "model_crosstalk_db")
        )
        return f"{loss:.2f} dB" + (f" and {crosstalk:.1f} dB" if np.isfinite(crosstalk) else "")

    has_crosstalk = bool(np.isfinite(one["model_crosstalk_db"]).any())
    figures = "loss and crosstalk are" if has_crosstalk else "loss is"
    return (
        f" On the aligned link{where}, made as drawn, the worst {figures} {worst('full-wave')} by "
        f"full wave, against {worst('local')} by the local model."
    )


def _sampled(one: xr.Dataset) -> str:
    if not has(one, "sampled_loss_db"):
        return " Its error is not known."
    loss, spread, field = (
        float(one[f"sampled_{name}"]) for name in ("loss_db", "spread_db", "field_error")
    )
    return (
        f" Full-wave samples of this design put the mean loss {abs(loss):.2f} ± {spread:.2f} dB "
        f"{'higher' if loss >= 0 else 'lower'}, and each surface's field {field:.0%} off. Samples "
        "do not give the crosstalk, which may be much worse."
    )
