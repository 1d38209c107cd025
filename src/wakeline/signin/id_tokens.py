"""Checking an ID token."""

from typing import cast

from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet, KeySetSerialization
from joserfc.jws import JWSRegistry

from wakeline.model.durations import SECOND, Micros
from wakeline.model.errors import RemoteError
from wakeline.model.values import one_line
from wakeline.signin.claims import Claims

_LEEWAY_SECONDS = 60
# Only those with a public key. Providers add headers of their own.
_SIGNATURES = JWSRegistry(
    algorithms=[
        *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
        *("EdDSA", "Ed25519"),
    ],
    strict_check_header=False,
)


def verified_claims(
    id_token: str, keys: Claims, issuer: str, client_id: str, nonce: str | None, now: Micros
) -> Claims:
    try:
        key_set = KeySet.import_key_set(cast("KeySetSerialization", keys))
        token = jwt.decode(id_token, key_set, registry=_SIGNATURES)
        CodeIDToken(
            token.claims,
            token.header,
            {
                "iss": {"essential": True, "value": issuer},
                "aud": {"essential": True, "value": client_id},
                "sub": {"essential": True},
            },
            {"client_id": client_id, "nonce": nonce},
        ).validate(now // SECOND, _LEEWAY_SECONDS)
    except (JoseError, KeyError, TypeError, ValueError) as error:
        raise RemoteError(f"its ID token is not valid: {one_line(str(error), 200)}") from None
    return token.claims
