"""The stand-in for a source whose connector cannot be built."""

from typing import Any

from wakeline.connectors.base import Connector, ConnectorConfig


class Unusable(Connector[ConnectorConfig]):
    """Keeps the source's events readable. It shows no other setting, as any may be a secret."""

    title = "Unusable"
    description = "Takes in nothing until its connector is repaired."
    config_model = ConnectorConfig

    def __init__(self, source: str, stored_config: dict[str, Any], reason: str) -> None:
        super().__init__(source, ConnectorConfig(labels=stored_config.get("labels", [])))
        self.reason = reason
