"""A stage's inputs or result as JSON plus arrays: what the cache hashes and stores."""

import dataclasses
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oamlink.core.files import file_digest
from oamlink.core.settings import Settings


class Unkeyed:
    """Base of arguments that change how a result is computed, but not the result."""


def flatten(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """JSON for `value`, whose arrays go to the end of `arrays`."""

    def each(mapping: Mapping[Any, Any]) -> list[Any]:
        return [[flatten(key, arrays), flatten(item, arrays)] for key, item in mapping.items()]

    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "OT" and not all(isinstance(item, str) for item in array.flat):
            raise TypeError("the cache takes no arrays of objects")
        arrays.append(np.array(array.tolist(), str) if array.dtype.kind in "OT" else array)
        return ["array" if isinstance(value, np.ndarray) else "scalar", len(arrays) - 1]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Unkeyed):
        return None
    if isinstance(value, complex):
        return ["complex", value.real, value.imag]
    if isinstance(value, range):
        return ["range", value.start, value.stop, value.step]
    if isinstance(value, Path):
        return ["file", str(value), file_digest(value)]
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return [kind, *(flatten(item, arrays) for item in value)]
    if "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].Dataset):
        variables = {name: (v.dims, v.values, v.attrs) for name, v in value.variables.items()}
        return ["dataset", each(variables), list(value.coords), each(value.attrs)]
    if isinstance(value, Mapping):
        return ["dict", each(value)]
    owner = [type(value).__module__, type(value).__name__]
    if isinstance(value, Settings):
        return ["object", *owner, each({n: getattr(value, n) for n in type(value).model_fields})]
    if dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if field.init)
        return ["object", *owner, each({name: getattr(value, name) for name in fields})]
    raise TypeError(f"the cache cannot hold a {type(value).__name__}")


def rebuild(node: Any, arrays: list[NDArray[Any]]) -> Any:
    """The value that `flatten` took apart."""

    def each(pairs: list[Any]) -> dict[Any, Any]:
        return {rebuild(key, arrays): rebuild(item, arrays) for key, item in pairs}

    match node:
        case ["array", index]:
            return arrays[index]
        case ["scalar", index]:
            return arrays[index][()]
        case ["complex", real, imaginary]:
            return complex(real, imaginary)
        case ["range", *limits]:
            return range(*limits)
        case ["file", path, _]:
            return Path(path)
        case ["list", *items]:
            return [rebuild(item, arrays) for item in items]
        case ["tuple", *items]:
            return tuple(rebuild(item, arrays) for item in items)
        case ["dict", pairs]:
            return each(pairs)
        case ["dataset", variables, coordinates, attributes]:
            dataset = import_module("xarray").Dataset(each(variables), attrs=each(attributes))
            return dataset.set_coords(coordinates)
        case ["object", module, name, fields]:
            return _construct(module, name, each(fields))
    return node


def _construct(module: str, name: str, fields: dict[str, Any]) -> Any:
    """Only oamlink's own records: a shared cache folder must not be able to name other code."""
    record = getattr(import_module(module), name) if module.startswith("oamlink.") else None
    if isinstance(record, type) and issubclass(record, Settings):
        return record.model_construct(**fields)
    if isinstance(record, type) and dataclasses.is_dataclass(record):
        return record(**fields)
    raise TypeError(f"{module}.{name} is not a record of oamlink")
