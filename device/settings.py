"""Read and check settings.toml. Each section is declared as a frozen dataclass with defaults."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.text import read_bytes

SECTIONS = ("library", "wheel", "play", "knob", "artists", "fetch", "sync", "listenbrainz")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}

Section = TypeVar("Section")


@dataclass(frozen=True)
class Range:
    """The limits of a number, as in `Annotated[int, Range(ge=1)]`.

    It stands in for `msgspec.Meta`, so that a player with no settings need not import msgspec.
    """

    ge: int | float | None = None
    gt: int | float | None = None
    le: int | float | None = None

    def __str__(self) -> str:
        if self.ge is not None and self.le is not None:
            return f"from {self.ge:,} to {self.le:,}"
        limits = {"at least": self.ge, "above": self.gt, "at most": self.le}
        return " and ".join(f"{word} {n:,}" for word, n in limits.items() if n is not None)


def read_settings(home: Home, name: str, section: type[Section]) -> Section:
    if not home.settings_file.exists():
        return section()
    tables: dict[str, Any] = {}
    try:
        tables = read_toml(home.settings_file)
        return _checked_section(home.settings_file, tables, name, section)
    except TonewheelError as error:
        if home.mistakes is None:
            raise
        home.mistakes.add(str(error))
    table = tables.get(name)
    valid: dict[str, Any] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        with suppress(ValueError):
            convert_table(section, valid | {key: value}, "setting")
            valid[key] = value
    return convert_table(section, valid, "setting")


def _checked_section(
    path: Path, tables: dict[str, Any], name: str, section: type[Section]
) -> Section:
    try:
        for key, table in tables.items():
            if not isinstance(table, dict):
                raise ValueError(f"'{key}' must stand under one of [{'], ['.join(SECTIONS)}].")
            check_known(key, SECTIONS, "section")
        return convert_table(section, tables.get(name, {}), f"[{name}] setting")
    except ValueError as error:
        raise TonewheelError(f"{path}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_bytes(path, limit_mb=1).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TonewheelError(f"{path} must be saved as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise TonewheelError(f"{path}: {error}") from None


def convert_table(section: type[Section], table: dict[str, Any], what: str) -> Section:
    """Make a section from a TOML table. `what` is the word for a key in messages.

    Raises ValueError, as a section's `__post_init__` does for its further rules.
    """
    hints = get_type_hints(section, include_extras=True)
    for key in table:
        check_known(key, hints, what)
    return section(**{key: _convert_value(key, value, hints[key]) for key, value in table.items()})


def check_known(name: str, known: Collection[str], what: str) -> None:
    """Raise a ValueError for an unknown name, suggesting the nearest known one."""
    if name not in known:
        import difflib

        (nearest,) = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
        raise ValueError(f"Unknown {what} '{name}'. Did you mean '{nearest}'?")


def _convert_value(key: str, value: Any, hint: Any) -> Any:
    import msgspec

    if get_origin(hint) is tuple:  # a single value needs no brackets
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert_value(key, item, get_args(hint)[0]) for item in items)
    if get_origin(hint) is dict and isinstance(value, dict):
        return {name: _convert_value(name, item, str) for name, item in value.items()}
    kind, limits = get_args(hint) if get_origin(hint) is Annotated else (hint, Range())
    wanted = _KINDS.get(kind, "a table of texts in quotes")
    if not key.endswith(("token", "key")):  # a secret is never repeated
        wanted += f", not {value!r}"
    try:
        value, wanted = msgspec.convert(value, kind), str(limits)
        return msgspec.convert(value, Annotated[kind, msgspec.Meta(**vars(limits))])
    except msgspec.ValidationError:
        raise ValueError(f"'{key}' must be {wanted}.") from None
