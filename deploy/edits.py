"""Edit the files that the installer shares with others, and keep the rest of each."""

import json
import re
import tomllib
from collections.abc import Sequence

OVERLAY = "overlayroot=tmpfs:recurse=0"
"""Without recurse=0, a data partition would be overlaid too, and lose the history at each boot."""

_BEGIN, _END = "# Tonewheel's installer rewrites these lines.", "# End of Tonewheel's lines."
_BLOCK = re.compile(rf"^{re.escape(_BEGIN)}.*?^{re.escape(_END)}[^\n]*\n?", re.M | re.S)
_BOOT_OPTIONS = re.compile(r"^([ \t]*[^#\s]\S*[ \t]+/boot/firmware[ \t]+\S+[ \t]+)(\S+)", re.M)


class Refusal(Exception):
    """Why the installer can't go on, and the cure."""


def with_block(text: str, lines: Sequence[str]) -> str:
    """Put the installer's lines where they were before, or else at the end."""
    block = "\n".join([_BEGIN, *lines, _END, ""]) if lines else ""
    if _BLOCK.search(text):
        return _BLOCK.sub(lambda found: block, text)
    return text + "\n" * bool(block and text and not text.endswith("\n")) + block


def with_boot_lines(config: str, lines: Sequence[str]) -> str:
    """Add to config.txt the lines that it lacks. A second copy of an overlay would fail."""
    present = {_job(line) for line in own_boot_lines(config)}
    missing = [line for line in lines if _job(line) not in present]
    return with_block(config, ["[all]", *missing] if missing else [])


def check_boot_lines(config: str, lines: Sequence[str]) -> None:
    """Refuse a line that the user's own line for the same job would overrule."""
    present = {_job(line): line for line in own_boot_lines(config)}
    for line in lines:
        own = present.get(_job(line), line)
        if not set(line.split(",")) <= set(own.split(",")):
            raise Refusal(
                f"/boot/firmware/config.txt has '{own}' where the player needs '{line}'. "
                "Remove that line, or choose options that agree with it."
            )


def own_boot_lines(config: str) -> list[str]:
    """Return the lines of config.txt that hold for every model, less the installer's."""
    lines, applies = [], True
    for line in map(str.strip, with_block(config, []).splitlines()):
        if line.startswith("["):
            applies = line.startswith("[all]")
        elif applies and line and not line.startswith("#"):
            lines.append(line)
    return lines


def _job(line: str) -> str:
    name, *parameters = line.split(",")
    if name == "dtoverlay=gpio-key":  # other buttons may use this overlay too
        return "button" if {"keycode=256", "keycode=0x100"} & set(parameters) else line
    return name if name.startswith("dtoverlay=") else name.partition("=")[0]


def with_overlay(cmdline: str, is_on: bool) -> str:
    """Turn the overlay on or off in cmdline.txt, whose first line alone counts."""
    first, newline, rest = cmdline.partition("\n")
    if "root=" not in first.replace("overlayroot=", ""):
        raise Refusal(
            "The first line of /boot/firmware/cmdline.txt names no root=. "
            "Put all of its words on one line."
        )
    first = re.sub(r"(?<!\S)overlayroot=\S* ?", "", first)
    return f"{OVERLAY} " * is_on + first + newline + rest


def with_boot_read_only(fstab: str, is_on: bool) -> str:
    """Merely mounting FAT for writing marks it as dirty, which is a write at every boot."""

    def change(found: re.Match[str]) -> str:
        options = [option for option in found[2].split(",") if option != "ro"] or ["defaults"]
        return found[1] + ",".join(options + ["ro"] * is_on)

    return _BOOT_OPTIONS.sub(change, fstab)


def mounts_data(fstab: str) -> bool:
    return bool(re.search(r"^[ \t]*[^#\s]\S*[ \t]+/data/?[ \t]", fstab, re.M))


def with_play_settings(text: str, defaults: dict[str, str | list[str]]) -> str:
    """Add to [play] in settings.toml what the user has not set."""
    mark = "\ufeff" * text.startswith("\ufeff")
    text = text.removeprefix(mark)
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"settings.toml is not valid TOML in UTF-8: {error}. Correct it.") from None
    play = settings.get("play", {})
    lines = [
        f"{name} = {json.dumps(value)}"
        for name, value in defaults.items()
        if not isinstance(play, dict) or name not in play
    ]
    if not lines:
        return mark + text
    newline = "\r\n" if "\r\n" in text else "\n"
    added = newline + newline.join(lines)
    if header := re.search(r"^[ \t]*\[[ \t]*play[ \t]*\][^\r\n]*", text, re.M):
        return mark + text[: header.end()] + added + (text[header.end() :] or newline)
    if "play" in settings:
        raise Refusal("settings.toml sets 'play' without a line [play]. Write it as a section.")
    return mark + text + newline * bool(text) + "[play]" + added + newline
