"""Who may sync over the LAN: the current pairing code, and a token for each paired player."""

import hashlib
import secrets
import time

from tonewheel.device.delivery.protocol import (
    CODE_LENGTH,
    CODE_LETTERS,
    PairingReply,
    PairingRequest,
    is_valid_proof,
    pairing_key,
    proof,
)
from tonewheel.device.storage.database import Database

CODE_MINUTES = 10
_GUESSES = 5


class Access(Database):
    FILE = "kept/access.db"
    MODE = 0o600  # the key in it is as good as the code
    MIGRATIONS = (
        """
        CREATE TABLE code (key BLOB NOT NULL, made REAL NOT NULL, guesses INTEGER NOT NULL);
        CREATE TABLE tokens (player TEXT PRIMARY KEY, digest BLOB NOT NULL UNIQUE)
        """,
    )

    def new_code(self, fingerprint: str) -> str:
        """Make a pairing code that admits one player and replaces any earlier code."""
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(CODE_LENGTH))
        key = pairing_key(code, fingerprint)
        with self.transaction():
            self.execute("DELETE FROM code")
            self.execute("INSERT INTO code VALUES (?, ?, 0)", [key, time.time()])
        return "-".join(code[start : start + 4] for start in range(0, CODE_LENGTH, 4))

    def admit(self, request: PairingRequest) -> PairingReply | None:
        with self.transaction():
            key = self.value(
                "SELECT key FROM code WHERE abs(? - made) < ? AND guesses < ?",
                [time.time(), 60 * CODE_MINUTES, _GUESSES],
            )
            if not key:
                return None
            if not is_valid_proof(request.proof, key, "player", request.player):
                self.execute("UPDATE code SET guesses = guesses + 1")
                return None
            token = secrets.token_urlsafe(32)
            self.execute("DELETE FROM code")
            self.execute("REPLACE INTO tokens VALUES (?, ?)", [request.player, _digest(token)])
        return PairingReply(token, proof(key, "home", token))

    def player_with(self, token: str) -> str | None:
        sql = "SELECT player FROM tokens WHERE digest = ?"
        return next((player for (player,) in self.rows(sql, [_digest(token)])), None)

    def paired(self) -> set[str]:
        return {player for (player,) in self.rows("SELECT player FROM tokens")}

    def revoke(self, player_id: str) -> None:
        self.execute("DELETE FROM tokens WHERE player = ?", [player_id])


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
