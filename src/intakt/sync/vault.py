"""Encrypts credentials with a key that is in neither the database nor the archive."""

import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from intakt import environment
from intakt.errors import IntaktError, UnavailableError, missing_extra

try:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
except ModuleNotFoundError:
    raise missing_extra("a cloud feed", "server") from None

VARIABLE: environment.Variable = "INTAKT_CREDENTIAL_KEY"
KEY_FILE = "credential.key"
NONCE_BYTES, SHORTEST_KEY = 12, 32


def seal(home: Path, plain: bytes, owner: str) -> bytes:
    """It opens only for the same `owner`, so a row that is copied to another feed is worthless."""
    if not environment.get(VARIABLE) and not (home / KEY_FILE).exists():
        _make_key(home)
    nonce = os.urandom(NONCE_BYTES)
    return nonce + _ciphers(home)[0].encrypt(nonce, plain, owner.encode())


def unseal(home: Path, sealed: bytes, owner: str) -> bytes:
    for cipher in _ciphers(home):
        with suppress(InvalidTag):
            return cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], owner.encode())
    raise IntaktError(
        f"its credential was encrypted with another key. Give `intakt serve` and `intakt run` the same {VARIABLE}, "
        "or hand the credential over again."
    )


def _ciphers(home: Path) -> list[AESGCM]:
    keys = (environment.get(VARIABLE) or "").replace(",", " ").split()
    with suppress(FileNotFoundError):
        keys.append((home / KEY_FILE).read_text().strip())
    if any(len(key) < SHORTEST_KEY for key in keys):
        raise UnavailableError(f"a key in {VARIABLE} is too short. Make one with: openssl rand -hex 32")
    return [AESGCM(hashlib.sha256(key.encode()).digest()) for key in keys]


def _make_key(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=home) as file, suppress(FileExistsError):
        file.write(secrets.token_hex(32))
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, home / KEY_FILE)  # whole, and only if no other process was first
