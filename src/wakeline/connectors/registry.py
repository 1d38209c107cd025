"""The connectors by name. Each module loads on first use, as some have heavy imports."""

from pkgutil import resolve_name
from typing import Any

from wakeline.connectors.base import Connector
from wakeline.model.errors import NotFound
from wakeline.model.spec import choices

_BUILT_IN = {
    "webhook": "wakeline.connectors.webhook:Webhook",
    "http_poll": "wakeline.connectors.http_poll.connector:HttpPoll",
    "postgres": "wakeline.connectors.postgres.connector:Postgres",
}


def connector_names() -> list[str]:
    return list(_BUILT_IN)


def connector_class(name: str) -> type[Connector[Any]]:
    if name not in _BUILT_IN:
        raise NotFound(
            f"there is no connector {name!r}; {choices(name, _BUILT_IN)}", field="connector"
        )
    found: type[Connector[Any]] = resolve_name(_BUILT_IN[name])
    return found
