"""Pairing with the home computer, and remembering it."""

import json
import socket
from pathlib import Path
from typing import Any

from tonewheel.device.delivery.ledger import Ledger
from tonewheel.device.delivery.link import Link
from tonewheel.device.delivery.protocol import (
    PairingReply,
    PairingRequest,
    pairing_key,
    proof,
    proves,
)
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.storage.card import PUT_BACK
from tonewheel.device.storage.files import read_versioned
from tonewheel.device.storage.recovery import read_kept, write_kept

_FILE, _VERSION = "pairing.json", 1


def pair(player: Home, url: str, code: str) -> None:
    link = Link(url)
    link.meet()
    key = pairing_key(code, link.pinned)
    with Ledger(player, write=True) as ledger:
        identity = ledger.player
    request = PairingRequest(identity, socket.gethostname(), proof(key, "player", identity))
    reply = link.call("pair", request, PairingReply)
    if not proves(reply.proof, key, "home", reply.token):
        raise TonewheelError(f"{url} doesn't know the code, so it is not your home computer.")
    link.token = reply.token
    remember(player, link)


def remember(player: Home, link: Link) -> None:
    facts = {"version": _VERSION, "url": link.url, "pinned": link.pinned, "token": link.token}
    if read_kept(player, _FILE, _parse) != facts:
        write_kept(player, _FILE, json.dumps(facts).encode())


def paired_link(player: Home, url: str | None = None) -> Link:
    """To `url`, or to where home last was."""
    if not (facts := read_kept(player, _FILE, _parse)):
        raise TonewheelError(
            "This player is not paired. Run 'tonewheel-sync pair' at home, "
            "and then 'tonewheel pull URL --code CODE' here."
            + ("" if player.kept.exists() else f" If its card is away, {PUT_BACK}.")
        )
    return Link(url or facts["url"], facts["pinned"], facts["token"])


def _parse(path: Path) -> dict[str, Any] | None:
    facts = read_versioned(path, _VERSION)
    texts = (facts.get(name) for name in ("url", "pinned", "token"))
    return facts if all(text and isinstance(text, str) for text in texts) else None
