"""Keys that a scenario leaves free within a range, for a search to settle."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from oamlink.core.errors import InputError, suggest
from oamlink.core.settings import Settings, field_at
from oamlink.core.settings.keys import annotation_parts, canonical
from oamlink.core.units import Quantity, show, significant
from oamlink.study.scenario.axes import Axis, dotted, resolve_axes

MAX_FREE_KEYS = 64
_ENDS = ("from", "to")


@dataclass(frozen=True)
class FreeKey:
    """A continuous key and its range, in SI units. A search sees the range as 0 to 1."""

    key: str
    low: float
    high: float
    kind: str | None = None  # of quantity

    @classmethod
    def of(cls, model: type[Settings], key: str, span: Mapping[str, Any]) -> Self:
        """From `{ from, to }`, as settings hold it."""
        axis = Axis.of(model, key, tuple(span[end] for end in _ENDS))
        field = field_at(model, key)
        is_whole = field is not None and float not in annotation_parts(field.annotation)
        if not axis.numbers or not np.isfinite(axis.numbers).all() or (is_whole and not axis.kind):
            raise InputError(f"'{key}' is not continuous from end to end: sweep it instead")
        return cls(key, min(axis.numbers), max(axis.numbers), axis.kind)

    def value(self, share: float) -> float:
        """At a share of the way through the range."""
        return float(np.clip(self.low + share * (self.high - self.low), self.low, self.high))

    def share(self, value: float) -> float:
        """The inverse of `value`, which goes on beyond the range."""
        return (value - self.low) / (self.high - self.low)

    def shown(self, value: float, digits: int = 3) -> str:
        """A value for people to read."""
        return show(value, self.kind, digits) if self.kind else significant(value, digits)

    def shown_apart(self, value: float, low: float, high: float) -> list[str]:
        """A value and its interval, with digits enough for one of the interval's width."""
        size = max(abs(low), abs(high))
        digits = math.ceil(math.log10(size / (high - low))) + 1 if high > low else 0
        return [self.shown(one, min(max(digits, 3), 8)) for one in (value, low, high)]

    def written(self, value: float) -> str | float:
        """A value as a file gives it."""
        return Quantity(self.kind).write(value, exact=False) if self.kind else float(value)


class FreeKeys(Settings):
    """A table in which dotted keys of the scenario stand, with ranges, beside its own keys."""

    _fewest_ranges: ClassVar[int] = 1

    ranges: dict[str, Any] = Field(
        default_factory=dict,
        description="The free keys, each with its range. They stand in the table itself, as in "
        '`"path.offset" = { from = "0 mm", to = "1 mm" }`.',
    )

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, data: Any) -> Any:
        """A key may come in parts, as `--set` gives it; None takes it out."""
        if not isinstance(data, Mapping):
            return data
        names = cls.fields_by_key()
        own = {key: value for key, value in data.items() if canonical(str(key)) in names}
        free = {key: value for key, value in data.items() if key not in own}
        ranges: dict[str, Any] = {}
        for key, span in [*dotted(own.pop("ranges", None) or {}), *dotted(free)]:
            if span is None:
                ranges.pop(key, None)
            elif isinstance(span, Mapping):
                ranges[key] = ranges.get(key, {}) | {canonical(end): span[end] for end in span}
            else:
                hint = "" if "." in key else f", or {suggest(key, names)}"
                raise InputError(f"'{key}' is no range: give it {{ from, to }}{hint}")
        for key, span in ranges.items():
            if set(span) != set(_ENDS):
                raise InputError(f"the range of '{key}' has {', '.join(span)}: give from and to")
        if not cls._fewest_ranges <= len(ranges) <= MAX_FREE_KEYS:
            raise InputError(
                f'give 1 to {MAX_FREE_KEYS} keys with ranges, as in "path.offset" = '
                '{ from = "0 mm", to = "1 mm" }'
            )
        return own | {"ranges": ranges}

    def _table(self, only_given: bool = True) -> dict[str, Any]:
        table = super()._table(only_given)
        return {**table.pop("ranges"), **table}

    def resolve(self, base: Settings, info: ValidationInfo) -> None:
        """Check each range's ends on the settings that they belong to, and give them units."""
        ends = {key: tuple(span[end] for end in _ENDS) for key, span in self.ranges.items()}
        for key, values in resolve_axes(ends, base, info, together=True).items():
            self.ranges[key] = dict(zip(_ENDS, values, strict=True))
            FreeKey.of(type(base), key, self.ranges[key])
