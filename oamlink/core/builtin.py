"""The TOML files that ship with oamlink, which users name in place of a path."""

from pathlib import Path

from oamlink.core.errors import InputError, suggest


def builtins(folder: Path) -> dict[str, str]:
    """Each file's name, and the description in its first line."""
    return {
        path.stem: path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
        for path in sorted(folder.glob("*.toml"))
    }


def locate(name: str | Path, folder: Path, kind: str) -> Path:
    """The file that a built-in name or a path stands for."""
    if isinstance(name, str) and name.strip().lower() in builtins(folder):
        return folder / f"{name.strip().lower()}.toml"
    if (path := Path(name).expanduser()).is_file():
        return path
    hint = suggest(path.stem, builtins(folder))
    raise InputError(f"'{name}' is neither a file nor a built-in {kind}: {hint}")
