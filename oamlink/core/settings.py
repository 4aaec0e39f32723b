"""Frozen, validated settings that are the same thing in a TOML file and in Python."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args, get_origin

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic._internal._model_construction import ModelMetaclass
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from oamlink.core.errors import InputError, suggest
from oamlink.core.units import Quantity, show

MAX_FILE_BYTES = 2_000_000
_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder") or Path.cwd()
    found = (folder / path.expanduser()).resolve()
    if not found.is_file():
        raise InputError(f"there is no file '{path}' (looked for {found}): correct the path")
    return found


def _name_or_file(value: object, info: ValidationInfo) -> object:
    if isinstance(value, Path) or (isinstance(value, str) and set(value) & set("./\\")):
        return _existing_file(Path(value), info)
    return value.strip().lower() if isinstance(value, str) else value


# Relative paths start at the folder of the TOML file that gives them. The cache keys by content.
InputFile = Annotated[Path, AfterValidator(_existing_file)]
NameOrFile = Annotated[str | Path, BeforeValidator(_name_or_file)]


class _UnknownKeyError(ValueError):
    """Its arguments are the fault, the key, and a remedy from within the key's own table."""


class _PlainErrors(ModelMetaclass):
    """Makes constructors raise InputError; overriding __init__ would lose pydantic's context."""

    def __call__(cls, **values: Any) -> Any:
        try:
            return super().__call__(**values)
        except ValidationError as error:
            raise InputError(_explain(error, cls, values)) from None


