"""Which of ALSA's devices the listener most likely means to hear, where no sound server decides."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

DEFAULT = "default"
_BLUETOOTH = "bluealsa"
"""It opens only while a speaker is connected."""

_CARDS = Path("/proc/asound/cards")
_CARD = re.compile(r"^ *(\d+) \[(\S+) *\]: (.*)$", re.MULTILINE)
_KINDS = (("usb-audio", 0), ("hdmi", 3), ("loopback|dummy", 4), ("bcm2835|hda", 2))
"""Ranks by a card's driver and name. The Pi's jack and a PC's own card are 2."""
_ADD_ON = 1
"""The rank of any other card. I2S boards have too many names to list."""

_SETTINGS = ("/etc/asound.conf", "~/.asoundrc", "~/.config/alsa/asoundrc")
_SETS_DEFAULT = re.compile(rb"^[^#\n]*(pcm\.!?default\b|defaults\.pcm\.!?card)", re.MULTILINE)


def alsa_devices() -> list[str]:
    """Return the names to try, best first. Among cards of one kind, the highest number leads."""
    if _user_chose_default():
        return [_BLUETOOTH, DEFAULT, *_cards()]
    return [_BLUETOOTH, *_cards(), DEFAULT]


def chosen_devices() -> list[str]:
    """Return the names that somebody connected or set. A built-in socket may well be empty."""
    return [_BLUETOOTH, *[DEFAULT] * _user_chose_default(), *_cards(_ADD_ON)]


def better_than(name: str) -> list[str]:
    """Return the names that come before this one, or all if its card has gone."""
    names = alsa_devices()
    return names[: names.index(name)] if name in names else names


def _cards(worst: float = math.inf) -> list[str]:
    try:
        cards = _CARD.findall(_CARDS.read_text(errors="replace"))
    except OSError:
        return []
    cards.sort(key=lambda card: (_rank(card[2]), -int(card[0])))
    # Unlike hw, this shares the card and converts to the format that HDMI needs.
    return [f"sysdefault:CARD={name}" for _, name, kind in cards if _rank(kind) <= worst]


def _rank(description: str) -> int:
    return next((rank for kind, rank in _KINDS if re.search(kind, description.lower())), _ADD_ON)


def _user_chose_default() -> bool:
    for name in _SETTINGS:
        with suppress(OSError):
            if _SETS_DEFAULT.search(Path(os.path.expanduser(name)).read_bytes()):
                return True
    return False
