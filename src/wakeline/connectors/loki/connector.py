"""The loki connector."""

import asyncio
from collections.abc import AsyncGenerator

from pydantic import Field

from wakeline.connectors.base import Page, Poll, PollConnector, Record
from wakeline.connectors.conventions import SERVICE
from wakeline.connectors.log_lines import FIRST_LOOK_BACK, LINE_LABELS, LineConfig, LineReader
from wakeline.connectors.loki.entries import Entries, Entry
from wakeline.connectors.query_api import QueryApi, QueryApiConfig
from wakeline.model.durations import HOUR, MINUTE, Duration, parse_duration
from wakeline.model.events import Identity

_LONGEST_QUERY = HOUR * 1000  # in nanoseconds, like every time that Loki sees


class LokiConfig(LineConfig, QueryApiConfig):
    query: str = Field(min_length=1, description='A LogQL log query, such as `{app="shop"}`.')
    overlap: Duration = Field(
        "1m", description="How far back each poll looks again, for lines that reach Loki late."
    )
    limit: int = Field(
        5000,
        ge=1,
        le=100_000,
        description="Lines a request, at most the server's `max_entries_limit_per_query`.",
    )


class Loki(PollConnector[LokiConfig]):
    title = "Grafana Loki"
    description = "Follows a LogQL query, and stores one event per log line."
    source_type = "application_log"
    config_model = LokiConfig
    own_labels = LINE_LABELS
    key_label = SERVICE

    def __init__(self, source: str, config: LokiConfig) -> None:
        super().__init__(source, config)
        self._reader = LineReader(config)

    def stream(self) -> str:
        """Without the query, so that a changed filter goes on from the same time."""
        return self.config.server_and_tenant()

    async def poll(self, poll: Poll) -> AsyncGenerator[Page]:
        """The cursor is the time before which nothing is read again."""
        config, now = self.config, poll.clock.now()
        api = QueryApi("Loki", "/loki/api/v1", config, poll.http)
        entries = Entries(api, config.query, config.limit, poll.problems)
        floor = poll.cursor or (now - FIRST_LOOK_BACK) * 1000
        end, settled = now * 1000, (now - parse_duration(config.overlap)) * 1000
        for start in range(floor, end, _LONGEST_QUERY):
            async for page, reached in entries.between(start, min(start + _LONGEST_QUERY, end)):
                known = await poll.known([entry.identity for entry in page])
                records = await asyncio.to_thread(self._records, page, known)
                floor = max(floor, min(reached, settled))
                # A line is stored after its own time, so what was stored before the floor is
                # never read again.
                yield Page(records, floor, floor // 1000 - MINUTE, caught_up=reached == end)

    def _records(self, page: list[Entry], known: set[Identity]) -> list[Record]:
        return [
            self._reader.record(entry.line, entry.time, entry.stream, entry.identity)
            for entry in page
            if entry.identity not in known and self._reader.keeps(entry.line)
        ]
