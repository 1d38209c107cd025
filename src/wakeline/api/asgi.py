"""Small tools for the routes that are written in bare ASGI."""

import base64
from collections.abc import Mapping

import msgspec
from starlette.types import Scope, Send


def headers_of(scope: Scope) -> dict[str, str]:
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


def credential_in(headers: Mapping[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    return headers.get("x-tares-token", "").strip() or None


def senders_credential(headers: Mapping[str, str]) -> str | None:
    """Some senders take only a URL, so the key may be the password of Basic auth, or its user."""
    key = credential_in(headers)
    scheme, _, encoded = headers.get("authorization", "").strip().partition(" ")
    if key or scheme.lower() != "basic":
        return key
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return password.strip() or user.strip()


async def send_json(send: Send, status: int, body: object, headers: Mapping[str, str]) -> None:
    await send_bytes(send, status, msgspec.json.encode(body), "application/json", headers)


async def send_bytes(
    send: Send, status: int, content: bytes, content_type: str, headers: Mapping[str, str]
) -> None:
    pairs = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(content))]
    pairs += [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": pairs})
    await send({"type": "http.response.body", "body": content})
