"""Settings: their base class, their dotted keys, and the messages about them."""

from oamlink.core.settings.base import (
    InputArray,
    InputFile,
    Settings,
    existing_file,
    file_or,
    files_in,
    has_tensor,
    no_effect,
    read_tables,
    tables_in,
)
from oamlink.core.settings.keys import field_at
from oamlink.core.settings.objects import GivenObject
from oamlink.core.settings.values import one_or_many

__all__ = [
    "GivenObject",
    "InputArray",
    "InputFile",
    "Settings",
    "existing_file",
    "field_at",
    "file_or",
    "files_in",
    "has_tensor",
    "no_effect",
    "one_or_many",
    "read_tables",
    "tables_in",
]
