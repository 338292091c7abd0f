"""The home computer's own certificate, which players pin."""

import ssl
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tonewheel.device.delivery.protocol import fingerprint
from tonewheel.device.home import Home
from tonewheel.device.storage.recovery import read_kept, write_kept

_FILE = "lan.pem"


def certificate_file(home: Home) -> Path:
    """Return the file with the certificate and its key. It is made on first use."""
    with home.lock("certificate", wait=True):
        if not read_kept(home, _FILE, _is_usable):
            write_kept(home, _FILE, _new_pem())
    return home.kept / _FILE


def home_fingerprint(home: Home) -> str:
    certificate = x509.load_pem_x509_certificate(certificate_file(home).read_bytes())
    return fingerprint(certificate.public_bytes(serialization.Encoding.DER))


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
