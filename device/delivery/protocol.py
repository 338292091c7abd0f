"""The messages, format versions and pairing proofs of a sync over the LAN.

Pairing: the code is 60 random bits, stretched into a key together with the certificate's
fingerprint, and each side proves that it has that key. A man in the middle shows another
certificate, so he can't pass the proofs on, and the code is too long to find from them.
"""

import hashlib
import hmac
import re
from dataclasses import dataclass
from pathlib import Path

from tonewheel.device.delivery.manifest import Asked, Inventory
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.similarity.artists import share_file
from tonewheel.device.similarity.measures import measure_named
from tonewheel.device.similarity.space import space_file
from tonewheel.device.similarity.store import Analyses

CODE_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
CODE_LENGTH = 12
LARGEST_MESSAGE = 64_000_000
_LOOKALIKES = str.maketrans("OIL", "011")
_ROUNDS = 200_000


@dataclass(frozen=True)
class PairingRequest:
    player: str
    name: str
    proof: str


@dataclass(frozen=True)
class PairingReply:
    token: str
    proof: str


@dataclass(frozen=True)
class Hello:
    time: float
    formats: dict[str, int]


@dataclass(frozen=True)
class PlanRequest:
    inventory: Inventory
    asked: Asked


@dataclass(frozen=True)
class Offer:
    """A file that is ready to download, or the problem that prevents it."""

    size: int = 0
    sha256: str = ""
    problem: str = ""


def formats() -> dict[str, int]:
    """Return the format versions that both ends must share to exchange more than history."""
    compact = measure_named("compact").version
    return {"messages": 2, "analysis": len(Analyses.MIGRATIONS), "compact": compact}


def fingerprint(certificate: bytes) -> str:
    """Return the SHA-256 of a certificate in DER form."""
    return hashlib.sha256(certificate).hexdigest()


def pairing_key(code: str, certificate_fingerprint: str) -> bytes:
    letters = re.sub(r"[\s-]", "", code).upper().translate(_LOOKALIKES)
    if len(letters) != CODE_LENGTH or not set(letters) <= set(CODE_LETTERS):
        raise TonewheelError("That is no pairing code. Get one with 'tonewheel-sync pair' at home.")
    return hashlib.pbkdf2_hmac(
        "sha256", letters.encode(), certificate_fingerprint.encode(), _ROUNDS
    )


def proof(key: bytes, speaker: str, subject: str) -> str:
    return hmac.new(key, f"{speaker} {subject}".encode(), "sha256").hexdigest()


def is_valid_proof(given: str, key: bytes, speaker: str, subject: str) -> bool:
    return hmac.compare_digest(given.encode(), proof(key, speaker, subject).encode())


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def knowledge_files(home: Home, measure: str) -> dict[str, Path]:
    return {
        "space": space_file(home, measure_named(measure).name),
        "artists": share_file(home),
        "analysis": home.path / Analyses.FILE,
    }
