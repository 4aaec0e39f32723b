"""Values on their way into settings, as people type them, and out again as plain data."""

import dataclasses
import hashlib
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal, cast, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    ValidationInfo,
)
from pydantic.fields import FieldInfo

from oamlink.core.errors import InputError
from oamlink.core.files import GivenPath
from oamlink.core.settings.keys import (
    annotation_parts,
    canonical,
    quantity_of,
)
from oamlink.core.settings.objects import GivenObject
from oamlink.core.tensors import Traced, is_tensor, traced
from oamlink.core.units import Quantity

MAX_RECORDED_VALUES = 4096  # a larger array is recorded by its shape and digest


def folder_of(info: ValidationInfo) -> Path | None:
    """Where the relative paths of the values being validated start."""
    return cast(Path | None, (info.context or {}).get("folder"))


def needs_units(info: ValidationInfo) -> bool:
    """Whether the values being validated were typed in a file or on the command line."""
    return bool((info.context or {}).get("needs_units"))


def one_or_many(value: Any) -> Any:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def tidy(key: str, value: Any, field: FieldInfo, needs_units: bool) -> Any:
    """A typed value as its field takes it: a choice in its one spelling, or an array."""
    parts = list(annotation_parts(field.annotation))
    if np.ndarray in parts and (is_tensor(value) or isinstance(value, np.ndarray | list | tuple)):
        return frozen_array(key, value)
    if isinstance(value, list | tuple):
        return [tidy(key, item, field, needs_units) for item in value]
    if isinstance(value, bool) and bool not in parts:
        raise InputError(f"'{key}' is not a switch: give it a value, not {str(value).lower()}")
    if needs_units and isinstance(value, Real) and quantity_of(field):
        return str(value)  # as text, a number must carry its unit
    choices = [c for part in parts if get_origin(part) is Literal for c in get_args(part)]
    if not isinstance(value, str):
        return value
    typed = canonical(value).replace("_", "")
    return next((c for c in choices if canonical(str(c)).replace("_", "") == typed), value)


def frozen_array(key: str, values: Any) -> Any:
    """A copy that nobody can change. Files hold complex numbers as text."""
    if isinstance(values, np.ndarray) and not values.flags.writeable and values.flags.owndata:
        return values
    array = Traced.of(traced(values)) if is_tensor(traced(values)) else np.array(values)
    array = array.astype(complex) if array.dtype.kind == "U" else array
    if array.dtype.kind not in "biufc" or not np.isfinite(array).all():
        raise InputError(f"'{key}' must hold finite numbers: correct its values")
    array.flags.writeable = False
    return array


def with_units(value: Any, quantity: Quantity | None) -> Any:
    """A value, or each of a list, as the text of a `quantity` if it is one."""
    if quantity and isinstance(value, list | tuple):
        return [with_units(item, quantity) for item in value]
    return quantity.write(float(value)) if quantity and isinstance(value, Real) else value


def plain(value: Any, only_given: bool = True, as_written: bool = False) -> Any:
    """A value of settings as the text, numbers, lists and tables that TOML and JSON hold."""
    if isinstance(value, BaseModel):
        return cast(Any, value).to_dict(only_given, as_written)
    if isinstance(value, GivenObject):  # whole if a scenario file could spell it out
        if isinstance(value.held, BaseModel):
            return {"name": repr(value)} | plain(value.held, only_given, as_written)
        return plain(value.held) if isinstance(value.held, np.ndarray) else repr(value)
    if isinstance(value, Mapping):  # such as a sweep, whose tables must gain no keys
        return {k: plain(v, True, as_written) for k, v in value.items() if v is not None}
    if isinstance(value, list | tuple):
        return [plain(item, only_given, as_written) for item in value]
    if isinstance(value, np.ndarray) and value.size > MAX_RECORDED_VALUES:
        digest = hashlib.sha256(value.tobytes()).hexdigest()[:12]
        return f"an array of shape {value.shape}, SHA-256 {digest}"
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, GivenPath) and as_written and value.written:
        return value.written
    if isinstance(value, Path | complex):
        return str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        held = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return plain({"kind": type(value).__name__, **held}, only_given, as_written)
    return getattr(value, "__name__", type(value).__name__)  # a function or an object: its name
