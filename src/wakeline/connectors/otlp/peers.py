"""What a client span calls, from today's semantic conventions and the older ones."""

import re
from collections.abc import Mapping
from typing import Any

from wakeline.model.labels import MAX_LABEL_LENGTH
from wakeline.model.values import as_text

_NAMES = ("service.peer.name", "peer.service")
_HOSTS = ("server.address", "net.peer.name", "network.peer.address", "net.peer.ip")
_PORTS = ("server.port", "net.peer.port", "network.peer.port")
_URLS = ("url.full", "http.url")
SYSTEMS = ("db.system.name", "db.system", "messaging.system")
_USUAL_PORTS = ("", "80", "443")
_AUTHORITY = re.compile(r"\w+://(?:[^/?#]*@)?([^/?#]+?)(?::(\d+))?(?:[/?#]|$)")
_NAMELESS = re.compile(r"localhost|[\d.]+|.*[:/].*")  # an IP address or a socket


def peer_of(attributes: Mapping[str, Any]) -> str:
    """Such as `ledger`, `api.stripe.com` or `postgresql@10.0.3.7:5432`; empty if nothing says."""
    if name := _first(attributes, _NAMES):
        return name[:MAX_LABEL_LENGTH]
    host, port = _first(attributes, _HOSTS), _first(attributes, _PORTS)
    if not host and (url := _AUTHORITY.match(_first(attributes, _URLS))):
        host, port = url[1], url[2] or ""
    address = f"{host}:{port}" if host and port not in _USUAL_PORTS else host
    system = _first(attributes, SYSTEMS)
    if system and (not host or _NAMELESS.fullmatch(host)):
        address = f"{system}@{address}" if address else system
    return address[:MAX_LABEL_LENGTH]


def _first(attributes: Mapping[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if value := attributes.get(name):
            return as_text(value)
    return ""
