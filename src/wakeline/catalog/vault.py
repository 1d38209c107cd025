"""Encryption of what is stored in the control store."""

import base64
import hashlib
import hmac

from cryptography.fernet import Fernet, InvalidToken

from wakeline.model.errors import CannotStart


class Vault:
    def __init__(self, secret_key: str) -> None:
        key = hashlib.sha256(secret_key.encode()).digest()
        self._fernet = Fernet(base64.urlsafe_b64encode(key))
        # Shows that one has the key, and opens nothing.
        self.proof = hmac.new(key, b"proof", "sha256").hexdigest()

    def accepts(self, proof: str) -> bool:
        return hmac.compare_digest(proof.encode(), self.proof.encode())

    def seal(self, text: str) -> bytes:
        return self._fernet.encrypt(text.encode())

    def can_open(self, sealed: bytes) -> bool:
        try:
            self._fernet.decrypt(sealed)
        except InvalidToken:
            return False
        return True

    def open(self, sealed: bytes) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise CannotStart(
                "the catalog was encrypted with another key; restore the file secret_key in the "
                "data directory, or set WAKELINE_SECRET_KEY to the value that was used; to move to "
                "a new key, give that value as WAKELINE_OLD_SECRET_KEY"
            ) from None
