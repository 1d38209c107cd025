"""A postgres source run as the poller would run it, with its events and checkpoint in memory."""

import json
from contextlib import aclosing

import pytest

from tests.support.clock import ManualClock
from wakeline.connectors.base import Poll
from wakeline.connectors.postgres import progress, scan
from wakeline.connectors.postgres.config import PostgresConfig
from wakeline.connectors.postgres.connector import Postgres
from wakeline.model.clock import Clock
from wakeline.model.problems import Problems
from wakeline.net.client import Http

ORDERS = """
    CREATE TABLE orders (id bigserial PRIMARY KEY, tenant text DEFAULT 'acme', status text,
                         amount numeric, updated_at timestamptz DEFAULT now())"""
KEYLESS = "CREATE TABLE orders (id int, status text, updated_at timestamp DEFAULT now())"


@pytest.fixture
def small_pages(monkeypatch):
    """So that a few rows make many pages, and the floor moves."""
    monkeypatch.setattr(scan, "PAGE_ROWS", 4)
    monkeypatch.setattr(scan, "QUERY_ROWS", 10)
    monkeypatch.setattr(progress, "WATCHED_ROWS", 3)
    monkeypatch.setattr(progress, "MOST_SEGMENTS", 6)


def insert(on, *statuses, at="DEFAULT"):
    values = ", ".join(f"('{status}', {at})" for status in statuses)
    run = on.sql if hasattr(on, "sql") else on.execute
    run(f"INSERT INTO orders (status, updated_at) VALUES {values}")


def numbered(count, start=0):
    return [f"{number:04}" for number in range(start, start + count)]


class Source:
    def __init__(self, database, **config):
        self.settings = {
            "dsn": database.reader_dsn,
            "table": "orders",
            "cursor_column": "updated_at",
            "text_template": "{status}",
        }
        self.edit(**config)
        self.clock = ManualClock(Clock().now())
        self.events = []
        self.identities = {}
        self.most_identities = 0
        self.problems = Problems()
        self.pages = []  # of the latest poll
        self._cursor = "null"
        self._checkpointed = 0

    def edit(self, **changes):
        self.settings |= changes
        self.connector = Postgres("orders", PostgresConfig.model_validate(self.settings))

    async def poll(self, *, crash_at=None, between_pages=None):
        """Returns the number of new events. A crash stores a page but not its cursor."""
        self.clock.advance("10s")
        for record in self.events[self._checkpointed :]:
            self.identities[record.identity] = self.clock.now()
        http = Http(self.clock)
        poll = Poll(http, self.clock, json.loads(self._cursor), self._known, self.problems)
        before, asked, self.pages = len(self.events), self.clock.now(), []
        async with aclosing(http), aclosing(self.connector.poll(poll)) as pages:
            async for page in pages:
                fresh = {record.identity: record for record in page.records}
                self.events += [fresh[each] for each in fresh if each not in self.identities]
                if crash_at == len(self.pages):
                    break
                self._checkpoint(page, dict.fromkeys(fresh, asked))
                if between_pages:
                    between_pages()
                asked = self.clock.now()
        return len(self.events) - before

    async def settle(self):
        """Let the overlap pass."""
        for _ in range(3):
            self.clock.advance("2m")
            await self.poll()

    def _checkpoint(self, page, stamps):
        stamps = self.identities | stamps
        self.identities = {each: at for each, at in stamps.items() if at >= page.forget_before}
        self.most_identities = max(self.most_identities, len(self.identities))
        self._cursor, self._checkpointed = json.dumps(page.cursor), len(self.events)
        self.pages.append(page)

    async def _known(self, identities):
        return {each for each in identities if each in self.identities}

    @property
    def texts(self):
        return sorted(record.text for record in self.events)

    @property
    def notes(self):
        return self.pages[-1].notes

    @property
    def warnings(self):
        return "\n".join(self.notes["warnings"])

    @property
    def rows_fetched(self):
        return sum(len(page.records) for page in self.pages)
