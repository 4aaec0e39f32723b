"""The `[measured]` table of a scenario."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from oamlink.channels.coupling import MAX_PORTS, Coupling
from oamlink.core.arrays import ARRAY_SUFFIXES
from oamlink.core.errors import InputError
from oamlink.core.settings import (
    GivenObject,
    InputArray,
    Settings,
    existing_file,
    file_or,
    no_effect,
    one_or_many,
)
from oamlink.core.units import Decibels, Length
from oamlink.transceiver.settings.ber import Power
from oamlink.transceiver.settings.grating import MeasuredGrating

_file_or_matrix = file_or("numpy:ndarray", "oamlink:Coupling")


def _matrix(value: Any, info: ValidationInfo) -> Path | GivenObject:
    if isinstance(value, list):  # as a result records an array, with complex numbers as text
        value = np.array(value)
        value = value.astype(complex) if value.dtype.kind == "U" else value
    return _file_or_matrix(value, info)


Matrix = Annotated[Path | GivenObject, PlainValidator(_matrix)]
Curves = Annotated[
    Path | GivenObject, PlainValidator(file_or("oamlink.transceiver.points:Series..."))
]


class MeasuredBeams(Settings):
    """What a camera saw of each port's beam: complex fields, or pictures of intensity.

    In place of this table, `beams` may name the folder that `oamlink camera` wrote.
    """

    files: Annotated[tuple[InputArray, ...], BeforeValidator(one_or_many)] = Field(
        min_length=1,
        max_length=MAX_PORTS,
        description="One for each port, or one that holds them all as [port, y, x]: NPY, NPZ, MAT "
        "or a grey image. Complex numbers are a field, and real ones an intensity. In Python, "
        "arrays will do too.",
    )
    pitch: Length = Field(ge=1e-9, le=1, description="Between the samples, at the beam's own size.")
    after: str = Field(
        "pupil",
        description='The step of the link behind which they were taken: "pupil" as they leave the '
        'transmitter, "path" as they reach the receiver, or any other of `Link.steps`.',
    )
    variable: str | None = Field(None, description="The array's name, in a file that has several.")


def _written_by_camera(folder: Path, info: ValidationInfo) -> dict[str, Any]:
    """The keys of `MeasuredBeams` for the fields in that folder."""
    try:
        file = existing_file(folder / "summary.json", info)
        summary = json.loads(file.read_bytes())
        files = [file.parent / beam["file"] for beam in summary["beams"]]
        return {"files": files, "pitch": f"{summary['field_pitch']!r} m"}
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"{folder} is not a folder that `oamlink camera` wrote: name one, or give a table "
            "with files and pitch"
        ) from None


class Measured(Settings):
    """Laboratory data: a coupling, BER points, beams and test gratings.

    Beside a given `compare`, the coupling is one more variant, `measured`. Without one, it
    replaces the optics.

    Examples
    --------
    >>> from oamlink.transceiver import Measured
    >>> Measured(crosstalk=["-23 dB", "-20 dB"]).has_coupling
    True
    """

    matrix: Matrix | None = Field(
        None,
        description="A crosstalk matrix: delimited text, a workbook, NPY, NPZ or MAT. In Python, "
        "an array of the file's numbers or a `Coupling` will do too.",
    )
    sheet: str | None = Field(None, description="The matrix's, in a workbook that has several.")
    variable: str | None = Field(
        None, description="The matrix's, in an NPZ or MAT file of several."
    )
    unit: Literal["dB", "linear", "amplitude"] | None = Field(
        None, description="Of the matrix: dB or linear power, or amplitude; else as the file says."
    )
    rows: Literal["rx", "tx"] | None = Field(
        None, description="What the matrix's rows are; else as its labels say, or receivers."
    )
    crosstalk: tuple[Annotated[Decibels, Field(ge=-200, le=30)], ...] = Field(
        (),
        max_length=MAX_PORTS,
        description="In place of a matrix: each port's crosstalk, shared equally by the others.",
    )
    launch: Power | None = Field(
        None, description="The power launched into each port, for a matrix of received powers."
    )
    normalize: bool = Field(
        False,
        description="Scale a matrix whose level is arbitrary, so that its strongest path is "
        "lossless.",
    )
    ber: Curves | None = Field(
        None,
        description="Measured BER against received power. In Python, what `read_points` gives "
        "will do too.",
    )
    ber_sheet: str | None = Field(None, description="The points', in a workbook that has several.")
    beams: MeasuredBeams | None = None
    grating: Annotated[tuple[MeasuredGrating, ...], BeforeValidator(one_or_many)] = Field(
        (), max_length=64, description="Test gratings, from which `[fit]` finds what the fab made."
    )

    @field_validator("beams", mode="before")
    @classmethod
    def _folder_of_camera(cls, value: Any, info: ValidationInfo) -> Any:
        return _written_by_camera(Path(value), info) if isinstance(value, str | Path) else value

    @property
    def given_coupling(self) -> Coupling | None:
        """The `Coupling` that was given as `matrix`, if any."""
        held = self.matrix.held if isinstance(self.matrix, GivenObject) else None
        return held if isinstance(held, Coupling) else None

    @property
    def has_coupling(self) -> bool:
        """Whether there is a coupling here."""
        return self.matrix is not None or bool(self.crosstalk)

    @model_validator(mode="after")
    def _parts_of_files(self) -> Self:
        is_array = isinstance(self.matrix, Path) and self.matrix.suffix.lower() in ARRAY_SUFFIXES
        for key, acts, what in (
            ("sheet", isinstance(self.matrix, Path) and not is_array, "matrix is no workbook"),
            ("variable", is_array, "matrix is no NPZ or MAT file"),
            ("ber_sheet", isinstance(self.ber, Path), "ber is no workbook"),
        ):
            if getattr(self, key) is not None and not acts:
                raise no_effect(key, what)
        return self

    @model_validator(mode="after")
    def _one_coupling(self) -> Self:
        if self.matrix is not None and self.crosstalk:
            raise InputError(
                "matrix and crosstalk both give the coupling: keep one (crosstalk = [] drops it)"
            )
        if len(self.crosstalk) == 1:
            raise InputError("one port has no crosstalk: give a value for each of two or more")
        described = self.unit or self.rows or self.launch is not None or self.normalize
        if self.matrix is None and described:
            raise InputError(
                "unit, rows, launch and normalize describe a matrix file: give matrix too"
            )
        if self.given_coupling and described:
            raise InputError("a Coupling needs no unit, rows, launch or normalize: leave them out")
        return self
