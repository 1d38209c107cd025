"""What a client span calls, from today's semantic conventions and the older ones."""

import re
from collections.abc import Mapping
from typing import Any

from wakeline.model.labels import MAX_LABEL_LENGTH
from wakeline.model.service_names import without_credentials
from wakeline.model.values import as_text

_NAMES = ("server.service.name", "service.peer.name", "peer.service")
# Each host has its own port: the socket may lead to a proxy.
_SERVERS = (("server.address", "server.port"), ("net.peer.name", "net.peer.port"))
_SOCKETS = (
    ("network.peer.address", "network.peer.port"),
    ("net.sock.peer.name", "net.sock.peer.port"),
    ("net.sock.peer.addr", "net.sock.peer.port"),
    ("net.peer.ip", "net.peer.port"),
)
_URLS = ("url.full", "http.url")
SYSTEMS = ("db.system.name", "db.system", "messaging.system.name", "messaging.system")
_USUAL_PORTS = ("", "80", "443")
_AUTHORITY = re.compile(r"\w+://(?:[^/?#]*@)?(?:([\w.-]+)|\[([\w:.]+)\])(?::(\d+))?(?:[/?#]|$)")
_NAMELESS = re.compile(r"localhost|[\d.]+|.*[:/].*")  # an IP address or a socket


def peer_of(attributes: Mapping[str, Any]) -> str:
    """Such as `ledger`, `api.stripe.com` or `postgresql@10.0.3.7:5432`; empty if nothing says."""
    if name := _first(attributes, _NAMES):
        return without_credentials(name)[:MAX_LABEL_LENGTH]
    host, port = (
        _address(attributes, _SERVERS)
        or _authority(_first(attributes, _URLS))
        or _address(attributes, _SOCKETS)
        or ("", "")
    )
    address = host = without_credentials(host)[:MAX_LABEL_LENGTH].lower()
    if port not in _USUAL_PORTS and not host.endswith(f":{port}"):
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    system = _first(attributes, SYSTEMS)
    if system and (not host or _NAMELESS.fullmatch(host)):
        address = f"{system}@{address}" if address else system
    return (address or _first(attributes, ("rpc.service",)))[:MAX_LABEL_LENGTH]


def _address(
    attributes: Mapping[str, Any], names: tuple[tuple[str, str], ...]
) -> tuple[str, str] | None:
    for host, port in names:
        if value := attributes.get(host):
            return as_text(value), _first(attributes, (port,))
    return None


def _authority(url: str) -> tuple[str, str] | None:
    match = _AUTHORITY.match(url)
    return (match[1] or match[2], match[3] or "") if match else None


def _first(attributes: Mapping[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if value := attributes.get(name):
            return as_text(value)
    return ""
