"""Facts that agents keep for later."""

from collections.abc import Iterable

from pydantic import Field

from wakeline.connectors.base import ConnectorConfig, Push, PushConnector, Record
from wakeline.connectors.bodies import each_posted_item
from wakeline.connectors.conventions import MEMORY
from wakeline.model.documents import Document
from wakeline.model.problems import Problems
from wakeline.model.values import as_text


class MemoryConfig(ConnectorConfig):
    key: str = Field("agent", description="The entity, if a memory names none.")


class Memory(PushConnector[MemoryConfig]):
    title = "Agent memory"
    description = "Stores what an agent asks to `remember`, on the timeline of the entity it names."
    source_type = MEMORY
    config_model = MemoryConfig
    setup = 'Call the MCP tool `remember`, or post {"key": "db", "content": "..."} to {ingest_url}.'

    def records(self, push: Push, problems: Problems) -> Iterable[Record]:
        return map(self._record, each_posted_item(push, problems))

    def _record(self, item: Document) -> Record:
        fields = item.value
        return Record(
            item,
            event_type=as_text(fields.get("memory_type") or "observation"),
            text=as_text(fields.get("content") or fields),
            key=as_text(fields.get("key") or self.config.key),
        )