class Settings(BaseModel, metaclass=_PlainErrors):
    """Base of every table of settings. A value of None means "not given"."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        validate_default=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any, info: ValidationInfo) -> Any:
        """Take keys and choices in any letter case, and refuse unknown keys."""
        if not isinstance(data, Mapping):
            return data
        fields, clean = cls.fields_by_key(), {}
        aliases = {name: field.alias for name, field in cls.model_fields.items() if field.alias}
        for typed, value in data.items():
            key = aliases.get(typed) or canonical(str(typed))
            if key not in fields:
                raise _UnknownKeyError(f"unknown key '{typed}'", key, suggest(key, fields))
            if key in clean:
                raise InputError(f"'{key}' is given twice, in two spellings: keep one")
            clean[key] = _tidy(key, value, fields[key], from_file=info.context is not None)
        return clean

    @classmethod
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        """The fields under the names that files use."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Validate what a file holds: quantities need units, and paths start at `folder`."""
        try:
            return cls.model_validate(data, context={"folder": folder})
        except ValidationError as error:
            raise InputError(_explain(error, cls, data)) from None

    @classmethod
    def read_toml(cls, path: str | Path) -> Self:
        """Read and validate a TOML file."""
        path = Path(path)
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"settings files are limited to {MAX_FILE_BYTES:,} bytes")
            text = path.read_text(encoding="utf-8-sig")
            return cls.from_dict(_parse_toml(text), path.parent)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        """Every value, as `from_dict` takes it."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def to_toml(self) -> str:
        """Every value, as `read_toml` takes it."""
        return tomli_w.dumps(self.to_dict())

    def replace(self, changes: Mapping[str, Any], folder: Path | None = None) -> Self:
        """A validated copy with dotted keys changed, as in {"ports.0.angle": "-12 deg"}."""
        data = self.to_dict()
        for key, value in changes.items():
            _assign(data, key, _as_data(value))
        return self.from_dict(data, folder)


def canonical(word: str) -> str:
    """One spelling for a key or a choice: lower case, underscores, -ize."""
    plain = word.strip().lower().replace("-", "_").replace(" ", "_")
    for stem in ("polari", "reali", "equali", "quanti", "optimi"):
        plain = plain.replace(f"{stem}s", f"{stem}z")
    return plain


def key_parts(key: str) -> list[str]:
    """The steps of a dotted key, each in its one spelling."""
    return [canonical(name.strip("\"'")) for name in key.split(".")]


def annotation_parts(annotation: Any) -> Iterator[Any]:
    """An annotation and all that it is made of, through unions, tuples and Annotated."""
    yield annotation
    if get_origin(annotation) is not Literal:
        for part in get_args(annotation):
            yield from annotation_parts(part)


def field_at(model: type[Settings], key: str) -> FieldInfo | None:
    """The field that a dotted key names, if any."""
    field, tables = None, [model]
    for name in (part for part in key.split(".") if not part.isdigit()):
        field = next((t.fields_by_key()[name] for t in tables if name in t.fields_by_key()), None)
        if field is None:
            return None
        tables = nested_tables(field)
    return field


def nested_tables(field: FieldInfo) -> list[type[Settings]]:
    """The settings classes that a field can hold."""
    parts = annotation_parts(field.annotation)
    return [cast(type[Settings], part) for part in parts if isinstance(part, _PlainErrors)]


def quantity_of(field: FieldInfo | None) -> Quantity | None:
    """The kind of quantity that a field holds, if it has a unit."""
    parts = (*field.metadata, *annotation_parts(field.annotation)) if field else ()
    return next((part for part in parts if isinstance(part, Quantity)), None)


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = 'text and quantities go in straight double quotes, as in distance = "2 m"'
        at = re.search(r"line (\d+)", str(error))
        # In ASCII, so that a no-break space or a curly quote shows.
        line = ascii(text.split("\n")[int(at[1]) - 1]) if at else "the last line"
        raise InputError(f"not valid TOML: {error} in {line:.120}; {hint}") from None


def _tidy(key: str, value: Any, field: FieldInfo, from_file: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_tidy(key, item, field, from_file) for item in value]
    parts = list(annotation_parts(field.annotation))
    if isinstance(value, bool) and bool not in parts:
        raise InputError(f"'{key}' is not a switch: give it a value, not {str(value).lower()}")
    if from_file and isinstance(value, Real) and quantity_of(field):
        return str(value)  # as text, a number must carry its unit
    choices = [c for part in parts if get_origin(part) is Literal for c in get_args(part)]
    if not isinstance(value, str):
        return value
    typed = canonical(value).replace("_", "")
    return next((c for c in choices if canonical(str(c)).replace("_", "") == typed), value)


def _as_data(value: Any) -> Any:
    """A fresh copy in lists and dicts, which later changes may edit."""
    if isinstance(value, Settings):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
    if isinstance(value, Mapping):
        return {key: _as_data(item) for key, item in value.items()}
    return [_as_data(item) for item in value] if isinstance(value, list | tuple) else value


def _assign(data: Any, key: str, value: Any) -> None:
    names = key_parts(key)
    for depth, name in enumerate(names):
        last, above = depth == len(names) - 1, ".".join(names[:depth])
        index: str | int = name
        if isinstance(data, list):
            if not name.isdecimal() or int(name) >= len(data):
                raise InputError(f"{key}: {above} is a list; number it from 0 to {len(data) - 1}")
            index = int(name)
        elif not isinstance(data, dict):
            raise InputError(f"{key}: {above} is a value, not a table; set {above} itself")
        elif not last:
            data.setdefault(name, {})
        if last:
            data[index] = value
        data = data[index]


def _explain(error: ValidationError, model: Any, data: Any) -> str:
    """One message, for the most specific of the faults (a union gives one for each member)."""
    faults = [(_key_of(fault, data), fault) for fault in error.errors()]
    key, fault = max(faults, key=lambda f: (len(f[0]), f[1]["type"] == "value_error"))
    dotted = ".".join(key)
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKeyError):
        problem, name, nearest = cause.args
        reason = f"{problem}: {_elsewhere(name, model) or nearest}"
    else:
        reason = _reason(fault, quantity_of(field_at(model, dotted)))
    return f"{dotted}: {reason}" if dotted else reason


def _elsewhere(name: str, model: type[Settings]) -> str | None:
    """A remedy for a key that is spelt right, but stands in the wrong table."""
    fields = model.fields_by_key()
    if name in fields:
        return "it belongs at the top, above the first [table]"
    homes = [f"'{table}.{name}'" for table in fields if field_at(model, f"{table}.{name}")]
    return f"did you mean {' or '.join(homes)}?" if homes else None


def _key_of(fault: ErrorDetails, data: Any) -> list[str]:
    """The steps of pydantic's location that are the user's keys, not names of union members."""
    key = []
    for step in fault["loc"]:
        if isinstance(data, Mapping):
            data = {canonical(str(name)): value for name, value in data.items()}
        in_list = isinstance(step, int) and isinstance(data, list | tuple) and step < len(data)
        if in_list or (isinstance(data, Mapping) and step in data):
            key.append(str(step))
            data = data[step]
    return key


def _reason(fault: ErrorDetails, quantity: Quantity | None) -> str:
    context, given = fault.get("ctx", {}), fault["input"]
    if fault["type"] == "value_error":
        return str(context["error"])
    if fault["type"] == "missing":
        return f"'{fault['loc'][-1]}' is missing: add it"
    for bound, words in _BOUNDS.items():
        if bound in context:
            limit = show(context[bound], quantity.kind) if quantity else f"{context[bound]:g}"
            if quantity and isinstance(given, float):
                given = show(given, quantity.kind)
            return f"{given} is out of range: it must be {words} {limit}"
    wanted = {"model_type": "give a table of keys", "tuple_type": "give a list, in [brackets]"}
    remedy = wanted.get(fault["type"], fault["msg"][0].lower() + fault["msg"][1:])
    return f"{given!r:.80} will not do: {remedy}"
