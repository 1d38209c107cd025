"""The OpenID provider: the code flow with PKCE, and asking it again about a person."""

from typing import Any, TypeVar

import msgspec
from authlib.oauth2 import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from wakeline.model.clock import Clock
from wakeline.model.durations import MINUTE, Micros
from wakeline.model.errors import Invalid, RemoteError
from wakeline.model.settings import MIB, OidcSettings
from wakeline.net.client import Http
from wakeline.net.urls import origin, parse_url
from wakeline.signin.claims import Claims, groups_in, name_in
from wakeline.signin.id_tokens import verified_claims
from wakeline.signin.identity import DISCOVERY_PATH, Attempt, Identity, secure_url

T = TypeVar("T")

_SECONDS = 10  # for each request
_METADATA_AGE = 5 * MINUTE
# Asked for only where offered, as Google and Keycloak refuse a scope that they do not have.
_USEFUL_SCOPES = ("groups", "offline_access")
# Google gives a refresh token only for these.
_OWN_PARAMETERS = {"https://accounts.google.com": {"access_type": "offline", "prompt": "consent"}}


class _Metadata(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class _Tokens(msgspec.Struct):
    access_token: str
    id_token: str | None = None
    refresh_token: str | None = None


class OpenIdProvider:
    """Its methods raise RemoteError, whether the provider fails or its answer is not valid."""

    def __init__(self, settings: OidcSettings, http: Http, clock: Clock) -> None:
        self.settings = settings
        self._http = http
        self._clock = clock
        self._discovered: tuple[Micros, _Metadata] | None = None

    async def authorization_url(self, attempt: Attempt) -> str:
        metadata = await self._metadata()
        offered = [one for one in _USEFUL_SCOPES if one in (metadata.scopes_supported or ())]
        scopes = self.settings.scopes or ("profile", "email", *offered)
        parameters: dict[str, Any] = {
            "scope": list(dict.fromkeys(("openid", *scopes))),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": create_s256_code_challenge(attempt.verifier),
            "code_challenge_method": "S256",
            **_OWN_PARAMETERS.get(metadata.issuer, {}),
        }
        endpoint, client = metadata.authorization_endpoint, self.settings.client_id
        return prepare_grant_uri(endpoint, client, "code", attempt.redirect_uri, **parameters)

    async def identify(self, attempt: Attempt, code: str) -> Identity:
        proof = {"code": code, "code_verifier": attempt.verifier}
        tokens = await self._grant("authorization_code", proof, attempt.redirect_uri)
        if not tokens.id_token:
            raise RemoteError("it sent no ID token; allow the client the scope openid")
        claims = await self._verified(tokens.id_token, attempt.nonce)
        claims = await self._with_groups(claims, tokens)
        groups = groups_in(claims, self.settings.groups_claim)
        return Identity(claims["sub"], name_in(claims), groups or [], tokens.refresh_token)

    async def renew(self, known: Identity, refresh_token: str) -> Identity:
        """With the groups that the person has now."""
        tokens = await self._grant("refresh_token", {"refresh_token": refresh_token})
        claims = await self._verified(tokens.id_token) if tokens.id_token else {"sub": known.sub}
        if claims["sub"] != known.sub:
            raise RemoteError("its new ID token is about someone else")
        groups = groups_in(await self._with_groups(claims, tokens), self.settings.groups_claim)
        return Identity(known.sub, known.name, groups or [], tokens.refresh_token or refresh_token)

    async def _metadata(self) -> _Metadata:
        now = self._clock.now()
        if self._discovered is None or abs(now - self._discovered[0]) > _METADATA_AGE:
            metadata = await self._ask(_Metadata, self.settings.issuer + DISCOVERY_PATH)
            if metadata.issuer.rstrip("/") != self.settings.issuer:
                raise RemoteError(
                    f"it calls itself {metadata.issuer[:200]!r}, which WAKELINE_OIDC_ISSUER is not"
                )
            _check_is_secure(metadata.authorization_endpoint)
            self._discovered = now, metadata
        return self._discovered[1]

    async def _grant(
        self, grant: str, proof: dict[str, str], redirect_uri: str | None = None
    ) -> _Tokens:
        metadata, secret = await self._metadata(), self.settings.client_secret
        methods = metadata.token_endpoint_auth_methods_supported or ["client_secret_basic"]
        method = "client_secret_basic" if "client_secret_basic" in methods else "client_secret_post"
        client = ClientAuth(self.settings.client_id, secret, method if secret else "none")
        url, headers, body = client.prepare(
            "POST",
            metadata.token_endpoint,
            {"Content-Type": "application/x-www-form-urlencoded"},
            prepare_token_request(grant, "", redirect_uri, **proof),
        )
        return await self._ask(_Tokens, url, dict(headers), body.encode(), *proof.values())

    async def _verified(self, id_token: str, nonce: str | None = None) -> Claims:
        metadata = await self._metadata()
        keys = await self._ask(Claims, metadata.jwks_uri)  # each time, so none is ever outdated
        client, now = self.settings.client_id, self._clock.now()
        return verified_claims(id_token, keys, metadata.issuer, client, nonce, now)

    async def _with_groups(self, claims: Claims, tokens: _Tokens) -> Claims:
        """Okta, for one, leaves them out of the ID token."""
        endpoint = (await self._metadata()).userinfo_endpoint
        if not endpoint or groups_in(claims, self.settings.groups_claim) is not None:
            return claims
        more = await self._ask(Claims, endpoint, {"Authorization": f"Bearer {tokens.access_token}"})
        if more.get("sub") != claims["sub"]:
            raise RemoteError("its userinfo is about someone else")
        return claims | more

    async def _ask(
        self,
        kind: type[T],
        url: str,
        headers: dict[str, str] | None = None,
        body: bytes | None = None,
        *secrets: str,
    ) -> T:
        _check_is_secure(url)
        headers = {"Accept": "application/json", **(headers or {})}
        reply = await self._http.request(
            "POST" if body else "GET",
            url,
            headers=headers,
            body=body,
            seconds=_SECONDS,
            max_bytes=MIB,
            follow_redirects=False,
        )
        credential = headers.get("Authorization", "").partition(" ")[2]
        if error := reply.error(filter(None, (self.settings.client_secret, credential, *secrets))):
            message = f"{_place(url)} answered {error}"
            raise RemoteError(message, transient=error.transient)
        try:
            return msgspec.json.decode(reply.body, type=kind)
        except msgspec.DecodeError as fault:
            raise RemoteError(f"{_place(url)} did not answer as OpenID asks: {fault}") from None


def _place(url: str) -> str:
    return origin(parsed := parse_url(url)) + parsed.path


def _check_is_secure(url: str) -> None:
    try:
        secure_url(url)
    except Invalid as error:
        raise RemoteError(f"one of its endpoints {error}") from None
