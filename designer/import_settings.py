"""What a file of Jones matrices must state, or else be told."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from oamlink.core.errors import InputError
from oamlink.core.settings import Settings
from oamlink.core.units import Length
from oamlink.designer.cell import Mode

OURS, ENGINEERING = "exp(-iwt)", "exp(+jwt)"
CONVENTIONS = f"{OURS} if loss is n + ik, or {ENGINEERING} for COMSOL's and CST's own results"


def _convention(text: object) -> str:
    """Either convention from its formula, however typed, or from who uses it."""
    typed = re.sub(r"[\s*^(){}]", "", str(text).lower().replace("−", "-"))
    formula = re.fullmatch(r"(?:exp|e)?([+-]?)[ij](?:w|ω|omega)t", typed)
    if typed == "physics" or (formula and formula[1] == "-"):
        return OURS
    if typed in ("engineering", "comsol", "cst") or formula:
        return ENGINEERING
    raise InputError(f"'{text}' is no time convention: give {CONVENTIONS}")


class Names(Settings):
    """The file's own name for each column or sweep parameter, where it is not the usual one."""

    length: str | None = Field(None, description="The atom's side along x at angle 0.")
    width: str | None = Field(None, description="Its other side.")
    angle: str | None = Field(None, description="Its angle, from +x towards +y.")
    wavelength: str | None = Field(None, description="The vacuum wavelength, or the frequency.")
    xx: str | None = Field(None, description="x out for x in, such as `ewfd.S11`.")
    xy: str | None = Field(None, description="x out for y in.")
    yx: str | None = Field(None, description="y out for x in.")
    yy: str | None = Field(None, description="y out for y in.")


class ImportSettings(Settings):
    """What the file does not say itself. Nothing that is left out is guessed."""

    period: Length | None = Field(None, gt=0, description="Pitch of the square lattice.")
    mode: Mode | None = Field(None, description="Whether the data are reflection or transmission.")
    convention: Annotated[str, BeforeValidator(_convention)] | None = Field(
        None, description=f"Time convention: {CONVENTIONS}."
    )
    substrate_index: float | None = Field(
        None, ge=1, le=100, description="Index of the substrate, if light enters it."
    )
    wavelength: Length | None = Field(None, gt=0, description="For a file that has no such column.")
    length_unit: Literal["m", "mm", "um", "nm"] | None = Field(
        None, description="Unit of lengths that the file gives without one."
    )
    angle_unit: Literal["deg", "rad"] | None = Field(
        None, description="Unit of the atoms' angles, if the file gives none."
    )
    phase_unit: Literal["deg", "rad"] | None = Field(
        None, description="Unit of phases, if the file gives none."
    )
    names: Names = Field(default_factory=Names, description="The file's own names.")
