"""What a verdict says of the model that judged the atoms, and of the other model."""

import numpy as np
import xarray as xr

from oamlink.study.selection import axes_of, has, variants

_REASONS = {
    "library": "an imported library does not tell how unlike atoms couple",
    "size": "its layers or its period are past the full-wave solver's limits",
}


def model_notes(result: xr.Dataset) -> list[str]:
    """A remark on each variant that has atoms, unless it asked for the local model."""
    where = " of the sweep's first point" if axes_of(result) else ""
    notes = (model_note(name, one, where) for name, one in variants(result))
    return [note for note in notes if note]


def model_note(name: str, one: xr.Dataset, where: str = "") -> str:
    """The remark on one variant, or nothing."""
    parts = []
    if has(one, "residual"):
        residual = float(one["residual"].max())
        parts.append(f"full wave, to a residual of {residual:.1g}.{_side_by_side(one, where)}")
    if "model" in one and (one["model"] == "sampled").any():
        parts.append(_sampled(one))
    reasons = one["local_reason"].values if "local_reason" in one else ""
    for reason, words in _REASONS.items():
        if np.any(reasons == reason):
            parts.append(f"local, because {words}. Its error is not known.")
    return f"Model of {name}: {' Elsewhere: '.join(parts)}" if parts else ""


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
        f" On the aligned link{where}, with no random errors, the worst {figures} "
        f"{worst('full-wave')} by full wave, against {worst('local')} by the local model."
    )


def _sampled(one: xr.Dataset) -> str:
    loss, spread = one["sampled_loss_db"], float(one["sampled_spread_db"].max())
    added = " to ".join(dict.fromkeys(f"{float(end):+.2f}" for end in (loss.min(), loss.max())))
    return (
        f"sampled. Every figure includes the loss that full-wave solves of patches show, which is "
        f"{added} dB on average, with a standard error of {spread:.2f} dB for each port. The "
        "crosstalk is the local model's, and may truly be much worse."
    )
