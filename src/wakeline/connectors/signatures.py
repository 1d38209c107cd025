"""Checking the HMAC that a sender puts in a header."""

import hmac

from pydantic import SecretStr


def is_signature(header: str, secret: SecretStr | None, signed: bytes, digest: str) -> bool:
    """Whether the header holds the hex HMAC, bare or after a prefix such as `sha256=`.

    While a secret is being replaced, some senders give several, with commas between them.
    """
    if secret is None:
        return False
    expected = hmac.new(secret.get_secret_value().encode(), signed, digest).hexdigest().encode()
    given = (part.rpartition("=")[2].strip().lower().encode() for part in header.split(","))
    return any(hmac.compare_digest(one, expected) for one in given)
