"""Each project's map, in memory."""

from collections.abc import Callable

from wakeline.catalog.catalog import Catalog
from wakeline.model.services import ServiceMap


class Atlas:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self._maps: dict[str, ServiceMap] = {}

    def map_of(self, project_id: str) -> ServiceMap:
        """What is learned and what is declared. It reads no store, and any thread may call it."""
        return self._maps.get(project_id) or ServiceMap()
