"""Who may sync over the LAN: the pinned certificate, the pairing code and the players' tokens."""

import hashlib
import secrets
import ssl
import time
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tonewheel.device.delivery import link, manifest
from tonewheel.device.home import Home
from tonewheel.device.storage.database import Database
from tonewheel.device.storage.files import read_kept, write_kept

CODE_MINUTES = 10
_GUESSES = 5
_FILE = "lan.pem"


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
        code = "".join(secrets.choice(link.CODE_LETTERS) for _ in range(link.CODE_LENGTH))
        key = link.pairing_key(code, fingerprint)
        with self.transaction():
            self.execute("DELETE FROM code")
            self.execute("INSERT INTO code VALUES (?, ?, 0)", [key, time.time()])
        return "-".join(code[start : start + 4] for start in range(0, link.CODE_LENGTH, 4))

    def admit(self, request: manifest.PairingRequest) -> manifest.PairingReply | None:
        with self.transaction():
            key = self.value(
                "SELECT key FROM code WHERE abs(? - made) < ? AND guesses < ?",
                [time.time(), 60 * CODE_MINUTES, _GUESSES],
            )
            if not key:
                return None
            if not link.is_valid_proof(request.proof, key, "player", request.player):
                self.execute("UPDATE code SET guesses = guesses + 1")
                return None
            token = secrets.token_urlsafe(32)
            self.execute("DELETE FROM code")
            self.execute("REPLACE INTO tokens VALUES (?, ?)", [request.player, _digest(token)])
        return manifest.PairingReply(token, link.proof(key, "home", token))

    def player_with(self, token: str) -> str | None:
        sql = "SELECT player FROM tokens WHERE digest = ?"
        return next((player for (player,) in self.rows(sql, [_digest(token)])), None)

    def paired(self) -> set[str]:
        return {player for (player,) in self.rows("SELECT player FROM tokens")}

    def revoke(self, player_id: str) -> bool:
        """Return whether the player was paired."""
        return bool(self.execute("DELETE FROM tokens WHERE player = ?", [player_id]))


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def certificate_file(home: Home) -> Path:
    """Return the file with the certificate and its key. It is made on first use."""
    with home.lock("certificate", wait=True):
        if not read_kept(home, _FILE, _is_usable):
            write_kept(home, _FILE, _new_pem())
    return home.kept / _FILE


def server_fingerprint(home: Home) -> str:
    certificate = x509.load_pem_x509_certificate(certificate_file(home).read_bytes())
    return link.fingerprint(certificate.public_bytes(serialization.Encoding.DER))


def _is_usable(path: Path) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path)
    except ssl.SSLError:
        return False
    return True


def _new_pem() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Tonewheel")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, tzinfo=UTC),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
